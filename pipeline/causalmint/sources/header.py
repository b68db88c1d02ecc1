"""Finding the column names among the first rows of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.cells import setting
from causalmint.sources.spelling import kind_of_cell

Rows = dict[int, list[str]]
"""Stripped cells by line, without the rows that are empty or skipped."""

TYPICAL_ROWS = 30


def find_header(rows: Rows, file: str, source: SeriesSource, aligned: bool = False) -> int:
    """The header's line, or 0 where there is none.

    It stands above the first row that looks like the table's last ones, and is as full as they are.
    """
    if source.header is not None:
        if source.header and source.header not in rows:
            raise CausalmintError(f"{file} has nothing on line {source.header}, for its header.")
        return source.header
    missing = [str(code) for code in source.missing]
    kinds = {line: [kind_of_cell(cell, missing) for cell in row] for line, row in rows.items()}
    lines = [line for line in rows if set(kinds[line]) != {"gap"}] or list(rows)
    typical = _typical([kinds[line] for line in lines[1:][-TYPICAL_ROWS:]])
    fits = [_is_data(kinds[line], typical, aligned) for line in lines]
    first = next((i for i in range(len(lines)) if all(fits[i : i + 2])), len(lines))
    if first == len(lines):  # no data to go by
        return lines[0]

    needed = [i for i, kind in enumerate(typical) if kind != "gap"]
    filled = {line: _count(rows[line], needed) for line in lines[:first]}
    full = [line for line in filled if filled[line] == max(filled.values()) > len(needed) / 2]
    full = [n for n in full if set(kinds[n]) <= {"word", "gap"}] or full
    if len(needed) > 1:
        full = [line for line in full if filled[line] > 1]
    if aligned and full:  # a title has as many words as it likes
        full = [line for line in full if len(rows[line]) == len(rows[full[-1]])]
    # An empty line ends a title.
    full = [n for n in full if all(m in rows or m in source.skip for m in range(n, full[-1]))]
    if len(full) > 1:
        raise CausalmintError(
            f"{file}: either line {full[0]} or line {full[1]} could hold the column names.\n"
            f"Give the line with {setting('header')}. Leave out a line of units below it with "
            f"{setting('skip', str(full[1]))}."
        )
    return full[0] if full else _header_of_numbers(rows, lines[first:], file)


def column_names(header: Sequence[str], width: int, file: str) -> list[str]:
    """A column without a name is called by its place."""
    padded = zip_longest(range(1, width + 1), header[:width], fillvalue="")
    names = [" ".join(str(name).split()) or f"column_{number}" for number, name in padded]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise CausalmintError(f'{file} has two columns named "{name}". Rename one.')
    return names


def _typical(kinds: list[list[str]]) -> list[str]:
    columns = zip_longest(*kinds, fillvalue="gap")
    counts = (Counter(kind for kind in column if kind != "gap") for column in columns)
    return [count.most_common(1)[0][0] if count else "gap" for count in counts]


def _is_data(row: list[str], typical: list[str], aligned: bool) -> bool:
    pairs = list(zip_longest(row, typical, fillvalue="gap"))
    if aligned:  # an empty cell shifts the rest, so only words can be counted
        return row.count("word") <= typical.count("word") and bool({"number", "time"} & set(row))
    misfits = sum(kind == "word" and usual != "word" for kind, usual in pairs)
    values = sum(kind in {"number", "time"} for kind in row)
    return not misfits and values > 0


def _count(row: list[str], needed: list[int]) -> int:
    return sum(bool(row[i]) for i in needed if i < len(row))


def _header_of_numbers(rows: Rows, lines: list[int], file: str) -> int:
    """Sensors are often named by numbers, which then stand apart from their values."""
    first, *others = ([cell for cell in rows[line] if cell] for line in lines)
    if not all(re.fullmatch(r"\d{1,18}", cell) for cell in first) or len(set(first)) < len(first):
        return 0
    numbers = [int(cell) for cell in first]
    whole_parts = [re.match(r"\d{1,18}", cell) for row in others for cell in row]
    largest = max((int(part[0]) for part in whole_parts if part), default=0)
    all_whole = all(re.fullmatch(r"-?\d+", cell) for row in others for cell in row)
    if min(numbers) > 10 * largest or (numbers == list(range(len(first))) and not all_whole):
        return lines[0]
    if all_whole and numbers != list(range(len(first))):
        return 0
    raise CausalmintError(
        f"{file}: line {lines[0]} could hold column names or values.\n"
        f"Say which with {setting('header', str(lines[0]))}, or with 0 for no names."
    )
