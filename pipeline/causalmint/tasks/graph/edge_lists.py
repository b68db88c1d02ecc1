"""Lists of edges are read here: tables with a row for each edge, and networkx's graphs.

An edge has a `score` or a `weight`, or neither. A score is ranked as it is, sign and all. A weight
is a coefficient, so an effect of -0.9 is as sure as one of 0.9, and 0 is no edge.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.predictions import (
    TIGRAMITE_COLUMNS,
    as_float_array,
    as_label,
    as_lags,
    label_positions,
    mirrored,
)
from causalmint.evaluation.statistics import Floats
from causalmint.tables.cells import listed
from causalmint.tasks.graph.axes import AXES
from causalmint.tasks.graph.links import NO_EDGE, ORIENTED, UNORIENTED, forward_scores
from causalmint.tasks.graph.tools import Prediction, classes_from

ENDS = ["cause", "effect"]
OTHER_TITLES = ({"source": "cause", "target": "effect"}, TIGRAMITE_COLUMNS)
VALUES = ("score", "weight")
LAGGED_NODE = re.compile(r"(?P<name>.+)_lag(?P<lag>[0-9]+)")
"""CausalNex calls a variable at an earlier step so, as in "rain_lag2"."""


@dataclass(frozen=True)
class EdgeList:
    """This holds directed edges between nodes, which are not yet matched to variables."""

    edges: pd.DataFrame
    """It has `cause`, `effect` and `score`, and any of `lag`, `task`, `weight` and `is_edge`."""
    nodes: list[Any]
    """All the nodes that are known, with or without edges."""

    @property
    def has_weights(self) -> bool:
        """Whether the scores are the sizes of weights, so that 0 is the same as no edge."""
        return "weight" in self.edges

    def without_lagged_nodes(self, names: Sequence[str]) -> "EdgeList":
        """Turn an edge such as a_lag2 -> b_lag0 into a -> b at lag 2.

        Nothing changes if the nodes are among the dataset's `names` as they stand.
        """
        matches = {node: LAGGED_NODE.fullmatch(str(node)) for node in self.nodes}
        lagged = {node: match for node, match in matches.items() if match}
        if set(lagged) <= set(names):
            return self
        advice = "Name the nodes as the variables, and give each edge a lag."
        if "lag" in self.edges or not set(lagged).isdisjoint(names):
            raise CausalmintError(
                f'The predictions\' node "{next(iter(lagged))}" could be a name, or a name and a '
                f"lag.\n{advice}"
            )
        name_of = {node: lagged[node]["name"] if node in lagged else node for node in self.nodes}
        lag_of = {node: int(lagged[node]["lag"]) if node in lagged else 0 for node in self.nodes}
        for effect in self.edges["effect"]:
            if lag_of[effect]:
                raise CausalmintError(
                    f'The predictions have an edge into "{effect}", which is in the past.\n{advice}'
                )
        edges = self.edges.assign(
            cause=[name_of[node] for node in self.edges["cause"]],
            effect=[name_of[node] for node in self.edges["effect"]],
            lag=[lag_of[node] for node in self.edges["cause"]],
        )
        return EdgeList(edges, list(dict.fromkeys(name_of.values())))

    def as_prediction(
        self, labels: Sequence[str], names: Sequence[str], all_tasks: list[int]
    ) -> Prediction:
        """Spread the edges over arrays of the variables `names`.

        `labels` gives the variable that each of `nodes` stands for. Of parallel edges, the one with
        the highest score counts.
        """
        edges = self.edges
        if edges.empty:  # It has no edge at any lag, so it is scored beside lists that have lags.
            edges = edges.assign(lag=0)
        coords: dict[str, Sequence[Any]] = {"task": all_tasks, "cause": names, "effect": names}
        if "lag" in edges:
            edges = edges.assign(lag=as_lags(edges["lag"].tolist()))
            coords["lag"] = sorted({0, *edges["lag"]})
        label_of = dict(zip(self.nodes, labels, strict=True))
        edges = edges.assign(**{end: [label_of[node] for node in edges[end]] for end in ENDS})
        coords = {axis: coords[axis] for axis in AXES if axis in edges}
        places = tuple(
            np.array(label_positions(edges[axis].tolist(), coords[axis], axis), dtype=int)
            for axis in coords
        )

        def spread(values: Floats, unlisted: float) -> xr.DataArray:
            array = np.full([len(along) for along in coords.values()], unlisted)
            with np.errstate(invalid="ignore"):  # A NaN stays, and is refused by the caller.
                np.maximum.at(array, places, values)
            return xr.DataArray(array, coords=coords, dims=list(coords))

        scores = edges["score"].to_numpy(float)
        unlisted = NO_EDGE if self.has_weights else _score_if_unlisted(scores)
        graph = spread(edges["is_edge"].to_numpy(float), NO_EDGE) if "is_edge" in edges else None
        return Prediction(spread(scores, unlisted), graph)


def is_networkx(output: object) -> bool:
    """Tell whether this is one of networkx's graphs, or of a class that is built on them."""
    return "Graph" in classes_from(output, "networkx")


