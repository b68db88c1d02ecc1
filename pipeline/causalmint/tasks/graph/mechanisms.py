"""From the graph of all variables to the graphs of the observed ones, which come first.

Measuring the graph of equations: change one input, and see which right-hand sides move.

Measuring a mechanism's graph: change one input with all else fixed, and see what moves.

The axes that every store of series has.

What made a task, as the certificate of each form sees it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from causalmint.progress import track
from causalmint.schema.params import Split
from causalmint.schema.stores import Sampling

Values = NDArray[np.float32]


class Mechanism(Protocol):
    """The step function that made a task, as the certificate sees it: without its graph."""

    @property
    def variables(self) -> list[str]: ...

    @property
    def roles(self) -> list[str]: ...

    @property
    def lags(self) -> int: ...

    @property
    def scale(self) -> NDArray[np.float64]:
        """The unit of each variable's replay error."""

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """What enters steps 0 and on from outside, (sample, step, input).

        First come the independent draws, and then the value of each variable with the role `clock`.
        """

    def step(self, history: Values, noise: Values, held: Values) -> Values:
        """Each variable's equation on `history` (batch, lag, variable), oldest step first.

        An equation that reads its own step reads `held` (batch, variable), so a change in the
        result is a direct effect. Returns (batch, variable).
        """

    def measure(self, sampling: Sampling, samples: Sequence[int], x: Values) -> Values:
        """`x` (sample, time, variable) under `sampling.measured`, but without the gaps."""

    def gaps(
        self, sampling: Sampling, samples: Sequence[int], steps: int
    ) -> NDArray[np.bool_] | None:
        """Where `measured` has gaps, (sample, step, variable), or None if the model cannot say."""


