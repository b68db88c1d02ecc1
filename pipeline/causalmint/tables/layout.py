"""The table in a file is told here from the titles, units, totals and notes around it.

The rows with the most digits show what each column usually holds, which is the `RowPattern`. The
data start where rows begin to fit it, and the header is looked for above them. `find_layout` does
both, and `count_footer` finds where the data end. Lines are counted from 1.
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
from causalmint.tables.questions import AmbiguousInput, Question

Row = list[str]
Lines = dict[int, Row]
"""These are stripped cells by line, without the lines that are empty or skipped."""

VALUE_KINDS = {"number", "time"}
CONTINUED = "\0"
"""This names a column that is the rest of the time before it, as "1990" is after "Jan"."""

UNIT = re.compile(r"[\[(].*[\])]|.*[/%°^].*|deg.*|\d+[a-z]|[a-z]{0,3}|units?|-", re.IGNORECASE)
"""This matches a cell in a line of units, such as "[kg]", "m/s" or "hPa"."""
TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum(me)?|average|avg|mean|median|min(imum)?|max(imum)?|std|stdev"
    r"|count|gesamt|insgesamt|mittelwert|moyenne)\b",
    re.IGNORECASE,
)
"""This matches the label of a row that sums up the others, such as "Grand total" or "Mean"."""
RULE = re.compile("-{3,}")
"""This matches a cell of a horizontal rule, such as "-----"."""
STARTS_AS_NUMBER = re.compile(r"[-+]?\d\S*")
"""This matches a word that may be a mistyped number, such as "1.2x"."""
TITLE_WORD = re.compile(r"^[#\d]|[:.,]$")
"""This finds a word that suits a title and not a column's name, such as "2020" or "Site:"."""
WHOLE_PART = re.compile(r"^[-+]?(\d{1,18})", re.MULTILINE)
"""This captures the digits that a line starts with, such as the 12 of "-12.5"."""


@dataclass(frozen=True)
class RowPattern:
    """This says what the rows of a table look like."""

    kinds: list[str]
    """What each column usually holds: a "number", a "time", a "word" or a "gap"."""
    missing: list[str]
    """More ways in which a gap is written."""

    @classmethod
    def infer(cls, lines: Lines, missing: list[str], is_aligned: bool) -> Self:
        """Learn the pattern from those of a file's first lines that have the most digits."""
        sample = []
        for row in rows_with_most_digits(lines.values()):
            sample.append([kind_of_cell(cell, missing) for cell in row])
        sample = [row for row in sample if VALUE_KINDS.intersection(row)] or sample
        values_by_width: Counter[int] = Counter()
        for row in sample:
            values_by_width[len(row)] += len(row) - row.count("word")
        width = max(values_by_width, key=values_by_width.__getitem__)
        if is_aligned:  # An empty cell makes its row shorter, so the longest rows are whole.
            words = min(row.count("word") for row in sample if len(row) == width)
            width = max(len(row) for row in sample if row.count("word") <= words)
        whole_rows = [row for row in sample if len(row) == width]
        kinds = []
        for column in zip(*whole_rows, strict=True):
            filled = [kind for kind in column if kind != "gap"]
            kinds.append(mode(filled) if filled else "gap")
        return cls(kinds, missing)

    @property
    def width(self) -> int:
        """This is the number of cells in a row."""
        return len(self.kinds)

    @property
    def key_kind(self) -> str:
        """This is what the first column holds, whose cell is called the row's key."""
        return self.kinds[0]

    def must_be_data(self, row: Row) -> bool:
        """Say whether a row cannot be a title or a header, unless it is a header of numbers."""
        values, misfits = self._compare(row)
        is_clean = len(values) > 0 and misfits == 0 and len(row) > self.width / 2
        is_all_gaps = len(row) == self.width and all(cell.lower() in GAPS for cell in row)
        return is_clean or is_all_gaps or self._has_key(row)

    def could_be_data(self, row: Row) -> bool:
        """Say whether a row is data, though perhaps with a bad cell, and not units or a note."""
        if all(map(RULE.fullmatch, row)) and self.key_kind != "number":
            return False
        values, misfits = self._compare(row)
        if "time" in values or len(values) > misfits or self._has_key(row):
            return True
        words = [cell for cell in row if kind_of_cell(cell, self.missing) == "word"]
        if not words:
            return True
        return len(values) > 0 and all(map(STARTS_AS_NUMBER.fullmatch, words))

    def _has_key(self, row: Row) -> bool:
        """Say whether a whole row starts with a number or a time, as the others do."""
        if len(row) < self.width or self.key_kind not in VALUE_KINDS:
            return False
        return kind_of_cell(_key(row)) == self.key_kind

    def _compare(self, row: Row) -> tuple[list[str], int]:
        """Return the kinds of a row's values, and how many cells do not suit their column."""
        kinds = [kind_of_cell(cell, self.missing) for cell in row]
        values = []
        misfits = 0
        for kind, usual in zip_longest(kinds, self.kinds, fillvalue="gap"):
            if kind == usual and kind in VALUE_KINDS:
                values.append(kind)
            elif (kind == "word" and usual != "word") or (kind == "time" and usual == "number"):
                misfits += 1
        return values, misfits


