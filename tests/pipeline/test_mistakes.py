"""A mistake gives one clear message, and leaves nothing that looks finished."""

import shutil

import numpy as np
import pytest
import torch

from causalmint.io.stores import read_model, write_model
from causalmint.pipeline.workspace import scratch
from workspaces import toy_table

TOY = "datasets.toy"


def outputs(workspace, name="toy"):
    data = workspace.root / "data" / name
    return {path.name for path in [*data.glob("*"), *data.glob("records/*")]} - {"records"}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        (f"{TOY}.sample.sead", 1, f'{TOY}.sample.sead: unknown key. Did you mean "seed"?'),
        (
            f"{TOY}.model.graph.densty",
            0.2,
            f'{TOY}.model.graph.densty: unknown key. Did you mean "density"?',
        ),
        (f"{TOY}.source.files", [{"pth": "x"}], 'files.0.pth: unknown key. Did you mean "path"?'),
        ("runtme", {}, 'runtme: unknown key. Did you mean "runtime"?'),
        (f"{TOY}.sample.count", 0, "sample.count: should be greater than or equal to 1, found 0"),
        (f"{TOY}.sample.count", True, "sample.count: should be a valid integer, found True"),
        (f"{TOY}.model.graph.density", 1.5, "graph.density: should be less than 1, found 1.5"),
        (f"{TOY}.model.training.learning_rate", float("nan"), "should be a finite number"),
        (f"{TOY}.model.mode", "resid", "model.mode: should be 'residual', 'direct' or 'masked'"),
        (f"{TOY}.model.graph", {"method": "shap"}, "graph.method: should be one of 'deepshap'"),
        (f"{TOY}.model.graph", {"method": "distance"}, "graph.within_km: this key is required"),
        (f"{TOY}.model.graph", {"method": "matrix"}, "needs source.matrix"),
        (f"{TOY}.kind", "casualtime", f"{TOY}.kind: should be one of 'acre', 'causaltime'"),
        (f"{TOY}.sample", None, f"{TOY}.sample: expected keys with values"),
        (f"{TOY}.sample.burn_in", 5, "at least twice model.lags, 6"),
        (f"{TOY}.sample.split", {"train": 0.7}, "should add up to 1, not 1.1"),
        (f"{TOY}.source.columns", [1001], "put it in quotes"),
        (f"{TOY}.source.columns", ["time"], 'the column "time" is named twice'),
        (
            f"{TOY}.source",
            {"files": [{"path": "x"}], "entity": "a", "each_file": "entity"},
            "a column or from files, not both",
        ),
        (f"{TOY}.source.valid", {"a": {"min": 2, "max": 1}}, "min, 2, is above max, 1"),
        (f"{TOY}.source.files", [{"path": "x", "url": "http://127.0.0.1/x"}], "needs its sha256"),
        ("release.datasets", ["toi"], 'nor in the catalogue. The nearest is "toy"'),
        ("release.datasets", ["aqy"], 'nor in the catalogue. The nearest is "aqi"'),
        ("release.datasets", ["toy", "toy"], "listed twice"),
        ("release.datasets", ["recipe"], "no dataset can take that name"),
        ("release.datasets", ["a; b"], "release.datasets.0: should match pattern"),
        ("release.version", "1.0", "release.version: should match pattern"),
    ],
)
def test_a_mistake_in_params(fresh, key, value, message):
    fresh.set(key, value)
    error = fresh.error("fingerprint")
    assert error.startswith("params.yaml: ")
    assert message in error
    assert len(error.splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"release: [\nruntime: {}", "params.yaml, line 2: not valid YAML"),
        (b"release: {}\nrelease: {}", "duplicate key"),
        ("# caf\xe9".encode("cp1252"), "UTF-8"),
        (b"", "expected keys with values"),
    ],
)
def test_params_that_cannot_be_read(fresh, text, message):
    (fresh.root / "params.yaml").write_bytes(text)
    assert message in fresh.error("fingerprint")


def test_params_saved_on_windows(fresh):
    path = fresh.root / "params.yaml"
    text = path.read_text().replace("0.02", "2e-2")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "time: 900" in fresh.run("ingest", "toy")


def test_mistakes_in_a_datacard(fresh):
    fresh.set("show_real_traces", True, "datacards/toy.yaml")
    fresh.set("origin.people", True, "datacards/toy.yaml")
    assert "cannot be true unless origin.people is false" in fresh.error("fingerprint")
    (fresh.root / "datacards/toy.yaml").unlink()
    assert "datacards/toy.yaml is missing" in fresh.error("fingerprint")


def test_mistakes_on_the_command_line(fresh):
    assert 'Did you mean "toy"?' in fresh.error("ingest", "toi")
    assert "needs the NAME" in fresh.error("ingest")
    assert "takes no NAME" in fresh.error("package", "toy")
    assert "source.zarr is missing. Run `dvc repro`" in fresh.error("fit", "toy")
    (fresh.root / "params.yaml").unlink()
    assert "params.yaml is missing" in fresh.error("package")


