"""Partial correlations give the undirected graph of a Gaussian model, and time orients the lags."""

import numpy as np
from numpy.typing import ArrayLike

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.preparing import Found, as_series, check_rows, covariance, windows


@tuned_over({"lags": LAGS})
def partial_correlation(x: ArrayLike, lags: int = 3) -> Found:
    """Score an edge by the correlation of its ends, given everything else in a window of steps.

    With P for the inverse covariance of all variables at lags 0 to `lags`, the score of a cause c
    at some lag and an effect e at lag 0 is

        |P[c, e]| / √(P[c, c] P[e, e])

    An edge within a step is not oriented, and scores both ways. Two causes of one effect within a
    step look joined.

    Source: Dempster, "Covariance Selection" (1972).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags. With 0, the steps are taken as independent observations.

    Returns:
        The absolute partial correlations as `lagged` (lag, cause, effect), with causes in rows.
    """
    rows = windows(as_series(x), lags)
    count, steps, variables = rows.shape
    check_rows(count, steps * variables + 2)
    precision = np.linalg.inv(covariance(rows))
    precision = (precision + precision.T) / 2  # Both directions then tie exactly.
    scale = np.sqrt(precision.diagonal())
    correlations = np.abs(precision) / np.outer(scale, scale)
    np.fill_diagonal(correlations, 0)
    return {"lagged": correlations[:, :variables].reshape(steps, variables, variables)}
