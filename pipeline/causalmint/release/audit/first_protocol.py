"""Sealed releases hold scores under the first protocol, which an audit must still check.

Its scores are measured again. Its intervals and tests came from a bootstrap that did not hold its
level and is no longer part of causalmint, so those are taken as stated, and listed as unchecked.
"""

from itertools import combinations

from causalmint.evaluation.statistics import DIGITS
from causalmint.generators.interface import Unchecked
from causalmint.schema.layout import ASSESSMENT
from causalmint.schema.scores import METRICS, Contrast, Leaderboard, Result, Score

UNCHECKED = Unchecked(
    ASSESSMENT,
    "difficulty",
    "An earlier protocol gave these, and its intervals can be too narrow.",
    aspect="its intervals, tests, scores by lag and wording",
)
RESAMPLES = 2000
SEEDS = 5
RANKINGS = {"auroc", "average_precision"}
SAME_METRICS = {*RANKINGS, "shd", "shd_per_edge", *(name for name in METRICS if "accuracy" in name)}
BY_LAG = {"lagged_auroc", "lagged_average_precision"}
"""The first protocol counted lag 0 in these."""


def as_first_protocol(measured: Leaderboard, stated: Leaderboard) -> Leaderboard:
    """Return what the first protocol gives, with what cannot be measured taken from `stated`.

    `measured` must come from the data and the settings of `TaskType.under_first_protocol`.
    """
    wording = stated.protocol.model_dump(include={"resampled", "test", "summary"})
    constants = {"version": 1, "seeds": SEEDS, "resamples": RESAMPLES, "tuning_tasks": []}
    protocol = measured.protocol.model_copy(update=wording | constants)
    metrics = SAME_METRICS
    if protocol.tasks_left_out == len(protocol.tasks):  # It never ranked the tasks together.
        metrics = SAME_METRICS - RANKINGS

    stated_results = {result.method: result for result in stated.standings}
    later_controls = {"learnt"}
    if not measured.protocol.tuning_tasks and "other_graphs" not in stated_results:
        later_controls.add("other_graphs")  # It was never cross-validated.
    results = [
        _result(result, stated_results.get(result.method, result), metrics)
        for result in measured.standings
        if result.method not in later_controls
    ]
    leaderboard = measured.model_copy(update={"protocol": protocol, "standings": results})
    return leaderboard.model_copy(update={"contrasts": _contrasts(leaderboard, stated)})


def _result(measured: Result, stated: Result, metrics: set[str]) -> Result:
    scores = {name: score for name, score in measured.scores.items() if name in metrics}
    by_lag = {name: score for name, score in stated.scores.items() if name in BY_LAG}
    breakdown = None
    if measured.breakdown and metrics >= RANKINGS:
        breakdown = {
            setting: _with_intervals(by_level, (stated.breakdown or {}).get(setting, {}))
            for setting, by_level in measured.breakdown.items()
        }
    changes = {
        "scores": _with_intervals(scores, stated.scores) | by_lag,
        "breakdown": breakdown,
        "settings": {name: value for name, value in measured.settings.items() if name != "lags"},
        "warnings": stated.warnings if measured.warnings else [],
        "tuning": None,
    }
    return measured.model_copy(update=changes)


def _with_intervals(scores: dict[str, Score], stated: dict[str, Score]) -> dict[str, Score]:
    return {
        name: score.model_copy(update=stated.get(name, score).model_dump(include={"low", "high"}))
        for name, score in scores.items()
    }


def _contrasts(leaderboard: Leaderboard, stated: Leaderboard) -> list[Contrast]:
    """Return a contrast for every two rows, since the first protocol compared controls too."""
    tests = {frozenset([each.better, each.worse]): each for each in stated.contrasts}
    metric = leaderboard.protocol.metric
    contrasts = []
    for better, worse in combinations(leaderboard.ranked(), 2):
        test = tests.get(frozenset([better.method, worse.method]))
        difference = better.scores[metric].value - worse.scores[metric].value
        contrast = Contrast(
            better=better.method,
            worse=worse.method,
            difference=round(difference, DIGITS),
            p=test.p if test else 1,
            adjusted_p=test.adjusted_p if test else 1,
            significant=bool(test and test.significant),
        )
        contrasts.append(contrast)
    return contrasts
