"""Delimited and space-aligned text is decoded here, and split into rows of cells.

Arrow reads a table whose rows are all alike, since it is quick. Any other table is read with the
`csv` module, which keeps the line of each row, so that an error can name it. The separator " "
stands for columns that are aligned with any number of spaces.
"""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from causalmint.errors import CausalmintError
from causalmint.schema.sources import LAST_LINE, SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import kind_of_cell, reading_as
from causalmint.tables.files import compression_of
from causalmint.tables.layout import Layout, Lines, Row, rows_with_most_digits
from causalmint.tables.questions import AmbiguousInput, Question

SEPARATORS = "\t;|, "
"""Where two fit equally well, the earlier is taken."""
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LINES_FOR_LAYOUT = LAST_LINE + 100
"""This many lines hold the top of any table, and enough rows to show what they look like."""
CELLS_AT_ONCE = 500_000
BLOCK_BYTES_PER_COLUMN = 2**13
"""Larger blocks would take memory, and smaller ones would cut a column into slow little parts."""
LARGE_FILE_BYTES = 100_000_000
"""The lines of a larger file are counted before it is parsed."""
ARROW_TEXT = pa.large_string()

TOUCHING = re.compile(r"(\.\d+)(?=-\d+\.\d)")
"""This finds a minus sign in the space between two columns of fixed width, as in "25.1-0.3"."""
ALIGNED_CELL = re.compile(r'"[^"]*"(?!\S)|\S+')
"""This matches a cell of aligned text: anything in quotes, or else a word such as "12.5"."""
WIDE_SPACE = re.compile(r"\s{2,}|\t")
"""This finds two or more spaces or a tab, as between the names in "Wind speed  Air pressure"."""


def first_lines(path: Path, source: SeriesSource) -> list[str]:
    """Return enough of a file's lines to find its table."""
    with _open_text(path, source) as file:
        return list(islice(file, LINES_FOR_LAYOUT))


def read_rows(path: Path, source: SeriesSource) -> tuple[Lines, str]:
    """Return all the rows of a small file, and its separator."""
    with _open_text(path, source) as file:
        lines = list(file)
        separator = find_separator(lines)
        return dict(split_lines(lines, separator)), separator


def find_separator(lines: list[str]) -> str:
    """Return the separator that best cuts lines into equally long rows of numbers and times."""
    filled = [[line] for line in lines if line.strip()]
    sample = [line[:2000] for (line,) in rows_with_most_digits(filled)]

    def score(separator: str) -> float:
        # Each line is split alone, so that a stray quote cannot run on into the next.
        rows = [row for line in sample for _, row in split_lines([line], separator)]
        widths = Counter(map(len, rows))
        width = max(widths, key=widths.__getitem__, default=0)
        if width < 2:
            return 0
        cells = list(chain.from_iterable(rows))
        # "1," would pass for a number, and so a table with ", " for one with spaces.
        values = [cell for cell in cells if kind_of_cell(cell) != "word" and not cell.endswith(",")]
        share_of_equal_rows = widths[width] / len(rows)
        share_in_values = sum(map(len, values)) / sum(map(len, cells))
        return round(share_of_equal_rows / 2 + share_in_values, 1)

    return max(SEPARATORS, key=score)


