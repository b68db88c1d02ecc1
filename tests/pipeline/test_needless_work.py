"""A stage keeps what it may of its last run, and nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io import stores
from causalmint.release import package
from causalmint.schema.base import Stored
from causalmint.tasks.base import TaskType
from forging import edit_json
from pinned import CATALOGUES, write_pairs
from workspaces import STAGES, contents

CARD = "datacards/toy.yaml"
SHARD = "toy/store.zarr/x/c.0.0.0.0"


@pytest.fixture
def unassessable(copy, monkeypatch):
    def refuse(*_):
        raise CausalmintError("It was assessed again.")

    monkeypatch.setattr(TaskType, "assess", refuse)
    return copy


def test_new_words_are_rendered_without_assessing_and_the_old_give_the_old_bytes(unassessable):
    data = unassessable.root / "data/toy"
    card = (unassessable.root / CARD).read_bytes()
    before = contents(data)
    unassessable.set("title", "Another <title>", CARD)
    assert "the assessment stands" in unassessable.run("assess", "toy")
    after = contents(data)
    assert {name for name in before if before[name] != after[name]} == {
        "report.html",
        "records/assess.json",
    }
    assert b"Another &lt;title&gt;" in after["report.html"]
    (unassessable.root / CARD).write_bytes(card)
    unassessable.run("assess", "toy")
    assert contents(data) == before


@pytest.mark.parametrize(
    "file", ["assessment.json", "plots/graph.svg", "model/model.json", "store.zarr/zarr.json"]
)
def test_nothing_is_kept_if_an_input_or_an_output_has_changed(unassessable, file):
    unassessable.set("title", "Another", CARD)
    with (unassessable.root / "data/toy" / file).open("a") as changed:
        changed.write(" ")
    assert "assessed again" in unassessable.error("assess", "toy")


@pytest.mark.parametrize(
    ("name", "value"), [("code_digest", "f" * 64), ("library_versions", {"numpy": "9"})]
)
def test_nor_under_other_code_or_libraries(unassessable, monkeypatch, name, value):
    unassessable.set("title", "Another", CARD)
    monkeypatch.setattr(f"causalmint.pipeline.records.{name}", lambda *_: value)
    assert "assessed again" in unassessable.error("assess", "toy")


def test_nor_from_another_image(unassessable):
    unassessable.set("title", "Another", CARD)
    image = {"name": "other", "digest": "sha256:0"}
    edit_json(unassessable.root / "data/toy/records/assess.json", lambda r: r.update(image=image))
    assert "assessed again" in unassessable.error("assess", "toy")


def test_nor_when_the_stage_is_forced(unassessable):
    assert "assessed again" in unassessable.error("assess", "toy")


def test_nor_when_the_datacard_allows_other_plots(unassessable):
    shown = "show_real_traces: true" in (unassessable.root / CARD).read_text()
    unassessable.set("show_real_traces", not shown, CARD)
    assert "assessed again" in unassessable.error("assess", "toy")


@pytest.fixture
def written(monkeypatch):
    """The datasets whose Parquet files are written."""
    names = []
    write_splits = package.write_splits

    def noting(store, folder):
        names.append(folder.name)
        write_splits(store, folder)

    monkeypatch.setattr(package, "write_splits", noting)
    return names


def test_a_candidate_takes_unchanged_data_from_the_last(built, copy, written):
    copy.run("package")
    assert written == []
    assert contents(copy.candidate) == contents(built.candidate)


@pytest.mark.parametrize(
    ("file", "again"),
    [
        (SHARD, ["toy"]),
        ("toy/test-00000.parquet", ["toy"]),
        ("recipe/stages/toy/generate.json", ["toy"]),
        ("recipe/stages/package.json", ["toy", "toy_direct"]),
        ("manifest.json", ["toy", "toy_direct"]),
    ],
)
def test_but_no_damaged_data(built, copy, written, file, again):
    (copy.candidate / file).write_bytes(b"damage")
    copy.run("package")
    assert written == again
    assert contents(copy.candidate) == contents(built.candidate)


def test_nor_a_symbolic_link(copy, written, tmp_path):
    (copy.candidate / SHARD).rename(tmp_path / "cached")
    (copy.candidate / SHARD).symlink_to(tmp_path / "cached")
    copy.run("package")
    assert written == ["toy"]


def test_nor_data_from_other_code(copy, written, monkeypatch):
    monkeypatch.setattr(package, "code_digest", lambda *_: "f" * 64)
    copy.run("package")
    assert written == ["toy", "toy_direct"]


def test_without_hard_links_all_is_written(built, copy, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    copy.run("package")
    assert contents(copy.candidate) == contents(built.candidate)


RUN_STAGES = f"""
import sys
from causalmint.cli import main
for arguments in [["fingerprint"], *([stage, "toy"] for stage in {STAGES}), ["package"]]:
    main(["stage", *arguments], standalone_mode=False)
print(*sys.modules)
"""


@pytest.mark.slow
def test_pairs_are_built_without_the_slow_imports(fresh):
    write_pairs(fresh.root / "pairs")
    fresh.set("datasets", {"toy": CATALOGUES["pairs"]["couples"]})
    fresh.set("release.datasets", ["toy"])
    fresh.set("origin.people", False, CARD)
    output = subprocess.check_output([sys.executable, "-c", RUN_STAGES], cwd=fresh.root, text=True)
    assert "causalmint.release.package" in output.split()
    assert not {"torch", "sklearn", "scipy.stats"} & set(output.split())


@pytest.mark.parametrize(("tasks", "last_file"), [(3, "c.2.0"), (4, "c/3/0")])
def test_chunks_get_folders_only_where_one_would_hold_too_many(
    tasks, last_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(stores, "MOST_FILES_IN_A_FOLDER", 3)
    data = xr.Dataset({"x": (("task", "time"), [[1.0, 2.0]] * tasks)}, {"task": range(tasks)})
    stores.write_store(tmp_path, data.drop_vars("x"), Stored())
    writer = stores.PartWriter(tmp_path, data)
    for task in range(tasks):
        writer.write(data.isel(task=[task]))
    assert (tmp_path / "x" / last_file).is_file()
    assert stores.open_store(tmp_path, Stored).equals(data)
