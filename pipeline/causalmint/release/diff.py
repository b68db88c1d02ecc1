"""`causalmint diff` says what changed between two releases, and which version step it needs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import xarray as xr

from causalmint.io.stores import blocks
from causalmint.release.loading import Release
from causalmint.release.recipe import Recipe
from causalmint.release.versions import (
    Step,
    changes_between,
    condition_changes,
    has_same_arrays,
    needed_step,
    step_between,
)
from causalmint.schema.layout import ASSESSMENT
from causalmint.tasks.registry import read_assessment

CHANGES_SHOWN = 12
LONGEST_VALUE_SHOWN = 100
TRUTH_ARRAYS = (
    *("graph", "lagged_graph", "direct_graph", "confounded", "direction", "label"),
    *("regime_graph", "regime_lagged_graph", "known", "in_task"),
)


@dataclass(frozen=True)
class Change:
    """This is one thing that changed, in a dataset or else in the release as a whole."""

    dataset: str | None
    topic: str
    """datasets, params, datacard, sources, code, conditions, graphs, values, figures or files."""
    what: str
    old: Any = None
    new: Any = None

    def __str__(self) -> str:
        if self.old is None and self.new is None:
            return self.what
        return f"{self.what}: {_show(self.old)} -> {_show(self.new)}"


@dataclass(frozen=True)
class Difference:
    """These are all the changes from version `old` to version `new`."""

    old: str
    new: str
    changes: list[Change]
    needed: Step
    """The smallest step that the changes allow, for the `reason` given."""
    reason: str
    taken: Step

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | {"needed": self.needed.name, "taken": self.taken.name}

    def lines(self) -> list[str]:
        """Return what is printed for people, grouped by dataset and topic."""
        if self.needed == Step.none:
            return [f"The releases are the same, version {self.old}. No version step is needed."]
        groups: dict[str, list[Change]] = {}
        for change in self.changes:
            title = f"{change.dataset or 'release'}: {change.topic}"
            groups.setdefault(title, []).append(change)
        lines = []
        for title, changes in groups.items():
            lines.append(title)
            lines += [f"  {change}" for change in changes[:CHANGES_SHOWN]]
            if len(changes) > CHANGES_SHOWN:
                lines.append(f"  and {len(changes) - CHANGES_SHOWN} more, which --json lists")
        taken = f"a {self.taken.name} step" if self.taken else "no step up"
        too_small = ", which is too small" if self.taken < self.needed else ""
        return [
            *lines,
            f"This needs a {self.needed.name} version step: {self.reason}.",
            f"{self.old} to {self.new} is {taken}{too_small}.",
        ]


def compare(old: Release, new: Release) -> Difference:
    """Compare two releases. A dataset's arrays are read only if its content digest differs."""
    before, after = old.manifest, new.manifest
    old_recipe = Recipe.read(old.checked("recipe"))
    new_recipe = Recipe.read(new.checked("recipe"))
    changes = _changes_by_topic(None, _release_topics(old_recipe), _release_topics(new_recipe))
    for name in before.datasets | after.datasets:
        if name not in before.datasets:
            changes.append(Change(None, "datasets", f"{name} was added"))
        elif name not in after.datasets:
            changes.append(Change(None, "datasets", f"{name} was removed"))
        else:
            earlier = _dataset_topics(old, old_recipe, name)
            later = _dataset_topics(new, new_recipe, name)
            changes += _changes_by_topic(name, earlier, later)
            entries = before.datasets[name], after.datasets[name]
            changes += [
                Change(name, "conditions", each.what) for each in condition_changes(*entries)
            ]
            if not has_same_arrays(*entries):
                changes += _store_changes(name, old.store(name), new.store(name))
    if not changes:
        changes = [
            Change(None, "files", f"{file} differs")
            for file in sorted(before.files | after.files)
            if before.files.get(file) != after.files.get(file)
        ]
    needed, reason = needed_step(
        changes_between(before.version, before.datasets, after.version, after.datasets)
    )
    taken = step_between(before.version, after.version)
    if before == after:
        needed = Step.none
    return Difference(before.version, after.version, changes, needed, reason, taken)


def _release_topics(recipe: Recipe) -> dict[str, Any]:
    return {"params": recipe.params["release"], "code": {"package": recipe.package.environment()}}


