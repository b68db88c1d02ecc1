"""VAR-LiNGAM fits a linear model with non-Gaussian noise, through the package lingam."""

import lingam
import numpy as np
from numpy.typing import ArrayLike, NDArray

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    RIDGE,
    Floats,
    Found,
    as_series,
    autoregression,
    check_rows,
    independent_columns,
    past_and_present,
)

# These are the constants of Hyvärinen's (1998) approximation of entropy.
K_1 = 79.047
K_2 = 7.4129
GAMMA = 0.37457


@tuned_over({"lags": LAGS})
@with_checked_settings
def var_lingam(x: ArrayLike, lags: int = 3, threshold: float = 0.05) -> Found:
    """Orient the effects within a step by the non-Gaussian residuals of an autoregression.

    DirectLiNGAM on the residuals of the autoregression M gives the effects B within a step.
    `M[k] (I - B)` then gives those at lag k. Variables without noise of their own are left out of
    B. The lagged weights are not pruned, so that all edges are ranked.

    The autoregression is our own, since lingam's VARLiNGAM takes one series, and would regress
    across the ends of samples. This needs the extra `lingam`.

    Source: Hyvärinen et al. (2010).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        threshold: The absolute weight above which there is an edge.

    Returns:
        The absolute weights as `lagged` (lag, cause, effect), with B at lag 0, and the edges at
        any lag as `graph` (cause, effect). Causes are in rows.
    """
    weights, residuals, _ = autoregression(*past_and_present(as_series(x), lags))
    rows, variables = residuals.shape
    check_rows(rows, (lags + 1) * variables + 2)
    noisy = independent_columns(residuals)
    within_step = np.zeros((variables, variables))
    if len(noisy) > 1:
        model = DirectLiNGAM().fit(residuals[:, noisy])
        within_step[np.ix_(noisy, noisy)] = model.adjacency_matrix_.T  # It has effects in rows.
    between_steps = weights @ (np.eye(variables) - within_step)
    lagged = np.abs(np.concatenate([within_step[None], between_steps]))
    return {"lagged": lagged, "graph": lagged.max(axis=0) > threshold}


class DirectLiNGAM(lingam.DirectLiNGAM):  # type: ignore[misc]
    """This is lingam's search with each entropy computed once, so that all rows can be used."""

    def _search_causal_order(self, X: Floats, U: NDArray[np.int64]) -> int:
        """Return the variable among U that looks least like an effect of any other."""
        centred = (X[:, U] - X[:, U].mean(axis=0)).T
        scaled = centred / centred.std(axis=1, keepdims=True)
        correlations = scaled @ scaled.T / len(X)
        deviations = np.sqrt((1 - correlations**2).clip(min=RIDGE))

        values = np.ascontiguousarray(scaled, np.float32)
        entropies = np.empty_like(correlations)  # Each is that of a model (cause, effect).
        for cause, series in enumerate(values):
            residuals = values - np.outer(correlations[cause].astype(np.float32), series)
            residuals /= deviations[cause, :, None].astype(np.float32)
            entropies[cause] = _entropy(series) + _entropy(residuals)
        evidence_against = (entropies - entropies.T).clip(min=0)
        return int(U[np.square(evidence_against).sum(axis=1).argmin()])


def _entropy(values: NDArray[np.float32]) -> Floats:
    """Approximate the entropy of standardised values on the last axis, up to a constant."""
    sizes = np.abs(values)
    log_cosh = (sizes + np.log(1 + np.exp(-2 * sizes))).mean(axis=-1, dtype=float) - np.log(2)
    skew = (values * np.exp(-values * values / 2)).mean(axis=-1, dtype=float)
    return np.asarray(-K_1 * (log_cosh - GAMMA) ** 2 - K_2 * skew**2)
