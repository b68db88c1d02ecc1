"""Sugihara et al., "Detecting Causality in Complex Ecosystems" (2012)."""

import numpy as np
from scipy.spatial import KDTree

from causalmint.methods.preparing import Floats, past_and_present, standardised

SMALL_LIBRARY = 20


def ccm(x: Floats, dimension: int = 3, most_steps: int = 20_000) -> Floats:
    """How well an effect's delay embedding recovers the cause, if more data make that better.

    The library is the first half of the steps and the rest are estimated, so that no neighbour is
    merely near in time.
    """
    past, present = past_and_present(x, dimension - 1)
    delays = np.concatenate([present[:, None], past], axis=1)[:most_steps]
    library, tested = np.array_split(delays, 2)
    truth = standardised(tested[None, :, 0])[0]

    def skill(known: Floats, effect: int) -> Floats:
        distance, nearest = KDTree(known[..., effect]).query(tested[..., effect], dimension + 1)
        weights = np.exp(-distance / (distance[:, :1] + 1e-12))
        weights /= weights.sum(axis=1, keepdims=True) + 1e-300
        estimate = np.einsum("rk,rkc->rc", weights, known[:, 0][nearest])
        return np.asarray((standardised(estimate[None])[0] * truth).mean(axis=0))

    few = library[:: max(len(library) // SMALL_LIBRARY, 1)]
    full, small = (np.array([skill(k, i) for i in range(x.shape[2])]).T for k in (library, few))
    return np.where(full > small, full.clip(0), 0)
