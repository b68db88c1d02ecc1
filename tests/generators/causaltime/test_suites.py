"""Many graphs from one source, counterfactuals, and the measurement model."""

import json
import re
import shutil

import datasets
import numpy as np
import pytest
import xarray as xr
import zarr
from sklearn.metrics import roc_auc_score

import causalmint
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.io.stores import read_model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.task import SeriesTask
from causalmint.tasks.registry import read_assessment
from workspaces import TOYS, Workspace, command, seal, toy_table

pytestmark = pytest.mark.slow

SUITE = "toy_direct"
OFF_DIAGONAL = ~np.eye(6, dtype=bool)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """d is in halves, and f is mostly zero. `toy` sets b to 2 from step 3."""
    workspace = Workspace.create(tmp_path_factory.mktemp("suite"))
    table = toy_table()
    table["d"] = (2 * table["d"]).round() / 2
    table["f"] = (table["f"] - table["f"].quantile(0.9)).clip(0)
    table.to_csv(workspace.root / "toy.csv", index=False)
    workspace.set(f"datasets.{SUITE}.model.graph", {"method": "random", "tasks": 4})
    interventions = {"toy": {"target": "b", "value": 2.0, "step": 3}, SUITE: {}}
    effects = {"toy": {"noise": 0.1, "rounding": False, "gaps": False}, SUITE: {}}
    for name in TOYS:
        sample = {
            "count": 40,
            "length": 10,
            "counterfactual": interventions[name],
            "measured": effects[name],
        }
        workspace.set(f"datasets.{name}.sample", sample)
    workspace.build()
    return workspace


def load(suite, name=SUITE):
    return causalmint.load(suite.candidate, name)


def certify(suite, data, name=SUITE):
    model = read_model(suite.candidate / name / "model")
    return SeriesTask().certify(data, lambda task: mechanism(model, "cpu", task))


def test_each_task_has_its_own_graph_and_lies_in_one_split(suite, tmp_path):
    data = load(suite)
    assert len(np.unique(data["graph"], axis=0)) == 4
    assert data["split"].values.tolist() == ["train", "train", "validation", "test"]
    assert causalmint.load(suite.candidate, SUITE, "test")["task"].values.tolist() == [3]
    rows = datasets.load_dataset(str(suite.candidate), SUITE, split="test", cache_dir=tmp_path)
    row = rows.with_format("numpy")[7]
    assert (len(rows), row["task"]) == (40, 3)
    for name in ("x", "measured", "counterfactual", "counterfactual_target", "counterfactual_step"):
        np.testing.assert_array_equal(row[name], data[name].values[3, 7])
    np.testing.assert_array_equal(row["graph"], data["graph"][3])


def test_the_report_scores_guessing_from_the_other_graphs(suite):
    graphs, folder = load(suite)["graph"].values[:, OFF_DIAGONAL], suite.candidate / SUITE
    expected = roc_auc_score(graphs[3], graphs[:3].mean(axis=0))
    assessment = json.loads((folder / "assessment.json").read_text())
    found = read_assessment(folder / "assessment.json").difficulty.value("other_graphs")
    assert found == pytest.approx(expected, abs=1e-4)
    assert assessment["contents"]["samples"] == {"train": 80, "validation": 40, "test": 40}
    assert assessment["certificate"]["edges"] == load(suite)["lagged_graph"].sum()
    for page in ("report.html", "DATASHEET.md"):
        assert re.search(rf"other_graphs \(control\)\D+{found:.3f}", (folder / page).read_text())


def test_it_passes_an_audit_and_gaps_are_no_difference(suite, tmp_path):
    release = seal(shutil.copytree(suite.candidate, tmp_path / "release"))
    result = command("audit", release, "--replay")
    assert result.exit_code == 0, result.output
    changed = Workspace(shutil.copytree(suite.root, tmp_path / "changed"))
    changed.set(f"datasets.{SUITE}.sample.counterfactual", {"step": 1})
    for stage in (["generate", SUITE], ["assess", SUITE], ["package"]):
        changed.run(*stage)
    difference = command("diff", release, changed.candidate).output
    assert "counterfactual: " in difference
    assert "measured: " not in difference
    assert " x: " not in difference


@pytest.mark.parametrize("name", TOYS)
def test_a_counterfactual_parts_from_its_original_when_the_shortest_path_arrives(suite, name):
    data, on_time = load(suite, name), []
    for task, sample in np.ndindex(data["x"].shape[:2]):
        one = data.isel(task=task, sample=sample)
        target = one["variable"].values.tolist().index(one["counterfactual_target"])
        first, lagged = int(one["counterfactual_step"]), one["lagged_graph"].values
        reached = np.zeros(one["x"].shape, dtype=bool)
        reached[first:, target] = True
        for t in range(10):
            for lag in range(min(t, 3), -1, -1):
                reached[t] |= reached[t - lag] @ lagged[lag]
        differs = one["counterfactual"].values != one["x"].values
        assert not (differs & ~reached).any()
        assert (one["counterfactual"][first:, target] == one["counterfactual_value"]).all()
        on_time += differs[reached.argmax(0), range(len(reached.T))][reached.any(0)].tolist()
    assert np.mean(on_time) > 0.6
    drawn = [len(np.unique(data[f"counterfactual_{part}"])) for part in ("target", "step")]
    assert drawn == ([6, 5] if name == SUITE else [1, 1])


