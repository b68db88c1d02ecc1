"""Runs are scored and ranked into a leaderboard, and leaderboards into mean ranks."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations

import numpy as np
import scipy
from pydantic import JsonValue

from causalmint.evaluation.evaluator import SEEDS, Answers, Evaluation, Evaluator, Run, run_method
from causalmint.evaluation.statistics import (
    DIGITS,
    Estimate,
    holm,
    jackknife_weights,
    summarise,
    weighted_mean,
)
from causalmint.schema.scores import (
    SIGNIFICANCE,
    Contrast,
    Leaderboard,
    MeanRanks,
    Result,
    Score,
    Tuning,
)

ERRORS_SHOWN = 3
UNRANKED = -1.0
"""A method that answered no task is sorted as if it had this score."""


@dataclass(frozen=True)
class Entry:
    """An entry holds the runs of one method on one dataset, before they are scored."""

    method: str
    runs: Sequence[Sequence[Run]]
    """The runs, by seed and then by task."""
    settings: dict[str, JsonValue] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    control: bool = False
    tuning: Tuning | None = None


def runs_of(answers: Answers) -> list[Run]:
    """Return the runs that would have given these answers."""
    return [Run("answered" if answer else "abstained", answer) for answer in answers]


def make_leaderboard(dataset: str, evaluator: Evaluator, entries: Sequence[Entry]) -> Leaderboard:
    """Score the entries and the controls, rank them, and compare them.

    A method that answered no task comes last, without scores.
    """
    protocol = evaluator.protocol
    entries = [*entries, *_control_entries(evaluator)]
    evaluations = {}
    values = {}
    for entry in entries:
        answers = [[run.answer for run in by_task] for by_task in entry.runs]
        if any(chain.from_iterable(answers)):
            evaluation = evaluations[entry.method] = evaluator.measure(answers)
            if protocol.metric in evaluation.scores:
                values[entry.method] = evaluation.scores[protocol.metric].value
    entries.sort(key=lambda entry: values.get(entry.method, UNRANKED), reverse=True)
    ranked = {entry.method: values[entry.method] for entry in entries if entry.method in values}

    def p_value(one: str, other: str) -> float:
        return evaluator.p_value(evaluations[one], evaluations[other])

    controls = [entry.method for entry in entries if entry.control]
    return Leaderboard(
        dataset=dataset,
        protocol=protocol,
        standings=[_result(entry, evaluations.get(entry.method)) for entry in entries],
        contrasts=_contrasts(ranked, controls, p_value) if protocol.resampled else [],
    )


def mean_ranks(by_dataset: Mapping[str, Sequence[Leaderboard]]) -> list[MeanRanks]:
    """Return the mean ranks for each metric by which two or more of the datasets are ranked.

    Each dataset has a leaderboard for each condition that it was run under.
    """
    by_metric: dict[str, dict[str, list[Leaderboard]]] = {}
    for dataset, leaderboards in by_dataset.items():
        for leaderboard in leaderboards:
            if leaderboard.ranked():
                group = by_metric.setdefault(leaderboard.protocol.metric, {})
                group.setdefault(dataset, []).append(leaderboard)
    return [_mean_ranks(metric, group) for metric, group in by_metric.items() if len(group) > 1]


def _mean_ranks(metric: str, by_dataset: Mapping[str, Sequence[Leaderboard]]) -> MeanRanks:
    """Rank those that ran on every dataset, and compare them by Wilcoxon's signed-rank test.

    The datasets are the independent units, so ranks and scores are first averaged over each one's
    conditions. Unlike a test on the mean ranks themselves, this one does not depend on which other
    methods ran (Benavoli et al., 2016).
    """
    leaderboards = list(chain.from_iterable(by_dataset.values()))
    listed = [{result.method for result in each.standings} for each in leaderboards]
    common = set.intersection(*listed)
    results = [result for result in leaderboards[0].standings if result.method in common]
    methods = [result.method for result in results]
    by_condition = [_values(methods, conditions) for conditions in by_dataset.values()]
    mean_values = np.column_stack([each.mean(axis=1) for each in by_condition])
    ranks = np.column_stack(
        [scipy.stats.rankdata(-each, axis=0).mean(axis=1) for each in by_condition]
    )
    values = dict(zip(methods, mean_values, strict=True))
    scores = {name: mean_rank(row, len(values)) for name, row in zip(values, ranks, strict=True)}
    scores = dict(sorted(scores.items(), key=lambda item: item[1].value))

    def p_value(better: str, worse: str) -> float:
        differences = values[better] - values[worse]
        untied = differences[differences != 0]
        signed_ranks = np.sign(untied) * scipy.stats.rankdata(np.abs(untied))
        if signed_ranks.sum() <= 0:  # The two alone do not stand in the order of their mean ranks.
            return 1.0
        return float(scipy.stats.wilcoxon(untied, method="exact").pvalue)

    controls = [result.method for result in results if result.control]
    best_first = {name: -score.value for name, score in scores.items()}
    return MeanRanks(
        metric=metric,
        datasets=list(by_dataset),
        ranks=scores,
        controls=controls,
        contrasts=_contrasts(best_first, controls, p_value),
        over_conditions=len(leaderboards) > len(by_dataset),
    )


def _values(methods: Sequence[str], leaderboards: Sequence[Leaderboard]) -> np.ndarray:
    """Return the ranking metric as (method, leaderboard)."""
    values = [[board.value(method) for board in leaderboards] for method in methods]
    return np.asarray(np.nan_to_num(np.array(values, dtype=float), nan=UNRANKED))


def mean_rank(by_dataset: np.ndarray, methods: int) -> Score:
    """Return a mean rank. Less 1, it is a proportion of the comparisons with the others."""
    datasets = len(by_dataset)
    others = max(methods - 1, 1)
    lost = weighted_mean((by_dataset - 1) / others, jackknife_weights(datasets))
    score = summarise(Estimate(lost[None], datasets, trials=datasets * others), scale=others)
    assert score.low is not None
    assert score.high is not None
    value, low, high = (round(1 + each, DIGITS) for each in (score.value, score.low, score.high))
    return Score(value=value, low=low, high=high)


def _control_entries(evaluator: Evaluator) -> list[Entry]:
    """Run the controls in this process, without recording their times."""
    runs: dict[str, list[list[Run]]] = {}
    for name, function in evaluator.controls.items():
        is_stochastic = "seed" in inspect.signature(function).parameters
        runs[name] = [[] for _ in range(SEEDS if is_stochastic else 1)]
    for position in range(len(evaluator.protocol.tasks) if runs else 0):
        given = evaluator.method_input(position)
        for name, function in evaluator.controls.items():
            for seed, by_task in enumerate(runs[name]):
                by_task.append(replace(run_method(function, given, seed), seconds=None))
    for name, answers in evaluator.learnt_controls().items():
        runs[name] = [runs_of(answers)]
    return [Entry(name, by_seed, control=True) for name, by_seed in runs.items()]


def _contrasts(
    ranked: Mapping[str, float], controls: Collection[str], p_value: Callable[[str, str], float]
) -> list[Contrast]:
    """Compare each method with every other, and with every control.

    `ranked` holds their scores, with the best first. Two controls are not compared, since nobody
    asks about them, and correcting for them would hide real differences.
    """
    pairs = [pair for pair in combinations(ranked, 2) if not set(pair) <= set(controls)]
    p_values = [p_value(better, worse) for better, worse in pairs]
    adjusted = holm(np.array(p_values))
    return [
        Contrast(
            better=better,
            worse=worse,
            difference=round(ranked[better] - ranked[worse], DIGITS),
            p=float(f"{p:.3g}"),
            adjusted_p=float(f"{adjusted_p:.3g}"),
            significant=bool(adjusted_p < SIGNIFICANCE),
        )
        for (better, worse), p, adjusted_p in zip(pairs, p_values, adjusted, strict=True)
    ]


def _result(entry: Entry, evaluation: Evaluation | None) -> Result:
    runs = list(chain.from_iterable(entry.runs))
    seconds = [run.seconds for run in runs if run.seconds is not None]
    errors = list(dict.fromkeys(run.problem for run in runs if run.problem))
    used = [run.used for run in runs if run.answer]
    return Result(
        method=entry.method,
        control=entry.control,
        scores=evaluation.scores if evaluation else {},
        runs=dict(Counter(run.outcome for run in runs)),
        settings=entry.settings,
        warnings=[*entry.warnings, *errors[:ERRORS_SHOWN]],
        by_share_decided=evaluation.by_share_decided if evaluation else None,
        breakdown=evaluation.breakdown if evaluation else None,
        seconds=round(sum(seconds), 1) if seconds else None,
        tuning=entry.tuning,
        data_used=round(float(np.mean(used)), DIGITS) if min(used, default=1) < 1 else None,
    )
