"""`GraphReader` turns a predicted graph, in any of its usual forms, into an answer to score.

The forms are a bare array, a labelled array, a square table and a list of edges, or a dict of
these. An answer is about the observed variables, in the dataset's order. Its parts are:

- `scores` (cause, effect), in which a higher number means a likelier edge. It is always there.
- `graph` (cause, effect), a yes-or-no decision for each pair.
- `lagged` (lag, cause, effect), the scores at each lag from 0.

What could be read in two ways is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Answer
from causalmint.evaluation.predictions import (
    as_float_array,
    as_label,
    is_labelled,
    label_order,
    label_positions,
)
from causalmint.evaluation.statistics import Floats
from causalmint.tables.graphs import as_square

AXES = ("task", "lag", "cause", "effect")
PARTS = ("scores", "graph", "lagged")


@dataclass(frozen=True)
class GraphReader:
    """This reads predictions for the graphs of one dataset."""

    variables: list[str]
    """The names of all variables."""
    observed: list[int]
    """The positions of the observed ones among them."""
    lags: int
    """The longest lag."""
    nodes: Sequence[str] = ()
    """The node of each observed variable, where the dataset has nodes."""
    by_node: bool = False
    """Whether nodes are scored, so that predictions may be for nodes."""
    diagonal: bool = False
    """Whether self-edges are scored, and so need a number."""
    trusts_axes: bool = False
    """Whether a bare array is known to have its axes in the documented order."""

    def read_one(self, output: object, notes: list[str]) -> Answer | None:
        """Read what a method returns for one task. It was written to the documented order."""
        if output is None:
            return None
        reader = replace(self, trusts_axes=True)
        (answer,) = reader.read_all(output, tasks=[0], all_tasks=[0], notes=notes)
        return answer

    def read_all(
        self, output: object, tasks: list[int], all_tasks: list[int], notes: list[str]
    ) -> list[Answer]:
        """Return an answer for each of `tasks`, and add notes on how they were read.

        `output` may cover those tasks alone, or `all_tasks`.
        """
        given = output if isinstance(output, Mapping) else {"scores": output}
        given = {name: part for name, part in given.items() if part is not None}
        if not given or set(given) - set(PARTS) or isinstance(output, tuple):
            raise CausalmintError(
                f"The predictions should be one array, or a dict with any of {', '.join(PARTS)}."
            )
        parts = {}
        for name in PARTS:
            if name in given:
                parts[name] = self._read_part(given[name], tasks, all_tasks, notes)
        if "lagged" in parts and not _has_lags(parts["lagged"]):
            raise CausalmintError("The predictions under lagged should have an axis of lags.")
        if "graph" in parts and not _is_binary(parts["graph"]):
            raise CausalmintError("The predictions' graph should hold only true and false.")

        scores = next(parts[name] for name in ("scores", "lagged", "graph") if name in parts)
        parts["scores"] = scores
        if _has_lags(scores):
            parts.setdefault("lagged", scores)
        if _is_binary(scores) and not isinstance(output, Mapping):
            parts["graph"] = scores
        for name in ("scores", "graph"):
            if name in parts and _has_lags(parts[name]):
                parts[name] = parts[name].max(axis=AXES.index("lag"))
        return [{name: part[task] for name, part in parts.items()} for task in range(len(tasks))]

    def _read_part(
        self, part: object, tasks: list[int], all_tasks: list[int], notes: list[str]
    ) -> Floats:
        """Read one part by variable or, failing that, by node.

        The result is (task, cause, effect) or (task, lag, cause, effect), by observed variable.
        """
        nodes = list(dict.fromkeys(self.nodes))
        try:
            return self._read_by_variable(part, tasks, all_tasks, notes)
        except CausalmintError as error:
            if len(nodes) == len(self.nodes):
                raise
            message = str(error)
        node_reader = replace(self, variables=nodes, observed=list(range(len(nodes))))
        try:
            array = node_reader._read_by_variable(part, tasks, all_tasks, notes)
        except CausalmintError as error:
            if self.by_node:
                message = f"Read by variable: {message}\nRead by node: {error}"
            raise CausalmintError(message) from None
        if not self.by_node:
            raise CausalmintError("The predictions are for nodes. Score them with --by node.")
        places = [nodes.index(node) for node in self.nodes]
        return array[..., places, :][..., places]

    def _read_by_variable(
        self, part: object, tasks: list[int], all_tasks: list[int], notes: list[str]
    ) -> Floats:
        array = self._with_named_axes(part, tasks, all_tasks, notes)
        if not {"cause", "effect"} <= set(array.dims) <= set(AXES):
            raise CausalmintError(
                f"The predictions have the axes {', '.join(map(str, array.dims))}.\n"
                "They should be cause and effect, with task and lag where needed."
            )
        if "task" not in array.dims:
            array = array.expand_dims("task")
        array = array.copy(data=as_float_array(array.values, gaps=True))
        array = array.transpose(*AXES, missing_dims="ignore")
        names = [self.variables[position] for position in self.observed]
        array = _select(array, "cause", names, self.variables)
        array = _select(array, "effect", names, self.variables)
        array = _select(array, "task", tasks, all_tasks)
        values = self._finite(array.values, names)
        if "lag" not in array.dims:
            return values

        given_lags = array["lag"].values.tolist()
        all_lags = range(self.lags + 1)
        if "lag" not in array.coords and len(given_lags) < len(all_lags):
            notes.append(f"The lags have no labels, and were read as 0 to {len(given_lags) - 1}.")
        label_order(
            given_lags, [], all_lags, "lag"
        )  # This refuses a lag that is unknown or repeated.
        shape = (len(tasks), len(all_lags), len(names), len(names))
        padded = np.full(shape, values.min(initial=0))
        padded[:, label_positions(given_lags, all_lags, "lag")] = values
        return padded

    def _with_named_axes(
        self, part: object, tasks: list[int], all_tasks: list[int], notes: list[str]
    ) -> xr.DataArray:
        if isinstance(part, xr.DataArray):
            return part
        if isinstance(part, pd.Series) and part.index.nlevels > 1:
            part = part.to_frame("score")
        if not isinstance(part, pd.DataFrame):
            return self._from_bare_array(part, many_tasks=len(all_tasks) > 1)
        table = part.reset_index() if part.index.nlevels > 1 else part
        if {"cause", "effect"} <= set(table.columns) - set(self.variables):
            notes += _notes_on_unlisted_tasks(table, tasks)
            return self._from_edge_list(table, all_tasks)
        return _from_square_table(table)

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

    def _from_bare_array(self, part: object, many_tasks: bool) -> xr.DataArray:
        """Name the axes of a bare array. With one task, the axis of tasks may be left out."""
        array = as_float_array(part, gaps=True)
        if array.ndim == 2 and not many_tasks:
            axes = ["cause", "effect"]
        elif array.ndim == 3:
            first = "task" if many_tasks or len(array) == 1 else "lag"
            axes = [first, "cause", "effect"]
        elif array.ndim == len(AXES):
            axes = list(AXES)
        else:
            raise self._shape_error(array.shape, many_tasks)
        sizes = dict(zip(axes, array.shape, strict=True))
        if (
            sizes["cause"] != sizes["effect"]
            or sizes["cause"] not in (len(self.observed), len(self.variables))
            or not 0 < sizes.get("lag", 1) <= self.lags + 1
        ):
            raise self._shape_error(array.shape, many_tasks)
        is_cube = sizes.get("lag") == sizes["cause"]
        if is_cube and not self.trusts_axes and not _lags_come_first(array):
            lags_last = [*axes[:-3], "cause", "effect", "lag"]
            raise CausalmintError(
                f"The predictions have the shape {array.shape}, so their axes could be read two "
                "ways.\nGive a table with the columns cause, effect, lag and score, or name them:\n"
                f"  If lags come last, as in tigramite: xarray.DataArray(array, dims={lags_last})\n"
                f"  If lags come first: xarray.DataArray(array, dims={axes})"
            )
        return xr.DataArray(array, dims=axes)

    def _shape_error(self, shape: tuple[int, ...], many_tasks: bool) -> CausalmintError:
        task = "task, " if many_tasks else ""
        square = f"{len(self.observed)}, {len(self.observed)}"
        advice = (
            f"Give ({task}{square}) with causes in rows, "
            f"or ({task}{self.lags + 1}, {square}) by lag from 0"
        )
        if len(self.variables) > len(self.observed):
            advice += f", or the same for all {len(self.variables)} variables"
        return CausalmintError(f"The predictions have the shape {shape}.\n{advice}.")

    def _from_edge_list(self, edges: pd.DataFrame, all_tasks: list[int]) -> xr.DataArray:
        """Read a table with a row for each edge. Without a column `score`, each scores 1."""
        unknown = set(edges.columns) - {*AXES, "score"}
        if unknown:
            raise CausalmintError(
                f'The predictions have the column "{min(map(str, unknown))}".\n'
                "A list of edges has cause and effect, and may have score, lag and task."
            )
        if len(all_tasks) > 1 and "task" not in edges:
            raise CausalmintError("The dataset has many graphs, so the edges need a column task.")
        numbered = {"task": all_tasks, "lag": list(range(self.lags + 1))}
        labels = {axis: numbered.get(axis, self.variables) for axis in AXES if axis in edges}
        repeated = edges[edges.duplicated(list(labels))]
        if not repeated.empty:
            cause, effect = repeated[["cause", "effect"]].iloc[0]
            raise CausalmintError(f'The predictions list "{cause}" -> "{effect}" twice.')
        scores = (
            as_float_array(edges["score"], gaps=True) if "score" in edges else np.ones(len(edges))
        )
        array = np.full([len(labels[axis]) for axis in labels], _score_if_unlisted(scores))
        places = [label_positions(edges[axis].tolist(), labels[axis], axis) for axis in labels]
        array[tuple(places)] = scores
        return xr.DataArray(array, coords=labels, dims=list(labels))


def _has_lags(part: Floats) -> bool:
    return part.ndim == len(AXES)


def _is_binary(part: Floats) -> bool:
    return bool(np.isin(part, [0, 1]).all())


def _score_if_unlisted(scores: Floats) -> float:
    """Return a score below all listed ones. In a list of 0s and 1s, 0 already means no edge."""
    lowest = float(scores[np.isfinite(scores)].min(initial=0))
    if lowest < 0 or (0 in scores and set(scores) != {0, 1}):
        return lowest - 1
    return lowest


def _lags_come_first(array: Floats) -> bool:
    """Tell whether the values show that the first of three equally long axes is that of lags.

    Nothing causes itself at lag 0, and many methods leave all of that lag blank. That must hold
    along the first axis and not along the last, unless both readings are the same.
    """
    if_first = np.nan_to_num(array, posinf=0, neginf=0)
    if_last = np.moveaxis(if_first, -1, -3)
    diagonal = np.eye(array.shape[-1], dtype=bool)
    for pairs in (diagonal, np.ones_like(diagonal)):
        is_blank_if_first = np.ptp(if_first[..., 0, pairs]) == 0
        is_blank_if_last = np.ptp(if_last[..., 0, pairs]) == 0
        if is_blank_if_first != is_blank_if_last:
            return bool(is_blank_if_first)
    return np.array_equal(if_first, if_last)


def _notes_on_unlisted_tasks(edges: pd.DataFrame, tasks: list[int]) -> list[str]:
    """Note how many scored tasks a list has no edge for, and refuse one that has only others."""
    if edges.empty:
        return ["The list has no edges."]
    listed = set(map(as_label, edges.get("task", tasks)))
    absent = [task for task in tasks if str(task) not in listed]
    if len(absent) == len(tasks):
        raise CausalmintError(
            f"The predictions list none of the scored tasks, of which the first is {tasks[0]}.\n"
            "Give each task the number that the dataset gives it."
        )
    if absent:
        return [f"No edge is listed for {len(absent)} of the {len(tasks)} scored tasks."]
    return []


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
