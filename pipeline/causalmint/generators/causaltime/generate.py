"""Generating: the samples, and the graph that the generator claims for them."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import xarray as xr

from causalmint.generators.causaltime import saved, statements
from causalmint.generators.causaltime.assess import GeneratorMechanism
from causalmint.generators.causaltime.core.sampling import sample
from causalmint.generators.causaltime.params import SampleParams
from causalmint.generators.causaltime.real import real_windows
from causalmint.generators.interface import Generated
from causalmint.generators.interventions import Probes
from causalmint.metadata.stores import Sampling
from causalmint.store.models import Model


def generate(params: SampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    generator, description = saved.unpack(model, "cpu")
    lags = description.params.lags
    windows = real_windows(real, generator.marginals, description.params)
    generator.to(device)
    mechanism = GeneratorMechanism.of(generator, description)
    burn_in = params.steps_before(lags)
    sampling = Sampling(seed=params.seed, burn_in=burn_in)

    def batches() -> Iterator[xr.Dataset]:
        steps, names = burn_in + params.length, description.variables
        periods = description.params.periods
        for states in sample(generator, windows, names, params.seed, params.count, steps, periods):
            kept = states[None, :, burn_in - lags :].numpy()
            yield xr.Dataset(
                {
                    "warmup": (("task", "sample", "before", "variable"), kept[:, :, :lags]),
                    "x": (("task", "sample", "time", "variable"), kept[:, :, lags:]),
                }
            )

    stream = batches()
    first = next(stream)
    probes = Probes.of(first.isel(task=0), mechanism, sampling)
    lagged, square = generator.lagged_graph().numpy(), ("task", "cause", "effect")
    names = np.array(mechanism.variables, dtype=object)
    truth = xr.Dataset(
        {
            "graph": (square, lagged.any(axis=0, keepdims=True)),
            "lagged_graph": (("task", "lag", "cause", "effect"), lagged[None]),
            "confounded": (square, generator.confounded().numpy()[None]),
            "strength": (square, probes.strength()[None]),
        },
        coords={
            "task": [0],
            "sample": np.arange(params.count),
            "time": np.arange(params.length),
            "before": np.arange(-lags, 0),
            "lag": np.arange(lags + 1),
            "variable": names,
            "cause": names,
            "effect": names,
            "role": ("variable", np.array(mechanism.roles, dtype=object)),
            "split": ("sample", np.array(params.split.labels(params.count), dtype=object)),
        },
    )
    edges = int(generator.parents.sum()) - len(description.variables)
    return Generated(
        truth,
        chain(iter([first]), stream),
        sampling,
        statements.method(description, edges, burn_in),
        statements.assumptions(description.params),
    )
