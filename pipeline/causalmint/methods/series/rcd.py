"""RCD finds linear effects within a step despite hidden confounders, through the package lingam."""

import lingam
import numpy as np
from lingam.hsic import get_kernel_width
from numpy.typing import ArrayLike
from scipy.special import gammaincc

from causalmint.evaluation.method import tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    Floats,
    Found,
    as_series,
    at_most,
    check_rows,
    independent_columns,
    share_used,
    standardised,
)

KERNEL_TOLERANCE = 1e-3
"""A kernel matrix is approximated until its diagonal's mean error is below this."""
LARGEST_RANK = 30


@tuned_over({"rows": (500, 2000), "alpha": (0.01, 1e-6)})
@with_checked_settings
def rcd(x: ArrayLike, rows: int = 2000, alpha: float = 0.01, explanatory: int = 1) -> Found:
    """Find linear effects within a step, allowing for hidden confounders (RCD).

    It repeatedly regresses variables on their known ancestors, and tests the residuals for
    independence. Each step is taken as an independent observation, so it knows no lags. A pair that
    it calls confounded has no edge. Constants and copies are left out. This needs the extra
    `lingam`.

    The authors regress on up to two variables, which takes a time cubic in the variables. Their
    test of independence (HSIC) is computed here from kernel matrices of low rank.

    Source: Maeda and Shimizu (2020).

    Args:
        x: The series, as (sample, time, variable).
        rows: The most steps to use. They are evenly spaced.
        alpha: The significance level of the tests of independence. A lower one forgives more
            departure from a linear model.
        explanatory: The most explanatory variables in a regression.

    Returns:
        The absolute weights as `lagged` (lag, cause, effect) with lag 0 alone, those that are not
        zero as `graph` (cause, effect), and the share of steps `used`. Causes are in rows.
    """
    steps = np.concatenate(as_series(x))
    (chosen,) = standardised(at_most(steps, rows)[None])
    count, variables = chosen.shape
    check_rows(count, variables + 2)
    kept = independent_columns(chosen)
    weights = np.zeros((variables, variables))
    if len(kept) > 1:
        model = RCD(max_explanatory_num=explanatory, ind_alpha=alpha).fit(chosen[:, kept])
        # Its matrix has effects in rows, and NaN for confounded pairs.
        weights[np.ix_(kept, kept)] = np.nan_to_num(np.abs(model.adjacency_matrix_.T))
    return {"lagged": weights[None], "graph": weights > 0, **share_used(count, len(steps))}


class RCD(lingam.RCD):  # type: ignore[misc]
    """This is lingam's search, with a test whose time is linear in the rows."""

    def _is_independent(self, X: Floats, Y: Floats) -> bool:
        return bool(hsic_p_value(X.ravel(), Y.ravel()) > self._ind_alpha)


def hsic_p_value(first: Floats, second: Floats) -> float:
    """Test two variables for independence, by HSIC with a gamma distribution for its null.

    With F and G for centred factors of the two kernel matrices, the statistic is `|F Gᵀ|² / n`.

    Source: Gretton et al., "A Kernel Statistical Test of Independence" (2008).
    """
    rows = len(first)
    factors = [_kernel_factor(first), _kernel_factor(second)]
    statistic = np.square(factors[0] @ factors[1].T).sum() / rows
    covariances = [factor @ factor.T / rows for factor in factors]
    mean = np.prod([each.trace() for each in covariances])
    variance = 2 * np.prod([np.square(each).sum() for each in covariances])
    return float(gammaincc(mean**2 / variance, statistic * mean / variance))


def _kernel_factor(values: Floats) -> Floats:
    """Return the centred incomplete Cholesky factor (rank, row) of a Gaussian kernel matrix."""
    # lingam takes the width from the first 100 values, which must not all be equal.
    spread = values if np.ptp(values[:100]) > 0 else np.unique(values)
    width = get_kernel_width(spread[:, None])
    factor = np.zeros((LARGEST_RANK, len(values)))
    errors = np.ones(len(values))
    rank = 0
    while rank < LARGEST_RANK and errors.mean() > KERNEL_TOLERANCE:
        pivot = errors.argmax()
        column = np.exp(-np.square((values - values[pivot]) / width) / 2)
        factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(errors[pivot])
        errors -= factor[rank] ** 2
        rank += 1
    return np.asarray(factor[:rank] - factor[:rank].mean(axis=1, keepdims=True))
