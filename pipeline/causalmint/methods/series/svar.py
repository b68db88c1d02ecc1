"""A structural vector autoregression also says how the variables act within a step."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from causalmint.errors import CausalmintError
from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.preparing import (
    DETERMINISTIC,
    Floats,
    Found,
    as_series,
    autoregression,
    covariance,
    past_and_present,
)


@tuned_over({"lags": LAGS})
def svar(x: ArrayLike, lags: int = 3, order: Sequence[int] | None = None) -> Found:
    """Fit a vector autoregression, and then a structural matrix that makes its errors independent.

    With M for the autoregression's weights and B for the effects within a step, the errors times
    `I - B` are uncorrelated, and the structural weights at lag k are `M[k] (I - B)`.

    The errors do not identify B. Given a causal `order`, it is the recursive one, by Cholesky's
    factor. Without one, it comes from the symmetric square root of the errors' correlations, which
    favours no variable and leaves those edges unoriented. The CausalTime paper does not say which
    restrictions it used. With none, and B left out, this would be `var_weights`.

    Source: Sims, "Macroeconomics and Reality" (1980).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        order: The positions of all variables, with causes before their effects within a step.

    Returns:
        The absolute structural weights as `lagged` (lag, cause, effect), with B at lag 0. Without
        an order, B has the geometric mean of both ways. Causes are in rows.
    """
    weights, residuals, _ = autoregression(*past_and_present(as_series(x), lags))
    errors = covariance(residuals, ridge=DETERMINISTIC**2)
    whitening = _symmetric_whitening(errors) if order is None else _recursive(errors, order)
    structural = whitening / whitening.diagonal()  # This is I - B.
    within_step = np.eye(len(structural)) - structural
    if order is None:
        # Each way differs only by the errors' sizes, by which a slow effect would seem the cause.
        within_step = np.sqrt(np.abs(within_step * within_step.T))
    return {"lagged": np.abs(np.concatenate([within_step[None], weights @ structural]))}


def _symmetric_whitening(errors: Floats) -> Floats:
    """Return (error, shock): what makes the errors' shocks, by the root of their correlations."""
    deviations = np.sqrt(errors.diagonal())
    variances, directions = np.linalg.eigh(errors / np.outer(deviations, deviations))
    inverse_root = directions / np.sqrt(variances) @ directions.T
    return np.asarray(inverse_root / deviations[:, None])


def _recursive(errors: Floats, order: Sequence[int]) -> Floats:
    """Return (error, shock), where each shock is made of its own error and the earlier ones."""
    positions = np.atleast_1d(np.asarray(order))
    if positions.dtype.kind not in "iu" or sorted(positions) != list(range(len(errors))):
        raise CausalmintError(
            f"order should have each of the positions 0 to {len(errors) - 1} once, not {order!r}."
        )
    in_order = np.ix_(order, order)
    whitening = np.empty_like(errors)
    whitening[in_order] = np.triu(np.linalg.inv(np.linalg.cholesky(errors[in_order])).T)
    return whitening
