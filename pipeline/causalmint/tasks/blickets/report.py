"""The report on blicket problems measures their shortcuts, and draws a few of them.

A shortcut answers queries from half of a problem: the objects without the lights, or the lights
without the objects.
"""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from causalmint.io.figures import BLUE, WIDTH, as_svg, drawing
from causalmint.methods.blickets.baselines import (
    Labels,
    Learner,
    cross_validated,
    lookup,
    lookup_by_key,
    majority,
)
from causalmint.methods.blickets.enumeration import Flags
from causalmint.methods.blickets.problems import CONTEXT, LABELS, MOST_OBJECTS, QUERIES, structure
from causalmint.tasks.base import Report
from causalmint.tasks.blickets.arrays import PALETTE, TRAITS
from causalmint.tasks.blickets.documents import BlicketsAssessment, Shortcuts, share_of
from causalmint.tasks.blickets.task import example_problems

FEWEST_PROBLEMS = 25
MOST_PROBLEMS = 20_000

# A cylinder is drawn from the side, as an ellipse whose two halves are pulled apart.
_ANGLES = np.linspace(0, 2 * np.pi, 40)
_HALF_HEIGHTS = np.where(np.pi > _ANGLES, 0.75, -0.75)
_CYLINDER = np.c_[0.6 * np.cos(_ANGLES), 0.25 * np.sin(_ANGLES) + _HALF_HEIGHTS]
MARKERS = {"cube": "s", "cylinder": np.vstack([_CYLINDER, _CYLINDER[:1]]), "sphere": "o"}
BACKGROUNDS = {"lit": "#ffe98a", "dark": "#c4c8cf"}


def report_on_problems(store: xr.Dataset, fields: dict[str, Any]) -> Report:
    """Measure the shortcuts, and draw a few problems."""
    assessment = BlicketsAssessment(**fields, shortcuts=measure_shortcuts(store))
    with drawing():
        svgs = {}
        for task in example_problems(store):
            svgs[f"problem_{task}"] = as_svg(_plot_problem(store.isel(task=task)))
        svgs["shares"] = as_svg(_plot_shares(assessment))
    return Report(assessment, svgs)


def measure_shortcuts(store: xr.Dataset) -> Shortcuts | None:
    """Return the query accuracy of each shortcut, or None if there are too few problems.

    Each is learnt from the training problems. It is scored on those by cross-validation, and on
    the test problems.
    """
    train = np.flatnonzero(store["split"] == "train")[:MOST_PROBLEMS]
    test = np.flatnonzero(store["split"] == "test")[:MOST_PROBLEMS]
    if len(train) < FEWEST_PROBLEMS or not len(test):
        return None
    present = store["present"].values
    labels = store["label"].values
    shortcuts: dict[str, tuple[Learner, Flags]] = {
        "majority": (majority, present),
        "lookup": (lookup, present),
        "trees": (_boosted_trees, present),
        "lights": (partial(lookup_by_key, _keys_from_lights), store["lit"].values),
    }
    within_training = {}
    on_test = {}
    with threadpool_limits(1):  # The order of parallel sums is not fixed.
        for name, (learner, inputs) in shortcuts.items():
            guesses = cross_validated(learner, inputs[train], labels[train])
            within_training[name] = share_of(guesses == labels[train])
            guesses = learner(inputs[train], labels[train], inputs[test])
            on_test[name] = share_of(guesses == labels[test])
    train_structures = [structure(context) for context in present[train, :CONTEXT]]
    test_structures = [structure(context) for context in present[test, :CONTEXT]]
    return Shortcuts(
        within_training=within_training,
        on_test=on_test,
        structures=len({*train_structures, *test_structures}),
        test_structures_in_training=share_of(np.isin(test_structures, train_structures)),
    )


def _boosted_trees(train: Flags, labels: Labels, test: Flags) -> Labels:
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2, max_iter=30, early_stopping=False, random_state=0
    )
    trees.fit(_structural_features(train), labels.ravel())
    return np.asarray(trees.predict(_structural_features(test))).reshape(-1, QUERIES)