def test_a_missing_source_and_a_wrong_hash(fresh):
    fresh.set(f"{TOY}.source.files", [{"path": "gone.csv"}])
    assert "The source file gone.csv is missing" in fresh.error("ingest", "toy")
    fresh.set(f"{TOY}.source.files", [{"path": "toy.csv", "sha256": "a" * 64}])
    assert "toy.csv has the wrong hash" in fresh.error("ingest", "toy")
    assert not outputs(fresh)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (toy_table(3), "shorter than its window: the longest episode has 3 steps"),
        (toy_table(20), "too short for its window"),
        (toy_table().assign(b=1.5), 'The variable "b" is constant'),
        (toy_table().assign(b=None), 'The variable "b" has 0 values to learn from'),
        (toy_table().rename(columns={"b": "a_residual"}), 'needs the name "a_residual"'),
    ],
)
def test_a_series_that_cannot_be_learnt(fresh, table, message):
    table.to_csv(fresh.root / "toy.csv", index=False)
    fresh.run("ingest", "toy")
    assert message in fresh.error("fit", "toy")
    assert outputs(fresh) == {"source.zarr", "ingest.json"}


def test_a_full_column_is_refused_in_residual_mode(fresh):
    (fresh.root / "h.csv").write_text(",a,b\na,0,1\nb,0,0")
    fresh.set(f"{TOY}.source.matrix", {"path": "h.csv"})
    fresh.set(f"{TOY}.source.columns", ["a", "b"])
    fresh.set(f"{TOY}.model.graph", {"method": "matrix"})
    fresh.run("ingest", "toy")
    assert 'Every variable is a parent of "b"' in fresh.error("fit", "toy")


@pytest.mark.parametrize("stage", ["fit", "generate", "assess"])
def test_cuda_without_a_gpu(copy, stage, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    copy.set("runtime.device", "cuda")
    assert "runtime.device is cuda, but no GPU is available" in copy.error(stage, "toy")


def test_training_that_diverges(copy):
    copy.set(f"{TOY}.model.training.learning_rate", 10)
    assert "The generator diverged in training" in copy.error("fit", "toy")
    assert not outputs(copy) & {"model", "fit.json"}


@pytest.mark.parametrize(
    ("gain", "bounded", "message"),
    [
        (1.0, False, '"b" reaches'),
        (np.nan, True, '"b" reaches nan'),
        (5.0, True, 'values of "b" are at an end of its range'),
    ],
)
def test_a_generator_that_diverges(copy, gain, bounded, message):
    folder = copy.root / "data/toy_direct/model"
    model = read_model(folder)
    model.weights["0.predictor.causal.linear.weight"][1, 0, 1] += 2 * gain
    model.weights["0.parents"][1] = np.arange(6) == 1
    if not bounded:
        model.weights["0.marginals.bounds"][:] = [[-np.inf], [np.inf]]
    shutil.rmtree(folder)
    write_model(folder, model)
    error = copy.error("generate", "toy_direct")
    assert error.startswith("The generator diverged")
    assert message in error
    assert not outputs(copy, "toy_direct") & {"store.zarr", "generate.json"}


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model/weights.safetensors", b"junk", "is damaged"),
        ("model/model.json", b"{", "is not valid JSON"),
        ("model/model.json", b'{"format_version": 99, "new": 1}', "Upgrade causalmint"),
    ],
)
def test_a_damaged_model(copy, file, content, message):
    (copy.root / "data/toy" / file).write_bytes(content)
    assert message in copy.error("generate", "toy")


def test_weights_of_another_shape(copy):
    path = copy.root / "data/toy/model/model.json"
    path.write_text(path.read_text().replace('"hidden": 8', '"hidden": 9'))
    assert "is not the network in model.json" in copy.error("generate", "toy")


def test_package_refuses_files_that_do_not_belong_together(copy):
    before = (copy.candidate / "manifest.json").read_bytes()
    (copy.root / "data/toy_direct/store.zarr/graph/c.0.0.0").unlink()
    assert "generate of toy_direct did not write the store.zarr" in copy.error("package")
    copy.set(f"{TOY}.sample.seed", 1)
    assert "generate of toy ran with other parameters" in copy.error("package")
    copy.run("generate", "toy")
    assert "assess of toy ran before its inputs last changed" in copy.error("package")
    assert (copy.candidate / "manifest.json").read_bytes() == before


def test_two_stages_cannot_work_on_one_dataset_at_once(fresh):
    with scratch(fresh.root, "toy"):
        assert "Another causalmint is working" in fresh.error("ingest", "toy")


def test_a_transform_or_a_clock_with_the_wrong_name(fresh):
    table = fresh.root / "toy.csv"
    table.write_text(table.read_text().replace("time,a,", "time,day_sin,"))
    fresh.run("ingest", "toy")
    fresh.set(f"{TOY}.model.transforms", {"bb": "standard"})
    assert 'model.transforms: there is no variable "bb"' in fresh.error("fit", "toy")
    fresh.set(f"{TOY}.model.clocks", {"day": 24})
    assert 'A clock needs the name "day_sin"' in fresh.error("fit", "toy")
