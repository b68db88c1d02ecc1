"""The neural methods for series all predict a step from a window of the steps before it.

Each effect has its own network, and all are computed at once, along a first axis of effects.
"""

import numpy as np
import torch
from torch import Tensor, nn

from causalmint.methods.preparing import (
    Floats,
    check_lags,
    check_rows,
    filled,
    fit_last_value,
    standardised,
)
from causalmint.methods.training import Model

FEWEST_ROWS = 10


class SeparateLinear(nn.Module):
    """This is one linear layer for each effect."""

    def __init__(self, effects: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain * inputs**-0.5
        self.weight = nn.Parameter(torch.empty(effects, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(effects, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (effect, row, input), or (row, input) for all alike, to (effect, row, output)."""
        by_effect = inputs.expand(len(self.weight), -1, -1)
        return torch.baddbmm(self.bias, by_effect, self.weight)


class Forecaster(Model):
    """This holds standardised series, and predicts each variable's innovation.

    An innovation is what the variable's last value does not explain linearly, at unit variance.
    A gap holds the last value before it, and is never a target.
    """

    values: Tensor
    """The series (step, variable), with one sample after another."""
    is_measured: Tensor
    steps: Tensor
    """The step that each row predicts. It has `lags` steps before it in its own sample."""
    window_lags: Tensor
    intercept: Tensor
    persistence: Tensor
    """The weight of each variable's last value."""
    deviation: Tensor
    """The standard deviation of what that leaves."""

    def __init__(self, x: Floats, lags: int) -> None:
        """Take series (sample, time, variable), with NaN in any gaps."""
        super().__init__()
        check_lags(x, lags)
        samples, length, self.variables = x.shape
        self.lags = lags
        self.rows = samples * (length - lags)
        check_rows(self.rows, FEWEST_ROWS)
        values = standardised(filled(x)).reshape(-1, self.variables)
        is_measured = ~np.isnan(x).reshape(values.shape)
        steps = np.arange(len(values)).reshape(samples, length)[:, lags:].ravel()
        self.varies = values.any(axis=0)

        regression = fit_last_value(values[steps - 1], values[steps], is_measured[steps])
        for name, array in {"values": values, **regression._asdict()}.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))
        self.register_buffer("is_measured", torch.tensor(is_measured))
        self.register_buffer("steps", torch.tensor(steps))
        self.register_buffer("window_lags", torch.arange(lags + 1))

    def forward(self, window: Tensor) -> Tensor:
        """Predict the innovations (effect, row) from (row, lag, cause), with lags from 0."""
        raise NotImplementedError

    def loss(self, rows: Tensor) -> Tensor:
        """Return half of the mean squared error, summed over the effects."""
        window = self.window(rows)
        return self.squared_error(rows, self(window).T - self.innovations(window))

    def squared_error(self, rows: Tensor, errors: Tensor) -> Tensor:
        """Return the loss of the errors (row, effect). Those in gaps do not count."""
        return (errors.square() * self.is_measured[self.steps[rows]]).sum() / (2 * len(rows))

    def window_steps(self, rows: Tensor) -> Tensor:
        """Return the steps (row, lag) of some rows, with lags from 0."""
        return self.steps[rows, None] - self.window_lags

    def window(self, rows: Tensor) -> Tensor:
        """Return the values (row, lag, variable) of some rows, with lags from 0."""
        return self.values[self.window_steps(rows)]

    def innovations(self, window: Tensor) -> Tensor:
        """Return the innovations (row, variable) at lag 0 of a window."""
        from_last_value = self.intercept + self.persistence * window[:, 1]
        return (window[:, 0] - from_last_value) / self.deviation

    def some_rows(self, most: int) -> Tensor:
        """Return the numbers of at most so many rows, evenly spaced."""
        return torch.linspace(0, self.rows - 1, min(self.rows, most), dtype=torch.float64).long()

    def with_persistence(self, scores: Tensor) -> Floats:
        """Complete scores (cause, effect) with the self-edges that were taken out linearly."""
        on_itself = (self.persistence / self.deviation).abs().diag()
        return self.without_constants(scores + on_itself)

    def without_constants(self, scores: Tensor) -> Floats:
        """Return (..., cause, effect) with no edge at a constant, wherever its weights drifted."""
        return np.asarray(scores.double().numpy() * np.outer(self.varies, self.varies))
