"""The report on dynamical systems draws the phase plots, series and graphs of some tasks."""

import math
import textwrap
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray

from causalmint.io.figures import BLUE, GREY, ORANGE, WIDTH, as_svg, drawing
from causalmint.tasks.base import Report
from causalmint.tasks.graph.documents import SystemsAssessment
from causalmint.tasks.graph.task import title_of

Item = TypeVar("Item")

DRAWN_APART = ("system", "forcing", "decoupled")
MOST_PHASE_PLOTS = 60
MOST_GRAPHS = 12
TRACED_TASKS = 3
TRACED_VARIABLES = 6
RUNS = 3
STEPS = 1000
LONGEST_DELAY = 50
DELAY_CORRELATION = 0.7
PALE_ORANGE = "#f6d9bf"
PALE_GREY = "#f3f5f8"


def report_on_systems(store: xr.Dataset, fields: dict[str, Any]) -> Report:
    """Draw the first task of each system, at each forcing and with each set of decoupled modes."""
    settings = [store[name].values.tolist() for name in DRAWN_APART if name in store.coords]
    shown = _evenly_chosen(_first_positions(np.transpose(settings)), MOST_PHASE_PLOTS)
    tasks = [store.isel(task=task, sample=slice(RUNS), time=slice(STEPS)).load() for task in shown]
    with drawing():
        svgs = {
            "attractors": as_svg(_plot_phases(tasks)),
            "series": as_svg(_plot_series(_evenly_chosen(tasks, TRACED_TASKS))),
            "graphs": as_svg(_plot_graphs(_evenly_chosen(tasks, MOST_GRAPHS))),
        }
    return Report(SystemsAssessment(**fields), svgs)


def _plot_phases(tasks: list[xr.Dataset]) -> Figure:
    """Draw two variables against each other, for each task or for each node of the only task.

    Where each variable comes from a system of its own, the first is drawn against its own past.
    """
    nodes = tasks[0]["node"].values
    node_starts = _first_positions(nodes)
    if len(tasks) == 1 and len(node_starts) < len(nodes):
        panels = [(tasks[0], start, start + 1) for start in node_starts]
    else:
        panels = [(task, 0, 2 if len(nodes) == 3 else 1) for task in tasks]
    figure, grid = _grid(len(panels), columns=6 if len(panels) > 12 else 4)
    for axes, (task, across, up) in zip(grid, panels, strict=True):
        x = task["x"].values
        names = task["variable"].values
        if _has_a_system_per_variable(task):
            delay = _embedding_delay(x[..., across])
            horizontal, vertical = x[:, :-delay, across], x[:, delay:, across]
            pair = f"{names[across]}(t + {delay}) against {names[across]}(t)"
        else:
            horizontal, vertical = x[..., across], x[..., up]
            pair = f"{names[up]} against {names[across]}"
        for *run, colour in zip(horizontal, vertical, (BLUE, ORANGE, GREY), strict=False):
            axes.plot(*run, color=colour, lw=0.4, rasterized=True)
        if len(tasks) > 1:
            _set_title(axes, _numbered_title(task))
            axes.set_xlabel(pair, fontsize=7, labelpad=2)
        else:
            _set_title(axes, pair)
    return figure


def _has_a_system_per_variable(task: xr.Dataset) -> bool:
    """Say whether a task is a network that shows only one variable of each of its systems."""
    systems = str(task["system"].item()).split(" + ")
    return len(systems) == task.sizes["variable"]


def _embedding_delay(runs: NDArray[np.float32]) -> int:
    """Return the first lag at which `runs` (sample, time) have a low autocorrelation.

    With a shorter delay, the plot would lie along its diagonal.
    """
    centred = runs - runs.mean(axis=1, keepdims=True)
    threshold = DELAY_CORRELATION * np.mean(centred**2)
    longest = max(min(LONGEST_DELAY, runs.shape[1] // 4), 1)
    for delay in range(1, longest):
        if np.mean(centred[:, :-delay] * centred[:, delay:]) <= threshold:
            return delay
    return longest


def _plot_series(tasks: list[xr.Dataset]) -> Figure:
    """Draw some variables of each task's first sample over time, with a column for each task."""
    names = tasks[0]["variable"].values
    variables = _evenly_chosen(list(range(len(names))), TRACED_VARIABLES)
    figure = Figure((WIDTH, 0.9 + 0.75 * len(variables)), layout="constrained")
    grid = figure.subplots(len(variables), len(tasks), sharex=True, squeeze=False)
    for column, task in zip(grid.T, tasks, strict=True):
        x = task["x"].isel(sample=0).values
        for axes, variable in zip(column, variables, strict=True):
            axes.plot(x[:, variable], color=BLUE, lw=0.7, rasterized=True)
            axes.tick_params(labelsize=7)
        _set_title(column[0], _numbered_title(task))
    for axes, variable in zip(grid[:, 0], variables, strict=True):
        axes.set_ylabel(names[variable], fontsize=8)
    figure.supxlabel("step")
    return figure


def _plot_graphs(tasks: list[xr.Dataset]) -> Figure:
    """Draw each task's scored edges and confounded pairs as a matrix, with lines between nodes."""
    figure, grid = _grid(len(tasks), columns=4 if len(tasks) > 1 else 2)
    for axes, task in zip(grid, tasks, strict=True):
        edges = task.get("direct_graph", task["graph"]).values
        colours = np.select([edges, task["confounded"].values], [BLUE, PALE_ORANGE], PALE_GREY)
        axes.imshow(to_rgba_array(colours.ravel()).reshape(*edges.shape, 4), interpolation="none")
        nodes = task["node"].values
        for border in np.flatnonzero(nodes[1:] != nodes[:-1]) + 0.5:
            axes.axhline(border, color="white", lw=0.8)
            axes.axvline(border, color="white", lw=0.8)
        axes.set_frame_on(False)
        _set_title(axes, _numbered_title(task))
    return figure


def _grid(panels: int, columns: int) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(panels / columns)
    figure = Figure((WIDTH, rows * (0.3 + WIDTH / columns)), layout="constrained")
    places = range(1, panels + 1)
    grid = [figure.add_subplot(rows, columns, place, xticks=[], yticks=[]) for place in places]
    return figure, grid


def _numbered_title(task: xr.Dataset) -> str:
    return f"{int(task['task'])}: {title_of(task)}"


def _set_title(axes: Axes, text: str) -> None:
    axes.set_title(textwrap.fill(text, 26, max_lines=2, placeholder=" …"), fontsize=7, pad=2)


def _first_positions(labels: NDArray[Any]) -> list[int]:
    """Return where each distinct label, or row of labels, first occurs, in ascending order."""
    _, positions = np.unique(np.array(labels.tolist()), return_index=True, axis=0)
    return sorted(positions.tolist())


def _evenly_chosen(items: list[Item], most: int) -> list[Item]:
    count = min(len(items), most)
    return [items[place * len(items) // count] for place in range(count)]
