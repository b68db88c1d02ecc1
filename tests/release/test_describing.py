"""Croissant, licence terms, version steps and `causalmint diff`."""

import json

import mlcroissant
import numpy as np
import pytest

import causalmint
from causalmint.io.documents import load_json
from causalmint.io.hashing import hash_json
from causalmint.release.cards import hub_identifier
from causalmint.release.versions import (
    Step,
    changes_between,
    needed_step,
    next_version,
    step_between,
)
from causalmint.schema.release import DatasetEntry
from workspaces import command, toy_table


def test_mlcroissant_validates_the_file_and_reads_the_stores_values(copy):
    described = mlcroissant.Dataset(copy.candidate / "croissant.json")
    assert not described.metadata.issues.errors
    record = next(iter(described.records("toy-test-00000")))
    data = causalmint.load(copy.candidate, "toy", "test")
    np.testing.assert_array_equal(record["toy-test-00000/x"], data["x"][0, 0])
    np.testing.assert_array_equal(record["toy-test-00000/graph"], data["graph"][0])
    (copy.candidate / "toy/train-00000.parquet").write_bytes(b"other")
    with pytest.raises(mlcroissant.GenerationError):
        next(iter(described.records("toy-train-00000")))


def test_croissant_has_the_responsible_ai_and_provenance_fields(built):
    croissant = load_json(built.candidate / "croissant.json")
    assert "toy: It is no evidence about how pollution" in croissant["rai:dataLimitations"][0]
    assert "one city" in croissant["rai:dataBiases"][0]
    for name in ("personalSensitiveInformation", "dataUseCases", "dataSocialImpact"):
        assert "toy_direct: " in str(croissant[f"rai:{name}"])
    assert croissant["rai:hasSyntheticData"] is True
    assert [source["name"] for source in croissant["prov:wasDerivedFrom"]] == ["files.withheld.csv"]
    assert "CausalTime" in croissant["prov:wasGeneratedBy"][0]["description"]


@pytest.mark.slow
def test_share_alike_terms_carry_into_the_card(copy):
    copy.set("origin.licence", "ODbL-1.0", "datacards/toy.yaml")
    copy.run("assess", "toy")
    copy.run("package")
    assert 'license: ["odbl", "unknown"]' in (copy.candidate / "README.md").read_text()
    for file in ("README.md", "toy/DATASHEET.md", "croissant.json"):
        assert "share-alike: this dataset is offered under ODbL-1.0" in (
            (copy.candidate / file).read_text()
        )
    assert "share-alike" not in (copy.candidate / "toy_direct/DATASHEET.md").read_text()


def test_licences_take_the_hubs_names():
    spdx = ["CC0-1.0", "CC-BY-SA-4.0", "ODC-By-1.0", "CC-BY-1.0", "LicenseRef-Mine", None]
    expected = ["cc0-1.0", "cc-by-sa-4.0", "odc-by", "cc", "other", "unknown"]
    assert list(map(hub_identifier, spdx)) == expected


def test_version_steps_compare_numbers():
    steps = [Step.patch, Step.minor, Step.major]
    later = [next_version("1.9.9", step) for step in steps]
    assert later == ["1.9.10", "1.10.0", "2.0.0"]
    assert [step_between("1.9.9", version) for version in later] == steps
    assert step_between("1.10.0", "1.9.9") == step_between("1.0.0", "1.0.0") == Step.none


def step_for(old, new, since="1.0.0"):
    return needed_step(changes_between(since, old, "9.0.0", new))


def holding(**arrays):
    digests = {name: digit * 64 for name, digit in arrays.items()}
    return {
        "toy": DatasetEntry(kind="causaltime", content_digest=hash_json(digests), arrays=digests)
    }


@pytest.mark.parametrize(
    ("new", "step", "reason"),
    [
        (holding(x="1", graph="2"), Step.patch, "every dataset has the same values"),
        (holding(x="1", graph="2", twin="3"), Step.minor, "in toy, the array twin was added"),
        (holding(x="1", graph="2", known="3"), Step.minor, "changes the scores of bench"),
        (holding(x="4", graph="2", twin="3"), Step.major, "toy has other values or splits"),
        (holding(x="1"), Step.major, "toy has other values or splits"),
    ],
)
def test_an_added_array_is_a_minor_step_and_before_1_so_is_a_break(new, step, reason):
    old = holding(x="1", graph="2")
    needed, said = step_for(old, new)
    assert (needed, said.endswith(reason)) == (step, True)
    assert step_for(old, new, since="0.9.0") == (min(step, Step.minor), said)


