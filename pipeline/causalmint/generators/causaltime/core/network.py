"""The causally disentangled network, which predicts the distribution of each next value.

Each variable i has its own function f_i, which reads i's parents alone. All the f_i are computed
together, as batched tensor operations. While they learn, an `InputMask` holds them to the graph.
"""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch.nn.utils.rnn import pad_sequence
from torch.special import log_ndtr, ndtr, ndtri

from causalmint.generators.causaltime.core.backbones import (
    BACKBONES,
    CLOCK,
    Dense,
    MaskedLinear,
    Shape,
    sequence_features,
    summary_causes,
    summary_features,
)
from causalmint.generators.causaltime.core.clocks import Harmonics
from causalmint.generators.causaltime.core.windows import Windows

SMALLEST_TAIL_PROBABILITY = 1e-7
LOG_SCALE_RANGE = 5.0
LIGHTEST_TAIL = 0.02
HEAVIEST_TAIL = 2.0
GAUSSIAN_TAIL = 1e-3
CHANGE = 0  # This output of a network is the change from the last value.
LOG_SCALE = 1  # This one sets the scale of the noise.

INITIAL_SPREAD = 0.1
LINEAR_GAIN = 0.3
CLOCK_GAIN = 0.5
FULL_GAIN_FEATURES = 16
FULL_GAIN_PARENTS = 40
WHITENING_RIDGE = 0.003


class Prediction(NamedTuple):
    """This is Johnson's S_U distribution, with each part (batch, variable).

    For noise u that is about standard normal,

        value = median + scale * (sinh(tail * u + skew) - sinh(skew)) / (tail * cosh(skew))

    As `tail` goes to zero, it becomes Gaussian.
    """

    median: Tensor
    scale: Tensor
    skew: Tensor
    tail: Tensor

    def error(self, u: Tensor) -> Tensor:
        """Return value - median for the noise `u`."""
        shaped = torch.addcmul(self.skew, self.tail, u).sinh() - self.skew.sinh()
        return self.scale * shaped / (self.tail * self.skew.cosh())

    def normal_score(self, value: Tensor) -> Tensor:
        """Return the noise u that gives `value`."""
        slope = self.tail * self.skew.cosh() / self.scale
        shaped = torch.addcmul(self.skew.sinh(), value - self.median, slope)
        return (shaped.asinh() - self.skew) / self.tail

    def negative_log_likelihood(self, intervals: Tensor) -> Tensor:
        """Return -log P(low < value < high) for censoring `intervals` (2, batch, variable).

        A density would grow without bound on a value that repeats, and mistake one on a bound.
        An interval in the upper tail is mirrored into the lower one, where log_ndtr is accurate.
        """
        scores = self.normal_score(intervals)
        in_upper_tail = scores.sum(dim=0) > 0
        lower, upper = log_ndtr(torch.where(in_upper_tail, -scores.flip(0), scores))
        share_inside = -(lower - upper).clamp(max=-1e-6).expm1()
        return torch.neg(upper + share_inside.log())

    def quantile_residuals(self, intervals: Tensor) -> Tensor:
        """Draw a u within each of `intervals` (2, batch, variable), as in Dunn and Smyth (1996)."""
        lower, upper = ndtr(self.normal_score(intervals).double())
        probability = torch.lerp(lower, upper, torch.rand_like(lower))
        probability = probability.clamp(SMALLEST_TAIL_PROBABILITY, 1 - SMALLEST_TAIL_PROBABILITY)
        return torch.as_tensor(ndtri(probability))


class Terms(NamedTuple):
    """These are the two predictions from a window w. In direct mode they are the same object."""

    whole: Prediction
    """It has the median f(w), which reads every variable. The parents alone shape its noise."""
    causal: Prediction
    """It has the median f(w * h), which reads the parents alone."""

    def residuals(self) -> Tensor | None:
        """Return f(w) - f(w * h), which is what the non-parents add, or None in direct mode."""
        return None if self.whole is self.causal else self.whole.median - self.causal.median


class Predict(Protocol):
    """This is a predictor with its weights fixed."""

    def __call__(self, window: Tensor, current: Tensor | None = None, /) -> Terms:
        """Predict the step after `window`. Its same-step causes are `current` (batch, variable)."""


class Paths(NamedTuple):
    """This holds the features, or the input weights, of each of a network's two paths."""

    linear: Tensor
    encoder: Tensor


