"""An ensemble averages the ranks that several methods give to each edge."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.granger import var_granger
from causalmint.methods.series.pairwise_granger import pairwise_granger
from causalmint.methods.series.partial_correlation import partial_correlation
from causalmint.methods.series.var_weights import var_weights

PANEL = (var_granger, pairwise_granger, var_weights, partial_correlation)
"""These are quick and need no extra, so the ensemble is the same in every install."""


@tuned_over({"lags": LAGS})
def mean_rank(x: ArrayLike, lags: int = 3) -> Found:
    """Score an edge by its mean rank under four linear methods (a Borda count).

    They are `var_granger`, `pairwise_granger`, `var_weights` and `partial_correlation`. Only the
    last looks within a step, so it alone ranks the edges at lag 0.

    Source: Marbach et al., "Wisdom of Crowds for Robust Gene Network Inference" (2012).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags of each method.

    Returns:
        The mean ranks as `scores` (cause, effect) and as `lagged` (lag, cause, effect), scaled so
        that the highest possible is 1. Causes are in rows.
    """
    series = as_series(x)
    answers = {method: method(series, lags) for method in PANEL}
    summary_ranks = []
    lagged_ranks = []
    for found in answers.values():
        lagged = np.asarray(found["lagged"])
        summary_ranks.append(_ranks(found.get("scores", lagged.max(axis=0))))
        lagged_ranks.append(_ranks(lagged[1:]))
    by_lag = _ranks(answers[partial_correlation]["lagged"])
    by_lag[1:] = np.mean(lagged_ranks, axis=0)
    np.fill_diagonal(by_lag[0], 0)
    return {"scores": np.mean(summary_ranks, axis=0), "lagged": by_lag}


def _ranks(scores: ArrayLike) -> Floats:
    """Rank all entries of an array together, up to 1. Equal scores share their mean rank."""
    return np.asarray(rankdata(scores).reshape(np.shape(scores)) / np.size(scores))
