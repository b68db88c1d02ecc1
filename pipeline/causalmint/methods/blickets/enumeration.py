"""Blicket problems are solved exactly, by trying every choice of blickets.

The certificate rests on this module, so it imports nothing from the generator.
"""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


def oracle(x: Flags, lit: Flags) -> NDArray[np.int64] | None:
    """Label each query by all the choices of blickets that would give the context its lights.

    The machine lights exactly when at least one blicket is on it. A problem has at most eight
    objects, and so at most 256 choices.

    Args:
        x: Which objects are present, as (panel, object), with the context before the queries.
        lit: Whether the machine is lit in each context panel.

    Returns:
        For each query, 0 if no such choice lights it, 2 if all do, and otherwise 1. If no choice
        fits the context, it abstains with None.
    """
    panels = x[:, x.any(axis=0)].astype(np.int64)
    _, objects = panels.shape
    choices = np.arange(2**objects)[:, None] >> np.arange(objects) & 1
    context_lights, query_lights = np.hsplit(choices @ panels.T > 0, [len(lit)])
    fits = (context_lights == lit).all(axis=1)
    if not fits.any():
        return None
    can_light = query_lights[fits].any(axis=0)
    must_light = query_lights[fits].all(axis=0)
    return np.asarray(can_light.astype(np.int64) + must_light)
