"""Each method's score is drawn against the level of a condition, with its 95% band."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from causalmint.evaluation.curves import Series, best_methods
from causalmint.evaluation.plots import LONGEST_NAME, methods_in_order
from causalmint.evaluation.statistics import Floats
from causalmint.io.figures import GREY, new_figure
from causalmint.schema.scores import METRICS, Curve, Leaderboard

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = (
    *("#1f6fb2", "#e0701a", "#1b9e5a", "#d62739", "#8456c4", "#8c564b", "#e060b8"),
    *("#17b2c4", "#a8a812", "#15205e", "#0b5d4e", "#f2b01e", "#7d1150"),
)
MARKERS = "osD^vP<X>*hp"
"""There is one fewer than there are colours, so that a pair of them does not soon repeat."""
FEW_METHODS = 4
"""With more methods than this, only those that lead at some level are drawn in full strength."""
PANELS_ACROSS = 3
PANEL_INCHES = 3.1
LEGEND_COLUMNS = 5
LEGEND_ROW_INCHES = 0.2
TITLE_WIDTH = 36
CLOSEST_TICKS = 0.07
"""Levels that are closer than this share of the axis are spaced evenly, to be told apart."""

Style = dict[str, Any]


def plot_curves(
    series: Sequence[Series], everything: Sequence[Leaderboard], metric: str | None = None
) -> "Figure":
    """Plot a panel for each curve. Controls are grey and dashed, and a ring marks the best method.

    Colours follow the methods of `everything`, so that all plots of one benchmark agree.
    """
    metric = metric or series[0].metric
    shown = methods_in_order([board for each in series for board in each.boards], metric)
    styles = _styles(methods_in_order(everything, series[0].metric) | shown)
    styles = {method: styles[method] for method in shown}
    across = _panels_across(len(series))
    down = math.ceil(len(series) / across)
    legend_rows = math.ceil(len(shown) / LEGEND_COLUMNS)
    height = PANEL_INCHES * down + LEGEND_ROW_INCHES * legend_rows
    figure = new_figure(height=height + 1 if across < PANELS_ACROSS else height)
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes, each in zip(panels.flat, series, strict=False):
        _draw_panel(axes, each, metric, styles, shown)
    for unused in panels.flat[len(series) :]:
        unused.remove()
    for axes in panels[:, 0]:
        axes.set_ylabel(METRICS[metric].title)
    _add_legend(figure, styles)
    return figure


def _panels_across(panels: int) -> int:
    return 2 if panels == 4 else min(panels, PANELS_ACROSS)


def _styles(is_control: Mapping[str, bool]) -> dict[str, Style]:
    """Give each method a colour and a marker, and each control a hollow grey one."""
    methods = [name for name, control in is_control.items() if not control]
    controls = [name for name, control in is_control.items() if control]
    styles: dict[str, Style] = {}
    for name, colour, marker in zip(methods, cycle(COLOURS), cycle(MARKERS), strict=False):
        styles[name] = {"color": colour, "marker": marker, "ms": 4, "lw": 1.8, "zorder": 4}
    for name, marker in zip(controls, cycle(MARKERS), strict=False):
        styles[name] = {"color": GREY, "marker": marker, "ms": 4, "lw": 0.8, "ls": "--"}
        styles[name] |= {"mfc": "white", "mew": 0.6}
    return styles


def _draw_panel(
    axes: "Axes",
    series: Series,
    metric: str,
    styles: Mapping[str, Style],
    is_control: Mapping[str, bool],
) -> None:
    places = _places(series.curve)
    best = [best_methods(board, metric) for board in series.boards]
    is_crowded = list(is_control.values()).count(False) > FEW_METHODS
    leaders = {names[0] for names in best if names}
    for method, style in styles.items():
        value, low, high = _scores(series, method, metric)
        if is_control[method]:
            axes.plot(places, value, label=method, **style)
            continue
        is_faint = is_crowded and method not in leaders
        thinner: dict[str, Any] = {"lw": 0.9, "ms": 3, "zorder": 3} if is_faint else {}
        axes.plot(places, value, label=method, **(style | thinner))
        opacity = 0.03 if is_faint else 0.14
        axes.fill_between(places, low, high, color=style["color"], alpha=opacity, lw=0)
        leads = [method in names for names in best]
        axes.scatter(places[leads], value[leads], 90, "none", edgecolors=style["color"], zorder=5)
    axes.set_xticks(places, [point.label.replace(", ", "\n") for point in series.curve.points])
    axes.set_xlabel(fill(series.axis, TITLE_WIDTH))
    axes.set_title(fill(series.curve.title, TITLE_WIDTH))


def _places(curve: Curve) -> Floats:
    """Return where each point lies on the axis: at its level, or else evenly spaced."""
    levels = np.array([point.level for point in curve.points], dtype=float)
    if (np.diff(levels) > CLOSEST_TICKS * np.ptp(levels)).all():
        return levels
    return np.arange(len(levels), dtype=float)


def _scores(series: Series, method: str, metric: str) -> Floats:
    """Return the value and the ends of its interval as (3, point), with NaN where there is none."""
    scores = np.full((3, len(series.boards)), np.nan)
    for position, board in enumerate(series.boards):
        for result in board.standings:
            if result.method == method and metric in result.scores:
                score = result.scores[metric]
                scores[:, position] = np.array([score.value, score.low, score.high], dtype=float)
    return scores


def _add_legend(figure: "Figure", styles: Mapping[str, Style]) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style) for style in styles.values()]
    names = [method[:LONGEST_NAME] for method in styles]
    longest = max(map(len, names), default=0)
    figure.legend(
        handles,
        [f" {name}" for name in names],  # A legend skips a name that begins with _.
        loc="outside lower center",
        ncols=LEGEND_COLUMNS if longest <= 20 else 3,
        frameon=False,
        fontsize=8,
    )
