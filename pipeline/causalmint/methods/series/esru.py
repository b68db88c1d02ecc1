"""The economy statistical recurrent unit remembers the past as moving averages of features."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import elu

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.forecasting import SeparateLinear
from causalmint.methods.series.group_lasso import FixedNormOutput, GroupLasso
from causalmint.methods.training import train

MEMORIES = (0.0, 0.01, 0.1, 0.99)
"""Each moving average keeps this share of its last value."""
OUTPUT_PENALTY = 0.1
"""The group lasso on the output layer has this share of the penalty on the inputs."""


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def esru(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 10,
    penalty: float = 0.5,
    updates: int = 480,
    batch: int = 128,
    rate: float = 0.02,
    seed: int = 0,
) -> Found:
    """Fit a statistical recurrent unit to each effect, with a group lasso on its causes (eSRU).

    Features of the inputs and of a feedback are averaged at four fixed rates. The feedback is one
    layer on a fixed random projection of those averages, and the prediction is two layers on them.
    A second group lasso joins the output weights of one feature across the rates.

    The authors run over long stretches, at one penalty. Here each window starts from averages of
    zero, the penalty rises along a path, and the last layer keeps its norm in place of a ridge.

    Source: Khanna and Tan, "Economy Statistical Recurrent Units for Inferring Nonlinear Granger
    Causality" (2020).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of steps that the network reads.
        hidden: The width of every layer.
        penalty: A factor on the whole path of penalties.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights, the projection and the batches.

    Returns:
        The mean norms of the input weights as `scores` (cause, effect), with causes in rows.
    """
    series = as_series(x)
    model = train(lambda: EconomySRU(series, lags, hidden, penalty), updates, batch, rate, seed)
    return {"scores": model.with_persistence(model.mean_norms())}


class EconomySRU(GroupLasso):
    """Each effect has its own unit. Its averages have the axes (effect, row, rate, feature)."""

    memories: Tensor
    projection: Tensor

    def __init__(self, x: Floats, lags: int, hidden: int, penalty: float) -> None:
        super().__init__(x, lags, penalty)
        averages = len(MEMORIES) * hidden
        self.add_inputs(self.variables, hidden, values_read=lags)
        self.register_buffer("memories", torch.tensor(MEMORIES)[:, None])
        self.register_buffer("projection", torch.randn(averages, hidden) / averages**0.5)
        self.decoder = SeparateLinear(self.variables, hidden, hidden)
        self.feedback = SeparateLinear(self.variables, hidden, hidden)
        self.mixing = SeparateLinear(self.variables, averages, hidden)
        self.output = FixedNormOutput(self.variables, hidden, norm=1.0)

    def forward(self, window: Tensor) -> Tensor:
        """Read the window from its oldest step to lag 1, and predict (effect, row)."""
        features = elu(self.inputs(window[:, self.lags]))
        averages = (1 - self.memories) * features[:, :, None]
        for lag in range(self.lags - 1, 0, -1):
            summary = elu(self.decoder(averages.flatten(2) @ self.projection))
            features = elu(self.inputs(window[:, lag]) + self.feedback(summary))
            averages = torch.lerp(features[:, :, None], averages, self.memories)
        prediction: Tensor = self.output(elu(self.mixing(averages.flatten(2))))
        return prediction

    def penalty(self) -> Tensor:
        """Return the group lasso on each feature's output weights across the rates."""
        by_rate = self.mixing.weight.unflatten(1, (len(MEMORIES), -1))
        norms: Tensor = by_rate.norm(dim=1)
        return OUTPUT_PENALTY * self.current_penalty * norms.sum()
