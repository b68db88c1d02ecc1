"""Small workspaces, and running the command line in them."""

import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

import processes
from causalmint.cli import main
from causalmint.io.documents import read_yaml, write_yaml
from causalmint.pipeline import catalogue
from causalmint.release.signing import make_statement, read_private_key, write_provenance

REPOSITORY = Path(__file__).parents[2]
TOYS = {"toy": ("residual", "independent"), "toy_direct": ("direct", "shared")}
STAGES = ["ingest", "fit", "generate", "assess"]


def toy_params(mode, noise):
    return {
        "kind": "causaltime",
        "source": {"files": [{"path": "toy.csv"}], "time": "time"},
        "model": {
            "mode": mode,
            "noise": noise,
            "graph": {"method": "deepshap", "density": 0.2},
            "lags": 3,
            "network": {"hidden": 8},
            "training": {"epochs": 3, "batch_size": 64, "learning_rate": 0.02},
            "refinement": {"updates": 10, "settling": 1},
        },
        "sample": {"count": 140, "length": 10, "seed": 0},
    }


def toy_table(steps=900):
    table = pd.DataFrame(processes.simulate(steps), columns=processes.NAMES)
    table["a"] = 1000 + 5 * table["a"]
    table.loc[table.index % 37 == 5, "c"] = None
    table.insert(0, "time", pd.date_range("2020-01-01", periods=steps, freq="h"))
    return table.round(dict.fromkeys(processes.NAMES, 3))


@functools.cache
def toy_files():
    """Return the bytes of each file of a workspace with both toy datasets."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "datacards").mkdir()
        shutil.copy(REPOSITORY / "dvc.yaml", root)
        toy_table().to_csv(root / "toy.csv", index=False)
        card = read_yaml(catalogue.datacard_path("aqi")) | {"licence_decision": "Simulated."}
        for name in TOYS:
            write_yaml(root / f"datacards/{name}.yaml", card)
        params = {
            "release": {"version": "0.1.0", "datasets": list(TOYS)},
            "runtime": {"device": "cpu"},
            "datasets": {name: toy_params(*choices) for name, choices in TOYS.items()},
        }
        write_yaml(root / "params.yaml", params)
        return contents(root)


def command(*arguments, folder="."):
    """Run causalmint. An exception that it does not turn into a message fails the test."""
    with contextlib.chdir(folder):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def program(folder, *arguments, code=0, **variables):
    result = subprocess.run(
        list(map(str, arguments)),
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == code, result.stdout
    return result.stdout


def copy_folder(folder, destination):
    """Copy a folder without its files' times and modes, which take as long as their bytes."""
    return shutil.copytree(folder, destination, copy_function=shutil.copyfile)


def seal(folder, key=None):
    """Seal a folder as `causalmint release` does, without git, DVC or any check."""
    statement = make_statement(folder, "c0ffee", "Some notes.")
    write_provenance(folder / "provenance.json", statement, key and read_private_key(key))
    return folder


@dataclass
class Workspace:
    root: Path

    @classmethod
    def create(cls, root):
        (root / "datacards").mkdir(parents=True, exist_ok=True)
        for name, content in toy_files().items():
            (root / name).write_bytes(content)
        return cls(root)

    def put_in_git(self):
        for file in (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
            (self.root / file).parent.mkdir(exist_ok=True)
            shutil.copy(REPOSITORY / file, self.root / file)
        program(self.root, "git", "init", "-q")

    def commit(self):
        program(self.root, "git", "add", "--all")
        program(self.root, "git", "commit", "--message=Build")

    @property
    def candidate(self):
        return self.root / "release/candidate"

    def set(self, key, value, file="params.yaml"):
        document = block = read_yaml(self.root / file)
        *parents, last = key.split(".")
        for parent in parents:
            block = block[parent]
        block[last] = value
        write_yaml(self.root / file, document)

    def invoke(self, *arguments):
        return command("stage", *arguments, folder=self.root)

    def run(self, *arguments):
        result = self.invoke(*arguments)
        assert result.exit_code == 0, result.output
        return result.output

    def error(self, *arguments):
        """Return the one message of a stage that must fail."""
        result = self.invoke(*arguments)
        assert result.exit_code != 0, result.output
        assert result.output.count("Error: ") == 1
        return result.output.partition("Error: ")[2]

    def build(self, stages=STAGES):
        for name in read_yaml(self.root / "params.yaml")["release"]["datasets"]:
            for stage in stages:
                self.run(stage, name)
        self.run("package")


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }
