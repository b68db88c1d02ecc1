"""The certificate of blicket problems finds every label afresh, and reads every image.

A machine lights exactly if a blicket is on it. A query is activated if it lights under every
choice of blickets that fits the six context panels, inactivated if under none, and otherwise
undetermined. The certificate tries all 2^n choices for a problem's n objects, and so shares no
logic with the generator, which labels by elimination.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy
import xarray as xr
from numpy.typing import NDArray

from causalmint.io.stores import task_slices
from causalmint.methods.blickets.enumeration import Flags, oracle
from causalmint.methods.blickets.problems import (
    CONTEXT,
    INACTIVATED,
    LABELS,
    MOST_OBJECTS,
    QUERIES,
    UNDETERMINED,
    structure,
)
from causalmint.progress import track
from causalmint.tasks.base import check_arrays, check_labels, fail
from causalmint.tasks.blickets.arrays import (
    IMAGE_ARRAYS,
    IMAGE_AXES,
    LIGHT,
    MACHINE,
    PALETTE,
    PROBLEM_ARRAYS,
    PROBLEM_AXES,
    TRAITS,
)
from causalmint.tasks.blickets.documents import LabelCertificate

Pixels = NDArray[np.uint8]

REPLAYED_AT_ONCE = 1000
KEPT_APART = {"comp": "object", "sys": "number of lit panels", "hard": "structure"}
"""For each regime but `iid`, what may not occur both in training and outside it."""
FULL_SIZE_PIXELS = 320 * 240
LEAST_SHARE_SEEN = 200 / FULL_SIZE_PIXELS
"""An object must cover this share of its image: 200 pixels at full size, and 13 of a small one."""
# The median red of the machine's light is above the first when on, and below the second when off.
ON_ABOVE = 200
OFF_BELOW = 90
SHIFTS = np.array([(0, 0), (0, 2), (0, -2), (2, 0), (-2, 0)])
"""An outline is tested where it lies, and moved by these rows and columns."""
# In a small image an outline has some 40 pixels, and the machine's rim alone can outweigh them. So
# no pair of pixels counts for more than the first, and the second allows for chance.
SMALL_MOST_CONTRAST = 150
SMALL_ALLOWANCE = 1.15


class Problems(Protocol):
    """This is what drew the tasks of a dataset of blicket problems."""

    @property
    def regime(self) -> str:
        """The rule by which the splits differ: `iid`, `comp`, `sys` or `hard`."""

    @property
    def objects(self) -> list[tuple[str, str, str]]:
        """The shape, material and colour of each object."""

    def draw(self, seed: int, tasks: range, splits: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Return the store's arrays for `tasks`, without images. `splits` covers every task."""


class _Panel(NamedTuple):
    """These are the store's arrays at one task and panel."""

    present: Flags
    image: Pixels
    mask: Pixels
    box: NDArray[np.int64]
    scene: str


def certify_labels(store: xr.Dataset, problems: Problems, seed: int) -> LabelCertificate:
    """Check every label and type of query, the splits, the replay from `seed`, and any images.

    Raises:
        CausalmintError: At the first check that fails.
    """
    tasks = range(store.sizes["task"])
    check_arrays(store, PROBLEM_ARRAYS | {"split": ("task",)})
    traits = dict(zip(TRAITS, np.transpose(problems.objects).tolist(), strict=True))
    check_labels(store, PROBLEM_AXES | traits | {"task": list(tasks)})
    arrays = {name: store[name].values for name in PROBLEM_ARRAYS}
    splits = store["split"].values

    faults: list[str] = []
    for task in tasks:
        faults += _problem_faults(task, **{name: arrays[name][task] for name in arrays})
    fail(faults)
    fail(_split_faults(problems.regime, arrays["present"], arrays["lit"], splits))
    for first in track(tasks[::REPLAYED_AT_ONCE], "replaying, thousands of problems"):
        batch = tasks[first : first + REPLAYED_AT_ONCE]
        for name, drawn in problems.draw(seed, batch, splits.tolist()).items():
            rows, *_ = np.nonzero(drawn != arrays[name][batch])
            for row in np.unique(rows):
                faults.append(f"Task {batch[row]}: {name} is not what the seed gives.")
        fail(faults)

    objects_per_problem = arrays["present"].any(axis=1).sum(axis=1)
    has_images = any(name in store.variables for name in (*IMAGE_ARRAYS, *IMAGE_AXES))
    return LabelCertificate(
        queries=arrays["label"].size,
        assignments=int((2**objects_per_problem).sum()),
        images=certify_images(store) if has_images else 0,
    )


