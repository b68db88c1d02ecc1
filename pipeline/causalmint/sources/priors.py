"""Prior knowledge about the graph, matched to the variables by name."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import Coordinates
from causalmint.sources.cells import (
    numbers,
    read_cells,
    refuse,
    require_columns,
    without_empty_rows,
)


def read_coordinates(
    path: Path, columns: Coordinates, variables: list[str]
) -> dict[str, NDArray[np.float64]]:
    """`latitude` and `longitude` of each variable."""
    cells = read_cells(path)
    require_columns(cells, [columns.name, columns.latitude, columns.longitude])
    cells = _rows_for(variables, cells, columns.name)
    places = {}
    for axis, limit in (("latitude", 90), ("longitude", 360)):
        column, advice = cells[getattr(columns, axis)], "Give it in decimal degrees."
        degrees = numbers(column, advice, gaps=False)
        refuse(column, degrees.abs() > limit, f"is not a {axis}", advice)
        places[axis] = degrees.to_numpy()
    return places


def read_matrix(path: Path, variables: list[str]) -> NDArray[np.bool_]:
    """(cause, effect), from effects in the header and causes in the first column."""
    cells = read_cells(path)
    require_columns(cells.iloc[:, 1:], variables)
    cells = _rows_for(variables, cells, cells.columns[0])
    advice = "Write 1 for an edge from the row's variable to the column's, and 0 for none."
    for effect in variables:
        edges = numbers(cells[effect], advice, gaps=False)
        refuse(cells[effect], ~edges.isin([0, 1]), "is neither 0 nor 1", advice)
    return np.asarray(cells[variables].astype(float) == 1)


def _rows_for(variables: list[str], cells: pd.DataFrame, column: str) -> pd.DataFrame:
    cells = without_empty_rows(cells)
    names = cells[column]
    refuse(names, names.duplicated(), "has an earlier row", "Remove one of them.")
    positions = pd.Index(names).get_indexer(variables)
    if (positions < 0).any():
        raise CausalmintError(
            f'{cells.index[0][0]} has no row for the variable "{variables[positions.argmin()]}".\n'
            f'Names must match exactly, leading zeros included. Its first is "{names.iloc[0]}".'
        )
    return cells.iloc[positions]
