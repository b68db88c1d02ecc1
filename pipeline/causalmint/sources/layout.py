"""Where the table is in a file: its header, its first row, and the notes below it.

The rows with the most digits show what kind of cell each column holds. The table is the run of rows
that are like them, and its header is a full row of names above that run.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile, zip_longest

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.spelling import TIME, TIME_NAME, kind_of_cell

Row = list[str]
Rows = dict[int, Row]
"""Stripped cells by line, without the rows that are empty or skipped."""

CONTINUED = "\0"
"""The name of a column that is the rest of the time before it, as "1990" is after "Jan"."""
TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum(me)?|average|avg|mean|median|min(imum)?|max(imum)?|std|stdev"
    r"|count|gesamt|insgesamt|mittelwert|moyenne)\b",
    re.IGNORECASE,
)
UNIT = re.compile(r"[\[(].*[\])]|.*[/%°^].*|deg.*|\d+[a-z]|[a-z]{0,3}|units?|-", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The top of a table."""

    header: list[int]
    """The lines of the column names."""
    first_row: int
    names: Row
    """One for each column, and empty where it has none."""
    kinds: list[str]
    """What each column usually holds, as `kind_of_cell` says."""


def fullest(rows: Iterable[Row]) -> list[Row]:
    """Return some of the rows with the most digits, which are seldom titles or notes."""
    rows = list(rows)
    sample = rows[:: len(rows) // 100 + 1]
    return heapq.nlargest(20, sample, key=lambda row: len(re.findall(r"\d", "".join(row)[:500])))


def find_layout(rows: Rows, source: SeriesSource, file: str, spaced: Rows | None = None) -> Layout:
    """Find whatever `source` leaves open, from a file's first rows.

    For aligned text, `spaced` holds the same lines split at two spaces, as names may hold one.
    """
    missing = [str(code) for code in source.missing]
    kinds = _usual_kinds(rows, missing, is_aligned=spaced is not None)
    header = source.header_lines
    for line in header or []:
        if line not in rows:
            raise CausalmintError(f"{file} has nothing on line {line}, for its header.")
    if header is None:
        header = _find_header(rows, spaced, kinds, missing, file)
    below = [line for line in rows if line > max(header, default=0)]
    if not below:
        raise CausalmintError(f"{file} has no rows below its header.")
    data = _plain_rows(rows, kinds, missing)
    if header:
        data = (line for line in below if _is_data(rows[line], kinds, missing))
    parts = [_names(line, rows, spaced, kinds) for line in header]
    if [] in parts:
        finding = (
            f"{file}, line {header[0]}: these names do not fit the {len(kinds)} columns below."
        )
        advice = "If they are names, put two spaces between them."
        raise Doubts(Question(f"{finding} {advice}", {"it is a title": {"header": 0}}))
    names = [" ".join(cells).strip() for cells in zip_longest(*parts, fillvalue="")]
    names += [""] * (len(kinds) - len(names))
    if len(header) > 1 and not any(rows[below[0]][1:]):  # pandas names its index below them
        names[0] = rows[below[0]][0]
    return Layout(header, source.first_row or next(data, below[0]), names, kinds)


def count_footer(upwards: Iterable[Row], kinds: list[str], missing: list[str]) -> int:
    """Return how many of a table's last rows are notes or totals. They come last row first."""
    totals: list[Row] = []
    count = 0
    for row in upwards:
        filled = [cell for cell in row if cell]
        has_time = any(kind_of_cell(cell) == "time" for cell in filled)
        labels = [cell for cell in filled if TOTAL.match(cell)]
        is_label_usual = "word" in kinds and labels != filled[:1]
        if labels and not has_time and not is_label_usual:
            if labels in totals:  # it names a variable of a long table
                return count - 1
            totals.append(labels)
        elif _is_data(row, kinds, missing) and not (count and len(filled) == 1 < len(kinds)):
            break
        count += 1
    return count


def starts_other_table(rows: list[Row], first: Row, layout: Layout) -> bool:
    """Say whether rows that follow an empty line are a title or a header, and then other data.

    A logger that starts again repeats its header, and goes on with later times of the same form
    as that of its `first` row.
    """
    data = [row for row in rows if _is_data(row, layout.kinds, [])]
    if not data or data[0] is rows[0] or rows[0][0].startswith("#"):
        return False
    has_same_header = any(row[:2] == layout.names[:2] for row in rows)
    goes_on = layout.kinds[0] != "word" and data[0][0] != first[0]
    if layout.kinds[0] == "time" or first[0].isdigit():
        goes_on &= len(data[0][0]) >= len(first[0])
    return not (has_same_header and goes_on)


def _usual_kinds(rows: Rows, missing: list[str], is_aligned: bool) -> list[str]:
    sample = [[kind_of_cell(cell, missing) for cell in row] for row in fullest(rows.values())]
    sample = [row for row in sample if {"number", "time"} & set(row)] or sample
    values_by_width: Counter[int] = Counter()
    for row in sample:
        values_by_width[len(row)] += len(row) - row.count("word")
    width = max(values_by_width, key=values_by_width.__getitem__)
    if is_aligned:  # an empty cell makes its row shorter
        words = min(row.count("word") for row in sample if len(row) == width)
        width = max(len(row) for row in sample if row.count("word") <= words)
    columns = zip(*(row for row in sample if len(row) == width), strict=True)
    counts = (Counter(kind for kind in column if kind != "gap") for column in columns)
    return [count.most_common(1)[0][0] if count else "gap" for count in counts]


def _compare(row: Row, kinds: list[str], missing: list[str]) -> tuple[list[str], int]:
    """Return the kinds of a row's values, and how many of its cells do not suit their column."""
    found = (kind_of_cell(cell, missing) for cell in row)
    pairs = list(zip_longest(found, kinds, fillvalue="gap"))
    values = [kind for kind, usual in pairs if kind == usual and kind in ("number", "time")]
    misfits = [pair for pair in pairs if pair[0] == "word" != pair[1] or pair == ("time", "number")]
    return values, len(misfits)


def _is_data(row: Row, kinds: list[str], missing: list[str]) -> bool:
    """Say whether a row is data, though perhaps with a bad cell, and not units or a note."""
    values, misfits = _compare(row, kinds, missing)
    has_words = any(kind_of_cell(cell, missing) == "word" for cell in row)
    return _has_key(row, kinds) or "time" in values or not has_words or len(values) > misfits


def _has_key(row: Row, kinds: list[str]) -> bool:
    """Say whether a whole row starts with a number or a time, as the others do."""
    return len(row) >= len(kinds) and kind_of_cell(row[0]) == kinds[0] in ("number", "time")


def _plain_rows(rows: Rows, kinds: list[str], missing: list[str]) -> Iterator[int]:
    """Yield the lines that can only be data."""
    for line, row in rows.items():
        values, misfits = _compare(row, kinds, missing)
        if _has_key(row, kinds) or (values and not misfits and len(row) > len(kinds) / 2):
            yield line


def _find_header(
    rows: Rows, spaced: Rows | None, kinds: list[str], missing: list[str], file: str
) -> list[int]:
    """Return the lines of the column names, or none."""
    start = next(_plain_rows(rows, kinds, missing), None)
    if start is None:
        return [min(rows)]
    names = _full_rows(rows, spaced, kinds, start)
    if not names:
        is_unfitted = spaced and start - 1 in rows and not re.match(r"[#\d]", rows[start - 1][0])
        return [start - 1] if is_unfitted else _header_of_numbers(rows, start, file)
    distinct = [line for line, row in names.items() if len(set(row)) == len(row)]
    if not distinct:  # the names are told apart by several lines together
        return list(names)

    def merit(line: int) -> tuple[int, bool]:
        return len(names[line]), all(kind_of_cell(name) == "word" for name in names[line])

    first, *others = (line for line in distinct if merit(line) == max(map(merit, distinct)))
    if rows[first][0].startswith("#") and others and not rows[others[0]][0].startswith("#"):
        first, *others = others
    rivals = [line for line in others if not _are_units(names[line])]
    if rivals:
        shown = {line: ", ".join(names[line][:3]) for line in (first, *rivals)}
        answers = {f'the names are "{text}"': {"header": line} for line, text in shown.items()}
        raise Doubts(Question(f"{file}: several lines could hold the column names.", answers))
    return [first]


def _full_rows(rows: Rows, spaced: Rows | None, kinds: list[str], start: int) -> Rows:
    """Return the last block of lines above `start` that name about all the columns in use."""
    needed = [i for i, kind in enumerate(kinds) if kind != "gap"]
    names = {}
    for line in takewhile(lambda line: line < start, rows):
        row = _names(line, rows, spaced, kinds)
        # Details hold numbers too, but those that name sensors stand just above their values.
        is_detail = start - line > 4 and list(map(kind_of_cell, row)).count("number") > 2
        if len(row) > max(needed, default=0) and not is_detail:
            names[line] = [row[i] for i in needed if row[i]]
    most = max(map(len, names.values()), default=0)
    if most <= len(needed) / 2 or most == 1 < len(needed):
        return {}
    full = [line for line in names if len(names[line]) >= max(most - 1, min(most, 2))]
    return {line: names[line] for line in full if all(n in rows for n in range(line, full[-1]))}


def _are_units(row: Row) -> bool:
    return sum(bool(UNIT.fullmatch(cell)) for cell in row) > len(row) / 2


def _header_of_numbers(rows: Rows, start: int, file: str) -> list[int]:
    """Return the first row if it names its columns by numbers, such as sensors' or years."""
    first = list(dropwhile(lambda cell: kind_of_cell(cell) != "number", rows[start]))
    labels = len(rows[start]) - len(first)
    first = [cell for cell in first if cell] or [""]
    others = [cell for line in rows if start < line < start + 100 for cell in rows[line][labels:]]
    if any(map(TIME.fullmatch, rows[start])):
        return []
    if not all(re.fullmatch(r"\d{1,18}", cell) for cell in first) or len(set(first)) < len(first):
        return []
    numbers = [int(cell) for cell in first]
    counts_up = len(numbers) > 1 and all(b - a == 1 for a, b in pairwise(numbers))
    whole_parts = [int(part[0]) for cell in others if (part := re.match(r"\d{1,18}", cell))]
    are_whole = all(re.fullmatch(r"-?\d*", cell) for cell in others)
    is_sequence = counts_up and (len(numbers) > 4 or numbers[0] == 0) and not are_whole
    if min(numbers) > 10 * max(whole_parts, default=0) or is_sequence:
        return [start]
    if are_whole and not (counts_up and (len(numbers) > 4 or numbers[0] == 0)):
        return []
    answers: dict[str, Options] = {"names": {"header": start}, "values": {"header": 0}}
    order = ["names", "values"] if counts_up else ["values", "names"]
    finding = f"{file}: line {start} could hold column names or values."
    raise Doubts(Question(finding, {f"they are {each}": answers[each] for each in order}))


def _names(line: int, rows: Rows, spaced: Rows | None, kinds: list[str]) -> Row:
    """Return a line's cells, each over its column. In aligned text, none if they do not fit."""
    row = rows[line]
    whole = (
        [each for each in rows.values() if len(each) == len(kinds)] if len(row) < len(kinds) else []
    )
    has_row_names = bool(whole) and _are_row_names([each[0] for each in whole], row, kinds)
    if spaced is None:
        return ["", *row] if has_row_names and len(row) == len(kinds) - 1 else row
    pairs = pairwise(fullest(whole)[0] if whole else [])
    joints = [i for i, pair in enumerate(pairs, 1) if TIME.fullmatch(" ".join(pair))]
    tokens = [cell for cell in (row[0].lstrip("#"), *row[1:]) if cell]
    for start in [[], [""]] if has_row_names else [[]]:
        for names in (start + tokens, start + spaced[line]):
            for joint in joints[::-1][: max(len(kinds) - len(names), 0)][::-1]:
                names.insert(joint, CONTINUED)
            if len(names) == len(kinds):
                return names
    return []


def _are_row_names(first: list[str], header: Row, kinds: list[str]) -> bool:
    """Say whether the `first` column could name the rows, so that R or pandas gave it no name."""
    if kinds[-1] == "gap" or (kinds[0] == "time" and TIME_NAME.fullmatch(header[0])):
        return False
    is_year = all(len(cell) == 4 for cell in first)
    return kinds[0] != "number" or (
        "".join(first).isdigit() and (is_year or len(set(first)) == len(first))
    )
