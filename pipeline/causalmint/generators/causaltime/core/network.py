"""The causally disentangled network: one LSTM for each variable, and a decoder that they share."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

LOG_SCALE_RANGE = 3.0


@dataclass(frozen=True)
class Shape:
    variables: int
    lags: int
    hidden: int
    layers: int
    clocks: int = 0
    """Inputs after the variables, which every f_i reads and none predicts."""


class Prediction(NamedTuple):
    """The next value's location and the scale of its noise, each (batch, variable)."""

    mean: Tensor
    scale: Tensor


class Layer(nn.Module):
    """One LSTM layer for every variable. Gates are ordered input, forget, output, candidate."""

    def __init__(self, variables: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.input = _uniform(variables, 4 * hidden, inputs)
        self.recurrent = _uniform(variables, 4 * hidden, hidden)
        self.bias = nn.Parameter(torch.zeros(variables, 4 * hidden, 1))

    def forward(self, sequence: list[Tensor], keep: Tensor | None = None) -> list[Tensor]:
        """Run from a zero state over steps of shape (variable, input, batch).

        `keep` (variable, 1, input) silences inputs. The batch is the last axis so that each gate
        is contiguous, which is what makes the element-wise work fast on a CPU.
        """
        size = self.recurrent.shape[-1]
        weight = self.input if keep is None else self.input * keep
        outputs: list[Tensor] = []
        cell = None
        for step in sequence:
            gates = torch.baddbmm(self.bias, weight, step)
            if outputs:
                gates = gates.baddbmm_(self.recurrent, outputs[-1])
            admit, forget, emit, candidate = gates.split(size, dim=1)
            update = admit.sigmoid() * candidate.tanh()
            cell = update if cell is None else torch.addcmul(update, forget.sigmoid(), cell)
            outputs.append(emit.sigmoid() * cell.tanh())
        return outputs


class Network(nn.Module):
    """All f_i of x[t, i] = f_i(x[t - lags : t]) + noise[t, i], as batched tensor operations.

    f_i is the last value plus a predicted change: a linear path and the LSTM's, in units of the
    variable's usual step. The state starts at zero in every window, so no lag exceeds `lags`.
    """

    usual_step: Tensor  # (variable,)

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        n, hidden = shape.variables, shape.hidden
        widths = [2 * n + shape.clocks] + [hidden] * (shape.layers - 1)
        self.layers = nn.ModuleList(Layer(n, width, hidden) for width in widths)
        self.decoder = nn.Sequential(nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, 2))
        self.linear = nn.Parameter(torch.zeros(n, shape.lags, widths[0]))
        self.offset = nn.Parameter(torch.zeros(n, 2))
        self.register_buffer("usual_step", torch.ones(n))

    def features(self, window: Tensor) -> Tensor:
        """Each variable's level, the clocks, and each variable's change within the window."""
        levels = window[..., : self.shape.variables]
        changes = levels.diff(dim=-2, prepend=levels[..., :1, :]) / self.usual_step
        return torch.cat([window, changes], dim=-1)

    def encode(self, features: Tensor, keep: Tensor | None) -> Tensor:
        """Each variable's LSTM state after the window, (batch, variable, hidden)."""
        steps = features.permute(1, 2, 0).contiguous()
        sequence: list[Tensor] = [step.expand(self.shape.variables, -1, -1) for step in steps]
        for depth, layer in enumerate(self.layers):
            sequence = layer(sequence, keep if depth == 0 else None)
        return sequence[-1].permute(2, 0, 1)

    def forward(self, window: Tensor, parents: Tensor | None = None) -> Prediction:
        """Predict from `window` (batch, lag, variable then clock), oldest step first.

        With `parents` (cause, effect), whose diagonal is true, this is f_i(x * parents[:, i]).
        Zeroing the weights that read a variable equals zeroing it, and needs no copy of the input.
        """
        features = self.features(window)
        n, keep = self.shape.variables, None if parents is None else self._by_input(parents)
        change, log_scale = (self.decoder(self.encode(features, keep)) + self.offset).unbind(-1)
        linear = self.linear if keep is None else self.linear * keep
        change = change + features.flatten(1) @ linear.flatten(1).T
        log_scale = LOG_SCALE_RANGE * torch.tanh(log_scale / LOG_SCALE_RANGE)
        return Prediction(
            window[:, -1, :n] + self.usual_step * change, self.usual_step * log_scale.exp()
        )

    @torch.no_grad()
    def absorb(self, gains: Tensor) -> None:
        """Afterwards f(x) is what f(x * gains[:, i]) was."""
        for name in ("linear", "layers.0.input"):
            self.get_parameter(name).mul_(self._by_input(gains))

    def _by_input(self, weights: Tensor) -> Tensor:
        """(cause, effect) to (effect, 1, feature)."""
        clocks = weights.new_ones(self.shape.clocks, self.shape.variables)
        return torch.cat([weights, clocks, weights]).T[:, None]


def _uniform(*shape: int) -> nn.Parameter:
    bound = shape[-1] ** -0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
