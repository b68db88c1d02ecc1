"""Measured tables differ in their variables, episodes and length, and methods need rectangles."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError

LAGS = 8
"""This is the longest lag in the baselines' grids. A sample's first steps only serve as its past."""
SHORTEST = 2 * LAGS + 2
"""PCMCI looks back twice as far as its lags, and still has two rows in a sample this long."""


def equal_samples(episodes: Sequence[NDArray[np.floating]]) -> NDArray[np.float64]:
    """Cut episodes (time, variable) of any lengths into samples (sample, time, variable).

    No sample spans two episodes, no row is used twice, and gaps stay NaN. What is left at the end
    of an episode is dropped. Episodes of one length are the samples as they are.
    """
    length = sample_length([len(episode) for episode in episodes])
    samples = [
        episode[start : start + length]
        for episode in episodes
        for start in range(0, len(episode) - length + 1, length)
    ]
    return np.array(samples, dtype=np.float64)


def sample_length(lengths: Sequence[int]) -> int:
    """Return the length of sample that leaves the most rows with `LAGS` steps before them.

    It is at least `SHORTEST`, unless most rows lie in shorter episodes. It is then the length that
    leaves the most rows with one step before them.
    """
    distinct, counts = np.unique(np.asarray(lengths, dtype=int), return_counts=True)
    rows = distinct * counts
    if not rows.any():
        raise CausalmintError("The episodes hold no rows, so no samples can be cut from them.")
    are_long = 2 * rows[distinct >= SHORTEST].sum() >= rows.sum()
    shortest, lags = (SHORTEST, LAGS) if are_long else (1, 1)
    # The best length divides some episode into equal pieces, with the smallest remainder.
    candidates = np.unique(
        np.concatenate([length // np.arange(1, length // shortest + 1) for length in distinct])
    )
    usable = [(distinct // length) @ counts * (length - lags) for length in candidates]
    return int(candidates[np.argmax(usable)])
