"""Preparing data for a method: subsamples, scaling, and series as regressions on their past."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RIDGE = 1e-8  # clocks and residual series can be collinear
DETERMINED = 1e-3  # errors this small are rounding, as a clock's are


def at_most(x: Floats, rows: int) -> Floats:
    """Evenly spaced."""
    return x if len(x) <= rows else x[np.linspace(0, len(x) - 1, rows).astype(int)]


def standardised(x: Floats) -> Floats:
    spread = x.std(axis=(0, 1))
    return np.asarray((x - x.mean(axis=(0, 1))) / np.where(spread > 0, spread, 1))


def past_and_present(x: Floats, lags: int) -> tuple[Floats, Floats]:
    """Standardised (row, lag from 1, variable) and (row, variable). No row spans two samples."""
    if x.shape[1] <= lags:
        raise ValueError(f"samples of {x.shape[1]} steps are too short for {lags} lags")
    windows = sliding_window_view(standardised(x), lags + 1, axis=1)[..., ::-1]
    rows = windows.swapaxes(2, 3).reshape(-1, lags + 1, x.shape[2])
    rows = rows - rows.mean(axis=0)
    return rows[:, 1:], rows[:, 0]


def autoregression(past: Floats, present: Floats) -> tuple[Floats, Floats, Floats]:
    """Least squares: the weights (lag, cause, effect), the errors, and the inverse Gram matrix."""
    design = past.reshape(len(past), -1)
    rows, columns = design.shape
    if rows <= columns + 1:
        raise ValueError(f"{rows} steps are too few for {columns} regressors")
    inverse = np.asarray(np.linalg.inv(design.T @ design + RIDGE * rows * np.eye(columns)), float)
    weights = inverse @ (design.T @ present)
    return weights.reshape(*past.shape[1:], -1), present - design @ weights, inverse


def innovations(past: Floats, present: Floats) -> Floats:
    """What each variable's own past does not predict linearly, with unit variance.

    A network would otherwise spend its effort on persistence, and no one penalty would suit both
    slow and fast series.
    """
    own = [autoregression(past[..., [i]], present[:, [i]])[1] for i in range(present.shape[1])]
    errors = np.hstack(own)
    return np.asarray(errors / errors.std(axis=0).clip(min=DETERMINED))


def from_lag_zero(effects: Floats) -> Floats:
    """For a method that looks for no effect within a step."""
    return np.concatenate([np.zeros_like(effects[:1]), effects])
