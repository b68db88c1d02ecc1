"""Clocks cause every other variable, have no causes, and keep the real series' time of day."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.transition import CausalTime
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.io.stores import read_model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph import certificate
from causalmint.tasks.graph.certificate import certify_series
from workspaces import TOYS, Workspace, toy_table


@pytest.fixture(scope="module")
def clocked(tmp_path_factory):
    """The variable b peaks at 06:00. The source begins at 05:00."""
    workspace = Workspace.create(tmp_path_factory.mktemp("clocked"))
    table = toy_table().assign(time=pd.date_range("2020-01-01 05:00", periods=900, freq="h"))
    table["b"] += 3 * np.sin(table["time"].dt.hour * np.pi / 12)
    table.to_csv(workspace.root / "toy.csv", index=False)
    (workspace.root / "far.csv").write_text("a,b,1\nb,a,9\nc,d,2\ne,f,9\n")
    workspace.set("datasets.toy.source.distances", {"path": "far.csv"})
    workspace.set("datasets.toy.model.graph", {"method": "distance_table", "within": 2})
    for name in TOYS:
        workspace.set(f"datasets.{name}.model.clocks", {"week": 168, "day": 24})
        workspace.set(f"datasets.{name}.model.harmonics", {"day": 2})
        workspace.set(f"datasets.{name}.model.training.epochs", 6)
        for stage in ("ingest", "fit", "generate"):
            workspace.run(stage, name)
    return workspace


def task(workspace, name):
    path = workspace.root / f"data/{name}/store.zarr"
    return xr.open_zarr(path, consolidated=False).isel(task=0).load()


def certified(workspace, name, data=None):
    data = task(workspace, name) if data is None else data
    step = mechanism(read_model(workspace.root / f"data/{name}/model"), "cpu", 0)
    return certify_series(data, step, Sampling(**data.attrs["sampling"]))


@pytest.mark.parametrize("name", TOYS)
def test_clocks_come_last_with_edges_out_and_none_in(clocked, name):
    data = task(clocked, name)
    assert data["variable"].values[-4:].tolist() == ["day_sin", "day_cos", "week_sin", "week_cos"]
    assert set(data["role"].values[-4:]) == {"clock"}
    assert data["graph"][-4:, :-4].all()
    assert not data["graph"][:, -4:].any()
    assert not data["confounded"][-4:].any()
    assert certified(clocked, name).edges == data["lagged_graph"].sum()
    hours = np.arctan2(data["x"][..., -4], data["x"][..., -3]).values * 12 / np.pi
    np.testing.assert_allclose(np.diff(hours) % 24, 1, atol=1e-4)
    b = data["x"].sel(variable="b").values.ravel()
    sine, cosine = (np.corrcoef(b, data["x"][..., i].values.ravel())[0, 1] for i in (-4, -3))
    assert sine > 0.7
    assert np.arctan2(sine, cosine) * 12 / np.pi == pytest.approx(6, abs=0.5)


def test_a_table_of_distances_gives_the_graph_its_direction(clocked):
    edges = np.argwhere(task(clocked, "toy")["graph"].values[:6, :6] & ~np.eye(6, dtype=bool))
    assert edges.tolist() == [[0, 1], [2, 3], [3, 2]]


def test_an_altered_clock_does_not_replay(clocked):
    data = task(clocked, "toy_direct")
    data["x"][3, -1, -1] += 0.01
    with pytest.raises(CausalmintError, match='Sample 3, step 9, "week_cos"'):
        certified(clocked, "toy_direct", data)


def test_a_clock_that_acts_unseen_within_the_step(clocked, monkeypatch):
    honest = CausalTime.step

    def early(self, history, exogenous, current):
        state = honest(self, history, exogenous, current)
        state[:, 1] += 1e-5 * exogenous[:, -1]
        return state

    monkeypatch.setattr(CausalTime, "step", early)
    with pytest.raises(CausalmintError, match='"b" and "week_cos" share noise'):
        certified(clocked, "toy_direct")


@pytest.mark.parametrize("fault", [None, "rare edge", "rare leak"])
def test_many_variables_get_fewer_probes_by_lag_but_no_easier_test(clocked, monkeypatch, fault):
    monkeypatch.setattr(certificate, "MANY_VARIABLES", 3)
    data = task(clocked, "toy_direct")
    honest = CausalTime.step
    edge = fault == "rare edge"
    cause, effect = np.argwhere((data["graph"].values == edge) & ~np.eye(10, dtype=bool))[0]

    def rare(self, history, exogenous, current):
        """The cause acts only in rows that are not among the few probes."""
        state = honest(self, history, exogenous, current)
        other = history.clone()
        if edge and len(history) == certificate.FEW_PROBES:
            other[:, :, cause] = 0
            state[:, effect] = honest(self, other, exogenous, current)[:, effect]
        elif not edge:
            state[100:101, effect] += 1e-5 * history[100:101, -1, cause].sin()
        return state

    if fault:
        monkeypatch.setattr(CausalTime, "step", rare)
    if fault == "rare leak":
        with pytest.raises(CausalmintError, match="strength is 0, but measures"):
            certified(clocked, "toy_direct")
    else:
        found = certified(clocked, "toy_direct")
        assert (found.probes, found.edges) == (16, data["lagged_graph"].sum())
