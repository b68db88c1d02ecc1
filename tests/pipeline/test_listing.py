"""`causalmint list`, and what the commands do in the light install."""

import json
from importlib.metadata import EntryPoint

import pytest

import causalmint
from causalmint.pipeline import catalogue
from causalmint.tasks.registry import TASK_TYPES
from causalmint.tasks.scoring import evaluator_for
from pinned import RELEASES
from workspaces import command, contents, program

LIGHT_INSTALL = """
import sys
from importlib.machinery import PathFinder

ABSENT = '''torch dvc matplotlib sklearn numba PIL h5py netCDF4 cftime python_calamine pooch psutil
cryptography securesystemslib shap nflows wheel mitsuba'''.split()
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in ABSENT else find(name, *rest)

from causalmint.cli import main
main()
"""


def listing(folder):
    result = command("list", "--json", folder=folder)
    assert result.exit_code == 0, result.output
    return json.loads(result.output)


def datasets(folder):
    return {row["name"]: row for row in listing(folder)["datasets"]}


def in_light_install(folder, *arguments, code=0):
    return program(folder, "python", "-c", LIGHT_INSTALL, *arguments, code=code)


def test_outside_a_workspace_the_catalogue_is_listed_with_its_needs(tmp_path):
    rows = datasets(tmp_path)
    assert tuple(rows) == catalogue.names()
    assert rows["aqi"]["title"] == "Beijing air quality, residual mode"
    assert [rows[name]["download"] for name in ("aqi", "sim", "weather")] == [True, True, False]
    assert list(rows["acre_images"]["extras"]) == ["render"]
    assert list(rows["maooam"]["extras"]) == ["maooam"]
    assert list(rows["real_danube"]["extras"]) == ["rdata"]
    assert rows["acre_iid"]["extras"] == rows["real_elbe"]["extras"] == {}
    dynamics = {name: row["extras"] for name, row in rows.items() if row["kind"] == "dynamics"}
    assert [name for name, extras in dynamics.items() if not extras] == ["lorenz96"]


def test_a_workspace_adds_its_own_datasets_and_says_which_are_built(copy):
    copy.set("datasets.toy_direct.sample.seed", 1)
    copy.set("datasets.drawn", {"from": "acre_iid", "sample": {"render": True}})
    (copy.root / "datacards/toy_direct.yaml").unlink()
    rows = datasets(copy.root)
    states = {name: (row["own"], row["listed"], row["built"]) for name, row in rows.items()}
    assert states["toy"] == (True, True, True)
    assert states["toy_direct"] == (True, True, False)
    assert states["drawn"] == (True, False, False)
    assert states["aqi"] == (False, False, False)
    assert list(rows["drawn"]["extras"]) == ["render"]
    assert rows["toy_direct"]["title"] is None
    assert "own, listed, built" in command("list", folder=copy.root).output


def test_the_methods_of_other_packages_are_listed(tmp_path, monkeypatch):
    offered = [EntryPoint("theirs", "absent:function", "causalmint.methods")]
    monkeypatch.setattr("causalmint.evaluation.method.entry_points", lambda group: offered)
    output = command("list", folder=tmp_path).output
    assert output.endswith("Methods from other packages\n  theirs  entry point\n")


def test_the_listed_controls_are_those_that_the_evaluators_run(tmp_path):
    run = {task_type.evaluator: set() for task_type in TASK_TYPES.values()}
    for path in RELEASES.glob("2/*/*/assessment.json"):
        evaluator = TASK_TYPES[json.loads(path.read_text())["form"]].evaluator
        data = causalmint.load(path.parents[1], path.parent.name)
        if not evaluator.shortcuts.keys() <= run[evaluator]:
            run[evaluator].update(evaluator.controls, evaluator_for(data).learnt_controls())
    controls = [row for row in listing(tmp_path)["methods"] if row["role"] == "control"]
    for name, task_type in TASK_TYPES.items():
        listed = {row["name"] for row in controls if name in row["task_types"]}
        assert listed == run[task_type.evaluator]


@pytest.mark.slow
def test_the_light_install_lists_what_it_lacks(built):
    output = in_light_install(built.root, "list")
    assert "the extra render (missing)" in output
    assert "cuts_plus            baseline  It needs the package torch. Install the full" in output
    assert "  var_granger          baseline\n" in output


@pytest.mark.slow
def test_the_light_install_compares_releases(tmp_path):
    output = in_light_install(tmp_path, "diff", RELEASES / "1/pairs", RELEASES / "2/pairs")
    assert "couples" in output


@pytest.mark.parametrize(
    "line",
    ["init new", "add a toy.csv", "stage fit toy", "ablate toy", "keygen k", "release", "audit ."],
)
def test_a_command_that_needs_the_full_install_says_so_and_does_nothing(fresh, line):
    before = contents(fresh.root)
    name, *arguments = line.split()
    (message,) = in_light_install(fresh.root, name, *arguments, code=1).splitlines()
    assert message.startswith(f"Error: `causalmint {name}` needs the package ")
    assert "Install the full causalmint" in message
    assert contents(fresh.root) == before
