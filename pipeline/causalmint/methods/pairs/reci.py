"""Regression error based causal inference compares the two directions' errors."""

import numpy as np

from causalmint.methods.pairs.scaling import unit_range
from causalmint.methods.preparing import Floats


def reci(x: Floats) -> float:
    """Choose the direction with the smaller regression error (RECI).

    Both variables are scaled to [0, 1], and `effect = a cause² + c` is fitted by least squares.

    Source: Blöbaum et al. (2018).

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The mean squared error of predicting the first column, minus that of predicting the
        second. It is positive if the first column is the cause.
    """

    def error(cause: Floats, effect: Floats) -> float:
        design = np.c_[cause**2, np.ones(len(cause))]
        coefficients, *_ = np.linalg.lstsq(design, effect)
        return float(np.square(effect - design @ coefficients).mean())

    first, second = unit_range(x).T
    return error(second, first) - error(first, second)
