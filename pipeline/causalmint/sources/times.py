"""A table's times as numbers: seconds since 1970, elapsed seconds, or the column's own unit."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from causalmint.durations import DAY
from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.cells import as_text, describe, refuse, refuse_rows, setting
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.numbers import Floats
from causalmint.sources.time_formats import (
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
