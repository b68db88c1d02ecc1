"""The guard against taking rows in order where time runs backwards in them.

Which columns of a table hold its time: one of dates, several of their parts, or a count.
"""

import re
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
    describe,
    listed,
    looks_numeric,
)
from causalmint.tables.doubts import Doubts, Options, Question
from causalmint.tables.time_formats import PERIODS, ZONES, likely_dates, parse_times, period_number
from causalmint.tables.times import Codes, moves

Kinds = dict[str, str]
"""By column that has no role yet, whether it holds a "number", a "time" or a "word"."""

YEARS = (1000, 2400)
UNIX_TIMES = (3e8, 4e9)  # 1979 to 2096


class Part(NamedTuple):
    """A part of a time that can have a column of its own."""

    names: str
    """A pattern for the column's name."""
    limits: tuple[float, float]
    finer: tuple[str, ...] = ()
    """The parts that can follow it."""


PARTS = {
    "%Y": Part(r"y|yr|years?|yy|yyyy|jahr|ann[eé]e|a[nñ]n?o", YEARS, ("%m", "%j", "quarter", "%V")),
    "%y": Part(r"yy|yr|year", (0, 99), ("%m",)),
    "quarter": Part(r"q|qtr|quarter|quartal|trimestre", (1, 4)),
    "%m": Part(r"m|mm|mo|mon(th)?( ?[/(].*)?|monat|mois|mes", (1, 12), ("%d",)),
    "%V": Part(r"week|wk|kw", (1, 53)),
    "%j": Part(r"doy|j.?day|julian.*|day.?of.?(the.?)?year|day", (1, 366), ("%H", "%H%M")),
    "%d": Part(r"d|dd|dy|day|tag|jour|d[ií]a", (1, 31), ("%H", "%H%M")),
    "%H": Part(r"h|hh|hr|hours?|hour.?ending|stunde|heure|hora", (0, 24), ("%M",)),
    "%H%M": Part(r"hh.?mm|hr.?mn|time|[a-z]st|utc|hour(.?minute)?", (0, 2400)),
    "%M": Part(r"mm|mi|mn|min|minute", (0, 59), ("%S",)),
    "%S": Part(r"s|ss|sec|second", (0, 59)),
}
"""By format."""


def find_time_columns(cells: pd.DataFrame, kinds: Kinds) -> list[str]:
    """Return the columns that make up the time, or none."""
    times = [name for name, kind in kinds.items() if kind == "time"]
    clocks = [name for name in times if _all_match(cells[name], rf"{CLOCK}|\d\d\.\d\d\.00")]
    dates = _distinct_dates(cells[[name for name in times if name not in clocks]])
    if len(dates) == 1 and cells[dates[0]].duplicated().any():
        if _all_match(cells[dates[0]], ".*:.*"):
            return dates + [name for name in kinds if _all_match(cells[name], "|".join(ZONES))][:1]
        return dates + (clocks[:1] or list(find_parts(cells, list(kinds), after="%d"))[:2])
    parts = find_parts(cells, list(kinds))
    if len(parts) > 1 and not dates:
        return [*parts, *clocks[:1]] if "%d" in parts.values() else list(parts)

    counts = [name for name, kind in kinds.items() if kind == "number" and counts_time(cells[name])]
    if not parts and len([name for name in counts if parts_named(name)]) > 1:  # a month and a day
        counts = [name for name in counts if not parts_named(name)]
    years = [name for name in parts if parts[name] == "%Y" and even_change(numbers_in(cells[name]))]
    found = dates or clocks or counts or years
    if len(found) > 1:
        found.sort(key=lambda name: -cells[name].nunique())
        answers = {f'"{name}" is the time': {"time": name} for name in found}
        raise Doubts(Question(f"The columns {listed(found)} all look like times.", answers))
    return found


def find_parts(cells: pd.DataFrame, names: list[str], after: str | None = None) -> dict[str, str]:
    """Return, by column, the format of each part of a time: from the year, or `after` a part.

    A column is known by its name, or by labels such as "Q1". Without a header, the year is one of
    the first two columns, and the next are its parts for as long as times repeat.
    """
    found: dict[str, str] = {}
    wanted = PARTS[after].finer if after else ("%Y", "%y")
    nameless = [] if after else ["column_1", "column_2"]
    while True:
        candidates = (
            (name, part, _part_format(cells[name], part, name in nameless))
            for part in wanted
            for name in names
            if name not in found
        )
        name, part, form = next((each for each in candidates if each[2]), ("", "", ""))
        if not form:
            return found
        found[name] = form
        wanted = PARTS[part].finer
        has_repeats = name in nameless and cells.duplicated(list(found)).any()
        following = cells.columns.get_loc(name) + 1
        if part == "%Y" and has_repeats and _has_day_twice(cells.iloc[:, following - 1 :]):
            following += 1
        nameless = [f"column_{following + 1}"] if has_repeats else []


def parts_named(name: str) -> list[str]:
    """Return the parts of a time that a column of this name could hold."""
    return [form for form, part in PARTS.items() if re.fullmatch(f"(?i)#? ?({part.names})_?", name)]


def counts_time(column: pd.Series) -> bool:
    """Say whether a column of numbers is named as a time, and moves as one does."""
    name = str(column.name)
    is_age = AGE.fullmatch(name) or BEFORE_PRESENT.fullmatch(name)
    if not (is_age or COUNTED_TIME.fullmatch(name)):
        return False
    values = numbers_in(column)
    if is_age:  # unlike a patient's, a core's age differs in nearly every row
        return bool(abs(np.sign(np.diff(values)).mean()) > 0.9)
    if not TIME_NAME.fullmatch(name):
        return bool(even_change(values) or are_between(values, *UNIX_TIMES))
    changes = np.diff(values)
    is_one_way = max((changes > 0).sum(), (changes < 0).sum()) > 0.75 * np.count_nonzero(changes)
    return bool(is_one_way or even_change(np.unique(values)))


