"""A first `model` block for a real series, chosen from its size, its marginals and its cycles."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import ndtri

from causalmint.durations import DAY, YEAR
from causalmint.generators.causaltime.source import clock_times
from causalmint.tables.episodes import episode_lengths

Floats = NDArray[np.float64]

WIDE = 64  # With more variables the model is made smaller, since the work grows with their square.
LAGS = 8
WIDE_LAGS = 3
MOST_PARENTS = 10
UPDATES = 1400
MOST_EPOCHS = 40
MOST_BATCHES_PER_EPOCH = 200

CYCLES = {"day": DAY, "week": 7 * DAY, "year": YEAR}
FEWEST_CYCLES = 3
VARIABLES_SAMPLED = 50
STEPS_SAMPLED = 200_000
PEAK_RATIO = 12  # A peak has so many times the power of the frequencies beside it.
PEAK_SHARE = 0.01  # It also holds this share of a variable's variance.


def draft_model(real: xr.Dataset, graph: dict[str, Any] | None) -> dict[str, Any]:
    """Return the block `model` for a source, with the given block `graph` or else DeepSHAP's."""
    names = real["variable"].values.tolist()
    x = real["x"].values
    lengths = episode_lengths(x)
    wide = len(names) > WIDE
    affordable_lags = min(np.median(lengths) // 4, lengths.sum() // 40)
    lags = int(np.clip(affordable_lags, 1, WIDE_LAGS if wide else LAGS))
    training_windows = max(0.8 * (lengths - lags).clip(0).sum(), 1)
    density = min(0.2, round(MOST_PARENTS / (len(names) - 1), 3))
    unbounded = [name for column, name in enumerate(names) if _is_gaussian(x[..., column])]
    hidden = 16 if training_windows < 20_000 else 32
    return {
        "mode": "direct",
        "noise": "shared",
        "graph": graph or {"method": "deepshap", "density": density},
        "lags": lags,
        "transform": "normal_scores",
        "transforms": dict.fromkeys(unbounded, "standard"),
        "clocks": _clocks(real),
        "network": {"backbone": "mlp", "hidden": 8 if wide else hidden},
        "training": _training(training_windows, wide),
        "refinement": {"updates": 100, "settling": 2} if wide else {"updates": 400, "settling": 8},
        "seed": 0,
    }


def _training(windows: float, wide: bool) -> dict[str, float]:
    """Return a block `training` that makes about the same number of updates for any length."""
    if windows > 2000 and not wide:
        batch_size = 128
    elif windows > 500:
        batch_size = 64
    else:
        batch_size = 32
    epoch_size = min(windows, MOST_BATCHES_PER_EPOCH * batch_size)
    updates = UPDATES // 5 if wide else UPDATES
    epochs = min(math.ceil(updates * batch_size / epoch_size), MOST_EPOCHS)
    training: dict[str, float] = {"epochs": epochs, "batch_size": batch_size}
    if epoch_size < windows:
        training["epoch_size"] = epoch_size
    return training


def _is_gaussian(values: Floats) -> bool:
    """Say whether values have both signs and normal tails, so nothing suggests a bound or count."""
    values = values[np.isfinite(values)]
    if len(values) < 500 or not values.min() < 0 < values.max() or (values % 1 == 0).all():
        return False
    shares = np.array([0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999])
    scores = (np.quantile(values, shares) - values.mean()) / values.std()
    at_an_end = np.isin(values, [values.min(), values.max()]).sum()
    return bool(at_an_end <= 3 and np.abs(scores - ndtri(shares)).max() < 0.3)


def _clocks(real: xr.Dataset) -> dict[str, float]:
    """Return the period of each calendar cycle at which some variable's spectrum has a peak."""
    step_seconds = real.attrs["step_seconds"]
    if not step_seconds:
        return {}
    x = real["x"].values[..., :: math.ceil(real.sizes["variable"] / VARIABLES_SAMPLED)]
    inside = np.isfinite(x).any(axis=2)
    times = clock_times(real).numpy()[inside]
    rows = x[inside]
    if len(rows) > STEPS_SAMPLED:  # They are random, since a stride has a period of its own.
        chosen = np.random.default_rng(0).choice(len(rows), STEPS_SAMPLED, replace=False)
        times = times[chosen]
        rows = rows[chosen]
    centred_ranks = np.nan_to_num(pd.DataFrame(rows).rank(pct=True).to_numpy() - 0.5)
    longest_period = min(np.ptp(times) + 1, len(times)) / FEWEST_CYCLES
    clocks = {}
    for name, seconds in CYCLES.items():
        period = round(seconds / step_seconds, 6)
        if 3 <= period <= longest_period and _has_peak(centred_ranks, times - times.min(), period):
            clocks[name] = int(period) if period.is_integer() else period
    return clocks


def _has_peak(centred: Floats, times: NDArray[np.int64], period: float) -> bool:
    """Say whether any variable of `centred` (row, variable) has a sharp peak at this period.

    The peak is compared with its neighbours, since a slow series has power at every long period.
    """

    def power(frequencies: Floats) -> Floats:
        waves = np.exp(2j * np.pi * frequencies[:, None] * times)
        return np.asarray(np.abs(waves @ centred) ** 2)

    span = times.max() + 1
    offsets = np.arange(1, 9) * max(1 / span, 0.02 / period)
    neighbours = 1 / period + np.concatenate([offsets, -offsets[offsets < 0.7 / period]])
    (peak,) = power(np.array([1 / period]))
    beside = power(neighbours).mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = 2 * peak / (np.count_nonzero(centred, axis=0) * (centred**2).sum(axis=0))
    return bool(((peak > PEAK_RATIO * beside) & (share > PEAK_SHARE)).any())
