"""The columns that hold a table's time are found here.

`find_time_columns` looks for a column of dates, several columns of their parts, or a count. Where
no time is used and the rows are taken in order, `require_oldest_first` checks that no other column
shows them to run backwards, since that would reverse every cause and effect.
"""

import re
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalmint.tables.cells import (
    AGE,
    BEFORE_PRESENT,
    CLOCK,
    COUNTED_TIME,
    DATE,
    PERIOD,
    TIME_NAME,
    Floats,
    as_text,
    describe_cell,
    listed,
    looks_numeric,
    spread_sample,
)
from causalmint.tables.questions import AmbiguousInput, Options, Question
from causalmint.tables.time_formats import PERIODS, ZONES, likely_dates, parse_times, period_number
from causalmint.tables.times import Codes, changes_in_series

Kinds = dict[str, str]
"""For each column that has no role yet, this says if it holds a "number", "time" or "word"."""

YEARS = (1000, 2400)
"""Numbers within this range can be years."""
UNIX_TIMES = (3e8, 4e9)
"""Numbers within this range can be Unix times, which are then from 1979 to 2096."""

TIME_OF_DAY = rf"{CLOCK}|\d\d\.\d\d\.00"
"""This matches a time of day, which may have dots, as in "13:30" or "13.30.00"."""
NUMBERS_IN_LABELS = (r"^(-?\d+\.?\d*)", r"(\d+)\D*$", r"\b([12]\d{3})\b")
"""These capture a label's opening number, last number and year: 3, 7 and 2019 in "3 2019 t7"."""
COUNTDOWN = re.compile(r"rul\b|remain|left|life|count.?down|until|_to_|ttf", re.IGNORECASE)
"""This finds a name for what falls as time goes on, such as "RUL" or "time_to_failure"."""


class TimePart(NamedTuple):
    """This is a part of a time that can have a column of its own."""

    names: str
    """A pattern for the column's name. That of the day of the year matches "DOY", for example."""
    limits: tuple[float, float]
    """Its least and greatest value."""
    finer: tuple[str, ...] = ()
    """The parts that can follow it."""


PARTS = {
    "%Y": TimePart(
        r"y|yr|years?|yy|yyyy|jahr|ann[eé]e|a[nñ]n?o", YEARS, ("%m", "%j", "quarter", "%V")
    ),
    "%y": TimePart(r"yy|yr|year", (0, 99), ("%m",)),
    "quarter": TimePart(r"q|qtr|quarter|quartal|trimestre", (1, 4)),
    "%m": TimePart(r"m|mm|mo|mon(th)?( ?[/(].*)?|monat|mois|mes", (1, 12), ("%d",)),
    "%V": TimePart(r"week|wk|kw", (1, 53)),
    "%j": TimePart(r"doy|j.?day|julian.*|day.?of.?(the.?)?year|day", (1, 366), ("%H", "%H%M")),
    "%d": TimePart(r"d|dd|dy|day|tag|jour|d[ií]a", (1, 31), ("%H", "%H%M")),
    "%H": TimePart(r"h|hh|hr|hours?|hour.?ending|stunde|heure|hora", (0, 24), ("%M",)),
    "%H%M": TimePart(r"hh.?mm|hr.?mn|time|[a-z]st|utc|hour(.?minute)?", (0, 2400)),
    "%M": TimePart(r"mm|mi|mn|min|minute", (0, 59), ("%S",)),
    "%S": TimePart(r"s|ss|sec|second", (0, 59)),
}
"""These are all the parts, by their formats."""


def find_time_columns(cells: pd.DataFrame, kinds: Kinds) -> list[str]:
    """Return the columns that make up the time, or an empty list. Ask if several could be it."""
    names = list(kinds)
    times = [name for name in names if kinds[name] == "time"]
    clocks = [name for name in times if _all_match(cells[name], TIME_OF_DAY)]
    dates = _distinct_dates(cells[[name for name in times if name not in clocks]])
    if len(dates) == 1:
        (date,) = dates
        if cells[date].duplicated().any():  # Other columns may hold the rest of the time.
            if _all_match(cells[date], ".*:.*"):  # With a time of day, it can lack only a zone.
                zones = [name for name in names if _all_match(cells[name], "|".join(ZONES))]
                return [date, *zones[:1]]
            if clocks:
                return [date, *clocks[:1]]
            hour_and_minute = list(find_parts(cells, names, after="%d"))[:2]
            return [date, *hour_and_minute]
    parts = find_parts(cells, names)
    if len(parts) > 1 and not dates:
        return [*parts, *clocks[:1]] if "%d" in parts.values() else list(parts)

    counts = [name for name in names if kinds[name] == "number" and counts_time(cells[name])]
    named_as_parts = list(filter(parts_named, counts))
    if not parts and len(named_as_parts) > 1:  # They are such as a month and a day, with no year.
        counts = [name for name in counts if name not in named_as_parts]
    years = [name for name, form in parts.items() if form == "%Y"]
    years = [name for name in years if even_change(numbers_in(cells[name]))]
    found = dates or clocks or counts or years
    if len(found) > 1:
        found.sort(key=lambda name: cells[name].nunique(), reverse=True)
        answers = {f'"{name}" is the time': {"time": name} for name in found}
        raise AmbiguousInput(Question(f"The columns {listed(found)} all look like times.", answers))
    return found


