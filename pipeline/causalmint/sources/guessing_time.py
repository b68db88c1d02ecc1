"""What a table's time is: its columns, how it is written, and how long a step is."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from causalmint.durations import DAY
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import steps
from causalmint.sources.cells import Note, as_text, describe, require_columns
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.numbers import Floats
from causalmint.sources.periods import PERIODS
from causalmint.sources.rows import Rows
from causalmint.sources.spelling import AGE, UNIT_NAMES
from causalmint.sources.tables import Table
from causalmint.sources.time_columns import (
    UNIX_TIMES,
    YEARS,
    Kinds,
    are_between,
    find_parts,
    find_time_columns,
    numbers_in,
    parts_named,
)
from causalmint.sources.time_formats import SEXAGESIMAL, find_format, parse_times
from causalmint.sources.times import Codes, Times, moves, read_times, refuse_midnight, time_column

Guess = dict[str, Any]
"""Keys of a source."""

SPREADSHEET_DAYS = (10_000, 60_000)  # 1927 to 2064
DATE_NAME = re.compile("date|datum|fecha|year|period|month|week", re.IGNORECASE)


def guess_time(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Find the columns of the time, unless the rows are to be taken in order."""
    if source.order:
        return {}
    # A comma in --time parts two names, unless it is within one.
    by_parts = {tuple(part.strip() for part in name.split(",")): [name] for name in table.cells}
    names = by_parts.get(tuple(source.time_columns), source.time_columns)
    require_columns(table.cells, names, next(iter(table.labels)))
    names = names or find_time_columns(table.cells, kinds)
    return {"time": names[0] if len(names) == 1 else names or None}


