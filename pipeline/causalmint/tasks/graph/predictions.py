"""From what a method gives for series to an answer about the observed variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Answer
from causalmint.evaluation.predictions import as_label, is_labelled, numbers, order, positions
from causalmint.evaluation.statistics import Floats
from causalmint.tables.graphs import as_square

AXES = ("task", "lag", "cause", "effect")
PARTS = ("scores", "graph", "lagged")


@dataclass(frozen=True)
class GraphReader:
    variables: list[str]
    observed: list[int]
    lags: int
    nodes: Sequence[str] = ()
    """By observed variable."""
    by_node: bool = False
    diagonal: bool = False
    """Whether self-edges are scored, and so need a number."""
    trusts_axes: bool = False
    """Whether a bare array is known to have its axes in the documented order."""

    def one(self, output: object, notes: list[str]) -> Answer | None:
        """Read what a method returns for one task. It was written to the documented order."""
        reader = replace(self, trusts_axes=True)
        return None if output is None else reader.many(output, [0], [0], notes)[0]

    def many(
        self, output: object, tasks: list[int], known: list[int], notes: list[str]
    ) -> list[Answer]:
        """For `tasks`, which are some of the `known` ones. `notes` learn how it was read."""
        given = output if isinstance(output, Mapping) else {"scores": output}
        given = {key: part for key, part in given.items() if part is not None}
        if not given or set(given) - set(PARTS) or isinstance(output, tuple):
            raise CausalmintError(
                f"The predictions should be one array, or a dict with any of {', '.join(PARTS)}."
            )
        parts = {p: self._array(given[p], tasks, known, notes) for p in PARTS if p in given}
        scores = next(parts[part] for part in ("scores", "lagged", "graph") if part in parts)
        if "lagged" in parts and parts["lagged"].ndim < len(AXES):
            raise CausalmintError("The predictions under lagged should have an axis of lags.")
        if "graph" in parts and not np.isin(parts["graph"], [0, 1]).all():
            raise CausalmintError("The predictions' graph should hold only true and false.")
        if scores.ndim == len(AXES):
            parts.setdefault("lagged", scores)
        if np.isin(scores, [0, 1]).all() and not isinstance(output, Mapping):
            parts["graph"] = scores
        parts["scores"] = scores
        for part in {"scores", "graph"} & parts.keys():
            parts[part] = parts[part].max(axis=1) if parts[part].ndim == 4 else parts[part]
        return [{part: array[i] for part, array in parts.items()} for i in range(len(tasks))]

    def _array(self, part: object, tasks: list[int], known: list[int], notes: list[str]) -> Floats:
        """(task, cause, effect), or with all lags after the task."""
        try:
            return self._labelled(part, tasks, known, notes)
        except CausalmintError as error:
            names = list(dict.fromkeys(self.nodes))
            if len(names) == len(self.nodes):
                raise
            try:
                of_nodes = replace(self, variables=names, observed=list(range(len(names))))
                array = of_nodes._labelled(part, tasks, known, notes)
            except CausalmintError as other:
                both = f"Read by variable: {error}\nRead by node: {other}"
                raise CausalmintError(both if self.by_node else error) from None
        if not self.by_node:
            raise CausalmintError("The predictions are for nodes. Score them with --by node.")
        places = [names.index(node) for node in self.nodes]
        return array[..., places, :][..., places]

    def _labelled(
        self, part: object, tasks: list[int], known: list[int], notes: list[str]
    ) -> Floats:
        if isinstance(part, pd.DataFrame | pd.Series) and part.index.nlevels > 1:
            part = (part.rename("score") if isinstance(part, pd.Series) else part).reset_index()
        if isinstance(part, pd.DataFrame):
            listed = {"cause", "effect"} <= set(part.columns) - set(self.variables)
            notes += _unlisted(part, tasks) if listed else []
            part = self._from_list(part, known) if listed else _from_table(part)
        array = part if isinstance(part, xr.DataArray) else self._with_axes(part, known)
        if not {"cause", "effect"} <= set(array.dims) <= set(AXES):
            raise CausalmintError(
                f"The predictions have the axes {', '.join(map(str, array.dims))}.\n"
                "They should be cause and effect, with task and lag where needed."
            )
        array = array if "task" in array.dims else array.expand_dims("task")
        array = array.copy(data=numbers(array.values, gaps=True))
        array = array.transpose(*AXES, missing_dims="ignore")
        names = [self.variables[i] for i in self.observed]
        for axis in ("cause", "effect"):
            array = array.isel({axis: _order(array, axis, names, self.variables, "variable")})
        array = array.isel(task=_order(array, "task", tasks, known, "task"))
        array = array.copy(data=self._finite(array.values, names))
        if "lag" not in array.dims:
            return array.values
        if "lag" not in array.coords and array.sizes["lag"] <= self.lags:
            notes.append(
                f"The lags have no labels, and were read as 0 to {array.sizes['lag'] - 1}."
            )
        order(array["lag"].values.tolist(), [], range(self.lags + 1), "lag")
        found = positions(array["lag"].values.tolist(), range(self.lags + 1), "lag")
        shape = (len(tasks), self.lags + 1, len(names), len(names))
        padded = np.full(shape, array.values.min(initial=0))
        padded[:, found] = array.values
        return padded

    def _finite(self, array: Floats, names: list[str]) -> Floats:
        """Refuse NaN and infinities, except on a diagonal that is not scored."""
        gaps = ~np.isfinite(array)
        scored = ~np.eye(len(names), dtype=bool) | self.diagonal
        if (gaps & scored).any():
            *_, cause, effect = next(iter(np.argwhere(gaps & scored)))
            raise CausalmintError(
                f'The predictions have no finite number for "{names[cause]}" -> "{names[effect]}".'
                "\nGive every scored entry a number, such as 0 for no finding."
            )
        return np.where(gaps, array[~gaps].min(initial=0), array)

    def _with_axes(self, part: object, known: list[int]) -> xr.DataArray:
        """Name the axes of a bare array. With one task, an axis of tasks may be left out."""
        array = numbers(part, gaps=True)
        lead = array.shape[:-2]
        with_task = len(known) > 1 or lead[:1] == (1,) or len(lead) == 2
        axes = [*AXES[int(not with_task) : 2][: len(lead)], *AXES[2:]]
        sizes = dict(zip(axes, array.shape, strict=False))
        counts = sorted({len(self.observed), len(self.variables)})
        if (
            array.ndim != len(axes)
            or sizes["cause"] != sizes["effect"]
            or sizes["cause"] not in counts
            or not 0 < sizes.get("lag", 1) <= self.lags + 1
            or (with_task and not lead)
        ):
            n, task = counts[0], "task, " * (len(known) > 1)
            raise CausalmintError(
                f"The predictions have the shape {array.shape}.\nGive ({task}{n}, {n}) with causes "
                f"in rows, or ({task}{self.lags + 1}, {n}, {n}) by lag from 0"
                f"{f', or the same for all {counts[-1]} variables' * (len(counts) > 1)}."
            )
        if sizes.get("lag") == sizes["cause"] and not self.trusts_axes and not _lags_first(array):
            lags_last = [*axes[:-3], "cause", "effect", "lag"]
            raise CausalmintError(
                f"The predictions have the shape {array.shape}, so their axes could be read two "
                "ways.\nGive a table with the columns cause, effect, lag and score, or name them:\n"
                f"  If lags come last, as in tigramite: xarray.DataArray(array, dims={lags_last})\n"
                f"  If lags come first: xarray.DataArray(array, dims={axes})"
            )
        return xr.DataArray(array, dims=axes)

    def _from_list(self, edges: pd.DataFrame, known: list[int]) -> xr.DataArray:
        """A row for each edge. One that is not listed ranks below all that are."""
        strays = set(edges.columns) - {*AXES, "score"}
        if strays:
            raise CausalmintError(
                f'The predictions have the column "{min(map(str, strays))}".\n'
                "A list of edges has cause and effect, and may have score, lag and task."
            )
        if len(known) > 1 and "task" not in edges:
            raise CausalmintError("The dataset has many graphs, so the edges need a column task.")
        labels = {"task": known, "lag": list(range(self.lags + 1))}
        axes = {axis: labels.get(axis, self.variables) for axis in AXES if axis in edges}
        repeated = edges[edges.duplicated(list(axes))]
        if not repeated.empty:
            cause, effect = repeated[["cause", "effect"]].iloc[0]
            raise CausalmintError(f'The predictions list "{cause}" -> "{effect}" twice.')
        scores = numbers(edges["score"], gaps=True) if "score" in edges else np.ones(len(edges))
        lowest = scores[np.isfinite(scores)].min(initial=0)
        below = lowest - (lowest < 0 or (0 in scores and set(scores) != {0, 1}))  # 0 of 0/1 is no
        array = np.full([len(each) for each in axes.values()], below)
        places = (positions(edges[axis].tolist(), each, axis) for axis, each in axes.items())
        array[tuple(places)] = scores
        return xr.DataArray(array, axes, list(axes))


def _lags_first(array: Floats) -> bool:
    """Tell whether the values show that the first of three equally long axes is that of lags.

    Nothing causes itself at lag 0, and many methods leave all of that lag blank. That must hold
    along the first axis and not along the last, unless both readings are the same.
    """
    array = np.nan_to_num(array, posinf=0, neginf=0)
    first, last = array[..., 0, :, :], array[..., 0]
    for cells in (np.eye(array.shape[-1], dtype=bool), np.ones(array.shape[-2:], dtype=bool)):
        blank_first, blank_last = (np.ptp(lag[..., cells]) == 0 for lag in (first, last))
        if blank_first != blank_last:
            return bool(blank_first)
    return np.array_equal(array, np.moveaxis(array, -1, -3))


def _unlisted(edges: pd.DataFrame, tasks: list[int]) -> list[str]:
    """A note on the scored tasks for which a list has no edge."""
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


def _from_table(table: pd.DataFrame) -> xr.DataArray:
    """Rows without names are in the order of the columns, and the reverse."""
    square = as_square(table, "The table of predictions")
    flipped = table.index.name == "effect" or table.columns.name == "cause"
    axes = ["effect", "cause"] if flipped else ["cause", "effect"]
    labels = [axis.tolist() for axis in square.axes] if is_labelled(square.index) else None
    return xr.DataArray(square.to_numpy(), labels, axes)


def _order(
    array: xr.DataArray,
    axis: str,
    needed: list[str] | list[int],
    known: list[str] | list[int],
    what: str,
) -> list[int]:
    """By labels where the axis has them. Otherwise it must hold all that are needed, or known."""
    if axis in array.coords:
        return order(array[axis].values.tolist(), needed, known, what)
    for labels in (needed, known):
        if array.sizes[axis] == len(labels):
            return order(labels, needed, known, what)
    counts = " or ".join(map(str, sorted({len(needed), len(known)})))
    raise CausalmintError(f"The predictions have {array.sizes[axis]} {what}(s), not {counts}.")