@dataclass(frozen=True)
class Layout:
    """This says where a table starts in its file, and what its columns are called."""

    header: list[int]
    """The lines of the column names."""
    first_row: int
    """The line on which the data start."""
    names: Row
    """One for each column, and empty where it has none."""
    pattern: RowPattern
    lines: Lines
    """The file's first lines."""


def find_layout(
    lines: Lines, source: SeriesSource, file: str, spaced: Lines | None = None
) -> Layout:
    """Find whatever `source` leaves open about the top of a table, from a file's first lines.

    For aligned text, `spaced` holds the same lines split at two spaces.
    """
    missing = [str(code) for code in source.missing]
    pattern = RowPattern.infer(lines, missing, is_aligned=spaced is not None)
    finder = HeaderFinder(file, lines, pattern, spaced)
    header = finder.find_header() if source.header_lines is None else source.header_lines
    for line in header:
        if line not in lines:
            raise CausalmintError(f"{file} has nothing on line {line}, for its header.")
    below = [line for line in lines if line > max(header, default=0)]
    if not below:
        raise CausalmintError(f"{file} has no rows below its header.")
    next_line = min(below)

    header_rows = [finder.names_on(line) for line in header]
    if not all(header_rows):
        finding = (
            f"{file}, line {header[0]}: these names do not fit the {pattern.width} columns below. "
            "If they are names, leave none blank, and put two spaces between them."
        )
        raise AmbiguousInput(Question(finding, {"it is a title": {"header": 0}}))
    names = [" ".join(parts).strip() for parts in zip_longest(*header_rows, fillvalue="")]
    names += [""] * (pattern.width - len(names))
    index_name, *other_cells = lines[next_line]
    if len(header) > 1 and not any(other_cells):  # pandas names its index below such a header.
        names[0] = index_name

    is_data = pattern.could_be_data if header else pattern.must_be_data
    data_lines = (line for line in below if is_data(lines[line]))
    first_row = source.first_row or next(data_lines, next_line)
    return Layout(header, first_row, names, pattern, lines)


def count_footer(upwards: Iterable[Row], layout: Layout, is_transposed: bool) -> int:
    """Return how many of a table's last rows are notes or totals. They come last row first."""
    pattern = layout.pattern
    key_counts = Counter(map(_key, layout.lines.values()))
    totals = set()
    count = 0
    for row in upwards:
        label = _total_label(row, pattern)
        # A name such as "max" is a variable if it labels several rows, or if each row is one.
        is_among_names = pattern.key_kind == "word" and label == _key(row)
        is_variable = is_among_names and (is_transposed or key_counts[_key(row)] > 1)
        if label and not is_variable:
            if label in totals and is_among_names:
                return count - 1
            totals.add(label)
        elif pattern.could_be_data(row):
            # Climate archives write their missing-value code alone, between the data and the notes.
            filled = [cell for cell in row if cell]
            is_lone_code = count > 0 and len(filled) == 1 and pattern.width > 1
            if not is_lone_code:
                break
        count += 1
    return count


