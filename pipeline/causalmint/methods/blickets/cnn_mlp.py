"""CNN-MLP reads a query and its context as the channels of one image."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from causalmint.evaluation.method import tuned_over
from causalmint.methods.blickets.pixels import (
    CELLS,
    COLOURS,
    DROPOUT,
    RATES,
    Predictor,
    halving,
    later_layers,
    learn,
)
from causalmint.methods.blickets.problems import CONTEXT, LABELS, QUERIES
from causalmint.methods.checking import with_checked_settings

if TYPE_CHECKING:
    import xarray as xr


@tuned_over({"rate": RATES})
@with_checked_settings
def cnn_mlp(
    training: "xr.Dataset",
    channels: int = 16,
    hidden: int = 128,
    updates: int = 1200,
    batch: int = 16,
    rate: float = 1e-3,
    seed: int = 0,
) -> Predictor:
    """Learn to answer queries from pixels, with the panels stacked as channels (CNN-MLP).

    The six context panels and a query pass together through four convolutions with batch
    normalisation. A perceptron of two layers, with dropout, gives the label.

    The authors train for 200 epochs at a rate of 1e-4. Here a few epochs at a higher, falling rate
    fit on one core, and the weights that do best on a held-out tenth of the problems are kept. The
    layers' widths are our own. A problem's four queries are always in the same batch.

    Source: Zhang et al., "ACRE: Abstract Causal REasoning Beyond Covariation" (2021).

    Args:
        training: The training problems, of which only `image` and `label` are read.
        channels: The number of channels in each convolution.
        hidden: The number of units in the perceptron's hidden layer.
        updates: The most steps of Adam.
        batch: The number of problems in a step, each with its four queries.
        rate: The initial learning rate.
        seed: The seed of the initial weights, the batches and the dropout.

    Returns:
        A function of `x`, which it does not read, and `images` (panel, row, column, channel). For
        each query it gives 0 for inactivated, 1 for undetermined or 2 for activated.
    """
    return learn(lambda: StackedPanels(channels, hidden), training, updates, batch, rate, seed)


class StackedPanels(nn.Module):
    """This convolves seven panels as the channels of one image.

    The first convolution is a sum over channels, so the context's part is found once for all four
    queries.
    """

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.of_context = halving(CONTEXT * COLOURS, channels)
        self.of_query = halving(COLOURS, channels)
        self.convolutions = later_layers(channels)
        self.perceptron = nn.Sequential(
            nn.Linear(CELLS * channels, hidden),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(hidden, len(LABELS)),
        )

    def forward(self, panels: Tensor) -> Tensor:
        """Map (problem, panel, channel, row, column) to logits (problem, query, label)."""
        context = self.of_context(panels[:, :CONTEXT].flatten(1, 2))
        queries = self.of_query(panels[:, CONTEXT:].flatten(0, 1)).unflatten(0, (-1, QUERIES))
        stacked = (queries + context[:, None]).flatten(0, 1)
        logits: Tensor = self.perceptron(self.convolutions(stacked)).unflatten(0, (-1, QUERIES))
        return logits
