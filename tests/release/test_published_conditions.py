"""A dataset that lists conditions has rows under each, which load, score and are audited."""

import json

import datasets
import mlcroissant
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import causalmint
import forging
from causalmint import CausalmintError
from causalmint.io.documents import parse, read_yaml, write_yaml
from causalmint.release import splits
from causalmint.release.audit.contents import Released, check_values
from causalmint.release.audit.report import Check
from causalmint.release.history import seal_of
from causalmint.release.loading import _published_part
from causalmint.release.manifest import read_manifest
from causalmint.release.recipe import Recipe
from causalmint.schema.release import PublishedConditions, Seal
from causalmint.tasks.graph.conditions import published
from graph_data import random_graphs
from lagged_data import with_lagged_graphs
from workspaces import Workspace, command, copy_folder, seal

SUITE = "toy_direct"
CONDITIONS = [
    {"noise": 0.5},
    {"noise": 1.0},
    {"hide": 2},
    {"length": 30},
    {"average": 2, "hide": ["v1"], "gaps": 0.2},
]
TRUTH = ("graph", "induced_graph", "lagged_graph", "confounded", "variable", "role")


def assert_rows_hold(rows, data):
    """Check rows as plain lists against the dataset of their split and condition."""
    assert [(row["task"], row["sample"]) for row in rows] == [
        (task, sample) for task in data["task"].values for sample in data["sample"].values
    ]
    for row in rows:
        sample = data.sel(task=row["task"], sample=row["sample"])
        np.testing.assert_array_equal(np.array(row["x"], np.float32), sample["x"])
        for name in (*TRUTH, *({"active_regime", "regime_graph"} & set(data))):
            assert row[name] == sample.get(name, sample["graph"]).values.tolist()


def with_regimes(conditions):
    graphs = random_graphs(4).reshape(2, 2, 1, 5, 5)
    regimes = np.concatenate([graphs & False, graphs], axis=2)
    data = with_lagged_graphs(regimes.any(axis=1), samples=3, regimes=regimes, change=40)
    return data.assign_attrs(sampling={"seed": 7, "conditions": conditions})


def test_rows_that_are_split_by_sample_are_those_of_the_whole_task(tmp_path, monkeypatch):
    monkeypatch.setattr(splits, "ROW_GROUP_BYTES", 9000)  # A group then ends within a condition.
    data = with_regimes(CONDITIONS)
    splits.write_splits(data, tmp_path)
    for split in ("train", "test"):
        rows = pq.read_table(tmp_path / f"{split}-00000.parquet").to_pylist()
        for each in published(data):
            own = [
                row for row in rows if (row["condition"], row["level"]) == (each.name, each.level)
            ]
            whole = causalmint.observe(data, **each.settings, seed=7)
            assert_rows_hold(own, whole.isel(sample=whole["split"].values == split))
            assert_rows_hold(own, _published_part(data, split, each))


def test_regimes_have_columns_without_any_condition():
    assert splits.row_schema(with_regimes([])).names[6:] == ["active_regime", "regime_graph"]


def forge_row(path, column, number):
    """Give one row the value that another has in a column."""
    table = pq.read_table(path)
    values = table[column].to_pylist()
    assert values[number] != values[0]
    values[number] = values[0]
    field = table.schema.field(column)
    place = table.column_names.index(column)
    pq.write_table(table.set_column(place, field, pa.array(values, field.type)), path)


@pytest.mark.parametrize(("column", "number"), [("x", 1), ("level", 2), ("induced_graph", 4)])
def test_a_forged_row_differs_from_the_one_that_is_computed_again(tmp_path, column, number):
    data = with_regimes(CONDITIONS).isel(task=[0])
    splits.write_splits(data, tmp_path)
    forge_row(tmp_path / "test-00000.parquet", column, number)
    assert splits.split_faults(data, tmp_path) == [
        f"Row {number} of the split test differs from the store in {column}."
    ]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("conditions"))
    *single, mixed = CONDITIONS
    conditions = [*single, mixed | {"hide": ["b"]}]
    sample = {"count": 2, "length": 40, "seed": 7, "counterfactual": {}, "conditions": conditions}
    workspace.set("release.datasets", [SUITE])
    workspace.set(f"datasets.{SUITE}.sample", sample)
    workspace.set(f"datasets.{SUITE}.model.graph", {"method": "random", "tasks": 3})
    workspace.set(f"datasets.{SUITE}.model.refinement", {"updates": 0, "settling": 0})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("causalmint.tasks.graph.series_report.as_svg", lambda figure: b"<svg/>")
        workspace.build()
    return workspace.candidate


