"""Choosing each task's graph H, and then its edges' lags, its drivers' edges and its regimes."""

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.drivers import Drivers
from causalmint.generators.causaltime.core.graphs import (
    random_graphs,
    regime_graphs,
    strongest_edges,
)
from causalmint.generators.causaltime.core.lags import Spans
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.params import DeepShapGraph, ModelParams, RandomGraphs
from causalmint.progress import say

Edges = NDArray[np.bool_]

LAG_STREAM = 1  # With the seed, this keeps the draws of lags apart from those of graphs.


def graphs_by_importance(
    rule: DeepShapGraph | RandomGraphs,
    params: ModelParams,
    importance: NDArray[np.float64],
    real: Windows,
) -> list[Edges]:
    """Return each task's graph. With a residual term, every effect keeps a non-parent."""
    spare_one = params.mode != "direct"
    correlation = real.filled.T.double().corrcoef().cpu().numpy()
    if isinstance(rule, DeepShapGraph):
        return [strongest_edges(importance, rule.density, spare_one, correlation, rule.diversity)]
    weights = importance ** (1 / rule.temperature)
    rng = np.random.default_rng(params.seed)
    return random_graphs(weights, rule.density, spare_one, correlation, rule.diversities(), rng)


def check_graph(graph: Edges, names: list[str], params: ModelParams) -> None:
    """Refuse a graph that leaves a residual series empty, and warn of one without edges."""
    has_all_parents = graph.all(axis=0)
    if params.mode == "residual" and has_all_parents.any():
        raise CausalmintError(
            f'Every variable is a parent of "{names[has_all_parents.argmax()]}", so its residual '
            "series would have nothing to stand for.\n"
            "Leave out one of its parents, or set model.mode to direct."
        )
    if graph.sum() == len(names):
        say("Warning: no variable causes another, so a method will have nothing to find.")


def lagged_graphs(
    graphs: list[Edges], params: ModelParams, real: Windows, drivers: Drivers
) -> list[list[Edges]]:
    """Return for each task and regime a graph (lag, cause, effect), with the drivers last.

    `real` holds the observed variables.
    """
    spans = Spans.of(real, params.edge_lags)
    rng = np.random.default_rng([params.seed, LAG_STREAM])
    by_task = []
    for graph in graphs:
        lagged = spans.draw(graph, params.same_step, rng)
        by_regime = [lagged] * params.regime_count
        if params.regimes and params.regimes.change == "graph":
            by_regime = regime_graphs(lagged, params.regime_count, rng)
        by_task.append([drivers.added_to(each) for each in by_regime])
    return by_task


def graph_without_edges(variables: int, lags: int, drivers: Drivers) -> Edges:
    """Return what all graphs (lag, cause, effect) have in common: self-edges and the drivers'."""
    graph = np.zeros((lags + 1, variables, variables), dtype=bool)
    graph[1:] = np.eye(variables, dtype=bool)
    return drivers.added_to(graph)
