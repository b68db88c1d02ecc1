"""These are the sizes and labels of a blicket problem, and its structure.

A structure says which objects stand in which panels, whatever they look like.
"""

from functools import lru_cache
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

CONTEXT = 6
"""The number of context panels in a problem."""
QUERIES = 4
MOST_OBJECTS = 8
LABELS = ("inactivated", "undetermined", "activated")
INACTIVATED, UNDETERMINED, ACTIVATED = range(len(LABELS))
QUERY_TYPES = ("direct", "indirect", "screening_off", "backward_blocking")

Regime = Literal["iid", "comp", "sys", "hard"]

# An object's code has a bit for each context panel, and one more for a query.
_CODE_BITS = CONTEXT + 1
_BITS_OF_CODE = np.arange(2**_CODE_BITS)[:, None] >> np.arange(_CODE_BITS) & 1
_PANEL_ORDERS = np.array([(*order, CONTEXT) for order in permutations(range(CONTEXT))])
_REORDERED_CODES = _BITS_OF_CODE @ (1 << _PANEL_ORDERS.T)  # (code, order)
_PLACE_VALUES = 1 << _CODE_BITS * np.arange(MOST_OBJECTS)


def structure(panels: NDArray[np.bool_]) -> int:
    """Number the structure of (panel, object), which is a context and perhaps one query after it.

    Two arrays get the same number exactly if they differ only in the order of the context's panels
    and in which object is which.
    """
    codes = (1 << np.arange(len(panels))) @ panels
    present = np.sort(codes)[-MOST_OBJECTS:]
    return _canonical_number(tuple(present.tolist()))


@lru_cache(2**16)
def _canonical_number(codes: tuple[int, ...]) -> int:
    """Pack the sorted codes into one number for each order of the panels, and take the least."""
    by_order = np.sort(_REORDERED_CODES[list(codes)].T)
    return int((by_order @ _PLACE_VALUES[-len(codes) :]).min())
