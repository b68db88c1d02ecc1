"""What `assess` finds out about blicket problems, and their report.

The figures of blicket problems.

How much of a blicket problem can be answered from half of it.
"""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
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
    majority,
    tabled,
)
from causalmint.methods.blickets.enumeration import Flags
from causalmint.methods.blickets.problems import CONTEXT, LABELS, MOST_OBJECTS, QUERIES, structure
from causalmint.tasks.base import Report
from causalmint.tasks.blickets.arrays import PALETTE, TRAITS
from causalmint.tasks.blickets.documents import BlicketsAssessment, Shortcuts

FEWEST_PROBLEMS, MOST_PROBLEMS = 25, 20_000


def measure_shortcuts(store: xr.Dataset) -> Shortcuts | None:
    train, test = (np.flatnonzero(store["split"] == s)[:MOST_PROBLEMS] for s in ("train", "test"))
    if len(train) < FEWEST_PROBLEMS or not len(test):
        return None
    present, lit, labels = (store[name].values for name in ("present", "lit", "label"))
    guesses: dict[str, tuple[Learner, Flags]] = {
        "majority": (majority, present),
        "lookup": (lookup, present),
        "trees": (_trees, present),
        "lights": (partial(tabled, _of_lights), lit),
    }
    within, tested = {}, {}
    with threadpool_limits(1):  # the order of parallel sums is not fixed
        for name, (learner, seen) in guesses.items():
            known = seen[train], labels[train]
            within[name] = _share(cross_validated(learner, *known) == labels[train])
            tested[name] = _share(learner(*known, seen[test]) == labels[test])
    trained, asked = ([*map(structure, present[tasks, :CONTEXT])] for tasks in (train, test))
    return Shortcuts(
        within_training=within,
        on_test=tested,
        structures=len({*trained, *asked}),
        test_structures_in_training=_share(np.isin(asked, trained)),
    )


def _trees(known: Flags, labels: Labels, asked: Flags) -> Labels:
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2, max_iter=30, early_stopping=False, random_state=0
    )
    guesses = trees.fit(_structural(known), labels.ravel()).predict(_structural(asked))
    return np.asarray(guesses).reshape(-1, QUERIES)


def _structural(present: Flags) -> NDArray[np.int64]:
    """For each query: its place, each panel's size and overlap with it, and its objects' use."""
    context, queries = present[:, :CONTEXT].astype(int), present[:, CONTEXT:].astype(int)
    sizes, uses = context.sum(axis=2)[:, None], context.sum(axis=1)[:, None]
    overlaps = queries @ context.swapaxes(1, 2)
    parts = [
        np.arange(QUERIES)[:, None],
        queries.sum(axis=2, keepdims=True),
        sizes,
        overlaps,
        np.sort(np.where(overlaps, sizes - overlaps, MOST_OBJECTS)),  # what stood beside it
        np.sort(queries * uses)[..., -CONTEXT:],
        np.sort(uses)[..., -MOST_OBJECTS:],
        queries @ queries.swapaxes(1, 2),
    ]
    wide = [np.broadcast_to(part, (len(present), QUERIES, part.shape[-1])) for part in parts]
    return np.concatenate(wide, axis=2).reshape(len(present) * QUERIES, -1)


def _of_lights(lit: Flags) -> list[Hashable]:
    return [(lights.tobytes(), query) for lights in lit for query in range(QUERIES)]


def _share(right: Flags) -> float:
    return round(float(right.mean()), 4)


_TURN = np.linspace(0, 2 * np.pi, 40)
_CAN = np.c_[0.6 * np.cos(_TURN), 0.25 * np.sin(_TURN) + np.where(np.pi > _TURN, 0.75, -0.75)]
MARKERS = {"cube": "s", "cylinder": np.vstack([_CAN, _CAN[:1]]), "sphere": "o"}
GROUNDS = {"lit": "#ffe98a", "dark": "#c4c8cf", "query": "white"}


def problem(data: xr.Dataset) -> Figure:
    """Its images, or where it has none, a diagram of each panel."""
    rendered = "image" in data
    rows = [range(3), range(3, CONTEXT)] if rendered else [range(CONTEXT)]
    figure = Figure((WIDTH, 7.0 if rendered else 2.9), layout="constrained")
    bands: Any = figure.subfigures(
        len(rows) + 1, height_ratios=[1] * len(rows) + [0.9 if rendered else 1.1]
    )
    for band, panels in zip(bands, [*rows, range(CONTEXT, data.sizes["panel"])], strict=True):
        for axes, panel in zip(band.subplots(1, len(panels)), panels, strict=True):
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=not rendered, color="#dde2e8")
            if panel < CONTEXT:
                title = ground = "lit" if data["lit"].values[panel] else "dark"
            else:
                query, ground = data.isel(query=panel - CONTEXT), "query"
                kind = query["query_type"].item().replace("_", "-")
                title = f"{LABELS[query['label'].item()]}\n({kind})"
            axes.set_title(title, pad=3)
            if rendered:
                axes.imshow(data["image"][panel].values, interpolation="none")
            else:
                _diagram(axes, data, panel, GROUNDS[ground])
    return figure


def shares(assessment: BlicketsAssessment) -> Figure:
    figure = Figure((WIDTH, 1.9), layout="constrained")
    both = {"Labels": assessment.labels, "Types of query": assessment.types}
    for axes, (title, found) in zip(figure.subplots(1, 2), both.items(), strict=True):
        bars = axes.barh([n.replace("_", "-") for n in found], list(found.values()), color=BLUE)
        axes.bar_label(bars, fmt="{:.1%}", padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(found.values())))
        axes.spines["bottom"].set_visible(False)
        axes.invert_yaxis()
    return figure


def _diagram(axes: Any, data: xr.Dataset, panel: int, ground: str) -> None:
    """An object has the same place in every panel."""
    axes.set(facecolor=ground, xlim=(-0.6, 3.6), ylim=(1.6, -0.6))
    for place, number in enumerate(np.flatnonzero(data["present"].values.any(axis=0))):
        if data["present"].values[panel, number]:
            shape, material, colour = (data[trait].values[number] for trait in TRAITS)
            at, fill = (place % 4, place // 4), np.array(PALETTE[colour]) / 255
            axes.plot(*at, marker=MARKERS[shape], ms=17, mfc=fill, mec="#1c2430", mew=0.6)
            if material == "metal":
                axes.plot(*at, "*", ms=8, color="white", mew=0)


def report_on_problems(store: xr.Dataset, fields: dict[str, Any]) -> Report:
    assessment = BlicketsAssessment(**fields, shortcuts=measure_shortcuts(store))
    tasks = store.sizes["task"]
    examples = sorted({0, tasks // 2, tasks - 1})
    with drawing():
        svgs = {f"problem_{n}": as_svg(problem(store.isel(task=n))) for n in examples}
        svgs["shares"] = as_svg(shares(assessment))
    shown = {task: store["split"].values[task] for task in examples}
    return Report(assessment, svgs, {"examples": shown})
