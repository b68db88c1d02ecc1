"""A source's files are read here as one table, whose rows are indexed by (file, line).

`read_table` is the entry point. It has `read_file` read each file, whatever its format, and then
stacks the results. If the steps run along the rows, `unpivoted` turns the table into long form.
No column has a role yet, and text is not yet checked to hold numbers or times.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.io.hashing import is_clutter
from causalmint.progress import track
from causalmint.schema.sources import File, FileLayout, SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import (
    Note,
    as_text,
    is_text,
    row_location,
)
from causalmint.tables.files import (
    ARRAYS,
    compression_of,
    format_of,
    members,
    natural_order,
)
from causalmint.tables.one_file import FileTable, read_file, read_frame
from causalmint.tables.questions import AmbiguousInput
from causalmint.tables.unpivoting import unpivoted

Locate = Callable[[File], Path]
"""This returns the path of a file's entry, as `files.locate` does within a workspace."""

MANY_FILES = 100
"""Reading more files than this shows a progress bar."""


@dataclass(frozen=True)
class Table:
    """This holds the rows of all of a source's files."""

    cells: pd.DataFrame
    """Stripped text, or numbers and times where the format has them."""
    labels: dict[str, str]
    """By file, in order, the entity that it would stand for."""
    layout: dict[str, Any]
    """The keys of a source that say how its files are written, as they were read."""
    columns_differ: str | None
    """How the files' columns differ, if they do."""
    has_multiline_cells: bool
    """Whether some cell holds a line break, as one does that a stray quote has run on."""
    private_names: dict[str, str] = field(default_factory=dict)
    """By label, the name of the private file that it stands for."""
    subjects: list[int] | None = None
    """By episode's number, that of its subject, where episodes were cut from events."""


def read_table(source: SeriesSource, locate: Locate, note: Note, keep_text: bool = False) -> Table:
    """Read a source's files as one table. With `keep_text`, no text becomes a number yet."""
    entries = _list_files(source, locate, note)
    paths = list(entries)
    if source.other_columns == "refuse" or not source.time:
        source = source.model_copy(update={"columns": None})  # The others will be checked too.
    has_unique_names = len({path.name for path in paths}) == len(paths)
    private_labels = _private_labels(entries, source)

    tables: dict[str, pd.DataFrame] = {}
    labels = {}
    layouts = []
    columns_differ = None
    for path, table in _read_each(paths, source, note, keep_text):
        name = path.name if has_unique_names else path.as_posix()
        tables[name] = table.cells
        labels[name] = entries[path].label or private_labels.get(_stem(path), _stem(path))
        layouts.append(table.layout)
        first = next(iter(tables))
        unshared = set(tables[first]) ^ set(table.cells)
        if unshared and not columns_differ:
            column = min(unshared)
            columns_differ = f'Only one of {first} and {path.name} has the column "{column}".'

    cells = stack_tables(tables)
    # A time with a line break needs no warning, since it will be refused.
    other_cells = cells.drop(columns=source.time_columns, errors="ignore")
    has_line_breaks = _warn_of_line_breaks(other_cells, note)
    cells = _drop_empty(cells, note)
    if not cells.size:
        raise CausalmintError(f"{first} has no rows below its header.")
    if source.transpose and format_of(Path(first)) not in ARRAYS:  # Arrays are transposed already.
        cells = unpivoted(cells)
        columns_differ = None
    limits.require_width(first, *cells.shape)
    private_names = {label: stem for stem, label in private_labels.items()}
    layout = _layout_keys(layouts)
    return Table(cells, labels, layout, columns_differ, has_line_breaks, private_names)


def table_of_frame(frame: pd.DataFrame, name: str, source: SeriesSource, note: Note) -> Table:
    """Return the table that a Parquet file of this frame would give. Messages call it `name`."""
    limits.require_table(name, *frame.shape)
    cells = read_frame(frame, name, note)
    if cells.size:
        cells = _drop_empty(stack_tables({name: cells}), note)
    if not cells.size:
        raise CausalmintError(f"There are no values in {name}.")
    if source.transpose:
        cells = unpivoted(cells)
    return Table(cells, {name: name}, layout={}, columns_differ=None, has_multiline_cells=False)


