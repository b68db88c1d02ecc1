"""A made-up plant whose graph is known, as a user's files and as a store."""

import numpy as np
import pandas as pd

from causalmint.generators.observed.system_params import Subgraphs, TableSource
from causalmint.generators.observed.system_source import ingest
from causalmint.generators.observed.systems import generate

NAMES = list("abcdef")
EDGES = [("a", "b"), ("b", "c"), ("a", "d"), ("d", "e"), ("e", "c"), ("c", "f")]
LENGTHS = [90, 61, 124]
PLANT = {
    "files": [{"path": "plant.csv"}],
    "episode": "run",
    "edges": {"path": "edges.csv"},
    "open_pairs": {"path": "open.csv"},
    "system": "plant",
}


def plant_table():
    """Return runs of different lengths, in which each edge acts at lag 1. One value is missing."""
    weights = 0.3 * np.eye(len(NAMES))
    for cause, effect in EDGES:
        weights[NAMES.index(cause), NAMES.index(effect)] = 0.7
    rng = np.random.default_rng(0)
    runs = []
    for run, length in enumerate(LENGTHS):
        x = rng.normal(size=(length, len(NAMES)))
        for step in range(1, length):
            x[step] += x[step - 1] @ weights
        runs.append(pd.DataFrame(x.round(3), columns=NAMES).assign(run=f"run{run}"))
    table = pd.concat(runs, ignore_index=True)
    table.loc[5, "c"] = None
    return table


def write_plant(folder):
    plant_table().to_csv(folder / "plant.csv", index=False)
    pd.DataFrame(EDGES, columns=["cause", "effect"]).to_csv(folder / "edges.csv", index=False)
    (folder / "open.csv").write_text("from,to\nd,f\n")


def as_loaded(real, **sample):
    """Return what `load` would, for what `ingest` read."""
    store = generate(Subgraphs(**sample), None, real, "cpu").coordinates
    return store.assign_attrs(name="plant", kind="observed", sampling=None)


def plant_store(folder, **sample):
    write_plant(folder)
    return as_loaded(ingest(TableSource(**PLANT), lambda file: folder / file.path), **sample)


def pairs_of(table, mask):
    """Return the pairs of different variables that a mask (cause, effect) marks, by name."""
    pairs = np.argwhere(mask & ~np.eye(len(mask), dtype=bool))
    return {(table.variables[cause], table.variables[effect]) for cause, effect in pairs}
