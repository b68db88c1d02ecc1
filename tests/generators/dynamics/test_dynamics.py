"""Dynamical systems, from their parameters to a release and its scores."""

import json
import shutil
import sys

import datasets
import mlcroissant
import numpy as np
import pytest
import xarray as xr
import zarr
from dysts import flows
from sklearn.metrics import roc_auc_score

import causalmint
import forging
import systems
from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import generate
from causalmint.generators.dynamics.params import Chaotic, Coupled
from causalmint.release.audit.run import audit
from causalmint.release.manifest import read_manifest, write_manifest
from causalmint.tasks.graph.task import SystemsTask
from workspaces import Workspace, command


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    workspace = systems.create(tmp_path_factory.mktemp("systems"))
    workspace.build()
    return workspace


@pytest.fixture(scope="module")
def networks(released):
    return causalmint.load(released.candidate, "networks")


def test_lorenz_and_rossler_have_their_textbook_graphs(released):
    data = causalmint.load(released.candidate, "flows").swap_dims(task="system")
    textbook = {
        "Lorenz": [[1, 1, 1], [1, 1, 1], [0, 1, 1]],
        "Rossler": [[0, 1, 1], [1, 1, 0], [1, 0, 1]],
    }
    for name, graph in textbook.items():
        tasks = data.sel(system=name)
        assert tasks["noise"].values.tolist() == [0, 0.05]
        assert (tasks["graph"] == graph).all()
        assert (tasks["lagged_graph"].sel(lag=1) == graph).all()
        assert len(set(tasks["split"].values)) == 1
    assert not data["confounded"].any()
    assert not (released.candidate / "flows/model/hidden.zarr").exists()


def test_a_hidden_driver_is_kept_from_methods_and_scoring_is_on_direct_edges(released):
    data = causalmint.load(released.candidate, "hidden")
    task = data.swap_dims(task="system").sel(system="Rossler").isel(system=0)
    assert (task["hidden_driver"], task.sizes["variable"]) == ("x", 2)
    assert task["direct_graph"].values.tolist() == [[1, 0], [0, 1]]
    assert task["graph"].all()
    assert task["confounded"].values.tolist() == [[0, 1], [1, 0]]
    assert task["lagged_graph"][:, 0, 1].values.tolist() == [0, 0, 1]
    assert causalmint.score(data, data["direct_graph"])["shd"].value == 0
    assert (
        "Duffing: no variable drives both"
        in (released.candidate / "hidden/DATASHEET.md").read_text()
    )


def test_enso_has_eleven_experiments(released):
    data = causalmint.load(released.candidate, "climate")
    assert data.sizes["task"] == 11
    for task in (data.isel(task=i) for i in range(11)):
        silent = task["cause"].values[task["graph"].values.sum(axis=1) == 1]
        assert " + ".join(silent) == task["decoupled"]


def test_a_store_gives_the_time_between_its_steps(released, networks):
    data = causalmint.load(released.candidate, "flows")
    periods = [getattr(flows, name)().period for name in data["system"].values]
    assert data.attrs["time_steps"] == pytest.approx(np.divide(periods, 100))
    assert causalmint.load(released.candidate, "climate").attrs["time_steps"] == [1 / 12] * 11
    # In a network, each chaotic driver has its own step, and a function of others has none.
    for task, steps in enumerate(networks.attrs["time_steps"]):
        names = networks["system"].values[task].split(" + ")
        expected = {0.0} | {getattr(flows, n)().period / 100 for n in names if n[0].isupper()}
        if "linear" in names:
            expected.add(1.0)
        assert np.size(steps) in (1, networks.sizes["variable"])
        found = set(np.ravel(steps))
        assert found <= expected if networks["confounding"][task] else found == expected


@pytest.mark.parametrize("steps", [[0.5] * 11, None])
def test_an_audit_notices_a_wrong_time_step(released, tmp_path, steps):
    dataset = forging.one_dataset(released.candidate, "climate", tmp_path)
    forging.edit_store(dataset / "store.zarr", lambda data: data.assign_attrs(time_steps=steps))
    result = audit(str(forging.redo_hashes(tmp_path)))
    assert not result.passed
    assert "In store.zarr, time_steps" in "\n".join(result.lines(failed_only=True))


@pytest.mark.slow
def test_the_release_replays_and_loads_with_datasets_alone(released, networks):
    result = command("audit", released.candidate, "--replay")
    assert result.exit_code == 0, result.output
    assert result.output.count("values follow from the model") == 4
    row = datasets.load_dataset(str(released.candidate), "networks", split="test")[0]
    task = networks.sel(task=row["task"])
    np.testing.assert_array_equal(row["x"], task["x"][0])
    assert all(
        row[name] == task[name].values.tolist() for name in ("node", "system", "noise", "delay")
    )
    records = mlcroissant.Dataset(released.candidate / "croissant.json").records(
        "hidden-test-00000"
    )
    assert np.shape(next(iter(records))["hidden-test-00000/direct_graph"]) == (2, 2)


