"""Made-up datasets with a given graph by lag, whose series are random walks that ignore it."""

import numpy as np
import xarray as xr

from causalmint.tasks.graph.mechanisms import series_coordinates

PAIR = ("cause", "effect")


def with_lagged_graphs(lagged, samples=2, steps=60, roles=None, regimes=None, change=None):
    """Return a dataset with the graphs (task, lag, cause, effect), split along its samples.

    `regimes` are the graphs (task, regime, lag, cause, effect) before step `change` and from it on.
    """
    tasks, lags, variables, _ = lagged.shape
    roles = {f"v{number}": role for number, role in enumerate(roles or ["observed"] * variables)}
    split = ("sample", ["train"] * (samples - 1) + ["test"])
    data = series_coordinates(roles, tasks, samples, steps, lags - 1, split)
    bits = np.random.PCG64(0).random_raw((tasks, samples, steps + lags - 1, variables))
    walks = ((bits >> np.uint64(54)) / 256 - 2).cumsum(axis=2) * (1 + np.arange(variables))
    data["warmup"] = ("task", "sample", "before", "variable"), np.float32(walks[:, :, : lags - 1])
    data["x"] = ("task", "sample", "time", "variable"), np.float32(walks[:, :, lags - 1 :])
    data["lagged_graph"] = ("task", "lag", *PAIR), lagged
    data["graph"] = data["lagged_graph"].any("lag")
    data["confounded"] = xr.zeros_like(data["graph"])
    if regimes is not None:
        data = data.assign_coords(regime=[0, 1])
        data["regime_lagged_graph"] = ("task", "regime", "lag", *PAIR), regimes
        data["regime_graph"] = data["regime_lagged_graph"].any("lag")
        active = np.int64(np.arange(steps) >= change)
        data["active_regime"] = ("task", "time"), np.tile(active, (tasks, 1))
    return data.assign_attrs(kind="causaltime", name="made_up")
