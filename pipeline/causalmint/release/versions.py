"""The numbers of versions follow semantic versioning.

After a patch step every dataset has the same values, a minor step adds datasets, and a major step
changes or removes some.
"""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum

from causalmint.schema.base import VERSION_PATTERN
from causalmint.schema.release import DatasetEntry

Datasets = Mapping[str, DatasetEntry]


class Step(IntEnum):
    """A step says which part of a version's number goes up."""

    none = 0
    patch = 1
    minor = 2
    major = 3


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
    """Return the smallest step that the content digests allow, and the reason for it."""
    breaks = []
    for name in old:
        if name not in new:
            breaks.append(f"{name} was removed")
        elif old[name] != new[name]:
            breaks.append(f"{name} has other values or splits")
    additions = [f"{name} was added" for name in new if name not in old]
    if breaks:
        return Step.major, "; ".join(breaks + additions)
    if additions:
        return Step.minor, "; ".join(additions)
    return Step.patch, "every dataset has the same values"
