"""The table in one file is read here, whatever its format, and cut out by its layout."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits, text
from causalmint.tables.arrays import read_arrays
from causalmint.tables.cells import (
    Note,
    bad_lines_error,
    listed,
    reading_as,
)
from causalmint.tables.files import (
    ARRAYS,
    EXCEL,
    NETCDF,
    PARQUET,
    format_of,
)
from causalmint.tables.layout import (
    CONTINUED,
    Layout,
    Lines,
    Row,
    count_footer,
    find_layout,
    starts_other_table,
)
from causalmint.tables.netcdf import read_netcdf
from causalmint.tables.questions import AmbiguousInput, Question

FOOTER_CELLS = 300
"""This many cells are turned into text at once, in the search for a footer."""
FIRST_COLUMN = 0
"""Columns are labelled by their positions until they get their names."""


class FileTable(NamedTuple):
    """This is the table in one file."""

    cells: pd.DataFrame
    """Named columns, indexed by line or row."""
    layout: dict[str, Any]
    """The keys of a source that say where the table is."""
    top: list[str] | None = None
    """The lines of a text file down to its header."""


def read_file(
    path: Path, source: SeriesSource, note: Note, keep_text: bool, like: FileTable | None = None
) -> FileTable:
    """Read the table in a file. Without `keep_text`, columns of values may come as numbers.

    A text file that begins as `like` did is laid out as it was, since a short file tells little.
    """
    suffix = format_of(path)
    if suffix in EXCEL:
        rows = read_workbook(path, source)
        layout = find_layout(dict(islice(rows.items(), text.LINES_FOR_LAYOUT)), source, path.name)
        body = ((line, row) for line, row in rows.items() if line >= layout.first_row)
        cells = text.frame_of(body, len(layout.names), path.name)
        return _apply_layout(cells, layout, source, path.name, note)
    if suffix in PARQUET:
        table = _read_parquet(path, source, note)
    elif suffix in NETCDF:
        table = read_netcdf(path, source, note)
    elif suffix in ARRAYS:
        table = read_arrays(path, source, note)
    else:
        return _read_text(path, source, note, keep_text, like)
    return FileTable(_normalise_binary(table, path.name, note), layout={})


def read_frame(frame: pd.DataFrame, name: str, note: Note) -> pd.DataFrame:
    """Return the cells that a Parquet file of this frame would give."""
    return _normalise_binary(_with_index_as_columns(frame), name, note)


def read_workbook(path: Path, source: SeriesSource) -> Lines:
    """Return a sheet's rows as text, since a cell can hold anything whatever its column does."""
    with reading_as(path, "a spreadsheet"):
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    used = [name for name, sheet in sheets.items() if sheet.size]
    if not used:
        raise CausalmintError(f"{path.name} is empty.")
    used.sort(key=lambda name: sheets[name].size, reverse=True)
    largest, *others = used
    chosen = source.sheet or largest
    if chosen not in used or (others and not source.sheet):
        answers = {f'the table is in "{name}"': {"sheet": name} for name in used}
        raise AmbiguousInput(
            Question(f"{path.name}: the sheets with data are {listed(used)}.", answers)
        )
    limits.require_size(path.name, *sheets[chosen].shape)
    rows = sheets[chosen].map(_spreadsheet_text).to_numpy().tolist()
    return {line: row for line, row in enumerate(rows, 1) if any(row) and line not in source.skip}


def _spreadsheet_text(cell: object) -> str:
    """Write a spreadsheet's cell as a text file would hold it."""
    if isinstance(cell, datetime):
        rounded = pd.Timestamp(cell).round("10ms")  # It was kept as a fraction of a day.
        is_midnight = rounded.time() == time()
        return str(rounded.date() if is_midnight else rounded)
    if isinstance(cell, timedelta):
        hours, seconds = divmod(round(cell.total_seconds()), 3600)
        return f"{hours}:{seconds // 60:02}:{seconds % 60:02}"
    return str(cell).strip()