def _structural_features(present: Flags) -> NDArray[np.int64]:
    """Return a row for each query of `present` (problem, panel, object).

    The features say how the objects are spread over the panels, and never which objects they are.
    """
    context = present[:, :CONTEXT].astype(int)
    queries = present[:, CONTEXT:].astype(int)
    panel_sizes = context.sum(axis=2)[:, None]
    appearances = context.sum(axis=1)[:, None]
    overlaps = queries @ context.swapaxes(1, 2)
    companions = np.where(overlaps, panel_sizes - overlaps, MOST_OBJECTS)
    features = [
        np.arange(QUERIES)[:, None],
        queries.sum(axis=2, keepdims=True),
        panel_sizes,
        overlaps,
        np.sort(companions),
        np.sort(queries * appearances)[..., -CONTEXT:],
        np.sort(appearances)[..., -MOST_OBJECTS:],
        queries @ queries.swapaxes(1, 2),
    ]
    rows = (len(present), QUERIES)
    features = [np.broadcast_to(feature, (*rows, feature.shape[-1])) for feature in features]
    return np.concatenate(features, axis=2).reshape(len(present) * QUERIES, -1)


def _keys_from_lights(lit: Flags) -> list[Hashable]:
    return [(lights.tobytes(), query) for lights in lit for query in range(QUERIES)]


def _plot_problem(problem: xr.Dataset) -> Figure:
    """Draw the context panels above the queries, as images or else as diagrams."""
    has_images = "image" in problem
    queries = range(CONTEXT, CONTEXT + QUERIES)
    if has_images:
        figure = Figure((WIDTH, 7.0), layout="constrained")
        heights = {range(3): 1, range(3, CONTEXT): 1, queries: 0.9}
    else:
        figure = Figure((WIDTH, 2.9), layout="constrained")
        heights = {range(CONTEXT): 1, queries: 1.1}
    rows: Any = figure.subfigures(len(heights), height_ratios=list(heights.values()))
    for row, panels in zip(rows, heights, strict=True):
        for axes, panel in zip(row.subplots(1, len(panels)), panels, strict=True):
            title = _panel_title(problem, panel)
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=not has_images, color="#dde2e8")
            axes.set_title(title, pad=3)
            if has_images:
                axes.imshow(problem["image"][panel].values, interpolation="none")
            else:
                _draw_diagram(axes, problem, panel, BACKGROUNDS.get(title, "white"))
    return figure


def _panel_title(problem: xr.Dataset, panel: int) -> str:
    if panel < CONTEXT:
        return "lit" if problem["lit"].values[panel] else "dark"
    query = problem.isel(query=panel - CONTEXT)
    query_type = query["query_type"].item().replace("_", "-")
    return f"{LABELS[query['label'].item()]}\n({query_type})"


def _draw_diagram(axes: Axes, problem: xr.Dataset, panel: int, background: str) -> None:
    """Draw a panel's objects. Each has the same place in every panel, and a star marks metal."""
    axes.set(facecolor=background, xlim=(-0.6, 3.6), ylim=(1.6, -0.6))
    present = problem["present"].values
    for place, number in enumerate(np.flatnonzero(present.any(axis=0))):
        if present[panel, number]:
            shape, material, colour = (problem[trait].values[number] for trait in TRAITS)
            row, column = divmod(place, 4)
            fill = np.array(PALETTE[colour]) / 255
            axes.plot(column, row, marker=MARKERS[shape], ms=17, mfc=fill, mec="#1c2430", mew=0.6)
            if material == "metal":
                axes.plot(column, row, "*", ms=8, color="white", mew=0)


def _plot_shares(assessment: BlicketsAssessment) -> Figure:
    """Draw the share of each label and of each type of query."""
    figure = Figure((WIDTH, 1.9), layout="constrained")
    charts = {"Labels": assessment.labels, "Types of query": assessment.types}
    for axes, (title, shares) in zip(figure.subplots(1, 2), charts.items(), strict=True):
        names = [name.replace("_", "-") for name in shares]
        bars = axes.barh(names, list(shares.values()), color=BLUE)
        axes.bar_label(bars, fmt="{:.1%}", padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(shares.values())))
        axes.spines["bottom"].set_visible(False)
        axes.invert_yaxis()
    return figure
