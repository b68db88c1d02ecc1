"""A table whose steps are its columns is turned here into one with a row for each value."""

import re
from itertools import dropwhile

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.tables.cells import (
    as_text,
    kind_of_cell,
    listed,
    looks_numeric,
)
from causalmint.tables.time_formats import period_number

MONTHS = 12
STEP_DECORATION = re.compile(r" \[.*\]$|^[XYF](?=\d{4}$)")
"""This finds what surrounds a time in a column's name, as in "1960 [YR1960]" or "X1960"."""


def unpivoted(cells: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each cell of the steps' columns, with its "time" or "month" and "value".

    The steps are the columns of months, or else those that times name, or else all from the
    first column with numbers. The other columns are repeated.
    """
    months = month_columns(cells)
    if months:
        steps = {name: str(number) for number, name in enumerate(months, 1)}
    else:
        steps = named_steps(cells) or _steps_in_order(cells)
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
    columns = {name: pd.array(values, "str").fillna("") for name, values in added.items()}
    return long.assign(**columns)


def month_columns(cells: pd.DataFrame) -> list[str]:
    """Return the twelve columns from January to December, if the table has a row for each year."""
    names = list(cells)
    for start in range(1, len(names) - MONTHS + 1):
        months = names[start : start + MONTHS]
        numbers = (period_number(name, "month") for name in months)
        if names[start].isalpha() and list(numbers) == list(range(MONTHS)):
            return months
    if names != [f"column_{number}" for number in range(1, MONTHS + 2)]:
        return []
    first, *months = names  # Without a header, there must be a year and twelve other columns.
    are_years = as_text(cells[first]).str.fullmatch(r"[12]\d{3}").all()
    return months if are_years else []


def named_steps(cells: pd.DataFrame) -> dict[str, str]:
    """Return, by column, the time or number that names it, as in "1960" or "1960 [YR1960]"."""
    labels = {name: STEP_DECORATION.sub("", name) for name in cells}
    return {name: label for name, label in labels.items() if kind_of_cell(label) != "word"}


def _steps_in_order(cells: pd.DataFrame) -> dict[str, str]:
    """Return a label for each column, from the first that holds a number.

    A name such as "FY2019" is kept, since it may show that the newest step is first.
    """
    names = dropwhile(lambda name: not looks_numeric(as_text(cells[name])).any(), cells)
    return {
        name: str(step) if name.startswith("column_") else name for step, name in enumerate(names)
    }
