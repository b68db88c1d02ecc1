"""Blicket problems are a type of task whose labels follow from six trials by logic alone."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import xarray as xr
from pydantic import BaseModel

from causalmint.io.parquet import RowGroup, as_pngs, nested_lists, with_image_features
from causalmint.methods.blickets.problems import LABELS, QUERY_TYPES
from causalmint.schema.datacard import Datacard
from causalmint.tasks.base import Approximate, Mechanisms, Report, Shapes, TaskType, sampling_of
from causalmint.tasks.blickets.arrays import (
    DATA_TYPES,
    IMAGE_ARRAYS,
    IMAGE_AXES,
    PROBLEM_ARRAYS,
    PROBLEM_AXES,
    TRAITS,
)
from causalmint.tasks.blickets.certificate import certify_labels
from causalmint.tasks.blickets.documents import (
    BlicketsAssessment,
    LabelCertificate,
    Shortcuts,
    share_of,
)
from causalmint.tasks.blickets.evaluator import BlicketEvaluator

COORDINATES: Shapes = {
    **{axis: ((axis,), "int64") for axis in ("task", *PROBLEM_AXES)},
    **dict.fromkeys(TRAITS, (("object",), "text")),
}


def _measure_shortcuts(store: xr.Dataset) -> Shortcuts | None:
    from causalmint.tasks.blickets.report import measure_shortcuts  # It imports scikit-learn.

    return measure_shortcuts(store)


class BlicketTask(TaskType):
    """A method sees which objects lit a machine in six trials, and must label four queries.

    The certificate is given `Problems`, which draws the tasks again from their seed.
    """

    name = "blickets"
    truth = "label"
    assessment = BlicketsAssessment
    evaluator = BlicketEvaluator
    tags = ("synthetic",)
    page_values: ClassVar[Mapping[str, object]] = {"examples": {}}
    further_measurements: ClassVar[Mapping[str, Callable[[xr.Dataset], BaseModel | None]]] = {
        "shortcuts": _measure_shortcuts
    }
    # A split that rounding decides changes all later trees.
    approximate: ClassVar[Mapping[str, Approximate]] = {"trees": Approximate(0.05, "scikit-learn")}

    def shapes(self, store: xr.Dataset) -> tuple[Shapes, Shapes]:
        """Return the arrays and the labels, with those of images if the store has channels."""
        axes = dict(PROBLEM_ARRAYS)
        labels = dict(COORDINATES)
        if "channel" in store.coords:
            axes |= IMAGE_ARRAYS
            labels |= {axis: ((axis,), "text") for axis in IMAGE_AXES}
        return {name: (axes[name], DATA_TYPES[name]) for name in axes}, labels

    def certify(self, store: xr.Dataset, mechanisms: Mechanisms) -> LabelCertificate:
        """Find every label afresh by enumeration, and draw every problem again."""
        problems = mechanisms(0)  # One object draws all tasks.
        return certify_labels(store, problems, sampling_of(store).seed)

    def counts(self, store: xr.Dataset) -> dict[str, Any]:
        """Count a store of blicket problems."""
        labels = store["label"].values
        types = store["query_type"].values
        return {
            "problems": dict(Counter(store["split"].values.tolist())),
            "labels": {name: share_of(labels == number) for number, name in enumerate(LABELS)},
            "types": {name: share_of(types == name) for name in QUERY_TYPES},
        }

    def part_for_difficulty(self, store: xr.Dataset) -> xr.Dataset:
        """Leave out the images, which no control reads."""
        return store.drop_vars("image", errors="ignore")

    def row_groups(self, data: xr.Dataset, size: int) -> list[RowGroup]:
        """Return a row for each problem."""
        rows = max(size * data.sizes["task"] // data.nbytes, 1)
        firsts = range(0, data.sizes["task"], rows)
        return [partial(_problem_rows, data, slice(first, first + rows)) for first in firsts]

    def report(
        self, store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
    ) -> Report:
        """Measure the shortcuts, and draw a few problems."""
        from causalmint.tasks.blickets.report import report_on_problems  # It imports matplotlib.

        return report_on_problems(store, fields)

    def caption_values(self, store: xr.Dataset, source: xr.Dataset) -> dict[str, object]:
        """Return the split of each problem that is drawn."""
        return {"examples": {task: store["split"].values[task] for task in example_problems(store)}}


def example_problems(store: xr.Dataset) -> list[int]:
    """Return the problems that a report draws: the first, the middle and the last."""
    count = store.sizes["task"]
    return sorted({0, count // 2, count - 1})


def _problem_rows(data: xr.Dataset, tasks: slice) -> pa.Table:
    """Return the rows of some problems. Each repeats the traits of all objects."""
    data = data.isel(task=tasks)
    columns = {name: nested_lists(data[name].values) for name in ("task", *PROBLEM_ARRAYS)}
    for trait in TRAITS:
        columns[trait] = nested_lists(np.tile(data[trait].values, (data.sizes["task"], 1)))
    if "image" in data:
        columns |= {name: as_pngs(data[name].values) for name in ("image", "mask")}
        columns |= {name: nested_lists(data[name].values) for name in ("box", "scene")}
    return with_image_features(pa.table(columns))
