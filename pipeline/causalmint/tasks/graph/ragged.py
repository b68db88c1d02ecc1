"""Measured tables differ in their variables, episodes and length, and methods need rectangles.

A store of the kind `observed` has no padding, and holds each recording once. A recording is one
table of measurements. A task asks for the graph between some of its variables.

- `x(observation, variable)` holds all episodes end to end, and `length(episode)` divides it.
- `recording(task)` and `episode_recording(episode)` say which episodes are a task's.
- `in_task(task, variable)` says which variables are a task's.
- `graph(task, cause, effect)` is the truth, wherever `known(task, cause, effect)` is true.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.tasks.graph.hidden_paths import through_hidden

LAGS = 8
"""This is the longest lag in the baselines' grids. A sample's first steps serve only as a past."""
SHORTEST = 2 * LAGS + 2
"""PCMCI looks back twice as far as its lags, and still has two rows in a sample this long."""

BY_PAIR = ("task", "cause", "effect")
ARRAYS = {
    "x": (("observation", "variable"), "float64"),
    "length": (("episode",), "int64"),
    "start": (("episode",), "text"),
    "episode_recording": (("episode",), "int64"),
    "recording": (("task",), "int64"),
    "step": (("task",), "float64"),
    "in_task": (("task", "variable"), "bool"),
    "graph": (BY_PAIR, "bool"),
    "known": (BY_PAIR, "bool"),
}
COORDINATES = {
    "task": (("task",), "int64"),
    "name": (("task",), "text"),
    "system": (("task",), "text"),
    "is_subgraph": (("task",), "bool"),
    **{axis: ((axis,), "text") for axis in ("variable", "cause", "effect")},
}


@dataclass(frozen=True, eq=False)
class ObservedTable:
    """This is one task of a measured system, with only its own variables and episodes."""

    name: str
    is_subgraph: bool
    """Whether its variables were drawn at random from those of a named set."""
    variables: list[str]
    episodes: list[Floats]
    """Each has the axes (time, variable), with NaN in gaps."""
    graph: Flags
    """The edges (cause, effect). They are someone's judgement, and have no certificate."""
    known: Flags
    """Which pairs (cause, effect) are scored. Open pairs and self-edges are not."""
    step_seconds: float | None = None


def holds_tables(data: xr.Dataset) -> bool:
    """Say whether a dataset is laid out as measured tables are."""
    return "episode" in data.dims or "in_task" in data


def tables_of(data: xr.Dataset) -> list[ObservedTable]:
    """Return each task of a dataset of the kind `observed`, or of a selection of its tasks."""
    data = checked(data)
    names = data["variable"].values
    episodes = episodes_of(data)
    tables = []
    for position in range(data.sizes["task"]):
        task = data.isel(task=position)
        columns = np.flatnonzero(task["in_task"].values)
        pairs = np.ix_(columns, columns)
        own = np.flatnonzero(data["episode_recording"].values == task["recording"].item())
        step = float(task["step"])
        table = ObservedTable(
            name=str(task["name"].item()),
            is_subgraph=bool(task["is_subgraph"]),
            variables=names[columns].tolist(),
            episodes=[episodes[episode][:, columns] for episode in own],
            graph=task["graph"].values[pairs],
            known=task["known"].values[pairs],
            step_seconds=None if np.isnan(step) else step,
        )
        tables.append(table)
    return tables


def episodes_of(data: xr.Dataset) -> list[Floats]:
    """Return the episodes (time, variable) of all recordings, over all of a store's variables."""
    return np.split(data["x"].values, data["length"].values.cumsum()[:-1])


