"""Where the table is in a file: its header, its first row, and the notes below it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.doubts import Doubts, Question
from causalmint.sources.header import Top
from causalmint.sources.shape import Lines, Row, Shape
from causalmint.sources.spelling import kind_of_cell

TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum(me)?|average|avg|mean|median|min(imum)?|max(imum)?|std|stdev"
    r"|count|gesamt|insgesamt|mittelwert|moyenne)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """The top of a table."""

    header: list[int]
    """The lines of the column names."""
    first_row: int
    names: Row
    """One for each column, and empty where it has none."""
    shape: Shape
    lines: Lines
    """The file's first lines."""


def find_layout(
    lines: Lines, source: SeriesSource, file: str, spaced: Lines | None = None
) -> Layout:
    """Find whatever `source` leaves open, from a file's first lines.

    For aligned text, `spaced` holds the same lines split at two spaces.
    """
    shape = Shape.of(lines, [str(code) for code in source.missing], is_aligned=spaced is not None)
    top = Top(file, lines, shape, spaced)
    header = top.find_header() if source.header_lines is None else source.header_lines
    for line in header:
        if line not in lines:
            raise CausalmintError(f"{file} has nothing on line {line}, for its header.")
    below = [line for line in lines if line > max(header, default=0)]
    if not below:
        raise CausalmintError(f"{file} has no rows below its header.")
    parts = [top.names(line) for line in header]
    if not all(parts):
        finding = (
            f"{file}, line {header[0]}: these names do not fit the {shape.width} columns below. "
            "If they are names, leave none blank, and put two spaces between them."
        )
        raise Doubts(Question(finding, {"it is a title": {"header": 0}}))
    names = [" ".join(cells).strip() for cells in zip_longest(*parts, fillvalue="")]
    names += [""] * (shape.width - len(names))
    if len(header) > 1 and not any(lines[below[0]][1:]):  # pandas names its index below them
        names[0] = lines[below[0]][0]
    is_data = shape.could_be_data if header else shape.must_be_data
    first_row = source.first_row or next((n for n in below if is_data(lines[n])), below[0])
    return Layout(header, first_row, names, shape, lines)


def count_footer(upwards: Iterable[Row], layout: Layout, is_transposed: bool) -> int:
    """Return how many of a table's last rows are notes or totals. They come last row first."""
    # A name such as "max" is a variable if it labels several rows, or if each row is a variable.
    uses = Counter(row[0] for row in layout.lines.values())
    totals: list[str] = []
    count = 0
    for row in upwards:
        label = _total_label(row, layout.shape)
        is_among_names = layout.shape.kinds[0] == "word" and label == row[0]
        if label and not (is_among_names and (is_transposed or uses[label] > 1)):
            if label in totals and is_among_names:
                return count - 1
            totals.append(label)
        elif layout.shape.could_be_data(row):
            # Climate archives write their missing-value code alone, between the data and the notes.
            is_lone_number = len(list(filter(None, row))) == 1 and layout.shape.width > 1
            if not (count and is_lone_number):
                break
        count += 1
    return count


def starts_other_table(rows: list[Row], first: Row, layout: Layout) -> bool:
    """Say whether rows that follow an empty line are a title or a header, and then other data.

    A logger that starts again repeats its header, and goes on with later times of the same form
    as that of its `first` row.
    """
    data = list(filter(layout.shape.could_be_data, rows))
    if not data or data[0] is rows[0] or rows[0][0].startswith("#"):
        return False
    key, first_key, kind = data[0][0], first[0], layout.shape.kinds[0]
    is_coarser = (kind == "time" or first_key.isdigit()) and len(key) < len(first_key)
    goes_on = kind != "word" and key != first_key and not is_coarser
    return not (goes_on and any(row[:2] == layout.names[:2] for row in rows))


def _total_label(row: Row, shape: Shape) -> str | None:
    """Return the word that marks a row without a time as one of totals, if it has such a word."""
    if "time" in map(kind_of_cell, row):
        return None
    for place, (cell, usual) in enumerate(zip(row, shape.kinds, strict=False)):
        # In a column of words, "Min temperature" is a name, and so is any but the row's first.
        is_label = not any(row[:place]) and TOTAL.fullmatch(cell.rstrip(":"))
        if is_label or (usual != "word" and TOTAL.match(cell)):
            return cell
    return None
