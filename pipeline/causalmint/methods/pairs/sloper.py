"""SLOPER is SLOPE with a sum of basis functions for its global regression."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from causalmint.methods.pairs.description_length import BASES, GlobalFunction, saving
from causalmint.methods.preparing import Floats

MORE_BASES = (
    lambda x: x**4,
    lambda x: 1 / np.where(x == 0, np.inf, x**2),
    lambda x: np.log(np.where(x == 0, 1, x)),
)


def sloper(x: Floats) -> float:
    """Choose the direction with the shorter description, under mixed functions (SLOPER).

    This is `slope`, with a global regression on any subset of eight basis functions, which are
    fitted jointly. The paper does not list its eight. Ours are the powers -2, -1 and 1 to 4, the
    exponential and the logarithm. It is forced to decide.

    Source: Marx and Vreeken, "Telling cause from effect by local and global regression" (2019).

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The score of `slope`. It is positive if the first column is the cause.
    """
    return saving(x, _mixed_functions)


def _mixed_functions(cause: Floats) -> Iterator[GlobalFunction]:
    """Yield every subset of the basis functions. One bit for each says whether it is in."""
    columns = np.array([basis(cause) for basis in (*BASES, *MORE_BASES)])
    count = len(columns)
    for size in range(1, count + 1):
        for subset in combinations(range(count), size):
            yield GlobalFunction(columns[list(subset)].T, bits=count)
