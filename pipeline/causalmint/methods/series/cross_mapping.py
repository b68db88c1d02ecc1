"""Convergent cross mapping finds causes in deterministic dynamical systems."""

import numpy as np
from scipy.spatial import KDTree

from causalmint.methods.preparing import Floats, past_and_present, standardised

SMALL_LIBRARY = 20
"""Convergence is judged against a library of about this many points."""


def ccm(x: Floats, dimension: int = 3, most_steps: int = 20_000) -> Floats:
    """Score an edge by how well the effect's delay embedding recovers the cause (CCM).

    The cause is estimated from the `dimension + 1` nearest neighbours in a library of the effect's
    delay vectors. The skill is the correlation of that estimate with the truth. It counts only if
    it converges, which here means that it is higher than with a small library.

    The library is the first half of the steps and the rest are estimated, so that no neighbour is
    merely near in time.

    Source: Sugihara et al., "Detecting Causality in Complex Ecosystems" (2012).

    Args:
        x: The series, as (sample, time, variable).
        dimension: The embedding dimension. Delays are one step apart.
        most_steps: How many steps are used, from the start.

    Returns:
        Scores (cause, effect) with causes in rows: the skill, or 0 if it is negative or does not
        converge.
    """
    past, present = past_and_present(x, dimension - 1)
    delays = np.concatenate([present[:, None], past], axis=1)[:most_steps]
    library, targets = np.array_split(delays, 2)
    small_library = library[:: max(len(library) // SMALL_LIBRARY, 1)]
    skill = _skill(library, targets)
    converges = skill > _skill(small_library, targets)
    return np.where(converges, skill.clip(0), 0)


def _skill(library: Floats, targets: Floats) -> Floats:
    """Return the skill (cause, effect), from two sets of delay vectors (row, lag, variable)."""
    _, dimension, variables = library.shape
    library_present = library[:, 0]
    (truth,) = standardised(targets[None, :, 0])
    by_effect = []
    for effect in range(variables):
        tree = KDTree(library[..., effect])
        distances, neighbours = tree.query(targets[..., effect], dimension + 1)
        nearest = distances[:, :1]
        weights = np.exp(-distances / (nearest + 1e-12))
        weights /= weights.sum(axis=1, keepdims=True) + 1e-300
        estimate = np.einsum("rk,rkc->rc", weights, library_present[neighbours])
        (estimate,) = standardised(estimate[None])
        by_effect.append((estimate * truth).mean(axis=0))
    return np.array(by_effect).T