def read_networkx(graph: Any, notes: list[str]) -> EdgeList:
    """Read a graph's edges with their `score` or `weight` and their `lag`, where they have them.

    The edges of an undirected graph are unoriented, so each counts both ways.
    """
    listing = list(graph.edges(data=True))
    edges = pd.DataFrame([(cause, effect) for cause, effect, _ in listing], columns=ENDS)
    for name in (*VALUES, "lag"):
        lacking = [(cause, effect) for cause, effect, data in listing if name not in data]
        if len(lacking) == len(listing):
            continue
        if lacking:
            cause, effect = lacking[0]
            raise CausalmintError(
                f'The predicted edge "{cause}" -> "{effect}" has no {name}, while others have one.'
            )
        edges[name] = [data[name] for _, _, data in listing]
    numeric = {key for *_, data in listing for key in data if isinstance(data[key], Number)}
    unused = sorted(map(str, numeric - {*VALUES, "lag"}))
    if unused:
        notes.append(f"Left out the edges' {listed(unused)}. Only score, weight and lag are read.")

    edges = _with_scores(edges, ORIENTED if graph.is_directed() else UNORIENTED)
    if "is_edge" not in edges:
        edges = edges.assign(is_edge=True)
    if not graph.is_directed():
        edges = pd.concat([edges, _reversed(edges)])
    return EdgeList(edges, list(graph.nodes))


