"""What `assess` finds out about dynamical systems, and their report.

The figures of a dynamical system's report.
"""

import math
import textwrap
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from causalmint.io.figures import BLUE, GREY, ORANGE, WIDTH, as_svg, drawing
from causalmint.tasks.base import Report
from causalmint.tasks.graph.documents import SystemsAssessment
from causalmint.tasks.graph.task import title_of

T = TypeVar("T")

MOST_ATTRACTORS, MOST_GRAPHS, MOST_TRACED_TASKS, MOST_TRACED = 60, 12, 3, 6
RUNS, STEPS = 3, 1000


def examples(store: xr.Dataset) -> list[xr.Dataset]:
    """The first task of each system, or of each experiment on one."""
    labels = store["decoupled" if "decoupled" in store.coords else "system"].values
    tasks = _some(np.sort(np.unique(labels, return_index=True)[1]).tolist(), MOST_ATTRACTORS)
    return [store.isel(task=task, sample=slice(RUNS), time=slice(STEPS)).load() for task in tasks]


def attractors(tasks: list[xr.Dataset]) -> Figure:
    """Where there is one task, a panel for each node."""
    nodes = tasks[0]["node"].values
    firsts = np.sort(np.unique(nodes, return_index=True)[1])
    if len(tasks) == 1 and len(firsts) < len(nodes):
        panels = [(tasks[0], first, first + 1) for first in firsts]
    else:
        panels = [(task, 0, 2 if len(nodes) == 3 else 1) for task in tasks]
    figure, grid = _grid(len(panels), 6 if len(panels) > 12 else 4)
    for axes, (task, across, up) in zip(grid, panels, strict=True):
        x, names = task["x"].values, task["variable"].values
        for run, colour in zip(x, (BLUE, ORANGE, GREY), strict=False):
            axes.plot(run[:, across], run[:, up], color=colour, lw=0.4, rasterized=True)
        _title(axes, _name(task) if len(tasks) > 1 else f"{names[up]} against {names[across]}")
    return figure


def series(tasks: list[xr.Dataset]) -> Figure:
    tasks = _some(tasks, MOST_TRACED_TASKS)
    variables = _some(list(range(tasks[0].sizes["variable"])), MOST_TRACED)
    figure = Figure((WIDTH, 0.9 + 0.75 * len(variables)), layout="constrained")
    grid = figure.subplots(len(variables), len(tasks), sharex=True, squeeze=False)
    for column, task in zip(grid.T, tasks, strict=True):
        for axes, variable in zip(column, variables, strict=True):
            axes.plot(task["x"].values[0, :, variable], color=BLUE, lw=0.7, rasterized=True)
            axes.tick_params(labelsize=7)
        _title(column[0], _name(task))
    for axes, variable in zip(grid[:, 0], variables, strict=True):
        axes.set_ylabel(tasks[0]["variable"].values[variable], fontsize=8)
    figure.supxlabel("step")
    return figure


def graphs(tasks: list[xr.Dataset]) -> Figure:
    tasks = _some(tasks, MOST_GRAPHS)
    figure, grid = _grid(len(tasks), 4 if len(tasks) > 1 else 2)
    for axes, task in zip(grid, tasks, strict=True):
        edges = task.get("direct_graph", task["graph"]).values
        colours = np.select([edges, task["confounded"].values], [BLUE, "#f6d9bf"], "#f3f5f8")
        axes.imshow(to_rgba_array(colours.ravel()).reshape(*edges.shape, 4), interpolation="none")
        nodes = task["node"].values
        for border in np.flatnonzero(nodes[1:] != nodes[:-1]) + 0.5:
            axes.axhline(border, color="white", lw=0.8)
            axes.axvline(border, color="white", lw=0.8)
        axes.set_frame_on(False)
        _title(axes, _name(task))
    return figure


def _grid(panels: int, columns: int) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(panels / columns)
    figure = Figure((WIDTH, rows * (0.3 + WIDTH / columns)), layout="constrained")
    grid = [figure.add_subplot(rows, columns, i + 1, xticks=[], yticks=[]) for i in range(panels)]
    return figure, grid


def _name(task: xr.Dataset) -> str:
    return f"{int(task['task'])}: {title_of(task)}"


def _title(axes: Axes, text: str) -> None:
    axes.set_title(textwrap.fill(text, 26, max_lines=2, placeholder=" …"), fontsize=7, pad=2)


def _some(items: list[T], most: int) -> list[T]:
    return items if len(items) <= most else [items[i * len(items) // most] for i in range(most)]


def report_on_systems(store: xr.Dataset, fields: dict[str, Any]) -> Report:
    shown = examples(store)
    with drawing():
        svgs = {
            "attractors": as_svg(attractors(shown)),
            "series": as_svg(series(shown)),
            "graphs": as_svg(graphs(shown)),
        }
    return Report(SystemsAssessment(**fields), svgs)
