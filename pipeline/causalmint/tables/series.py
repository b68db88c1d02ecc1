"""A table, wide or long, becomes a series x(episode, time, variable) on a regular grid.

A wide table has a column for each variable. A long one has a column that names each row's entity,
such as a station, and there is a variable for each entity and column of values. `to_series` is the
entry point. It guesses nothing about the columns: their roles come from the source.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import SeriesSource, TrendTreatment
from causalmint.tables import limits
from causalmint.tables.cells import (
    Floats,
    Note,
    as_text,
    find_decimal,
    listed,
    looks_numeric,
    refuse_rows,
    require_columns,
    row_location,
    setting_name,
    to_numbers,
)
from causalmint.tables.codes import Integers, Readings, is_among, is_conventional
from causalmint.tables.episodes import group_size_for
from causalmint.tables.files import natural_order
from causalmint.tables.questions import AmbiguousInput, Question
from causalmint.tables.reading import Table
from causalmint.tables.screening import Screening, rare_value_error, screen
from causalmint.tables.time_columns import require_oldest_first
from causalmint.tables.time_formats import NUMERIC, find_format
from causalmint.tables.times import (
    EACH_ROW,
    WORKING_DAYS,
    Grid,
    Times,
    choose_step,
    grid_by_order,
    grid_by_time,
    read_times,
    sort_order,
)
from causalmint.tables.trends import treat_trends

LONGEST_CODE = 8
"""A way to write a gap with more characters than this could be a remark about a person."""


@dataclass(frozen=True)
class Rows:
    """These are the rows of a table that are used, with the episode and entity of each."""

    cells: pd.DataFrame
    columns: list[str]
    """The columns of values."""
    episode: Integers
    """The number of each row's episode."""
    entity: Integers
    """The position of each row's entity in `entities`."""
    entities: list[str]
    """The names of the entities. A wide table has one, whose name is empty."""
    subjects: Integers
    """The subject of each episode."""

    @classmethod
    def of(cls, table: Table, source: SeriesSource) -> Self:
        """Sort a table's rows into episodes and entities, as a source says."""
        cells, columns = _used_cells(table, source)
        file = file_numbers(cells)
        episode = entity = np.zeros(len(cells), dtype=np.int64)
        entities = [""]
        if source.episode:
            episode, _ = _number_labels(cells[source.episode])
        elif source.each_file == "episode" and len(table.labels) > 1:
            episode, _ = pd.factorize(file, sort=True)
        if source.entity:
            entity, entities = _number_labels(cells[source.entity])
        elif source.each_file == "entity":
            file_labels = pd.Series(list(table.labels.values()), dtype="str")
            entity_of_file, entities = _number_labels(file_labels)
            entity = entity_of_file[file]
        subjects = np.arange(episode.max() + 1)
        if table.subjects:
            episodes_used = np.unique(cells[source.episode])
            subjects, _ = pd.factorize(np.array(table.subjects)[episodes_used])
        return cls(cells, columns, episode, entity, entities, subjects)

    @property
    def episode_count(self) -> int:
        """The number of episodes."""
        return int(self.episode.max()) + 1

    @property
    def series(self) -> Integers:
        """A number for each row's pair of entity and episode, counted entity by entity."""
        if not self.episode.any():
            return self.entity
        return self.entity * self.episode_count + self.episode

    @property
    def variables(self) -> list[str]:
        """The variables' names, column by column. Those that `drop` names are still among them."""
        return [self.name(column, entity) for column in self.columns for entity in self.entities]

    def name(self, column: str, entity: str) -> str:
        """Return the name of one column's variable for one entity."""
        if not entity:
            return column
        return entity if len(self.columns) == 1 else f"{column}_{entity}"


