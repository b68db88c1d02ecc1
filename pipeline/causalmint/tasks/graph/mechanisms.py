"""The graph of what made a task is measured by intervening on it, as on a black box.

A generator offers each task's transition function as a `Mechanism`, or its right-hand sides as
`Equations`. Neither tells its graph. A probe is a stored window of steps. An intervention changes
one input of a probe with all else fixed, and an output that then changes has that input as a
direct cause. Generators measure the strength of edges in this way, and the certificate the graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple, Protocol, Self, cast

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.progress import track
from causalmint.schema.params import Split
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.hidden_paths import Edges, share_a_cause, through_hidden

Values = NDArray[np.float32]
Floats = NDArray[np.float64]

PROBES = 128
SAMPLES_PROBED = 128
FEWEST_OFF_BOUNDS = 8
"""Each variable gets at least this many probes in which it is not on one of its bounds."""
EQUATION_PROBES = 64
EQUATION_SHIFTS = (0.1, 1.0, 30.0, 1e4)
"""The sizes of the interventions on equations, in the cause's standard deviations."""
GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2
ALL_TIMES = slice(None)
UNFIT_HIDDEN = "The hidden variables in the model are not finite, or not those of x."


class Mechanism(Protocol):
    """This is the transition function that made one task of series, without its graph.

    It is a structural causal model, `x[t] = f(x[t - lags], ..., x[t], noise[t])`, in which a
    variable may read others at its own step. The certificate finds the graph by changing one input
    at a time, so an output must keep every bit when an input that it does not read changes.

    It may also be `PartlyHidden`, or `Switching`.
    """

    @property
    def variables(self) -> list[str]:
        """The names of the variables, in the order of every axis `variable`."""

    @property
    def roles(self) -> list[str]:
        """The role of each variable: `observed`, `residual` or `clock`."""

    @property
    def lags(self) -> int:
        """The number of earlier steps that the function reads."""

    @property
    def scale(self) -> Floats:
        """The unit of each variable's replay error, such as its standard deviation."""

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """Return the exogenous inputs of some samples, from step 0 on.

        Args:
            sampling: The seed and the other settings with which the store was generated.
            samples: The numbers of the samples.
            steps: How many steps to return.

        Returns:
            An array (sample, step, input). First come the independent draws, and then the value
                of each variable with the role `clock`.
        """

    def step(self, history: Values, noise: Values, current: Values, /) -> Values:
        """Evaluate each variable's structural equation once.

        Args:
            history: The earlier steps (batch, lag, variable), oldest first.
            noise: The exogenous inputs of this step (batch, input).
            current: The values (batch, variable) that an equation reads for causes at its own
                step. Since they are given and not computed, a change in the result is a direct
                effect.

        Returns:
            The value of each variable at this step, (batch, variable).
        """

    def measure(self, sampling: Sampling, samples: Sequence[int], x: Values) -> Values:
        """Apply the measurement model to `x` (sample, time, variable), but leave no gaps.

        This is called only if `sampling.measured` is set.
        """

    def gaps(
        self, sampling: Sampling, samples: Sequence[int], steps: int
    ) -> NDArray[np.bool_] | None:
        """Return where `measured` has gaps, (sample, step, variable), or None if that is unknown.

        This is called only if `sampling.measured` asks for gaps.
        """


class PartlyHidden(Mechanism, Protocol):
    """This mechanism has hidden variables. In `scale` and `step`, they follow the others."""

    def hidden(self, samples: Sequence[int]) -> Values:
        """Return their values (sample, step, hidden variable), over the warmup and then time."""


class Switching(Mechanism, Protocol):
    """This mechanism changes with time. It does not tell when, so that the store is held to it."""

    @property
    def regimes(self) -> Sequence[Mechanism]:
        """The mechanism of each regime, in order."""


