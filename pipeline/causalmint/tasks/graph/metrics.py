"""Predicted graphs are measured against the true ones. docs/scoring.md defines each metric.

Each ordered pair (cause, effect) is one case of a binary classification. Each task is scored alone,
and a dataset's score is the mean over its tasks.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from causalmint.evaluation.evaluator import Answers
from causalmint.evaluation.statistics import (
    Estimate,
    Flags,
    Floats,
    jackknife_weights,
    ranking_metrics,
    weighted_mean,
)
from causalmint.tasks.graph.truth import GraphTasks

FEWEST_VARIABLES = 4
"""One system with fewer scored variables or nodes than this gets no intervals."""
MOST_VARIABLE_GROUPS = 20
STRENGTHS = ("weak", "medium", "strong")
LAG = 2
"""This is the axis of lags in an array (seed, task, lag, cause, effect)."""


class Jackknife:
    """This averages a metric over tasks, while leaving out one independent unit at a time.

    The units are systems. Where there is only one, they are its variables: one is left out of all
    tasks at once, both as a cause and as an effect (Snijders and Borgatti, 1999).

    The arrays of predictions have the axes (seed, task, ..., cause, effect). Those of the truth
    lack the first.
    """

    def __init__(self, tasks: GraphTasks) -> None:
        self.systems = tasks.systems
        self.variables = len(tasks.members)
        system_count = len(set(self.systems.tolist()))
        self.is_over_systems = system_count > 1
        self.task_weights = np.ones((1, len(tasks)))  # Its axes are (replicate, task).
        kept = np.ones((1, self.variables))
        if self.is_over_systems:
            self.task_weights = jackknife_weights(system_count)[:, self.systems]
        elif self.variables >= FEWEST_VARIABLES:
            kept = jackknife_weights(self.variables, MOST_VARIABLE_GROUPS)
        self.pair_weights = kept[:, :, None] * kept[:, None]  # (replicate, cause, effect)

    @property
    def replicates(self) -> int:
        """How many times something is left out."""
        return max(len(self.task_weights), len(self.pair_weights)) - 1

    def ranking(self, scores: Floats, truth: Flags, scored: Flags) -> tuple[Estimate, Estimate]:
        """Return the AUROC and the average precision.

        A task counts only if it has both an edge and a non-edge. If none has, all tasks' pairs are
        ranked together.
        """
        positives = _count_by_task(truth & scored)
        negatives = _count_by_task(~truth & scored)
        trials = np.minimum(positives, negatives)
        if not trials.any():
            return self._pooled_ranking(scores, truth, scored, positives, negatives)
        seeds, tasks, *_ = scores.shape
        values = np.full((2, seeds, len(self.pair_weights), tasks), np.nan)
        for task in np.flatnonzero(trials):
            cases = scored[task]
            weights = self._weights_of(cases)
            for seed in range(seeds):
                given = scores[seed, task][cases]
                values[:, seed, :, task] = ranking_metrics(given, truth[task][cases], weights)
        aurocs, precisions = values
        return self._mean(aurocs, trials), self._mean(precisions, positives * (trials > 0))

    def share(self, hits: Flags, among: Flags) -> Estimate:
        """Return the share of `hits` among some pairs. A task with no such pair does not count."""
        hits, among = np.broadcast_arrays(hits & among, among)
        with np.errstate(invalid="ignore"):
            shares = self._count(hits) / self._count(among)
        return self._mean(shares, trials=among.sum(axis=(2, 3)).mean(axis=0))

    def _count(self, pairs: Flags) -> Floats:
        """Count the pairs (seed, task, cause, effect) that are kept, as (seed, replicate, task)."""
        return np.asarray(np.einsum("stce,rce->srt", pairs, self.pair_weights, optimize=True))

    def _pooled_ranking(
        self, scores: Floats, truth: Flags, scored: Flags, positives: Floats, negatives: Floats
    ) -> tuple[Estimate, Estimate]:
        values = np.full((2, len(scores), 1 + self.replicates), np.nan)
        if positives.any() and negatives.any():
            task_of_case, *_ = np.nonzero(scored)
            weights = self.task_weights[:, task_of_case] * self._weights_of(scored)
            for seed, given in enumerate(scores):
                values[:, seed] = ranking_metrics(given[scored], truth[scored], weights)
        rarer = min(positives, negatives, key=self._independent_trials)
        aurocs, precisions = values
        return self._estimate(aurocs, rarer), self._estimate(precisions, rarer)

    def _weights_of(self, cases: Flags) -> Floats:
        """Return (replicate, case) for the true entries of an array (..., cause, effect)."""
        *_, causes, effects = np.nonzero(cases)
        return np.asarray(self.pair_weights[:, causes, effects])

    def _mean(self, values: Floats, trials: Floats) -> Estimate:
        """Average (seed, replicate, task) over the tasks. `trials` are those of each task."""
        return self._estimate(weighted_mean(values, self.task_weights), trials)

    def _estimate(self, replicates: Floats, trials: Floats) -> Estimate:
        units = self.variables
        if self.is_over_systems:
            units = len(set(self.systems[trials > 0].tolist()))
        return Estimate(replicates, units, self._independent_trials(trials))

    def _independent_trials(self, trials: Floats) -> float:
        """Count each system once, with the mean of the trials of its tasks that have any."""
        tasks = np.bincount(self.systems, trials > 0)
        return float((np.bincount(self.systems, trials) / tasks.clip(1)).sum())


class GraphMetrics:
    """This measures answers to some tasks on every metric. A missing answer counts as no edges."""

    def __init__(self, tasks: GraphTasks) -> None:
        self.tasks = tasks
        self.jackknife = Jackknife(tasks)
        self.pairs = int(tasks.scored.any(axis=0).sum())
        """How many pairs a graph has, so that a share of them can be given as a count."""

    def all(self, by_seed: Sequence[Answers]) -> dict[str, Estimate]:
        """Return each metric for which all answers have the part that it needs.

        `shd` and `own_shd` are shares of `pairs`.
        """
        given = [answer for answers in by_seed for answer in answers if answer]
        parts = set.intersection(*map(set, given)) if given else set()
        scores = self.stacked(by_seed, "scores")
        estimates = dict(self._rankings("", scores, self.tasks.graph, self.tasks.scored))
        estimates |= self._adjacencies(scores)
        if "lagged" in parts:
            estimates |= self._by_lag(by_seed, scores)
        if "graph" in parts:
            estimates |= self._decisions(self.stacked(by_seed, "graph") > 0)
        if "own_graph" in parts:
            own = self._decisions(self.stacked(by_seed, "own_graph") > 0)
            estimates |= {f"own_{name}": own[name] for name in ("shd", "false_edge_share")}
        if "confounded" in parts:
            estimates |= self._confounding(self.stacked(by_seed, "confounded") > 0)
        return {name: each for name, each in estimates.items() if not np.isnan(each.value)}

    def auroc(self, by_seed: Sequence[Answers], among: Flags | None = None) -> Estimate:
        """Return the AUROC of the summary graph, over all tasks or those marked by `among`."""
        scored = self.tasks.scored
        if among is not None:
            scored = scored & among[:, None, None]
        auroc, _ = self.jackknife.ranking(self.stacked(by_seed, "scores"), self.tasks.graph, scored)
        return auroc

    def stacked(self, by_seed: Sequence[Answers], part: str) -> Floats:
        """Return one part of the answers as (seed, task, cause, effect), at the scored level."""
        nothing = np.full(self.tasks.graph_by_variable.shape[1:], _no_edge(by_seed, part))
        parts = [[each[part] if each else nothing for each in answers] for answers in by_seed]
        return self.tasks.to_level(np.array(parts, dtype=float))

    @cached_property
    def _edges_by_strength(self) -> dict[str, Flags]:
        """The true edges (task, cause, effect) in each third of all their strengths."""
        strength = self.tasks.strength
        edges = self.tasks.graph & self.tasks.scored
        if strength is None or edges.sum() < len(STRENGTHS):
            return {}
        third = np.digitize(strength, np.quantile(strength[edges], [1 / 3, 2 / 3]))
        return {name: edges & (third == number) for number, name in enumerate(STRENGTHS)}

    def _rankings(
        self, prefix: str, scores: Floats, truth: Flags, scored: Flags
    ) -> Iterator[tuple[str, Estimate]]:
        auroc, precision = self.jackknife.ranking(scores, truth, scored)
        yield f"{prefix}auroc", auroc
        yield f"{prefix}average_precision", precision

    def _adjacencies(self, scores: Floats) -> dict[str, Estimate]:
        """Score whether two variables are joined at all, which an unoriented edge says in full."""
        edges = self.tasks.graph & self.tasks.scored
        is_joined = edges | edges.mT
        is_settled = is_joined | (self.tasks.scored & self.tasks.scored.mT)
        either_way = np.maximum(scores, scores.mT)
        return dict(self._rankings("adjacency_", either_way, is_joined, np.triu(is_settled, 1)))

    def _by_lag(self, by_seed: Sequence[Answers], scores: Floats) -> dict[str, Estimate]:
        """Score the edges within a step, those between steps, and each of those at its own lag.

        Where an answer claims nothing at lag 0, its summary `scores` are about lagged edges alone.
        They then rank those, since a joint test can do better than the best single lag.
        """
        truth = self.tasks.lagged_graph
        scored = self.tasks.scored
        lags = self.tasks.longest_lag + 1
        variables = len(self.tasks.members)
        lagged = self._stacked_lags(by_seed, at_least=lags)
        between_different = scored & ~np.eye(variables, dtype=bool)
        estimates = dict(
            self._rankings("same_step_", lagged[:, :, 0], truth[:, 0], between_different)
        )
        if lags > 1:
            claims_nothing = np.ptp(lagged[:, :, 0], axis=(-2, -1), keepdims=True) == 0
            at_any_lag = np.where(claims_nothing, scores, lagged[:, :, 1:].max(axis=LAG))
            is_lagged = np.asarray(truth[:, 1:].any(axis=1))
            truth = truth[:, 1:lags]
            at_each_lag = np.broadcast_to(scored[:, None], truth.shape)
            estimates |= self._rankings("lagged_pair_", at_any_lag, is_lagged, scored)
            estimates |= self._rankings("lagged_", lagged[:, :, 1:lags], truth, at_each_lag)
        return estimates

    def _stacked_lags(self, by_seed: Sequence[Answers], at_least: int) -> Floats:
        """Return (seed, task, lag, cause, effect). A lag that an answer lacks ranks last in it."""
        given = [answer["lagged"] for answers in by_seed for answer in answers if answer]
        lags = max(at_least, *map(len, given))
        tasks, variables, _ = self.tasks.graph_by_variable.shape
        shape = (len(by_seed), tasks, lags, variables, variables)
        stacked = np.full(shape, _no_edge(by_seed, "lagged"))
        for seed, answers in enumerate(by_seed):
            for task, answer in enumerate(answers):
                if answer:
                    lagged = answer["lagged"]
                    stacked[seed, task] = lagged.min(initial=0)
                    stacked[seed, task, : len(lagged)] = lagged
        return self.tasks.to_level(stacked)

    def _confounding(self, claimed: Flags) -> dict[str, Estimate]:
        """Score the pairs (seed, task, cause, effect) that are said to share a hidden cause."""
        truth = self.tasks.confounded
        if truth is None:
            return {}
        claimed = claimed | claimed.mT
        scored = np.triu(self.tasks.scored | self.tasks.scored.mT, 1)
        return {
            "confounded_precision": self.jackknife.share(truth, among=claimed & scored),
            "confounded_recall": self.jackknife.share(claimed, among=truth & scored),
        }

    def _decisions(self, graph: Flags) -> dict[str, Estimate]:
        """Score a yes-or-no graph (seed, task, cause, effect)."""
        share = self.jackknife.share
        truth = self.tasks.graph
        scored = self.tasks.scored
        found = graph & scored
        is_wrong = (graph != truth) & scored
        estimates = {
            "shd": share(is_wrong, among=np.asarray(scored.any(axis=0))),
            "shd_per_edge": share(is_wrong, among=scored),
            "precision": share(truth, among=found),
            "recall": share(graph, among=truth & scored),
            "false_edge_share": share(~truth, among=found),
        }
        if self.tasks.confounded is not None:
            estimates["confounded_edge_share"] = share(~truth & self.tasks.confounded, among=found)
        if self.tasks.induced is not None:
            estimates["induced_edge_share"] = share(~truth & self.tasks.induced, among=found)
        for name, edges in self._edges_by_strength.items():
            estimates[f"recall_{name}"] = share(graph, among=edges)
        return estimates


def best_threshold(scores: Floats, truth: Flags) -> float | None:
    """Return the threshold on scores (case) with the highest F1, or None if none can be told.

    With k cases above it, F1 = 2 true positives / (k + positives). The threshold lies halfway
    between two scores. The fewest errors would not do, since a weak method has those with no edges.
    """
    levels, level_of_case = np.unique(-scores, return_inverse=True)
    if len(levels) < 2 or not truth.any():
        return None
    true_positives = np.bincount(level_of_case, truth).cumsum()
    found = np.bincount(level_of_case).cumsum()
    f1 = 2 * true_positives / (found + truth.sum())
    last = int(f1[:-1].argmax())
    return float(-(levels[last] + levels[last + 1]) / 2)


def _no_edge(by_seed: Sequence[Answers], part: str) -> float:
    """Return the score of what was not answered. It ranks last even where tasks are pooled."""
    lowest = [answer[part].min() for answers in by_seed for answer in answers if answer]
    return float(min([0, *lowest]))


def _count_by_task(cases: Flags) -> Floats:
    return np.asarray(cases.reshape(len(cases), -1).sum(axis=1), dtype=float)
