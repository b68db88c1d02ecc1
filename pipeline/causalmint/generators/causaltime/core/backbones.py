"""The backbones: an MLP, an LSTM and a Transformer, each with a copy for every variable.

A backbone encodes the features of a window as a state (variable, hidden, batch). Each feature comes
from one variable alone, so that masking a cause leaves out all of it.

The batch is the last axis, so that each unit is contiguous. That is what makes the element-wise
work fast on a CPU.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from causalmint.generators.causaltime.core.clocks import Harmonics

Backbone = Literal["mlp", "lstm", "transformer"]
Sharing = Literal["none", "encoder", "decoder"]

CLOCK = -1  # This stands for the cause of a feature that comes from a clock.
VARIANCE_FLOOR = 0.05  # It is in squared usual steps.
MOST_HEADS = 4


@dataclass(frozen=True)
class Shape:
    """This gives the sizes and the design of a network."""

    variables: int
    lags: int
    hidden: int
    layers: int
    clocks: int = 0
    """The number of inputs after the variables, which every f_i reads and none predicts."""
    harmonics: tuple[int, ...] = ()
    """The highest harmonic of each clock. By default no clock has any."""
    backbone: Backbone = "mlp"
    sharing: Sharing = "none"
    gaussian: bool = False
    """Whether the noise has only a scale, and no skew or heavy tails."""

    @property
    def harmonic_features(self) -> int:
        """The number of sines and cosines that the harmonics add."""
        return 2 * sum(highest - 1 for highest in self.harmonics)

    def copies(self, part: Literal["encoder", "decoder"]) -> int:
        """Return how many sets of weights a part has: one if it is shared, else one a variable."""
        return 1 if self.sharing == part else self.variables


def summary_features(window: Tensor, usual_step: Tensor, harmonics: Harmonics) -> Tensor:
    """Summarise `window` (batch, lag, variable then clock) as (feature, batch).

    The features are the last levels, every change, each variable's volatility, the clocks, and
    the harmonics of the last ones.
    """
    levels, clocks = window.tensor_split([len(usual_step)], dim=2)
    changes, volatility = changes_and_volatility(levels, usual_step, window.shape[1] - 1)
    last_levels = levels[:, -1]
    of_variables = [last_levels, changes.flatten(1), volatility]
    return torch.cat([*of_variables, clocks.flatten(1), harmonics(clocks[:, -1])], dim=1).T


def changes_and_volatility(levels: Tensor, usual_step: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the squashed changes of `levels` (batch, step, variable), and their volatility.

    The volatility (batch, variable) is the log of the root mean square of the first `count`.
    """
    changes = levels.diff(dim=1) / usual_step
    squares = changes * changes
    variance = squares[:, :count].sum(dim=1) / max(count, 1)
    volatility = (variance + VARIANCE_FLOOR).log() / 2
    return changes * _damping(squares), volatility


def summary_causes(shape: Shape) -> Tensor:
    """Return the variable behind each of `summary_features`, or `CLOCK`."""
    variables = torch.arange(shape.variables).repeat(shape.lags + 1)
    of_clocks = shape.lags * shape.clocks + shape.harmonic_features
    return torch.cat([variables, torch.full([of_clocks], CLOCK)])


def sequence_features(window: Tensor, usual_step: Tensor) -> Tensor:
    """Return the levels, the clocks and the changes at each step, as (lag, feature, batch)."""
    levels = window[..., : len(usual_step)]
    changes = levels.diff(dim=1, prepend=levels[:, :1]) / usual_step
    return torch.cat([window, squash(changes)], dim=2).permute(1, 2, 0)


def sequence_causes(shape: Shape) -> Tensor:
    """Return the variable behind each of `sequence_features`, or `CLOCK`."""
    variables = torch.arange(shape.variables)
    return torch.cat([variables, torch.full([shape.clocks], CLOCK), variables])


def squash(x: Tensor) -> Tensor:
    """Return x / (1 + x^2 / 4)^(1/4), so that a spike does not swamp the other features.

    That is x near zero, and like a square root far from it.
    """
    return x * _damping(x * x)


def _damping(squares: Tensor) -> Tensor:
    return (squares / 4 + 1).sqrt().rsqrt()


