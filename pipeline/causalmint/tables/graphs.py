"""Tables about pairs of variables: a square matrix, or a list with a row for each edge.

Priors and predictions are both read here. The variables' names tell labels from values.

A small table of any format as plain text, such as a prior or a method's predictions.
"""

import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.schema.sources import File, SeriesSource
from causalmint.tables import text
from causalmint.tables.cells import (
    MOST_LISTED,
    Note,
    as_numbers,
    as_text,
    kind_of_cell,
    listed,
    looks_numeric,
    refuse,
)
from causalmint.tables.doubts import Doubts
from causalmint.tables.files import BINARY, EXCEL, kind_of
from causalmint.tables.layout import Lines, Row
from causalmint.tables.reading import joined, read_file, read_workbook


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


ROLES = {
    "p-value": r"[pq]|[pq]val(ue)?|padj|fdr",
    "lag": r"lag|delay|tau",
    "task": r"task",
    "value": r"score|weight|value|strength|dist(ance)?|cost|size|(is |^)edge$|adjacen\w*|connected",
    "cause": r"cause|from|source|src|parent|origin|regulator|tf|driver|upstream|by|depends",
    "effect": r"effect|to|target|dst|dest(ination)?|child(ren)?|response|outcome|downstream",
    "number": r"id|index|key|unnamed",
}
"""The words by which a header says what a column is. The first role that fits is taken."""
NOT_A_WORD = r"(?i)|true|false|n/?a|nan|-?inf"
NOT_A_DIRECTED_EDGE = r"(?i)no?|f|undirected|mutual|<-+>?|--+|o-o"
TOTAL = r"(?i)(grand |row |column )?(totals?|sum|all|mean|average):?"
SIGNIFICANT = 0.05


