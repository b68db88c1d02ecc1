"""A source's files as one table, whose rows are indexed by (file, line).

Tables whose steps are columns, turned into long form.

One file of any format, as a table with named columns that is indexed by line or row.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from causalmint.errors import CausalmintError
from causalmint.io.hashing import is_clutter
from causalmint.progress import track
from causalmint.schema.sources import LAST_LINE, File, FileLayout, SeriesSource
from causalmint.tables import limits, text
from causalmint.tables.arrays import read_arrays, read_netcdf
from causalmint.tables.cells import (
    Note,
    as_text,
    is_text,
    kind_of_cell,
    listed,
    looks_numeric,
    place,
    reading,
    skipping,
)
from causalmint.tables.doubts import Doubts, Question
from causalmint.tables.files import (
    ARRAYS,
    COMPRESSED,
    EXCEL,
    NETCDF,
    PARQUET,
    kind_of,
    members,
    natural_order,
)
from causalmint.tables.layout import (
    CONTINUED,
    Layout,
    Lines,
    Row,
    count_footer,
    find_layout,
    starts_other_table,
)
from causalmint.tables.time_formats import period_number

FOOTER_CELLS = 300
"""How many cells are turned into text at once, in the search for a footer."""


@dataclass(frozen=True)
class Sheet:
    """The table in one file."""

    cells: pd.DataFrame
    found: dict[str, Any]
    """The keys of a source that say where the table is."""
    top: list[str] | None = None
    """The lines of a text file down to its header."""


def read_file(
    path: Path, source: SeriesSource, note: Note, keep_text: bool, like: Sheet | None = None
) -> Sheet:
    """Read the table in a file. Without `keep_text`, columns of values may come as numbers.

    A text file that begins as `like` did is laid out as it was, since a short file tells little.
    """
    kind = kind_of(path)
    if kind in EXCEL:
        rows = read_workbook(path, source)
        layout = find_layout(dict(islice(rows.items(), LAST_LINE + 100)), source, path.name)
        body = ((line, row) for line, row in rows.items() if line >= layout.first_row)
        cells = text.frame_of(body, len(layout.names), path.name)
        return Sheet(*_table(cells, layout, source, path.name, note))
    for kinds, reader in [(PARQUET, _read_parquet), (NETCDF, read_netcdf), (ARRAYS, read_arrays)]:
        if kind in kinds:
            return Sheet(_typed(reader(path, source, note), path.name, note), {})
    return _read_text(path, source, note, keep_text, like)


def read_workbook(path: Path, source: SeriesSource) -> Lines:
    """Return a sheet's rows as text, since a cell can hold anything whatever its column does."""
    with reading(path, "a spreadsheet"):
        options = {"header": None, "dtype": object, "na_filter": False, "engine": "calamine"}
        sheets = pd.read_excel(path, sheet_name=None, **options)
    used = [name for name in sorted(sheets, key=lambda n: -sheets[n].size) if sheets[name].size]
    if not used:
        raise CausalmintError(f"{path.name} is empty.")
    name = source.sheet or used[0]
    if name not in used or (len(used) > 1 and not source.sheet):
        answers = {f'the table is in "{name}"': {"sheet": name} for name in used}
        finding = f"{path.name}: the sheets with data are {listed(used)}."
        raise Doubts(Question(finding, answers))
    limits.require_size(path.name, *sheets[name].shape)
    rows = enumerate(sheets[name].map(_cell_text).to_numpy().tolist(), 1)
    return {line: row for line, row in rows if any(row) and line not in source.skip}


def _read_text(
    path: Path, source: SeriesSource, note: Note, keep_text: bool, like: Sheet | None
) -> Sheet:
    lines = text.first_lines(path, source)
    if like and like.top and lines[: len(like.top)] == like.top:
        source = source.model_copy(update={key: like.found[key] for key in ("separator", "header")})
    with reading(path, "text"):
        separator = source.separator or text.find_separator(lines)
        rows = dict(text.split(lines, separator, source.skip))
    if not rows:
        raise CausalmintError(f"{path.name} is empty.")
    spaced = None
    if separator == " ":
        spaced = {n: re.split(r"\s{2,}|\t", lines[n - 1].lstrip("#").strip()) for n in rows}
    layout = find_layout(rows, source, path.name, spaced)
    if not source.transpose:
        limits.require_width(path.name, len(rows), len(layout.names))

    # As numbers, a row of NA cannot be told from an empty one but by its key, which a note lacks.
    has_points = source.decimal == "." or (not source.decimal and separator == ",")
    numeric = []
    if has_points and source.key_columns and not (keep_text or source.transpose or source.footer):
        values = set(source.value_columns(layout.names)) - {""}
        numeric = [i for i, name in enumerate(layout.names) if name in values]
    cells = text.read_body(path, source, separator, layout, numeric)
    cells, found = _table(cells, layout, source, path.name, note)
    return Sheet(cells, {"separator": separator} | found, lines[: max(layout.header, default=0)])


