"""The certificate of blicket problems. Labels and types are found afresh, by enumeration.

The part of the certificate that reads the pixels: each image must show its panel.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from causalmint.methods.blickets.enumeration import Flags, oracle
from causalmint.methods.blickets.problems import CONTEXT, LABELS, MOST_OBJECTS, structure
from causalmint.progress import track
from causalmint.schema.stores import Sampling
from causalmint.tasks.base import check_arrays, check_labels, fail
from causalmint.tasks.blickets.arrays import (
    FEWEST_PIXELS,
    LIGHT,
    MACHINE,
    PALETTE,
    PICTURE_ARRAYS,
    PICTURE_AXES,
    PROBLEM_ARRAYS,
    PROBLEM_AXES,
    TRAITS,
)
from causalmint.tasks.blickets.documents import LabelCertificate, Problems

GLOWING, DARK = 200, 90  # the light's median red
SHIFTS = np.array([(0, 0), (0, 2), (0, -2), (2, 0), (-2, 0)])  # in rows and columns


def check_pictures(store: xr.Dataset) -> int:
    """Returns how many there are. Shape and material are checked in the description alone."""
    check_arrays(store, PICTURE_ARRAYS)
    check_labels(store, PICTURE_AXES)
    traits = list(zip(*(store[trait].values for trait in TRAITS), strict=True))
    for task in track(range(store.sizes["task"]), "checking images, problems"):
        problem = store.isel(task=task).load()
        lights = ["on" if on else "off" for on in problem["lit"].values]
        lights += ["none"] * problem.sizes["query"]
        fail(
            [
                f"Task {task}, panel {panel}: {fault}."
                for panel, light in enumerate(lights)
                for fault in _image_faults(problem.isel(panel=panel), light, traits)
            ]
        )
    return store.sizes["task"] * store.sizes["panel"]


def colour_of(pixels: NDArray[np.uint8]) -> str:
    """The nearest in the shares of red, green and blue, which shading leaves alone."""
    named, totals = np.array(list(PALETTE.values())), pixels.sum(axis=1, keepdims=True)
    shares = np.median(pixels / totals.clip(1), axis=0)
    distances = np.linalg.norm(named / named.sum(axis=1, keepdims=True) - shares, axis=1)
    return list(PALETTE)[int(distances.argmin())]


def _image_faults(panel: xr.Dataset, light: str, traits: list[tuple[str, ...]]) -> Iterator[str]:
    image, mask, boxes = (panel[name].values for name in ("image", "mask", "box"))
    objects = np.flatnonzero(panel["present"].values)
    areas = np.bincount(mask.ravel(), minlength=256)
    if (shown := np.flatnonzero(areas[:MACHINE]).tolist()) != objects.tolist():
        yield f"the mask shows the objects {shown}, and present has {objects.tolist()}"
        return
    if (seen := _light(image[mask == LIGHT])) != light:
        yield f"the light in the image is {seen}, and should be {light}"
    if not _outlines_match(image, mask):
        yield "the outlines in the mask are not where the image has them"
    bounds = [_box(mask == n) if n in shown else [0] * 4 for n in range(len(boxes))]
    if bounds != boxes.tolist():
        yield "box does not bound the objects in the mask"
    for number in shown:
        if areas[number] < FEWEST_PIXELS:
            yield f"only {areas[number]} pixels of the object {number} can be seen"
        elif (colour := colour_of(image[mask == number])) != traits[number][-1]:
            yield f"the object {number} looks {colour}, and should be {traits[number][-1]}"
    machine = _box(np.isin(mask, [MACHINE, LIGHT]))
    expected = light, machine, [(n, *traits[n], bounds[n], True) for n in shown]
    if _described(panel["scene"].item()) != expected:
        yield "scene describes other objects, places or light than the panel has"


def _outlines_match(image: NDArray[np.uint8], mask: NDArray[np.uint8]) -> bool:
    """The colour changes more across the objects' outlines than a little to any side."""
    objects, contrasts = np.minimum(mask, MACHINE), np.zeros(len(SHIFTS))
    for down, right in ((1, 0), (0, 1)):
        outline = np.argwhere(objects != np.roll(objects, (-down, -right), axis=(0, 1)))
        one, other = (
            image[*np.moveaxis((outline[:, None] + SHIFTS + step) % mask.shape, -1, 0)]
            for step in ((0, 0), (down, right))
        )
        contrasts += np.abs(one.astype(int) - other).sum(axis=(0, 2))
    return bool(contrasts[0] > contrasts[1:].max())


def _box(pixels: NDArray[np.bool_]) -> list[int] | None:
    for rows, columns in find_objects(pixels.astype(np.uint8)):
        return [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]
    return None