def role_of(title: str) -> str | None:
    """Return what a column is, going by a title such as "FromNode" or "p.value"."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", title)).lower()
    return next((role for role in ROLES if re.search(rf"\b({ROLES[role]})s?\b", words)), None)


def is_word(cells: pd.Series) -> pd.Series:
    """Tell which cells are neither a number, a truth value nor a gap."""
    return ~looks_numeric(cells) & ~cells.str.fullmatch(NOT_A_WORD)


def is_labelled(axis: pd.Index) -> bool:
    """Tell whether an axis has names. pandas counts from 0 where it was given none."""
    return not (isinstance(axis, pd.RangeIndex) and (axis.start, axis.step) == (0, 1))


def as_square(table: pd.DataFrame, subject: str) -> pd.DataFrame:
    """Give an axis without names the names of the other."""
    named = [axis for axis in table.axes if is_labelled(axis)]
    if len(named) < 2 and len(table) != table.shape[1]:
        raise CausalmintError(
            f"{subject} is not square: it has {len(table)} rows and {table.shape[1]} columns.\n"
            "Give a square matrix, or a list of edges with the columns cause and effect."
        )
    return table.set_axis(named[0]).set_axis(named[-1], axis=1) if named else table


class GraphTable:
    """A file's cells as text, without any row of totals.

    `names` are as the dataset writes them. `spellings` are all the texts that stand for one of
    them: the names themselves, and any that this file writes in another case.
    """

    def __init__(
        self, path: Path, names: Collection[str], note: Note, any_case: bool = False
    ) -> None:
        """Read a file. With `any_case`, it may write the `names` in upper or lower case."""
        self.file, self.note = path.name, note
        self.names = sorted(names)
        self.spellings = set(names)
        grid = read_grid(path, note)
        grid.iloc[0, 0] = grid.iloc[0, 0].removeprefix("# ")  # np.savetxt starts its header so
        if any_case:
            cells = grid.stack().drop_duplicates()
            alike = cells[cells.map(str.casefold).isin([name.casefold() for name in names])]
            self.spellings |= set(alike[is_word(alike)])
        totals = self._are_totals(grid[0]) & (grid.index != grid.index[0])
        self.leave_out("row", grid[0][totals])
        self.grid = grid[~totals]

    @property
    def top(self) -> pd.Series:
        """The first row, which may be a header."""
        return self.grid.iloc[0]

    def leave_out(self, what: str, labels: Collection[object]) -> None:
        """Note the rows or columns that are not used."""
        if len(labels):
            shown = listed(map(str, list(labels)[:MOST_LISTED]))
            self.note(f"{self.file}: left out {len(labels):,} {what}(s), such as {shown}.")

    def is_list(self) -> bool:
        """Tell a list from a matrix, whose values may happen to be names such as 0 and 1."""
        if {"cause", "effect"} <= {role_of(title) for title in set(self.top) - self.spellings}:
            return True
        is_name = self.grid.isin(self.spellings)
        if abs(len(self.grid) - len(self.top)) <= 1:
            return bool((is_name.mean() >= 0.5).sum() == 2)
        below_header = is_name.iloc[1:] if len(is_name) > 1 else is_name
        return bool(below_header.any().sum() >= 2)

    def matrix(self) -> pd.DataFrame:
        """Return the numbers with any names, causes in rows, and NaN in gaps."""
        has_header = self._has_header()
        titles = self.top if has_header else self.grid.columns + 1
        cells = self.grid.iloc[int(has_header) :].set_axis(titles.tolist(), axis=1)
        labels = self._column_of_names(cells)
        unused = self._are_totals(cells.columns.astype("str"))
        if has_header and self.top.isin(self.spellings).any():
            has_numbers = np.array([looks_numeric(column).any() for _, column in cells.items()])
            unused |= ~has_numbers & ~cells.columns.isin(self.spellings)
        is_label = np.arange(len(titles)) == labels
        rows = None if labels is None else cells.iloc[:, labels]
        self.leave_out("column", cells.columns[unused & ~is_label])
        cells = cells.loc[:, ~unused & ~is_label]
        if cells.empty:
            raise CausalmintError(f"{self.file} has names, but no numbers.")
        table = pd.DataFrame(as_numbers(cells))
        if rows is not None and not self._only_counts(rows):
            table.index = pd.Index(rows.tolist())
        if has_header and not self._only_counts(cells.columns):
            table.columns = cells.columns
        corner = str(rows.name) if rows is not None else ""
        if role_of(re.split(r"[/\\]", corner)[0]) == "effect":
            self.note(f'{self.file} has "{corner}" over its rows, so causes are read from columns.')
            return table.T
        return table

    def edges(self, value: str, keys: Collection[str] = ()) -> pd.DataFrame:
        """Return the text of the columns cause and effect, and of any `value` and `keys`."""
        cells = self._titled()
        roles = {title: role_of(title) for title in cells}
        found = self._ends(cells)
        for title in found.values():
            refuse(cells[title], cells[title] == "", "is not a name", "Fill it in.")
        found |= {key: title for key in keys for title in reversed(roles) if roles[title] == key}
        others = [title for title in cells if title not in found.values()]
        named = [title for title in others if roles[title] == "value"]
        named.sort(key=lambda title: not title.lower().startswith(value[:4]))
        unknown = [t for t in others if not roles[t] and is_word(cells[t]).mean() <= 0.5]
        candidates = [title for title in named + unknown if cells.empty or any(cells[title])]
        if candidates:
            found[value] = candidates[0]
        if value != "distance":
            for title in others:
                self._refuse_doubts(cells, title, found, value)
        self.leave_out("column", [title for title in others if title != found.get(value)])
        if not all(roles[title] for title in found.values()):
            reading = ", ".join(f'"{title}" as {role}' for role, title in found.items())
            self.note(f"{self.file} is read with {reading}.")
        return cells[list(found.values())].set_axis(list(found), axis=1)

    def _has_header(self) -> bool:
        """Tell whether a matrix starts with words, names, or the numbers that pandas gives."""
        top, words = self.top, is_word(self.top)
        if words[1:].any() or (words[0] and not is_word(self.grid[0][1:]).any()):
            return True
        if len(top) == 1 or not top.is_unique:
            return False
        if len(self.grid) == len(top) and looks_numeric(top).all() and self.spellings:
            return False
        if not top[0] and not self.grid[0].is_unique:  # the corner is on an empty diagonal
            return False
        numbers = set(top) - {""}
        return bool(
            top.isin(self.spellings).sum() > 1 or numbers == set(map(str, range(len(numbers))))
        )

    def _column_of_names(self, cells: pd.DataFrame) -> int | None:
        """Return the position of the column that names a matrix's rows, if one does."""
        known = pd.Series(list(self.spellings), dtype="str")
        names = cells.isin(known[is_word(known)].tolist()).sum()
        if names.any():
            return int(names.argmax())
        corner, *titles = cells.columns
        if corner == "" or is_word(cells.iloc[:, 0]).any():
            return 0
        is_corner = corner not in self.spellings and not self.spellings.isdisjoint(titles)
        return 0 if is_corner and len(cells) != cells.shape[1] else None

    def _titled(self) -> pd.DataFrame:
        """Return a list's rows, with a title for each column and without numbers for the rows."""
        cells = self.grid.replace(r"(?<=\d)\}$", "", regex=True)  # networkx ends {'weight': 0.5}
        titles = [f"column {number + 1}" for number in cells]
        is_data = self.top.isin(self.spellings) | looks_numeric(self.top)
        if self._only_top_is_in_another_case():  # as the titles X and Y are, over x, y and z
            is_data = looks_numeric(self.top)
            reading = "a pair, since it holds a number" if is_data.any() else "a header"
            self.note(
                f"{self.file}: only the first row has names in another case. "
                f"It is read as {reading}."
            )
        if self._only_counts(self.top[self.top != ""]) and self.spellings.isdisjoint(self.top):
            cells = cells.iloc[1:]
        elif not is_data.any() or {"cause", "effect"} <= set(map(role_of, self.top)):
            cells = cells.iloc[1:]
            titles = [given or title for given, title in zip(self.top, titles, strict=True)]
        for title in pd.Index(titles)[pd.Index(titles).duplicated()]:
            raise CausalmintError(f'{self.file} has two columns "{title}". Rename one.')
        cells = cells.set_axis(titles, axis=1)
        has_row_numbers = not self.top[0] and looks_numeric(cells.iloc[:, 0]).all()
        return cells.iloc[:, 1:] if has_row_numbers else cells

    def _only_top_is_in_another_case(self) -> bool:
        """Tell whether all names in the first row are in another case, and all below are exact."""
        in_top = self.spellings.intersection(self.top)
        below = self.spellings.intersection(self.grid.iloc[1:].stack())
        if not in_top or not below:
            return False
        return in_top.isdisjoint(self.names) and below.issubset(self.names)

    def _ends(self, cells: pd.DataFrame) -> dict[str, str]:
        """Find the two columns of names. The cause is the first, unless a title says otherwise."""
        side = {title: {"cause": -1, "effect": 1}.get(role_of(title) or "", 0) for title in cells}
        has_names = cells.isin(self.spellings).any()
        titles = [title for title in cells if side[title] or has_names[title] or not role_of(title)]
        titles.sort(key=lambda title: (not has_names[title], not side[title], bool(role_of(title))))
        if len(titles) < 2:
            raise CausalmintError(f"{self.file} should have a cause and an effect in each row.")
        cause, effect = sorted(titles[:2], key=lambda t: (side[t], cells.columns.get_loc(t)))
        return {"cause": cause, "effect": effect}

    def _refuse_doubts(
        self, cells: pd.DataFrame, title: str, found: dict[str, str], value: str
    ) -> None:
        """Raise if a column, other than the ends, could mean that a row is not an edge."""
        column, role = cells[title], role_of(title)
        advice = "Keep one row for each edge, from cause to effect, and remove this column."
        if is_word(column).any():
            wrong = column.str.fullmatch(NOT_A_DIRECTED_EDGE)
            wrong |= column.isin(self.spellings) & title.startswith("column ")
            refuse(column, wrong, "does not describe one edge from cause to effect", advice)
            return
        numbers = as_numbers(column.to_frame())[:, 0]
        if role == "p-value" and value not in found:
            advice += f' Or give a column "{value}", which is higher for a likelier edge.'
            refuse(column, numbers > SIGNIFICANT, "is a p-value that speaks for no edge", advice)
        # Nobody lists every pair as an edge, so there a 0 means that it is none.
        pairs = set(zip(cells[found["cause"]], cells[found["effect"]], strict=True))
        nodes = {node for pair in pairs for node in pair}
        lists_all = pairs >= {(a, b) for a in nodes for b in nodes if a != b}
        is_clear = title == found.get(value) and (role or lists_all)
        if role in (None, "value") and not is_clear and not (numbers % 1 > 0).any():
            advice = (
                f'In a header, call it "lag" if it is a delay, or "{value}" if 0 means no edge '
                f"and the file has no other {value}. Otherwise remove the column."
            )
            wrong = numbers != 1 if title == found.get("score") else numbers == 0
            refuse(column, wrong, f"could be a {value}, a delay or something else", advice)

    def _are_totals(self, labels: pd.Series | pd.Index) -> pd.Series:
        return labels.str.fullmatch(TOTAL) & ~labels.isin(self.spellings)

    def _only_counts(self, labels: Collection[str]) -> bool:
        """Tell whether labels are those that pandas and R give to what has no names."""
        numbers = [label.removeprefix("V") for label in labels]
        counts = [[str(first + i) for i in range(len(numbers))] for first in (0, 1)]
        are_names = self.spellings and (
            self.spellings >= set(labels) or self.spellings <= set(labels)
        )
        return numbers in counts and not are_names
