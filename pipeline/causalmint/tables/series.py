"""A table, wide or long, as x(episode, time, variable) on a regular grid.

The rows of a table that are used, and the episode and entity that each belongs to.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import (
    Floats,
    Note,
    as_text,
    find_decimal,
    listed,
    looks_numeric,
    place,
    refuse_rows,
    require_columns,
    setting,
    to_numbers,
)
from causalmint.tables.codes import Readings, is_conventional, matches
from causalmint.tables.doubts import Doubts, Question
from causalmint.tables.episodes import crowd_size
from causalmint.tables.files import natural_order
from causalmint.tables.reading import Table
from causalmint.tables.screening import Screening, screen, too_rare
from causalmint.tables.time_columns import require_oldest_first
from causalmint.tables.time_formats import NUMERIC, find_format
from causalmint.tables.times import (
    EACH_ROW,
    WORKING_DAYS,
    Codes,
    Grid,
    Times,
    by_order,
    by_time,
    choose_step,
    in_order,
    read_times,
)


@dataclass(frozen=True)
class Rows:
    """The rows that are used, and the episode and entity of each."""

    cells: pd.DataFrame
    columns: list[str]
    """The columns of values."""
    episode: Codes
    entity: Codes
    entities: list[str]
    subjects: Codes
    """The subject of each episode."""

    @classmethod
    def of(cls, table: Table, source: SeriesSource) -> Self:
        """Sort a table's rows into episodes and entities, as a source says."""
        cells, first = table.cells, next(iter(table.labels))
        # Only dated parts of one series can fill in each other's columns.
        if table.columns_differ and not (source.time and source.each_file == "part"):
            finding = f"{table.columns_differ} Give the files the same columns."
            answer = {"they are to be joined by their times": {"each_file": "part"}}
            raise Doubts(Question(finding, answer)) if source.time else CausalmintError(finding)
        require_columns(cells, [*source.key_columns, *(source.columns or [])], first)
        columns = source.value_columns(cells)
        if not columns:
            raise CausalmintError(f"{first} has no column of values left.")
        if source.entity and source.drop:
            cells = cells[~as_text(cells[source.entity]).isin(source.drop).to_numpy()]
        if cells.empty:
            raise CausalmintError(f"{setting('drop')} leaves no rows.")
        if source.order == "newest-first":
            cells = cells.iloc[::-1]
        file = cells.index.codes[0]
        episode = entity = np.zeros(len(cells), dtype=np.int64)
        entities = [""]
        if source.episode:
            episode = _groups(cells[source.episode])[0]
        elif source.each_file == "episode" and len(table.labels) > 1:
            episode = pd.factorize(file, sort=True)[0]
        if source.entity:
            entity, entities = _groups(cells[source.entity])
        elif source.each_file == "entity":
            codes, entities = _groups(pd.Series(list(table.labels.values()), dtype="str"))
            entity = codes[file]
        subjects = np.arange(episode.max() + 1)
        if table.subjects:
            numbers_used = np.unique(cells[source.episode])
            subjects = pd.factorize(np.array(table.subjects)[numbers_used])[0]
        return cls(cells, columns, episode, entity, entities, subjects)

    @property
    def series(self) -> Codes:
        """For each row, the number of its entity's episode, counted entity by entity."""
        if not self.episode.any():
            return self.entity
        return self.entity * (int(self.episode.max()) + 1) + self.episode

    @property
    def names(self) -> list[str]:
        """The variables, with those that `drop` leaves out by their own name."""
        return [self.name(column, entity) for column in self.columns for entity in self.entities]

    def name(self, column: str, entity: str) -> str:
        """Return the name of one column's variable for one entity."""
        if not entity:
            return column
        return entity if len(self.columns) == 1 else f"{column}_{entity}"


def _groups(column: pd.Series) -> tuple[Codes, list[str]]:
    """Return each row's number among the column's labels in order, and those labels."""
    column = as_text(column)
    codes, labels = pd.factorize(column)
    if "" in labels:
        refuse_rows(column, column == "", "is empty", "Fill it in.")
    ordered = sorted(labels, key=natural_order)
    return pd.Index(ordered).get_indexer(labels)[codes], ordered


LONGEST_CODE = 8
"""A longer way to write a gap could be a remark about a person."""


