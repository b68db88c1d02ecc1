"""What all readers of a method's output do: numbers from anything, and labels to positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.metadata.base import nearest
from causalmint.sources.graph_tables import is_labelled as is_labelled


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
