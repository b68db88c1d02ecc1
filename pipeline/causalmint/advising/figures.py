"""The page's figures are drawn here: the graph that was found, and the score by length."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from causalmint.advising.recommending import CONTROL
from causalmint.advising.study import Study
from causalmint.io.figures import BLUE, GREY, ORANGE, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_CIRCLE = 12
LONGEST_LABEL = 24
LABEL_WIDTH = 14
STABLE = 0.8
NARROW_WIDTH = 6.0
"""Figures this wide, in inches, can still be read on a phone."""


def plot_graph(study: Study) -> "Figure":
    """Draw the recommended method's edges: as arrows between few variables, or as a matrix."""
    labels = [_label(name) for name in study.series.variables]
    if len(set(labels)) < len(labels):  # Shortening made some alike, so all are numbered.
        labels = [f"{number}. {label}" for number, label in enumerate(labels, 1)]
    if len(labels) <= MOST_IN_CIRCLE:
        return _plot_arrows(study, labels)
    return _plot_matrix(study, labels)


def plot_by_length(study: Study) -> "Figure":
    """Plot the AUROC on twins against their length, with the recommended method's interval."""
    figure = new_figure(height=2.8)
    figure.set_figwidth(NARROW_WIDTH)
    axes = figure.subplots()
    colours = {study.recommendation.method: BLUE, CONTROL: GREY}
    for method, curve in study.by_length.items():
        colour = colours.get(method, ORANGE)
        steps = list(curve)
        figures = [(score.value, score.low, score.high) for score in curve.values()]
        values, lows, highs = np.array(figures, dtype=float).T
        axes.plot(steps, values, "o-", color=colour, label=method, ms=4)
        if method == study.recommendation.method:
            axes.fill_between(steps, lows, highs, color=colour, alpha=0.1, lw=0)
    axes.axhline(0.5, color=GREY, ls=":", lw=1)
    axes.set(xscale="log", xlabel="steps", ylabel="AUROC on twins")
    lengths = sorted({steps for curve in study.by_length.values() for steps in curve})
    axes.set_xticks(lengths, [f"{steps:,}" for steps in lengths])
    axes.minorticks_off()
    figure.legend(loc="outside upper center", ncols=len(study.by_length), frameon=False)
    return figure


def _plot_arrows(study: Study, labels: list[str]) -> "Figure":
    from matplotlib.lines import Line2D
    from matplotlib.patches import FancyArrowPatch

    figure = new_figure(height=3.8)
    figure.set_figwidth(NARROW_WIDTH)
    axes = figure.subplots()
    angles = np.pi - 2 * np.pi * np.arange(len(labels)) / len(labels)
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    axes.plot(*places.T, "o", color="#1c2430", ms=7)
    for label, (across, up) in zip(labels, places, strict=True):
        alignment = {-1: "right", 0: "center", 1: "left"}[int(np.sign(round(across, 2)))]
        wrapped = textwrap.fill(label, LABEL_WIDTH)
        axes.text(1.1 * across, 1.17 * up, wrapped, ha=alignment, va="center")
    for cause, effect in np.argwhere(study.recommended.kept):
        is_stable = study.stability[cause, effect] >= STABLE
        arrow = FancyArrowPatch(
            tuple(places[cause]),
            tuple(places[effect]),
            arrowstyle="-|>",
            connectionstyle="arc3,rad=0.1",
            mutation_scale=13,
            shrinkA=7,
            shrinkB=7,
            color=BLUE if is_stable else ORANGE,
            lw=1.7 if is_stable else 0.7,
        )
        axes.add_patch(arrow)
    axes.set(xlim=(-2.3, 2.3), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()
    handles = [Line2D([], [], color=BLUE, lw=1.7), Line2D([], [], color=ORANGE, lw=0.7)]
    titles = [f"kept in {STABLE:.0%} of resamples or more", "less stable"]
    figure.legend(handles, titles, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _plot_matrix(study: Study, labels: list[str]) -> "Figure":
    figure = new_figure(height=8.0)
    axes = figure.subplots()
    stability = np.ma.masked_where(~study.recommended.kept, study.stability)
    borders = np.arange(len(labels) + 1) - 0.5
    cells = axes.pcolormesh(borders, borders, stability, cmap="viridis_r", vmin=0, vmax=1)
    figure.colorbar(cells, shrink=0.5, label="stability", format="{x:.0%}")
    size = 8 if len(labels) <= 36 else 6
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size)
    axes.set_yticks(range(len(labels)), labels, fontsize=size)
    axes.hlines(borders, borders[0], borders[-1], color="#dde2e8", lw=0.5)
    axes.vlines(borders, borders[0], borders[-1], color="#dde2e8", lw=0.5)
    axes.set(xlabel="effect", ylabel="cause", aspect="equal")
    axes.invert_yaxis()
    return figure


def _label(name: str) -> str:
    """Return a name on one short line, without the control characters that SVG cannot hold."""
    text = "".join(character if character.isprintable() else " " for character in name)
    if len(text) <= LONGEST_LABEL:
        return text
    half = LONGEST_LABEL // 2
    return f"{text[: half - 1]}…{text[-half:]}"
