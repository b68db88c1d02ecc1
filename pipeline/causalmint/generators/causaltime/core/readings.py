"""A variable's distribution is summarised here, in figures that show no single subject.

A model's files are public. The smallest and largest value, a quantile, or a value that repeats can
each be one person's. So quantiles are means over several subjects, which is microaggregation
(Domingo-Ferrer and Mateo-Sanz, 2002), and the tails are extrapolated from those.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MOST_GROUPS = 128
TAIL_POINTS = 8
SLOPE_SPAN = 1.0  # A tail's slope is measured over so many units of normal score.
UPPER_LIMITS = (1.0, 100.0)  # Shares and percentages end at these.
MOST_OUTLIERS = 3
OUTLIER_FACTOR = 2.5  # An outlier is so many times as far from the median as the next reading.

ROUNDING_ERROR = 1e-9  # Errors of float64 are below this share of a variable's usual magnitude.
ROUNDING_ERROR_AT_ENDS = 1e-4  # Those of float32 are below this share of its interquartile range.
ISOLATION = 100  # Near-ties are so many times as far from any other value as from each other.
FEWEST_NEAR_TIES = 3  # Two readings of a continuous variable can be that close by chance.


class TooFewSubjectsError(ValueError):
    """So few subjects' values differ that no distribution can be told without showing theirs."""


class Quantiles(NamedTuple):
    """These are points of a quantile function. Both parts rise strictly, and end at the range."""

    scores: Floats
    values: Floats

    def mirrored(self) -> "Quantiles":
        """Return the quantiles of the negated variable."""
        return Quantiles(-self.scores[::-1], -self.values[::-1])