def starts_other_table(rows: list[Row], first: Row, layout: Layout) -> bool:
    """Say whether rows that follow an empty line are a title or a header, and then other data.

    A logger that starts again is not another table. It repeats its header, and goes on with later
    times of the same form as that of the table's `first` row.
    """
    pattern = layout.pattern
    top, *lower = rows
    data = next(filter(pattern.could_be_data, lower), None)
    if data is None or pattern.could_be_data(top) or _is_comment(top):
        return False
    has_times = pattern.key_kind == "time" or _key(first).isdigit()
    is_coarser = has_times and len(_key(data)) < len(_key(first))
    goes_on = pattern.key_kind != "word" and _key(data) != _key(first) and not is_coarser
    repeats_header = any(row[:2] == layout.names[:2] for row in rows)
    return not (goes_on and repeats_header)


def rows_with_most_digits(rows: Iterable[Row]) -> list[Row]:
    """Return up to 20 of the rows with the most digits, which are seldom titles or notes."""

    def count_digits(row: Row) -> int:
        return sum(map(str.isdecimal, "".join(row)[:500]))

    rows = list(rows)
    stride = len(rows) // 100 + 1
    return heapq.nlargest(20, rows[::stride], key=count_digits)


@dataclass(frozen=True)
class HeaderFinder:
    """This finds which of a file's first lines name the columns, and which name is whose."""

    file: str
    lines: Lines
    pattern: RowPattern
    spaced: Lines | None = None
    """For aligned text, the same lines split at two spaces, since a name may hold one."""

    def find_header(self) -> list[int]:
        """Return the lines of the column names, or an empty list if there are none."""
        data_lines = (line for line, row in self.lines.items() if self.pattern.must_be_data(row))
        start = next(data_lines, None)
        if start is None:
            return [min(self.lines)]
        candidates = self._candidates(start)
        if candidates:
            return self._choose(candidates)
        above = max((line for line in self.lines if line < start), default=None)
        if above and self.spaced:
            is_comment_or_number = re.match(r"[#\d]", _key(self.lines[above]))
            if not is_comment_or_number and (above == start - 1 or self._has_blank_names(above)):
                return [above]  # Its names do not fit, so the file's owner will be asked.
        return [start] if self._has_numbers_as_names(start) else []

    def names_on(self, line: int) -> Row:
        """Return a line's cells, each over its column. In aligned text, none if they do not fit."""
        row = self.lines[line]
        width = self.pattern.width
        may_lack_first = len(row) < width and self._could_have_row_names(row)
        if self.spaced is None:
            return ["", *row] if may_lack_first and len(row) == width - 1 else row
        if len(row) < width and self._has_names_of_several_words(line - 1):
            return []  # Nothing tells which column is blank in the second line of such a header.
        first, *others = row
        words = [cell for cell in (first.lstrip("#"), *others) if cell]
        readings = [words, list(self.spaced[line])]
        if may_lack_first:
            readings += [["", *names] for names in readings]
        for names in readings:
            spare = len(names) + len(self._continued_columns) - width
            if len(names) <= width and spare >= 0:
                for position in self._continued_columns[spare:]:
                    names.insert(position, CONTINUED)
                return names
        return []

    @cached_property
    def _whole_rows(self) -> list[Row]:
        return [row for row in self.lines.values() if len(row) == self.pattern.width]

    @cached_property
    def _continued_columns(self) -> list[int]:
        """These are the positions of the cells that make a time together with the one before."""
        typical, *_ = rows_with_most_digits(self._whole_rows)
        pairs = enumerate(pairwise(typical), 1)
        return [position for position, pair in pairs if TIME.fullmatch(" ".join(pair))]

    def _candidates(self, start: int) -> Lines:
        """Return the last block of lines above `start` that name nearly every column in use."""
        in_use = [position for position, kind in enumerate(self.pattern.kinds) if kind != "gap"]
        names = {}
        for line in self.lines:
            if line >= start:
                break
            row = self.names_on(line)
            # Metadata hold numbers too, but those that name sensors stand just above their values.
            is_metadata = start - line > 4 and list(map(kind_of_cell, row)).count("number") > 2
            if len(row) > max(in_use, default=0) and not is_metadata:
                names[line] = [row[position] for position in in_use if row[position]]
        most = max(map(len, names.values()), default=0)
        if most <= len(in_use) / 2:
            return {}
        enough = most - 1 if most > 2 else most
        full = [line for line in names if len(names[line]) >= enough]
        last = max(full)
        # An empty line ends a title.
        return {line: names[line] for line in full if self.lines.keys() >= set(range(line, last))}

    def _choose(self, candidates: Lines) -> list[int]:
        """Choose the line of names among lines of groups, metadata and units."""
        distinct_share = {line: len(set(row)) / len(row) for line, row in candidates.items()}
        if max(distinct_share.values()) < 1:  # Only several lines together tell the columns apart.
            return list(candidates)
        varied = [line for line in candidates if distinct_share[line] > 0.6]
        pairs = combinations(varied, 2)
        units = {lower for upper, lower in pairs if self._are_units(lower, upper, candidates)}
        merits = {}
        for line in varied:
            if line not in units:
                are_words = all(kind_of_cell(name) == "word" for name in candidates[line])
                is_comment = _is_comment(self.lines[line])
                merits[line] = (len(candidates[line]), are_words, not is_comment)
        best = [line for line in merits if merits[line] == max(merits.values())]
        if len(best) < 2:
            return best
        if len(best) > 2:  # They are a block of metadata, which the names follow.
            best.reverse()
        answers = {}
        for line in best:
            shown = ", ".join(candidates[line][:3])
            answers[f'the names are "{shown}"'] = {"header": line}
        raise AmbiguousInput(
            Question(f"{self.file}: several lines could hold the column names.", answers)
        )

    def _are_units(self, line: int, above: int, candidates: Lines) -> bool:
        """Say whether a line holds units, below one that is as full and could be their names."""
        cells = candidates[line]
        names = candidates[above]
        if len(names) < len(cells) or len(self.lines[above]) > len(self.lines[line]):
            return False
        if any(map(TIME.fullmatch, names)):
            return False
        if _is_comment(self.lines[above]) and not _is_comment(self.lines[line]):
            return False
        units = list(filter(UNIT.fullmatch, cells))
        return len(units) > len(cells) / 2

    def _has_blank_names(self, line: int) -> bool:
        """Say whether an aligned line has one word over most columns, and none over the others."""
        assert self.spaced
        width = self.pattern.width
        covers_most_columns = len(self.spaced[line]) > max(width / 2, 2)
        return covers_most_columns and len(self.lines[line]) < width

    def _has_names_of_several_words(self, line: int) -> bool:
        """Say whether an aligned line is a header that neither one space nor two split rightly.

        An example is "Station Sample Flag  CO2 concentration" over four columns.
        """
        if not self.spaced or line not in self.lines:
            return False
        words = self.lines[line]
        width = self.pattern.width
        is_title = any(map(TITLE_WORD.search, words))
        two_spaces_give_too_few = 1 < len(self.spaced[line]) < width
        one_space_gives_a_few_more = width < len(words) <= width + 2
        return not is_title and two_spaces_give_too_few and one_space_gives_a_few_more

    def _could_have_row_names(self, header: Row) -> bool:
        """Say whether the first column could name the rows, so that R or pandas gave it no name."""
        key_kind = self.pattern.key_kind
        if self.pattern.kinds[-1] == "gap":
            return False
        if key_kind == "time" and TIME_NAME.fullmatch(_key(header)):
            return False
        keys = [_key(row) for row in self._whole_rows]
        distinct = len(set(keys))
        if key_kind == "number":
            are_years = all(len(key) == 4 for key in keys)
            return "".join(keys).isdigit() and (are_years or distinct == len(keys))
        # Words that repeat name no rows, so in aligned text another name may be the blank one.
        repeats = key_kind == "word" and distinct < len(keys) / 2
        return not (self.spaced and repeats and not self._continued_columns)

    def _has_numbers_as_names(self, start: int) -> bool:
        """Say whether the first row of numbers names the columns, as years or sensors do.

        Where it could as well hold values, the file's owner is asked.
        """
        row = self.lines[start]
        cells = list(dropwhile(lambda cell: kind_of_cell(cell) != "number", row))
        numbers = _whole_numbers(cells)
        if not numbers or any(map(TIME.fullmatch, row)):
            return False
        labels = len(row) - len(cells)
        lines_below = range(start + 1, start + 100)
        rows_below = [self.lines.get(line, [])[labels:] for line in lines_below]
        below = list(chain.from_iterable(rows_below))

        are_distinct = len(set(numbers)) == len(numbers)
        are_far_larger = min(numbers) > 10 * max(_magnitudes(below), default=0)
        if are_distinct and are_far_larger:
            return True

        counts_up = {right - left for left, right in pairwise(numbers)} == {1}
        is_sequence = counts_up and (len(numbers) > 4 or min(numbers) == 0)
        if all(re.fullmatch(r"-?\d*", cell) for cell in below):
            # Among whole numbers, only a sequence such as 0, 1, 2 stands out.
            if is_sequence:
                raise self._ask_names_or_values(start, names_are_likelier=True)
            return False

        # Above fractions, a row of whole numbers stands out by itself.
        if is_sequence:
            return True
        if counts_up or _has_sensor_codes(cells, rows_below):
            raise self._ask_names_or_values(start, names_are_likelier=True)
        if are_distinct:
            raise self._ask_names_or_values(start, names_are_likelier=False)
        return False

    def _ask_names_or_values(self, line: int, names_are_likelier: bool) -> AmbiguousInput:
        """Return the question about a line of numbers, with the likelier answer first."""
        as_names = {"they are names": {"header": line}}
        as_values = {"they are values": {"header": 0}}
        answers = as_names | as_values if names_are_likelier else as_values | as_names
        finding = f"{self.file}: line {line} could hold column names or values."
        return AmbiguousInput(Question(finding, answers))


def _key(row: Row) -> str:
    """Return a row's first cell, which is often its time or its label."""
    return row[0]


def _is_comment(row: Row) -> bool:
    return _key(row).startswith("#")


def _total_label(row: Row, pattern: RowPattern) -> str | None:
    """Return the word that marks a row without a time as one of totals, if it has such a word."""
    if "time" in map(kind_of_cell, row):
        return None
    for position, (cell, usual) in enumerate(zip(row, pattern.kinds, strict=False)):
        if usual != "word" and TOTAL.match(cell):
            return cell
        # In a column of words, "Min temperature" is a name, and so is any but the row's first.
        if not any(row[:position]) and TOTAL.fullmatch(cell.rstrip(":")):
            return cell
    return None


def _whole_numbers(row: Row) -> list[int]:
    """Return the numbers in a row's filled cells, or none unless all are whole and unsigned."""
    filled = [cell for cell in row if cell]
    if all(cell.isdecimal() and len(cell) <= 18 for cell in filled):
        return list(map(int, filled))
    return []


def _has_sensor_codes(row: Row, below: list[Row]) -> bool:
    """Say whether many of a row's whole numbers are far larger than the rest of their columns.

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
    return list(map(int, WHOLE_PART.findall("\n".join(cells))))
