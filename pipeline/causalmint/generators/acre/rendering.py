"""The images of problems, with their masks, boxes and descriptions.

A scene as pixels, with Mitsuba 3. Each repeats exactly, on any number of threads.
"""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import Any

import mitsuba as mi
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from causalmint.generators.acre.problems import Chance
from causalmint.generators.acre.scenes import HEIGHT, REACH, SIZE, WIDTH, Placed, Scene, arrange
from causalmint.methods.blickets.problems import QUERIES
from causalmint.tasks.blickets.arrays import BACKGROUND, LIGHT, MACHINE, PALETTE

mi.set_variant("scalar_rgb")

Json = dict[str, Any]
Part = tuple[int, Callable[[Json], Any], Json]
"""Its value in the mask, what makes its shape given a surface, and its own surface."""

TOP, RIM, BASE = REACH + 1.2 * SIZE, 0.3, 0.55  # the machine's half width, light and height
IRRADIANCES, GLOW = (1.7, 0.6, 1.0, 0.6), (1.0, 0.75, 0.12)
# Of a superellipsoid, seen from the side and from above: 1 is a circle, and 0 a square.
ROUNDNESS = {"cube": (0.14, 0.14), "cylinder": (0.14, 1.0), "sphere": (1.0, 1.0)}
BULGE = {"rubber": 0.0, "metal": 0.7}


def render(scene: Scene, samples: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The image (row, column, channel) in sRGB, and what the centre of each pixel shows."""
    parts = [*_ground(scene.light), *map(_object, scene.objects)]
    lit = _image(
        scene,
        {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0, "block_size": 32},
        {"type": "multijitter", "sample_count": samples},
        [*_lamps(scene), *(make(surface) for _, make, surface in parts)],
    )
    named = _image(
        scene,
        # One block, so one thread: two slow each other down eightfold in this integrator.
        {"type": "aov", "aovs": "part:albedo", "block_size": 512},
        {"type": "stratified", "sample_count": 1, "jitter": False},
        [make(_matt([(BACKGROUND - value) / 255] * 3)) for value, make, _ in parts],
    )
    bitmap = mi.Bitmap(lit).convert(mi.Bitmap.PixelFormat.RGB, mi.Struct.Type.Float32, True)
    image = (255 * np.array(bitmap)).clip(0, 255).round().astype(np.uint8)
    return image, (BACKGROUND - (255 * named[..., 0]).round()).astype(np.uint8)


def _image(scene: Scene, integrator: Json, sampler: Json, things: list[Json]) -> NDArray[Any]:
    """A fixed size of block and a box filter keep the threads from changing any sum."""
    sensor = {
        "type": "perspective",
        "fov": scene.field_of_view,
        "to_world": mi.ScalarTransform4f().look_at(scene.camera, scene.target, (0, 0, 1)),
        "film": {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT, "rfilter": {"type": "box"}},
        "sampler": sampler,
    }
    described = {"type": "scene", "sensor": sensor, "integrator": integrator}
    described |= {f"thing_{i:02}": thing for i, thing in enumerate(things)}
    loaded = mi.load_dict(described, parallel=False, optimize=False)
    return np.array(mi.render(loaded, seed=scene.seed))


def _lamps(scene: Scene) -> list[Json]:
    """Four distant ones, which get equal shares of a pixel's samples, and so leave no grain."""
    return [
        {"type": "directional", "direction": [-x for x in lamp], "irradiance": _rgb([power] * 3)}
        for lamp, power in zip(scene.lamps, IRRADIANCES, strict=True)
    ]


def _ground(light: str) -> list[Part]:
    """The floor and any machine: a pink table, within a rim that glows or is dark."""
    floor = (BACKGROUND, _slab(60, 0 if light == "none" else -BASE), _matt([0.62, 0.6, 0.55]))
    if light == "none":
        return [floor]
    glow = {"emitter": {"type": "area", "radiance": _rgb(GLOW), "sampling_weight": 0.0}}
    return [
        floor,
        (MACHINE, _slab(TOP, 0), _matt([0.75, 0.58, 0.63])),
        (LIGHT, _slab(TOP + RIM, -0.02), _matt([0.03] * 3) | (glow if light == "on" else {})),
    ]


def _slab(half_width: float, top: float) -> Callable[[Json], Json]:
    move = mi.ScalarTransform4f().translate((0, 0, top - 1)).scale((half_width, half_width, 1))
    return lambda surface: {"type": "cube", "to_world": move} | surface


def _object(placed: Placed) -> Part:
    colour = (np.array(PALETTE[placed.colour]) / 255) ** 2.2
    surface = _matt(colour)
    if placed.material == "metal":
        sheen = {"type": "roughconductor", "alpha": 0.4, "specular_reflectance": _rgb(colour**0.8)}
        glints = {"type": "roughconductor", "alpha": 0.09}
        surface = {"bsdf": _blend(_blend(sheen, glints, 0.12), surface["bsdf"], 0.3)}
    return placed.object, partial(_mesh, placed), surface


def _mesh(placed: Placed, surface: Json) -> Any:
    """Metal is shaded as if it bulged, or a flat face would seldom catch a lamp."""
    points, normals, faces = _superellipsoid(*ROUNDNESS[placed.shape])
    normals = normals + BULGE[placed.material] * points
    turn = Rotation.from_euler("z", placed.rotation, degrees=True)
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(surface["bsdf"])
    mesh = mi.Mesh("object", len(points), len(faces), props=properties, has_vertex_normals=True)
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = (placed.size * turn.apply(points) + placed.position).ravel()
    buffers["vertex_normals"] = turn.apply(_unit(normals)).ravel()
    buffers["faces"] = faces.ravel()
    buffers.update()
    return mesh


@cache
def _superellipsoid(side: float, above: float) -> tuple[NDArray[Any], ...]:
    """Barr (1981): points, their normals and triangles, from directions that are evenly spread."""
    down, around = np.mgrid[0 : np.pi : 41j, 0 : 2 * np.pi : 81j]
    rays = np.dstack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)])
    rays = rays.reshape(-1, 3)
    width = np.linalg.norm(rays[:, :2], 2 / above, axis=1)
    points = rays / np.linalg.norm([width, rays[:, 2]], 2 / side, axis=0)[:, None]
    normals = np.sign(rays) * np.abs(rays) ** (2 / np.array([above, above, side]) - 1)
    normals[:, :2] *= width.clip(1e-9)[:, None] ** (2 / side - 2 / above)
    grid = np.arange(down.size, dtype=np.uint32).reshape(down.shape)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return points, _unit(normals), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _blend(one: Json, other: Json, share_of_other: float) -> Json:
    return {"type": "blendbsdf", "weight": share_of_other, "a": one, "b": other}


