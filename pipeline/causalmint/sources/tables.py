"""A source's files as one table, whose rows are indexed by (file, line)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.hashing import is_clutter
from causalmint.metadata.sources import File, SeriesSource
from causalmint.progress import track
from causalmint.sources import formats, limits, text
from causalmint.sources.cells import Note, as_text, is_text, place, require_columns, setting
from causalmint.sources.files import (
    COMPRESSED,
    EXCEL,
    NETCDF,
    PARQUET,
    kind_of,
    members,
    natural_order,
)

Locate = Callable[[File], Path]

READERS = {
    **dict.fromkeys(EXCEL, formats.read_excel),
    **dict.fromkeys(PARQUET, formats.read_parquet),
    **dict.fromkeys(NETCDF, formats.read_netcdf),
    ".npy": formats.read_npy,
}
MANY_FILES = 100


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Stripped text, or numbers and times where the format has them."""
    labels: dict[str, str]
    """By file, in order, the entity that it would stand for."""
    separator: str | None
    columns_differ: str | None
    """How the files' columns differ, if they do."""
    private_names: dict[str, str] = field(default_factory=dict)
    """By label, the name of the private file that it stands for."""
    subjects: list[int] | None = None
    """By episode's number, that of its subject, where episodes were cut from events."""

    @property
    def has_multiline_cells(self) -> bool:
        """Whether some cell holds a line break, as one does that a stray quote has run on."""
        texts = (column for _, column in self.cells.items() if is_text(column))
        return any(column.str.contains("\n", regex=False).any() for column in texts)


def read_table(source: SeriesSource, locate: Locate, note: Note) -> Table:
    files = [(file, path) for file in source.files for path in _tables(file, locate(file), note)]
    for path, count in Counter(path for _, path in files).most_common(1):
        if count > 1:
            raise CausalmintError(f"{path.name} is given twice.")
    unique = len({path.name for _, path in files}) == len(files)
    tables: dict[str, pd.DataFrame] = {}
    numbered = _numbered(files, source)
    labels, layout, rows, differ = {}, None, 0, None
    for file, path in track(files, "reading files") if len(files) > MANY_FILES else files:
        if reader := READERS.get(kind_of(path)):
            table = reader(path, source, note)
        else:
            layout = text.find_layout(path, source, note, like=layout)
            table = text.read_text(path, source, layout)
        require_columns(table, source.key_columns, path.name)
        limits.require_table("the files", rows := rows + len(table), table.shape[1])
        first, known = next(iter(tables.items()), ("", table))
        if odd := sorted(set(known) ^ set(table)):
            differ = differ or f'Only one of {first} and {path.name} has the column "{odd[0]}".'
        tables[name := path.name if unique else path.as_posix()] = table
        labels[name] = file.label or numbered.get(_stem(path), _stem(path))
    cells = _tidied(pd.concat(tables), note)
    if not cells.size:
        raise CausalmintError(f"{next(iter(tables))} has no rows below its header.")
    private_names = {label: stem for stem, label in numbered.items()}
    return Table(cells, labels, layout.separator if layout else None, differ, private_names)


def read_grid(path: Path, note: Note) -> pd.DataFrame:
    """Return a small table as text, with any header as its first row and columns numbered from 0.

    Titles above it and notes below it are left out.
    """
    table = read_table(SeriesSource(files=[File(path=path.name)], header=0), lambda _: path, note)
    cells = table.cells.apply(as_text)
    if kind_of(path) in PARQUET:
        index = pd.MultiIndex.from_tuples([(path.name, 0)])
        cells = pd.concat([pd.DataFrame([list(cells)], index, cells.columns, dtype="str"), cells])
    cells = cells.set_axis(range(cells.shape[1]), axis=1)
    cells.attrs["separator"] = table.separator or ","
    return cells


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


def _tidied(cells: pd.DataFrame, note: Note) -> pd.DataFrame:
    """Stripped, and without empty rows or columns that are both empty and nameless."""
    columns, used = {}, pd.Series(False, cells.index)
    for name, column in cells.items():
        if column.dtype == object or is_text(column):
            column = as_text(column).fillna("").str.strip()
            if (broken := column.str.contains("\n", regex=False)).any():
                note(
                    f"Warning: {place(column, int(broken.argmax()))} has a cell of several lines. "
                    "If its quotes are strays, the rows between them are lost."
                )
            if not (filled := column != "").any() and name.startswith("column_"):
                continue
        used |= filled.to_numpy() if is_text(column) else True
        columns[name] = column
    cells = pd.DataFrame(columns, copy=False)
    if used.all():
        return cells
    if between := int((~used & used.cummax() & used[::-1].cummax().to_numpy()[::-1]).sum()):
        note(f"Left out {between:,} empty row(s). To mark a step without values, write NA.")
    return cells[used.to_numpy()]


def require_same_columns(table: Table, source: SeriesSource) -> None:
    """Only dated parts of one series can fill in each other's columns."""
    if table.columns_differ and not (source.time and source.each_file == "part"):
        raise CausalmintError(
            f"{table.columns_differ}\nGive the files the same columns or, to join them by their "
            f"times, use {setting('each_file', 'part')}."
        )