def checked(data: xr.Dataset) -> xr.Dataset:
    """Return measured tables with each array on its own axes, or refuse a selection that is none.

    Tasks may have been selected, and variables sorted. Leaving out a variable would change the
    truth, and leaving out rows would move the ends of the episodes.
    """
    shapes = ARRAYS | COORDINATES
    if not isinstance(data, xr.Dataset) or not holds_tables(data):
        raise CausalmintError("The dataset should be a measured system from causalmint.load.")
    lacking = [name for name in shapes if name not in data.variables]
    if lacking:
        raise CausalmintError(f"The dataset lacks {', '.join(lacking)}. Give it whole.")
    arrays: dict[str, Any] = {}
    for name, (axes, _) in shapes.items():
        array = data.variables[name].to_base_variable()
        if "task" in axes and "task" not in array.dims:
            array = array.set_dims({"task": data.sizes.get("task", 1), **array.sizes})
        elif "task" not in axes and array.sizes.get("task") == 1:
            array = array.squeeze("task")
        if set(array.dims) != set(axes):
            raise _selection_error()
        arrays[name] = array.transpose(*axes)
    whole = xr.Dataset(arrays, attrs=data.attrs).set_coords(list(COORDINATES))
    names = whole["variable"].values.tolist()
    has_variables = all(sorted(whole[axis].values) == sorted(names) for axis in BY_PAIR[1:])
    has_rows = whole["length"].values.sum() == whole.sizes["observation"]
    has_episodes = np.isin(whole["recording"].values, whole["episode_recording"].values).all()
    if not (has_variables and has_rows and has_episodes):
        raise _selection_error()
    return whole.sel(cause=names, effect=names)


def truth_among(graph: Flags, known: Flags, had: Flags, kept: Flags) -> tuple[Flags, Flags]:
    """Return `graph` and `known` (cause, effect) once a task keeps only some variables it `had`.

    A non-edge becomes open if a path may join its ends through variables that are left out. To
    find that path is neither required nor wrong. The axes keep their length, and no pair with a
    variable that is left out is known.
    """
    order = np.argsort(~kept, kind="stable")  # `through_hidden` takes the hidden variables last.
    pairs = np.ix_(order, order)
    may_be_edge = (graph | ~known) & np.outer(had, had)
    may_be_joined = np.empty_like(graph)
    may_be_joined[pairs] = through_hidden(may_be_edge[pairs], int(kept.sum()))
    are_kept = np.outer(kept, kept)
    return graph & are_kept, known & are_kept & (graph | ~may_be_joined)


def equal_samples(episodes: Sequence[NDArray[np.floating]]) -> Floats:
    """Cut episodes (time, variable) of any lengths into samples (sample, time, variable).

    No sample spans two episodes, no row is used twice, and gaps stay NaN. What is left at the end
    of an episode is dropped. Episodes of one length are the samples as they are.
    """
    length = sample_length([len(episode) for episode in episodes])
    samples = [
        episode[start : start + length]
        for episode in episodes
        for start in range(0, len(episode) - length + 1, length)
    ]
    return np.array(samples, dtype=np.float64)


def sample_length(lengths: Sequence[int]) -> int:
    """Return the length of sample that leaves the most rows with `LAGS` steps before them.

    It is at least `SHORTEST`, unless most rows lie in shorter episodes. It is then the length that
    leaves the most rows with one step before them.
    """
    distinct, counts = np.unique(np.asarray(lengths, dtype=int), return_counts=True)
    rows = distinct * counts
    if not rows.any():
        raise CausalmintError("The episodes hold no rows, so no samples can be cut from them.")
    are_long = 2 * rows[distinct >= SHORTEST].sum() >= rows.sum()
    shortest, lags = (SHORTEST, LAGS) if are_long else (1, 1)
    # The best length divides some episode into equal pieces, with the smallest remainder.
    candidates = np.unique(
        np.concatenate([length // np.arange(1, length // shortest + 1) for length in distinct])
    )
    usable = [(distinct // length) @ counts * (length - lags) for length in candidates]
    return int(candidates[np.argmax(usable)])


def _selection_error() -> CausalmintError:
    return CausalmintError(
        "The dataset lacks some of its variables, rows or episodes. Select only tasks from it.\n"
        "causalmint.observe hides variables and shortens tables, and keeps the truth right."
    )