@pytest.mark.parametrize("fault", ["altered", "removed"])
def test_an_audit_notices_the_hidden_variables(released, tmp_path, fault):
    folder = forging.one_dataset(released.candidate, "hidden", tmp_path).parent
    (folder / "provenance.json").unlink()
    if fault == "altered":
        zarr.open_array(folder / "hidden/model/hidden.zarr/hidden", mode="r+")[1, 2, 30, 0] += 0.01
    else:
        shutil.rmtree(folder / "hidden/model/hidden.zarr")
    manifest = read_manifest(folder)
    (folder / "manifest.json").unlink()
    write_manifest(folder, manifest.version, manifest.datasets)
    result = command("audit", folder, "--replay")
    assert result.exit_code == 1
    expected = {
        "altered": ['Sample 2, step 28, "hidden 0"', "hidden.zarr is not the one"],
        "removed": ["lacks the hidden variables"],
    }
    assert all(words in result.output for words in expected[fault]), result.output


@pytest.fixture(scope="module")
def tangled():
    """One task with everything: noise, activations, a hidden node and a delay."""
    cell = {"drivers": ["periodic"], "noise": [0.05], "confounding": [True], "standardised": [True]}
    return systems.made(Coupled(**systems.COUPLED | cell | {"nodes": 5, "delay": [2]}))


def flip(name, value):
    def plant(data):
        data[name].values[tuple(np.argwhere(data[name].values == value)[0])] = not value

    return plant


def wrong_lag(data):
    lagged = data["lagged_graph"].values[0]
    cause, effect = np.argwhere(lagged[2] & ~lagged[1])[0]
    lagged[1:3, cause, effect] = True, False


def change(name, how):
    return lambda data: data.update({name: data[name].copy(data=how(data[name].values))})


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (flip("graph", False), "graph has this edge, but the effect does not move"),
        (flip("graph", True), "graph has no such edge"),
        (flip("lagged_graph", False), "lagged_graph has this edge"),
        (wrong_lag, "lag 2: lagged_graph has no such edge"),
        (change("lagged_graph", np.matrix_transpose), "transposed"),
        (flip("confounded", True), "share hidden causes"),
        (flip("confounded", False), "share no hidden causes"),
        (change("strength", lambda s: s * 1.1), "strength is"),
        (change("x", lambda x: x + 1e-4 * (np.arange(60) == 0)[:, None].astype("f")), "step 0"),
        (change("x", lambda x: x[:, ::-1]), "replay gives|strength"),
        (change("warmup", lambda x: x * np.inf), "not finite"),
        (change("redrawn", lambda n: n + 1), "replay gives"),
        (change("noise", lambda n: n * 2), '"noise" is not 0.05'),
        (change("node", lambda n: n[::-1]), '"node" is not'),
        (lambda data: data.attrs["sampling"].update(seed=1), "replay gives"),
    ],
)
def test_a_planted_fault_fails_the_certificate(tangled, plant, message):
    data, equations = tangled
    SystemsTask().certify(data, equations)
    data = data.copy(deep=True)
    plant(data)
    with pytest.raises(CausalmintError, match=message):
        SystemsTask().certify(data, equations)


def test_a_leak_in_the_equations_and_a_wrong_direct_edge_fail(monkeypatch):
    params = Chaotic(family="chaotic", systems=["Rossler"], noise=[0.0], confounded=True)
    data, equations = systems.made(params)
    with pytest.raises(CausalmintError, match="direct_graph has this edge"):
        SystemsTask().certify(data.assign(direct_graph=data["graph"]), equations)
    with pytest.raises(CausalmintError, match="belongs with a hidden driver"):
        SystemsTask().certify(data.drop_vars("direct_graph"), equations)
    true = type(equations(0)).right_sides
    monkeypatch.setattr(
        type(equations(0)), "right_sides", lambda s, w: true(s, w) + [0, 1e-9, 0] * w[:, -2, :1]
    )
    with pytest.raises(CausalmintError, match='cause "first", effect "second", lag 1'):
        SystemsTask().certify(data, equations)


