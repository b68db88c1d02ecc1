"""Ways to choose the hypothetical graph H, which is (cause, effect) and has every self-edge."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.lags import GrowingGraph

EARTH_RADIUS_KM = 6371.0088
RIDGE = 1e-3
TRIES_PER_GRAPH = 100


def strongest_edges(
    importance: NDArray[np.float64],
    density: float,
    spare_one: bool,
    correlation: NDArray[np.float64] | None = None,
    diversity: float = 0.0,
    growing: GrowingGraph | None = None,
) -> NDArray[np.bool_]:
    """Return the graph of the most important `density` of the off-diagonal edges, or of one.

    Edges are taken one by one. A cause's importance is multiplied by the share of its variance that
    the effect's other chosen causes leave unexplained, to the power of `diversity`. With
    `spare_one`, each effect's least important cause is never chosen, so no column is full.
    With `growing`, the graph begins with its edges. Importance is then also multiplied by its
    signal, and each further edge is added to it.
    """
    size = len(importance)
    variables = np.arange(size)
    graph = np.eye(size, dtype=bool)
    eligible = ~graph
    if spare_one:
        weakest_cause = np.where(graph, np.inf, importance).argmin(axis=0)
        eligible[weakest_cause, variables] = False
    if correlation is None:
        correlation = np.eye(size)
    covariance = RIDGE * np.eye(size) + correlation
    unexplained = np.ones((size, size))

    def discount_causes_of(effect: int) -> None:
        chosen = np.flatnonzero(graph[:, effect] & (variables != effect))
        with_chosen = covariance[chosen]
        coefficients = np.linalg.solve(with_chosen[:, chosen], with_chosen)
        explained = (with_chosen * coefficients).sum(axis=0)
        unexplained[:, effect] = (1 - explained).clip(RIDGE)

    if growing:
        graph |= growing.graph.any(axis=0)
        for variable in range(size):
            discount_causes_of(variable)
    while graph.sum() - size < min(edges_at(density, size), eligible.sum()):
        worth = importance * unexplained**diversity
        if growing:
            worth = worth * growing.signal()
        worth = np.where(eligible & ~graph, worth, -1)
        cause, effect = np.unravel_index(worth.argmax(), worth.shape)
        graph[cause, effect] = True
        if growing:
            growing.add(int(cause), int(effect))
        discount_causes_of(int(effect))
    return graph


def edges_at(density: float, variables: int) -> int:
    """Return the number of off-diagonal edges that a graph of this density has: at least one."""
    return max(round(density * variables * (variables - 1)), 1)


def different_graphs(
    draw: Callable[[int], NDArray[np.bool_]], count: int
) -> list[NDArray[np.bool_]]:
    """Return a graph (lag, cause, effect) for each of `count` tasks, from `draw(task)`.

    No two have the same edges, even at other lags.
    """
    found: dict[bytes, NDArray[np.bool_]] = {}
    for _ in range(TRIES_PER_GRAPH * count):
        graph = draw(len(found))
        found.setdefault(graph.any(axis=0).tobytes(), graph)
        if len(found) == count:
            return list(found.values())
    raise CausalmintError(
        f"Only {len(found)} different graphs could be drawn for {graph.shape[1]} variables.\n"
        f"Lower model.graph.tasks, now {count}, or bring model.graph.density nearer to 0.5."
    )


def regime_graphs(
    graph: NDArray[np.bool_], count: int, rng: np.random.Generator
) -> list[NDArray[np.bool_]]:
    """Return a part of `graph` (lag, cause, effect) for each of `count` regimes.

    The edges between different variables are split into `count` + 1 groups. Each regime lacks one
    group, and the last group is in all. So the regimes differ, and their union is the graph.
    """
    edges = graph.any(axis=0) & ~np.eye(graph.shape[1], dtype=bool)
    if edges.sum() < count:
        raise CausalmintError(
            f"The graph has {edges.sum()} edge(s), too few to differ between {count} regimes.\n"
            "Give it more, lower model.regimes.count, or set model.regimes.change to mechanisms."
        )
    group = np.full(edges.shape, count)
    group[edges] = rng.permutation(edges.sum()) % (count + 1)
    return [graph & (group != regime) for regime in range(count)]


def distance_graph(
    latitude: NDArray[np.float64], longitude: NDArray[np.float64], km: float
) -> NDArray[np.bool_]:
    """Return edges both ways between places at most `km` apart, by the haversine formula."""
    latitude = np.radians(latitude)
    longitude = np.radians(longitude)
    north_south = np.sin((latitude[:, None] - latitude) / 2) ** 2
    east_west = np.sin((longitude[:, None] - longitude) / 2) ** 2
    haversine = north_south + np.cos(latitude[:, None]) * np.cos(latitude) * east_west
    distance = 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    return np.asarray(distance <= km)
