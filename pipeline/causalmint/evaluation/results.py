"""Runs are scored and ranked into a leaderboard, which is then laid out as tables and sentences.

A table is a list of rows of text, with the header first. The terminal, Markdown and pages all show
the same tables.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations

import numpy as np
from pydantic import JsonValue

from causalmint.evaluation.evaluator import (
    Evaluation,
    Evaluator,
    Function,
    Run,
    run_method,
    seeds_of,
    settings_of,
)
from causalmint.evaluation.statistics import DIGITS, holm
from causalmint.schema.scores import (
    EXACT_METHODS,
    METRICS,
    REVERSIBLE_CONTROLS,
    SIGNIFICANCE,
    Contrast,
    Leaderboard,
    Result,
)

ERRORS_SHOWN = 3
SHORTCUT_MARGIN = 0.05
"""A control that comes this close to the best method is a shortcut."""

Table = list[list[str]]


@dataclass(frozen=True)
class Entry:
    """An entry holds the runs of one method on one dataset, before they are scored."""

    method: str
    runs: Sequence[Sequence[Run]]
    """The runs, by seed and then by task."""
    settings: dict[str, JsonValue] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    control: bool = False


def run_in_process(evaluator: Evaluator, functions: Mapping[str, Function]) -> list[Entry]:
    """Run controls and other quick functions in this process, without recording their times."""
    runs: dict[str, list[list[Run]]] = {}
    for name, function in functions.items():
        runs[name] = [[] for _ in seeds_of(function)]
    for position in range(len(evaluator.protocol.tasks)):
        given = evaluator.method_input(position)
        for name, function in functions.items():
            for seed, by_task in enumerate(runs[name]):
                run = run_method(function, given, seed)
                by_task.append(replace(run, seconds=None))
    return [
        Entry(name, runs[name], settings_of(function), control=name in evaluator.controls)
        for name, function in functions.items()
    ]


def make_leaderboard(dataset: str, evaluator: Evaluator, entries: Sequence[Entry]) -> Leaderboard:
    """Score the entries and the controls, rank them, and compare every two of them.

    A method that answered no task comes last, without scores.
    """
    protocol = evaluator.protocol
    entries = [*entries, *run_in_process(evaluator, evaluator.controls)]
    evaluations = {}
    values = {}
    for entry in entries:
        answers = [[run.answer for run in by_task] for by_task in entry.runs]
        if any(chain.from_iterable(answers)):
            evaluation = evaluations[entry.method] = evaluator.measure(answers)
            if protocol.metric in evaluation.scores:
                values[entry.method] = evaluation.scores[protocol.metric].value
    entries.sort(key=lambda entry: values.get(entry.method, -1), reverse=True)
    ranked = {entry.method: values[entry.method] for entry in entries if entry.method in values}
    return Leaderboard(
        dataset=dataset,
        protocol=protocol,
        standings=[_result(entry, evaluations.get(entry.method)) for entry in entries],
        contrasts=_contrasts(evaluator, evaluations, ranked),
    )


def _contrasts(
    evaluator: Evaluator, evaluations: Mapping[str, Evaluation], ranked: Mapping[str, float]
) -> list[Contrast]:
    """Compare every two methods. `ranked` holds their scores, with the best first."""
    pairs = list(combinations(ranked, 2))
    p_values = [evaluator.p_value(evaluations[one], evaluations[other]) for one, other in pairs]
    adjusted = holm(np.array(p_values))
    return [
        Contrast(
            better=better,
            worse=worse,
            difference=round(ranked[better] - ranked[worse], DIGITS),
            p=float(f"{p_value:.3g}"),
            adjusted_p=float(f"{adjusted_p:.3g}"),
            significant=bool(adjusted_p < SIGNIFICANCE),
        )
        for (better, worse), p_value, adjusted_p in zip(pairs, p_values, adjusted, strict=True)
    ]


def _result(entry: Entry, evaluation: Evaluation | None) -> Result:
    runs = list(chain.from_iterable(entry.runs))
    seconds = [run.seconds for run in runs if run.seconds is not None]
    errors = list(dict.fromkeys(run.problem for run in runs if run.problem))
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
    )


def leaderboard_lines(leaderboard: Leaderboard, ranks: bool = False) -> list[str]:
    """Lay out a leaderboard for a terminal: its tables, its protocol and its warnings."""
    lines = []
    for table in filter(None, [score_table(leaderboard, ranks), breakdown(leaderboard)]):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        lines.append("")
    lines += explanation(leaderboard, ranks)
    lines += [f"Warning: {warning}" for warning in leaderboard_warnings(leaderboard)]
    return lines


def score_table(leaderboard: Leaderboard, ranks: bool = False) -> Table:
    """Return the table of scores, with a row for each method and no empty column.

    With `ranks`, the methods are numbered, and each lists those that it beats significantly.
    """
    rank_of = {result.method: rank for rank, result in enumerate(leaderboard.ranked(), 1)}
    significant = [contrast for contrast in leaderboard.contrasts if contrast.significant]
    titles = [metric.title for metric in METRICS.values()]
    rows = [["Method", *titles, "Beats", "Unanswered"]]
    for result in leaderboard.standings:
        name = _row_title(result)
        beaten = []
        if ranks and result.method in rank_of:
            name = f"{rank_of[result.method]}. {name}"
            beaten = [rank_of[won.worse] for won in significant if won.better == result.method]
        scores = [_score_cell(result, metric) for metric in METRICS]
        rows.append([name, *scores, _as_ranges(beaten), _unanswered_cell(result)])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def breakdown(leaderboard: Leaderboard) -> Table:
    """Return the table of the ranking metric by each setting of the tasks. It may be empty."""
    by_method = {}
    for result in leaderboard.standings:
        if result.breakdown:
            by_method[_row_title(result)] = {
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


def explanation(leaderboard: Leaderboard, ranks: bool = False) -> list[str]:
    """Return the sentences that stand below the table of scores."""
    sentences = leaderboard.protocol.sentences()
    if ranks:
        sentences.append(
            f"Beats lists the rows that are significantly worse, by {leaderboard.protocol.test}, "
            "at 5% after Holm's correction."
        )
    return sentences


def leaderboard_warnings(leaderboard: Leaderboard) -> list[str]:
    """Return the warnings of all methods, each after its method's name."""
    results = leaderboard.standings
    return [f"{result.method}: {warning}" for result in results for warning in result.warnings]


