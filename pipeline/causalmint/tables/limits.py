"""These limits bound the size of a source.

Each is checked before the memory that it guards is taken.
"""

from causalmint.errors import CausalmintError
from causalmint.tables.questions import AmbiguousInput, Question

BYTES = 2_000_000_000
"""This holds for one file, or for all the files of one folder."""
ROWS = 50_000_000
COLUMNS = 2_000
CELLS = 200_000_000
VARIABLES = 1_000
VALUES = 100_000_000
"""This bounds the product of the episodes, the steps of the longest one, and the variables."""
STEPS_PER_ROW = 100
"""This bounds how sparse the rows may be on their grid of steps."""
OUTLIER_STEPS = 500
OUTLIER_SPANS = 3
"""A time is refused if it is more than both of these from the rest of its episode.

One counts steps, and the other counts multiples of the span that the rest covers.
"""


def require(count: int, limit: int, what: str, advice: str = "Use a part of the data.") -> None:
    """Refuse a count above its limit. `what` completes "There are 5", as "rows in a.csv" does."""
    if count > limit:
        raise CausalmintError(f"There are {count:,} {what}, and the limit is {limit:,}.\n{advice}")


def require_table(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns, rows or cells."""
    require_width(name, rows, columns)
    require_size(name, rows, columns)


def require_width(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns. If it has few rows, ask whether to transpose it."""
    if columns > COLUMNS and rows <= VARIABLES:
        finding = f"There are {columns:,} columns in {name}, and the limit is {COLUMNS:,}."
        raise AmbiguousInput(Question(finding, {"the steps are columns": {"transpose": True}}))
    require(columns, COLUMNS, f"columns in {name}")


def require_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many rows or cells."""
    require(rows, ROWS, f"rows in {name}")
    require(rows * columns, CELLS, f"cells in {name}")
