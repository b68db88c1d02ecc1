"""The clients that people use with the Hub: Xet, and old and new versions of `datasets`."""

import json
import shutil
import sys
import uuid
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import causalmint
import viewer
from causalmint import CausalmintError
from causalmint.generators.interface import own_kinds
from causalmint.io.documents import load_json
from causalmint.io.hashing import files_under
from causalmint.release.hub import client, upload
from causalmint.release.splits import split_faults, write_splits
from hub import XET_TOKEN, Refusal
from pinned import RELEASES
from workspaces import command, contents, program


@pytest.fixture
def noise(tmp_path):
    """Files that Xet has never seen, for each way in which it packs a chunk."""
    rng = np.random.default_rng(uuid.uuid4().int)
    files = {
        "plain": rng.bytes(300_000),
        "text": " ".join(map(str, rng.integers(9, size=150_000))).encode(),
        "floats": rng.normal(1000, 1, 75_001).astype("float32").tobytes()[:-1],
    }
    (tmp_path / "noise/recipe").mkdir(parents=True)
    (tmp_path / "noise/recipe/params.yaml").touch()
    for name, content in files.items():
        (tmp_path / "noise" / name).write_bytes(content)
    return tmp_path / "noise"


def routes(hub):
    return {route for route, _ in hub.log}


def test_a_release_goes_up_and_comes_down_through_xet(hub, repo, xet):
    release = RELEASES / "1/pairs"
    version = load_json(release / "manifest.json")["version"]
    upload.publish(repo, version, files_under(release))
    assert hub.repositories[repo].files(f"v{version}") == contents(release)
    result = command("audit", f"{repo}@{version}")
    assert result.exit_code == 0, result.output
    assert routes(hub) >= {"xorb", "shard", "reconstruction", "chunks"}
    assert not routes(hub) & {"batch", "put"}


@pytest.mark.parametrize("step", ["xet_token", "xorb", "shard"])
def test_after_an_outage_of_xet_a_second_run_finishes(hub, repo, xet, noise, waits, step):
    def fail(route):
        if route == step:
            raise Refusal(503)

    hub.before = fail
    with pytest.raises(CausalmintError, match=r"Failed to upload .*503") as caught:
        upload.publish(repo, "1.0.0", files_under(noise))
    assert hub.url not in str(caught.value)
    assert client.published_versions(repo) == []
    hub.before = lambda route: None
    upload.publish(repo, "1.0.0", files_under(noise))
    assert hub.repositories[repo].files("v1.0.0") == contents(noise)


@pytest.mark.parametrize("step", ["xet_token", "xorb", "shard"])
def test_a_refusal_through_xet_is_a_message_and_leaves_no_tag(hub, repo, xet, noise, waits, step):
    def refuse(route):
        if route == step:
            raise Refusal(403, "Storage quota reached")

    hub.before = refuse
    with pytest.raises(CausalmintError, match=r"to upload .*403") as caught:
        upload.publish(repo, "1.0.0", files_under(noise))
    assert XET_TOKEN not in str(caught.value)
    assert client.published_versions(repo) == []


@pytest.fixture(
    scope="module", params=[kind for kind in own_kinds() if (RELEASES / "1" / kind).exists()]
)
def rewritten(request, tmp_path_factory):
    """A release of format 1, and a copy with only its card and the Parquet files of today."""
    old, new = RELEASES / "1" / request.param, tmp_path_factory.mktemp("rewritten")
    shutil.copy(old / "README.md", new)
    names = list(load_json(old / "manifest.json")["datasets"])
    for name in names:
        (new / name).mkdir()
        write_splits(causalmint.load(old, name), new / name)
    return old, new, names


def first_row(release, name, cache):
    rows, *_ = datasets.load_dataset(str(release), name, cache_dir=cache).values()
    return rows.with_format("numpy")[0]


def test_the_viewers_export_names_no_type_that_datasets_3_lacks(rewritten):
    old, new, _ = rewritten
    assert '"List"' in json.dumps(viewer.export(contents(old)))
    assert '"List"' not in json.dumps(viewer.export(contents(new)))


def test_rows_are_the_same_arrays_as_with_lists_of_fixed_size(rewritten, hub, repo, tmp_path):
    old, new, names = rewritten
    upload.publish(repo, "1.0.0", files_under(new))
    for name in names:
        expected, found = first_row(old, name, tmp_path), first_row(repo, name, tmp_path)
        assert found.keys() == expected.keys()
        for column in expected:
            np.testing.assert_array_equal(found[column], expected[column], strict=True)
    assert "export" in routes(hub)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: [x[0][:-1], *x[1:]],
        lambda x: [[x[0][0] + x[0][1], [], *x[0][2:]], *x[1:]],
    ],
    ids=["a step is lost", "two steps are joined"],
)
def test_a_row_of_another_shape_differs_from_its_store(change, tmp_path):
    data = causalmint.load(RELEASES / "1/causaltime", "direct")
    write_splits(data, tmp_path)
    assert split_faults(data, tmp_path) == []
    table = pq.read_table(tmp_path / "test-00000.parquet")
    changed = pa.array(change(table["x"].to_pylist()), table["x"].type)
    table = table.set_column(table.column_names.index("x"), "x", changed)
    pq.write_table(table, tmp_path / "test-00000.parquet")
    assert split_faults(data, tmp_path) == ["Row 0 of the split test differs from the store in x."]


def test_croissant_still_gives_the_shapes(built):
    sizes = causalmint.load(built.candidate, "toy").sizes
    record_sets = load_json(built.candidate / "croissant.json")["recordSet"]
    shapes = {field["name"]: field.get("arrayShape") for field in record_sets[0]["field"]}
    assert shapes["x"] == f"{sizes['time']},{sizes['variable']}"


@pytest.fixture(scope="session", params=["2.21.0", "3.6.0"])
def old_python(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    program(folder, sys.executable, "-m", "venv", ".")
    python = folder / "bin/python"
    wanted = [f"datasets=={request.param}", "huggingface_hub<1", "pillow"]
    program(folder, python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted)
    return python


@pytest.mark.slowest
def test_old_datasets_loads_from_the_hub_without_a_revision(
    old_python, rewritten, hub, repo, tmp_path
):
    old, new, names = rewritten
    upload.publish(repo, "1.0.0", files_under(new))
    script = Path(__file__).parents[1] / "support" / "old_datasets.py"
    output = program(tmp_path, old_python, script, repo, *names, HF_HOME=str(tmp_path / "home"))
    assert "export" in routes(hub)
    for name, shapes in json.loads(output.splitlines()[-1]).items():
        row = first_row(old, name, tmp_path)
        assert shapes == {column: list(value.shape) for column, value in row.items()}
