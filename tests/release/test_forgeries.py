"""Forgeries in which every derived file and hash was made again, and sound releases that are not.

test_claims.py alters one thing at a time. These alter several that agree, or the prose.
"""

import json
import shutil
from itertools import product

import numpy as np
import pytest
import xarray as xr
import zarr
from safetensors.numpy import load_file, save_file

import systems
from causalmint.generators.dynamics import generate
from causalmint.generators.dynamics.audit_groups import check_groups
from causalmint.generators.dynamics.params import Chaotic, DynamicsModel, SampleParams
from causalmint.generators.dynamics.replay import check_runs
from causalmint.io.documents import load_json, read_yaml, write_yaml
from causalmint.release.audit import pages
from causalmint.release.audit.contents import Released
from causalmint.release.audit.first_protocol import as_first_protocol
from causalmint.release.audit.replay import check_leaderboard
from causalmint.release.audit.report import Check
from causalmint.release.audit.run import audit
from causalmint.release.recipe import Recipe
from causalmint.tasks.graph.task import SystemsTask
from forging import edit_json, edit_store, forge, one_dataset, redo_hashes, redo_pages, replace
from pinned import CARD, RELEASES, entry
from workspaces import Workspace


def pinned(tmp_path, kind, name):
    return one_dataset(RELEASES / "1" / kind, name, tmp_path / "release")


def faults(release):
    result = audit(str(release), replay=True)
    return "\n".join(fault for check in result.checks for fault in check.faults)


def unchecked(release):
    result = audit(str(release), replay=True)
    assert result.passed, result.lines(failed_only=True)
    return {(each.file, each.field) for each in result.unchecked}


def test_the_forger_itself_breaks_nothing(tmp_path):
    dataset = pinned(tmp_path, "dynamics", "hidden")
    edit_store(dataset / "store.zarr", lambda data: data)
    assert faults(forge(dataset)) == ""


@pytest.mark.slow
def test_a_split_that_the_model_was_made_to_agree_with(tmp_path):
    dataset = pinned(tmp_path, "dynamics", "flows")
    edit_store(dataset / "store.zarr", lambda d: d.assign_coords(split=d["split"].variable[::-1]))
    assert '"split" in store.zarr is not' in faults(forge(dataset))
    edit_json(dataset / "model/model.json", lambda model: model["groups"].reverse())
    fit = dataset.parent / "recipe/stages/flows/fit.json"
    edit_json(fit, lambda record: record["libraries"].update(numpy="2.0.0"))
    assert faults(forge(dataset)) == (
        "The groups in model/model.json are not those that the seed gives."
    )
    edit_json(fit, lambda record: record["libraries"].update(numpy="9.0"))
    listed = unchecked(forge(dataset))
    assert {("flows/model/model.json", "groups"), ("flows/store.zarr", "split")} <= listed


def networks(graphs, *dropped):
    """A model with three cells, which differ in their delay, that lacks some (graph, delay)."""
    model = load_json(RELEASES / "1/dynamics/networks/model/model.json")
    cell = {"drivers": "linear", "activations": False, "noise": 0.0}
    cell |= {"confounding": False, "standardised": False}
    model["params"] |= {name: [value] for name, value in cell.items()}
    model["params"] |= {"delay": [0, 1, 2], "graphs": graphs, "seed": 0}
    kept = [slot for slot in product(range(graphs), [0, 1, 2]) if slot not in dropped]
    as_split = [slot for slot in product(range(graphs), [2, 0, 1]) if slot not in dropped]
    model["groups"] = [as_split.index(slot) for slot in kept]
    model["settings"] = {name: [value] * len(kept) for name, value in cell.items()}
    model["settings"]["delay"] = [delay for _, delay in kept]
    named = ", ".join(f"{name} {value}" for name, value in cell.items())
    model["left_out"] = [
        f"a graph with {named}, delay {delay}: all 20 pilot runs diverged" for _, delay in dropped
    ]
    return DynamicsModel.model_validate(model)


def about_groups(model, same_numpy=True, **changes):
    verdict = check_groups(model.model_copy(update=changes), same_numpy)
    return "".join(verdict.faults), [each.field for each in verdict.unchecked]


