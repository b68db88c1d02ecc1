"""Conditions apply to measured systems here, whose tasks share rows and differ in variables.

The values of each recording are changed once, for all of its tasks. Hiding variables narrows each
task as drawing a subgraph does, so a pair that a path through them may join becomes open.
"""

from dataclasses import replace

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Floats
from causalmint.schema.conditions import Observation
from causalmint.tasks.graph.conditions.changes import Hide, conditions_in
from causalmint.tasks.graph.conditions.projection import View
from causalmint.tasks.graph.ragged import ARRAYS, checked, episodes_of, truth_among


def observe_tables(
    data: xr.Dataset, observation: Observation, seed: int
) -> tuple[xr.Dataset, list[str]]:
    """Return measured tables under some conditions, and the variables that any task has lost."""
    tables = checked(data).compute()
    if not tables.sizes["task"]:
        raise CausalmintError("The dataset is empty. Load another split.")
    narrowed = _with_hidden(tables, observation, seed)
    is_hidden = (tables["in_task"].values & ~narrowed["in_task"].values).any(axis=0)

    episodes = episodes_of(tables)
    names = tables["variable"].values
    seen: dict[int, Floats] = {}
    for recording in np.unique(tables["recording"].values).tolist():
        own = np.flatnonzero(tables["episode_recording"].values == recording).tolist()
        in_task = narrowed["in_task"].values[tables["recording"].values == recording]
        kept = [np.where(in_task.any(axis=0), episodes[number], np.nan) for number in own]
        changed = _changed(kept, names.tolist(), recording, observation, seed)
        seen |= {number: rows for number, rows in zip(own, changed, strict=True) if len(rows)}

    observed = narrowed.drop_vars("x").isel(episode=list(seen))
    axes, _ = ARRAYS["x"]
    observed["x"] = axes, np.concatenate(list(seen.values()))
    observed["length"] = "episode", [len(rows) for rows in seen.values()]
    observed["step"] = observed["step"] * observation.average * observation.subsample
    split = "task", np.broadcast_to(data["split"].values, observed.sizes["task"])
    return observed.assign_coords(split=split).drop_encoding(), names[is_hidden].tolist()


def _with_hidden(tables: xr.Dataset, observation: Observation, seed: int) -> xr.Dataset:
    """Hide the named variables from the tasks that have them, or so many from every task."""
    if not observation.hide:
        return tables
    names = tables["variable"].values
    Hide(observation, seed).narrow(_view(names.tolist()))  # This refuses an unknown name.
    narrowed = tables.assign({name: tables[name].copy() for name in ("in_task", "graph", "known")})
    for position, had in enumerate(tables["in_task"].values):
        own = names[had].tolist()
        hide = observation.hide
        if isinstance(hide, list):
            hide = [name for name in hide if name in own]
        try:
            view = Hide(Observation(hide=hide), seed).narrow(_view(own))
        except CausalmintError as error:
            raise CausalmintError(f"In {tables['name'].values[position]}, {error}") from None
        kept = had & ~np.isin(names, view.hidden)
        graph, known = (narrowed[name].values[position] for name in ("graph", "known"))
        graph[:], known[:] = truth_among(graph, known, had, kept)
        narrowed["in_task"].values[position] = kept
    return narrowed


def _changed(
    episodes: list[Floats], names: list[str], recording: int, observation: Observation, seed: int
) -> list[Floats]:
    """Return one recording's episodes (time, variable) as they are seen. Some may become empty.

    The conditions take a rectangle and pass over NaN, so the episodes are padded for them.
    """
    lengths = [len(episode) for episode in episodes]
    padded = np.full((1, len(episodes), max(lengths), len(names)), np.nan)
    for place, episode in enumerate(episodes):
        padded[0, place, : len(episode)] = episode
    view = replace(_view(names), samples=len(episodes), steps=max(lengths))
    series = xr.Dataset(
        {"x": (("task", "sample", "time", "variable"), padded)},
        {"task": [recording], "variable": names, "role": ("variable", view.roles)},
    )
    of_values = observation.model_copy(update={"hide": 0, "length": None})
    for condition in conditions_in(of_values, seed):
        view = condition.narrow(view)
        series = condition.change(series, view)

    ends = np.cumsum([observation.steps_seen(length) for length in lengths])
    if observation.length:
        if observation.length > ends[-1]:
            raise CausalmintError(
                f"length={observation.length} is more than there is: {ends[-1]:,} steps of a task "
                "are seen."
            )
        ends = ends.clip(max=observation.length)
    (seen,) = series["x"].values
    return [rows[:length] for rows, length in zip(seen, np.diff(ends, prepend=0), strict=True)]


def _view(names: list[str]) -> View:
    return View(names, roles=["observed"] * len(names), samples=1, steps=1)
