"""From an array to certified data, without a workspace."""

import xarray as xr

import processes
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.model import mechanism
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.certificate import certify_series

PLAIN = {"updates": 0, "settling": 0}


def source(x):
    names = processes.NAMES[: x.shape[1]]
    return xr.Dataset({"x": (("episode", "time", "variable"), x[None])}, {"variable": names})


def build(x, count=128, **model):
    """The certified data, and the model."""
    defaults = {"lags": 2, "refinement": PLAIN, "training": {"epochs": 4, "learning_rate": 0.02}}
    fitted = fit(ModelParams(**defaults | model), source(x), "cpu")
    generated = generate(SampleParams(count=count, length=30), fitted, source(x), "cpu")
    data = xr.merge([generated.coordinates, *generated.parts()]).isel(task=0)
    check(data, fitted)
    return data, fitted


def check(data, fitted):
    step = mechanism(fitted, "cpu", 0)
    return certify_series(data, step, Sampling(seed=0, burn_in=2 * step.lags))
