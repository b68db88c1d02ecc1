"""The cycles of a real series that deserve a clock are found here.

A slow series has power at every long period, and an oscillator that is driven by noise has a peak
of its own. Neither keeps time, and a generator's lags can imitate both. So a period is tested by
whether its sine and cosine improve a regression of a variable on its own past:

    z[t] = a . past[t] + b sin(2 pi t / period) + c cos(2 pi t / period) + e[t].

The likelihood ratio of that regression must be large, must stand out from those of the periods
beside it, and must come from one phase that the whole source shares. The section "Clocks" of
docs/adding.md gives the error rates, from benchmarks/drafts.py.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import find_peaks, lfilter

from causalmint.durations import DAY, YEAR
from causalmint.generators.causaltime.draft_rows import Floats, Rows
from causalmint.generators.causaltime.source import clock_times
from causalmint.tables.episodes import episode_lengths, minimum_group_size, subjects_of

Integers = NDArray[np.int64]
Complex = NDArray[np.complex128]

CALENDAR = {"day": DAY, "week": 7 * DAY, "year": YEAR}
SHORTEST_PERIOD = 3
FEWEST_CALENDAR_CYCLES = 2
FEWEST_CYCLES = 4
"""A period that is not the calendar's must fit so many times into the longest episode."""
MOST_FREE_CLOCKS = 3
P_VALUE = 0.002
"""This is shared among all the variables and periods that are searched."""
CALENDAR_SHARE = 0.01
FREE_SHARE = 0.03
"""A cycle of the calendar, and any other, must explain these shares of a variable's variance."""
INNOVATION_SHARE = 0.1
"""It is enough to explain this share of what the variable's past leaves open, as beside a trend."""
COHERENCE = 0.7
"""Where there are few parts, their phases must agree this well, on a scale from 0 to 1."""
HARMONICS = 25
"""So many multiples of a clock's frequency are taken to be the shape of its cycle."""

LAGS = 6
MEMORIES = (8, 32, 128, 512)
"""The past also holds moving averages over about so many steps, which a slow series needs."""
FEWEST_ROWS = 30
MOST_ROWS = 100_000
MOST_VARIABLES = 50
FEWEST_VARIABLES = 8
MOST_VALUES = 500_000
"""A long source has fewer of its variables searched, to keep near this number of values."""
LONGEST_SPAN = 500_000
"""Episodes that are spread over more steps than this are searched only for the calendar."""
OVERSAMPLING = 4


@dataclass(frozen=True)
class Cycle:
    """One variable follows this period, in steps."""

    period: float
    share: float
    """The share of the variable's variance that it explains."""


def draft_clocks(real: xr.Dataset, part: xr.Dataset) -> dict[str, float]:
    """Return the block `model.clocks` for a source, from the `part` that a generator may see."""
    step_seconds = real.attrs["step_seconds"]
    calendar = {}
    if step_seconds:
        calendar = {round(seconds / step_seconds, 6): name for name, seconds in CALENDAR.items()}
    x = part["x"].values
    times = clock_times(part).numpy()
    group_size = minimum_group_size(real)
    cycles, timing = _search(x, times, subjects_of(part), group_size, list(calendar))

    # Of a very long episode only the start was searched, which is too short for slow cycles.
    if episode_lengths(x).max() > timing.longest:
        block = math.ceil(4 * x.shape[1] / timing.longest)  # The second search is quicker.
        in_blocks = {period / block: period for period in calendar}
        means = _block_means(x, block)
        block_times = times[:, ::block] // block
        slow, _ = _search(means, block_times, subjects_of(part), group_size, list(in_blocks))
        for cycle in slow:
            period = in_blocks.get(cycle.period, round(cycle.period * block))
            if FEWEST_CYCLES * period > timing.longest:
                cycles.append(Cycle(period, cycle.share))
        timing = replace(timing, longest=x.shape[1])
    return _as_clocks(cycles, calendar, timing)