def split_lines(
    lines: Iterable[str], separator: str, skip: Collection[int] = ()
) -> Iterator[tuple[int, Row]]:
    """Yield the number and the stripped cells of each line that is not empty or under `skip`."""
    lines = ("" if number in skip else line for number, line in enumerate(lines, 1))
    if separator == " ":
        lines = (" ".join(TOUCHING.sub(r"\1 ", line).split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        row = [cell.strip() for cell in cells]
        if any(row):
            yield number, row
        number = reader.line_num + 1  # A quoted cell can span several lines.


def split_at_wide_spaces(line: str) -> Row:
    """Split a line of aligned text so that a name with one space in it stays whole."""
    return WIDE_SPACE.split(line.lstrip("#").strip())


def read_body(
    path: Path, source: SeriesSource, separator: str, layout: Layout, numeric: list[int]
) -> pd.DataFrame:
    """Return the rows from a table's first on, indexed by line. An absent cell is NaN.

    The columns are numbered from 0, and hold text. Those in `numeric` come as numbers if all of
    them can, which saves memory.
    """
    width = len(layout.names)
    if path.stat().st_size > LARGE_FILE_BYTES or compression_of(path.name):
        _require_few_lines(path, width)
    if separator != " " and separator.isascii() and not source.skip:
        if numeric:
            with suppress(pa.ArrowException):
                return _read_with_arrow(path, source, separator, layout, numeric)
        with suppress(pa.ArrowException):  # The slower way below can say where and why.
            return _read_with_arrow(path, source, separator, layout, numeric=[])
    with _open_text(path, source) as file:
        lines: Iterable[str] = file
        if separator == " ":
            lines = _mark_empty_cells(file, first_lines(path, source), layout)
        rows = split_lines(lines, separator, source.skip)
        body = ((line, row) for line, row in rows if line >= layout.first_row)
        return frame_of(body, width, path.name)


def frame_of(rows: Iterator[tuple[int, Row]], width: int, file: str) -> pd.DataFrame:
    """Return numbered rows as a table of text, with at least `width` columns."""
    parts = [pd.DataFrame(columns=range(width), dtype="str")]
    count = 0
    while True:
        chunk = dict(islice(rows, CELLS_AT_ONCE // width + 1))
        if not chunk:
            return pd.concat(parts)
        count += len(chunk)
        limits.require_size(file, count, width)
        columns = enumerate(zip_longest(*chunk.values()))
        parts.append(pd.DataFrame(dict(columns), index=list(chunk), dtype="str"))


def _read_with_arrow(
    path: Path, source: SeriesSource, separator: str, layout: Layout, numeric: list[int]
) -> pd.DataFrame:
    """Read a table's body quickly. This fails unless all rows are equally long."""
    width = len(layout.names)
    types = {str(position): ARROW_TEXT for position in range(width)}
    types |= {str(position): pa.float64() for position in numeric}
    gaps = ["", "NA", "N/A", "null", *map(str, source.missing)]
    block_size = BLOCK_BYTES_PER_COLUMN * int(np.clip(width, 32, 2000))
    with _open_for_arrow(path, source) as file:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=list(types), skip_rows=layout.first_row - 1, block_size=block_size
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=gaps),
            pa.system_memory_pool(),  # What this pool frees, NumPy can use again.
        )
    lines = np.arange(layout.first_row, layout.first_row + len(table), dtype=np.int32)
    columns = {
        position: pd.arrays.ArrowExtensionArray(column) if position in numeric else _strip(column)
        for position, column in enumerate(table.columns)
    }
    return pd.DataFrame(columns, index=lines, copy=False)


def _strip(column: pa.ChunkedArray) -> Any:
    """Return text without its padding. A chunk that has none is kept, which spares a copy."""
    chunks = []
    for chunk in column.chunks:
        _validity, _offsets, data = chunk.buffers()
        characters = bytes(data or b"")
        if b'"' in characters or b"\n" in characters:
            raise pa.ArrowInvalid("Arrow keeps a quote after a space, and counts rows, not lines.")
        stripped = pc.utf8_trim_whitespace(chunk)
        chunks.append(stripped if stripped.nbytes < chunk.nbytes else chunk)
    return pd.array(pa.chunked_array(chunks, ARROW_TEXT), "str")


def _require_few_lines(path: Path, width: int) -> None:
    """Refuse a file with too many rows or cells, before any is parsed."""
    count = 0
    with reading_as(path, "text"), _open_bytes(path) as file:
        for block in iter(lambda: file.read(2**20), b""):
            count += block.count(b"\n")
            limits.require_size(path.name, count, width)


def _mark_empty_cells(lines: Iterable[str], sample: list[str], layout: Layout) -> Iterator[str]:
    """Write "" into each empty cell of aligned lines, by where the columns stand in `sample`."""
    spans = _column_spans(sample, layout)
    for line in lines:
        cells = list(ALIGNED_CELL.finditer(line))
        if 0 < len(cells) < len(layout.names):
            columns = []
            for start, end in spans:
                inside = (cell for cell in cells if cell.start() < end and cell.end() > start)
                columns.append([cell.group() for cell in inside])
            each_has_one_column = list(chain(*columns)) == [cell.group() for cell in cells]
            if each_has_one_column:
                line = " ".join(" ".join(column) or '""' for column in columns)
        yield line


def _column_spans(lines: list[str], layout: Layout) -> list[tuple[int, int]]:
    """Return where each aligned column starts and ends, in the rows of data that lack no cell."""
    whole_rows = []
    for line in lines[layout.first_row - 1 :]:
        cells = list(ALIGNED_CELL.finditer(line))
        if len(cells) == len(layout.names):
            outer_cells = cells[0].group() + cells[-1].group()
            if any(map(str.isdecimal, outer_cells)):
                whole_rows.append(cells)
    return [
        (min(cell.start() for cell in column), max(cell.end() for cell in column))
        for column in zip(*whole_rows, strict=True)
    ]


@contextmanager
def _open_text(path: Path, source: SeriesSource) -> Iterator[io.TextIOWrapper]:
    """Open a file as text, and report whatever goes wrong in reading it."""
    with reading_as(path, "text"), _open_bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, _encoding(path, source))
        except UnicodeError as error:
            finding = f"{path.name} cannot be read as text: {error}.\nSave it as UTF-8."
            if source.encoding != "utf-8":
                raise CausalmintError(finding) from None
            answers = {
                "Windows saved it in a Western language": {"encoding": "cp1252"},
                "it did so in a Central European one": {"encoding": "cp1250"},
            }
            raise AmbiguousInput(Question(finding, answers)) from None


def _open_for_arrow(path: Path, source: SeriesSource) -> pa.NativeFile:
    """Return a stream of UTF-8 that Arrow's threads can read without calling Python."""
    if _encoding(path, source).startswith("utf-8") and not compression_of(path.name):
        return pa.OSFile(os.fsencode(path))
    with _open_text(path, source) as file:
        return pa.BufferReader(file.read().encode())


def _open_bytes(path: Path) -> Any:
    """Open a file's bytes, under any compression."""
    suffix = path.suffix.lower()
    if suffix != ".zip":
        return OPENERS.get(suffix, open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if len(names) != 1:
            raise CausalmintError(f"{path.name} holds {len(names)} files, not one. Unpack it.")
        (name,) = names
        return archive.open(name)


def _encoding(path: Path, source: SeriesSource) -> str:
    """Return the source's encoding. In place of the default, a byte-order mark may name one."""
    if source.encoding != "utf-8":
        return source.encoding
    with _open_bytes(path) as file:
        return json.detect_encoding(file.read(4))
