"""What the rows of a table look like, which tells them from the titles and notes around them."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from statistics import mode
from typing import Self

from causalmint.sources.spelling import GAPS, kind_of_cell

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
