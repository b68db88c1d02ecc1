"""What a person would see in a table at a glance: what each of its columns is.

What a table's time is: its columns, how it is written, and how long a step is.
"""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalmint.durations import DAY
from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables.arrays import EPISODE
from causalmint.tables.cells import (
    AGE,
    COUNTER,
    GAP_MARK,
    SUBJECT,
    TIME,
    UNIT_NAMES,
    Floats,
    Note,
    as_text,
    bare,
    describe,
    is_text,
    listed,
    looks_numeric,
    require_columns,
)
from causalmint.tables.doubts import Doubts, Options, Question
from causalmint.tables.files import ARRAYS, kind_of
from causalmint.tables.ingest import as_rows
from causalmint.tables.reading import Table, month_columns, named_steps, unpivoted
from causalmint.tables.series import Rows, decimal_mark, require_few_variables
from causalmint.tables.time_columns import (
    UNIX_TIMES,
    YEARS,
    Kinds,
    are_between,
    counts_time,
    even_change,
    find_parts,
    find_time_columns,
    numbers_in,
    parts_named,
    require_oldest_first,
)
from causalmint.tables.time_formats import (
    COMPACT_DATE,
    NUMERIC,
    PERIODS,
    SEXAGESIMAL,
    find_format,
    parse_times,
    period_format,
)
from causalmint.tables.times import (
    EACH_ROW,
    WORKING_DAYS,
    Codes,
    Irregular,
    Times,
    by_time,
    choose_step,
    days_of,
    describe_step,
    moves,
    parse_step,
    read_times,
    refuse_midnight,
    time_column,
    usual_interval,
)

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
    usual = usual_interval(times, rows.series)
    if not rows.series.any():
        _doubt_lone_series(times, usual, rows, source.time_columns)
    with suppress(Irregular):
        size = by_time(times, rows.episode, None, lambda _: None).step_seconds
        if size == DAY and times.kind == "dates" and _skips_weekends(times):
            return {"step": WORKING_DAYS}
        # Entities that are read in turn lie on a grid much finer than any one of them does.
        if not size or len(rows.entities) == 1 or usual < 2 * size:
            return {}
    step = choose_step(times, rows.series)
    described = describe_step(parse_step(step, times.kind), times.kind)
    note(
        f"The times are irregular, so values are averaged in bins of {described}, near the "
        "usual interval between one variable's readings. Choose another with --step."
    )
    return {"step": step}


def _skips_weekends(times: Times) -> bool:
    """Say whether dates span two weekends or more, and none falls on one."""
    days = np.unique(days_of(times.local))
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
    step = choose_step(times, rows.series)
    as_given: dict[str, Options] = {"the times are right": {"step": step}}
    repeats = distinct < len(changes) / 2 and distinct < len(rows.cells.drop_duplicates()) / 2
    if repeats or (share_filled < 0.2 and 1 < leaps < others / 4):
        how = "repeat with other values" if repeats else "leap to and fro, as in a typical year"
        raise Doubts(
            Question(f'The times in "{name}" {how}.', _in_order(changes, names) | as_given)
        )
    if times.kind == "numbers" and DATE_NAME.search(name) and share_filled < 0.7:
        finding = f'As plain numbers, the times in "{name}" leave many steps empty.'
        as_codes = {"they are codes, as 200648 is for a week": {"step": EACH_ROW}}
        raise Doubts(Question(finding, as_codes | as_given))


def _in_order(changes: Floats, names: list[str]) -> dict[str, Options]:
    """Return the answer that takes the rows as steps, and leaves out the time's columns."""
    is_backwards = (changes < 0).sum() > 2 * (changes > 0).sum() + 2
    order = "newest-first" if is_backwards else "oldest-first"
    return {"the rows are even steps": {"order": order, "drop": names}}


CELLS_SAMPLED = 500
OFTEN_REPEATED = 0.2
FEWEST_STEPS = 10


def guess_source(table: Table, source: SeriesSource, note: Note) -> tuple[Table, SeriesSource]:
    """Return a table with its steps in rows, and `source` with what it leaves open filled in.

    Whatever is in doubt is an error.
    """
    found = {key: value for key, value in table.layout.items() if getattr(source, key) is None}
    source = source.model_copy(update=found)
    if source.events:  # its entry names the columns and the step
        return table, source.model_copy(update=_decimal_of_events(table, source, note))
    if _has_months_across(table, source):
        table = replace(table, cells=unpivoted(table.cells), columns_differ=None)
        source = source.model_copy(update={"transpose": True})
    named = [*filter(None, [source.episode, source.entity]), *(source.columns or [])]
    require_columns(table.cells, named, next(iter(table.labels)))
    source = source.model_copy(update=_gap_marks(table, source, note))
    kinds = {name: _kind(column, source) for name, column in table.cells.items()}
    # Each step sees what the earlier ones found, and the columns that have no role yet.
    for guess in (
        _episode_axis,
        guess_time,
        _steps_in_rows,
        _entity,
        _shared_times,
        _subjects,
        _left_out,
        guess_time_format,
        _decimal,
        guess_step,
    ):
        taken = {*source.key_columns, *source.drop}
        free = {name: kind for name, kind in kinds.items() if name not in taken}
        source = source.model_copy(update=guess(table, source, free, note))
    return table, source


