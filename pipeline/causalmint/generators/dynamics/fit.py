"""Writing down a family's tasks.

The monthly indices that `enso` is fitted to. The other families have no source.
"""

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError, needs_extra
from causalmint.generators.dynamics.params import DynamicsModel, DynamicsSource, ModelParams
from causalmint.generators.dynamics.system import System, Tasks, as_weights, dependence
from causalmint.generators.interface import no_source
from causalmint.io.stores import Model
from causalmint.progress import say
from causalmint.tables.reading import Locate
from causalmint.tasks.graph.mechanisms import project

FEWEST_YEARS = 20


def ingest(source: DynamicsSource, locate: Locate) -> xr.Dataset:
    if not source.indices:
        return no_source(source, locate)
    path = locate(source.indices)
    try:
        data = xr.load_dataset(path, engine="netcdf4")
        data = data.sel(time=slice(None, source.last_year and str(source.last_year)))
        x = data.to_dataarray().transpose("time", "variable")
        months = (12 * x["time"].dt.year + x["time"].dt.month - 1).values
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise CausalmintError(
            f"{path.name} should be NetCDF, with each index along the dates in time: {error}"
        ) from None
    if len(months) < 12 * FEWEST_YEARS or months[0] % 12 or (np.diff(months) != 1).any():
        raise CausalmintError(
            f"{path.name} should hold every month of {FEWEST_YEARS} years or more, from a January."
        )
    for name in x["variable"].values[~(x.std("time", skipna=False) > 0)]:
        raise CausalmintError(f'{path.name}: "{name}" has gaps, or is constant.')
    if x["variable"].values[:2].tolist() != ["Nino34", "WWV"]:
        raise CausalmintError(f"{path.name} should begin with the indices Nino34 and WWV.")
    return xr.Dataset(
        {"x": (("episode", "time", "variable"), x.values[None].astype(np.float64))},
        {"variable": x["variable"].values.astype(object)},
        {"step_seconds": 365.25 * 86400 / 12},
    )


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    made = _tasks(params, real)
    if not made.tasks:
        raise CausalmintError("No setting can work:\n" + "\n".join(f"  {x}" for x in made.left_out))
    for setting in made.left_out:
        say(f"Left out {setting}.")
    groups = np.unique([task.group for task in made.tasks], return_inverse=True)[1]
    description = DynamicsModel(
        kind="dynamics",
        params=params,
        variables=list(made.nodes),
        nodes=list(made.nodes.values()),
        lags=max(_lags_needed(task.system, len(made.nodes)) for task in made.tasks),
        settings={key: [t.settings[key] for t in made.tasks] for key in made.tasks[0].settings},
        groups=groups.tolist(),
        left_out=made.left_out,
        formulas=made.formulas,
    )
    return Model(description.model_dump(mode="json"), as_weights([t.system for t in made.tasks]))


def _tasks(params: ModelParams, real: xr.Dataset) -> Tasks:
    """Each family imports its own heavy libraries."""
    extra = "maooam" if params.family == "maooam" else "dynamics"
    with needs_extra(extra, f"model.family {params.family}"):
        if params.family == "chaotic":
            from causalmint.generators.dynamics.chaotic import chaotic

            return chaotic(params)
        if params.family == "coupled":
            from causalmint.generators.dynamics.coupled import coupled

            return coupled(params)
        if params.family == "enso":
            from causalmint.generators.dynamics.enso import enso

            return enso(params, real)
        from causalmint.generators.dynamics.maooam import maooam

        return maooam(params)


def _lags_needed(system: System, observed: int) -> int:
    """Each edge shows at the lag of its quickest path."""
    lags = int(system.lags[0])
    while True:
        graphs = project(dependence(system, lags), observed)
        if np.array_equal(graphs["lagged_graph"].any(axis=0), graphs["graph"]):
            return lags
        lags += 1
