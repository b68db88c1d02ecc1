"""What the model takes from a source: the series that it may learn from, and any prior graph."""

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.clocks import clock_values
from causalmint.generators.causaltime.core.graphs import distance_graph
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.readings import Readings, TooFewSubjectsError
from causalmint.generators.causaltime.core.windows import FEWEST_TARGETS, Windows
from causalmint.generators.causaltime.params import (
    DistanceGraph,
    DistanceTableGraph,
    GivenGraph,
    ModelParams,
)
from causalmint.schema.base import nearest
from causalmint.tables.episodes import fitted_part, minimum_group_size, subjects_of

TOO_RARE = "measured, or off its usual value, in too few episodes to hide them"


def learnable_part(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Return what the model may see of the source, or refuse a source that it cannot learn from.

    Held-out episodes are left out, and long ones are cut short. A value beyond the range that
    several subjects support is moved to the end of that range, so that no weight is pulled by it.

    Raises:
        CausalmintError: If the series is too short, or else if a variable has too little in it.
    """
    part = fitted_part(real, lags)
    min_subjects = minimum_group_size(real)
    x = part["x"].values.copy()
    windows = Windows.of(torch.tensor(x), lags)
    training, _ = windows.split()
    for column, name in enumerate(part["variable"].values.tolist()):
        series = x[..., column]
        count = int(windows.targets[training, column].sum())
        if count < FEWEST_TARGETS:
            raise _unusable(name, f"has {count} values to learn from, and needs {FEWEST_TARGETS}")
        if np.float32(np.nanmin(series)) == np.float32(np.nanmax(series)):
            problem = "is constant in float32, so it can be neither a cause nor an effect"
            raise _unusable(name, problem)
        supported = _supported_range(part, column, min_subjects)
        if supported is None:
            raise _unusable(name, f"is {TOO_RARE}")
        series.clip(*supported, out=series)
    return part.assign(x=part["x"].copy(data=x))


def too_rare_variables(real: xr.Dataset, lags: int) -> dict[str, str]:
    """Return the variables that cannot be modelled without showing a few subjects, and why."""
    part = fitted_part(real, lags)
    min_subjects = minimum_group_size(real)
    return {
        name: TOO_RARE
        for column, name in enumerate(part["variable"].values.tolist())
        if _supported_range(part, column, min_subjects) is None
    }


def _supported_range(
    part: xr.Dataset, column: int, min_subjects: int
) -> NDArray[np.float64] | None:
    """Return the ends of the range that enough subjects support, or None if there is none."""
    readings = Readings.of(part["x"].values[..., column], subjects_of(part), min_subjects)
    try:
        return readings.quantiles().values[[0, -1]]
    except TooFewSubjectsError:
        return None


def _unusable(name: str, problem: str) -> CausalmintError:
    return CausalmintError(
        f'The variable "{name}" {problem}.\nLeave it out with --drop (source.drop).'
    )


def real_windows(real: xr.Dataset, marginals: Marginals, params: ModelParams) -> Windows:
    """Return the source as windows in the model's units, with its clocks."""
    x = torch.tensor(real["x"].values)
    clocks = clock_values(params.periods, clock_times(real)) if params.clocks else None
    return Windows.of(marginals.encode(x), params.lags, clocks, marginals.censoring_intervals(x))


def clock_times(real: xr.Dataset) -> torch.Tensor:
    """Return the whole steps since 1970, as (episode, time).

    A quarter of a step is added first, since months begin a little early or late.
    """
    origins = torch.tensor(real["origin"].values + 0.25).floor().long()
    return origins[:, None] + torch.arange(real.sizes["time"])


def variable_index(names: list[str], name: str, key: str) -> int:
    """Return the position of a variable that the parameter `key` names, or say that it is wrong."""
    if name not in names:
        raise CausalmintError(
            f'{key}: there is no variable "{name}". Correct it or remove it. '
            f'The nearest is "{nearest(name, names)}".'
        )
    return names.index(name)


def prior_graph(
    graph: DistanceGraph | DistanceTableGraph | GivenGraph, real: xr.Dataset
) -> NDArray[np.bool_]:
    """Return H from what the source knows beforehand, as (cause, effect) with every self-edge."""
    match graph:
        case DistanceGraph(within_km=km):
            edges = distance_graph(real["latitude"].values, real["longitude"].values, km)
        case DistanceTableGraph():
            edges = real["distance"].values <= graph.within
        case GivenGraph():
            edges = real[graph.method].values
    return edges | np.eye(len(edges), dtype=bool)
