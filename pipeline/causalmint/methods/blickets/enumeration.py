"""Exact answers to blicket problems, by trying every choice of blickets.

The certificate rests on this, so it imports nothing from the generator.
"""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


def oracle(x: Flags, lit: Flags) -> NDArray[np.int64] | None:
    """0 where no choice that fits lights a query, 2 where all do, and otherwise 1.

    It abstains if no choice fits the context.
    """
    panels = x[:, x.any(axis=0)].astype(np.int64)
    count = panels.shape[1]
    choices = np.arange(2**count)[:, None] >> np.arange(count) & 1
    lights = choices @ panels.T > 0
    queries = lights[(lights[:, : len(lit)] == lit).all(axis=1), len(lit) :]
    if not len(queries):
        return None
    return np.asarray(queries.any(axis=0).astype(np.int64) + queries.all(axis=0))
