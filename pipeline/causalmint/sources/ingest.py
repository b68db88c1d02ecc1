"""From a source of series to the real data, with any prior knowledge of their graph."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from causalmint.durations import describe_duration
from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.progress import say
from causalmint.sources.advice import Concern, concerns
from causalmint.sources.cells import Note, listed
from causalmint.sources.doubts import Doubts, Question
from causalmint.sources.events import cut_episodes
from causalmint.sources.priors import with_priors
from causalmint.sources.screening import Screening, changes, require_no_doubt, suspicions
from causalmint.sources.series import to_series
from causalmint.sources.tables import Locate, Table, read_table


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
