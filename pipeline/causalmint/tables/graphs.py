"""`GraphTable` reads a table about pairs of variables: a square matrix, or a list of edges.

Priors and a method's predictions are both read here, from a small file of any format. Such a file
may have no header, or no number at all, so the variables' names tell its labels from its values.
"""

import re
from collections.abc import Collection
from itertools import pairwise, permutations
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.schema.sources import File, SeriesSource
from causalmint.tables import text
from causalmint.tables.cells import (
    MOST_LISTED,
    Floats,
    Note,
    as_numbers,
    as_text,
    kind_of_cell,
    listed,
    looks_numeric,
    refuse,
)
from causalmint.tables.files import BINARY, EXCEL, format_of
from causalmint.tables.layout import Lines, Row
from causalmint.tables.one_file import read_file, read_workbook
from causalmint.tables.questions import AmbiguousInput
from causalmint.tables.reading import stack_tables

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
SIGNIFICANCE_LEVEL = 0.05
"""A row with a larger p-value may have been listed as no edge."""
REMARKS_SHOWN = 3


class GraphTable:
    """This holds a file's cells as text, and reads them as a matrix or as a list of edges.

    Attributes:
        grid: The cells, with any header as the first row, and without any row of totals.
        names: The variables' names, as the dataset writes them.
        spellings: All the texts that stand for a variable. These are the names themselves and,
            with `any_case`, those that the file writes in another case.
    """

    def __init__(
        self, path: Path, names: Collection[str], note: Note, any_case: bool = False
    ) -> None:
        self.file = path.name
        self.note = note
        self.names = sorted(names)
        self.spellings = set(names)
        grid = read_grid(path, note)
        grid.iloc[0, 0] = grid.iloc[0, 0].removeprefix("# ")  # np.savetxt starts its header so.
        if any_case:
            cells = grid.stack().drop_duplicates()
            alike = cells[cells.map(str.casefold).isin([name.casefold() for name in names])]
            self.spellings |= set(alike[_is_word(alike)])
        first_column = grid[0]
        is_total = self._are_totals(first_column) & (np.arange(len(grid)) > 0)
        self.note_unused("row", first_column[is_total])
        self.grid = grid[~is_total]

    @property
    def first_row(self) -> pd.Series:
        """The cells of the first row, which may be a header."""
        return self.grid.iloc[0]

    def is_list(self) -> bool:
        """Say whether the table is a list of edges, and not a matrix.

        A list has titles for a cause and an effect, or two columns with names. A matrix's values
        may happen to be names such as 0 and 1, so a table that is about square needs exactly two
        columns that are mostly names.
        """
        if _has_ends(set(self.first_row) - self.spellings):
            return True
        is_name = self.grid.isin(self.spellings)
        if abs(len(self.grid) - len(self.first_row)) <= 1:
            return bool((is_name.mean() >= 0.5).sum() == 2)
        below_header = is_name.iloc[1:] if len(is_name) > 1 else is_name
        return bool(below_header.any().sum() >= 2)

    def matrix(self) -> pd.DataFrame:
        """Return the numbers with any names, with causes in rows and NaN in gaps.

        Columns of totals and of remarks are left out. If the corner says "effect" or "to", the
        file has its causes in columns.
        """
        has_header = self._matrix_has_header()
        if has_header:
            cells = self.grid.iloc[1:].set_axis(self.first_row.tolist(), axis=1)
        else:
            cells = self.grid.set_axis((self.grid.columns + 1).tolist(), axis=1)
        is_unused = self._are_totals(cells.columns.astype("str"))
        if has_header and self.first_row.isin(self.spellings).any():
            has_numbers = np.array([looks_numeric(column).any() for _, column in cells.items()])
            is_unused |= ~has_numbers & ~cells.columns.isin(self.spellings)
        label_position = self._find_row_labels(cells)
        row_labels = None if label_position is None else cells.iloc[:, label_position]
        is_label = np.arange(len(cells.columns)) == label_position
        self.note_unused("column", cells.columns[is_unused & ~is_label])
        cells = cells.loc[:, ~is_unused & ~is_label]
        if cells.empty:
            raise CausalmintError(f"{self.file} has names, but no numbers.")

        table = pd.DataFrame(as_numbers(cells))
        if has_header and not self._are_default_labels(cells.columns):
            table.columns = cells.columns
        if row_labels is None:
            return table
        if not self._are_default_labels(row_labels):
            table.index = pd.Index(row_labels.tolist())
        corner = str(row_labels.name)
        title_of_rows, *_ = re.split(r"[/\\]", corner)
        if _role_of(title_of_rows) == "effect":
            self.note(f'{self.file} has "{corner}" over its rows, so causes are read from columns.')
            return table.T
        return table

    def edges(self, value: str, keys: Collection[str] = ()) -> pd.DataFrame:
        """Return a list's columns "cause" and "effect" as text, with any of `value` and `keys`.

        `value` is what the number of an edge is to be called: "weight", "distance" or "score".
        `keys` are further roles to look for, such as "lag".
        """
        cells = self._list_with_titles()
        titles = self._find_ends(cells)
        for title in titles.values():
            refuse(cells[title], cells[title] == "", "is not a name", "Fill it in.")
        for key in keys:
            for title in cells:
                if _role_of(title) == key:
                    titles.setdefault(key, title)
        others = [title for title in cells if title not in titles.values()]
        value_title = _find_values(cells[others], value)
        if value_title:
            titles[value] = value_title
        if value != "distance":
            for title in others:
                self._refuse_possible_non_edges(cells, title, titles, value)
        self.note_unused("column", [title for title in others if title != value_title])
        if not all(map(_role_of, titles.values())):
            reading = ", ".join(f'"{title}" as {role}' for role, title in titles.items())
            self.note(f"{self.file} is read with {reading}.")
        return cells[list(titles.values())].set_axis(list(titles), axis=1)

    def note_unused(self, what: str, labels: Collection[object]) -> None:
        """Note the labels that are not used, if there are any. `what` is "row" or "column"."""
        if len(labels):
            shown = listed(map(str, list(labels)[:MOST_LISTED]))
            self.note(f"{self.file}: left out {len(labels):,} {what}(s), such as {shown}.")

    def _matrix_has_header(self) -> bool:
        """Say whether a matrix starts with words, names, or the numbers that pandas gives."""
        row = self.first_row
        first_column = self.grid[0]
        corner_is_word, *others_are_words = _is_word(row)
        if any(others_are_words):
            return True
        if corner_is_word and not _is_word(first_column[1:]).any():
            return True
        if len(row) == 1 or not row.is_unique:
            return False
        if len(self.grid) == len(row) and looks_numeric(row).all() and self.spellings:
            return False
        corner, *_ = row
        if not corner and not first_column.is_unique:  # The corner is on an empty diagonal.
            return False
        filled = set(row) - {""}
        counts_from_zero = filled == set(map(str, range(len(filled))))
        return bool(counts_from_zero or row.isin(self.spellings).sum() > 1)

    def _find_row_labels(self, cells: pd.DataFrame) -> int | None:
        """Return the position of the column that names a matrix's rows, if one does."""
        spellings = pd.Series(list(self.spellings), dtype="str")
        name_counts = cells.isin(spellings[_is_word(spellings)].tolist()).sum()
        if name_counts.any():
            return int(name_counts.argmax())
        corner, *titles = cells.columns
        if corner == "" or _is_word(cells.iloc[:, 0]).any():
            return 0
        is_corner = corner not in self.spellings and not self.spellings.isdisjoint(titles)
        is_square = len(cells) == len(cells.columns)
        return 0 if is_corner and not is_square else None

    def _list_with_titles(self) -> pd.DataFrame:
        """Return a list's rows, with a title for each column and without numbers for the rows."""
        cells = self.grid.replace(r"(?<=\d)\}$", "", regex=True)  # networkx ends {'weight': 0.5}.
        titles = [f"column {number + 1}" for number in cells]
        row = self.first_row
        is_data = row.isin(self.spellings) | looks_numeric(row)
        if self._only_first_row_is_in_another_case():  # So are the titles X and Y over x, y and z.
            is_data = looks_numeric(row)
            reading = "a pair, since it holds a number" if is_data.any() else "a header"
            self.note(
                f"{self.file}: only the first row has names in another case. "
                f"It is read as {reading}."
            )
        if self._are_default_labels(row[row != ""]) and self.spellings.isdisjoint(row):
            cells = cells.iloc[1:]
        elif not is_data.any() or _has_ends(row):
            cells = cells.iloc[1:]
            titles = [given or default for given, default in zip(row, titles, strict=True)]
        cells = cells.set_axis(titles, axis=1)
        repeated = cells.columns[cells.columns.duplicated()]
        if len(repeated):
            raise CausalmintError(f'{self.file} has two columns "{repeated[0]}". Rename one.')
        corner, *_ = row
        has_row_numbers = not corner and looks_numeric(cells.iloc[:, 0]).all()
        return cells.iloc[:, 1:] if has_row_numbers else cells

    def _only_first_row_is_in_another_case(self) -> bool:
        """Say whether all names in the first row are in another case, and all below are exact."""
        in_first_row = self.spellings.intersection(self.first_row)
        below = self.spellings.intersection(self.grid.iloc[1:].stack())
        if not in_first_row or not below:
            return False
        return in_first_row.isdisjoint(self.names) and below.issubset(self.names)

    def _find_ends(self, cells: pd.DataFrame) -> dict[str, str]:
        """Return the titles of the "cause" and the "effect".

        Columns that hold variables' names are preferred, and then those whose title says that they
        are an end. Of the two, the cause is the first, unless a title says otherwise.
        """
        roles = {title: _role_of(title) for title in cells}
        has_names = cells.isin(self.spellings).any()

        def preference(title: str) -> tuple[bool, bool, bool]:
            is_end = roles[title] in ("cause", "effect")
            return has_names[title], is_end, roles[title] is None

        def order(title: str) -> tuple[bool, bool, int]:
            return roles[title] != "cause", roles[title] == "effect", list(cells).index(title)

        candidates = [title for title in cells if any(preference(title))]
        if len(candidates) < 2:
            raise CausalmintError(f"{self.file} should have a cause and an effect in each row.")
        best_two = sorted(candidates, key=preference, reverse=True)[:2]
        cause, effect = sorted(best_two, key=order)
        return {"cause": cause, "effect": effect}

    def _refuse_possible_non_edges(
        self, cells: pd.DataFrame, title: str, titles: dict[str, str], value: str
    ) -> None:
        """Raise if the column `title`, which is no end, could mean that a row is not an edge.

        It could with a word such as "no", with a large p-value in a list without values, or with a
        0 among whole numbers of unknown meaning. `titles` gives the column of each role.
        """
        column = cells[title]
        role = _role_of(title)
        advice = "Keep one row for each edge, from cause to effect, and remove this column."
        if _is_word(column).any():
            wrong = column.str.fullmatch(NOT_A_DIRECTED_EDGE)
            if title.startswith("column "):  # Without a title, a third name could be an end too.
                wrong |= column.isin(self.spellings)
            refuse(column, wrong, "does not describe one edge from cause to effect", advice)
            return
        numbers = column_as_numbers(column)
        if role == "p-value" and value not in titles:
            advice += f' Or give a column "{value}", which is higher for a likelier edge.'
            wrong = numbers > SIGNIFICANCE_LEVEL
            refuse(column, wrong, "is a p-value that speaks for no edge", advice)
        if role not in (None, "value") or (numbers % 1 > 0).any():
            return
        # Nobody lists every pair as an edge, so there a 0 means that it is none.
        if title == titles.get(value) and (role or _lists_every_pair(cells, titles)):
            return
        advice = (
            f'In a header, call it "lag" if it is a delay, or "{value}" if 0 means no edge '
            f"and the file has no other {value}. Otherwise remove the column."
        )
        wrong = numbers != 1 if title == titles.get("score") else numbers == 0
        refuse(column, wrong, f"could be a {value}, a delay or something else", advice)

    def _are_totals(self, labels: pd.Series | pd.Index) -> pd.Series:
        return labels.str.fullmatch(TOTAL) & ~labels.isin(self.spellings)

    def _are_default_labels(self, labels: Collection[str]) -> bool:
        """Say whether labels are the 0, 1, ... or V1, V2, ... of pandas and R, and no names."""
        distinct = set(labels)
        if self.spellings and (distinct <= self.spellings or self.spellings <= distinct):
            return False
        numbers = [label.removeprefix("V") for label in labels]
        counting = [str(number) for number in range(len(numbers) + 1)]
        return numbers in (counting[:-1], counting[1:])


