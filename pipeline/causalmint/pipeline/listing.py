"""`causalmint list` shows the datasets that can be built, and the methods that can be run.

It works outside a workspace and in the light install, and reads no data.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from causalmint.errors import CausalmintError
from causalmint.evaluation.method import registered_methods
from causalmint.io.documents import read_yaml
from causalmint.io.pages import aligned
from causalmint.pipeline import catalogue
from causalmint.pipeline.records import CONTRACTS, has_run
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.params import DatasetParams
from causalmint.schema.sources import files_in
from causalmint.tasks.registry import TASK_TYPES


@dataclass(frozen=True)
class DatasetRow:
    """This says what a dataset is, and what building it needs."""

    name: str
    kind: str
    title: str | None
    """It is None for a dataset without a valid datacard."""
    download: bool
    """Whether its source is downloaded."""
    extras: dict[str, bool]
    """Whether each extra of causalmint that it needs is installed."""
    own: bool = False
    """Whether the workspace has an entry for it."""
    listed: bool = False
    """Whether it is in the workspace's `release.datasets`."""
    built: bool = False
    """Whether all its stages have run with the parameters and the datacard that it has now."""

    def cells(self) -> list[str]:
        """Return its name, kind, title, needs and state, as text."""
        needs = ["a download"] if self.download else []
        for extra, is_installed in self.extras.items():
            needs.append(f"the extra {extra}" if is_installed else f"the extra {extra} (missing)")
        states = [state for state in ("own", "listed", "built") if getattr(self, state)]
        return [self.name, self.kind, self.title or "", ", ".join(needs), ", ".join(states)]


@dataclass(frozen=True)
class MethodRow:
    """This says what a method is for, and whether it can run."""

    name: str
    role: Literal["baseline", "control", "entry point"]
    task_types: list[str]
    """It is empty for another package's method, whose entry point does not say."""
    missing: str | None = None
    """What must be installed before it can run."""


@dataclass(frozen=True)
class Listing:
    """A listing holds the datasets and the methods."""

    datasets: list[DatasetRow]
    methods: list[MethodRow]
    in_workspace: bool

    def as_json(self) -> dict[str, Any]:
        """Return the listing as plain data."""
        return asdict(self)

    def lines(self) -> list[str]:
        """Return a table of the datasets, and one of the methods for each type of task."""
        header = ["Dataset", "Kind", "Title", "Needs", "Here" if self.in_workspace else ""]
        lines = aligned([header, *(row.cells() for row in self.datasets)])
        tables: dict[str, list[list[str]]] = {}
        for method in self.methods:
            title = "Methods from other packages"
            if method.task_types:
                *others, last = method.task_types
                types = f"{', '.join(others)} and {last}" if others else last
                title = f"Methods for {types}"
            tables.setdefault(title, []).append([method.name, method.role, method.missing or ""])
        for title, rows in tables.items():
            lines += ["", title, *(f"  {line}" for line in aligned(rows))]
        return lines


def make_listing(folder: Path) -> Listing:
    """List the catalogue and the methods, and the datasets of `folder` if it is a workspace."""
    rules = read_yaml(catalogue.FOLDER / "extras.yaml")
    workspace = Workspace(folder)
    in_workspace = workspace.params_path.is_file() and (folder / "dvc.yaml").is_file()
    if in_workspace:
        names = dict.fromkeys([*workspace.params.datasets, *catalogue.names()])
        datasets = [_row_in_workspace(workspace, name, rules) for name in names]
    else:
        datasets = []
        for name in catalogue.names():
            title = read_yaml(catalogue.datacard_path(name))["title"]
            datasets.append(_dataset_row(name, catalogue.dataset(name), title, rules))
    return Listing(datasets, list(_method_rows()), in_workspace)


def _row_in_workspace(workspace: Workspace, name: str, rules: list[Any]) -> DatasetRow:
    title = None
    with suppress(CausalmintError):  # A build says what is wrong with the datacard.
        title = workspace.datacard(name).title
    return replace(
        _dataset_row(name, workspace.dataset(name), title, rules),
        own=name in workspace.own_entries,
        listed=name in workspace.params.release.datasets,
        built=all(has_run(workspace, stage, name) for stage in CONTRACTS),
    )


def _dataset_row(
    name: str, params: DatasetParams, title: str | None, rules: list[Any]
) -> DatasetRow:
    """Describe a dataset. `rules` are those of the catalogue's extras.yaml."""
    extras = {}
    for rule in rules:
        value = getattr(getattr(params, rule["block"]), rule["key"], None)
        if params.kind == rule["kind"] and value in rule["values"]:
            extras[rule["extra"]] = find_spec(rule["package"]) is not None
    download = any(file.url for file in files_in(params.source))
    return DatasetRow(name, params.kind, title, download, extras)


def _method_rows() -> Iterator[MethodRow]:
    """Yield every method once. Types of task that share their baselines are listed together."""
    by_baselines: dict[tuple[str, ...], list[str]] = {}
    for name, task_type in TASK_TYPES.items():
        by_baselines.setdefault(tuple(task_type.evaluator.methods), []).append(name)
    for types in by_baselines.values():
        evaluators = {each: TASK_TYPES[each].evaluator for each in types}
        first, *_ = evaluators.values()
        for name, method in first.methods.items():
            yield MethodRow(name, "baseline", types, method.missing("It"))
        controls = [name for evaluator in evaluators.values() for name in evaluator.shortcuts]
        for name in dict.fromkeys(controls):
            having = [each for each in types if name in evaluators[each].shortcuts]
            yield MethodRow(name, "control", having)
    for name in registered_methods():
        yield MethodRow(name, "entry point", [])
