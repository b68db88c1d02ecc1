"""Granger causality is tested in one vector autoregression on all variables."""

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    Floats,
    Found,
    as_series,
    autoregression,
    from_lag_zero,
    past_and_present,
)


@tuned_over({"lags": LAGS})
@with_checked_settings
def var_granger(x: ArrayLike, lags: int = 3, false_discoveries: float = 0.05) -> Found:
    """Test whether a cause's past helps to predict an effect, given the past of all the others.

    The model `x[t] = sum_k x[t - k] A[k] + noise` is fitted by least squares. An F-test then asks
    whether `A[k][cause, effect]` is zero at every lag k. No effect within a step is looked for.

    Source: Granger (1969).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        false_discoveries: The false discovery rate of `graph`, by Benjamini and Hochberg's rule.

    Returns:
        The F statistics as `scores` and the significant edges as `graph`, both (cause, effect)
        with causes in rows, and the absolute t statistics as `lagged` (lag, cause, effect).
    """
    weights, residuals, inverse_gram = autoregression(*past_and_present(as_series(x), lags))
    _, variables = residuals.shape
    degrees = len(residuals) - len(inverse_gram) - 1
    variance = np.square(residuals).sum(axis=0) / degrees + 1e-12

    # Up to that variance, a block (lag, lag) is the covariance of one cause's weights.
    blocks = np.einsum("acbc->cab", inverse_gram.reshape(lags, variables, lags, variables))
    by_cause = weights.swapaxes(0, 1)
    explained = (by_cause * np.linalg.solve(blocks, by_cause)).sum(axis=1)
    f_statistics = explained / lags / variance

    standard_errors = np.sqrt(inverse_gram.diagonal().reshape(lags, variables, 1) * variance)
    return {
        "scores": f_statistics,
        "graph": discoveries(f_statistics, lags, degrees, false_discoveries),
        "lagged": from_lag_zero(np.abs(weights) / standard_errors),
    }


def discoveries(
    f_statistics: Floats, lags: int, degrees: ArrayLike, rate: float
) -> NDArray[np.bool_]:
    """Return the F statistics that are significant at a false discovery rate, as a mask."""
    p_values = scipy.stats.f.sf(f_statistics, lags, degrees)
    adjusted = scipy.stats.false_discovery_control(p_values.ravel())
    return np.asarray(np.reshape(adjusted, p_values.shape) < rate)
