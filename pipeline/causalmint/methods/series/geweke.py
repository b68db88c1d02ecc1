"""Geweke's measure of linear feedback counts a cause's present as well as its past."""

import numpy as np
from numpy.typing import ArrayLike

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.preparing import (
    Found,
    as_series,
    check_lags,
    check_rows,
    covariance,
    windows,
)


@tuned_over({"lags": LAGS})
def geweke(x: ArrayLike, lags: int = 3) -> Found:
    """Score an edge by what a cause's past and present add to the effect's own past.

    With s² for the residual variance of a linear regression of the effect, the score is

        log s²(own past) - log s²(own past, the cause's past, the cause's present)

    This is the sum of Geweke's feedback from cause to effect and his instantaneous feedback. The
    second term is the same both ways, so only the first orients an edge. Each pair is taken alone,
    so indirect paths and common causes look like edges.

    Source: Geweke, "Measurement of Linear Dependence and Feedback Between Multiple Time Series"
    (1982).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.

    Returns:
        The feedback as `scores` (cause, effect), with causes in rows. The diagonal has what a
        variable's own past explains, in the same units.
    """
    series = as_series(x)
    check_lags(series, lags)
    rows = windows(series, lags)
    count, steps, variables = rows.shape
    check_rows(count, 2 * steps + 1)
    moments = covariance(rows)
    columns = np.arange(len(moments)).reshape(steps, variables).T

    scores = np.zeros((variables, variables))
    for effect in range(variables):
        own_past = columns[effect, 1:]
        weights = np.linalg.solve(moments[np.ix_(own_past, own_past)], moments[own_past])
        remaining = moments - moments[:, own_past] @ weights
        unexplained = remaining[effect, effect]
        scores[effect, effect] = np.log(moments[effect, effect] / unexplained)

        causes = np.delete(np.arange(variables), effect)
        blocks = columns[causes]
        among_lags = remaining[blocks[:, :, None], blocks[:, None, :]]
        with_effect = remaining[blocks, effect][..., None]
        explained = (with_effect * np.linalg.solve(among_lags, with_effect)).sum(axis=(1, 2))
        scores[causes, effect] = -np.log1p(-explained / unexplained)
    return {"scores": scores}
