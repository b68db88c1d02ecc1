"""DYNOTEARS learns a sparse linear model whose effects within a step have no cycle."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm
from scipy.optimize import Bounds, minimize

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import (
    Floats,
    Found,
    as_series,
    autoregression,
    past_and_present,
)

CYCLICITY_TOLERANCE = 1e-8
LARGEST_RHO = 1e12


@tuned_over({"lags": LAGS})
@with_checked_settings
def dynotears(x: ArrayLike, lags: int = 3, iterations: int = 200, threshold: float = 0.05) -> Found:
    """Fit a structural vector autoregression by the lasso, under a smooth acyclicity constraint.

    With X for the present of d variables in n rows and Y for their past, an augmented Lagrangian
    finds the weights W within a step and A between steps:

        minimise    |X - X W - Y A|² / 2n + penalty (|W|₁ + |A|₁)
        subject to  h(W) = tr exp(W ∘ W) - d = 0

    The authors tune a constant penalty. Ours is the lasso's universal one, from the residuals of a
    plain autoregression, and so falls as the rows grow. The data are standardised, so variances
    cannot orient an edge within a step.

    Source: Pamfil et al., "DYNOTEARS: Structure Learning from Time-Series Data" (2020).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        iterations: The most steps of L-BFGS-B in each round of the augmented Lagrangian.
        threshold: The absolute weight above which there is an edge.

    Returns:
        The absolute weights as `lagged` (lag, cause, effect), with W at lag 0, and the edges at
        any lag as `graph` (cause, effect). Causes are in rows.
    """
    past, present = past_and_present(as_series(x), lags)
    rows, variables = present.shape
    design = np.hstack([present, past.reshape(rows, -1)])
    gram = design.T @ design / rows
    _, residuals, _ = autoregression(past, present)
    penalty = residuals.std() * np.sqrt(2 * np.log(len(gram)) / rows)
    identity = np.eye(len(gram), variables)

    def weights_from(parts: Floats) -> Floats:
        """Return W above A. Writing them as a difference of two parts makes the penalty smooth."""
        positive, negative = parts.reshape(2, -1, variables)
        return np.asarray(positive - negative)

    def objective(parts: Floats, rho: float, multiplier: float) -> tuple[float, Floats]:
        weights = weights_from(parts)
        gradient = gram @ (weights - identity)
        h, h_gradient = _cyclicity(weights[:variables])
        squared_error = np.vdot(weights - identity, gradient) / 2
        loss = squared_error + (rho * h / 2 + multiplier) * h + penalty * parts.sum()
        gradient[:variables] += (rho * h + multiplier) * h_gradient
        return float(loss), np.ravel([gradient, -gradient]) + penalty

    upper = np.where(identity, 0, np.inf)  # Nothing causes itself within a step.
    bounds = Bounds(0, np.tile(upper.ravel(), 2))
    options = {"jac": True, "bounds": bounds, "options": {"maxiter": iterations}}
    parts = np.zeros(2 * identity.size)
    rho = 1.0
    multiplier = 0.0
    h = np.inf
    while h > CYCLICITY_TOLERANCE and rho < LARGEST_RHO:
        parts = minimize(objective, parts, (rho, multiplier), "L-BFGS-B", **options).x
        previous_h = h
        h, _ = _cyclicity(weights_from(parts)[:variables])
        multiplier += rho * h
        if h > previous_h / 4:
            rho *= 10
    lagged = np.abs(weights_from(parts)).reshape(-1, variables, variables)
    return {"lagged": lagged, "graph": lagged.max(axis=0) > threshold}


def _cyclicity(weights: Floats) -> tuple[float, Floats]:
    """Return h(W), which is zero exactly if W has no cycle, and its gradient."""
    paths = expm(weights * weights)
    return float(paths.trace() - len(weights)), 2 * paths.T * weights
