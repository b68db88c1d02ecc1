"""Pamfil et al., "DYNOTEARS: Structure Learning from Time-Series Data" (2020)."""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import Bounds, minimize

from causalmint.methods.preparing import Floats, autoregression, past_and_present

MOST_CYCLIC, STIFFEST = 1e-8, 1e12


def dynotears(
    x: Floats, lags: int, most_lags: int = 3, iterations: int = 200, threshold: float = 0.05
) -> dict[str, object]:
    """With X the present and Y the past, by an augmented Lagrangian:

        minimise |X - X W - Y A|^2 / 2n + penalty * (|W|_1 + |A|_1),  where tr exp(W * W) = d

    The penalty is the lasso's universal one, from the errors of a plain autoregression.
    """
    past, present = past_and_present(x, min(lags, most_lags))
    rows, d = present.shape
    design = np.hstack([present, past.reshape(rows, -1)])
    gram = design.T @ design / rows
    penalty = autoregression(past, present)[1].std() * np.sqrt(2 * np.log(len(gram)) / rows)
    identity = np.eye(len(gram), d)

    def weights(parts: Floats) -> Floats:
        """They are a positive less a negative part, which makes the penalty smooth."""
        return np.asarray(np.subtract(*parts.reshape(2, -1, d)))

    def cyclicity(within: Floats) -> tuple[float, Floats]:
        paths = expm(within * within)
        return float(paths.trace() - d), 2 * paths.T * within

    def objective(parts: Floats, stiffness: float, multiplier: float) -> tuple[float, Floats]:
        both = weights(parts)
        slope = gram @ (both - identity)
        h, towards = cyclicity(both[:d])
        value = np.vdot(both - identity, slope) / 2 + (stiffness * h / 2 + multiplier) * h
        slope[:d] += (stiffness * h + multiplier) * towards
        return float(value + penalty * parts.sum()), np.ravel([slope, -slope]) + penalty

    bounds = Bounds(0, np.tile(np.where(identity, 0, np.inf).ravel(), 2))
    parts, stiffness, multiplier, h = np.zeros(2 * identity.size), 1.0, 0.0, np.inf
    while h > MOST_CYCLIC and stiffness < STIFFEST:
        options = {"jac": True, "bounds": bounds, "options": {"maxiter": iterations}}
        parts = minimize(objective, parts, (stiffness, multiplier), "L-BFGS-B", **options).x
        before, h = h, cyclicity(weights(parts)[:d])[0]
        multiplier += stiffness * h
        stiffness *= 10 if h > before / 4 else 1
    lagged = np.abs(weights(parts)).reshape(-1, d, d)
    return {"lagged": lagged, "graph": lagged.max(axis=0) > threshold}
