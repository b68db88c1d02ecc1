"""What a person would see in a table at a glance: what each of its columns is."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.arrays import EPISODE
from causalmint.sources.cells import Note, as_text, is_text, listed, require_columns
from causalmint.sources.direction import require_oldest_first
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.files import ARRAYS, kind_of
from causalmint.sources.guessing_time import Guess, guess_step, guess_time, guess_time_format
from causalmint.sources.ingest import as_rows
from causalmint.sources.numbers import bare, looks_numeric
from causalmint.sources.rows import Rows
from causalmint.sources.series import decimal_mark, require_few_variables
from causalmint.sources.spelling import COUNTER, GAP_MARK, SUBJECT, TIME
from causalmint.sources.tables import Table
from causalmint.sources.time_columns import Kinds, counts_time, even_change, numbers_in, parts_named
from causalmint.sources.time_formats import COMPACT_DATE, NUMERIC, period_format
from causalmint.sources.unpivoting import month_columns, named_steps, unpivoted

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
