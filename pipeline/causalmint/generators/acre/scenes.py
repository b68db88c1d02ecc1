"""A panel's scene: where the camera, the lamps and the objects are. z is up from their base."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from causalmint.generators.acre.problems import OBJECTS, Chance

WIDTH, HEIGHT, FIELD_OF_VIEW = 320, 240, 36.0
CAMERA, TARGET, CAMERA_JITTER = (0.0, -10.6, 10.4), (0.0, -0.4, -0.1), 0.5
LAMPS, LAMP_JITTER = [(-6.0, -4.0, 9.0), (8.0, -6.0, 2.5), (1.0, 4.0, 9.0), (-3.0, -9.0, 2.5)], 1.0
SIZE, REACH = 0.6, 2.3
"""A sphere's radius, and how far along each axis a centre can lie."""
HALF_SIDES = {"cube": 0.78 * SIZE, "cylinder": 0.9 * SIZE, "sphere": SIZE}
APART = 2.45 * SIZE
"""Between two centres, across the line of sight, so that no object hides much of another."""

Point = tuple[float, ...]


@dataclass(frozen=True)
class Placed:
    object: int
    shape: str
    material: str
    colour: str
    size: float
    """Half of its height."""
    position: Point
    rotation: float
    """About the vertical, in degrees."""
    pixel: Point
    """The column and row of its centre."""


@dataclass(frozen=True)
class Scene:
    light: str
    """`on`, `off`, or for a query, which has no machine, `none`."""
    camera: Point
    target: Point
    field_of_view: float
    lamps: list[Point]
    objects: list[Placed]
    seed: int


def arrange(objects: list[int], light: str, chance: Chance) -> Scene:
    camera = _jittered(CAMERA, CAMERA_JITTER, chance)
    lamps = [_jittered(lamp, LAMP_JITTER, chance) for lamp in LAMPS]
    placed = []
    for number, (x, y) in zip(objects, _places(len(objects), camera, chance), strict=True):
        size = round(HALF_SIDES[OBJECTS[number][0]], 3)
        pixel = tuple(project(camera, (x, y, size)).round(1).tolist())
        turn = round(360 * chance.random(), 1)
        placed.append(Placed(number, *OBJECTS[number], size, (x, y, size), turn, pixel))
    return Scene(light, camera, TARGET, FIELD_OF_VIEW, lamps, placed, chance.between(0, 2**31))


def project(camera: Point, points: ArrayLike) -> NDArray[np.float64]:
    """(..., xyz) to (..., column and row), where the first pixel's corner is 0."""
    ahead = np.subtract(TARGET, camera)
    right = np.cross(ahead, (0, 0, 1))
    axes = np.array([right, np.cross(ahead, right), ahead])
    seen = np.subtract(points, camera) @ (axes.T / np.linalg.norm(axes, axis=1))
    focal = WIDTH / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    return np.asarray(focal * seen[..., :2] / seen[..., 2:] + (WIDTH / 2, HEIGHT / 2))


def _places(count: int, camera: Point, chance: Chance) -> list[Point]:
    """Uniform, given that they are apart. After 50 failures it starts again."""
    places: list[Point] = []
    failures = 0
    while len(places) < count:
        place = _jittered((0, 0), REACH, chance)
        if all(_across(place, other, camera) > APART for other in places):
            places.append(place)
        elif (failures := failures + 1) % 50 == 0:
            places = []
    return chance.shuffled(places)


def _across(one: Point, other: Point, camera: Point) -> float:
    between = np.array([*np.subtract(one, other), 0])
    sight = np.array([*np.add(one, other) / 2, SIZE]) - camera
    return float(np.sqrt(between @ between - (between @ sight) ** 2 / (sight @ sight)))


def _jittered(point: Point, reach: float, chance: Chance) -> Point:
    return tuple(round(value + chance.around(reach), 3) for value in point)
