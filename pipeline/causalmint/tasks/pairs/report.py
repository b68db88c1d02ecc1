"""The report on cause-effect pairs draws the pairs, and the accuracy of the controls."""

import math

import xarray as xr
from matplotlib.figure import Figure

from causalmint.evaluation.plots import plot_by_share_decided
from causalmint.io.figures import BLUE, WIDTH, as_svg, drawing
from causalmint.methods.preparing import at_most
from causalmint.tasks.base import Assessment, Report
from causalmint.tasks.pairs.evaluator import pairs_of

MOST_PANELS = 108
COLUMNS = 9
MOST_POINTS = 500


def report_on_pairs(store: xr.Dataset, assessment: Assessment) -> Report:
    """Draw the figures for an assessment that is already complete."""
    with drawing():
        svgs = {
            "pairs": as_svg(_plot_pairs(store)),
            "by_share": as_svg(plot_by_share_decided(assessment.difficulty)),
        }
    return Report(assessment, svgs, {"most_panels": MOST_PANELS})


def _plot_pairs(store: xr.Dataset) -> Figure:
    """Draw a scatter plot of each pair, with the cause across and the effect upwards."""
    pairs = pairs_of(store)[:MOST_PANELS]
    rows = math.ceil(len(pairs) / COLUMNS)
    figure = Figure((WIDTH, 1.05 * rows))
    top = 1 - 0.2 / rows
    figure.subplots_adjust(left=0.01, bottom=0.01, right=0.99, top=top, wspace=0.12, hspace=0.3)
    labelled = zip(pairs, store["task"].values, store["direction"].values, strict=False)
    for place, (pair, task, direction) in enumerate(labelled, 1):
        axes = figure.add_subplot(rows, COLUMNS, place, xticks=[], yticks=[])
        first, second = at_most(pair, MOST_POINTS).T
        cause, effect = (first, second) if direction > 0 else (second, first)
        axes.scatter(cause, effect, 2, BLUE, alpha=0.5, lw=0, rasterized=True)
        axes.set_title(str(task), fontsize=7, pad=2)
    return figure
