"""Delimited and space-aligned text, as rows of cells."""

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
from contextlib import contextmanager
from itertools import islice, zip_longest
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
from causalmint.tables.cells import kind_of_cell, reading
from causalmint.tables.doubts import Doubts, Question
from causalmint.tables.files import COMPRESSED
from causalmint.tables.layout import Layout, Lines, Row, fullest

SEPARATORS = "\t;|, "  # the order settles ties
CELLS_AT_ONCE = 500_000
BYTES_AT_ONCE = 2**13
"""For each column. More would take memory, and fewer would cut a column into slow little parts."""
LARGE = 100_000_000  # bytes
TEXT = pa.large_string()
TOUCHING = re.compile(r"(\.\d+)(?=-\d+\.\d)")
"""Where a minus sign fills the space between two columns of a fixed width, as in 25.1-0.3."""
TOKEN = re.compile(r'"[^"]*"(?!\S)|\S+')


def first_lines(path: Path, source: SeriesSource) -> list[str]:
    """Return enough of a file's lines to find its table."""
    with _lines(path, source) as lines:
        return list(islice(lines, LAST_LINE + 100))


def read_rows(path: Path, source: SeriesSource) -> tuple[Lines, str]:
    """Return all the rows of a small file, and its separator."""
    with _lines(path, source) as file:
        lines = list(file)
        separator = find_separator(lines)
        return dict(split(lines, separator)), separator


