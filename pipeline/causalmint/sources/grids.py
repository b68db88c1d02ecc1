"""A small table of any format as plain text, such as a prior or a method's predictions."""

import re
from itertools import pairwise
from pathlib import Path
from statistics import mode

import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import File, SeriesSource
from causalmint.sources import text
from causalmint.sources.cells import Note, as_text
from causalmint.sources.doubts import Doubts
from causalmint.sources.files import BINARY, EXCEL, kind_of
from causalmint.sources.formats import read_file, read_workbook
from causalmint.sources.shape import Lines, Row
from causalmint.sources.spelling import kind_of_cell
from causalmint.sources.tables import joined


def read_grid(path: Path, note: Note) -> pd.DataFrame:
    """Return a table with any header as its first row, and columns numbered from 0.

    Such a table may hold no number at all, so titles and notes are known by being narrow.
    """
    source, separator = SeriesSource(files=[File(path=path.name)]), ","
    try:
        if kind_of(path) in EXCEL:
            rows = read_workbook(path, source)
        elif kind_of(path) in BINARY:
            table = read_file(path, source, note, keep_text=True).cells.apply(as_text)
            rows = dict(enumerate([list(table), *table.to_numpy().tolist()]))
        else:
            rows, separator = text.read_rows(path, source)
    except Doubts as doubts:  # the options of `add` are for the series
        raise CausalmintError(doubts.questions[0].finding) from None
    if not rows:
        raise CausalmintError(f"{path.name} is empty.")
    kept = _without_remarks(rows)
    for line in sorted(rows.keys() - kept.keys())[:3]:
        note(f'{path.name}: left out line {line}, "{" ".join(filter(None, rows[line]))[:60]}".')
    first, *others = kept.values()
    if others and all(len(row) == len(first) + 1 for row in others) and others[0][-1]:
        first.insert(0, "")  # R gives the rows' names no name
    cells = text.frame_of(iter(kept.items()), len(first), path.name)
    cells = cells.loc[:, (cells.fillna("") != "").any()]
    is_short = cells.isna().any(axis=1)
    if is_short.any():
        line = is_short.idxmax()
        raise CausalmintError(f"{path.name}, line {line}: this row has fewer cells than others.")
    cells = joined({path.name: cells.set_axis(range(cells.shape[1]), axis=1)})
    cells.attrs["separator"] = separator
    return cells


def _without_remarks(rows: Lines) -> Lines:
    """Leave out comments, and the titles and notes at either end of a table."""
    plain = [row for row in rows.values() if not row[0].startswith("#")] or list(rows.values())
    width = mode(map(len, plain))
    # np.savetxt writes its header as the last comment, with whatever separator it was given.
    for line, below in pairwise(rows):
        words = re.findall(r"[^\s,;]+", " ".join(rows[line]).lstrip("#"))
        is_last_comment = rows[line][0][:1] == "#" and rows[below][0][:1] != "#"
        is_split = len(rows[line]) == width and rows[line][0] != "#"
        if is_last_comment and len(words) == width and not is_split:
            rows = rows | {line: words}
    rows = {n: row for n, row in rows.items() if row[0][:1] != "#" or len(row) == width} or rows
    filled = {line: [cell for cell in row if cell] for line, row in rows.items()}
    is_one_column = max(map(len, filled.values())) == 1
    named = {cell for cells in filled.values() if len(cells) > 1 for cell in cells}

    def is_remark(cells: Row) -> bool:
        if is_one_column:
            return cells[0].startswith("```")
        # A matrix's row without edges holds only its name, which the header has too.
        return len(cells) == 1 and kind_of_cell(cells[0]) == "word" and cells[0] not in named

    lines = [line for line, cells in filled.items() if not is_remark(cells)] or list(rows)
    # A block of details, such as "Exported,2024-01-31", is narrow and ends in an empty line.
    start = next((line for line in lines if len(filled[line]) > 2), lines[0])
    start = lines[0] if start - 1 in rows else start
    return {line: row for line, row in rows.items() if start <= line <= lines[-1]}
