"""From times to the steps of a regular grid.

A table's times as numbers: seconds since 1970, elapsed seconds, or the column's own unit.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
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
from causalmint.tables.cells import Floats, Note, as_text, describe, refuse, refuse_rows, setting
from causalmint.tables.doubts import Doubts, Options, Question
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

UTC_OFFSET = r"(\d:\d\d[\d:.,]*|T\d{4,6}) ?(?:Z|UTC|GMT|[+-]\d[\d:]*)$"


@dataclass(frozen=True)
class Times:
    """The time of each row."""

    values: Floats
    kind: Literal["dates", "elapsed", "numbers"]
    column: pd.Series
    """As written, for messages."""
    local: Floats
    """As the clocks on the spot showed them, whose days and months may not be those of UTC."""


def time_column(cells: pd.DataFrame, source: SeriesSource) -> pd.Series:
    """Return the column of times, or several joined by a space."""
    first, *others = (cells[name] for name in source.time_columns)
    column = reduce(lambda left, right: as_text(left) + " " + as_text(right), others, first)
    return column.rename(" ".join(source.time_columns))


def read_times(cells: pd.DataFrame, source: SeriesSource, series: Codes) -> Times:
    """Read the times. `series` numbers the runs of rows that each have their own sequence."""
    column = time_column(cells, source)
    if column.dtype.kind not in "Mm":
        return _from_text(as_text(column), source, series)
    refuse(column, column.isna(), "is not a time", "Fill it in, or remove the row.")
    if column.dtype.kind == "m":
        seconds = column.dt.total_seconds().to_numpy()
        return Times(seconds, "elapsed", column, seconds)
    local = seconds_of(column.dt.tz_localize(None))
    utc = seconds_of(column) if column.dt.tz else _localised(local, source.timezone, series, column)
    return Times(utc, "dates", column, local)


def _from_text(text: pd.Series, source: SeriesSource, series: Codes) -> Times:
    form = source.time_format or find_format(text)
    values = parse_times(text, form, source.decimal or ".")
    refuse_rows(
        text,
        np.isnan(values),
        f"is not a time in the form {'2024-01-31 13:00' if form == ISO else form}",
        f"Correct it, or give the form with {setting('time_format')}.",
    )
    if form in SEXAGESIMAL and not source.time_format:
        refuse_midnight(values, series, text)
    if form in ("number", "age"):
        return Times(values, "numbers", text, values)
    if form in SEXAGESIMAL or form in UNITS:
        return Times(values, "elapsed", text, values)
    if form == "unix":
        return Times(values, "dates", text, values)
    has_zone_names = (form == ISO or "%z" in form) and text.iloc[0][-1].isalpha()
    zoned = with_offsets(text) if has_zone_names else text
    if not _has_offsets(zoned):
        return Times(_localised(values, source.timezone, series, text), "dates", text, values)
    without_offsets = zoned.str.replace(UTC_OFFSET, r"\1", regex=True)
    local = parse_times(without_offsets, re.sub(" ?%[zZ]", "", form))
    return Times(values, "dates", text, np.where(np.isnan(local), values, local))


def moves(values: Floats, series: Codes) -> Floats:
    """Return each row's change from the one before it in its series, or 0 where there is none."""
    return np.asarray(pd.Series(values).groupby(series).diff().fillna(0))


def refuse_midnight(seconds: Floats, series: Codes, text: pd.Series) -> None:
    """Refuse times of day that run one way, but for a leap of most of a day."""
    changes = moves(seconds, series)
    rises = (changes > 0).sum() >= (changes < 0).sum()
    leaps = changes < 0 if rises else changes > 0
    if leaps.any() and seconds.max() <= DAY and (abs(changes[leaps]) > DAY / 2).all():
        answers: dict[str, Options] = {
            "the rows are even steps": {"order": "oldest-first" if rises else "newest-first"},
            "it is elapsed time, and the rows are out of order": {"time_format": "elapsed"},
        }
        raise Doubts(Question(describe(text, leaps, "passes midnight, and has no date"), answers))