def is_labelled(axis: pd.Index) -> bool:
    """Say whether an axis has names. pandas counts from 0 where it was given none."""
    return not (isinstance(axis, pd.RangeIndex) and axis.start == 0 and axis.step == 1)


def as_square(table: pd.DataFrame, subject: str) -> pd.DataFrame:
    """Give an axis without names the names of the other. An error calls the table `subject`."""
    if is_labelled(table.index) and is_labelled(table.columns):
        return table
    if len(table) != len(table.columns):
        raise CausalmintError(
            f"{subject} is not square: it has {len(table)} rows and {len(table.columns)} columns.\n"
            "Give a square matrix, or a list of edges with the columns cause and effect."
        )
    if is_labelled(table.index):
        return table.set_axis(table.index, axis=1)
    return table.set_axis(table.columns)


def column_as_numbers(column: pd.Series) -> Floats:
    """Return one column of a `GraphTable` as numbers, with NaN in gaps."""
    return as_numbers(column.to_frame()).ravel()


def read_grid(path: Path, note: Note) -> pd.DataFrame:
    """Return a small table as text, with any header as its first row, and columns numbered from 0.

    Comments, titles, notes and empty columns are left out.
    """
    rows, separator = _read_lines(path, note)
    if not rows:
        raise CausalmintError(f"{path.name} is empty.")
    kept = _without_remarks(_without_comments(rows))
    for line in sorted(rows.keys() - kept.keys())[:REMARKS_SHOWN]:
        remark = " ".join(filter(None, rows[line]))
        note(f'{path.name}: left out line {line}, "{remark[:60]}".')
    first, *others = kept.values()
    if others and all(len(row) == len(first) + 1 for row in others):
        second, *_ = others
        if second[-1]:  # The extra cell is not just what follows a last separator.
            first.insert(0, "")  # R gives the column of the rows' names no title.
    cells = text.frame_of(iter(kept.items()), len(first), path.name)
    cells = cells.loc[:, (cells.fillna("") != "").any()]
    is_short = cells.isna().any(axis=1)
    if is_short.any():
        line = is_short.idxmax()
        raise CausalmintError(f"{path.name}, line {line}: this row has fewer cells than others.")
    cells = stack_tables({path.name: cells.set_axis(range(len(cells.columns)), axis=1)})
    cells.attrs["separator"] = separator
    return cells


