"""`ingest` reads a source's files into a real series, with its priors and its warnings.

A source is either a table of readings, or a table of coded events, as in the Medical Event Data
Standard (MEDS). Events are first cut into episodes, which gives a long table of readings.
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
from causalmint.tables.advice import Concern, find_concerns
from causalmint.tables.cells import (
    Floats,
    Mask,
    Note,
    as_text,
    is_text,
    listed,
    require_columns,
    without_gaps,
)
from causalmint.tables.codes import Integers
from causalmint.tables.priors import with_priors
from causalmint.tables.questions import AmbiguousInput, Question
from causalmint.tables.reading import Locate, Table, read_table
from causalmint.tables.screening import (
    Screening,
    describe_changes,
    describe_kept,
    require_unambiguous,
)
from causalmint.tables.series import to_series
from causalmint.tables.time_formats import SEXAGESIMAL, find_format
from causalmint.tables.times import read_times, refuse_midnight, time_column
from causalmint.tables.trends import describe_treatments


def ingest(source: SeriesSource, locate: Locate) -> xr.Dataset:
    """Read a source as x(episode, time, variable), with any prior knowledge of its graph.

    `locate` gives the path of each of the source's files. The attribute `warnings` says what a
    reader of the datasheet should know.
    """
    table, real, screenings = read_series(source, locate)
    warnings = describe_reading(source, real, screenings)
    for concern in all_concerns(real, screenings):
        if concern.may_diverge:
            say(f"Warning: {concern.for_owner}")
        warnings.append(concern.for_datasheet)
    if table.has_multiline_cells:
        warnings.append("Some cells span several lines. If their quotes are strays, rows are lost.")
    return real.assign_attrs(warnings=list(dict.fromkeys(warnings)))


def read_series(source: SeriesSource, locate: Locate) -> tuple[Table, xr.Dataset, list[Screening]]:
    """Return a source's table, its series with any priors, and what was found among its values."""
    table = read_rows(source, locate, say)
    real, screenings = to_series(table, source_of_rows(source), say)
    require_unambiguous(screenings)
    return table, check_and_add_priors(real, table, source, locate, say), screenings


def describe_reading(
    source: SeriesSource, real: xr.Dataset, screenings: list[Screening]
) -> list[str]:
    """Return what was left out of a source or changed in it, and tell its owner the details."""
    changes = [*_declared_omissions(source), *describe_treatments(real)]
    for screening in screenings:
        for change in describe_changes(screening):
            say(change.for_owner)
            changes.append(change.for_datasheet)
    return changes


def read_rows(source: SeriesSource, locate: Locate, note: Note, keep_text: bool = False) -> Table:
    """Return a source's table, with any events cut into episodes.

    With `keep_text`, no cell of text becomes a number yet.
    """
    table = read_table(source, locate, note, keep_text)
    if source.events:
        return _cut_episodes(table, source, source.events, locate, note)
    return table


def source_of_rows(source: SeriesSource) -> SeriesSource:
    """Return the source that describes the table from `read_rows`.

    In a table of events, the first column of the time then holds all of it.
    """
    if not source.events:
        return source
    time, *_ = source.time_columns
    return source.model_copy(update={"time": time})


def check_and_add_priors(
    real: xr.Dataset, table: Table, source: SeriesSource, locate: Locate, note: Note
) -> xr.Dataset:
    """Check that a benchmark could be made of a series, and return it with its priors."""
    x = real["x"].values
    if real.sizes["variable"] < 2:
        finding = f"A graph needs two variables or more, found {_describe_single(real)}."
        if len(table.labels) > 1 and source.each_file != "entity" and not source.entity:
            raise AmbiguousInput(
                Question(finding, {"each file is a variable": {"each_file": "entity"}})
            )
        raise CausalmintError(f"{finding}\nGive more columns, or a file for each variable.")
    largest = max(np.fmax.reduce(x, axis=None), -np.fmin.reduce(x, axis=None))
    if largest > np.finfo(np.float32).max:
        raise CausalmintError("The source holds values too large for float32. Rescale them.")
    return with_priors(real, source, locate, note, table.private_names)


def all_concerns(real: xr.Dataset, screenings: list[Screening]) -> list[Concern]:
    """Return a warning for all that is kept in a series, though it could spoil the benchmark."""
    odd_readings = [concern for screening in screenings for concern in describe_kept(screening)]
    return [*odd_readings, *find_concerns(real)]


def _describe_single(real: xr.Dataset) -> str:
    """Describe the one variable of a series, or say that it has none."""
    if not real.sizes["variable"]:
        return "none"
    step = real.attrs["step_seconds"]
    duration = describe_duration(step) if step else "no known length"
    return f'only "{real["variable"].item()}", with {real.sizes["time"]:,} steps of {duration}'


def _declared_omissions(source: SeriesSource) -> Iterator[str]:
    """Say what the source's entry takes out of the data. The recipe holds the same."""
    if source.drop:
        yield f"These were left out of the source: {listed(source.drop)}."
    if source.missing:
        yield f"These were read as gaps in every column: {', '.join(map(str, source.missing))}."
    if source.valid:
        names = listed(source.valid)
        yield f"Any reading outside the recipe's valid range became a gap in {names}."


