"""The encoders: each turns a window's features into a state (variable, hidden, batch).

The LSTM's recurrence for all variables at once, in place and with its own backward pass.

Autograd would keep a tensor for every gate, and add up a gradient of every weight at every lag.
Gates are (variable, 4 * hidden, batch), in the order input, forget, output, candidate.

What a network reads in a window (batch, lag, variable then clock), oldest step first.

Each feature comes from one variable alone, so that leaving out a cause leaves out all of it.

Linear maps for all variables at once.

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

Backbone = Literal["mlp", "lstm", "transformer"]
Sharing = Literal["none", "encoder", "decoder"]


@dataclass(frozen=True)
class Shape:
    variables: int
    lags: int
    hidden: int
    layers: int
    clocks: int = 0
    """Inputs after the variables, which every f_i reads and none predicts."""
    backbone: Backbone = "mlp"
    sharing: Sharing = "none"
    gaussian: bool = False
    """The noise has a scale, but no skew and no tails."""

    def copies(self, part: Literal["encoder", "decoder"]) -> int:
        return 1 if self.sharing == part else self.variables


class Dense(nn.Module):
    """(variable, input, batch) to (variable, output, batch). A single copy serves them all."""

    def __init__(self, copies: int, inputs: int, outputs: int, spread: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(copies, outputs, inputs) * spread * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(copies, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight.expand(len(x), -1, -1), x)


class Reader(nn.Module):
    """A linear map of features. It is the only way into a network, so it holds the graph.

    `causes` names the variable behind each feature, or -1 for a clock. The levels come first.
    While it is fitted, `lens` makes each effect's weights from `weight`. Afterwards `weight` is
    the result, with exact zeros on all that belongs to a non-parent.
    """

    def __init__(self, shape: Shape, causes: Tensor, outputs: int, shared: bool = False) -> None:
        super().__init__()
        self.causes, self.shared = causes, shared
        self.weight = nn.Parameter(torch.zeros(shape.variables, outputs, len(causes)))
        self.bias = nn.Parameter(torch.zeros(1 if shared else shape.variables, outputs, 1))
        self.lens: nn.Module | None = None

    def matrix(self) -> Tensor:
        return self.weight if self.lens is None else torch.as_tensor(self.lens(self.weight))

    def forward(self, features: Tensor, matrix: Tensor) -> Tensor:
        """From (feature, batch), or from a copy for each effect, to (effect, output, batch)."""
        if features.ndim == 3:
            return torch.baddbmm(self.bias, matrix, features)
        bias = self.bias.expand(len(matrix), -1, -1).flatten(0, 1)
        return torch.addmm(bias, matrix.flatten(0, 1), features).view(*matrix.shape[:2], -1)


CALM = 0.05  # squared usual steps; the least volatility


def summarise_window(window: Tensor, usual_step: Tensor) -> Tensor:
    """(feature, batch): the last levels, every change, each variable's volatility, the clocks."""
    levels, clocks = window[..., : len(usual_step)], window[..., len(usual_step) :]
    changes = levels.diff(dim=1) / usual_step
    squares = changes * changes
    volatility = (squares.sum(dim=1) / max(changes.shape[1], 1) + CALM).log() / 2
    parts = [levels[:, -1], (changes * _damping(squares)).flatten(1), volatility, clocks.flatten(1)]
    return torch.cat(parts, dim=1).T


def summary_causes(shape: Shape) -> Tensor:
    variables = torch.arange(shape.variables).repeat(shape.lags + 1)
    return torch.cat([variables, torch.full([shape.lags * shape.clocks], -1)])


def sequence(window: Tensor, usual_step: Tensor) -> Tensor:
    """(lag, feature, batch): the levels, the clocks, and the changes within the window."""
    levels = window[..., : len(usual_step)]
    changes = levels.diff(dim=1, prepend=levels[:, :1]) / usual_step
    return torch.cat([window, changes * _damping(changes * changes)], dim=2).permute(1, 2, 0)


