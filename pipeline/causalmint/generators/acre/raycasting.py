"""Scenes are drawn at 80 by 60 pixels by a ray caster that knows only their few solids.

It has the camera, the lamps and the surfaces of `rendering`, with direct light and hard shadows.
The solids are exact boxes, cylinders and spheres. The rounded edges of objects, which would be less
than a pixel wide, are only shaded. Nothing is drawn at random, so an image repeats exactly.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from causalmint.generators.acre import looks
from causalmint.generators.acre.scenes import SMALL_HEIGHT, SMALL_WIDTH, Scene
from causalmint.tasks.blickets.arrays import MACHINE

F = TypeVar("F", bound=Callable[..., Any])
Floats = NDArray[np.float64]
Vector = tuple[float, float, float]
Solid = Any
"""This is one record of the type `SOLID`."""

SLAB, CUBE, CYLINDER, SPHERE = range(4)
FORMS = {"cube": CUBE, "cylinder": CYLINDER, "sphere": SPHERE}
SOLID = np.dtype(
    [
        ("mask_value", np.int64),
        ("form", np.int64),
        ("centre", float, 3),
        ("half_width", float),
        ("half_height", float),
        ("cosine", float),  # These two are of its angle about the vertical.
        ("sine", float),
        ("matt", float, 3),
        ("sheen", float, 3),
        ("glow", float, 3),
        ("is_metal", np.int64),
    ]
)
BLACK = (0.0, 0.0, 0.0)
EDGE_POWER = 13
"""A rounded edge is shaded by the normal of |x|^14 + |y|^14 + |z|^14 = 1."""
SMOOTH_BELOW = 0.05
"""One ray is enough for a pixel of the floor or machine that is this near to its neighbours."""
CLEARANCE = 1e-6
"""A ray to a lamp starts this far along, so that it does not meet the surface that it leaves."""
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
SRGB_STEPS = 2**14


def render(scene: Scene, samples: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return the image (row, column, channel) in sRGB, and the mask (row, column).

    The mask says what the centre of each pixel shows. A pixel of an object or at an edge is the
    mean of `samples` rays.
    """
    lamps = np.array(scene.lamps)
    lamps /= np.linalg.norm(lamps, axis=1, keepdims=True)
    numbers = np.arange(samples)
    offsets = np.column_stack([(numbers + 0.5) / samples, _spread(numbers)])
    radiance = np.empty((SMALL_HEIGHT, SMALL_WIDTH, 3))
    mask = np.empty((SMALL_HEIGHT, SMALL_WIDTH), np.uint8)
    view = (_solids(scene), lamps, _camera(scene))
    is_chosen = np.ones(mask.shape, bool)
    _cast(*view, np.array([[0.5, 0.5]]), is_chosen, radiance, mask)
    _mark_edges(radiance, mask, is_chosen)
    _cast(*view, offsets, is_chosen, radiance, np.empty_like(mask))
    return _SRGB[(radiance.clip(0, 1) * SRGB_STEPS).astype(np.intp)], mask


def _spread(numbers: NDArray[np.int64]) -> Floats:
    """Return evenly spaced places in (0, 1), in an order that keeps successive ones apart."""
    ranks = (numbers * GOLDEN_RATIO % 1).argsort().argsort()
    return np.asarray((ranks + 0.5) / len(numbers))


def _srgb_table() -> NDArray[np.uint8]:
    """Return the sRGB value (IEC 61966-2-1) of each step of radiance from 0 to 1."""
    linear = np.linspace(0, 1, SRGB_STEPS + 1)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.asarray((255 * encoded).round(), np.uint8)


_SRGB = _srgb_table()


def _camera(scene: Scene) -> Floats:
    """Return the camera's place, its ray to the image's corner, and the steps right and down."""
    x, y, z = np.subtract(scene.target, scene.camera)
    axes = np.array([(x, y, z), (y, -x, 0), (x * z, y * z, -x * x - y * y)])
    ahead, right, down = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    pixel = math.tan(math.radians(scene.field_of_view / 2)) / (SMALL_WIDTH / 2)
    corner = ahead - pixel * (SMALL_WIDTH * right + SMALL_HEIGHT * down) / 2
    return np.array([scene.camera, corner, pixel * right, pixel * down])


