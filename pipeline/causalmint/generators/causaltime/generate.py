"""Generating: the samples, and the graphs that the generators claim for them.

The intervention behind each sample's counterfactual twin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.audit import assumptions, method
from causalmint.generators.causaltime.core.draws import Draws, Start, Stream
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.sampling import BATCH, Batch, Sampler
from causalmint.generators.causaltime.core.transition import Hold
from causalmint.generators.causaltime.model import (
    GeneratorMechanism,
    describe,
    mechanism,
    unpack_start,
)
from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    CounterfactualParams,
    SampleParams,
)
from causalmint.generators.causaltime.source import variable_index
from causalmint.generators.interface import Generated
from causalmint.io.stores import Model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.mechanisms import Probes, series_coordinates

CENTRAL = 0.98  # the part of the target's distribution that a value is drawn from


def holds(
    params: CounterfactualParams, marginals: Marginals, names: list[str], length: int, draws: Draws
) -> Hold:
    """With steps counted from step 0. The marginals must be on the CPU."""
    which, rank, when = draws.uniform(Stream.HOLD, 3).T
    target, step = (which * len(names)).long(), (when * ((length + 1) // 2)).long()
    if params.target is not None:
        target[:] = variable_index(names, params.target, "sample.counterfactual.target")
    if params.step is not None:
        step[:] = params.step
    scores = torch.special.ndtri(0.5 + CENTRAL * (rank - 0.5))
    value = marginals.decode(scores[:, None].expand(-1, len(names))).gather(1, target[:, None])[
        :, 0
    ]
    if params.value is not None:
        value[:] = params.value
    return Hold(target, value, step)


SERIES, SQUARE = ("sample", "time", "variable"), ("cause", "effect")


def generate(params: SampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    """Generate from the model and the seed alone. Nothing of `real` is read."""
    description, start = describe(model), unpack_start(model)
    first = mechanism(model, "cpu", 0)
    sampling = Sampling(
        seed=params.seed,
        burn_in=params.steps_before(first.lags),
        measured=params.measured,
        twins=params.counterfactual is not None,
    )

    batches = -(-params.count // BATCH[device])

    def make(numbers: range) -> Iterator[xr.Dataset]:
        for number, own in groupby(numbers, lambda part: part // batches):
            task = _Task(mechanism(model, device, number), description, params, sampling, start)
            for part in task.parts([part % batches for part in own]):
                yield part.expand_dims(task=[number])

    roles, tasks = dict(zip(first.variables, first.roles, strict=True)), description.params.tasks
    edges = int(first.generator.parents.sum()) - len(description.variables)
    return Generated(
        series_coordinates(
            roles, tasks, params.count, params.length, first.lags, params.labels(tasks)
        ),
        sampling,
        method(description, edges, sampling.burn_in),
        assumptions(description.params, params),
        tasks * batches,
        make,
    )


@dataclass(frozen=True)
class _Task:
    mechanism: GeneratorMechanism
    description: CausalTimeModel
    params: SampleParams
    sampling: Sampling
    start: Start

    def parts(self, batches: list[int]) -> Iterator[xr.Dataset]:
        """The samples in batches. The graphs come with the first, on which they are measured."""
        mechanism, params, names = self.mechanism, self.params, self.description.variables
        sampler = Sampler(
            mechanism.generator, self.start, names, params.seed, mechanism.task, mechanism.periods
        )
        steps = self.sampling.burn_in + params.length
        held = self._from_burn_in if self.sampling.twins else None
        for batch in sampler.batches(params.count, steps, held, batches):
            series = self._series(batch)
            yield series if batch.samples[0] else series.merge(self._graphs(series))

    def _draws(self, samples: range) -> Draws:
        return Draws(self.params.seed, self.mechanism.task, samples)

    def _holds(self, samples: range) -> Hold:
        assert self.params.counterfactual
        marginals, names = self.mechanism.marginals, self.description.variables
        draws = self._draws(samples)
        return holds(self.params.counterfactual, marginals, names, self.params.length, draws)

    def _from_burn_in(self, samples: range) -> Hold:
        hold = self._holds(samples)
        return hold._replace(step=hold.step + self.sampling.burn_in)

    def _series(self, batch: Batch) -> xr.Dataset:
        start, names = self.sampling.burn_in, self.description.variables
        x, warmup = batch.states[:, start:], batch.states[:, start - self.mechanism.lags : start]
        series = xr.Dataset(
            {
                "x": (SERIES, x.numpy()),
                "warmup": (("sample", "before", "variable"), warmup.numpy()),
            },
            coords={"sample": batch.samples},
        )
        if observation := self.sampling.measured:
            measured = self.mechanism.measure(self.sampling, batch.samples, x.numpy())
            if observation.gaps:
                measured[self.mechanism.gaps(self.sampling, batch.samples, x.shape[1])] = np.nan
            series["measured"] = SERIES, measured
        if batch.twins is not None:
            target, value, step = self._holds(batch.samples)
            for row in torch.nonzero(~batch.twins.isfinite().all(dim=(1, 2)))[:1, 0]:
                raise CausalmintError(
                    f"The twin of sample {batch.samples[row]} diverged, with "
                    f'"{names[target[row]]}" held at {value[row]:g}.\n'
                    "Set a sample.counterfactual.value that is nearer to its real ones."
                )
            series["counterfactual"] = SERIES, batch.twins[:, start:].numpy()
            series["counterfactual_target"] = (
                "sample",
                np.array(names, dtype=object)[target.numpy()],
            )
            series["counterfactual_value"] = "sample", value.numpy()
            series["counterfactual_step"] = "sample", step.numpy()
        return series

    def _graphs(self, series: xr.Dataset) -> xr.Dataset:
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
