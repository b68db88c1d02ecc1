"""Made-up patients have two quick vital signs, and two slow variables that identify them."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

NAMES = ["hr", "sbp", "creatinine", "weight"]
SLOW = [2, 3]


def simulate(count, steps=48, seed=0):
    """Return readings with the axes (patient, day, variable)."""
    rng = np.random.default_rng(seed)
    pulse = lfilter([1], [1, -0.65], rng.normal(size=(count, steps)), axis=1)
    pressure = lfilter([0, 0.3], [1, -0.6], pulse, axis=1) + rng.normal(size=(count, steps))
    creatinine = rng.lognormal(4.5, 0.4, (count, 1)) * rng.normal(1, 0.04, (count, steps))
    weight = rng.normal(80, 13, (count, 1)) + rng.normal(0, 0.5, (count, steps))
    vital = np.stack([80 + 8 * pulse, 120 + 9 * pressure], axis=2).round()
    return np.concatenate([vital, np.stack([creatinine, weight], axis=2).round(1)], axis=2)


def with_unequal_stays(x, seed=0):
    """End each stay with NaN, so that most are short and a few are very long."""
    lengths = np.random.default_rng(seed).lognormal(3.3, 0.9, len(x)).clip(10)
    return np.where(np.arange(x.shape[1])[:, None] < lengths[:, None, None], x, np.nan)


def write_files(x, folder):
    """Write a file for each patient, named after their record number."""
    folder.mkdir()
    for number, stay in enumerate(x):
        pd.DataFrame(stay, columns=NAMES).to_csv(folder / f"MRN{700100 + number}.csv", index=False)


def source(x, subjects=None):
    """Return the readings as an ingested source, with an episode for each stay."""
    coordinates = {"variable": NAMES, "origin": ("episode", np.zeros(len(x)))}
    if subjects is not None:
        coordinates["subject"] = "episode", subjects
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, coordinates)