@dataclass(frozen=True)
class Readings:
    """These are one variable's values in rising order, each with its subject.

    Whatever is derived from them rests on at least `min_subjects` subjects.
    """

    values: Floats
    subjects: Integers
    min_subjects: int

    @staticmethod
    def of(series: Floats, subjects: Integers | None = None, min_subjects: int = 1) -> "Readings":
        """Gather the readings of `series` (episode, time), given the subject of each episode.

        Values that differ only by rounding error become one.
        """
        owners = np.zeros(series.shape, dtype=np.int64)
        if subjects is not None:
            owners[:] = subjects[:, None]
        seen = ~np.isnan(series)
        values = _merge_near_ties(series[seen])
        order = np.lexsort((owners[seen], values))
        return Readings(values[order], owners[seen][order], min_subjects)

    @cached_property
    def _level_starts(self) -> Integers:
        return np.flatnonzero(np.diff(self.values, prepend=-np.inf))

    @cached_property
    def levels(self) -> Floats:
        """These are the distinct values."""
        return self.values[self._level_starts]

    @cached_property
    def counts(self) -> Integers:
        """This says how often each level occurs."""
        return np.diff(self._level_starts, append=len(self.values))

    @cached_property
    def shared(self) -> NDArray[np.bool_]:
        """This says whether each level occurs in enough subjects to be released as it is."""
        is_new = np.diff(self.subjects, prepend=-1) != 0
        is_new[self._level_starts] = True
        return np.add.reduceat(is_new.astype(np.int64), self._level_starts) >= self.min_subjects

    def quantiles(self) -> Quantiles:
        """Estimate the quantile function, whose ends are the range that is generated.

        Raises:
            TooFewSubjectsError: If that would show the values of a few subjects.
        """
        if self.min_subjects == 1:
            kept = self._without_outliers()
            scores = self._score(self._level_starts, self._level_starts + self.counts)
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
        most_left_out = self.min_subjects - 1
        subjects = len(np.unique(self.subjects))
        yield most_left_out, max(math.isqrt(2 * subjects), self.min_subjects)
        for left_out in reversed(range(most_left_out // 2, self.min_subjects)):
            yield left_out, self.min_subjects

    def _without_outliers(self) -> NDArray[np.bool_]:
        """Mark the levels, but for a few readings at either end that lie far beyond all others.

        Such a reading may be real or an error. As a bound it would be generated again and again.
        """
        kept = np.ones(len(self.levels), dtype=bool)
        median = np.median(self.values)
        for sign, farthest_first in ((1, self.values[::-1]), (-1, self.values)):
            distances = sign * (farthest_first[: MOST_OUTLIERS + 1] - median)
            for outer, inner in pairwise(distances):
                if outer > OUTLIER_FACTOR * inner > 0:
                    kept &= sign * (self.levels - median) < outer
        return kept

    def _score(self, start: Integers, stop: Integers) -> Floats:
        """Return the normal score of the middle of each run of readings."""
        shares = (start + stop) / 2 / len(self.values)
        return np.asarray(torch.special.ndtri(torch.as_tensor(shares)).numpy())

    def _inner_levels(self, left_out: int) -> tuple[int, int]:
        """Return the lowest and the highest level that more than `left_out` subjects reach."""
        _, from_bottom = np.unique(self.subjects, return_index=True)
        _, from_top = np.unique(self.subjects[::-1], return_index=True)
        if len(from_bottom) < self.min_subjects:
            raise TooFewSubjectsError
        lowest = self.values[np.sort(from_bottom)[left_out]]
        highest = self.values[::-1][np.sort(from_top)[left_out]]
        first, last = np.searchsorted(self.levels, [lowest, highest])
        return int(first), int(last)

    def _group_means(self, first: int, last: int, size: int) -> Quantiles:
        """Average these levels in groups that do not overlap, each of at least `size` subjects."""
        if first >= last:
            return Quantiles(np.empty(0), np.empty(0))
        starts = self._level_starts[first : last + 1]
        stops = starts + self.counts[first : last + 1]
        scores = self._score(starts, stops)
        bins = np.searchsorted(np.linspace(scores[0], scores[-1], MOST_GROUPS), scores)
        ends_a_bin = np.diff(bins, append=MOST_GROUPS + 1) != 0
        borders = [int(starts[0])]
        for stop in stops[ends_a_bin]:
            if len(np.unique(self.subjects[borders[-1] : stop])) >= size:
                borders.append(int(stop))
        borders[-1] = int(stops[-1])  # What is left over joins the last group.
        means = [self._mean_over_subjects(slice(*group)) for group in pairwise(borders)]
        edges = np.array(borders, dtype=np.int64)
        return Quantiles(self._score(edges[:-1], edges[1:]), np.array(means))

    def _mean_over_subjects(self, group: slice) -> float:
        """Return a mean in which each subject counts once, however many readings are theirs."""
        values = self.values[group]
        subjects = self.subjects[group]
        _, subject, counts = np.unique(subjects, return_inverse=True, return_counts=True)
        lowest = values[0]
        return float(lowest + np.average(values - lowest, weights=1 / counts[subject]))

    def _with_tails(self, inner: Quantiles, first: int, last: int) -> Quantiles:
        """Add both tails. The upper one is the lower tail of the negated readings."""
        lower = self._lower_tail(inner, first)
        negated = Readings(-self.values[::-1], self.subjects[::-1], self.min_subjects)
        upper = negated._lower_tail(inner.mirrored(), len(self.levels) - 1 - last).mirrored()
        scores = np.concatenate([lower.scores, inner.scores, upper.scores])
        values = np.concatenate([lower.values, inner.values, upper.values])
        rising = (np.diff(scores, prepend=-np.inf) > 0) & (np.diff(values, prepend=-np.inf) > 0)
        return Quantiles(scores[rising], values[rising])

    def _lower_tail(self, inner: Quantiles, first: int) -> Quantiles:
        """Return the points below `inner`, whose lowest level is `first`.

        If that level is shared, as no rain or the lowest of a score is, the range ends there.
        Otherwise the slope goes on to where the lowest of so many readings would lie. It bends so
        as not to pass a natural limit.
        """
        if self.shared[first]:
            start = self._level_starts[[first]]
            return Quantiles(self._score(start, start + self.counts[first]), self.levels[[first]])
        score = inner.scores[0]
        value = inner.values[0]
        further_in = min(score + SLOPE_SPAN, inner.scores[-1])
        slope = (np.interp(further_in, *inner) - value) / (further_in - score)
        (lowest_score,) = self._score(np.array([0]), np.array([1]))
        scores = np.linspace(lowest_score, score, TAIL_POINTS, endpoint=False)
        fall = slope * (score - scores)
        limit = self._natural_limit(value)
        if limit is None:
            return Quantiles(scores, value - fall)
        return Quantiles(scores, limit + (value - limit) * np.exp(-fall / (value - limit)))

    def _natural_limit(self, value: float) -> float | None:
        """Return a limit below `value`: zero if hardly anyone passes it, or one that nobody does.

        The upper limits are negated, since an upper tail is found from the negated readings.
        """
        negative_subjects = np.unique(self.subjects[self.values < 0])
        if value > 0 and len(negative_subjects) < self.min_subjects:
            return 0.0
        for limit in UPPER_LIMITS:
            if -limit < value and -limit <= self.values.min():
                return -limit
        return None


def _merge_near_ties(values: Floats) -> Floats:
    """Give one value to readings that differ only by rounding error, as 0.3 - 0.2 and 0.1 do.

    Each group takes its commonest value. At either end, a near-tie would make the map's outer
    segment flat, and so send readings very far out in the model's units. So there, the larger
    errors of float32 count too. Such a group takes its innermost value, to which the rest are
    clipped before a fit.
    """
    levels, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) < 3:
        return values
    merged = levels.copy()
    magnitude = np.quantile(np.abs(levels), 0.75, method="lower")
    for group in _near_ties(levels, ROUNDING_ERROR * magnitude):
        if counts[group].sum() >= FEWEST_NEAR_TIES:
            merged[group] = levels[group][counts[group].argmax()]

    lower_quartile, upper_quartile = np.quantile(levels, [0.25, 0.75], method="nearest")
    for group in _near_ties(merged, ROUNDING_ERROR_AT_ENDS * (upper_quartile - lower_quartile)):
        if group.start == 0:
            merged[group] = merged[group].max()
        elif group.stop == len(merged):
            merged[group] = merged[group].min()
    return merged[positions]


def _near_ties(levels: Floats, tolerance: float) -> list[slice]:
    """Return the runs of sorted `levels` that rise by at most `tolerance` at a time.

    A run must be far from the levels beside it, unlike the dense part of a skewed distribution.
    """
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    borders = np.flatnonzero(gaps > tolerance)
    starts, stops = borders[:-1], borders[1:]
    widths = levels[stops - 1] - levels[starts]
    distances = np.minimum(gaps[starts], gaps[stops])
    is_near_tie = (widths > 0) & (ISOLATION * widths <= distances) & np.isfinite(distances)
    return [slice(*run) for run in zip(starts[is_near_tie], stops[is_near_tie], strict=True)]
