"""One file of any format, as a table with named columns that is indexed by line or row."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import LAST_LINE, SeriesSource
from causalmint.sources import limits, text
from causalmint.sources.arrays import read_arrays
from causalmint.sources.cells import Note, listed, reading, skipping
from causalmint.sources.doubts import Doubts, Question
from causalmint.sources.files import ARRAYS, EXCEL, NETCDF, PARQUET, kind_of
from causalmint.sources.header import CONTINUED
from causalmint.sources.layout import Layout, count_footer, find_layout, starts_other_table
from causalmint.sources.netcdf import read_netcdf
from causalmint.sources.shape import Lines, Row

FOOTER_CELLS = 300
"""How many cells are turned into text at once, in the search for a footer."""


@dataclass(frozen=True)
class Sheet:
    """The table in one file."""

    cells: pd.DataFrame
    found: dict[str, Any]
    """The keys of a source that say where the table is."""
    top: list[str] | None = None
    """The lines of a text file down to its header."""


def read_file(
    path: Path, source: SeriesSource, note: Note, keep_text: bool, like: Sheet | None = None
) -> Sheet:
    """Read the table in a file. Without `keep_text`, columns of values may come as numbers.

    A text file that begins as `like` did is laid out as it was, since a short file tells little.
    """
    kind = kind_of(path)
    if kind in EXCEL:
        rows = read_workbook(path, source)
        layout = find_layout(dict(islice(rows.items(), LAST_LINE + 100)), source, path.name)
        body = ((line, row) for line, row in rows.items() if line >= layout.first_row)
        cells = text.frame_of(body, len(layout.names), path.name)
        return Sheet(*_table(cells, layout, source, path.name, note))
    for kinds, reader in [(PARQUET, _read_parquet), (NETCDF, read_netcdf), (ARRAYS, read_arrays)]:
        if kind in kinds:
            return Sheet(_typed(reader(path, source, note), path.name, note), {})
    return _read_text(path, source, note, keep_text, like)


def read_workbook(path: Path, source: SeriesSource) -> Lines:
    """Return a sheet's rows as text, since a cell can hold anything whatever its column does."""
    with reading(path, "a spreadsheet"):
        options = {"header": None, "dtype": object, "na_filter": False, "engine": "calamine"}
        sheets = pd.read_excel(path, sheet_name=None, **options)
    used = [name for name in sorted(sheets, key=lambda n: -sheets[n].size) if sheets[name].size]
    if not used:
        raise CausalmintError(f"{path.name} is empty.")
    name = source.sheet or used[0]
    if name not in used or (len(used) > 1 and not source.sheet):
        answers = {f'the table is in "{name}"': {"sheet": name} for name in used}
        finding = f"{path.name}: the sheets with data are {listed(used)}."
        raise Doubts(Question(finding, answers))
    limits.require_size(path.name, *sheets[name].shape)
    rows = enumerate(sheets[name].map(_cell_text).to_numpy().tolist(), 1)
    return {line: row for line, row in rows if any(row) and line not in source.skip}


def _read_text(
    path: Path, source: SeriesSource, note: Note, keep_text: bool, like: Sheet | None
) -> Sheet:
    lines = text.first_lines(path, source)
    if like and like.top and lines[: len(like.top)] == like.top:
        source = source.model_copy(update={key: like.found[key] for key in ("separator", "header")})
    with reading(path, "text"):
        separator = source.separator or text.find_separator(lines)
        rows = dict(text.split(lines, separator, source.skip))
    if not rows:
        raise CausalmintError(f"{path.name} is empty.")
    spaced = None
    if separator == " ":
        spaced = {n: re.split(r"\s{2,}|\t", lines[n - 1].lstrip("#").strip()) for n in rows}
    layout = find_layout(rows, source, path.name, spaced)
    if not source.transpose:
        limits.require_width(path.name, len(rows), len(layout.names))

    # As numbers, a row of NA cannot be told from an empty one but by its key, which a note lacks.
    has_points = source.decimal == "." or (not source.decimal and separator == ",")
    numeric = []
    if has_points and source.key_columns and not (keep_text or source.transpose or source.footer):
        values = set(source.value_columns(layout.names)) - {""}
        numeric = [i for i, name in enumerate(layout.names) if name in values]
    cells = text.read_body(path, source, separator, layout, numeric)
    cells, found = _table(cells, layout, source, path.name, note)
    return Sheet(cells, {"separator": separator} | found, lines[: max(layout.header, default=0)])


