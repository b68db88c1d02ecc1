"""From a source of series to the real data, with any prior knowledge of their graph.

A table of coded events, as in MEDS, cut into episodes of chosen items.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.durations import describe_duration
from causalmint.errors import CausalmintError
from causalmint.progress import say
from causalmint.schema.sources import Events, Labels, SeriesSource
from causalmint.tables.advice import Concern, concerns
from causalmint.tables.cells import (
    Floats,
    Note,
    as_text,
    is_text,
    listed,
    require_columns,
    without_gaps,
)
from causalmint.tables.doubts import Doubts, Question
from causalmint.tables.priors import with_priors
from causalmint.tables.reading import Locate, Table, read_table
from causalmint.tables.screening import Screening, changes, require_no_doubt, suspicions
from causalmint.tables.series import to_series
from causalmint.tables.time_formats import SEXAGESIMAL, find_format
from causalmint.tables.times import Codes, read_times, refuse_midnight, time_column


def cut_episodes(
    table: Table, source: SeriesSource, events: Events, locate: Locate, note: Note
) -> Table:
    """The subject becomes an episode's number, the time its elapsed time, and the code a label."""
    subject, code, time = str(source.episode), str(source.entity), source.time_columns[0]
    values = source.columns or [name for name in table.cells if name not in source.key_columns]
    require_columns(table.cells, values, next(iter(table.labels)))
    cells = table.cells[[*source.key_columns, *values]]
    cells = cells[_has_value(cells[time], source)]
    numbers, codes = pd.factorize(as_text(cells[code]))
    items = np.array(_items(list(codes), events, locate, note), dtype=object)[numbers]
    is_start, is_end = (codes.str.match(pattern)[numbers] for pattern in (events.start, events.end))
    measured = pd.notna(items) & np.any(
        [_has_value(cells[name], source) for name in values], axis=0
    )
    for key, found in {"start": is_start, "end": is_end, "item": measured}.items():
        if not found.any():
            raise CausalmintError(f'No event in the column "{code}" fits source.events.{key}.')

    used = is_start | is_end | measured
    subjects = pd.factorize(as_text(cells[subject]), sort=True)[0][used]
    cells = cells[used]
    seconds, written = _times(cells, source, subjects)
    log = pd.DataFrame({"subject": subjects, "time": seconds})
    is_start, is_end = is_start[used], is_end[used]
    # A reading at the very moment of a start or an end is inside. An end closes an earlier start.
    opened = log[is_start].assign(begun=lambda starts: starts["time"])
    opened = opened.drop_duplicates().sort_values(["subject", "time"])
    opened = opened.assign(episode=range(len(opened))).sort_values("time")
    closed = log[is_end & ~is_start].assign(ended=lambda ends: ends["time"]).sort_values("time")
    match = {"on": "time", "by": "subject"}
    opened = pd.merge_asof(opened, closed, direction="forward", allow_exact_matches=False, **match)
    readings = log[~is_start & ~is_end].reset_index().sort_values("time")
    readings = pd.merge_asof(readings, opened, **match)
    readings = readings[readings["episode"].notna() & ~(readings["time"] > readings["ended"])]

    labels = items[used][readings["index"]]
    counts = Counter(labels)
    chosen = sorted(counts, key=lambda label: (-counts[label], label))[: events.most_frequent]
    kept = pd.Series(labels).isin(chosen).to_numpy()
    note(
        f"Kept {kept.sum():,} of {len(table.cells):,} events: the values of {len(chosen)} items, "
        f"within {len(opened):,} episodes."
    )
    if not kept.any():
        raise CausalmintError("No item has a value between a start and an end of source.events.")
    readings = readings[kept]
    cut = cells.iloc[readings["index"]][values].copy()
    cut[subject] = readings["episode"].to_numpy(np.int64)
    cut[code] = pd.array(labels[kept], dtype="str")
    cut[time] = pd.to_timedelta((readings["time"] - readings["begun"]).to_numpy(), unit="s")
    subject_of_episode = opened.sort_values("episode")["subject"].tolist()
    return replace(table, cells=cut, layout=table.layout | written, subjects=subject_of_episode)


def _times(
    cells: pd.DataFrame, source: SeriesSource, subjects: Codes
) -> tuple[Floats, dict[str, str]]:
    """Return the events' times, and the source's `time_format` if they are written as text."""
    column = time_column(cells, source)
    if column.dtype.kind in "Mm":
        return read_times(cells, source, subjects).values, {}
    text = as_text(column)
    written = {"time_format": source.time_format or find_format(text)}
    joined = source.model_copy(update=written | {"time": text.name})
    seconds = read_times(text.to_frame(), joined, subjects).values
    if written["time_format"] in SEXAGESIMAL and not source.time_format:
        refuse_midnight(seconds, subjects, text)
    return seconds, written


