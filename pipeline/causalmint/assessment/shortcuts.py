"""What a guess that knows nothing of causes scores against the graph."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from causalmint.assessment.comparison import Floats
from causalmint.assessment.distances import lagged_correlation
from causalmint.metadata.assessment import Shortcut


def absolute_correlation(series: Floats) -> Floats:
    """Between each pair of variables, over all steps of all samples."""
    correlation = np.nan_to_num(np.abs(lagged_correlation(series, 0)))
    return np.asarray((correlation + correlation.T) / 2)  # symmetric, so that both directions tie


def score_guess(guess: Floats, graph: NDArray[np.bool_]) -> Shortcut | None:
    """Off the diagonal. An empty or full graph has no score."""
    off_diagonal = ~np.eye(len(graph), dtype=bool)
    truth, scores = graph[off_diagonal], guess[off_diagonal]
    if truth.all() or not truth.any():
        return None
    return Shortcut(
        auroc=round(float(roc_auc_score(truth, scores)), 4),
        average_precision=round(float(average_precision_score(truth, scores)), 4),
    )
