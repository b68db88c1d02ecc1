"""A table's times are read here as numbers, and placed on a regular grid of steps.

`read_times` gives each row a time, and `grid_by_time` a step. `grid_by_order` serves tables that
have no time. All arrays have a value for each row, unless they say otherwise. Two of them group
the rows: `episode` numbers the separate recordings, and `series` numbers the sequences of times,
of which an episode in long form has one for each entity.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from causalmint.durations import DAY, MONTH, WORKING_DAY, describe_duration
from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import (
    Floats,
    Note,
    as_text,
    describe_cell,
    refuse,
    refuse_rows,
    setting_name,
)
from causalmint.tables.questions import AmbiguousInput, Options, Question
from causalmint.tables.time_formats import (
    ISO,
    SEXAGESIMAL,
    UNITS,
    find_format,
    parse_times,
    seconds_of,
    with_offsets,
)

Codes = NDArray[np.int64]
"""This gives each row a whole number from 0, such as that of its episode."""

UTC_OFFSET = r"(\d:\d\d[\d:.,]*|T\d{4,6}) ?(?:Z|UTC|GMT|[+-]\d[\d:]*)$"
"""This finds a time of day with an offset, such as "13:00+01:00", and captures the time."""

EACH_ROW = "row"
"""With this as the step, each distinct time is one step, however far apart the times are."""
WORKING_DAYS = "1B"
CALENDAR_STEP = re.compile(r"([1-9]\d*)? ?(M[SE]?|mo|months?|Q[SE]?|quarters?|Y[SE]?|y|years?)")
"""This captures the count and the unit of a step of whole months, such as "1MS" or "2 years"."""
MONTHS_IN = {"m": 1, "q": 3, "y": 12}
"""This gives the months in a unit of the calendar, by its initial."""
ROUND_STEPS = {
    **{f"{count}ms": count / 1000 for count in (1, 2, 5, 10, 20, 50, 100, 200, 500)},
    **{f"{count}s": count for count in (1, 2, 5, 10, 15, 30)},
    **{f"{count}min": 60 * count for count in (1, 2, 5, 10, 15, 30)},
    **{f"{count}h": 3600 * count for count in (1, 2, 3, 4, 6, 12)},
    **{f"{count}D": DAY * count for count in (1, 2, 7, 14)},
    **{"1MS": MONTH, "1QS": 3 * MONTH, "1YS": 12 * MONTH},
}
"""These are the steps that can be suggested, with their lengths in seconds."""

MOST_JITTER = 0.25
"""An interval may miss the grid by this share of a step, as months and late loggers do."""
NEGLIGIBLE_JITTER = 1e-3
"""A miss by less than this share of a step is not mentioned."""
BIN_TOLERANCE = 1e-6
"""A time that rounding has put this share of a step before a bin still belongs to that bin."""


@dataclass(frozen=True)
class Times:
    """This holds the time of each row."""

    values: Floats
    """Seconds since 1970 for dates, seconds for elapsed time, or the column's own numbers."""
    kind: Literal["dates", "elapsed", "numbers"]
    column: pd.Series
    """The times as they were written, for messages."""
    local: Floats
    """The times as local clocks showed them, whose days and months may not be those of UTC."""


@dataclass(frozen=True)
class Grid:
    """This says where the rows of a table lie in time."""

    steps: Codes
    """The step of each row, within its episode."""
    step_seconds: float | None
    """The length of a step, if the times have a unit."""
    origins: Floats
    """For each episode, the time of its step 0, in steps since 1970. It is 0 without dates."""


class IrregularTimes(AmbiguousInput):
    """The times lie on no grid, so they need bins."""


# Reading times


