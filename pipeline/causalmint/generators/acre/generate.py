"""Blicket problems are generated from a seed, and an audit learns here what their store must say.

Each task has random streams of its own, so any part of a dataset can be made, or replayed, alone.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import needs_extra
from causalmint.generators.acre.panels import Renderer, render_panels
from causalmint.generators.acre.params import AcreModel, AcreParams, AcreSampleParams, Render
from causalmint.generators.acre.problems import (
    OBJECTS,
    Flags,
    Problem,
    RandomStream,
    as_arrays,
    draw_hard,
    draw_original,
)
from causalmint.generators.acre.scenes import (
    HEIGHT,
    SMALL_HEIGHT,
    SMALL_WIDTH,
    WIDTH,
    Scene,
    arrange_problem,
    describe,
    in_small_image,
)
from causalmint.generators.interface import Claims, Generated, Unchecked, Verdict, unknown_weights
from causalmint.io.documents import differences, parse
from causalmint.io.stores import DESCRIPTION, Model
from causalmint.methods.blickets.problems import Regime
from causalmint.schema.layout import STORE
from causalmint.schema.stores import Sampling
from causalmint.tasks.blickets.arrays import (
    IMAGE_ARRAYS,
    IMAGE_AXES,
    PROBLEM_ARRAYS,
    PROBLEM_AXES,
    TRAITS,
)

PROBLEMS_PER_PART = 1000
MOST_RENDERED_PER_PART = 32
RENDERED_PARTS = 50
"""This many parts are enough to share out and to resume from, and are not many files."""
PIXEL_TOLERANCE = 0.11
"""This is the last digit of a position in pixels, which other hardware can round the other way."""
NOT_RENDERED = "Images are not rendered again. Their lights, colours and outlines are read."

ORIGINAL_DESIGN = (
    "Each problem follows the design of Zhang et al. (2021): three panels introduce the machine "
    "with a blicket and another object, and three more are built with one or two of them lit. "
)
REGIME_METHODS: dict[Regime, str] = {
    "iid": ORIGINAL_DESIGN + "All splits use all 48 objects, and both designs equally.",
    "comp": ORIGINAL_DESIGN
    + "Training uses 24 of the objects, and validation and test the other 24.",
    "sys": ORIGINAL_DESIGN + "Training has three lit panels, and validation and test have four.",
    "hard": "Panels and queries are drawn with no lights. Three panels are then lit, with weights "
    "under which each query has each label a third of the time. No structure of a context occurs "
    "in two splits.",
}
RENDERING_METHODS: dict[Render, str] = {
    False: "",
    True: " Each panel is rendered with Mitsuba 3, with a jittered camera and lamps.",
    "small": f" Each panel is ray cast at {SMALL_WIDTH} by {SMALL_HEIGHT} pixels, with a jittered "
    "camera and lamps.",
}


@dataclass(frozen=True)
class SeededProblems:
    """This draws the problems of a regime from their seed, for `generate` and for replay alike."""

    regime: Regime

    @property
    def objects(self) -> list[tuple[str, str, str]]:
        """The objects are listed by number, each with its shape, material and colour."""
        return OBJECTS

    def draw(self, seed: int, tasks: range, splits: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Return the store's arrays for `tasks`. `splits` names the split of every task."""
        return as_arrays([self._draw_one(seed, task, splits[task]) for task in tasks])

    def _draw_one(self, seed: int, task: int, split: str) -> Problem:
        rng = RandomStream(self.regime, seed, task)
        if self.regime == "hard":
            return draw_hard(split, rng)
        return draw_original(self.regime, task, split, rng)


def mechanism(model: Model, device: str, task: int) -> SeededProblems:
    """Return what the certificate replays the problems with. It is the same for all tasks."""
    return SeededProblems(parse(AcreModel, model.description, DESCRIPTION).params.regime)


