"""Neural graphical modelling fits a differential equation, and so is made for flows."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import elu

from causalmint.evaluation.method import tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, with_gaps
from causalmint.methods.series.group_lasso import FixedNormOutput, GroupLasso
from causalmint.methods.training import train

FASTEST_DECAY = 0.3
"""A variable's linear part keeps at least this share of a value over one step."""


@tuned_over({"lags": (1, 2), "penalty": (0.3, 1.0)})
@with_checked_settings
@whatever_the_order
def ngm(
    x: ArrayLike,
    lags: int = 1,
    hidden: int = 10,
    penalty: float = 1.0,
    updates: int = 480,
    batch: int = 128,
    rate: float = 0.02,
    seed: int = 0,
    *,
    missing: ArrayLike | None = None,
) -> Found:
    """Fit each variable's derivative with a network, under a group lasso on its causes (NGM).

    The flow is integrated from a measured step over the next few, by the classical Runge-Kutta
    rule, and compared with whatever was measured there. A start in a gap is the last value held.

    The authors use an adaptive solver, a horizon of 5 and one penalty. Here the horizon is shorter,
    the penalty rises along a path, and each derivative also has a fixed linear decay, which is the
    variable's persistence.

    Source: Bellot, Branson and van der Schaar, "Neural Graphical Modelling in Continuous-Time"
    (2022).

    Args:
        x: The series, as (sample, time, variable). It may have NaN in gaps.
        lags: The horizon, which is the number of steps that the flow is followed for.
        hidden: The number of units in each network's one hidden layer.
        penalty: A factor on the whole path of penalties.
        updates: The most steps of Adam.
        batch: The number of starts in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.
        missing: Where x is not measured, whatever it holds there.

    Returns:
        The mean norms of the input weights as `scores` (cause, effect), with causes in rows.
    """
    series = with_gaps(x, missing)
    model = train(lambda: NeuralFlow(series, lags, hidden, penalty), updates, batch, rate, seed)
    return {"scores": model.with_persistence(model.mean_norms())}


class NeuralFlow(GroupLasso):
    """Each variable's derivative is a network of the whole state, with one step as unit of time."""

    decay: Tensor

    def __init__(self, x: Floats, lags: int, hidden: int, penalty: float) -> None:
        super().__init__(x, lags, penalty)
        self.add_inputs(self.variables, hidden, values_read=1)
        self.output = FixedNormOutput(self.variables, hidden, norm=1.0)
        self.register_buffer("decay", -self.persistence.clamp(FASTEST_DECAY, 1).log())

    def velocity(self, state: Tensor) -> Tensor:
        """Return the derivative of states (row, variable)."""
        driven: Tensor = self.output(elu(self.inputs(state))).T
        return self.deviation * driven - self.decay * state

    def loss(self, rows: Tensor) -> Tensor:
        """Follow the flow through a window. Errors count as a random walk's would grow."""
        window = self.window(rows)
        is_measured = self.is_measured[self.window_steps(rows)]
        state = window[:, self.lags]
        losses = []
        for ahead in range(1, self.lags + 1):
            lag = self.lags - ahead
            state = self._runge_kutta_step(state)
            errors = (state - window[:, lag]) / (self.deviation * np.sqrt(ahead))
            losses.append((errors.square() * is_measured[:, lag]).sum() / (2 * len(rows)))
        return torch.stack(losses).mean()

    def _runge_kutta_step(self, state: Tensor) -> Tensor:
        first = self.velocity(state)
        second = self.velocity(state + first / 2)
        third = self.velocity(state + second / 2)
        fourth = self.velocity(state + third)
        return state + (first + 2 * (second + third) + fourth) / 6
