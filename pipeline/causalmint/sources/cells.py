"""Tables whose rows remember their file and line, and messages that name a cell."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.base import nearest
from causalmint.sources.files import BINARY, kind_of

Note = Callable[[str], None]
"""Told of whatever was left out or changed."""


def setting(key: str, value: str = "") -> str:
    """An option of `causalmint add`, and the same as a key of params.yaml."""
    return f"--{key.replace('_', '-')}{f' {value}' if value else ''} (source.{key})"


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    """Whole numbers lose their .0, and gaps are empty."""
    if is_text(column):
        return column
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")
    return column.astype("str").fillna("")


def require_columns(cells: pd.DataFrame, names: Iterable[str], file: str) -> None:
    for name in names:
        if name not in cells:
            raise CausalmintError(
                f'{file} has no column "{name}". The nearest is "{nearest(name, list(cells))}".'
            )


def refuse(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise for the first cell of `column` that is `wrong`."""
    if np.any(wrong):
        row = int(np.argmax(wrong))
        raise CausalmintError(
            f'{place(column, row)}: "{column.iloc[row]}" in column "{column.name}" {problem}.\n'
            f"{advice}"
        )


def place(cells: pd.Series | pd.DataFrame, row: int) -> str:
    file, line = cells.index[row]
    has_lines = kind_of(Path(file)) not in BINARY
    return f"{file}, {'line' if has_lines else 'row'} {line}"