def _matt(colour: Any) -> Json:
    return {"bsdf": {"type": "diffuse", "reflectance": _rgb(colour)}}


def _rgb(colour: Any) -> Json:
    return {"type": "rgb", "value": [float(channel) for channel in colour]}


def picture(
    present: NDArray[np.bool_], lit: NDArray[np.bool_], samples: int, chance: Chance
) -> dict[str, NDArray[Any]]:
    """Of one problem: by the store's names, arrays with the panel first."""
    lights = ["on" if on else "off" for on in lit] + ["none"] * QUERIES
    panels = [_panel(*each, samples, chance) for each in zip(present, lights, strict=True)]
    return {name: np.stack([panel[name] for panel in panels]) for name in panels[0]}


def _panel(
    present: NDArray[np.bool_], light: str, samples: int, chance: Chance
) -> dict[str, NDArray[Any]]:
    scene = arrange(np.flatnonzero(present).tolist(), light, chance)
    image, mask = render(scene, samples)
    boxes = np.array([_box(mask == number) for number in range(len(present))], np.int64)
    described = asdict(scene) | {
        "objects": [asdict(each) | {"box": boxes[each.object].tolist()} for each in scene.objects],
        "machine_box": None if light == "none" else _box(np.isin(mask, [MACHINE, LIGHT])),
    }
    text = np.array(json.dumps(described), object)
    return {"image": image, "mask": mask, "box": boxes, "scene": text}


def _box(pixels: NDArray[np.bool_]) -> list[int]:
    """Left, top, width and height, all 0 where there is nothing."""
    columns, rows = (np.flatnonzero(pixels.any(axis=axis)).tolist() for axis in (0, 1))
    if not rows:
        return [0] * 4
    return [columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]]