def _read_lines(path: Path, note: Note) -> tuple[Lines, str]:
    """Return a file's rows by line, and its separator, which is a comma if it is not text."""
    source = SeriesSource(files=[File(path=path.name)])
    try:
        if format_of(path) in EXCEL:
            return read_workbook(path, source), ","
        if format_of(path) in BINARY:
            table = read_file(path, source, note, keep_text=True).cells.apply(as_text)
            return dict(enumerate([list(table), *table.to_numpy().tolist()])), ","
        return text.read_rows(path, source)
    except (
        AmbiguousInput
    ) as error:  # Its answers are options of `add`, which apply to the series only.
        question, *_ = error.questions
        raise CausalmintError(question.finding) from None


def _without_comments(rows: Lines) -> Lines:
    """Leave out the rows that start with #, unless they are as wide as the table.

    np.savetxt writes its header as the last comment, with whatever separator it was given. So that
    comment is split anew, if it has a word for each column.
    """
    first_cells = {line: first for line, (first, *_) in rows.items()}
    comments = {line for line, cell in first_cells.items() if cell.startswith("#")}
    widths = [len(row) for line, row in rows.items() if line not in comments]
    width = mode(widths or map(len, rows.values()))
    rows = dict(rows)
    for line, next_line in pairwise(first_cells):
        if line in comments and next_line not in comments:
            words = re.findall(r"[^\s,;]+", " ".join(rows[line]).lstrip("#"))
            is_split = len(rows[line]) == width and first_cells[line] != "#"
            if len(words) == width and not is_split:
                rows[line] = words
    kept = {line: row for line, row in rows.items() if line not in comments or len(row) == width}
    return kept or rows