def _cut_episodes(
    table: Table, source: SeriesSource, events: Events, locate: Locate, note: Note
) -> Table:
    """Return the readings of the most frequent items that lie between a start and an end.

    The columns keep their names. That of the subject then holds the episode's number, that of the
    time holds the time since the episode's start, and that of the code holds the item's label.
    """
    subject_column = str(source.episode)
    code_column = str(source.entity)
    first_time_column, *_ = source.time_columns
    other_columns = [name for name in table.cells if name not in source.key_columns]
    value_columns = source.columns or other_columns
    require_columns(table.cells, value_columns, next(iter(table.labels)))
    cells = table.cells[[*source.key_columns, *value_columns]]
    cells = cells[_has_value(cells[first_time_column], source)]

    code_numbers, codes = pd.factorize(as_text(cells[code_column]))
    label_of_code = _label_codes(list(codes), events, locate, note)
    labels = np.array(label_of_code, dtype=object)[code_numbers]
    is_start = codes.str.match(events.start)[code_numbers]
    is_end = codes.str.match(events.end)[code_numbers]
    has_value = np.any([_has_value(cells[name], source) for name in value_columns], axis=0)
    is_reading = pd.notna(labels) & has_value
    for key, fits in {"start": is_start, "end": is_end, "item": is_reading}.items():
        if not fits.any():
            raise CausalmintError(
                f'No event in the column "{code_column}" fits source.events.{key}.'
            )

    is_used = is_start | is_end | is_reading
    subjects, _ = pd.factorize(as_text(cells[subject_column]), sort=True)
    subjects = subjects[is_used]
    cells = cells[is_used]
    seconds, time_layout = _read_event_times(cells, source, subjects)
    log = pd.DataFrame({"subject": subjects, "time": seconds})
    episodes, readings = _assign_episodes(log, is_start[is_used], is_end[is_used])

    labels = labels[is_used][readings["index"]]
    counts = Counter(labels)
    by_frequency = sorted(counts, key=lambda label: (-counts[label], label))
    chosen = by_frequency[: events.most_frequent]
    is_kept = pd.Series(labels).isin(chosen).to_numpy()
    note(
        f"Kept {is_kept.sum():,} of {len(table.cells):,} events: the values of {len(chosen)} "
        f"items, within {len(episodes):,} episodes."
    )
    if not is_kept.any():
        raise CausalmintError("No item has a value between a start and an end of source.events.")

    readings = readings[is_kept]
    cut = cells.iloc[readings["index"]][value_columns].copy()
    cut[subject_column] = readings["episode"].to_numpy(np.int64)
    cut[code_column] = pd.array(labels[is_kept], dtype="str")
    elapsed = readings["time"] - readings["start"]
    cut[first_time_column] = pd.to_timedelta(elapsed.to_numpy(), unit="s")
    subject_of_episode = episodes.sort_values("episode")["subject"].tolist()
    return replace(table, cells=cut, layout=table.layout | time_layout, subjects=subject_of_episode)


def _assign_episodes(
    log: pd.DataFrame, is_start: Mask, is_end: Mask
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the episodes in a log of subjects and times, and the readings that lie in one.

    Both have the columns subject, time, episode, start and end. A reading also has its `index` in
    the log. It belongs to its subject's latest start, unless an end came in between. One at the
    very moment of a start or an end is inside.
    """
    starts = log[is_start].assign(start=lambda events: events["time"])
    starts = starts.drop_duplicates().sort_values(["subject", "time"])
    starts = starts.assign(episode=range(len(starts))).sort_values("time")
    ends = log[is_end & ~is_start].assign(end=lambda events: events["time"]).sort_values("time")
    # An end closes only an earlier start.
    episodes = pd.merge_asof(
        starts, ends, on="time", by="subject", direction="forward", allow_exact_matches=False
    )
    readings = log[~is_start & ~is_end].reset_index().sort_values("time")
    readings = pd.merge_asof(readings, episodes, on="time", by="subject")
    is_too_late = readings["time"] > readings["end"]  # This is false where there is no end.
    return episodes, readings[readings["episode"].notna() & ~is_too_late]


def _read_event_times(
    cells: pd.DataFrame, source: SeriesSource, subjects: Integers
) -> tuple[Floats, dict[str, str]]:
    """Return the events' times, and the source's `time_format` if they are written as text."""
    column = time_column(cells, source)
    if column.dtype.kind in "Mm":
        return read_times(cells, source, subjects).values, {}
    text = as_text(column)
    time_format = source.time_format or find_format(text)
    joined = source.model_copy(update={"time": text.name, "time_format": time_format})
    seconds = read_times(text.to_frame(), joined, subjects).values
    if time_format in SEXAGESIMAL and not source.time_format:
        refuse_midnight(seconds, subjects, text)
    return seconds, {"time_format": time_format}


def _has_value(column: pd.Series, source: SeriesSource) -> pd.Series:
    if is_text(column):
        column = without_gaps(column, source)
    return column.notna()


def _label_codes(codes: list[str], events: Events, locate: Locate, note: Note) -> list[str | None]:
    """Return the label of each code's item, or None where it has no item or no label."""
    items = [_item_of(code, events.item) for code in codes]
    if not events.labels:
        return items
    labels = _read_labels(events.labels, locate, note)
    return [labels.get(item) for item in items]


def _item_of(code: str, pattern: str) -> str | None:
    """Return what the pattern's first group matches in a code, or else all that it matches."""
    found = re.match(pattern, code)
    if found is None:
        return None
    return found.group(1) if found.groups() else found.group()


def _read_labels(labels: Labels, locate: Locate, note: Note) -> dict[str | None, str]:
    """Return the label of each item. Where several have one label, each adds its own name to it."""
    source = SeriesSource(files=[labels.file], header=1, first_row=2, footer=0)
    cells = read_table(source, locate, note).cells
    require_columns(cells, [labels.item, labels.label], labels.file.name)
    by_item = dict(zip(as_text(cells[labels.item]), as_text(cells[labels.label]), strict=True))
    counts = Counter(by_item.values())
    for item, label in by_item.items():
        if counts[label] > 1:
            by_item[item] = f"{label} {item}"
    return by_item
