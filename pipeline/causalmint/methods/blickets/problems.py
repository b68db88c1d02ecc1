"""The structure of a blicket problem: which objects stand where, whatever they look like.

The terms of a store of blicket problems.
"""

from functools import lru_cache
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Regime = Literal["iid", "comp", "sys", "hard"]

CONTEXT, QUERIES, MOST_OBJECTS = 6, 4, 8
LABELS = ("inactivated", "undetermined", "activated")
INACTIVATED, UNDETERMINED, ACTIVATED = range(len(LABELS))
QUERY_TYPES = ("direct", "indirect", "screening_off", "backward_blocking")


# An object's code has a bit for each context panel, and one more for a query.
_WIDTH = CONTEXT + 1
_BITS = np.arange(2**_WIDTH)[:, None] >> np.arange(_WIDTH) & 1
_REORDERED = _BITS @ (1 << np.array([(*p, CONTEXT) for p in permutations(range(CONTEXT))]).T)
_PLACES = 1 << _WIDTH * np.arange(MOST_OBJECTS)


def structure(panels: NDArray[np.bool_]) -> int:
    """Of (panel, object): the context, and perhaps one query after it.

    Two get the same number exactly if they differ only in the order of the context's panels and
    in which object is which.
    """
    codes = np.sort((1 << np.arange(len(panels))) @ panels)[-MOST_OBJECTS:]
    return _canonical(tuple(codes.tolist()))


@lru_cache(2**16)
def _canonical(codes: tuple[int, ...]) -> int:
    return int((np.sort(_REORDERED[list(codes)].T) @ _PLACES[-len(codes) :]).min())