def numbers_in(column: pd.Series) -> Floats:
    """Return a column's numbers, with either decimal mark, and NaN for any other cell."""
    return parse_times(as_text(column).str.replace(",", "."), "number")


def even_change(values: Floats) -> float:
    """Return the amount by which most values differ from the one before, if they do, or else 0."""
    changes = np.diff(values)
    changes = changes[changes != 0]
    usual = float(np.median(changes)) if len(changes) else 0.0
    return usual if usual and np.isclose(changes, usual, rtol=0.1).mean() > 0.8 else 0.0


def are_between(values: Floats, least: float, greatest: float) -> bool:
    """Say whether nearly all the values lie within these limits."""
    return bool(((least <= values) & (values <= greatest)).mean() > 0.95)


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
    return [name for name, own in intervals.items() if own.any()] or list(intervals)


def _has_day_twice(cells: pd.DataFrame) -> bool:
    """Say whether the first columns are a year, a day of the year, and its month and day."""
    if cells.shape[1] < 4:
        return False
    year, day_of_year, month, day = (as_text(cells.iloc[:, place]) for place in range(4))
    by_number = parse_times(year + " " + day_of_year, "%Y %j")
    return bool((by_number == parse_times(year + " " + month + " " + day, "%Y %m %d")).all())


def _part_format(column: pd.Series, part: str, is_in_place: bool) -> str:
    """Return the format with which a column is this part of a time, or "" if it is not."""
    period = "month" if part == "%m" else part
    if period in PERIODS and not looks_numeric(as_text(column.iloc[:50])).any():
        labels = as_text(column.drop_duplicates().iloc[:20])
        numbers = {period_number(label, period) for label in labels} - {None}
        return period if len(numbers) == len(PERIODS[period]) else ""
    if part not in parts_named(str(column.name)) and not (is_in_place and part != "%y"):
        return ""
    values = numbers_in(column.drop_duplicates())
    is_whole = part == "%H" or (values % 1 == 0).mean() > 0.99
    return part if is_whole and are_between(values, *PARTS[part].limits) else ""


def _all_match(column: pd.Series, pattern: str) -> bool:
    return bool(as_text(column.iloc[:50]).str.fullmatch(pattern, case=False).all())


NUMBERS_IN_LABELS = (r"^(-?\d+\.?\d*)", r"(\d+)\D*$", r"\b([12]\d{3})\b")
"""The number that a label starts with, its last one, and a year."""
COUNTDOWN = re.compile(r"rul\b|remain|left|life|count.?down|until|_to_|ttf", re.IGNORECASE)


def require_oldest_first(column: pd.Series, series: Codes, order: str | None = None) -> None:
    """Refuse to take rows in order if a column that is not used says that they run backwards.

    Such a column holds dates that often fall, or else numbers that nearly always do. Those may
    stand in labels, as in "t299" or "Winter 2019". Once the rows have been put in an `order` that
    their owner gave, only dates that nearly always fall overrule it.
    """
    text = as_text(column)
    is_filled = (text != "").to_numpy()
    text, series = text[is_filled], series[is_filled]
    kind, sequences = _sequences(text)
    if order and kind != "dates":
        return
    for values in sequences:
        changes = moves(values, series)
        falls, rises = (changes < 0).sum(), (changes > 0).sum()
        is_steady = falls > 9 * rises
        if falls < 3 or not (is_steady or (kind == "dates" and not order and falls > rises / 4)):
            continue
        answers = _answers(str(column.name), kind, values, is_steady, order)
        if not is_filled.all():
            answers.pop("it is the time", None)
        problem = "goes back from the row before, so time may run backwards in these rows"
        raise Doubts(Question(describe(text, changes < 0, problem), answers))


def _answers(
    name: str, kind: str, values: Floats, is_steady: bool, order: str | None
) -> dict[str, Options]:
    """Return what a falling column could mean, with the likeliest first."""
    as_time: dict[str, Options] = {"it is the time": {"time": name}}
    newest: dict[str, Options] = {"the newest row is first": {"order": "newest-first"}}
    oldest: dict[str, Options] = {"the oldest row is first": {"order": "oldest-first"}}
    if kind == "dates":
        return as_time | (newest if is_steady and order != "newest-first" else oldest)
    if kind == "labels":
        return newest | oldest
    if COUNTDOWN.search(name):
        return oldest | newest
    is_named_as_time = COUNTED_TIME.fullmatch(name) or BEFORE_PRESENT.fullmatch(name)
    if is_named_as_time or are_between(values, *YEARS):
        return as_time | newest | oldest
    is_count = not (values % 1).any() and even_change(values)
    return newest | oldest if is_count else oldest | newest  # such as a battery's charge


def _sequences(text: pd.Series) -> tuple[str, list[Floats]]:
    """Return whether a column holds "dates", "numbers" or "labels", and what could order it."""
    sample = text.iloc[:: len(text) // 50 + 1]
    if sample.str.match(f"(?i)({DATE}|{PERIOD})").mean() > 0.9:
        seconds = likely_dates(text)
        if np.isfinite(seconds).mean() > 0.9:
            return "dates", [seconds]
    digits = text.str.replace(",", ".").str.replace(":", "")  # so 12:30 is one number
    numbers = [digits.str.extract(each)[0].to_numpy(float) for each in NUMBERS_IN_LABELS]
    if looks_numeric(sample).mean() <= 0.9:
        return "labels", numbers
    return "numbers", [-numbers[0] if BEFORE_PRESENT.fullmatch(str(text.name)) else numbers[0]]
