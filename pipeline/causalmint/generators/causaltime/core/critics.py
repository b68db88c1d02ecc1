"""The critics are discriminators that give the log-odds that a stretch of steps is real.

One sees a few steps closely, and one sees how a long stretch varies at each time scale. Both look
at the source's units too, where a small step in the model's can be a spike. Neither is released.

Within this module the axes are (variable, step, batch), unless a docstring says otherwise.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from causalmint.generators.causaltime.core.backbones import squash
from causalmint.generators.causaltime.core.marginals import KNOTS, Marginals
from causalmint.generators.causaltime.core.transition import interpolate_at
from causalmint.generators.causaltime.core.windows import Windows

SHORT_STEPS = 5
LONG_STEPS = 32
SCALES = (1, 2, 4, 8)
FEWEST_LONG_STRETCHES = 64  # The long critic would learn fewer by heart.

UNITS = 16
WIDTH = 64
LEAKY_SLOPE = 0.1
SMALLEST_VARIANCE = 0.003  # It is in squared usual steps.


def untrained_critics(real: Windows, marginals: Marginals) -> list["Critic"]:
    """Return the short critic, and the long one if most of the source is in long episodes.

    Otherwise the long critic would hold every sample to the few episodes that are long.
    """
    critics: list[Critic] = [ShortCritic(real, marginals)]
    long_rows = int((real.elapsed >= LONG_STEPS - 1).sum())
    if long_rows >= max(FEWEST_LONG_STRETCHES * LONG_STEPS, len(real.elapsed) / 2):
        critics.append(LongCritic(real, marginals))
    return [critic.to(real.filled.device) for critic in critics]


class SourceUnits(nn.Module):
    """This maps the model's units to the source's, standardised, and lets gradients through.

    It follows the knots of `Marginals`, and leaves out the bounds and the discrete levels.
    """

    scores: Tensor
    """The evenly spaced knots in the model's units, (variable, knot)."""
    values: Tensor
    """The same in the source's standard deviations, from the middle knot."""
    usual_step: Tensor
    """Each variable's root mean square change in those units, (variable, 1, 1)."""

    def __init__(self, real: Windows, marginals: Marginals) -> None:
        super().__init__()
        shown = slice(real.filled.shape[1])
        values = marginals.values[shown]
        values = (values - values[:, KNOTS // 2, None]) / marginals.spread[shown, None]
        self.register_buffer("scores", marginals.scores[shown].to(real.filled))
        self.register_buffer("values", values.to(real.filled))
        in_these_units = self(real.filled.T).T
        self.register_buffer("usual_step", real.usual_step(in_these_units).view(-1, 1, 1))

    def forward(self, z: Tensor) -> Tensor:
        """Map `z` (variable, ...)."""
        first, second = self.scores[:, :1], self.scores[:, 1:2]
        position = (z.flatten(1) - first) / (second - first)
        return interpolate_at(self.values, position).view(z.shape)


class Critic(nn.Module):
    """Each variable has a small layer, whose weights are partly common to all. A wide one follows.

    A subclass is called with `z` (batch, step, variable) and with where that is `seen`. It returns
    the log-odds (batch,).
    """

    def __init__(self, real: Windows, marginals: Marginals, steps: int, features: int) -> None:
        super().__init__()
        variables = real.filled.shape[1]
        self.steps = steps
        self.source_units = SourceUnits(real, marginals)
        self.own = nn.Parameter(0.1 * torch.randn(variables, UNITS, features))
        self.common = nn.Parameter(0.1 * torch.randn(UNITS, features))
        self.bias = nn.Parameter(torch.zeros(variables, UNITS, 1))
        self.units = nn.Linear(variables * UNITS, WIDTH)
        self.pooled = nn.Linear(UNITS, WIDTH)
        self.output = nn.Linear(WIDTH, 1)

    def log_odds(self, features: Tensor, direct: Tensor | float = 0.0) -> Tensor:
        """Judge `features` (variable, feature, batch). `direct` is added to the wide layer."""
        units = leaky_relu(torch.baddbmm(self.bias, self.own + self.common, features), LEAKY_SLOPE)
        hidden = self.units(units.flatten(0, 1).T) + self.pooled(units.mean(dim=0).T) + direct
        return torch.squeeze(self.output(leaky_relu(hidden, LEAKY_SLOPE)), 1)


class ShortCritic(Critic):
    """This sees each variable's course, how that departs from its partner's, and how all move."""

    partner: Tensor
    """Row i is 1 at the variable that is most correlated with i, (variable, variable)."""
    correlation: Tensor
    """Each variable's correlation with its partner, (variable, 1, 1)."""
    usual_step: Tensor
    """Each variable's root mean square change, (variable, 1, 1)."""

    def __init__(self, real: Windows, marginals: Marginals) -> None:
        steps = min(SHORT_STEPS, int(real.elapsed.max()) + 1)
        features = 5 * (steps - 1) + 2 * steps + 8  # They are by change, by level, and single.
        super().__init__(real, marginals, steps, features)
        variables = real.filled.shape[1]
        correlations = real.filled.T.corrcoef().view(variables, variables).fill_diagonal_(0)
        partner = torch.eye(variables, device=correlations.device)[correlations.abs().argmax(dim=1)]
        self.register_buffer("partner", partner)
        self.register_buffer("correlation", (correlations * partner).sum(dim=1).view(-1, 1, 1))
        self.register_buffer("usual_step", real.usual_step().view(-1, 1, 1))
        self.direct = nn.Linear(3 * variables, WIDTH)

    def forward(self, z: Tensor, seen: Tensor) -> Tensor:
        """Return the log-odds (batch,) for `z` (batch, step, variable), observed where `seen`."""
        seen = seen.permute(2, 1, 0).contiguous().float()
        levels = z.permute(2, 1, 0).contiguous() * seen
        change_seen = seen[:, 1:] * seen[:, :-1]
        raw_changes = levels.diff(dim=1) * change_seen
        changes = squash(raw_changes * (3 / self.usual_step)) / 2
        volatility = (changes.square().mean(dim=1, keepdim=True) + 0.01).log() / 2

        departure = (levels - self.correlation * self._partners(levels)) * self._partners(seen)
        departure = departure * seen * (1 - self.correlation**2).clamp(min=4e-4).rsqrt()

        level, level_spread = _across_variables(levels, seen)
        scaled_changes = raw_changes * (1.5 / self.usual_step.mean())
        change, change_spread = _across_variables(scaled_changes, change_seen)
        together = torch.cat([level[-1:], level_spread + 1, squash(change), change_spread])

        own = [levels[:, -1:], changes, changes.abs(), volatility, seen.mean(dim=1, keepdim=True)]
        others = [squash(departure), self._partners(changes), together.expand(len(seen), -1, -1)]
        features = torch.cat(own + others + self._in_source_units(levels, change_seen), dim=1)
        newest = torch.cat([levels[:, -1], changes[:, -1], volatility.squeeze(1)])
        return self.log_odds(features, self.direct(newest.T))

    def _in_source_units(self, levels: Tensor, change_seen: Tensor) -> list[Tensor]:
        """Return the last level, the volatility, and two means of that over the variables."""
        x = self.source_units(levels)
        changes = x.diff(dim=1) * change_seen / self.source_units.usual_step
        variance = changes.square().mean(dim=1, keepdim=True)
        volatility = _log_deviation(variance) + 0.5
        means = [volatility.mean(dim=0), _log_deviation(variance.mean(dim=0))]
        return [squash(x[:, -1:]), volatility, *(3 * mean.expand_as(volatility) for mean in means)]

    def _partners(self, values: Tensor) -> Tensor:
        """Return the `values` of each variable's partner."""
        return (self.partner @ values.flatten(1)).view(values.shape)


class LongCritic(Critic):
    """This sees each variable's level, and its Haar wavelet variance at each of `SCALES`.

    It also sees the variance of what is slower, the ratios of neighbouring variances, and the mean
    of every feature over the variables.
    """

    positions: Tensor
    """The number of each step, (step, 1)."""

    def __init__(self, real: Windows, marginals: Marginals) -> None:
        own_features = 1 + (len(SCALES) + 1) + len(SCALES)
        super().__init__(real, marginals, LONG_STEPS, 2 * own_features)
        self.register_buffer("positions", torch.arange(LONG_STEPS)[:, None])

    def forward(self, z: Tensor, seen: Tensor) -> Tensor:
        """Return the log-odds (batch,) for `z` (batch, step, variable), observed where `seen`."""
        last_seen = (self.positions * seen).cummax(dim=1).values
        filled = z.gather(1, last_seen).permute(2, 1, 0).contiguous()
        usual_step = self.source_units.usual_step
        block_means = self.source_units(filled) / usual_step
        variances = []
        for scale in SCALES:
            earlier = block_means[:, :-scale]
            later = block_means[:, scale:]
            variances.append((later - earlier).square().mean(dim=1))
            block_means = (earlier + later) / 2
        level = block_means.mean(dim=1, keepdim=True)
        variances.append((block_means - level).square().mean(dim=1))
        by_scale = _log_deviation(torch.stack(variances, dim=1))
        own = torch.cat([squash(level * usual_step), by_scale, 2 * by_scale.diff(dim=1)], dim=1)
        return self.log_odds(torch.cat([own, own.mean(dim=0).expand_as(own)], dim=1))


def _log_deviation(variance: Tensor) -> Tensor:
    return (variance + SMALLEST_VARIANCE).log() / 2


def _across_variables(values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the log standard deviation over the variables, each (step, batch)."""
    count = seen.sum(dim=0).clamp(min=1)
    mean = values.sum(dim=0) / count
    variance = ((values - mean) * seen).square().sum(dim=0) / count
    return mean, (variance + 1e-3).log() / 2
