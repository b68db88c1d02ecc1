"""These statistics give scores their confidence intervals, and compare two scores.

Standard errors come from a jackknife over independent units, such as systems. A replicate is a row
of weights, so that every method is scored on the same replicates, and on all of them at once. Along
an axis `replicate`, position 0 is always the data as they are.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from causalmint.schema.scores import Score

DIGITS = 4
ROUNDING = 1e-20
"""A variance below this is only that of rounding errors."""
MOST_GROUPS = 200
"""With more units than this, the jackknife leaves out a group of them at a time."""
LEVEL = 0.975
"""This quantile ends a two-sided 95% interval."""

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Estimate:
    """An estimate is of a proportion, such as an accuracy or an AUROC."""

    replicates: Floats
    """Its values (seed, replicate). They are NaN where it is not defined."""
    units: int
    """How many independent units it rests on. With fewer than two it has no interval."""
    trials: float
    """How many yes-or-no outcomes it rests on, such as edges."""

    @property
    def value(self) -> float:
        """The mean over the seeds, for the data as they are."""
        return float(self.mean_replicates[0])

    @property
    def mean_replicates(self) -> Floats:
        """The mean over the seeds, by replicate."""
        by_replicate = self.replicates.T
        return weighted_mean(by_replicate, np.ones(by_replicate.shape))

    @property
    def degrees(self) -> int:
        """The degrees of freedom of its standard error."""
        _, replicates = self.replicates.shape
        return min(self.units, replicates - 1) - 1

    @property
    def most_trials(self) -> float:
        """The largest effective sample size that it is allowed.

        A few units that happen to agree do not show that the next one would, however many edges
        each has. The bound of their number squared is ours, and benchmarks/intervals.py tests it.
        """
        return min(self.trials, self.units**2)


def jackknife_weights(units: int, most_groups: int = MOST_GROUPS) -> Floats:
    """Return weights (replicate, unit). Each replicate but the first leaves out one group."""
    groups = min(units, most_groups)
    is_kept = np.arange(units) % groups != np.arange(groups)[:, None]
    return np.vstack([np.ones(units), is_kept])


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Average over the last axis, leaving out NaN. Where nothing is left, the mean is NaN."""
    known = ~np.isnan(values)
    total = (np.nan_to_num(values) * weights).sum(-1)
    with np.errstate(invalid="ignore"):
        return np.asarray(total / (known * weights).sum(-1))


def jackknife_variance(replicates: Floats) -> float:
    """Return (g - 1) times the variance of the g replicates that leave something out."""
    left_out = replicates[1:]
    defined = left_out[~np.isnan(left_out)]
    return float(defined.var() * (len(defined) - 1)) if len(defined) else 0.0


def summarise(estimate: Estimate, scale: float = 1) -> Score:
    """Return an estimate with its 95% interval, both multiplied by `scale`."""

    def shown(proportion: float) -> float:
        return round(float(proportion * scale), DIGITS)

    low = high = None
    if estimate.degrees > 0:
        low, high = map(shown, confidence_interval(estimate))
    by_seed = estimate.replicates[:, 0]
    has_seeds = len(by_seed) > 1 and not np.isnan(by_seed).any()
    return Score(
        value=shown(estimate.value),
        low=low,
        high=high,
        by_seed=list(map(shown, by_seed)) if has_seeds else None,
    )


def confidence_interval(estimate: Estimate) -> tuple[float, float]:
    """Return the 95% interval of Agresti and Coull (1998) for a proportion p in clustered data.

    With z and t for the normal and Student quantiles, the effective sample size is

        n = p (1 - p) / variance * (z / t)²

    as in Korn and Graubard (1998). The interval is the usual one, after z² trials have been added
    of which half succeed. Since n is bounded, it has some width even where all units score alike.
    """
    proportion = estimate.value
    variance = jackknife_variance(estimate.mean_replicates)
    z = float(scipy.special.ndtri(LEVEL))
    size = estimate.most_trials
    if variance > ROUNDING and 0 < proportion < 1:
        t = float(scipy.special.stdtrit(estimate.degrees, LEVEL))
        size = min(size, proportion * (1 - proportion) / variance * (z / t) ** 2)
    centre = (proportion * size + z**2 / 2) / (size + z**2)
    half_width = z * math.sqrt(centre * (1 - centre) / (size + z**2))
    return max(centre - half_width, 0), min(centre + half_width, 1)


def paired_p_value(first: Estimate, second: Estimate) -> float:
    """Test whether two estimates differ, by a two-sided t-test with the jackknife's standard error.

    Both must come from the same replicates. The standard error is at least what one trial can
    change, so that a difference is not significant merely because a few units agree on it.
    """
    if first.degrees < 1:
        return 1.0
    differences = first.mean_replicates - second.mean_replicates
    error = max(math.sqrt(jackknife_variance(differences)), 1 / first.most_trials)
    return float(2 * scipy.special.stdtr(first.degrees, -abs(differences[0]) / error))


def ranking_metrics(scores: Floats, truth: Flags, weights: Floats) -> tuple[Floats, Floats]:
    """Return the AUROC and the average precision, each with the axis (replicate).

    The AUROC is the probability that a positive outscores a negative, with a tie counting half.
    Tied scores share one threshold, and precision is never interpolated. Without both a positive
    and a negative, the results are NaN.

    Args:
        scores: An array (case), in which a higher score is a likelier positive.
        truth: Which cases are positive.
        weights: An array (replicate, case).
    """
    order = np.argsort(-scores)
    is_last_of_tie = np.append(np.diff(scores[order]) != 0, True)
    true_positives = (weights * truth)[:, order].cumsum(axis=1)[:, is_last_of_tie]
    false_positives = (weights * ~truth)[:, order].cumsum(axis=1)[:, is_last_of_tie]
    positives = true_positives[:, -1]
    negatives = false_positives[:, -1]
    defined = np.where(positives * negatives > 0, 1, np.nan)

    gained = np.diff(true_positives, prepend=0)
    tied = np.diff(false_positives, prepend=0)
    outscored = negatives[:, None] - false_positives + tied / 2
    auroc = (gained * outscored).sum(axis=1) / (positives * negatives * defined)
    predicted = np.maximum(true_positives + false_positives, 1e-300)
    precisions = (gained * true_positives / predicted).sum(axis=1)
    return auroc, precisions / (positives * defined)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Correct p-values for multiple testing (Holm, 1979).

    The i-th smallest of m is multiplied by m - i + 1, and is raised to any before it.
    """
    order = np.argsort(p_values)
    factors = np.arange(len(p_values), 0, -1)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * factors)
    return adjusted.clip(max=1)
