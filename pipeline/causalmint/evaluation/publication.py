"""`Results` is what `causalmint.bench` returns: scores as a DataFrame, as LaTeX and as figures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from causalmint.errors import CausalmintError, install_advice
from causalmint.evaluation import plots, tables
from causalmint.evaluation.leaderboard import notebook_html
from causalmint.io.figures import can_draw, drawing, for_notebooks
from causalmint.schema.base import nearest
from causalmint.schema.scores import METRICS, Leaderboard, LeaderboardFile, Outcome, Result, Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["dataset", "condition", "level", "method", "metric", "value", "low", "high", "control"]
CLEAN = {"condition": "clean", "level": 0.0}
"""This is the condition of data that are scored as they are stored."""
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


class Results:
    """These are the scores of some methods and the controls on some datasets.

    They print as tables, in a terminal and in a notebook.

    Attributes:
        document: All that leaderboard.json holds, such as each method's settings and the tests.
    """

    def __init__(self, document: LeaderboardFile) -> None:
        self.document = document

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each dataset, condition, level, method and metric.

        `value` is the score, and `low` and `high` are the ends of its 95% interval, or NaN where
        there is none. Further columns say whether the method is a `control`, its `settings`, the
        share of `data_used`, its `seconds`, its `hindsight_gain`, and the share of its runs that
        were `unanswered`, by a crash, a time-out or an abstention.
        """
        rows = []
        for leaderboard in self.document.boards:
            for row in leaderboard.rows():
                tuning = row["tuning"] or {}
                row["hindsight_gain"] = tuning.get("hindsight_gain")
                row["unanswered"] = _share_unanswered(row["runs"])
                rows.append(row | CLEAN)
        numbers = ["data_used", "seconds", "hindsight_gain", "unanswered"]
        frame = pd.DataFrame(rows, columns=[*COLUMNS, "settings", *numbers])
        frame = frame.astype(dict.fromkeys(["value", "low", "high", *numbers], float))
        return frame.fillna({"data_used": 1})

    def mean_ranks(self) -> pd.DataFrame:
        """Return each method's mean rank over the datasets, with its 95% interval. 1 is the best.

        It has no rows unless two or more datasets are ranked by the same metric.
        """
        rows = [
            (method, each.metric, rank.value, rank.low, rank.high, method in each.controls)
            for each in self.document.mean_ranks
            for method, rank in each.ranks.items()
        ]
        return pd.DataFrame(rows, columns=["method", "metric", "value", "low", "high", "control"])

    def to_latex(self, metrics: str | Sequence[str] | None = None, decimals: int = 2) -> str:
        """Return a `tabular` with a row for each method, and each score's 95% interval.

        The best value of each column is bold, even if a control has it. A footnote marks a score
        with unanswered runs, or from only part of the data. It needs `booktabs`.

        Args:
            metrics: What to show for each dataset. By default, the metric that ranks the methods.
            decimals: How many decimals a proportion has.
        """
        if isinstance(metrics, str):
            metrics = [metrics]
        columns = [(board, board.protocol.metric) for board in self.document.boards]
        if metrics is not None:
            having = {metric: self._having(metric) for metric in metrics}
            boards = self.document.boards
            columns = [(each, name) for each in boards for name in having if each in having[name]]
        is_control: dict[str, bool] = {}
        for metric in dict.fromkeys(metric for _, metric in columns):
            is_control |= plots.methods_in_order(self.document.boards, metric)
        cells = [_latex_column(board, metric, decimals) for board, metric in columns]

        def line(first: str, others: Sequence[str]) -> str:
            return " & ".join([first, *others]) + r" \\"

        def rows(of_controls: bool) -> list[str]:
            return [
                line(_escape(method), [column.get(method, "--") for column in cells])
                for method, control in is_control.items()
                if control == of_controls
            ]

        all_cells = " ".join(cell for column in cells for cell in column.values())
        footnotes = [
            rf"\multicolumn{{{1 + len(columns)}}}{{l}}{{\scriptsize {mark}{text}}} \\"
            for mark, text in FOOTNOTES.items()
            if mark in all_cells
        ]
        lines = [
            rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
            r"\toprule",
            line("", [_escape(board.dataset) for board, _ in columns]),
            line("Method", [METRICS[metric].title for _, metric in columns]),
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

    def plot(self, metric: str | None = None) -> "Figure":
        """Return a matplotlib figure of the scores and their intervals, with a panel per dataset.

        Args:
            metric: What to show, or `mean_rank`. By default, the metric that ranks the methods on
                the first dataset.
        """
        if not can_draw():
            raise CausalmintError(install_advice("A plot", "matplotlib", None))
        with drawing():
            if metric != "mean_rank":
                metric = metric or self.document.boards[0].protocol.metric
                return for_notebooks(plots.plot_scores(self._having(metric), metric))
            if not self.document.mean_ranks:
                raise CausalmintError("Mean ranks need two or more datasets of one sort.")
            return for_notebooks(plots.plot_mean_ranks(self.document.mean_ranks[0]))

    def lines(self) -> list[str]:
        """Return the tables and the warnings, as lines of text."""
        blocks = []
        for board in self.document.boards:
            lines = [board.dataset, *tables.leaderboard_lines(board, ranks=True)]
            if board.dataset in self.document.shortcuts:
                lines.append(f"Warning: {self.document.shortcuts[board.dataset]}")
            blocks.append(lines)
        blocks += [tables.mean_rank_lines(each) for each in self.document.mean_ranks]
        return [line for block in blocks for line in [*block, ""]][:-1]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        document = self.document
        return notebook_html(document.boards, document.shortcuts, document.mean_ranks)

    def _having(self, metric: str) -> list[Leaderboard]:
        """Return the leaderboards in which anything has this metric, and fail if there are none."""
        known = [
            {name for result in board.standings for name in result.scores}
            for board in self.document.boards
        ]
        names = [name for name in METRICS if name in set.union(*known)]
        if metric not in names:
            advice = f' Did you mean "{nearest(metric, names)}"?' if names else ""
            raise CausalmintError(f'The results have no metric "{metric}".{advice}')
        boards = zip(self.document.boards, known, strict=True)
        return [board for board, metrics in boards if metric in metrics]


def _latex_column(leaderboard: Leaderboard, metric: str, decimals: int) -> dict[str, str]:
    """Return the cell of each method that has this metric."""
    results = [result for result in leaderboard.standings if metric in result.scores]
    choose = min if METRICS[metric].lower_is_better else max
    best = choose((result.scores[metric].value for result in results), default=None)
    decimals = decimals if METRICS[metric].decimals else 0
    cells = {}
    for result in results:
        score = result.scores[metric]
        cells[result.method] = _latex_cell(score, decimals, score.value == best) + _marks(result)
    return cells


def _marks(result: Result) -> str:
    """Return the marks of those `FOOTNOTES` that apply to a result."""
    marks = ""
    if _share_unanswered(result.runs):
        marks += UNANSWERED
    if result.data_used is not None:
        marks += PART_OF_DATA
    return marks


def _share_unanswered(runs: Mapping[Outcome, int]) -> float:
    return 1 - runs.get("answered", 0) / sum(runs.values())


def _latex_cell(score: Score, decimals: int, is_best: bool) -> str:
    value, _, interval = tables.score_text(score, decimals).partition(" ")
    if is_best:
        value = rf"\textbf{{{value}}}"
    return rf"{value} {{\scriptsize {interval}}}" if interval else value


def _escape(text: str) -> str:
    return text.translate(LATEX_ESCAPES)
