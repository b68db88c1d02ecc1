"""Generating: each task's samples, and the graphs that its equations have.

A task's compiled equations, as the certificate calls them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import kernels
from causalmint.generators.dynamics.audit import assumptions, method
from causalmint.generators.dynamics.params import DynamicsModel, SampleParams
from causalmint.generators.dynamics.runs import Values, keys_of, on_all_cores, run
from causalmint.generators.dynamics.system import Floats, System, dependence, system_of
from causalmint.generators.interface import Generated
from causalmint.io.documents import parse
from causalmint.io.stores import DESCRIPTION, Model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.mechanisms import (
    SideProbes,
    project,
    series_coordinates,
    through_hidden,
)


@dataclass(frozen=True)
class CompiledEquations:
    model: Model
    task: int
    system: System

    @property
    def variables(self) -> list[str]:
        return list(self.model.description["variables"])

    @property
    def roles(self) -> list[str]:
        return ["observed"] * len(self.variables)

    @property
    def lags(self) -> int:
        return int(self.model.description["lags"])

    @property
    def labels(self) -> dict[str, object]:
        settings = self.model.description["settings"]
        own = {name: values[self.task] for name, values in settings.items()}
        return {"node": self.model.description["nodes"], "task": self.task, **own}

    @property
    def scale(self) -> Floats:
        return self.system.scale

    def hidden(self) -> Values:
        count, stored = len(self.scale) - len(self.variables), self.model.hidden
        if not count:
            return np.empty((0, 0, 0), dtype=np.float32)
        if stored is None or "hidden" not in stored or self.task >= stored.sizes["task"]:
            raise CausalmintError("The model lacks the hidden variables that replay needs.")
        return np.asarray(stored["hidden"][self.task, ..., :count].values)

    def right_sides(self, windows: Floats) -> Floats:
        return kernels.right_sides(self.system, np.ascontiguousarray(windows))

    def replay(
        self, sampling: Sampling, samples: Sequence[int], redrawn: NDArray[np.int64], series: Values
    ) -> Values:
        keys = keys_of(sampling.seed, self.task, samples, redrawn)
        out = np.full_like(series, np.nan)
        kernels.advance(self.system, series, out, keys, self.lags, 0)
        return out[:, self.lags :]


def mechanism(model: Model, device: str, task: int) -> CompiledEquations:
    return CompiledEquations(model, task, system_of(model, task))


MOST_TASKS, MOST_VALUES = 32, 2**24  # in one part
MOST_DRAWS, STAGGER = 1000, 200
# `fit` keeps only forced networks that last. One that diverges does so late, and slowly.
MOST_FORCED_DRAWS = 50
STRIDE = 11  # through the starts, for a run that is drawn again; it reaches all of them
SQUARE = ("cause", "effect")
AXES = {
    "x": ("sample", "time", "variable"),
    "warmup": ("sample", "before", "variable"),
    "hidden": ("sample", "step", "hidden_variable"),
    "redrawn": ("sample",),
    "lagged_graph": ("lag", *SQUARE),
}


def generate(params: SampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    description = parse(DynamicsModel, model.description, DESCRIPTION)
    tasks, widest = len(description.groups), int(np.diff(model.weights["unit.first"]).max())
    size = min(max(MOST_VALUES // (params.count * params.length * widest), 1), MOST_TASKS)
    maker = _Maker(params, model, description, widest - len(description.variables))

    def make(numbers: range) -> Iterator[xr.Dataset]:
        return (maker.part(range(n * size, min((n + 1) * size, tasks))) for n in numbers)

    return Generated(
        _coordinates(params, description),
        Sampling(seed=params.seed, burn_in=params.burn_in),
        method(description, params),
        assumptions(description),
        -(-tasks // size),
        make,
    )


@dataclass(frozen=True)
class _Maker:
    params: SampleParams
    model: Model
    description: DynamicsModel
    most_hidden: int

    def part(self, tasks: range) -> xr.Dataset:
        equations, count = [mechanism(self.model, "cpu", task) for task in tasks], self.params.count
        runs = on_all_cores(lambda pair: self._sample(*pair), product(equations, range(count)))
        each = on_all_cores(
            lambda i: self._arrays(equations[i], runs[i * count : (i + 1) * count]),
            range(len(tasks)),
        )
        arrays = {
            name: (("task", *AXES.get(name, SQUARE)), np.stack([task[name] for task in each]))
            for name in each[0]
        }
        return xr.Dataset(arrays, {"task": tasks})

    def _sample(self, equations: CompiledEquations, sample: int) -> tuple[Values, int]:
        """With its warmup and hidden variables, and how many runs diverged before it."""
        params, task = self.params, equations.task
        draws = MOST_FORCED_DRAWS if self._is_forced else MOST_DRAWS
        longest = 0
        for redrawn in range(draws):
            keys = keys_of(params.seed, task, [sample], [redrawn])
            start = params.seed + sample + redrawn * STRIDE
            # Samples can share a start, and a slow system would keep them in step.
            burn_in = params.burn_in + int(keys[0]) % STAGGER
            series, sound = run(equations.system, keys, [start], burn_in, params.length)
            if sound[0]:
                return series[0, burn_in - equations.lags :], redrawn
            lasted = np.isfinite(series[0, burn_in:]).all(axis=1).sum()
            longest = max(longest, int(lasted))
        raise self._diverged(task, draws, longest)

    @property
    def _is_forced(self) -> bool:
        model = self.description.params
        return model.family == "coupled" and model.coupling == "forced"

    def _diverged(self, task: int, draws: int, longest: int) -> CausalmintError:
        settings = ", ".join(f"{k} {v[task]}" for k, v in self.description.settings.items())
        if self._is_forced:
            otherwise = "lower model.forcing, or draw other networks with another model.seed"
        else:
            otherwise = "lower model.noise, or leave the system out of model.systems"
        return CausalmintError(
            f"Task {task} ({settings}) diverged in all {draws:,} runs. "
            f"The longest lasted {longest:,} of {self.params.length:,} steps.\n"
            f"Shorten sample.length, {otherwise}."
        )

    def _arrays(
        self, equations: CompiledEquations, runs: list[tuple[Values, int]]
    ) -> dict[str, NDArray[Any]]:
        series, lags, n = np.stack([r[0] for r in runs]), equations.lags, len(equations.variables)
        strength = through_hidden(SideProbes.of(series, equations).strength(), n)
        arrays = {
            "x": series[:, lags:, :n],
            "warmup": series[:, :lags, :n],
            "redrawn": np.array([r[1] for r in runs]),
            "strength": strength[:n, :n],
            **project(dependence(equations.system, lags), n),
        }
        if not (self.description.params.family == "chaotic" and self.most_hidden):
            del arrays["direct_graph"]
        if self.most_hidden:
            padding = [(0, 0), (0, 0), (0, n + self.most_hidden - series.shape[2])]
            arrays["hidden"] = np.pad(series[..., n:], padding)
        return arrays


def _coordinates(params: SampleParams, description: DynamicsModel) -> xr.Dataset:
    def array(values: list[Any]) -> NDArray[Any]:
        return np.array(values, dtype=object if isinstance(values[0], str) else None)

    groups, roles = description.groups, dict.fromkeys(description.variables, "observed")
    split = "sample", params.split.labels(params.count)
    if max(groups):
        by_group = params.split.labels(max(groups) + 1)
        split = "task", [by_group[group] for group in groups]
    settings = {name: ("task", array(values)) for name, values in description.settings.items()}
    axes = series_coordinates(
        roles, len(groups), params.count, params.length, description.lags, split
    )
    return axes.assign_coords({"node": ("variable", array(description.nodes))} | settings)
