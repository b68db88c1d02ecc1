"""A table's times as numbers: seconds since 1970, elapsed seconds, or the column's own unit."""

import re
import warnings
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from causalmint.durations import DAY
from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.cells import as_text, is_text, refuse, setting
from causalmint.sources.numbers import looks_numeric, to_numbers

ELAPSED = r"^(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
COMPACT_DATE = r"(?:1[6-9]|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?)?"
UTC_OFFSET = r"(?:\d:\d\d[\d:.,]*|T\d{4,6}) ?(?:Z|UTC|GMT|[+-]\d[\d:]*)$"
LATEST_UNIX_SECOND = 1e11

_DAYS = [s.join(o) for s in "/.-" for y in ("%Y", "%y") for o in (("%d", "%m", y), ("%m", "%d", y))]
_DAYS += ["%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d", "%y/%m/%d", "%d-%b-%y", "%d %b %y", "%Y年%m月%d日"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
# pandas' own guess misses short years, and takes one order of day and month without saying.
FORMATS = [day + clock for day in _DAYS for clock in _CLOCKS] + ["%b-%y", "%b %Y", "%B %Y", "%m/%Y"]


@dataclass(frozen=True)
class Times:
    values: NDArray[np.float64]
    kind: Literal["dates", "elapsed", "numbers"]
    column: pd.Series
    """As written, for messages."""


def read_times(cells: pd.DataFrame, source: SeriesSource, series: NDArray[np.int64]) -> Times:
    """`series` numbers the runs of rows that each have their own sequence of times."""
    columns = [cells[name] for name in source.time_columns]
    column = columns[0]
    if len(columns) > 1:
        column = reduce(lambda a, b: a + " " + b, map(as_text, columns))
    column = column.rename(" ".join(source.time_columns))
    empty = column.str.strip() == "" if is_text(column) else column.isna()
    refuse(column, empty, "is not a time", "Fill it in, or remove the row.")
    if column.dtype.kind == "m":
        return Times(column.dt.total_seconds().to_numpy(), "elapsed", column)
    if column.dtype.kind == "M":
        dates, local = pd.to_datetime(column, utc=True), column.dt.tz is None
        return Times(_seconds(dates, local, source, series, column), "dates", column)

    text = as_text(column)
    codes, distinct = pd.factorize(text)
    distinct = pd.Series(
        distinct, text.index[np.unique(codes, return_index=True)[1]], name=text.name
    )
    form = source.time_format or _find_format(distinct)
    if form in ("number", "unix"):
        values = to_numbers(distinct.to_frame(), source)[str(text.name)]
        refuse(distinct, np.isnan(values), "is not a time", "Fill it in, or remove the row.")
        if form == "number":
            return Times(values[codes], "numbers", column)
        while np.median(np.abs(values)) > LATEST_UNIX_SECOND:
            values = values / 1000  # from milliseconds, or finer
        refuse(distinct, np.abs(values) > LATEST_UNIX_SECOND, "is not a time", "Correct it.")
        return Times(values[codes], "dates", column)
    if form == "elapsed":
        parts = distinct.str.extract(ELAPSED).astype(float)
        refuse(distinct, parts[0].isna(), "is not hours:minutes", "Correct it.")
        seconds = (parts.fillna(0).to_numpy() @ [3600, 60, 1])[codes]
        if not source.time_format:
            _refuse_midnight(seconds, series, column)
        return Times(seconds, "elapsed", column)
    dates = _parse(distinct, form)
    refuse(
        distinct,
        dates.isna(),
        f"is not a time in the form {'2024-01-31 13:00' if form == 'ISO8601' else form}",
        f"Correct it, leave out its line with {setting('skip')}, or give the form, as in "
        + setting("time_format", '"%d/%m/%Y %H:%M"')
        + ".",
    )
    has_offset = distinct.str.contains(UTC_OFFSET)
    refuse(
        distinct,
        has_offset != has_offset.iloc[0],
        f"has {'no' if has_offset.iloc[0] else 'a'} UTC offset, unlike the first time",
        "Give every time with its offset, or none.",
    )
    seconds = _seconds(dates.iloc[codes], not has_offset.iloc[0], source, series, column)
    return Times(seconds, "dates", column)


def _parse(text: pd.Series, form: str) -> pd.Series:
    try:
        dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise CausalmintError(f"{setting('time_format')} cannot be used: {error}.") from None
    years = np.unique(dates.dt.year.dropna()) if "%y" in form else np.zeros(0)
    if {1969, 2068} <= set(years):  # strptime begins its century between the two
        early = dates.dt.year > years[np.diff(years).argmax()]
        dates = dates.mask(early, dates - pd.DateOffset(years=100))
    return dates.mask(text.isin(["now", "today"]))  # pandas would read the clock


def _refuse_midnight(
    seconds: NDArray[np.float64], series: NDArray[np.int64], text: pd.Series
) -> None:
    """Times of day that run one way, but for a leap of most of a day."""
    moves = pd.Series(seconds).groupby(series).diff().fillna(0).to_numpy()
    moves = moves * (1 if (moves > 0).sum() >= (moves < 0).sum() else -1)
    if seconds.max() < DAY and (moves[moves < 0] < -DAY / 2).all():
        refuse(
            text,
            moves < 0,
            "passes midnight, and has no date",
            f"Join a column of dates to it with {setting('time')}, or take the rows in order with "
            f"{setting('drop', str(text.name))}. If it is elapsed time, use --time-format elapsed.",
        )


def _find_format(text: pd.Series) -> str:
    """The one that reads the most cells. It is an error if another reads them otherwise."""
    sample = text.iloc[:: max(len(text) // 20, 1)]
    if sample.str.match(ELAPSED).mean() > 0.5:
        return "elapsed"
    if text.str.fullmatch(COMPACT_DATE).all():
        return "%Y%m%d%H%M%S"[: len(text.iloc[0]) - 2]
    if looks_numeric(sample).mean() > 0.5:
        return "number"
    if _parse(text, "ISO8601").notna().all():
        return "ISO8601"
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(t, first) for t in sample for first in (True, False)]
    forms = [f for f in ["ISO8601", *FORMATS, *guesses] if f and not re.match("%Y.?%d", f)]
    likely = [form for form in dict.fromkeys(forms) if _parse(sample, form).notna().any()]
    readings = {form: _parse(text, form) for form in likely or ["ISO8601"]}
    best = max(readings, key=lambda form: readings[form].count())
    for other, dates in readings.items():
        if dates.notna().all() and (differs := dates != readings[best]).any():
            row = differs.argmax()
            refuse(
                text,
                differs,
                f"is ambiguous: with day and month in doubt, it could be "
                f"{readings[best].iloc[row]:%d %B %Y} or {dates.iloc[row]:%d %B %Y}",
                "Say which with " + setting("time_format", f'"{best}" or "{other}"') + ".",
            )
    return best


def _seconds(
    dates: pd.Series, local: bool, source: SeriesSource, series: NDArray[np.int64], text: pd.Series
) -> NDArray[np.float64]:
    if local and source.timezone:
        dates = _localised(
            dates.dt.tz_localize(None).reset_index(drop=True), source.timezone, series, text
        )
    return np.asarray(dates.dt.as_unit("us").astype("int64") / 1e6)


def _localised(
    dates: pd.Series, zone: str, series: NDArray[np.int64], text: pd.Series
) -> pd.Series:
    """When the clocks go back, the order of the rows tells the two passes of an hour apart."""
    first_pass = ~pd.DataFrame({"series": series, "date": dates}).duplicated().to_numpy()
    try:
        readings = [
            dates.dt.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
            for summer in (first_pass, ~first_pass)
        ]
    except (KeyError, ValueError):
        raise CausalmintError(
            f'There is no time zone "{zone}". Try {setting("timezone", "Europe/Paris")}.'
        ) from None
    refuse(text, readings[0].isna(), f"does not exist in {zone}", "Check the time zone.")
    doubtful = (readings[0] != readings[1]).to_numpy()
    affected = np.isin(series, series[doubtful])
    forwards, backwards = (r.groupby(series).diff().dt.total_seconds()[affected] for r in readings)
    if not (backwards > 0).any():
        return readings[1]
    refuse(
        text,
        doubtful & (forwards < 0).any(),
        "comes twice when the clocks go back, and the rows are not in order",
        "Sort the rows, or give the times with their UTC offset.",
    )
    return readings[0]