def certify_images(store: xr.Dataset) -> int:
    """Check that each image shows its panel, and return how many images there are.

    The light, the colours and the outlines are read from the pixels. Shape and material are
    checked in the description alone. Nothing is rendered again, so an audit needs no renderer.
    """
    check_arrays(store, IMAGE_ARRAYS)
    check_labels(store, IMAGE_AXES)
    traits = list(zip(*(store[trait].values.tolist() for trait in TRAITS), strict=True))
    lit = store["lit"].values
    for tasks in track(task_slices(store["image"].variable), "checking images, batches"):
        arrays = [store[name].variable[tasks].values for name in _Panel._fields]
        for task, problem in enumerate(zip(*arrays, strict=True), tasks.start):
            lights = ["on" if is_lit else "off" for is_lit in lit[task]] + ["none"] * QUERIES
            faults = []
            for number, light in enumerate(lights):
                panel = _Panel(*(array[number] for array in problem))
                for fault in _image_faults(panel, light, traits):
                    faults.append(f"Task {task}, panel {number}: {fault}.")
            fail(faults)
    return store.sizes["task"] * store.sizes["panel"]


def colour_of(pixels: Pixels) -> str:
    """Name the palette's nearest colour to `pixels` (pixel, channel).

    Colours are compared by their shares of red, green and blue, which shading leaves alone.
    """
    shares = np.median(pixels / pixels.sum(axis=1, keepdims=True).clip(1), axis=0)
    palette = np.array(list(PALETTE.values()))
    distances = np.linalg.norm(palette / palette.sum(axis=1, keepdims=True) - shares, axis=1)
    return list(PALETTE)[int(distances.argmin())]


def _problem_faults(
    task: int,
    present: Flags,
    lit: Flags,
    label: NDArray[Any],
    query_type: NDArray[Any],
    source_panel: NDArray[Any],
) -> list[str]:
    """Compare one problem's arrays with what enumeration gives.

    A query adds objects to the dark context panel `source_panel`, or to none if that is negative.
    """
    objects = present.any(axis=0).sum()
    if objects > MOST_OBJECTS:
        return [f"Task {task}: it has {objects} objects, and a problem has {MOST_OBJECTS} at most."]
    if source_panel.max() >= CONTEXT:
        return [
            f"Task {task}: source_panel has {source_panel.max()}, which is no panel of the context."
        ]
    true_labels = oracle(present, lit)
    if true_labels is None:
        return [f"Task {task}: no choice of blickets gives these lights."]
    context = present[:CONTEXT]
    faults = []
    for query, shown in enumerate(present[CONTEXT:]):
        place = f"Task {task}, query {query}"
        source = source_panel[query]
        added = shown & ~context[source] if source >= 0 else shown
        true_label = true_labels[query]
        true_type = _query_type(true_label, added, lit_panels=context[lit])
        if source >= 0 and (lit[source] or (context[source] & ~shown).any()):
            faults.append(f"{place}: it does not add to the dark panel {source}.")
        elif label[query] != true_label:
            found = f"{true_label}, {LABELS[true_label]}"
            faults.append(f"{place}: label is {label[query]}, but enumeration gives {found}.")
        elif query_type[query] != true_type:
            faults.append(f"{place}: query_type is {query_type[query]}, and should be {true_type}.")
    return faults


def _query_type(label: int, added: Flags, lit_panels: Flags) -> str:
    """Name the reasoning that a query needs, from the objects that it adds (Zhang et al., 2021)."""
    if label == UNDETERMINED:
        return "backward_blocking"
    if label == INACTIVATED:
        was_on_lit_machine = lit_panels[:, added].any()
        return "screening_off" if was_on_lit_machine else "direct"
    has_one_object = lit_panels.sum(axis=1) == 1
    lit_it_alone = lit_panels[has_one_object][:, added].any()
    return "direct" if lit_it_alone else "indirect"


def _split_faults(regime: str, present: Flags, lit: Flags, splits: NDArray[Any]) -> list[str]:
    """Find what the regime promises to keep out of training, and does not."""
    if regime == "iid":
        return []

    def occurring(tasks: Flags) -> set[int]:
        if regime == "comp":
            return set(np.flatnonzero(present[tasks].any(axis=(0, 1))).tolist())
        if regime == "sys":
            return set(lit[tasks].sum(axis=1).tolist())
        return set(map(structure, present[tasks, :CONTEXT]))

    shared = occurring(splits == "train") & occurring(splits != "train")
    return [
        f"The {KEPT_APART[regime]} {number} occurs both in training and outside it."
        for number in sorted(shared)
    ]