def _table(
    cells: pd.DataFrame, layout: Layout, source: SeriesSource, file: str, note: Note
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the cells under their names and without the footer, and the keys that say so."""
    footer = source.footer
    if footer is None:
        footer = count_footer((row for _, row in _upwards(cells)), layout, source.transpose)
    below = dict(reversed(list(islice(_upwards(cells), footer))))
    above = {line: row for line, row in layout.lines.items() if line < layout.first_row}
    above = {line: row for line, row in above.items() if line not in layout.header}
    for where, left_out in {"above": above, "below": below}.items():
        if left_out:
            shown = " ".join(filter(None, next(iter(left_out.values()))))[:60]
            note(f'{file}: left out {len(left_out)} line(s) {where} the data, from "{shown}".')
    if not layout.header and source.header is None:
        note(f"{file} seems to have no header. If it has one, give its line with --header.")
    if below:
        cells = cells[cells.index < min(below)]
    if cells.empty:
        raise CausalmintError(f"{file} has no rows below its header.")
    if source.footer is None:
        _refuse_second_table(cells, layout, footer, file)

    names = list(layout.names)
    kinds = layout.shape.kinds + ["gap"] * len(names)
    while layout.header and not names[-1] and kinds[len(names) - 1] == "gap":
        names.pop()  # a separator ends each line
    cells = _whole_rows(cells, len(names), layout.shape.kinds, file, note)
    for column in reversed(range(len(names))):
        if names[column] == CONTINUED:
            cells[column - 1] += " " + cells.pop(column)
            names.pop(column)
    header = layout.header if len(layout.header) > 1 else max(layout.header, default=0)
    found = {"header": header, "first_row": layout.first_row, "footer": footer}
    return cells.set_axis(_distinct(names, file, note), axis=1), found


def _refuse_second_table(cells: pd.DataFrame, layout: Layout, footer: int, file: str) -> None:
    """Refuse another table that follows an empty line."""
    if any(dtype != "str" for dtype in cells.dtypes):  # a header is no number
        return
    if np.ptp(cells.index) < len(cells) and not (cells[0] == "").any():
        return
    lines = cells.index[(cells.fillna("") != "").any(axis=1)]
    for i in np.flatnonzero(np.diff(lines) > 1)[:100] + 1:
        first, *rows = _as_rows(cells.loc[[lines[0], *lines[i : i + 5]]])
        if starts_other_table(rows, first, layout):
            answer = {"it is not needed": {"footer": footer + len(lines) - int(i)}}
            raise Doubts(Question(f"{file}: another table starts on line {lines[i]}.", answer))


def _as_rows(cells: pd.DataFrame) -> list[Row]:
    values = cells.to_numpy(object)
    return [[str(cell) for cell in row] for row in np.where(pd.isna(values), "", values)]


def _upwards(cells: pd.DataFrame) -> Iterator[tuple[int, Row]]:
    """Yield the rows that are not empty, from the last, with their lines."""
    at_once = FOOTER_CELLS // cells.shape[1] + 1
    for end in range(len(cells), 0, -at_once):
        part = cells.iloc[max(end - at_once, 0) : end][::-1]
        yield from ((n, row) for n, row in zip(part.index, _as_rows(part), strict=True) if any(row))


def _whole_rows(
    cells: pd.DataFrame, width: int, kinds: list[str], file: str, note: Note
) -> pd.DataFrame:
    """Return the first `width` columns, without comments. Every row must be as long as most are."""
    last, extra = cells[min(width, len(kinds)) - 1], cells.iloc[:, width:]
    is_short = last.isna() & (last.dtype == "str")
    if not extra.size and not is_short.any():
        return cells
    remarks = pd.Series("", cells.index)
    if extra.size:
        remarks = extra.fillna("").sum(axis=1).astype("str")
    is_long = remarks != ""
    if is_long.any() and kinds[-1] != "word" and not remarks.str.contains(r"\d").any():
        example = remarks[is_long].iloc[0]
        note(f'{file}: left out the words after {is_long.sum():,} row(s), such as "{example}".')
        is_long[:] = False
    is_comment = (is_short | is_long) & cells[0].astype("str").str.startswith("#")
    for extent, is_wrong in {"fewer": is_short, "more": is_long}.items():
        lines = cells.index[is_wrong & ~is_comment].tolist()
        if lines:
            raise skipping(
                f"{file}, line {lines[0]}: this row has {extent} cells than the header. The file "
                "may be cut short or damaged. Correct the row, with empty cells for gaps.",
                lines,
            )
    return cells[~is_comment].iloc[:, :width]


def _distinct(names: list[str], file: str, note: Note) -> list[str]:
    """Call a column without a name by its place, and number those that repeat a name."""
    names = [" ".join(name.split()) or f"column_{place}" for place, name in enumerate(names, 1)]
    taken, seen = set(names), Counter[str]()
    for i, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            names[i] = f"{name}_{seen[name]}"
            note(f'{file} has the name "{name}" again in column {i + 1}, which is "{names[i]}".')
    return names


def _read_parquet(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    with reading(path, "Parquet"):
        file = pq.ParquetFile(path)
        names, wanted = file.schema_arrow.names, [*source.key_columns, *(source.columns or [])]
        columns = wanted if source.columns and set(wanted) <= set(names) else None
        limits.require_table(path.name, file.metadata.num_rows, len(columns or names))
        table = pd.read_parquet(path, columns=columns)
    unread = [name for name in names if name not in table and not name.startswith("__index")]
    if columns and unread:
        note(f"{path.name}: left out {listed(unread)}, which source.columns does not list.")
    has_labels = any(table.index.names) or table.index.dtype.kind not in "iu"
    return table.reset_index(drop=not has_labels)


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime):  # a spreadsheet keeps times as fractions of a day
        rounded = pd.Timestamp(cell).round("10ms")
        return str(rounded.date() if rounded.time() == time() else rounded)
    if isinstance(cell, timedelta):
        hours, seconds = divmod(round(cell.total_seconds()), 3600)
        return f"{hours}:{seconds // 60:02}:{seconds % 60:02}"
    return str(cell).strip()


def _typed(table: pd.DataFrame, file: str, note: Note) -> pd.DataFrame:
    """Keep the types of numbers and times, and turn everything else into text."""
    names = _distinct([str(name) for name in table.columns], file, note)
    columns = (table.iloc[:, i] for i in range(table.shape[1]))
    kept = [c if c.dtype.kind in "biufMm" else c.astype("str").str.strip() for c in columns]
    return pd.DataFrame(dict(zip(names, kept, strict=True))).set_axis(range(1, len(table) + 1))


MONTHS = 12


def month_columns(cells: pd.DataFrame) -> list[str]:
    """Return the twelve columns from January to December, if the table has a row for each year."""
    names = list(cells)
    for i in range(1, len(names) - MONTHS + 1):
        numbers = (period_number(name, "month") for name in names[i : i + MONTHS])
        if names[i].isalpha() and list(numbers) == list(range(MONTHS)):
            return names[i : i + MONTHS]
    is_nameless = names == [f"column_{place}" for place in range(1, MONTHS + 2)]
    if is_nameless and as_text(cells[names[0]]).str.fullmatch(r"[12]\d{3}").all():
        return names[1:]
    return []


def named_steps(cells: pd.DataFrame) -> dict[str, str]:
    """Return, by column, the time or number that names it, as in "1960" or "1960 [YR1960]"."""
    labels = {name: re.sub(r" \[.*\]$|^[XYF](?=\d{4}$)", "", name) for name in cells}
    return {name: label for name, label in labels.items() if kind_of_cell(label) != "word"}


def unpivoted(cells: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each cell of the steps' columns, with its "time" or "month" and "value".

    The steps are the columns of months, or else those that times name, or else all from the
    first column with numbers. The other columns are repeated.
    """
    months = month_columns(cells)
    steps = {name: str(number) for number, name in enumerate(months, 1)} or named_steps(cells)
    if not steps:
        names = dropwhile(lambda name: not looks_numeric(as_text(cells[name])).any(), cells)
        # A name such as "FY2019" is kept, since it may show that the newest step is first.
        steps = {n: str(i) if n.startswith("column_") else n for i, n in enumerate(names)}
    labels = cells.drop(columns=list(steps))
    if labels.empty:
        labels = labels.assign(variable=[f"row_{line}" for _, line in cells.index])
    added = {
        "month" if months else "time": np.tile(list(steps.values()), len(cells)),
        "value": cells[list(steps)].to_numpy(object).ravel(),
    }
    taken = [name for name in added if name in labels]
    if taken:
        raise CausalmintError(f"To be transposed, a table must have no column {listed(taken)}.")
    long = labels.iloc[np.arange(len(cells)).repeat(len(steps))]
    return long.assign(**{name: pd.array(each, "str").fillna("") for name, each in added.items()})


Locate = Callable[[File], Path]

MANY_FILES = 100


@dataclass(frozen=True)
class Table:
    """The rows of all of a source's files."""

    cells: pd.DataFrame
    """Stripped text, or numbers and times where the format has them."""
    labels: dict[str, str]
    """By file, in order, the entity that it would stand for."""
    layout: dict[str, Any]
    """The keys of a source that say how its files are written, as they were read."""
    columns_differ: str | None
    """How the files' columns differ, if they do."""
    has_multiline_cells: bool
    """Whether some cell holds a line break, as one does that a stray quote has run on."""
    private_names: dict[str, str] = field(default_factory=dict)
    """By label, the name of the private file that it stands for."""
    subjects: list[int] | None = None
    """By episode's number, that of its subject, where episodes were cut from events."""


def read_table(source: SeriesSource, locate: Locate, note: Note, keep_text: bool = False) -> Table:
    """Read a source's files. With `keep_text`, no cell of text becomes a number yet."""
    files = [(file, path) for file in source.files for path in _tables(file, locate(file), note)]
    for path, count in Counter(path for _, path in files).most_common(1):
        if count > 1:
            raise CausalmintError(f"{path.name} is given twice.")
    if source.other_columns == "refuse" or not source.time:  # the other columns are checked
        source = source.model_copy(update={"columns": None})
    has_unique_names = len({path.name for _, path in files}) == len(files)
    numbered = _numbered(files, source)
    tables: dict[str, pd.DataFrame] = {}
    labels, layouts, rows, sheet, differ = {}, [], 0, None, None
    to_read = list(zip(files, _by_file(source, len(files)), strict=True))
    for (file, path), own in (
        track(to_read, "reading files") if len(files) > MANY_FILES else to_read
    ):
        try:
            sheet = read_file(path, own, note, keep_text, like=None if source.layouts else sheet)
        except Doubts as doubts:
            question, *_ = doubts.questions
            if len(files) > 1 and question.likeliest.keys() & {"skip", "footer"}:
                raise CausalmintError(question.finding) from None  # those apply to every file
            raise
        rows += len(sheet.cells)
        limits.require_size("the files", rows, sheet.cells.shape[1])
        first, known = next(iter(tables.items()), ("", sheet.cells))
        unshared = set(known) ^ set(sheet.cells)
        if unshared and not differ:
            differ = f'Only one of {first} and {path.name} has the column "{min(unshared)}".'
        name = path.name if has_unique_names else path.as_posix()
        tables[name] = sheet.cells
        labels[name] = file.label or numbered.get(_stem(path), _stem(path))
        layouts.append(sheet.found)

    cells = joined(tables)
    others = cells.drop(columns=source.time_columns, errors="ignore")  # such a time is refused
    has_line_breaks = _has_line_breaks(others, note)
    cells = _tidied(cells, note)
    if not cells.size:
        raise CausalmintError(f"{next(iter(tables))} has no rows below its header.")
    if source.transpose and kind_of(files[0][1]) not in ARRAYS:
        cells, differ = unpivoted(cells), None
    limits.require_width(next(iter(tables)), *cells.shape)
    private_names = {label: stem for stem, label in numbered.items()}
    return Table(cells, labels, _as_keys(layouts), differ, has_line_breaks, private_names)


def _by_file(source: SeriesSource, count: int) -> list[SeriesSource]:
    """Return the source as it holds for each of its `count` files."""
    if not source.layouts:
        return [source] * count
    listed = sorted(number for layout in source.layouts for number in layout.numbers)
    if listed != list(range(1, count + 1)):
        raise CausalmintError(
            f"source.layouts must list each of the files 1 to {count} once.\n"
            "If the files have changed, `causalmint add NAME --replace` finds their layouts again."
        )
    own = {n: layout.applied_to(source) for layout in source.layouts for n in layout.numbers}
    return [own[number] for number in listed]


def _as_keys(layouts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the keys of a source that state each file's layout. What all share is stated once."""
    first, *others = layouts
    common = {k: v for k, v in first.items() if all(each.get(k) == v for each in others)}
    groups = defaultdict(list)
    for number, layout in enumerate(layouts, 1):
        groups[json.dumps({k: v for k, v in layout.items() if k not in common})].append(number)
    if len(groups) == 1:
        return common
    own = [FileLayout(files=_ranges(numbers), **json.loads(key)) for key, numbers in groups.items()]
    return common | {"layouts": own}


def _ranges(numbers: list[int]) -> str:
    """Write rising numbers such as 1, 2, 3 and 7 as "1-3 7"."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return " ".join(f"{min(run)}-{max(run)}" if len(run) > 1 else str(min(run)) for run in runs)


def _numbered(files: list[tuple[File, Path]], source: SeriesSource) -> dict[str, str]:
    """Return, by name, a label for each private file that would otherwise name variables."""
    if source.each_file != "entity" or source.name_after_files:
        return {}
    stems = {_stem(path) for file, path in files if file.is_private and not file.label}
    ordered = sorted(stems, key=natural_order)
    return {stem: f"file_{number}" for number, stem in enumerate(ordered, 1)}


def _stem(path: Path) -> str:
    return Path(COMPRESSED.sub("", path.name)).stem


def _tables(file: File, path: Path, note: Note) -> list[Path]:
    found = members(file, path)
    inside = path.glob("[!.]*") if path.is_dir() and not file.glob else []
    others = sorted(other for other in set(inside) - set(found) if not is_clutter(other.name))
    if others:
        shown = ", ".join(other.name for other in others[:5])
        note(f"Left out {len(others):,} other name(s) in the folder {path.name}, such as {shown}.")
    return found


def joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the tables one below the other, indexed by (file, line)."""
    lines = np.concatenate([table.index for table in tables.values()])
    smallest_signed = np.min_scalar_type(-len(tables) - 1)
    lengths = [len(table) for table in tables.values()]
    files = np.arange(len(tables), dtype=smallest_signed).repeat(lengths)
    levels = [list(tables), pd.RangeIndex(lines.max(initial=0) + 1)]
    index = pd.MultiIndex(levels, [files, lines], verify_integrity=False)
    return pd.concat(tables.values(), ignore_index=True).set_axis(index)


def _tidied(cells: pd.DataFrame, note: Note) -> pd.DataFrame:
    """Leave out empty rows, repeated headers and nameless empty columns."""
    columns, is_used = {}, np.zeros(len(cells), dtype=bool)
    for name, column in cells.items():
        if column.dtype == object or is_text(column):
            column = as_text(column).fillna("")
            if name.startswith("column_") and (column == "").all():
                continue
            if not is_used.all():
                is_used |= (column != "").to_numpy()
        elif not is_used.all():  # an array's row of NaN is a step, and Arrow's is an empty line
            is_used |= column.notna().to_numpy() | (column.dtype != "float64[pyarrow]")
        columns[name] = column
    cells = pd.DataFrame(columns, copy=False)
    named = [name for name in list(cells)[:2] if is_text(cells[name]) and not name[0].isdigit()]
    if len(named) == 2 and (cells[named[1]] == named[1]).any():
        is_used &= ~(cells[named] == named).all(axis=1).to_numpy()
    cells = cells if is_used.all() else cells[is_used]
    # Between the first and the last row of a file, an absent line may have been meant as a step.
    files, lines = cells.index.codes
    absent = int(np.sum(lines[1:] > lines[:-1] + 1, where=files[1:] == files[:-1]))
    if absent:
        note(f"Left out lines without data in {absent:,} place(s). For an empty step, write NA.")
    return cells


def _has_line_breaks(cells: pd.DataFrame, note: Note) -> bool:
    """Say whether a cell has several lines, and warn of the first."""
    for column in filter(is_text, (cells[name] for name in cells)):
        has_break = column.str.contains("\n", regex=False)
        if has_break.any():
            note(
                f"Warning: {place(column, int(has_break.argmax()))} has a cell of several lines. "
                "If its quotes are strays, the rows between them are lost."
            )
            return True
    return False