@pytest.mark.slow
def test_datasets_alone_reads_what_load_gives_and_the_pages_count_it(release):
    loaded = datasets.load_dataset(str(release), SUITE)
    rows = loaded["test"].to_list()
    pages = [(release / page).read_text() for page in ("README.md", f"{SUITE}/DATASHEET.md")]
    for each in published(causalmint.load(release, SUITE)):
        own = [row for row in rows if (row["condition"], row["level"]) == (each.name, each.level)]
        data = causalmint.load(release, SUITE, "test", condition=each.name, level=each.level)
        assert_rows_hold(own, data)
        assert all((row["counterfactual"] is None) == (each.name != "clean") for row in own)
        for page in pages:
            (line,) = (
                s for s in page.splitlines() if s.startswith(f"| {each.name} | {each.level:g} |")
            )
            assert line.endswith(f"| {3 * len(own)} | {data.sizes['time']} |")
    noisy = loaded["test"].filter(
        lambda name, level: (name, level) == ("noise", 0.5), input_columns=["condition", "level"]
    )
    assert len(noisy) == 2
    last = loaded["test"].with_format("numpy")[-1]
    np.testing.assert_array_equal(last["x"], data["x"][-1, -1])

    described = mlcroissant.Dataset(release / "croissant.json")
    *_, record = described.records(f"{SUITE}-test-00000")
    np.testing.assert_array_equal(record[f"{SUITE}-test-00000/graph"], data["graph"][-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"condition": "noise"}, r"at the level\(s\) 0.5, 1. Choose one"),
        ({"condition": "hide", "level": 3}, r"at the level\(s\) 2, and not at 3"),
        ({"condition": "gaps"}, "It has clean, noise, hide, length, mixed"),
        ({"level": 0.5}, "needs a condition"),
    ],
)
def test_a_condition_that_is_not_published_is_refused(release, chosen, message):
    with pytest.raises(CausalmintError, match=message):
        causalmint.load(release, SUITE, **chosen)


@pytest.mark.slow
def test_the_command_scores_under_a_condition(release, tmp_path):
    guess = tmp_path / "guess.npy"
    np.save(guess, causalmint.load(release, SUITE, condition="hide")["graph"].values * 1.0)
    result = command("score", release, SUITE, guess, "--condition=hide", "--level=2", "--json")
    rows = [row for row in json.loads(result.stdout) if row["method"] == "predictions"]
    assert [row["value"] for row in rows if row["metric"] == "auroc"] == [1]
    assert command("score", release, SUITE, guess).exit_code == 1


@pytest.mark.slow
def test_an_audit_passes_the_rows_and_catches_a_careful_forgery(release, tmp_path):
    folder = seal(copy_folder(release, tmp_path / "release"))
    result = command("audit", folder)
    assert result.exit_code == 0, result.output
    assert "its published conditions were computed again" in result.output
    forge_row(folder / SUITE / "test-00000.parquet", "x", 2)
    forging.redo_pages(folder)
    result = command("audit", forging.redo_hashes(folder))
    assert result.exit_code == 1
    assert "Row 2 of the split test differs from the store in x" in result.output


@pytest.mark.slow
def test_the_pointers_seal_and_diff_know_the_conditions(release, tmp_path):
    folder = seal(copy_folder(release, tmp_path / "release"))
    write_yaml(tmp_path / "meta.yaml", seal_of(folder).model_dump())
    entry = parse(Seal, read_yaml(tmp_path / "meta.yaml"), "meta").datasets[SUITE]
    assert entry.conditions.settings == published(causalmint.load(release, SUITE))[1:]

    forging.edit_json(
        folder / "manifest.json",
        lambda manifest: manifest["datasets"][SUITE]["conditions"]["settings"].pop(0),
    )
    (folder / "provenance.json").unlink()
    said = command("diff", release, folder).stdout
    assert f"{SUITE}: conditions\n  the condition noise=0.5 was removed" in said
    reason = f"needs a minor version step: in {SUITE}, the condition noise=0.5 was"
    assert f"{reason} removed" in said  # It is before 1.0.0.
    assert f"{reason} added" in command("diff", folder, release).stdout


def test_an_audit_holds_the_manifests_conditions_to_the_store(built):
    dataset = Released.read(built.candidate / "toy", Recipe.read(built.candidate / "recipe"))
    entry = read_manifest(built.candidate).datasets["toy"]
    claimed = PublishedConditions(seed=0, settings=[{"noise": 0.5}])
    check = Check("values")
    check_values(
        check, built.candidate / "toy", dataset, entry.model_copy(update={"conditions": claimed})
    )
    assert check.faults == [
        "The conditions in manifest.json, or their seed, are not those of store.zarr."
    ]