def test_groups_are_checked_although_networks_were_left_out():
    model = networks(2, (0, 1))
    assert about_groups(model) == about_groups(model, same_numpy=False) == ("", [])
    assert "not those that the seed gives" in about_groups(model, groups=[0, 1, 2, 3, 4])[0]
    for invented in (model.left_out * 2, [*model.left_out, "a graph with drivers linear: no"]):
        assert "less those that are left out" in about_groups(model, left_out=invented)[0]


def test_groups_that_cannot_be_told_are_listed_with_the_split():
    too_many_ways = networks(60, *((graph, 1) for graph in range(30)))
    for model, same_numpy in ((too_many_ways, True), (networks(2), False)):
        tasks = list(range(len(model.groups)))
        assert about_groups(model, same_numpy, groups=tasks) == ("", ["groups", "split"])
        for impossible in (tasks[::-1], [0] * len(tasks)):
            assert "the seed gives" in about_groups(model, same_numpy, groups=impossible)[0]


@pytest.mark.parametrize(
    ("level", "message"), [(0.05, "its equations say otherwise"), (0.2, "does not offer 0.2")]
)
def test_a_setting_that_the_model_was_made_to_agree_with(tmp_path, level, message):
    dataset = pinned(tmp_path, "dynamics", "flows")
    zarr.open_array(dataset / "store.zarr/noise")[0] = level
    edit_json(dataset / "model/model.json", lambda m: m["settings"]["noise"].__setitem__(0, level))
    assert message in faults(forge(dataset))


@pytest.mark.slow
def test_redrawn_runs_of_a_system_that_forgets_its_start(tmp_path):
    dataset = pinned(tmp_path, "dynamics", "maooam")
    redrawn = zarr.open_array(dataset / "store.zarr/redrawn")
    true = int(redrawn[0, 1])
    forged = true + 1
    redrawn[0, 1] = forged
    message = f"Task 0, sample 1: redrawn is {forged}, but it is run {true} of its seed."
    assert faults(forge(dataset)) == message


@pytest.fixture(scope="module")
def fragile():
    """A system whose runs often diverge: its parameters, its store and its model."""
    params = SampleParams(count=8, length=1000)
    model = Chaotic(family="chaotic", systems=["SprottD"], noise=[0.05])
    data, equations = systems.made(model, count=params.count, length=params.length)
    assert data["redrawn"].sum() > 0
    return params, equations(0).model, data


def test_runs_that_really_diverged_are_confirmed(fragile):
    verdict = check_runs(*fragile)
    assert (verdict.faults, verdict.unchecked) == ([], [])


def test_a_sound_run_cannot_be_passed_over(fragile, monkeypatch):
    """The maker calls each first run diverged, so every stored sample does follow from a seed."""
    honest, first_runs = generate.run, generate.keys_of(0, 0, range(3), [0] * 3)

    def choosy(system, keys, *arguments):
        series, sound = honest(system, keys, *arguments)
        return series, sound & ~np.isin(keys, first_runs)

    monkeypatch.setattr(generate, "run", choosy)
    data = xr.merge(
        generate.generate(SampleParams(count=3, length=20), fragile[1], None, "cpu").parts()
    )
    verdict = check_runs(SampleParams(count=3, length=20), fragile[1], data)
    assert "Task 0, sample 0: redrawn is 1, but run 0 does not diverge." in verdict.faults


@pytest.mark.parametrize(("spreads", "is_fault"), [(1e-5, False), (0.5, True)])
def test_a_warmup_may_differ_by_rounding_and_no_more(fragile, spreads, is_fault):
    params, model, data = fragile
    moved = data["warmup"] + spreads * data["x"].std()
    verdict = check_runs(params, model, data.assign(warmup=moved))
    assert ("from where its seed leads" in "".join(verdict.faults)) == is_fault
    assert is_fault or {each.field for each in verdict.unchecked} == {"warmup"}


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("probes", 6400, "certificate.probes is 6400, and should be 64"),
        ("replay_error", 1e-3, "certificate.replay_error is 0.001, and should be"),
        ("replay_error", -1e-9, "certificate.replay_error is -1e-09, and should be"),
        ("replay_error", 1e-7, None),
    ],
)
def test_a_figure_of_the_certificate(tmp_path, field, value, message):
    dataset = pinned(tmp_path, "dynamics", "hidden")
    edit_json(dataset / "assessment.json", lambda a: a["certificate"].update({field: value}))
    redo_pages(dataset.parent)
    release = redo_hashes(dataset.parent)
    if message:
        assert message in faults(release)
    else:  # other hardware gives another error
        assert ("hidden/assessment.json", "certificate.replay_error") in unchecked(release)


