"""`guess_source` finds what a person would see in a table at a glance.

It finds which columns give the time, the entities and the episodes, which are no variables, how
times and numbers are written, and how long a step is. Where a table could be read in two ways, it
raises an error that gives the options for each. docs/reading.md describes the rules.

Each function `_guess_...` takes the table, the source as it is known so far, and the kind of each
column that has no role yet: "time", "number" or "word". It returns the keys that it settles.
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
    clean_for_parsing,
    describe_cell,
    is_text,
    listed,
    looks_numeric,
    require_columns,
)
from causalmint.tables.codes import Integers
from causalmint.tables.files import ARRAYS, format_of
from causalmint.tables.ingest import source_of_rows
from causalmint.tables.questions import AmbiguousInput, Options, Question
from causalmint.tables.reading import Table
from causalmint.tables.series import Rows, decimal_mark, file_numbers, require_few_variables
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
    IrregularTimes,
    Times,
    changes_in_series,
    choose_step,
    days_of,
    describe_step,
    grid_by_time,
    parse_step,
    read_times,
    refuse_midnight,
    time_column,
    usual_interval,
)
from causalmint.tables.unpivoting import month_columns, named_steps, unpivoted

Guess = dict[str, Any]
"""These are keys of a source, with the values that were found for them."""

CELLS_SAMPLED = 500
"""About how many of a column's cells decide its kind."""
OFTEN_REPEATED = 0.2
"""If over this share of the rows repeat a time, some column should tell them apart."""
FEWEST_STEPS = 10
"""The fewest columns that are taken to be steps."""
SPREADSHEET_DAYS = (10_000, 60_000)
"""These are the years 1927 to 2064, in the days that a spreadsheet counts."""
DATE_NAME = re.compile("date|datum|fecha|year|period|month|week", re.IGNORECASE)
PLAIN_DECIMAL = r"-?\d+\.\d+"
NUMBER_WITH_UNIT = r"[-+]?[\d.,]+( ?%| \D+)?"
YEAR = re.compile(r"[12]\d{3}")


def guess_source(table: Table, source: SeriesSource, note: Note) -> tuple[Table, SeriesSource]:
    """Return a table with its steps in rows, and `source` with what it leaves open filled in.

    Whatever is ambiguous is an error.
    """
    layout = {key: value for key, value in table.layout.items() if getattr(source, key) is None}
    source = source.model_copy(update=layout)
    if source.events:  # Its entry names the columns and the step.
        return table, source.model_copy(update=_decimal_of_events(table, source, note))
    if _has_months_across(table, source):
        table = replace(table, cells=unpivoted(table.cells), columns_differ=None)
        source = source.model_copy(update={"transpose": True})
    named = [*filter(None, [source.episode, source.entity]), *(source.columns or [])]
    require_columns(table.cells, named, next(iter(table.labels)))
    source = source.model_copy(update={"missing": _with_gap_symbols(table, source, note)})
    kinds = {name: _kind_of_column(column, source) for name, column in table.cells.items()}
    for guess in (
        _guess_episode_axis,
        _guess_time,
        _guess_transpose,
        _guess_entity,
        _guess_shared_times,
        _guess_episode,
        _guess_drop,
        _guess_time_format,
        _guess_decimal,
        _guess_step,
    ):
        assigned = {*source.key_columns, *source.drop}
        unassigned = {name: kind for name, kind in kinds.items() if name not in assigned}
        source = source.model_copy(update=guess(table, source, unassigned, note))
    return table, source


def _decimal_of_events(table: Table, source: SeriesSource, note: Note) -> Guess:
    """Record the values' decimal mark, unless that could change how the times are read.

    Times that are numbers are read with a point where the source gives no mark.
    """
    guess = _guess_decimal(table, source_of_rows(source), {}, note)
    if guess.get("decimal") == "," and source.time_format in NUMERIC:
        return {}
    return guess


def _has_months_across(table: Table, source: SeriesSource) -> bool:
    """Say whether a table has a row for each year, and a column for each month."""
    if source.transpose or source.time:
        return False
    months = month_columns(table.cells)
    if not months:
        return False
    january, *_ = months
    if january == "column_2":
        answers: dict[str, Options] = {
            "they are months": {"transpose": True},
            "they are variables": {"time": "column_1"},
        }
        raise AmbiguousInput(
            Question("Twelve columns without names follow a column of years.", answers)
        )
    return True


