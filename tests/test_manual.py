"""The manual's commands and examples, run in order on toy data, and its links.

`make` is run with -n. Commands that need a login or a container engine are left out.
"""

import re
import runpy
import shlex
import shutil
import tomllib
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import causalmint
from causalmint.io.documents import read_yaml
from manual import PAGES, blocks
from pinned import RELEASES
from workspaces import REPOSITORY, TOYS, Workspace, command, program, toy_params, toy_table

MINE = "def discover(x):\n    return x.std(axis=(0, 1))[:, None] * x.mean(axis=(0, 1))\n"
OTHER_KINDS = {  # the first dataset that a line names: its stand-in, and a quick method
    "chaotic": ("dynamics", "flows", "var_granger"),
    "tuebingen": ("pairs", "couples", "reci"),
    "acre_": ("acre", "hard", "oracle"),
    "real_": ("observed", "plant", "var_granger"),
}
JOURNEYS = {
    "newcomer": ["README.md", "docs/adding.md"],
    "maintainer": ["docs/releasing.md", "docs/auditing.md", "docs/loading.md"],
    "researcher": [
        f"docs/{page}.md" for page in ("scoring", "bench", "methods", "dynamics", "acre")
    ],
    "observer": ["docs/conditions.md"],
    "measurer": ["docs/real-systems.md", "docs/transfer.md"],
    "builder": ["docs/building.md", "docs/container.md", "CONTRIBUTING.md"],
}


class Terminal:
    """Starts in a built workspace, where the toys stand in for the catalogue."""

    def __init__(self, home, built, repo):
        self.home = home
        self.built = built
        self.repo = repo
        self.names = {"causalmint": causalmint, "guess": np.eye(6)}
        self.start = self.folder = shutil.copytree(built.root, home / "start")
        np.savetxt(self.start / "guess.csv", self.names["guess"], delimiter=",")
        (self.start / "mine.py").write_text(MINE)
        toy_table(300).to_csv(self.start / "plant.csv", index=False)
        (self.start / "edges.csv").write_text("cause,effect\na,b\nb,c\n")
        (self.start / "open.csv").write_text("cause,effect\na,c\n")
        (self.start / "set-a").mkdir()
        stays = toy_table(400).set_axis(["Time", "pH", "Temp", *"cdef"], axis=1)
        stays = stays.assign(pH=7.3 + (stays["pH"] - 1000) / 100, Temp=37 + stays["Temp"] / 2)
        for number, stay in stays.groupby(stays.index // 40):
            stay = stay.assign(Time=[f"{hour:02}:00" for hour in range(40)]).fillna(-1)
            long = pd.melt(stay, "Time", var_name="Parameter", value_name="Value")
            long.to_csv(self.start / f"set-a/{number}.txt", index=False)

    def follow(self, page):
        text = (REPOSITORY / page).read_text()
        if "causalmint init benchmarks" in text:
            shutil.rmtree(self.start / "benchmarks", ignore_errors=True)
            self.folder = self.start
            self.version = "1.0.0" if "1.0.0" in text else "0.1.0"
        for language, code in blocks(page):
            if language == "python":
                with chdir(self.folder):
                    exec(self.with_stand_ins(code), self.names)
                continue
            for line in self.with_stand_ins(code).splitlines():
                for part in line.split("&&"):
                    self.run(shlex.split(part, comments=True))

    def with_stand_ins(self, code):
        for name, (kind, stand_in, method) in OTHER_KINDS.items():
            release = min(RELEASES.glob(f"*/{kind}"))
            code = re.sub(f'release/candidate", "{name}\\w*', f'{release}", "{stand_in}', code)
            code = re.sub(
                f"release/candidate {name}.*", f"{release} {stand_in} --method {method}", code
            )
        code = re.sub(r"weather weather_direct.*", "toy toy_direct --method var_granger", code)
        for old, new in {
            "weather": "toy",
            "transfer release/candidate": f"transfer {RELEASES}/2/observed --twins 2",
            "lab/benchmarks": self.repo,
            "s3://BUCKET/PATH": f"{self.home}/remote",
            "~/": f"{self.home}/",
            " benchmarks.pub": f" {self.home}/keys/benchmarks.pub",
        }.items():
            code = code.replace(old, new)
        return code

    def run(self, words):
        match words:
            case ["cd", folder]:
                self.folder /= folder
            case ["causalmint", *arguments]:
                result = command(*arguments, folder=self.folder)
                assert result.exit_code == 0, (words, result.output)
                if arguments[0] == "init":
                    self.settle_in(Workspace(self.folder / arguments[1]))
            case ["dvc", "repro", *_]:
                self.build(Workspace(self.folder))
            case ["make", *arguments]:
                program(REPOSITORY, "make", "-n", *arguments)
            case ["pip", "install", extra]:
                project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
                assert extra.strip(".[]") in project["optional-dependencies"]
            case ["hf" | "apptainer" | ".", *_]:
                pass
            case _:
                program(self.folder, *words)

    def settle_in(self, workspace):
        """What the prose asks for: a version, a repository on the Hub and one for git."""
        shutil.copytree(self.built.root, workspace.root, dirs_exist_ok=True)
        release = {"version": self.version, "datasets": ["toy"], "hub_repo": self.repo}
        workspace.set("release", release)
        program(self.home, "git", "init", "--bare", "origin")
        program(workspace.root, "git", "remote", "add", "origin", self.home / "origin")
        program(workspace.root, "git", "config", "push.autoSetupRemote", "true")

    def build(self, workspace):
        """As `dvc repro`, without a process for each stage. What `add` wrote is made small."""
        for name in set(read_yaml(workspace.root / "params.yaml")["datasets"]) - set(TOYS):
            for block in ("model", "sample"):
                workspace.set(f"datasets.{name}.{block}", toy_params("direct", "shared")[block])
            shutil.copy(
                self.start / "datacards/toy.yaml", workspace.root / f"datacards/{name}.yaml"
            )
            for stage in ("ingest", "fit", "generate", "assess"):
                workspace.run(stage, name)
        workspace.run("fingerprint")
        workspace.run("package")
        program(workspace.root, "dvc", "commit", "--force", "dvc.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("journey", JOURNEYS)
def test_the_commands_work(journey, built, hub, repo, tmp_path):
    terminal = Terminal(tmp_path, built, repo)
    for page in JOURNEYS[journey]:
        terminal.follow(page)


def test_every_page_with_commands_is_followed():
    followed = {page for pages in JOURNEYS.values() for page in pages}
    followed |= {"docs/new-kind.md", "docs/advise.md"}  # Tests of their own follow these.
    assert {page for page in PAGES if blocks(page)} <= followed


def anchors(path):
    titles = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = REPOSITORY / page
    for address in re.findall(r'(?:href|src)="([^":]+)"', MarkdownIt().render(path.read_text())):
        file, _, anchor = address.partition("#")
        target = path.parent / (file or Path(page).name)
        assert target.exists(), address
        assert not anchor or anchor in anchors(target), address


@pytest.mark.slow
def test_the_benchmarks_start_and_know_their_options(monkeypatch):
    """They take minutes, so they are not run."""
    text = "".join((REPOSITORY / page).read_text() for page in [*PAGES, "Makefile"])
    lines = [line.split() for line in re.findall(r"python (benchmarks/[^`\n]+)", text)]
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    assert len(lines) > 5
    for script, *arguments in lines:
        main = runpy.run_path(str(REPOSITORY / script))["main"]
        assert CliRunner().invoke(main, [*arguments, "--help"]).exit_code == 0, script
