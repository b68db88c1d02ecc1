"""Two types of task ask for a graph: realistic series, and dynamical systems.

They hold the same arrays, and are split and scored alike. They differ in what the certificate
intervenes on, which is a transition function or the right-hand sides of equations, and in their
reports.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr

from causalmint.io.parquet import RowGroup
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import SPLITS
from causalmint.schema.stores import Sampling, StoreAttributes, TimeSteps
from causalmint.tables.episodes import minimum_group_size
from causalmint.tasks.base import Assessment, Mechanisms, Report, Shapes, TaskType
from causalmint.tasks.graph import rows
from causalmint.tasks.graph.certificate import certify_equations, certify_series, certify_tasks
from causalmint.tasks.graph.documents import (
    MEASURES,
    Certificate,
    Contents,
    SeriesAssessment,
    SystemsAssessment,
)
from causalmint.tasks.graph.evaluator import GraphEvaluator
from causalmint.tasks.graph.ragged import holds_tables

# A report reads no more of each task of series, so that memory does not grow with the samples.
MOST_SAMPLES = 512
MOST_VALUES = 4_000_000

MOST_PANELS = 12
"""A figure in a report on series shows at most so many variables."""
BY_STEP = ("task", "sample", "time", "variable")
BY_SAMPLE = ("task", "sample")
BY_EDGE = ("task", "cause", "effect")

ARRAYS: Shapes = {
    "x": (BY_STEP, "float32"),
    "warmup": (("task", "sample", "before", "variable"), "float32"),
    "graph": (BY_EDGE, "bool"),
    "lagged_graph": (("task", "lag", "cause", "effect"), "bool"),
    "confounded": (BY_EDGE, "bool"),
    "strength": (BY_EDGE, "float32"),
}
COORDINATES: Shapes = {
    **{axis: ((axis,), "int64") for axis in ("task", "sample", "time", "before", "lag")},
    **{axis: ((axis,), "text") for axis in ("variable", "cause", "effect")},
    "role": (("variable",), "text"),
}
REGIMES: Shapes = {
    "active_regime": (("task", "time"), "int64"),
    "regime_graph": (("task", "regime", "cause", "effect"), "bool"),
    "regime_lagged_graph": (("task", "regime", "lag", "cause", "effect"), "bool"),
}
COUNTERFACTUALS: Shapes = {
    "counterfactual": (BY_STEP, "float32"),
    "counterfactual_target": (BY_SAMPLE, "text"),
    "counterfactual_value": (BY_SAMPLE, "float32"),
    "counterfactual_step": (BY_SAMPLE, "int64"),
}


class GraphTask(TaskType):
    """A method sees samples x(sample, time, variable), and must find graph(cause, effect)."""

    truth = "graph"
    evaluator = GraphEvaluator
    tags = ("timeseries", "synthetic")
    scores_depend_on_rounding = True
    has_hidden_variables = True

    def recognises(self, data: xr.Dataset) -> bool:
        """Say whether a dataset holds a graph, other than that of a measured system."""
        return self.truth in data and not holds_tables(data)

    def shapes(self, store: xr.Dataset) -> tuple[Shapes, Shapes]:
        """Return the arrays, with the optional ones that the store announces, and the labels."""
        arrays = dict(ARRAYS)
        sampling = Sampling.model_validate(store.attrs["sampling"])
        if sampling.measured:
            arrays["measured"] = ARRAYS["x"]
        if sampling.twins:
            arrays |= COUNTERFACTUALS
        if "regime" in store.coords:
            arrays |= REGIMES
        if "hidden_driver" in store.coords:
            arrays["direct_graph"] = ARRAYS["graph"]
        return arrays, dict(COORDINATES)

    def under_first_protocol(self, store: xr.Dataset) -> tuple[xr.Dataset, dict[str, object]]:
        """Return the data and the setting of the first protocol.

        It scored only test tasks, on `x`, and gave the reference the true number of lags. It took
        a path through a hidden variable for a non-edge.
        """
        data = store.drop_vars(["measured", "system", "direct_graph"], errors="ignore")
        data["graph"] = store.get("direct_graph", store["graph"]).variable
        return data, {"lags": store.sizes["lag"] - 1}

    def row_groups(self, data: xr.Dataset, size: int) -> list[RowGroup]:
        """Return a row for each sample."""
        return rows.row_groups(data, size)


class SeriesTask(GraphTask):
    """The series come from a transition function, which is a `Mechanism`."""

    name = "series"
    assessment = SeriesAssessment
    page_values: ClassVar[Mapping[str, object]] = {
        "measures": MEASURES,
        "most_panels": MOST_PANELS,
        "group_size": 1,
    }

    def certify(self, store: xr.Dataset, mechanisms: Mechanisms) -> Certificate:
        """Intervene on each task's transition function, and replay every step."""
        return certify_tasks(certify_series, store, mechanisms)

    def counts(self, store: xr.Dataset) -> dict[str, Any]:
        """Count a store of series. Every task has as many edges as the first."""
        names = store["variable"].values
        roles = store["role"].values
        is_observed = roles == "observed"
        graph = store["graph"].isel(task=0, cause=is_observed, effect=is_observed).values
        contents = Contents(
            tasks=store.sizes["task"],
            samples=_samples_by_split(store),
            steps=store.sizes["time"],
            lags=store.sizes["before"],
            variables={role: names[roles == role].tolist() for role in roles.tolist()},
            edges=int(graph.sum() - graph.trace()),
            possible_edges=graph.size - len(graph),
        )
        return {"contents": contents}

    def part_for_difficulty(self, store: xr.Dataset) -> xr.Dataset:
        """Return the first samples of each task."""
        return store.isel(sample=slice(samples_read(store)))

    def report(
        self, store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
    ) -> Report:
        """Compare the series with their source, for realism and for what they disclose."""
        from causalmint.tasks.graph.series_report import report_on_series  # It imports torch.

        return report_on_series(store, fields, source, card)

    def caption_values(self, store: xr.Dataset, source: xr.Dataset) -> dict[str, object]:
        """Return the fewest subjects that a real point of a figure rests on."""
        return {"group_size": minimum_group_size(source)}