def find_parts(cells: pd.DataFrame, names: list[str], after: str | None = None) -> dict[str, str]:
    """Return, by column, the format of each part of a time: from the year, or `after` a part.

    A column is known by its name, or by labels such as "Q1". Without a header, the year is one of
    the first two columns, and the next are its parts for as long as times repeat.
    """
    found: dict[str, str] = {}
    wanted = PARTS[after].finer if after else ("%Y", "%y")
    expected = [] if after else ["column_1", "column_2"]  # Nameless columns that may come next.
    while True:
        unused = [name for name in names if name not in found]
        for part, name in product(wanted, unused):
            form = _part_format(cells[name], part, is_expected=name in expected)
            if form:
                found[name] = form
                break
        else:
            return found
        wanted = PARTS[part].finer
        if name in expected and cells.duplicated(list(found)).any():
            position = cells.columns.get_loc(name)
            if part == "%Y" and _has_day_twice(cells.iloc[:, position:]):
                position += 1  # The day of the year is passed over.
            expected = [f"column_{position + 2}"]  # Names count from 1, and positions from 0.
        else:
            expected = []


def parts_named(name: str) -> list[str]:
    """Return the formats of the parts that a column of this name, such as "#YY", could hold."""
    return [form for form, part in PARTS.items() if re.fullmatch(f"(?i)#? ?({part.names})_?", name)]


def counts_time(column: pd.Series) -> bool:
    """Say whether a column of numbers is named as a time, and moves as one does."""
    name = str(column.name)
    is_age = AGE.fullmatch(name) or BEFORE_PRESENT.fullmatch(name)
    if not (is_age or COUNTED_TIME.fullmatch(name)):
        return False
    values = numbers_in(column)
    if is_age:  # Unlike a patient's age, that of an ice core moves one way in nearly every row.
        directions = np.sign(np.diff(values))
        return bool(abs(directions.mean()) > 0.9)
    if not TIME_NAME.fullmatch(name):
        return bool(even_change(values) or are_between(values, *UNIX_TIMES))
    changes = np.diff(values)
    rises = (changes > 0).sum()
    falls = (changes < 0).sum()
    is_one_way = max(rises, falls) > 0.75 * np.count_nonzero(changes)
    return bool(is_one_way or even_change(np.unique(values)))


def numbers_in(column: pd.Series) -> Floats:
    """Return a column's numbers, with either decimal mark, and NaN for any other cell."""
    return parse_times(as_text(column).str.replace(",", "."), "number")


def even_change(values: Floats) -> float:
    """Return the amount by which most values differ from the one before, or 0 if none is usual."""
    changes = np.diff(values)
    changes = changes[changes != 0]
    if not len(changes):
        return 0.0
    usual = float(np.median(changes))
    return usual if np.isclose(changes, usual, rtol=0.1).mean() > 0.8 else 0.0


def are_between(values: Floats, least: float, greatest: float) -> bool:
    """Say whether nearly all the values lie within these limits."""
    return bool(((least <= values) & (values <= greatest)).mean() > 0.95)


def _all_match(column: pd.Series, pattern: str) -> bool:
    """Say whether a column's first cells all match a pattern, in upper or lower case."""
    return bool(as_text(column.head(50)).str.fullmatch(pattern, case=False).all())


def _distinct_dates(cells: pd.DataFrame) -> list[str]:
    """Return the columns that can be read, but only the first of any with the same intervals.

    One that never changes is passed over, unless it is the only one.
    """
    intervals: dict[str, Floats] = {}
    for name, column in cells.items():
        seconds = likely_dates(column)
        own = np.diff(seconds)
        is_new = not any(np.allclose(own, other, rtol=0.15) for other in intervals.values())
        if is_new and np.isfinite(seconds).mean() > 0.5:
            intervals[name] = own
    changing = [name for name, own in intervals.items() if own.any()]
    return changing or list(intervals)