def test_measured_has_the_sources_resolution_and_gaps(suite):
    data = load(suite)
    measured, x = data["measured"].values, data["x"].values
    assert set(np.unique(measured[..., 3] % 0.5)) == {0}
    assert set(np.unique(x[..., 3] % 0.5)) != {0}
    assert np.nanmax(np.abs(measured - x)) <= 0.5
    assert np.isnan(measured).any(axis=(0, 1, 2)).tolist() == [0, 0, 1, 0, 0, 0]
    # The certificate holds the stored gaps to this draw, and they are too few to give a rate.
    step = mechanism(read_model(suite.candidate / SUITE / "model"), "cpu", 0)
    drawn = step.gaps(Sampling(seed=0), range(2000), 50)
    assert drawn.mean(axis=(0, 1)) == pytest.approx([0, 0, 1 / 37, 0, 0, 0], abs=0.002)
    assert not (np.isnan(measured[:, :, 1:]) & np.isnan(measured[:, :, :-1])).any()


def test_measurement_noise_is_a_share_of_the_sources_spread(suite):
    data = load(suite, "toy")
    errors = (data["measured"] - data["x"]).values[0].reshape(-1, 12)
    expected = 0.1 * toy_table()[["a", "b", "c"]].std().to_numpy()
    assert errors[:, :3].std(axis=0) == pytest.approx(expected, rel=0.12)
    assert not errors[:, 6:].any()


@pytest.mark.parametrize(
    ("array", "place", "change", "message"),
    [
        ("counterfactual", (0, 2, 2, 0), 1e-4, 'Sample 2, step 2, "a": the twin differs'),
        ("counterfactual", (0, 2, 9, 2), 0.01, 'Sample 2, step 9, "c": counterfactual holds'),
        ("counterfactual", (0, 2, 9, 2), np.nan, "counterfactual holds nan"),
        ("counterfactual_value", (0, 2), 0.5, 'step 3, "b": counterfactual holds 2,'),
        ("counterfactual_step", (0, 2), -1, 'step 2, "b": counterfactual holds'),
        ("counterfactual_step", (0, 2), 7, "from step 10, which the data lack"),
        ("measured", (0, 2, 4, 1), 0.01, 'Sample 2, step 4, "b": measured holds'),
        ("measured", (0, 2, 4, 1), np.nan, "measured holds nan"),
    ],
)
def test_an_altered_counterfactual_or_measurement_fails_the_certificate(
    suite, array, place, change, message
):
    data = load(suite, "toy")
    data[array].values[place] += change
    with pytest.raises(CausalmintError, match=message):
        certify(suite, data, "toy")


def test_arrays_that_the_attributes_do_not_announce_or_that_are_missing(suite):
    data = load(suite, "toy")
    with pytest.raises(CausalmintError, match="should hold counterfactual_step"):
        certify(suite, data.drop_vars("counterfactual_step"), "toy")
    data.attrs["sampling"]["measured"] = None
    with pytest.raises(CausalmintError, match="holds measured, but"):
        certify(suite, data, "toy")


def test_a_later_task_with_another_tasks_graph(suite, tmp_path):
    copy = Workspace(shutil.copytree(suite.root, tmp_path / "copy"))
    store = zarr.open_group(copy.root / f"data/{SUITE}/store.zarr", mode="r+")
    for array in ("graph", "lagged_graph"):
        store[array][2] = store[array][0]
    assert "Task 2: The certificate failed" in copy.error("assess", SUITE)


@pytest.mark.parametrize("fault", ["no value", "one more"])
def test_gaps_that_the_model_does_not_draw(suite, tmp_path, fault):
    copy = Workspace(shutil.copytree(suite.root, tmp_path / "copy"))
    store = zarr.open_group(copy.root / f"data/{SUITE}/store.zarr", mode="r+")
    store["measured"][(1, 5) if fault == "no value" else (1, 5, 3, 0)] = np.nan
    assert re.search(r"Task 1: .*\n +Sample 5: the gaps in measured", copy.error("assess", SUITE))


def test_too_few_tasks_for_a_test_split(copy):
    copy.set(f"datasets.{SUITE}.model.graph", {"method": "random", "tasks": 2})
    assert "none of the 2 tasks for the test" in copy.error("fit", SUITE)


def test_the_options_leave_x_as_it_was(suite, tmp_path):
    copy = Workspace(shutil.copytree(suite.root, tmp_path / "copy"))
    copy.set(f"datasets.{SUITE}.sample", {"count": 40, "length": 10})
    copy.run("generate", SUITE)
    plain = xr.open_zarr(copy.root / f"data/{SUITE}/store.zarr", consolidated=False)
    assert {"measured", "counterfactual"}.isdisjoint(plain)
    np.testing.assert_array_equal(plain["x"], load(suite)["x"])


@pytest.mark.parametrize(
    ("intervention", "message"),
    [
        ({"target": "bb"}, 'no variable "bb"'),
        ({"value": 1.0}, "needs a target"),
        ({"step": 10}, "the last is 9"),
        ({"target": "b", "value": 1e30}, "The counterfactual of sample 0 diverged"),
    ],
)
def test_an_intervention_that_cannot_be_made(copy, intervention, message):
    copy.set("datasets.toy.sample.counterfactual", intervention)
    assert message in copy.error("generate", "toy")
