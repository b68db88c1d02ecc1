"""Tables whose rows remember their file and line, and messages that name a file or a cell."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.base import nearest
from causalmint.sources.doubts import Doubts, Question
from causalmint.sources.files import BINARY, EXCEL, kind_of

Note = Callable[[str], None]
"""Told of whatever was left out or changed."""

MOST_LISTED = 10
MOST_SKIPPED = 50


def setting(key: str) -> str:
    """Name an option of `causalmint add`, and the same as a key of params.yaml."""
    return f"--{key.replace('_', '-')} (source.{key})"


def listed(names: Iterable[str]) -> str:
    """Return names in quotes, with commas between them."""
    return ", ".join(f'"{name}"' for name in names)


def is_text(column: pd.Series) -> bool:
    """Say whether a column holds text, rather than numbers or times."""
    return isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as text, in which whole numbers have no .0 and gaps are empty."""
    if is_text(column):
        return column
    if column.dtype.kind == "f" and (column.dropna().astype(float) % 1 == 0).all():
        column = column.astype("Int64")
    return column.astype("str").fillna("")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report any failure inside the block as a file that cannot be read as `kind`."""
    try:
        yield
    except CausalmintError:
        raise
    except Exception as error:  # these libraries have no base class in common
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise CausalmintError(f"{path.name} cannot be read as {kind}: {reason}") from None


def require_columns(cells: pd.DataFrame, names: Iterable[str], file: str) -> None:
    """Refuse the first of `names` that is no column."""
    for name in names:
        if name not in cells:
            raise CausalmintError(
                f'{file} has no column "{name}". The nearest is "{nearest(name, list(cells))}".'
            )


def place(cells: pd.Series | pd.DataFrame, row: int) -> str:
    """Return the file and line of a row."""
    file, line = cells.index[row]
    return f"{file}, {'row' if kind_of(Path(file)) in BINARY else 'line'} {line}"


def describe(column: pd.Series, wrong: pd.Series, problem: str) -> str:
    """Return a sentence on the first cell of `column` that is `wrong`."""
    row = int(np.argmax(wrong))
    return f'{place(column, row)}: "{column.iloc[row]}" in column "{column.name}" {problem}.'


def refuse(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise for the first cell of `column` that is `wrong`."""
    if np.any(wrong):
        raise CausalmintError(f"{describe(column, wrong, problem)}\n{advice}")


def refuse_rows(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise as `refuse` does, and offer to skip the lines where that can be done."""
    if np.any(wrong):
        file, *others = column.index.levels[0]
        has_lines = not others and kind_of(Path(file)) not in BINARY - EXCEL
        lines = column.index.codes[1][np.asarray(wrong)].tolist() if has_lines else []
        finding = f"{describe(column, wrong, problem)}\n{advice}"
        if MOST_LISTED < len(lines) < len(column) and np.all(wrong[: len(lines)]):
            first_row = int(column.index.codes[1][len(lines)])
            raise Doubts(Question(finding, {"the table starts below": {"first_row": first_row}}))
        raise skipping(finding, lines)


def skipping(finding: str, lines: list[int]) -> CausalmintError:
    """Return the error for some bad lines, which offers to skip them if they are few."""
    lines = list(dict.fromkeys(lines))
    if not 0 < len(lines) <= MOST_SKIPPED:
        return CausalmintError(finding)
    return Doubts(Question(finding, {f"{len(lines)} such line(s) can go": {"skip": lines}}))
