"""These methods fit linear models with non-Gaussian noise, through the package lingam.

Its matrices have effects in rows, so they are transposed here.
"""

import lingam
import numpy as np

from causalmint.methods.preparing import (
    DETERMINISTIC,
    Floats,
    at_most,
    autoregression,
    past_and_present,
    standardised,
)


def var_lingam(
    x: Floats, lags: int, most_lags: int = 3, steps: int = 1000, threshold: float = 0.05
) -> dict[str, object]:
    """Orient the effects within a step by the non-Gaussian residuals of an autoregression.

    DirectLiNGAM on the residuals of the autoregression M gives the effects B within a step.
    `M[k] (I - B)` then gives those at lag k. Variables without noise are left out of B.

    The autoregression is our own, since lingam's VARLiNGAM takes one series, and would regress
    across the ends of samples. This needs the extra `lingam`.

    Source: Hyvärinen et al. (2010).

    Args:
        x: The series, as (sample, time, variable).
        lags: The longest lag that the data may have.
        most_lags: The longest lag that is fitted.
        steps: The most residuals that DirectLiNGAM gets. They are evenly spaced.
        threshold: The absolute weight above which there is an edge.

    Returns:
        The absolute weights as `lagged` (lag, cause, effect), with B at lag 0, and the edges at
        any lag as `graph` (cause, effect). Causes are in rows.
    """
    _, _, variables = x.shape
    weights, residuals, _ = autoregression(*past_and_present(x, min(lags, most_lags)))
    noisy = np.flatnonzero(residuals.std(axis=0) > DETERMINISTIC)
    within_step = np.zeros((variables, variables))
    if len(noisy) > 1:
        model = lingam.DirectLiNGAM().fit(at_most(residuals, steps)[:, noisy])
        within_step[np.ix_(noisy, noisy)] = model.adjacency_matrix_.T
    between_steps = weights @ (np.eye(variables) - within_step)
    lagged = np.abs(np.concatenate([within_step[None], between_steps]))
    return {"lagged": lagged, "graph": lagged.max(axis=0) > threshold}


def rcd(
    x: Floats, steps: int = 1000, values: int = 12_000, explanatory: int = 1
) -> dict[str, object]:
    """Find linear effects within a step, allowing for hidden confounders (RCD).

    It repeatedly regresses variables on their known ancestors, and tests the residuals for
    independence. Each step is taken as an independent observation, so it knows no lags. A pair that
    it calls confounded has no edge. This needs the extra `lingam`.

    Source: Maeda and Shimizu (2020).

    Args:
        x: The series, as (sample, time, variable).
        steps: The most steps to use. They are evenly spaced.
        values: A cap on steps times variables, since the time grows with its square.
        explanatory: The most explanatory variables in a regression.

    Returns:
        The absolute weights as `scores`, and those that are not zero as `graph`. Both are
        (cause, effect), with causes in rows.
    """
    _, _, variables = x.shape
    rows = at_most(np.concatenate(standardised(x)), min(steps, values // variables))
    model = lingam.RCD(max_explanatory_num=explanatory).fit(rows)
    scores = np.nan_to_num(np.abs(model.adjacency_matrix_.T))
    return {"scores": scores, "graph": scores > 0}
