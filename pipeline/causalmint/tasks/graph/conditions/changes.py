"""Each `Condition` is defined here: what it does to the series, and what it leaves in view.

A release's rows are computed again by its audit, bit for bit. So sums have a fixed order, and a
statistic is either one of the values or is rounded.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.schema.base import nearest
from causalmint.schema.conditions import Observation
from causalmint.tasks.graph.conditions.draws import Draws, digest
from causalmint.tasks.graph.conditions.projection import View

SERIES = ("x", "measured")
FEWEST_VARIABLES = 2
FEWEST_STEPS = 2
SPREAD_DIGITS = 4
MEAN_STRETCH = 10
"""Gaps in runs take whole stretches, which have this many steps on average."""
TAIL = 100
"""The levels span a variable's values, without the lowest and the highest one in this many."""


@dataclass(frozen=True)
class Condition(ABC):
    """A condition is a change to what is observed, together with what it does to the truth.

    The truth depends only on which variables and steps are seen. So a condition states its effect
    on the truth by narrowing the `View`, from which `derive_truth` takes it for all together.
    """

    observation: Observation
    seed: int

    def narrow(self, view: View) -> View:
        """Return what is still seen, or raise a `CausalmintError` if the condition cannot apply."""
        return view

    @abstractmethod
    def change(self, series: xr.Dataset, view: View) -> xr.Dataset:
        """Return the arrays other than the graphs as they are observed, given the final view."""


class Hide(Condition):
    """Some variables are removed, the same ones from every task."""

    def narrow(self, view: View) -> View:
        """Choose the variables. A larger count hides those of a smaller one, and more."""
        roles = dict(zip(view.variables, view.roles, strict=True))
        observed = [name for name, role in roles.items() if role == "observed"]
        hide = self.observation.hide
        if isinstance(hide, int):
            hidden = sorted(observed, key=lambda name: digest(self.seed, "hide", name))[:hide]
        else:
            _check_names(hide, roles)
            hidden = hide
        if len(set(observed) - set(hidden)) < FEWEST_VARIABLES:
            raise CausalmintError(
                f"hide={hide} leaves fewer than {FEWEST_VARIABLES} of the {len(observed)} observed "
                "variables, and so no edge to find."
            )
        return replace(view, hidden=[name for name in view.variables if name in hidden])

    def change(self, series: xr.Dataset, view: View) -> xr.Dataset:
        """Leave the hidden variables out."""
        return series.isel(variable=view.kept)


class Downsample(Condition):
    """The steps are averaged in blocks, and then only every so many of the means is seen."""

    def narrow(self, view: View) -> View:
        """Say which steps are seen, and refuse too few."""
        if "residual" in view.roles:
            raise CausalmintError(
                "A dataset with residual series cannot be subsampled or averaged. Its graph holds "
                "only where they are seen at every step, since they join every variable to every "
                "other.\nUse one that was made with model.mode: direct."
            )
        average = self.observation.average
        subsample = self.observation.subsample
        steps = self.observation.steps_seen(view.steps)
        if steps < FEWEST_STEPS:
            raise CausalmintError(
                f"With average={average} and subsample={subsample}, a sample of {view.steps:,} "
                f"steps has {steps}. It needs at least {FEWEST_STEPS}."
            )
        return replace(view, steps=steps, average=average, stride=average * subsample)

    def change(self, series: xr.Dataset, view: View) -> xr.Dataset:
        """Take the means. Whatever else runs along `time` has its value at a block's last step."""
        steps = self.observation.steps_seen(series.sizes["time"])
        starts = np.arange(steps) * view.stride
        names = [name for name in SERIES if name in series]
        ends = starts + view.average - 1
        seen = series.drop_vars(names).isel(time=ends, missing_dims="ignore")
        for name in names:
            stored = series[name].values
            means = np.stack([_block_means(task, starts, view.average) for task in stored])
            seen[name] = series[name].dims, means
        return seen.assign_coords(time=np.arange(steps))


class Measurement(Condition):
    """This changes the values of each observed variable by itself, and not the truth."""

    @abstractmethod
    def measure(self, values: Floats, draws: Draws) -> Floats:
        """Return one variable's values (sample, time) in one task. Some, not all, may be NaN."""

    def change(self, series: xr.Dataset, view: View) -> xr.Dataset:
        """Measure `x`, and any array `measured`. Clocks and residual series stay exact."""
        names = [name for name in SERIES if name in series]
        return series.assign({name: self._measured(series[name]) for name in names})

    def _measured(self, array: xr.DataArray) -> xr.Variable:
        result = array.values.copy()
        samples = array["sample"].values.tolist()
        variables = array["variable"].values.tolist()
        observed = np.flatnonzero(array["role"].values == "observed")
        for task, x in zip(array["task"].values.tolist(), result, strict=True):
            for position in observed:
                values = x[..., position].astype(np.float64)
                draws = Draws(self.seed, task, samples, variables[position], array.sizes["time"])
                if not np.isnan(values).all():
                    x[..., position] = self.measure(values, draws)
        return xr.Variable(array.dims, result)


class SensorLag(Measurement):
    """Each variable is read through a sensor that is late and slow, by amounts of its own."""

    def measure(self, values: Floats, draws: Draws) -> Floats:
        """Delay the values, and pass them through a first-order lag. Gaps stay where they are.

        The delay and the time constant are each uniform from 0 to twice the level. A sensor starts
        at its sample's first value, and feels the last value through a gap.
        """
        longest = 2 * self.observation.sensor_lag
        whole, fraction = divmod(longest * draws.for_all_samples("delay"), 1)
        time_constant = longest * draws.for_all_samples("time constant")
        memory = time_constant / (1 + time_constant)

        held = pd.DataFrame(values.T).ffill().bfill().to_numpy()
        steps = np.arange(len(held)) - int(whole)
        delayed = (1 - fraction) * held[steps.clip(0)] + fraction * held[(steps - 1).clip(0)]
        # A compiled filter may fuse a product and a sum, and so round otherwise on another CPU.
        readings = accumulate(delayed, lambda last, felt: felt + memory * (last - felt))
        return np.where(np.isnan(values), np.nan, np.array(list(readings)).T)


