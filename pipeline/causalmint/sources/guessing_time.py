"""Which columns of a table are its time, how that is written, and how long a step is."""

import re
from typing import Any

import numpy as np
import pandas as pd

from causalmint.durations import DAY
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import steps
from causalmint.sources.cells import Note, as_text, describe, listed, require_columns
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.numbers import Floats
from causalmint.sources.periods import PERIODS, period_number
from causalmint.sources.rows import Rows
from causalmint.sources.spelling import CLOCK, COUNTED_TIME, TIME_NAME, UNIT_NAMES
from causalmint.sources.tables import Table
from causalmint.sources.time_formats import SEXAGESIMAL, ZONES, find_format, parse_times
from causalmint.sources.times import Codes, Times, moves, read_times, refuse_midnight, time_column

Guess = dict[str, Any]
"""Keys of a source."""
Kinds = dict[str, str]
"""By column that has no role yet, whether it holds a "number", a "time" or a "word"."""

YEARS = (1000, 2400)
PARTS = {
    "%Y": (r"y|yr|years?|yy|yyyy|jahr|ann[eé]e|a[nñ]n?o", *YEARS),
    "%y": (r"yy|yr|year", 0, 99),
    "%m": (r"m|mm|mo|mon|month|monat|mois|mes", 1, 12),
    "%j": (r"doy|j.?day|julian.*|day.?of.?(the.?)?year|day", 1, 366),
    "quarter": (r"q|qtr|quarter|quartal|trimestre", 1, 4),
    "%V": (r"week|wk|kw", 1, 53),
    "%d": (r"d|dd|dy|day|tag|jour|d[ií]a", 1, 31),
    "%H": (r"h|hh|hr|hours?|hour.?ending|stunde|heure|hora", 0, 24),
    "%H%M": (r"hh.?mm|hr.?mn|time|hour(.?minute)?", 0, 2400),
    "%M": (r"mm|mi|mn|min|minute", 0, 59),
    "%S": (r"s|ss|sec|second", 0, 59),
}
"""By part of a time, how a column of it is named, and its least and greatest value."""
FOLLOWING = {
    "%Y": ["%m", "%j", "quarter", "%V"],
    "%y": ["%m"],
    "%m": ["%d"],
    **{day: ["%H", "%H%M"] for day in ("%d", "%j")},
    "%H": ["%M"],
    "%M": ["%S"],
}
UNIX_TIMES = (3e8, 4e9)  # 1979 to 2096
SPREADSHEET_DAYS = (10_000, 60_000)  # 1927 to 2064