def test_counterfactuals_that_replay_but_are_not_the_recipes(tmp_path):
    release = pinned(tmp_path, "causaltime", "suite").parent
    asked = {"target": "a", "value": 1000.0, "step": 7}
    params = read_yaml(release / "recipe/params.yaml")
    params["datasets"]["suite"]["sample"]["counterfactual"] = asked
    write_yaml(release / "recipe/params.yaml", params)
    record = release / "recipe/stages/suite/generate.json"
    edit_json(record, lambda generated: generated["params"].update(counterfactual=asked))
    found = faults(redo_hashes(release))
    assert all(f"counterfactual_{part} is not what the seed gives" in found for part in asked)


def test_samples_that_replay_but_begin_elsewhere(built):
    dataset = Released.read(built.candidate / "toy", Recipe.read(built.candidate / "recipe"))
    store, warmup = dataset.store, dataset.store["warmup"].load()

    def checked(altered):
        verdict = dataset.generator.redraw(
            dataset.params, dataset.model, store.assign(warmup=altered)
        )
        return "".join(verdict.faults), [each.field for each in verdict.unchecked]

    assert checked(warmup) == ("", [])
    assert checked(warmup + 0.5 * (warmup["sample"] == 3)) == ("", ["warmup"])
    assert "do not begin where the model and the seed lead" in checked(warmup.roll(sample=1))[0]


def test_a_suite_with_a_denser_graph():
    release = RELEASES / "1/causaltime"
    dataset = Released.read(release / "suite", Recipe.read(release / "recipe"))
    dataset.model.weights["2.parents"] = np.ones((4, 4), bool)
    claims = dataset.generator.claims(dataset.params, dataset.model, dataset.store, True)
    assert claims.verdict.faults == ["The tasks' graphs should all have the same number of edges."]


def test_a_scene_with_another_camera(tmp_path):
    dataset = pinned(tmp_path, "acre", "images")
    scenes = zarr.open_array(dataset / "store.zarr/scene")
    scene = json.loads(scenes[...][0, 2])
    scenes[0, 2] = json.dumps(scene | {"camera": [0.0, 0.0, 9.0]})
    assert "Task 0, panel 2: in scene, camera.0 is 0.0" in faults(forge(dataset))


def test_the_shortcuts_are_measured_again(tmp_path):
    workspace = Workspace.create(tmp_path)
    write_yaml(tmp_path / "datacards/riddles.yaml", CARD)
    workspace.set("datasets", {"riddles": entry("acre", model={"regime": "iid"}, count=45)})
    workspace.set("release.datasets", ["riddles"])
    workspace.build()
    path = workspace.candidate / "riddles/assessment.json"
    honest = load_json(path)["shortcuts"]["on_test"]

    def forged(**changes):
        edit_json(path, lambda stated: stated["shortcuts"].update(on_test=honest | changes))
        redo_pages(workspace.candidate)
        return redo_hashes(workspace.candidate)

    found = faults(forged(lookup=honest["lookup"] + 0.01, trees=honest["trees"] + 0.2))
    assert [line.split()[2] for line in found.splitlines()] == [
        "shortcuts.on_test.lookup",
        "shortcuts.on_test.trees",
    ]
    near = forged(trees=honest["trees"] + 0.02)
    assert ("riddles/assessment.json", "shortcuts.on_test.trees") in unchecked(near)


def with_score(leaderboard, method, key, value):
    document = leaderboard.model_dump()
    (result,) = (each for each in document["standings"] if each["method"] == method)
    result["scores"]["auroc"][key] = value
    return type(leaderboard).model_validate(document)


