"""What a person would see in a table at a glance: its time, its form and its step."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import steps
from causalmint.sources.cells import Note, as_text, is_text, setting
from causalmint.sources.files import NETCDF, kind_of
from causalmint.sources.formats import EPISODE
from causalmint.sources.numbers import looks_numeric, without_gaps
from causalmint.sources.series import Rows
from causalmint.sources.spelling import TIME
from causalmint.sources.tables import Table
from causalmint.sources.times import COMPACT_DATE, read_times

CELLS_SAMPLED = 500
OFTEN_REPEATED = 0.2
TIME_NAME = re.compile(r"(time|date|datetime|timestamp)([ _(\[].*)?", re.IGNORECASE)


def guess_source(table: Table, source: SeriesSource, note: Note) -> SeriesSource:
    """`source`, with what it leaves open filled in. Whatever is in doubt is an error."""
    kinds = {
        name: _kind(column, source)
        for name, column in table.cells.items()
        if name not in (*source.key_columns, *source.drop)
    }
    for guess in (_episode, _time, _entity, _left_out):
        others = {name: kind for name, kind in kinds.items() if name not in source.key_columns}
        source = source.model_copy(update=guess(table, source, others, note))
    return source.model_copy(update=_step(table, source, note))


def _kind(column: pd.Series, source: SeriesSource) -> str:
    """By most of its cells, so that one bad cell is an error and not a reason to leave it out."""
    if column.dtype.kind in "Mm":
        return "time"
    sample = as_text(column.iloc[:: max(len(column) // CELLS_SAMPLED, 1)])
    if (sample := without_gaps(sample, source).dropna()).empty:
        return "number"
    if sample.str.fullmatch(COMPACT_DATE).all() and sample.nunique() > 1:
        return "time"
    if not is_text(column) or looks_numeric(sample).mean() > 0.5:
        return "number"
    if np.mean([bool(TIME.fullmatch(cell)) for cell in sample]) > 0.5:
        return "time"
    # Numbers with a unit, or among many odd gaps, are values to put right.
    return "number" if sample.str.fullmatch(r"[-+]?[\d.,]+( ?%| \D+)?").mean() > 0.1 else "word"


Guess = dict[str, Any]


def _episode(table: Table, source: SeriesSource, others: dict[str, str], note: Note) -> Guess:
    from_arrays = all(kind_of(Path(name)) == ".npy" for name in table.labels)
    if not (from_arrays and EPISODE in others and not source.episode):
        return {}
    if len(table.labels) > 1:
        raise CausalmintError("Several arrays hold episodes. Join them into one file.")
    return {"episode": EPISODE}


def _time(table: Table, source: SeriesSource, others: dict[str, str], note: Note) -> Guess:
    found = [name for name, kind in others.items() if kind == "time"]
    is_netcdf = kind_of(Path(next(iter(table.labels)))) in NETCDF
    found = found or [name for name in others if is_netcdf and name.lower() == "time"]
    found = found or [n for n in others if TIME_NAME.fullmatch(n) and _counts_on(table.cells[n])]
    if source.time or not found:
        return {}
    if len(found) > 1:
        raise CausalmintError(
            f"The columns {_listed(found)} all look like times.\nChoose one with "
            f"{setting('time')}, or join a date and a time of day with "
            f"--time {found[0]},{found[1]}."
        )
    return {"time": found[0]}


def _counts_on(column: pd.Series) -> bool:
    """Times that are plain numbers, such as a spreadsheet's days, nearly always move one way."""
    moves = pd.to_numeric(column, errors="coerce").diff().iloc[1:]
    return bool(max((moves > 0).mean(), (moves < 0).mean()) > 0.9)


def _entity(table: Table, source: SeriesSource, others: dict[str, str], note: Note) -> Guess:
    """Two columns beside the time, one of names and one of values, are a table in long form."""
    if not source.time or source.entity:
        return {}
    cells = table.cells
    keys = cells[source.key_columns].reset_index(drop=True)
    if not source.episode and source.each_file != "part":
        keys[None] = cells.index.codes[0]
    repeats = keys.duplicated()
    repeated = repeats.mean() > OFTEN_REPEATED
    labels = [name for name, kind in others.items() if kind == "word" and cells[name].nunique() > 1]
    if repeated:
        labels = labels or [
            name
            for name in others
            if cells[name].nunique() < len(cells) / 10
            and keys.assign(**{" ": cells[name].to_numpy()}).duplicated().mean() < 0.01
        ]
    constant = [name for name, kind in others.items() if kind == "word" and name not in labels]
    if len(others) - len(constant) == 2 and len(labels) == 1 and source.each_file != "entity":
        if repeats.any():
            return {"entity": labels[0]}
        raise CausalmintError(
            f'There is one column of values, and no time comes twice.\nIf "{labels[0]}" says what '
            f"each value is, use {setting('entity', labels[0])}."
        )
    if repeated and labels and not source.step:
        raise CausalmintError(
            f"Many rows share a time, and {_listed(labels[:3])} could tell them apart.\n"
            f"Use {setting('entity', labels[0])} for things measured side by side, such as "
            f"stations, or {setting('episode', labels[0])} for separate series, such as patients."
        )
    return {}


def _left_out(table: Table, source: SeriesSource, others: dict[str, str], note: Note) -> Guess:
    if source.columns:
        return {}
    drop = []
    for name, kind in others.items():
        if kind != "number":
            hint = " If it names separate series, use --episode, and if times, --time."
            note(f'Warning: left out "{name}", which holds {kind}s and not numbers.{hint}')
        elif name == "column_1" and _numbers_rows(table.cells[name]):
            note("Left out the first column, which has no name and numbers the rows.")
        else:
            continue
        drop.append(name)
    return {"drop": [*source.drop, *drop]}


def _numbers_rows(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column, errors="coerce")
    rises = numbers.diff().iloc[1:] == 1
    return bool(
        is_text(column) and numbers.min() <= 1 and (numbers % 1 == 0).all() and rises.mean() > 0.9
    )


def _step(table: Table, source: SeriesSource, note: Note) -> Guess:
    if not source.time or source.step:
        return {}
    rows = Rows.of(table, source)
    times = read_times(rows.cells, source, rows.series)
    try:
        size = steps.by_time(times, rows.episode, None, lambda _: None).step_seconds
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


def _listed(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
