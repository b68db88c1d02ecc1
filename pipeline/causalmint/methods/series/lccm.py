"""Latent convergent cross mapping works on the states of a filter, and so takes gaps."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, at_most, share_used, with_gaps
from causalmint.methods.series.cross_mapping import SMALL_LIBRARY, simplex_skill
from causalmint.methods.series.forecasting import Forecaster, SeparateLinear
from causalmint.methods.training import train

NEIGHBOURS = 5
MOST_STATES = 4000


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def lccm(
    x: ArrayLike,
    lags: int = 4,
    hidden: int = 8,
    updates: int = 240,
    batch: int = 128,
    rate: float = 0.02,
    seed: int = 0,
    *,
    missing: ArrayLike | None = None,
) -> Found:
    """Cross-map between the hidden states of a filter for each series alone (latent CCM).

    The filter is a GRU-ODE. Its state flows between steps, jumps at each measurement, and learns to
    predict the next one. The cause's state is then estimated from the nearest neighbours among the
    effect's states. The score is the gain in correlation from a small library to the whole.

    The authors filter whole series with a larger state, and also predict a variance. Here each
    window starts from a state of zero, and the flow takes one Euler step. As in `ccm`, the library
    is the first half of the states, of which there are up to 4,000, and the rest are estimated.

    Source: De Brouwer et al., "Latent Convergent Cross Mapping" (2021).

    Args:
        x: The series, as (sample, time, variable). It may have NaN in gaps.
        lags: The number of earlier steps that a state has seen.
        hidden: The size of a state.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.
        missing: Where x is not measured, whatever it holds there.

    Returns:
        The gain as `scores` (cause, effect) with causes in rows, or 0 if it is negative. Every
        variable is taken to cause itself. `used` is the share of the states that are cross-mapped.
    """
    series = with_gaps(x, missing)
    model = train(lambda: Filters(series, lags, hidden), updates, batch, rate, seed)
    states, _ = model.filtered(model.some_rows(MOST_STATES))
    library, targets = np.array_split(states.transpose(0, 1).double().numpy(), 2)
    gains = np.column_stack(
        [
            _skill(library, targets, effect)
            - _skill(at_most(library, SMALL_LIBRARY), targets, effect)
            for effect in range(model.variables)
        ]
    )
    np.fill_diagonal(gains, 1)
    scores = model.without_constants(torch.tensor(gains).clamp(min=0))
    return {"scores": scores} | share_used(MOST_STATES, model.rows)


def _skill(library: Floats, targets: Floats, effect: int) -> Floats:
    """Return how well one effect's states recover each cause's. Both are (row, variable, unit)."""
    _, variables, _ = library.shape
    by_unit = simplex_skill(
        library[:, effect],
        library.reshape(len(library), -1),
        targets[:, effect],
        targets.reshape(len(targets), -1),
        NEIGHBOURS,
    )
    return np.asarray(by_unit.reshape(variables, -1).mean(axis=1))


class Filters(Forecaster):
    """Each variable has its own filter, which sees no other."""

    def __init__(self, x: Floats, lags: int, hidden: int) -> None:
        super().__init__(x, lags)
        self.hidden = hidden
        self.flow = SeparateLinear(self.variables, hidden, 2 * hidden)
        self.jump = SeparateLinear(self.variables, hidden + 1, 2 * hidden)
        self.output = SeparateLinear(self.variables, hidden, 1)

    def filtered(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states (variable, row, unit) at lag 0, after its measurement and before it."""
        steps = self.window_steps(rows).T
        values = self.values[steps].mT[..., None]  # (lag, variable, row, 1)
        is_measured = self.is_measured[steps].mT[..., None]
        state = values.new_zeros(self.variables, len(rows), self.hidden)
        for lag in range(self.lags, -1, -1):
            flowed = _gated(state, self.flow(state))
            jumped = _gated(flowed, self.jump(torch.cat([flowed, values[lag]], dim=2)))
            state = torch.where(is_measured[lag], jumped, flowed)
        return state, flowed

    def loss(self, rows: Tensor) -> Tensor:
        """Return half of the mean squared error of the values, summed over the variables."""
        _, flowed = self.filtered(rows)
        errors = self.output(flowed).squeeze(2).T - self.values[self.steps[rows]]
        return self.squared_error(rows, errors)


def _gated(state: Tensor, weighted: Tensor) -> Tensor:
    """Move a state part of the way to a candidate, as a GRU without a reset gate does."""
    gate, candidate = weighted.chunk(2, dim=2)
    return torch.lerp(state, candidate.tanh(), gate.sigmoid())
