"""Where the table is in a file: its header, its first row, and the notes below it.

Which of the lines above a table's data name its columns, and which name is whose.

What the rows of a table look like, which tells them from the titles and notes around them.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, dropwhile, pairwise, zip_longest
from statistics import mode
from typing import Self

from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables.cells import GAPS, TIME, TIME_NAME, kind_of_cell
from causalmint.tables.doubts import Doubts, Question

Row = list[str]
Lines = dict[int, Row]
"""Stripped cells by line, without the lines that are empty or skipped."""

VALUES = ("number", "time")


def fullest(rows: Iterable[Row]) -> list[Row]:
    """Return some of the rows with the most digits, which are seldom titles or notes."""
    rows = list(rows)
    sample = rows[:: len(rows) // 100 + 1]
    return heapq.nlargest(20, sample, key=lambda row: len(re.findall(r"\d", "".join(row)[:500])))


@dataclass(frozen=True)
class Shape:
    """What each column of a table usually holds: a "number", a "time", a "word" or a "gap"."""

    kinds: list[str]
    missing: list[str]
    """More ways in which a gap is written."""

    @classmethod
    def of(cls, lines: Lines, missing: list[str], is_aligned: bool) -> Self:
        """Learn the shape from the fullest of a file's first lines."""
        sample = [[kind_of_cell(cell, missing) for cell in row] for row in fullest(lines.values())]
        sample = [row for row in sample if set(row) & set(VALUES)] or sample
        values_by_width: Counter[int] = Counter()
        for row in sample:
            values_by_width[len(row)] += len(row) - row.count("word")
        width = max(values_by_width, key=values_by_width.__getitem__)
        if is_aligned:  # an empty cell makes its row shorter
            words = min(row.count("word") for row in sample if len(row) == width)
            width = max(len(row) for row in sample if row.count("word") <= words)
        columns = zip(*(row for row in sample if len(row) == width), strict=True)
        filled = ([kind for kind in column if kind != "gap"] for column in columns)
        return cls([mode(kinds or ["gap"]) for kinds in filled], missing)

    @property
    def width(self) -> int:
        """How many cells a row has."""
        return len(self.kinds)

    def must_be_data(self, row: Row) -> bool:
        """Say whether a row could be no title or header, unless it is one of numbers."""
        values, misfits = self._compare(row)
        is_clean = values and not misfits and len(row) > self.width / 2
        is_all_gaps = len(row) == self.width and all(cell.lower() in GAPS for cell in row)
        return bool(is_clean or is_all_gaps or self._has_key(row))

    def could_be_data(self, row: Row) -> bool:
        """Say whether a row is data, though perhaps with a bad cell, and not units or a note."""
        if all(re.fullmatch("-{3,}", cell) for cell in row) and self.kinds[0] != "number":
            return False  # a rule under the header
        values, misfits = self._compare(row)
        if "time" in values or len(values) > misfits or self._has_key(row):
            return True
        words = [cell for cell in row if kind_of_cell(cell, self.missing) == "word"]
        are_mistyped_numbers = all(re.fullmatch(r"[-+]?\d\S*", word) for word in words)
        return not words or (bool(values) and are_mistyped_numbers)

    def _has_key(self, row: Row) -> bool:
        """Say whether a whole row starts with a number or a time, as the others do."""
        first = self.kinds[0]
        return len(row) >= self.width and first in VALUES and kind_of_cell(row[0]) == first

    def _compare(self, row: Row) -> tuple[list[str], int]:
        """Return the kinds of a row's values, and how many cells do not suit their column."""
        found = (kind_of_cell(cell, self.missing) for cell in row)
        values, misfits = [], 0
        for kind, usual in zip_longest(found, self.kinds, fillvalue="gap"):
            if kind == usual and kind in VALUES:
                values.append(kind)
            elif (kind == "word" and usual != "word") or (kind, usual) == ("time", "number"):
                misfits += 1
        return values, misfits


CONTINUED = "\0"
"""The name of a column that is the rest of the time before it, as "1990" is after "Jan"."""
UNIT = re.compile(r"[\[(].*[\])]|.*[/%°^].*|deg.*|\d+[a-z]|[a-z]{0,3}|units?|-", re.IGNORECASE)