def test_the_same_arrays_of_another_kind_are_a_break():
    other = {"toy": holding(x="1")["toy"].model_copy(update={"kind": "dynamics"})}
    assert step_for(holding(x="1"), other)[0] == Step.major


def test_an_entry_that_lists_no_arrays_counts_as_changed_by_any():
    old = {"toy": holding(x="1")["toy"].model_copy(update={"arrays": None})}
    assert step_for(old, holding(x="1"))[0] == Step.patch
    assert step_for(old, holding(x="1", twin="3"))[0] == Step.major


NOISE = {"noise": 0.5}
HIDE = {"hide": ["a", "b"]}


def published_under(*settings, seed=0):
    conditions = {"seed": seed, "settings": list(settings)} if settings else None
    return {
        "suite": DatasetEntry(kind="causaltime", content_digest="0" * 64, conditions=conditions)
    }


@pytest.mark.parametrize(
    ("new", "step", "reason"),
    [
        (published_under({"hide": ["b", "a"]}, NOISE), Step.patch, "the same values"),
        (published_under(NOISE, HIDE, {"noise": 1.0}), Step.minor, "noise=1 was added"),
        (published_under(NOISE), Step.major, "in suite, the condition hide=2 was removed"),
        (published_under(), Step.major, "noise=0.5 was removed"),
        (published_under({"noise": 0.6}, HIDE), Step.major, "noise=0.5 was removed"),
        (published_under(NOISE, {"hide": ["a", "c"]}), Step.major, "hide=2 was changed"),
        (published_under(NOISE, HIDE, seed=1), Step.major, "to (noise=0.5, seed=1)"),
    ],
)
def test_published_conditions_decide_the_step_where_the_arrays_are_the_same(new, step, reason):
    needed, said = step_for(published_under(NOISE, HIDE), new)
    assert needed == step
    assert reason in said


def test_a_dataset_without_conditions_has_no_such_key_in_the_manifest(built):
    entry = load_json(built.candidate / "manifest.json")["datasets"]["toy"]
    assert list(entry) == ["kind", "content_digest", "arrays"]


def diff(old, new, *options):
    result = command("diff", old.candidate, new.candidate, *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if options else result.stdout


def test_diff_gives_the_step_for_no_change_a_note_an_addition_and_a_removal(built, copy):
    assert "The releases are the same" in diff(built, copy)
    copy.set("release.version", "0.1.1")
    copy.run("package")
    assert diff(built, copy).splitlines()[1:] == [
        "  version: 0.1.0 -> 0.1.1",
        "This needs a patch version step: every dataset has the same values.",
        "0.1.0 to 0.1.1 is a patch step.",
    ]
    copy.set("release.datasets", ["toy"])
    copy.run("package")
    assert "minor version step: toy_direct was removed" in diff(built, copy)
    assert "which is too small" in diff(built, copy)
    assert diff(copy, built, "--json")["needed"] == "minor"


@pytest.mark.slow
def test_diff_shows_params_sources_code_graphs_values_and_fidelity(built, copy, monkeypatch):
    toy_table(1000).to_csv(copy.root / "toy.csv", index=False)
    copy.set("datasets.toy_direct.model.graph.density", 0.4)
    copy.set("datasets.toy_direct.sample.count", 130)
    monkeypatch.setattr("causalmint.pipeline.records.code_digest", lambda *_: "f" * 64)
    for stage in ("ingest", "fit", "generate", "assess"):
        copy.run(stage, "toy_direct")
    copy.run("package")
    difference = diff(built, copy, "--json")
    assert difference["needed"] == "minor"
    assert {change["dataset"] for change in difference["changes"]} == {"toy_direct"}
    text = diff(built, copy)
    old, new = (causalmint.load(w.candidate, "toy_direct") for w in (built, copy))
    cause, effect = np.argwhere(new["graph"].values[0] & ~old["graph"].values[0])[0]
    largest = float(abs(old["x"] - new["x"]).max())
    for line in [
        "model.graph.density: 0.2 -> 0.4",
        "toy_direct: sources\n  files.withheld.csv: ",
        " -> ffffffffffff",
        f'added "{"abcdef"[cause]}" -> "{"abcdef"[effect]}"',
        "length of sample: 140 -> 130",
        f"of 7,800 values differ, by at most {largest:.3g}",
        "split: ",
        "toy_direct: figures\n  discriminative: ",
    ]:
        assert line in text
