"""A leaderboard is laid out as tables and sentences.

A table is a list of rows of text, with the header first. The terminal, Markdown and pages all show
the same tables. A table has no empty column, and one with nothing to show has no rows at all.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from causalmint.io.pages import aligned
from causalmint.schema.scores import (
    METRICS,
    Contrast,
    Leaderboard,
    MeanRanks,
    Outcome,
    Result,
    Score,
)

Table = list[list[str]]


class Section(NamedTuple):
    """A section is a table of further metrics, with a title and a note on what they mean."""

    title: str
    metrics: tuple[str, ...]
    note: str


BY_TIMING = Section(
    "Lagged and same-step edges",
    ("lagged_pair_auroc", "lagged_auroc", "same_step_auroc", "adjacency_auroc"),
    "Lagged edges count at any lag from 1, and by lag only at the right one. Adjacency ignores "
    "direction. A method that gives no lags has only that.",
)
SECTIONS = (
    BY_TIMING,
    Section(
        "Yes-or-no graphs",
        (
            *("shd", "precision", "recall", "confounded_edge_share", "induced_edge_share"),
            *("own_shd", "own_false_edge_share"),
        ),
        "False and confounded is the share of the edges found that are false and join a pair with "
        "a hidden common cause. False and induced is the same for a path through unseen steps. "
        "Own is by the method's own rule, in place of the tuned threshold.",
    ),
    Section(
        "Hidden common causes",
        ("confounded_precision", "confounded_recall"),
        "These are of the pairs that a method says are confounded.",
    ),
    Section(
        "Recall by strength",
        ("recall_weak", "recall_medium", "recall_strong"),
        "The true edges are divided by their certified strength.",
    ),
)
HINDSIGHT = (
    "The gain in hindsight is what a method's score would rise by if the scored tasks chose its "
    "setting. It is never ranked."
)
FURTHER = {metric for section in SECTIONS for metric in section.metrics}
ONLY_AS_DATA = {metric for metric in METRICS if metric.endswith("_average_precision")}
HEADLINE = [name for name in METRICS if name not in {*FURTHER, *ONLY_AS_DATA, "shd_per_edge"}]
"""The metrics of the first table."""
IN_DATASHEETS = {*HEADLINE, "shd", "shd_per_edge", "lagged_auroc", "lagged_average_precision"}


def leaderboard_lines(leaderboard: Leaderboard, ranks: bool = False) -> list[str]:
    """Lay out a leaderboard for a terminal: its tables, its protocol and its warnings.

    With `ranks` there are many methods, so the tables that matter least are left to the page.
    """
    sections = [BY_TIMING] if ranks else SECTIONS
    further = [metric_table(leaderboard, each.metrics, controls=False) for each in sections]
    lines = []
    for table in filter(None, [score_table(leaderboard, ranks), *further, breakdown(leaderboard)]):
        lines += [*aligned(table), ""]
    lines += explanation(leaderboard, ranks)
    lines += [f"Warning: {warning}" for warning in leaderboard_warnings(leaderboard)]
    return lines


def mean_rank_lines(mean_ranks: MeanRanks) -> list[str]:
    """Lay out mean ranks for a terminal."""
    return [*aligned(mean_rank_table(mean_ranks)), "", mean_rank_explanation(mean_ranks)]


def score_table(leaderboard: Leaderboard, ranks: bool = False) -> Table:
    """Return the table of the main scores, and of what the methods were tuned to and could use.

    With `ranks`, the methods are numbered, and each lists those that it beats significantly.
    """
    rank_of = {}
    if ranks:
        rank_of = {result.method: rank for rank, result in enumerate(leaderboard.ranked(), 1)}
    columns: dict[str, Callable[[Result], str]] = {
        "Method": lambda result: _numbered(row_title(result), rank_of.get(result.method)),
        **_metric_columns(HEADLINE),
        "Beats": lambda result: _beaten(result.method, leaderboard.contrasts, rank_of),
        "Tuned to": _tuned_cell,
        "Data used": _used_cell,
        "Unanswered": _unanswered_cell,
    }
    return _table(leaderboard.standings, columns)


def difficulty_table(leaderboard: Leaderboard) -> Table:
    """Return the one table of scores that a datasheet and a report show."""
    metrics = [name for name in METRICS if name in IN_DATASHEETS]
    columns = {"Method": row_title, **_metric_columns(metrics), "Unanswered": _unanswered_cell}
    return _table(leaderboard.standings, columns)


def metric_table(leaderboard: Leaderboard, metrics: Sequence[str], controls: bool = True) -> Table:
    """Return the table of these metrics, with a row for each method that has any of them."""
    results = [
        result
        for result in leaderboard.standings
        if result.scores.keys() & set(metrics) and (controls or not result.control)
    ]
    return _table(results, {"Method": row_title, **_metric_columns(metrics)})


def breakdown(leaderboard: Leaderboard) -> Table:
    """Return the table of the ranking metric by each setting of the tasks."""
    by_method = {}
    for result in leaderboard.standings:
        if result.breakdown:
            by_method[row_title(result)] = {
                f"{setting} {level}": f"{score.value:.2f}"
                for setting, by_level in result.breakdown.items()
                for level, score in by_level.items()
            }
    if not by_method:
        return []
    columns = list(next(iter(by_method.values())))
    rows = [[f"{METRICS[leaderboard.protocol.metric].title} by setting", *columns]]
    for method, scores in by_method.items():
        rows.append([method, *(scores[column] for column in columns)])
    return rows


def settings_table(leaderboard: Leaderboard) -> Table:
    """Return the table of each method's runs, time, tuning and settings."""

    def of_tuning(field: str, form: str) -> Callable[[Result], str]:
        def cell(result: Result) -> str:
            value = getattr(result.tuning, field, None)
            return "" if value is None else format(value, form)

        return cell

    columns = {
        "Method": row_title,
        "Runs": lambda result: str(sum(result.runs.values())),
        "Seconds": lambda result: f"{result.seconds or 0:,.1f}",
        "Settings tried": of_tuning("tried", "d"),
        "Gain in hindsight": of_tuning("hindsight_gain", ".3f"),
        "Threshold": of_tuning("threshold", ".3g"),
        "Settings": lambda result: as_arguments(result.settings) or "none",
    }
    return _table([result for result in leaderboard.standings if not result.control], columns)


