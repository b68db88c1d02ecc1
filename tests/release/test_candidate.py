"""The candidate release, as its readers see it."""

import base64
import hashlib
import json
import re
import shutil
import socket
from xml.etree import ElementTree

import datasets
import jsonschema
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import causalmint
from causalmint.io.documents import read_yaml
from causalmint.io.stores import content_digest, open_store, write_store
from causalmint.release import splits
from causalmint.schema.params import SPLITS, SplitShares
from causalmint.schema.stores import SourceAttributes
from workspaces import REPOSITORY, TOYS, contents, toy_table

AWKWARD = ["<script>", "=1+1", "${a} $x^$", "a: b|*c*", "温度", "_[x](y)_"]


def rows_of(release, name, split, cache):
    rows = datasets.load_dataset(str(release), name, split=split, cache_dir=str(cache))
    return rows.with_format("numpy")[:]


@pytest.mark.parametrize("name", TOYS)
@pytest.mark.parametrize("split", SPLITS)
def test_datasets_xarray_and_load_give_the_same_numbers(built, name, split, tmp_path):
    ours = causalmint.load(built.candidate, name, split)
    plain = xr.open_zarr(built.candidate / name / "store.zarr", consolidated=False)
    xr.testing.assert_identical(ours, plain.isel(sample=plain["split"].values == split))
    rows = rows_of(built.candidate, name, split, tmp_path)
    assert len(rows["x"]) == (84 if split == "train" else 28)
    np.testing.assert_array_equal(rows["x"], ours["x"][0], strict=True)
    np.testing.assert_array_equal(rows["sample"], ours["sample"])
    np.testing.assert_array_equal(rows["graph"][-1], ours["graph"][0], strict=True)
    for column in ("variable", "role"):
        assert rows[column][-1].tolist() == ours[column].values.tolist()


@pytest.mark.slow
def test_datasets_does_not_return_an_older_build_from_its_cache(copy, tmp_path):
    rows_of(copy.candidate, "toy_direct", "test", tmp_path)
    copy.set("datasets.toy_direct.sample.seed", 1)
    for stage in (["generate", "toy_direct"], ["assess", "toy_direct"], ["package"]):
        copy.run(*stage)
    rows = rows_of(copy.candidate, "toy_direct", "test", tmp_path)
    expected = causalmint.load(copy.candidate, "toy_direct", "test")["x"][0]
    np.testing.assert_array_equal(rows["x"], expected)