def to_series(table: Table, source: SeriesSource, note: Note) -> tuple[xr.Dataset, list[Screening]]:
    """Return the real data untransformed, and what was found among each variable's readings.

    NaN stands in gaps and after an episode's end. Values in doubt are gaps too, so the caller must
    refuse them.
    """
    rows = Rows.of(table, source)
    names = rows.names
    kept = [i for i, name in enumerate(names) if name not in source.drop]
    _check_names(table, source, names, [names[i] for i in kept])
    unnamed = unnamed_columns(table, source)
    if unnamed:
        note(f"Left out {listed(unnamed)}, which source.columns does not list.")
    if table.private_names:
        note(describe_labels(table))
    source = source.model_copy(update={"decimal": decimal_mark(table, source)})
    grid, order, times = _place_rows(rows, source, note)
    shape = (int(rows.episode.max()) + 1, int(grid.steps.max()) + 1, len(rows.entities))
    limits.require(
        shape[0] * shape[1] * len(names),
        limits.VALUES,
        f"values in {shape[0]:,} episode(s) of {shape[1]:,} steps of {len(names):,} variables",
        f"Look for a stray time stamp, give a longer {setting('step')}, or use a part of the data.",
    )
    slots = rows.series * shape[1] + grid.steps
    by_entity = np.split(order, np.bincount(rows.entity).cumsum()[:-1])
    by_column = np.empty((len(rows.columns), shape[2] * shape[0] * shape[1]))
    crowded, screenings = 0, []
    for column, means in zip(rows.columns, by_column, strict=True):
        values = to_numbers(rows.cells[column], source, rows.cells.get(source.entity))
        values = _within_range(values, column, rows, source, note)
        values, found = _screened(values, column, rows, by_entity, source)
        screenings += found
        shared = _fill_with_means(means, values, slots)
        crowded += shared
        if shared and times and source.step in (None, WORKING_DAYS, EACH_ROW):
            _require_equal(values, slots, times, rows)
    if crowded:
        how = "share a bin with another, and were averaged" if source.step else "repeat another"
        note(f"{crowded:,} value(s) {how}.")
    by_variable = by_column.reshape(len(names), *shape[:2])
    x = np.moveaxis(by_variable if len(kept) == len(names) else by_variable[kept], 0, -1)
    entities = np.array(rows.entities * len(rows.columns), dtype=object)
    # Given an index and the fast path, xarray does not import Dask to look at each array.
    coords = {
        "variable": pd.Index(names, dtype=object)[kept],
        "entity": xr.Variable("variable", entities[kept], fastpath=True),
        "origin": xr.Variable("episode", grid.origins, fastpath=True),
    }
    if table.subjects:
        coords["subject"] = xr.Variable("episode", rows.subjects, fastpath=True)
    data = xr.Variable(("episode", "time", "variable"), x, fastpath=True)
    real = xr.Dataset({"x": data}, coords, {"step_seconds": grid.step_seconds})
    return real, screenings


def decimal_mark(table: Table, source: SeriesSource) -> str:
    """Return the source's decimal mark, or else the one that its numbers show."""
    if source.decimal:
        return source.decimal
    names = source.value_columns(table.cells)
    form = source.time_format
    if not form and len(source.time_columns) == 1:
        text = as_text(table.cells[source.time_columns[0]].iloc[:1000])
        form = find_format(text) if looks_numeric(text).all() else None
    if form in NUMERIC:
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
        raise Doubts(Question(finding, answers))
    return unnamed


def _place_rows(rows: Rows, source: SeriesSource, note: Note) -> tuple[Grid, Codes, Times | None]:
    """Return the grid, the rows in order of entity, episode and time, and any times."""
    if source.time:
        times = read_times(rows.cells, source, rows.series)
        grid = by_time(times, rows.episode, source.step, note)
        return grid, in_order(times, rows.series), times
    if source.time_format or source.timezone:
        raise CausalmintError(f"No column is known to hold times. Name it with {setting('time')}.")
    for name, column in rows.cells.items():
        if name not in (*rows.columns, *source.key_columns):
            require_oldest_first(column, rows.series, source.order)
    grid = by_order(rows.episode, rows.series, source.step)
    return grid, np.argsort(rows.series, kind="stable"), None


def _screened(
    values: Floats, column: str, rows: Rows, by_entity: list[Codes], source: SeriesSource
) -> tuple[Floats, list[Screening]]:
    """Return a column without its codes and wild readings, which an average would hide.

    `by_entity` holds each entity's rows, in order of episode and time.
    """
    screenings = []
    is_gap = np.isnan(values)
    has_gaps = is_gap.any()
    for entity, own in zip(rows.entities, by_entity, strict=True):
        name = rows.name(column, entity)
        if name in source.drop:
            continue
        if has_gaps:
            own = own[~is_gap[own]]
        keys = dict.fromkeys([column, name])
        declared = [code for key in keys for code in source.codes.get(key, [])]
        real = [source.real.get(key, []) for key in keys]
        real_values = [value for part in real if part != "all" for value in part]
        readings = Readings(values[own], rows.episode[own], rows.subjects)
        gaps, screening = screen(name, readings, declared, "all" if "all" in real else real_values)
        is_gap[own[gaps]] = True
        screenings.append(screening)
    if is_gap.any():
        values = np.where(is_gap, np.nan, values)
    return values, screenings


