"""The shipped files, the layers, and what is imported when."""

import io
import json
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from causalmint.cli.schemas import schemas
from causalmint.generators.interface import generator_of, own_kinds
from causalmint.io.documents import read_yaml
from causalmint.pipeline import catalogue
from causalmint.pipeline.digests import PACKAGE
from causalmint.pipeline.init import template_files
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import track
from causalmint.tables.files import locate
from causalmint.tables.ingest import ingest
from causalmint.tasks.registry import TASK_TYPES
from workspaces import REPOSITORY, program


def test_the_schemas_are_current():
    committed = {p.name: json.loads(p.read_text()) for p in (REPOSITORY / "schemas").glob("*.json")}
    assert committed == schemas(), "run `make schemas`"


def test_the_lock_is_within_the_supported_ranges():
    lines = (REPOSITORY / "requirements.lock").read_text().split()
    locked = {canonicalize_name(n): version for n, version in (x.split("==") for x in lines)}
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for line in project["dependencies"] + project["optional-dependencies"]["dev"]:
        requirement = Requirement(line)
        assert locked[canonicalize_name(requirement.name)] in requirement.specifier


def test_the_default_build_is_written_out_as_the_catalogue_has_it():
    params = read_yaml(REPOSITORY / "params.yaml")
    assert list(params["datasets"]) == params["release"]["datasets"]
    for name, entry in params["datasets"].items():
        assert entry == catalogue.entry(name)
        datacard = REPOSITORY / "datacards" / f"{name}.yaml"
        assert datacard.read_bytes() == catalogue.datacard_path(name).read_bytes()


def test_an_image_is_given_the_files_that_the_wheel_carries_and_none_of_the_users():
    lines = (REPOSITORY / ".dockerignore").read_text().splitlines()
    given = {line.removeprefix("!") for line in lines if line.startswith("!")}
    package = {"pipeline", "pyproject.toml", "LICENSE", "README.md"}
    assert "*" in lines
    assert {name for name in given if not name.endswith(".whl")} == package | set(template_files())


def test_the_bundled_weather():
    source = Workspace(REPOSITORY).dataset("weather").source
    x = ingest(source, lambda file: locate(file, REPOSITORY))["x"]
    assert x.shape == (1, 8730, 12)
    assert x.sel(variable="dewp_EWR")[0, :2].values.tolist() == [26.06, 26.96]
    assert np.nanmax(x.sel(variable="wind_speed_EWR")) < 50


@pytest.mark.slow
def test_import_linter_refuses_an_import_that_points_up_or_across(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "causalmint")
    for file, module in {
        "io/stores.py": "pipeline.workspace",
        "generators/observed/params.py": "generators.acre.problems",
        "release/cards.py": "generators.acre.problems",
    }.items():
        with (package / file).open("a") as source:
            source.write(f"import causalmint.{module}\n")
    command = ["lint-imports", "--no-cache", "--config", REPOSITORY / "pyproject.toml"]
    assert "0 kept, 3 broken" in program(tmp_path, *command, code=1, PYTHONPATH=str(tmp_path))


@pytest.mark.parametrize("kind", own_kinds())
def test_a_generator_has_a_mechanism_where_its_type_of_task_is_certified(kind):
    generator = generator_of(kind)
    assert TASK_TYPES[generator.task_type].is_certified == (generator.mechanism is not None)


def test_blickets_are_known_only_to_their_own_folders_and_the_registries():
    homes = ("generators/acre/", "tasks/blickets/", "methods/blickets/", "tasks/registry.py")
    homes += ("methods/registry.py",)
    files = [path for path in PACKAGE.rglob("*") if path.suffix in {".py", ".md", ".html"}]
    naming = [path for path in files if "blicket" in path.read_text().lower()]
    names = [path.relative_to(PACKAGE).as_posix() for path in naming]
    assert "tasks/blickets/task.py" in names
    assert [name for name in names if not name.startswith(homes)] == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from causalmint.cli import main; main(['--help'], standalone_mode=False)",
            "torch shap xarray",
        ),
        (
            "import causalmint as c, sys; c.score(c.load(sys.argv[1], 'toy'), [[0] * 6] * 6)",
            "torch shap",
        ),
        (
            "import causalmint.pipeline.fingerprint as f, pathlib\n"
            "f.Workspace(pathlib.Path()).params",
            "torch xarray",
        ),
        (
            "from causalmint.generators.causaltime.core import fitting, sampling",
            "shap pydantic xarray zarr pandas sklearn click dvc",
        ),
    ],
)
@pytest.mark.slow
def test_what_is_not_imported(built, code, absent):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)", built.candidate]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    assert not set(output.splitlines()[-1].split()) & set(absent.split())


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    assert list(track(range(3), "working")) == [0, 1, 2]
    assert "3/3" in stream.getvalue()
    assert ("\r" in stream.getvalue()) == terminal
