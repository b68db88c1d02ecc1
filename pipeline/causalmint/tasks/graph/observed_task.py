"""Measured systems are a type of task whose graphs people or models have judged."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import xarray as xr

from causalmint.durations import describe_duration
from causalmint.io.parquet import RowGroup, nested_lists, without_sizes
from causalmint.schema.base import Document, Text
from causalmint.schema.datacard import Datacard
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.base import Assessment, Report, Shapes, TaskType
from causalmint.tasks.graph import ragged
from causalmint.tasks.graph.observed_evaluator import ObservedEvaluator
from causalmint.tasks.graph.ragged import ObservedTable, tables_of

MOST_SETS_DRAWN = 6
MOST_TRACES = 9


class SetContents(Document):
    """This is what one named set holds."""

    name: Text
    variables: int
    steps: int
    """The sum of its episodes' lengths."""
    episodes: int
    step_seconds: float | None
    gaps: float
    """The share of its values that are missing."""
    edges: int
    open_pairs: int
    """How many ordered pairs of different variables are not scored."""


class ObservedAssessment(Assessment):
    """This is the assessment of a measured system, which has no certificate."""

    form: Literal["observed"]
    sets: list[SetContents]
    subgraphs: int
    source: list[Text]
    """What was done to the source's values in reading them."""

    @property
    def splits(self) -> list[str]:
        """The splits that hold tasks. All tasks are for testing."""
        return ["test"]


class ObservedTask(TaskType):
    """A method sees real series x(sample, time, variable), and must find graph(cause, effect).

    `causalmint.tasks.graph.ragged` gives the layout of the store.
    """

    name = "observed"
    truth = "graph"
    assessment = ObservedAssessment
    evaluator = ObservedEvaluator
    tags = ("timeseries",)
    is_certified = False
    scores_depend_on_rounding = True

    @property
    def row_template(self) -> str:
        """A row holds an episode and its open pairs, unlike those of other graphs."""
        return "row.observed.md"

    def recognises(self, data: xr.Dataset) -> bool:
        """Say whether a dataset holds measured tables."""
        return ragged.holds_tables(data)

    def shapes(self, store: xr.Dataset) -> tuple[Shapes, Shapes]:
        """Return the arrays and the labels, which are the same in every measured system."""
        return dict(ragged.ARRAYS), dict(ragged.COORDINATES)

    def counts(self, store: xr.Dataset) -> dict[str, Any]:
        """Count what each named set holds, and the subgraphs."""
        tables = tables_of(store)
        sets = [_contents(table) for table in tables if not table.is_subgraph]
        return {"sets": sets, "subgraphs": len(tables) - len(sets)}

    def row_groups(self, data: xr.Dataset, size: int) -> list[RowGroup]:
        """Return a row for each episode of each task, over that task's own variables."""
        groups: list[RowGroup] = []
        labelled = zip(tables_of(data), data["task"].values, data["system"].values, strict=True)
        for table, task, system in labelled:
            count = max(size // max(episode.nbytes for episode in table.episodes), 1)
            numbers = range(len(table.episodes))
            groups += [
                partial(_rows, table, int(task), str(system), numbers[first : first + count])
                for first in numbers[::count]
            ]
        return groups

    def report(
        self, store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
    ) -> Report:
        """Draw the series and the graph of each named set."""
        from causalmint.tasks.graph.observed_report import draw_sets  # It imports matplotlib.

        assessment = ObservedAssessment(**fields, source=source.attrs["warnings"])
        sets = [table for table in tables_of(store) if not table.is_subgraph]
        return Report(assessment, draw_sets(sets[:MOST_SETS_DRAWN], MOST_TRACES))

    def template_values(
        self, assessment: Assessment, store: StoreAttributes, card: Datacard
    ) -> dict[str, object]:
        """Add the table of the named sets, and how much of them is drawn."""
        assert isinstance(assessment, ObservedAssessment)
        return super().template_values(assessment, store, card) | {
            "sets_table": _sets_table(assessment.sets),
            "most_sets": MOST_SETS_DRAWN,
            "most_traces": MOST_TRACES,
        }


def _contents(table: ObservedTable) -> SetContents:
    rows = np.concatenate(table.episodes)
    variables = len(table.variables)
    return SetContents(
        name=table.name,
        variables=variables,
        steps=len(rows),
        episodes=len(table.episodes),
        step_seconds=table.step_seconds,
        gaps=round(float(np.isnan(rows).mean()), 5),
        edges=int(table.graph.sum()),
        open_pairs=int((~table.known).sum()) - variables,
    )


def _sets_table(sets: list[SetContents]) -> list[list[str]]:
    rows = [["Set", "Variables", "Steps", "Episodes", "Step", "Gaps", "Edges", "Open pairs"]]
    for each in sets:
        sizes = [f"{count:,}" for count in (each.variables, each.steps, each.episodes)]
        step = describe_duration(each.step_seconds) if each.step_seconds else "not known"
        gaps = f"{each.gaps:.2%}" if each.gaps else "none"
        rows.append([each.name, *sizes, step, gaps, str(each.edges), str(each.open_pairs)])
    return rows


def _rows(table: ObservedTable, task: int, system: str, numbers: range) -> pa.Table:
    """Return the rows of some of a task's episodes. Each row repeats the task's truth."""
    episodes = [table.episodes[number] for number in numbers]
    offsets = np.cumsum([0, *map(len, episodes)])

    def repeated(value: Any) -> pa.Array:
        return nested_lists(np.broadcast_to(value, (len(numbers), *np.shape(value))))

    columns = {
        "task": repeated(task),
        "name": repeated(table.name),
        "system": repeated(system),
        "is_subgraph": repeated(table.is_subgraph),
        "episode": pa.array(list(numbers)),
        "step": repeated(table.step_seconds or np.nan),
        "x": pa.ListArray.from_arrays(offsets, nested_lists(np.concatenate(episodes))),
        "variable": repeated(table.variables),
        "graph": repeated(table.graph),
        "known": repeated(table.known),
    }
    rows = pa.table(columns)
    return rows.cast(without_sizes(rows.schema))
