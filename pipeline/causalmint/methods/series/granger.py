"""Granger (1969), in one vector autoregression on all variables."""

import numpy as np
from scipy.stats import f, false_discovery_control

from causalmint.methods.preparing import Floats, autoregression, from_lag_zero, past_and_present


def var_granger(x: Floats, lags: int, false_discoveries: float = 0.05) -> dict[str, object]:
    """The F statistic of all of a cause's lags, and the t statistic of each."""
    n = x.shape[2]
    weights, errors, inverse = autoregression(*past_and_present(x, lags))
    freedom = len(errors) - len(inverse) - 1
    variance = np.square(errors).sum(axis=0) / freedom + 1e-12
    blocks = np.einsum("acbc->cab", inverse.reshape(lags, n, lags, n))
    by_cause = weights.swapaxes(0, 1)
    statistic = (by_cause * np.linalg.solve(blocks, by_cause)).sum(axis=1) / lags / variance
    chance = false_discovery_control(f.sf(statistic, lags, freedom), axis=None).reshape(n, n)
    each = np.abs(weights) / np.sqrt(inverse.diagonal().reshape(lags, n, 1) * variance)
    return {"scores": statistic, "graph": chance < false_discoveries, "lagged": from_lag_zero(each)}