def read_times(cells: pd.DataFrame, source: SeriesSource, series: Codes) -> Times:
    """Read the time of each row, in the source's format and time zone, or refuse a bad one."""
    column = time_column(cells, source)
    if column.dtype.kind not in "Mm":
        return _read_text(as_text(column), source, series)
    refuse(column, column.isna(), "is not a time", "Fill it in, or remove the row.")
    if column.dtype.kind == "m":
        seconds = column.dt.total_seconds().to_numpy()
        return Times(seconds, "elapsed", column, seconds)
    local = seconds_of(column.dt.tz_localize(None))
    utc = seconds_of(column) if column.dt.tz else _to_utc(local, source.timezone, series, column)
    return Times(utc, "dates", column, local)


def time_column(cells: pd.DataFrame, source: SeriesSource) -> pd.Series:
    """Return the source's column of times, or its several columns with spaces between them."""
    first, *others = source.time_columns
    column = cells[first]
    for name in others:
        column = as_text(column) + " " + as_text(cells[name])
    return column.rename(" ".join(source.time_columns))


def changes_in_series(values: Floats, series: Codes) -> Floats:
    """Return each row's change from the one before it in its series, or 0 where there is none."""
    return np.asarray(pd.Series(values).groupby(series).diff().fillna(0))


def refuse_midnight(seconds: Floats, series: Codes, text: pd.Series) -> None:
    """Refuse times of day that run one way, except for a jump of most of a day at midnight."""
    changes = changes_in_series(seconds, series)
    is_rising = (changes > 0).sum() >= (changes < 0).sum()
    jumps = changes < 0 if is_rising else changes > 0
    are_long = abs(changes[jumps]) > DAY / 2
    if jumps.any() and are_long.all() and seconds.max() <= DAY:
        answers: dict[str, Options] = {
            "the rows are even steps": {"order": "oldest-first" if is_rising else "newest-first"},
            "it is elapsed time, and the rows are out of order": {"time_format": "elapsed"},
        }
        raise AmbiguousInput(
            Question(describe_cell(text, jumps, "passes midnight, and has no date"), answers)
        )


def _read_text(text: pd.Series, source: SeriesSource, series: Codes) -> Times:
    form = source.time_format or find_format(text)
    values = parse_times(text, form, source.decimal or ".")
    shown = "2024-01-31 13:00" if form == ISO else form
    advice = f"Correct it, or give the form with {setting_name('time_format')}."
    refuse_rows(text, np.isnan(values), f"is not a time in the form {shown}", advice)
    if form in SEXAGESIMAL and not source.time_format:
        refuse_midnight(values, series, text)
    if form in ("number", "age"):
        return Times(values, "numbers", text, values)
    if form in SEXAGESIMAL or form in UNITS:
        return Times(values, "elapsed", text, values)
    if form == "unix":
        return Times(values, "dates", text, values)

    ends_in_letter = text.iloc[0][-1:].isalpha()
    has_zone_names = (form == ISO or "%z" in form) and ends_in_letter
    zoned = with_offsets(text) if has_zone_names else text
    if not _has_offsets(zoned):
        return Times(_to_utc(values, source.timezone, series, text), "dates", text, values)
    without_offsets = zoned.str.replace(UTC_OFFSET, r"\1", regex=True)
    form_without_offset = re.sub(" ?%[zZ]", "", form)
    local = parse_times(without_offsets, form_without_offset)
    return Times(values, "dates", text, np.where(np.isnan(local), values, local))


def _has_offsets(text: pd.Series) -> bool:
    """Say whether the times have offsets from UTC. All or none must."""
    lengths = pc.min_max(pc.binary_length(pa.array(text)))
    if lengths["min"] == lengths["max"]:  # An offset would make a time longer, so a few will do.
        text = text.head(1000)
    has_offset = text.str.count(UTC_OFFSET) > 0
    first_has_offset = bool(has_offset.iloc[0])
    problem = f"has {'no' if first_has_offset else 'a'} UTC offset, unlike the first time"
    refuse(text, has_offset != first_has_offset, problem, "Give all the times an offset, or none.")
    return first_has_offset


