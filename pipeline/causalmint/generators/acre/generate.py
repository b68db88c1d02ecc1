"""What an audit holds a store of blicket problems to, beyond its certificate.

Generating: problems, and where they are asked for, their images.

What a store of blicket problems says about itself.

A regime's problems from their seed, for `generate` and for replay alike.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import needs_extra
from causalmint.generators.acre.params import AcreModel, AcreParams, AcreSampleParams
from causalmint.generators.acre.problems import (
    OBJECTS,
    Chance,
    Problem,
    as_arrays,
    draw_hard,
    draw_original,
)
from causalmint.generators.acre.scenes import HEIGHT, WIDTH, arrange
from causalmint.generators.interface import Claims, Generated, Unchecked, Verdict, unknown_weights
from causalmint.io.documents import differences, parse
from causalmint.io.stores import DESCRIPTION, Model
from causalmint.methods.blickets.problems import QUERIES, Regime
from causalmint.schema.layout import STORE
from causalmint.schema.stores import Sampling
from causalmint.tasks.blickets.arrays import (
    PICTURE_ARRAYS,
    PICTURE_AXES,
    PROBLEM_ARRAYS,
    PROBLEM_AXES,
    TRAITS,
)


@dataclass(frozen=True)
class SeededProblems:
    regime: Regime

    @property
    def objects(self) -> list[tuple[str, str, str]]:
        return OBJECTS

    def draw(self, seed: int, tasks: range, splits: Sequence[str]) -> dict[str, NDArray[Any]]:
        return as_arrays([self._one(seed, task, splits[task]) for task in tasks])

    def _one(self, seed: int, task: int, split: str) -> Problem:
        chance = Chance(self.regime, seed, task)
        if self.regime == "hard":
            return draw_hard(split, chance)
        return draw_original(self.regime, task, split, chance)


def mechanism(model: Model, device: str, task: int) -> SeededProblems:
    """All tasks have the same one."""
    return SeededProblems(parse(AcreModel, model.description, DESCRIPTION).params.regime)


_ORIGINAL = (
    "Each problem follows the design of Zhang et al. (2021): three panels introduce the machine "
    "with a blicket and another object, and three more are built with one or two of them lit. "
)
_REGIMES: dict[Regime, str] = {
    "iid": _ORIGINAL + "All splits use all 48 objects, and both designs equally.",
    "comp": _ORIGINAL + "Training uses 24 of the objects, and validation and test the other 24.",
    "sys": _ORIGINAL + "Training has three lit panels, and validation and test have four.",
    "hard": "Panels and queries are drawn with no lights. Three panels are then lit, with weights "
    "under which each query has each label a third of the time. No structure of a context occurs "
    "in two splits.",
}
_IMAGES = " Each panel is rendered with Mitsuba 3, with a jittered camera and lamps."


def method(regime: Regime, rendered: bool) -> str:
    return f"{_REGIMES[regime]} Labels follow from the context by elimination.{_IMAGES * rendered}"


def assumptions(regime: Regime) -> list[str]:
    return [
        "The machine lights exactly when at least one blicket is on it. There is no noise.",
        "Which objects are blickets changes from problem to problem, and their looks do not tell.",
        "A query is activated if the machine would light under every choice of blickets that fits "
        "the context, inactivated if under none, and otherwise undetermined.",
        "Neither the arrangement of the objects nor the lights alone say anything about a label."
        if regime == "hard"
        else "As in the paper, the arrangement of the objects gives much of the answer away "
        "without the lights. The regime hard has no such shortcut.",
    ]


IN_A_PART, MOST_RENDERED = 1000, 32
RENDERED_PARTS = 50  # enough to share out and to resume from, and not many files


def generate(params: AcreSampleParams, model: Model, real: xr.Dataset, device: str) -> Generated:
    problems, splits = mechanism(model, device, 0), params.split.labels(params.count)
    size = IN_A_PART
    if params.render:
        size = min(-(-params.count // RENDERED_PARTS), MOST_RENDERED)
        with needs_extra("render", "sample.render"):
            from causalmint.generators.acre.rendering import picture

    def part(tasks: range) -> xr.Dataset:
        arrays = problems.draw(params.seed, tasks, splits)
        if params.render:
            key, samples = ("scenes", problems.regime, params.seed), params.samples_per_pixel
            each = [
                picture(present, lit, samples, Chance(*key, task))
                for task, present, lit in zip(tasks, arrays["present"], arrays["lit"], strict=True)
            ]
            arrays |= {name: np.stack([task[name] for task in each]) for name in PICTURE_ARRAYS}
        axes = PROBLEM_ARRAYS | PICTURE_ARRAYS
        return xr.Dataset({name: (axes[name], arrays[name]) for name in arrays}, {"task": tasks})

    def make(numbers: range) -> Iterator[xr.Dataset]:
        return (part(range(params.count)[n * size : (n + 1) * size]) for n in numbers)

    traits = np.array(OBJECTS, object).T
    coordinates = {
        "task": np.arange(params.count),
        **PROBLEM_AXES,
        **{
            axis: np.array(labels, object) for axis, labels in PICTURE_AXES.items() if params.render
        },
        **{name: ("object", values) for name, values in zip(TRAITS, traits, strict=True)},
        "split": ("task", np.array(splits, object)),
    }
    return Generated(
        xr.Dataset(coords=coordinates),
        Sampling(seed=params.seed),
        method(problems.regime, params.render),
        assumptions(problems.regime),
        -(-params.count // size),
        make,
    )


NOT_RENDERED = "Images are not rendered again. Their lights, colours and outlines are read."
LAST_DIGIT = 0.11  # of a place in pixels, which other hardware can round the other way


def claims(params: AcreParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say."""
    regime, sample = params.model.regime, params.sample
    verdict = Verdict(unknown_weights(set(model.weights)))
    if sample.render:
        verdict.unchecked += [Unchecked(STORE, name, NOT_RENDERED) for name in ("image", "mask")]
        if (store.sizes.get("row"), store.sizes.get("column")) != (HEIGHT, WIDTH):
            verdict.faults.append(f"The images should have {HEIGHT} rows and {WIDTH} columns.")
    return Claims(
        assumptions=assumptions(regime),
        method=method(regime, sample.render),
        sampling=Sampling(seed=sample.seed),
        coordinates={"split": ("task", sample.split.labels(sample.count))},
        verdict=verdict,
    )


def redraw(params: AcreParams, model: Model, store: xr.Dataset) -> Verdict:
    """Arrange each scene again from the seed: its camera, its lamps and the objects' places."""
    verdict = Verdict()
    if not params.sample.render:
        return verdict
    present, lit, scenes = (store[name].values for name in ("present", "lit", "scene"))
    for task in range(len(scenes)):
        chance = Chance("scenes", params.model.regime, params.sample.seed, task)
        lights = ["on" if on else "off" for on in lit[task]] + ["none"] * QUERIES
        for panel, light in enumerate(lights):
            scene = arrange(np.flatnonzero(present[task, panel]).tolist(), light, chance)
            drawn = json.loads(json.dumps(asdict(scene)))
            for difference in differences(_without_boxes(scenes[task, panel]), drawn):
                if "pixel" in difference.path and difference.is_within(LAST_DIGIT):
                    continue
                verdict.faults.append(f"Task {task}, panel {panel}: in scene, {difference}.")
    return verdict


def _without_boxes(text: str) -> object:
    """The boxes come from the mask, against which the certificate checks them."""
    scene = json.loads(text)
    del scene["machine_box"]
    for placed in scene["objects"]:
        del placed["box"]
    return scene