class Equations(Protocol):
    """These are the equations that made one task of a dynamical system, without their graph.

    Variable j causes variable i if the right-hand side of i's equation depends on j. Some
    variables may be hidden. In every array, those follow the observed ones.
    """

    @property
    def variables(self) -> list[str]:
        """The names of the observed variables."""

    @property
    def roles(self) -> list[str]:
        """The role of each of `variables`."""

    @property
    def lags(self) -> int:
        """The number of earlier steps in a window, and in the store's `warmup`."""

    @property
    def labels(self) -> dict[str, object]:
        """The task's other coordinates by name, such as `system`, which the store must match."""

    @property
    def scale(self) -> Floats:
        """The standard deviation of each variable, hidden ones included."""

    def hidden(self) -> Values:
        """Return the hidden variables (sample, step, variable), over the warmup and then time."""

    def right_sides(self, windows: Floats) -> Floats:
        """Evaluate the right-hand side of each variable's equation.

        Args:
            windows: The steps (batch, lags + 1, variable), oldest first, up to the step itself.

        Returns:
            Each variable's derivative, or its value if it is a function of others, with the axes
                (batch, variable).
        """

    def replay(
        self,
        sampling: Sampling,
        samples: Sequence[int],
        redrawn: NDArray[np.int64],
        series: Values,
    ) -> Values:
        """Compute each step after the warmup from the stored steps before it and the seeded noise.

        Args:
            sampling: The seed and the other settings with which the store was generated.
            samples: The numbers of the samples.
            redrawn: How often each sample diverged and was drawn again.
            series: The stored values (sample, step, variable), over the warmup and then time.

        Returns:
            The recomputed values (sample, time, variable), hidden variables included.
        """


def series_coordinates(
    roles: Mapping[str, str],
    tasks: int,
    samples: int,
    steps: int,
    lags: int,
    split: tuple[str, Sequence[Split]],
) -> xr.Dataset:
    """Return the coordinates that every store of series or of a dynamical system has.

    `roles` maps each variable to its role, in their order. `split` gives the axis that is split,
    which is `task` or `sample`, and the labels along it.
    """
    split_axis, split_labels = split
    coordinates = {
        "task": np.arange(tasks),
        "sample": np.arange(samples),
        "time": np.arange(steps),
        "before": np.arange(-lags, 0),
        "lag": np.arange(lags + 1),
        **dict.fromkeys(["variable", "cause", "effect"], np.array(list(roles), object)),
        "role": ("variable", np.array(list(roles.values()), object)),
        "split": (split_axis, np.array(split_labels, object)),
    }
    return xr.Dataset(coords=coordinates)


def hidden_count(mechanism: Mechanism | Equations) -> int:
    """Return the number of hidden variables, which have a scale but no name."""
    return len(mechanism.scale) - len(mechanism.variables)


def names_with_hidden(mechanism: Mechanism | Equations) -> list[str]:
    """Return a name for each variable, with any hidden ones last."""
    return mechanism.variables + [f"hidden {number}" for number in range(hidden_count(mechanism))]


class Regime(NamedTuple):
    """This is a stretch of time, and the mechanism that a store says was at work in it."""

    mechanism: Mechanism
    times: slice


def regimes_of(data: xr.Dataset, mechanism: Mechanism) -> list[Regime]:
    """Return the regimes of one task, by its `active_regime`. Without that there is one."""
    if "active_regime" not in data:
        return [Regime(mechanism, ALL_TIMES)]
    mechanisms = cast(Switching, mechanism).regimes
    borders = np.searchsorted(data["active_regime"].values, np.arange(len(mechanisms) + 1)).tolist()
    stretches = starmap(slice, pairwise(borders))
    return list(map(Regime, mechanisms, stretches))


def evaluate(mechanism: Mechanism, windows: Values, noise: Values) -> Values:
    """Compute the last step of `windows` (batch, lags + 1, variable) again, with this noise."""
    return mechanism.step(windows[:, :-1], noise, windows[:, -1])


