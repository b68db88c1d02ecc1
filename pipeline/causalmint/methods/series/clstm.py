"""The component-wise LSTM is the recurrent form of neural Granger causality."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.forecasting import SeparateLinear
from causalmint.methods.series.group_lasso import FixedNormOutput, GroupLasso
from causalmint.methods.training import train

GATES = 4
OUTPUT_NORM = 4.0
"""At rest, the input and output gates each halve a signal."""


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def clstm(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 8,
    penalty: float = 0.5,
    updates: int = 480,
    batch: int = 128,
    rate: float = 0.015,
    seed: int = 0,
) -> Found:
    """Fit an LSTM to each effect, with a group lasso on each cause's input weights (cLSTM).

    The authors take plain proximal steps on all rows at one penalty, with a ridge on the other
    weights. Here the steps are Adam's, the penalty rises along a path, and the output weights keep
    their norm. Each window starts from a state of zero. This is CausalDynamics' "NGC".

    Source: Tank et al., "Neural Granger Causality" (2021).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of steps that the network reads.
        hidden: The size of each network's state.
        penalty: A factor on the whole path of penalties.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.

    Returns:
        The mean norms of the input weights as `scores` (cause, effect), with causes in rows.
    """
    series = as_series(x)
    model = train(lambda: ComponentLSTM(series, lags, hidden, penalty), updates, batch, rate, seed)
    return {"scores": model.with_persistence(model.mean_norms())}


class ComponentLSTM(GroupLasso):
    """Each effect has its own LSTM, which reads all variables."""

    def __init__(self, x: Floats, lags: int, hidden: int, penalty: float) -> None:
        super().__init__(x, lags, penalty)
        self.add_inputs(self.variables, GATES * hidden, values_read=lags)
        self.recurrent = SeparateLinear(self.variables, hidden, GATES * hidden)
        self.output = FixedNormOutput(self.variables, hidden, OUTPUT_NORM)

    def forward(self, window: Tensor) -> Tensor:
        """Read the window from its oldest step to lag 1, and predict (effect, row)."""
        state, cell = _step(self.inputs(window[:, self.lags]), cell=0.0)
        for lag in range(self.lags - 1, 0, -1):
            state, cell = _step(self.inputs(window[:, lag]) + self.recurrent(state), cell)
        prediction: Tensor = self.output(state)
        return prediction


def _step(weighted: Tensor, cell: Tensor | float) -> tuple[Tensor, Tensor]:
    """Return an LSTM's next state and cell, from the weighted inputs of its four gates."""
    let_in, keep, let_out, candidate = torch.sigmoid(weighted).chunk(GATES, dim=2)
    next_cell = keep * cell + let_in * (4 * candidate - 2)  # This is 2 tanh(z / 2), of slope 1.
    return let_out * next_cell.tanh(), next_cell
