"""Version steps: a patch reads the same values, a minor version adds, a major one changes."""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum

from causalmint.schema.base import VERSION_PATTERN
from causalmint.schema.release import DatasetEntry

Datasets = Mapping[str, DatasetEntry]


class Step(IntEnum):
    none = 0
    patch = 1
    minor = 2
    major = 3


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def versions_in(tags: Iterable[str]) -> list[str]:
    """From those of the form vVERSION, oldest first."""
    return sorted(
        {tag[1:] for tag in tags if re.fullmatch(f"v{VERSION_PATTERN}", tag)}, key=numbers
    )


def step_between(old: str, new: str) -> Step:
    """`none` unless `new` is the later version."""
    if numbers(new) <= numbers(old):
        return Step.none
    first = next(i for i in range(3) if numbers(old)[i] != numbers(new)[i])
    return Step(Step.major - first)


def next_version(version: str, step: Step) -> str:
    parts, place = numbers(version), Step.major - step
    return ".".join(map(str, [*parts[:place], parts[place] + 1, 0, 0][:3]))


def needed_step(old: Datasets, new: Datasets) -> tuple[Step, str]:
    """The smallest step that the content digests allow, and why."""
    breaks = [
        f"{name} has other values or splits" if name in new else f"{name} was removed"
        for name in old
        if old[name] != new.get(name)
    ]
    additions = [f"{name} was added" for name in new if name not in old]
    step = Step.major if breaks else Step.minor if additions else Step.patch
    return step, "; ".join(breaks + additions) or "every dataset has the same values"