def _has_offsets(text: pd.Series) -> bool:
    """Say whether the times have offsets from UTC. All or none must."""
    if len(set(pc.min_max(pc.binary_length(pa.array(text))).values())) == 1:
        text = text.iloc[:1000]  # an offset would make a time longer
    has_offset = text.str.count(UTC_OFFSET) > 0
    refuse(
        text,
        has_offset != has_offset.iloc[0],
        f"has {'no' if has_offset.iloc[0] else 'a'} UTC offset, unlike the first time",
        "Give all the times an offset, or none.",
    )
    return bool(has_offset.iloc[0])


def _localised(seconds: Floats, zone: str | None, series: Codes, column: pd.Series) -> Floats:
    """Convert local times. When the clocks go back, the rows' order tells the two hours apart."""
    if not zone:
        return seconds
    dates = pd.Series(np.round(seconds * 1e6).astype("datetime64[us]"))
    is_first_pass = ~pd.DataFrame({"series": series, "date": dates}).duplicated().to_numpy()
    try:
        forwards, backwards = (
            seconds_of(dates.dt.tz_localize(zone, ambiguous=is_summer, nonexistent="NaT"))
            for is_summer in (is_first_pass, ~is_first_pass)
        )
    except (KeyError, ValueError):
        raise CausalmintError(
            f'There is no time zone "{zone}". {setting("timezone")} is such as Europe/Paris.'
        ) from None
    refuse(column, np.isnan(forwards), f"does not exist in {zone}", "Check the time zone.")
    is_doubtful = forwards != backwards
    is_affected = np.isin(series, series[is_doubtful])
    if not (moves(backwards, series)[is_affected] > 0).any():
        return backwards
    refuse(
        column,
        is_doubtful & (moves(forwards, series)[is_affected] < 0).any(),
        "comes twice when the clocks go back, and the rows are not in order",
        "Sort the rows, or give the times with their UTC offset.",
    )
    return forwards


EXACT, JITTER = 1e-3, 0.25  # in steps
WORKING_DAYS, EACH_ROW = "1B", "row"
CALENDAR_STEP = re.compile(r"([1-9]\d*)? ?(M[SE]?|mo|months?|Q[SE]?|quarters?|Y[SE]?|y|years?)")
MONTHS_IN = {"m": 1, "q": 3, "y": 12}
ROUND_STEPS = {
    **{f"{n}ms": n / 1000 for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)},
    **{f"{n}s": n for n in (1, 2, 5, 10, 15, 30)},
    **{f"{n}min": 60 * n for n in (1, 2, 5, 10, 15, 30)},
    **{f"{n}h": 3600 * n for n in (1, 2, 3, 4, 6, 12)},
    **{f"{n}D": DAY * n for n in (1, 2, 7, 14)},
    **{"1MS": MONTH, "1QS": 3 * MONTH, "1YS": 12 * MONTH},
}


class Irregular(Doubts):
    """The times lie on no grid, so they need bins."""


@dataclass(frozen=True)
class Grid:
    """Where the rows of a table lie in time."""

    steps: Codes
    """Of each row, within its episode."""
    step_seconds: float | None
    origins: Floats
    """Each episode's step 0, in steps since 1970, or zero without dates."""


def by_order(episode: Codes, series: Codes, step: str | float | None) -> Grid:
    """Take each row as one step of its series."""
    seconds = parse_step(step, "elapsed") if step and step != EACH_ROW else None
    order = pd.Series(series).groupby(series).cumcount().to_numpy()
    return Grid(order, seconds, np.zeros(episode.max() + 1))


