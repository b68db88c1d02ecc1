"""Granger causality is tested for each pair of variables, as if there were no others."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    Found,
    as_series,
    check_lags,
    check_rows,
    covariance,
    from_lag_zero,
    windows,
)
from causalmint.methods.series.granger import discoveries


@tuned_over({"lags": LAGS})
@with_checked_settings
def pairwise_granger(x: ArrayLike, lags: int = 3, false_discoveries: float = 0.05) -> Found:
    """Test whether a cause's past helps to predict an effect, given only the effect's own past.

    The effect is regressed on both pasts by least squares, and an F-test asks whether all of the
    cause's weights are zero. Indirect paths and common causes therefore look like edges.

    Source: Granger (1969).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        false_discoveries: The false discovery rate of `graph`, by Benjamini and Hochberg's rule.

    Returns:
        The F statistics as `scores` and the significant edges as `graph`, both (cause, effect)
        with causes in rows, and the absolute t statistics as `lagged` (lag, cause, effect).
    """
    series = as_series(x)
    check_lags(series, lags)
    rows = windows(series, lags)
    count, _, variables = rows.shape
    check_rows(count, 2 * lags + 2)
    moments = covariance(rows)
    past_columns = np.arange(variables, len(moments)).reshape(lags, variables).T

    f_statistics = np.empty((variables, variables))
    t_statistics = np.empty((lags, variables, variables))
    degrees = np.empty((variables, variables))
    for cause, effect in itertools.product(range(variables), repeat=2):
        pair = [cause] if cause == effect else [cause, effect]
        columns = past_columns[pair].ravel()
        inverse = np.linalg.inv(moments[np.ix_(columns, columns)])
        weights = np.linalg.solve(moments[np.ix_(columns, columns)], moments[columns, effect])
        unexplained = moments[effect, effect] - weights @ moments[columns, effect]
        degrees[cause, effect] = count - len(columns) - 1

        tested = weights[:lags]
        tested_covariance = inverse[:lags, :lags] * unexplained / degrees[cause, effect]
        f_statistics[cause, effect] = tested @ np.linalg.solve(tested_covariance, tested) / lags
        t_statistics[:, cause, effect] = tested / np.sqrt(tested_covariance.diagonal())
    return {
        "scores": f_statistics,
        "graph": discoveries(f_statistics, lags, degrees, false_discoveries),
        "lagged": from_lag_zero(np.abs(t_statistics)),
    }
