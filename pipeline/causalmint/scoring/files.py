"""Predictions in a file: an array, or a table with its names."""

from pathlib import Path

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.blickets import LABELS
from causalmint.sources.files import NETCDF, kind_of
from causalmint.sources.graph_tables import GraphTable
from causalmint.sources.numbers import as_numbers

LABEL_NUMBERS = {f"(?i)^{name}$": str(number) for number, name in enumerate(LABELS)}
KEYS = {"task", "query", "label", "score"}


def read_predictions(
    path: Path, variables: list[str], notes: list[str]
) -> np.ndarray | pd.DataFrame:
    """Read an array or a table. Without `variables`, it holds answers to blicket problems."""
    if not path.is_file() or kind_of(path) in NETCDF:
        raise CausalmintError(f"{path} is not a .npy file or a table.")
    if kind_of(path) == ".npy":
        try:
            return np.asarray(np.load(path, allow_pickle=False))
        except (ValueError, EOFError):
            raise CausalmintError(f"{path.name} is not an array of numbers from np.save.") from None
    table = GraphTable(path, variables, notes.append)
    if not variables:
        table.grid = table.grid.replace(LABEL_NUMBERS, regex=True)
    if not variables or not table.is_list():
        matrix = table.matrix()
        keys = [title for title in matrix if title not in variables and str(title).lower() in KEYS]
        return matrix.rename(columns={key: key.lower() for key in keys}) if keys else matrix
    edges = table.edges("score", keys=("task", "lag"))
    for title in edges.columns.drop(["cause", "effect"]):
        edges[title] = as_numbers(edges[[title]])[:, 0]
    return edges.reset_index(drop=True)
