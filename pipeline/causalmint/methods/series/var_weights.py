"""A vector autoregression is read as a graph by the sizes of its weights."""

import numpy as np
from numpy.typing import ArrayLike

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.preparing import (
    Found,
    as_series,
    autoregression,
    from_lag_zero,
    past_and_present,
)


@tuned_over({"lags": LAGS})
def var_weights(x: ArrayLike, lags: int = 3) -> Found:
    """Score an edge by its absolute weight in a vector autoregression.

    The model `x[t] = sum_k x[t - k] A[k] + noise` is that of `var_granger`. The data are
    standardised, so that units do not count. The weights' standard errors are ignored, so causes
    that are nearly collinear get large scores by chance.

    Source: Sims, "Macroeconomics and Reality" (1980).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.

    Returns:
        The absolute weights as `lagged` (lag, cause, effect), and the largest over the lags as
        `scores` (cause, effect). Causes are in rows.
    """
    weights, _, _ = autoregression(*past_and_present(as_series(x), lags))
    sizes = np.abs(weights)
    return {"scores": sizes.max(axis=0), "lagged": from_lag_zero(sizes)}