def require_common_missing(table: Table, source: SeriesSource) -> None:
    """Refuse a number or remark under `missing` that few subjects have, since it is released."""
    rows = Rows.of(table, source)
    crowd = crowd_size(len(np.unique(rows.subjects)))
    cells = rows.cells[rows.columns]
    for written in source.missing if crowd > 1 else []:
        value = float(pd.to_numeric(str(written).replace(",", "."), errors="coerce"))
        if np.isfinite(value) and not is_conventional(value):
            others = [each for each in source.missing if each != written]
            update = {"missing": others, "decimal": decimal_mark(table, source)}
            without = source.model_copy(update=update)
            found = pd.DataFrame(
                {n: matches(to_numbers(cells[n], without), [value]) for n in cells}
            )
        elif len(str(written)) > LONGEST_CODE:
            found = cells.apply(as_text) == written
        else:
            continue
        holders = np.unique(rows.subjects[rows.episode[found.any(axis=1)]])
        if not 0 < len(holders) < crowd:
            continue
        if np.isfinite(value):
            raise too_rare(str(found.any().idxmax()), value, crowd, "missing")
        raise CausalmintError(
            f'Fewer than {crowd} subjects have "{written}", and source.missing would publish it '
            "with the recipe.\nEmpty those cells."
        )


def describe_labels(table: Table) -> str:
    """Say which numbered entity is which private file, and how to name them instead."""
    pairs = ", ".join(f'{label} is "{name}"' for label, name in table.private_names.items())
    return (
        f"Variables' names are released and these files' names are not, so {pairs}. If the names "
        f"may be public, use {setting('name_after_files')}, or give each file a label."
    )


def require_few_variables(count: int) -> None:
    """Refuse more variables than a generator could be fitted to."""
    limits.require(count, limits.VARIABLES, "variables", f"Leave some out with {setting('drop')}.")


def known_names(table: Table, source: SeriesSource, variables: list[str]) -> dict[str, list[str]]:
    """Return, for each key that speaks of single columns or variables, the names it may hold."""
    known = [*table.cells, *variables]
    entities = as_text(table.cells[source.entity]).unique() if source.entity and source.drop else []
    return {"drop": [*known, *entities], "valid": known, "codes": known, "real": known}


def _check_names(table: Table, source: SeriesSource, names: list[str], kept: list[str]) -> None:
    require_few_variables(len(kept))
    for name, count in Counter(kept).most_common(1):
        if count > 1:
            raise CausalmintError(
                f'Two variables would be named "{name}". Rename a column or entity.'
            )
    hint = f"\n{describe_labels(table)}" if table.private_names else ""
    for key, known in known_names(table, source, names).items():
        option = "--missing (source.codes)" if key == "codes" else setting(key)
        for name in getattr(source, key):
            if name not in known:
                raise CausalmintError(
                    f'{option}: there is no column or variable "{name}". '
                    f'Did you mean "{nearest(name, known)}"?{hint}'
                )


def _within_range(
    values: Floats, column: str, rows: Rows, source: SeriesSource, note: Note
) -> Floats:
    for name, valid in source.valid.items():
        covered = np.array([name in (column, rows.name(column, e)) for e in rows.entities])
        if covered.any():
            low = -np.inf if valid.min is None else valid.min
            high = np.inf if valid.max is None else valid.max
            outside = covered[rows.entity] & ((values < low) | (values > high))
            note(
                f'{outside.sum():,} value(s) of "{name}" are outside its valid range, and are gaps.'
            )
            values = np.where(outside, np.nan, values)
    return values


def _fill_with_means(means: Floats, values: Floats, slots: Codes) -> int:
    """Write each slot's mean, and return how many values were not the first in theirs."""
    is_seen = ~np.isnan(values)
    if not is_seen.all():
        values, slots = values[is_seen], slots[is_seen]
    means.fill(np.nan)
    means[slots] = values
    shared = len(values) - np.count_nonzero(np.isfinite(means))
    if shared:
        sums, counts = (np.bincount(slots, weights, len(means)) for weights in (values, None))
        np.divide(sums, counts, out=means, where=counts > 0)
    return int(shared)


def _require_equal(values: Floats, slots: Codes, times: Times, rows: Rows) -> None:
    first = pd.Series(values).groupby(slots).transform("first").to_numpy()
    conflicts = ~np.isnan(values) & (values != first)
    if conflicts.any():
        finding = (
            f"{place(rows.cells, int(conflicts.argmax()))}: an earlier row has the same time, and "
            f"other values.\nName any column that tells them apart with {setting('entity')} or "
            f"{setting('episode')}. If the clocks went back, give the {setting('timezone')}."
        )
        step = choose_step(times, rows.series)
        raise Doubts(Question(finding, {"such values are to be averaged": {"step": step}}))