def _dataset_topics(release: Release, recipe: Recipe, name: str) -> dict[str, Any]:
    assessment = read_assessment(release.checked(f"{name}/{ASSESSMENT}"))
    sources: dict[str, str] = {}
    for file in recipe.sources(name):
        label = file.name
        if label in sources:
            label += f" ({len(sources) + 1})"
        sources[label] = file.sha256
    return {
        "params": recipe.params["datasets"][name],
        "datacard": recipe.datacards[name],
        "sources": sources,
        "code": {stage: record.environment() for stage, record in recipe.records[name].items()},
        "figures": assessment.figures(),
    }


def _changes_by_topic(
    dataset: str | None, old: dict[str, Any], new: dict[str, Any]
) -> list[Change]:
    changes = []
    for topic in old:
        for path, before, after in _changed_leaves(old[topic], new[topic]):
            changes.append(Change(dataset, topic, ".".join(path), before, after))
    return changes


def _changed_leaves(
    old: Any, new: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Yield the path and both values wherever two documents differ. A plain list is one value."""
    are_lists = isinstance(old, list) and isinstance(new, list)
    if are_lists and any(isinstance(item, dict) for item in old):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changed_leaves(old.get(key), new.get(key), (*path, str(key)))
    elif old != new:
        yield path, old, new


def _store_changes(name: str, old: xr.Dataset, new: xr.Dataset) -> list[Change]:
    """Compare arrays where their labels meet, so that a new order of variables changes no edge."""
    changes = _changes_by_topic(name, {"values": _layout(old)}, {"values": _layout(new)})
    before, after = _edges(old), _edges(new)
    changes += [Change(name, "graphs", f"added {edge}") for edge in sorted(after - before)]
    changes += [Change(name, "graphs", f"removed {edge}") for edge in sorted(before - after)]
    if "length" in old and "length" in new and not old["length"].equals(new["length"]):
        # Observations and episodes have no labels to be aligned by.
        unlabelled = ["observation", "episode"]
        old, new = (each.drop_dims(unlabelled, errors="ignore") for each in (old, new))
        if "length" not in old:
            changes.append(Change(name, "values", "the episodes differ, so x was not compared"))
    old, new = xr.align(old, new, join="inner", copy=False)
    arrays = {*old.variables, *new.variables} - {*old.dims}
    for array in sorted(map(str, arrays)):
        if array not in old:
            what = f"{array} was added"
        elif array not in new:
            what = f"{array} was removed"
        else:
            what = _describe_changed_values(old[array], new[array])
        if what:
            changes.append(Change(name, "graphs" if array in TRUTH_ARRAYS else "values", what))
    return changes


def _layout(data: xr.Dataset) -> dict[str, Any]:
    lengths = {f"length of {axis}": length for axis, length in data.sizes.items()}
    variables = data["variable"].values.tolist() if "variable" in data else []
    return {**lengths, "variables": variables}


def _edges(data: xr.Dataset) -> set[str]:
    if "graph" not in data:
        return set()
    names = data["cause"].values
    edges = set()
    for task, cause, effect in np.argwhere(data["graph"].values):
        where = f" in task {task}" if data.sizes["task"] > 1 else ""
        edges.add(f'"{names[cause]}" -> "{names[effect]}"{where}')
    return edges


def _describe_changed_values(old: xr.DataArray, new: xr.DataArray) -> str:
    """Say how many values differ and by how much, or return "" if none does."""
    count = 0
    largest = 0.0
    for one, other in zip(blocks(old.variable), blocks(new.variable), strict=True):
        before, after = one.values, other.values
        both_nan = (before != before) & (after != after)  # np.isnan refuses text.
        count += int(np.count_nonzero((before != after) & ~both_nan))
        if before.dtype.kind == "f":
            distances = np.abs(before - after)
            largest = max(largest, float(np.nanmax(distances, initial=0)))
    size = f", by at most {largest:.3g}" if largest else ""
    return f"{old.name}: {count:,} of {old.size:,} values differ{size}" if count else ""


def _show(value: Any) -> str:
    text = "none" if value is None else str(value)
    is_digest = len(text) == 64 and text.isalnum()
    if is_digest:
        return text[:12]
    if len(text) > LONGEST_VALUE_SHOWN:
        return f"{text[: LONGEST_VALUE_SHOWN - 1]}…"
    return text
