"""The types of task are listed here, and found by name or from a dataset's arrays."""

from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any

import xarray as xr
from pydantic import Field, RootModel

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json
from causalmint.tasks.base import Assessment, TaskType
from causalmint.tasks.blickets.task import BlicketTask
from causalmint.tasks.graph.observed_task import ObservedTask
from causalmint.tasks.graph.task import SeriesTask, SystemsTask
from causalmint.tasks.pairs.task import PairTask

TASK_TYPES: dict[str, TaskType] = {
    task_type.name: task_type
    for task_type in (SeriesTask(), SystemsTask(), ObservedTask(), PairTask(), BlicketTask())
}

_ASSESSMENTS: Any = reduce(or_, (task_type.assessment for task_type in TASK_TYPES.values()))


class AssessmentFile(RootModel[Annotated[_ASSESSMENTS, Field(discriminator="form")]]):
    """A dataset's assessment.json holds the assessment of its type of task."""


def read_assessment(path: Path) -> Assessment:
    """Read and validate an assessment.json of any type of task."""
    assessment: Assessment = read_json(AssessmentFile, path).root
    return assessment


def task_type_of(data: xr.Dataset) -> TaskType:
    """Return a type of task that can split and score a dataset, from the arrays that it holds.

    The dataset's generator is not asked, so a release from a plug-in loads and is scored without
    that plug-in. Types that hold the same arrays are split and scored alike.
    """
    for task_type in TASK_TYPES.values():
        if task_type.recognises(data):
            return task_type
    truths = ", ".join(dict.fromkeys(task_type.truth for task_type in TASK_TYPES.values()))
    raise CausalmintError(
        f"The dataset lacks an array with its truth: one of {truths}.\n"
        "Give it whole or, if a later version made it, upgrade causalmint."
    )
