"""How well scores rank the true edges, for many weightings of the effects at once.

Resampling as weights, so that every method is scored on the same resamples.
"""

import numpy as np
from numpy.typing import NDArray

from causalmint.schema.scores import Score

Floats = NDArray[np.float64]

RESAMPLES = 2000
DIGITS = 4


def resampled(units: int, stream: int = 0) -> Floats:
    """(resample, unit): how often each unit is drawn. Row 0 is the data as they are."""
    draws = np.random.default_rng(stream).multinomial(units, [1 / units] * units, RESAMPLES)
    return np.vstack([np.ones(units), draws])


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Over the last axis, leaving out NaN. Where nothing is left, it is NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray((np.nan_to_num(values) * weights).sum(-1) / (known * weights).sum(-1))


def summarise(by_seed: Floats) -> Score:
    """From (seed, resample): the mean over seeds, and its percentile interval."""
    mean = by_seed.mean(axis=0)
    low, high = np.nanpercentile(mean[1:], [2.5, 97.5]).round(DIGITS).tolist()
    each = by_seed[:, 0].round(DIGITS).tolist() if len(by_seed) > 1 else None
    return Score(value=round(float(mean[0]), DIGITS), low=low, high=high, by_seed=each)


def ranking_metrics(
    scores: Floats, truth: NDArray[np.bool_], scored: NDArray[np.bool_], weights: Floats
) -> tuple[Floats, Floats]:
    """AUROC and average precision for each row of `weights` (resample, effect).

    The arrays are (..., cause, effect). Tied scores share one threshold, and precision is never
    interpolated. Without both an edge and a non-edge, the result is NaN.
    """
    effect = np.broadcast_to(np.arange(truth.shape[-1]), truth.shape)
    thresholds = np.unique(-scores[truth & scored])

    def reaching(chosen: NDArray[np.bool_], strictly: bool) -> Floats:
        """(threshold, resample): the weight at or above each threshold, and last of all."""
        first = np.searchsorted(thresholds, -scores[chosen], "right" if strictly else "left")
        counts = np.zeros((len(thresholds) + 1, truth.shape[-1]))
        np.add.at(counts, (first, effect[chosen]), 1)
        return np.asarray(counts.cumsum(axis=0) @ weights.T)

    hits = reaching(truth & scored, False)
    misses, above = (reaching(~truth & scored, strictly) for strictly in (False, True))
    new = np.diff(hits, axis=0, prepend=0)
    both = np.where(hits[-1] * misses[-1] > 0, 1, np.nan)
    beaten = (new * (misses[-1] - (misses + above) / 2)).sum(axis=0)
    precision = (new * hits / np.maximum(hits + misses, 1e-300)).sum(axis=0)
    return beaten / (hits[-1] * misses[-1] * both), precision / (hits[-1] * both)


def holm(chances: np.ndarray) -> np.ndarray:
    """Holm (1979): p-values that allow for how many were computed."""
    order, adjusted = np.argsort(chances), np.empty(len(chances))
    adjusted[order] = np.maximum.accumulate(chances[order] * np.arange(len(chances), 0, -1))
    return adjusted.clip(max=1)
