"""The stage `generate`: samples, their counterfactuals, and the graphs that made them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.audit import assumptions, describe_method
from causalmint.generators.causaltime.core.draws import Draws, Start, Stream
from causalmint.generators.causaltime.core.sampling import BATCH, Batch, Sampler
from causalmint.generators.causaltime.core.transition import Intervention
from causalmint.generators.causaltime.model import (
    GeneratorMechanism,
    mechanism,
    read_description,
    unpack_start,
)
from causalmint.generators.causaltime.params import SampleParams
from causalmint.generators.causaltime.source import variable_index
from causalmint.generators.interface import Generated
from causalmint.io.stores import Model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.mechanisms import Probes, series_coordinates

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
    tasks = description.params.tasks
    batches = math.ceil(params.count / BATCH[device])

    def make(numbers: range) -> Iterator[xr.Dataset]:
        for task, own_numbers in groupby(numbers, lambda number: number // batches):
            maker = _Task(mechanism(model, device, task), params, sampling, start)
            for part in maker.parts([number % batches for number in own_numbers]):
                yield part.expand_dims(task=[task])

    roles = dict(zip(first.variables, first.roles, strict=True))
    split = params.labels(tasks)
    edges = int(first.generator.parents.sum()) - len(description.variables)
    return Generated(
        series_coordinates(roles, tasks, params.count, params.length, first.lags, split),
        sampling,
        describe_method(description, edges, sampling.burn_in),
        assumptions(description.params, params),
        tasks * batches,
        make,
    )


def draw_interventions(
    params: SampleParams, mechanism: GeneratorMechanism, samples: range
) -> Intervention:
    """Return the intervention of each sample's counterfactual, with steps counted from step 0.

    What `params.counterfactual` leaves open is drawn: any observed variable, a step in the first
    half, and a value from the target's own distribution.
    """
    fixed = params.counterfactual
    assert fixed
    names = mechanism.variables[: mechanism.generator.shape.variables]
    draws = Draws(params.seed, mechanism.task, samples)
    for_target, for_value, for_step = draws.uniform(Stream.INTERVENTION, 3).T

    target = (for_target * len(names)).long()
    if fixed.target is not None:
        target[:] = variable_index(names, fixed.target, "sample.counterfactual.target")

    step = (for_step * math.ceil(params.length / 2)).long()
    if fixed.step is not None:
        step[:] = fixed.step

    scores = torch.special.ndtri(0.5 + CENTRAL_SHARE * (for_value - 0.5))
    by_variable = mechanism.marginals.decode(scores[:, None].expand(-1, len(names)))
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
        generator = mechanism.generator
        names = mechanism.variables[: generator.shape.variables]
        seed = self.params.seed
        sampler = Sampler(generator, self.start, names, seed, mechanism.task, mechanism.periods)
        steps = self.sampling.burn_in + self.params.length
        interventions = self._interventions_from_burn_in if self.sampling.twins else None
        for batch in sampler.batches(self.params.count, steps, interventions, batches):
            series = self._series(batch)
            if batch.counterfactuals is not None:
                series.update(self._counterfactuals(batch.counterfactuals, batch.samples))
            yield series.merge(self._graphs(series)) if 0 in batch.samples else series

    def _interventions_from_burn_in(self, samples: range) -> Intervention:
        intervention = draw_interventions(self.params, self.mechanism, samples)
        return intervention._replace(step=intervention.step + self.sampling.burn_in)

    def _series(self, batch: Batch) -> xr.Dataset:
        """Return the arrays `x` and `warmup`, and `measured` if it was asked for."""
        burn_in = self.sampling.burn_in
        x = batch.states[:, burn_in:].numpy()
        warmup = batch.states[:, burn_in - self.mechanism.lags : burn_in].numpy()
        arrays = {"x": (SERIES, x), "warmup": (("sample", "before", "variable"), warmup)}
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
                "counterfactual": (SERIES, states[:, self.sampling.burn_in :].numpy()),
                "counterfactual_target": ("sample", target_names),
                "counterfactual_value": ("sample", value.numpy()),
                "counterfactual_step": ("sample", step.numpy()),
            }
        )

    def _graphs(self, series: xr.Dataset) -> xr.Dataset:
        """Return the graphs that the generator claims, and the edges' strength on `series`."""
        generator = self.mechanism.generator
        lagged = generator.lagged_graph().numpy()
        return xr.Dataset(
            {
                "graph": (SQUARE, lagged.any(axis=0)),
                "lagged_graph": (("lag", *SQUARE), lagged),
                "confounded": (SQUARE, generator.confounded().numpy()),
                "strength": (SQUARE, Probes.of(series, self.mechanism, self.sampling).strength()),
            }
        )