def _to_utc(seconds: Floats, zone: str | None, series: Codes, column: pd.Series) -> Floats:
    """Convert local times. When the clocks go back, the rows' order tells the two hours apart."""
    if not zone:
        return seconds
    dates = pd.Series(np.round(seconds * 1e6).astype("datetime64[us]"))
    is_repeat = pd.DataFrame({"series": series, "date": dates}).duplicated().to_numpy()

    def convert(is_summer: NDArray[np.bool_]) -> Floats:
        return seconds_of(dates.dt.tz_localize(zone, ambiguous=is_summer, nonexistent="NaT"))

    try:
        if_oldest_first = convert(is_summer=~is_repeat)
        if_newest_first = convert(is_summer=is_repeat)
    except (KeyError, ValueError):
        raise CausalmintError(
            f'There is no time zone "{zone}". {setting_name("timezone")} is such as Europe/Paris.'
        ) from None
    refuse(column, np.isnan(if_oldest_first), f"does not exist in {zone}", "Check the time zone.")
    is_ambiguous = if_oldest_first != if_newest_first
    is_affected = np.isin(series, series[is_ambiguous])
    if (changes_in_series(if_newest_first, series)[is_affected] <= 0).all():
        return if_newest_first
    if (changes_in_series(if_oldest_first, series)[is_affected] < 0).any():
        problem = "comes twice when the clocks go back, and the rows are not in order"
        advice = "Sort the rows, or give the times with their UTC offset."
        refuse(column, is_ambiguous, problem, advice)
    return if_oldest_first


# The grid of steps


def grid_by_order(episode: Codes, series: Codes, step: str | float | None) -> Grid:
    """Take each row as the next step of its series. `step` may give the length of one."""
    seconds = parse_step(step, "elapsed") if step and step != EACH_ROW else None
    steps = pd.Series(series).groupby(series).cumcount().to_numpy()
    return Grid(steps, seconds, np.zeros(episode.max() + 1))


def grid_by_time(times: Times, episode: Codes, step: str | float | None, note: Note) -> Grid:
    """Put the rows in bins of one `step` or, without one, on the grid that their times lie on.

    Raises:
        IrregularTimes: If there is no `step`, and the times lie on no grid.
    """
    starts = _minimum_by_episode(times.values, episode)
    if step == EACH_ROW:
        ranks = pd.Series(times.values).groupby(episode).rank("dense").to_numpy(np.int64)
        return Grid(ranks - 1, None, np.zeros(len(starts)))
    if not step:
        steps, size = _regular_steps(times, episode, note)
        origins = starts / size
    elif times.kind == "dates" and (step == WORKING_DAYS or CALENDAR_STEP.fullmatch(str(step))):
        size = parse_step(step, times.kind)
        bins = _calendar_bins(times.local, size)
        origins = _minimum_by_episode(bins, episode)
        steps = bins - origins[episode]
    else:
        size = parse_step(step, times.kind)
        # Bins follow the clock, as 13:00 to 14:00, or count from zero on a clock of elapsed time.
        starts = np.floor(starts / size + BIN_TOLERANCE) * size
        steps = np.floor((times.values - starts[episode]) / size + BIN_TOLERANCE)
        origins = starts / size
    _refuse_outlying_times(times, episode, steps)
    _refuse_sparse_grid(times, episode, steps)
    if times.kind != "dates":
        origins = np.zeros(len(starts))
    step_seconds = None if times.kind == "numbers" else size
    return Grid(steps.astype(np.int64), step_seconds, origins)


