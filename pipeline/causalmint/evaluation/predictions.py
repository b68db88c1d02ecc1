"""Predictions in a file: an array, or a table with its names.

What all readers of a method's output do: numbers from anything, and labels to positions.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.tables.cells import as_numbers
from causalmint.tables.files import NETCDF, kind_of
from causalmint.tables.graphs import GraphTable
from causalmint.tables.graphs import is_labelled as is_labelled


def numbers(output: object, gaps: bool = False) -> NDArray[np.float64]:
    """Return an array of numbers, which must be finite unless `gaps` are allowed."""
    try:
        array = np.asarray(output)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"they hold {array.dtype}")
        array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise CausalmintError(f"The predictions are not an array of numbers: {error}.") from None
    wrong = np.argwhere(~np.isfinite(np.atleast_1d(array)))
    if len(wrong) and not gaps:
        raise CausalmintError(
            f"The predictions hold {len(wrong):,} NaN or infinite value(s), the first at "
            f"{wrong[0].tolist()}.\nGive every entry a number, such as 0 for no finding."
        )
    return array


def as_label(value: object) -> str:
    """pandas turns whole numbers into floats beside a score."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def positions(labels: Sequence[Any], known: Sequence[Any], what: str) -> list[int]:
    """Where each of `labels` is in `known`. They are compared as text."""
    where = {str(label): i for i, label in enumerate(known)}
    for label in map(as_label, labels):
        if label not in where:
            raise CausalmintError(
                f'The predictions name the {what} "{label}", which the dataset does not have.\n'
                f'The nearest is "{nearest(label, list(where))}".'
            )
    return [where[as_label(label)] for label in labels]


def order(
    labels: Sequence[Any], needed: Sequence[Any], known: Sequence[Any], what: str
) -> list[int]:
    """Where each of `needed` is in `labels`, all of which must be `known`, and none repeated."""
    positions(labels, known, what)
    texts = list(map(as_label, labels))
    where = {text: i for i, text in enumerate(texts)}
    for i, text in enumerate(texts):
        if where[text] != i:
            raise CausalmintError(f'The predictions name the {what} "{text}" twice.')
    for label in map(str, needed):
        if label not in where:
            raise CausalmintError(f'The predictions lack the {what} "{label}".')
    return [where[str(label)] for label in needed]


KEYS = {"task", "query", "label", "score"}


def read_predictions(
    path: Path, variables: list[str], words: Sequence[str], notes: list[str]
) -> np.ndarray | pd.DataFrame:
    """Read predictions from a .npy file or a table.

    A table may be a list of edges between `variables`, where there are any. In its cells, each of
    `words` stands for its position among them.
    """
    if not path.is_file() or kind_of(path) in NETCDF:
        raise CausalmintError(f"{path} is not a .npy file or a table.")
    if kind_of(path) == ".npy":
        try:
            return np.asarray(np.load(path, allow_pickle=False))
        except (ValueError, EOFError):
            raise CausalmintError(f"{path.name} is not an array of numbers from np.save.") from None
    table = GraphTable(path, variables, notes.append)
    for number, word in enumerate(words):
        table.grid = table.grid.replace(f"(?i)^{word}$", str(number), regex=True)
    if not variables or not table.is_list():
        matrix = table.matrix()
        keys = [title for title in matrix if title not in variables and str(title).lower() in KEYS]
        return matrix.rename(columns={key: key.lower() for key in keys}) if keys else matrix
    edges = table.edges("score", keys=("task", "lag"))
    for title in edges.columns.drop(["cause", "effect"]):
        edges[title] = as_numbers(edges[[title]])[:, 0]
    return edges.reset_index(drop=True)
