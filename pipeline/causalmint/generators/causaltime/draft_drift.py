"""Slow drift gets a clock whose period is the whole source, and the clocks get their harmonics.

The harmonics of such a clock are a Fourier series in time, so the generator's levels and its
volatility can follow seasons, regimes and trends that its lags are too short to remember.
"""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import fdtrc

from causalmint.generators.causaltime.core.clocks import clock_values
from causalmint.generators.causaltime.draft_rows import Floats, Rows, regress
from causalmint.generators.causaltime.harmonics import longest_sharp_period
from causalmint.generators.causaltime.source import clock_times
from causalmint.tables.episodes import episode_lengths

DRIFT = "drift"
"""This is the name of the clock."""
STEPS_PER_HARMONIC = 250
MOST_DRIFT_HARMONICS = 16
DRIFT_MARGIN = 2
"""The fastest wave of the drift is so many times as long as the slowest cycle, or a gap."""
HARMONICS_TO_REPLACE = 4
"""The drift takes the place of a cycle if it has so many harmonics for each turn of that."""
MOST_CYCLE_HARMONICS = 6
SHORTEST_WAVE = 3
"""No harmonic of a cycle has fewer steps than this."""

P_VALUE = 0.002
"""This is shared among the variables that are tested."""
SLOW_SHARE = 0.5
"""It is enough for the drift to explain this share of what the cycles leave of a variable."""
MOST_VARIABLES = 50
MOST_ROWS = 20_000
ROWS_PER_REGRESSOR = 5


def with_harmonics_and_drift(
    real: xr.Dataset, lags: int, cycles: dict[str, float]
) -> dict[str, Any]:
    """Return the keys `clocks` and `harmonics` of `model`, given the periods of a source's cycles.

    A sample can have its clocks in any relative phase. So the harmonics of each clock are kept
    slower than the next faster clock, or the source could not tell their effects apart.
    """
    without_drift = {"clocks": cycles, "harmonics": _cycle_harmonics(real, cycles)}
    if real.sizes["episode"] > 1:  # Several episodes have no common course.
        return without_drift
    steps = int(episode_lengths(real["x"].values).max())
    affordable = min(steps // STEPS_PER_HARMONIC, MOST_DRIFT_HARMONICS)
    gap = _usual_longest_gap(real["x"].values[0, :steps])

    def highest_beside(others: dict[str, float]) -> int:
        return min(affordable, int(steps / (DRIFT_MARGIN * max(gap, 1, *others.values()))))

    # The slowest cycle makes way if the drift can then follow it.
    slowest = max(cycles.values(), default=1)
    kept = {name: period for name, period in cycles.items() if period < slowest}
    if highest_beside(kept) < HARMONICS_TO_REPLACE * steps / slowest:
        kept = cycles
    highest = highest_beside(kept)
    if highest < 2 or not _drifts(real, lags, steps, highest, cycles):
        return without_drift
    harmonics = _cycle_harmonics(real, kept)
    return {"clocks": kept | {DRIFT: steps}, "harmonics": harmonics | {DRIFT: highest}}


def _usual_longest_gap(x: Floats) -> float:
    """Return the median over the variables of the longest gap in `x` (time, variable)."""
    seen = [np.flatnonzero(np.isfinite(column)) for column in x.T]
    return float(np.median([np.diff(rows, prepend=-1, append=len(x)).max() - 1 for rows in seen]))


def _cycle_harmonics(real: xr.Dataset, cycles: dict[str, float]) -> dict[str, int]:
    """Return the highest harmonic of each cycle that can have more than its first."""
    harmonics = {}
    for name, period in cycles.items():
        faster = [other for other in cycles.values() if other < period]
        # Half a harmonic is left free below the next faster cycle.
        room = period / max(faster) - 0.5 if faster else period / SHORTEST_WAVE
        if room >= 2 and period <= longest_sharp_period(real):
            harmonics[name] = int(min(room, MOST_CYCLE_HARMONICS))
    return harmonics


def _drifts(
    real: xr.Dataset, lags: int, steps: int, highest: int, cycles: dict[str, float]
) -> bool:
    """Say whether the drift's harmonics help to predict some variable, by an F-test.

    The regression already has the variable's own past, and the cycles with their harmonics. A past
    can absorb a large and very slow drift, so it is also enough to explain most of the levels.
    """
    rows = Rows.of(real["x"].values, steps)
    chosen = np.arange(lags, steps)
    if len(chosen) > MOST_ROWS:
        chosen = np.random.default_rng(0).choice(chosen, MOST_ROWS, replace=False)
    times = clock_times(real)[0, chosen]
    harmonics = _cycle_harmonics(real, cycles)
    waves = [cycles[name] / k for name in cycles for k in range(1, harmonics.get(name, 1) + 1)]
    cyclic = clock_values(waves, times).numpy()
    slow = clock_values([steps / k for k in range(1, highest + 1)], times).numpy()

    variables = real.sizes["variable"]
    columns = range(0, variables, math.ceil(variables / MOST_VARIABLES))
    for column in columns:
        scores = rows.normal_scores(column)
        past = rows.filled(scores)[chosen[:, None] - np.arange(1, lags + 1)]
        seen = np.isfinite(scores[chosen])
        target = scores[chosen][seen]
        given = np.column_stack([np.ones(len(chosen)), cyclic])[seen]
        with_past = np.hstack([given, past[seen]])
        if len(target) < ROWS_PER_REGRESSOR * (with_past.shape[1] + slow.shape[1]):
            continue
        left = _squared_error(target, np.hstack([given, slow[seen]]))
        is_mostly_slow = left < (1 - SLOW_SHARE) * _squared_error(target, given)
        if is_mostly_slow or _p_value(target, with_past, slow[seen]) < P_VALUE / len(columns):
            return True
    return False


def _p_value(target: Floats, given: Floats, added: Floats) -> float:
    """Test whether the columns `added` improve the regression of `target` on those `given`."""
    both = np.hstack([given, added])
    before = _squared_error(target, given)
    after = _squared_error(target, both)
    degrees = len(target) - both.shape[1]
    statistic = max(before - after, 0) / added.shape[1] / (after / degrees + 1e-9)
    return float(fdtrc(added.shape[1], degrees, statistic))


def _squared_error(target: Floats, design: Floats) -> float:
    residuals, _ = regress(target, design)
    return float(residuals @ residuals)
