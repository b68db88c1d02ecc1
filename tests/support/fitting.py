"""Fitting a CausalTime generator to an array and certifying its data, without a workspace."""

import xarray as xr

import processes
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.certificate import certify_series

UNREFINED = {"updates": 0, "settling": 0}


def source(x):
    """Return `x` (time, variable) as a source of one episode."""
    names = processes.NAMES[: x.shape[1]]
    coordinates = {"variable": names, "origin": ("episode", [0.0])}
    return xr.Dataset({"x": (("episode", "time", "variable"), x[None])}, coordinates)


def build(x, count=128, **model):
    """Fit to `x` with these settings of `model`, and return the certified data and the model."""
    training = {"epochs": 4, "learning_rate": 0.02}
    defaults = {"lags": 2, "refinement": UNREFINED, "training": training}
    fitted = fit(ModelParams(**defaults | model), source(x), "cpu")
    generated = generate(SampleParams(count=count, length=30), fitted, source(x), "cpu")
    data = xr.merge([generated.coordinates, *generated.parts()]).isel(task=0)
    check(data, fitted)
    return data, fitted


def check(data, fitted):
    """Return the certificate of data that `build` made, or raise if it fails."""
    step = mechanism(fitted, "cpu", 0)
    return certify_series(data, step, Sampling(seed=0, burn_in=2 * step.lags))