def guess_time(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Find the time: a column of dates, several of their parts, or a count that is named so."""
    cells = table.cells
    if source.order:
        return {"time": None, "time_format": None, "timezone": None}
    if source.time:  # a comma in --time parts two names, unless it is within one
        by_parts = {tuple(part.strip() for part in name.split(",")): name for name in cells}
        time = by_parts.get(tuple(source.time_columns), source.time)
        require_columns(cells, [time] if isinstance(time, str) else time, next(iter(table.labels)))
        return {"time": time}
    times = [name for name, kind in kinds.items() if kind == "time"]
    clocks = [name for name in times if _all_match(cells[name], rf"{CLOCK}|\d\d\.\d\d\.00")]
    dates = [name for name in times if name not in clocks and _is_readable(cells[name])]
    parts = _parts(cells, kinds)
    if len(dates) == 1 and cells[dates[0]].duplicated().any():
        if _all_match(cells[dates[0]], ".*:.*"):
            rest = [name for name in kinds if _all_match(cells[name], "|".join(ZONES))][:1]
        else:
            rest = clocks[:1] or list(_parts(cells, kinds, after="%d"))[:2]
        return {"time": [*dates, *rest] if rest else dates[0]}
    if len(parts) > 1 and not dates:
        return {"time": [*parts, *clocks[:1]] if "%d" in parts.values() else list(parts)}
    counts = [name for name, kind in kinds.items() if kind == "number" and counts_time(cells[name])]
    if not parts and len([name for name in counts if part_named(name)]) > 1:  # a month and a day
        counts = [name for name in counts if not part_named(name)]
    found = dates or clocks or counts or [name for name, part in parts.items() if part == "%Y"]
    if len(found) > 1:
        found.sort(key=lambda name: -cells[name].nunique())
        answers = {f'"{name}" is the time': {"time": name} for name in found}
        raise Doubts(Question(f"The columns {listed(found)} all look like times.", answers))
    return {"time": found[0]} if found else {}


def guess_time_format(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Find how the time is written, also from its name where it is a plain number."""
    if not source.time or source.time_format:
        return {}
    rows = Rows.of(table, source)
    column = time_column(rows.cells, source)
    if column.dtype.kind in "Mm":
        return {}
    parts = _parts(rows.cells, dict.fromkeys(source.time_columns, "word"))
    text = as_text(column)
    if len(parts) > 1 and list(parts) == source.time_columns:
        form = " ".join(parts.values()).replace("%Y %V", "%G %V")
        if "%V" in form and np.isnan(parse_times(text, form)).any():
            changes = np.diff(numbers_in(rows.cells[source.time_columns[0]]))
            raise Doubts(Question("These weeks are not those of ISO 8601.", _in_order(changes)))
        is_period = len(parts) == 2 and form.split()[1] in PERIODS
        if is_period or "month" not in form:
            return {"time_format": form.split()[1] if is_period else form}
    form = find_format(text)
    if form == "number" and not _is_number(source.step):
        form = _meaning_of_numbers(text)
    if form in SEXAGESIMAL:
        seconds = parse_times(text, form)
        refuse_midnight(seconds, rows.series, text)
    if form == "elapsed" and text.str.count(":").max() == 1:
        form = _hours_or_minutes(seconds, rows.series, text)
    return {"time_format": form}


def guess_step(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Give a step to working days, and to times that are too irregular to have their own."""
    if not source.time or source.step:
        return {}
    rows = Rows.of(table, source)
    times = read_times(rows.cells, source, rows.series)
    try:
        grid = steps.by_time(times, rows.episode, None, lambda _: None)
        _check_grid(grid, times, rows)
        size = grid.step_seconds
        is_daily = size == DAY and times.kind == "dates" and len(set(times.values)) > 10
        if is_daily and np.is_busday(steps.days_of(times.local)).all():
            return {"step": steps.WORKING_DAYS}
        # Entities that are read in turn lie on a grid much finer than any one of them does.
        if (
            not size
            or len(rows.entities) == 1
            or steps.usual_interval(times, rows.series) < 2 * size
        ):
            return {}
    except steps.Irregular:
        pass
    step = steps.choose_step(times, rows.series)
    described = steps.describe_step(steps.parse_step(step, times.kind), times.kind)
    note(
        f"The times are irregular, so values are averaged in bins of {described}, near the "
        "usual interval between one variable's readings. Choose another with --step."
    )
    return {"step": step}


def _check_grid(grid: steps.Grid, times: Times, rows: Rows) -> None:
    """Doubt a lone series whose times start again, or are codes such as 200648 for a week."""
    if rows.series.any():
        return
    changes = np.diff(times.values)
    fewer, more = sorted([(changes < 0).sum(), (changes > 0).sum()])
    distinct = len(np.unique(grid.steps))
    share_filled = distinct / (grid.steps.max() + 1)
    as_given = {"the times are right": {"step": steps.choose_step(times, rows.series)}}
    if 0 < fewer < more / 4 and (share_filled < 0.2 or distinct < len(changes) / 2):
        finding = (
            f'"{times.column.name}" leaps back {fewer:,} time(s), as in a cycle or a typical year.'
        )
        raise Doubts(Question(finding, _in_order(changes) | as_given))
    is_code = times.kind == "numbers" and re.search(
        "(?i)date|period|week|month", str(times.column.name)
    )
    if is_code and share_filled < 0.7:
        finding = f'As plain numbers, the times in "{times.column.name}" leave many steps empty.'
        raise Doubts(
            Question(finding, {"each time is a step": {"step": steps.EACH_ROW}} | as_given)
        )


def _in_order(changes: Floats) -> dict[str, Options]:
    """Return the answer that takes rows as steps, in the direction in which most times change."""
    order = "oldest-first" if (changes > 0).sum() >= (changes < 0).sum() else "newest-first"
    return {"the rows are even steps": {"order": order}}


def _all_match(column: pd.Series, pattern: str) -> bool:
    return bool(as_text(column.iloc[:50]).str.fullmatch(pattern, case=False).all())


def _is_readable(column: pd.Series) -> bool:
    """Say whether some format reads most of a column's times, unlike "1990/91" or "Jan 04"."""
    text = as_text(column)
    try:
        return column.dtype.kind in "Mm" or bool(
            np.isfinite(parse_times(text, find_format(text))).mean() > 0.5
        )
    except Doubts:
        return True


def numbers_in(column: pd.Series) -> Floats:
    """Return a column's numbers, with either decimal mark, and NaN for any other cell."""
    text = as_text(column).str.replace(",", ".")
    return parse_times(text, "number")


def even_change(values: Floats) -> float:
    """Return the amount by which nearly every value differs from the one before, or else 0."""
    changes = np.diff(values)
    changes = changes[changes != 0]
    usual = float(np.median(changes)) if len(changes) else 0.0
    return usual if usual and np.isclose(changes, usual, rtol=0.1).mean() > 0.8 else 0.0


def part_named(name: str) -> list[str]:
    """Return the parts of a time that a column of this name could hold."""
    return [
        part for part, (named, *_) in PARTS.items() if re.fullmatch(f"#? ?({named})_?", name, re.I)
    ]


def _parts(cells: pd.DataFrame, kinds: Kinds, after: str | None = None) -> dict[str, str]:
    """Return, by column, the parts of a time from the year down, or from the part `after` which.

    Without a header, the first columns are such parts if they fit, while times still repeat.
    """
    parts: dict[str, str] = {}
    wanted = FOLLOWING[after] if after else ["%Y", "%y"]
    while True:
        is_unfinished = not after and (not parts or cells.duplicated(list(parts)).any())
        start = list(cells).index(list(parts)[-1]) + 2 if parts else 1
        places = [start] if parts else [1, 2]
        nameless = [f"column_{place}" for place in places if is_unfinished]
        candidates = (
            (name, part, _part_format(cells[name], part))
            for part in wanted
            for name in kinds
            if name not in parts
            if part in part_named(name)
            or (name in nameless and part != "%y")
            or (part in ("%m", "quarter") and kinds[name] == "word")
        )
        name, part, form = next((each for each in candidates if each[2]), ("", "", ""))
        if not form:
            return parts
        parts[name] = form
        wanted = FOLLOWING.get(part, [])


def _part_format(column: pd.Series, part: str) -> str:
    """Return the format with which a column is this part of a time, or "" if it cannot be."""
    text = as_text(column.drop_duplicates())
    values = numbers_in(text)
    period = {"%m": "month"}.get(part, part)
    if period in PERIODS and np.isnan(values).all():
        numbers = {period_number(label, period) for label in text.iloc[:20]}
        return period if len(numbers - {None}) > 0.9 * len(PERIODS[period]) else ""
    _, least, greatest = PARTS[part]
    fits = (least <= values) & (values <= greatest) & ((values % 1 == 0) | (part == "%H"))
    is_sequence = part != "%Y" or len(values) < 3 or np.median(abs(np.diff(values))) in (1, 5, 10)
    return part if fits.mean() > 0.95 and is_sequence else ""


def counts_time(column: pd.Series) -> bool:
    """Say whether a column of numbers is named as a time, and moves as one does."""
    name = str(column.name)
    if not COUNTED_TIME.fullmatch(name):
        return False
    values = numbers_in(column)
    if not TIME_NAME.fullmatch(name):
        return bool(even_change(values) or _are_between(values, *UNIX_TIMES))
    changes = np.diff(values)
    is_one_way = max((changes > 0).sum(), (changes < 0).sum()) > 0.75 * np.count_nonzero(changes)
    return bool(is_one_way or even_change(np.unique(values)))


def _meaning_of_numbers(text: pd.Series) -> str:
    """Return the format of a time that is a plain number, by its name and its range."""
    name, values = str(text.name), numbers_in(text)
    if any(_are_between(values / 1000**power, *UNIX_TIMES) for power in range(4)):
        return "unix"
    for unit, named in UNIT_NAMES.items():
        if re.fullmatch(rf"(.*[ _(\[/])?({named})[)\]]?", name, re.IGNORECASE):
            return unit
    is_dated = re.search("date|datum|fecha|year|period", name, re.IGNORECASE)
    if _are_between(values, *YEARS) and (is_dated or part_named(name) or values[0] > 1700):
        return "decimal_year" if (values % 1).any() else "%Y"
    if _are_between(values, *SPREADSHEET_DAYS) and (is_dated or np.ptp(values) < len(values) / 2):
        return "spreadsheet"
    return "number"


def _hours_or_minutes(seconds: Floats, series: Codes, text: pd.Series) -> str:
    """Return the format of times such as 12:30, which a stopwatch and a clock write alike."""
    name = str(text.name)
    if re.search(r"m:?ss|min.*sec", name, re.IGNORECASE):
        return "minutes:seconds"
    intervals = abs(moves(seconds, series))
    intervals = intervals[intervals > 0]
    is_quick = (
        len(intervals) > 0 and (intervals == intervals.min()).mean() > 0.8 > intervals.min() / 3600
    )
    if not is_quick or np.nanmin(seconds) >= 3600 or re.search("hh|hour", name, re.IGNORECASE):
        return "elapsed"
    answers = {
        "they are minutes and seconds": {"time_format": "minutes:seconds"},
        "they are hours and minutes": {"time_format": "elapsed"},
    }
    if intervals.min() > 60 and np.nanmax(seconds) <= DAY:
        answers = dict(reversed(answers.items()))
    finding = describe(text, seconds == np.nanmax(seconds), "could be in either of two units")
    raise Doubts(Question(finding, answers))


def _are_between(values: Floats, least: float, greatest: float) -> bool:
    return bool(((least <= values) & (values <= greatest)).mean() > 0.95)


def _is_number(step: str | float | None) -> bool:
    return bool(re.fullmatch(r"[\d.e+-]+", str(step)))
