"""Scores are laid out here as a LaTeX `tabular`, which needs the package `booktabs`."""

from collections.abc import Sequence
from typing import NamedTuple

from causalmint.evaluation.plots import methods_in_order
from causalmint.evaluation.tables import score_text, share_unanswered
from causalmint.schema.scores import METRICS, Leaderboard, Result, Score

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After \\, these would be options.
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)
UNANSWERED = r"$^\dagger$"
PART_OF_DATA = r"$^\ddagger$"
FOOTNOTES = {
    UNANSWERED: "Some runs gave no answer, and count as no edges or as wrong.",
    PART_OF_DATA: "It read only part of the data.",
}


class Column(NamedTuple):
    """A column shows one metric of one leaderboard, below two lines of text."""

    board: Leaderboard
    metric: str
    title: str
    heading: str


def tabular(columns: Sequence[Column], decimals: int, has_one_title: bool = False) -> str:
    """Return a row for each method and control. With `has_one_title`, one title spans the table."""
    is_control: dict[str, bool] = {}
    for metric in dict.fromkeys(column.metric for column in columns):
        boards = [column.board for column in columns if column.metric == metric]
        is_control |= methods_in_order(boards, metric)
    cells = [_column(column.board, column.metric, decimals) for column in columns]

    def line(first: str, others: Sequence[str]) -> str:
        return " & ".join([first, *others]) + r" \\"

    def rows(of_controls: bool) -> list[str]:
        return [
            line(_escape(method), [column.get(method, "--") for column in cells])
            for method, control in is_control.items()
            if control == of_controls
        ]

    titles = [_escape(column.title) for column in columns]
    if has_one_title:
        titles = [rf"\multicolumn{{{len(columns)}}}{{c}}{{{titles[0]}}}"]
    all_cells = " ".join(cell for column in cells for cell in column.values())
    footnotes = [
        rf"\multicolumn{{{1 + len(columns)}}}{{l}}{{\scriptsize {mark}{text}}} \\"
        for mark, text in FOOTNOTES.items()
        if mark in all_cells
    ]
    lines = [
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        line("", titles),
        line("Method", [_escape(column.heading) for column in columns]),
        r"\midrule",
        *rows(of_controls=False),
        r"\midrule",
        line(r"\emph{Controls}", [""] * len(columns)),
        *rows(of_controls=True),
        r"\bottomrule",
        *footnotes,
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _column(leaderboard: Leaderboard, metric: str, decimals: int) -> dict[str, str]:
    """Return the cell of each method that has this metric."""
    results = [result for result in leaderboard.standings if metric in result.scores]
    choose = min if METRICS[metric].lower_is_better else max
    best = choose((result.scores[metric].value for result in results), default=None)
    decimals = decimals if METRICS[metric].decimals else 0
    cells = {}
    for result in results:
        score = result.scores[metric]
        cells[result.method] = _cell(score, decimals, score.value == best) + _marks(result)
    return cells


def _marks(result: Result) -> str:
    """Return the marks of those `FOOTNOTES` that apply to a result."""
    marks = ""
    if share_unanswered(result.runs):
        marks += UNANSWERED
    if result.data_used is not None:
        marks += PART_OF_DATA
    return marks


def _cell(score: Score, decimals: int, is_best: bool) -> str:
    value, _, interval = score_text(score, decimals).partition(" ")
    if is_best:
        value = rf"\textbf{{{value}}}"
    return rf"{value} {{\scriptsize {interval}}}" if interval else value


def _escape(text: str) -> str:
    return text.translate(LATEX_ESCAPES)