def shortcut_warning(leaderboard: Leaderboard) -> str | None:
    """Warn if the best control is close to the best method, or is not significantly worse."""
    methods: dict[str, float] = {}
    controls: dict[str, float] = {}
    for result in leaderboard.ranked():
        value = result.scores[leaderboard.protocol.metric].value
        if result.control:
            controls[result.method] = value
            if result.method in REVERSIBLE_CONTROLS:
                controls[f"{result.method}, reversed,"] = 1 - value
        elif result.method not in EXACT_METHODS:
            methods[result.method] = value
    if not methods or not controls:
        return None
    method = max(methods, key=methods.__getitem__)
    control = max(controls, key=controls.__getitem__)
    p_values = {(each.better, each.worse): each.p for each in leaderboard.contrasts}
    p_value = p_values.get((method, control), 0)  # A reversed control has not been tested.
    if controls[control] < methods[method] - SHORTCUT_MARGIN and p_value < SIGNIFICANCE:
        return None
    return (
        f"The control {control} scores {controls[control]:.2f} with no causal reasoning, and "
        f"{method} scores {methods[method]:.2f}. A good score here shows little unless it clearly "
        "beats that control."
    )


def _row_title(result: Result) -> str:
    return f"{result.method} (control)" if result.control else result.method


def _score_cell(result: Result, metric: str) -> str:
    if metric not in result.scores:
        return ""
    score = result.scores[metric]
    form = f".{METRICS[metric].decimals}f"
    value, low, high = (format(number, form) for number in (score.value, score.low, score.high))
    return f"{value} [{low}, {high}]"


def _unanswered_cell(result: Result) -> str:
    failures = ", ".join(
        f"{count} {outcome}" for outcome, count in result.runs.items() if outcome != "answered"
    )
    if "answered" not in result.runs:
        return f"answered no task: {failures}"
    return f"{failures} of {sum(result.runs.values())}" if failures else ""


def _as_ranges(numbers: list[int]) -> str:
    """Write rising numbers in short, such as "3, 5-9"."""
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    ranges = zip(starts, ends, strict=True)
    return ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in ranges)
