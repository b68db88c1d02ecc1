"""Predictions that follow another convention, such as effects in rows, are noticed here."""

from collections.abc import Callable

import numpy as np

from causalmint.evaluation.evaluator import Answers
from causalmint.evaluation.statistics import Floats
from causalmint.tasks.graph.metrics import GraphMetrics

Change = Callable[[Floats], Floats]

CONVENTIONS: dict[str, tuple[Change, str]] = {
    "Transposed": (np.matrix_transpose, "Causes belong in rows, and effects in columns."),
    "Negated": (np.negative, "A higher score should mean a likelier edge, unlike a p-value."),
    "Without their signs": (np.abs, "A negative score counts as less likely than zero."),
}
"""For each common mistake, the function that undoes it and the rule that it breaks."""
# A mistake is suspected if undoing it raises the AUROC by this much, and to at least this much.
SUSPECT_GAIN = 0.1
SUSPECT_AUROC = 0.7
PART_TITLES = {"graph": "the yes-or-no edges", "lagged": "the lags", "scores": "the predictions"}


def convention_warnings(metrics: GraphMetrics, answers: Answers) -> list[str]:
    """Return a warning for each convention under which the answers would score far better."""

    def auroc_after(change: Change, part: str) -> float:
        changed = [
            {"scores": _max_over_lags(change(answer[part]))} if answer else None
            for answer in answers
        ]
        return metrics.auroc([changed]).value

    warnings = {}
    for part, title in PART_TITLES.items():
        if not all(part in answer for answer in answers if answer):
            continue
        as_given = auroc_after(np.positive, part)
        for mistake, (undo, rule) in CONVENTIONS.items():
            undone = auroc_after(undo, part)
            if undone >= max(as_given + SUSPECT_GAIN, SUSPECT_AUROC):
                warnings[mistake] = (
                    f"{mistake}, {title} would score AUROC {undone:.2f}, not {as_given:.2f}. "
                    f"{rule} They were scored as given."
                )
    return list(warnings.values())


def _max_over_lags(scores: Floats) -> Floats:
    """Return each pair's highest score over the lags, if `scores` has any.

    A lag at which all scores are equal is padding. It is left out, since a change of sign would
    make it the highest.
    """
    by_lag = scores.reshape(-1, *scores.shape[-2:])
    varies = np.ptp(by_lag, axis=(1, 2)) > 0
    if varies.any():
        by_lag = by_lag[varies]
    return np.asarray(by_lag.max(axis=0))
