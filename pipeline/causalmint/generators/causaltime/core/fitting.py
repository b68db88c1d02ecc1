"""From real windows and a graph to a generator.

The hypothetical graph H, always (cause, effect) and with every self-edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nan, where

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Network, Predictor, absorb, untrained
from causalmint.generators.causaltime.core.refinement import refine, settle
from causalmint.generators.causaltime.core.training import Schedule, fit_noise, predictions, train
from causalmint.generators.causaltime.core.transition import CausalTime, NoiseKind
from causalmint.generators.causaltime.core.windows import Windows, at_most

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


MOST_ERRORS = 20_000  # steps from which the noise is fitted
EXPLAINABLE_RIDGE = 0.3


@dataclass(frozen=True)
class Fitter:
    real: Windows
    marginals: Marginals
    shape: Shape
    schedule: Schedule
    noise: NoiseKind
    largest_step: Tensor  # (variable,): no error is larger
    periods: Sequence[float] = ()
    updates: int = 0
    settling: int = 0

    def explainable(self) -> Network:
        """A network that reads every variable, from which to measure importance.

        It is hardly whitened. Otherwise it would read the differences of nearly equal series
        through large weights that cancel, and each of those series would seem to matter.
        """
        network = untrained(self.shape, self.real, ridge=EXPLAINABLE_RIDGE)
        train(Predictor(network), self.real, self.schedule, "fitting with all inputs")
        return network

    def generator(self, parents: Tensor, residual: bool) -> tuple[CausalTime, float]:
        """Also its held-out error, before refinement."""
        real = self.real
        whole = untrained(self.shape, real) if residual else None
        predictor = Predictor(untrained(self.shape, real, parents), whole)
        train(predictor, real, self.schedule, "fitting the generator")
        error = self._held_out_error(predictor)

        rows = at_most(real.rows(), MOST_ERRORS)
        scores = predictions(predictor, real, rows).scores_within(real.cells[:, rows])
        scores = where(real.targets[rows], scores, nan).cpu()
        noise = fit_noise(scores, self.noise, self.shape.gaussian)
        noise.largest = self.largest_step.clone()
        generator = CausalTime(self.marginals, predictor, noise, parents).to(real.filled.device)

        if self.updates:
            refine(generator, real, self.periods, self.updates)
        for network in predictor.networks():
            absorb(network)
        settle(generator, real, self.periods, self.settling)
        return generator.requires_grad_(False), error

    def _held_out_error(self, predictor: Predictor) -> float:
        real, rows = self.real, at_most(self.real.split()[1], MOST_ERRORS)
        errors = (real.filled[rows] - predictions(predictor, real, rows).median) / real.usual_step()
        return float(errors[real.targets[rows]].square().mean().sqrt())