def test_a_large_split_is_spread_over_files_in_order(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(splits, "ROW_GROUP_BYTES", 1500)
    monkeypatch.setattr(splits, "ROW_GROUPS_PER_FILE", 8)
    shutil.rmtree(copy.candidate)
    copy.run("package")
    assert (copy.candidate / "toy/train-00001.parquet").exists()
    expected = causalmint.load(copy.candidate, "toy", "train")["x"][0]
    np.testing.assert_array_equal(rows_of(copy.candidate, "toy", "train", tmp_path)["x"], expected)


def test_the_store_holds_the_actual_causal_graph(built):
    data = causalmint.load(built.candidate, "toy")
    assert data["x"].dims == ("task", "sample", "time", "variable")
    assert (data["x"].shape, data["warmup"].shape) == ((1, 140, 10, 12), (1, 140, 3, 12))
    assert data["role"].values.tolist() == ["observed"] * 6 + ["residual"] * 6
    assert float(data["x"].sel(variable="a").mean()) == pytest.approx(1000, abs=3)
    graph, lagged = data["graph"].values[0], data["lagged_graph"].values[0]
    h = graph[:6, :6]
    assert (h.trace(), h.sum()) == (6, 6 + 6)
    np.testing.assert_array_equal(
        graph, np.block([[h, np.ones((6, 6))], [np.eye(6), np.zeros((6, 6))]])
    )
    assert lagged[:, :6, 6:].all(axis=(1, 2)).tolist() == [True, True, True, False]
    assert lagged[:, 6:, :6].any(axis=(1, 2)).tolist() == [False, True, False, False]


def test_the_manifest_lists_every_other_file(built):
    files = contents(built.candidate)
    manifest = json.loads(files.pop("manifest.json"))
    assert manifest["files"] == {
        name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in files.items()
    }
    digest = content_digest(causalmint.load(built.candidate, "toy"))
    assert manifest["datasets"]["toy"]["content_digest"] == digest


def test_the_content_digest_follows_values_and_not_their_storage(built, tmp_path):
    data = causalmint.load(built.candidate, "toy")
    write_store(tmp_path / "unsharded", data, SourceAttributes(step_seconds=None))
    digest = content_digest(open_store(tmp_path / "unsharded", SourceAttributes))
    assert digest == content_digest(data)
    assert content_digest(data.transpose(..., "effect", "cause")) != digest
    data["x"][0, -1, -1, -1] += 1e-6
    assert content_digest(data) != digest


@pytest.mark.parametrize(
    ("schema", "pattern"),
    [
        ("manifest", "manifest.json"),
        ("assessment", "*/assessment.json"),
        ("model.causaltime", "*/model/model.json"),
        ("store", "*/store.zarr/zarr.json"),
        ("record", "recipe/stages/**/*.json"),
        ("params", "recipe/params.yaml"),
        ("datacard", "recipe/datacards/*"),
    ],
)
def test_documents_follow_their_schemas(built, schema, pattern):
    paths = list(built.candidate.glob(pattern))
    assert paths
    for document in map(read_yaml, paths):
        expected = json.loads((REPOSITORY / f"schemas/{schema}.schema.json").read_text())
        jsonschema.validate(document.get("attributes", document), expected)


def test_a_build_names_no_machine(built):
    files = contents(built.candidate)
    assert "runtime" not in read_yaml(built.candidate / "recipe/params.yaml")
    host = re.compile(rf"\b{re.escape(socket.gethostname())}\b".encode())
    for name, data in files.items():
        assert str(REPOSITORY).encode() not in data, name
        assert not (name.startswith("recipe/stages") and host.search(data)), name


def test_no_real_step_is_released(built):
    real = toy_table().iloc[:, 1:].dropna().to_numpy()
    data = causalmint.load(built.candidate, "toy_direct")
    steps = np.concatenate([data["warmup"], data["x"]], axis=2).reshape(-1, 1, 6)
    assert np.abs(steps - real).max(axis=2).min() > 0.01
    assert data.attrs["sampling"]["burn_in"] == 2 * data.sizes["before"]  # nor is one read


@pytest.mark.slow
def test_real_traces_are_drawn_only_where_the_datacard_allows(copy):
    traces = copy.root / "data/toy/plots/traces.svg"
    assert ">real<" not in traces.read_text()
    copy.set("show_real_traces", True, "datacards/toy.yaml")
    copy.run("assess", "toy")
    assert ">real<" in traces.read_text()


def test_a_sample_does_not_depend_on_how_many_there_are_or_how_long(copy):
    copy.set("datasets.toy.sample", {"count": 3, "length": 4})
    copy.run("generate", "toy")
    few = xr.open_zarr(copy.root / "data/toy/store.zarr", consolidated=False)
    np.testing.assert_array_equal(few["x"], causalmint.load(copy.candidate, "toy")["x"][:, :3, :4])


def test_the_report_and_datasheet_state_what_was_measured(built):
    folder = built.candidate / "toy_direct"
    assessment = json.loads((folder / "assessment.json").read_text())
    report, datasheet = ((folder / f).read_text() for f in ("report.html", "DATASHEET.md"))
    assert len(assessment["fidelity"]["distances"]) == 5
    for text in (report, datasheet):
        for distance in assessment["fidelity"]["distances"].values():
            assert f"{distance['value']:.4f}" in text
            assert f"{distance['floor']:.4f}" in text
        for standing in assessment["difficulty"]["standings"]:
            value = standing["scores"]["auroc"]["value"]
            assert re.search(rf"{standing['method']}\D+{value:.3f}", text)
        assert "var_granger" in text
        assert "hidden confounding" in text
    assert "The graph is the generator's, not nature's" in datasheet
    assert "only given the residual series" in (built.candidate / "toy/DATASHEET.md").read_text()
    assert re.findall(r'(?:src|href)="(\w+)', report) == ["data"] * 5


def test_a_tiny_dataset_with_a_given_graph_and_awkward_names(fresh, tmp_path):
    table = toy_table().set_axis(["time", *AWKWARD], axis=1)
    table.to_csv(fresh.root / "toy.csv", index=False)
    given_graph = np.eye(6, k=1, dtype=int)
    type(table)(given_graph, AWKWARD, AWKWARD).to_csv(fresh.root / "h.csv")
    params = read_yaml(fresh.root / "params.yaml")["datasets"]["toy_direct"]
    params["source"]["matrix"] = {"path": "h.csv"}
    params["model"] |= {"graph": {"method": "matrix"}, "lags": 1}
    params["sample"] = {"count": 2, "length": 3}
    fresh.set("datasets", {"no": params})  # which YAML 1.1 reads as false
    fresh.set("release.datasets", ["no"])
    shutil.copy(fresh.root / "datacards/toy.yaml", fresh.root / "datacards/no.yaml")
    fresh.set("title", "<b>{{ 1 + 1 }}\n# x", "datacards/no.yaml")
    fresh.build()

    rows = rows_of(fresh.candidate, "no", "train", tmp_path)
    assert rows["variable"][0].tolist() == AWKWARD
    np.testing.assert_array_equal(rows["graph"][0], given_graph + np.eye(6))
    report = (fresh.candidate / "no/report.html").read_text()
    assert "<h1>&lt;b&gt;{{ 1 + 1 }}" in report
    assert "Not measured" in report
    svg = base64.b64decode(re.search(r"base64,([^\"]+)", report)[1])
    assert set(AWKWARD) <= set(ElementTree.fromstring(svg).itertext())
    page = MarkdownIt().enable("table").render((fresh.candidate / "no/DATASHEET.md").read_text())
    shown = {node.text for node in ElementTree.fromstring(f"<p>{page}</p>").iter()}
    assert {", ".join(AWKWARD), "Datasheet: <b>{{ 1 + 1 }} # x"} <= shown


@given(count=st.integers(1, 2000), train=st.integers(0, 50), test=st.integers(0, 50))
def test_splits_cover_every_sample_in_their_shares(count, train, test):
    shares = {"train": train / 100, "validation": (100 - train - test) / 100, "test": test / 100}
    labels = SplitShares(**shares).labels(count)
    assert len(labels) == count
    for split, share in shares.items():
        assert abs(labels.count(split) - share * count) <= 1.001
        assert share or split not in labels


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda shard: shard.unlink(), "is missing"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[::-1]), "has changed"),
        (lambda shard: shard.with_name("9").touch(), "is not in the manifest"),
    ],
)
def test_load_checks_the_hashes_of_the_dataset_asked_for(copy, damage, message):
    damage(copy.candidate / "toy/store.zarr/x/c.0.1.0.0")
    with pytest.raises(causalmint.CausalmintError, match=message):
        causalmint.load(copy.candidate, "toy")
    assert causalmint.load(copy.candidate, "toy_direct").sizes["sample"] == 140


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": ', '"format_version": 99', "Upgrade causalmint"),
        ('"README.md"', '"toy/store.zarr/../../../x"', "not a plain path inside the release"),
    ],
)
def test_load_refuses_a_manifest_that_it_cannot_trust(copy, old, new, message):
    manifest = copy.candidate / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(causalmint.CausalmintError, match=message):
        causalmint.load(copy.candidate, "toy")


def test_load_says_what_there_is(built):
    for arguments, message in [
        ((built.root, "toy"), "is not a release"),
        ((built.candidate, "toi"), "It has toy, toy_direct"),
        ((built.candidate, "toy", "val"), "Choose from train, validation, test"),
    ]:
        with pytest.raises(causalmint.CausalmintError, match=message):
            causalmint.load(*arguments)


def test_a_stores_attributes_are_validated_on_reading(copy):
    path = copy.root / "data/toy/store.zarr/zarr.json"
    path.write_text(path.read_text().replace('"seed": 0', '"seed": -1'))
    assert "sampling.seed: should be greater than or equal to 0" in copy.error("assess", "toy")
