"""These helpers make small datasets of blicket problems."""

import functools
import shutil

import xarray as xr

from causalmint.generators.acre.generate import generate
from causalmint.generators.acre.params import AcreSampleParams
from causalmint.generators.interface import generator_of
from causalmint.io.stores import Model
from causalmint.tasks.blickets.task import BlicketTask
from workspaces import Workspace


def model_of(regime):
    """Return a regime's model, which has no weights."""
    return Model({"kind": "acre", "params": {"regime": regime}}, {})


@functools.cache
def made(regime, count, render=False):
    """Return a store in memory. It is cached, so tests must not change it."""
    params = AcreSampleParams(count=count, render=render, samples_per_pixel=4)
    generated = generate(params, model_of(regime), xr.Dataset(), "cpu")
    data = xr.merge([generated.coordinates, xr.concat(generated.parts(), "task")], compat="equals")
    return data.assign_attrs(kind="acre", name=regime, sampling=generated.sampling.model_dump())


def certify(data):
    """Certify a store from `made`, which is named after its regime."""
    model = model_of(data.attrs["name"])
    return BlicketTask().certify(data, generator_of("acre").mechanisms(model, "cpu"))


def create(root, regime, **sample):
    """Return a workspace that releases one dataset, `riddles`, and has not been built."""
    workspace = Workspace.create(root)
    entry = {"kind": "acre", "source": {}, "model": {"regime": regime}, "sample": sample}
    workspace.set("datasets.riddles", entry)
    workspace.set("release.datasets", ["riddles"])
    shutil.copy(root / "datacards/toy.yaml", root / "datacards/riddles.yaml")
    return workspace
