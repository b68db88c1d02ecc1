"""Data are prepared here for the methods: subsampled, scaled, and regressed on their past."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

RIDGE = 1e-8
"""This is added to the diagonal of covariances, as clocks and residual series can be collinear."""
DETERMINISTIC = 1e-3
"""Residuals with a smaller standard deviation are only rounding, as a clock's are."""

Floats = NDArray[np.float64]


def at_most(x: Floats, rows: int) -> Floats:
    """Return no more than `rows` rows of an array, evenly spaced."""
    if len(x) <= rows:
        return x
    chosen = np.linspace(0, len(x) - 1, rows).astype(int)
    return np.asarray(x[chosen])


def standardised(x: Floats) -> Floats:
    """Give each variable of (sample, time, variable) mean 0 and, unless constant, variance 1."""
    deviation = x.std(axis=(0, 1))
    centred = x - x.mean(axis=(0, 1))
    return np.asarray(centred / np.where(deviation > 0, deviation, 1))


def past_and_present(x: Floats, lags: int) -> tuple[Floats, Floats]:
    """Cut series (sample, time, variable) into the standardised rows of a regression.

    Returns:
        The past (row, lag, variable), with lags from 1, and the present (row, variable). No row
        spans two samples.
    """
    _, steps, variables = x.shape
    if steps <= lags:
        raise ValueError(f"samples of {steps} steps are too short for {lags} lags")
    newest_first = sliding_window_view(standardised(x), lags + 1, axis=1)[..., ::-1]
    rows = newest_first.swapaxes(2, 3).reshape(-1, lags + 1, variables)
    rows = rows - rows.mean(axis=0)
    return rows[:, 1:], rows[:, 0]


def autoregression(past: Floats, present: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit a vector autoregression to the rows from `past_and_present`, by least squares.

    Returns:
        The weights (lag, cause, effect), the residuals (row, effect), and the inverse of the
        Gram matrix, each of whose axes runs over lags and then causes.
    """
    design = past.reshape(len(past), -1)
    rows, columns = design.shape
    if rows <= columns + 1:
        raise ValueError(f"{rows} steps are too few for {columns} regressors")
    gram = design.T @ design + RIDGE * rows * np.eye(columns)
    inverse_gram = np.asarray(np.linalg.inv(gram), float)
    weights = inverse_gram @ (design.T @ present)
    residuals = present - design @ weights
    return weights.reshape(*past.shape[1:], -1), residuals, inverse_gram


def innovations(past: Floats, present: Floats) -> Floats:
    """Return (row, variable): what each variable's own past does not predict linearly.

    They are scaled to unit variance. A network would otherwise spend its effort on persistence,
    and no one penalty would suit both slow and fast series.
    """
    columns = []
    for variable in range(present.shape[1]):
        _, column, _ = autoregression(past[..., [variable]], present[:, [variable]])
        columns.append(column)
    residuals = np.hstack(columns)
    return np.asarray(residuals / residuals.std(axis=0).clip(min=DETERMINISTIC))


def from_lag_zero(effects: Floats) -> Floats:
    """Put zeros for lag 0 before (lag, cause, effect), for a method whose lags start at 1."""
    return np.concatenate([np.zeros_like(effects[:1]), effects])
