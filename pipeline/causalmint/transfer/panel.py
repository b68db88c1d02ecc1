"""The panel is the methods that run alike on twins and on tables, each at its default settings."""

from collections.abc import Callable
from pkgutil import resolve_name

import numpy as np

from causalmint.evaluation.statistics import Flags, Floats, ranking_metrics
from causalmint.methods.controls import correlation
from causalmint.methods.preparing import Found
from causalmint.methods.registry import SERIES_METHODS

LEFT_OUT = ("cuts_plus", "rcd")
"""These take many times as long as all the others together."""
METHODS = {name: method for name, method in SERIES_METHODS.items() if name not in LEFT_OUT}

Answer = Found | Floats


def panel() -> dict[str, Callable[[Floats], Answer]]:
    """Return the methods that are installed, and the control `correlation`, by name."""
    installed = {
        name: resolve_name(str(method.function))
        for name, method in METHODS.items()
        if not method.missing(name)
    }
    return installed | {"correlation": correlation}


def missing_extras() -> dict[str, list[str]]:
    """Return each extra that is not installed, with the methods that it would add."""
    missing: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        if method.extra and method.missing(name):
            missing.setdefault(method.extra, []).append(name)
    return missing


def scores_of(answer: Answer) -> Floats:
    """Return an answer's scores (cause, effect). Without any, a pair has its highest by lag."""
    if not isinstance(answer, dict):
        return answer
    if "scores" in answer:
        return np.asarray(answer["scores"])
    return np.asarray(np.max(answer["lagged"], axis=0))


def auroc(scores: Floats, graph: Flags, known: Flags | None = None) -> float:
    """Return the AUROC over the pairs of different variables whose truth is known."""
    is_scored = ~np.eye(len(graph), dtype=bool)
    if known is not None:
        is_scored &= known
    (area,), _ = ranking_metrics(scores[is_scored], graph[is_scored], np.ones((1, is_scored.sum())))
    return float(area)