@dataclass(frozen=True)
class Top:
    """The first lines of a file."""

    file: str
    lines: Lines
    shape: Shape
    spaced: Lines | None = None
    """For aligned text, the same lines split at two spaces, since a name may hold one."""

    def find_header(self) -> list[int]:
        """Return the lines of the column names, or none."""
        start = next((n for n, row in self.lines.items() if self.shape.must_be_data(row)), None)
        if start is None:
            return [min(self.lines)]
        candidates = self._full_lines(start)
        if candidates:
            return self._best(candidates)
        above = max((line for line in self.lines if line < start), default=None)
        is_text = self.spaced and above and not re.match(r"[#\d]", self.lines[above][0])
        if above and is_text and (above == start - 1 or self._has_blank_names(above)):
            return [above]  # whose names do not fit, so its owner will be asked
        return [start] if self._has_numbers_as_names(start) else []

    def names(self, line: int) -> Row:
        """Return a line's cells, each over its column. In aligned text, none if they do not fit."""
        row, width = self.lines[line], self.shape.width
        starts: list[Row] = [[]]
        if len(row) < width and self._could_have_row_names(row):
            starts.append([""])
        if self.spaced is None:
            return starts[-1] + row if len(row) == width - 1 else row
        if len(row) < width and self._has_names_of_several_words(line - 1):
            return []  # nothing tells which column is blank in the second line of such a header
        words = [cell for cell in (row[0].lstrip("#"), *row[1:]) if cell]
        for start in starts:
            for names in (start + words, start + self.spaced[line]):
                lacking = width - len(names)
                if 0 <= lacking <= len(self._joints):
                    for joint in self._joints[len(self._joints) - lacking :]:
                        names.insert(joint, CONTINUED)
                    return names
        return []

    @cached_property
    def _whole_rows(self) -> list[Row]:
        return [row for row in self.lines.values() if len(row) == self.shape.width]

    @cached_property
    def _joints(self) -> list[int]:
        """The places of the cells that make a time together with the one before."""
        pairs = enumerate(pairwise(fullest(self._whole_rows)[0]), 1)
        return [place for place, pair in pairs if TIME.fullmatch(" ".join(pair))]

    def _has_blank_names(self, line: int) -> bool:
        """Say whether an aligned line has one word over most columns, and none over the others."""
        if not self.spaced:
            return False
        width = self.shape.width
        covers_most_columns = len(self.spaced[line]) > max(width / 2, 2)
        return covers_most_columns and len(self.lines[line]) < width

    def _has_names_of_several_words(self, line: int) -> bool:
        """Say whether an aligned line is a header that neither one space nor two split rightly.

        An example is "Station Sample Flag  CO2 concentration" over four columns.
        """
        if not self.spaced or line not in self.lines:
            return False
        words, width = self.lines[line], self.shape.width
        is_title = any(re.search(r"^[#\d]|[:.,]$", word) for word in words)
        two_spaces_give_too_few = 1 < len(self.spaced[line]) < width
        one_space_gives_a_few_more = width < len(words) <= width + 2
        return not is_title and two_spaces_give_too_few and one_space_gives_a_few_more

    def _could_have_row_names(self, header: Row) -> bool:
        """Say whether the first column could name the rows, so that R or pandas gave it no name."""
        kinds = self.shape.kinds
        if kinds[-1] == "gap" or (kinds[0] == "time" and TIME_NAME.fullmatch(header[0])):
            return False
        first = [row[0] for row in self._whole_rows]
        repeats = kinds[0] == "word" and len(set(first)) < len(first) / 2
        if self.spaced and repeats and not self._joints:
            return False  # words that repeat name no rows, so another name may be the blank one
        are_years = all(len(cell) == 4 for cell in first)
        are_labels = are_years or len(set(first)) == len(first)
        return kinds[0] != "number" or ("".join(first).isdigit() and are_labels)

    def _full_lines(self, start: int) -> Lines:
        """Return the last block of lines above `start` that name nearly every column in use."""
        in_use = [place for place, kind in enumerate(self.shape.kinds) if kind != "gap"]
        names = {}
        for line in (line for line in self.lines if line < start):
            row = self.names(line)
            # Details hold numbers too, but those that name sensors stand just above their values.
            is_detail = start - line > 4 and list(map(kind_of_cell, row)).count("number") > 2
            if len(row) > max(in_use, default=0) and not is_detail:
                names[line] = [row[place] for place in in_use if row[place]]
        most = max(map(len, names.values()), default=0)
        if most <= len(in_use) / 2:
            return {}
        full = [line for line in names if len(names[line]) >= max(most - 1, min(most, 2))]
        # An empty line ends a title.
        block = [line for line in full if self.lines.keys() >= set(range(line, full[-1]))]
        return {line: names[line] for line in block}

    def _best(self, candidates: Lines) -> list[int]:
        """Choose the line of names among lines of groups, details and units."""
        variety = {line: len(set(row)) / len(row) for line, row in candidates.items()}
        if max(variety.values()) < 1:  # only several lines together tell the columns apart
            return list(candidates)

        def merit(line: int) -> tuple[int, bool]:
            row = candidates[line]
            return len(row), all(kind_of_cell(name) == "word" for name in row)

        varied = [line for line in candidates if variety[line] > 0.6]
        pairs = combinations(varied, 2)
        units = {lower for upper, lower in pairs if self._are_units(lower, upper, candidates)}
        varied = [line for line in varied if line not in units]
        best = [line for line in varied if merit(line) == max(map(merit, varied))]
        best = [line for line in best if not self.lines[line][0].startswith("#")] or best
        if len(best) > 1:
            shown = {line: ", ".join(candidates[line][:3]) for line in best}
            if len(best) > 2:  # they are a block of details, which the names follow
                shown = dict(reversed(shown.items()))
            answers = {f'the names are "{text}"': {"header": line} for line, text in shown.items()}
            finding = f"{self.file}: several lines could hold the column names."
            raise Doubts(Question(finding, answers))
        return best

    def _are_units(self, line: int, above: int, candidates: Lines) -> bool:
        """Say whether a line holds units, below one that is as full and is no comment or detail."""
        row, names = candidates[line], candidates[above]
        is_under_names = len(names) >= len(row) and len(self.lines[above]) <= len(self.lines[line])
        is_under_names &= not any(map(TIME.fullmatch, names))
        is_under_names &= self.lines[above][0][:1] != "#" or self.lines[line][0][:1] == "#"
        return is_under_names and sum(bool(UNIT.fullmatch(cell)) for cell in row) > len(row) / 2

    def _has_numbers_as_names(self, start: int) -> bool:
        """Say whether the first row of numbers names the columns, as years or sensors do.

        Where it could as well hold values, its owner is asked.
        """
        row = self.lines[start]
        cells = list(dropwhile(lambda cell: kind_of_cell(cell) != "number", row))
        numbers = _whole_numbers(cells)
        if not numbers or any(map(TIME.fullmatch, row)):
            return False
        labels = len(row) - len(cells)
        rows_below = [self.lines.get(line, [])[labels:] for line in range(start + 1, start + 100)]
        below = list(chain.from_iterable(rows_below))

        are_distinct = len(set(numbers)) == len(numbers)
        dwarf_all_below = min(numbers) > 10 * max(_magnitudes(below), default=0)
        if are_distinct and dwarf_all_below:
            return True

        counts_up = len(numbers) > 1 and all(b - a == 1 for a, b in pairwise(numbers))
        is_sequence = counts_up and (len(numbers) > 4 or numbers[0] == 0)
        if all(re.fullmatch(r"-?\d*", cell) for cell in below):
            # Among whole numbers, only a sequence such as 0, 1, 2 stands out.
            if is_sequence:
                raise self._names_or_values(start, names_are_likelier=True)
            return False

        # Above fractions, a row of whole numbers stands out by itself.
        if is_sequence:
            return True
        if counts_up or _has_codes(cells, rows_below):
            raise self._names_or_values(start, names_are_likelier=True)
        if are_distinct:
            raise self._names_or_values(start, names_are_likelier=False)
        return False

    def _names_or_values(self, line: int, names_are_likelier: bool) -> Doubts:
        """Return the question about a line of numbers, with the likelier answer first."""
        as_names = {"they are names": {"header": line}}
        as_values = {"they are values": {"header": 0}}
        answers = as_names | as_values if names_are_likelier else as_values | as_names
        finding = f"{self.file}: line {line} could hold column names or values."
        return Doubts(Question(finding, answers))


def _whole_numbers(row: Row) -> list[int]:
    """Return the numbers in a row's filled cells, or none unless all are whole and unsigned."""
    filled = [cell for cell in row if cell]
    if all(re.fullmatch(r"\d{1,18}", cell) for cell in filled):
        return list(map(int, filled))
    return []


def _has_codes(row: Row, below: list[Row]) -> bool:
    """Say whether many of a row's whole numbers dwarf their own columns, as codes of sensors do.

    A number that is all nines, or that fills the row, is more likely to stand for a gap.
    """
    codes = set()
    for cell, column in zip(row, zip_longest(*below, fillvalue=""), strict=False):
        magnitudes = _magnitudes(column)
        if cell.strip("9") and magnitudes and int(cell) > 10 * max(*magnitudes, 10):
            codes.add(cell)
    return len(codes) >= max(len(row) / 4, 2)


def _magnitudes(cells: Iterable[str]) -> list[int]:
    """Return the whole part of each number, without its sign."""
    return list(map(int, re.findall(r"^[-+]?(\d{1,18})", "\n".join(cells), re.MULTILINE)))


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