class SystemsTask(GraphTask):
    """The series come from differential or difference equations, which are `Equations`."""

    name = "systems"
    assessment = SystemsAssessment

    def shapes(self, store: xr.Dataset) -> tuple[Shapes, Shapes]:
        """Return those of any graph task, and how often each sample was drawn again."""
        arrays, labels = super().shapes(store)
        arrays["redrawn"] = (BY_SAMPLE, "int64")
        return arrays, labels

    def certify(self, store: xr.Dataset, mechanisms: Mechanisms) -> Certificate:
        """Intervene on each task's right-hand sides, and replay every step."""
        return certify_tasks(certify_equations, store, mechanisms)

    def counts(self, store: xr.Dataset) -> dict[str, Any]:
        """Count a store of dynamical systems."""
        off_diagonal = ~np.eye(store.sizes["variable"], dtype=bool)
        density = store["graph"].values[:, off_diagonal].mean()
        redrawn: Counter[str] = Counter()
        for task, count in enumerate(store["redrawn"].values.sum(axis=1).tolist()):
            if count:
                redrawn[title_of(store.isel(task=task))] += count
        return {
            "tasks": store.sizes["task"],
            "samples": _samples_by_split(store),
            "steps": store.sizes["time"],
            "variables": store.sizes["variable"],
            "nodes": len(set(store["node"].values)),
            "density": round(float(density), 4),
            "redrawn": dict(redrawn.most_common()),
        }

    def report(
        self, store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
    ) -> Report:
        """Draw the attractors, series and graphs of a few tasks."""
        from causalmint.tasks.graph import systems_report  # It imports matplotlib.

        return systems_report.report_on_systems(store, fields)

    def template_values(
        self, assessment: Assessment, store: StoreAttributes, card: Datacard
    ) -> dict[str, object]:
        """Add the sampling step, where one number holds for all tasks and variables."""
        values = super().template_values(assessment, store, card)
        return values | {"common_time_step": _common_time_step(store.time_steps)}


def samples_read(store: xr.Dataset) -> int:
    """Return how many samples of each task of series are read for fidelity and difficulty."""
    observed = int((store["role"].values == "observed").sum())
    values_per_sample = store.sizes["time"] * observed
    return min(max(MOST_VALUES // values_per_sample, 1), MOST_SAMPLES)


def title_of(task: xr.Dataset) -> str:
    """Name a task of a dynamical system by its main settings."""
    title = str(task["system"].item())
    if "forcing" in task.coords:
        title += f" (forcing {float(task['forcing']):g})"
    if "noise" in task.coords:
        title += f" at noise {float(task['noise']):g}"
    if "independent" in task.coords and task["independent"]:
        title += ", in two copies"
    if "decoupled" in task.coords:
        title += f" without {task['decoupled'].item()}"
    return title


def _common_time_step(time_steps: TimeSteps | None) -> float | None:
    distinct = set(np.hstack(time_steps).tolist()) if time_steps else set()
    return distinct.pop() if len(distinct) == 1 else None


def _samples_by_split(store: xr.Dataset) -> dict[str, int]:
    """Count the samples of all tasks in each split, whether tasks or samples carry its labels."""
    labels = Counter(store["split"].values.tolist())
    samples_per_label = store.sizes["task"] * store.sizes["sample"] // store["split"].size
    return {split: labels[split] * samples_per_label for split in SPLITS if labels[split]}