def stack_tables(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the tables of several files one below the other, indexed by (file, line)."""
    lines = np.concatenate([table.index for table in tables.values()])
    smallest_signed = np.min_scalar_type(-len(tables) - 1)
    lengths = [len(table) for table in tables.values()]
    files = np.arange(len(tables), dtype=smallest_signed).repeat(lengths)
    levels = [list(tables), pd.RangeIndex(lines.max(initial=0) + 1)]
    index = pd.MultiIndex(levels, codes=[files, lines], verify_integrity=False)
    return pd.concat(tables.values(), ignore_index=True).set_axis(index)


def _list_files(source: SeriesSource, locate: Locate, note: Note) -> dict[Path, File]:
    """Return each file to read, with the source's entry for it or for its folder."""
    entries = {}
    for file in source.files:
        path = locate(file)
        found = members(file, path)
        if path.is_dir() and not file.glob:
            unread = sorted(set(path.glob("[!.]*")) - set(found))
            others = [other.name for other in unread if not is_clutter(other.name)]
            if others:
                note(
                    f"Left out {len(others):,} other name(s) in the folder {path.name}, "
                    f"such as {', '.join(others[:5])}."
                )
        for member in found:
            if member in entries:
                raise CausalmintError(f"{member.name} is given twice.")
            entries[member] = file
    return entries


def _read_each(
    paths: list[Path], source: SeriesSource, note: Note, keep_text: bool
) -> Iterator[tuple[Path, FileTable]]:
    """Read the files in turn, and stop once they are too large together."""
    jobs = list(zip(paths, _source_per_file(source, len(paths)), strict=True))
    previous = None
    rows = 0
    for path, own_source in track(jobs, "reading files") if len(jobs) > MANY_FILES else jobs:
        try:
            table = read_file(path, own_source, note, keep_text, like=previous)
        except AmbiguousInput as error:
            question = error.first_question
            applies_to_every_file = question.likeliest.keys() & {"skip", "footer"}
            if len(paths) > 1 and applies_to_every_file:
                raise CausalmintError(question.finding) from None
            raise
        rows += len(table.cells)
        limits.require_size("the files", rows, len(table.cells.columns))
        yield path, table
        if not source.layouts:
            previous = table


def _source_per_file(source: SeriesSource, count: int) -> list[SeriesSource]:
    """Return the source as it holds for each of its `count` files."""
    if not source.layouts:
        return [source] * count
    numbers = sorted(number for layout in source.layouts for number in layout.numbers)
    if numbers != list(range(1, count + 1)):
        raise CausalmintError(
            f"source.layouts must list each of the files 1 to {count} once.\n"
            "If the files have changed, `causalmint add NAME --replace` finds their layouts again."
        )
    by_number: dict[int, SeriesSource] = {}
    for layout in source.layouts:
        by_number |= dict.fromkeys(layout.numbers, layout.applied_to(source))
    return [by_number[number] for number in numbers]


def _layout_keys(layouts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the keys of a source that state each file's layout. What all share is stated once."""
    first, *others = layouts
    common = {}
    for key, value in first.items():
        if all(other.get(key) == value for other in others):
            common[key] = value
    files_by_layout = defaultdict(list)
    for number, layout in enumerate(layouts, 1):
        own = {key: value for key, value in layout.items() if key not in common}
        files_by_layout[json.dumps(own)].append(number)  # JSON makes it hashable.
    if len(files_by_layout) == 1:
        return common
    groups = [
        FileLayout(files=_as_ranges(numbers), **json.loads(own_json))
        for own_json, numbers in files_by_layout.items()
    ]
    return common | {"layouts": groups}


def _as_ranges(numbers: list[int]) -> str:
    """Write rising numbers such as 1, 2, 3 and 7 as "1-3 7"."""
    starts = np.flatnonzero(np.diff(numbers) > 1) + 1
    ranges = []
    for first, *others in np.split(numbers, starts):
        ranges.append(f"{first}-{max(others)}" if others else str(first))
    return " ".join(ranges)


def _private_labels(entries: dict[Path, File], source: SeriesSource) -> dict[str, str]:
    """Return, by stem, a label for each private file that would otherwise name variables."""
    if source.each_file != "entity" or source.name_after_files:
        return {}
    stems = {_stem(path) for path, file in entries.items() if file.is_private and not file.label}
    ordered = sorted(stems, key=natural_order)
    return {stem: f"file_{number}" for number, stem in enumerate(ordered, 1)}


def _stem(path: Path) -> str:
    """Return a file's name without its suffixes of format and compression."""
    return Path(path.name.removesuffix(compression_of(path.name))).stem


def _warn_of_line_breaks(cells: pd.DataFrame, note: Note) -> bool:
    """Warn of the first cell that has several lines, and say whether there is one."""
    for _, column in cells.items():
        if is_text(column):
            has_break = column.str.contains("\n", regex=False)
            if has_break.any():
                where = row_location(column, int(has_break.argmax()))
                note(
                    f"Warning: {where} has a cell of several lines. "
                    "If its quotes are strays, the rows between them are lost."
                )
                return True
    return False


def _drop_empty(cells: pd.DataFrame, note: Note) -> pd.DataFrame:
    """Leave out empty rows, repeated headers and nameless empty columns."""
    columns = {}
    has_data = np.zeros(len(cells), dtype=bool)
    for name, column in cells.items():
        if column.dtype == object or is_text(column):
            column = as_text(column).fillna("")
            if name.startswith("column_") and (column == "").all():
                continue
            if not has_data.all():
                has_data |= (column != "").to_numpy()
        elif not has_data.all():
            # A row of NaN is a step in a binary file, and an empty line where Arrow read text.
            is_from_text = column.dtype == "float64[pyarrow]"
            has_data |= column.notna().to_numpy() if is_from_text else True
        columns[name] = column
    cells = pd.DataFrame(columns, copy=False)

    # A header is known by its first two names, unless they could be values.
    names = [name for name in cells.columns[:2] if is_text(cells[name])]
    names = [name for name in names if not name[:1].isdigit()]
    if len(names) == 2:
        _, second = names
        if (cells[second] == second).any():
            has_data &= ~(cells[names] == names).all(axis=1).to_numpy()
    if not has_data.all():
        cells = cells[has_data]

    # Between the first and the last row of a file, an absent line may have been meant as a step.
    files, lines = cells.index.codes
    is_same_file = files[1:] == files[:-1]
    absent = np.sum(lines[1:] > lines[:-1] + 1, where=is_same_file)
    if absent:
        note(f"Left out lines without data in {absent:,} place(s). For an empty step, write NA.")
    return cells