def by_time(times: Times, episode: Codes, step: str | float | None, note: Note) -> Grid:
    """Put the rows in bins of one `step` or, without one, on the grid that their times lie on."""
    first = _least(times.values, episode)
    if step == EACH_ROW:
        ranks = pd.Series(times.values).groupby(episode).rank("dense").to_numpy(np.int64)
        return Grid(ranks - 1, None, np.zeros(len(first)))
    if not step:
        steps, size = _regular_steps(times, episode, note)
        origins = first / size
    elif times.kind == "dates" and (step == WORKING_DAYS or CALENDAR_STEP.fullmatch(str(step))):
        size = parse_step(step, times.kind)
        bins = _calendar_bins(times.local, size)
        origins = _least(bins, episode)
        steps = bins - origins[episode]
    else:
        size = parse_step(step, times.kind)
        # Bins follow the clock, as 13:00 to 14:00, or count from zero on a clock of elapsed time.
        first = np.floor(first / size + EXACT / 1000) * size
        steps = np.floor((times.values - first[episode]) / size + EXACT / 1000)
        origins = first / size
    _refuse_strays(times, episode, steps)
    longest = int(steps.max()) + 1
    if longest > limits.STEPS_PER_ROW * len(steps):
        middle = pd.Series(times.values).groupby(episode).transform("median")
        distance = np.abs(times.values - middle)
        refuse(
            times.column,
            distance == distance.max(),
            f"stretches {len(steps):,} rows over {longest:,} steps, and the limit is "
            f"{limits.STEPS_PER_ROW} steps for each row",
            f"Correct the time, leave out its line with {setting('skip')}, or give a longer "
            f"{setting('step')}.",
        )
    if times.kind != "dates":
        origins = np.zeros(len(first))
    return Grid(steps.astype(np.int64), None if times.kind == "numbers" else size, origins)


