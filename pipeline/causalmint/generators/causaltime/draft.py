"""A first `model` block for a real series, chosen from its size, its marginals and its dynamics."""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from causalmint.generators.causaltime.draft_clocks import draft_clocks
from causalmint.generators.causaltime.draft_drift import DRIFT, with_harmonics_and_drift
from causalmint.generators.causaltime.draft_rows import Floats
from causalmint.generators.causaltime.draft_same_step import instantaneous_share
from causalmint.tables.episodes import episode_lengths, fitted_part

WIDE = 64  # With more variables the model is made smaller, since the work grows with their square.
LAGS = 8
WIDE_LAGS = 3
MOST_PARENTS = 10
UPDATES = 1400
SETTLING = 2
MOST_EPOCHS = 40
MOST_BATCHES_PER_EPOCH = 200
SAME_STEP = (0.1, 0.5)  # A source with same-step dependence gets a share between these.


def draft_model(real: xr.Dataset, graph: dict[str, Any] | None) -> dict[str, Any]:
    """Return the block `model` for a source, with the given block `graph` or else DeepSHAP's."""
    names = real["variable"].values.tolist()
    x = real["x"].values
    lengths = episode_lengths(x)
    wide = len(names) > WIDE
    lags = draft_lags(real)
    part = fitted_part(real, lags)  # What is held out has no say in a period that is released.
    clocks = draft_clocks(real, part)
    timing = with_harmonics_and_drift(real, lags, clocks)
    training_windows = max(0.8 * (lengths - lags).clip(0).sum(), 1)
    unbounded = [name for column, name in enumerate(names) if _is_gaussian(x[..., column])]
    hidden = 16 if training_windows < 20_000 else 32
    return {
        "mode": "direct",
        **_within_a_step(part, lags, list(clocks.values())),
        "graph": graph or {"method": "deepshap", "density": draft_density(len(names))},
        "lags": lags,
        "transform": "normal_scores",
        "transforms": dict.fromkeys(unbounded, "standard"),
        **timing,
        "network": {"backbone": "mlp", "hidden": 8 if wide else hidden},
        "training": _training(training_windows, wide),
        "refinement": _refinement(wide, drifts=DRIFT in timing["clocks"]),
        "seed": 0,
    }


def draft_lags(real: xr.Dataset) -> int:
    """Return as many lags as the episodes' lengths and the number of variables allow."""
    lengths = episode_lengths(real["x"].values)
    affordable = min(np.median(lengths) // 4, lengths.sum() // 40)
    return int(np.clip(affordable, 1, WIDE_LAGS if real.sizes["variable"] > WIDE else LAGS))


def draft_density(variables: int) -> float:
    """Return the share of the possible edges that a graph of this size should have."""
    return min(0.2, round(MOST_PARENTS / (variables - 1), 3))


def _refinement(wide: bool, drifts: bool) -> dict[str, Any]:
    """Return the block `refinement`. Beside a clock for drift, bias correction seldom helps."""
    settling = 0 if drifts else SETTLING
    if wide:
        return {"updates": 100, "settling": settling}
    gentler = {"updates": 400, "learning_rate": 0.001, "settling": 0}
    return {"updates": 800, "learning_rate": 0.002, "settling": settling, "alternatives": [gentler]}


def _within_a_step(part: xr.Dataset, lags: int, periods: list[float]) -> dict[str, Any]:
    """Return the keys that say how variables depend on each other within a step.

    A few same-step edges cannot carry all of that dependence, so the noise is shared too. A wide
    source gets no such edges, since they make each step of its generator three times as costly.
    """
    is_wide = part.sizes["variable"] > WIDE
    share = 0 if is_wide else instantaneous_share(part, lags, periods)
    if not share:
        return {"noise": "shared"}
    return {"noise": "shared", "same_step": round(float(np.clip(share, *SAME_STEP)), 1)}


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
