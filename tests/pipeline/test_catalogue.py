"""The catalogue, entries that override it, and `causalmint copy`."""

import pytest

from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json, read_yaml
from causalmint.pipeline import catalogue
from causalmint.pipeline.workspace import Workspace
from workspaces import command, contents


def resolved(base, **overrides):
    return catalogue.resolve_entry({"from": base, **overrides}, "mine")


def copy(workspace, *arguments):
    return command("copy", *arguments, folder=workspace.root)


def test_every_entry_is_valid_and_has_a_datacard(fresh):
    workspace = Workspace(fresh.root)
    assert {"weather", "aqi_direct", "tuebingen"} <= set(catalogue.names())
    for name in catalogue.names():
        assert workspace.datacard(name).origin.credit
    assert {path.stem for path in catalogue.FOLDER.glob("datacards/*")} == set(catalogue.names())


def test_mappings_merge_and_lists_and_scalars_replace():
    expected = catalogue.entry("weather")
    expected["source"]["columns"] = ["temp"]
    expected["model"]["network"]["hidden"] = 4
    expected["sample"]["counterfactual"] = {}
    changes = {"model": {"network": {"hidden": 4}}, "sample": {"counterfactual": {}}}
    assert resolved("weather", source={"columns": ["temp"]}, **changes) == expected
    assert catalogue.entry("weather") != expected


def test_empty_blocks_change_no_dataset():
    for name in catalogue.names():
        assert resolved(name, source={}, model={}, sample={}) == catalogue.entry(name)


def test_null_removes_a_key():
    assert "clocks" not in resolved("weather", model={"clocks": None})["model"]


def test_another_method_family_or_file_inherits_nothing():
    graph = {"method": "deepshap", "density": 0.1}
    assert resolved("aqi", model={"graph": graph})["model"]["graph"] == graph
    assert resolved("coupled_3", model={"family": "chaotic"})["model"] == {"family": "chaotic"}
    assert resolved("coupled_3", model={"family": "coupled"}) == catalogue.entry("coupled_3")
    mine = {"path": "mine.csv"}
    assert resolved("traffic_la", source={"matrix": mine})["source"]["matrix"] == mine


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"from": "aqy"}, 'mine.from: the catalogue has no dataset "aqy". The nearest is "aqi"'),
        ({"from": "toy"}, 'the catalogue has no dataset "toy"'),
        ({"from": ["aqi"]}, "mine.from: the catalogue has no dataset"),
        ({"from": "aqi", "kind": "pairs"}, "mine.kind: aqi is of the kind causaltime"),
        ({"from": "aqi", "sample": {"lenght": 9}}, "mine.sample.lenght: unknown key"),
        ({"from": "aqi", "sample": {"lenght": None}}, "mine.sample.lenght: unknown key"),
        ({"from": "aqi", "sample": None}, "mine.sample: this key is required"),
        ({"from": "weather", "model": {"clocks": {}}}, "mine.model.clocks: an empty mapping"),
        ({"from": "weather", "model": {"graph": {"method": "distance"}}}, "within_km: this key"),
    ],
)
def test_a_mistake_in_an_override(fresh, entry, message):
    fresh.set("datasets.mine", entry)
    error = fresh.error("fingerprint")
    assert error.startswith("params.yaml: datasets.mine")
    assert message in error


def test_a_listed_name_needs_no_entry_and_each_stage_gets_its_own_block(fresh):
    fresh.set("release.datasets", ["weather"])
    fresh.set("datasets", None)
    fresh.run("fingerprint")
    before = contents(fresh.root / ".fingerprints")
    fresh.set("datasets", {"weather": {"from": "weather", "sample": {"length": 200}}})
    fresh.run("fingerprint")
    after = contents(fresh.root / ".fingerprints")
    assert [name for name in before if before[name] != after[name]] == ["weather.generate.json"]
    assert load_json(fresh.root / ".fingerprints/weather.generate.json")["params"]["length"] == 200


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("mine", {"from": "weather", "source": {"files": [{"path": "toy.csv"}]}}),
        ("mine", {"from": "chaotic", "model": {"family": "maooam"}}),
        ("weather", catalogue.entry("medical")),
    ],
)
def test_a_datacard_does_not_pass_to_another_source(fresh, name, entry):
    fresh.set(f"datasets.{name}", entry)
    with pytest.raises(CausalmintError, match=f"causalmint copy {name} --datacard"):
        Workspace(fresh.root).datacard(name)
    assert copy(fresh, name, "--datacard").exit_code == 0
    assert Workspace(fresh.root).datacard(name).title


def test_a_copied_datacard_overrules_the_catalogues(fresh):
    params = (fresh.root / "params.yaml").read_bytes()
    assert copy(fresh, "aqi", "--datacard").output == "Wrote datacards/aqi.yaml.\n"
    fresh.set("licence_decision", "The owners agreed.", "datacards/aqi.yaml")
    assert Workspace(fresh.root).datacard("aqi").licence_decision == "The owners agreed."
    assert (fresh.root / "params.yaml").read_bytes() == params


@pytest.mark.parametrize("name", ["traffic_direct", "medical", "coupled_3", "tuebingen"])
def test_a_copied_entry_is_full_and_equal_to_the_catalogues(fresh, name):
    assert copy(fresh, name, "mine").output == "Wrote params.yaml and datacards/mine.yaml.\n"
    assert read_yaml(fresh.root / "params.yaml")["datasets"]["mine"] == catalogue.entry(name)
    assert Workspace(fresh.root).dataset("mine") == catalogue.dataset(name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("aqy", 'The nearest is "aqi"'),
        ("toy --datacard", 'no dataset "toy"'),
        ("aqi toy", 'already has a dataset "toy"'),
        ("aqi toy --datacard", "is already there"),
        ("aqi medical --datacard", '"medical" is another dataset'),
        ("aqi ../mine", "cannot name a dataset"),
    ],
)
def test_a_refused_copy_changes_nothing(fresh, arguments, message):
    before = contents(fresh.root)
    result = copy(fresh, *arguments.split())
    assert result.exit_code == 1
    assert message in result.output
    assert contents(fresh.root) == before


def test_add_replaces_an_override_by_a_full_entry_with_a_datacard_of_its_own(fresh):
    fresh.set("datasets.mine", {"from": "weather", "sample": {"length": 17}})
    result = command("add", "mine", "--replace", "--drop", "pressure", folder=fresh.root)
    assert result.exit_code == 0, result.output
    entry = read_yaml(fresh.root / "params.yaml")["datasets"]["mine"]
    assert set(entry) == {"kind", "source", "model", "sample"}
    assert entry["sample"]["length"] == 17
    assert Workspace(fresh.root).datacard("mine").origin.licence is None