def as_edge_table(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame | None:
    """Return a table of edges under our titles, or None if it is a matrix of variables `names`."""
    for titles in ({end: end for end in ENDS}, *OTHER_TITLES):
        ends = {title for title, ours in titles.items() if ours in ENDS}
        if ends <= set(table.columns) and not ends <= set(names):
            return table.rename(columns=titles)
    return None


def read_edge_table(table: pd.DataFrame, notes: list[str]) -> EdgeList:
    """Read a table with a row for each edge. Without scores, weights or links, each scores 1."""
    if not table.columns.is_unique:
        title = table.columns[table.columns.duplicated()][0]
        raise CausalmintError(f'The predictions have two columns "{title}".')
    unknown = sorted(map(str, set(table.columns) - {*AXES, *VALUES, "link"}))
    if unknown and not set(VALUES) & set(table.columns):
        raise CausalmintError(
            f'The predictions have the column "{unknown[0]}".\n'
            "A list of edges has cause and effect, and may have score or weight, lag and task."
        )
    if unknown:
        notes.append(f"Left out the column(s) {listed(unknown)} of the predictions.")
    repeated = table[table.duplicated([axis for axis in AXES if axis in table])]
    if not repeated.empty:
        cause, effect = repeated[ENDS].iloc[0]
        raise CausalmintError(f'The predictions list "{cause}" -> "{effect}" twice.')
    if table[ENDS].isna().any(axis=None):
        raise CausalmintError("The predictions list an edge without a cause or without an effect.")

    edges = _with_scores(table.filter([*AXES, *VALUES, "link"]), ORIENTED)
    nodes = list(dict.fromkeys([*edges["cause"], *edges["effect"]]))
    if "link" in edges:
        has_values = bool(set(VALUES) & set(table.columns))
        return EdgeList(_directed_by_links(edges, has_values), nodes)
    if "is_edge" in edges:
        if (as_float_array(table["weight"], gaps=True) < 0).any():
            notes.append("Negative weights count by their size. A column score keeps its signs.")
        if _weighs_every_pair(edges, nodes):
            edges = edges.drop(columns="is_edge")
    return EdgeList(edges, nodes)


def notes_on_unlisted_tasks(edges: pd.DataFrame, tasks: list[int]) -> list[str]:
    """Note how many scored tasks a list has no edge for, and refuse one that has only others."""
    if edges.empty:
        return ["The list has no edges."]
    numbers = set(map(as_label, edges.get("task", tasks)))
    absent = [task for task in tasks if str(task) not in numbers]
    if len(absent) == len(tasks):
        raise CausalmintError(
            f"The predictions list none of the scored tasks, of which the first is {tasks[0]}.\n"
            "Give each task the number that the dataset gives it."
        )
    if absent:
        return [f"No edge is listed for {len(absent)} of the {len(tasks)} scored tasks."]
    return []


def _with_scores(edges: pd.DataFrame, default: float) -> pd.DataFrame:
    """Give each edge its `score`, or else the size of its `weight`, or else the default."""
    if "score" in edges:
        scores = as_float_array(edges["score"], gaps=True)
        return edges.drop(columns="weight", errors="ignore").assign(score=scores)
    if "weight" in edges:
        sizes = np.abs(as_float_array(edges["weight"], gaps=True))
        return edges.assign(score=sizes, is_edge=sizes > 0)
    return edges.assign(score=default)


def _reversed(edges: pd.DataFrame) -> pd.DataFrame:
    return edges.rename(columns={"cause": "effect", "effect": "cause"})


def _directed_by_links(edges: pd.DataFrame, has_values: bool) -> pd.DataFrame:
    """Return the edges that the column `link` states. A link within a step is listed only once."""
    lags = as_lags(edges["lag"].tolist()) if "lag" in edges else [0] * len(edges)
    edges = edges.assign(link=list(map(str, edges["link"])), is_lagged=np.array(lags) > 0)
    backward = _reversed(edges[~edges["is_lagged"]])
    backward = backward.assign(link=[mirrored(link) for link in backward["link"]])
    edges = pd.concat([edges, backward], ignore_index=True)
    scores = forward_scores(edges["link"].to_numpy(), edges["is_lagged"].to_numpy())
    if not has_values:
        edges = edges.assign(score=scores)
    return edges[scores > NO_EDGE].assign(is_edge=True)


def _weighs_every_pair(edges: pd.DataFrame, nodes: list[Any]) -> bool:
    """Tell whether all pairs of three or more nodes are edges, as in a ranking."""
    kept = edges[edges["is_edge"] & (edges["cause"] != edges["effect"])]
    kept = kept.drop_duplicates([axis for axis in ("task", *ENDS) if axis in kept])
    tasks = edges["task"].nunique() if "task" in edges else 1
    return len(nodes) > 2 and len(kept) == tasks * len(nodes) * (len(nodes) - 1)


def _score_if_unlisted(scores: Floats) -> float:
    """Return a score below all listed ones. In a list of 0s and 1s, 0 already means no edge."""
    lowest = float(scores[np.isfinite(scores)].min(initial=0))
    if lowest < 0 or (0 in scores and set(scores) != {0, 1}):
        return lowest - 1
    return lowest