class Equations(Protocol):
    """The equations that made a task of a dynamical system, also without their graph."""

    @property
    def variables(self) -> list[str]:
        """The observed ones. In every array, hidden ones follow them."""

    @property
    def roles(self) -> list[str]: ...

    @property
    def lags(self) -> int: ...

    @property
    def labels(self) -> dict[str, object]:
        """The task's other coordinates, by name."""

    @property
    def scale(self) -> NDArray[np.float64]:
        """The spread of each variable, hidden ones included."""

    def hidden(self) -> Values:
        """(sample, warmup and time, hidden variable)."""

    def right_sides(self, windows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each derivative or function, on (batch, lag, variable) that ends in the step itself."""

    def replay(
        self,
        sampling: Sampling,
        samples: Sequence[int],
        redrawn: NDArray[np.int64],
        series: Values,
    ) -> Values:
        """Each step after the warmup, from those before it in `series` and the seeded noise."""


Mechanisms = Callable[[int], Mechanism]
Systems = Callable[[int], Equations]


def series_coordinates(
    roles: Mapping[str, str],
    tasks: int,
    samples: int,
    steps: int,
    lags: int,
    split: tuple[str, Sequence[Split]],
) -> xr.Dataset:
    """`roles` is by variable, in order. `split` is the axis that is split, and its labels."""
    coordinates = {
        "task": np.arange(tasks),
        "sample": np.arange(samples),
        "time": np.arange(steps),
        "before": np.arange(-lags, 0),
        "lag": np.arange(lags + 1),
        **dict.fromkeys(["variable", "cause", "effect"], np.array(list(roles), object)),
        "role": ("variable", np.array(list(roles.values()), object)),
        "split": (split[0], np.array(split[1], object)),
    }
    return xr.Dataset(coords=coordinates)


PROBES = 128
SAMPLES_PROBED = 128
FEWEST_FREE = 8
GOLDEN = (5**0.5 - 1) / 2  # the fractions of its multiples spread evenly


@dataclass(frozen=True)
class Steps:
    """Stored steps, each with all that its equations read."""

    windows: NDArray[np.float32]  # (sample, time, lags + 1, variable), ending in the step itself
    noise: NDArray[np.float32]  # (sample, time, draw)

    @classmethod
    def of(cls, data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Self:
        """From the `x` and `warmup` of one task."""
        series = np.concatenate([data["warmup"].values, data["x"].values], axis=1)
        windows = sliding_window_view(series, mechanism.lags + 1, axis=1).swapaxes(2, 3)
        samples = data["sample"].values.tolist()
        return cls(windows, mechanism.noise(sampling, samples, data.sizes["time"]))


@dataclass(frozen=True)
class Probes:
    """Stored steps to intervene on, and other values to put in their place."""

    mechanism: Mechanism
    windows: NDArray[np.float32]  # (probe, lags + 1, variable)
    noise: NDArray[np.float32]
    substitutes: NDArray[np.float32]  # like `windows`
    weights: NDArray[np.float64]  # (probe,): the share of all steps that each stands for
    spread: NDArray[np.float64]  # (variable,)

    @classmethod
    def of(
        cls, data: xr.Dataset, mechanism: Mechanism, sampling: Sampling, count: int = PROBES
    ) -> Self:
        """Steps from one task's first samples; the substitutes are other such steps."""
        steps = Steps.of(data.isel(sample=slice(SAMPLES_PROBED)), mechanism, sampling)
        shape, values = steps.noise.shape[:2], np.concatenate(steps.windows[:, :, -1])
        # Raw bits, so that the same steps are chosen under every version of numpy.
        bits = np.random.PCG64(0)
        chosen, weights = _choose(values, count, bits)
        others = _among(np.arange(len(values)), len(chosen), bits)
        here, there = (np.unravel_index(rows, shape) for rows in (chosen, others))
        spread = values.std(axis=0, dtype=np.float64)
        spread = np.where(spread > 0, spread, mechanism.scale)
        return cls(
            mechanism, steps.windows[here], steps.noise[here], steps.windows[there], weights, spread
        )

    @cached_property
    def baseline(self) -> NDArray[np.float32]:
        return self.mechanism.step(self.windows[:, :-1], self.noise, self.windows[:, -1])

    def change(
        self, windows: NDArray[np.float32], noise: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        """The root mean square change of each variable, in its standard deviations.

        Every call has the baseline's shape, so what does not depend on the input keeps its bits.
        """
        moved = self.mechanism.step(windows[:, :-1], noise, windows[:, -1])
        difference = moved.astype(np.float64) - self.baseline
        return np.asarray(np.sqrt(self.weights @ np.square(difference)) / self.spread)

    def strength(self) -> NDArray[np.float32]:
        """(cause, effect): the change when the cause's whole window is another step's."""
        rows = []
        for cause in track(range(self.windows.shape[2]), "measuring each cause's strength"):
            windows = self.windows.copy()
            windows[:, :, cause] = self.substitutes[:, :, cause]
            rows.append(self.change(windows, self.noise))
        return np.array(rows, dtype=np.float32)

    def effects_by_lag(self, cause: int) -> NDArray[np.float64]:
        """(lag, effect): the change when the cause has another value at that lag alone.

        Every fourth value is pushed up to three deviations further, to reach a dependence that only
        shows at extremes. So is any that would otherwise stay the same.
        """
        order = np.arange(len(self.windows))
        push, rows = (order * GOLDEN % 1 * 6 - 3) * self.spread[cause], []
        for lag in range(self.windows.shape[1]):
            windows, other = self.windows.copy(), self.substitutes[:, -1 - lag, cause]
            pushed = (order % 4 == 0) | (other == windows[:, -1 - lag, cause])
            windows[:, -1 - lag, cause] = other + push * pushed
            rows.append(self.change(windows, self.noise))
        return np.array(rows)

    def confounded(self) -> NDArray[np.bool_]:
        """(variable, variable): pairs that move with a draw, or another input, in common."""
        moved = []
        for draw in range(self.noise.shape[1]):
            noise = self.noise.copy()
            noise[:, draw] *= -1
            moved.append(self.change(self.windows, noise) != 0)
        reads = np.array(moved)
        return np.asarray((reads.T @ reads) & ~np.eye(reads.shape[1], dtype=bool))


def _choose(
    values: NDArray[np.float32], count: int, bits: np.random.PCG64
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Random rows of `values` (step, variable), and weights that undo any preference.

    A variable that is mostly on a bound, such as rain, can move in few steps. Each gets more rows
    in which it is free, if chance gave it few. No claimed graph has a say in this.
    """
    free = np.ones(values.shape, dtype=bool)
    for end in (values == values.min(axis=0), values == values.max(axis=0)):
        free &= ~end | (end.sum(axis=0) == 1)
    chosen = _among(np.arange(len(values)), count, bits)
    chance = np.full(len(values), count / len(values))
    for column in free.T:
        if column.any() and column[chosen].sum() < FEWEST_FREE:
            chosen = np.r_[chosen, _among(np.flatnonzero(column), FEWEST_FREE, bits)]
            chance += column * FEWEST_FREE / column.sum()
    weights = 1 / chance[chosen]
    return chosen, weights / weights.sum()


def _among(rows: NDArray[np.int64], count: int, bits: np.random.PCG64) -> NDArray[np.int64]:
    return np.asarray(rows[bits.random_raw(count) % np.uint64(len(rows))])


Floats = NDArray[np.float64]

EQUATION_PROBES = 64
PUSHES = (0.1, 1.0, 30.0, 1e4)  # in spreads


@dataclass(frozen=True)
class SideProbes:
    equations: Equations
    windows: Floats  # (probe, lags + 1, variable), hidden ones included

    @classmethod
    def of(cls, series: NDArray[np.float32], equations: Equations) -> Self:
        """Stored steps, spread over `series` (sample, warmup and time, variable)."""
        steps, order = series.shape[1] - equations.lags, np.arange(EQUATION_PROBES)
        rows = (order * GOLDEN % 1 * steps).astype(int)[:, None] + np.arange(equations.lags + 1)
        return cls(equations, series[order[:, None] % len(series), rows].astype(np.float64))

    @cached_property
    def baseline(self) -> Floats:
        return self.equations.right_sides(self.windows)

    def effects(self) -> Floats:
        """(lag, cause, effect): the largest change when the cause alone is pushed at that lag.

        The pushes go far enough in both directions to leave a flat part of an activation.
        """
        pushes = np.resize(np.outer([1, -1], PUSHES), EQUATION_PROBES) * (
            1 + np.arange(EQUATION_PROBES) * GOLDEN % 1
        )
        found = np.empty((*self.windows.shape[1:], self.windows.shape[2]))
        for lag, cause in np.ndindex(found.shape[:2]):
            windows = self.windows.copy()
            windows[:, -1 - lag, cause] += pushes * self.equations.scale[cause]
            found[lag, cause] = np.abs(self._change(windows)).max(axis=0)
        return np.nan_to_num(found, nan=np.inf, posinf=np.inf)

    def strength(self) -> NDArray[np.float32]:
        """(cause, effect): the typical change when the cause's window is another step's."""
        others, rows = np.roll(self.windows, 1, axis=0), []
        for cause in range(self.windows.shape[2]):
            windows = self.windows.copy()
            windows[..., cause] = others[..., cause]
            rows.append(np.square(self._change(windows)).mean(axis=0))
        return np.asarray(np.sqrt(rows).clip(max=1e30 * self._spread) / self._spread, np.float32)

    @cached_property
    def _spread(self) -> Floats:
        spread = self.baseline.std(axis=0)
        return np.where(spread > 0, spread, 1)

    def _change(self, windows: Floats) -> Floats:
        return self.equations.right_sides(windows) - self.baseline


Edges = NDArray[np.bool_]


def project(lagged: Edges, observed: int) -> dict[str, Edges]:
    """The arrays of a store, from (lag, cause, effect).

    A path whose inner variables are all hidden is an edge, at the sum of its lags.
    """
    lags, n = lagged.shape[:2]
    direct = np.asarray(lagged.any(axis=0))
    summary = through_hidden(direct, observed)
    reached = summary[observed:, :observed]
    unrolled = np.any([np.kron(np.eye(lags, k=k, dtype=bool), lagged[k]) for k in range(lags)], 0)
    paths = _closed(unrolled, np.flatnonzero(np.arange(lags * n) % n >= observed))
    return {
        "graph": summary[:observed, :observed],
        "direct_graph": direct[:observed, :observed],
        "lagged_graph": paths[:observed].reshape(observed, lags, n).swapaxes(0, 1)[..., :observed],
        "confounded": (reached.T @ reached) & ~np.eye(observed, dtype=bool),
    }


def through_hidden(edges: NDArray[Any], observed: int) -> NDArray[Any]:
    """Of strengths, a path has that of its weakest edge, and a pair that of its strongest path."""
    return _closed(edges, np.arange(observed, len(edges)))


def _closed(edges: NDArray[Any], inner: NDArray[np.intp]) -> NDArray[Any]:
    """Warshall's algorithm, through `inner` alone."""
    for k in inner:
        edges = np.maximum(edges, np.minimum(edges[:, k, None], edges[k]))
    return edges
