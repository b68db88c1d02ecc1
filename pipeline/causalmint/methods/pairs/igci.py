"""Information-geometric causal inference compares the two variables' entropies."""

import numpy as np
from scipy.special import digamma

from causalmint.methods.pairs.scaling import unit_range
from causalmint.methods.preparing import Floats


def igci(x: Floats) -> float:
    """Take the variable with the lower entropy on [0, 1] for the effect (IGCI).

    The entropy of n values is estimated, up to a constant, from the gaps between the distinct ones:

        H = digamma(n) + sum(log gap) / (n - 1)

    Source: Janzing et al. (2012), with the entropy estimator and a uniform reference measure.

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The first column's entropy minus the second's. It is positive if the first is the cause.
    """

    def entropy(values: Floats) -> float:
        gaps = np.diff(np.unique(values))
        n = len(values)
        return float(digamma(n) + np.log(gaps).sum() / (n - 1))

    first, second = unit_range(x).T
    return entropy(first) - entropy(second)