def _table(
    cells: pd.DataFrame, layout: Layout, source: SeriesSource, file: str, note: Note
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the cells under their names and without the footer, and the keys that say so."""
    footer = source.footer
    if footer is None:
        footer = count_footer((row for _, row in _upwards(cells)), layout, source.transpose)
    below = dict(reversed(list(islice(_upwards(cells), footer))))
    above = {line: row for line, row in layout.lines.items() if line < layout.first_row}
    above = {line: row for line, row in above.items() if line not in layout.header}
    for where, left_out in {"above": above, "below": below}.items():
        if left_out:
            shown = " ".join(filter(None, next(iter(left_out.values()))))[:60]
            note(f'{file}: left out {len(left_out)} line(s) {where} the data, from "{shown}".')
    if not layout.header and source.header is None:
        note(f"{file} seems to have no header. If it has one, give its line with --header.")
    if below:
        cells = cells[cells.index < min(below)]
    if cells.empty:
        raise CausalmintError(f"{file} has no rows below its header.")
    if source.footer is None:
        _refuse_second_table(cells, layout, footer, file)

    names = list(layout.names)
    kinds = layout.shape.kinds + ["gap"] * len(names)
    while layout.header and not names[-1] and kinds[len(names) - 1] == "gap":
        names.pop()  # a separator ends each line
    cells = _whole_rows(cells, len(names), layout.shape.kinds, file, note)
    for place in reversed(range(len(names))):
        if names[place] == CONTINUED:
            cells[place - 1] += " " + cells.pop(place)
            names.pop(place)
    header = layout.header if len(layout.header) > 1 else max(layout.header, default=0)
    found = {"header": header, "first_row": layout.first_row, "footer": footer}
    return cells.set_axis(_distinct(names, file, note), axis=1), found


def _refuse_second_table(cells: pd.DataFrame, layout: Layout, footer: int, file: str) -> None:
    """Refuse another table that follows an empty line."""
    if any(dtype != "str" for dtype in cells.dtypes):  # a header is no number
        return
    if np.ptp(cells.index) < len(cells) and not (cells[0] == "").any():
        return
    lines = cells.index[(cells.fillna("") != "").any(axis=1)]
    for i in np.flatnonzero(np.diff(lines) > 1)[:100] + 1:
        first, *rows = _as_rows(cells.loc[[lines[0], *lines[i : i + 5]]])
        if starts_other_table(rows, first, layout):
            answer = {"it is not needed": {"footer": footer + len(lines) - int(i)}}
            raise Doubts(Question(f"{file}: another table starts on line {lines[i]}.", answer))


def _as_rows(cells: pd.DataFrame) -> list[Row]:
    values = cells.to_numpy(object)
    return [[str(cell) for cell in row] for row in np.where(pd.isna(values), "", values)]


def _upwards(cells: pd.DataFrame) -> Iterator[tuple[int, Row]]:
    """Yield the rows that are not empty, from the last, with their lines."""
    at_once = FOOTER_CELLS // cells.shape[1] + 1
    for end in range(len(cells), 0, -at_once):
        part = cells.iloc[max(end - at_once, 0) : end][::-1]
        yield from ((n, row) for n, row in zip(part.index, _as_rows(part), strict=True) if any(row))


def _whole_rows(
    cells: pd.DataFrame, width: int, kinds: list[str], file: str, note: Note
) -> pd.DataFrame:
    """Return the first `width` columns, without comments. Every row must be as long as most are."""
    last, extra = cells[min(width, len(kinds)) - 1], cells.iloc[:, width:]
    is_short = last.isna() & (last.dtype == "str")
    if not extra.size and not is_short.any():
        return cells
    remarks = pd.Series("", cells.index)
    if extra.size:
        remarks = extra.fillna("").sum(axis=1).astype("str")
    is_long = remarks != ""
    if is_long.any() and kinds[-1] != "word" and not remarks.str.contains(r"\d").any():
        example = remarks[is_long].iloc[0]
        note(f'{file}: left out the words after {is_long.sum():,} row(s), such as "{example}".')
        is_long[:] = False
    is_comment = (is_short | is_long) & cells[0].astype("str").str.startswith("#")
    for extent, is_wrong in {"fewer": is_short, "more": is_long}.items():
        lines = cells.index[is_wrong & ~is_comment].tolist()
        if lines:
            raise skipping(
                f"{file}, line {lines[0]}: this row has {extent} cells than the header. The file "
                "may be cut short or damaged. Correct the row, with empty cells for gaps.",
                lines,
            )
    return cells[~is_comment].iloc[:, :width]


def _distinct(names: list[str], file: str, note: Note) -> list[str]:
    """Call a column without a name by its place, and number those that repeat a name."""
    names = [" ".join(name.split()) or f"column_{place}" for place, name in enumerate(names, 1)]
    taken, seen = set(names), Counter[str]()
    for i, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            names[i] = f"{name}_{seen[name]}"
            note(f'{file} has the name "{name}" again in column {i + 1}, which is "{names[i]}".')
    return names


def _read_parquet(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    with reading(path, "Parquet"):
        file = pq.ParquetFile(path)
        names, wanted = file.schema_arrow.names, [*source.key_columns, *(source.columns or [])]
        columns = wanted if source.columns and set(wanted) <= set(names) else None
        limits.require_table(path.name, file.metadata.num_rows, len(columns or names))
        table = pd.read_parquet(path, columns=columns)
    unread = [name for name in names if name not in table and not name.startswith("__index")]
    if columns and unread:
        note(f"{path.name}: left out {listed(unread)}, which source.columns does not list.")
    has_labels = any(table.index.names) or table.index.dtype.kind not in "iu"
    return table.reset_index(drop=not has_labels)


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime):  # a spreadsheet keeps times as fractions of a day
        rounded = pd.Timestamp(cell).round("10ms")
        return str(rounded.date() if rounded.time() == time() else rounded)
    if isinstance(cell, timedelta):
        hours, seconds = divmod(round(cell.total_seconds()), 3600)
        return f"{hours}:{seconds // 60:02}:{seconds % 60:02}"
    return str(cell).strip()


def _typed(table: pd.DataFrame, file: str, note: Note) -> pd.DataFrame:
    """Keep the types of numbers and times, and turn everything else into text."""
    names = _distinct([str(name) for name in table.columns], file, note)
    columns = (table.iloc[:, i] for i in range(table.shape[1]))
    kept = [c if c.dtype.kind in "biufMm" else c.astype("str").str.strip() for c in columns]
    return pd.DataFrame(dict(zip(names, kept, strict=True))).set_axis(range(1, len(table) + 1))
