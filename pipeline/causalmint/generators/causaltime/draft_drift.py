"""Slow drift gets a clock whose period is the whole source, and the clocks get their harmonics.

The harmonics of such a clock are a Fourier series in time, so the generator's levels and its
volatility can follow seasons, regimes and trends that its lags are too short to remember.
"""

import math

import numpy as np
import xarray as xr
from scipy.special import fdtrc

from causalmint.generators.causaltime.core.clocks import clock_values
from causalmint.generators.causaltime.draft_rows import Floats, Rows
from causalmint.generators.causaltime.source import clock_times, longest_sharp_period
from causalmint.tables.episodes import episode_lengths

DRIFT = "drift"
"""This is the name of the clock."""
STEPS_PER_HARMONIC = 250
MOST_DRIFT_HARMONICS = 16
MOST_CYCLE_HARMONICS = 6
SHORTEST_WAVE = 3
"""No harmonic of a cycle has fewer steps than this."""

P_VALUE = 0.002
"""This is shared among the variables that are tested."""
MOST_VARIABLES = 50
MOST_ROWS = 20_000
ROWS_PER_REGRESSOR = 5


def cycle_harmonics(real: xr.Dataset, clocks: dict[str, float]) -> dict[str, int]:
    """Return the block `model.harmonics` for the clocks of a source's cycles."""
    highest = {
        name: int(min(period // SHORTEST_WAVE, MOST_CYCLE_HARMONICS))
        for name, period in clocks.items()
        if period <= longest_sharp_period(real)
    }
    return {name: count for name, count in highest.items() if count > 1}


def drift_clock(real: xr.Dataset, lags: int, clocks: dict[str, float]) -> tuple[int, int] | None:
    """Return the period and the highest harmonic of the clock `DRIFT`, if the source needs one.

    It does if the harmonics improve the regression of some variable on its own past and the
    `clocks`, by an F-test. Several episodes have no common course, so they never need one.
    """
    steps = int(episode_lengths(real["x"].values).max())
    count = min(steps // STEPS_PER_HARMONIC, MOST_DRIFT_HARMONICS)
    if real.sizes["episode"] > 1 or count < 2:
        return None
    rows = Rows.of(real["x"].values, steps)
    chosen = np.arange(lags, steps)
    if len(chosen) > MOST_ROWS:
        chosen = np.random.default_rng(0).choice(chosen, MOST_ROWS, replace=False)
    times = clock_times(real)[0, chosen]
    highest = cycle_harmonics(real, clocks)
    periods = [clocks[name] / k for name in clocks for k in range(1, highest.get(name, 1) + 1)]
    cycles = clock_values(periods, times).numpy()
    slow = clock_values([steps / k for k in range(1, count + 1)], times).numpy()

    variables = real.sizes["variable"]
    columns = range(0, variables, math.ceil(variables / MOST_VARIABLES))
    for column in columns:
        scores = rows.normal_scores(column)
        past = rows.filled(scores)[chosen[:, None] - np.arange(1, lags + 1)]
        given = np.column_stack([np.ones(len(chosen)), past, cycles])
        if _p_value(scores[chosen], given, slow) < P_VALUE / len(columns):
            return steps, count
    return None


def _p_value(target: Floats, given: Floats, added: Floats) -> float:
    """Test whether the columns `added` improve the regression of `target`, which may have gaps."""
    seen = np.isfinite(target)
    both = np.hstack([given, added])
    if seen.sum() < ROWS_PER_REGRESSOR * both.shape[1]:
        return 1.0
    before = _squared_error(target[seen], given[seen])
    after = _squared_error(target[seen], both[seen])
    degrees = seen.sum() - both.shape[1]
    statistic = max(before - after, 0) / added.shape[1] / (after / degrees + 1e-9)
    return float(fdtrc(added.shape[1], degrees, statistic))


def _squared_error(target: Floats, design: Floats) -> float:
    weights, *_ = np.linalg.lstsq(design, target)
    return float(np.square(target - design @ weights).sum())
