"""The fixed monotone maps between a variable's own units and the model's.

Summaries of a variable's distribution that no few subjects decide.

A model's files are public. The smallest and largest value, a quantile, or a value that repeats can
each be one person's. So quantiles are means over several subjects, which is microaggregation
(Domingo-Ferrer and Mateo-Sanz, 2002), and the tails are extrapolated from those.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

BINS = 128  # the most groups that are averaged
TAIL_POINTS = 8
SLOPE_SPAN = 1.0  # a tail's slope is measured over this many units of normal score
WHOLES = (1.0, 100.0)  # where shares and percentages end
MOST_LONE = 3  # readings
LONE_FACTOR = 2.5  # times as far from the median as the next reading


class TooFewSubjectsError(ValueError):
    """So few subjects' values differ that no distribution can be told without showing theirs."""


class Quantiles(NamedTuple):
    """Points of a quantile function. Both parts rise strictly, and their ends are the range."""

    scores: Floats
    values: Floats


@dataclass(frozen=True)
class Readings:
    """One variable's values in rising order, each with its subject.

    Whatever is derived from them rests on at least `crowd` subjects.
    """

    values: Floats
    subjects: Integers
    crowd: int

    @staticmethod
    def of(series: Floats, subjects: Integers | None = None, crowd: int = 1) -> "Readings":
        """Gather the readings of `series` (episode, time), given the subject of each episode."""
        owners = np.zeros(series.shape, dtype=np.int64)
        if subjects is not None:
            owners[:] = subjects[:, None]
        seen = ~np.isnan(series)
        order = np.lexsort((owners[seen], series[seen]))
        return Readings(series[seen][order], owners[seen][order], crowd)

    @cached_property
    def _firsts(self) -> Integers:
        """Where each distinct value begins."""
        return np.flatnonzero(np.diff(self.values, prepend=-np.inf))

    @cached_property
    def levels(self) -> Floats:
        """The distinct values."""
        return self.values[self._firsts]

    @cached_property
    def counts(self) -> Integers:
        """How often each level occurs."""
        return np.diff(self._firsts, append=len(self.values))

    @cached_property
    def shared(self) -> NDArray[np.bool_]:
        """Whether each level occurs in enough subjects to be released as it is."""
        is_new = np.diff(self.subjects, prepend=-1) != 0
        is_new[self._firsts] = True
        return np.add.reduceat(is_new.astype(np.int64), self._firsts) >= self.crowd

    def quantiles(self) -> Quantiles:
        """Estimate the quantile function, whose ends are the range that is generated."""
        if self.crowd == 1:
            kept = self._without_lone_extremes()
            scores = self._score(self._firsts, self._firsts + self.counts)
            return Quantiles(scores[kept], self.levels[kept])
        for left_out, group_size in self._groupings():
            first, last = self._inner_levels(left_out)
            inner = self._group_means(first, last, group_size)
            if len(inner.values) >= 2:
                return self._with_tails(inner, first, last)
        raise TooFewSubjectsError

    def _groupings(self) -> Iterator[tuple[int, int]]:
        """Yield how many subjects to leave out at each end, and a size of group, safest first.

        Groups grow with the square root of the number of subjects, since small ones would follow
        where these subjects happen to cluster. The later choices are for variables that few have.
        """
        nearly_a_crowd = self.crowd - 1
        subjects = len(np.unique(self.subjects))
        yield nearly_a_crowd, max(math.isqrt(2 * subjects), self.crowd)
        for left_out in reversed(range(nearly_a_crowd // 2, self.crowd)):
            yield left_out, self.crowd

    def _without_lone_extremes(self) -> NDArray[np.bool_]:
        """Mark the levels, but for a few readings at either end that lie far beyond all others.

        Such a reading may be real or an error. As a bound it would be generated again and again.
        """
        kept, median = np.ones(len(self.levels), dtype=bool), np.median(self.values)
        for sign in (1, -1):
            farthest = (sign * (self.values - median))[::-sign][: MOST_LONE + 1]
            for outer, inner in pairwise(farthest):
                if outer > LONE_FACTOR * inner > 0:
                    kept &= sign * (self.levels - median) < outer
        return kept

    def _score(self, start: Integers, stop: Integers) -> Floats:
        """The normal score of the middle of each run of readings."""
        shares = (start + stop) / 2 / len(self.values)
        return np.asarray(torch.special.ndtri(torch.as_tensor(shares)).numpy())

    def _inner_levels(self, left_out: int) -> tuple[int, int]:
        """The lowest and the highest level that more than `left_out` subjects reach."""
        lowest = np.sort(np.unique(self.subjects, return_index=True)[1])
        from_top = np.sort(np.unique(self.subjects[::-1], return_index=True)[1])
        if len(lowest) < self.crowd:
            raise TooFewSubjectsError
        ends = self.values[lowest[left_out]], self.values[::-1][from_top[left_out]]
        first, last = np.searchsorted(self.levels, ends)
        return int(first), int(last)

    def _group_means(self, first: int, last: int, size: int) -> Quantiles:
        """Average these levels in groups that do not overlap, each of at least `size` subjects."""
        if first >= last:
            return Quantiles(np.empty(0), np.empty(0))
        starts = self._firsts[first : last + 1]
        stops = starts + self.counts[first : last + 1]
        scores = self._score(starts, stops)
        bins = np.searchsorted(np.linspace(scores[0], scores[-1], BINS), scores)
        borders = [int(starts[0])]
        for stop in stops[np.diff(bins, append=BINS + 1) != 0]:
            if len(np.unique(self.subjects[borders[-1] : stop])) >= size:
                borders.append(int(stop))
        borders[-1] = int(stops[-1])  # what is left over joins the last group
        start, stop = np.array(borders[:-1], dtype=np.int64), np.array(borders[1:], dtype=np.int64)
        means = [self._mean_over_subjects(slice(a, b)) for a, b in zip(start, stop, strict=True)]
        return Quantiles(self._score(start, stop), np.array(means))

    def _mean_over_subjects(self, group: slice) -> float:
        """Each subject counts once, however many of the readings are theirs."""
        values = self.values[group]
        _, subject, counts = np.unique(
            self.subjects[group], return_inverse=True, return_counts=True
        )
        return float(values[0] + np.average(values - values[0], weights=1 / counts[subject]))

    def _with_tails(self, inner: Quantiles, first: int, last: int) -> Quantiles:
        """Add both tails. The upper one is the lower tail of the negated readings."""
        lower = self._lower_tail(inner, first)
        mirror = Readings(-self.values[::-1], self.subjects[::-1], self.crowd)
        upper = mirror._lower_tail(_mirrored(inner), len(self.levels) - 1 - last)
        parts = lower, inner, _mirrored(upper)
        scores, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        rising = (np.diff(scores, prepend=-np.inf) > 0) & (np.diff(values, prepend=-np.inf) > 0)
        return Quantiles(scores[rising], values[rising])

    def _lower_tail(self, inner: Quantiles, first: int) -> Quantiles:
        """The points below `inner`, whose lowest level is `first`.

        If that level is shared, as no rain or the lowest of a score is, the range ends there.
        Otherwise the slope goes on to where the lowest of so many readings would lie. It bends so
        as not to pass a natural limit.
        """
        if self.shared[first]:
            start = self._firsts[[first]]
            return Quantiles(self._score(start, start + self.counts[first]), self.levels[[first]])
        score, value = inner.scores[0], inner.values[0]
        further_in = min(score + SLOPE_SPAN, inner.scores[-1])
        slope = (np.interp(further_in, *inner) - value) / (further_in - score)
        lowest_score = self._score(np.array([0]), np.array([1]))[0]
        scores = np.linspace(lowest_score, score, TAIL_POINTS, endpoint=False)
        fall = slope * (score - scores)
        limit = self._natural_limit(value)
        if limit is None:
            return Quantiles(scores, value - fall)
        return Quantiles(scores, limit + (value - limit) * np.exp(-fall / (value - limit)))

    def _natural_limit(self, value: float) -> float | None:
        """Below `value`: zero if hardly anyone passes it, or another limit that nobody passes."""
        if value > 0 and len(np.unique(self.subjects[self.values < 0])) < self.crowd:
            return 0.0
        for whole in WHOLES:  # negated, since an upper tail is found as the mirror's lower one
            if -whole < value and -whole <= self.values[0]:
                return -whole
        return None


def _mirrored(points: Quantiles) -> Quantiles:
    return Quantiles(-points.scores[::-1], -points.values[::-1])


Transform = Literal["standard", "normal_scores"]

KNOTS = 32
MOST_MARKS = 128
FEWEST_REPEATS = 5
ON_MARKS = 0.9  # the share of a variable's values that its marks must hold
RESTING = 0.1  # the share of a variable's values that makes a bound one that it rests on
RAMP, LEAK = 0.1, 0.1
BEYOND = 8.0  # how far the cell of a value on a bound reaches past it, in the model's units


class Marginals(nn.Module):
    """Strictly increasing, piecewise linear maps for each variable, and bounds on its values.

    A variable that takes few values, its marks, is also drawn close to the nearest. It is never
    rounded to it, which would hide small causes. One that rests on a bound, as rain does, takes
    exactly that value. All is in float64, since a variable's spread may be tiny beside its mean.
    """

    values: Tensor  # (variable, knot), in the source's units
    scores: Tensor  # (variable, knot), in the model's
    bounds: Tensor  # (2, variable)
    shores: Tensor  # (2, variable): what lies beyond one goes to its bound; infinite for none
    spread: Tensor  # (variable,): the source's standard deviation
    grain: Tensor  # (variable,): the usual distance between neighbouring real values
    grid: Tensor  # (2, variable): a point of the grid that values lie on, and its step or zero
    share_on_bounds: Tensor  # (variable,): how much of the source lies on a bound
    marks: Tensor  # (variable, mark), padded with infinity
    borders: Tensor  # (variable, mark + 1): what lies between two of them belongs to a mark

    def __init__(self, variables: int) -> None:
        super().__init__()
        shapes = {
            **dict.fromkeys(["values", "scores"], (variables, KNOTS)),
            **dict.fromkeys(["spread", "grain", "share_on_bounds"], (variables,)),
            **dict.fromkeys(["bounds", "shores", "grid"], (2, variables)),
            "marks": (variables, MOST_MARKS),
            "borders": (variables, MOST_MARKS + 1),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.full(shape, torch.inf, dtype=torch.float64))

    def encode(self, x: Tensor) -> Tensor:
        """(..., variable) in the source's units to the model's."""
        return _by_step(_interpolate(_by_variable(x), self.values, self.scores).float(), x)

    def decode(self, z: Tensor) -> Tensor:
        """(..., variable) in the model's units to the float32 value that is released."""
        x = _interpolate(_by_variable(z), self.scores, self.values)
        mark, low, high, marked = self._cell(x)
        # Most of each side of a cell shrinks to a little, and its last part makes up the rest.
        side = torch.where(x < mark, low, high) - mark
        out = (x - mark) / side
        near = mark + side * torch.maximum(LEAK * out, 1 - (1 - out) * (LEAK + (1 - LEAK) / RAMP))
        top, bottom = x / RAMP + (1 - 1 / RAMP) * self.shores[..., None]
        x = torch.where(marked, near, x).clamp(bottom, top).clamp(*self.bounds[..., None])
        return _by_step(x.float(), z)

    def resting(self, x: Tensor) -> Tensor:
        """(batch, variable): which released values are on a bound that their variable rests on."""
        return ((x[:, None] == self.bounds.float()) & self.shores.isfinite()).any(dim=1)

    def rounded(self, x: Tensor) -> Tensor:
        """As the source's instrument would show it: on a mark, or else on its grid."""
        rows, (origin, step) = _by_variable(x), self.grid[..., None]
        mark, _, _, marked = self._cell(rows)
        on_grid = torch.where(step > 0, origin + step * ((rows - origin) / step).round(), rows)
        return _by_step(torch.where(marked, mark, on_grid).clamp(*self.bounds[..., None]), x)

    def cells(self, x: Tensor) -> Tensor:
        """(2, ..., variable): the ends of what each real value stands for, in the model's units."""
        rows = _by_variable(x)
        mark, low, high, _ = self._cell(rows)
        ends = [
            torch.where(rows == mark, end, rows + sign * self.grain[:, None] / 2)
            for sign, end in ((-1, low), (1, high))
        ]
        bounds, shores = self.bounds[..., None], self.shores[..., None]
        resting, reached = (rows == bounds) & shores.isfinite(), shores.lerp(bounds, RAMP)
        ends = [torch.where(resting[side], reached[side], ends[1 - side]) for side in (1, 0)]
        low, high = (_interpolate(end, self.values, self.scores) for end in ends)
        low = low - BEYOND * (rows <= self.bounds[0, :, None])
        high = high + BEYOND * (rows >= self.bounds[1, :, None])
        return torch.stack([_by_step(low, x), _by_step(high, x)]).float()

    def _cell(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each value's mark, the borders around that, and whether the value lies between them."""
        cell = (torch.searchsorted(self.borders, rows) - 1).clamp(0, MOST_MARKS - 1)
        low, high = self.borders.gather(1, cell), self.borders.gather(1, cell + 1)
        inside = (low < rows) & (rows <= high) & (high < torch.inf)
        return self.marks.gather(1, cell), low, high, inside


def fit_marginals(
    real: NDArray[np.float64],
    transforms: Sequence[Transform],
    marks: bool = True,
    subjects: NDArray[np.int64] | None = None,
    crowd: int = 1,
) -> Marginals:
    """Fit to `real` (..., variable), which has NaN in gaps and no constant variable.

    `standard` subtracts the mean and divides by the standard deviation, and has no bounds.
    `normal_scores` maps ranks to a standard normal, and keeps values within the source's range.

    With `subjects`, one for each episode of `real` (episode, time, variable), every level, bound
    and quantile that is kept rests on at least `crowd` of them.
    """
    marginals = Marginals(real.shape[-1])
    for i, transform in enumerate(transforms):
        readings = Readings.of(real[..., i], subjects, crowd)
        _fit_map(marginals, i, readings, transform)
        _fit_resolution(marginals, i, readings)
        _fit_shores(marginals, i, readings)
        if marks:
            _fit_marks(marginals, i, readings)
    return marginals


def _fit_map(marginals: Marginals, i: int, readings: Readings, transform: Transform) -> None:
    """Set the knots, the bounds and the spread of variable `i`."""
    seen = torch.tensor(readings.values)
    if transform == "standard":
        scores = torch.linspace(-3, 3, KNOTS, dtype=torch.float64)
        values, low, high = seen.mean() + seen.std() * scores, -torch.inf, torch.inf
    else:
        quantiles = readings.quantiles()
        first, last = quantiles.scores[[0, -1]]
        scores = torch.linspace(first, last, KNOTS, dtype=torch.float64)
        values = torch.from_numpy(np.interp(scores, *quantiles))
        low, high = quantiles.values[[0, -1]]
    marginals.values[i], marginals.scores[i] = values, scores
    marginals.bounds[0, i], marginals.bounds[1, i] = low, high
    marginals.spread[i] = seen.std()


def _fit_resolution(marginals: Marginals, i: int, readings: Readings) -> None:
    """Set the usual distance between levels, and the coarsest grid that nearly all lie on."""
    levels = torch.tensor(readings.levels)
    commonest, gaps = levels[readings.counts.argmax()], levels.diff().sort().values
    steps = gaps[[0, len(gaps) // 10, len(gaps) // 2]]
    steps = torch.cat([steps, 10 ** (gaps[0].log10().round() - torch.arange(3))])
    multiples = (levels - commonest) / steps[:, None]
    on_grid = ((multiples - multiples.round()).abs() < 0.01).double().mean(dim=1)
    step = (steps * (on_grid >= ON_MARKS)).max()
    # The commonest value may be one subject's, so the grid is named by its point nearest the mean.
    origin = torch.tensor(readings.values.mean())
    if step > 0:
        origin = commonest + step * ((origin - commonest) / step).round()
    marginals.grain[i], marginals.grid[:, i] = gaps.median(), torch.stack([origin, step])


def _fit_shores(marginals: Marginals, i: int, readings: Readings) -> None:
    """Find the point masses on the bounds of variable `i`, such as that of no rain.

    A large one gets a shore: a threshold, short of the next level, past which a value is the bound.
    """
    levels, counts, shared = readings.levels, readings.counts, readings.shared
    marginals.share_on_bounds[i] = 0
    for side, inwards in enumerate((1, -1)):
        marginals.shores[side, i] = -inwards * torch.inf
        bound = float(marginals.bounds[side, i])
        on_bound = counts[(levels == bound) & shared].sum()
        marginals.share_on_bounds[i] += on_bound / counts.sum()
        if on_bound >= RESTING * counts.sum() and len(levels) > 2:
            neighbour = np.searchsorted(levels, bound) + inwards
            distance = abs(levels[neighbour] - bound) if shared[neighbour] else marginals.grain[i]
            share = np.clip(on_bound / (on_bound + counts[neighbour]), 0.1, 0.9)
            marginals.shores[side, i] = bound + inwards * share * distance


def _fit_marks(marginals: Marginals, i: int, readings: Readings) -> None:
    """Keep the discrete levels of variable `i`, if a few shared ones hold nearly all its values."""
    common = (readings.counts >= FEWEST_REPEATS) & readings.shared
    levels, counts = torch.tensor(readings.levels[common]), torch.tensor(readings.counts[common])
    if 2 <= len(levels) <= MOST_MARKS and counts.sum() >= ON_MARKS * len(readings.values):
        marginals.marks[i, : len(levels)] = levels
        marginals.borders[i, : len(levels) + 1] = _borders(levels, counts)


def _borders(marks: Tensor, counts: Tensor) -> Tensor:
    """Of the space between two marks, the more common gets more."""
    share = (counts[:-1] / (counts[:-1] + counts[1:])).clamp(0.1, 0.9)
    inner = marks[:-1] + marks.diff() * share
    return torch.cat([2 * marks[:1] - inner[:1], inner, 2 * marks[-1:] - inner[-1:]])


def _by_variable(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[-1]).T.contiguous().double()


def _by_step(rows: Tensor, like: Tensor) -> Tensor:
    return rows.T.reshape(like.shape)


def _interpolate(rows: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
    """Linear interpolation by row, continuing the outer segments past the knots."""
    segment = (torch.searchsorted(inputs, rows) - 1).clamp(0, KNOTS - 2)
    slope = (outputs.diff() / inputs.diff()).gather(1, segment)
    return outputs.gather(1, segment).addcmul(slope, rows - inputs.gather(1, segment))
