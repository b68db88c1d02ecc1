"""The source is a table of series.

H from what the source knows beforehand.

The real series as the model sees them, and whether it can learn from them.
"""

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.graphs import within
from causalmint.generators.causaltime.core.marginals import Marginals, Readings, TooFewSubjectsError
from causalmint.generators.causaltime.core.windows import FEWEST_TARGETS, Windows, readings
from causalmint.generators.causaltime.params import (
    DistanceGraph,
    DistanceTableGraph,
    GivenGraph,
    ModelParams,
)
from causalmint.schema.base import nearest
from causalmint.tables.episodes import crowd_of, fitted_part, subjects_of

TOO_RARE = "measured, or off its usual value, in too few episodes to hide them"


def clock_times(real: xr.Dataset) -> torch.Tensor:
    """(episode, time) in whole steps since 1970. Months begin a little early or late."""
    origins = torch.tensor(real["origin"].values + 0.25).floor().long()
    return origins[:, None] + torch.arange(real.sizes["time"])


def real_windows(real: xr.Dataset, marginals: Marginals, params: ModelParams) -> Windows:
    x = torch.tensor(real["x"].values)
    clock = readings(params.periods, clock_times(real)) if params.clocks else None
    return Windows.of(marginals.encode(x), params.lags, clock, marginals.cells(x))


def learnable_part(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Return what the model may see of the source, or refuse a source that it cannot learn from.

    Held-out episodes are left out, and long ones are cut short. A value beyond the range that
    several subjects support is moved to the end of that range, so that no weight is pulled by it.
    """
    part, crowd = fitted_part(real, lags), crowd_of(real)
    names, x = part["variable"].values.tolist(), part["x"].values.copy()
    windows = Windows.of(torch.tensor(x), lags)
    targets = windows.targets[windows.split()[0]].sum(0).tolist()
    for name, count, series in zip(names, targets, np.moveaxis(x, 2, 0), strict=True):
        if count < FEWEST_TARGETS:
            raise _unusable(name, f"has {count} values to learn from, and needs {FEWEST_TARGETS}")
        if np.float32(np.nanmin(series)) == np.float32(np.nanmax(series)):
            raise _unusable(
                name, "is constant in float32, so it can be neither a cause nor an effect"
            )
        try:
            quantiles = Readings.of(series, subjects_of(part), crowd).quantiles()
        except TooFewSubjectsError:
            raise _unusable(name, f"is {TOO_RARE}") from None
        series.clip(*quantiles.values[[0, -1]], out=series)
    return part.assign(x=part["x"].copy(data=x))


def unhideable(real: xr.Dataset, lags: int) -> dict[str, str]:
    """Return the variables that cannot be modelled without showing a few subjects, and why."""
    part, crowd, reasons = fitted_part(real, lags), crowd_of(real), {}
    for name in part["variable"].values.tolist():
        try:
            Readings.of(part["x"].sel(variable=name).values, subjects_of(part), crowd).quantiles()
        except TooFewSubjectsError:
            reasons[name] = TOO_RARE
    return reasons


def _unusable(name: str, problem: str) -> CausalmintError:
    return CausalmintError(
        f'The variable "{name}" {problem}.\nLeave it out with --drop (source.drop).'
    )


def check_learnable(real: xr.Dataset, lags: int) -> None:
    """Refuse a series that is too short, and then any variable with too little in it."""
    learnable_part(real, lags)


def variable_index(names: list[str], name: str, key: str) -> int:
    if name not in names:
        raise CausalmintError(
            f'{key}: there is no variable "{name}". Correct it or remove it. '
            f'The nearest is "{nearest(name, names)}".'
        )
    return names.index(name)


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
