"""Predictions are read from files, checked as numbers, and matched to a dataset by their labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.tables.cells import as_numbers
from causalmint.tables.files import NETCDF, format_of
from causalmint.tables.graphs import GraphTable
from causalmint.tables.graphs import is_labelled as is_labelled

KEY_COLUMNS = {"task", "query", "label", "score"}
"""These titles are recognised in upper case too, unless a variable has that name."""


def read_predictions(
    path: Path, variables: list[str], words: Sequence[str], notes: list[str]
) -> np.ndarray | pd.DataFrame:
    """Read predictions from a .npy file or a table.

    A table may be a list of edges between `variables`, where there are any. In its cells, each of
    `words` stands for its position among them. What had to be assumed is added to `notes`.
    """
    if not path.is_file() or format_of(path) in NETCDF:
        raise CausalmintError(f"{path} is not a .npy file or a table.")
    if format_of(path) == ".npy":
        try:
            return np.asarray(np.load(path, allow_pickle=False))
        except (ValueError, EOFError):
            raise CausalmintError(f"{path.name} is not an array of numbers from np.save.") from None
    table = GraphTable(path, variables, notes.append)
    for number, word in enumerate(words):
        table.grid = table.grid.replace(f"(?i)^{word}$", str(number), regex=True)
    if not variables or not table.is_list():
        matrix = table.matrix()
        others = [title for title in matrix if title not in variables]
        keys = [title for title in others if str(title).lower() in KEY_COLUMNS]
        return matrix.rename(columns={key: key.lower() for key in keys}) if keys else matrix
    edges = table.edges("score", keys=("task", "lag"))
    for title in edges.columns.drop(["cause", "effect"]):
        edges[title] = as_numbers(edges[[title]]).ravel()
    return edges.reset_index(drop=True)


def as_float_array(output: object, gaps: bool = False) -> NDArray[np.float64]:
    """Return a method's output as an array of numbers, which are finite unless `gaps` is true."""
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
    """Return a label as text. 3.0 gives "3", since pandas makes floats of labels beside scores."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def label_positions(labels: Sequence[Any], known: Sequence[Any], what: str) -> list[int]:
    """Return the position of each of `labels` in `known`, comparing them as text.

    `what` names the labelled thing, such as "task", in the error for an unknown label.
    """
    position_of = {str(label): position for position, label in enumerate(known)}
    texts = [as_label(label) for label in labels]
    for text in texts:
        if text not in position_of:
            raise CausalmintError(
                f'The predictions name the {what} "{text}", which the dataset does not have.\n'
                f'The nearest is "{nearest(text, list(position_of))}".'
            )
    return [position_of[text] for text in texts]


def label_order(
    labels: Sequence[Any], needed: Sequence[Any], known: Sequence[Any], what: str
) -> list[int]:
    """Return the position of each of `needed` in `labels`.

    Raises:
        CausalmintError: If a label is not `known`, is repeated, or is needed and missing.
    """
    label_positions(labels, known, what)
    texts = [as_label(label) for label in labels]
    position_of = {text: position for position, text in enumerate(texts)}
    for position, text in enumerate(texts):
        if position_of[text] != position:
            raise CausalmintError(f'The predictions name the {what} "{text}" twice.')
    for label in needed:
        if str(label) not in position_of:
            raise CausalmintError(f'The predictions lack the {what} "{label}".')
    return [position_of[str(label)] for label in needed]