def to_series(table: Table, source: SeriesSource, note: Note) -> tuple[xr.Dataset, list[Screening]]:
    """Return the real data in their own units, and what was found among each variable's readings.

    The dataset holds x(episode, time, variable), with NaN in gaps and after an episode's end.
    Values that may or may not be codes are gaps too, so the caller must refuse them.
    """
    rows = Rows.of(table, source)
    variables = rows.variables
    kept = [position for position, name in enumerate(variables) if name not in source.drop]
    _check_names(table, source, variables)
    unnamed = unnamed_columns(table, source)
    if unnamed:
        note(f"Left out {listed(unnamed)}, which source.columns does not list.")
    if table.private_names:
        note(_describe_private_files(table))
    source = source.model_copy(update={"decimal": decimal_mark(table, source)})

    grid, order, times = _place_rows(rows, source, note)
    by_variable, screenings = _fill_grid(rows, grid, order, times, source, note)
    if len(kept) < len(variables):  # Selecting them all would make a needless copy.
        by_variable = by_variable[kept]
    entities = np.array(rows.entities * len(rows.columns), dtype=object)
    # Given an index and the fast path, xarray does not import Dask to look at each array.
    coords = {
        "variable": pd.Index(variables, dtype=object)[kept],
        "entity": xr.Variable("variable", entities[kept], fastpath=True),
        "origin": xr.Variable("episode", grid.origins, fastpath=True),
    }
    if table.subjects:
        coords["subject"] = xr.Variable("episode", rows.subjects, fastpath=True)
    x = xr.Variable(("episode", "time", "variable"), np.moveaxis(by_variable, 0, -1), fastpath=True)
    real = xr.Dataset({"x": x}, coords, {"step_seconds": grid.step_seconds})
    is_averaged = source.time is not None and source.step not in (None, WORKING_DAYS, EACH_ROW)
    return treat_trends(real, trend_treatments(rows, source), is_averaged), screenings


def trend_treatments(rows: Rows, source: SeriesSource) -> dict[str, TrendTreatment]:
    """Return what `source.trend` says of each variable, under its own name or its column's."""
    treatments = {}
    for column in rows.columns:
        for entity in rows.entities:
            variable = rows.name(column, entity)
            treatment = source.trend.get(variable, source.trend.get(column))
            if treatment:
                treatments[variable] = treatment
    return treatments


def file_numbers(cells: pd.DataFrame | pd.Series) -> Integers:
    """Return the number of the file that each row came from."""
    files: Integers
    files, _lines = cells.index.codes
    return files


def decimal_mark(table: Table, source: SeriesSource) -> str:
    """Return the source's decimal mark, or else the one that its values and numeric times show."""
    if source.decimal:
        return source.decimal
    names = source.value_columns(table.cells)
    time_format = source.time_format
    if not time_format and len(source.time_columns) == 1:
        (time_name,) = source.time_columns
        sample = as_text(table.cells[time_name].iloc[:1000])
        if looks_numeric(sample).all():
            time_format = find_format(sample)
    if time_format in NUMERIC:
        names += source.time_columns
    columns = (table.cells[name] for name in names)
    return find_decimal(columns, source, table.layout.get("separator", ","))


def unnamed_columns(table: Table, source: SeriesSource) -> list[str]:
    """Return the columns that no key of the source names, unless the source refuses any."""
    named = {*source.key_columns, *source.drop, *(source.columns or table.cells)}
    unnamed = [name for name in table.cells if name not in named]
    if unnamed and source.other_columns == "refuse":
        finding = f"The table has the new column(s) {listed(unnamed)}."
        answers = {"they are not needed": {"drop": unnamed}, "they are": {"unset": ["columns"]}}
        raise AmbiguousInput(Question(finding, answers))
    return unnamed


def known_names(table: Table, source: SeriesSource, variables: list[str]) -> dict[str, list[str]]:
    """Return the names that each key of the source about single columns or variables may hold."""
    known = [*table.cells, *variables]
    droppable = known
    if source.entity and source.drop:
        droppable = [*known, *as_text(table.cells[source.entity]).unique()]
    return {"drop": droppable, "valid": known, "codes": known, "real": known, "trend": known}


def require_few_variables(count: int) -> None:
    """Refuse more variables than a generator could be fitted to."""
    limits.require(
        count, limits.VARIABLES, "variables", f"Leave some out with {setting_name('drop')}."
    )


def require_common_missing(table: Table, source: SeriesSource) -> None:
    """Refuse a number or remark under `missing` that few subjects have, since it is released.

    A conventional code, such as -999, and a short word tell nothing of anyone.
    """
    rows = Rows.of(table, source)
    group_size = group_size_for(len(np.unique(rows.subjects)))
    if group_size <= 1:
        return
    cells = rows.cells[rows.columns]
    for written in source.missing:
        value = float(pd.to_numeric(str(written).replace(",", "."), errors="coerce"))
        if np.isfinite(value) and not is_conventional(value):
            others = [each for each in source.missing if each != written]
            update = {"missing": others, "decimal": decimal_mark(table, source)}
            keeping_it = source.model_copy(update=update)
            by_column = {
                name: is_among(to_numbers(cells[name], keeping_it), [value]) for name in cells
            }
            has_it = pd.DataFrame(by_column)
        elif len(str(written)) > LONGEST_CODE:
            has_it = cells.apply(as_text) == written
        else:
            continue
        subjects = np.unique(rows.subjects[rows.episode[has_it.any(axis=1)]])
        if not 0 < len(subjects) < group_size:
            continue
        if np.isfinite(value):
            first_column = str(has_it.any().idxmax())
            raise rare_value_error(first_column, value, group_size, "missing")
        raise CausalmintError(
            f'Fewer than {group_size} subjects have "{written}", and source.missing would publish '
            "it with the recipe.\nEmpty those cells."
        )


