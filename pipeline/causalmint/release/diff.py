"""What changed between two releases."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import xarray as xr

from causalmint.io.stores import blocks
from causalmint.release.loading import Release
from causalmint.release.recipe import Recipe
from causalmint.release.versions import Step, needed_step, step_between
from causalmint.schema.layout import ASSESSMENT
from causalmint.tasks.registry import read_assessment

CHANGES_SHOWN = 12
GRAPHS = ("graph", "lagged_graph", "direct_graph", "confounded", "direction", "label")


@dataclass(frozen=True)
class Change:
    dataset: str | None
    topic: str
    """datasets, params, datacard, sources, code, graphs, values, figures or files."""
    what: str
    old: Any = None
    new: Any = None

    def __str__(self) -> str:
        if self.old is None and self.new is None:
            return self.what
        return f"{self.what}: {_show(self.old)} -> {_show(self.new)}"


@dataclass(frozen=True)
class Difference:
    old: str
    new: str
    changes: list[Change]
    needed: Step
    reason: str
    taken: Step

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"needed": self.needed.name, "taken": self.taken.name}

    def lines(self) -> list[str]:
        groups: dict[str, list[Change]] = {}
        for change in self.changes:
            groups.setdefault(f"{change.dataset or 'release'}: {change.topic}", []).append(change)
        lines = []
        for title, changes in groups.items():
            lines += [title, *(f"  {change}" for change in changes[:CHANGES_SHOWN])]
            if len(changes) > CHANGES_SHOWN:
                lines.append(f"  and {len(changes) - CHANGES_SHOWN} more, which --json lists")
        if self.needed == Step.none:
            return [f"The releases are the same, version {self.old}. No version step is needed."]
        taken = f"a {self.taken.name} step" if self.taken else "no step up"
        too_small = ", which is too small" if self.taken < self.needed else ""
        return [
            *lines,
            f"This needs a {self.needed.name} version step: {self.reason}.",
            f"{self.old} to {self.new} is {taken}{too_small}.",
        ]


def compare(old: Release, new: Release) -> Difference:
    before, after = old.manifest, new.manifest
    recipes = [Recipe.read(release.checked("recipe")) for release in (old, new)]
    changes = _changed(None, "params", recipes[0].params["release"], recipes[1].params["release"])
    packaging = [{"package": recipe.package.environment()} for recipe in recipes]
    changes += _changed(None, "code", packaging[0], packaging[1])
    for name in before.datasets | after.datasets:
        if name not in before.datasets or name not in after.datasets:
            what = f"{name} was {'added' if name in after.datasets else 'removed'}"
            changes.append(Change(None, "datasets", what))
            continue
        earlier, later = _facts(old, recipes[0], name), _facts(new, recipes[1], name)
        for topic in earlier:
            changes += _changed(name, topic, earlier[topic], later[topic])
        if before.datasets[name] != after.datasets[name]:
            changes += _array_changes(name, old.store(name), new.store(name))
    if not changes:
        changes = [
            Change(None, "files", f"{file} differs")
            for file in sorted(before.files | after.files)
            if before.files.get(file) != after.files.get(file)
        ]
    needed, reason = needed_step(before.datasets, after.datasets)
    taken = step_between(before.version, after.version)
    needed = Step.none if before == after else needed
    return Difference(before.version, after.version, changes, needed, reason, taken)


def _facts(release: Release, recipe: Recipe, name: str) -> dict[str, dict[str, Any]]:
    assessment = read_assessment(release.checked(f"{name}/{ASSESSMENT}"))
    sources: dict[str, str] = {}
    for file in recipe.sources(name):
        label = f"{file.name} ({len(sources) + 1})" if file.name in sources else file.name
        sources[label] = file.sha256
    return {
        "params": recipe.params["datasets"][name],
        "datacard": recipe.datacards[name],
        "sources": sources,
        "code": {stage: record.environment() for stage, record in recipe.records[name].items()},
        "figures": assessment.figures(),
    }


def _changed(dataset: str | None, topic: str, old: Any, new: Any, path: str = "") -> list[Change]:
    if isinstance(old, list) and isinstance(new, list) and any(isinstance(x, dict) for x in old):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [Change(dataset, topic, path[1:], old, new)]
    return [
        change
        for key in old | new
        for change in _changed(dataset, topic, old.get(key), new.get(key), f"{path}.{key}")
    ]


def _array_changes(name: str, old: xr.Dataset, new: xr.Dataset) -> list[Change]:
    """Arrays are compared where their labels meet, so a new order of variables changes no edge."""
    sizes = [{f"length of {axis}": n for axis, n in data.sizes.items()} for data in (old, new)]
    changes = _changed(name, "values", sizes[0], sizes[1])
    names: list[Any] = [
        data["variable"].values.tolist() if "variable" in data else [] for data in (old, new)
    ]
    if names[0] != names[1]:
        changes.append(Change(name, "values", "variables", *names))
    before, after = _edges(old), _edges(new)
    changes += [Change(name, "graphs", f"added {edge}") for edge in sorted(after - before)]
    changes += [Change(name, "graphs", f"removed {edge}") for edge in sorted(before - after)]
    if "length" in old and "length" in new and not old["length"].equals(new["length"]):
        old, new = old.drop_dims("observation"), new.drop_dims("observation")  # rows have no labels
    old, new = xr.align(old, new, join="inner", copy=False)
    for array in map(str, sorted({*old.variables, *new.variables} - {*old.dims}, key=str)):
        if array not in old or array not in new:
            what = f"{array} was {'added' if array in new else 'removed'}"
        elif not (what := _values_changed(old[array], new[array])):
            continue
        changes.append(Change(name, "graphs" if array in GRAPHS else "values", what))
    return changes


def _edges(data: xr.Dataset) -> set[str]:
    if "graph" not in data:
        return set()
    names, several = data["cause"].values, data.sizes["task"] > 1
    return {
        f'"{names[cause]}" -> "{names[effect]}"{f" in task {task}" * several}'
        for task, cause, effect in np.argwhere(data["graph"].values)
    }


def _values_changed(old: xr.DataArray, new: xr.DataArray) -> str:
    count, largest = 0, 0.0
    for one, other in zip(blocks(old.variable), blocks(new.variable), strict=True):
        before, after = one.values, other.values
        both_gaps = (before != before) & (after != after)
        count += int(((before != after) & ~both_gaps).sum())
        if before.dtype.kind == "f":
            largest = max(largest, float(np.nanmax(np.abs(before - after), initial=0)))
    size = f", by at most {largest:.3g}" if largest else ""
    return f"{old.name}: {count:,} of {old.size:,} values differ{size}" if count else ""


def _show(value: Any) -> str:
    text = "none" if value is None else str(value)
    is_digest = len(text) == 64 and text.isalnum()
    return text[:12] if is_digest else text if len(text) <= 100 else f"{text[:99]}…"