def _described(text: str) -> object:
    """The light, the machine's box, and of each object its traits, box and whether it is in it."""

    def of(each: dict[str, Any]) -> tuple[object, ...]:
        (column, row), (left, top, width, height) = each["pixel"], each["box"]
        inside = left < column < left + width and top < row < top + height
        return each["object"], *(each[trait] for trait in TRAITS), each["box"], inside

    try:
        scene = json.loads(text)
        return scene["light"], scene["machine_box"], [*map(of, scene["objects"])]
    except (ValueError, TypeError, KeyError):
        return None


def _light(pixels: NDArray[np.uint8]) -> str:
    if not len(pixels):
        return "none"
    red = np.median(pixels[:, 0])
    return "on" if red > GLOWING else "off" if red < DARK else "unclear"


AT_ONCE = 1000


def certify_labels(
    store: xr.Dataset, mechanisms: Callable[[int], Problems], sampling: Sampling
) -> LabelCertificate:
    problems, rendered = mechanisms(0), bool({*PICTURE_ARRAYS, *PICTURE_AXES} & {*store.variables})
    check_arrays(store, PROBLEM_ARRAYS | {"split": ("task",)})
    traits = dict(zip(TRAITS, np.transpose(problems.objects).tolist(), strict=True))
    check_labels(store, PROBLEM_AXES | traits | {"task": list(range(store.sizes["task"]))})
    arrays = {name: store[name].values for name in PROBLEM_ARRAYS}
    splits = store["split"].values
    fail(
        [
            f"Task {task}{fault}"
            for task, problem in enumerate(zip(*arrays.values(), strict=True))
            for fault in _faults(*problem)
        ]
    )
    fail(_leaks(problems.regime, arrays["present"], arrays["lit"], splits))
    for first in track(range(0, len(splits), AT_ONCE), "replaying, thousands of problems"):
        tasks = range(len(splits))[first : first + AT_ONCE]
        fail(
            [
                f"Task {tasks[place]}: {name} is not what the seed gives."
                for name, drawn in problems.draw(sampling.seed, tasks, splits.tolist()).items()
                for place in np.unique(np.nonzero(drawn != arrays[name][tasks])[0])
            ]
        )
    return LabelCertificate(
        queries=arrays["label"].size,
        assignments=int((2 ** arrays["present"].any(axis=1).sum(axis=1)).sum()),
        images=check_pictures(store) if rendered else 0,
    )


def _faults(
    present: Flags, lit: Flags, labels: NDArray[Any], types: NDArray[Any], sources: NDArray[Any]
) -> list[str]:
    if (count := present.any(axis=0).sum()) > MOST_OBJECTS:
        return [f": it has {count} objects, and a problem has {MOST_OBJECTS} at most."]
    if (sources >= CONTEXT).any():
        return [f": source_panel has {sources.max()}, which is no panel of the context."]
    if (exact := oracle(present, lit)) is None:
        return [": no choice of blickets gives these lights."]
    context, faults = present[:CONTEXT], []
    seen_lit = context[lit].any(axis=0)
    alone = context[lit & (context.sum(axis=1) == 1)].any(axis=0)
    for query, (shown, source) in enumerate(zip(present[CONTEXT:], sources, strict=True)):
        added = shown & ~context[source] if source >= 0 else shown
        kind = [
            "screening_off" if (added & seen_lit).any() else "direct",
            "backward_blocking",
            "direct" if (added & alone).any() else "indirect",
        ][exact[query]]
        if source >= 0 and (lit[source] or (context[source] & ~shown).any()):
            faults.append(f", query {query}: it does not add to the dark panel {source}.")
        elif labels[query] != exact[query]:
            found = f"{exact[query]}, {LABELS[exact[query]]}"
            faults.append(
                f", query {query}: label is {labels[query]}, but enumeration gives {found}."
            )
        elif types[query] != kind:
            faults.append(f", query {query}: query_type is {types[query]}, and should be {kind}.")
    return faults


def _leaks(regime: str, present: Flags, lit: Flags, splits: NDArray[Any]) -> list[str]:
    """What the regime promises to keep out of training, and does not."""
    if regime == "iid":
        return []

    def seen(tasks: Flags) -> set[int]:
        if regime == "comp":
            return set(np.flatnonzero(present[tasks].any(axis=(0, 1))).tolist())
        if regime == "sys":
            return set(lit[tasks].sum(axis=1).tolist())
        return set(map(structure, present[tasks, :CONTEXT]))

    what = {"comp": "object", "sys": "number of lit panels", "hard": "structure"}[regime]
    shared = seen(splits == "train") & seen(splits != "train")
    return [f"The {what} {each} occurs both in training and outside it." for each in sorted(shared)]
