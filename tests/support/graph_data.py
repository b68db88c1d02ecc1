"""Made-up datasets of graphs, which need no build."""

import numpy as np
import xarray as xr

EDGE_AXES = ("task", "cause", "effect")


def random_graphs(tasks, variables=5, seed=0):
    """Return graphs (task, cause, effect), each with an edge and a non-edge off the diagonal."""
    graphs = np.random.default_rng(seed).random((tasks, variables, variables)) < 0.25
    graphs[:, 0, 1], graphs[:, 1, 0] = True, False
    return graphs & ~np.eye(variables, dtype=bool)


def autoregressions(graphs, split=None, lag=3, steps=150, samples=2, **by_task):
    """Return a dataset whose edges all act at `lag`. `by_task` are further coordinates."""
    tasks, variables, _ = graphs.shape
    x = np.random.default_rng(1).normal(size=(steps, tasks, samples, variables))
    weights = 0.8 * graphs / graphs.sum(axis=1, keepdims=True).clip(1)
    for step in range(lag, steps):
        x[step] += x[step - lag] @ weights
    names = [f"v{number}" for number in range(variables)]
    lagged = graphs[:, None] & (np.arange(lag + 1) == lag)[:, None, None]
    return xr.Dataset(
        {
            "x": (("task", "sample", "time", "variable"), np.moveaxis(x, 0, 2)),
            "graph": (EDGE_AXES, graphs.copy()),
            "lagged_graph": (("task", "lag", "cause", "effect"), lagged),
        },
        dict.fromkeys(["variable", "cause", "effect"], names)
        | {"task": range(tasks), "lag": range(lag + 1), "sample": range(samples)}
        | {"role": ("variable", ["observed"] * variables)}
        | {"split": ("task", split) if split else ("sample", ["test"] * samples)}
        | {name: ("task", values) for name, values in by_task.items()},
        {"kind": "causaltime", "name": "made_up"},
    )


def suite(unscored=4, tested=3):
    """Return a dataset whose first tasks are for training, and whose last are for testing."""
    return autoregressions(
        random_graphs(unscored + tested), ["train"] * unscored + ["test"] * tested
    )


def lagged_correlation(x, lag=1):
    """A method that finds the edges only at the right `lag`."""
    past, present = np.vstack(x[:, :-lag]), np.vstack(x[:, lag:])
    return np.abs(past.T @ present) / len(past) / np.outer(past.std(axis=0), present.std(axis=0))
