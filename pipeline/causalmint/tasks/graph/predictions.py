"""`GraphReader` turns a predicted graph, in any of its usual forms, into an answer to score.

The forms are a bare array, a labelled array, a square table, a list of edges, a file, and the
results of tigramite, causal-learn, networkx and lingam. A dict may give them by part, and a list or
a dict by task. An answer is about the observed variables, in the dataset's order. Its parts are:

- `scores` (cause, effect), in which a higher number means a likelier edge. It is always there.
- `graph` (cause, effect), a yes-or-no decision for each pair.
- `lagged` (lag, cause, effect), the scores at each lag from 0, up to the dataset's longest lag or
  the prediction's, whichever is longer.
- `confounded` (cause, effect), the pairs that are said to have a hidden common cause.

What could be read in two ways is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Answer, without_share_used
from causalmint.evaluation.predictions import (
    as_array,
    as_float_array,
    as_lags,
    is_labelled,
    label_order,
    label_positions,
    read_predictions,
)
from causalmint.evaluation.statistics import Floats
from causalmint.tables import limits
from causalmint.tables.graphs import as_square
from causalmint.tasks.graph import edge_lists, tools
from causalmint.tasks.graph.axes import AXES, PAIR, ExpectedShape, notes_on_lags
from causalmint.tasks.graph.links import holds_links
from causalmint.tasks.graph.nodes import NodeMatcher
from causalmint.tasks.graph.tools import Prediction

RANKING_PARTS = ("scores", "lagged", "graph")
"""The first of these that is given ranks the edges."""
PARTS = ("scores", "graph", "lagged", "confounded")


@dataclass(frozen=True)
class GraphReader:
    """This reads predictions for the graphs of one dataset."""

    variables: list[str]
    """The names of all variables."""
    observed: list[int]
    """The positions of the observed ones among them."""
    lags: int
    """The dataset's longest lag."""
    nodes: Sequence[str] = ()
    """The node of each observed variable, where the dataset has nodes."""
    by_node: bool = False
    """Whether nodes are scored, so that predictions may be for nodes."""
    diagonal: bool = False
    """Whether self-edges are scored, and so need a number."""
    trusts_axes: bool = False
    """Whether a method returned the prediction, so that its axes are in the documented order."""

    def read_one(self, output: object, notes: list[str]) -> Answer | None:
        """Read what a method returns for one task. It was written to the documented order."""
        if output is None:
            return None
        reader = replace(self, trusts_axes=True)
        (answer,) = reader.read_all(output, tasks=[0], all_tasks=[0], notes=notes)
        return answer

    def read_all(
        self, output: object, tasks: list[int], all_tasks: list[int], notes: list[str]
    ) -> list[Answer | None]:
        """Return an answer for each of `tasks`, or None where it abstains.

        `output` may cover those tasks alone, or `all_tasks`. Notes on how it was read are added to
        `notes`.
        """
        return self._read(output, None, tasks, all_tasks, notes)

    @cached_property
    def _matcher(self) -> NodeMatcher:
        groups = list(dict.fromkeys(self.nodes))
        return NodeMatcher(
            variables=self.variables,
            observed=[self.variables[position] for position in self.observed],
            groups=groups if len(groups) < len(self.nodes) else [],
            by_group=self.by_node,
        )

    @property
    def _names(self) -> list[str]:
        """All the names that a prediction may use."""
        return [*self.variables, *self._matcher.groups]

    def _read(
        self,
        output: object,
        part: str | None,
        tasks: list[int],
        all_tasks: list[int],
        notes: list[str],
    ) -> list[Answer | None]:
        """Read any form. `part` is the key that it was given under, if it was."""
        if isinstance(output, str | PathLike):
            output = read_predictions(Path(output), sorted(self._names), (), notes)
        output, used = without_share_used(output)
        if used < 1:
            notes.append(f"The method says that it read {100 * used:.3g}% of the data.")
        by_task = split_by_task(output, tasks, all_tasks, notes)
        if by_task is not None:
            return [self._read_task(by_task.get(task), part, task, notes) for task in tasks]
        if not tools.is_tool_result(output):
            if isinstance(output, Mapping):
                return self._read_parts(output, tasks, all_tasks, notes)
            if output is None or (isinstance(output, tuple) and part is None):
                raise _form_error()

        prediction = self._with_named_axes(output, part, tasks, all_tasks, notes)
        scores = self._matched(prediction.scores, tasks, all_tasks)
        parts = {"scores": _over_lags(scores)}
        if prediction.graph is not None:
            parts["graph"] = _over_lags(self._matched(prediction.graph, tasks, all_tasks))
        elif np.isin(scores, [0, 1]).all():
            parts["graph"] = parts["scores"]
        if scores.ndim == len(AXES):
            parts["lagged"] = scores
        return [{name: array[task] for name, array in parts.items()} for task in range(len(tasks))]

    def _read_task(
        self, output: object, part: str | None, task: int, notes: list[str]
    ) -> Answer | None:
        """Read one entry of a list or dict by task, and name the task in an error."""
        if output is None:
            return None
        try:
            (answer,) = self._read(output, part, [task], [task], notes)
        except CausalmintError as error:
            raise CausalmintError(f"Task {task}: {error}") from None
        return answer

    def _read_parts(
        self, output: Mapping[Any, Any], tasks: list[int], all_tasks: list[int], notes: list[str]
    ) -> list[Answer | None]:
        """Read a dict with any of `PARTS`, each of which may have any form."""
        given = {name: value for name, value in output.items() if value is not None}
        if not set(given) & set(RANKING_PARTS) or set(given) - set(PARTS):
            raise _form_error()
        by_part = [self._read(given[name], name, tasks, all_tasks, notes) for name in given]
        return [
            _combined({name: answer for name, answer in zip(given, answers, strict=True) if answer})
            for answers in zip(*by_part, strict=True)
        ]

    def _with_named_axes(
        self,
        output: object,
        part: str | None,
        tasks: list[int],
        all_tasks: list[int],
        notes: list[str],
    ) -> Prediction:
        """Read one array, table or tool's result."""
        if tools.is_tool_result(output):
            return tools.read_tool_result(output, self._names, notes)
        if edge_lists.is_networkx(output):
            return self._from_edges(edge_lists.read_networkx(output, notes), all_tasks, notes)
        if isinstance(output, pd.Series) and output.index.nlevels > 1:
            output = output.to_frame("weight" if output.name == "weight" else "score")
        if isinstance(output, pd.DataFrame):
            table = output.reset_index() if output.index.nlevels > 1 else output
            edges = edge_lists.as_edge_table(table, self.variables)
            if edges is not None:
                if len(all_tasks) > 1 and "task" not in edges:
                    raise CausalmintError(
                        "The dataset has many graphs, so the edges need a column task."
                    )
                notes += edge_lists.notes_on_unlisted_tasks(edges, tasks)
                return self._from_edges(edge_lists.read_edge_table(edges, notes), all_tasks, notes)
            if holds_links(table.to_numpy()):
                return tools.read_link_table(table, self._names, notes)
            array = _from_square_table(table)
        elif isinstance(output, xr.DataArray):
            array = output
        else:
            bare = as_array(output)
            if holds_links(bare):
                notes += tools.notes_on_bare_links(bare)
                return tools.read_links(bare)
            expected = self._expected_shape(tasks, all_tasks)
            values = as_float_array(bare, gaps=True)
            axes = expected.name_axes(values, part == "lagged", self.trusts_axes, notes)
            array = xr.DataArray(bare, dims=axes)

        if not set(PAIR) <= set(array.dims) <= set(AXES):
            raise CausalmintError(
                f"The predictions have the axes {', '.join(map(str, array.dims))}.\n"
                "They should be cause and effect, with task and lag where needed."
            )
        if not array.size:
            raise CausalmintError(f"The predictions are empty: their shape is {array.shape}.")
        tools.refuse_endpoint_codes(array.transpose(..., *PAIR).values, self.trusts_axes, notes)
        if "lag" in set(array.dims) - set(array.coords):
            by_lag = as_float_array(array.transpose(..., "lag", *PAIR).values, gaps=True)
            notes += notes_on_lags(by_lag, self.lags, self.trusts_axes)
        return Prediction(array)

    def _from_edges(
        self, edges: edge_lists.EdgeList, all_tasks: list[int], notes: list[str]
    ) -> Prediction:
        edges = edges.without_lagged_nodes(self._names)
        labels, names = self._matcher.match(edges.nodes, self.trusts_axes, notes)
        return edges.as_prediction(labels, names, all_tasks)

    def _expected_shape(self, tasks: list[int], all_tasks: list[int]) -> ExpectedShape:
        task = "task, " if len(all_tasks) > 1 else ""
        square = f"{len(self.observed)}, {len(self.observed)}"
        advice = f"Give ({task}{square}) with causes in rows, or ({task}lag, {square}) from lag 0"
        sizes = [len(self.observed), len(self.variables)]
        if len(self.variables) > len(self.observed):
            advice += f", or the same for all {len(self.variables)} variables"
        if self._matcher.groups:
            sizes.append(len(self._matcher.groups))
            if self.by_node:
                advice += f", or the same for the {len(self._matcher.groups)} nodes"
        return ExpectedShape(sizes, {len(tasks), len(all_tasks)}, self.lags, f"{advice}.")

    def _matched(self, array: xr.DataArray, tasks: list[int], all_tasks: list[int]) -> Floats:
        """Return (task, cause, effect) or (task, lag, cause, effect), by observed variable."""
        if "task" not in array.dims:
            if len(tasks) > 1:
                raise CausalmintError(
                    f"The predictions are one graph, but {len(tasks)} tasks are scored.\n"
                    "Give a list with one prediction for each task."
                )
            array = array.expand_dims("task")
        array = array.copy(data=as_float_array(array.values, gaps=True))
        array = array.transpose(*AXES, missing_dims="ignore")

        groups = self._matcher.groups
        if "cause" in array.coords:
            is_by_node = self._matcher.are_groups(array["cause"].values.tolist())
        else:
            is_by_node = bool(groups) and array.sizes["cause"] == len(groups)
        if is_by_node and not self.by_node:
            raise CausalmintError("The predictions are for nodes. Score them with --by node.")
        names = groups if is_by_node else self._matcher.observed
        for axis in PAIR:
            array = _select(array, axis, names, groups if is_by_node else self.variables)
        array = _select(array, "task", tasks, all_tasks)

        values = self._finite(array.values, names)
        if is_by_node:
            places = [groups.index(node) for node in self.nodes]
            values = values[..., places, :][..., places]
        if "lag" in array.dims:
            return self._padded(values, as_lags(array["lag"].values.tolist()))
        return values

    def _finite(self, array: Floats, names: list[str]) -> Floats:
        """Refuse NaN and infinities, except on a diagonal that is not scored, which is filled."""
        is_finite = np.isfinite(array)
        scored = ~np.eye(len(names), dtype=bool) | self.diagonal
        gaps = np.argwhere(~is_finite & scored)
        if len(gaps):
            *_, cause, effect = gaps[0]
            raise CausalmintError(
                f'The predictions have no finite number for "{names[cause]}" -> "{names[effect]}".'
                "\nGive every scored entry a number, such as 0 for no finding."
            )
        return np.where(is_finite, array, array[is_finite].min(initial=0))

    def _padded(self, values: Floats, lags: list[int]) -> Floats:
        """Put (task, lag, cause, effect) at its `lags`, and rank the lags that it lacks last."""
        all_lags = range(max([self.lags, *lags]) + 1)
        label_order(lags, [], all_lags, "lag")  # This refuses a lag that is repeated.
        tasks, _, causes, effects = values.shape
        if len(all_lags) > self.lags + 1:
            entries = tasks * len(all_lags) * causes * effects
            limits.require(entries, limits.CELLS, "predictions by lag", "Give shorter lags.")
        padded = np.full((tasks, len(all_lags), causes, effects), values.min(initial=0))
        padded[:, lags] = values
        return padded


