"""CNN-LSTM reads the context's panels in order, and then the query."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from causalmint.evaluation.method import tuned_over
from causalmint.methods.blickets.pixels import RATES, PanelEncoder, Predictor, learn
from causalmint.methods.blickets.problems import LABELS, QUERIES
from causalmint.methods.checking import with_checked_settings

if TYPE_CHECKING:
    import xarray as xr


@tuned_over({"rate": RATES})
@with_checked_settings
def cnn_lstm(
    training: "xr.Dataset",
    channels: int = 16,
    hidden: int = 96,
    updates: int = 1200,
    batch: int = 16,
    rate: float = 1e-3,
    seed: int = 0,
) -> Predictor:
    """Learn to answer queries from pixels, with the panels as a sequence (CNN-LSTM).

    Four convolutions with batch normalisation describe each panel, which is tagged with its
    position. An LSTM reads the six context panels and a query, and its last state gives the label.

    The authors train for 200 epochs at a rate of 1e-4. Here a few epochs at a higher, falling rate
    fit on one core, and the weights that do best on a held-out tenth of the problems are kept. The
    layers' widths are our own. A problem's four queries share one pass over its context.

    Source: Zhang et al., "ACRE: Abstract Causal REasoning Beyond Covariation" (2021).

    Args:
        training: The training problems, of which only `image` and `label` are read.
        channels: The number of channels in each convolution.
        hidden: The number of features of a panel, and of units in the LSTM.
        updates: The most steps of Adam.
        batch: The number of problems in a step, each with its four queries.
        rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.

    Returns:
        A function of `x`, which it does not read, and `images` (panel, row, column, channel). For
        each query it gives 0 for inactivated, 1 for undetermined or 2 for activated.
    """
    return learn(lambda: PanelSequence(channels, hidden), training, updates, batch, rate, seed)


class PanelSequence(nn.Module):
    """An LSTM reads the context once, and then takes one more step for each query."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.encoder = PanelEncoder(channels, hidden)
        self.lstm = nn.LSTMCell(hidden, hidden)
        self.output = nn.Linear(hidden, len(LABELS))

    def forward(self, panels: Tensor) -> Tensor:
        """Map (problem, panel, channel, row, column) to logits (problem, query, label)."""
        context, queries = self.encoder(panels)
        first, *later = context.unbind(dim=1)
        state = self.lstm(first)
        for panel in later:
            state = self.lstm(panel, state)
        for_each_query = tuple(part.repeat_interleave(QUERIES, dim=0) for part in state)
        last, _ = self.lstm(queries.flatten(0, 1), for_each_query)
        logits: Tensor = self.output(last).unflatten(0, (-1, QUERIES))
        return logits