def _used_cells(table: Table, source: SeriesSource) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows of the entities that are kept, oldest first, and the columns of values."""
    # Only dated parts of one series can fill in each other's columns.
    if table.columns_differ and not (source.time and source.each_file == "part"):
        finding = f"{table.columns_differ} Give the files the same columns."
        if not source.time:
            raise CausalmintError(finding)
        answers = {"they are to be joined by their times": {"each_file": "part"}}
        raise AmbiguousInput(Question(finding, answers))
    cells = table.cells
    first_file = next(iter(table.labels))
    require_columns(cells, [*source.key_columns, *(source.columns or [])], first_file)
    columns = source.value_columns(cells)
    if not columns:
        raise CausalmintError(f"{first_file} has no column of values left.")
    if source.entity and source.drop:
        is_dropped = as_text(cells[source.entity]).isin(source.drop).to_numpy()
        cells = cells[~is_dropped]
    if cells.empty:
        raise CausalmintError(f"{setting_name('drop')} leaves no rows.")
    if source.order == "newest-first":
        cells = cells.iloc[::-1]
    return cells, columns


def _number_labels(column: pd.Series) -> tuple[Integers, list[str]]:
    """Return each row's number among the column's labels in natural order, and those labels."""
    column = as_text(column)
    numbers, labels = pd.factorize(column)
    if "" in labels:
        refuse_rows(column, column == "", "is empty", "Fill it in.")
    ordered = sorted(labels, key=natural_order)
    return pd.Index(ordered).get_indexer(labels)[numbers], ordered


def _check_names(table: Table, source: SeriesSource, variables: list[str]) -> None:
    """Refuse too many variables, two with one name, and a name in the source that is unknown."""
    kept = [name for name in variables if name not in source.drop]
    require_few_variables(len(kept))
    counts = Counter(kept)
    if len(counts) < len(kept):
        [(name, _)] = counts.most_common(1)
        raise CausalmintError(f'Two variables would be named "{name}". Rename a column or entity.')
    hint = f"\n{_describe_private_files(table)}" if table.private_names else ""
    for key, known in known_names(table, source, variables).items():
        option = "--missing (source.codes)" if key == "codes" else setting_name(key)
        for name in getattr(source, key):
            if name not in known:
                raise CausalmintError(
                    f'{option}: there is no column or variable "{name}". '
                    f'Did you mean "{nearest(name, known)}"?{hint}'
                )


def _describe_private_files(table: Table) -> str:
    """Say which numbered entity is which private file, and how to name them instead."""
    pairs = ", ".join(f'{label} is "{name}"' for label, name in table.private_names.items())
    return (
        f"Variables' names are released and these files' names are not, so {pairs}. If the names "
        f"may be public, use {setting_name('name_after_files')}, or give each file a label."
    )


def _place_rows(
    rows: Rows, source: SeriesSource, note: Note
) -> tuple[Grid, Integers, Times | None]:
    """Return the grid, the rows' positions in order of entity, episode and time, and any times."""
    if source.time:
        times = read_times(rows.cells, source, rows.series)
        grid = grid_by_time(times, rows.episode, source.step, note)
        return grid, sort_order(times, rows.series), times
    if source.time_format or source.timezone:
        raise CausalmintError(
            f"No column is known to hold times. Name it with {setting_name('time')}."
        )
    for name, column in rows.cells.items():
        if name not in (*rows.columns, *source.key_columns):
            require_oldest_first(column, rows.series, source.order)
    grid = grid_by_order(rows.episode, rows.series, source.step)
    return grid, np.argsort(rows.series, kind="stable"), None


