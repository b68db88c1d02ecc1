"""The real series, with any prior knowledge of their graph."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import File, SeriesSource
from causalmint.sources.priors import read_coordinates, read_matrix
from causalmint.sources.series import read_series


def ingest(source: SeriesSource, locate: Callable[[File], Path]) -> xr.Dataset:
    real = read_series([locate(file) for file in source.files], source)
    names = real["variable"].values.tolist()
    if len(names) < 2:
        raise CausalmintError(f'A graph needs two variables or more, found only "{names[0]}".')
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise CausalmintError(f'Two variables would be named "{name}". Rename a column or entity.')
    if np.nanmax(np.abs(real["x"].values), initial=0) > np.finfo(np.float32).max:
        raise CausalmintError("The source holds values too large for float32. Rescale them.")
    if source.coordinates:
        places = read_coordinates(locate(source.coordinates.file), source.coordinates, names)
        real = real.assign_coords({axis: ("variable", values) for axis, values in places.items()})
    if source.matrix:
        real["matrix"] = ("cause", "effect"), read_matrix(locate(source.matrix), names)
    return real
