"""Both renderers give the floor, the machine and the objects these sizes and surfaces.

Colours are linear, as (red, green, blue).
"""

from typing import NamedTuple

from causalmint.generators.acre.scenes import RADIUS, REACH
from causalmint.tasks.blickets.arrays import BACKGROUND, LIGHT, MACHINE, PALETTE

Colour = tuple[float, ...]

FLOOR_HALF_WIDTH = 60
FLOOR_COLOUR = (0.62, 0.6, 0.55)
MACHINE_HALF_WIDTH = REACH + 1.2 * RADIUS
MACHINE_HEIGHT = 0.55
MACHINE_COLOUR = (0.75, 0.58, 0.63)
RIM_WIDTH = 0.3
RIM_COLOUR = (0.03, 0.03, 0.03)
RIM_RADIANCE = (1.0, 0.75, 0.12)
LAMP_IRRADIANCES = (1.7, 0.6, 1.0, 0.6)
GAMMA = 2.2

# Metal is partly matt. The rest is a broad sheen in its own colour, with sharp white glints.
MATT_SHARE = 0.3
GLINT_SHARE = 0.12
SHEEN_ROUGHNESS = 0.4
GLINT_ROUGHNESS = 0.09
METAL_BULGE = 0.7
"""Metal is shaded as if it bulged, or a flat face would seldom catch a lamp."""


class Slab(NamedTuple):
    """A slab is a matt box about the vertical axis, which is two units thick."""

    half_width: float
    top: float
    colour: Colour
    glow: Colour | None = None


def slabs(light: str) -> dict[int, Slab]:
    """Return the floor and any machine, by their values in the mask.

    The machine is a pink table in a rim that glows or is dark.
    """
    if light == "none":
        return {BACKGROUND: Slab(FLOOR_HALF_WIDTH, 0, FLOOR_COLOUR)}
    glow = RIM_RADIANCE if light == "on" else None
    return {
        BACKGROUND: Slab(FLOOR_HALF_WIDTH, -MACHINE_HEIGHT, FLOOR_COLOUR),
        MACHINE: Slab(MACHINE_HALF_WIDTH, 0, MACHINE_COLOUR),
        LIGHT: Slab(MACHINE_HALF_WIDTH + RIM_WIDTH, -0.02, RIM_COLOUR, glow),
    }


def reflectance(name: str) -> Colour:
    """Return the matt colour of an object with this colour of the palette."""
    return tuple((value / 255) ** GAMMA for value in PALETTE[name])


def sheen(name: str) -> Colour:
    """Return the colour of a metal object's sheen, which is a little paler than its matt one."""
    return tuple(value**0.8 for value in reflectance(name))