def _search(
    x: Floats, times: Integers, subjects: Integers, group_size: int, calendar: list[float]
) -> tuple[list[Cycle], "Timing"]:
    """Return the cycles of x(episode, time, variable), whose steps have times(episode, time)."""
    rows = Rows.of(x, MOST_ROWS)
    if group_size > 1:
        _, groups = np.unique(subjects[rows.episode], return_inverse=True)
    else:
        lengths = np.bincount(rows.episode)
        groups = 3 * rows.episode + 3 * rows.elapsed // lengths[rows.episode]
    times = times[rows.episode, rows.elapsed]
    timing = Timing(times - times.min(), groups, group_size, int(rows.elapsed.max()) + 1)

    affordable = np.clip(MOST_VALUES // len(times), FEWEST_VARIABLES, MOST_VARIABLES)
    variables = x.shape[2]
    columns = np.linspace(0, variables - 1, min(affordable, variables)).round().astype(int)
    cycles = []
    for column in columns:
        for scores in _scales(rows, column):
            regression = Regression.on_past(rows, scores, timing)
            found = _cycles_of(regression, calendar, P_VALUE / len(columns)) if regression else []
            if found:
                cycles += found
                break
    return cycles, timing


def _scales(rows: Rows, column: int) -> Iterator[Floats]:
    """Yield a variable's normal scores, and then its own scale if that is much different.

    Normal scores tame heavy tails, but they also flatten pulses and bend a trend.
    """
    normal = rows.normal_scores(column)
    yield normal
    standard = rows.standard_scores(column)
    if np.nansum((standard - normal) ** 2) > 0.03 * np.nansum(normal**2):
        yield standard


def _block_means(x: Floats, size: int) -> Floats:
    """Return the means of x(episode, time, variable) over whole blocks of so many steps."""
    episodes, steps, variables = x.shape
    blocks = x[:, : steps - steps % size].reshape(episodes, -1, size, variables)
    has_value = np.isfinite(blocks)
    counts = has_value.sum(axis=2)
    return np.asarray(blocks.sum(axis=2, where=has_value) / np.where(counts > 0, counts, np.nan))


@dataclass(frozen=True)
class Timing:
    """This says when each row of a source was recorded, and in which part of the source."""

    times: Integers
    """The steps since the source's first."""
    groups: Integers
    """The parts that must share a phase: subjects, or thirds of each episode if those are few."""
    group_size: int
    """The fewest subjects on which a released value may rest."""
    longest: int
    """The length of the longest episode. Frequencies less than 1 / longest apart blur together."""

    @property
    def span(self) -> int:
        """The number of steps from the first row to the last."""
        return int(self.times.max()) + 1

    def waves(self, frequencies: Floats) -> tuple[Floats, Floats]:
        """Return the cosine and the sine at each of these frequencies, as (row, frequency)."""
        turns = frequencies[:, None] * self.times
        angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32).T  # It is far quicker.
        return np.cos(angles).astype(np.float64), np.sin(angles).astype(np.float64)

    def is_multiple(self, frequencies: Floats, period: float) -> NDArray[np.bool_]:
        """Say which frequencies are that of `period` or a harmonic, as steps would alias it."""
        multiples = np.arange(1, HARMONICS + 1) / period
        aliased = np.abs(multiples - multiples.round())
        return np.asarray(np.abs(frequencies[:, None] - aliased).min(axis=1) < 1 / self.longest)