class Network(nn.Module):
    """This predicts the next value of every variable, from `lags` steps and no more.

    A linear path and an encoder with its decoder add up to the change from the last value, and to
    the shape of the noise.
    """

    usual_step: Tensor
    """The root mean square change of each variable, which is the unit of predicted changes."""
    passes = 1
    """How often it must be evaluated for a step, so that every same-step cause has acted."""
    graphs = 1
    """How many graphs it serves at once. The module `stacking` says how."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        outputs = len(Prediction._fields)
        self.shape = shape
        self.harmonics = Harmonics(shape.harmonics)
        self.encoder = BACKBONES[shape.backbone](shape)
        self.hidden = Dense(shape.copies("decoder"), shape.hidden, shape.hidden)
        self.output = Dense(shape.copies("decoder"), shape.hidden, outputs, spread=0.01)
        self.linear = MaskedLinear(shape, summary_causes(shape), outputs)
        self.register_buffer("usual_step", torch.ones(shape.variables))

    def forward(self, window: Tensor) -> Prediction:
        """Predict from `window` (batch, lag, variable then clock), oldest step first."""
        return self.predict(window, self.outputs(self.features(window), self.matrices()))

    def matrices(self) -> Paths:
        """Return the masked weights with which each path reads its features."""
        return Paths(self.linear.matrix(), self.encoder.reader.matrix())

    def features(self, window: Tensor, current: Tensor | None = None) -> Paths:
        """Return what each path reads in `window`. This network reads nothing of `current`."""
        summary = summary_features(window, self.usual_step, self.harmonics)
        if self.encoder.sequential:
            return Paths(summary, sequence_features(window, self.usual_step))
        return Paths(summary, summary)

    def outputs(self, features: Paths, matrices: Paths) -> Tensor:
        """Return the sum of both paths, (variable, output, batch)."""
        state = self.encoder(features.encoder, matrices.encoder)
        decoded: Tensor = self.output(state + silu(self.hidden(state)))
        return decoded.add_(self.linear(features.linear, matrices.linear))

    def median(self, window: Tensor, change: Tensor) -> Tensor:
        """Add `change` (batch, variable), in usual steps, to the window's last values."""
        return torch.addcmul(window[:, -1, : self.shape.variables], self.usual_step, change)

    def predict(self, window: Tensor, outputs: Tensor) -> Prediction:
        """Turn the unbounded `outputs` for `window` into the parameters of a distribution."""
        change, log_scale, skew, tail = outputs.permute(1, 2, 0).contiguous()
        median = self.median(window, change)
        log_scale = LOG_SCALE_RANGE * (log_scale / LOG_SCALE_RANGE).tanh()
        scale = self.usual_step * log_scale.exp()
        if self.shape.gaussian:
            tail = torch.full_like(tail, GAUSSIAN_TAIL)
            return Prediction(median, scale, torch.zeros_like(skew), tail)
        tail = LIGHTEST_TAIL + HEAVIEST_TAIL * (tail - 1).sigmoid()
        return Prediction(median, scale, skew.tanh(), tail)

    def lagged_inputs(self, parents: Tensor) -> Tensor:
        """Return what each effect reads, (lag, variable then clock, effect) from lag 0.

        `parents` (cause, effect) is the graph with which it was masked.
        """
        shape = self.shape
        inputs = torch.ones(shape.lags + 1, shape.variables + shape.clocks, shape.variables).bool()
        inputs[:, : shape.variables] = parents.cpu()
        inputs[0] = False
        return inputs

    def add_to_own_weight(self, change: Tensor) -> None:
        """Add `change` (variable,) to each variable's linear weight on its own last level."""
        self.linear.weight[:, CHANGE].diagonal().add_(change)


class Predictor(nn.Module):
    """This holds the network for f(w * h), and in residual mode a second one for f(w)."""

    def __init__(self, causal: Network, whole: Network | None = None) -> None:
        super().__init__()
        self.causal = causal
        self.whole = whole

    def networks(self) -> list[Network]:
        """Return the networks. The last one gives the median of a step."""
        return [self.causal] if self.whole is None else [self.causal, self.whole]

    def bind(self) -> Predict:
        """Return a function that predicts with the weights as they are now, masked only once."""
        causal_matrices = self.causal.matrices()
        whole_matrices = None if self.whole is None else self.whole.matrices()

        def predict(window: Tensor, current: Tensor | None = None) -> Terms:
            features = self.causal.features(window, current)
            causal = self.causal.predict(window, self.causal.outputs(features, causal_matrices))
            if self.whole is None or whole_matrices is None:
                return Terms(causal, causal)
            change = self.whole.outputs(features, whole_matrices)[:, CHANGE].T
            return Terms(causal._replace(median=self.whole.median(window, change)), causal)

        return predict


