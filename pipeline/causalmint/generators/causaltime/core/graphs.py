"""The hypothetical graph H, always (cause, effect) and with every self-edge."""

import numpy as np
from numpy.typing import NDArray

EARTH_RADIUS_KM = 6371.0088


def strongest(
    importance: NDArray[np.float64], density: float, spare_one: bool
) -> NDArray[np.bool_]:
    """The most important `density` of the off-diagonal edges, and at least one.

    With `spare_one`, each effect's least important cause is never chosen, so no column is full.
    """
    n = len(importance)
    graph = np.eye(n, dtype=bool)
    eligible = ~graph
    if spare_one:
        eligible[np.where(graph, np.inf, importance).argmin(axis=0), np.arange(n)] = False
    candidates = np.flatnonzero(eligible)
    ranked = candidates[np.argsort(-importance.flat[candidates], kind="stable")]
    graph.flat[ranked[: max(round(density * n * (n - 1)), 1)]] = True
    return graph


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
