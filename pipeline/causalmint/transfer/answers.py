"""A method is asked about one series here, and its answer, if it has one, is scored."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Flags, Floats, ranking_metrics

Function = Callable[[Floats], Any]
CHANCE = 0.5


@dataclass(frozen=True, eq=False)
class Answer:
    """This is what a method says of one series."""

    scores: Floats
    """The scores (cause, effect)."""
    own_edges: int | None
    """How many edges between different variables it finds by its own test, if it has one."""

    def above(self, threshold: float) -> Flags:
        """Say which pairs (cause, effect) of different variables score above a threshold."""
        return np.asarray((self.scores > threshold) & pairs_among(len(self.scores)))


@dataclass(frozen=True)
class Failure:
    """This stands for the answer of a method that could not use a series."""

    reason: str


def pairs_among(variables: int) -> Flags:
    """Return the mask (cause, effect) of the pairs of different variables."""
    return ~np.eye(variables, dtype=bool)


def ask(method: Function, x: Floats) -> Answer | Failure:
    """Run a method on a series (sample, time, variable) without gaps.

    Too little data, or a singular matrix, stops that method only. Warnings of the libraries, as on
    convergence, would come once for each twin, and are not shown.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            found = method(x)
    except (CausalmintError, ValueError, ArithmeticError) as error:
        reason, _, _ = str(error).partition("\n")
        return Failure(reason or type(error).__name__)
    scores = _scores_of(found)
    is_pair = pairs_among(len(scores))
    if not np.isfinite(scores[is_pair]).all():
        return Failure("Some of its scores are not finite.")
    if isinstance(found, Mapping) and "graph" in found:
        return Answer(scores, int(np.count_nonzero(found["graph"][is_pair])))
    return Answer(scores, None)


def auroc(answer: Answer | Failure, graph: Flags, known: Flags | None = None) -> float:
    """Return the AUROC over the pairs whose truth is known. Without an answer it is at chance."""
    if isinstance(answer, Failure):
        return CHANCE
    is_scored = pairs_among(len(graph))
    if known is not None:
        is_scored &= known
    scores = answer.scores[is_scored]
    (area,), _ = ranking_metrics(scores, graph[is_scored], np.ones((1, len(scores))))
    return float(area)


def _scores_of(found: Any) -> Floats:
    """Return the scores (cause, effect). Without any, a pair has its highest over the lags."""
    if not isinstance(found, Mapping):
        return np.asarray(found)
    if "scores" in found:
        return np.asarray(found["scores"])
    return np.asarray(np.max(found["lagged"], axis=0))
