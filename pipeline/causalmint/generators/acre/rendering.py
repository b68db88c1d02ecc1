"""Scenes are rendered at full size with Mitsuba 3, each with its mask.

On one machine an image repeats exactly, with any number of threads.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import mitsuba as mi
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from causalmint.generators.acre import looks
from causalmint.generators.acre.scenes import HEIGHT, WIDTH, PlacedObject, Scene
from causalmint.tasks.blickets.arrays import BACKGROUND

mi.set_variant("scalar_rgb")

ROUNDNESS = {"cube": (0.14, 0.14), "cylinder": (0.14, 1.0), "sphere": (1.0, 1.0)}
"""A superellipsoid's exponents, from the side and from above. 1 is a circle, and 0 a square."""
BULGE = {"rubber": 0.0, "metal": looks.METAL_BULGE}

Plugin = dict[str, Any]
"""This is Mitsuba's description of a shape, a surface, a lamp or another part of a scene."""


class _Solid(NamedTuple):
    """A solid is drawn twice: with its own surface, and in the grey that names it in the mask."""

    mask_value: int
    make_shape: Callable[[Plugin], Any]
    surface: Plugin


def render(scene: Scene, samples: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return the image (row, column, channel) in sRGB, and the mask (row, column).

    The mask says what the centre of each pixel shows.
    """
    solids = [*_floor_and_machine(scene.light), *map(_object, scene.objects)]
    radiance = _run_mitsuba(
        scene,
        integrator={"type": "direct", "emitter_samples": 1, "bsdf_samples": 0, "block_size": 32},
        sampler={"type": "multijitter", "sample_count": samples},
        things=[*_lamps(scene), *(solid.make_shape(solid.surface) for solid in solids)],
    )
    bitmap = mi.Bitmap(radiance).convert(mi.Bitmap.PixelFormat.RGB, mi.Struct.Type.Float32, True)
    image = (255 * np.array(bitmap)).clip(0, 255).round()

    grey_shapes = []
    for solid in solids:
        grey = (BACKGROUND - solid.mask_value) / 255
        grey_shapes.append(solid.make_shape(_matt([grey] * 3)))
    albedo = _run_mitsuba(
        scene,
        # One block means one thread. Two slow each other down eightfold in this integrator.
        integrator={"type": "aov", "aovs": "part:albedo", "block_size": 512},
        sampler={"type": "stratified", "sample_count": 1, "jitter": False},
        things=grey_shapes,
    )
    greys = albedo[..., 0]
    mask = BACKGROUND - (255 * greys).round()
    return image.astype(np.uint8), mask.astype(np.uint8)


def _run_mitsuba(
    scene: Scene, integrator: Plugin, sampler: Plugin, things: list[Plugin]
) -> NDArray[Any]:
    """Render once. A fixed size of block and a box filter keep threads from changing any sum."""
    sensor = {
        "type": "perspective",
        "fov": scene.field_of_view,
        "to_world": mi.ScalarTransform4f().look_at(scene.camera, scene.target, (0, 0, 1)),
        "film": {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT, "rfilter": {"type": "box"}},
        "sampler": sampler,
    }
    description = {"type": "scene", "sensor": sensor, "integrator": integrator}
    description |= {f"thing_{number:02}": thing for number, thing in enumerate(things)}
    loaded = mi.load_dict(description, parallel=False, optimize=False)
    return np.array(mi.render(loaded, seed=scene.seed))


def _lamps(scene: Scene) -> list[Plugin]:
    """Return four distant lamps. They get equal shares of a pixel's samples, so leave no noise."""
    return [
        {"type": "directional", "direction": [-x, -y, -z], "irradiance": _rgb([irradiance] * 3)}
        for (x, y, z), irradiance in zip(scene.lamps, looks.LAMP_IRRADIANCES, strict=True)
    ]


def _floor_and_machine(light: str) -> list[_Solid]:
    solids = []
    for mask_value, slab in looks.slabs(light).items():
        surface = _matt(slab.colour)
        if slab.glow:
            radiance = _rgb(slab.glow)
            surface["emitter"] = {"type": "area", "radiance": radiance, "sampling_weight": 0.0}
        solids.append(_Solid(mask_value, _slab(slab.half_width, slab.top), surface))
    return solids


def _slab(half_width: float, top: float) -> Callable[[Plugin], Plugin]:
    move = mi.ScalarTransform4f().translate((0, 0, top - 1)).scale((half_width, half_width, 1))
    return lambda surface: {"type": "cube", "to_world": move} | surface


def _object(placed: PlacedObject) -> _Solid:
    surface = _matt(looks.reflectance(placed.colour))
    if placed.material == "metal":
        sheen = {
            "type": "roughconductor",
            "alpha": looks.SHEEN_ROUGHNESS,
            "specular_reflectance": _rgb(looks.sheen(placed.colour)),
        }
        glints = {"type": "roughconductor", "alpha": looks.GLINT_ROUGHNESS}
        gloss = _blend(sheen, glints, looks.GLINT_SHARE)
        surface = {"bsdf": _blend(gloss, surface["bsdf"], looks.MATT_SHARE)}
    return _Solid(placed.object, partial(_mesh, placed), surface)


def _mesh(placed: PlacedObject, surface: Plugin) -> Any:
    points, normals, faces = _superellipsoid(*ROUNDNESS[placed.shape])
    normals = normals + BULGE[placed.material] * points
    rotation = Rotation.from_euler("z", placed.rotation, degrees=True)
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(surface["bsdf"])
    mesh = mi.Mesh("object", len(points), len(faces), props=properties, has_vertex_normals=True)
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = (placed.size * rotation.apply(points) + placed.position).ravel()
    buffers["vertex_normals"] = rotation.apply(_normalised(normals)).ravel()
    buffers["faces"] = faces.ravel()
    buffers.update()
    return mesh


@cache
def _superellipsoid(side: float, above: float) -> tuple[NDArray[Any], ...]:
    """Return the points, normals and triangles of a superellipsoid (Barr, 1981).

    With s for `side` and a for `above`, its surface is

        (|x|^(2/a) + |y|^(2/a))^(a/s) + |z|^(2/s) = 1

    The points lie on rays whose angles are evenly spread.
    """
    polar, azimuth = np.mgrid[0 : np.pi : 41j, 0 : 2 * np.pi : 81j]
    x = np.sin(polar) * np.cos(azimuth)
    y = np.sin(polar) * np.sin(azimuth)
    z = np.cos(polar)
    rays = np.dstack([x, y, z]).reshape(-1, 3)
    width = np.linalg.norm(rays[:, :2], 2 / above, axis=1)
    lengths = np.linalg.norm([width, z.ravel()], 2 / side, axis=0)
    points = rays / lengths[:, None]

    exponents = 2 / np.array([above, above, side]) - 1
    normals = np.sign(rays) * np.abs(rays) ** exponents
    normals[:, :2] *= width.clip(1e-9)[:, None] ** (2 / side - 2 / above)

    # Each cell of the grid has the corners a, b, c and d, and makes two triangles.
    grid = np.arange(polar.size, dtype=np.uint32).reshape(polar.shape)
    a, d = grid[:-1, :-1], grid[:-1, 1:]
    b, c = grid[1:, :-1], grid[1:, 1:]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return points, _normalised(normals), triangles


def _normalised(vectors: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _blend(one: Plugin, other: Plugin, share_of_other: float) -> Plugin:
    return {"type": "blendbsdf", "weight": share_of_other, "a": one, "b": other}


def _matt(colour: Any) -> Plugin:
    return {"bsdf": {"type": "diffuse", "reflectance": _rgb(colour)}}


def _rgb(colour: Any) -> Plugin:
    return {"type": "rgb", "value": [float(channel) for channel in colour]}
