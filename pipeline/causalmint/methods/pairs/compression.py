"""A general compressor stands in for the complexity of a mechanism."""

import bz2

import numpy as np

from causalmint.methods.pairs.scaling import unit_range
from causalmint.methods.preparing import Floats, at_most


def compression(x: Floats, points: int = 8000) -> float:
    """Choose the direction in which the effect, sorted by the cause, compresses better.

    Each variable is rounded to 256 levels. The differences of its successive values are compressed
    with bz2, both in the order of the other variable and as they are, and the sizes are divided.

    Source: Stienstra, "One Ruler" (2026).

    Args:
        x: The pair, as (observation, 2).
        points: The most observations to use. They are evenly spaced.

    Returns:
        The first column's ratio of sizes minus the second's. It is positive if the first column
        is the cause.
    """

    def size(values: np.ndarray) -> int:
        differences = np.diff(values).astype(np.int8)
        return len(bz2.compress(differences.tobytes()))

    def ratio(cause: np.ndarray, effect: np.ndarray) -> float:
        return size(effect[np.argsort(cause, kind="stable")]) / size(effect)

    levels = np.round(255 * unit_range(at_most(x, points)))
    first, second = levels.astype(np.int64).T
    return ratio(second, first) - ratio(first, second)