def _has_day_twice(cells: pd.DataFrame) -> bool:
    """Say whether the first columns are a year, a day of the year, and its month and day."""
    if len(cells.columns) < 4:
        return False
    year, day_of_year, month, day = (as_text(cells[name]) for name in cells.columns[:4])
    by_number = parse_times(year + " " + day_of_year, "%Y %j")
    by_month = parse_times(year + " " + month + " " + day, "%Y %m %d")
    return bool((by_number == by_month).all())


def _part_format(column: pd.Series, part: str, is_expected: bool) -> str | None:
    """Return the format with which a column is this part of a time, or None if it is not.

    A column that `is_expected` by its position needs no fitting name, unless it is a short year.
    """
    period = "month" if part == "%m" else part
    if period in PERIODS and not looks_numeric(as_text(column.head(50))).any():
        labels = as_text(column.drop_duplicates().head(20))
        numbers = {period_number(label, period) for label in labels} - {None}
        return period if len(numbers) == len(PERIODS[period]) else None
    is_named = part in parts_named(str(column.name))
    if not (is_named or (is_expected and part != "%y")):
        return None
    values = numbers_in(column.drop_duplicates())
    are_whole = part == "%H" or (values % 1 == 0).mean() > 0.99  # Hours may have fractions.
    return part if are_whole and are_between(values, *PARTS[part].limits) else None


# Rows that run backwards


def require_oldest_first(column: pd.Series, series: Codes, order: str | None = None) -> None:
    """Refuse to take rows in order if a column that is not used says that they run backwards.

    Such a column holds dates that often fall, or else numbers that nearly always do. Those may
    stand in labels, as in "t299" or "Winter 2019". Once the rows have been put in an `order` that
    their owner gave, only dates that nearly always fall overrule it.
    """
    text = as_text(column)
    is_filled = (text != "").to_numpy()
    text = text[is_filled]
    series = series[is_filled]
    kind, sequences = _sequences_in(text)
    if order and kind != "dates":
        return
    for values in sequences:
        changes = changes_in_series(values, series)
        falls = (changes < 0).sum()
        rises = (changes > 0).sum()
        falls_steadily = falls > 9 * rises
        dates_fall_often = kind == "dates" and not order and falls > rises / 4
        if falls >= 3 and (falls_steadily or dates_fall_often):
            answers = _meanings_of_fall(str(column.name), kind, values, falls_steadily, order)
            if not is_filled.all():
                answers.pop("it is the time", None)
            problem = "goes back from the row before, so time may run backwards in these rows"
            raise AmbiguousInput(Question(describe_cell(text, changes < 0, problem), answers))


def _sequences_in(text: pd.Series) -> tuple[str, list[Floats]]:
    """Return whether a column holds "dates", "numbers" or "labels", and what could order it."""
    sample = spread_sample(text, 50)
    if sample.str.match(f"(?i)({DATE}|{PERIOD})").mean() > 0.9:
        seconds = likely_dates(text)
        if np.isfinite(seconds).mean() > 0.9:
            return "dates", [seconds]
    digits = text.str.replace(",", ".").str.replace(":", "")  # So 12:30 is one number.
    sequences = [
        digits.str.extract(pattern, expand=False).to_numpy(float) for pattern in NUMBERS_IN_LABELS
    ]
    if looks_numeric(sample).mean() <= 0.9:
        return "labels", sequences
    numbers, *_ = sequences
    is_age = BEFORE_PRESENT.fullmatch(str(text.name))
    return "numbers", [-numbers if is_age else numbers]


def _meanings_of_fall(
    name: str, kind: str, values: Floats, falls_steadily: bool, order: str | None
) -> dict[str, Options]:
    """Return what a falling column could mean, as answers with the likeliest first."""
    as_time: dict[str, Options] = {"it is the time": {"time": name}}
    newest: dict[str, Options] = {"the newest row is first": {"order": "newest-first"}}
    oldest: dict[str, Options] = {"the oldest row is first": {"order": "oldest-first"}}
    if kind == "dates":
        return as_time | (newest if falls_steadily and order != "newest-first" else oldest)
    if kind == "labels":
        return newest | oldest
    if COUNTDOWN.search(name):
        return oldest | newest
    is_named_as_time = COUNTED_TIME.fullmatch(name) or BEFORE_PRESENT.fullmatch(name)
    if is_named_as_time or are_between(values, *YEARS):
        return as_time | newest | oldest
    are_whole = not (values % 1).any()
    if are_whole and even_change(values):
        return newest | oldest
    return oldest | newest  # It is a measurement that falls, such as a battery's charge.
