"""These are the controls for graphs, and what it means when each of them matches the methods."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from causalmint.evaluation.method import Function
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods import controls, learnt_control
from causalmint.tasks.graph.truth import GraphTasks

FOLDS = 5

CONTROLS: dict[str, Function] = {
    "random": controls.random,
    "constant": controls.constant,
    "node_order": controls.node_order,
    "correlation": controls.correlation,
    "variance_order": controls.variance_order,
    "r2_order": controls.r2_order,
}

NO_SIGNAL = (
    "The series hardly show their graph. Make more or longer samples, with sample.count and "
    "sample.length, or lower the noise."
)
NEW_GRAPHS = "For realistic series, draw many graphs with model.graph.method: random."
SHORTCUTS = {
    "random": NO_SIGNAL,
    "constant": NO_SIGNAL,
    "node_order": f"The order of the variables gives the edges away. {NEW_GRAPHS}",
    "correlation": "The edges join the most correlated variables. For realistic series, use "
    "model.mode: direct and raise model.graph.diversity. For networks, use model.coupling: forced.",
    "variance_order": f"The variables' scales give the edges away. {NEW_GRAPHS} For networks, "
    "use model.standardised: [true].",
    "r2_order": f"Effects are plainly better explained than their causes. {NEW_GRAPHS}",
    "other_graphs": "The tasks have much the same graph, so a method can learn it by heart. "
    "Rank methods on a dataset whose graphs differ more.",
    "learnt": "It sees each series alone and no dependence at all, so here a series' own looks "
    "and place tell whether it is a cause or an effect. A learnt method can score that much "
    "without finding any cause. Rank methods on a dataset whose causes and effects are the same "
    "sort of series, such as coupled_hard.",
}

Learner = Callable[[NDArray[np.intp], NDArray[np.intp]], Floats]
"""`learner(known, asked)` guesses the graphs of some tasks from others. Both are positions."""


def learnt_guesses(scored: GraphTasks, others: GraphTasks) -> dict[str, Floats]:
    """Return the guesses (task, cause, effect) of the controls that learn from other graphs.

    Without other tasks they learn from the scored ones, by cross-validation over systems. One
    system has nothing to learn from. `learnt` is left out where scikit-learn is not installed.
    """
    if not len(others) and len(set(scored.systems.tolist())) < 2:
        return {}
    graphs: Flags = np.concatenate([scored.graph_by_variable, others.graph_by_variable])

    def mean_graph(known: NDArray[np.intp], asked: NDArray[np.intp]) -> Floats:
        return np.tile(graphs[known].mean(axis=0), (len(asked), 1, 1))

    learners: dict[str, Learner] = {"other_graphs": mean_graph}
    if find_spec("sklearn"):
        statistics = np.array([*_statistics(scored), *_statistics(others)])
        learners["learnt"] = lambda known, asked: learnt_control.guess_edges(
            statistics[known], graphs[known], statistics[asked]
        )
    guesses = {name: np.zeros(scored.graph_by_variable.shape) for name in learners}
    for known, asked in _folds(scored, others):
        for name, learner in learners.items():
            guesses[name][asked] = learner(known, asked)
    return guesses


def _folds(
    scored: GraphTasks, others: GraphTasks
) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Return the positions to learn from and to guess. The scored tasks come first."""
    if len(others):
        return [(len(scored) + np.arange(len(others)), np.arange(len(scored)))]
    folds = scored.systems % FOLDS
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in set(folds)]


def _statistics(tasks: GraphTasks) -> list[Floats]:
    series = map(tasks.observed_series, range(len(tasks)))
    return list(map(learnt_control.own_statistics, series))