def test_a_score_may_differ_only_where_rounding_or_numpy_decides_it():
    release = RELEASES / "1/causaltime"
    store = Released.read(release / "masked", Recipe.read(release / "recipe")).store.load()
    store["x"][..., 1] = -store["x"][..., 0]  # so that some scores tie
    leaderboards = [SystemsTask().measure_difficulty(store, seed) for seed in range(8)]
    here = SystemsTask().measure_difficulty(store)
    there = next(leaderboard for leaderboard in leaderboards if leaderboard != here)

    def compared(stated, changed=()):
        check = Check("leaderboard")
        check_leaderboard(check, stated, here, lambda: leaderboards, changed)
        return bool(check.faults), bool(check.unchecked)

    assert compared(here) == (False, False)
    assert compared(there) == (False, True)
    assert compared(with_score(here, "node_order", "low", 0.001)) == (True, False)
    assert compared(with_score(here, "node_order", "low", 0.001), ["numpy"]) == (True, False)
    assert compared(with_score(here, "random", "low", 0.001), ["numpy"]) == (False, True)
    assert compared(with_score(here, "random", "low", 0.001), ["scikit-learn"]) == (True, False)
    value = here.value("node_order") + 0.001
    assert compared(with_score(here, "node_order", "value", value), ["numpy"])[0]


def test_the_scores_of_the_first_protocol_are_still_measured_again():
    release = RELEASES / "1/dynamics"
    dataset = Released.read(release / "flows", Recipe.read(release / "recipe"))
    honest = dataset.assessment.difficulty
    here = dataset.task_type.measure_difficulty(dataset.store, protocol=1)

    def found(stated):
        check = Check("leaderboard")
        check_leaderboard(check, stated, as_first_protocol(here, stated), list, changed=())
        return " ".join(check.faults)

    assert found(honest) == ""
    assert "var_granger.scores.auroc.value" in found(
        with_score(honest, "var_granger", "value", 0.123)
    )
    others = [result for result in honest.standings if result.method != "correlation"]
    assert "standings.correlation" in found(honest.model_copy(update={"standings": others}))


def test_a_new_release_cannot_claim_the_first_protocol(copy):
    path = copy.candidate / "toy/assessment.json"
    edit_json(path, lambda stated: stated["difficulty"]["protocol"].update(version=1))
    assert "claims an earlier protocol" in faults(redo_hashes(copy.candidate))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("README.md", '["mit"]', '["cc0-1.0"]', 'In README.md, license.0 is "cc0-1.0"'),
        ("README.md", "licence is MIT.", "licence is CC0-1.0.", "README.md does not give the"),
        ("README.md", "The source's licence is MIT.", "Free.", "README.md does not give the"),
        ("croissant.json", "MIT.html", "CC0-1.0.html", "In croissant.json, license.0"),
        ("croissant.json", "The source's licence is MIT.", "Free.", "conditionsOfAccess.0 is"),
        ("couples/DATASHEET.md", "is MIT.", "is MIT-0.", "DATASHEET.md does not give the recipe's"),
        ("README.md", "is MIT.", "is MIT. Or take it as CC0.", "README.md does not give the"),
        ("README.md", "## Files", "It is offered under CC0.\n## Files", '"offered under CC0"'),
        ("croissant.json", "is MIT.", "is MIT. Or take it as CC0.", "conditionsOfAccess.0 is"),
        ("croissant.json", "does not describe people", "is harmless", "SensitiveInformation.0 is"),
        ("croissant.json", "true structure.", "licence is CC0.", '"licence is CC0"'),
        ("couples/DATASHEET.md", "is MIT.", "is MIT. Or CC0.", "the recipe's licence and credit"),
        ("couples/DATASHEET.md", "Credit: ", "Credit: Me. ", "the recipe's licence and credit"),
        ("couples/DATASHEET.md", "does not describe", "describes", "statement about people"),
        ("couples/report.html", "Credit: ", "Credit: Me. ", "the recipe's licence and credit"),
        ("couples/report.html", "Licence: MIT", "Licence: CC0", "report.html does not give the"),
        ("couples/report.html", "base64,", "base64,offered under CC0 ", '"offered under CC0"'),
        ("couples/DATASHEET.md", "may also be", "is never", "assumptions in DATASHEET.md are not"),
        ("couples/DATASHEET.md", "\n- A pair", "\n- No noise.\n- A pair", "assumptions in DATASH"),
        ("couples/report.html", "may also be", "is never", "assumptions in report.html are not"),
        ("couples/DATASHEET.md", "9, with 951", "9, with 95,100", "9, with 95,100 observations"),
        ("couples/report.html", "<b>0.69</b>", "<b>0.50</b>", "where the release's records give"),
        ("couples/report.html", "digest <code>9b", "digest is <code>", "with another digest"),
        ("couples/store.zarr/zarr.json", "can be replayed", "is wrong", "nothing is wrong."),
        ("README.md", "| 9 | 1.00 |", "| 9 | 0.50 |", "where the release's records give"),
    ],
)
def test_the_pages_of_an_earlier_version(tmp_path, file, old, new, message):
    release = shutil.copytree(RELEASES / "1/pairs", tmp_path / "release")
    replace(release / file, old, new)
    assert message in faults(redo_hashes(release))


