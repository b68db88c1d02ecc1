"""A source's files as one table, whose rows are indexed by (file, line)."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.hashing import is_clutter
from causalmint.metadata.sources import File, FileLayout, SeriesSource
from causalmint.progress import track
from causalmint.sources import limits
from causalmint.sources.cells import Note, as_text, is_text, place
from causalmint.sources.doubts import Doubts
from causalmint.sources.files import ARRAYS, COMPRESSED, kind_of, members, natural_order
from causalmint.sources.formats import read_file
from causalmint.sources.unpivoting import unpivoted

Locate = Callable[[File], Path]

MANY_FILES = 100


@dataclass(frozen=True)
class Table:
    """The rows of all of a source's files."""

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
    """Read a source's files. With `keep_text`, no cell of text becomes a number yet."""
    files = [(file, path) for file in source.files for path in _tables(file, locate(file), note)]
    for path, count in Counter(path for _, path in files).most_common(1):
        if count > 1:
            raise CausalmintError(f"{path.name} is given twice.")
    if source.other_columns == "refuse" or not source.time:  # the other columns are checked
        source = source.model_copy(update={"columns": None})
    has_unique_names = len({path.name for _, path in files}) == len(files)
    numbered = _numbered(files, source)
    tables: dict[str, pd.DataFrame] = {}
    labels, layouts, rows, sheet, differ = {}, [], 0, None, None
    to_read = list(zip(files, _by_file(source, len(files)), strict=True))
    for (file, path), own in (
        track(to_read, "reading files") if len(files) > MANY_FILES else to_read
    ):
        try:
            sheet = read_file(path, own, note, keep_text, like=None if source.layouts else sheet)
        except Doubts as doubts:
            question, *_ = doubts.questions
            if len(files) > 1 and question.likeliest.keys() & {"skip", "footer"}:
                raise CausalmintError(question.finding) from None  # those apply to every file
            raise
        rows += len(sheet.cells)
        limits.require_size("the files", rows, sheet.cells.shape[1])
        first, known = next(iter(tables.items()), ("", sheet.cells))
        unshared = set(known) ^ set(sheet.cells)
        if unshared and not differ:
            differ = f'Only one of {first} and {path.name} has the column "{min(unshared)}".'
        name = path.name if has_unique_names else path.as_posix()
        tables[name] = sheet.cells
        labels[name] = file.label or numbered.get(_stem(path), _stem(path))
        layouts.append(sheet.found)

    cells = joined(tables)
    others = cells.drop(columns=source.time_columns, errors="ignore")  # such a time is refused
    has_line_breaks = _has_line_breaks(others, note)
    cells = _tidied(cells, note)
    if not cells.size:
        raise CausalmintError(f"{next(iter(tables))} has no rows below its header.")
    if source.transpose and kind_of(files[0][1]) not in ARRAYS:
        cells, differ = unpivoted(cells), None
    limits.require_width(next(iter(tables)), *cells.shape)
    private_names = {label: stem for stem, label in numbered.items()}
    return Table(cells, labels, _as_keys(layouts), differ, has_line_breaks, private_names)


def _by_file(source: SeriesSource, count: int) -> list[SeriesSource]:
    """Return the source as it holds for each of its `count` files."""
    if not source.layouts:
        return [source] * count
    listed = sorted(number for layout in source.layouts for number in layout.numbers)
    if listed != list(range(1, count + 1)):
        raise CausalmintError(
            f"source.layouts must list each of the files 1 to {count} once.\n"
            "If the files have changed, `causalmint add NAME --replace` finds their layouts again."
        )
    own = {n: layout.applied_to(source) for layout in source.layouts for n in layout.numbers}
    return [own[number] for number in listed]