def _image_faults(panel: _Panel, light: str, traits: list[tuple[str, ...]]) -> Iterator[str]:
    """Compare one panel's image, mask, boxes and description with its objects and its light.

    `traits` has the shape, material and colour of every object.
    """
    image = panel.image
    mask = panel.mask
    objects = np.flatnonzero(panel.present).tolist()
    areas = np.bincount(mask.ravel(), minlength=256)
    in_mask = np.flatnonzero(areas[:MACHINE]).tolist()
    if in_mask != objects:
        yield f"the mask shows the objects {in_mask}, and present has {objects}"
        return
    seen_light = _state_of_light(image[mask == LIGHT])
    if seen_light != light:
        yield f"the light in the image is {seen_light}, and should be {light}"
    if not _outlines_match(image, mask):
        yield "the outlines in the mask are not where the image has them"
    boxes = {number: _bounding_box(mask == number) for number in objects}
    all_boxes = [boxes.get(number, [0, 0, 0, 0]) for number in range(len(traits))]
    if all_boxes != panel.box.tolist():
        yield "box does not bound the objects in the mask"

    described = []
    for number in objects:
        shape, material, colour = traits[number]
        described.append((number, shape, material, colour, boxes[number], True))
        seen_colour = colour_of(image[mask == number])
        if areas[number] < round(LEAST_SHARE_SEEN * mask.size, 1):
            yield f"only {areas[number]} pixels of the object {number} can be seen"
        elif seen_colour != colour:
            yield f"the object {number} looks {seen_colour}, and should be {colour}"
    machine_box = _bounding_box((mask == MACHINE) | (mask == LIGHT))
    if _read_scene(panel.scene) != (light, machine_box, described):
        yield "scene describes other objects, places or light than the panel has"


def _state_of_light(pixels: Pixels) -> str:
    if not len(pixels):
        return "none"
    red, _, _ = np.median(pixels, axis=0)
    if red > ON_ABOVE:
        return "on"
    return "off" if red < OFF_BELOW else "unclear"


def _outlines_match(image: Pixels, mask: Pixels) -> bool:
    """Tell whether the colour changes more across the objects' outlines than a little aside."""
    height, width = mask.shape
    is_small = mask.size < FULL_SIZE_PIXELS
    colours = image.reshape(mask.size, -1)

    def colours_at(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.int16]:
        places = rows % height * width + columns % width
        return np.asarray(colours.take(places, axis=0), np.int16)

    objects = np.minimum(mask, MACHINE)
    contrasts = np.zeros(len(SHIFTS))
    for axis, (down, right) in enumerate([(1, 0), (0, 1)]):
        outline = np.flatnonzero(objects != np.roll(objects, -1, axis))
        rows, columns = np.divmod(outline, width)
        rows = rows + SHIFTS[:, :1]  # The axes are (shift, pixel).
        columns = columns + SHIFTS[:, 1:]
        change = colours_at(rows, columns) - colours_at(rows + down, columns + right)
        contrast = np.abs(change).sum(axis=2)
        if is_small:
            contrast = np.minimum(contrast, SMALL_MOST_CONTRAST)
        contrasts += contrast.sum(axis=1)
    in_place, *aside = contrasts
    if is_small:
        in_place *= SMALL_ALLOWANCE
    return bool(in_place > max(aside))


def _bounding_box(is_inside: Flags) -> list[int] | None:
    """Return the left, top, width and height of some pixels, or None if there are none."""
    if not is_inside.any():
        return None
    [(rows, columns)] = scipy.ndimage.find_objects(is_inside.astype(np.uint8))
    return [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]


def _read_scene(text: str) -> object:
    """Return a description's light, machine's box and objects, or None if it is malformed.

    An object is its number, its traits, its box, and whether its pixel lies inside that box.
    """
    try:
        scene = json.loads(text)
        objects = []
        for entry in scene["objects"]:
            column, row = entry["pixel"]
            left, top, width, height = entry["box"]
            is_inside = left < column < left + width and top < row < top + height
            traits = [entry[trait] for trait in TRAITS]
            objects.append((entry["object"], *traits, entry["box"], is_inside))
        return scene["light"], scene["machine_box"], objects
    except (ValueError, TypeError, KeyError):
        return None