def test_diverged_runs_are_counted_and_what_cannot_work_is_listed(monkeypatch, capsys):
    params = Chaotic(family="chaotic", systems=["SprottD"], noise=[0.05, 3.0])
    data, equations = systems.made(params, length=1000, count=8)
    assert data["noise"].values.tolist() == [0.05]
    assert "Left out SprottD at noise 3: 24 of 24 pilot runs diverged." in capsys.readouterr().err
    assert data["redrawn"].sum() > 0
    SystemsTask().certify(data, equations)
    fewer = systems.made(params, length=1000, count=3)[0]
    xr.testing.assert_equal(fewer["x"].variable, data["x"][:, :3].variable)
    monkeypatch.setattr(generate, "MOST_DRAWS", 1)
    with pytest.raises(CausalmintError, match=r"system SprottD, noise 0.05\) diverged in all"):
        systems.made(params, length=1000, count=8)


def test_scores_by_node_and_by_setting(networks):
    tested = networks.isel(task=networks["split"].values == "test")
    guess = np.random.default_rng(0).normal(size=tested["graph"].shape) + 2 * tested["graph"].values
    of_nodes, truth = (
        x.reshape(-1, 3, 3, 3, 3).max((2, 4)) for x in (guess, tested["graph"].values)
    )
    off = ~np.eye(3, dtype=bool)
    pairs = zip(truth[:, off], of_nodes[:, off], strict=True)
    each = np.array([roc_auc_score(*pair) if pair[0].std() else np.nan for pair in pairs])
    for predictions in (guess, of_nodes):
        scores = causalmint.score(networks, predictions, by="node")
        assert scores["auroc"].value == pytest.approx(np.nanmean(each), abs=1e-4)
    assert set(scores.breakdown) == {"noise", "confounding", "delay"}
    late = np.nanmean(each[tested["delay"].values == 2])
    assert scores.breakdown["delay"]["2"].value == pytest.approx(late, abs=1e-4)
    assert "confounding true" in str(scores)
    assert causalmint.score(networks, guess)["auroc"] != scores["auroc"]
    with pytest.raises(CausalmintError, match="--by node"):
        causalmint.score(networks, of_nodes)


@pytest.mark.slow
def test_the_commands_score_by_node(released, networks, tmp_path):
    edges = (
        networks["graph"].to_series().loc[lambda s: s].reset_index()[["task", "cause", "effect"]]
    )
    path = tmp_path / "edges.csv"
    edges.replace("_[xyz]", "", regex=True).drop_duplicates().to_csv(path)
    arguments = [released.candidate, "networks", "--by=node", "--json"]
    rows = json.loads(command("score", *arguments, path).stdout)
    assert (rows[0]["method"], rows[0]["value"]) == ("predictions", 1)
    rows = json.loads(command("bench", *arguments, "--method=var_granger", folder=tmp_path).stdout)
    (row,) = (row for row in rows if (row["method"], row["metric"]) == ("var_granger", "auroc"))
    assert set(row["breakdown"]["noise"]) == {"0.0", "0.05"}
    assert "AUROC by setting" in (tmp_path / "leaderboard/leaderboard.md").read_text()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("flows.model.family", "chaos", "should be one of"),
        ("flows.model.noise", [0.1, 0.1], "0.1 is listed twice"),
        ("flows.model.nodes", 3, "unknown key"),
        ("flows.model.systems", ["Rosler"], 'Did you mean "Rossler"'),
        ("flows.model", {"family": "chaotic", "systems": ["Rossler"], "noise": [9]}, "No setting"),
        ("flows.model", {"family": "enso"}, "needs source.indices"),
        ("climate.model.decoupled", [["IDO"]], 'no index "IDO"'),
    ],
)
def test_a_mistake(released, tmp_path, key, value, message):
    workspace = Workspace(shutil.copytree(released.root, tmp_path / "copy"))
    workspace.set(f"datasets.{key}", value)
    assert message in workspace.error("fit", key.partition(".")[0])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.isel(time=slice(1, None)), "from a January"),
        (lambda data: data.drop_isel(time=30), "every month"),
        (lambda data: data.where(data["IOD"] < 3), "has gaps"),
        (lambda data: data[list(data)[::-1]], "begin with the indices"),
        (lambda data: data.rename(time="month"), "should be NetCDF"),
    ],
)
def test_indices_that_do_not_suit(tmp_path, damage, message):
    workspace = systems.create(tmp_path)
    damage(systems.indices()).to_netcdf(tmp_path / "indices.nc")
    assert message in workspace.error("ingest", "climate")


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    workspace = systems.create(tmp_path)
    workspace.set("datasets.flows.model", {"family": "maooam"})
    workspace.run("ingest", "flows")
    monkeypatch.delitem(sys.modules, "causalmint.generators.dynamics.maooam", raising=False)
    monkeypatch.setitem(sys.modules, "qgs.functions.tendencies", None)
    error = workspace.error("fit", "flows")
    assert "needs the package qgs" in error
    assert "pip install '.[maooam]'" in error