@dataclass(frozen=True)
class Regression:
    """This is one variable's regression on its own past, and on any cycles that are known."""

    timing: Timing
    values: Floats
    """The scores, less their mean and the known cycles."""
    basis: Floats
    """An orthonormal basis of the regressors, (row, regressor)."""
    residuals: Floats

    @classmethod
    def on_past(cls, rows: Rows, scores: Floats, timing: Timing) -> Self | None:
        """Return the regression of scores(row), or None if they are too few or never change."""
        lags = int(np.clip(timing.longest // 15, 2, LAGS))
        is_target = np.isfinite(scores) & (rows.elapsed >= lags)
        values = scores[is_target]
        if len(values) < FEWEST_ROWS or not np.ptp(values):
            return None
        filled = rows.filled(scores)
        past = [np.roll(filled, lag) for lag in range(1, lags + 1)]
        for memory in MEMORIES:
            if 8 * memory <= timing.longest:
                past.append(lfilter([0, 1 / memory], [1, 1 / memory - 1], filled))
        basis = _orthonormal(np.column_stack([np.ones(len(scores)), *past])[is_target])
        own_timing = replace(timing, times=timing.times[is_target], groups=timing.groups[is_target])
        return cls(own_timing, values - values.mean(), basis, _less(basis, values))

    def given(self, period: float) -> "Regression":
        """Return this regression with one more cycle among the regressors."""
        pair = np.hstack(self.timing.waves(np.array([1 / period])))
        basis = np.hstack([self.basis, _orthonormal(_less(self.basis, pair))])
        values = _less(_orthonormal(pair), self.values)
        return Regression(self.timing, values, basis, _less(basis, self.residuals))

    def likelihood_ratios(self, frequencies: Floats) -> Floats:
        """Return twice the log likelihood ratio of a cycle at each frequency.

        Without a cycle it is chi-squared with two degrees of freedom. By the theorem of Frisch and
        Waugh, the residuals are regressed on what the regressors leave of the cosine and the sine.
        """
        cos, sin = (_less(self.basis, wave) for wave in self.timing.waves(frequencies))
        floor = 1e-9 * len(cos)
        cos_norm = (cos**2).sum(axis=0) + floor
        sin -= cos * ((cos * sin).sum(axis=0) / cos_norm)
        sin_norm = (sin**2).sum(axis=0) + floor
        explained = (self.residuals @ cos) ** 2 / cos_norm + (self.residuals @ sin) ** 2 / sin_norm
        total = self.residuals @ self.residuals + floor
        rows, regressors = self.basis.shape
        return np.asarray(-(rows - regressors - 2) * np.log1p(-(explained / total).clip(max=0.999)))

    def amplitudes(self, period: float, series: Floats) -> Complex:
        """Return each group's Fourier coefficient at a period, of the values or the residuals."""
        cos, sin = self.timing.waves(np.array([1 / period]))
        real = np.bincount(self.timing.groups, series * cos.ravel())
        imaginary = np.bincount(self.timing.groups, series * sin.ravel())
        return np.asarray(real + 1j * imaginary)[np.bincount(self.timing.groups) > 0]

    def share(self, period: float) -> float:
        """Return the share of the values' variance that a sinusoid of this period explains."""
        power = abs(self.amplitudes(period, self.values).sum()) ** 2
        return float(2 * power / (len(self.values) * (self.values @ self.values)))


def _cycles_of(regression: Regression, calendar: list[float], p_value: float) -> list[Cycle]:
    """Return one variable's cycles. Each is taken out before the next is looked for."""
    timing = regression.timing
    covered = min(timing.span, len(timing.times))
    calendar = [
        period
        for period in calendar
        if SHORTEST_PERIOD <= period <= covered / FEWEST_CALENDAR_CYCLES
    ]
    variance = regression.values.var()
    cycles: list[Cycle] = []
    while len(cycles) < MOST_FREE_CLOCKS + len(calendar):
        known = [cycle.period for cycle in cycles]
        free = _peak_periods(regression, known, calendar, p_value)
        expected = [*calendar, *_longer_periods(known, calendar, timing)]
        left = regression.values.var() / variance
        passed = []
        for period in dict.fromkeys([*expected, *free]):
            if period in known:
                continue
            share = left * regression.share(period)
            least_share = CALENDAR_SHARE if period in calendar else FREE_SHARE
            periods_searched = 1 if period in expected else timing.span
            if _keeps_time(regression, period, share, least_share, p_value / periods_searched):
                passed.append(Cycle(period, share))
        if not passed:
            break
        strongest = max(cycle.share for cycle in passed)
        strong = [cycle for cycle in passed if cycle.share >= strongest / 2]
        cycles.append(max(strong, key=lambda cycle: cycle.period))
        regression = regression.given(cycles[-1].period)
    return cycles


def _longer_periods(known: list[float], calendar: list[float], timing: Timing) -> list[float]:
    """Return the periods of which a known one could be the second or third harmonic."""
    longer = [round(number * period, 6) for period in known for number in (2, 3)]
    return [
        period
        for period in longer
        if FEWEST_CYCLES * period <= timing.longest
        and all(abs(1 / period - 1 / other) > 1 / timing.longest for other in (*known, *calendar))
    ]


def _peak_periods(
    regression: Regression, known: list[float], calendar: list[float], p_value: float
) -> list[float]:
    """Return the periods that are worth a test, from the periodograms of values and residuals.

    The residuals show a cycle that slow changes would drown. The values show one that is so
    regular that the past predicts it. A train of pulses has many peaks of one height, of which the
    slowest is wanted.
    """
    timing = regression.timing
    if timing.span > LONGEST_SPAN:
        return []
    size = fft.next_fast_len(OVERSAMPLING * timing.span, real=True)
    frequencies = fft.rfftfreq(size)
    found = set()
    for series in (regression.values, regression.residuals):
        power = np.abs(fft.rfft(np.bincount(timing.times, series), size)) ** 2
        peaks, _ = find_peaks(power, height=FREE_SHARE / 8 * len(series) * (series @ series))
        is_allowed = frequencies[peaks] >= FEWEST_CYCLES / timing.longest
        is_allowed &= frequencies[peaks] <= 1 / SHORTEST_PERIOD + 1 / size
        for period in known:
            is_allowed &= ~timing.is_multiple(frequencies[peaks], period)
        peaks = peaks[is_allowed]
        if len(peaks):
            found.add(peaks[power[peaks].argmax()])
            found.add(peaks[power[peaks] >= power[peaks].max() / 2].min())
    peak_frequencies = frequencies[sorted(found)]
    is_promising = regression.likelihood_ratios(peak_frequencies) > -2 * math.log(p_value)
    return [_simplest_period(regression, each, calendar) for each in peak_frequencies[is_promising]]


def _simplest_period(regression: Regression, frequency: float, calendar: list[float]) -> float:
    """Return the period near a peak: the calendar's, or else the roundest that fits as well."""
    spacing = 1 / (OVERSAMPLING * regression.timing.span)
    for _ in range(2):
        nearby = frequency + spacing * np.arange(-3, 4) / 3
        frequency = nearby[regression.likelihood_ratios(nearby).argmax()]
        spacing /= 6
    best = max(float(1 / frequency), SHORTEST_PERIOD)
    near = [each for each in calendar if abs(1 / each - frequency) < 1 / regression.timing.span]
    periods = [*near, *(round(best, decimals) for decimals in range(7))]
    ratios = regression.likelihood_ratios(1 / np.array(periods))
    fits_as_well = ratios >= min(ratios.max() - 6, 0.95 * ratios.max())
    return periods[int(fits_as_well.argmax())]


def _keeps_time(
    regression: Regression, period: float, share: float, least_share: float, p_value: float
) -> bool:
    """Say whether a variable follows a clock of this period, which explains `share` of it."""
    timing = regression.timing
    threshold = -2 * math.log(p_value)
    (ratio,) = regression.likelihood_ratios(np.array([1 / period]))
    innovation_share = -math.expm1(-ratio / len(timing.times))
    if ratio < threshold or (share < least_share and innovation_share < INNOVATION_SHARE):
        return False

    # Whatever the regression lacks raises the ratio at the neighbouring frequencies too.
    offsets = np.arange(1.5, 9) / timing.longest
    neighbours = 1 / period + np.concatenate([offsets, -offsets])
    neighbours = neighbours[(neighbours > 0.3 / period) & (neighbours < 0.5)]
    if len(neighbours):
        beside = regression.given(period).likelihood_ratios(neighbours)
        if ratio < threshold * np.median(beside) / 2:
            return False

    # Rayleigh's statistic is about the number of groups that share the phase. It cannot exceed the
    # number that have the cycle, so no clock rests on a few people.
    for series in (regression.values, regression.residuals):
        amplitudes = regression.amplitudes(period, series)
        in_phase = abs(amplitudes.sum()) ** 2 / (np.abs(amplitudes) ** 2).sum()
        if in_phase >= max(min(COHERENCE * len(amplitudes), threshold / 2), timing.group_size):
            return True
    return False


def _as_clocks(cycles: list[Cycle], calendar: dict[float, str], timing: Timing) -> dict[str, float]:
    """Name the calendar's cycles, and the strongest others that repeat no stronger one."""
    periods = [period for period in calendar if any(cycle.period == period for cycle in cycles)]
    clocks = {calendar[period]: period for period in periods}
    free: list[float] = []
    for cycle in sorted(cycles, key=lambda cycle: -cycle.share):
        stronger = [other for other in cycles if other.share > cycle.share]
        clocked = [other.period for other in stronger if other.period in (*periods, *free)]
        frequency = np.array([1 / cycle.period])
        is_harmonic = any(timing.is_multiple(frequency, period).any() for period in clocked)
        is_taken = any(abs(1 / each - frequency) < 1 / timing.longest for each in (*periods, *free))
        if not (is_harmonic or is_taken) and len(free) < MOST_FREE_CLOCKS:
            free.append(cycle.period)
    for number, period in enumerate(sorted(free), start=1):
        clocks[f"cycle_{number}" if len(free) > 1 else "cycle"] = period
    return {
        name: int(period) if period % 1 == 0 else float(period) for name, period in clocks.items()
    }


def _orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis of the space that the columns span."""
    variances, directions = np.linalg.eigh(columns.T @ columns)
    is_spanned = variances > 1e-10 * len(columns)
    return np.asarray(columns @ (directions[:, is_spanned] / np.sqrt(variances[is_spanned])))


def _less(basis: Floats, values: Floats) -> Floats:
    """Return what an orthonormal basis leaves unexplained of the values."""
    return np.asarray(values - basis @ (basis.T @ values))