def sequence_causes(shape: Shape) -> Tensor:
    variables = torch.arange(shape.variables)
    return torch.cat([variables, torch.full([shape.clocks], -1), variables])


def squash(x: Tensor) -> Tensor:
    """x near zero, and like a square root far from it, so that a spike does not swamp the rest."""
    return x * _damping(x * x)


def _damping(squares: Tensor) -> Tensor:
    return (squares / 4 + 1).sqrt().rsqrt()


def recur(steps: Iterable[Tensor], recurrent: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """From a zero state: each step's output, cell and squashed cell. `steps` become the gates."""
    size, output, cell = recurrent.shape[2], None, None
    for gates in steps:
        if output is not None:
            gates.baddbmm_(recurrent, output)
        gates[:, : 3 * size].sigmoid_()
        admit, forget, emit, candidate = gates.chunk(4, dim=1)
        update = admit * _tanh(candidate, out=candidate)
        cell = update if cell is None else update.addcmul_(forget, cell)
        output = emit * (squashed := _tanh(cell))
        yield output, cell, squashed


def _tanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    """On AMD's processors, torch's sigmoid is six times as fast as its tanh."""
    if x.is_cuda:
        return torch.tanh(x, out=out)
    return torch.add(x, x, out=out).sigmoid_().mul_(2).sub_(1)


class Recurrence(torch.autograd.Function):
    """From what the inputs add to the gates to the outputs, both (variable, unit, lag, batch)."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, recurrent: Tensor) -> Tensor:
        gates = inputs.movedim(2, 0).clone(memory_format=torch.contiguous_format)
        outputs, ctx.cells, ctx.squashed = zip(*recur(gates, recurrent), strict=True)
        stacked = torch.stack(outputs, dim=2)
        ctx.save_for_backward(gates, recurrent, stacked)
        return stacked

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        gates, recurrent, outputs = ctx.saved_tensors
        lags, n, width, batch = gates.shape
        by_gate, by_lag = torch.empty_like(gates[0]), gates.new_empty(n, width, lags, batch)
        to_admit, to_forget, to_emit, to_candidate = by_gate.chunk(4, dim=1)
        logistic, to_cell = by_gate[:, : 3 * width // 4], torch.zeros_like(ctx.cells[0])
        for t in reversed(range(lags)):
            admit, forget, emit, candidate = gates[t].chunk(4, dim=1)
            to_output = upstream[:, :, t]
            if t < lags - 1:
                to_output = torch.baddbmm(to_output, recurrent.mT, by_gate)
            torch.mul(to_output, ctx.squashed[t], out=to_emit)
            to_cell += torch.ops.aten.tanh_backward(to_output * emit, ctx.squashed[t])
            torch.mul(to_cell, candidate, out=to_admit)
            torch.mul(to_cell, ctx.cells[t - 1] if t else 0, out=to_forget)
            torch.ops.aten.tanh_backward(to_cell * admit, candidate, grad_input=to_candidate)
            torch.ops.aten.sigmoid_backward(
                logistic, gates[t, :, : 3 * width // 4], grad_input=logistic
            )
            to_cell *= forget
            by_lag[:, :, t] = by_gate
        return by_lag, by_lag[:, :, 1:].flatten(2) @ outputs[:, :, :-1].flatten(2).mT


class Encoder(nn.Module):
    """`forward` takes the features, and the matrix of `reader`."""

    sequential = True
    """Whether it reads `features.sequence`, and not `features.summary`."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        causes = sequence_causes if self.sequential else summary_causes
        self.reader = Reader(shape, causes(shape), width, shared=shape.sharing == "encoder")


class MLP(Encoder):
    sequential = False

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, size := shape.hidden)
        copies = shape.copies("encoder")
        self.deeper = nn.ModuleList(Dense(copies, size, size) for _ in range(shape.layers - 1))

    def forward(self, summary: Tensor, matrix: Tensor) -> Tensor:
        state = silu(self.reader(summary, matrix))
        for layer in self.deeper:
            state = silu(layer(state))
        return state


