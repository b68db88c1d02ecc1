"""Each planted fault makes `assess` fail, and say where."""

import re
import shutil

import numpy as np
import pytest
import torch
import xarray as xr
import zarr

from causalmint.generators.causaltime.core.draws import Draws
from causalmint.generators.causaltime.core.network import Network
from causalmint.generators.causaltime.core.transition import CausalTime, Noise
from causalmint.io.stores import read_model, write_model
from causalmint.tasks.registry import read_assessment
from processes import NAMES
from workspaces import TOYS, Workspace, copy_folder

pytestmark = pytest.mark.parametrize("name", TOYS)


@pytest.fixture
def copy(built, name, tmp_path):
    """A built workspace to damage, which has only this dataset."""
    workspace = Workspace.create(tmp_path)
    workspace.set("release.datasets", [name])
    copy_folder(built.root / "data" / name, tmp_path / "data" / name)
    return workspace


def stored(workspace, name):
    return zarr.open_group(workspace.root / f"data/{name}/store.zarr", mode="r+")


def pair(workspace, name, edge):
    """Return a cause and an effect with or without an edge, and how a message names them."""
    graph = stored(workspace, name)["graph"][0, :6, :6]
    cause, effect = np.argwhere((graph == edge) & ~np.eye(6, dtype=bool))[0]
    return int(cause), int(effect), f'cause "{NAMES[cause]}", effect "{NAMES[effect]}"'


def scale_edge(workspace, name, cause, effect, gain):
    """Scale every weight by which the effect's own equation reads the cause, and generate."""
    folder = workspace.root / f"data/{name}/model"
    model = read_model(folder)
    for layer in ("linear", "encoder.reader"):
        model.weights[f"0.predictor.causal.{layer}.weight"][effect, :, cause::6] *= gain
    shutil.rmtree(folder)
    write_model(folder, model)
    workspace.run("generate", name)


def refusal(workspace, name):
    """Return the message of a failed certificate, after checking that nothing can be packaged."""
    message = workspace.error("assess", name)
    assert "The certificate failed" in message
    assert not (workspace.root / f"data/{name}/assessment.json").exists()
    assert f" of {name} " in workspace.error("package")
    return message


def test_a_true_graph_passes_with_every_triple_tested(built, name):
    certificate = read_assessment(built.root / f"data/{name}/assessment.json").certificate
    store = xr.open_zarr(built.root / f"data/{name}/store.zarr", consolidated=False)
    assert certificate.edges == store["lagged_graph"].sum()
    assert certificate.edges + certificate.non_edges == store["lagged_graph"].size
    assert certificate.replayed_values == store["x"].size
    assert certificate.confounded_pairs == (15 if name == "toy_direct" else 0)
    assert ((store["strength"] > 0) == store["graph"]).all()


@pytest.mark.parametrize("into", ["median", "scale", "skew", "tail", "median, at extremes only"])
def test_a_leak_from_a_non_parent(copy, name, into, monkeypatch):
    """The leaky generator makes the data too, so replay agrees and only intervention can tell."""
    cause, effect, named = pair(copy, name, edge=False)
    honest = Network.predict
    part, _, only_at_extremes = into.partition(",")

    def leaky(self, window, outputs):
        prediction = honest(self, window, outputs)
        leak = torch.zeros_like(prediction.median)
        leak[:, effect] = window[:, -2, cause]
        if only_at_extremes:
            leak[leak <= 2.8] = 0
        return prediction._replace(**{part: getattr(prediction, part) + 1e-4 * leak})

    monkeypatch.setattr(Network, "predict", leaky)
    copy.run("generate", name)
    assert f"{named}, lag 2: lagged_graph has no such edge" in refusal(copy, name)


def test_an_edge_that_does_nothing(copy, name):
    cause, effect, named = pair(copy, name, edge=True)
    scale_edge(copy, name, cause, effect, 0)
    assert f"{named}, lag 1, 2, 3: lagged_graph has this edge, but" in refusal(copy, name)


@pytest.mark.parametrize("arrays", [["graph"], ["lagged_graph"], ["graph", "lagged_graph"]])
def test_a_transposed_graph(copy, name, arrays):
    store = stored(copy, name)
    for array in arrays:
        store[array][...] = store[array][...].swapaxes(-1, -2)
    message = refusal(copy, name)
    assert f"{arrays[-1]} is transposed" in message
    assert re.search(r'cause "\w+", effect "\w+", lag \d', message)


