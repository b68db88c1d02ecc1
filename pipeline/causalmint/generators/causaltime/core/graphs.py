"""The hypothetical graph H, always (cause, effect) and with every self-edge."""

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError

EARTH_RADIUS_KM = 6371.0088
RIDGE = 1e-3
TRIES_PER_GRAPH = 100


def strongest(
    importance: NDArray[np.float64],
    density: float,
    spare_one: bool,
    correlation: NDArray[np.float64] | None = None,
    diversity: float = 0.0,
) -> NDArray[np.bool_]:
    """The most important `density` of the off-diagonal edges, and at least one.

    They are taken one by one. A cause's importance is multiplied by the share of its variance that
    the effect's other chosen causes leave unexplained, to the power of `diversity`. With
    `spare_one`, each effect's least important cause is never chosen, so no column is full.
    """
    n = len(importance)
    graph = np.eye(n, dtype=bool)
    eligible = ~graph
    if spare_one:
        eligible[np.where(graph, np.inf, importance).argmin(axis=0), np.arange(n)] = False
    covariance = RIDGE * np.eye(n) + (np.eye(n) if correlation is None else correlation)
    unexplained = np.ones((n, n))
    for _ in range(min(max(round(density * n * (n - 1)), 1), eligible.sum())):
        worth = np.where(eligible & ~graph, importance * unexplained**diversity, -1)
        cause, effect = np.unravel_index(worth.argmax(), worth.shape)
        graph[cause, effect] = True
        chosen = np.flatnonzero(graph[:, effect] & (np.arange(n) != effect))
        known = covariance[chosen]
        explained = (known * np.linalg.solve(known[:, chosen], known)).sum(axis=0)
        unexplained[:, effect] = (1 - explained).clip(RIDGE)
    return graph


def drawn(
    importance: NDArray[np.float64],
    density: float,
    spare_one: bool,
    count: int,
    rng: np.random.Generator,
) -> list[NDArray[np.bool_]]:
    """Different graphs, whose edges are drawn one by one in proportion to their importance.

    That equals ranking the edges after dividing each by an exponential draw.
    """
    found = {}
    for _ in range(TRIES_PER_GRAPH * count):
        graph = strongest(importance / rng.exponential(size=importance.shape), density, spare_one)
        found[graph.tobytes()] = graph
        if len(found) == count:
            return list(found.values())
    raise CausalmintError(
        f"Only {len(found)} different graphs could be drawn for {len(importance)} variables.\n"
        f"Lower model.graph.tasks, now {count}, or bring model.graph.density nearer to 0.5."
    )


def within(
    latitude: NDArray[np.float64], longitude: NDArray[np.float64], km: float
) -> NDArray[np.bool_]:
    """Edges both ways between places at most `km` apart on a great circle (haversine formula)."""
    phi, lam = np.radians(latitude), np.radians(longitude)
    haversine = (
        np.sin((phi[:, None] - phi) / 2) ** 2
        + np.cos(phi[:, None]) * np.cos(phi) * np.sin((lam[:, None] - lam) / 2) ** 2
    )
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1))) <= km)
