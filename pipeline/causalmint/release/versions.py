"""The numbers of versions follow semantic versioning.

After a patch step every dataset has the same values. A minor step adds datasets, arrays or
published conditions. A major step changes or removes some, as a minor one may before 1.0.0.
"""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from causalmint.schema.base import VERSION_PATTERN, version_key
from causalmint.schema.conditions import Observation
from causalmint.schema.release import DatasetEntry, History, VersionChanges

CHANGES_SCORES = ("direct_graph", "induced_graph", "known", "measured")
"""Where a store has one of these arrays, methods are given other data or have another truth."""

Datasets = Mapping[str, DatasetEntry]


class Step(IntEnum):
    """A step says which part of a version's number goes up."""

    none = 0
    patch = 1
    minor = 2
    major = 3


class Change(NamedTuple):
    """This says what became of a dataset or a part of one, and which step that needs."""

    step: Step
    what: str


def versions_in(tags: Iterable[str]) -> list[str]:
    """Return the versions of the tags that have the form vVERSION, oldest first."""
    versions = {tag.removeprefix("v") for tag in tags if re.fullmatch(f"v{VERSION_PATTERN}", tag)}
    return sorted(versions, key=version_key)


def step_between(old: str, new: str) -> Step:
    """Return the step from one version to another, which is `none` unless `new` is the later."""
    steps = (Step.major, Step.minor, Step.patch)
    for step, before, after in zip(steps, version_key(old), version_key(new), strict=True):
        if before != after:
            return step if after > before else Step.none
    return Step.none


def next_version(version: str, step: Step) -> str:
    """Return the first version that is a major, minor or patch step after this one."""
    major, minor, patch = version_key(version)
    if step == Step.major:
        return f"{major + 1}.0.0"
    if step == Step.minor:
        return f"{major}.{minor + 1}.0"
    return f"{major}.{minor}.{patch + 1}"


def changes_between(since: str, old: Datasets, version: str, new: Datasets) -> VersionChanges:
    """Return what was broken and what was added, from the datasets' entries in two versions."""
    changes = [Change(Step.minor, f"{name} was added") for name in new if name not in old]
    for name in old:
        if name not in new:
            changes.append(Change(Step.major, f"{name} was removed"))
        elif not _keeps_its_arrays(old[name], new[name]):
            changes.append(Change(Step.major, f"{name} has other values or splits"))
        else:
            within = _added_arrays(old[name], new[name]) + condition_changes(old[name], new[name])
            changes += [Change(step, f"in {name}, {what}") for step, what in within]
    return VersionChanges(
        version=version,
        since=since,
        breaking=[what for step, what in changes if step == Step.major],
        added=[what for step, what in changes if step == Step.minor],
    )


def needed_step(changes: VersionChanges) -> tuple[Step, str]:
    """Return the smallest step that these changes allow, and the reason for it."""
    reason = "; ".join(changes.breaking + changes.added)
    major, _, _ = version_key(changes.since)
    if changes.breaking and major > 0:
        return Step.major, reason
    if reason:
        return Step.minor, reason
    return Step.patch, "every dataset has the same values"


def history_of(versions: Mapping[str, Datasets]) -> History | None:
    """Return the changes from each of these versions to the next, unless there is only one."""
    steps = [
        changes_between(since, versions[since], version, versions[version])
        for since, version in pairwise(sorted(versions, key=version_key))
    ]
    return History(versions=steps[::-1]) if steps else None


def has_same_arrays(old: DatasetEntry, new: DatasetEntry) -> bool:
    """Say whether two versions of a dataset have the same kind and content digest."""
    return old.kind == new.kind and old.content_digest == new.content_digest


def condition_changes(old: DatasetEntry, new: DatasetEntry) -> list[Change]:
    """Return the published conditions that were removed, changed or added.

    Conditions are matched as a user finds them, by name and level, so their order does not count.
    """
    before, after = _conditions(old), _conditions(new)
    changes = []
    for label, settings in before.items():
        if label not in after:
            changes.append(Change(Step.major, f"the condition {label} was removed"))
        elif settings != after[label]:
            what = f"the condition {label} was changed from ({settings}) to ({after[label]})"
            changes.append(Change(Step.major, what))
    for label in after:
        if label not in before:
            changes.append(Change(Step.minor, f"the condition {label} was added"))
    return changes


def _keeps_its_arrays(old: DatasetEntry, new: DatasetEntry) -> bool:
    """Say whether every old array is there unchanged. An early entry does not list them."""
    if old.arrays is None or new.arrays is None:
        return has_same_arrays(old, new)
    return old.kind == new.kind and old.arrays.items() <= new.arrays.items()


def _added_arrays(old: DatasetEntry, new: DatasetEntry) -> list[Change]:
    if old.arrays is None or new.arrays is None:
        return []
    changes = []
    for name in sorted(new.arrays.keys() - old.arrays.keys()):
        warning = ", which changes the scores of bench" if name in CHANGES_SCORES else ""
        changes.append(Change(Step.minor, f"the array {name} was added{warning}"))
    return changes


def _conditions(entry: DatasetEntry) -> dict[str, str]:
    """Return the arguments of `observe` that give each published condition, by name and level."""
    if entry.conditions is None:
        return {}
    seed = entry.conditions.seed
    return {
        f"{each.name}={each.level:.15g}": f"{_with_sorted_names(each).arguments}, seed={seed}"
        for each in entry.conditions.settings
    }


def _with_sorted_names(condition: Observation) -> Observation:
    """Sort the names of hidden variables, whose order changes no row."""
    if isinstance(condition.hide, int):
        return condition
    return condition.model_copy(update={"hide": sorted(condition.hide)})