def generate(params: AcreSampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    """Draw the problems part by part, and render their panels if `params` asks for that."""
    problems = mechanism(model, device, task=0)
    splits = params.split.labels(params.count)
    part_size = PROBLEMS_PER_PART
    if params.render:
        part_size = min(math.ceil(params.count / RENDERED_PARTS), MOST_RENDERED_PER_PART)
        render = _renderer(params)

    def make(parts: range) -> Iterator[xr.Dataset]:
        for part in parts:
            first = part * part_size
            tasks = range(first, min(first + part_size, params.count))
            arrays = problems.draw(params.seed, tasks, splits)
            if params.render:
                rendered = []
                for task, present, lit in zip(tasks, arrays["present"], arrays["lit"], strict=True):
                    scenes = _scenes(problems.regime, params, task, present, lit)
                    rendered.append(render_panels(scenes, render, params.samples_per_pixel))
                for name in IMAGE_ARRAYS:
                    arrays[name] = np.stack([of_task[name] for of_task in rendered])
            axes = PROBLEM_ARRAYS | IMAGE_ARRAYS
            yield xr.Dataset({name: (axes[name], arrays[name]) for name in arrays}, {"task": tasks})

    coordinates: dict[str, Any] = {"task": np.arange(params.count), **PROBLEM_AXES}
    if params.render:
        coordinates |= {axis: np.array(labels, object) for axis, labels in IMAGE_AXES.items()}
    for trait, values in zip(TRAITS, np.array(OBJECTS, object).T, strict=True):
        coordinates[trait] = ("object", values)
    coordinates["split"] = ("task", np.array(splits, object))
    return Generated(
        coordinates=xr.Dataset(coords=coordinates),
        sampling=Sampling(seed=params.seed),
        method=_method(problems.regime, params.render),
        assumptions=_assumptions(problems.regime),
        count=math.ceil(params.count / part_size),
        make=make,
    )


def claims(params: AcreParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say, given its entry in params.yaml."""
    sample = params.sample
    verdict = Verdict(unknown_weights(set(model.weights)))
    if sample.render:
        verdict.unchecked += [Unchecked(STORE, name, NOT_RENDERED) for name in ("image", "mask")]
        rows, columns = (SMALL_HEIGHT, SMALL_WIDTH) if sample.render == "small" else (HEIGHT, WIDTH)
        if (store.sizes.get("row"), store.sizes.get("column")) != (rows, columns):
            verdict.faults.append(f"The images should have {rows} rows and {columns} columns.")
    return Claims(
        assumptions=_assumptions(params.model.regime),
        method=_method(params.model.regime, sample.render),
        sampling=Sampling(seed=sample.seed),
        coordinates={"split": ("task", sample.split.labels(sample.count))},
        verdict=verdict,
    )


def redraw(params: AcreParams, model: Model, store: xr.Dataset) -> Verdict:
    """Draw each scene again from the seed, and compare its camera, lamps and objects' places."""
    verdict = Verdict()
    if not params.sample.render:
        return verdict
    present, lit, stored = (store[name].values for name in ("present", "lit", "scene"))
    for task in range(len(stored)):
        scenes = _scenes(params.model.regime, params.sample, task, present[task], lit[task])
        for panel, scene in enumerate(scenes):
            drawn = json.loads(json.dumps(describe(scene)))
            for difference in differences(_without_boxes(stored[task, panel]), drawn):
                if "pixel" in difference.path and difference.is_within(PIXEL_TOLERANCE):
                    continue
                verdict.faults.append(f"Task {task}, panel {panel}: in scene, {difference}.")
    return verdict


def _renderer(params: AcreSampleParams) -> Renderer:
    """Import the renderer that `params` asks for. Both are slow to import."""
    if params.render == "small":
        from causalmint.generators.acre.raycasting import render as cast_rays

        return cast_rays
    with needs_extra("render", "sample.render"):
        from causalmint.generators.acre.rendering import render
    return render


def _scenes(
    regime: Regime, params: AcreSampleParams, task: int, present: Flags, lit: Flags
) -> list[Scene]:
    """Draw the scenes of a task. They are the same at both sizes, but for the unit of `pixel`."""
    scenes = arrange_problem(present, lit, RandomStream("scenes", regime, params.seed, task))
    if params.render == "small":
        return [in_small_image(scene) for scene in scenes]
    return scenes


def _without_boxes(text: str) -> object:
    """Parse a stored scene without its boxes, which the certificate checks against the mask."""
    scene = json.loads(text)
    del scene["machine_box"]
    for placed in scene["objects"]:
        del placed["box"]
    return scene


def _method(regime: Regime, render: Render) -> str:
    text = f"{REGIME_METHODS[regime]} Labels follow from the context by elimination."
    return text + RENDERING_METHODS[render]


def _assumptions(regime: Regime) -> list[str]:
    if regime == "hard":
        shortcuts = (
            "Neither the arrangement of the objects nor the lights alone say anything about a "
            "label."
        )
    else:
        shortcuts = (
            "As in the paper, the arrangement of the objects gives much of the answer away "
            "without the lights. The regime hard has no such shortcut."
        )
    return [
        "The machine lights exactly when at least one blicket is on it. There is no noise.",
        "Which objects are blickets changes from problem to problem, and their looks do not tell.",
        "A query is activated if the machine would light under every choice of blickets that fits "
        "the context, inactivated if under none, and otherwise undetermined.",
        shortcuts,
    ]