def _fill_grid(
    rows: Rows, grid: Grid, order: Integers, times: Times | None, source: SeriesSource, note: Note
) -> tuple[Floats, list[Screening]]:
    """Return the mean of the screened values in each (variable, episode, time), and the screenings.

    A bin is one step of one entity's episode. Unless the source gives the step a length, values
    that share a bin must be equal.
    """
    step_count = int(grid.steps.max()) + 1
    variable_count = len(rows.variables)
    limits.require(
        rows.episode_count * step_count * variable_count,
        limits.VALUES,
        f"values in {rows.episode_count:,} episode(s) of {step_count:,} steps of "
        f"{variable_count:,} variables",
        f"Look for a stray time stamp, give a longer {setting_name('step')}, "
        "or use a part of the data.",
    )
    bins = rows.series * step_count + grid.steps
    rows_by_entity = np.split(order, np.bincount(rows.entity).cumsum()[:-1])
    by_variable = np.empty((variable_count, rows.episode_count, step_count))
    by_column = by_variable.reshape(len(rows.columns), -1)  # This is a view.
    total_repeats = 0
    screenings = []
    for column, means in zip(rows.columns, by_column, strict=True):
        values = to_numbers(rows.cells[column], source, rows.cells.get(source.entity))
        values = _apply_valid_ranges(values, column, rows, source, note)
        values, column_screenings = _screen_column(values, column, rows, rows_by_entity, source)
        screenings += column_screenings
        repeats = _fill_with_means(means, values, bins)
        total_repeats += repeats
        if repeats and times and source.step in (None, WORKING_DAYS, EACH_ROW):
            _require_equal_in_bins(values, bins, times, rows)
    if total_repeats:
        how = "share a bin with another, and were averaged" if source.step else "repeat another"
        note(f"{total_repeats:,} value(s) {how}.")
    return by_variable, screenings


def _apply_valid_ranges(
    values: Floats, column: str, rows: Rows, source: SeriesSource, note: Note
) -> Floats:
    """Return a column with gaps where it leaves its own valid range, or that of a variable."""
    for name, valid in source.valid.items():
        applies = np.array([name in (column, rows.name(column, each)) for each in rows.entities])
        if applies.any():
            low = -np.inf if valid.min is None else valid.min
            high = np.inf if valid.max is None else valid.max
            is_outside = applies[rows.entity] & ((values < low) | (values > high))
            count = is_outside.sum()
            note(f'{count:,} value(s) of "{name}" are outside its valid range, and are gaps.')
            values = np.where(is_outside, np.nan, values)
    return values


def _screen_column(
    values: Floats, column: str, rows: Rows, rows_by_entity: list[Integers], source: SeriesSource
) -> tuple[Floats, list[Screening]]:
    """Return a column without its codes and outliers, which an average would hide.

    `rows_by_entity` holds the positions of each entity's rows, in order of episode and time.
    """
    screenings = []
    is_gap = np.isnan(values)
    has_gaps = is_gap.any()
    for entity, positions in zip(rows.entities, rows_by_entity, strict=True):
        variable = rows.name(column, entity)
        if variable in source.drop:
            continue
        if has_gaps:
            positions = positions[~is_gap[positions]]
        names = list(dict.fromkeys([column, variable]))
        declared = [code for name in names for code in source.codes.get(name, [])]
        readings = Readings(values[positions], rows.episode[positions], rows.subjects)
        is_removed, screening = screen(variable, readings, declared, _real_values(source, names))
        is_gap[positions[is_removed]] = True
        screenings.append(screening)
    if is_gap.any():
        values = np.where(is_gap, np.nan, values)
    return values, screenings


def _real_values(source: SeriesSource, names: list[str]) -> list[float] | Literal["all"]:
    """Return the values that the source calls real, under any of a variable's names."""
    values = []
    for name in names:
        given = source.real.get(name, [])
        if given == "all":
            return "all"
        values += given
    return values


def _fill_with_means(means: Floats, values: Floats, bins: Integers) -> int:
    """Write each bin's mean to `means`, and return how many values were not the first in theirs."""
    has_value = ~np.isnan(values)
    if not has_value.all():
        values = values[has_value]
        bins = bins[has_value]
    means.fill(np.nan)
    means[bins] = values
    repeats = len(values) - np.count_nonzero(np.isfinite(means))
    if repeats:
        sums = np.bincount(bins, weights=values, minlength=len(means))
        counts = np.bincount(bins, minlength=len(means))
        np.divide(sums, counts, out=means, where=counts > 0)
    return int(repeats)


def _require_equal_in_bins(values: Floats, bins: Integers, times: Times, rows: Rows) -> None:
    """Refuse two rows with one time and different values, and offer a step to average them in."""
    first_in_bin = pd.Series(values).groupby(bins).transform("first").to_numpy()
    conflicts = ~np.isnan(values) & (values != first_in_bin)
    if conflicts.any():
        finding = (
            f"{row_location(rows.cells, int(conflicts.argmax()))}: an earlier row has the same "
            "time, and other values.\n"
            f"Name any column that tells them apart with {setting_name('entity')} or "
            f"{setting_name('episode')}. "
            f"If the clocks went back, give the {setting_name('timezone')}."
        )
        step = choose_step(times, rows.series)
        raise AmbiguousInput(Question(finding, {"such values are to be averaged": {"step": step}}))
