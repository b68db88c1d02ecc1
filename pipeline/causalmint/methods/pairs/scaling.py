"""The methods for pairs share a scale."""

import numpy as np

from causalmint.methods.preparing import Floats

TINY = 1e-300
"""This keeps a divisor, or the argument of a logarithm, away from zero."""


def unit_range(x: Floats) -> Floats:
    """Scale each column to [0, 1]."""
    span = np.ptp(x, axis=0)
    return np.asarray((x - x.min(axis=0)) / np.where(span > 0, span, 1))
