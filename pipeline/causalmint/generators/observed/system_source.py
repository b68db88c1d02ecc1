"""The source of a measured system is read here, into one task for each of its named sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Flags
from causalmint.generators.observed.publishers import Edge, Measured, read_recording
from causalmint.generators.observed.system_params import PublishedSource, Recording, TableSource
from causalmint.progress import say
from causalmint.schema.base import nearest
from causalmint.tables.cells import Note
from causalmint.tables.episodes import episode_lengths
from causalmint.tables.ingest import describe_reading, read_series
from causalmint.tables.known_graphs import read_known_graph
from causalmint.tables.reading import Locate, Table
from causalmint.tasks.graph.ragged import ARRAYS, truth_among


@dataclass(frozen=True)
class _Labelled:
    """This is a recording with its truth (cause, effect), and the variables of its named sets."""

    episodes: list[pd.DataFrame]
    step_seconds: float | None
    graph: pd.DataFrame
    known: pd.DataFrame
    sets: dict[str, list[str]]
    changes: list[str]
    """What was done to the source's values."""


def ingest(source: TableSource | PublishedSource, locate: Locate) -> xr.Dataset:
    """Read a source as `causalmint.tasks.graph.ragged` lays it out.

    The attribute `warnings` says what was done to the values.
    """
    if isinstance(source, PublishedSource):
        recordings = [_published(each, read_recording(each, locate)) for each in source.recordings]
    else:
        recordings = [_own_table(source, locate)]
    return _assemble(source.system, recordings)


def truth_of_table(
    source: TableSource, table: Table, real: xr.Dataset, locate: Locate, note: Note
) -> tuple[Flags, Flags]:
    """Return `graph` and `known` (cause, effect) between the variables of a person's table.

    Raises:
        CausalmintError: If the graph leaves nothing for a method to get right or wrong.
    """
    graph, known = read_known_graph(real, source, source.open_pairs, table, locate, note)
    count = real.sizes["variable"]
    is_kept = np.arange(len(graph)) < count
    graph, known = truth_among(graph, known, np.ones_like(is_kept), is_kept)
    graph = graph[:count, :count]
    known = known[:count, :count]
    _require_scorable(source.system, graph, known)
    return graph, known


def stated_truth(
    recording: Recording, edges: Sequence[Edge], variables: list[str]
) -> tuple[Flags, Flags]:
    """Return `graph` and `known` (cause, effect), from a recording's edges and open pairs."""

    def as_matrix(pairs: Sequence[Edge]) -> Flags:
        matrix = np.zeros((len(variables), len(variables)), dtype=bool)
        for pair in pairs:
            _require_variables(recording.name, pair, variables)
            cause, effect = map(variables.index, pair)
            matrix[cause, effect] = True
        return matrix

    off_diagonal = ~np.eye(len(variables), dtype=bool)
    graph = as_matrix(edges) & off_diagonal
    is_open = as_matrix(recording.open_pairs)
    return graph, (graph | ~(is_open | is_open.T)) & off_diagonal


def _own_table(source: TableSource, locate: Locate) -> _Labelled:
    table, real, screenings = read_series(source.without_graph(), locate)
    graph, known = truth_of_table(source, table, real, locate, say)
    names = real["variable"].values.tolist()
    x = real["x"].values
    episodes = [
        pd.DataFrame(episode[:length], columns=names)
        for episode, length in zip(x, episode_lengths(x), strict=True)
        if length
    ]
    return _Labelled(
        episodes,
        real.attrs["step_seconds"],
        pd.DataFrame(graph, names, names),
        pd.DataFrame(known, names, names),
        sets={source.system: names},
        changes=describe_reading(source, real, screenings),
    )


def _published(recording: Recording, measured: Measured) -> _Labelled:
    first, *_ = measured.episodes
    names = first.columns.tolist()
    if not first.columns.is_unique:
        raise CausalmintError(f"{recording.name} has two variables with one name.")
    episodes = []
    for episode in measured.episodes:
        are_numbers = all(map(pd.api.types.is_numeric_dtype, episode.dtypes))
        if not are_numbers or np.isinf(episode).any(axis=None):
            raise CausalmintError(f"{recording.name} holds values that are no finite numbers.")
        episodes.append(episode.astype(float))
    for name, has_value in pd.concat(episodes).notna().any().items():
        if not has_value:
            raise CausalmintError(f'{recording.name} has no value of "{name}".')
    truth = stated_truth(recording, measured.edges, names)
    graph, known = (pd.DataFrame(part, names, names) for part in truth)
    sets = {recording.name: names, **recording.parts}
    for name, members in sets.items():
        _require_variables(name, members, names)
        _require_scorable(name, *(each.loc[members, members].to_numpy() for each in (graph, known)))
    return _Labelled(episodes, measured.step_seconds, graph, known, sets, [measured.changes])


def _assemble(system: str, recordings: list[_Labelled]) -> xr.Dataset:
    """Lay the recordings end to end, over all of their variables in the order of first mention."""
    variables = list(dict.fromkeys(name for each in recordings for name in each.graph))
    values: dict[str, list[Any]] = {name: [] for name in ARRAYS}
    names = []
    for number, recording in enumerate(recordings):
        for episode in recording.episodes:
            values["x"].append(episode.reindex(columns=variables).to_numpy())
            values["length"].append(len(episode))
            start = episode.index[0]
            values["start"].append(start.isoformat() if isinstance(start, pd.Timestamp) else "")
            values["episode_recording"].append(number)
        for name, members in recording.sets.items():
            names.append(name)
            in_task = np.isin(variables, members)
            values["recording"].append(number)
            values["step"].append(recording.step_seconds or np.nan)
            values["in_task"].append(in_task)
            for part, matrix in {"graph": recording.graph, "known": recording.known}.items():
                over_all = matrix.reindex(index=variables, columns=variables, fill_value=False)
                values[part].append(over_all.to_numpy() & np.outer(in_task, in_task))
    rows = np.concatenate(values.pop("x"))
    arrays = {"x": (ARRAYS["x"][0], rows)}
    for name, parts in values.items():
        axes, dtype = ARRAYS[name]
        arrays[name] = axes, np.array(parts, dtype=object if dtype == "text" else dtype)
    coordinates = {
        "task": np.arange(len(names)),
        "name": ("task", np.array(names, dtype=object)),
        "system": ("task", np.full(len(names), system, dtype=object)),
        "is_subgraph": ("task", np.zeros(len(names), dtype=bool)),
        **dict.fromkeys(("variable", "cause", "effect"), np.array(variables, dtype=object)),
    }
    steps = {recording.step_seconds for recording in recordings}
    attributes = {
        "step_seconds": steps.pop() if len(steps) == 1 else None,
        "warnings": list(dict.fromkeys(change for each in recordings for change in each.changes)),
    }
    return xr.Dataset(arrays, coordinates, attributes)


def _require_variables(set_name: str, names: Sequence[str], variables: list[str]) -> None:
    for name in names:
        if name not in variables:
            raise CausalmintError(
                f'{set_name}: there is no variable "{name}". '
                f'The nearest is "{nearest(name, variables)}".'
            )


def _require_scorable(name: str, graph: Flags, known: Flags) -> None:
    if not graph.any():
        raise CausalmintError(
            f"The graph of {name} has no edge between two of its variables, so there is nothing "
            "to find.\nList at least one edge."
        )
    if graph[known].all():
        raise CausalmintError(
            f"In the graph of {name}, every pair is an edge or is open, so no method could be "
            "wrong.\nA score needs at least one pair that is known to be no edge."
        )
