"""One dataset's leaderboards are compared across conditions, in tables of methods by level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from causalmint.evaluation import tables
from causalmint.evaluation.plots import methods_in_order
from causalmint.io.pages import aligned
from causalmint.schema.conditions import CLEAN, MIXED
from causalmint.schema.scores import (
    METRICS,
    SIGNIFICANCE,
    Curve,
    Leaderboard,
    LeaderboardFile,
    ObservedLeaderboard,
    Result,
)

BEST = "*"
UNANSWERED = "!"


@dataclass(frozen=True)
class Series:
    """This is a curve, with the leaderboard of each of its points."""

    curve: Curve
    boards: Sequence[ObservedLeaderboard]

    @property
    def metric(self) -> str:
        """The metric that ranks the methods."""
        return self.boards[0].protocol.metric

    @property
    def title(self) -> str:
        """The dataset, the metric and the condition."""
        return f"{self.curve.title}: {METRICS[self.metric].title} by {self.axis}"

    @property
    def axis(self) -> str:
        """The condition's name. A mixed one has its settings too, unless its points name them."""
        last = self.curve.points[-1]
        if last.label == MIXED:
            return f"{MIXED} ({self.boards[-1].observation})"
        return self.curve.condition

    @property
    def headings(self) -> list[str]:
        """The name of each point, such as `noise=0.5`."""
        return [
            point.label
            if self._is_mixed or point.label == CLEAN
            else f"{self.curve.condition}={point.label}"
            for point in self.curve.points
        ]

    def table(self) -> tables.Table:
        """Return the table of the ranking metric, with a column for each level."""
        columns = [_cells(board) for board in self.boards]
        order = list(methods_in_order(self.boards, self.metric))
        results = {result.method: result for board in self.boards for result in board.standings}
        order += [method for method in results if method not in order]
        order.sort(key=lambda method: results[method].control)
        rows = [
            [tables.row_title(results[method]), *(column.get(method, "") for column in columns)]
            for method in order
        ]
        return [["Method", *self.headings], *rows]

    def findings(self) -> list[str]:
        """Say where the best method changes, and whether each change is significant.

        Controls have no part in it, and a tie for the first place is no change.
        """
        methods = {each.method for each in self.boards[0].standings if not each.control}
        best = {position: best_methods(board) for position, board in enumerate(self.boards)}
        best = {position: names for position, names in best.items() if names}
        if len(methods) < 2 or len(best) < 2:
            return []
        findings = []
        leaders = next(iter(best.values()))
        for position, names in best.items():
            remaining = [name for name in leaders if name in names]
            if not remaining:
                findings.append(self._change(leaders[0], names[0], position))
            leaders = remaining or names
        if findings:
            return findings
        where = "at every level" if len(best) == len(self.boards) else "wherever one has a score"
        verb = "is the best method" if len(leaders) == 1 else "are the best methods"
        return [f"{' and '.join(leaders)} {verb} {where}."]

    @property
    def _is_mixed(self) -> bool:
        return self.curve.condition == MIXED

    def _change(self, old: str, new: str, position: int) -> str:
        """Describe a change of the best method. It is significant if both leads are."""
        change = f"Under {self.headings[position]}, {new} takes the lead from {old}."
        if not any(board.contrasts for board in self.boards):
            return f"{change} There is too little data to test that."
        before = self._clearest_lead(old, new, range(position))
        after = self._clearest_lead(new, old, range(position, len(self.boards)))
        if before and after:
            verdict = f"is significant, as are the leads under {before} and under {after}"
        elif before or after:
            verdict = f"is not significant: only the lead under {before or after} is"
        else:
            verdict = "is not significant, and nor is either lead"
        return f"{change} The change {verdict}."

    def _clearest_lead(self, better: str, worse: str, positions: range) -> str | None:
        """Name the point at which one method beats another most significantly, if at any.

        Two curves are close where they cross, so every level on one side is looked at. The
        p-values, which have Holm's correction over methods, get Bonferroni's over those levels.
        """
        p_values = {
            position: contrast.adjusted_p * len(positions)
            for position in positions
            for contrast in self.boards[position].contrasts
            if (contrast.better, contrast.worse) == (better, worse)
        }
        clearest = min(p_values, key=p_values.__getitem__, default=None)
        if clearest is None or p_values[clearest] >= SIGNIFICANCE:
            return None
        return self.headings[clearest]


