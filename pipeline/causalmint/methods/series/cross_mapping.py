"""Convergent cross mapping finds causes in deterministic dynamical systems."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    Floats,
    Found,
    as_series,
    at_most,
    check_lags,
    check_rows,
    share_used,
    standardised,
    windows,
)

SMALL_LIBRARY = 20
"""Convergence is judged against a library of about this many points."""
LARGEST_DIMENSION = 6
# An embedding is chosen with a library and targets of at most these sizes.
TRIAL_LIBRARY = 2000
TRIAL_TARGETS = 400


@tuned_over({"lags": LAGS})
@with_checked_settings
def ccm(x: ArrayLike, lags: int = 4, rows: int = 20_000) -> Found:
    """Score an edge by how well the effect's delay embedding recovers the cause (CCM).

    Each variable gets the embedding that best predicts its own next value, by simplex projection.
    The candidates have 2 to 6 dimensions, a delay of 1, 2, 4, ... steps, and span at most `lags`.

    The cause is then estimated from the nearest neighbours, one more than the dimensions, in a
    library of the effect's delay vectors. The skill is the correlation of that estimate with the
    cause. It counts only if it converges, which here means that it is higher than with a small
    library. The authors draw libraries of many sizes. Ours is the first half of the rows, and the
    rest are estimated, so that no neighbour is merely near in time.

    Source: Sugihara et al., "Detecting Causality in Complex Ecosystems" (2012).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags from which the embeddings are chosen.
        rows: The most delay vectors to use. They are evenly spaced.

    Returns:
        The skill as `scores` (cause, effect) with causes in rows, or 0 if it is negative or does
        not converge, and the share of rows `used`.
    """
    series = as_series(x)
    check_lags(series, lags)
    check_lags(series, lags, extra_steps=1)  # Self-prediction needs the next step too.
    all_rows = windows(series, lags + 1)
    chosen = at_most(all_rows, rows)
    count, _, variables = chosen.shape
    check_rows(count, 2 * (LARGEST_DIMENSION + 1))

    scores = np.zeros((variables, variables))
    library, targets = np.array_split(chosen, 2)
    small_library = at_most(library, SMALL_LIBRARY)
    for effect in np.flatnonzero(np.ptp(series, axis=(0, 1))):
        delays = best_embedding(chosen[..., effect])
        wanted = targets[:, delays, effect], targets[:, 0]
        skill = simplex_skill(library[:, delays, effect], library[:, 0], *wanted)
        small_skill = simplex_skill(small_library[:, delays, effect], small_library[:, 0], *wanted)
        scores[:, effect] = np.where(skill > small_skill, skill.clip(0), 0)
    return {"scores": scores, **share_used(count, len(all_rows))}


def best_embedding(rows: Floats) -> list[int]:
    """Return the delays, from 0, that best predict the next value of one variable.

    In `rows` (row, lag), lag 0 is that next value, so the delays count from lag 1.
    """
    first_half, second_half = np.array_split(rows, 2)
    library = at_most(first_half, TRIAL_LIBRARY)
    targets = at_most(second_half, TRIAL_TARGETS)
    longest = rows.shape[1] - 2

    def skill(delays: list[int]) -> float:
        columns = np.add(delays, 1)
        return simplex_skill(
            library[:, columns], library[:, :1], targets[:, columns], targets[:, :1]
        ).item()

    candidates = [
        list(range(0, dimension * delay, delay))
        for dimension in range(2, LARGEST_DIMENSION + 1)
        for delay in (2**power for power in range(longest.bit_length()))
        if (dimension - 1) * delay <= longest
    ]
    return max(candidates, key=skill)


def simplex_skill(
    library: Floats, known: Floats, targets: Floats, actual: Floats, count: int | None = None
) -> Floats:
    """Return, for each variable, the correlation of its simplex projection with its values.

    Args:
        library: Delay vectors (row, dimension).
        known: The values (row, variable) that go with them.
        targets: Other delay vectors (row, dimension).
        actual: The values (row, variable) that go with those, and are to be estimated.
        count: The number of neighbours. By default, it is one more than the dimensions.
    """
    _, dimension = library.shape
    distances, neighbours = KDTree(library).query(targets, count or dimension + 1)
    nearest = distances[:, :1]
    weights = np.exp(-distances / (nearest + 1e-12))
    weights /= weights.sum(axis=1, keepdims=True)
    estimate = np.einsum("rk,rkv->rv", weights, known[neighbours])
    return np.asarray((standardised(estimate[None]) * standardised(actual[None])).mean(axis=(0, 1)))
