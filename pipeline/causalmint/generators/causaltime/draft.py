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

LAGS, WIDE_LAGS = 8, 3
WIDE = 64  # variables; the work grows with their square
MOST_PARENTS = 10
UPDATES = 1400
LARGEST_EPOCH = 25_600

CYCLES = {"day": DAY, "week": 7 * DAY, "year": YEAR}
FEWEST_CYCLES = 3
VARIABLES_SAMPLED, STEPS_SAMPLED = 50, 200_000
ABOVE_NEIGHBOURS = 12
NOTICEABLE = 0.01  # of a variable's variance


def draft_model(real: xr.Dataset, graph: dict[str, Any] | None) -> dict[str, Any]:
    names, x = real["variable"].values.tolist(), real["x"].values
    lengths = episode_lengths(x)
    wide = len(names) > WIDE
    lags = int(
        np.clip(min(np.median(lengths) // 4, lengths.sum() // 40), 1, WIDE_LAGS if wide else LAGS)
    )
    windows = max(0.8 * (lengths - lags).clip(0).sum(), 1)
    batch = 128 if windows > 2000 and not wide else 64 if windows > 500 else 32
    epoch = min(windows, LARGEST_EPOCH * batch // 128)
    updates = UPDATES // 5 if wide else UPDATES
    training = {"epochs": min(math.ceil(updates * batch / epoch), 40), "batch_size": batch}
    density = min(0.2, round(MOST_PARENTS / (len(names) - 1), 3))
    unbounded = [name for i, name in enumerate(names) if _is_gaussian(x[..., i])]
    return {
        "mode": "direct",
        "noise": "shared",
        "graph": graph or {"method": "deepshap", "density": density},
        "lags": lags,
        "transform": "normal_scores",
        "transforms": dict.fromkeys(unbounded, "standard"),
        "clocks": _clocks(real),
        "network": {"backbone": "mlp", "hidden": 8 if wide else 16 if windows < 20_000 else 32},
        "training": training | ({"epoch_size": epoch} if epoch < windows else {}),
        "refinement": {"updates": 100, "settling": 2} if wide else {"updates": 400, "settling": 8},
        "seed": 0,
    }


def _is_gaussian(values: Floats) -> bool:
    """With both signs and tails like a normal's, nothing suggests a bound or a count."""
    values = values[np.isfinite(values)]
    if len(values) < 500 or values.min() >= 0 or values.max() <= 0 or (values % 1 == 0).all():
        return False
    shares = np.array([0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999])
    scores = (np.quantile(values, shares) - values.mean()) / values.std()
    at_an_end = (values == values.min()).sum() + (values == values.max()).sum()
    return bool(at_an_end <= 3 and np.abs(scores - ndtri(shares)).max() < 0.3)


def _clocks(real: xr.Dataset) -> dict[str, float]:
    """The calendar's cycles at which some variable has a sharp peak in its spectrum."""
    if not (step := real.attrs["step_seconds"]):
        return {}
    x = real["x"].values[..., :: math.ceil(real.sizes["variable"] / VARIABLES_SAMPLED)]
    inside = np.isfinite(x).any(axis=2)
    times, rows = clock_times(real).numpy()[inside], x[inside]
    if len(rows) > STEPS_SAMPLED:  # at random, since a stride would have a period of its own
        chosen = np.random.default_rng(0).choice(len(rows), STEPS_SAMPLED, replace=False)
        times, rows = times[chosen], rows[chosen]
    ranks = pd.DataFrame(rows).rank(pct=True).to_numpy()
    centred = np.nan_to_num(ranks - 0.5)
    periods = {name: round(seconds / step, 6) for name, seconds in CYCLES.items()}
    return {
        name: int(period) if period.is_integer() else period
        for name, period in periods.items()
        if 3 <= period <= min(np.ptp(times) + 1, len(times)) / FEWEST_CYCLES
        if _has_peak(centred, times - times.min(), period)
    }


def _has_peak(centred: Floats, times: NDArray[np.int64], period: float) -> bool:
    """Against the frequencies beside it, since a slow series has power at every long period."""

    def power(frequencies: Floats) -> Floats:
        waves = np.exp(2j * np.pi * frequencies[:, None] * times)
        return np.asarray(np.abs(waves @ centred) ** 2)

    span = times.max() + 1
    offsets = np.arange(1, 9) * max(1 / span, 0.02 / period)
    neighbours = 1 / period + np.concatenate([offsets, -offsets[offsets < 0.7 / period]])
    peak, beside = power(np.array([1 / period]))[0], power(neighbours).mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = 2 * peak / (np.count_nonzero(centred, axis=0) * (centred**2).sum(axis=0))
    return bool(((peak > ABOVE_NEIGHBOURS * beside) & (share > NOTICEABLE)).any())
