"""What may leave the machine: people in a source, and what its licence asks."""

import shutil

import pytest

import causalmint.pipeline.workspace
from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json, read_yaml, write_json
from causalmint.pipeline import catalogue
from causalmint.release.checks import require_ready_to_seal
from causalmint.release.clearance import objections, objections_to_datacard
from causalmint.release.history import Version
from causalmint.schema.datacard import Datacard
from causalmint.tables.episodes import FEWEST_PEOPLE
from causalmint.tasks.registry import read_assessment
from pinned import RELEASES
from workspaces import REPOSITORY, Workspace

CARD = read_yaml(REPOSITORY / "datacards/weather.yaml")
REMINDERS = ("TODO: credit", "todo ask Ann", "To do: ask", "The makers (FIXME)")


def about_card(decision=None, **origin):
    card = CARD | {"origin": CARD["origin"] | origin, "licence_decision": decision}
    card = Datacard.model_validate(card | {"show_real_traces": False})
    return "\n".join(objections_to_datacard("mine", card))


def test_a_datacard_of_the_catalogue_is_to_be_copied_first(fresh):
    fresh.set("release.datasets", ["tuebingen"])
    workspace = causalmint.pipeline.workspace.Workspace(fresh.root)
    version = Version(fresh.root, "0.1.0")
    with pytest.raises(CausalmintError, match="`causalmint copy tuebingen --datacard` writes"):
        require_ready_to_seal(workspace, version)
    assert "causalmint copy" not in about_card(people=None)


def test_people_must_be_answered():
    assert "Set origin.people to true or false in datacards/mine.yaml" in about_card(people=None)
    assert about_card(people=True) == about_card(people=False) == ""


@pytest.mark.parametrize(
    "licence",
    ["CC-BY-4.0", "cc-by-sa-3.0", "ODbL-1.0", "ODC-By-1.0", "MIT", "OGL-UK-3.0", "LicenseRef-Ours"],
)
def test_a_licence_that_needs_credit(licence):
    for nothing in ("Not stated.", " ", "?", "n/a", "TODO", "Unknown", "none", "-", *REMINDERS):
        assert "needs credit" in about_card(licence=licence, credit=nothing)
        assert "needs credit" in about_card("We may.", licence=licence, credit=nothing)
    for credit in ("NOAA", "Nakamura et al.", "気象庁", "Unknown Fields Division", "Todo Noticias"):
        assert about_card(licence=licence, credit=credit) == ""


@pytest.mark.parametrize("licence", ["CC0-1.0", "PDDL-1.0", "Unlicense", "MIT-0", "public-domain"])
def test_a_licence_that_needs_none(licence):
    assert about_card(licence=licence, credit="Not stated.") == ""


@pytest.mark.parametrize(
    "licence",
    [
        *("CC-BY-ND-4.0", "CC-BY-NC-ND-3.0-IGO", "cc-by-nd", "CC-BY-NoDerivatives", "BY-NC-ND"),
        *("Proprietary", "confidential", "Private", "restricted", "LicenseRef-Internal", "NDA"),
    ],
)
def test_a_licence_that_forbids_adaptations(licence):
    for nothing in (None, "TODO", *REMINDERS):
        assert "forbids sharing adaptations" in about_card(nothing, licence=licence)
    assert about_card("The owner agreed in writing.", licence=licence) == ""


@pytest.mark.parametrize("licence", ["CC-BY-4.0-International", "HPND", "Unrestricted", "Zend-2.0"])
def test_a_licence_that_only_looks_as_if_it_did(licence):
    assert about_card(licence=licence) == ""


def test_the_catalogue_lacks_only_decisions_on_unstated_licences():
    for path in map(catalogue.datacard_path, catalogue.names()):
        card = Datacard.model_validate(read_yaml(path) | {"licence_decision": "We may."})
        assert list(objections_to_datacard(path.stem, card)) == []


def about_people(release, name):
    Workspace(release).set("show_real_traces", False, f"recipe/datacards/{name}.yaml")
    Workspace(release).set("origin.people", True, f"recipe/datacards/{name}.yaml")
    return "\n".join(objections(release))


@pytest.mark.parametrize(
    ("episodes", "long_enough", "message"),
    [
        (1, None, "at least 20 people, and it has 1."),
        (FEWEST_PEOPLE - 1, FEWEST_PEOPLE - 1, "and it has 19."),
        (500, FEWEST_PEOPLE - 1, "only 19 have one that is long enough"),
        (500, None, "disclosure was not measured"),
        (FEWEST_PEOPLE, FEWEST_PEOPLE, None),
    ],
)
def test_too_few_people_to_hide_one(built, tmp_path, episodes, long_enough, message):
    release = shutil.copytree(built.candidate, tmp_path / "release")
    assessment = load_json(release / "toy/assessment.json")
    assessment["source"]["episodes"] = episodes
    if long_enough:
        attack = {"auroc": 0.5, "p_value": 0.5, "distance_ratio": 1.0}
        counts = {"fitted": long_enough - 4, "held_out": 4}
        assessment["disclosure"] = counts | {"attacks": {"averages": attack}}
    write_json(release / "toy/assessment.json", assessment)
    assert list(objections(release)) == []
    found = about_people(release, "toy")
    assert message in found if message else found == ""


def test_a_series_that_an_earlier_version_made_from_people(tmp_path):
    release = shutil.copytree(RELEASES / "1/causaltime", tmp_path / "release")
    assert read_assessment(release / "direct/assessment.json").format_version == 1
    assert "people's data" not in "".join(objections(release))
    assert "direct was made from people's data by an earlier" in about_people(release, "direct")


def test_rows_about_people_are_passed_on_only_if_they_are_public(tmp_path):
    release = shutil.copytree(RELEASES / "1/pairs", tmp_path / "release")
    assert "couples gives the names of source files" in "".join(objections(release))
    assert "describes people and has no public address" in about_people(release, "couples")
    tuebingen = catalogue.entry("tuebingen")["source"]
    Workspace(release).set("datasets.couples.source", tuebingen, "recipe/params.yaml")
    assert about_people(release, "couples") == ""
