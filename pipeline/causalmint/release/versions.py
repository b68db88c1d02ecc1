"""The numbers of versions follow semantic versioning.

After a patch step every dataset has the same values, a minor step adds datasets or published
conditions, and a major step changes or removes some.
"""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from causalmint.schema.base import VERSION_PATTERN
from causalmint.schema.conditions import Observation
from causalmint.schema.release import DatasetEntry

Datasets = Mapping[str, DatasetEntry]


class Step(IntEnum):
    """A step says which part of a version's number goes up."""

    none = 0
    patch = 1
    minor = 2
    major = 3


class ConditionChange(NamedTuple):
    """This says what became of one published condition, and which step that needs."""

    step: Step
    what: str


def version_key(version: str) -> list[int]:
    """Return the major, minor and patch numbers, by which versions are ordered."""
    return [int(part) for part in version.split(".")]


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


def needed_step(old: Datasets, new: Datasets) -> tuple[Step, str]:
    """Return the smallest step that the datasets' entries allow, and the reason for it."""
    breaks = []
    additions = [f"{name} was added" for name in new if name not in old]
    for name in old:
        if name not in new:
            breaks.append(f"{name} was removed")
        elif not has_same_arrays(old[name], new[name]):
            breaks.append(f"{name} has other values or splits")
        else:
            for change in condition_changes(old[name], new[name]):
                reasons = breaks if change.step == Step.major else additions
                reasons.append(f"in {name}, {change.what}")
    if breaks:
        return Step.major, "; ".join(breaks + additions)
    if additions:
        return Step.minor, "; ".join(additions)
    return Step.patch, "every dataset has the same values"


def has_same_arrays(old: DatasetEntry, new: DatasetEntry) -> bool:
    """Say whether two versions of a dataset have the same kind and content digest."""
    return old.kind == new.kind and old.content_digest == new.content_digest


def condition_changes(old: DatasetEntry, new: DatasetEntry) -> list[ConditionChange]:
    """Return the published conditions that were removed, changed or added.

    Conditions are matched as a user finds them, by name and level, so their order does not count.
    """
    before, after = _conditions(old), _conditions(new)
    changes = []
    for label, settings in before.items():
        if label not in after:
            changes.append(ConditionChange(Step.major, f"the condition {label} was removed"))
        elif settings != after[label]:
            what = f"the condition {label} was changed from ({settings}) to ({after[label]})"
            changes.append(ConditionChange(Step.major, what))
    for label in after:
        if label not in before:
            changes.append(ConditionChange(Step.minor, f"the condition {label} was added"))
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