def _has_value(column: pd.Series, source: SeriesSource) -> pd.Series:
    return (without_gaps(column, source) if is_text(column) else column).notna()


def _items(codes: list[str], events: Events, locate: Locate, note: Note) -> list[str | None]:
    """Each code's label, or None where it is no item."""
    matches = (re.match(events.item, code) for code in codes)
    items = [found and (found.groups() or [found[0]])[0] for found in matches]
    labels = _labels(events.labels, locate, note) if events.labels else {i: i for i in items}
    return [labels.get(item) for item in items]


def _labels(labels: Labels, locate: Locate, note: Note) -> dict[str | None, str | None]:
    """Two items with one label stay apart."""
    cells = read_table(
        SeriesSource(files=[labels.file], header=1, first_row=2, footer=0), locate, note
    ).cells
    require_columns(cells, [labels.item, labels.label], labels.file.name)
    named = dict(zip(as_text(cells[labels.item]), as_text(cells[labels.label]), strict=True))
    counts = Counter(named.values())
    return {item: text if counts[text] == 1 else f"{text} {item}" for item, text in named.items()}


def ingest(source: SeriesSource, locate: Locate) -> xr.Dataset:
    """Read a source. The attribute `warnings` says what a reader of the datasheet should know."""
    table = read_rows(source, locate, say)
    real, screenings = to_series(table, as_rows(source), say)
    require_no_doubt(screenings)
    real = completed(real, table, source, locate, say)
    made_gaps = [change for each in screenings for change in changes(each)]
    for change in made_gaps:
        say(change.for_owner)
    found = [*made_gaps, *doubtful(real, screenings)]
    warnings = [*_declared(source), *(concern.for_datasheet for concern in found)]
    if table.has_multiline_cells:
        warnings.append("Some cells span several lines. If their quotes are strays, rows are lost.")
    return real.assign_attrs(warnings=list(dict.fromkeys(warnings)))


def read_rows(source: SeriesSource, locate: Locate, note: Note, keep_text: bool = False) -> Table:
    """Return a source's table, with any events cut into episodes."""
    table = read_table(source, locate, note, keep_text)
    return cut_episodes(table, source, source.events, locate, note) if source.events else table


def as_rows(source: SeriesSource) -> SeriesSource:
    """Return the source that describes the table from `read_rows`, where events have one time."""
    return source.model_copy(update={"time": source.time_columns[0]}) if source.events else source


def doubtful(real: xr.Dataset, screenings: list[Screening]) -> list[Concern]:
    """Return all that is kept in a series, though it could spoil the benchmark."""
    return [*(concern for each in screenings for concern in suspicions(each)), *concerns(real)]


def _declared(source: SeriesSource) -> Iterator[str]:
    """Say what the source's entry takes out of the data. The recipe holds the same."""
    if source.drop:
        yield f"These were left out of the source: {listed(source.drop)}."
    if source.missing:
        yield f"These were read as gaps in every column: {', '.join(map(str, source.missing))}."
    if source.valid:
        names = listed(source.valid)
        yield f"Any reading outside the recipe's valid range became a gap in {names}."


def completed(
    real: xr.Dataset, table: Table, source: SeriesSource, locate: Locate, note: Note
) -> xr.Dataset:
    """Return a series with its priors, unless no graph could be made of it."""
    names, x = real["variable"].values.tolist(), real["x"].values
    if len(names) < 2:
        step = real.attrs["step_seconds"]
        length = f"{x.shape[1]:,} steps of {describe_duration(step) if step else 'no known length'}"
        found = f'only "{names[0]}", with {length}' if names else "none"
        finding = f"A graph needs two variables or more, found {found}."
        if len(table.labels) > 1 and source.each_file != "entity" and not source.entity:
            raise Doubts(Question(finding, {"each file is a variable": {"each_file": "entity"}}))
        raise CausalmintError(f"{finding}\nGive more columns, or a file for each variable.")
    if max(np.fmax.reduce(x, axis=None), -np.fmin.reduce(x, axis=None)) > np.finfo(np.float32).max:
        raise CausalmintError("The source holds values too large for float32. Rescale them.")
    return with_priors(real, source, locate, note, table.private_names)
