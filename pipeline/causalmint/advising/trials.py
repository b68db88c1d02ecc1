"""The methods are tried on twins, whose known graphs give each its scores and its threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from causalmint.advising.dependence import dependent_pairs
from causalmint.evaluation.statistics import (
    Estimate,
    Flags,
    jackknife_weights,
    summarise,
    weighted_mean,
)
from causalmint.progress import track
from causalmint.schema.scores import Score
from causalmint.tasks.graph.metrics import best_threshold
from causalmint.transfer.answers import Answer, Failure, Function, ask, auroc, pairs_among
from causalmint.transfer.parts import first_share, step_count
from causalmint.transfer.twins import Twin

PAIRS_WANTED = 2000
FEWEST_TWINS = 8
MOST_TWINS = 24
MOST_SHORTENED = 12
SHARES = (1 / 8, 1 / 4, 1 / 2)
"""The twins are cut to these shares of their length, to show what more data bring."""


@dataclass(frozen=True, eq=False)
class Trial:
    """This is how one method did on the twins."""

    answers: list[Answer | Failure]
    """One for each twin."""
    auroc: Score
    """The mean over the twins. One without an answer counts as chance."""
    threshold: float
    """The score that gives the best F1 over all twins."""
    false_share: Score | None
    """The share of the kept edges that are false, or None if it kept none."""
    recall: Score | None
    """The share of the true edges that are kept."""


def twin_count(variables: int) -> int:
    """Return how many twins to make. A wide twin takes longer, and has more pairs to score."""
    pairs = variables * (variables - 1)
    return int(np.clip(round(PAIRS_WANTED / pairs), FEWEST_TWINS, MOST_TWINS))


def run_trials(
    methods: Mapping[str, Function], twins: Sequence[Twin]
) -> dict[str, Trial | Failure]:
    """Try each method on all twins. One that answers on half of them or fewer has failed."""
    answers: dict[str, list[Answer | Failure]] = {name: [] for name in methods}
    for twin in track(twins, "running the methods on twins"):
        for name, method in methods.items():
            answers[name].append(ask(method, twin.x))
    graphs = [twin.graph for twin in twins]
    dependent = [dependent_pairs(twin.x) for twin in twins]
    return {name: judge(answers[name], graphs, dependent) for name in methods}


def judge(
    answers: list[Answer | Failure], graphs: Sequence[Flags], dependent: Sequence[Flags]
) -> Trial | Failure:
    """Score one method's answers against the twins' graphs (cause, effect).

    Edges are kept as on the table, among the `dependent` pairs. Each twin's are kept by a threshold
    that is tuned on the others, so the shares of false and of found edges are out of sample.
    """
    failures = [answer for answer in answers if isinstance(answer, Failure)]
    if 2 * len(failures) >= len(answers):
        return Failure(f"It failed on the twins. {failures[0].reason}")
    is_pair = pairs_among(len(graphs[0]))
    truth = np.array(graphs, dtype=bool) & is_pair
    kept = np.zeros_like(truth)
    for position, answer in enumerate(answers):
        if isinstance(answer, Answer):
            threshold = _tuned_threshold(answers, truth, left_out=position)
            kept[position] = answer.above(threshold) & dependent[position]
    pairs = (1, 2)
    return Trial(
        answers=answers,
        auroc=_mean_auroc(answers, graphs),
        threshold=_tuned_threshold(answers, truth),
        false_share=_pooled_share((kept & ~truth).sum(pairs), kept.sum(pairs)),
        recall=_pooled_share((kept & truth).sum(pairs), truth.sum(pairs)),
    )


def scores_by_length(
    methods: Mapping[str, Function], trials: Mapping[str, Trial], twins: Sequence[Twin]
) -> dict[str, dict[int, Score]]:
    """Return each method's AUROC by the number of steps, on the same few twins cut ever shorter.

    A length at which a method has no answer on some twin is left out.
    """
    twins = twins[:MOST_SHORTENED]
    graphs = [twin.graph for twin in twins]
    curves: dict[str, dict[int, Score]] = {name: {} for name in methods}
    for share in track(SHARES, "shortening the twins"):
        shortened = [first_share(twin.x, share) for twin in twins]
        for name, method in methods.items():
            answers = [ask(method, x) for x in shortened]
            if all(isinstance(answer, Answer) for answer in answers):
                curves[name][step_count(shortened[0])] = _mean_auroc(answers, graphs)
    for name in methods:
        whole = trials[name].answers[: len(twins)]
        curves[name][step_count(twins[0].x)] = _mean_auroc(whole, graphs)
    return curves


def _tuned_threshold(
    answers: Sequence[Answer | Failure], truth: Flags, left_out: int | None = None
) -> float:
    """Return the threshold with the best F1 against truth(twin, cause, effect), or infinity."""
    is_pair = pairs_among(truth.shape[-1])
    scores = {
        position: answer.scores[is_pair]
        for position, answer in enumerate(answers)
        if isinstance(answer, Answer) and position != left_out
    }
    edges = truth[list(scores)][:, is_pair]
    threshold = best_threshold(np.concatenate(list(scores.values())), edges.ravel())
    return np.inf if threshold is None else threshold


def _mean_auroc(answers: Sequence[Answer | Failure], graphs: Sequence[Flags]) -> Score:
    values = [auroc(answer, graph) for answer, graph in zip(answers, graphs, strict=True)]
    pairs = pairs_among(len(graphs[0])).sum()
    return _weighted_score(values, np.full(len(values), pairs))


def _pooled_share(counts: np.ndarray, totals: np.ndarray) -> Score | None:
    """Return the sum of `counts` over that of `totals`, each by twin, or None if that is 0."""
    if not totals.any():
        return None
    return _weighted_score(counts / totals.clip(min=1), totals)


def _weighted_score(shares: ArrayLike, cases: np.ndarray) -> Score:
    """Return the mean of the twins' shares, weighted by their cases, with its interval."""
    weights = jackknife_weights(len(cases)) * cases
    replicates = weighted_mean(np.asarray(shares, dtype=float), weights)
    return summarise(Estimate(replicates[None], units=len(cases), trials=float(cases.sum())))
