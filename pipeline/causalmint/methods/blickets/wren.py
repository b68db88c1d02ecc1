"""WReN sums what a perceptron finds in each pair of panels."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from causalmint.evaluation.method import tuned_over
from causalmint.methods.blickets.pixels import (
    DROPOUT,
    RATES,
    PanelEncoder,
    Predictor,
    learn,
)
from causalmint.methods.blickets.problems import LABELS
from causalmint.methods.checking import with_checked_settings

if TYPE_CHECKING:
    import xarray as xr


@tuned_over({"rate": RATES})
@with_checked_settings
def wren(
    training: "xr.Dataset",
    channels: int = 16,
    hidden: int = 96,
    updates: int = 1200,
    batch: int = 16,
    rate: float = 1e-3,
    seed: int = 0,
) -> Predictor:
    """Learn to answer queries from pixels, by the relations between pairs of panels (WReN).

    Four convolutions with batch normalisation describe each panel, which is tagged with its
    position. One perceptron reads every pair among the six context panels and a query. A second
    gives the label from the sum of its outputs.

    The authors train for 200 epochs at a rate of 1e-4. Here a few epochs at a higher, falling rate
    fit on one core, and the weights that do best on a held-out tenth of the problems are kept. The
    layers' widths are our own. The sum is normalised, which keeps it small at that rate.

    Source: Zhang et al., "ACRE: Abstract Causal REasoning Beyond Covariation" (2021).
    The network is from Barrett et al., "Measuring abstract reasoning in neural networks" (2018).

    Args:
        training: The training problems, of which only `image` and `label` are read.
        channels: The number of channels in each convolution.
        hidden: The number of features of a panel, and of units in each hidden layer.
        updates: The most steps of Adam.
        batch: The number of problems in a step, each with its four queries.
        rate: The initial learning rate.
        seed: The seed of the initial weights, the batches and the dropout.

    Returns:
        A function of `x`, which it does not read, and `images` (panel, row, column, channel). For
        each query it gives 0 for inactivated, 1 for undetermined or 2 for activated.
    """
    return learn(lambda: RelationNetwork(channels, hidden), training, updates, batch, rate, seed)


class RelationNetwork(nn.Module):
    """This computes f(sum of g(a, b)), over the ordered pairs of two of the seven panels.

    The pairs within the context are the same for all four queries, and are summed once.
    """

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.encoder = PanelEncoder(channels, hidden)
        # Together these two are the first layer of g, which reads a pair side by side.
        self.as_first = nn.Linear(hidden, hidden)
        self.as_second = nn.Linear(hidden, hidden, bias=False)
        self.relation = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.perceptron = nn.Sequential(
            nn.LayerNorm(hidden),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(hidden, len(LABELS)),
        )

    def forward(self, panels: Tensor) -> Tensor:
        """Map (problem, panel, channel, row, column) to logits (problem, query, label)."""
        context, queries = self.encoder(panels)
        within = self._relations(context, context)
        with_itself = within.diagonal(dim1=1, dim2=2).sum(dim=-1)
        of_context = within.sum(dim=(1, 2)) - with_itself
        query_first = self._relations(queries, context).sum(dim=2)
        query_second = self._relations(context, queries).sum(dim=1)
        total = of_context[:, None] + query_first + query_second
        logits: Tensor = self.perceptron(total)
        return logits

    def _relations(self, first: Tensor, second: Tensor) -> Tensor:
        """Return g of every pair, as (problem, first panel, second panel, feature)."""
        pairs = self.as_first(first)[:, :, None] + self.as_second(second)[:, None]
        relations: Tensor = self.relation(pairs)
        return relations
