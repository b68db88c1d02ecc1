"""Giving each edge its lags, by where the source shows that its cause tells about its effect.

An edge acts over a span of neighbouring lags. The gain of a span is the share of the effect's
remaining variance that the cause explains at those lags, in a linear regression that already has
the clocks, the effect's own past and its other causes. A generator is fitted to the source, so an
edge without gain would be true, but would leave no trace in the data.
"""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from causalmint.generators.causaltime.core.windows import Windows

Edges = NDArray[np.bool_]
Floats = NDArray[np.float64]

DEEPEST_STEP = 3
"""No path within a step has more observed variables. A step takes one pass for each."""
AMPLE_GAIN = 0.01
"""A gain of this size shows in a few thousand steps."""
# Of all spans, the first alone begins at lag 0.
WITHIN_STEP = slice(0, 1)
BETWEEN_STEPS = slice(1, None)
MOST_ROWS = 20_000
RIDGE = 1e-4
SMALLEST_GAIN = 1e-12


def own_pasts(real: Windows) -> Edges:
    """Return the graph (lag, cause, effect) in which each variable acts on itself from lag 1 on."""
    is_past = np.arange(real.lags + 1) > 0
    return np.asarray(is_past[:, None, None] & np.eye(real.filled.shape[1], dtype=bool))


class Spans:
    """These are the spans that an edge can have, with the covariances that give their gains."""

    def __init__(self, real: Windows, width: int | None) -> None:
        """Take all spans of `width` lags. Without one, every span runs to the last lag."""
        lags = np.arange(real.lags + 1)
        self.lags = _span_lags(lags, width)
        """Which lags each span has, (span, lag)."""

        rows = real.rows()
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        levels = real.filled[rows[:, None] - torch.tensor(lags, device=rows.device)]
        table = torch.cat([levels.flatten(1), real.clocks[rows]], dim=1).cpu().double().numpy()
        self.covariance = np.cov(table.T) + RIDGE * np.eye(table.shape[1])
        self.columns = np.arange(levels[0].numel()).reshape(len(lags), -1)
        """The place in `covariance` of each (lag, variable). The clocks follow."""
        self.own_pasts = own_pasts(real)

    @cached_property
    def first_gains(self) -> Floats:
        """The gains (span, cause, effect) while no effect has a cause but itself."""
        effects = range(self.columns.shape[1])
        return np.dstack([self.gains(self.own_pasts, effect) for effect in effects])

    def gains(self, graph: Edges, effect: int) -> Floats:
        """Return the gains (span, cause) for an effect, given its causes in `graph`."""
        covariance = self.covariance
        target = self.columns[0, effect]
        clocks = np.arange(self.columns.size, len(covariance))
        given = np.concatenate([self.columns[graph[..., effect]], clocks])
        root = np.linalg.cholesky(covariance[np.ix_(given, given)])
        explained = np.linalg.solve(root, covariance[given])  # Its axes are (given, column).
        with_target = covariance[target] - explained[:, target] @ explained
        gains = []
        for span in self.lags:
            columns = self.columns[span].T  # Its axes are (cause, lag).
            parts = explained[:, columns].swapaxes(0, 1)
            within = covariance[columns[:, :, None], columns[:, None]] - parts.mT @ parts
            cross = with_target[columns]
            weights = np.linalg.solve(within + RIDGE * np.eye(span.sum()), cross[..., None])
            gains.append((cross * weights.squeeze(2)).sum(axis=1) / with_target[target])
        return np.asarray(np.clip(gains, SMALLEST_GAIN, None))


def _span_lags(lags: NDArray[np.int64], width: int | None) -> Edges:
    if width is None or width >= len(lags):
        return np.array([lags >= 0, lags >= 1])
    firsts = np.arange(len(lags) - width + 1)[:, None]
    return np.asarray((firsts <= lags) & (lags < firsts + width))


class GrowingGraph:
    """This graph gets its edges one by one, and draws each one's span in proportion to its gain.

    The first `same_step` edges begin at lag 0, as far as `candidates` (cause, effect) has edges
    that close no cycle within a step and make no path there too long.
    """

    def __init__(
        self, spans: Spans, candidates: Edges, same_step: int, rng: np.random.Generator
    ) -> None:
        self.spans = spans
        self.same_step = same_step
        self.rng = rng
        self.graph = spans.own_pasts.copy()
        """The edges so far, (lag, cause, effect)."""
        self.gains = spans.first_gains.copy()
        self.candidates = candidates & ~np.eye(len(candidates), dtype=bool)

    def signal(self) -> Floats:
        """Return how fit each pair (cause, effect) is to be the next edge, from 0 to 1.

        It falls fast if the effect's other causes leave the pair less than an ample gain, and less
        than it had alone. A pair that is weak even alone is not held back: all graphs would then
        lack it, and could be guessed from one another.
        """
        is_open, spans = self._next_choices()
        enough = np.minimum(self.spans.first_gains[spans].max(axis=0), AMPLE_GAIN)
        return np.asarray(is_open * np.minimum(self.gains[spans].max(axis=0) / enough, 1) ** 3)

    def add(self, cause: int, effect: int) -> None:
        """Add an edge."""
        if self._open_within_step()[cause, effect]:
            (lags,) = self.spans.lags[WITHIN_STEP]
        else:
            gains = self.gains[BETWEEN_STEPS, cause, effect]
            drawn = np.argmax(gains / self.rng.exponential(size=len(gains)))
            lags = self.spans.lags[BETWEEN_STEPS][drawn]
        self.graph[:, cause, effect] = lags
        self.candidates[cause, effect] = False
        self.gains[..., effect] = self.spans.gains(self.graph, effect)

    def add_best_within_step(self) -> None:
        """Add the edges that begin at lag 0, each time the one with the greatest gain."""
        while (is_open := self._open_within_step()).any():
            worth = is_open * self.gains[WITHIN_STEP].max(axis=0)
            cause, effect = np.unravel_index(worth.argmax(), worth.shape)
            self.add(int(cause), int(effect))

    def add_all(self) -> Edges:
        """Add every candidate, each drawn in proportion to its gain, and return the graph."""
        luck = self.rng.exponential(size=self.candidates.shape)
        while self.candidates.any():
            is_open, spans = self._next_choices()
            worth = is_open * self.gains[spans].max(axis=0) / luck
            cause, effect = np.unravel_index(worth.argmax(), worth.shape)
            self.add(int(cause), int(effect))
        return self.graph

    def _next_choices(self) -> tuple[Edges, slice]:
        """Return the pairs that can be the next edge, and the spans that it can have."""
        within_step = self._open_within_step()
        if within_step.any():
            return within_step, WITHIN_STEP
        return self.candidates, BETWEEN_STEPS

    def _open_within_step(self) -> Edges:
        """Return the candidates that could begin at lag 0 now.

        An edge that closes a cycle joins two paths of two variables or more, which is too long.
        """
        edges = self.graph[0]
        if edges.sum() >= self.same_step:
            return np.zeros(edges.shape, dtype=bool)
        longest = _path_lengths(edges)[:, None] + _path_lengths(edges.T)
        return np.asarray(self.candidates & (longest <= DEEPEST_STEP))


def _path_lengths(edges: Edges) -> NDArray[np.int64]:
    """Return the number of variables on the longest path that ends at each variable."""
    is_end = np.ones(len(edges), dtype=bool)
    lengths = np.zeros(len(edges), dtype=np.int64)
    for _ in range(DEEPEST_STEP):
        lengths += is_end
        is_end = is_end @ edges
    return lengths