@dataclass(frozen=True)
class Comparison:
    """A comparison holds all curves of one dataset."""

    dataset: str
    series: Sequence[Series]
    shortcuts: Mapping[str, str]
    """By a leaderboard's title, a warning where a control matches the best method."""

    @property
    def boards(self) -> list[ObservedLeaderboard]:
        """The leaderboards of the curves, each once."""
        return list({board.title: board for each in self.series for board in each.boards}.values())

    def lines(self) -> list[str]:
        """Lay out the tables, the findings and the warnings for a terminal."""
        lines = []
        for series in self.series:
            lines += [series.title, *aligned(series.table()), *series.findings(), ""]
        return [*lines, *self.explanation(), *(f"Warning: {each}" for each in self.warnings())]

    def explanation(self) -> list[str]:
        """Return the sentences that stand below the tables."""
        results = [result for board in self.boards for result in board.standings]
        sentences = [f"The mark {BEST} is on the best method of a column."]
        if any(tables.share_unanswered(result.runs) for result in results):
            sentences.append(f"The mark {UNANSWERED} means that some runs gave no answer.")
        if any(result.tuning for result in results):
            sentences.append("Methods are tuned anew at each level.")
        tests = [board.protocol.test for board in self.boards if board.contrasts]
        if tests and any(series.findings() for series in self.series):
            sentences.append(
                f"Leads are tested by {tests[0]}, at 5% after correction for methods and levels."
            )
        return sentences

    def warnings(self) -> list[str]:
        """Return each warning once, with the conditions under which it holds."""
        matched = [board for board in self.boards if board.title in self.shortcuts]
        warnings = []
        if matched:
            warnings.append(
                f"{self._under(matched)}, a control matches the best method, or is not "
                "significantly worse. A good score there shows little."
            )
        boards_by_warning: dict[str, list[ObservedLeaderboard]] = {}
        for board in self.boards:
            for warning in [*tables.leaderboard_warnings(board), *_partly_read(board)]:
                boards_by_warning.setdefault(warning, []).append(board)
        for warning, boards in boards_by_warning.items():
            warnings.append(f"{self._under(boards)}: {warning}")
        return warnings

    def _under(self, boards: Sequence[ObservedLeaderboard]) -> str:
        if len(boards) == len(self.boards):
            return "Under every condition"
        return "Under " + "; ".join(board.observation for board in boards)


def series_of(document: LeaderboardFile) -> list[Series]:
    """Return the curves that have more than one point, with their leaderboards."""
    return [
        Series(curve, [document.boards[point.board] for point in curve.points])
        for curve in document.curves
        if len(curve.points) > 1
    ]


def comparisons_of(document: LeaderboardFile) -> list[Comparison]:
    """Return a comparison for each dataset that has a curve."""
    by_dataset: dict[str, list[Series]] = {}
    for series in series_of(document):
        by_dataset.setdefault(series.curve.dataset, []).append(series)
    return [Comparison(name, series, document.shortcuts) for name, series in by_dataset.items()]


def boards_alone(document: LeaderboardFile) -> list[ObservedLeaderboard]:
    """Return the leaderboards that no curve shows."""
    in_curves = {board.title for series in series_of(document) for board in series.boards}
    return [board for board in document.boards if board.title not in in_curves]


def best_methods(board: Leaderboard, metric: str | None = None) -> list[str]:
    """Return the methods that share the best value of a metric. Controls do not count."""
    metric = metric or board.protocol.metric
    values = {
        result.method: result.scores[metric].value
        for result in board.standings
        if metric in result.scores and not result.control
    }
    choose = min if METRICS[metric].lower_is_better else max
    best = choose(values.values(), default=None)
    return [method for method, value in values.items() if value == best]


def _cells(board: Leaderboard) -> dict[str, str]:
    """Return each method's value of the ranking metric, with its marks."""
    metric = board.protocol.metric
    best = best_methods(board)

    def cell(result: Result) -> str:
        score = result.scores.get(metric)
        text = f"{score.value:.{METRICS[metric].decimals}f}" if score else "-"
        if result.method in best:
            text += BEST
        if tables.share_unanswered(result.runs):
            text += UNANSWERED
        return text

    return {result.method: cell(result) for result in board.standings}


def _partly_read(board: Leaderboard) -> list[str]:
    """Name the methods that left data unread, since a table by level has no column for that."""
    methods = [result.method for result in board.standings if result.data_used is not None]
    return [f"{method}: It read only part of the data." for method in methods]
