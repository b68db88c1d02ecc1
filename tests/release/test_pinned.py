"""Releases that earlier versions sealed. If one fails here, mend the code, never the release."""

import json
import shutil

import datasets
import numpy as np
import pytest

import causalmint
from causalmint.generators.dynamics.formulas import compile_equations
from causalmint.generators.dynamics.system import Sum
from causalmint.generators.interface import own_kinds
from causalmint.io.documents import load_json
from causalmint.io.stores import content_digest
from causalmint.release.manifest import write_manifest
from causalmint.schema.base import FORMAT_VERSION
from causalmint.schema.release import DatasetEntry
from causalmint.tasks.registry import read_assessment, task_type_of
from pinned import CATALOGUES, RELEASES, guessed
from workspaces import command

PINNED = sorted(manifest.parent for manifest in RELEASES.glob("*/*/manifest.json"))
each = pytest.mark.parametrize(
    "release", PINNED, ids=lambda path: f"{path.parent.name}-{path.name}"
)
TRUTHS = {"graph": ("shd", 0), "direction": ("accuracy", 1), "label": ("query_accuracy", 1)}


def test_every_kind_is_pinned_in_the_current_format():
    assert {RELEASES / str(FORMAT_VERSION) / kind for kind in own_kinds()} <= set(PINNED)


def test_every_catalogue_is_pinned_in_the_current_format():
    assert {RELEASES / str(FORMAT_VERSION) / title for title in CATALOGUES} <= set(PINNED)


@each
def test_it_loads_whole_and_scores(release, tmp_path):
    manifest = load_json(release / "manifest.json")
    assert str(manifest["format_version"]) == release.parent.name
    for name, entry in manifest["datasets"].items():
        data = causalmint.load(release, name)
        assert content_digest(data) == entry["content_digest"]
        (truth,) = TRUTHS.keys() & data.keys()
        rows = datasets.load_dataset(str(release), name, cache_dir=tmp_path)
        for split in rows:
            if "condition" in rows[split].features:
                rows[split] = rows[split].filter("clean".__eq__, input_columns="condition")
        rows_per_task = data.sizes.get("sample", data.sizes.get("episode", 1))
        assert sum(rows.num_rows.values()) == data.sizes["task"] * rows_per_task
        for row in (split[0] for split in rows.values()):
            np.testing.assert_array_equal(row[truth], data[truth].sel(task=row["task"]))
        metric, best = TRUTHS[truth]
        assert causalmint.score(data, data[truth].astype(int))[metric].value == best
        assessment = read_assessment(release / name / "assessment.json")
        if assessment.difficulty.protocol.version == 1:
            data, _ = task_type_of(data).under_first_protocol(data)
        scores, pinned = guessed(data), load_json(release.with_suffix(".scores.json"))[name]
        assert {key: scores[key] for key in pinned} == pytest.approx(pinned, abs=1e-3)


@each
def test_it_is_signed_and_replays(release):
    result = command("audit", release, "--key", release.with_suffix(".pub"), "--replay")
    assert result.exit_code == 0, result.output
    assert json.loads(command("diff", release, release, "--json").stdout)["changes"] == []


def test_a_change_to_a_generator_would_be_noticed(monkeypatch):
    monkeypatch.setattr("causalmint.generators.causaltime.core.marginals.LEAK", 0.2)
    result = json.loads(command("audit", RELEASES / "1/causaltime", "--replay", "--json").stdout)
    assert (result["passed"], result["replayed"]) == (False, False)


def test_another_order_of_a_formulas_terms_would_be_noticed(monkeypatch):
    def reordered(params, places):
        equations = compile_equations(params, places)
        return {place: Sum(line.terms[::-1], line.function) for place, line in equations.items()}

    monkeypatch.setattr("causalmint.generators.dynamics.audit.compile_equations", reordered)
    result = command("audit", RELEASES / "2/dynamics_formulas")
    assert result.exit_code == 1
    assert "not those of the recipe's formulas" in result.output


def later(tmp_path, file, old, new):
    """As if a later version had written `file`."""
    release = shutil.copytree(RELEASES / "1/pairs", tmp_path / "later")
    manifest = load_json(release / "manifest.json")
    text = (release / file).read_text()
    assert old in text
    (release / file).write_text(text.replace(old, new))
    if file != "manifest.json":
        for stale in ("manifest.json", "provenance.json"):
            (release / stale).unlink()
        entries = {name: DatasetEntry(**entry) for name, entry in manifest["datasets"].items()}
        write_manifest(release, manifest["version"], entries)
    return release


NEWER = '"format_version": 1', f'"format_version": {FORMAT_VERSION + 1}, "new": 0'


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("manifest.json", NEWER),
        ("couples/store.zarr/zarr.json", NEWER),
        ("couples/model/model.json", NEWER),
        ("couples/assessment.json", NEWER),
        ("recipe/stages/couples/fit.json", NEWER),
        ("recipe/datacards/couples.yaml", ("title:", "funding: none\ntitle:")),
        ("recipe/params.yaml", ("kind: pairs", "kind: triples")),
        ("recipe/params.yaml", ("model: {}", "model: {new: 0}")),
    ],
)
def test_an_audit_of_a_newer_format_says_to_upgrade(tmp_path, file, change):
    result = command("audit", later(tmp_path, file, *change))
    assert (result.exit_code, "upgrade causalmint" in result.output.lower()) == (1, True)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("manifest.json", NEWER),
        ("couples/store.zarr/zarr.json", NEWER),
    ],
)
def test_loading_and_scoring_a_newer_format_say_to_upgrade(tmp_path, file, change):
    with pytest.raises(causalmint.CausalmintError, match="Upgrade causalmint"):
        causalmint.score(causalmint.load(later(tmp_path, file, *change), "couples"), [1] * 9)


def test_a_kind_that_is_not_installed_is_scored_by_the_truth_that_it_holds(tmp_path):
    change = ('"kind": "pairs"', '"kind": "triples"')
    data = causalmint.load(later(tmp_path, "couples/store.zarr/zarr.json", *change), "couples")
    assert causalmint.score(data, data["direction"].values)["accuracy"].value == 1
    with pytest.raises(causalmint.CausalmintError, match="upgrade causalmint"):
        causalmint.score(data.rename(direction="order"), [1] * 9)