class Noise(Measurement):
    """Independent Gaussian noise is added, which does not feed back into the system."""

    def measure(self, values: Floats, draws: Draws) -> Floats:
        """Return x + s * sd(x[t] - x[t - 1]) * e, where e is standard normal."""
        changes = np.diff(values, axis=1)
        changes = changes[~np.isnan(changes)]
        spread = float(f"{changes.std():.{SPREAD_DIGITS}g}") if changes.size else 0.0
        return values + self.observation.noise * spread * draws.normal("noise")


class Levels(Measurement):
    """Each variable's range is cut into equal intervals, and a value becomes the middle of its."""

    def measure(self, values: Floats, draws: Draws) -> Floats:
        """Put the outliers in the outer intervals, unless nothing but outliers varies."""
        count = self.observation.levels
        assert count
        ordered = np.sort(values[~np.isnan(values)])
        outliers = len(ordered) // TAIL
        low, high = ordered[[outliers, -1 - outliers]]
        if low == high:
            low, high = ordered[[0, -1]]
        if low == high:
            return values
        width = (high - low) / count
        interval = np.floor((values - low) / width).clip(0, count - 1)
        return np.asarray(low + (interval + 0.5) * width)


class Gaps(Measurement):
    """Some values become NaN. A larger share has the gaps of a smaller one, and more."""

    def measure(self, values: Floats, draws: Draws) -> Floats:
        """Give each value a number from 0 to 1, and remove those with less than the share."""
        turns = draws.uniform("gaps")
        if self.observation.gap_pattern == "runs":
            turns = _held_through_stretches(turns, draws.uniform("runs") < 1 / MEAN_STRETCH)
        elif self.observation.gap_pattern == "value":
            turns = _share_above(values, tie_breakers=turns)
        return np.where(turns < self.observation.gaps, np.nan, values)


class Length(Condition):
    """Only the first steps of the first samples are kept."""

    def narrow(self, view: View) -> View:
        """Say how many steps are seen. A regime that begins after them is no part of the truth."""
        length = self.observation.length
        assert length
        if length > view.samples * view.steps:
            raise CausalmintError(
                f"length={length} is more than there is: a task has {view.samples:,} sample(s), "
                f"and {view.steps:,} steps of each are seen."
            )
        samples, steps = Observation(length=length).shape(view.samples, view.steps)
        if steps < FEWEST_STEPS:
            raise CausalmintError(f"length={length} leaves each of {samples} samples one step.")
        return replace(view, samples=samples, steps=steps)

    def change(self, series: xr.Dataset, view: View) -> xr.Dataset:
        """Cut the series."""
        return series.isel(sample=slice(view.samples), time=slice(view.steps))


def conditions_in(observation: Observation, seed: int) -> list[Condition]:
    """Return the conditions that an observation asks for, in the order in which they apply."""
    is_asked_for: dict[type[Condition], object] = {
        Hide: observation.hide,
        Downsample: observation.average * observation.subsample > 1,
        SensorLag: observation.sensor_lag,
        Noise: observation.noise,
        Levels: observation.levels,
        Gaps: observation.gaps,
        Length: observation.length,
    }
    return [condition(observation, seed) for condition, asked in is_asked_for.items() if asked]


def _check_names(hidden: list[str], roles: dict[str, str]) -> None:
    for name in hidden:
        if name not in roles:
            raise CausalmintError(
                f'There is no variable "{name}" to hide. '
                f'Did you mean "{nearest(name, list(roles))}"?'
            )
        if hidden.count(name) > 1:
            raise CausalmintError(f'hide names "{name}" more than once.')
        if roles[name] == "residual":
            raise CausalmintError(
                f'"{name}" is a residual series, and cannot be hidden. Every variable would be a '
                "cause of the one that it belongs to."
            )


def _block_means(x: Floats, starts: np.ndarray, size: int) -> Floats:
    """Average `x` (sample, time, variable) over the blocks at `starts`, leaving out any gaps."""
    total = np.zeros((len(x), len(starts), x.shape[2]))
    count = np.zeros(total.shape)
    for offset in range(size):
        values = x[:, starts + offset]
        is_recorded = ~np.isnan(values)
        total += np.where(is_recorded, values, 0)
        count += is_recorded
    with np.errstate(invalid="ignore"):
        return np.asarray(total / count, dtype=x.dtype)


def _held_through_stretches(values: Floats, is_start: Flags) -> Floats:
    """Give each step of `values` (sample, time) the value at the start of its stretch."""
    starts = np.where(is_start, np.arange(values.shape[1]), 0)
    return np.take_along_axis(values, np.maximum.accumulate(starts, axis=1), axis=1)


def _share_above(values: Floats, tie_breakers: Floats) -> Floats:
    """Return for each value the share of the recorded ones that are higher. Gaps rank last."""
    highest_first = np.lexsort((tie_breakers.ravel(), -values.ravel()))
    ranks = np.empty(values.size)
    ranks[highest_first] = np.arange(values.size) + 0.5
    return np.asarray(ranks.reshape(values.shape) / np.count_nonzero(~np.isnan(values)))