def _solids(scene: Scene) -> NDArray[Any]:
    """Return a record for the floor, for each part of any machine, and for each object."""
    solids: list[tuple[object, ...]] = []
    place: tuple[object, ...]
    for mask_value, slab in looks.slabs(scene.light).items():
        place = ((0, 0, slab.top - 1), slab.half_width, 1, 1, 0)
        solids.append((mask_value, SLAB, *place, slab.colour, BLACK, slab.glow or BLACK, False))
    for placed in scene.objects:
        angle = math.radians(placed.rotation)
        place = (placed.position, placed.size, placed.size, math.cos(angle), math.sin(angle))
        colours = (looks.reflectance(placed.colour), looks.sheen(placed.colour), BLACK)
        is_metal = placed.material == "metal"
        solids.append((placed.object, FORMS[placed.shape], *place, *colours, is_metal))
    return np.array(solids, SOLID)


def _compiled(function: F) -> F:
    """Compile a function into its callers, with the interpreter's lock released.

    That takes about two seconds in each process, which is too little to need a cache on disk.
    """
    return cast(F, numba.njit(function, nogil=True, error_model="numpy", forceinline=True))


@_compiled
def _cast(
    solids: NDArray[Any],
    lamps: Floats,
    camera: Floats,
    offsets: Floats,
    is_chosen: NDArray[np.bool_],
    radiance: Floats,
    mask: NDArray[np.uint8],
) -> None:
    """Set each chosen pixel to the mean of the rays through its `offsets` (ray, right or down).

    `mask` gets what the last of them met. The camera sees no sky, so every ray meets something.
    """
    eye = _vector(camera[0])
    corner = _vector(camera[1])
    right = _vector(camera[2])
    down = _vector(camera[3])
    for row in range(SMALL_HEIGHT):
        for column in range(SMALL_WIDTH):
            if not is_chosen[row, column]:
                continue
            total = BLACK
            for number in range(len(offsets)):
                ray = _plus(corner, column + offsets[number, 0], right)
                ray = _unit(_plus(ray, row + offsets[number, 1], down))
                nearest = 0
                least = math.inf
                for index in range(len(solids)):
                    distance = _distance(solids[index], eye, ray)
                    if distance < least:
                        nearest = index
                        least = distance
                solid = solids[nearest]
                point = _plus(eye, least, ray)
                normal = _normal(solid, point)

                colour = _vector(solid["glow"])
                for lamp in range(len(lamps)):
                    to_lamp = (lamps[lamp, 0], lamps[lamp, 1], lamps[lamp, 2])
                    is_lit = _dot(normal, to_lamp) > 0
                    for index in range(len(solids)):
                        is_lit = is_lit and not _shades(solids[index], point, to_lamp)
                    if is_lit:
                        reflected = _reflected(solid, normal, ray, to_lamp)
                        colour = _plus(colour, looks.LAMP_IRRADIANCES[lamp], reflected)
                total = _plus(total, 1 / len(offsets), colour)
                mask[row, column] = solid["mask_value"]
            for channel in range(3):
                radiance[row, column, channel] = total[channel]


@_compiled
def _mark_edges(radiance: Floats, mask: NDArray[np.uint8], is_edge: NDArray[np.bool_]) -> None:
    """Mark the pixels of objects, and those that differ from the pixel beside, above or below."""
    for row in range(SMALL_HEIGHT):
        for column in range(SMALL_WIDTH):
            is_edge[row, column] = mask[row, column] < MACHINE
            for other in ((max(row - 1, 0), column), (row, max(column - 1, 0))):
                change = abs(radiance[row, column, 0] - radiance[other[0], other[1], 0])
                if mask[row, column] != mask[other] or change > SMOOTH_BELOW:
                    is_edge[row, column] = True
                    is_edge[other] = True


@_compiled
def _shades(solid: Solid, point: Vector, to_lamp: Vector) -> bool:
    """Say whether a solid stands between a point and a lamp. All lamps shine from above."""
    if solid["centre"][2] + solid["half_height"] < point[2] + CLEARANCE:
        return False
    return _distance(solid, _plus(point, CLEARANCE, to_lamp), to_lamp) < math.inf


@_compiled
def _distance(solid: Solid, origin: Vector, ray: Vector) -> float:
    """Return how far along a unit ray a solid begins, or infinity if the ray misses it.

    Each solid is an intersection of simpler ones, and the ray must be inside all of them at once.
    """
    start = _plus(origin, -1.0, _vector(solid["centre"]))
    width = solid["half_width"]
    height = solid["half_height"]
    squared_miss = _dot(start, start) - _dot(start, ray) ** 2
    if squared_miss > 2 * width**2 + height**2:
        return math.inf
    if solid["form"] == SPHERE:
        enters, leaves = _within_radius(start, ray, width)
    else:
        enters, leaves = _between_planes(start[2], ray[2], height)
        if solid["form"] == CYLINDER:
            first = second = _within_radius((start[0], start[1], 0.0), (ray[0], ray[1], 0.0), width)
        else:
            start = _turned(start, solid["cosine"], -solid["sine"])
            ray = _turned(ray, solid["cosine"], -solid["sine"])
            first = _between_planes(start[0], ray[0], width)
            second = _between_planes(start[1], ray[1], width)
        enters = max(enters, first[0], second[0])
        leaves = min(leaves, first[1], second[1])
    return enters if enters < leaves and leaves > 0 else math.inf


