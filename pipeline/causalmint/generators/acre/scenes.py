"""A panel's scene says where the camera, the lamps and the objects are.

The axis z points up, and is 0 where the objects stand.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from causalmint.generators.acre.problems import OBJECTS, Flags, RandomStream
from causalmint.methods.blickets.problems import QUERIES

WIDTH = 320
HEIGHT = 240
SMALL_WIDTH = 80
SMALL_HEIGHT = 60
FIELD_OF_VIEW = 36.0
CAMERA = (0.0, -10.6, 10.4)
CAMERA_JITTER = 0.5
TARGET = (0.0, -0.4, -0.1)
LAMPS = [(-6.0, -4.0, 9.0), (8.0, -6.0, 2.5), (1.0, 4.0, 9.0), (-3.0, -9.0, 2.5)]
LAMP_JITTER = 1.0
RADIUS = 0.6
HALF_HEIGHTS = {"cube": 0.78 * RADIUS, "cylinder": 0.9 * RADIUS, "sphere": RADIUS}
REACH = 2.3
"""How far from the origin an object's centre can lie, along x and along y."""
LEAST_DISTANCE = 2.45 * RADIUS
"""Centres are this far apart across the line of sight, so that no object hides much of another."""
FAILURES_BEFORE_RESTART = 50

Point = tuple[float, ...]


@dataclass(frozen=True)
class PlacedObject:
    """This is an object in a scene. Its fields are keys in the store's array `scene`."""

    object: int
    shape: str
    material: str
    colour: str
    size: float
    """Half of its height."""
    position: Point
    rotation: float
    """Its angle about the vertical, in degrees."""
    pixel: Point
    """The column and row of its centre in the image."""


@dataclass(frozen=True)
class Scene:
    """This is all that an image is rendered from. Its fields are keys in the array `scene`."""

    light: str
    """`on`, `off`, or for a query, which has no machine, `none`."""
    camera: Point
    target: Point
    field_of_view: float
    lamps: list[Point]
    objects: list[PlacedObject]
    seed: int


def arrange_problem(present: Flags, lit: Flags, rng: RandomStream) -> list[Scene]:
    """Draw a scene for each panel of `present` (panel, object), with the context's lights `lit`."""
    lights = ["on" if is_lit else "off" for is_lit in lit] + ["none"] * QUERIES
    return [
        arrange(np.flatnonzero(objects).tolist(), light, rng)
        for objects, light in zip(present, lights, strict=True)
    ]


def arrange(objects: list[int], light: str, rng: RandomStream) -> Scene:
    """Draw the camera, the lamps, and a place and a rotation for each of the numbered objects."""
    camera = _jittered(CAMERA, CAMERA_JITTER, rng)
    lamps = [_jittered(lamp, LAMP_JITTER, rng) for lamp in LAMPS]
    places = _draw_places(len(objects), camera, rng)
    placed = []
    for number, place in zip(objects, places, strict=True):
        shape, material, colour = OBJECTS[number]
        size = round(HALF_HEIGHTS[shape], 3)
        centre = (*place, size)
        pixel = tuple(project(camera, centre).round(1).tolist())
        rotation = round(360 * rng.random(), 1)
        placed.append(PlacedObject(number, shape, material, colour, size, centre, rotation, pixel))
    return Scene(light, camera, TARGET, FIELD_OF_VIEW, lamps, placed, seed=rng.between(0, 2**31))


def in_small_image(scene: Scene) -> Scene:
    """Return the same scene, with its objects' centres in the pixels of a small image."""
    objects = []
    for placed in scene.objects:
        pixel = tuple(round(value * SMALL_WIDTH / WIDTH, 3) for value in placed.pixel)
        objects.append(replace(placed, pixel=pixel))
    return replace(scene, objects=objects)


def describe(scene: Scene) -> dict[str, Any]:
    """Return a scene's fields, as `dataclasses.asdict` does at many times the cost."""
    return vars(scene) | {"objects": [dict(vars(placed)) for placed in scene.objects]}


def project(camera: Point, points: ArrayLike) -> NDArray[np.float64]:
    """Project points (..., xyz) to (..., column and row), where the first pixel's corner is 0."""
    ahead = np.subtract(TARGET, camera)
    x, y, z = ahead.tolist()
    right = (y, -x, 0)
    down = (z * x, z * y, -x * x - y * y)
    axes = np.array([right, down, ahead])
    seen = np.subtract(points, camera) @ (axes.T / np.linalg.norm(axes, axis=1))
    offset, depth = seen[..., :2], seen[..., 2:]
    focal_length = WIDTH / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    return np.asarray(focal_length * offset / depth + (WIDTH / 2, HEIGHT / 2))


def _draw_places(count: int, camera: Point, rng: RandomStream) -> list[Point]:
    """Draw places (x, y) uniformly, and reject each that is too near an earlier one."""
    places: list[Point] = []
    failures = 0
    while len(places) < count:
        place = _jittered((0, 0), REACH, rng)
        if all(_distance_as_seen(place, other, camera) > LEAST_DISTANCE for other in places):
            places.append(place)
        else:
            failures += 1
            if failures % FAILURES_BEFORE_RESTART == 0:
                places = []
    return rng.shuffled(places)


def _distance_as_seen(one: Point, other: Point, camera: Point) -> float:
    """Return the distance between two places, across the line of sight to their midpoint."""
    between = np.array([*np.subtract(one, other), 0])
    sight = np.array([*np.add(one, other) / 2, RADIUS]) - camera
    squared_along_sight = (between @ sight) ** 2 / (sight @ sight)
    return float(np.sqrt(between @ between - squared_along_sight))


def _jittered(point: Point, reach: float, rng: RandomStream) -> Point:
    return tuple(round(value + rng.uniform(reach), 3) for value in point)
