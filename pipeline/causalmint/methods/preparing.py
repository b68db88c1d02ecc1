"""Data are prepared here for the methods: checked, scaled, and regressed on their past."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from causalmint.errors import CausalmintError
from causalmint.methods.checking import check_count

RIDGE = 1e-8
"""This is added to the diagonal of covariances, as clocks and residual series can be collinear."""
DETERMINISTIC = 1e-3
"""Residuals with a smaller standard deviation are only rounding, as a clock's are."""

Floats = NDArray[np.float64]
Found = dict[str, NDArray[Any] | float]
"""This is what a method for series returns. `causalmint.methods.series` lists the keys."""


def as_series(x: ArrayLike) -> Floats:
    """Return finite numbers as (sample, time, variable). A table counts as one sample."""
    series = _as_samples(x)
    _refuse_gaps(~np.isfinite(series))
    return series


def with_gaps(x: ArrayLike, missing: ArrayLike | None) -> Floats:
    """Return numbers as (sample, time, variable), with NaN also where `missing` is true."""
    series = _as_samples(x)
    if missing is not None:
        is_missing = np.asarray(missing)
        if is_missing.dtype != bool or is_missing.shape != np.shape(x):
            raise CausalmintError(
                f"missing should hold true or false for each value of x, in the shape "
                f"{np.shape(x)}, but it holds {is_missing.dtype} in the shape {is_missing.shape}."
            )
        series = np.where(is_missing, np.nan, series)
    _refuse_gaps(np.isinf(series))
    return series


def filled(x: Floats) -> Floats:
    """Fill each gap in (sample, time, variable) with the last value before it.

    Interpolation would put the future into the past, and so suggest reversed edges. A gap at the
    start of a sample gets the variable's mean, or 0 if the variable has no value at all.
    """
    samples, steps, variables = x.shape
    rows = pd.DataFrame(x.reshape(-1, variables))
    # Rounding can put the mean of a constant beside it, which would then seem to vary.
    means = rows.mean().clip(rows.min(), rows.max()).fillna(0).to_numpy()
    by_step = pd.DataFrame(x.swapaxes(0, 1).reshape(steps, -1))
    held = by_step.ffill().to_numpy().reshape(steps, samples, variables).swapaxes(0, 1)
    return np.asarray(np.where(np.isnan(held), means, held))


def _as_samples(x: ArrayLike) -> Floats:
    try:
        series = np.asarray(x)
        if series.dtype.kind in "cmM":
            raise TypeError(f"it holds {series.dtype}")
        series = series.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise CausalmintError(
            f"x should be an array of real numbers, but {error}.\n"
            "Leave out columns of times and text, and cut all samples to one length."
        ) from None
    if series.ndim not in (2, 3) or not series.size:
        raise CausalmintError(
            "x should have the axes (sample, time, variable) or (time, variable), none of them "
            f"empty, but its shape is {series.shape}."
        )
    return series[None] if series.ndim == 2 else series


def _refuse_gaps(is_gap: NDArray[np.bool_]) -> None:
    if is_gap.any():
        sample, step, variable = np.argwhere(is_gap)[0]
        raise CausalmintError(
            f"x has missing or infinite values, first in sample {sample}, at step {step}, in "
            f"variable {variable}.\nFill the gaps, or cut the series into samples that have none."
        )


def check_lags(x: Floats, lags: int, fewest: int = 1, extra_steps: int = 0) -> None:
    """Refuse lags that are no whole number, or that leave nothing of the samples to predict.

    `extra_steps` is how much further back than its lags a method looks.
    """
    check_count("lags", lags, fewest)
    _, steps, _ = x.shape
    needed = lags + extra_steps + 1
    if steps < needed:
        raise CausalmintError(
            f"Samples of {steps} steps are too short for {lags} lags, which need {needed}.\n"
            "Use fewer lags, and check that the axes are (sample, time, variable)."
        )


def check_rows(rows: int, needed: int) -> None:
    """Refuse data that leave fewer rows than a method needs."""
    if rows < needed:
        raise CausalmintError(
            f"The series give {rows} rows, which are too few: the method needs {needed}.\n"
            "Use more data or fewer lags, and check that the axes are (sample, time, variable)."
        )


def at_most(x: Floats, rows: int) -> Floats:
    """Return no more than `rows` rows of an array, evenly spaced."""
    if len(x) <= rows:
        return x
    chosen = np.linspace(0, len(x) - 1, rows).astype(int)
    return np.asarray(x[chosen])