def _has_months_across(table: Table, source: SeriesSource) -> bool:
    """Say whether a table has a row for each year, and a column for each month."""
    months = [] if source.transpose or source.time else month_columns(table.cells)
    if months and months[0] == "column_2":
        answers: dict[str, Options] = {
            "they are months": {"transpose": True},
            "they are variables": {"time": "column_1"},
        }
        raise Doubts(Question("Twelve columns without names follow a column of years.", answers))
    return bool(months)


def _gap_marks(table: Table, source: SeriesSource, note: Note) -> Guess:
    """Record marks such as .. or #DIV/0! that stand among numbers."""
    marks = set()
    for name in source.value_columns(table.cells):
        column = table.cells[name]
        if is_text(column) and looks_numeric(column).any():
            marks |= set(column[column.str.fullmatch(GAP_MARK.pattern, case=False)].unique())
    new = sorted(marks - set(source.missing))
    if new:
        note(f"These marks are read as gaps: {listed(new)}.")
    return {"missing": [*source.missing, *new]}


def _kind(column: pd.Series, source: SeriesSource) -> str:
    """Judge by most cells, so that one bad cell is an error and not a reason to leave it out."""
    if column.dtype.kind in "Mm":
        return "time"
    if is_text(column) and column.iloc[:CELLS_SAMPLED].str.fullmatch(r"-?\d+\.\d+").mean() > 0.9:
        return "number"  # as most columns are, which spares the rest
    filled = (bare(column, source) if is_text(column) else column).dropna()
    sample = as_text(filled.iloc[:: len(filled) // CELLS_SAMPLED + 1])
    if sample.empty:
        return "number"
    if sample.str.fullmatch(COMPACT_DATE).all() and sample.nunique() > 1:
        return "time"
    if not is_text(column) or looks_numeric(sample).mean() > 0.5:
        return "number"
    if np.mean([bool(TIME.fullmatch(cell)) for cell in sample]) > 0.5 or period_format(sample):
        return "time"
    # Numbers with a unit, or among many odd gaps, are values to put right.
    return "number" if sample.str.fullmatch(r"[-+]?[\d.,]+( ?%| \D+)?").mean() > 0.1 else "word"


def _episode_axis(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Take the first of an array's three axes to be its episodes."""
    from_arrays = all(kind_of(Path(name)) in ARRAYS for name in table.labels)
    if not (from_arrays and EPISODE in kinds and not source.episode):
        return {}
    if len(table.labels) > 1:
        raise CausalmintError("Several arrays hold episodes. Join them into one file.")
    return {"episode": EPISODE}


def _steps_in_rows(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Refuse a table without a time whose columns outnumber its rows, or are named by times."""
    if source.time or source.order or source.transpose:
        return {}
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    labels = named_steps(table.cells).values()
    dated = [each for each in labels if TIME.fullmatch(each) or re.fullmatch(r"[12]\d{3}", each)]
    is_wide = len(numbers) > len(table.cells) and len(numbers) >= FEWEST_STEPS
    if len(dated) < FEWEST_STEPS and not is_wide:
        return {}
    answers: dict[str, Options] = {
        "the steps are columns": {"transpose": True},
        "they are rows, oldest first": {"order": "oldest-first"},
    }
    finding = f"The steps seem to be columns: there are {len(numbers):,} of numbers, and no time."
    raise Doubts(Question(finding, answers))


def _repeats(table: Table, source: SeriesSource, *others: str) -> float:
    """Return the share of rows whose time, episode, entity and `others` an earlier row has."""
    keys = table.cells[[*source.key_columns, *others]].reset_index(drop=True)
    if not source.episode and source.each_file != "part":
        keys[None] = table.cells.index.codes[0]
    return float(keys.duplicated().mean())


def _labels(table: Table, source: SeriesSource, kinds: Kinds) -> list[str]:
    """Return the columns that could tell rows of one time apart, those that do so best first."""
    counts = {name: table.cells[name].nunique() for name in kinds}
    labels = [name for name, kind in kinds.items() if kind == "word" and counts[name] > 1]
    if _repeats(table, source) > OFTEN_REPEATED:
        few = [name for name in kinds if 1 < counts[name] < len(table.cells) / 10]
        few = [n for n in few if not (parts_named(n) or (numbers_in(table.cells[n]) % 1).any())]
        labels += [n for n in few if n not in labels and _repeats(table, source, n) < 0.01]
    return sorted(labels, key=lambda name: round(_repeats(table, source, name), 2))


def _entity(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Take a table with one column of values, and one of names, to be in long form."""
    if source.entity or source.each_file == "entity":
        return {}
    values = [name for name in source.value_columns(kinds) if kinds.get(name) == "number"]
    values = [name for name in values if not _is_counter(table.cells[name])]
    labels = _labels(table, source, kinds) if source.time and len(values) < 3 else []
    if not source.time:
        words = [name for name, kind in kinds.items() if kind == "word"]
        labels = [name for name in words if 1 < table.cells[name].nunique() < len(table.cells) / 2]
    if not labels or len(set(values) - {labels[0]}) != 1:
        return {}
    if source.time and _repeats(table, source):
        return {"entity": labels[0]}
    finding = "There is one column of values, and no time comes twice."
    raise Doubts(Question(finding, {f'"{labels[0]}" says what each is': {"entity": labels[0]}}))


def _shared_times(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Ask about a column that tells apart many rows of one time."""
    if not source.time or source.step or _repeats(table, source) <= OFTEN_REPEATED:
        return {}
    for name in _labels(table, source, kinds)[:1]:
        answers: list[tuple[str, Options]] = []
        if not source.entity and source.each_file != "entity":
            answers.append(("they are measured side by side, as stations are", {"entity": name}))
        if not source.episode:
            answers.append(("they are separate series, as patients are", {"episode": name}))
        if SUBJECT.fullmatch(name):
            answers.reverse()
        if answers and _repeats(table, source, name) < _repeats(table, source) - 0.001:
            finding = f'Many rows share a time, and "{name}" could tell them apart.'
            raise Doubts(Question(finding, dict(answers)))
    return {}


def _subjects(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Ask about a column that seems to part one file's rows into separate series."""
    if source.episode or len(table.labels) > 1:
        return {}
    for name, kind in kinds.items():
        if name not in source.real and _names_episodes(table.cells[name], kind, bool(source.time)):
            answers: dict[str, Options] = {
                "it names separate series": {"episode": name},
                "it does not": {"real" if kind == "number" else "drop": [name]},
            }
            count = table.cells[name].nunique()
            raise Doubts(Question(f'"{name}" parts the rows into {count:,} groups.', answers))
    return {}


def _names_episodes(column: pd.Series, kind: str, has_time: bool) -> bool:
    """Say whether a column is named as a subject is or, without a time, has one run a value."""
    is_named = SUBJECT.fullmatch(str(column.name))
    if kind == "time" or parts_named(str(column.name)) or (has_time and not is_named):
        return False
    codes, labels = pd.factorize(as_text(column))
    if not 1 < len(labels) <= len(column) / 5 or "" in labels:
        return False
    is_whole = kind == "word" or labels.str.fullmatch(r"\d+").all()
    has_one_run_each = np.count_nonzero(np.diff(codes)) == len(labels) - 1
    if is_named:
        return bool(is_whole and (has_one_run_each or not has_time))
    return bool(is_whole and has_one_run_each and (len(labels) > 3 or kind == "word"))


def _left_out(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Leave out the columns that are no variables, and say which."""
    if source.columns:
        return {}
    drop = list(source.drop)
    for name, kind in kinds.items():
        column = table.cells[name]
        if kind != "number":
            note(f'Warning: left out "{name}", which holds {kind}s and not numbers.')
        elif source.real.get(name) == "all":
            continue
        elif source.transpose and name != "value" and "value" in kinds:
            note(f'Left out "{name}", which is not one of the steps.')
        elif _is_counter(column):
            note(f'Left out "{name}", which numbers the rows.')
        elif _tells_time(column):
            note(f'Left out "{name}", which tells the time.')
        else:
            is_order_open = not (source.time or source.order) and len(column) > 2 * FEWEST_STEPS
            if is_order_open and even_change(numbers_in(column.iloc[:1000])) < 0:
                require_oldest_first(column, Rows.of(table, source).series)
            continue
        drop.append(name)
    if not source.entity:  # now, since the later guesses take long on so many columns
        require_few_variables(len(kinds) - len(drop) + len(source.drop))
    return {"drop": drop}


def _is_counter(column: pd.Series) -> bool:
    """Say whether a column is named as a counter of rows is, and counts."""
    if not COUNTER.fullmatch(str(column.name)):
        return False
    values = numbers_in(column)
    if (values % 1).any() or len(np.unique(values)) < 3:
        return False
    if column.name != "column_1":
        return bool(even_change(values))
    # Without a name it must not cycle. R keeps the numbers of the rows that a subset has.
    changes = np.diff(values)[np.diff(column.index.codes[0]) == 0]
    is_subset = values[0] < 10 and (changes > 0).all()
    return bool(is_subset or (even_change(values) and len(set(np.sign(changes)) - {0}) == 1))


def _tells_time(column: pd.Series) -> bool:
    """Say whether a column is named as a time or a part of one is, and counts on as they do."""
    name = str(column.name)
    if len(name) < 3:  # T, d and h are quantities too
        return False
    return bool(even_change(numbers_in(column))) if parts_named(name) else counts_time(column)


def _decimal(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Record the decimal mark, where any number is written as text."""
    has_text = any(is_text(table.cells[name]) for name in source.value_columns(table.cells))
    return {"decimal": decimal_mark(table, source)} if has_text else {}


def _decimal_of_events(table: Table, source: SeriesSource, note: Note) -> Guess:
    """Record the values' decimal mark, unless that could change how the times are read.

    Times that are numbers are read with a point where the source gives no mark.
    """
    found = _decimal(table, as_rows(source), {}, note)
    if found.get("decimal") == "," and source.time_format in NUMERIC:
        return {}
    return found
