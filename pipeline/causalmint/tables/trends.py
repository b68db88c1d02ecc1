"""Running totals and trends are found here, and taken out of a series as `source.trend` says.

A generator has no calendar, and assumes that each variable keeps to one distribution. Fitted to one
that keeps rising, it drifts to the end of that variable's range and stays there. The section
"Running totals and trends" of docs/adding.md gives the error rates of the rules, from
benchmarks/drafts.py.
"""

import math

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.schema.sources import TrendTreatment
from causalmint.tables.cells import Floats, Mask, setting_name

SUFFIXES: dict[TrendTreatment, str] = {
    "increments": "_increment",
    "differences": "_change",
    "detrend": "_detrended",
    "keep": "",
}
"""A treated variable is another quantity, so its name gets this ending."""
MEANINGS: dict[TrendTreatment, str] = {
    "increments": "what the running total {name} gains in each step. A reset is a gap",
    "differences": "the change of {name} in each step",
    "detrend": "{name} less the slope of a straight line in each episode",
}

EXACT_DIGITS = 13
"""So many digits of the largest reading are safe from the errors of double precision."""

FEWEST_RISES = 20
RISES_PER_RUN = 3
"""A total rises at least so many times, on average, between one start or reset and the next."""
MOST_CORRECTIONS = 0.01
"""For each rise, a total may have so many falls that are no reset, as when a meter is replaced."""
GLITCH = 10
"""Beside a fall, a rise of so many times the 90th percentile is part of the same fault."""

BLOCKS = 40
"""A trend is judged by the means of so many blocks of an episode, which hide its fast dynamics."""
RETURNS_TO_LINE = 0.85
"""The Durbin-Watson ratio of those means is 2 for noise around a line, and 0.25 for a walk."""
DRIFT_T = 3.0
"""A mean change of so many standard errors is a drift."""
BEYOND_A_WALK = 0.96
"""A line hardly ever explains this share of a random walk."""


def is_running_total(values: Floats) -> bool:
    """Say whether values(episode, time) only move one way, apart from resets and roll-overs.

    A count of the steps themselves is no total, since its increments would be constant.
    """
    readings = values[np.isfinite(values)]
    changes, _ = _changes_since_last_reading(values)
    direction = _direction(changes)
    moves = direction * changes[np.isfinite(values)]
    rises = np.count_nonzero(moves > 0)
    falls = np.flatnonzero(moves < 0)
    if rises < max(FEWEST_RISES, len(falls)):
        return False
    # A bin that averages the readings around a reset makes two falls of it.
    is_first = ~np.isin(falls - 1, falls)
    is_last = ~np.isin(falls + 1, falls)
    before = readings[falls[is_first] - 1]
    after = readings[falls[is_last]]
    is_reset = (np.abs(after) <= np.abs(before) / 2) & (falls[is_last] - falls[is_first] < 2)
    resets = np.count_nonzero(is_reset)
    corrections = (falls[is_last] - falls[is_first] + 1)[~is_reset].sum()
    starts = np.count_nonzero((direction * changes > 0).any(axis=1))
    if corrections > MOST_CORRECTIONS * rises or rises < RISES_PER_RUN * (starts + resets):
        return False
    gains = _increments(values, is_averaged=False)
    return bool(np.nanstd(gains) > 1e-3 * abs(np.nanmean(gains)))


def treatment_of_trend(values: Floats, share: float) -> TrendTreatment | None:
    """Say how to remove the line that explains `share` of values(episode, time).

    A line also explains 70% of one random walk in four. So the answer is None, unless the series
    keeps returning to its line (Sargan and Bhargava, 1983), or its changes have a mean other than
    0. In the first case the line is best subtracted, and in the second the series is differenced.
    """
    means = _block_means(values)
    residuals = _detrended(means)
    residuals -= _episode_means(residuals)
    changes = np.diff(means, axis=1)
    has_change = np.isfinite(changes)
    if has_change.sum() < BLOCKS / 4:
        return "differences" if share > BEYOND_A_WALK else None
    # Over a few steps, a walk stays as near to its line as noise does.
    is_long = np.median(np.isfinite(means).sum(axis=1)) > BLOCKS / 2
    roughness = np.mean(np.diff(residuals, axis=1)[has_change] ** 2)
    if is_long and roughness >= RETURNS_TO_LINE * np.nanmean(residuals**2):
        return "detrend"
    changes = changes[has_change]
    # The changes of a walk's block means correlate at 1/4, which adds half to this variance.
    standard_error = changes.std() * np.sqrt(1.5 / len(changes))
    if abs(changes.mean()) > DRIFT_T * standard_error or share > BEYOND_A_WALK:
        return "differences"
    return None


def treat_trends(
    real: xr.Dataset, treatments: dict[str, TrendTreatment], is_averaged: bool
) -> xr.Dataset:
    """Treat these variables of a series in place, and return it with their new names.

    The coordinate `name_in_source` then has the old names. `is_averaged` says that a step can be
    the mean of several readings.
    """
    names = real["variable"].values.tolist()
    renamed = [name + SUFFIXES[treatments.get(name, "keep")] for name in names]
    if renamed == names:
        return real
    x = real["x"].values
    for position, (name, new_name) in enumerate(zip(names, renamed, strict=True)):
        if new_name != name and renamed.count(new_name) > 1:
            raise CausalmintError(
                f'Under {setting_name("trend")}, "{name}" needs the name "{new_name}", which is '
                f"taken. Leave one of them out with {setting_name('drop')}."
            )
        match treatments.get(name):
            case "increments":
                x[..., position] = _increments(x[..., position], is_averaged)
            case "differences":
                x[..., position] = _differences(x[..., position])
            case "detrend":
                x[..., position] = _detrended(x[..., position])
    return real.assign_coords(
        variable=pd.Index(renamed, dtype=object),
        name_in_source=("variable", np.array(names, dtype=object)),
    )


