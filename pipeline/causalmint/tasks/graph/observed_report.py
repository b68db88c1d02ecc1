"""The report on a measured system draws the series and the graph of its named sets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from causalmint.io.figures import BLUE, ORANGE, as_svg, drawing, new_figure
from causalmint.tasks.graph.ragged import ObservedTable

MOST_STEPS = 3_500
MOST_LABELS = 50
LONGEST_LABEL = 26
NO_EDGE, EDGE, OPEN, SELF = range(4)
COLOURS = ListedColormap(["#f3f5f8", BLUE, ORANGE, "white"])


def draw_sets(tables: list[ObservedTable], most_traces: int) -> dict[str, bytes]:
    """Return a figure for each set, by the names set_0, set_1 and so on."""
    with drawing():
        return {
            f"set_{number}": as_svg(_plot_set(table, most_traces))
            for number, table in enumerate(tables)
        }


def _plot_set(table: ObservedTable, most_traces: int) -> Figure:
    """Draw the start of the first episode on the left, and the graph on the right."""
    count = len(table.variables)
    figure = new_figure(height=float(np.clip(2.2 + 0.2 * count, 3, 5)))
    grid = figure.add_gridspec(1, 2, width_ratios=[4, 5] if count > 12 else [3, 2])
    left, right = (figure.add_subfigure(grid[side]) for side in range(2))
    shown = np.linspace(0, count - 1, min(count, most_traces)).round().astype(int)
    panels = left.subplots(len(shown), sharex=True)
    first_episode, *_ = table.episodes
    for axes, column in zip(panels, shown, strict=True):
        axes.plot(first_episode[:MOST_STEPS, column], color=BLUE, lw=0.6, rasterized=True)
        axes.set_title(_shortened(table.variables[column], 50), loc="left", fontsize=7, pad=1)
        axes.set_yticks([])
        axes.margins(x=0)
    panels[-1].set_xlabel("step")
    _plot_graph(right.subplots(), table)
    return figure


def _plot_graph(axes: Axes, table: ObservedTable) -> None:
    cells = np.select([table.graph, table.known], [EDGE, NO_EDGE], OPEN)
    np.fill_diagonal(cells, SELF)
    axes.imshow(cells, cmap=COLOURS, vmin=NO_EDGE, vmax=SELF, interpolation="none")
    labels = [_shortened(name, LONGEST_LABEL) for name in table.variables]
    if len(labels) <= MOST_LABELS:
        size = 7 if len(labels) <= 20 else 5
        axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size)
        axes.set_yticks(range(len(labels)), labels, fontsize=size)
    axes.set(xlabel="effect", ylabel="cause")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _shortened(name: str, longest: int) -> str:
    """Cut a long name in its middle, since names that share a start often differ at the end."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"
