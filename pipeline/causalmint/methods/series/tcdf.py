"""The temporal causal discovery framework reads causes from the attention of convolutions."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.forecasting import Forecaster
from causalmint.methods.training import train

INITIAL_ATTENTION = 1.0
INITIAL_SLOPE = 0.25
MOST_SHUFFLED = 2048
"""A candidate's importance is measured on at most this many rows."""


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def tcdf(
    x: ArrayLike,
    lags: int = 3,
    importance: float = 0.2,
    updates: int = 600,
    batch: int = 128,
    rate: float = 0.02,
    seed: int = 0,
) -> Found:
    """Predict each effect from a convolution of each series, times a learnt attention (TCDF).

    Others are read from lag 0, and the effect itself from lag 1. The candidates are the causes
    whose attention has risen, and lies above the largest gap between such attentions. One is kept
    if shuffling it loses more than the share `importance` of what the network has learnt.
    None is kept where that is no more than chance, and every variable is taken to cause itself.

    This is the authors' default, with no hidden layer and so no dilation. They train on all rows at
    once for a fixed time, and predict the value where we predict its innovation.

    Source: Nauta, Bucur and Seifert, "Causal Discovery with Attention-Based Convolutional Neural
    Networks" (2019).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        importance: The share of the gain from training that a cause must account for.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights, the batches and the shuffle.

    Returns:
        The attentions as `scores` and the kept causes as `graph`, both (cause, effect) with causes
        in rows. `lagged` (lag, cause, effect) has each attention at the kernel's largest tap, and
        less at the other taps in proportion.
    """
    series = as_series(x)
    model = train(lambda: AttentiveConvolutions(series, lags), updates, batch, rate, seed)
    attention = model.attention.T.clamp(min=0)
    scores = model.with_persistence(attention)
    taps = (model.kernels * model.is_read).abs().permute(1, 2, 0)  # (lag, cause, effect)
    lagged = model.without_constants(attention * taps / taps.amax(dim=0))
    np.fill_diagonal(lagged[1], scores.diagonal())
    is_candidate = np.column_stack([_above_largest_gap(column) for column in attention.numpy().T])
    is_important = model.without_constants(model.shares_lost(seed)) > importance
    graph = (is_candidate & is_important) | np.diag(model.varies)
    return {"scores": scores, "lagged": lagged, "graph": graph}


class AttentiveConvolutions(Forecaster):
    """Each effect has a kernel (lag, cause), whose channels do not mix before the last layer."""

    is_read: Tensor

    def __init__(self, x: Floats, lags: int) -> None:
        super().__init__(x, lags)
        square = (self.variables, self.variables)  # (effect, cause)
        kernels = torch.empty(self.variables, lags + 1, self.variables)
        self.kernels = nn.Parameter(kernels.normal_(std=0.1))
        self.attention = nn.Parameter(torch.full(square, INITIAL_ATTENTION))
        self.kernel_bias = nn.Parameter(torch.zeros(square))
        self.slope = nn.Parameter(torch.full(square, INITIAL_SLOPE))
        self.pointwise = nn.Parameter(torch.randn(square).sign() * self.variables**-0.5)
        self.bias = nn.Parameter(torch.zeros(self.variables))
        is_read = torch.ones_like(kernels)
        is_read[:, 0].fill_diagonal_(0)
        self.register_buffer("is_read", is_read)

    def contributions(self, window: Tensor) -> Tensor:
        """Return what each cause adds to each prediction, as (row, effect, cause)."""
        convolved = torch.einsum("rlc,elc->rec", window, self.kernels * self.is_read)
        attended = convolved * self.attention.softmax(dim=1) + self.kernel_bias
        rectified = torch.where(attended > 0, attended, self.slope * attended)
        return rectified * self.pointwise

    def forward(self, window: Tensor) -> Tensor:
        """Predict (effect, row)."""
        return (self.contributions(window).sum(dim=2) + self.bias).T

    def shares_lost(self, seed: int) -> Tensor:
        """Return the share of the gain from training that a shuffle loses, as (cause, effect)."""
        window = self.window(self.some_rows(MOST_SHUFFLED))
        targets = self.innovations(window)
        errors = self(window).T - targets
        gain = (targets.square() - errors.square()).mean(dim=0)
        contributions = self.contributions(window)
        order = torch.randperm(len(window), generator=torch.Generator().manual_seed(seed))
        shuffled_errors = errors[:, :, None] - contributions + contributions[order]
        lost = (shuffled_errors.square() - errors[:, :, None].square()).mean(dim=0)
        by_chance = 2 * (self.lags + 1) * self.variables / len(window)  # This is Akaike's penalty.
        return torch.where(gain > by_chance, lost.T / gain, 0)


def _above_largest_gap(attention: Floats) -> NDArray[np.bool_]:
    """Return which of one effect's causes are candidates. The last gap is down to the start."""
    risen = np.sort(attention[attention > INITIAL_ATTENTION])
    levels = np.r_[INITIAL_ATTENTION, risen]
    below_gap = np.diff(levels).argmax() if len(risen) else 0
    return np.asarray(attention > levels[below_gap])
