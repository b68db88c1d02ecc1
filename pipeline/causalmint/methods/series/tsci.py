"""Tangent space causal inference cross-maps velocities, where CCM cross-maps positions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    RIDGE,
    Floats,
    Found,
    as_series,
    at_most,
    check_lags,
    check_rows,
    share_used,
    windows,
)

LARGEST_DIMENSION = 12
DELAY_CORRELATION = 0.5
"""The delay is the first lag at which the autocorrelation is under this."""
FALSE_SHARE = 0.005
FALSE_RATIO = 17
"""A neighbour is false if one more dimension takes it this many times as far as is usual in one."""
TRIAL_ROWS = 8000
NEIGHBOURS_PER_DIMENSION = 3
LIBRARY_SHARE = 0.8


class Embedding(NamedTuple):
    """This is one variable's delay vectors and their velocities, each as (row, dimension)."""

    positions: Floats
    velocities: Floats


@tuned_over({"lags": LAGS})
@with_checked_settings
def tsci(x: ArrayLike, lags: int = 4, rows: int = 20_000) -> Found:
    """Score an edge by how well the effect's velocity, cross-mapped, points along the cause's.

    Each variable is delay-embedded, with central differences for velocities. Around each point of
    the last fifth, a linear map from the effect's embedding to the cause's is fitted on three
    neighbours for each dimension, from the rest. The effect's velocity is pushed through it.

    As for the authors, the delay is where the autocorrelation falls under a half, and the dimension
    is the first with hardly any false neighbours. Here the embedding also spans at most `lags`, and
    has 2 to 12 dimensions. A finely sampled flow needs many more lags than the default.

    Source: Butler, Waxman and Djurić, "Tangent Space Causal Inference" (2024).

    Args:
        x: The series, as (sample, time, variable).
        lags: The longest span of an embedding.
        rows: The most delay vectors to use. They are evenly spaced.

    Returns:
        The mean cosine as `scores` (cause, effect), with causes in rows, and the share of rows
        `used`.
    """
    series = as_series(x)
    check_lags(series, lags)
    check_lags(series, lags, extra_steps=2)  # A central difference needs a step on each side.
    all_rows = windows(series, lags + 2)
    chosen = at_most(all_rows, rows)
    count, _, variables = chosen.shape
    check_rows(count, 2 * NEIGHBOURS_PER_DIMENSION * min(lags + 1, LARGEST_DIMENSION))
    embeddings = [_embedding(chosen[..., variable]) for variable in range(variables)]
    scores = np.column_stack([_cosines(effect, embeddings) for effect in embeddings])
    return {"scores": scores, **share_used(count, len(all_rows))}


def _embedding(window: Floats) -> Embedding:
    """Embed one variable's rows (row, lag). The first and last lag serve only the velocities."""
    values = window[:, 1:-1]
    velocities = (window[:, :-2] - window[:, 2:]) / 2
    longest = values.shape[1] - 1
    correlations = values[:, 0] @ values / len(values)
    is_apart = correlations < DELAY_CORRELATION
    is_apart[max(longest // 2, 1)] = True  # There is to be room for three dimensions.
    delay = max(int(is_apart.argmax()), 1)
    candidates = np.arange(0, longest + 1, delay)[:LARGEST_DIMENSION]
    delays = candidates[: _dimension(at_most(values[:, candidates], TRIAL_ROWS))]
    return Embedding(values[:, delays], velocities[:, delays])


def _dimension(vectors: Floats) -> int:
    """Return how many columns of (row, dimension) leave hardly any false neighbours."""
    _, most = vectors.shape
    for dimension in range(2, most):
        lower = vectors[:, :dimension]
        distances, nearest = KDTree(lower).query(lower, k=[2])  # The nearest of all is the point.
        further = np.abs(vectors[:, dimension] - vectors[nearest[:, 0], dimension])
        usual = distances[:, 0] / np.sqrt(dimension)
        if np.mean(np.hypot(distances[:, 0], further) > FALSE_RATIO * usual) < FALSE_SHARE:
            return dimension
    return int(most)


def _cosines(effect: Embedding, causes: list[Embedding]) -> Floats:
    """Return, for each cause, the mean cosine of its velocity with the effect's, cross-mapped."""
    rows, dimension = effect.positions.shape
    split = int(LIBRARY_SHARE * rows)
    library, targets = np.split(effect.positions, [split])
    _, neighbours = KDTree(library).query(targets, NEIGHBOURS_PER_DIMENSION * dimension)

    def offsets(positions: Floats) -> Floats:
        return np.asarray(positions[neighbours] - positions[split:, None])

    # The velocity is written as a sum of the offsets to the neighbours. The map is linear, so the
    # same sum of a cause's offsets is the velocity's image.
    weights = effect.velocities[split:, None] @ np.linalg.pinv(offsets(effect.positions))
    cosines = []
    for cause in causes:
        pushed = (weights @ offsets(cause.positions)).squeeze(1)
        actual = cause.velocities[split:]
        sizes = np.linalg.norm(pushed, axis=1) * np.linalg.norm(actual, axis=1)
        cosines.append(np.mean(np.vecdot(pushed, actual) / (sizes + RIDGE)))
    return np.array(cosines)
