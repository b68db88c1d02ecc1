"""Choosing each task's graph H: its edges, their lags, the drivers' edges and its regimes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.drivers import Drivers
from causalmint.generators.causaltime.core.graphs import (
    different_graphs,
    edges_at,
    regime_graphs,
    strongest_edges,
)
from causalmint.generators.causaltime.core.lags import GrowingGraph, Spans, own_pasts
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.params import DeepShapGraph, ModelParams, RandomGraphs
from causalmint.progress import say

Edges = NDArray[np.bool_]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class GraphChooser:
    """This chooses graphs (lag, cause, effect) between the observed variables of `real`."""

    params: ModelParams
    real: Windows

    def given(self, graph: Edges) -> Edges:
        """Return `graph` (cause, effect) with its lags."""
        if not self.params.by_lag:
            return np.array([np.zeros_like(graph), *[graph] * self.params.lags])
        return self._growing(graph, edges=graph.sum() - len(graph)).add_all()

    def strongest(self, rule: DeepShapGraph, importance: Floats) -> Edges:
        """Return the graph of the most important edges.

        Importance is measured on earlier steps alone, so it misses a variable that is nearly a
        function of others in its own step. Any edges within a step are chosen first, by their gain.
        """
        if not self.params.same_step:
            return self.given(self._strongest(importance, rule.density, rule.diversity))
        growing = self._growing_from_all(rule.density)
        growing.add_best_within_step()
        self._strongest(importance, rule.density, rule.diversity, growing)  # It adds the rest.
        return growing.graph

    def random(self, rule: RandomGraphs, importance: Floats) -> list[Edges]:
        """Return a different graph for each task, with edges drawn by their weights.

        Drawing without replacement equals ranking the edges after dividing each weight by an
        exponential draw.
        """
        weights = importance ** (1 / rule.temperature)
        diversities = rule.diversities()

        def draw(task: int) -> Edges:
            perturbed = weights / self._rng.exponential(size=weights.shape)
            if not self.params.by_lag:
                return self.given(self._strongest(perturbed, rule.density, diversities[task]))
            growing = self._growing_from_all(rule.density)
            self._strongest(perturbed, rule.density, diversities[task], growing)
            return growing.graph

        return different_graphs(draw, rule.tasks)

    def by_regime(self, graph: Edges, drivers: Drivers) -> list[Edges]:
        """Return the graph of each regime, with the drivers as further variables."""
        regimes = self.params.regimes
        graphs = [graph] * self.params.regime_count
        if regimes and regimes.change == "graph":
            graphs = regime_graphs(graph, regimes.count, self._rng)
        return [drivers.added_to(each) for each in graphs]

    def without_edges(self, drivers: Drivers) -> Edges:
        """Return what all graphs have in common: the self-edges, and the drivers' edges."""
        return drivers.added_to(own_pasts(self.real))

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.params.seed)

    @cached_property
    def _spans(self) -> Spans:
        return Spans(self.real, self.params.edge_lags)

    @cached_property
    def _correlation(self) -> Floats:
        return self.real.filled.T.double().corrcoef().cpu().numpy()

    def _growing(self, candidates: Edges, edges: int) -> GrowingGraph:
        same_step = round(self.params.same_step * edges)
        return GrowingGraph(self._spans, candidates, same_step, self._rng)

    def _growing_from_all(self, density: float) -> GrowingGraph:
        variables = self.real.filled.shape[1]
        all_pairs = np.ones((variables, variables), dtype=bool)
        return self._growing(all_pairs, edges_at(density, variables))

    def _strongest(
        self, weights: Floats, density: float, diversity: float, growing: GrowingGraph | None = None
    ) -> Edges:
        """Call `strongest_edges`. With a residual term, every effect keeps a non-parent."""
        spare_one = self.params.mode != "direct"
        return strongest_edges(weights, density, spare_one, self._correlation, diversity, growing)


def summary_graph(graph: Edges) -> Edges:
    """Return the edges (cause, effect) that `graph` has at any lag."""
    return np.asarray(graph.any(axis=0))


def check_graph(graph: Edges, names: list[str], params: ModelParams) -> None:
    """Refuse a graph (cause, effect) that leaves a residual series empty. Warn of an empty one."""
    has_all_parents = graph.all(axis=0)
    if params.mode == "residual" and has_all_parents.any():
        raise CausalmintError(
            f'Every variable is a parent of "{names[has_all_parents.argmax()]}", so its residual '
            "series would have nothing to stand for.\n"
            "Leave out one of its parents, or set model.mode to direct."
        )
    if graph.sum() == len(names):
        say("Warning: no variable causes another, so a method will have nothing to find.")
