"""The stage `generate`: each task's samples, and the graphs that its equations have."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import kernels
from causalmint.generators.dynamics.params import DynamicsModel, SampleParams
from causalmint.generators.dynamics.runs import Draw, keys_of, on_all_cores, run
from causalmint.generators.dynamics.system import Floats, System, Values, dependence, system_of
from causalmint.generators.dynamics.wording import assumptions, describe_method
from causalmint.generators.interface import Generated
from causalmint.io.documents import parse
from causalmint.io.stores import DESCRIPTION, Model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.hidden_paths import latent_projection, through_hidden
from causalmint.tasks.graph.mechanisms import EquationProbes, series_coordinates

MOST_TASKS_IN_A_PART = 32
MOST_VALUES_IN_A_PART = 2**24
MOST_DRAWS = 1000
MOST_FORCED_DRAWS = 50
"""`fit` keeps only forced networks that last, so one that diverges does so late, and slowly."""
GRAPH_AXES = ("cause", "effect")
AXES = {
    "x": ("sample", "time", "variable"),
    "warmup": ("sample", "before", "variable"),
    "hidden": ("sample", "step", "hidden_variable"),
    "redrawn": ("sample",),
    "lagged_graph": ("lag", *GRAPH_AXES),
}


def generate(params: SampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    """Return a dataset whose parts each hold a few whole tasks."""
    description = parse(DynamicsModel, model.description, DESCRIPTION)
    tasks = range(len(description.groups))
    observed = len(description.variables)
    most_variables = int(np.diff(model.weights["unit.first"]).max())
    size = MOST_VALUES_IN_A_PART // (params.count * params.length * most_variables)
    size = min(max(size, 1), MOST_TASKS_IN_A_PART)
    sampler = _Sampler(params, model, description, most_variables - observed)

    def make(numbers: range) -> Iterator[xr.Dataset]:
        for number in numbers:
            yield sampler.part(tasks[number * size : (number + 1) * size])

    return Generated(
        coordinates=_coordinates(params, description),
        sampling=Sampling(seed=params.seed, burn_in=params.burn_in),
        method=describe_method(description, params),
        assumptions=assumptions(description),
        count=math.ceil(len(tasks) / size),
        make=make,
        time_steps=[system_of(model, task).time_step(observed) for task in tasks],
    )


@dataclass(frozen=True)
class CompiledEquations:
    """These are a task's equations as the certificate calls them, by the protocol `Equations`."""

    model: Model
    task: int
    system: System

    @property
    def variables(self) -> list[str]:
        """The names of the observed variables."""
        return list(self.model.description["variables"])

    @property
    def roles(self) -> list[str]:
        """The role of each of `variables`."""
        return ["observed"] * len(self.variables)

    @property
    def lags(self) -> int:
        """The number of steps in the warmup, which is also the longest lag of the graph."""
        return int(self.model.description["lags"])

    @property
    def labels(self) -> dict[str, object]:
        """The task's number, its settings and the node of each variable, by coordinate."""
        settings = self.model.description["settings"]
        own = {name: values[self.task] for name, values in settings.items()}
        return {"node": self.model.description["nodes"], "task": self.task, **own}

    @property
    def scale(self) -> Floats:
        """The standard deviation of each variable, hidden ones included."""
        return self.system.scale

    def hidden(self) -> Values:
        """Return the hidden values as (sample, warmup and time, hidden variable)."""
        count = len(self.scale) - len(self.variables)
        if not count:
            return np.empty((0, 0, 0), dtype=np.float32)
        stored = self.model.hidden
        if stored is None or "hidden" not in stored or self.task >= stored.sizes["task"]:
            raise CausalmintError("The model lacks the hidden variables that replay needs.")
        return np.asarray(stored["hidden"][self.task, ..., :count].values)

    def right_sides(self, windows: Floats) -> Floats:
        """Evaluate the equations on `windows` (probe, step, variable), as (probe, variable)."""
        return kernels.right_sides(self.system, np.ascontiguousarray(windows))

    def replay(
        self, sampling: Sampling, samples: Sequence[int], redrawn: NDArray[np.int64], series: Values
    ) -> Values:
        """Compute each step after the warmup from those before it in `series`, and the seed."""
        keys = keys_of(sampling.seed, self.task, samples, redrawn)
        out = np.full_like(series, np.nan)
        kernels.advance(self.system, series, out, keys, self.lags, 0)
        return out[:, self.lags :]


