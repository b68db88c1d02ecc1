"""How the Makefile sets up .venv, in a folder with nothing to install."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from workspaces import REPOSITORY, program

# This Python, claiming to be 3.10 when it is asked.
OLD_PYTHON = f"""#!{sys.executable}
import sys
sys.version_info = (3, 10, 13)
if sys.argv[1] == "--version":
    print("Python 3.10.13")
else:
    exec(sys.argv[2])
"""
NEEDS = "causalmint needs Python 3.11 to 3.13"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(REPOSITORY / "Makefile", tmp_path)
    (tmp_path / "requirements.lock").write_text("--not-an-option\n")  # pip stops at once, offline
    (tmp_path / "pyproject.toml").touch()
    return tmp_path


def old_python(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(OLD_PYTHON)
    path.chmod(0o755)
    return path


def old_venv(folder, *packages):
    for name in ("python", "python3", "pip"):
        old_python(folder / ".venv/bin" / name)
    (folder / ".venv/pyvenv.cfg").touch()
    for package in ("pip", "setuptools", *packages):
        (folder / f".venv/lib/python3.10/site-packages/{package}-1.dist-info").mkdir(parents=True)


def make(folder, *arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return program(folder, "make", "repro", *arguments, code=2, PATH=path, MAKEFLAGS="")


def test_an_old_or_absent_python_is_named_and_leaves_no_venv(folder):
    said = make(folder, f"PYTHON={old_python(folder / 'old')}")
    assert f"{NEEDS}, and {folder / 'old'} is Python 3.10.13." in said
    assert "make repro PYTHON=python3.12" in said
    assert "no-python is not installed" in make(folder, "PYTHON=no-python")
    assert not (folder / ".venv").exists()


def test_an_old_venv_with_packages_is_named_and_kept(folder):
    old_venv(folder, "mine")
    assert f"{NEEDS}, and .venv has Python 3.10.13." in make(folder)
    assert (folder / ".venv/lib/python3.10/site-packages/mine-1.dist-info").is_dir()


@pytest.mark.slow
def test_the_venv_of_a_failed_attempt_is_replaced(folder):
    old_venv(folder)
    assert "--not-an-option" in make(folder)  # it got as far as a real pip
    assert "3.10" not in program(folder, ".venv/bin/python", "--version")
