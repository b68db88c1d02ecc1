"""The report on cause-effect pairs draws the pairs, and the accuracy of the controls."""

import math

import numpy as np
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from causalmint.evaluation.plots import plot_by_share_decided
from causalmint.io.figures import BLUE, WIDTH, as_svg, drawing
from causalmint.methods.preparing import at_most
from causalmint.tasks.base import Assessment, Report
from causalmint.tasks.pairs.evaluator import pairs_of
from causalmint.tasks.pairs.task import MOST_PANELS

COLUMNS = 9
AXIS_LINES = np.array([[-0.05, 1.05], [-0.05, -0.05], [1.05, -0.05]])
MOST_POINTS = 500
PANEL = np.array([0.84, 0.7])
"""The width and height of a pair's points, as shares of its cell."""


def report_on_pairs(store: xr.Dataset, assessment: Assessment) -> Report:
    """Draw the figures for an assessment that is already complete."""
    with drawing():
        svgs = {
            "pairs": as_svg(_plot_pairs(store)),
            "by_share": as_svg(plot_by_share_decided(assessment.difficulty)),
        }
    return Report(assessment, svgs)


def _plot_pairs(store: xr.Dataset) -> Figure:
    """Draw a scatter plot of each pair, with the cause across and the effect upwards.

    All lie on a grid in one set of axes, since a hundred would take seconds to draw.
    """
    pairs = pairs_of(store)[:MOST_PANELS]
    rows = math.ceil(len(pairs) / COLUMNS)
    figure = Figure((WIDTH, 1.05 * rows))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.1, COLUMNS), ylim=(0.9 - rows, 1))
    axes.set_axis_off()
    points = []
    outlines = []
    labelled = zip(pairs, store["task"].values, store["direction"].values, strict=False)
    for place, (pair, task, direction) in enumerate(labelled):
        row, column = divmod(place, COLUMNS)
        corner = np.array([column, -row])
        cause_first = at_most(pair if direction > 0 else pair[:, ::-1], MOST_POINTS)
        extent = np.ptp(cause_first, axis=0)
        in_unit_square = (cause_first - cause_first.min(axis=0)) / np.where(extent, extent, 1)
        points.append(corner + PANEL * in_unit_square)
        outlines.append(corner + PANEL * AXIS_LINES)
        left, top = corner + PANEL * [0.5, 1.07]
        axes.text(left, top, str(task), fontsize=7, ha="center")
    axes.add_collection(LineCollection(outlines, colors="black", linewidths=0.8))
    causes, effects = np.concatenate(points).T
    axes.scatter(causes, effects, 2, BLUE, alpha=0.5, lw=0, rasterized=True)
    return figure
