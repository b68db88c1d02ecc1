"""No release names a file that has no public address, and its recipe still builds."""

import shutil

import numpy as np
import pytest

from causalmint.generators.dynamics.params import DynamicsSource
from causalmint.generators.observed.pairs import PairsParams, PairsSource
from causalmint.io.documents import load_json, read_yaml
from causalmint.pipeline.ingest import changed_sources, read_source
from causalmint.pipeline.records import as_published
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.sources import SeriesSource
from reading import names
from workspaces import command, contents, seal, toy_table

PIN = "a" * 64
SECRET = {"path": "Smith/Smith.Smith", "sha256": PIN, "label": "Smith", "glob": "Smith*.csv"}
PUBLIC = {"path": "open/table.csv", "url": "https://example.org/table.csv", "sha256": "b" * 64}


def test_a_candidate_and_the_outputs_that_dvc_pushes_hold_no_private_name(built):
    files = contents(built.candidate) | contents(built.root / "data")
    assert "toy/records/ingest.json" in files
    assert [name for name, content in files.items() if b"toy.csv" in content] == []
    assert "no public address" in (built.candidate / "toy/DATASHEET.md").read_text()


@pytest.mark.parametrize(
    ("document", "source"),
    [
        (PairsSource, {"folder": SECRET}),
        (PairsSource, {"folder": PUBLIC | {"listing": SECRET}}),
        (DynamicsSource, {"indices": SECRET}),
        (SeriesSource, {"files": [SECRET, PUBLIC, SECRET | {"path": "Smith2.csv"}]}),
        (SeriesSource, {"files": [SECRET], "sheet": "Smith", "coordinates": {"file": SECRET}}),
        (SeriesSource, {"files": [SECRET], "array": "Smith"}),
        (SeriesSource, {"files": [PUBLIC], "edges": SECRET, "matrix": SECRET, "distances": SECRET}),
    ],
)
def test_every_kind_of_source_is_published_without_private_names(document, source):
    released = as_published(document.model_validate(source))
    assert "Smith" not in str(released)
    assert (PUBLIC["path"] in str(released)) == (PUBLIC["path"] in str(source))
    assert as_published(document.model_validate(released)) == released


@pytest.mark.parametrize(
    ("files", "is_kept"),
    [
        ([PUBLIC, PUBLIC, PUBLIC], True),
        ([SECRET], False),
        ([PUBLIC, SECRET, SECRET], False),
        ([SECRET, PUBLIC, SECRET], False),
    ],
)
def test_layouts_are_published_only_where_every_file_is_public(files, is_kept):
    layouts = [{"files": "1-2", "footer": 0}, {"files": "3", "footer": 1}]
    released = as_published(SeriesSource.model_validate({"files": files, "layouts": layouts}))
    assert bool(released["layouts"]) == is_kept


def test_the_recipe_and_the_record_of_ingest_give_a_private_folder_one_name():
    entry = {"kind": "pairs", "source": {"folder": SECRET}, "model": {}, "sample": {}}
    params = PairsParams.model_validate(entry)
    assert as_published(params)["source"] == as_published(params.source)


def test_files_named_one_by_one_share_a_hash_and_build_again_from_a_folder(fresh):
    folder = fresh.root / "ward"
    folder.mkdir()
    for number, stay in toy_table().groupby(np.arange(900) // 150):
        stay.to_csv(folder / f"Smith{number}.csv", index=False, sep=";" if number == 4 else ",")
    assert command("add", "mine", *sorted(folder.iterdir()), folder=fresh.root).exit_code == 0
    fresh.run("ingest", "mine")
    path = fresh.root / "data/mine/records/ingest.json"
    record = load_json(path)
    written = path.read_text()
    files = read_yaml(fresh.root / "params.yaml")["datasets"]["mine"]["source"]["files"]
    assert len(files) == 6
    assert "1-4 6" in (fresh.root / "params.yaml").read_text()
    assert not record["params"].get("layouts")
    assert not [word for file in files for word in ("Smith", file["sha256"]) if word in written]
    (entry,) = record["params"]["files"]
    (source,) = record["sources"]
    assert (entry["path"], entry["sha256"]) == (source["name"], source["sha256"])

    _, recorded = read_source(Workspace(fresh.root), "mine")
    shutil.copytree(folder, fresh.root / entry["path"])
    assert list(changed_sources(Workspace(fresh.root), "mine", recorded)) == []
    (folder / "Smith3.csv").write_text("other")
    assert len(list(changed_sources(Workspace(fresh.root), "mine", recorded))) == 1
    fresh.set("datasets.mine.source", record["params"])
    fresh.run("ingest", "mine")
    assert load_json(path) == record


def test_a_release_without_its_private_layouts_passes_the_audit(fresh, undrawn):
    folder = fresh.root / "ward"
    folder.mkdir()
    for number, stay in toy_table().groupby(np.arange(900) // 300):
        stay.to_csv(folder / f"{number}.csv", index=False, sep=";" if number == 2 else ",")
    layouts = [{"files": "1-2", "separator": ","}, {"files": "3", "separator": ";"}]
    source = {"files": [{"path": "ward"}], "time": "time", "layouts": layouts}
    fresh.set("datasets.toy.source", source)
    fresh.set("datasets.toy.sample.count", 20)
    fresh.set("release.datasets", ["toy"])
    fresh.build()
    recipe = read_yaml(fresh.candidate / "recipe/params.yaml")
    record = load_json(fresh.candidate / "recipe/stages/toy/ingest.json")
    assert not recipe["datasets"]["toy"]["source"].get("layouts")
    assert not record["params"].get("layouts")
    result = command("audit", seal(fresh.candidate), folder=fresh.root)
    assert result.exit_code == 0, result.output


def test_private_files_do_not_name_variables_and_a_prior_still_finds_them(read):
    for name in ("Smith", "Jones"):
        read.write(f"{name}.csv", "t,u\n1,4\n2,6\n3,5\n")
    edges = read.write("edges.csv", "cause,effect\nt_Smith,u_Jones\n")
    real = read.files("Smith.csv", "Jones.csv", each_file="entity", edges=edges)
    assert names(real) == ["t_file_1", "t_file_2", "u_file_1", "u_file_2"]
    assert np.argwhere(real["edges"].values).tolist() == [[1, 2]]
    assert "Smith" not in str(real.to_dict())
    real = read.files("Smith.csv", "Jones.csv", each_file="entity", name_after_files=True)
    assert names(real)[:2] == ["t_Jones", "t_Smith"]