def _read_parquet(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """Read only the columns that the source lists, if it lists any and the file has them all."""
    wanted = [*source.key_columns, *(source.columns or [])]
    with reading_as(path, "Parquet"):
        file = pq.ParquetFile(path)
        names = file.schema_arrow.names
        columns = wanted if source.columns and set(wanted) <= set(names) else None
        limits.require_table(path.name, file.metadata.num_rows, len(columns or names))
        table = pd.read_parquet(path, columns=columns)
    unread = [name for name in names if name not in table and not name.startswith("__index")]
    if columns and unread:
        note(f"{path.name}: left out {listed(unread)}, which source.columns does not list.")
    return _with_index_as_columns(table)


def _with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Make columns of an index, unless it only numbers the rows or a column has its name."""
    has_labels = any(table.index.names) or table.index.dtype.kind not in "iu"
    is_repeated = set(table.index.names) <= set(table.columns)
    return table.reset_index(drop=is_repeated or not has_labels, allow_duplicates=True)


def _normalise_binary(table: pd.DataFrame, file: str, note: Note) -> pd.DataFrame:
    """Give a table distinct names and rows from 1, and turn all but numbers and times into text."""
    names = _distinct_names([str(name) for name in table.columns], file, note)
    columns = {}
    for name, (_, column) in zip(names, table.items(), strict=True):
        is_number_or_time = column.dtype.kind in "biufMm"
        columns[name] = column if is_number_or_time else column.astype("str").str.strip()
    return pd.DataFrame(columns).set_axis(range(1, len(table) + 1))


def _read_text(
    path: Path, source: SeriesSource, note: Note, keep_text: bool, like: FileTable | None
) -> FileTable:
    lines = text.first_lines(path, source)
    if like and like.top and lines[: len(like.top)] == like.top:
        shared = {key: like.layout[key] for key in ("separator", "header")}
        source = source.model_copy(update=shared)
    with reading_as(path, "text"):
        separator = source.separator or text.find_separator(lines)
        rows = dict(text.split_lines(lines, separator, source.skip))
    if not rows:
        raise CausalmintError(f"{path.name} is empty.")
    spaced = None
    if separator == " ":
        spaced = {line: text.split_at_wide_spaces(lines[line - 1]) for line in rows}
    layout = find_layout(rows, source, path.name, spaced)
    if not source.transpose:
        limits.require_width(path.name, len(rows), len(layout.names))

    # As numbers, a row of NA cannot be told from an empty one but by its key, which a note lacks.
    needs_text = keep_text or source.transpose or source.footer or not source.key_columns
    has_decimal_points = source.decimal == "." or (not source.decimal and separator == ",")
    numeric = []
    if has_decimal_points and not needs_text:
        values = set(source.value_columns(layout.names)) - {""}
        numeric = [position for position, name in enumerate(layout.names) if name in values]
    cells = text.read_body(path, source, separator, layout, numeric)
    table = _apply_layout(cells, layout, source, path.name, note)
    top = lines[: max(layout.header, default=0)]
    return FileTable(table.cells, {"separator": separator} | table.layout, top)


def _apply_layout(
    cells: pd.DataFrame, layout: Layout, source: SeriesSource, file: str, note: Note
) -> FileTable:
    """Cut the footer off the body of a text file or sheet, check its rows, and name its columns."""
    footer = source.footer
    if footer is None:
        footer = count_footer((row for _, row in _upwards(cells)), layout, source.transpose)
    above = {}
    for line, row in layout.lines.items():
        if line < layout.first_row and line not in layout.header:
            above[line] = row
    below = dict(islice(_upwards(cells), footer))
    for where, left_out in {"above": above, "below": below}.items():
        if left_out:
            words = " ".join(filter(None, left_out[min(left_out)]))
            note(f'{file}: left out {len(left_out)} line(s) {where} the data, from "{words[:60]}".')
    if not layout.header and source.header is None:
        note(f"{file} seems to have no header. If it has one, give its line with --header.")
    if below:
        cells = cells[cells.index < min(below)]
    if cells.empty:
        raise CausalmintError(f"{file} has no rows below its header.")
    if source.footer is None:
        _refuse_second_table(cells, layout, footer, file)

    names = list(layout.names)
    kinds = layout.pattern.kinds + ["gap"] * len(names)
    while layout.header and not names[-1] and kinds[len(names) - 1] == "gap":
        names.pop()  # A separator ends each line.
    cells = _require_whole_rows(cells, len(names), layout.pattern.kinds, file, note)
    for column in reversed(range(len(names))):
        if names[column] == CONTINUED:
            cells[column - 1] += " " + cells.pop(column)
            names.pop(column)
    cells = cells.set_axis(_distinct_names(names, file, note), axis=1)
    header = layout.header if len(layout.header) > 1 else max(layout.header, default=0)
    return FileTable(cells, {"header": header, "first_row": layout.first_row, "footer": footer})


def _upwards(cells: pd.DataFrame) -> Iterator[tuple[int, Row]]:
    """Yield the rows that are not empty, from the last, with their lines."""
    at_once = FOOTER_CELLS // len(cells.columns) + 1
    for end in range(len(cells), 0, -at_once):
        start = max(end - at_once, 0)
        part = cells.iloc[start:end][::-1]
        for line, row in zip(part.index, _as_rows(part), strict=True):
            if any(row):
                yield line, row


def _as_rows(cells: pd.DataFrame) -> list[Row]:
    """Return a few of a table's rows as lists of text, with gaps empty."""
    values = cells.to_numpy(object)
    return [list(map(str, row)) for row in np.where(pd.isna(values), "", values)]


def _refuse_second_table(cells: pd.DataFrame, layout: Layout, footer: int, file: str) -> None:
    """Refuse another table that follows an empty line."""
    if any(dtype != "str" for dtype in cells.dtypes):  # A header would not have read as numbers.
        return
    lacks_no_line = np.ptp(cells.index) < len(cells)
    if lacks_no_line and not (cells[FIRST_COLUMN] == "").any():
        return
    is_filled = (cells.fillna("") != "").any(axis=1)
    lines = cells.index[is_filled]
    after_empty_lines = np.flatnonzero(np.diff(lines) > 1) + 1
    for start in after_empty_lines[:100].tolist():
        first, *rows = _as_rows(cells.loc[[lines.min(), *lines[start : start + 5]]])
        if starts_other_table(rows, first, layout):
            answers = {"it is not needed": {"footer": footer + len(lines) - start}}
            raise AmbiguousInput(
                Question(f"{file}: another table starts on line {lines[start]}.", answers)
            )


def _require_whole_rows(
    cells: pd.DataFrame, width: int, kinds: list[str], file: str, note: Note
) -> pd.DataFrame:
    """Return the first `width` columns without comments, and refuse a row of another length.

    Words after a last column of values, such as "Provisional", are only left out.
    """
    last = cells[min(width, len(kinds)) - 1]
    extra = cells.iloc[:, width:]
    is_short = last.isna() & (last.dtype == "str")  # Among numbers, NaN is only a gap.
    if not extra.size and not is_short.any():
        return cells
    remarks = pd.Series("", cells.index)
    if extra.size:
        remarks = extra.fillna("").sum(axis=1).astype("str")
    is_long = remarks != ""
    ends_in_values = kinds[-1] != "word"
    if is_long.any() and ends_in_values and not remarks.str.contains(r"\d").any():
        example = remarks[is_long.idxmax()]
        note(f'{file}: left out the words after {is_long.sum():,} row(s), such as "{example}".')
        is_long[:] = False
    is_comment = (is_short | is_long) & cells[FIRST_COLUMN].astype("str").str.startswith("#")
    for extent, is_wrong in {"fewer": is_short, "more": is_long}.items():
        lines = cells.index[is_wrong & ~is_comment].tolist()
        if lines:
            raise bad_lines_error(
                f"{file}, line {min(lines)}: this row has {extent} cells than the header. The file "
                "may be cut short or damaged. Correct the row, with empty cells for gaps.",
                lines,
            )
    return cells[~is_comment].iloc[:, :width]


def _distinct_names(names: list[str], file: str, note: Note) -> list[str]:
    """Call a column without a name by its number, and give a suffix to a name that repeats."""
    names = [" ".join(name.split()) or f"column_{number}" for number, name in enumerate(names, 1)]
    taken = set(names)
    uses = Counter[str]()
    distinct = []
    for number, name in enumerate(names, 1):
        uses[name] += 1
        own_name = name
        if uses[name] > 1:
            while f"{name}_{uses[name]}" in taken:
                uses[name] += 1
            own_name = f"{name}_{uses[name]}"
            note(f'{file} has the name "{name}" again in column {number}, which is "{own_name}".')
        distinct.append(own_name)
    return distinct
