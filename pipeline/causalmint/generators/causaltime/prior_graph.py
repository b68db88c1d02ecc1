"""H from what the source knows beforehand."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.generators.causaltime.core.graphs import within
from causalmint.generators.causaltime.params import DistanceGraph, DistanceTableGraph, GivenGraph


def prior_graph(
    graph: DistanceGraph | DistanceTableGraph | GivenGraph, real: xr.Dataset
) -> NDArray[np.bool_]:
    """(cause, effect), with every self-edge."""
    match graph:
        case DistanceGraph():
            edges = within(real["latitude"].values, real["longitude"].values, graph.within_km)
        case DistanceTableGraph():
            edges = real["distance"].values <= graph.within
        case GivenGraph():
            edges = real[graph.method].values
    return edges | np.eye(len(edges), dtype=bool)
