"""CUTS learns the graph and fills the gaps together, so that each helps the other."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, from_lag_zero, with_gaps
from causalmint.methods.series.forecasting import SeparateLinear
from causalmint.methods.series.sampled_graphs import GapFilling
from causalmint.methods.training import train

WEIGHT_PRECISION = 5.0


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def cuts(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 24,
    penalty: float = 2.0,
    updates: int = 600,
    batch: int = 128,
    rate: float = 0.02,
    graph_rate: float = 0.04,
    seed: int = 0,
    *,
    missing: ArrayLike | None = None,
) -> Found:
    """Learn a probability for each cause at each lag, while filling the gaps (CUTS).

    Each effect has a multilayer perceptron, which reads the lags under a graph that is drawn from
    the probabilities. A gap starts as the last value held. After a warm-up it moves towards each
    prediction of it.

    The authors alternate between the networks and the probabilities, and in a last phase also train
    on the filled values. Here one pass updates both, and only measured values are targets. The
    networks are smaller and have a ridge, and the penalty falls with the rows as BIC's does.

    Source: Cheng et al., "CUTS: Neural Causal Discovery from Irregular Time-Series Data" (2023).

    Args:
        x: The series, as (sample, time, variable). It may have NaN in gaps.
        lags: The number of lags.
        hidden: The number of units in each of a network's two hidden layers.
        penalty: A factor on the penalty on the probabilities.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The networks' initial learning rate.
        graph_rate: The final learning rate of the probabilities.
        seed: The seed of the initial weights, the batches and the drawn graphs.
        missing: Where x is not measured, whatever it holds there.

    Returns:
        The probabilities as `lagged` (lag, cause, effect), and those above a half at any lag as
        `graph` (cause, effect). Causes are in rows. Every variable is taken to cause itself.
    """
    series = with_gaps(x, missing)
    model = train(
        lambda: MaskedPerceptrons(series, lags, hidden, penalty, graph_rate),
        updates,
        batch,
        rate,
        seed,
    )
    probabilities = model.edge_logits().double().sigmoid().T.unflatten(0, (lags, -1))
    lagged = from_lag_zero(model.without_constants(probabilities))
    return {"lagged": lagged, "graph": lagged.max(axis=0) > 0.5}


class MaskedPerceptrons(GapFilling):
    """Each effect has its own perceptron, whose inputs run over lags and then causes."""

    is_own_last_value: Tensor

    def __init__(
        self, x: Floats, lags: int, hidden: int, penalty: float, graph_rate: float
    ) -> None:
        super().__init__(x, lags, graph_rate, penalty, values_read=1)
        inputs = lags * self.variables
        self.logits = nn.Parameter(torch.zeros(self.variables, inputs))
        self.register_buffer("is_own_last_value", torch.eye(self.variables, inputs).bool())
        self.first = SeparateLinear(self.variables, inputs, hidden)
        self.second = SeparateLinear(self.variables, hidden, hidden)
        self.output = SeparateLinear(self.variables, hidden, 1)

    def edge_logits(self) -> Tensor:
        """Return the logits (effect, input), in which each variable's last value is certain."""
        return self.logits.masked_fill(self.is_own_last_value, torch.inf)

    def forward(self, window: Tensor) -> Tensor:
        """Predict (effect, row)."""
        masked = window[:, 1:].flatten(1) * self.drawn(self.edge_logits(), len(window))
        units = leaky_relu(self.second(leaky_relu(self.first(masked))))
        prediction: Tensor = self.output(units).squeeze(2)
        return prediction

    def penalty(self) -> Tensor:
        """Return the cost of the expected edges and of the weights."""
        return self.edge_cost * self.logits.sigmoid().sum() + self.weight_prior(WEIGHT_PRECISION)