@dataclass(frozen=True)
class Steps:
    """These are the stored steps of one task, each with all that its equations read."""

    windows: Values
    """The axes are (sample, time, lags + 1, variable). A window ends in the step itself, and has
    any hidden variables last."""
    noise: Values
    """The axes are (sample, time, input)."""

    @classmethod
    def of(cls, data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Self:
        """Cut one task's `warmup` and `x` into windows, and draw their noise again."""
        series = np.concatenate([data["warmup"].values, data["x"].values], axis=1)
        samples = data["sample"].values.tolist()
        if hidden_count(mechanism):
            hidden = cast(PartlyHidden, mechanism).hidden(samples)
            expected = (*series.shape[:2], hidden_count(mechanism))
            if hidden.shape != expected or not np.isfinite(hidden).all():
                raise CausalmintError(UNFIT_HIDDEN)
            series = np.dstack([series, hidden])
        windows = sliding_window_view(series, mechanism.lags + 1, axis=1).swapaxes(2, 3)
        return cls(windows, mechanism.noise(sampling, samples, data.sizes["time"]))

    def during(self, times: slice) -> "Steps":
        """Return the steps at these times."""
        return Steps(self.windows[:, times], self.noise[:, times])


@dataclass(frozen=True)
class Probes:
    """These are stored steps on which to intervene in a `Mechanism`.

    The size of an intervention's effect on variable i is `sqrt(sum_p w_p d_pi^2) / s_i`, where
    d_pi is the change in i at probe p, w_p is the probe's weight and s_i is i's standard deviation.
    """

    mechanism: Mechanism
    windows: Values
    """The axes are (probe, lags + 1, variable)."""
    noise: Values
    """The axes are (probe, input)."""
    substitutes: Values
    """Other stored windows, from which an intervention takes its values."""
    weights: Floats
    """The share of all steps that each probe stands for."""
    deviations: Floats
    """The standard deviation of each variable."""

    @classmethod
    def of(
        cls,
        data: xr.Dataset,
        mechanism: Mechanism,
        sampling: Sampling,
        count: int = PROBES,
        times: slice = ALL_TIMES,
    ) -> Self:
        """Choose at least `count` random steps at these times, from one task's first samples."""
        steps = Steps.of(data.isel(sample=slice(SAMPLES_PROBED)), mechanism, sampling).during(times)
        values = np.concatenate(steps.windows[:, :, -1])
        bits = np.random.PCG64(0)
        chosen, weights = _choose_probes(values, count, bits)
        others = _draw(np.arange(len(values)), len(chosen), bits)
        samples_and_steps = steps.windows.shape[:2]
        probed = np.unravel_index(chosen, samples_and_steps)
        substitutes = steps.windows[np.unravel_index(others, samples_and_steps)]
        deviations = values.std(axis=0, dtype=np.float64)
        deviations = np.where(deviations > 0, deviations, mechanism.scale)
        return cls(
            mechanism, steps.windows[probed], steps.noise[probed], substitutes, weights, deviations
        )

    def strength(self) -> Values:
        """Return the size (cause, effect) of the effect of replacing a cause's whole window.

        The hidden variables are left out, and a path through them counts as in `through_hidden`.
        """
        sizes = []
        for cause in track(range(self.windows.shape[2]), "measuring each cause's strength"):
            windows = self.windows.copy()
            windows[:, :, cause] = self.substitutes[:, :, cause]
            sizes.append(self._effect_size(windows, self.noise))
        shown = len(self.mechanism.variables)
        return through_hidden(np.array(sizes, dtype=np.float32), shown)[:shown, :shown]

    def effects_by_lag(self, cause: int) -> Floats:
        """Return the size (lag, effect) of the effect of replacing the cause at one lag alone.

        Every fourth value is shifted by up to three standard deviations more, to reach a
        dependence that only shows at extremes. So is any that would otherwise stay the same.
        """
        probes, steps, _ = self.windows.shape
        shifts = (_low_discrepancy(probes) * 6 - 3) * self.deviations[cause]
        is_fourth = np.arange(probes) % 4 == 0
        sizes = []
        for lag in range(steps):
            place = np.s_[:, -1 - lag, cause]
            substitutes = self.substitutes[place]
            is_shifted = is_fourth | (substitutes == self.windows[place])
            windows = self.windows.copy()
            windows[place] = np.where(is_shifted, substitutes + shifts, substitutes)
            sizes.append(self._effect_size(windows, self.noise))
        return np.array(sizes)

    def confounded(self, edges: Edges | None = None) -> Edges:
        """Return the pairs (variable, variable) that both change when one input is negated.

        With hidden variables, `edges` (cause, effect) must be the measured graph between all. A
        pair is then also confounded if an input or a hidden variable reaches both through those.
        """
        moved = []
        for position in range(self.noise.shape[1]):
            noise = self.noise.copy()
            noise[:, position] *= -1
            moved.append(self._effect_size(self.windows, noise) != 0)
        if edges is None:
            return share_a_cause(np.array(moved))
        shown = len(self.mechanism.variables)
        with_inputs = np.pad(np.vstack([edges, *moved]), [(0, 0), (0, len(moved))])
        return share_a_cause(through_hidden(with_inputs, shown)[shown:, :shown])

    @cached_property
    def _baseline(self) -> Values:
        return evaluate(self.mechanism, self.windows, self.noise)

    def _effect_size(self, windows: Values, noise: Values) -> Floats:
        """Return the root mean square change of each variable, in its standard deviations.

        Every call has the baseline's shape, so what does not depend on the input keeps its bits.
        """
        change = evaluate(self.mechanism, windows, noise).astype(np.float64) - self._baseline
        return np.asarray(np.sqrt(self.weights @ np.square(change)) / self.deviations)


@dataclass(frozen=True)
class EquationProbes:
    """These are stored steps on which to intervene in the right-hand sides of `Equations`."""

    equations: Equations
    windows: Floats
    """The axes are (probe, lags + 1, variable), with the hidden variables."""

    @classmethod
    def of(cls, series: Values, equations: Equations) -> Self:
        """Choose windows from all over `series` (sample, warmup and time, variable)."""
        steps = series.shape[1] - equations.lags
        samples = np.arange(EQUATION_PROBES) % len(series)
        starts = (_low_discrepancy(EQUATION_PROBES) * steps).astype(int)
        times = starts[:, None] + np.arange(equations.lags + 1)
        return cls(equations, series[samples[:, None], times].astype(np.float64))

    def effects(self) -> Floats:
        """Return the largest change (lag, cause, effect) when one cause is shifted at one lag.

        The shifts go far enough in both directions to leave a flat part of an activation.
        """
        shifts = np.resize(np.outer([1, -1], EQUATION_SHIFTS), EQUATION_PROBES)
        shifts = shifts * (1 + _low_discrepancy(EQUATION_PROBES))
        _, steps, variables = self.windows.shape
        largest = np.empty((steps, variables, variables))
        for lag, cause in np.ndindex(steps, variables):
            windows = self.windows.copy()
            windows[:, -1 - lag, cause] += shifts * self.equations.scale[cause]
            largest[lag, cause] = np.abs(self._change(windows)).max(axis=0)
        return np.nan_to_num(largest, nan=np.inf, posinf=np.inf)

    def strength(self) -> Values:
        """Return the size (cause, effect) of the effect of replacing a cause's whole window.

        It is the root mean square change of the effect's right-hand side, in units of that side's
        standard deviation over the probes. It is capped, so that it fits in float32.
        """
        substitutes = np.roll(self.windows, 1, axis=0)
        mean_squares = []
        for cause in range(self.windows.shape[2]):
            windows = self.windows.copy()
            windows[..., cause] = substitutes[..., cause]
            mean_squares.append(np.square(self._change(windows)).mean(axis=0))
        deviations = self._baseline.std(axis=0)
        deviations = np.where(deviations > 0, deviations, 1)
        sizes = np.sqrt(mean_squares).clip(max=1e30 * deviations)
        return np.asarray(sizes / deviations, np.float32)

    @cached_property
    def _baseline(self) -> Floats:
        return self.equations.right_sides(self.windows)

    def _change(self, windows: Floats) -> Floats:
        return self.equations.right_sides(windows) - self._baseline


def _choose_probes(
    values: Values, count: int, bits: np.random.PCG64
) -> tuple[NDArray[np.int64], Floats]:
    """Return random rows of `values` (step, variable), and their importance weights.

    A variable that is mostly on a bound, such as rain, can move in few steps. If the first draw
    has few rows in which it is off its bounds, more are added. No claimed graph has a say in this.
    """
    is_off_bounds = np.ones(values.shape, dtype=bool)
    for extreme in (values.min(axis=0), values.max(axis=0)):
        is_extreme = values == extreme
        is_bound = is_extreme.sum(axis=0) > 1
        is_off_bounds &= ~(is_extreme & is_bound)
    chosen = _draw(np.arange(len(values)), count, bits)
    expected_draws = np.full(len(values), count / len(values))
    for column in is_off_bounds.T:
        if column.any() and column[chosen].sum() < FEWEST_OFF_BOUNDS:
            rows = np.flatnonzero(column)
            chosen = np.append(chosen, _draw(rows, FEWEST_OFF_BOUNDS, bits))
            expected_draws[rows] += FEWEST_OFF_BOUNDS / len(rows)
    weights = 1 / expected_draws[chosen]
    return chosen, weights / weights.sum()


def _draw(rows: NDArray[np.int64], count: int, bits: np.random.PCG64) -> NDArray[np.int64]:
    """Draw with replacement, from raw bits so that every version of numpy draws the same."""
    return np.asarray(rows[bits.random_raw(count) % np.uint64(len(rows))])


def _low_discrepancy(count: int) -> Floats:
    """Return numbers in [0, 1) of which any first few are spread evenly."""
    return np.asarray(np.arange(count) * GOLDEN_RATIO_CONJUGATE % 1)