def mean_rank_table(mean_ranks: MeanRanks) -> Table:
    """Return the table of mean ranks, with those that each method beats significantly."""
    place_of = {name: place for place, name in enumerate(mean_ranks.ranks, 1)}
    rows = [["Method", "Mean rank", "Beats"]]
    for name, rank in mean_ranks.ranks.items():
        title = f"{name} (control)" if name in mean_ranks.controls else name
        beaten = _beaten(name, mean_ranks.contrasts, place_of)
        rows.append([_numbered(title, place_of[name]), score_text(rank, decimals=1), beaten])
    return _without_empty_columns(rows)


def explanation(leaderboard: Leaderboard, ranks: bool = False) -> list[str]:
    """Return the sentences that stand below the table of scores."""
    protocol = leaderboard.protocol
    sentences = protocol.sentences()
    if any(result.tuning for result in leaderboard.standings):
        if protocol.tuning_tasks:
            count = len(protocol.tuning_tasks)
            sentences.append(f"Methods are tuned on {count} other task(s), and on no scored one.")
        else:
            sentences.append("With no other task to tune on, tuning uses the data and no truth.")
    if ranks and protocol.resampled:
        sentences.append(
            f"Beats lists the rows that are significantly worse, by {protocol.test}, "
            "at 5% after Holm's correction."
        )
    return sentences


def mean_rank_explanation(mean_ranks: MeanRanks) -> str:
    """Return the sentences that stand below the table of mean ranks."""
    sentences = (
        f"Ranks are by {METRICS[mean_ranks.metric].title}, over {len(mean_ranks.datasets)} "
        "datasets, among those that ran on all. Brackets hold 95% intervals, from resampling "
        "datasets. Beats lists the rows that are significantly worse, by Wilcoxon's signed-rank "
        "test, at 5% after Holm's correction."
    )
    if mean_ranks.over_conditions:
        sentences += " A dataset counts once, with the mean over its conditions."
    return sentences


def leaderboard_warnings(leaderboard: Leaderboard) -> list[str]:
    """Return the warnings of all methods, each after its method's name."""
    results = leaderboard.standings
    return [f"{result.method}: {warning}" for result in results for warning in result.warnings]


def score_text(score: Score, decimals: int) -> str:
    """Write a score with its interval, if it has one."""
    value = f"{score.value:.{decimals}f}"
    if score.low is None or score.high is None:
        return value
    return f"{value} [{score.low:.{decimals}f}, {score.high:.{decimals}f}]"


def share_unanswered(runs: Mapping[Outcome, int]) -> float:
    """Return the share of the runs that crashed, timed out or abstained."""
    return 1 - runs.get("answered", 0) / sum(runs.values())


def as_arguments(settings: Mapping[str, JsonValue]) -> str:
    """Write settings as the arguments of a call."""
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in settings.items())


def _table(results: Sequence[Result], columns: Mapping[str, Callable[[Result], str]]) -> Table:
    rows = [[cell(result) for cell in columns.values()] for result in results]
    return _without_empty_columns([list(columns), *rows])


def _without_empty_columns(rows: Table) -> Table:
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def _metric_columns(metrics: Sequence[str]) -> dict[str, Callable[[Result], str]]:
    def column(metric: str) -> Callable[[Result], str]:
        def cell(result: Result) -> str:
            score = result.scores.get(metric)
            return score_text(score, METRICS[metric].decimals) if score else ""

        return cell

    return {METRICS[metric].title: column(metric) for metric in metrics}


def row_title(result: Result) -> str:
    """Return a method's name, and say if it is a control."""
    return f"{result.method} (control)" if result.control else result.method


def _numbered(title: str, number: int | None) -> str:
    return f"{number}. {title}" if number else title


def _tuned_cell(result: Result) -> str:
    return as_arguments(result.tuning.chosen) if result.tuning else ""


def _used_cell(result: Result) -> str:
    return "" if result.data_used is None else f"{100 * result.data_used:.3g}%"


def _unanswered_cell(result: Result) -> str:
    failures = ", ".join(
        f"{count} {outcome}" for outcome, count in result.runs.items() if outcome != "answered"
    )
    if "answered" not in result.runs:
        return f"answered no task: {failures}"
    return f"{failures} of {sum(result.runs.values())}" if failures else ""


def _beaten(method: str, contrasts: Sequence[Contrast], number_of: Mapping[str, int]) -> str:
    """Write the numbers of the rows that a method beats significantly, such as "3, 5-9"."""
    if method not in number_of:
        return ""
    won = [each for each in contrasts if each.significant and each.better == method]
    numbers = [number_of[each.worse] for each in won]
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    ranges = zip(starts, ends, strict=True)
    return ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in ranges)
