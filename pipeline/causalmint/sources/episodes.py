"""The episodes of a real series, which are padded with NaN to one length."""

import numpy as np
from numpy.typing import NDArray


def episode_lengths(x: NDArray[np.float64]) -> NDArray[np.int64]:
    """Of x(episode, time, variable), each up to its last value."""
    return np.asarray((np.isfinite(x).any(axis=2) * np.arange(1, x.shape[1] + 1)).max(axis=1))
