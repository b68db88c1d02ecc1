"""Running `causalmint add` in the smallest of workspaces, and checking what its entry reads."""

import re
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from causalmint.io.documents import read_yaml, write_yaml
from causalmint.schema.sources import SeriesSource
from causalmint.tables.files import locate
from causalmint.tables.ingest import ingest
from workspaces import command

INPUTS = Path(__file__).parents[1] / "inputs"
PLAIN = pd.read_csv(INPUTS / "plain.csv")[["a", "b", "c"]]
MINUTE, HOUR, DAY = 60, 3600, 86_400
YEAR = 365.2425 * DAY
MONTH = YEAR / 12
WORKING_DAY = DAY * 7 / 5


@dataclass
class Desk:
    """A workspace in which the dataset "mine" is added."""

    root: Path

    def __post_init__(self):
        self.write_entry({"files": [{"path": "other.csv"}]}, name="other")

    def write(self, files):
        """Write each file from its table, its text, its bytes or a function of its path."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(exist_ok=True)
            if isinstance(content, pd.DataFrame):
                content.to_csv(path, index=False)
            elif callable(content):
                content(path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def write_entry(self, source, name="mine"):
        """Make this the only entry of params.yaml, as if by hand."""
        graph = {"method": "deepshap", "density": 0.2}
        entry = {
            "kind": "causaltime",
            "source": source,
            "model": {"mode": "direct", "noise": "shared", "graph": graph, "lags": 3},
            "sample": {"count": 140, "length": 10, "seed": 0},
        }
        release = {"version": "0.1.0", "datasets": [name]}
        params = {"release": release, "runtime": {"device": "cpu"}, "datasets": {name: entry}}
        write_yaml(self.root / "params.yaml", params)

    @property
    def entry(self):
        return read_yaml(self.root / "params.yaml")["datasets"]["mine"]

    def run(self, *arguments):
        result = command(*arguments, folder=self.root)
        assert result.exit_code == 0, result.output
        return result.output

    def error(self, *arguments):
        """Return the message of a command that must fail, and leave params.yaml as it was."""
        before = (self.root / "params.yaml").read_bytes()
        result = command(*arguments, folder=self.root)
        assert result.exit_code != 0, result.output
        assert (self.root / "params.yaml").read_bytes() == before
        return result.output

    def add(self, *arguments):
        return self.run("add", "mine", *arguments)

    def refusal(self, *arguments):
        return self.error("add", "mine", *arguments)

    def follow(self, message):
        """Run the command that a message prints."""
        program, *arguments = shlex.split(printed_command(message))
        assert program == "causalmint"
        return self.run(*arguments)

    def ingest(self):
        source = SeriesSource.model_validate(self.entry["source"])
        return ingest(source, partial(locate, root=self.root))


@dataclass
class Series:
    """What a source should be read as."""

    episodes: pd.DataFrame | list[pd.DataFrame]
    """Each has its oldest row first."""
    step: float | None = None
    start: str | None = None
    """The time of each episode's first step in UTC, if the source has dates."""

    def check(self, real):
        episodes = self.episodes if isinstance(self.episodes, list) else [self.episodes]
        assert real["variable"].values.tolist() == list(episodes[0])
        assert_allclose(real["x"].values, np.array(episodes, dtype=float), rtol=1e-6, strict=True)
        assert real.attrs["step_seconds"] == pytest.approx(self.step)
        # Months differ in length, so a date is only near a whole number of them.
        tolerance = 0.1 if self.start and self.step >= MONTH else 1e-3
        assert_allclose(real["origin"].values, self.origin, rtol=0, atol=tolerance)

    @property
    def origin(self):
        """The first step, counted from 1970."""
        if not self.start:
            return 0
        if self.step == WORKING_DAY:
            return np.busday_count("1970-01-01", self.start)
        return pd.Timestamp(self.start).timestamp() / self.step


def printed_command(message):
    lines = re.findall(r"^  (causalmint .*)$", message, re.MULTILINE)
    assert len(lines) == 1, message
    return lines[0]


def named(table, *names):
    return pd.DataFrame(np.asarray(table), columns=list(names))


def nameless(table, first=1):
    """Return a table under the names that columns without any are given."""
    return named(table, *(f"column_{first + i}" for i in range(table.shape[1])))
