"""Distances between two sets of windows (window, step, variable), with NaN in gaps."""

import numpy as np
from scipy.stats import ks_2samp
from sklearn.metrics.pairwise import euclidean_distances

from causalmint.assessment.comparison import Floats


def flatten(windows: Floats) -> Floats:
    """A row for each window. A gap takes the variable's mean in that window, or else zero."""
    seen = np.isfinite(windows)
    mean = np.nansum(windows, axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1)
    return np.where(seen, windows, mean).reshape(len(windows), -1)


def mmd(a: Floats, b: Floats) -> float:
    """The unbiased estimate of MMD^2 (Gretton et al., 2012), which can be just below zero.

    The kernel is exp(-d^2 / m), with m the median of d^2 over both sets together.
    """
    squared = euclidean_distances(flatten(np.concatenate([a, b])), squared=True)
    kernel = np.exp(-squared / np.median(squared))
    np.fill_diagonal(kernel, 0)
    m, n = len(a), len(b)
    within = kernel[:m, :m].sum() / (m * (m - 1)) + kernel[m:, m:].sum() / (n * (n - 1))
    return float(within - 2 * kernel[:m, m:].mean())


def lagged_correlation(series: Floats, lag: int) -> Floats:
    """(variable, variable): each variable against each `lag` steps later, where both are seen."""
    rows = np.ma.masked_invalid(series)
    rows = rows - rows.mean(axis=(0, 1))  # so that the sums below do not cancel
    parts = [p.reshape(-1, p.shape[2]) for p in (rows[:, : rows.shape[1] - lag], rows[:, lag:])]
    a, b = (part.filled(0) for part in parts)
    in_a, in_b = (1.0 - np.ma.getmaskarray(part) for part in parts)
    count, sum_a, sum_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
    spread = (count * ((a**2).T @ in_b) - sum_a**2) * (count * (in_a.T @ b**2) - sum_b**2)
    covariance = count * (a.T @ b) - sum_a * sum_b
    return np.asarray(covariance / np.sqrt(np.where(spread > 0, spread, np.nan))).clip(-1, 1)


def cross_correlation(a: Floats, b: Floats) -> float:
    """The mean difference in correlation between different variables, over a window's lags."""
    return float(np.nanmean(_correlation_gaps(a, b)[:, ~np.eye(a.shape[2], dtype=bool)]))


def autocorrelation(a: Floats, b: Floats) -> float:
    """The mean difference in autocorrelation, over a window's lags from 1."""
    return float(np.nanmean(np.diagonal(_correlation_gaps(a, b)[1:], axis1=1, axis2=2)))


def marginal(a: Floats, b: Floats) -> float:
    """The mean over variables of the Kolmogorov-Smirnov statistic."""
    columns = zip(a.reshape(-1, a.shape[2]).T, b.reshape(-1, b.shape[2]).T, strict=True)
    seen = ([column[np.isfinite(column)] for column in pair] for pair in columns)
    tests = [ks_2samp(x, y, method="asymp") for x, y in seen if len(x) and len(y)]
    return float(np.mean([test.statistic for test in tests]))


def _correlation_gaps(a: Floats, b: Floats) -> Floats:
    lags = range(a.shape[1])
    return np.abs([lagged_correlation(a, lag) - lagged_correlation(b, lag) for lag in lags])