class Dense(nn.Module):
    """This is a linear layer for each variable. With one copy, they all share it."""

    def __init__(self, copies: int, inputs: int, outputs: int, spread: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(copies, outputs, inputs) * spread * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(copies, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        """Map (variable, input, batch) to (variable, output, batch)."""
        return torch.baddbmm(self.bias, self.weight.expand(len(x), -1, -1), x)


class MaskedLinear(nn.Module):
    """This linear layer is the only way into a network, so it holds the graph.

    `causes` names the variable behind each feature, and the levels come first. While the layer is
    fitted, `mask` makes each effect's weights from `weight`. Afterwards `weight` is the result,
    with exact zeros on all that belongs to a non-parent.
    """

    def __init__(self, shape: Shape, causes: Tensor, outputs: int, shared: bool = False) -> None:
        super().__init__()
        self.causes = causes
        self.weight = nn.Parameter(torch.zeros(shape.variables, outputs, len(causes)))
        self.bias = nn.Parameter(torch.zeros(1 if shared else shape.variables, outputs, 1))
        self.mask: nn.Module | None = None

    def matrix(self) -> Tensor:
        """Return the masked weights, (effect, output, feature)."""
        return self.weight if self.mask is None else torch.as_tensor(self.mask(self.weight))

    def forward(self, features: Tensor, matrix: Tensor) -> Tensor:
        """Map (feature, batch), or a copy of that for each effect, to (effect, output, batch)."""
        if features.ndim == 3:
            return torch.baddbmm(self.bias, matrix, features)
        effects, outputs, _ = matrix.shape
        bias = self.bias.expand(effects, -1, -1).flatten(0, 1)
        return torch.addmm(bias, matrix.flatten(0, 1), features).view(effects, outputs, -1)


class Encoder(nn.Module):
    """Every backbone begins with the masked layer `reader`, whose matrix `forward` is given."""

    sequential = True
    """Whether it reads `sequence_features`, and not `summary_features`."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        causes = sequence_causes(shape) if self.sequential else summary_causes(shape)
        self.reader = MaskedLinear(shape, causes, width, shared=shape.sharing == "encoder")


class MLP(Encoder):
    """This is a multilayer perceptron on the summary of a window."""

    sequential = False

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, shape.hidden)
        copies = shape.copies("encoder")
        size = shape.hidden
        self.deeper = nn.ModuleList(Dense(copies, size, size) for _ in range(shape.layers - 1))

    def forward(self, summary: Tensor, matrix: Tensor) -> Tensor:
        """Encode `summary` (feature, batch) as (variable, hidden, batch)."""
        state = silu(self.reader(summary, matrix))
        for layer in self.deeper:
            state = silu(layer(state))
        return state


class LSTM(Encoder):
    """This LSTM starts every window from a zero state, or the lag would have no bound."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, 4 * shape.hidden)
        copies = shape.copies("encoder")
        size = shape.hidden
        self.deeper = nn.ModuleList(Dense(copies, size, 4 * size) for _ in range(shape.layers - 1))
        bound = size**-0.5
        recurrent = torch.empty(shape.layers, copies, 4 * size, size).uniform_(-bound, bound)
        self.recurrent = nn.Parameter(recurrent)

    def forward(self, sequence: Tensor, matrix: Tensor) -> Tensor:
        """Encode `sequence` (lag, feature, batch) as (variable, hidden, batch).

        Without gradients, one lag at a time goes through all layers, and so stays in the cache.
        """
        recurrent = self.recurrent.expand(-1, len(matrix), -1, -1).unbind()
        input_layers = [partial(self.reader, matrix=matrix), *self.deeper]
        if not torch.is_grad_enabled():
            steps: Iterable[Tensor] = sequence
            for layer, weight in zip(input_layers, recurrent, strict=True):
                steps = (output for output, _, _ in _lstm_steps(map(layer, steps), weight))
            return deque(steps, maxlen=1).pop()
        states = sequence.movedim(0, -2)
        for layer, weight in zip(input_layers, recurrent, strict=True):
            gates = layer(states.flatten(-2)).unflatten(2, (len(sequence), -1))
            states = Recurrence.apply(gates, weight)  # type: ignore[no-untyped-call]
        return states[:, :, -1]


class Recurrence(torch.autograd.Function):
    """This is the LSTM's recurrence for all variables at once, with its own backward pass.

    Autograd would keep a tensor for every gate, and add up a gradient of every weight at every
    lag. The gates lie along one axis, in the order input, forget, output, candidate.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, recurrent: Tensor) -> Tensor:
        """Map the inputs' part of the gates to the outputs, both (variable, unit, lag, batch)."""
        gates = inputs.movedim(2, 0).clone(memory_format=torch.contiguous_format)
        outputs, ctx.cells, ctx.squashed = zip(*_lstm_steps(gates, recurrent), strict=True)
        stacked = torch.stack(outputs, dim=2)
        ctx.save_for_backward(gates, recurrent, stacked)
        return stacked

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradients of `inputs` and `recurrent`, by backpropagation through time."""
        gates, recurrent, outputs = ctx.saved_tensors
        lags, variables, width, batch = gates.shape
        sigmoids = slice(3 * width // 4)
        grad_gates = torch.empty_like(gates[0])
        grad_inputs = gates.new_empty(variables, width, lags, batch)
        grad_input_gate, grad_forget, grad_output_gate, grad_candidate = grad_gates.chunk(4, dim=1)
        grad_sigmoids = grad_gates[:, sigmoids]
        grad_cell = torch.zeros_like(ctx.cells[0])
        aten = torch.ops.aten
        for t in reversed(range(lags)):
            input_gate, forget, output_gate, candidate = gates[t].chunk(4, dim=1)
            grad_output = upstream[:, :, t]
            if t < lags - 1:
                grad_output = torch.baddbmm(grad_output, recurrent.mT, grad_gates)
            torch.mul(grad_output, ctx.squashed[t], out=grad_output_gate)
            grad_cell += aten.tanh_backward(grad_output * output_gate, ctx.squashed[t])
            torch.mul(grad_cell, candidate, out=grad_input_gate)
            torch.mul(grad_cell, ctx.cells[t - 1] if t > 0 else 0, out=grad_forget)
            aten.tanh_backward(grad_cell * input_gate, candidate, grad_input=grad_candidate)
            aten.sigmoid_backward(grad_sigmoids, gates[t, :, sigmoids], grad_input=grad_sigmoids)
            grad_cell *= forget
            grad_inputs[:, :, t] = grad_gates
        earlier_outputs = outputs[:, :, :-1].flatten(2)
        return grad_inputs, grad_inputs[:, :, 1:].flatten(2) @ earlier_outputs.mT


def _lstm_steps(
    steps: Iterable[Tensor], recurrent: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield each step's output, cell and tanh of the cell, from a zero state.

    Each of `steps` is (variable, 4 * hidden, batch), and is overwritten with its gates.
    """
    size = recurrent.shape[2]
    output = cell = None
    for gates in steps:
        if output is not None:
            gates.baddbmm_(recurrent, output)
        gates[:, : 3 * size].sigmoid_()
        input_gate, forget, output_gate, candidate = gates.chunk(4, dim=1)
        update = input_gate * _tanh(candidate, out=candidate)
        cell = update if cell is None else update.addcmul_(forget, cell)
        squashed = _tanh(cell)
        output = output_gate * squashed
        yield output, cell, squashed


def _tanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Return tanh(x). On AMD's processors, torch's sigmoid is six times as fast as its tanh."""
    if x.is_cuda:
        return torch.tanh(x, out=out)
    return torch.add(x, x, out=out).sigmoid_().mul_(2).sub_(1)


class Transformer(Encoder):
    """This follows Vaswani et al. (2017), with a token for each step and pre-normalisation."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, shape.hidden)
        copies = shape.copies("encoder")
        self.position = nn.Parameter(torch.randn(copies, shape.hidden, shape.lags, 1) / 2)
        self.blocks = nn.ModuleList(_Block(copies, shape.hidden) for _ in range(shape.layers))

    def forward(self, sequence: Tensor, matrix: Tensor) -> Tensor:
        """Encode `sequence` (lag, feature, batch) as its last token, (variable, hidden, batch)."""
        lags = len(sequence)
        tokens = self.reader(sequence.movedim(0, -2).flatten(-2), matrix)
        tokens = tokens.unflatten(2, (lags, -1)) + self.position
        for block in self.blocks:
            tokens = block(tokens, queries=1 if block is self.blocks[-1] else lags)
        return torch.squeeze(tokens, 2)


class _Block(nn.Module):
    """This is self-attention and then a feed-forward layer, each with a skip connection."""

    def __init__(self, copies: int, size: int) -> None:
        super().__init__()
        self.heads = math.gcd(size, MOST_HEADS)
        self.query = Dense(copies, size, size)
        self.memory = Dense(copies, size, 2 * size)  # It gives the keys and the values.
        self.merge = Dense(copies, size, size)
        self.widen = Dense(copies, size, 2 * size)
        self.narrow = Dense(copies, 2 * size, size)

    def forward(self, tokens: Tensor, queries: int) -> Tensor:
        """Map `tokens` (variable, hidden, lag, batch) to new ones for the last `queries` lags."""
        variables, size, _, batch = tokens.shape
        head_size = size // self.heads
        by_head = (variables, self.heads, head_size, -1, batch)
        normalised = _rms_norm(tokens)
        query = self.query(normalised[:, :, -queries:].flatten(2)).view(by_head)
        key, value = self.memory(normalised.flatten(2)).chunk(2, dim=1)
        # These products are (variable, head, unit, query, key, batch).
        products = query.unsqueeze(4) * key.view(by_head).unsqueeze(3)
        scores = products.sum(dim=2) * head_size**-0.5
        weighted = scores.softmax(dim=3).unsqueeze(2) * value.view(by_head).unsqueeze(3)
        attended = weighted.sum(dim=4).reshape(variables, size, -1)
        state = tokens[:, :, -queries:].flatten(2) + self.merge(attended)
        result: Tensor = state + self.narrow(silu(self.widen(_rms_norm(state))))
        return result.view(variables, size, queries, batch)


def _rms_norm(tokens: Tensor) -> Tensor:
    return tokens * (tokens.square().mean(dim=1, keepdim=True) + 1e-5).rsqrt()


BACKBONES: dict[Backbone, type[MLP | LSTM | Transformer]] = {
    "mlp": MLP,
    "lstm": LSTM,
    "transformer": Transformer,
}
