"""What `assess` finds out about cause-effect pairs, and their report."""

import math

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from causalmint.evaluation.leaderboard import by_share_decided
from causalmint.io.figures import BLUE, WIDTH, as_svg, drawing
from causalmint.methods.preparing import at_most
from causalmint.tasks.base import Assessment, Report
from causalmint.tasks.pairs.evaluator import pairs_of

MOST_PANELS, COLUMNS, MOST_POINTS = 108, 9, 500


def report_on_pairs(store: xr.Dataset, assessment: Assessment) -> Report:
    with drawing():
        svgs = {
            "pairs": as_svg(_scatter(store)),
            "by_share": as_svg(by_share_decided(assessment.difficulty)),
        }
    return Report(assessment, svgs, {"most_panels": MOST_PANELS})


def _scatter(store: xr.Dataset) -> Figure:
    pairs = pairs_of(store)[:MOST_PANELS]
    rows = math.ceil(len(pairs) / COLUMNS)
    figure = Figure((WIDTH, 1.05 * rows))
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.2 / rows, 0.12, 0.3)
    labels = zip(pairs, store["task"].values, store["direction"].values, strict=False)
    for place, (pair, task, direction) in enumerate(labels, 1):
        axes = figure.add_subplot(rows, COLUMNS, place, xticks=[], yticks=[])
        cause, effect = at_most(pair, MOST_POINTS).T[:: np.sign(direction)]
        axes.scatter(cause, effect, 2, BLUE, alpha=0.5, lw=0, rasterized=True)
        axes.set_title(str(task), fontsize=7, pad=2)
    return figure
