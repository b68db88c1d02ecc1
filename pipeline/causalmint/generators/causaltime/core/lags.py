"""Giving each edge of a graph its lags, by where the source shows that cause and effect depend.

An edge acts over a span of neighbouring lags. The gain of a span is the share of the effect's
innovation variance that the cause explains at those lags, in a linear regression that already has
the effect's own past and the clocks.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from causalmint.generators.causaltime.core.windows import Windows

Edges = NDArray[np.bool_]
Floats = NDArray[np.float64]

DEEPEST_STEP = 3
"""No path within a step has more observed variables. A step takes one pass for each."""
MOST_ROWS = 20_000
RIDGE = 1e-4
SMALLEST_GAIN = 1e-12


@dataclass(frozen=True)
class Spans:
    """These are the spans that an edge can have. The first is the one that begins at lag 0."""

    lags: Edges
    """Which lags each span has, (span, lag)."""
    gains: Floats
    """The gain of each, (span, cause, effect)."""

    @staticmethod
    def of(real: Windows, width: int | None) -> "Spans":
        """Measure all spans of `width` lags. Without one, every span runs to the last lag."""
        lags = np.arange(real.lags + 1)
        if width is None or width > real.lags:
            spans = np.array([lags >= 0, lags >= 1])
        else:
            firsts = np.arange(real.lags - width + 2)[:, None]
            spans = (firsts <= lags) & (lags < firsts + width)
        return Spans(spans, _gains(real, spans))

    def draw(self, graph: Edges, same_step: float, rng: np.random.Generator) -> Edges:
        """Return `graph` (cause, effect) as (lag, cause, effect).

        Spans are drawn in proportion to their gains, and so is the share `same_step` of the edges
        that begins at lag 0. Each variable acts on itself at every lag from 1 on.
        """
        own = np.eye(len(graph), dtype=bool)
        edges = graph & ~own
        within_step, *between_steps = self.gains / rng.exponential(size=self.gains.shape)
        chosen = 1 + np.argmax(between_steps, axis=0)
        chosen[_shallow_subgraph(edges, within_step, round(same_step * edges.sum()))] = 0
        lagged = self.lags.T[:, chosen] & edges
        lagged[1:] |= own
        return np.asarray(lagged)


def _shallow_subgraph(edges: Edges, priority: Floats, count: int) -> Edges:
    """Take up to `count` edges by priority, but none that closes a cycle or makes a long path."""
    taken = np.zeros_like(edges)
    candidates = np.argwhere(edges)[np.argsort(-priority[edges])]
    for cause, effect in candidates:
        if taken.sum() == count:
            break
        taken[cause, effect] = True
        taken[cause, effect] = _is_shallow(taken)
    return taken


def _is_shallow(edges: Edges) -> bool:
    """Say whether no path has more than `DEEPEST_STEP` variables, as one around a cycle would."""
    ends = np.ones(len(edges), dtype=bool)
    for _ in range(DEEPEST_STEP):
        ends = ends @ edges
    return not ends.any()


def _gains(real: Windows, spans: Edges) -> Floats:
    """Return the gains (span, cause, effect) of `spans` (span, lag)."""
    variables = real.filled.shape[1]
    rows = real.rows()
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    levels = real.filled[rows[:, None] - torch.arange(real.lags + 1, device=rows.device)]
    table = torch.cat([levels.flatten(1), real.clocks[rows]], dim=1).cpu().double().numpy()
    covariance = np.cov(table.T) + RIDGE * np.eye(table.shape[1])
    column = np.arange(levels[0].numel()).reshape(-1, variables).T  # It is (variable, lag).
    clocks = np.arange(column.size, table.shape[1])

    gains = np.empty((len(spans), variables, variables))
    for effect, (target, *own_past) in enumerate(column):
        given = np.concatenate([own_past, clocks])
        root = np.linalg.cholesky(covariance[np.ix_(given, given)])
        explained = np.linalg.solve(root, covariance[given])  # It is (given, column).
        with_target = covariance[target] - explained[:, target] @ explained
        for number, span in enumerate(spans):
            columns = column[:, span]
            parts = explained[:, columns].transpose(1, 0, 2)
            within = covariance[columns[:, :, None], columns[:, None]] - parts.mT @ parts
            cross = with_target[columns]
            weights = np.linalg.solve(within + RIDGE * np.eye(span.sum()), cross[..., None])
            gains[number, :, effect] = (cross * weights.squeeze(2)).sum(1) / with_target[target]
    return gains.clip(SMALLEST_GAIN)