def _without_remarks(rows: Lines) -> Lines:
    """Leave out the titles and notes at either end of a table, which are known by being narrow."""
    filled = {line: list(filter(None, row)) for line, row in rows.items()}
    is_one_column = max(map(len, filled.values())) == 1
    in_wide_rows = {cell for cells in filled.values() if len(cells) > 1 for cell in cells}

    def is_remark(cells: Row) -> bool:
        if len(cells) != 1:
            return False
        (cell,) = cells
        if is_one_column:
            return cell.startswith("```")
        # A matrix's row without edges holds only its name, which the header has too.
        return kind_of_cell(cell) == "word" and cell not in in_wide_rows

    lines = [line for line, cells in filled.items() if not is_remark(cells)] or list(rows)
    first, last = lines[0], lines[-1]
    # A block of details, such as "Exported,2024-01-31", is narrow and ends in an empty line.
    first_wide = next((line for line in lines if len(filled[line]) > 2), first)
    if first_wide - 1 not in rows:
        first = first_wide
    return {line: row for line, row in rows.items() if first <= line <= last}


def _role_of(title: str) -> str | None:
    """Return which of the `ROLES` a column has, by a title such as "FromNode" or "p.value"."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", title)).lower()
    for role, pattern in ROLES.items():
        if re.search(rf"\b({pattern})s?\b", words):
            return role
    return None


def _has_ends(titles: Collection[str]) -> bool:
    """Say whether some title means a cause, and another an effect."""
    return {"cause", "effect"} <= set(map(_role_of, titles))


def _is_word(cells: pd.Series) -> pd.Series:
    """Say which cells are neither a number, a truth value nor a gap."""
    return ~looks_numeric(cells) & ~cells.str.fullmatch(NOT_A_WORD)


def _find_values(cells: pd.DataFrame, value: str) -> str | None:
    """Return the title of the column that gives the edges' values, if one does.

    A title like `value` is best, then any other for a value, and then one of no known meaning over
    cells that are not mostly words. An empty column does not count, unless the list has no rows.
    """
    named = [title for title in cells if _role_of(title) == "value"]
    named.sort(key=lambda title: not title.lower().startswith(value[:4]))
    unknown = [title for title in cells if not _role_of(title)]
    numeric = [title for title in unknown if _is_word(cells[title]).mean() <= 0.5]
    return next((title for title in named + numeric if cells.empty or any(cells[title])), None)


def _lists_every_pair(cells: pd.DataFrame, titles: dict[str, str]) -> bool:
    """Say whether a list has a row for each ordered pair of the variables that it names."""
    pairs = set(zip(cells[titles["cause"]], cells[titles["effect"]], strict=True))
    variables = {name for pair in pairs for name in pair}
    return pairs.issuperset(permutations(variables, 2))
