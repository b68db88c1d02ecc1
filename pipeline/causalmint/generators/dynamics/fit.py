"""The stages `ingest` and `fit`, which turn a family's parameters into each task's equations."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError, needs_extra
from causalmint.generators.dynamics.params import (
    MONTH_SECONDS,
    DynamicsModel,
    DynamicsSource,
    ModelParams,
)
from causalmint.generators.dynamics.system import System, Tasks, as_weights, dependence
from causalmint.generators.interface import no_source
from causalmint.io.stores import Model
from causalmint.progress import say
from causalmint.schema.sources import File
from causalmint.tasks.graph.hidden_paths import latent_projection

FEWEST_YEARS = 20


def ingest(source: DynamicsSource, locate: Callable[[File], Path]) -> xr.Dataset:
    """Read the monthly indices of `enso` as x(episode, time, variable). No other family has any."""
    if not source.indices:
        return no_source(source, locate)
    path = locate(source.indices)
    try:
        data = xr.load_dataset(path, engine="netcdf4")
        if source.last_year:
            data = data.sel(time=slice(None, str(source.last_year)))
        indices = data.to_dataarray().transpose("time", "variable")
        dates = indices["time"].dt
        months = (12 * dates.year + dates.month - 1).values
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise CausalmintError(
            f"{path.name} should be NetCDF, with each index along the dates in time: {error}"
        ) from None
    is_consecutive = (np.diff(months) == 1).all()
    if len(months) < 12 * FEWEST_YEARS or months[0] % 12 or not is_consecutive:
        raise CausalmintError(
            f"{path.name} should hold every month of {FEWEST_YEARS} years or more, from a January."
        )
    names = indices["variable"].values
    for name, deviation in zip(names, indices.std("time", skipna=False).values, strict=True):
        if not deviation > 0:
            raise CausalmintError(f'{path.name}: "{name}" has gaps, or is constant.')
    if names[:2].tolist() != ["Nino34", "WWV"]:
        raise CausalmintError(f"{path.name} should begin with the indices Nino34 and WWV.")
    return xr.Dataset(
        {"x": (("episode", "time", "variable"), indices.values[None].astype(np.float64))},
        coords={"variable": names.astype(object)},
        attrs={"step_seconds": MONTH_SECONDS},
    )


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    """Return a model that holds the equations of each of a family's tasks."""
    family = _tasks_of(params, real)
    tasks = family.tasks
    if not tasks:
        raise CausalmintError("\n  ".join(["No setting can work:", *family.left_out]))
    for setting in family.left_out:
        say(f"Left out {setting}.")
    _, groups = np.unique([task.group for task in tasks], return_inverse=True)
    description = DynamicsModel(
        kind="dynamics",
        params=params,
        variables=list(family.nodes),
        nodes=list(family.nodes.values()),
        lags=max(_lags_needed(task.system, len(family.nodes)) for task in tasks),
        settings={name: [task.settings[name] for task in tasks] for name in tasks[0].settings},
        groups=groups.tolist(),
        left_out=family.left_out,
        formulas=family.formulas,
    )
    return Model(description.model_dump(mode="json"), as_weights([task.system for task in tasks]))


def _tasks_of(params: ModelParams, real: xr.Dataset) -> Tasks:
    """Import the family alone, since each has its own optional libraries, and make its tasks."""
    if params.family == "formulas":
        from causalmint.generators.dynamics.user_system import formula_tasks

        return formula_tasks(params)
    if params.family == "lorenz96":
        from causalmint.generators.dynamics.lorenz96 import lorenz96_tasks

        return lorenz96_tasks(params)
    extra = "maooam" if params.family == "maooam" else "dynamics"
    with needs_extra(extra, f"model.family {params.family}"):
        if params.family == "chaotic":
            from causalmint.generators.dynamics.chaotic import chaotic_tasks

            return chaotic_tasks(params)
        if params.family == "coupled":
            from causalmint.generators.dynamics.coupled import coupled_tasks

            return coupled_tasks(params)
        if params.family == "oscillators":
            from causalmint.generators.dynamics.oscillators import oscillator_tasks

            return oscillator_tasks(params)
        if params.family == "enso":
            from causalmint.generators.dynamics.enso import enso_tasks

            return enso_tasks(params, real)
        from causalmint.generators.dynamics.maooam import maooam_tasks

        return maooam_tasks(params)


def _lags_needed(system: System, observed: int) -> int:
    """Return the fewest lags at which each edge shows, by its quickest path."""
    lags = system.longest_lag
    while True:
        graphs = latent_projection(dependence(system, lags), observed)
        if np.array_equal(graphs["lagged_graph"].any(axis=0), graphs["graph"]):
            return lags
        lags += 1
