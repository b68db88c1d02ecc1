"""The stage `generate`: samples, their counterfactuals, and the graphs that made them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.audit import (
    assumptions,
    describe_method,
    edge_count,
    task_coordinates,
)
from causalmint.generators.causaltime.core.draws import Draws, Start, Stream
from causalmint.generators.causaltime.core.sampling import BATCH, Batch, Change, Sampler
from causalmint.generators.causaltime.core.transition import Intervention
from causalmint.generators.causaltime.mechanism import HIDDEN_AXES, GeneratorMechanism, mechanism
from causalmint.generators.causaltime.model import read_description, unpack_start
from causalmint.generators.causaltime.params import SampleParams
from causalmint.generators.causaltime.source import variable_index
from causalmint.generators.interface import Generated
from causalmint.io.stores import Model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.conditions import check_conditions
from causalmint.tasks.graph.mechanisms import Probes, Values, regimes_of, series_coordinates

SERIES = ("sample", "time", "variable")
SQUARE = ("cause", "effect")
CENTRAL_SHARE = 0.98  # An intervention's value is drawn from this part of the target's range.


def generate(params: SampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    """Generate from the model and the seed alone. Nothing of `real` is read.

    Each part is one batch of one task, and the parts are numbered task by task.
    """
    description = read_description(model)
    start = unpack_start(model)
    first = mechanism(model, "cpu", 0)
    sampling = params.sampling(first.lags)
    check_conditions(params.conditions, first.variables, first.roles, params.count, params.length)
    tasks = description.params.tasks
    batches = math.ceil(params.count / BATCH[device])

    def make(numbers: range) -> Iterator[xr.Dataset]:
        for task, own_numbers in groupby(numbers, lambda number: number // batches):
            maker = _Task(mechanism(model, device, task), params, sampling, start)
            for part in maker.parts([number % batches for number in own_numbers]):
                yield part.expand_dims(task=[task])

    roles = dict(zip(first.variables, first.roles, strict=True))
    split = params.labels(tasks)
    coordinates = series_coordinates(roles, tasks, params.count, params.length, first.lags, split)
    return Generated(
        coordinates.assign_coords(task_coordinates(description.params)),
        sampling,
        describe_method(description, edge_count(model, description, 0), sampling.burn_in),
        assumptions(description.params, params),
        tasks * batches,
        make,
    )


def change_points(params: SampleParams, mechanism: GeneratorMechanism) -> list[int]:
    """Return the first step of each regime of a task but the first."""
    draws = Draws(params.seed, mechanism.task, samples=[0])
    return draws.change_points(len(mechanism.generators), params.length)


def draw_interventions(
    params: SampleParams, mechanism: GeneratorMechanism, samples: range
) -> Intervention:
    """Return the intervention of each sample's counterfactual, with steps counted from step 0.

    What `params.counterfactual` leaves open is drawn: any observed variable, a step in the first
    half, and a value from the target's own distribution.
    """
    fixed = params.counterfactual
    assert fixed
    names = mechanism.observed
    draws = Draws(params.seed, mechanism.task, samples)
    for_target, for_value, for_step = draws.uniform(Stream.INTERVENTION, 3).T

    target = (for_target * len(names)).long()
    if fixed.target is not None:
        target[:] = variable_index(names, fixed.target, "sample.counterfactual.target")

    step = (for_step * math.ceil(params.length / 2)).long()
    if fixed.step is not None:
        step[:] = fixed.step

    scores = torch.special.ndtri(0.5 + CENTRAL_SHARE * (for_value - 0.5))
    by_variable = mechanism.marginals.decode(
        scores[:, None].expand(-1, len(names) + mechanism.drivers)
    )
    value = by_variable.gather(1, target[:, None]).squeeze(1)
    if fixed.value is not None:
        value[:] = fixed.value
    return Intervention(target, value, step)


@dataclass(frozen=True)
class _Task:
    """This makes the parts of one task."""

    mechanism: GeneratorMechanism
    params: SampleParams
    sampling: Sampling
    start: Start

    def parts(self, batches: list[int]) -> Iterator[xr.Dataset]:
        """Yield these batches. The graphs come with sample 0, on whose batch they are measured."""
        mechanism = self.mechanism
        names = mechanism.observed + [f"driver {number}" for number in range(mechanism.drivers)]
        first, *later = mechanism.generators
        changes = [
            Change(self.sampling.burn_in + step, generator)
            for step, generator in zip(self._change_points, later, strict=True)
        ]
        seed = self.params.seed
        sampler = Sampler(
            first, self.start, names, seed, mechanism.task, mechanism.periods, changes
        )
        steps = self.sampling.burn_in + self.params.length
        interventions = self._interventions_from_burn_in if self.sampling.twins else None
        for batch in sampler.batches(self.params.count, steps, interventions, batches):
            series = self._series(batch)
            if batch.counterfactuals is not None:
                series.update(self._counterfactuals(batch.counterfactuals, batch.samples))
            yield series.merge(self._graphs(series)) if 0 in batch.samples else series

    @cached_property
    def _change_points(self) -> list[int]:
        return change_points(self.params, self.mechanism)

    def _released(self, states: torch.Tensor) -> Values:
        """Return the released variables of `states` (sample, step, variable)."""
        if not self.mechanism.drivers:
            return states.numpy()
        return states.numpy()[..., self.mechanism.released_columns]

    def _interventions_from_burn_in(self, samples: range) -> Intervention:
        intervention = draw_interventions(self.params, self.mechanism, samples)
        return intervention._replace(step=intervention.step + self.sampling.burn_in)

    def _series(self, batch: Batch) -> xr.Dataset:
        """Return the arrays `x` and `warmup`, with `measured` and `hidden` if there are any."""
        burn_in = self.sampling.burn_in
        kept = batch.states[:, burn_in - self.mechanism.lags :]
        warmup, x = np.split(self._released(kept), [self.mechanism.lags], axis=1)
        arrays = {"x": (SERIES, x), "warmup": (("sample", "before", "variable"), warmup)}
        if self.mechanism.drivers:
            arrays["hidden"] = HIDDEN_AXES, kept.numpy()[..., self.mechanism.driver_columns]
        if self.sampling.measured:
            measured = self.mechanism.measure(self.sampling, batch.samples, x)
            if self.sampling.measured.gaps:
                gaps = self.mechanism.gaps(self.sampling, batch.samples, self.params.length)
                measured[gaps] = np.nan
            arrays["measured"] = SERIES, measured
        return xr.Dataset(arrays, coords={"sample": batch.samples})

    def _counterfactuals(self, states: torch.Tensor, samples: range) -> xr.Dataset:
        """Return the counterfactual samples with their interventions, or raise if one diverged."""
        target, value, step = draw_interventions(self.params, self.mechanism, samples)
        target_names = np.array(self.mechanism.variables, dtype=object)[target.numpy()]
        diverged = ~states.isfinite().all(dim=(1, 2))
        if diverged.any():
            row = int(diverged.int().argmax())
            raise CausalmintError(
                f"The counterfactual of sample {samples[row]} diverged, with "
                f'"{target_names[row]}" set to {value[row]:g}.\n'
                "Set a sample.counterfactual.value that is nearer to its real ones."
            )
        return xr.Dataset(
            {
                "counterfactual": (SERIES, self._released(states[:, self.sampling.burn_in :])),
                "counterfactual_target": ("sample", target_names),
                "counterfactual_value": ("sample", value.numpy()),
                "counterfactual_step": ("sample", step.numpy()),
            }
        )

    def _graphs(self, series: xr.Dataset) -> xr.Dataset:
        """Return the graphs that the generator claims, and the edges' strength on `series`."""
        mechanism = self.mechanism
        by_regime, confounded = zip(
            *(each.claimed_graphs() for each in mechanism.regimes), strict=True
        )
        lagged = np.any(by_regime, axis=0)
        graphs = xr.Dataset(
            {
                "graph": (SQUARE, lagged.any(axis=0)),
                "lagged_graph": (("lag", *SQUARE), lagged),
                "confounded": (SQUARE, np.any(confounded, axis=0)),
            }
        )
        if self._change_points:
            steps = np.arange(self.params.length)
            graphs["active_regime"] = "time", np.digitize(steps, self._change_points)
            graphs["regime_graph"] = ("regime", *SQUARE), np.any(by_regime, axis=1)
            graphs["regime_lagged_graph"] = ("regime", "lag", *SQUARE), np.array(by_regime)

        if mechanism.drivers:
            hidden = series[["hidden"]].expand_dims(task=[mechanism.task])
            mechanism = replace(mechanism, model=replace(mechanism.model, hidden=hidden))
        strengths = [
            Probes.of(series, regime.mechanism, self.sampling, times=regime.times).strength()
            for regime in regimes_of(graphs, mechanism)
        ]
        return graphs.assign(strength=(SQUARE, np.max(strengths, axis=0)))
