"""CSV files as text cells that remember their file and line, and those cells as values."""

import lzma
import zipfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.base import nearest

GAPS = ["", "na", "n/a", "#n/a", "nan", "null"]


def read_cells(path: Path) -> pd.DataFrame:
    """Stripped text under the header's names, indexed by (file, line).

    Blank lines are skipped. A row of empty cells is kept where it lies between two other rows.
    """
    # Of pandas' engines, only this one tells a row that is cut short from empty cells.
    read = partial(pd.read_csv, header=None, dtype=str, keep_default_na=False, engine="python")
    try:
        raw = read(path, names=read(path, nrows=1).columns, skip_blank_lines=False)
    except (ValueError, EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise CausalmintError(
            f"{path.name} cannot be read: {str(error).strip()}\n"
            "Save it as comma-separated UTF-8, with the header on the first line."
        ) from None
    if raw.shape[1] < 2:
        raise CausalmintError(
            f"{path.name}, line 1: expected a header of several columns, separated by commas.\n"
            "Save it as comma-separated UTF-8, with the header on the first line."
        )
    raw.index = pd.MultiIndex.from_product([[path.name], raw.index + 1])
    cells = raw.fillna("").apply(lambda column: column.str.strip())
    used = cells != ""
    filled = used.any(axis=1)
    inside = filled.cummax() & filled[::-1].cummax()[::-1] & raw.notna().all(axis=1)
    cells = cells.loc[filled | inside, used.any(axis=0)]
    if len(cells) < 2:
        raise CausalmintError(f"{path.name} has no rows below its header.")
    if (short := raw.loc[cells.index, cells.columns].isna().any(axis=1)).any():
        raise CausalmintError(
            f"{first_place(short)}: this row has fewer cells than the header.\n"
            "The file may be cut short. Complete the row, with empty cells for gaps, or remove it."
        )
    names = pd.Index(cells.iloc[0].tolist())
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise CausalmintError(f'{path.name} has two columns named "{twice}". Rename one.')
    return cells.iloc[1:].set_axis(names, axis=1)


def without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[(cells != "").any(axis=1)]


def require_columns(cells: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in cells:
            raise CausalmintError(
                f'{cells.index[0][0]} has no column "{name}". '
                f'The nearest is "{nearest(name, list(cells))}".'
            )


def numbers(column: pd.Series, advice: str, gaps: bool = True) -> pd.Series:
    """Finite numbers, and NaN for the usual spellings of a gap where `gaps` allows them."""
    wrong = ~np.isfinite(pd.to_numeric(column, errors="coerce").astype(float))
    refuse(
        column, wrong & ~column.str.lower().isin(GAPS if gaps else []), "is not a number", advice
    )
    # pandas' own parser is what says which cells are numbers, but it loses the last digits.
    return column.mask(wrong).astype(float)


def refuse(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise for the first cell of `column` that is `wrong`."""
    if wrong.any():
        cell = column.iloc[wrong.argmax()]
        raise CausalmintError(
            f'{first_place(wrong)}: "{cell}" in column "{column.name}" {problem}.\n{advice}'
        )


def first_place(rows: pd.Series) -> str:
    file, line = rows.index[rows.argmax()]
    return f"{file}, line {line}"
