"""How much of the dependence between a source's variables lies within a step is measured here.

Geweke (1982, "Measurement of linear dependence and feedback between multiple time series") splits
the dependence in a vector autoregression into a lagged and an instantaneous part:

    lagged = sum over variables of log(variance given its own past / variance given every past),
    instantaneous = -log det(correlation of the innovations).

The instantaneous part cannot tell an edge from a hidden common cause, nor give an edge's direction.
"""

import numpy as np
import xarray as xr
from scipy.special import ndtri

from causalmint.generators.causaltime.core.clocks import clock_values
from causalmint.generators.causaltime.draft_rows import Floats, Rows, regress
from causalmint.generators.causaltime.source import clock_times

P_VALUE = 0.005
"""This is shared among all pairs of variables."""
WEAKEST_CORRELATION = 0.1
"""Innovations that correlate less than this count as independent, however long the source."""
MOST_ROWS = 5000
MOST_REGRESSORS = 128
ROWS_PER_REGRESSOR = 10
FEWEST_DEGREES = 20
HARMONICS = 3


def instantaneous_share(real: xr.Dataset, lags: int, periods: list[float]) -> float:
    """Return the instantaneous share of the dependence, or 0 if no innovations correlate.

    The clocks of these `periods` are common causes that the model has, and so are taken out first.
    """
    rows = Rows.of(real["x"].values, MOST_ROWS)
    count = real.sizes["variable"]
    scores = np.column_stack([rows.normal_scores(column) for column in range(count)])
    filled = np.column_stack([rows.filled(each) for each in scores.T])
    past = np.stack([np.roll(filled, lag, axis=0) for lag in range(1, lags + 1)], axis=1)
    times = clock_times(real)[rows.episode, rows.elapsed]
    harmonics = [period / number for period in periods for number in range(1, HARMONICS + 1)]
    given = np.column_stack([np.ones(len(scores)), clock_values(harmonics, times).numpy()])

    innovations = np.zeros_like(scores)
    lagged = 0.0
    regressors = 0
    for column in range(count):
        is_target = np.isfinite(scores[:, column]) & (rows.elapsed >= lags)
        target = scores[is_target, column]
        affordable = min(MOST_REGRESSORS, len(target) // ROWS_PER_REGRESSOR) // count
        own = np.hstack([given[is_target], past[is_target, :, column]])
        others = np.delete(past[is_target, : max(affordable, 1)], column, axis=2)
        every = np.hstack([own, *others.transpose(1, 0, 2)])
        if len(target) - every.shape[1] < FEWEST_DEGREES:
            continue
        _, own_variance = regress(target, own)
        residuals, variance = regress(target, every)
        if variance > 1e-6:  # What the past determines has no innovations.
            innovations[is_target, column] = residuals
            lagged += np.log(own_variance / variance)
            regressors = max(regressors, every.shape[1])

    innovations = innovations[np.ix_(innovations.any(axis=1), innovations.any(axis=0))]
    steps, count = innovations.shape
    if count < 2:
        return 0.0
    innovations /= np.linalg.norm(innovations, axis=0)
    degrees = max(steps - regressors, FEWEST_DEGREES)
    if not _any_correlate(innovations, degrees):
        return 0.0
    # The floor keeps a pair of copies from outweighing all else.
    eigenvalues = np.linalg.eigvalsh(innovations.T @ innovations).clip(min=0.01)
    by_chance = count * (count - 1) / 2 / degrees
    instantaneous = max(-np.log(eigenvalues).sum() - by_chance, WEAKEST_CORRELATION**2)
    return float(instantaneous / (instantaneous + max(lagged, 0)))


def _any_correlate(innovations: Floats, degrees: int) -> bool:
    """Say whether any two columns of unit length correlate beyond chance, and enough to matter.

    The standard error is White's, since variables that are volatile together need not correlate.
    """
    steps, count = innovations.shape
    pairs = np.triu_indices(count, k=1)
    correlations = np.abs(innovations.T @ innovations)[pairs]
    squares = innovations**2
    standard_errors = np.sqrt((squares.T @ squares)[pairs] * steps / degrees)
    critical = -ndtri(P_VALUE / (2 * len(correlations)))
    return bool((correlations > np.maximum(critical * standard_errors, WEAKEST_CORRELATION)).any())
