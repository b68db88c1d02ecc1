"""Leaderboards are drawn here. Methods are blue, controls are grey, and bars are 95% intervals."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from causalmint.io.figures import BLUE, GREY, new_figure
from causalmint.schema.scores import METRICS, Leaderboard, MeanRanks, Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LONGEST_NAME = 32
TITLE_WIDTH = 28
ROW_INCHES = 0.26
MARGIN_INCHES = 0.9
PANELS_ACROSS = 4
FAINT = "#dde2e8"


def plot_scores(leaderboards: Sequence[Leaderboard], metric: str) -> "Figure":
    """Plot one metric with a panel for each dataset, and a row for each method."""
    is_control = methods_in_order(leaderboards, metric)
    across = min(len(leaderboards), PANELS_ACROSS)
    down = math.ceil(len(leaderboards) / across)
    figure = new_figure(height=down * (MARGIN_INCHES + ROW_INCHES * len(is_control)))
    figure.set_figwidth(min(figure.get_figwidth(), 2.5 + 2.5 * across))
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, leaderboard in zip(panels, leaderboards, strict=False):
        scores = {result.method: result.scores.get(metric) for result in leaderboard.standings}
        for row, method in enumerate(is_control):
            _draw_score(axes, row, scores.get(method), is_control[method])
        _label_rows(axes, [_title(method, control) for method, control in is_control.items()])
        _label_metric(axes, metric)
        axes.set_title(fill(leaderboard.title, TITLE_WIDTH))
    for unused in panels[len(leaderboards) :]:
        unused.remove()
    return figure


def plot_ranking(leaderboard: Leaderboard) -> "Figure":
    """Plot each method's score with its interval, and beside it which methods it beats."""
    ranked = leaderboard.ranked()
    count = len(ranked)
    metric = leaderboard.protocol.metric
    figure = new_figure(height=MARGIN_INCHES + ROW_INCHES * count)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])

    for row, result in enumerate(ranked):
        _draw_score(left, row, result.scores[metric], result.control)
    rows = {result.method: row for row, result in enumerate(ranked)}
    _label_rows(left, [f"{row + 1}. {method[:LONGEST_NAME]}" for method, row in rows.items()])
    _label_metric(left, metric)

    for contrast in leaderboard.contrasts:
        fill = BLUE if contrast.significant else "white"
        right.plot(rows[contrast.worse], rows[contrast.better], "s", mfc=fill, mec=GREY, ms=7)
    right.set_xticks(range(count), [str(row + 1) for row in range(count)], fontsize=7)
    right.set(xlim=(0.4, count - 0.4), xlabel="filled: significantly better than this number")
    return figure


def plot_mean_ranks(mean_ranks: MeanRanks) -> "Figure":
    """Plot each method's mean rank over the datasets."""
    count = len(mean_ranks.ranks)
    figure = new_figure(height=MARGIN_INCHES + ROW_INCHES * count)
    axes = figure.subplots()
    for row, (method, rank) in enumerate(mean_ranks.ranks.items()):
        _draw_score(axes, row, rank, method in mean_ranks.controls)
    _label_rows(axes, [_title(name, name in mean_ranks.controls) for name in mean_ranks.ranks])
    axes.set_xticks(range(1, count + 1))
    axes.set(xlim=(0.5, count + 0.5), xlabel=f"mean rank on {len(mean_ranks.datasets)} datasets")
    return figure


def plot_by_share_decided(leaderboard: Leaderboard) -> "Figure":
    """Plot each method's score against the share of the tasks that it has to decide."""
    figure = new_figure(height=3.4)
    axes = figure.subplots()
    for result in leaderboard.standings:
        curve = result.by_share_decided
        if curve:
            shares = [float(share) for share in curve]
            dashes = "--" if result.control else "-"
            label = f" {result.method[:LONGEST_NAME]}"  # A legend skips one that begins with _.
            axes.plot(shares, list(curve.values()), dashes, lw=1.5, label=label)
    title = METRICS[leaderboard.protocol.metric].title
    axes.set(xlabel="share decided, most confident first", ylabel=title.lower())
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def methods_in_order(leaderboards: Sequence[Leaderboard], metric: str) -> dict[str, bool]:
    """Say of each method with this metric whether it is a control.

    The methods come first and then the controls, each from the best mean over its datasets.
    """
    sign = 1 if METRICS[metric].lower_is_better else -1
    values: dict[tuple[bool, str], list[float]] = {}
    for leaderboard in leaderboards:
        for result in leaderboard.standings:
            if metric in result.scores:
                key = (result.control, result.method)
                values.setdefault(key, []).append(sign * result.scores[metric].value)
    means = {key: sum(each) / len(each) for key, each in values.items()}
    in_order = sorted((control, mean, method) for (control, method), mean in means.items())
    return {method: control for control, _, method in in_order}


def _draw_score(axes: "Axes", row: int, score: Score | None, is_control: bool) -> None:
    if score is None:
        return
    colour = GREY if is_control else BLUE
    if score.low is not None and score.high is not None:
        axes.plot([score.low, score.high], [row, row], color=colour, lw=1.5)
    axes.plot(score.value, row, "o", color=colour, ms=5, clip_on=False)


def _label_rows(axes: "Axes", labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def _label_metric(axes: "Axes", name: str) -> None:
    """Title the axis of a metric. That of a proportion runs from 0 to 1, and shows chance."""
    metric = METRICS[name]
    is_count = metric.decimals == 0
    axes.set_xlim(0, None if is_count else 1)
    axes.set_xlabel(metric.title)
    if metric.chance_level is not None:
        axes.axvline(metric.chance_level, color=FAINT, lw=1, zorder=0)


def _title(method: str, is_control: bool) -> str:
    name = method[:LONGEST_NAME]
    return f"{name} (control)" if is_control else name
