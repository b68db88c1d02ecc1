"""Several methods read the graph from a group lasso on the input weights of their networks."""

import math

import torch
from torch import Tensor, nn

from causalmint.methods.preparing import Floats
from causalmint.methods.series.forecasting import Forecaster, SeparateLinear
from causalmint.methods.training import BETAS

PATH = (0.1, 2.0)
"""The penalty rises from the first of these multiples of the universal one to the second."""
FIRST_READING = 0.25
"""The norms of the weights are read after each round from this progress on."""
INITIAL_GAIN = 0.3


class GroupLasso(Forecaster):
    """In this model, an effect's first-layer weights on one input are shrunk together.

    The authors of these methods rank edges by fitting again at many penalties. Here the penalty λ
    rises during one fit, and a group's score is its mean norm along that path. For n rows of d
    variables, and groups that read k values each, the path is set by the universal penalty

        λ = (√k + √(2 log d)) / √(2 n)

    A subclass puts its own layers between `inputs` and `output`.
    """

    sum_of_norms: Tensor

    def __init__(self, x: Floats, lags: int, strength: float) -> None:
        super().__init__(x, lags)
        self.strength = strength
        self.readings = 0

    def add_inputs(self, inputs: int, width: int, values_read: int) -> None:
        """Make the first layer, in which each input has `width` weights for each effect."""
        self.inputs = SeparateLinear(self.variables, inputs, width, INITIAL_GAIN)
        self.register_buffer("sum_of_norms", torch.zeros(self.variables, inputs))
        spread = math.sqrt(values_read) + math.sqrt(2 * math.log(self.variables))
        self.universal = spread / math.sqrt(2 * self.rows)

    @property
    def current_penalty(self) -> float:
        """The value of λ at this point of the path."""
        first, last = PATH
        return float(self.strength * self.universal * first * (last / first) ** self.progress)

    def after_update(self, optimiser: torch.optim.Adam) -> None:
        """Give each group one step size in Adam, and take the proximal step of that size.

        With a size for each weight, those that hardly matter would wander, and swell the norm.
        """
        weights = self.inputs.weight
        state = optimiser.state[weights]
        _, decay = BETAS
        shared = state["exp_avg_sq"].mean(dim=2, keepdim=True)
        state["exp_avg_sq"].copy_(shared)
        squares = shared / (1 - decay ** state["step"])
        (group,) = optimiser.param_groups
        amounts = self.current_penalty * group["lr"] / (squares.sqrt() + group["eps"])
        norms = weights.norm(dim=2, keepdim=True)
        weights.mul_((1 - amounts / (norms + group["eps"])).clamp(min=0))

    def after_round(self, held_out_loss: float) -> None:
        """Read the norms of the groups."""
        if self.progress >= FIRST_READING:
            self.sum_of_norms += self.inputs.weight.norm(dim=2)
            self.readings += 1

    def mean_norms(self) -> Tensor:
        """Return each group's mean norm along the path, as (input, effect)."""
        return self.sum_of_norms.T / max(self.readings, 1)


class FixedNormOutput(nn.Module):
    """This is a last layer whose weights keep their norm, so that it cannot undo a penalty."""

    def __init__(self, effects: int, inputs: int, norm: float) -> None:
        super().__init__()
        self.norm = norm
        self.direction = nn.Parameter(torch.randn(effects, inputs, 1).sign() * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(effects, 1))

    def forward(self, units: Tensor) -> Tensor:
        """Map (effect, row, input) to (effect, row)."""
        weights = self.norm * nn.functional.normalize(self.direction, dim=1)
        return (units @ weights).squeeze(2) + self.bias
