"""The light install, `skinny/`, loads and scores with a fraction of the packages."""

import json
import sys
import tomllib

import numpy as np
import pytest

from manual import blocks
from pinned import RELEASES
from workspaces import REPOSITORY, program

MOST_PACKAGES = 40


def test_its_version_and_ranges_are_those_of_the_full_install():
    full, light = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (REPOSITORY, REPOSITORY / "skinny")
    )
    assert set(light["dependencies"]) < set(full["dependencies"])
    for key in ("version", "requires-python", "scripts", "entry-points"):
        assert light[key] == full[key]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """Runs a program of a new environment that has only the light install, in the repository."""
    environment = tmp_path_factory.mktemp("light")
    program(REPOSITORY, sys.executable, "-m", "venv", environment)

    def run(name, *arguments, code=0):
        return program(REPOSITORY, environment / "bin" / name, *arguments, code=code, PYTHONPATH="")

    run("pip", "install", "--constraint", "requirements.lock", "./skinny")
    return run


@pytest.mark.light
def test_it_has_few_packages(light):
    listing = light("pip", "list", "--format=json", "--disable-pip-version-check")
    names = {package["name"] for package in json.loads(listing)}
    assert "causalmint-skinny" in names
    assert len(names) <= MOST_PACKAGES
    assert not names & {"torch", "dvc"}


@pytest.mark.light
def test_the_readmes_scoring_example(light):
    (example,) = (code for _, code in blocks("README.md", "python") if "causalmint.score" in code)
    output = light("python", "-c", example)
    assert "AUROC" in output
    assert "correlation" in output


@pytest.mark.light
@pytest.mark.parametrize(
    ("kind", "name", "guess", "method"),
    [
        ("causaltime", "direct", np.eye(4), "var_granger"),
        ("pairs", "couples", np.ones(9), "reci"),
        ("acre", "hard", np.ones((10, 4)), "oracle"),
    ],
)
def test_the_commands_score_each_type_of_task(light, tmp_path, kind, name, guess, method):
    dataset = (RELEASES / "2" / kind, name)
    np.savetxt(tmp_path / "guess.csv", guess, delimiter=",")
    assert "predictions" in light("causalmint", "score", *dataset, tmp_path / "guess.csv")
    light("causalmint", "bench", *dataset, "--method", method, "--output", tmp_path)
    leaderboard = json.loads((tmp_path / "leaderboard.json").read_text())
    (result,) = (row for row in leaderboard["boards"][0]["standings"] if row["method"] == method)
    assert result["scores"]
    assert "causalmint-skinny" in leaderboard["libraries"]


@pytest.mark.light
def test_it_says_what_it_lacks(light, tmp_path):
    assert "version" in light("causalmint", "--version")
    assert "weather_direct" in light("causalmint", "list")
    release = RELEASES / "2" / "causaltime"
    assert "are the same" in light("causalmint", "diff", release, release)
    for arguments in (
        ["init", tmp_path / "workspace"],
        ["audit", release],
        ["bench", release, "direct", "--method", "cuts_plus", "--output", tmp_path],
    ):
        output = light("causalmint", *arguments, code=1)
        assert "Install the full causalmint" in output
        assert "Traceback" not in output