def parse_step(step: str | float, kind: str) -> float:
    """Return a step's length: in seconds, or in the unit of times whose `kind` is "numbers"."""
    text = str(step)
    calendar = CALENDAR_STEP.fullmatch(text)
    size = 0.0
    with suppress(ValueError):
        if kind == "numbers":
            size = float(step)
        elif calendar:
            count, unit = calendar.groups(default="1")
            size = int(count) * MONTHS_IN[unit[:1].lower()] * MONTH
        elif step == WORKING_DAYS:
            size = WORKING_DAY
        elif text[-1].isalpha():  # pandas would take a bare number for nanoseconds.
            size = pd.Timedelta(re.sub("d$", "D", text)).total_seconds()
    if not 0 < size < np.inf:
        example = "a number, as the times are" if kind == "numbers" else "such as 15min, 1D or 1MS"
        raise CausalmintError(
            f'"{step}" is not a step. {setting_name("step")} should be {example}.'
        )
    return size


def describe_step(size: float, kind: str) -> str:
    """Return a step's length in words, for times of this `kind`."""
    return f"{size:g}" if kind == "numbers" else describe_duration(size)


def choose_step(times: Times, series: Codes) -> str | float:
    """Return the round step whose ratio to the usual interval within a series is nearest to 1."""
    usual = usual_interval(times, series)
    if times.kind == "numbers":
        return float(f"{usual:.2g}")
    return min(ROUND_STEPS, key=lambda name: abs(np.log(ROUND_STEPS[name] / usual)))


def usual_interval(times: Times, series: Codes) -> float:
    """Return the median interval within a series or, where none has two times, between any."""
    for groups in (series, np.zeros_like(series)):
        _, intervals = _intervals(times, groups)
        if intervals.any():
            return float(np.median(intervals[intervals > 0]))
    return 1.0


def sort_order(times: Times, groups: Codes) -> Codes:
    """Return the positions of the rows, sorted by group and then by time."""
    is_later = times.values[1:] >= times.values[:-1]
    is_same_group = groups[1:] == groups[:-1]
    if np.where(is_same_group, is_later, groups[1:] > groups[:-1]).all():
        return np.arange(len(groups))  # Most tables need no sorting.
    order = np.argsort(times.values, kind="stable")
    if not groups.any():
        return order
    return order[np.argsort(groups[order], kind="stable")]