def share_used(read: int, rows: int) -> Found:
    """Return the part of an answer that says that only `read` of the rows were read, if so."""
    return {"used": read / rows} if read < rows else {}


def standardised(x: Floats) -> Floats:
    """Give each variable of (sample, time, variable) mean 0 and, unless constant, variance 1."""
    varies = np.ptp(x, axis=(0, 1)) > 0
    deviation = np.where(varies, x.std(axis=(0, 1)), np.inf)
    return np.asarray((x - x.mean(axis=(0, 1))) / deviation)


def windows(x: Floats, lags: int) -> Floats:
    """Cut series (sample, time, variable) into standardised rows (row, lag, variable).

    Lags start at 0, and no row spans two samples.
    """
    check_lags(x, lags, fewest=0)
    _, _, variables = x.shape
    newest_first = sliding_window_view(standardised(x), lags + 1, axis=1)[..., ::-1]
    rows = newest_first.swapaxes(2, 3).reshape(-1, lags + 1, variables)
    return np.asarray(rows - rows.mean(axis=0))


def past_and_present(x: Floats, lags: int) -> tuple[Floats, Floats]:
    """Return the past (row, lag, variable), with lags from 1, and the present (row, variable)."""
    check_lags(x, lags)
    rows = windows(x, lags)
    return rows[:, 1:], rows[:, 0]


def covariance(rows: Floats, ridge: float = RIDGE) -> Floats:
    """Return the covariance of centred rows, with a ridge. Axes after the first are flattened."""
    flat = rows.reshape(len(rows), -1)
    return np.asarray(flat.T @ flat / len(flat) + ridge * np.eye(flat.shape[1]))


def independent_columns(rows: Floats) -> list[int]:
    """Return the columns of centred (row, variable) that earlier ones do not determine linearly.

    This leaves out constants, copies, and the residuals of anything that is predicted exactly.
    """
    remaining = rows.T @ rows / len(rows)
    kept = []
    for column in range(len(remaining)):
        variance = remaining[column, column]
        if variance > DETERMINISTIC**2:
            kept.append(column)
            remaining = remaining - np.outer(remaining[column], remaining[column]) / variance
    return kept


def autoregression(past: Floats, present: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit a vector autoregression to the rows from `past_and_present`, by least squares.

    Returns:
        The weights (lag, cause, effect), the residuals (row, effect), and the inverse of the
        Gram matrix, each of whose axes runs over lags and then causes.
    """
    design = past.reshape(len(past), -1)
    rows, columns = design.shape
    check_rows(rows, columns + 2)
    gram = design.T @ design + RIDGE * rows * np.eye(columns)
    inverse_gram = np.asarray(np.linalg.inv(gram), float)
    weights = inverse_gram @ (design.T @ present)
    residuals = present - design @ weights
    return weights.reshape(*past.shape[1:], -1), residuals, inverse_gram


class LastValueFit(NamedTuple):
    """This is the regression of each variable on its own last value. What it leaves is innovation.

    A network that predicts the innovation spends no effort on persistence, and one penalty then
    suits both slow and fast series. Earlier values are left in: in a smooth flow they would take
    the velocity away, which is what the causes act on.
    """

    intercept: Floats
    persistence: Floats
    """The weight of the last value."""
    deviation: Floats
    """The standard deviation of the innovation."""


def fit_last_value(last: Floats, present: Floats, is_measured: ArrayLike = True) -> LastValueFit:
    """Regress each variable in (row, variable) on its last value, where it was measured."""
    counted = np.broadcast_to(is_measured, present.shape)
    shares = counted / counted.sum(axis=0).clip(min=1)

    def mean(values: Floats) -> Floats:
        return np.asarray((shares * values).sum(axis=0))

    centred = last - mean(last)
    persistence = mean(centred * present) / (mean(centred**2) + RIDGE)
    intercept = mean(present - persistence * last)
    variance = mean((present - intercept - persistence * last) ** 2)
    return LastValueFit(intercept, persistence, np.sqrt(variance).clip(min=DETERMINISTIC))


def from_lag_zero(effects: Floats) -> Floats:
    """Put zeros for lag 0 before (lag, cause, effect), for a method whose lags start at 1."""
    return np.concatenate([np.zeros_like(effects[:1]), effects])
