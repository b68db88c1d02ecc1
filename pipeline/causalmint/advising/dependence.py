"""This tests whether two variables depend on each other at all, whatever a method says of them.

A threshold that is tuned on twins knows only tables that have edges. Ranks, and scores that are
relative within a table, put some pair on top even in noise. So an edge is kept only if this test
also rejects the independence of its two ends.
"""

from collections.abc import Iterator

import numpy as np
from scipy.signal import fftconvolve, lfilter
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from causalmint.evaluation.statistics import Flags, Floats, holm
from causalmint.methods.preparing import filled, windows

LEVEL = 0.01
"""This bounds the probability that any pair of independent variables passes."""
MOST_LAGS = 8
STEPS_PER_LAG = 6
"""Short samples get fewer lags, so that most of their steps remain."""
SMOOTH = 0.02
"""A very smooth series has changes with under this share of its variance."""
SMOOTHING = 0.7
"""This is the weight of the last step in an exponential moving sum."""
UNCLIPPED = 0.9
ROUNDING = 1e-9


def dependent_pairs(x: Floats) -> Flags:
    """Say for which (cause, effect) independence is rejected at the family-wise `LEVEL`.

    `x` is (sample, time, variable), with NaN in gaps. The correction is Holm's. The result is
    symmetric, since the direction is the method's to find.
    """
    p_values = _p_values(x)
    either_way = 2 * np.minimum(p_values, p_values.T)
    pairs = np.triu_indices(len(p_values), 1)
    is_dependent = np.zeros(p_values.shape, dtype=bool)
    is_dependent[pairs] = holm(either_way[pairs]) < LEVEL
    return is_dependent | is_dependent.T


def _p_values(x: Floats) -> Floats:
    """Return p-values (cause, effect) for the independence of a cause and a later or equal step.

    What its own past leaves unexplained of each variable is correlated at every lag: once as it is,
    and once smoothed, for effects that are spread over several steps. The smallest p-value is
    multiplied by the number of those tests. A dependence that leaves the ranks uncorrelated, such
    as y = x², is not seen.
    """
    _, steps, _ = x.shape
    lags = int(np.clip(steps // STEPS_PER_LAG, 1, MOST_LAGS))
    residuals = _own_residuals(x, lags)
    smoothed = lfilter([1], [1, -SMOOTHING], residuals, axis=1)
    z = [each for series in (residuals, smoothed) for each in _z_by_lag(_clipped(series), lags)]
    return np.asarray(np.minimum(2 * ndtr(-np.abs(z).max(axis=0)) * len(z), 1))


def _z_by_lag(residuals: Floats, lags: int) -> Iterator[Floats]:
    """Yield a statistic (cause, effect) for each lag k from 0.

    With u and v for two variables, it is

        z = sum_t u[t - k] v[t] / sqrt(max(sum_t u[t - k]² v[t]², V)).

    The first variance holds for rare events, and where both series are calm or wild together. V is
    Bartlett's, and holds where memory or a cycle is left in both.
    """
    _, length, variables = residuals.shape
    bartlett = _bartlett_variance(residuals.reshape(-1, variables))
    for lag in range(lags + 1):
        earlier = residuals[:, : length - lag].reshape(-1, variables)
        later = residuals[:, lag:].reshape(-1, variables)
        variance = np.maximum(np.square(earlier).T @ np.square(later), bartlett)
        yield earlier.T @ later / np.sqrt(variance + ROUNDING)


def _own_residuals(x: Floats, lags: int) -> Floats:
    """Return the residuals (sample, time, variable) of each variable's own autoregression.

    A gap's residual is 0, and the length of the gap before a value is one more regressor. So gaps
    that variables share are no evidence.
    """
    samples, steps, variables = x.shape
    is_measured = np.isfinite(x)
    time = np.arange(steps)[:, None]
    gap_lengths = time - np.maximum.accumulate(np.where(is_measured, time, 0), axis=1)
    gap_before = gap_lengths[:, lags - 1 : -1].reshape(-1, variables)
    scores = _stationary_scores(x)
    has_value = is_measured[:, lags:].reshape(-1, variables)
    residuals = np.zeros(has_value.shape)
    for variable, is_used in enumerate(has_value.T):
        present, *past = windows(scores[..., [variable]], lags)[is_used, :, 0].T
        gap = gap_before[is_used, variable]
        design = np.column_stack([np.ones(len(gap)), gap > 0, np.log1p(gap), *past])
        weights, *_ = np.linalg.lstsq(design, present)
        residuals[is_used, variable] = present - design @ weights
    return residuals.reshape(samples, -1, variables)


def _stationary_scores(x: Floats) -> Floats:
    """Return normal scores without gaps: of each variable or, if it is very smooth, of its changes.

    Any two series that keep rising have the same ranks, so their own scores would look dependent.
    """
    scores = _normal_scores(x)
    is_smooth = np.diff(scores, axis=1).var(axis=(0, 1)) < SMOOTH * scores.var(axis=(0, 1))
    changes = x - np.roll(filled(x), 1, axis=1)
    changes[:, 0] = np.nan
    return np.where(is_smooth, _normal_scores(changes), scores)


def _normal_scores(x: Floats) -> Floats:
    *_, variables = x.shape
    ranks = rankdata(x.reshape(-1, variables), axis=0, nan_policy="omit").reshape(x.shape)
    return filled(ndtri(ranks / (np.isfinite(x).sum(axis=(0, 1)) + 1)))


def _clipped(residuals: Floats) -> Floats:
    """Clip the largest residuals, so that a few bursts do not hide the rest, and centre them again.

    The bound is at least half a standard deviation, or nothing would be left of rare events.
    """
    rows = (0, 1)
    bound = np.quantile(np.abs(residuals), UNCLIPPED, axis=rows)
    bound = np.maximum(bound, residuals.std(axis=rows) / 2)
    clipped = residuals.clip(-bound, bound)
    has_value = residuals != 0
    mean = clipped.sum(axis=rows) / has_value.sum(axis=rows).clip(min=1)
    return np.asarray(clipped - has_value * mean)


def _bartlett_variance(rows: Floats) -> Floats:
    """Return the variance of sum_t u[t] v[t] for each pair of independent columns (time, variable).

    It is sum_k (n - |k|) g_u(k) g_v(k) over all lags k, where g is an unbiased autocovariance.
    """
    count = len(rows)
    products = fftconvolve(rows, rows[::-1], axes=0)
    terms = count - np.abs(np.arange(1 - count, count))
    return np.asarray(products.T @ (products / terms[:, None]))
