"""Ways to choose the hypothetical graph H, which is (cause, effect) and has every self-edge."""

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError

EARTH_RADIUS_KM = 6371.0088
RIDGE = 1e-3
TRIES_PER_GRAPH = 100


def strongest_edges(
    importance: NDArray[np.float64],
    density: float,
    spare_one: bool,
    correlation: NDArray[np.float64] | None = None,
    diversity: float = 0.0,
) -> NDArray[np.bool_]:
    """Return the graph of the most important `density` of the off-diagonal edges, or of one.

    Edges are taken one by one. A cause's importance is multiplied by the share of its variance that
    the effect's other chosen causes leave unexplained, to the power of `diversity`. With
    `spare_one`, each effect's least important cause is never chosen, so no column is full.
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
    wanted = max(round(density * size * (size - 1)), 1)
    for _ in range(min(wanted, eligible.sum())):
        worth = np.where(eligible & ~graph, importance * unexplained**diversity, -1)
        cause, effect = np.unravel_index(worth.argmax(), worth.shape)
        graph[cause, effect] = True
        chosen = np.flatnonzero(graph[:, effect] & (variables != effect))
        with_chosen = covariance[chosen]
        coefficients = np.linalg.solve(with_chosen[:, chosen], with_chosen)
        explained = (with_chosen * coefficients).sum(axis=0)
        unexplained[:, effect] = (1 - explained).clip(RIDGE)
    return graph


def random_graphs(
    importance: NDArray[np.float64],
    density: float,
    spare_one: bool,
    correlation: NDArray[np.float64],
    diversities: list[float],
    rng: np.random.Generator,
) -> list[NDArray[np.bool_]]:
    """Return a different graph for each diversity, with edges drawn in proportion to importance.

    Drawing without replacement equals ranking the edges after dividing each by an exponential draw.
    """
    count = len(diversities)
    found: dict[bytes, NDArray[np.bool_]] = {}
    for _ in range(TRIES_PER_GRAPH * count):
        perturbed = importance / rng.exponential(size=importance.shape)
        graph = strongest_edges(perturbed, density, spare_one, correlation, diversities[len(found)])
        found[graph.tobytes()] = graph
        if len(found) == count:
            return list(found.values())
    raise CausalmintError(
        f"Only {len(found)} different graphs could be drawn for {len(importance)} variables.\n"
        f"Lower model.graph.tasks, now {count}, or bring model.graph.density nearer to 0.5."
    )


def regime_graphs(
    graph: NDArray[np.bool_], count: int, rng: np.random.Generator
) -> list[NDArray[np.bool_]]:
    """Return a part of `graph` (lag, cause, effect) for each of `count` regimes.

    The edges between different variables are dealt into `count` + 1 hands. Each regime lacks one
    hand, and the last hand is in all. So the regimes differ, and their union is the graph.
    """
    edges = graph.any(axis=0) & ~np.eye(graph.shape[1], dtype=bool)
    if edges.sum() < count:
        raise CausalmintError(
            f"The graph has {edges.sum()} edge(s), too few to differ between {count} regimes.\n"
            "Give it more, lower model.regimes.count, or set model.regimes.change to mechanisms."
        )
    hand = np.full(edges.shape, count)
    hand[edges] = rng.permutation(edges.sum()) % (count + 1)
    return [graph & (hand != regime) for regime in range(count)]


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
