"""How a network is held to its graph while it learns.

The causally disentangled network: every f_i, as batched tensor operations.

The distribution of a variable's next value: a flow whose shape the network sets.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch.nn.utils.rnn import pad_sequence
from torch.special import log_ndtr, ndtr, ndtri

from causalmint.generators.causaltime.core.backbones import (
    BACKBONES,
    Dense,
    Reader,
    Shape,
    sequence,
    summarise_window,
    summary_causes,
)
from causalmint.generators.causaltime.core.windows import Windows

EXTREME = 1e-7  # the smallest tail probability that gets a score of its own


class Prediction(NamedTuple):
    """Johnson's S_U distribution, each part (batch, variable). For u near a standard normal,

        value = median + scale * (sinh(tail * u + skew) - sinh(skew)) / (tail * cosh(skew))

    As `tail` goes to zero it is Gaussian.
    """

    median: Tensor
    scale: Tensor
    skew: Tensor
    tail: Tensor

    def error(self, u: Tensor) -> Tensor:
        """value - median."""
        shaped = torch.addcmul(self.skew, self.tail, u).sinh() - self.skew.sinh()
        return self.scale * shaped / (self.tail * self.skew.cosh())

    def score(self, value: Tensor) -> Tensor:
        """The u that gives `value`."""
        slope = self.tail * self.skew.cosh() / self.scale
        shaped = torch.addcmul(self.skew.sinh(), value - self.median, slope)
        return (shaped.asinh() - self.skew) / self.tail

    def surprise(self, cells: Tensor) -> Tensor:
        """The negative log-probability of lying between `cells` (2, batch, variable).

        A density would grow without bound on a value that repeats, and mistake one on a bound.
        """
        scores = self.score(cells)
        lower, upper = log_ndtr(torch.where(scores.sum(dim=0) > 0, -scores.flip(0), scores))
        return torch.neg(upper + (-(lower - upper).clamp(max=-1e-6).expm1()).log())

    def scores_within(self, cells: Tensor) -> Tensor:
        """A random u in each cell: the quantile residuals of Dunn and Smyth (1996)."""
        lower, upper = ndtr(self.score(cells).double())
        share = torch.lerp(lower, upper, torch.rand_like(lower))
        return torch.as_tensor(ndtri(share.clamp(EXTREME, 1 - EXTREME)))


OUTPUTS = len(Prediction._fields)
LOG_SCALE_RANGE = 5.0
LIGHTEST_TAIL, HEAVIEST_TAIL = 0.02, 2.0

Predict = Callable[[Tensor], tuple[Prediction, Prediction]]


class Network(nn.Module):
    """The next value of every variable, from `lags` steps and no more.

    A linear path and an encoder with its decoder add up to the change from the last value, in
    units of the variable's usual step, and to the shape of the noise.
    """

    usual_step: Tensor  # (variable,)

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.encoder = BACKBONES[shape.backbone](shape)
        self.hidden = Dense(shape.copies("decoder"), shape.hidden, shape.hidden)
        self.output = Dense(shape.copies("decoder"), shape.hidden, OUTPUTS, spread=0.01)
        self.linear = Reader(shape, summary_causes(shape), OUTPUTS)
        self.register_buffer("usual_step", torch.ones(shape.variables))

    def matrices(self) -> tuple[Tensor, Tensor]:
        return self.linear.matrix(), self.encoder.reader.matrix()

    def read(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """The features of the linear path, and those of the encoder."""
        summary = summarise_window(window, self.usual_step)
        if self.encoder.sequential:
            return summary, sequence(window, self.usual_step)
        return summary, summary

    def outputs(self, inputs: tuple[Tensor, Tensor], matrices: tuple[Tensor, Tensor]) -> Tensor:
        """(variable, output, batch). The first is the change, in usual steps."""
        state = self.encoder(inputs[1], matrices[1])
        decoded: Tensor = self.output(state + silu(self.hidden(state)))
        return decoded.add_(self.linear(inputs[0], matrices[0]))

    def predict(self, window: Tensor, outputs: Tensor) -> Prediction:
        change, log_scale, skew, tail = outputs.permute(1, 2, 0).contiguous()
        median = torch.addcmul(window[:, -1, : self.shape.variables], self.usual_step, change)
        scale = self.usual_step * (LOG_SCALE_RANGE * (log_scale / LOG_SCALE_RANGE).tanh()).exp()
        if self.shape.gaussian:
            return Prediction(median, scale, torch.zeros_like(skew), torch.full_like(tail, 1e-3))
        tail = LIGHTEST_TAIL + HEAVIEST_TAIL * (tail - 1).sigmoid()
        return Prediction(median, scale, skew.tanh(), tail)

    def forward(self, window: Tensor) -> Prediction:
        """From `window` (batch, lag, variable then clock), oldest step first."""
        return self.predict(window, self.outputs(self.read(window), self.matrices()))


class Predictor(nn.Module):
    """f(x * h), which reads the parents alone, and in residual mode f(x) too, which reads all."""

    def __init__(self, causal: Network, whole: Network | None = None) -> None:
        super().__init__()
        self.causal, self.whole = causal, whole

    def networks(self) -> list[Network]:
        """The last decides where a step goes."""
        return [self.causal] if self.whole is None else [self.causal, self.whole]

    def bound(self) -> Predict:
        """With the weights as they are now: what a step will produce, and the parents' part of it.

        In residual mode the first has the median of f(x), but the parents alone shape its noise.
        """
        causal, whole = self.causal, self.whole
        matrices = [network.matrices() for network in self.networks()]

        def predict(window: Tensor) -> tuple[Prediction, Prediction]:
            inputs = causal.read(window)
            part = causal.predict(window, causal.outputs(inputs, matrices[0]))
            if whole is None:
                return part, part
            change = whole.outputs(inputs, matrices[1])[:, 0].T
            median = torch.addcmul(window[:, -1, : change.shape[1]], whole.usual_step, change)
            return part._replace(median=median), part

        return predict


FIRST_SPREAD = 0.1
LINEAR_GAIN = 0.3
CLOCK_GAIN = 0.5
FULL_GAIN_UP_TO = 16  # features
MANY_PARENTS = 40
RIDGE = 0.003


class Lens(nn.Module):
    """From the weights that are trained to those that each effect reads its features with.

    It silences non-parents, and it makes the rest easier to learn. Neighbouring series are nearly
    equal and their differences matter, so the parents' levels are whitened. Adam moves every weight
    about as far, so the more parents there are, the lower is the gain of each.
    """

    gains: Tensor  # (effect, 1, feature), for all but the levels
    level_gains: Tensor  # (effect, 1, parent)
    whitening: Tensor  # (effect or 1, parent, variable)

    def __init__(self, causes: Tensor, gains: Tensor, whitening: Tensor) -> None:
        """`gains` is (effect, cause), and zero for a non-parent."""
        super().__init__()
        others = causes[len(gains) :].to(gains.device)
        by_feature = torch.where(others < 0, CLOCK_GAIN * gains.max(), gains[:, others])
        by_parent = pad_sequence([row[row > 0] for row in gains], batch_first=True)
        self.register_buffer("gains", by_feature[:, None])
        self.register_buffer("level_gains", by_parent[:, None])
        self.register_buffer("whitening", whitening)

    def forward(self, weight: Tensor) -> Tensor:
        levels, others = weight.split([self.level_gains.shape[2], self.gains.shape[2]], dim=2)
        return torch.cat([(levels * self.level_gains) @ self.whitening, others * self.gains], dim=2)


def untrained(
    shape: Shape, windows: Windows, parents: Tensor | None = None, ridge: float = RIDGE
) -> Network:
    """A network that can learn from `parents` (cause, effect) alone; by default, from all."""
    n, device = shape.variables, windows.filled.device
    reads = torch.ones(n, n, dtype=torch.bool) if parents is None else parents.T.cpu()
    count = reads.sum(dim=1, keepdim=True)
    gains = (FULL_GAIN_UP_TO / (count * (shape.lags + 1))).sqrt().clamp(max=1)
    gains = (reads * gains * (MANY_PARENTS / count).clamp(max=1)).fill_diagonal_(1)
    levels = windows.filled.cpu().double()
    covariance = torch.atleast_2d(levels.T.cov()) + ridge * torch.eye(n)
    rows = reads[:1] if reads.all() else reads
    whitening = [_whitening(covariance, row, len(levels)) for row in rows]
    padded = pad_sequence(whitening, batch_first=True).float()

    network = Network(shape)
    network.usual_step = windows.usual_step()
    _look_through(network.linear, Lens(network.linear.causes, LINEAR_GAIN * gains, padded), 0.0)
    reader = network.encoder.reader
    _look_through(reader, Lens(reader.causes, gains, padded), FIRST_SPREAD)
    return network.to(device)


@torch.no_grad()
def absorb(network: Network) -> None:
    """The same function from plain weights, which is how it is saved."""
    for reader in (network.linear, network.encoder.reader):
        reader.weight, reader.lens = nn.Parameter(reader.matrix()), None


def _look_through(reader: Reader, lens: Lens, spread: float) -> None:
    copies, outputs, _ = reader.bias.shape
    width = lens.level_gains.shape[2] + lens.gains.shape[2]
    reader.weight, reader.lens = nn.Parameter(spread * torch.randn(copies, outputs, width)), lens


def _whitening(covariance: Tensor, parents: Tensor, rows: int) -> Tensor:
    """(parent, variable): the parents' inverse root covariance, with zeros for the rest."""
    values, vectors = torch.linalg.eigh(covariance[parents][:, parents])
    whitening = covariance.new_zeros(len(values), len(parents))
    whitening[:, parents] = vectors * (values + len(values) / rows).rsqrt() @ vectors.T
    return whitening