def guess_time_format(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Find how the time is written, also from its name where it is a plain number."""
    if not source.time or source.time_format:
        return {}
    rows = Rows.of(table, source)
    column = time_column(rows.cells, source)
    if column.dtype.kind in "Mm":
        return {}
    text = as_text(column)
    form = _format_of_parts(rows.cells, source.time_columns, text) or find_format(text)
    has_numeric_step = re.fullmatch(r"[\d.e+-]+", str(source.step))
    if form == "number" and AGE.fullmatch(str(text.name)):
        answers = [
            ("it counts on, as a person's does", {"time_format": "number"}),
            ("it counts back from the present", {"time_format": "age"}),
        ]
        is_deep = np.nanmax(numbers_in(text)) > 1000
        finding = f'The time "{text.name}" is an age.'
        raise Doubts(Question(finding, dict(reversed(answers) if is_deep else answers)))
    if form == "age":
        note(
            f'"{text.name}" counts back from the present, so its greatest value is the first step.'
        )
    if form == "number" and not has_numeric_step:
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
    usual = steps.usual_interval(times, rows.series)
    if not rows.series.any():
        _doubt_lone_series(times, usual, rows, source.time_columns)
    with suppress(steps.Irregular):
        size = steps.by_time(times, rows.episode, None, lambda _: None).step_seconds
        if size == DAY and times.kind == "dates" and _skips_weekends(times):
            return {"step": steps.WORKING_DAYS}
        # Entities that are read in turn lie on a grid much finer than any one of them does.
        if not size or len(rows.entities) == 1 or usual < 2 * size:
            return {}
    step = steps.choose_step(times, rows.series)
    described = steps.describe_step(steps.parse_step(step, times.kind), times.kind)
    note(
        f"The times are irregular, so values are averaged in bins of {described}, near the "
        "usual interval between one variable's readings. Choose another with --step."
    )
    return {"step": step}


def _skips_weekends(times: Times) -> bool:
    """Say whether dates span two weekends or more, and none falls on one."""
    days = np.unique(steps.days_of(times.local))
    return len(days) > 10 and bool(np.is_busday(days).all())


def _format_of_parts(cells: pd.DataFrame, names: list[str], text: pd.Series) -> str | None:
    """Return the format of a time whose parts are the columns `names`, if they are."""
    parts = find_parts(cells, names)
    forms = list(parts.values())
    if len(forms) < 2 or list(parts) != names:
        return None
    if forms[1] in PERIODS:
        return forms[1] if len(forms) == 2 else None
    if forms[1] != "%V":
        return " ".join(forms)
    if np.isnan(parse_times(text, "%G %V")).any():
        answer = _in_order(np.diff(numbers_in(cells[names[0]])), names)
        raise Doubts(Question("These weeks are not those of ISO 8601.", answer))
    return "%G %V"


def _meaning_of_numbers(text: pd.Series) -> str:
    """Return the format of a time that is a plain number, by its name and its range."""
    name, values = str(text.name), numbers_in(text)
    if any(are_between(values / 1000**power, *UNIX_TIMES) for power in range(4)):
        return "unix"
    for unit, named in UNIT_NAMES.items():
        if re.fullmatch(rf"(.*[ _(\[/])?({named})[)\]]?", name, re.IGNORECASE):
            return unit
    is_dated = DATE_NAME.search(name)
    if are_between(values, *YEARS) and (is_dated or parts_named(name) or values[0] > 1700):
        return "decimal_year" if (values % 1).any() else "%Y"
    if are_between(values, *SPREADSHEET_DAYS) and (is_dated or np.ptp(values) < len(values) / 2):
        return "spreadsheet"
    return "number"


def _hours_or_minutes(seconds: Floats, series: Codes, text: pd.Series) -> str:
    """Return the format of times such as 12:30, which a stopwatch and a clock write alike.

    They are hours unless they start near 0, and go on in even steps of under one whole unit.
    """
    name = str(text.name)
    if re.search(r"m:?ss|min.*sec", name, re.IGNORECASE):
        return "minutes:seconds"
    intervals = abs(moves(seconds, series))
    intervals = intervals[intervals > 0]
    shortest = intervals.min(initial=DAY)
    is_stopwatch = max(shortest, np.nanmin(seconds)) < 3600 and (intervals == shortest).mean() > 0.8
    if not is_stopwatch or re.search("hh|hour", name, re.IGNORECASE):
        return "elapsed"
    answers = {
        "they are minutes and seconds": {"time_format": "minutes:seconds"},
        "they are hours and minutes": {"time_format": "elapsed"},
    }
    if shortest > 60 and np.nanmax(seconds) <= DAY:
        answers = dict(reversed(answers.items()))
    finding = describe(text, seconds == np.nanmax(seconds), "could be in either of two units")
    raise Doubts(Question(finding, answers))


def _doubt_lone_series(times: Times, usual: float, rows: Rows, names: list[str]) -> None:
    """Ask about times that could not be those of one series, such as the hour of the day alone."""
    name, changes = str(times.column.name), np.diff(times.values)
    distinct = len(np.unique(times.values))
    share_filled = distinct / (np.ptp(times.values) / usual + 1)
    leaps, others = sorted([(changes < 0).sum(), (changes > 0).sum()])
    step = steps.choose_step(times, rows.series)
    as_given: dict[str, Options] = {"the times are right": {"step": step}}
    repeats = distinct < len(changes) / 2 and distinct < len(rows.cells.drop_duplicates()) / 2
    if repeats or (share_filled < 0.2 and 1 < leaps < others / 4):
        how = "repeat with other values" if repeats else "leap to and fro, as in a typical year"
        raise Doubts(
            Question(f'The times in "{name}" {how}.', _in_order(changes, names) | as_given)
        )
    if times.kind == "numbers" and DATE_NAME.search(name) and share_filled < 0.7:
        finding = f'As plain numbers, the times in "{name}" leave many steps empty.'
        as_codes = {"they are codes, as 200648 is for a week": {"step": steps.EACH_ROW}}
        raise Doubts(Question(finding, as_codes | as_given))


def _in_order(changes: Floats, names: list[str]) -> dict[str, Options]:
    """Return the answer that takes the rows as steps, and leaves out the time's columns."""
    is_backwards = (changes < 0).sum() > 2 * (changes > 0).sum() + 2
    order = "newest-first" if is_backwards else "oldest-first"
    return {"the rows are even steps": {"order": order, "drop": names}}