def _form_error() -> CausalmintError:
    return CausalmintError(
        "The predictions should be one array, table or result of a known tool, "
        "a dict with any of scores, graph, lagged and perhaps confounded, "
        "or a list with one of these for each task."
    )


def _over_lags(part: Floats) -> Floats:
    """Return (task, cause, effect): each pair's highest value over the lags, if there are any."""
    return np.asarray(part.max(axis=AXES.index("lag"))) if part.ndim == len(AXES) else part


def _combined(readings: dict[str, Answer]) -> Answer | None:
    """Make one task's answer from what was read under each of `PARTS` that is given."""
    ranking = next((readings[name] for name in RANKING_PARTS if name in readings), None)
    if ranking is None:
        return None
    answer = {name: array for name, array in ranking.items() if name != "graph"}
    if "lagged" in readings:
        if "lagged" not in readings["lagged"]:
            raise CausalmintError("The predictions under lagged should have an axis of lags.")
        answer["lagged"] = readings["lagged"]["lagged"]
    for name in readings.keys() & {"graph", "confounded"}:
        if "graph" not in readings[name]:
            raise CausalmintError(f"The predictions' {name} should hold only true and false.")
        answer[name] = readings[name]["graph"]
    return answer


def split_by_task(
    output: object, tasks: list[int], all_tasks: list[int], notes: list[str]
) -> dict[int, object] | None:
    """Return each task's prediction if `output` is a list or a dict by task, and else None."""
    if isinstance(output, Mapping) and output and all(map(_is_task_number, output)):
        label_order(list(output), [], all_tasks, "task")  # This refuses an unknown task.
        positions = label_positions(list(output), all_tasks, "task")
        by_task = dict(zip([all_tasks[at] for at in positions], output.values(), strict=True))
        absent = [task for task in tasks if task not in by_task]
        if len(absent) == len(tasks):
            raise CausalmintError(
                f"The predictions have none of the scored tasks, of which the first is {tasks[0]}."
                "\nGive each task the number that the dataset gives it."
            )
        if absent:
            notes.append(f"No prediction is given for {len(absent)} of {len(tasks)} scored tasks.")
        return by_task

    if isinstance(output, np.ndarray) and output.ndim == 4 and holds_links(output):
        entries = list(output)  # tigramite's arrays have been stacked.
    elif isinstance(output, list) and (len(all_tasks) > 1 or not all(map(_is_bare, output))):
        entries = output
    else:
        return None
    for numbers in (tasks, all_tasks):
        if len(entries) == len(numbers):
            return dict(zip(numbers, entries, strict=True))
    counts = " or ".join(map(str, sorted({len(tasks), len(all_tasks)})))
    raise CausalmintError(
        f"The predictions are a list of {len(entries)}, not {counts}.\n"
        "Give one for each task in order, with None to abstain, or a dict by the tasks' numbers."
    )