def days_of(seconds: Floats) -> np.ndarray:
    """Return the day on which each time falls, given its seconds since 1970."""
    return (seconds // DAY).astype("datetime64[D]")


def _intervals(times: Times, groups: Codes) -> tuple[Codes, Floats]:
    """Return the rows in order of group and time, and the interval before each, or 0 at a start."""
    order = sort_order(times, groups)
    intervals = times.values[order]
    intervals[1:] -= intervals[:-1]
    ends = np.bincount(groups).cumsum()
    starts = [0, *ends[ends < len(order)]]
    intervals[starts] = 0
    return order, intervals


def _regular_steps(times: Times, episode: Codes, note: Note) -> tuple[Floats, float]:
    """Return each row's step, and a step's length. Every interval must be near whole steps."""
    order, before = _intervals(times, episode)
    intervals = before[before > 0]
    if not len(intervals):
        return np.zeros(len(episode)), 1.0
    size, jitter = _fit_step(intervals, times.kind)
    worst = jitter.max()
    shown = describe_step(size, times.kind)
    if worst > MOST_JITTER:
        worst_row = order[before > 0][jitter.argmax()]
        wrong = np.arange(len(episode)) == worst_row
        finding = describe_cell(times.column, wrong, f"is off the grid of {shown} of the others")
        raise IrregularTimes(
            Question(finding, {"bins will do": {"step": choose_step(times, episode)}})
        )
    if worst > NEGLIGIBLE_JITTER and size < MONTH * 0.99:  # Months are known to differ.
        note(
            f"Intervals differ from whole steps of {shown} by up to {worst:.0%} of a step. "
            "Each row is binned to its nearest step."
        )
    steps = np.empty(len(episode))
    whole_steps = np.rint(before / size, out=before)  # Working in place saves memory.
    steps[order] = whole_steps.cumsum(out=whole_steps)
    if episode.any():
        steps -= _minimum_by_episode(steps, episode)[episode]
    return steps, size


def _fit_step(intervals: Floats, kind: str) -> tuple[float, Floats]:
    """Return the step that fits best, and the share of it by which each interval misses the grid.

    The candidates are the commonest interval, and the mean of those near the median.
    """
    lengths, counts = np.unique(intervals.round(6), return_counts=True)
    commonest = lengths[counts.argmax()]
    median = np.quantile(intervals, 0.5, method="lower")
    mean = intervals[abs(intervals / median - 1) < MOST_JITTER].mean()
    sizes = [_round_step(size, kind) for size in (commonest, mean) if size > 0]
    jitter = {}
    for size in dict.fromkeys(sizes):
        jitter[size] = abs(intervals / size - (intervals / size).round().clip(min=1))
    best = min(jitter, key=lambda size: round(jitter[size].mean(), 4))
    return best, jitter[best]


def _round_step(size: float, kind: str) -> float:
    """Return the whole months or the round step that a length is close to, or else itself."""
    if kind != "numbers":
        whole_months = round(size / MONTH) * MONTH
        if size > 27 * DAY and abs(size / whole_months - 1) < 0.02:
            is_whole_weeks = size % (7 * DAY) == 0
            return size if is_whole_weeks else whole_months
        for known in ROUND_STEPS.values():
            if abs(size / known - 1) < 0.005:
                return float(known)
    return float(f"{size:.6g}")


def _calendar_bins(seconds: Floats, size: float) -> Floats:
    """Return each time's working day or bin of months, since 1970. A weekend joins its Monday."""
    if size == WORKING_DAY:
        # NumPy counts otherwise from a later day to an earlier one, so both start from 1900.
        since_1900 = np.busday_count("1900", days_of(seconds))
        return np.asarray(since_1900 - np.busday_count("1900", "1970"), np.float64)
    months = days_of(seconds).astype("datetime64[M]").astype(np.float64)
    return months // round(size / MONTH)


def _minimum_by_episode(values: Floats, episode: Codes) -> Floats:
    minimum = np.full(episode.max() + 1, np.inf)
    np.minimum.at(minimum, episode, values)
    return minimum


def _refuse_outlying_times(times: Times, episode: Codes, steps: Floats) -> None:
    """Refuse a few rows beyond a gap that is far longer than the rest of their episode."""
    if steps.max() <= limits.OUTLIER_STEPS:
        return
    if not episode.any() and steps.max() < len(steps) and np.bincount(steps.astype(int)).all():
        return  # No step is absent.
    by_episode = pd.Series(steps).groupby(episode)
    low = by_episode.transform("quantile", 0.01, "nearest").to_numpy()
    high = by_episode.transform("quantile", 0.99, "nearest").to_numpy()
    beyond = np.maximum(low - steps, steps - high)
    is_outlier = beyond > np.maximum(limits.OUTLIER_STEPS, limits.OUTLIER_SPANS * (high - low))
    problem = (
        f"lies {beyond.max():,.0f} steps from the rest of its series, and the limit is "
        f"{limits.OUTLIER_SPANS} times their span"
    )
    refuse_rows(times.column, is_outlier, problem, "Correct the time.")


def _refuse_sparse_grid(times: Times, episode: Codes, steps: Floats) -> None:
    """Refuse a grid with far more steps than rows, and name the time that lies furthest out."""
    longest = int(steps.max()) + 1
    if longest <= limits.STEPS_PER_ROW * len(steps):
        return
    middle = pd.Series(times.values).groupby(episode).transform("median")
    distance = np.abs(times.values - middle)
    refuse(
        times.column,
        distance == distance.max(),
        f"stretches {len(steps):,} rows over {longest:,} steps, and the limit is "
        f"{limits.STEPS_PER_ROW} steps for each row",
        f"Correct the time, leave out its line with {setting_name('skip')}, or give a longer "
        f"{setting_name('step')}.",
    )