class InputMask(nn.Module):
    """This maps the weights that are trained to those with which each effect reads its features.

    It silences non-parents, and it makes the rest easier to learn. Neighbouring series are nearly
    equal and their differences matter, so the parents' levels are whitened. Adam moves every weight
    about as far, so the more parents there are, the lower is the gain of each.
    """

    gains: Tensor
    """The gains of all features but the levels, (effect, 1, feature)."""
    level_gains: Tensor
    """The gains of the whitened levels, (effect, 1, parent)."""
    whitening: Tensor
    """The map from levels to whitened ones, (effect or 1, parent, variable)."""

    def __init__(self, causes: Tensor, gains: Tensor, whitening: Tensor) -> None:
        """Take each feature's cause, and `gains` (effect, cause), which are 0 for non-parents."""
        super().__init__()
        after_levels = causes[len(gains) :].to(gains.device)
        clock_gain = CLOCK_GAIN * gains.max()
        by_feature = torch.where(after_levels == CLOCK, clock_gain, gains[:, after_levels])
        by_parent = pad_sequence([row[row > 0] for row in gains], batch_first=True)
        self.widths = [by_parent.shape[1], by_feature.shape[1]]
        self.register_buffer("gains", by_feature[:, None])
        self.register_buffer("level_gains", by_parent[:, None])
        self.register_buffer("whitening", whitening)

    def forward(self, weight: Tensor) -> Tensor:
        """Return the masked weights (effect, output, feature) for the trained ones."""
        levels, others = weight.split(self.widths, dim=2)
        return torch.cat([(levels * self.level_gains) @ self.whitening, others * self.gains], dim=2)


def untrained_network(
    shape: Shape, windows: Windows, parents: Tensor | None = None, ridge: float = WHITENING_RIDGE
) -> Network:
    """Return a network that can learn from `parents` (cause, effect) alone, or else from all."""
    variables = shape.variables
    if parents is None:
        parents = torch.ones(variables, variables, dtype=torch.bool)
    reads = parents.T.cpu()
    parent_count = reads.sum(dim=1, keepdim=True)
    for_features = (FULL_GAIN_FEATURES / (parent_count * (shape.lags + 1))).sqrt().clamp(max=1)
    for_parents = (FULL_GAIN_PARENTS / parent_count).clamp(max=1)
    gains = (reads * for_features * for_parents).fill_diagonal_(1)

    levels = windows.filled.cpu().double()
    covariance = torch.atleast_2d(levels.T.cov()) + ridge * torch.eye(variables)
    parent_sets = reads[:1] if reads.all() else reads
    by_effect = [_whitening(covariance, parent_set, len(levels)) for parent_set in parent_sets]
    whitening = pad_sequence(by_effect, batch_first=True).float()

    network = Network(shape)
    network.usual_step = windows.usual_step()
    _attach_mask(network.linear, LINEAR_GAIN * gains, whitening, spread=0.0)
    _attach_mask(network.encoder.reader, gains, whitening, INITIAL_SPREAD)
    return network.to(windows.filled.device)


@torch.no_grad()
def fold_masks(network: Network) -> None:
    """Replace the masks by plain weights that give the same function, which is how it is saved."""
    for layer in (network.linear, network.encoder.reader):
        layer.weight = nn.Parameter(layer.matrix())
        layer.mask = None


def _attach_mask(layer: MaskedLinear, gains: Tensor, whitening: Tensor, spread: float) -> None:
    """Give a layer its mask, and random weights with the standard deviation `spread`."""
    mask = InputMask(layer.causes, gains, whitening)
    copies, outputs, _ = layer.bias.shape
    layer.weight = nn.Parameter(spread * torch.randn(copies, outputs, sum(mask.widths)))
    layer.mask = mask


def _whitening(covariance: Tensor, parents: Tensor, rows: int) -> Tensor:
    """Return the parents' inverse root covariance (parent, variable), with zeros for the rest."""
    values, vectors = torch.linalg.eigh(covariance[parents][:, parents])
    whitening = covariance.new_zeros(len(values), len(parents))
    whitening[:, parents] = vectors * (values + len(values) / rows).rsqrt() @ vectors.T
    return whitening
