"""The learnt control guesses edges from what each series looks like alone.

Boosted trees learn, from other tasks and their graphs, which sorts of series tend to be causes and
effects. They see each series' statistics, how those rank within its task, and its place among the
variables. They see no statistic of two series together, so they cannot detect any dependence. What
they score is therefore a shortcut in the dataset.
"""

import numpy as np
from numpy.typing import NDArray

from causalmint.methods.preparing import RIDGE, Floats, at_most, standardised

AUTOCORRELATION_LAGS = (1, 2, 5, 10, 25)
MOST_VALUES = 4000
"""About this many values of each series are read."""
MOST_PAIRS = 50_000
TREES = 100


def own_statistics(x: Floats) -> Floats:
    """Return (variable, statistic) for series (sample, time, variable), each described alone."""
    _, steps, _ = x.shape
    x = at_most(x, max(MOST_VALUES // steps, 1))[:, :MOST_VALUES]
    values = standardised(x)
    statistics = [x.mean(axis=(0, 1)), _log_deviation(x), *_shape(values)]
    statistics.append(values.mean(axis=1).std(axis=0))
    for order in (1, 2, 3):
        if order < steps:
            statistics.append(_log_deviation(np.diff(values, order, axis=1)))
    if steps > 1:
        statistics += _shape(standardised(np.diff(values, axis=1)))
    for lag in AUTOCORRELATION_LAGS:
        if lag < steps:
            statistics.append((values[:, lag:] * values[:, :-lag]).mean(axis=(0, 1)))
    return np.column_stack(statistics)


def guess_edges(known: Floats, graphs: NDArray[np.bool_], asked: Floats) -> Floats:
    """Return the probability of each edge (task, cause, effect) in the asked tasks.

    Args:
        known: `own_statistics` of the tasks to learn from, as (task, variable, statistic).
        graphs: Their true graphs (task, cause, effect).
        asked: `own_statistics` of the tasks to guess.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier  # It takes a second to import.

    tasks, variables, _ = asked.shape
    chosen = np.random.default_rng(0).permutation(graphs.size)[:MOST_PAIRS]
    is_edge = graphs.ravel()[chosen]
    if is_edge.all() or not is_edge.any():
        return np.full((tasks, variables, variables), 0.5)
    trees = HistGradientBoostingClassifier(max_iter=TREES, early_stopping=False, random_state=0)
    trees.fit(_pair_features(known, chosen), is_edge)
    all_pairs = np.arange(tasks * variables**2)
    _, probabilities = trees.predict_proba(_pair_features(asked, all_pairs)).T
    return np.asarray(probabilities.reshape(tasks, variables, variables))


def _pair_features(statistics: Floats, pairs: NDArray[np.intp]) -> Floats:
    """Return (pair, feature). `pairs` are positions in a flattened array (task, cause, effect)."""
    tasks, variables, _ = statistics.shape
    task, cause, effect = np.unravel_index(pairs, (tasks, variables, variables))
    ranks = (statistics[:, :, None] > statistics[:, None]).sum(axis=2)
    described = np.dstack([statistics, ranks])
    of_cause = np.column_stack([described[task, cause], cause])
    of_effect = np.column_stack([described[task, effect], effect])
    return np.column_stack([of_cause, of_effect, of_cause - of_effect])


def _log_deviation(x: Floats) -> Floats:
    return np.asarray(np.log(x.std(axis=(0, 1)) + RIDGE))


def _shape(values: Floats) -> list[Floats]:
    """Return the skewness and the kurtosis of standardised series."""
    squares = np.square(values)
    return [(squares * values).mean(axis=(0, 1)), np.square(squares).mean(axis=(0, 1))]