def _with_gap_symbols(table: Table, source: SeriesSource, note: Note) -> list[str | float]:
    """Return the source's `missing`, with symbols such as .. and #DIV/0! that are among numbers."""
    symbols = set()
    for name in source.value_columns(table.cells):
        column = table.cells[name]
        if is_text(column) and looks_numeric(column).any():
            is_symbol = column.str.fullmatch(GAP_MARK.pattern, case=False)
            symbols |= set(column[is_symbol].unique())
    new = sorted(symbols - set(source.missing))
    if new:
        note(f"These symbols are read as gaps: {listed(new)}.")
    return [*source.missing, *new]


def _kind_of_column(column: pd.Series, source: SeriesSource) -> str:
    """Return "time", "number" or "word".

    Most cells decide, so that one bad cell is an error and not a reason to leave the column out.
    """
    if column.dtype.kind in "Mm":
        return "time"
    if is_text(column):
        if column.iloc[:CELLS_SAMPLED].str.fullmatch(PLAIN_DECIMAL).mean() > 0.9:
            return "number"  # Most columns end here, which spares them the slower tests.
        filled = clean_for_parsing(column, source).dropna()
    else:
        filled = column.dropna()
    sample = as_text(filled.iloc[:: len(filled) // CELLS_SAMPLED + 1])
    if sample.empty:
        return "number"
    if sample.str.fullmatch(COMPACT_DATE).all() and sample.nunique() > 1:
        return "time"
    if not is_text(column) or looks_numeric(sample).mean() > 0.5:
        return "number"
    share_of_times = np.mean([bool(TIME.fullmatch(cell)) for cell in sample])
    if share_of_times > 0.5 or period_format(sample):
        return "time"
    # Numbers with a unit, or among many odd gaps, are values to put right.
    return "number" if sample.str.fullmatch(NUMBER_WITH_UNIT).mean() > 0.1 else "word"


def _guess_episode_axis(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Take the first of an array's three axes to be its episodes."""
    from_arrays = all(format_of(Path(name)) in ARRAYS for name in table.labels)
    if source.episode or not from_arrays or EPISODE not in kinds:
        return {}
    if len(table.labels) > 1:
        raise CausalmintError("Several arrays hold episodes. Join them into one file.")
    return {"episode": EPISODE}


def _guess_time(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Find the columns of the time, unless the rows are to be taken in order."""
    if source.order:
        return {}
    names = source.time_columns
    # A comma in --time separates two names, unless it is within one.
    for name in table.cells:
        if [part.strip() for part in name.split(",")] == source.time_columns:
            names = [name]
    require_columns(table.cells, names, next(iter(table.labels)))
    if not names:
        names = find_time_columns(table.cells, kinds)
    if len(names) > 1:
        return {"time": names}
    return {"time": next(iter(names), None)}


def _guess_transpose(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Ask about a table without a time whose columns outnumber its rows, or are named by times."""
    if source.time or source.order or source.transpose:
        return {}
    count = list(kinds.values()).count("number")
    titles = named_steps(table.cells).values()
    dated = [title for title in titles if TIME.fullmatch(title) or YEAR.fullmatch(title)]
    is_wide = count > len(table.cells) and count >= FEWEST_STEPS
    if len(dated) < FEWEST_STEPS and not is_wide:
        return {}
    answers: dict[str, Options] = {
        "the steps are columns": {"transpose": True},
        "they are rows, oldest first": {"order": "oldest-first"},
    }
    finding = f"The steps seem to be columns: there are {count:,} of numbers, and no time."
    raise AmbiguousInput(Question(finding, answers))


def _guess_entity(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Take a table with one column of values, and one of names, to be in long form.

    Only times that come twice make that certain. Without them, the owner is asked.
    """
    if source.entity or source.each_file == "entity":
        return {}
    numeric = [name for name in source.value_columns(kinds) if kinds.get(name) == "number"]
    value_columns = {name for name in numeric if not _is_counter(table.cells[name])}
    candidates = []
    if not source.time:
        words = [name for name, kind in kinds.items() if kind == "word"]
        most_labels = len(table.cells) / 2
        candidates = [name for name in words if 1 < table.cells[name].nunique() < most_labels]
    elif len(value_columns) < 3:  # One of two could hold numbered entities.
        candidates = _label_columns(table, source, kinds)
    if not candidates:
        return {}
    entity, *_ = candidates
    if len(value_columns - {entity}) != 1:
        return {}
    if source.time and _repeated_share(table, source):
        return {"entity": entity}
    finding = "There is one column of values, and no time comes twice."
    raise AmbiguousInput(Question(finding, {f'"{entity}" says what each is': {"entity": entity}}))


def _guess_shared_times(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Ask about the column that best tells apart many rows of one time."""
    if not source.time or source.step:
        return {}
    repeated_share = _repeated_share(table, source)
    if repeated_share <= OFTEN_REPEATED:
        return {}
    candidates = _label_columns(table, source, kinds)
    if not candidates:
        return {}
    name, *_ = candidates
    answers: list[tuple[str, Options]] = []
    if not source.entity and source.each_file != "entity":
        answers.append(("they are measured side by side, as stations are", {"entity": name}))
    if not source.episode:
        answers.append(("they are separate series, as patients are", {"episode": name}))
    if SUBJECT.fullmatch(name):
        answers.reverse()
    if answers and _repeated_share(table, source, name) < repeated_share - 0.001:
        finding = f'Many rows share a time, and "{name}" could tell them apart.'
        raise AmbiguousInput(Question(finding, dict(answers)))
    return {}


def _repeated_share(table: Table, source: SeriesSource, *others: str) -> float:
    """Return the share of rows whose time, episode, entity and `others` an earlier row has."""
    keys = table.cells[[*source.key_columns, *others]].reset_index(drop=True)
    if not source.episode and source.each_file != "part":
        keys[None] = file_numbers(table.cells)  # No column of the table has this name.
    return float(keys.duplicated().mean())


def _label_columns(table: Table, source: SeriesSource, kinds: Kinds) -> list[str]:
    """Return the columns that could tell rows of one time apart, those that do so best first.

    Any column of words could. Where times often repeat, so could one with few distinct values, if
    it is no part of the time, has no fractions, and leaves under 1% of the rows repeated.
    """
    counts = {name: table.cells[name].nunique() for name in kinds}
    labels = [name for name, kind in kinds.items() if kind == "word" and counts[name] > 1]
    if _repeated_share(table, source) > OFTEN_REPEATED:
        for name, count in counts.items():
            has_few_values = 1 < count < len(table.cells) / 10
            if not has_few_values or name in labels or parts_named(name):
                continue
            has_fractions = (numbers_in(table.cells[name]) % 1).any()
            if not has_fractions and _repeated_share(table, source, name) < 0.01:
                labels.append(name)
    return sorted(labels, key=lambda name: round(_repeated_share(table, source, name), 2))


def _guess_episode(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Ask about a column that seems to divide one file's rows into separate series."""
    if source.episode or len(table.labels) > 1:
        return {}
    for name, kind in kinds.items():
        column = table.cells[name]
        if name not in source.real and _names_episodes(column, kind, has_time=bool(source.time)):
            option = "real" if kind == "number" else "drop"
            answers: dict[str, Options] = {
                "it names separate series": {"episode": name},
                "it does not": {option: [name]},
            }
            finding = f'"{name}" parts the rows into {column.nunique():,} groups.'
            raise AmbiguousInput(Question(finding, answers))
    return {}


def _names_episodes(column: pd.Series, kind: str, has_time: bool) -> bool:
    """Say whether a column's words or whole numbers could each name an episode.

    They must have five rows each on average. In a table with a time, the column must be named as a
    subject is, and have one run of rows for each label. Without a time, either will do, but runs
    alone need more than three numbers.
    """
    is_named = SUBJECT.fullmatch(str(column.name))
    if kind == "time" or parts_named(str(column.name)) or (has_time and not is_named):
        return False
    numbers, labels = pd.factorize(as_text(column))
    if not 1 < len(labels) <= len(column) / 5 or "" in labels:
        return False
    if kind != "word" and not labels.str.fullmatch(r"\d+").all():
        return False
    has_one_run_each = bool(np.count_nonzero(np.diff(numbers)) == len(labels) - 1)
    if is_named:
        return has_one_run_each or not has_time
    return has_one_run_each and (len(labels) > 3 or kind == "word")


def _guess_drop(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Leave out the columns that are no variables, and say which.

    In a table without a time, a column that falls evenly could be one, so the owner is asked.
    """
    if source.columns:
        return {}
    is_order_open = not (source.time or source.order) and len(table.cells) > 2 * FEWEST_STEPS
    left_out = []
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
            if is_order_open and even_change(numbers_in(column.iloc[:1000])) < 0:
                require_oldest_first(column, Rows.of(table, source).series)
            continue
        left_out.append(name)
    if not source.entity:  # This is checked now, since later guesses take long on many columns.
        require_few_variables(len(kinds) - len(left_out))
    return {"drop": [*source.drop, *left_out]}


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
    changes = np.diff(values)[np.diff(file_numbers(column)) == 0]
    if values[0] < 10 and (changes > 0).all():
        return True
    if not even_change(values):
        return False
    directions = set(np.sign(changes)) - {0}
    return len(directions) == 1


def _tells_time(column: pd.Series) -> bool:
    """Say whether a column is named as a time or a part of one is, and counts on as they do."""
    name = str(column.name)
    if len(name) < 3:  # T, d and h are quantities too.
        return False
    if parts_named(name):
        return bool(even_change(numbers_in(column)))
    return counts_time(column)


def _guess_time_format(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Find how the time is written, also from its name where it is a plain number."""
    if not source.time or source.time_format:
        return {}
    rows = Rows.of(table, source)
    column = time_column(rows.cells, source)
    if column.dtype.kind in "Mm":
        return {}
    text = as_text(column)
    name = str(text.name)
    time_format = _format_of_parts(rows.cells, source.time_columns, text) or find_format(text)
    if time_format == "number" and AGE.fullmatch(name):
        answers = [
            ("it counts on, as a person's does", {"time_format": "number"}),
            ("it counts back from the present", {"time_format": "age"}),
        ]
        if np.nanmax(numbers_in(text)) > 1000:  # No person is that old.
            answers.reverse()
        raise AmbiguousInput(Question(f'The time "{name}" is an age.', dict(answers)))
    if time_format == "age":
        note(f'"{name}" counts back from the present, so its greatest value is the first step.')
    has_numeric_step = re.fullmatch(r"[\d.e+-]+", str(source.step))
    if time_format == "number" and not has_numeric_step:
        time_format = _format_of_numbers(text)
    if time_format in SEXAGESIMAL:
        seconds = parse_times(text, time_format)
        refuse_midnight(seconds, rows.series, text)
        if time_format == "elapsed" and text.str.count(":").max() == 1:
            time_format = _hours_or_minutes(seconds, rows.series, text)
    return {"time_format": time_format}


def _format_of_parts(cells: pd.DataFrame, names: list[str], text: pd.Series) -> str | None:
    """Return the format of a time whose parts, from the year down, are the columns `names`.

    `text` holds those columns joined. If they are no such parts, the result is None.
    """
    parts = find_parts(cells, names)
    if len(parts) < 2 or list(parts) != names:
        return None
    _year, second_part, *finer_parts = parts.values()
    if second_part in PERIODS:
        return None if finer_parts else second_part
    if second_part != "%V":
        return " ".join(parts.values())
    if np.isnan(parse_times(text, "%G %V")).any():
        year_column, *_ = names
        answers = _rows_as_steps(np.diff(numbers_in(cells[year_column])), names)
        raise AmbiguousInput(Question("These weeks are not those of ISO 8601.", answers))
    return "%G %V"


def _format_of_numbers(text: pd.Series) -> str:
    """Return the format of a time that is a plain number, by its name and its range."""
    name = str(text.name)
    values = numbers_in(text)
    # Unix times count seconds, milliseconds, microseconds or nanoseconds.
    if any(are_between(values / 1000**power, *UNIX_TIMES) for power in range(4)):
        return "unix"
    for unit, unit_pattern in UNIT_NAMES.items():
        if re.fullmatch(rf"(.*[ _(\[/])?({unit_pattern})[)\]]?", name, re.IGNORECASE):
            return unit
    is_named_date = DATE_NAME.search(name)
    if are_between(values, *YEARS) and (is_named_date or parts_named(name) or values[0] > 1700):
        return "decimal_year" if (values % 1).any() else "%Y"
    has_several_a_day = np.ptp(values) < len(values) / 2
    if are_between(values, *SPREADSHEET_DAYS) and (is_named_date or has_several_a_day):
        return "spreadsheet"
    return "number"


def _hours_or_minutes(seconds: Floats, series: Integers, text: pd.Series) -> str:
    """Return the format of times such as 12:30, which a stopwatch and a clock write alike.

    `seconds` reads them as hours and minutes, and so they are taken, unless they start near 0 and
    go on in even steps of under one whole unit. Then the owner is asked. A name can settle it.
    """
    name = str(text.name)
    if re.search(r"m:?ss|min.*sec", name, re.IGNORECASE):
        return "minutes:seconds"
    intervals = abs(changes_in_series(seconds, series))
    intervals = intervals[intervals > 0]
    shortest = intervals.min(initial=DAY)
    is_under_an_hour = max(shortest, np.nanmin(seconds)) < 3600
    could_be_stopwatch = is_under_an_hour and (intervals == shortest).mean() > 0.8
    if not could_be_stopwatch or re.search("hh|hour", name, re.IGNORECASE):
        return "elapsed"
    answers = [
        ("they are minutes and seconds", {"time_format": "minutes:seconds"}),
        ("they are hours and minutes", {"time_format": "elapsed"}),
    ]
    latest = np.nanmax(seconds)
    if shortest > 60 and latest <= DAY:
        answers.reverse()
    finding = describe_cell(text, seconds == latest, "could be in either of two units")
    raise AmbiguousInput(Question(finding, dict(answers)))


def _guess_decimal(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Record the decimal mark, where any number is written as text."""
    has_text = any(is_text(table.cells[name]) for name in source.value_columns(table.cells))
    return {"decimal": decimal_mark(table, source)} if has_text else {}


def _guess_step(table: Table, source: SeriesSource, kinds: Kinds, note: Note) -> Guess:
    """Give a step to working days, and to times that are too irregular to have their own."""
    if not source.time or source.step:
        return {}
    rows = Rows.of(table, source)
    times = read_times(rows.cells, source, rows.series)
    interval = usual_interval(times, rows.series)
    if not rows.series.any():
        _check_single_series(times, interval, rows, source.time_columns)
    with suppress(IrregularTimes):
        step_seconds = grid_by_time(times, rows.episode, None, lambda _: None).step_seconds
        if step_seconds == DAY and times.kind == "dates" and _skips_weekends(times):
            return {"step": WORKING_DAYS}
        # Entities that are read in turn lie on a grid much finer than any one of them does.
        if not step_seconds or len(rows.entities) == 1 or interval < 2 * step_seconds:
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


def _check_single_series(times: Times, interval: float, rows: Rows, names: list[str]) -> None:
    """Ask about times that could not be those of one series, such as the hour of the day alone.

    Such times mostly repeat while the rows differ. Or they fill little of their span and now and
    then jump back, as the months of a typical meteorological year do. Or they are codes for dates.
    `interval` is the usual one between rows, and `names` are the columns of the time.
    """
    name = str(times.column.name)
    changes = np.diff(times.values)
    distinct = len(np.unique(times.values))
    share_filled = distinct / (np.ptp(times.values) / interval + 1)
    against_order, in_order = sorted([(changes < 0).sum(), (changes > 0).sum()])
    step = choose_step(times, rows.series)
    as_given: dict[str, Options] = {"the times are right": {"step": step}}
    often_repeat = distinct < len(changes) / 2 and distinct < len(rows.cells.drop_duplicates()) / 2
    jump_back = share_filled < 0.2 and 1 < against_order < in_order / 4
    if often_repeat or jump_back:
        how = (
            "repeat with other values" if often_repeat else "leap to and fro, as in a typical year"
        )
        finding = f'The times in "{name}" {how}.'
        raise AmbiguousInput(Question(finding, _rows_as_steps(changes, names) | as_given))
    if times.kind == "numbers" and DATE_NAME.search(name) and share_filled < 0.7:
        finding = f'As plain numbers, the times in "{name}" leave many steps empty.'
        as_codes = {"they are codes, as 200648 is for a week": {"step": EACH_ROW}}
        raise AmbiguousInput(Question(finding, as_codes | as_given))


def _rows_as_steps(changes: Floats, names: list[str]) -> dict[str, Options]:
    """Return the answer that takes the rows as steps, and leaves out the time's columns.

    The rows are newest first if far more of the time's `changes` are falls than rises.
    """
    is_backwards = (changes < 0).sum() > 2 * (changes > 0).sum() + 2
    order = "newest-first" if is_backwards else "oldest-first"
    return {"the rows are even steps": {"order": order, "drop": names}}