class LSTM(Encoder):
    """Every window starts from a zero state, or the lag would have no bound."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, 4 * (size := shape.hidden))
        copies = shape.copies("encoder")
        self.deeper = nn.ModuleList(Dense(copies, size, 4 * size) for _ in range(shape.layers - 1))
        bound = size**-0.5
        recurrent = torch.empty(shape.layers, copies, 4 * size, size).uniform_(-bound, bound)
        self.recurrent = nn.Parameter(recurrent)

    def forward(self, sequence: Tensor, matrix: Tensor) -> Tensor:
        recurrent = self.recurrent.expand(-1, len(matrix), -1, -1).unbind()
        readers = [partial(self.reader, matrix=matrix), *self.deeper]
        if not torch.is_grad_enabled():  # a lag at a time, which stays in the cache
            steps: Iterable[Tensor] = sequence
            for reader, weight in zip(readers, recurrent, strict=True):
                steps = (output for output, _, _ in recur(map(reader, steps), weight))
            return deque(steps, maxlen=1)[0]
        states = sequence.movedim(0, -2)
        for reader, weight in zip(readers, recurrent, strict=True):
            gates = reader(states.flatten(-2)).unflatten(2, (len(sequence), -1))
            states = Recurrence.apply(gates, weight)  # type: ignore[no-untyped-call]
        return states[:, :, -1]


class Transformer(Encoder):
    """Vaswani et al. (2017), with a token for each step, and normalisation before each part."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, shape.hidden)
        copies = shape.copies("encoder")
        self.position = nn.Parameter(torch.randn(copies, shape.hidden, shape.lags, 1) / 2)
        self.blocks = nn.ModuleList(_Block(copies, shape.hidden) for _ in range(shape.layers))

    def forward(self, sequence: Tensor, matrix: Tensor) -> Tensor:
        tokens = self.reader(sequence.movedim(0, -2).flatten(-2), matrix)
        tokens = tokens.unflatten(2, (len(sequence), -1)) + self.position
        for block in self.blocks:
            tokens = block(tokens, asking=1 if block is self.blocks[-1] else len(sequence))
        return torch.squeeze(tokens, 2)


class _Block(nn.Module):
    def __init__(self, copies: int, size: int) -> None:
        super().__init__()
        self.heads = math.gcd(size, 4)
        self.query, self.memory = Dense(copies, size, size), Dense(copies, size, 2 * size)
        self.merge = Dense(copies, size, size)
        self.widen, self.narrow = Dense(copies, size, 2 * size), Dense(copies, 2 * size, size)

    def forward(self, tokens: Tensor, asking: int) -> Tensor:
        """(variable, hidden, lag, batch) to the same for the last `asking` lags."""
        n, size, _, batch = tokens.shape
        by_head = (n, self.heads, size // self.heads, -1, batch)
        normal = _normalised(tokens)
        query = self.query(normal[:, :, -asking:].flatten(2)).view(by_head)
        key, value = (part.view(by_head) for part in self.memory(normal.flatten(2)).chunk(2, dim=1))
        scores = (query[:, :, :, :, None] * key[:, :, :, None]).sum(dim=2) * by_head[2] ** -0.5
        read = (scores.softmax(dim=3)[:, :, None] * value[:, :, :, None]).sum(dim=4)
        kept = tokens[:, :, -asking:].flatten(2) + self.merge(read.reshape(n, size, -1))
        fed: Tensor = kept + self.narrow(silu(self.widen(_normalised(kept))))
        return fed.view(n, size, asking, batch)


def _normalised(tokens: Tensor) -> Tensor:
    return tokens * (tokens.square().mean(dim=1, keepdim=True) + 1e-5).rsqrt()


BACKBONES: dict[Backbone, type[MLP | LSTM | Transformer]] = {
    "mlp": MLP,
    "lstm": LSTM,
    "transformer": Transformer,
}
