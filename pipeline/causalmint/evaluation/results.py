"""A board as cells of text, for the terminal, Markdown and pages.

From runs to standings, and from standings to a board.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from pydantic import JsonValue

from causalmint.evaluation.evaluator import (
    Evaluation,
    Evaluator,
    Function,
    Run,
    attempt,
    seeds_of,
    settings_of,
)
from causalmint.evaluation.statistics import DIGITS, holm
from causalmint.schema.scores import (
    SIGNIFICANCE,
    TITLES,
    Contrast,
    Leaderboard,
    Result,
    Score,
)


@dataclass(frozen=True)
class Entry:
    method: str
    runs: Sequence[Sequence[Run]]
    """By seed, then by task."""
    settings: dict[str, JsonValue] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    control: bool = False


def run_here(ruler: Evaluator, functions: Mapping[str, Function]) -> list[Entry]:
    """For the controls and other quick functions of our own. Their times are not kept."""
    runs: dict[str, list[list[Run]]] = {n: [[] for _ in seeds_of(f)] for n, f in functions.items()}
    for position in range(len(ruler.protocol.tasks)):
        question = ruler.method_input(position)
        for name, function in functions.items():
            for seed, done in enumerate(runs[name]):
                done.append(replace(attempt(function, question, seed), seconds=None))
    return [
        Entry(name, runs[name], settings_of(function), control=name in ruler.controls)
        for name, function in functions.items()
    ]


def make_leaderboard(dataset: str, ruler: Evaluator, entries: Sequence[Entry]) -> Leaderboard:
    """The controls are added. A method that answered no task comes last, without scores."""
    metric, entries = ruler.protocol.metric, [*entries, *run_here(ruler, ruler.controls)]
    measured = {
        entry.method: ruler.measure([[run.answer for run in runs] for runs in entry.runs])
        for entry in entries
        if any(run.answer for runs in entry.runs for run in runs)
    }
    values = {name: m.scores[metric].value for name, m in measured.items() if metric in m.scores}
    entries.sort(key=lambda entry: -values.get(entry.method, -1))
    pairs = list(combinations((e.method for e in entries if e.method in values), 2))
    chances = np.array([ruler.p_value(measured[a], measured[b]) for a, b in pairs])
    contrasts = [
        Contrast(
            better=a,
            worse=b,
            difference=round(values[a] - values[b], DIGITS),
            p=float(f"{p:.3g}"),
            adjusted_p=float(f"{adjusted:.3g}"),
            significant=bool(adjusted < SIGNIFICANCE),
        )
        for (a, b), p, adjusted in zip(pairs, chances, holm(chances), strict=True)
    ]
    standings = [_standing(entry, measured.get(entry.method)) for entry in entries]
    return Leaderboard(
        dataset=dataset, protocol=ruler.protocol, standings=standings, contrasts=contrasts
    )


def _standing(entry: Entry, measured: Evaluation | None) -> Result:
    runs = [run for runs in entry.runs for run in runs]
    seconds = [run.seconds for run in runs if run.seconds is not None]
    problems = list(dict.fromkeys(run.problem for run in runs if run.problem))
    return Result(
        method=entry.method,
        control=entry.control,
        scores=measured.scores if measured else {},
        runs=dict(Counter(run.outcome for run in runs)),
        settings=entry.settings,
        warnings=[*entry.warnings, *problems[:3]],
        by_share_decided=measured.by_share_decided if measured else None,
        breakdown=measured.breakdown if measured else None,
        seconds=round(sum(seconds), 1) if seconds else None,
    )


CLOSE = 0.05
EXACT = "oracle"  # it shows that the problems can be solved, and not that a method is good
ORDERS = {"node_order", "variance_order", "r2_order"}  # reversed, each is as easy a guess


def cells(board: Leaderboard, ranks: bool = False) -> list[list[str]]:
    """A header, then a row for each method. With `ranks`, also whom each beats significantly."""
    metrics = [m for m in TITLES if any(m in standing.scores for standing in board.standings)]
    ranked = [s for s in board.standings if board.protocol.metric in s.scores]
    rank = {standing.method: number for number, standing in enumerate(ranked, 1)}
    rows = [["Method", *(TITLES[metric] for metric in metrics), "Beats", "Unanswered"]]
    for s in board.standings:
        beaten = [rank[c.worse] for c in board.contrasts if c.significant and c.better == s.method]
        number = f"{rank[s.method]}. " if ranks and s.method in rank else ""
        scores = [_interval(s.scores[m], m == "shd") if m in s.scores else "" for m in metrics]
        name = f"{number}{s.method}{' (control)' * s.control}"
        rows.append([name, *scores, _spans(beaten) if ranks else "", _failures(s)])
    used = [i for i in range(len(rows[0])) if any(row[i] for row in rows[1:])]
    return [[row[i] for i in used] for row in rows]


def breakdown(board: Leaderboard) -> list[list[str]]:
    """As `cells`, for the metric that ranks on the tasks with each setting. It may be empty."""
    rows = [(s, s.breakdown) for s in board.standings if s.breakdown]
    columns = [(setting, value) for setting, v in rows[0][1].items() for value in v] if rows else []
    header = [f"{TITLES[board.protocol.metric]} by setting", *(" ".join(c) for c in columns)]
    return [header] * bool(rows) + [
        [f"{s.method}{' (control)' * s.control}", *(f"{b[k][v].value:.2f}" for k, v in columns)]
        for s, b in rows
    ]


def leaderboard_lines(board: Leaderboard, ranks: bool = False) -> list[str]:
    found = []
    for rows in filter(None, [cells(board, ranks), breakdown(board)]):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        found += [*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), ""]
    return [
        *found,
        *explanation(board, ranks),
        *(f"Warning: {w}" for w in leaderboard_warnings(board)),
    ]


def explanation(board: Leaderboard, ranks: bool = False) -> list[str]:
    protocol = board.protocol
    sentences = [
        protocol.summary,
        f"Brackets hold 95% intervals, from resampling {protocol.resampled}.",
    ]
    if protocol.tasks_left_out:
        sentences.append(
            f"{protocol.tasks_left_out} graph(s) are empty or full, and have no AUROC."
        )
    if ranks:
        sentences.append(
            f"Beats lists the rows that are significantly worse, by {protocol.test}, at 5% after "
            "Holm's correction."
        )
    return sentences


def leaderboard_warnings(board: Leaderboard) -> list[str]:
    return [f"{s.method}: {warning}" for s in board.standings for warning in s.warnings]


def shortcut_warning(board: Leaderboard) -> str | None:
    """Where the best control comes close to the best method."""
    metric = board.protocol.metric
    methods, guesses = dict[str, float](), dict[str, float]()
    for s in (s for s in board.standings if metric in s.scores and s.method != EXACT):
        (guesses if s.control else methods)[s.method] = s.scores[metric].value
        if s.control and s.method in ORDERS:
            guesses[f"{s.method}, reversed,"] = 1 - s.scores[metric].value
    if not methods or not guesses:
        return None
    method, guess = (max(found, key=found.__getitem__) for found in (methods, guesses))
    chance = max(
        (c.p for c in board.contrasts if (c.better, c.worse) == (method, guess)), default=0
    )
    if guesses[guess] < methods[method] - CLOSE and chance < SIGNIFICANCE:
        return None
    return (
        f"The control {guess} scores {guesses[guess]:.2f} with no causal reasoning, and {method} "
        f"scores {methods[method]:.2f}. A good score here shows little unless it clearly beats "
        "that control."
    )


def _interval(score: Score, count: bool) -> str:
    form = ".0f" if count else ".3f"
    return f"{score.value:{form}} [{score.low:{form}}, {score.high:{form}}]"


def _failures(standing: Result) -> str:
    failed = [f"{n} {outcome}" for outcome, n in standing.runs.items() if outcome != "answered"]
    if "answered" not in standing.runs:
        return f"answered no task: {', '.join(failed)}"
    return f"{', '.join(failed)} of {sum(standing.runs.values())}" if failed else ""


def _spans(numbers: list[int]) -> str:
    """Such as 3, 5-9."""
    starts = [n for n in numbers if n - 1 not in numbers]
    ends = [n for n in numbers if n + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))