def names_in_source(real: xr.Dataset) -> dict[str, str]:
    """Return, for each variable, the name by which the source's keys and priors know it."""
    names = real["variable"].values.tolist()
    originals = real.coords.get("name_in_source", real["variable"]).values.tolist()
    return dict(zip(names, originals, strict=True))


def describe_treatments(real: xr.Dataset) -> list[str]:
    """Say what each treated variable is. The words quote no value, so they can be released."""
    treatment_of = {suffix: treatment for treatment, suffix in SUFFIXES.items()}
    facts = []
    for name, original in names_in_source(real).items():
        if name != original:
            meaning = MEANINGS[treatment_of[name.removeprefix(original)]]
            quoted = f'"{original}"'
            facts.append(f'"{name}" is {meaning.format(name=quoted)}.')
    return facts


def _changes_since_last_reading(values: Floats) -> tuple[Floats, Floats]:
    """Return each reading's change from the one before in its episode, and the steps between.

    The error of the subtraction is rounded away. Otherwise equal changes would differ in their last
    bits, and a generator would find neither their levels nor their bounds.
    """
    time = np.arange(values.shape[1])
    latest = np.maximum.accumulate(np.where(np.isfinite(values), time, 0), axis=1)
    previous = np.roll(latest, 1, axis=1)
    changes = values - np.take_along_axis(values, previous, axis=1)
    changes[:, 0] = np.nan
    largest = np.abs(values).max(initial=1e-30, where=np.isfinite(values))
    changes = changes.round(EXACT_DIGITS - math.ceil(math.log10(largest)))
    return changes, np.where(np.isfinite(changes), time - previous, np.nan)


def _direction(changes: Floats) -> int:
    """Return 1 if most changes are rises, and otherwise -1."""
    return 1 if np.count_nonzero(changes > 0) >= np.count_nonzero(changes < 0) else -1


def _differences(values: Floats) -> Floats:
    """Return the change in each step of values(episode, time).

    The change across a gap is a gap too. If that would lose over half of them, as for a meter that
    is read every few steps, each reading instead gets the mean change per step since the last.
    """
    changes, steps = _changes_since_last_reading(values)
    is_adjacent = steps == 1
    if 2 * is_adjacent.sum() >= np.isfinite(steps).sum():
        return np.where(is_adjacent, changes, np.nan)
    return changes / steps


def _increments(values: Floats, is_averaged: bool) -> Floats:
    """Return the differences of a running total, with a gap wherever it moves the wrong way.

    What it gained in such a step is not known. A mean of readings spreads a reset over the steps
    beside it, and a reading that drops out for a while comes back with a leap. Both are gaps too.
    """
    increments = _differences(values)
    changes, _ = _changes_since_last_reading(values)
    direction = _direction(changes)
    is_fall = direction * changes < 0
    is_unknown = is_fall.copy()
    if is_averaged:
        is_unknown |= _beside(is_fall)
    is_move = np.abs(changes) > 0
    gains = direction * increments
    if (gains > 0).any():
        is_leap = gains > GLITCH * np.quantile(gains[gains > 0], 0.9)
        is_unknown[is_move] |= is_leap[is_move] & _beside(is_fall[is_move])
    return np.where(is_unknown, np.nan, increments)


def _beside(mask: Mask) -> Mask:
    """Say which places are just before or after a true one, along the last axis."""
    beside = np.zeros_like(mask)
    beside[..., 1:] |= mask[..., :-1]
    beside[..., :-1] |= mask[..., 1:]
    return beside


def _episode_means(values: Floats) -> Floats:
    """Return the mean of values(episode, time) as (episode, 1), or 0 for an empty episode."""
    counts = np.isfinite(values).sum(axis=1, keepdims=True)
    return np.asarray(np.nansum(values, axis=1, keepdims=True) / counts.clip(min=1))


def _detrended(values: Floats) -> Floats:
    """Return values(episode, time) less each episode's least-squares slope. Its mean stays."""
    times = np.where(np.isfinite(values), np.arange(values.shape[1]), np.nan)
    times -= _episode_means(times)
    variances = _episode_means(times**2)
    slopes = _episode_means(times * values) / np.where(variances > 0, variances, 1)
    return np.asarray(values - slopes * times)


def _block_means(values: Floats) -> Floats:
    """Return the means of whole blocks of steps as (episode, block), with NaN for an empty one."""
    episodes, steps = values.shape
    has_value = np.isfinite(values)
    lengths = (has_value * np.arange(1, steps + 1)).max(axis=1)
    size = max(int(np.median(lengths[lengths > 0])) // BLOCKS, 1)
    blocks = values[:, : steps - steps % size].reshape(episodes, -1, size)
    counts = np.isfinite(blocks).sum(axis=2)
    return np.asarray(np.nansum(blocks, axis=2) / np.where(counts > 0, counts, np.nan))
