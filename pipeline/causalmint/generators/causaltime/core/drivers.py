"""Hidden drivers are the source's common factors, estimated as in Stock and Watson (2002).

The generator models each as one more variable, which nothing observed causes and which is left out
of the release's series. Its persistence, its noise and its effects are so all fitted to the source.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalmint.generators.causaltime.core.windows import Windows

CHILD_LOADING = 0.6  # A driver acts on the variables with this share of its largest loading.
FEWEST_CHILDREN = 2
DRIVER_LAGS = slice(1, 3)


class Drivers(NamedTuple):
    """These are estimates of the drivers in the source."""

    values: NDArray[np.float64]
    """They have the axes (row, driver), and NaN where none of a driver's children is observed."""
    children: NDArray[np.bool_]
    """The variables that each acts on, (driver, variable)."""

    def added_to(self, graph: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return `graph` (lag, cause, effect) with the drivers as further variables."""
        drivers, variables = self.children.shape
        whole = np.pad(graph, [(0, 0), (0, drivers), (0, drivers)])
        whole[DRIVER_LAGS, variables:, :variables] = self.children
        whole[1:, variables:, variables:] = np.eye(drivers, dtype=bool)
        return whole


def estimate_drivers(real: Windows, count: int) -> Drivers:
    """Take `count` drivers in turn, each the first principal component of what the others leave.

    Only a driver's children enter its value.
    """
    remainder = real.filled.double().numpy()
    remainder = remainder - remainder.mean(axis=0)
    values = np.empty((len(remainder), count))
    children = np.empty((count, remainder.shape[1]), dtype=bool)
    for number in range(count):
        _, axes = np.linalg.eigh(remainder.T @ remainder)
        loadings = axes[:, -1]
        sizes = np.abs(loadings)
        smallest = min(CHILD_LOADING * sizes.max(), np.sort(sizes)[-FEWEST_CHILDREN])
        children[number] = sizes >= smallest
        driver = remainder @ (loadings * children[number])
        remainder = remainder - np.outer(driver, driver @ remainder / (driver @ driver))
        values[:, number] = driver
    is_seen = real.observed.numpy() @ children.T
    return Drivers(np.where(is_seen, values, np.nan), children)