def _as_keys(layouts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the keys of a source that state each file's layout. What all share is stated once."""
    first, *others = layouts
    common = {k: v for k, v in first.items() if all(each.get(k) == v for each in others)}
    groups = defaultdict(list)
    for number, layout in enumerate(layouts, 1):
        groups[json.dumps({k: v for k, v in layout.items() if k not in common})].append(number)
    if len(groups) == 1:
        return common
    own = [FileLayout(files=_ranges(numbers), **json.loads(key)) for key, numbers in groups.items()]
    return common | {"layouts": own}


def _ranges(numbers: list[int]) -> str:
    """Write rising numbers such as 1, 2, 3 and 7 as "1-3 7"."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return " ".join(f"{min(run)}-{max(run)}" if len(run) > 1 else str(min(run)) for run in runs)


def _numbered(files: list[tuple[File, Path]], source: SeriesSource) -> dict[str, str]:
    """Return, by name, a label for each private file that would otherwise name variables."""
    if source.each_file != "entity" or source.name_after_files:
        return {}
    stems = {_stem(path) for file, path in files if file.is_private and not file.label}
    ordered = sorted(stems, key=natural_order)
    return {stem: f"file_{number}" for number, stem in enumerate(ordered, 1)}


def _stem(path: Path) -> str:
    return Path(COMPRESSED.sub("", path.name)).stem


def _tables(file: File, path: Path, note: Note) -> list[Path]:
    found = members(file, path)
    inside = path.glob("[!.]*") if path.is_dir() and not file.glob else []
    others = sorted(other for other in set(inside) - set(found) if not is_clutter(other.name))
    if others:
        shown = ", ".join(other.name for other in others[:5])
        note(f"Left out {len(others):,} other name(s) in the folder {path.name}, such as {shown}.")
    return found


def joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the tables one below the other, indexed by (file, line)."""
    lines = np.concatenate([table.index for table in tables.values()])
    smallest_signed = np.min_scalar_type(-len(tables) - 1)
    lengths = [len(table) for table in tables.values()]
    files = np.arange(len(tables), dtype=smallest_signed).repeat(lengths)
    levels = [list(tables), pd.RangeIndex(lines.max(initial=0) + 1)]
    index = pd.MultiIndex(levels, [files, lines], verify_integrity=False)
    return pd.concat(tables.values(), ignore_index=True).set_axis(index)


def _tidied(cells: pd.DataFrame, note: Note) -> pd.DataFrame:
    """Leave out empty rows, repeated headers and nameless empty columns."""
    columns, is_used = {}, np.zeros(len(cells), dtype=bool)
    for name, column in cells.items():
        if column.dtype == object or is_text(column):
            column = as_text(column).fillna("")
            if name.startswith("column_") and (column == "").all():
                continue
            if not is_used.all():
                is_used |= (column != "").to_numpy()
        elif not is_used.all():  # an array's row of NaN is a step, and Arrow's is an empty line
            is_used |= column.notna().to_numpy() | (column.dtype != "float64[pyarrow]")
        columns[name] = column
    cells = pd.DataFrame(columns, copy=False)
    named = [name for name in list(cells)[:2] if is_text(cells[name]) and not name[0].isdigit()]
    if len(named) == 2 and (cells[named[1]] == named[1]).any():
        is_used &= ~(cells[named] == named).all(axis=1).to_numpy()
    cells = cells if is_used.all() else cells[is_used]
    # Between the first and the last row of a file, an absent line may have been meant as a step.
    files, lines = cells.index.codes
    absent = int(np.sum(lines[1:] > lines[:-1] + 1, where=files[1:] == files[:-1]))
    if absent:
        note(f"Left out lines without data in {absent:,} place(s). For an empty step, write NA.")
    return cells


def _has_line_breaks(cells: pd.DataFrame, note: Note) -> bool:
    """Say whether a cell has several lines, and warn of the first."""
    for column in filter(is_text, (cells[name] for name in cells)):
        has_break = column.str.contains("\n", regex=False)
        if has_break.any():
            note(
                f"Warning: {place(column, int(has_break.argmax()))} has a cell of several lines. "
                "If its quotes are strays, the rows between them are lost."
            )
            return True
    return False