def _is_task_number(key: object) -> bool:
    """Tell whether a key is a task's number, which JSON writes as text."""
    return isinstance(key, Integral) or (isinstance(key, str) and key.isdecimal())


def _is_bare(entry: object) -> bool:
    """Tell whether an entry of a list can be a row or a layer of one bare array."""
    if isinstance(entry, pd.DataFrame | xr.DataArray | str | PathLike | Mapping | None):
        return False
    return not tools.is_tool_result(entry) and not edge_lists.is_networkx(entry)


def _from_square_table(table: pd.DataFrame) -> xr.DataArray:
    """Read a matrix. Rows without names are in the order of the columns, and the reverse."""
    square = as_square(table, "The table of predictions")
    is_transposed = table.index.name == "effect" or table.columns.name == "cause"
    axes = ["effect", "cause"] if is_transposed else ["cause", "effect"]
    labels = [axis.tolist() for axis in square.axes] if is_labelled(square.index) else None
    return xr.DataArray(square.to_numpy(), labels, axes)


def _select(
    array: xr.DataArray, axis: str, needed: Sequence[str | int], known: Sequence[str | int]
) -> xr.DataArray:
    """Return the `needed` labels along an axis, in their order.

    An axis without labels must be as long as `needed` or as `known`, and is read in that order.
    """
    noun = "task" if axis == "task" else "variable"
    size = array.sizes[axis]
    if axis in array.coords:
        labels = array[axis].values.tolist()
    elif size == len(needed):
        labels = needed
    elif size == len(known):
        labels = known
    else:
        counts = " or ".join(map(str, sorted({len(needed), len(known)})))
        raise CausalmintError(f"The predictions have {size} {noun}(s), not {counts}.")
    return array.isel({axis: label_order(labels, needed, known, noun)})
