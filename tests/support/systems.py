"""Small datasets of dynamical systems, and their equations run by hand."""

import shutil

import numpy as np
import pandas as pd
import xarray as xr
from ruamel.yaml import YAML

from causalmint.generators.dynamics.fit import fit
from causalmint.generators.dynamics.generate import generate, mechanism
from causalmint.generators.dynamics.kernels import advance
from causalmint.generators.dynamics.params import MODES, SampleParams
from causalmint.io.stores import Model
from manual import blocks
from workspaces import Workspace

SYSTEMS = ["Lorenz", "Rossler", "Duffing", "Thomas", "Chen"]
INDICES = ["Nino34", "WWV", *MODES]
SAMPLE = {"count": 3, "length": 60}
NAMED = {"systems": SYSTEMS, "noise": [0.0, 0.05]}
COUPLED = {"family": "coupled", "nodes": 3, "activations": [True], **NAMED}
MODELS = {
    "flows": {"family": "chaotic", **NAMED},
    "hidden": {"family": "chaotic", "confounded": True, **NAMED},
    "networks": COUPLED | {"delay": [0, 2]},
    "climate": {"family": "enso"},
}


def indices(years=40):
    """Return monthly indices with seasons, each of which follows the one before it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12 * years, 10))
    for t in range(1, len(x)):
        x[t] += (0.6 + 0.1 * np.cos(t * np.pi / 6)) * x[t - 1] + 0.2 * np.roll(x[t - 1], 1)
    time = pd.date_range("1980-01-01", periods=len(x), freq="MS")
    return xr.DataArray(x, {"time": time, "index": INDICES}).to_dataset("index")


def create(root, released=tuple(MODELS)):
    """Return a workspace whose catalogue has each of `MODELS`."""
    workspace = Workspace.create(root)
    indices().to_netcdf(root / "indices.nc")
    for name, model in MODELS.items():
        source = {"indices": {"path": "indices.nc"}} if model["family"] == "enso" else {}
        entry = {"kind": "dynamics", "source": source, "model": model, "sample": SAMPLE}
        workspace.set(f"datasets.{name}", entry)
        shutil.copy(root / "datacards/toy.yaml", root / f"datacards/{name}.yaml")
    workspace.set("release.datasets", list(released))
    return workspace


def build_example(root):
    """Build the manual's system of formulas as the page gives it, and return the workspace."""
    (text,) = (code for _, code in blocks("docs/dynamics.md", "yaml") if "formulas" in code)
    ((name, entry),) = YAML(typ="safe").load(text).items()
    workspace = Workspace.create(root)
    workspace.set(f"datasets.{name}", entry)
    workspace.set("release.datasets", [name])
    shutil.copy(root / "datacards/toy.yaml", root / f"datacards/{name}.yaml")
    workspace.build()
    return workspace


def made(params, **sample):
    """Return a store in memory, and a function that gives each task's equations."""
    model = fit(params, xr.Dataset(), "cpu")
    generated = generate(SampleParams(**SAMPLE | sample), model, xr.Dataset(), "cpu")
    data = xr.merge([generated.coordinates, xr.concat(generated.parts(), "task")], compat="equals")
    hidden = data[["hidden"]] if "hidden" in data else xr.Dataset()
    model = Model(model.description, model.weights, hidden)
    data.attrs = {"kind": "dynamics", "name": "made", "sampling": generated.sampling.model_dump()}
    return data.drop_vars("hidden", errors="ignore"), lambda task: mechanism(model, "cpu", task)


def in_float64(system, starts, steps):
    """Return runs (sample, 1 + steps, variable) that are never rounded to float32."""
    series = np.repeat(np.array(starts, dtype=float)[:, None], 1 + steps, axis=1)
    keys = np.arange(len(series), dtype=np.uint64) * np.uint64(7919)
    assert advance(system, series, series, keys, 1, 0).all()
    return series