def test_a_later_version_may_reword_its_templates(monkeypatch):
    written = pages.render_datasheet
    monkeypatch.setattr(pages, "render_datasheet", lambda *a: written(*a).replace("Why", "How"))
    assert ("couples/DATASHEET.md", "") in unchecked(RELEASES / "1/pairs")


def with_attribute(store):
    zarr.open_array(store / "weight").attrs["units"] = "kg"


def with_group(store):
    zarr.open_group(store).create_group("notes")


def with_file(name):
    def plant(store):
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).write_text("real rows")

    return plant


def with_text_as_coordinates(store):
    zarr.open_array(store / "x").attrs["coordinates"] = "Jane Doe, born 1970"


def with_extension(store):
    note = {"must_understand": False, "who": "Jane"}
    edit_json(store / "x/zarr.json", lambda metadata: metadata.update(note=note))


def with_note_in_weights(store):
    path = store.parent / "model/weights.safetensors"
    save_file(load_file(path), path, metadata={"who": "Jane"})


def with_loose_chunk(store):
    (store / "notes").mkdir()
    (store / "notes/c").touch()


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (with_attribute, 'store.zarr/weight has the attribute "units"'),
        (with_group, "store.zarr/notes is not an array"),
        (with_loose_chunk, "store.zarr/notes/c is no part of an array"),
        (with_file("x/c/1/0"), "x/c/1/0 is no part of an array"),
        (with_file("x/c/00/0"), "x/c/00/0 is no part of an array"),
        (with_file("x/c.0.0"), "x/c.0.0 is no part of an array"),
        (with_file("x/c/7"), "x/c/7 is no part of an array"),
        (with_text_as_coordinates, '"coordinates" of store.zarr/x should name arrays'),
        (with_extension, 'store.zarr/x/zarr.json has the key "note"'),
        (with_note_in_weights, "weights.safetensors has metadata in its header"),
        (zarr.consolidate_metadata, "has consolidated metadata"),
        (lambda store: (store / "x/rows.csv").touch(), "x/rows.csv is no part of an array"),
        (lambda store: (store.parent / "model/run.py").touch(), "run.py is not part of a release"),
        (lambda store: (store.parent / "all.parquet").touch(), "all.parquet is not part of a"),
        (lambda store: zarr.open_array(store / "direction").__setitem__(0, 0), "is 1 or -1, and"),
    ],
)
def test_something_hidden_in_a_store(tmp_path, plant, message):
    release = shutil.copytree(RELEASES / "1/pairs", tmp_path / "release")
    plant(release / "couples/store.zarr")
    assert message in faults(redo_hashes(release))


@pytest.mark.parametrize("name", ["x/c/0/0", "x/c.1.0", "x/c.00.0", "x/d.0.0"])
def test_something_hidden_among_chunks_without_folders(tmp_path, name):
    release = shutil.copytree(RELEASES / "2/pairs_flat", tmp_path / "release")
    with_file(name)(release / "couples/store.zarr")
    assert f"{name} is no part of an array" in faults(redo_hashes(release))


def test_values_in_the_padding_of_the_hidden_variables(tmp_path):
    dataset = pinned(tmp_path, "dynamics", "networks")
    hidden = zarr.open_array(dataset / "model/hidden.zarr/hidden")
    (task, *_) = np.flatnonzero(~hidden[...][..., -1].any(axis=(1, 2)))
    hidden[task, 0, 0, -1] = 1
    assert "hidden variables, and nothing else" in faults(redo_hashes(dataset.parent))