def test_an_edge_at_the_wrong_lag(copy, name):
    cause, effect, named = pair(copy, name, edge=True)
    stored(copy, name)["lagged_graph"][0, 0, cause, effect] = True
    assert f"{named}, lag 0: lagged_graph has this edge, but" in refusal(copy, name)


def test_axes_with_their_names_swapped(copy, name):
    path = copy.root / f"data/{name}/store.zarr/graph/zarr.json"
    swapped = re.sub(r'"cause",(\s*)"effect"', r'"effect",\1"cause"', path.read_text())
    path.write_text(swapped)
    assert "should hold graph(cause, effect)" in refusal(copy, name)


def test_relabelled_variables(copy, name):
    labels = stored(copy, name)["cause"]
    labels[...] = labels[...][::-1]
    assert 'labels in "cause"' in refusal(copy, name)


def test_a_residual_series_passed_off_as_observed(copy, name):
    roles = stored(copy, name)["role"]
    roles[-1] = "observed" if name == "toy" else "residual"
    assert '"role"' in refusal(copy, name)


@pytest.mark.parametrize(("sample", "step", "variable"), [(3, 0, 1), (139, 9, -1)])
def test_an_altered_value(copy, name, sample, step, variable):
    store = stored(copy, name)
    store["x"][0, sample, step, variable] += 0.001
    named = store["variable"][...][variable]
    assert f'Sample {sample}, step {step}, "{named}": the store holds' in refusal(copy, name)


def test_an_altered_warmup(copy, name):
    stored(copy, name)["warmup"][0, 5, -1, 0] += 1
    assert "Sample 5, step 0" in refusal(copy, name)


def test_a_lost_shard(copy, name):
    (copy.root / f"data/{name}/store.zarr/x/c.0.1.0.0").unlink()
    assert 'Sample 128, step 0, "a": x is not finite' in refusal(copy, name)


def test_state_carried_along_the_sample(copy, name, monkeypatch):
    honest = CausalTime.run
    monkeypatch.setattr(CausalTime, "run", lambda *args: honest(*args).cummax(dim=1).values)
    copy.run("generate", name)
    monkeypatch.undo()
    assert "but replay gives" in refusal(copy, name)


def test_noise_that_is_not_shared_as_declared(copy, name, monkeypatch):
    def other(self, draws):
        return draws[:, :6] @ (torch.eye(6) + (0.1 if name == "toy" else 0))

    monkeypatch.setattr(Noise, "forward", other)
    assert re.search('"a" and "b" share (no )?noise', refusal(copy, name))


@pytest.mark.parametrize(("axis", "message"), [(1, "draw 0, 1 steps"), (2, "draw 1, 0 steps")])
def test_a_cause_hidden_in_the_draws(copy, name, axis, message, monkeypatch):
    honest = Draws.normal

    def dependent(*arguments):
        draws = honest(*arguments)
        previous = draws.roll(1, axis).index_fill(axis, torch.tensor(0), 0)
        return draws + 0.2 * previous

    monkeypatch.setattr(Draws, "normal", dependent)
    copy.run("generate", name)
    assert f"not independent: draw 0 and {message} later" in refusal(copy, name)


@pytest.mark.parametrize("edge", [True, False])
def test_a_wrong_strength(copy, name, edge):
    cause, effect, named = pair(copy, name, edge)
    stored(copy, name)["strength"][0, cause, effect] += 0.1 if edge else 1e-6
    assert f"{named}: strength is" in refusal(copy, name)


def test_a_weak_edge_passes_and_is_reported(copy, name, undrawn):
    cause, effect, _ = pair(copy, name, edge=True)
    copy.set(f"datasets.{name}.sample.count", 30)
    scale_edge(copy, name, cause, effect, 1e-3)
    copy.run("assess", name)
    weak = read_assessment(copy.root / f"data/{name}/assessment.json").certificate.weak_edges
    assert (weak[0].cause, weak[0].effect) == (NAMES[cause], NAMES[effect])
    assert "The weak edges" in (copy.root / f"data/{name}/report.html").read_text()
