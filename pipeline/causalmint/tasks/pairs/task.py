"""Cause-effect pairs are a type of task whose directions people have judged."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import xarray as xr

from causalmint.io.parquet import RowGroup, nested_lists
from causalmint.schema.datacard import Datacard
from causalmint.tasks.base import Assessment, Report, Shapes, TaskType
from causalmint.tasks.pairs.evaluator import PairEvaluator

MOST_PANELS = 108
"""A report draws at most so many pairs."""
ARRAYS: Shapes = {
    "x": (("observation", "variable"), "float64"),
    "length": (("task",), "int64"),
    "weight": (("task",), "float64"),
    "direction": (("task",), "int64"),
}
COORDINATES: Shapes = {"task": (("task",), "int64"), "variable": (("variable",), "text")}


class PairsAssessment(Assessment):
    """This is the assessment of cause-effect pairs, which have no certificate."""

    form: Literal["pairs"]
    pairs: int
    observations: int
    """The number of observations in all pairs together."""
    shortest: int
    longest: int
    weight: float
    """The sum of the pairs' weights."""
    first_is_cause: int
    """The number of pairs whose first column is the cause."""

    @property
    def splits(self) -> list[str]:
        """The splits that hold pairs. All pairs are for testing."""
        return ["test"]


class PairTask(TaskType):
    """A method sees one pair x(observation, 2), and must say which column causes the other.

    The pairs differ in length, so a store holds them end to end along `observation`.
    """

    name = "pairs"
    truth = "direction"
    assessment = PairsAssessment
    evaluator = PairEvaluator
    page_values: ClassVar[Mapping[str, object]] = {"most_panels": MOST_PANELS}
    is_certified = False

    def shapes(self, store: xr.Dataset) -> tuple[Shapes, Shapes]:
        """Return the arrays and the labels, which are the same in every store of pairs."""
        return dict(ARRAYS), dict(COORDINATES)

    def counts(self, store: xr.Dataset) -> dict[str, Any]:
        """Count a store of cause-effect pairs."""
        return {
            "pairs": store.sizes["task"],
            "observations": store.sizes["observation"],
            "shortest": int(store["length"].min()),
            "longest": int(store["length"].max()),
            "weight": round(float(store["weight"].sum()), 4),
            "first_is_cause": int((store["direction"] > 0).sum()),
        }

    def select_split(self, data: xr.Dataset, split: str) -> xr.Dataset:
        """Return the pairs of one split, with their observations."""
        is_chosen = data["split"].values == split
        observations = np.flatnonzero(is_chosen.repeat(data["length"].values))
        return data.isel(task=np.flatnonzero(is_chosen), observation=observations)

    def row_groups(self, data: xr.Dataset, size: int) -> list[RowGroup]:
        """Return a row for each pair."""
        offsets = np.r_[0, data["length"].values.cumsum()]
        x = pa.ListArray.from_arrays(offsets, nested_lists(data["x"].values))
        labels = {name: data[name].values for name in ("weight", "direction")}
        table = pa.table({"task": data["task"].values, "x": x, **labels})
        rows = max(size * len(table) // table.nbytes, 1)
        return [partial(table.slice, first, rows) for first in range(0, len(table), rows)]

    def report(
        self, store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
    ) -> Report:
        """Draw the pairs, and the accuracy of the controls."""
        from causalmint.tasks.pairs.report import report_on_pairs  # It imports matplotlib.

        return report_on_pairs(store, PairsAssessment(**fields))
