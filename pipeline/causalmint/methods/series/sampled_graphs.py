"""CUTS, CUTS+ and Rhino learn a probability for each edge, by predicting under drawn graphs."""

import math

import torch
from torch import Tensor, nn

from causalmint.methods.preparing import Floats
from causalmint.methods.series.forecasting import Forecaster
from causalmint.methods.training import Schedule

FINAL_TEMPERATURE = 0.1
WARM_UP = 0.15
"""Gaps keep the last value until this progress, since the first predictions are worse."""
FILLING_RATE = 0.5
"""A gap moves this share of the way to each new prediction."""


class SampledGraphs(Forecaster):
    """This model has a logit for each edge, which learns through a Gumbel-softmax."""

    logits: nn.Parameter

    def __init__(self, x: Floats, lags: int, graph_rate: float) -> None:
        super().__init__(x, lags)
        self.graph_rate = graph_rate

    @property
    def temperature(self) -> float:
        """The temperature of the Gumbel-softmax, which falls from 1."""
        return float(FINAL_TEMPERATURE**self.progress)

    def schedules(self, rate: float) -> list[Schedule]:
        """Let the logits' rate rise from zero, or edges that are slow to learn would be dropped."""
        weights = [each for each in self.parameters() if each is not self.logits]
        return [
            Schedule(weights, lambda progress: rate * (1 - progress)),
            Schedule([self.logits], lambda progress: self.graph_rate * progress),
        ]

    def weight_prior(self, precision: float) -> Tensor:
        """Return a Gaussian prior's cost of the weights, for each row.

        Without it, a short series is learnt by heart, and every input then seems to be needed.
        """
        weights = [each for name, each in self.named_parameters() if "weight" in name]
        squares = torch.cat([each.flatten() for each in weights]).square().sum()
        return precision * squares / (2 * self.rows)

    def drawn(self, logits: Tensor, rows: int) -> Tensor:
        """Return edges (effect, row, input), drawn for each row from logits (effect, input).

        They are not rounded to 0 or 1, since an even function of an input has no gradient by its
        mask at either. Outside training they are the probabilities.
        """
        by_row = logits[:, None].expand(-1, rows, -1)
        if not self.training:
            return by_row.sigmoid()
        noise = torch.rand(by_row.shape, device=logits.device).logit(1e-6)
        return ((by_row + noise) / self.temperature).sigmoid()


class GapFilling(SampledGraphs):
    """This is what CUTS and CUTS+ share: gaps move towards the predictions, and edges have a cost.

    For n rows and an edge that brings k values, the cost of its probability is `penalty` times
    k log n / 2n. So it falls with the rows as BIC's does, where the authors tune a constant.
    """

    def __init__(
        self, x: Floats, lags: int, graph_rate: float, penalty: float, values_read: int
    ) -> None:
        super().__init__(x, lags, graph_rate)
        self.edge_cost = penalty * values_read * math.log(self.rows) / (2 * self.rows)
        self.has_gaps = not self.is_measured.all()

    def loss(self, rows: Tensor) -> Tensor:
        """Return the loss of some rows, and move their gaps towards what was predicted."""
        window = self.window(rows)
        errors = self(window).T - self.innovations(window)
        if self.has_gaps and self.progress > WARM_UP:
            steps = self.steps[rows]
            change = FILLING_RATE * self.deviation * errors.detach()
            self.values[steps] += change * ~self.is_measured[steps]
        return self.squared_error(rows, errors)