def days_of(seconds: Floats) -> np.ndarray:
    """Return the day on which each time falls."""
    return (seconds // DAY).astype("datetime64[D]")


def _calendar_bins(seconds: Floats, size: float) -> Floats:
    """Return each time's working day or bin of months, since 1970. A weekend joins its Monday."""
    if size == WORKING_DAY:
        # NumPy counts otherwise from a later day to an earlier one, so both start from 1900.
        since_1900 = np.busday_count("1900", days_of(seconds))
        return np.asarray(since_1900 - np.busday_count("1900", "1970"), np.float64)
    return days_of(seconds).astype("datetime64[M]").astype(np.float64) // round(size / MONTH)


def _refuse_strays(times: Times, episode: Codes, steps: Floats) -> None:
    """Refuse a few rows beyond a gap that is far longer than the rest of their episode."""
    if steps.max() <= limits.STRAY_GAP:
        return
    if not episode.any() and steps.max() < len(steps) and np.bincount(steps.astype(int)).all():
        return  # no step is absent
    usual = pd.Series(steps).groupby(episode)
    low, high = (usual.transform("quantile", q, "nearest").to_numpy() for q in (0.01, 0.99))
    beyond = np.maximum(low - steps, steps - high)
    refuse_rows(
        times.column,
        beyond > np.maximum(limits.STRAY_GAP, limits.STRAY_SPANS * (high - low)),
        f"lies {beyond.max():,.0f} steps from the rest of its series, and the limit is "
        f"{limits.STRAY_SPANS} times their span",
        "Correct the time.",
    )


def parse_step(step: str | float, kind: str) -> float:
    """Return a step's length: in seconds, or in the unit of times that are plain numbers."""
    text, size = str(step), 0.0
    calendar = CALENDAR_STEP.fullmatch(text)
    with suppress(ValueError):
        if kind == "numbers":
            size = float(step)
        elif calendar:
            size = int(calendar[1] or 1) * MONTHS_IN[calendar[2][0].lower()] * MONTH
        elif step == WORKING_DAYS:
            size = WORKING_DAY
        elif text[-1].isalpha():  # pandas takes a bare number for nanoseconds
            size = pd.Timedelta(re.sub("d$", "D", text)).total_seconds()
    if not 0 < size < np.inf:
        example = "a number, as the times are" if kind == "numbers" else "such as 15min, 1D or 1MS"
        raise CausalmintError(f'"{step}" is not a step. {setting("step")} should be {example}.')
    return size


def choose_step(times: Times, series: Codes) -> str | float:
    """Return the round step nearest to the usual interval between one variable's readings."""
    usual = usual_interval(times, series)
    if times.kind == "numbers":
        return float(f"{usual:.2g}")
    return min(ROUND_STEPS, key=lambda name: abs(np.log(ROUND_STEPS[name] / usual)))


def usual_interval(times: Times, series: Codes) -> float:
    """Return the median interval within a series or, where none has two times, between any."""
    for groups in (series, np.zeros_like(series)):
        intervals = _intervals(times, groups)[1]
        if intervals.any():
            return float(np.median(intervals[intervals > 0]))
    return 1.0


def describe_step(size: float, kind: str) -> str:
    """Return a step's length in words."""
    return f"{size:g}" if kind == "numbers" else describe_duration(size)


def in_order(times: Times, groups: Codes) -> Codes:
    """Return the rows in order of group and time."""
    is_later = times.values[1:] >= times.values[:-1]
    if np.where(groups[1:] == groups[:-1], is_later, groups[1:] > groups[:-1]).all():
        return np.arange(len(groups))
    order = np.argsort(times.values, kind="stable")
    return order[np.argsort(groups[order], kind="stable")] if groups.any() else order


def _intervals(times: Times, groups: Codes) -> tuple[Codes, Floats]:
    """Return the rows in order of group and time, and the interval before each, or 0 at a start."""
    order = in_order(times, groups)
    intervals = times.values[order]
    intervals[1:] -= intervals[:-1]
    ends = np.bincount(groups).cumsum()
    intervals[[0, *ends[ends < len(order)]]] = 0
    return order, intervals


def _regular_steps(times: Times, episode: Codes, note: Note) -> tuple[Floats, float]:
    """Return each row's step, and a step's length. Every interval must be near a whole number."""
    order, before = _intervals(times, episode)
    intervals = before[before > 0]
    if not len(intervals):
        return np.zeros(len(episode)), 1.0
    lengths, counts = np.unique(intervals.round(6), return_counts=True)
    usual = np.quantile(intervals, 0.5, method="lower")
    candidates = [lengths[counts.argmax()], intervals[abs(intervals / usual - 1) < JITTER].mean()]
    errors = {}
    for size in dict.fromkeys(_rounded(size, times.kind) for size in candidates if size > 0):
        errors[size] = abs(intervals / size - (intervals / size).round().clip(1))
    size = min(errors, key=lambda size: round(errors[size].mean(), 4))
    described, worst = describe_step(size, times.kind), errors[size].max()
    if worst > JITTER:  # months and late loggers stay within this
        wrong = np.arange(len(episode)) == order[before > 0][errors[size].argmax()]
        finding = describe(times.column, wrong, f"is off the grid of {described} of the others")
        raise Irregular(Question(finding, {"bins will do": {"step": choose_step(times, episode)}}))
    if worst > EXACT and size < MONTH * 0.99:
        note(
            f"Intervals differ from whole steps of {described} by up to {worst:.0%} of a step. "
            "Each row is binned to its nearest step."
        )
    steps = np.empty(len(episode))
    steps[order] = np.rint(before / size, out=before).cumsum(out=before)
    if episode.any():
        steps -= _least(steps, episode)[episode]
    return steps, size


def _least(values: Floats, episode: Codes) -> Floats:
    """Return the least value in each episode."""
    least = np.full(episode.max() + 1, np.inf)
    np.minimum.at(least, episode, values)
    return least


def _rounded(size: float, kind: str) -> float:
    """Return the whole months or the round step that a length is close to, or else itself."""
    if kind != "numbers":
        months = round(size / MONTH) * MONTH
        if size > 27 * DAY and abs(size / months - 1) < 0.02:
            return size if size % (7 * DAY) == 0 else months
        for known in ROUND_STEPS.values():
            if abs(size / known - 1) < 0.005:
                return float(known)
    return float(f"{size:.6g}")
