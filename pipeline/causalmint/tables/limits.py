"""How large a source may be. Each limit is checked before the memory that it guards is taken."""

from causalmint.errors import CausalmintError
from causalmint.tables.doubts import Doubts, Question

BYTES = 2_000_000_000  # in one file or folder
ROWS = 50_000_000
COLUMNS = 2_000
CELLS = 200_000_000
VARIABLES = 1_000
VALUES = 100_000_000  # on the grid: episodes x longest episode x variables
STEPS_PER_ROW = 100
STRAY_SPANS, STRAY_GAP = 3, 500  # a time is a stray if it is past both: spans, and steps

SMALLER = "Use a part of the data."


def require(count: int, limit: int, what: str, advice: str = SMALLER) -> None:
    if count > limit:
        raise CausalmintError(f"There are {count:,} {what}, and the limit is {limit:,}.\n{advice}")


def require_table(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns, rows or cells."""
    require_width(name, rows, columns)
    require_size(name, rows, columns)


def require_width(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns. If it has few rows, they may be its variables."""
    if columns > COLUMNS and rows <= VARIABLES:
        finding = f"There are {columns:,} columns in {name}, and the limit is {COLUMNS:,}."
        raise Doubts(Question(finding, {"the steps are columns": {"transpose": True}}))
    require(columns, COLUMNS, f"columns in {name}")


def require_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many rows or cells."""
    require(rows, ROWS, f"rows in {name}")
    require(rows * columns, CELLS, f"cells in {name}")
