"""`Results` is what `causalmint.bench` returns: scores as a DataFrame, as LaTeX and as figures."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import pandas as pd

from causalmint.errors import CausalmintError, install_advice
from causalmint.evaluation import curves, plots, tables
from causalmint.evaluation.curve_plots import plot_curves
from causalmint.evaluation.latex import Column, tabular
from causalmint.evaluation.leaderboard import notebook_html
from causalmint.io.figures import can_draw, drawing, for_notebooks
from causalmint.schema.base import nearest
from causalmint.schema.scores import METRICS, Leaderboard, LeaderboardFile, ObservedLeaderboard

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["dataset", "condition", "level", "method", "metric", "value", "low", "high", "control"]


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
        were `unanswered`, by a crash, a time-out or an abstention. `observation` is all that was
        done to the data, with any conditions that a sweep held fixed.
        """
        rows = self.document.rows()
        for row in rows:
            tuning = row["tuning"] or {}
            row["hindsight_gain"] = tuning.get("hindsight_gain")
            row["unanswered"] = tables.share_unanswered(row["runs"])
        numbers = ["data_used", "seconds", "hindsight_gain", "unanswered"]
        frame = pd.DataFrame(rows, columns=[*COLUMNS, "settings", *numbers, "observation"])
        frame = frame.astype(dict.fromkeys(["level", "value", "low", "high", *numbers], float))
        return frame.fillna({"data_used": 1})

    def mean_ranks(self) -> pd.DataFrame:
        """Return each method's mean rank over the datasets, with its 95% interval. 1 is the best.

        It has no rows unless two or more datasets are ranked by the same metric. A dataset counts
        once, with the mean of the ranks under its conditions.
        """
        rows = [
            (method, each.metric, rank.value, rank.low, rank.high, method in each.controls)
            for each in self.document.mean_ranks
            for method, rank in each.ranks.items()
        ]
        return pd.DataFrame(rows, columns=["method", "metric", "value", "low", "high", "control"])

    def to_latex(
        self,
        metrics: str | Sequence[str] | None = None,
        decimals: int = 2,
        *,
        condition: str | None = None,
        dataset: str | None = None,
    ) -> str:
        """Return a `tabular` with a row for each method, and each score's 95% interval.

        The best value of each column is bold, even if a control has it. A footnote marks a score
        with unanswered runs, or from only part of the data. It needs `booktabs`. Each curve has a
        `tabular` of its own for each metric, with a column for each level.

        Args:
            metrics: What to show for each dataset. By default, the metric that ranks the methods.
            decimals: How many decimals a proportion has.
            condition: The only condition to show, such as `noise` or `clean`.
            dataset: The only dataset to show.
        """
        series, boards = self._select(condition, dataset)
        shown = [*boards, *(board for each in series for board in each.boards)]
        if isinstance(metrics, str):
            metrics = [metrics]
        having = {metric: _having(shown, metric) for metric in metrics or ()}

        def metrics_of(board: Leaderboard) -> list[str]:
            if metrics is None:
                return [board.protocol.metric]
            return [metric for metric in having if board in having[metric]]

        tabulars = []
        for each in series:
            for metric in dict.fromkeys(chain.from_iterable(map(metrics_of, each.boards))):
                title = f"{each.curve.title}: {METRICS[metric].title} by {each.axis}"
                labelled = zip(each.boards, each.headings, strict=True)
                columns = [Column(board, metric, title, heading) for board, heading in labelled]
                tabulars.append(tabular(columns, decimals, has_one_title=True))
        columns = [
            Column(board, metric, board.title, METRICS[metric].title)
            for board in boards
            for metric in metrics_of(board)
        ]
        if columns:
            tabulars.append(tabular(columns, decimals))
        return "\n".join(tabulars)

    def plot(
        self, metric: str | None = None, *, condition: str | None = None, dataset: str | None = None
    ) -> "Figure":
        """Return a matplotlib figure of the scores and their 95% intervals.

        Where a dataset was run at several levels, it shows each method's curve against the level,
        with a panel for each dataset and condition. Otherwise it has a panel for each dataset, and
        a row for each method.

        Args:
            metric: What to show, or `mean_rank`. By default, the metric that ranks the methods on
                the first dataset.
            condition: The only condition to show, such as `noise`. With `clean`, there are no
                curves, and the datasets that were run under no other condition show too.
            dataset: The only dataset to show.
        """
        if not can_draw():
            raise CausalmintError(install_advice("A plot", "matplotlib", None))
        with drawing():
            if metric == "mean_rank":
                return for_notebooks(self._plot_mean_ranks(condition, dataset))
            series, boards = self._select(condition, dataset)
            shown = [*(board for each in series for board in each.boards), *boards]
            metric = metric or shown[0].protocol.metric
            having = _having(shown, metric)
            series = [each for each in series if any(board in having for board in each.boards)]
            if series:
                return for_notebooks(plot_curves(series, self.document.boards, metric))
            return for_notebooks(plots.plot_scores(having, metric))

    def lines(self) -> list[str]:
        """Return the tables and the warnings, as lines of text."""
        blocks = [comparison.lines() for comparison in curves.comparisons_of(self.document)]
        for board in curves.boards_alone(self.document):
            lines = [board.title, *tables.leaderboard_lines(board, ranks=True)]
            if board.title in self.document.shortcuts:
                lines.append(f"Warning: {self.document.shortcuts[board.title]}")
            blocks.append(lines)
        blocks += [tables.mean_rank_lines(each) for each in self.document.mean_ranks]
        return [line for block in blocks for line in [*block, ""]][:-1]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        document = self.document
        boards = curves.boards_alone(document)
        comparisons = curves.comparisons_of(document)
        return notebook_html(boards, document.shortcuts, document.mean_ranks, comparisons)

    def _plot_mean_ranks(self, condition: str | None, dataset: str | None) -> "Figure":
        if condition or dataset:
            raise CausalmintError("Mean ranks are over all conditions and datasets. Choose none.")
        if not self.document.mean_ranks:
            raise CausalmintError("Mean ranks need two or more datasets of one sort.")
        return plots.plot_mean_ranks(self.document.mean_ranks[0])

    def _select(
        self, condition: str | None, dataset: str | None
    ) -> tuple[list[curves.Series], list[ObservedLeaderboard]]:
        """Return the curves that are asked for, and the leaderboards that none of those shows."""
        series = curves.series_of(self.document)
        boards = self.document.boards
        if dataset is not None:
            _check_known("dataset", dataset, [board.dataset for board in boards])
            series = [each for each in series if each.curve.dataset == dataset]
            boards = [board for board in boards if board.dataset == dataset]
        if condition is not None:
            known = [board.condition for board in boards]
            _check_known("condition", condition, known + [each.curve.condition for each in series])
            series = [each for each in series if each.curve.condition == condition]
            boards = [board for board in boards if board.condition == condition]
        in_curves = {board.title for each in series for board in each.boards}
        return series, [board for board in boards if board.title not in in_curves]


def _check_known(sort: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        listed = ", ".join(dict.fromkeys(known))
        raise CausalmintError(f'The results have no {sort} "{name}". They have {listed}.')


def _having(boards: Sequence[Leaderboard], metric: str) -> list[Leaderboard]:
    """Return the leaderboards in which anything has this metric, and fail if there are none."""
    known = [{name for result in board.standings for name in result.scores} for board in boards]
    names = [name for name in METRICS if name in set.union(*known)]
    if metric not in names:
        advice = f' Did you mean "{nearest(metric, names)}"?' if names else ""
        raise CausalmintError(f'The results have no metric "{metric}".{advice}')
    return [board for board, metrics in zip(boards, known, strict=True) if metric in metrics]