def find_separator(lines: list[str]) -> str:
    """Return the one that cuts the fullest lines into rows of one length, of numbers and times."""
    sample = [line[:2000] for (line,) in fullest([line] for line in lines if line.strip())]

    def score(separator: str) -> float:
        rows = [row for line in sample for _, row in split([line], separator)] or [[]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        cells = [cell for row in rows for cell in row]
        # "1," would pass for a number, and a table with ", " for one with spaces.
        values = sum(len(c) for c in cells if kind_of_cell(c) != "word" and not c.endswith(","))
        return round(count / len(rows) / 2 + values / sum(map(len, cells)), 1) if width > 1 else 0

    return max(SEPARATORS, key=score)


def split(
    lines: Iterable[str], separator: str, skip: Collection[int] = ()
) -> Iterator[tuple[int, Row]]:
    """Yield the number and stripped cells of each line that is not empty or under `skip`."""
    lines = ("" if number in skip else line for number, line in enumerate(lines, 1))
    if separator == " ":
        lines = (" ".join(TOUCHING.sub(r"\1 ", line).split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        row = [cell.strip() for cell in cells]
        if any(row):
            yield number, row
        number = reader.line_num + 1


def read_body(
    path: Path, source: SeriesSource, separator: str, layout: Layout, numeric: list[int]
) -> pd.DataFrame:
    """Return the rows from a table's first on, indexed by line. An absent cell is NaN.

    The columns are text, but those at the places in `numeric` may be numbers, which saves memory.
    """
    if path.stat().st_size > LARGE or _is_compressed(path):
        _require_few_lines(path, len(layout.names))
    if separator != " " and separator.isascii() and not source.skip:
        for columns in [numeric, []] if numeric else [[]]:
            try:
                return _read_regular(path, source, separator, layout, columns)
            except pa.ArrowException:
                continue  # the slower way can say where and why
    with _lines(path, source) as file:
        lines: Iterable[str] = file
        if separator == " ":
            lines = _with_empty_cells(file, first_lines(path, source), layout)
        rows = split(lines, separator, source.skip)
        body = ((line, row) for line, row in rows if line >= layout.first_row)
        return frame_of(body, len(layout.names), path.name)


def frame_of(rows: Iterator[tuple[int, Row]], width: int, file: str) -> pd.DataFrame:
    """Return numbered rows as a table of text, with at least `width` columns."""
    parts = [pd.DataFrame(columns=range(width), dtype="str")]
    count = 0
    for chunk in iter(lambda: dict(islice(rows, CELLS_AT_ONCE // width + 1)), {}):
        count += len(chunk)
        limits.require_size(file, count, width)
        columns = enumerate(zip_longest(*chunk.values()))
        parts.append(pd.DataFrame(dict(columns), list(chunk), dtype="str"))
    return pd.concat(parts)


def _read_regular(
    path: Path, source: SeriesSource, separator: str, layout: Layout, numeric: list[int]
) -> pd.DataFrame:
    """Read a table with Arrow, which is quick, and fails unless all rows are equally long."""
    types = {str(i): pa.float64() if i in numeric else TEXT for i in range(len(layout.names))}
    gaps = ["", "NA", "N/A", "null", *map(str, source.missing)]
    block_size = BYTES_AT_ONCE * int(np.clip(len(types), 32, 2000))
    with _as_utf8(path, source) as file:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=list(types), skip_rows=layout.first_row - 1, block_size=block_size
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=gaps),
            pa.system_memory_pool(),  # what it frees, NumPy can use again
        )
    lines = np.arange(layout.first_row, layout.first_row + len(table), dtype=np.int32)
    columns = {
        place: pd.arrays.ArrowExtensionArray(column) if place in numeric else _stripped(column)
        for place, column in enumerate(table.columns)
    }
    return pd.DataFrame(columns, lines, copy=False)


def _as_utf8(path: Path, source: SeriesSource) -> pa.NativeFile:
    """Return a stream that Arrow's threads can read without calling Python."""
    if _encoding(path, source).startswith("utf-8") and not _is_compressed(path):
        return pa.OSFile(os.fsencode(path))
    with _lines(path, source) as file:
        return pa.BufferReader(file.read().encode())


def _stripped(column: pa.ChunkedArray) -> Any:
    """Return text without its padding. A chunk that has none is kept, which spares a copy."""
    chunks = []
    for chunk in column.chunks:
        characters = bytes(chunk.buffers()[2] or b"")
        if b'"' in characters or b"\n" in characters:
            raise pa.ArrowInvalid("Arrow keeps a quote after a space, and counts rows, not lines.")
        stripped = pc.utf8_trim_whitespace(chunk)
        chunks.append(stripped if stripped.nbytes < chunk.nbytes else chunk)
    return pd.array(pa.chunked_array(chunks, TEXT), "str")


def _require_few_lines(path: Path, width: int) -> None:
    """Refuse a file with too many rows or cells, before any is parsed."""
    count = 0
    with reading(path, "text"), _open(path) as file:
        for block in iter(lambda: file.read(2**20), b""):
            count += block.count(b"\n")
            limits.require_size(path.name, count, width)


def _with_empty_cells(lines: Iterable[str], sample: list[str], layout: Layout) -> Iterator[str]:
    """Write "" into each empty cell of aligned lines, by where the columns stand in whole rows."""
    width = len(layout.names)
    rows = (list(TOKEN.finditer(line)) for line in sample[layout.first_row - 1 :])
    whole = [row for row in rows if len(row) == width and re.search(r"\d", row[0][0] + row[-1][0])]
    spans = [
        (min(cell.start() for cell in column), max(cell.end() for cell in column))
        for column in zip(*whole, strict=True)
    ]
    for line in lines:
        cells = list(TOKEN.finditer(line))
        if 0 < len(cells) < width:
            placed = [
                [cell[0] for cell in cells if cell.start() < end and cell.end() > start]
                for start, end in spans
            ]
            if [cell for column in placed for cell in column] == [cell[0] for cell in cells]:
                line = " ".join(" ".join(column) or '""' for column in placed)
        yield line


def _is_compressed(path: Path) -> bool:
    return bool(COMPRESSED.search(path.name.lower()))


def _open(path: Path) -> Any:
    """Open a file's bytes, under any compression."""
    if path.suffix.lower() != ".zip":
        openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
        return openers.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if len(names) != 1:
            raise CausalmintError(f"{path.name} holds {len(names)} files, not one. Unpack it.")
        return archive.open(names[0])


def _encoding(path: Path, source: SeriesSource) -> str:
    """Return the source's encoding. In place of the default, a byte-order mark may name one."""
    if source.encoding != "utf-8":
        return source.encoding
    with _open(path) as file:
        return json.detect_encoding(file.read(4))


@contextmanager
def _lines(path: Path, source: SeriesSource) -> Iterator[io.TextIOWrapper]:
    """Open a file as text, and report whatever goes wrong in reading it."""
    with reading(path, "text"), _open(path) as file:
        try:
            yield io.TextIOWrapper(file, _encoding(path, source))
        except UnicodeError as error:
            finding = f"{path.name} cannot be read as text: {error}.\nSave it as UTF-8."
            if source.encoding != "utf-8":
                raise CausalmintError(finding) from None
            answer = {
                "Windows saved it in a Western language": {"encoding": "cp1252"},
                "it did so in a Central European one": {"encoding": "cp1250"},
            }
            raise Doubts(Question(finding, answer)) from None
