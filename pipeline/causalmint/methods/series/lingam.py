"""Linear models with non-Gaussian noise, through lingam, whose matrices are effect first."""

import lingam
import numpy as np

from causalmint.methods.preparing import (
    DETERMINED,
    Floats,
    at_most,
    autoregression,
    past_and_present,
    standardised,
)


def var_lingam(
    x: Floats, lags: int, most_lags: int = 3, steps: int = 1000, threshold: float = 0.05
) -> dict[str, object]:
    """Hyvärinen et al. (2010): DirectLiNGAM on the errors of an autoregression M gives the effects
    B within a step, and M (I - B) those between steps.

    lingam's own VARLiNGAM takes one series, and would regress across the ends of samples.
    """
    weights, errors, _ = autoregression(*past_and_present(x, min(lags, most_lags)))
    noisy = np.flatnonzero(errors.std(axis=0) > DETERMINED)
    within = np.zeros(weights.shape[1:])
    if len(noisy) > 1:
        model = lingam.DirectLiNGAM().fit(at_most(errors, steps)[:, noisy])
        within[np.ix_(noisy, noisy)] = model.adjacency_matrix_.T
    lagged = np.abs(np.concatenate([within[None], weights @ (np.eye(len(within)) - within)]))
    return {"lagged": lagged, "graph": lagged.max(axis=0) > threshold}


def rcd(
    x: Floats, steps: int = 1000, values: int = 12_000, explanatory: int = 1
) -> dict[str, object]:
    """Maeda and Shimizu (2020), on single steps: it knows no lags.

    A pair that it calls confounded has no edge. Its time grows with the square of the number of
    values, so `values` caps the steps too.
    """
    rows = at_most(np.concatenate(standardised(x)), min(steps, values // x.shape[2]))
    effects = lingam.RCD(max_explanatory_num=explanatory).fit(rows).adjacency_matrix_
    scores = np.nan_to_num(np.abs(effects.T))
    return {"scores": scores, "graph": scores > 0}
