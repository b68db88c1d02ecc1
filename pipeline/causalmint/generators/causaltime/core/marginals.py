"""These are the fixed monotone maps between each variable's own units and the model's.

They are fitted to `Readings` alone, so that none shows a single subject.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.readings import Floats, Integers, Readings

Transform = Literal["standard", "normal_scores"]

KNOTS = 32
MOST_LEVELS = 128
FEWEST_REPEATS = 5
NEARLY_ALL = 0.9  # Discrete levels, or a grid, must hold this share of a variable's values.
POINT_MASS = 0.1  # A bound with this share of a variable's values is a point mass.
RAMP = 0.1  # This outer share of each side of a level's interval is stretched.
LEAK = 0.1  # The rest is shrunk by this factor.
BEYOND = 8.0  # The interval of a value on a bound reaches so far past it, in the model's units.
SAME_VALUE = 1e-6  # A value is on a level or a bound if within this share of the resolution.


class Marginals(nn.Module):
    """This holds a strictly increasing, piecewise linear map for each variable, and its bounds.

    A variable with discrete levels is also drawn close to the nearest. It is never rounded to it,
    which would hide small causes. One with a point mass on a bound, as rain has, takes exactly that
    value. All is in float64, since a variable's spread may be tiny beside its mean.

    The buffers' names are keys in released model files.
    """

    values: Tensor
    """The knots in the source's units, (variable, knot)."""
    scores: Tensor
    """The knots in the model's units, (variable, knot)."""
    bounds: Tensor
    """The lowest and the highest value, (2, variable)."""
    shores: Tensor
    """The thresholds past which a value goes to a point mass, (2, variable), or else infinity."""
    spread: Tensor
    """The source's standard deviation, (variable,)."""
    grain: Tensor
    """The resolution, which is the usual distance between neighbouring values, (variable,)."""
    grid: Tensor
    """A point of the grid that values lie on, and its step or zero, (2, variable)."""
    share_on_bounds: Tensor
    """The share of the source that lies on a bound, (variable,)."""
    marks: Tensor
    """The discrete levels, (variable, level), padded with infinity."""
    borders: Tensor
    """The ends of the levels' intervals, (variable, level + 1)."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        shapes = {
            **dict.fromkeys(["values", "scores"], (variables, KNOTS)),
            **dict.fromkeys(["spread", "grain", "share_on_bounds"], (variables,)),
            **dict.fromkeys(["bounds", "shores", "grid"], (2, variables)),
            "marks": (variables, MOST_LEVELS),
            "borders": (variables, MOST_LEVELS + 1),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.full(shape, torch.inf, dtype=torch.float64))

    def encode(self, x: Tensor) -> Tensor:
        """Map `x` (..., variable) from the source's units to the model's, in float32."""
        z = _interpolate(_to_rows(x), self.values, self.scores)
        return _from_rows(z.float(), like=x)

    def decode(self, z: Tensor) -> Tensor:
        """Map `z` (..., variable) from the model's units to the float32 value that is released."""
        x = _interpolate(_to_rows(z), self.scores, self.values)

        # Most of each side of a level's interval shrinks, and its outer part makes up the rest.
        level, low, high, has_level = self._nearest_level(x)
        side = torch.where(x < level, low, high) - level
        outwards = (x - level) / side
        stretched = 1 - (1 - outwards) * (LEAK + (1 - LEAK) / RAMP)
        x = torch.where(has_level, level + side * torch.maximum(LEAK * outwards, stretched), x)

        # Past a threshold, a value falls steeply to the point mass on the bound.
        ceiling, floor = x / RAMP + (1 - 1 / RAMP) * self.shores[..., None]
        x = x.clamp(floor, ceiling).clamp(*self.bounds[..., None])
        return _from_rows(x.float(), like=z)

    def on_point_mass(self, x: Tensor) -> Tensor:
        """Return which of the released values `x` (batch, variable) are on a point mass."""
        on_bound = x[:, None] == self.bounds.float()
        return (on_bound & self.shores.isfinite()).any(dim=1)

    def rounded(self, x: Tensor) -> Tensor:
        """Round `x` (..., variable) as the source is: to a discrete level, or else to its grid."""
        rows = _to_rows(x)
        origin, step = self.grid[..., None]
        on_grid = torch.where(step > 0, origin + step * ((rows - origin) / step).round(), rows)
        level, _, _, has_level = self._nearest_level(rows)
        rounded = torch.where(has_level, level, on_grid).clamp(*self.bounds[..., None])
        return _from_rows(rounded, like=x)

    def censoring_intervals(self, x: Tensor) -> Tensor:
        """Return what each real value stands for, as (2, ..., variable) in the model's units.

        That is the interval of its discrete level, or else one as wide as the resolution. On a
        bound, it is all that `decode` would send there.
        """
        rows = _to_rows(x)
        level, low, high, _ = self._nearest_level(rows)
        for exact in (level, *self.bounds[..., None]):
            is_near_tie = (rows - exact).abs() <= SAME_VALUE * self.grain[:, None]
            rows = torch.where(is_near_tie, exact, rows)
        half_resolution = self.grain[:, None] / 2
        low = torch.where(rows == level, low, rows - half_resolution)
        high = torch.where(rows == level, high, rows + half_resolution)

        bounds = self.bounds[..., None]
        thresholds = self.shores[..., None]
        on_lower_mass, on_upper_mass = (rows == bounds) & thresholds.isfinite()
        lower_mass_ends, upper_mass_begins = thresholds.lerp(bounds, RAMP)
        low = torch.where(on_upper_mass, upper_mass_begins, low)
        high = torch.where(on_lower_mass, lower_mass_ends, high)

        lowest, highest = bounds
        low = _interpolate(low, self.values, self.scores) - BEYOND * (rows <= lowest)
        high = _interpolate(high, self.values, self.scores) + BEYOND * (rows >= highest)
        return torch.stack([_from_rows(low, like=x), _from_rows(high, like=x)]).float()

    def _nearest_level(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return each value's level, the ends of that level's interval, and if it is inside."""
        index = (torch.searchsorted(self.borders, rows) - 1).clamp(0, MOST_LEVELS - 1)
        low = self.borders.gather(1, index)
        high = self.borders.gather(1, index + 1)
        inside = (low < rows) & (rows <= high) & (high < torch.inf)
        return self.marks.gather(1, index), low, high, inside


def _to_rows(x: Tensor) -> Tensor:
    """Rearrange (..., variable) as one row of float64 for each variable."""
    return x.reshape(-1, x.shape[-1]).T.contiguous().double()


def _from_rows(rows: Tensor, like: Tensor) -> Tensor:
    return rows.T.reshape(like.shape)


def _interpolate(rows: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
    """Interpolate each row linearly, and continue the outer segments past the knots."""
    segment = (torch.searchsorted(inputs, rows) - 1).clamp(0, KNOTS - 2)
    slope = (outputs.diff() / inputs.diff()).gather(1, segment)
    return outputs.gather(1, segment).addcmul(slope, rows - inputs.gather(1, segment))


def fit_marginals(
    real: Floats,
    transforms: Sequence[Transform],
    discrete_levels: bool = True,
    subjects: Integers | None = None,
    min_subjects: int = 1,
) -> Marginals:
    """Fit to `real` (..., variable), which has NaN in gaps and no constant variable.

    `standard` subtracts the mean and divides by the standard deviation, and has no bounds.
    `normal_scores` maps ranks to a standard normal, and keeps values within the source's range.

    With `subjects`, one for each episode of `real` (episode, time, variable), every level, bound
    and quantile that is kept rests on at least `min_subjects` of them.
    """
    marginals = Marginals(real.shape[-1])
    for variable, transform in enumerate(transforms):
        readings = Readings.of(real[..., variable], subjects, min_subjects)
        _fit_map(marginals, variable, readings, transform)
        _fit_resolution(marginals, variable, readings)
        _fit_point_masses(marginals, variable, readings)
        if discrete_levels:
            _fit_levels(marginals, variable, readings)
    return marginals


def _fit_map(marginals: Marginals, variable: int, readings: Readings, transform: Transform) -> None:
    """Set the knots, the bounds and the spread of a variable."""
    seen = torch.tensor(readings.values)
    if transform == "standard":
        scores = torch.linspace(-3, 3, KNOTS, dtype=torch.float64)
        values = seen.mean() + seen.std() * scores
        bounds = np.array([-np.inf, np.inf])
    else:
        quantiles = readings.quantiles()
        first, last = quantiles.scores[[0, -1]]
        scores = torch.linspace(first, last, KNOTS, dtype=torch.float64)
        values = torch.from_numpy(np.interp(scores, *quantiles))
        bounds = quantiles.values[[0, -1]]
    marginals.values[variable] = values
    marginals.scores[variable] = scores
    marginals.bounds[:, variable] = torch.tensor(bounds)
    marginals.spread[variable] = seen.std()


def _fit_resolution(marginals: Marginals, variable: int, readings: Readings) -> None:
    """Set the usual distance between levels, and the coarsest grid that nearly all lie on."""
    levels = torch.tensor(readings.levels)
    commonest = levels[readings.counts.argmax()]
    distances = levels.diff().sort().values
    seen_steps = distances[[0, len(distances) // 10, len(distances) // 2]]
    decimal_steps = 10 ** (distances.min().log10().round() - torch.arange(3))
    steps = torch.cat([seen_steps, decimal_steps])
    multiples = (levels - commonest) / steps[:, None]
    share_on_grid = ((multiples - multiples.round()).abs() < 0.01).double().mean(dim=1)
    step = torch.where(share_on_grid >= NEARLY_ALL, steps, 0).max()
    # The commonest value may be one subject's, so the grid is named by its point nearest the mean.
    origin = torch.tensor(readings.values.mean())
    if step > 0:
        origin = commonest + step * ((origin - commonest) / step).round()
    marginals.grain[variable] = distances.median()
    marginals.grid[:, variable] = torch.stack([origin, step])


def _fit_point_masses(marginals: Marginals, variable: int, readings: Readings) -> None:
    """Find the point masses on the bounds of a variable, such as that of no rain.

    A large one gets a threshold, short of the next level, past which a value goes to the bound.
    """
    levels = readings.levels
    counts = readings.counts
    marginals.share_on_bounds[variable] = 0
    for side, inwards in enumerate((1, -1)):
        marginals.shores[side, variable] = -inwards * torch.inf
        bound = float(marginals.bounds[side, variable])
        on_bound = counts[(levels == bound) & readings.shared].sum()
        marginals.share_on_bounds[variable] += on_bound / counts.sum()
        if on_bound >= POINT_MASS * counts.sum() and len(levels) > 2:
            neighbour = np.searchsorted(levels, bound) + inwards
            distance = marginals.grain[variable]
            if readings.shared[neighbour]:
                distance = abs(levels[neighbour] - bound)
            share = np.clip(on_bound / (on_bound + counts[neighbour]), 0.1, 0.9)
            marginals.shores[side, variable] = bound + inwards * share * distance


def _fit_levels(marginals: Marginals, variable: int, readings: Readings) -> None:
    """Keep the discrete levels of a variable, if a few shared ones hold nearly all its values."""
    common = (readings.counts >= FEWEST_REPEATS) & readings.shared
    levels = torch.tensor(readings.levels[common])
    counts = torch.tensor(readings.counts[common])
    hold_nearly_all = counts.sum() >= NEARLY_ALL * len(readings.values)
    if 2 <= len(levels) <= MOST_LEVELS and hold_nearly_all:
        marginals.marks[variable, : len(levels)] = levels
        marginals.borders[variable, : len(levels) + 1] = _borders(levels, counts)


def _borders(levels: Tensor, counts: Tensor) -> Tensor:
    """Return the ends of the levels' intervals. Between two levels, the commoner gets more."""
    share = (counts[:-1] / (counts[:-1] + counts[1:])).clamp(0.1, 0.9)
    inner = levels[:-1] + levels.diff() * share
    lowest = 2 * levels[:1] - inner[:1]
    highest = 2 * levels[-1:] - inner[-1:]
    return torch.cat([lowest, inner, highest])
