"""Tables whose steps are columns, turned into long form."""

import re
from itertools import dropwhile

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.sources.cells import as_text, listed
from causalmint.sources.numbers import looks_numeric
from causalmint.sources.periods import period_number
from causalmint.sources.spelling import kind_of_cell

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
