"""These statistics give scores their bootstrap intervals, and correct their p-values.

A resample is a row of weights, so that every method is scored on the same resamples, and on all
of them at once. Along an axis `resample`, position 0 is always the data as they are.
"""

import numpy as np
from numpy.typing import NDArray

from causalmint.schema.scores import Score

RESAMPLES = 2000
DIGITS = 4

Floats = NDArray[np.float64]


def bootstrap_weights(units: int, stream: int = 0) -> Floats:
    """Return bootstrap weights (resample, unit), which count how often each unit is drawn.

    `stream` is the seed, so that two things can be resampled independently.
    """
    draws = np.random.default_rng(stream).multinomial(units, [1 / units] * units, RESAMPLES)
    return np.vstack([np.ones(units), draws])


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Average over the last axis, leaving out NaN. Where nothing is left, the mean is NaN."""
    known = ~np.isnan(values)
    total = (np.nan_to_num(values) * weights).sum(-1)
    with np.errstate(invalid="ignore"):
        return np.asarray(total / (known * weights).sum(-1))


def summarise(by_seed: Floats) -> Score:
    """Return the mean over the seeds of (seed, resample), with its 95% percentile interval."""
    mean = by_seed.mean(axis=0)
    estimate, resamples = mean[0], mean[1:]
    low, high = np.nanpercentile(resamples, [2.5, 97.5]).round(DIGITS).tolist()
    estimates = by_seed[:, 0].round(DIGITS).tolist() if len(by_seed) > 1 else None
    return Score(value=round(float(estimate), DIGITS), low=low, high=high, by_seed=estimates)


def ranking_metrics(
    scores: Floats, truth: NDArray[np.bool_], scored: NDArray[np.bool_], weights: Floats
) -> tuple[Floats, Floats]:
    """Return the AUROC and the average precision, each with the axis (resample).

    The AUROC is the probability that a positive outscores a negative, with a tie counting half.
    Tied scores share one threshold, and precision is never interpolated. Without both a positive
    and a negative, the results are NaN.

    Args:
        scores: An array (..., unit), in which a higher score is a likelier positive.
        truth: Which entries are positive, in the same shape.
        scored: Which entries count, in the same shape.
        weights: An array (resample, unit). Each entry has the weight of its unit.
    """
    units = truth.shape[-1]
    unit = np.broadcast_to(np.arange(units), truth.shape)
    positives = truth & scored
    negatives = ~truth & scored
    thresholds = np.unique(-scores[positives])

    def weight_above(chosen: NDArray[np.bool_], strictly: bool) -> Floats:
        """Return (threshold, resample), from the highest threshold. A last row is the total."""
        first = np.searchsorted(thresholds, -scores[chosen], "right" if strictly else "left")
        counts = np.zeros((len(thresholds) + 1, units))
        np.add.at(counts, (first, unit[chosen]), 1)
        return np.asarray(counts.cumsum(axis=0) @ weights.T)

    true_positives = weight_above(positives, strictly=False)
    false_positives = weight_above(negatives, strictly=False)
    untied_false_positives = weight_above(negatives, strictly=True)
    all_positives = true_positives[-1]
    all_negatives = false_positives[-1]
    defined = np.where(all_positives * all_negatives > 0, 1, np.nan)

    gained = np.diff(true_positives, axis=0, prepend=0)
    outscored = all_negatives - (false_positives + untied_false_positives) / 2
    auroc = (gained * outscored).sum(axis=0) / (all_positives * all_negatives * defined)
    predicted = np.maximum(true_positives + false_positives, 1e-300)
    precisions = (gained * true_positives / predicted).sum(axis=0)
    return auroc, precisions / (all_positives * defined)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Correct p-values for multiple testing (Holm, 1979).

    The i-th smallest of m is multiplied by m - i + 1, and is raised to any before it.
    """
    order = np.argsort(p_values)
    factors = np.arange(len(p_values), 0, -1)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * factors)
    return adjusted.clip(max=1)