def mechanism(model: Model, device: str, task: int) -> CompiledEquations:
    """Return one task's equations. They run on the CPU, whatever the device."""
    return CompiledEquations(model, task, system_of(model, task))


@dataclass(frozen=True)
class _Sampler:
    params: SampleParams
    model: Model
    description: DynamicsModel
    most_hidden: int
    """The most hidden variables in any task. Those of the other tasks are padded to as many."""

    def part(self, tasks: range) -> xr.Dataset:
        """Return all arrays of these tasks."""
        count = self.params.count
        equations = [mechanism(self.model, "cpu", task) for task in tasks]
        samples = on_all_cores(lambda pair: self._sample(*pair), product(equations, range(count)))
        by_task = [samples[first : first + count] for first in range(0, len(samples), count)]
        made = on_all_cores(lambda pair: self._arrays(*pair), zip(equations, by_task, strict=True))
        arrays = {}
        for name in made[0]:
            axes = ("task", *AXES.get(name, GRAPH_AXES))
            arrays[name] = axes, np.stack([task[name] for task in made])
        return xr.Dataset(arrays, {"task": tasks})

    def _sample(self, equations: CompiledEquations, sample: int) -> tuple[Values, int]:
        """Return a sample's first run that does not diverge, and how many diverged before it.

        The run (step, variable) includes the warmup and the hidden variables.
        """
        model = self.description.params
        has_forced_children = model.family == "coupled" and model.coupling == "forced"
        is_forced = has_forced_children or model.family == "oscillators"
        draws = MOST_FORCED_DRAWS if is_forced else MOST_DRAWS
        longest = 0
        for redrawn in range(draws):
            draw = Draw.of(self.params, equations.task, sample, redrawn)
            (series,), (survived,) = run(equations.system, *draw, self.params.length)
            if survived:
                return series[draw.burn_in - equations.lags :], redrawn
            lasted = np.isfinite(series[draw.burn_in :]).all(axis=1).sum()
            longest = max(longest, int(lasted))

        if is_forced:
            advice = "lower model.forcing, or draw other networks with another model.seed"
        elif model.family == "formulas" and any(model.diffusions):
            advice = "or lower model.diffusion"
        elif model.family in ("formulas", "lorenz96"):
            advice = "or lower model.noise"
        else:
            advice = "lower model.noise, or leave the system out of model.systems"
        settings = [f"{name} {equations.labels[name]}" for name in self.description.settings]
        raise CausalmintError(
            f"Task {equations.task} ({', '.join(settings)}) diverged in all {draws:,} runs. "
            f"The longest lasted {longest:,} of {self.params.length:,} steps.\n"
            f"Shorten sample.length, {advice}."
        )

    def _arrays(
        self, equations: CompiledEquations, samples: list[tuple[Values, int]]
    ) -> dict[str, NDArray[Any]]:
        """Return one task's arrays, each without the axis `task`."""
        runs, redrawn = zip(*samples, strict=True)
        series = np.stack(runs)
        lags = equations.lags
        observed = len(equations.variables)
        strength = through_hidden(EquationProbes.of(series, equations).strength(), observed)
        arrays = {
            "x": series[:, lags:, :observed],
            "warmup": series[:, :lags, :observed],
            "redrawn": np.array(redrawn),
            "strength": strength[:observed, :observed],
            **latent_projection(dependence(equations.system, lags), observed),
        }
        if "hidden_driver" not in self.description.settings:
            del arrays["direct_graph"]
        if self.most_hidden:
            hidden = series[..., observed:]
            padding = self.most_hidden - hidden.shape[-1]
            arrays["hidden"] = np.pad(hidden, [(0, 0), (0, 0), (0, padding)])
        return arrays


def _coordinates(params: SampleParams, description: DynamicsModel) -> xr.Dataset:
    roles = dict.fromkeys(description.variables, "observed")
    tasks = len(description.groups)
    axes = series_coordinates(
        roles, tasks, params.count, params.length, description.lags, description.split(params)
    )
    labels = {"node": ("variable", np.array(description.nodes, dtype=object))}
    for name, values in description.settings.items():
        is_text = isinstance(values[0], str)
        labels[name] = "task", np.array(values, dtype=object if is_text else None)
    return axes.assign_coords(labels)