@_compiled
def _between_planes(start: float, speed: float, half_gap: float) -> tuple[float, float]:
    """Return the interval of t in which |start + t speed| < half_gap."""
    reach = math.copysign(half_gap, speed)
    slowness = 1 / speed
    return (-reach - start) * slowness, (reach - start) * slowness


@_compiled
def _within_radius(start: Vector, ray: Vector, radius: float) -> tuple[float, float]:
    """Return the interval of t in which |start + t ray| < radius, which may be empty."""
    middle = -_dot(start, ray) / _dot(ray, ray)
    squared_half = middle**2 - (_dot(start, start) - radius**2) / _dot(ray, ray)
    half = math.sqrt(max(squared_half, 0.0))
    return middle - half, middle + half


@_compiled
def _normal(solid: Solid, point: Vector) -> Vector:
    """Return the unit normal with which a point of a solid is shaded."""
    offset = _plus(point, -1.0, _vector(solid["centre"]))
    if solid["form"] == SLAB:
        if offset[2] > solid["half_height"] - CLEARANCE:
            return (0.0, 0.0, 1.0)
        if abs(offset[0]) > abs(offset[1]):
            return (math.copysign(1.0, offset[0]), 0.0, 0.0)
        return (0.0, math.copysign(1.0, offset[1]), 0.0)
    local = _turned(offset, solid["cosine"], -solid["sine"])
    local = _plus(BLACK, 1 / solid["half_width"], local)
    x, y, z = local
    normal = local
    if solid["form"] == CUBE:
        normal = (x**EDGE_POWER, y**EDGE_POWER, z**EDGE_POWER)
    elif solid["form"] == CYLINDER:
        outwards = (x * x + y * y) ** (EDGE_POWER // 2)
        normal = (x * outwards, y * outwards, z**EDGE_POWER)
    if solid["is_metal"]:
        normal = _plus(_unit(normal), looks.METAL_BULGE, local)
    return _turned(_unit(normal), solid["cosine"], solid["sine"])


@_compiled
def _reflected(solid: Solid, normal: Vector, ray: Vector, to_lamp: Vector) -> Vector:
    """Return the radiance that a lamp of unit irradiance sends back along a ray.

    Matt surfaces follow Lambert's law. Metal adds two lobes D / (4 cos v), where D is Beckmann's
    distribution and v the angle between the normal and the eye (Cook and Torrance, 1982).
    """
    matt = _plus(BLACK, _dot(normal, to_lamp) / math.pi, _vector(solid["matt"]))
    if not solid["is_metal"]:
        return matt
    to_halfway = _dot(normal, _unit(_plus(to_lamp, -1.0, ray)))
    gloss = (1 - looks.MATT_SHARE) / (4 * max(-_dot(normal, ray), 0.1))
    sheen = gloss * (1 - looks.GLINT_SHARE) * _beckmann(to_halfway, looks.SHEEN_ROUGHNESS)
    glint = gloss * looks.GLINT_SHARE * _beckmann(to_halfway, looks.GLINT_ROUGHNESS)
    glossy = _plus((glint, glint, glint), sheen, _vector(solid["sheen"]))
    return _plus(glossy, looks.MATT_SHARE, matt)


@_compiled
def _beckmann(cosine: float, roughness: float) -> float:
    """Return the density of facets at an angle with this cosine to the normal."""
    squared = max(cosine, CLEARANCE) ** 2
    return math.exp((1 - 1 / squared) / roughness**2) / (math.pi * (roughness * squared) ** 2)


@_compiled
def _vector(values: Floats) -> Vector:
    return values[0], values[1], values[2]


@_compiled
def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    """Return a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@_compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_compiled
def _unit(a: Vector) -> Vector:
    return _plus(BLACK, 1 / math.sqrt(_dot(a, a)), a)


@_compiled
def _turned(a: Vector, cosine: float, sine: float) -> Vector:
    """Turn a vector about the vertical."""
    return cosine * a[0] - sine * a[1], sine * a[0] + cosine * a[1], a[2]
