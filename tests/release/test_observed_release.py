"""A measured system is built, published as rows, audited and compared."""

import json

import datasets
import mlcroissant
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import causalmint
from causalmint.io.documents import write_yaml
from causalmint.release.clearance import objections
from causalmint.tasks.graph.ragged import tables_of
from forging import edit_store, forge, replace
from measured import PLANT, plant_table, write_plant
from pinned import CARD, RELEASES, entry
from workspaces import Workspace, command, copy_folder

PINNED = RELEASES / "2/observed"


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("plant"))
    write_plant(workspace.root)
    card = CARD | {"origin": CARD["origin"] | {"licence": "GPL-3.0-only"}}
    write_yaml(workspace.root / "datacards/plant.yaml", card)
    workspace.set("datasets", {"plant": entry("observed", PLANT, sizes=[3], count=2)})
    workspace.set("release.datasets", ["plant"])
    workspace.build()
    return workspace


def test_a_release_about_people_is_refused(tmp_path):
    release = copy_folder(PINNED, tmp_path / "release")
    assert list(objections(release)) == []
    replace(release / "recipe/datacards/plant.yaml", "people: false", "people: true")
    (objection,) = objections(release)
    assert "the kind observed releases every row" in objection


@pytest.mark.slow
def test_a_row_is_one_episode_over_its_tasks_own_variables(plant, tmp_path):
    tables = tables_of(causalmint.load(plant.candidate, "plant"))
    rows = datasets.load_dataset(str(plant.candidate), "plant", cache_dir=tmp_path)["test"]
    assert len(rows) == 9
    for row in rows:
        table = tables[row["task"]]
        assert (row["name"], row["is_subgraph"]) == (table.name, table.is_subgraph)
        assert row["variable"] == table.variables
        assert_array_equal(np.array(row["x"], dtype=float), table.episodes[row["episode"]])
        assert_array_equal([row["graph"], row["known"]], [table.graph, table.known])
    records = mlcroissant.Dataset(plant.candidate / "croissant.json").records("plant-test-00000")
    assert [record["plant-test-00000/task"] for record in records] == list(rows["task"])
    assert tables_of(causalmint.load(plant.candidate, "plant", "train")) == []


@pytest.mark.slow
def test_the_pages_and_the_audit_say_what_is_not_proved_and_give_the_licence(plant):
    for page in ("README.md", "plant/DATASHEET.md", "plant/report.html"):
        text = " ".join((plant.candidate / page).read_text().split())
        assert "judgement" in text
        assert "no certificate" in text
        assert "plant.csv" not in text
    datasheet = (plant.candidate / "plant/DATASHEET.md").read_text()
    assert "offered under GPL-3.0-only" in datasheet
    assert "END OF TERMS AND CONDITIONS" in datasheet
    result = command("audit", plant.candidate, "--replay")
    assert result.exit_code == 0, result.output
    assert "no generated data, so there is nothing to replay" in result.output


def planted(name, place, value):
    def change(store):
        store[name].values[place] = value
        return store

    return change


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")
@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (planted("graph", 1, False), '"graph" in store.zarr is not that of the subgraphs'),
        (planted("known", (0, 0, 1), False), "every edge is known"),
        (planted("known", (0, 0, 0), True), "only pairs of a task's own variables are known"),
        (planted("x", (0, 0), np.inf), "x holds no infinity"),
        (planted("is_subgraph", 1, False), '"is_subgraph" in store.zarr is not what the recipe'),
        (lambda store: store.isel(task=[0, 1]), '"name" in store.zarr is not what the recipe'),
    ],
)
def test_the_audit_finds_a_forgery_whose_hashes_agree(plant, tmp_path, change, fault):
    dataset = copy_folder(plant.candidate, tmp_path / "release") / "plant"
    edit_store(dataset / "store.zarr", change)
    result = command("audit", forge(dataset))
    assert result.exit_code == 1
    assert fault in result.output


@pytest.mark.slow
def test_diff_sees_a_new_edge_and_a_lost_episode_and_people_stop_assess(plant, tmp_path):
    copy = Workspace(copy_folder(plant.root, tmp_path / "copy"))
    plant_table().query("run != 'run1'").to_csv(copy.root / "plant.csv", index=False)
    replace(copy.root / "edges.csv", "c,f", "c,f\nf,a")
    copy.build()
    changes = json.loads(command("diff", plant.candidate, copy.candidate, "--json").stdout)
    found = {change["what"] for change in changes["changes"]}
    assert {'added "f" -> "a" in task 0', "the episodes differ, so x was not compared"} <= found
    copy.set("origin.people", True, "datacards/plant.yaml")
    assert "releases every row" in copy.error("assess", "plant")
