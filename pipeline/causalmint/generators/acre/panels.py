"""Rendered panels become the store's arrays: images, masks, boxes and descriptions."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalmint.generators.acre.problems import OBJECTS, Flags
from causalmint.generators.acre.scenes import Scene, describe
from causalmint.tasks.blickets.arrays import IMAGE_ARRAYS, LIGHT, MACHINE

Renderer = Callable[[Scene, int], tuple[NDArray[np.uint8], NDArray[np.uint8]]]
"""`render(scene, samples)` returns an image (row, column, channel) and a mask (row, column)."""


def render_panels(
    scenes: Sequence[Scene], render: Renderer, samples: int
) -> dict[str, NDArray[Any]]:
    """Render the panels of one problem, with `samples` for each pixel.

    Returns:
        The store's arrays `image`, `mask`, `box` and `scene`, with the panel as their first axis.
    """
    panels = [_panel_arrays(scene, *render(scene, samples)) for scene in scenes]
    return {name: np.stack([panel[name] for panel in panels]) for name in IMAGE_ARRAYS}


def _panel_arrays(
    scene: Scene, image: NDArray[np.uint8], mask: NDArray[np.uint8]
) -> dict[str, NDArray[Any]]:
    boxes = np.zeros((len(OBJECTS), 4), np.int64)
    description = describe(scene)
    for placed in description["objects"]:
        placed["box"] = _bounding_box(mask == placed["object"])
        boxes[placed["object"]] = placed["box"]
    machine = (mask == MACHINE) | (mask == LIGHT)
    description["machine_box"] = None if scene.light == "none" else _bounding_box(machine)
    text = np.array(json.dumps(description), object)
    return {"image": image, "mask": mask, "box": boxes, "scene": text}


def _bounding_box(pixels: Flags) -> list[int]:
    """Return left, top, width and height, which are all 0 where there is nothing."""
    columns = np.flatnonzero(pixels.any(axis=0)).tolist()
    rows = np.flatnonzero(pixels.any(axis=1)).tolist()
    if not rows:
        return [0, 0, 0, 0]
    left, top = min(columns), min(rows)
    return [left, top, max(columns) + 1 - left, max(rows) + 1 - top]
