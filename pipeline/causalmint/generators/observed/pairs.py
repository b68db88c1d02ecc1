"""What an audit holds a store of pairs to. The pairs themselves need the source.

The source itself, all in the test split.

The scalar pairs of a collection, end to end.

The documents of the `pairs` kind: its blocks in params.yaml, and model.json.
"""

from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.interface import (
    NEEDS_SOURCE,
    Claims,
    Generated,
    Unchecked,
    Verdict,
    unknown_weights,
)
from causalmint.generators.observed.params import PairsParams, PairsSource
from causalmint.io.stores import Model
from causalmint.progress import say
from causalmint.schema.layout import STORE
from causalmint.schema.params import Empty
from causalmint.tables.reading import Locate

META = "pairmeta.txt"


def ingest(source: PairsSource, locate: Locate) -> xr.Dataset:
    folder = locate(source.folder)
    meta = _scalar_pairs(folder)
    tasks, causes, effects = meta[:, [0, 1, 3]].astype(np.int64).T
    pairs = [_pair(folder, *row) for row in zip(tasks, causes, effects, strict=True)]
    return xr.Dataset(
        {
            "x": (("observation", "variable"), np.concatenate(pairs)),
            "length": ("task", np.array([len(pair) for pair in pairs])),
            "weight": ("task", meta[:, 5]),
            "direction": ("task", np.sign(effects - causes)),
        },
        {"task": tasks, "variable": np.array(["first", "second"], dtype=object)},
        {"step_seconds": None},
    )


def _scalar_pairs(folder: Path) -> NDArray[np.float64]:
    """Rows of pair, the cause's first and last column, the effect's, and weight."""
    meta = _read(folder / META, range(6))
    keys, weights = meta[:, :5], meta[:, 5]
    wrong = (keys % 1 != 0).any(axis=1) | (keys[:, 1:] < 1).any(axis=1) | (keys[:, 1] == keys[:, 3])
    wrong |= (weights < 0) | ((keys[:, :1] == keys[:, 0]).sum(axis=1) > 1)
    if wrong.any():
        raise CausalmintError(
            f"{META}, row {wrong.argmax() + 1}: expected a pair's own number, the first and last "
            "column of its cause and of its effect, counted from 1, and a weight of 0 or more."
        )
    scalar = (meta[:, 1] == meta[:, 2]) & (meta[:, 3] == meta[:, 4])
    if not weights[scalar].any():
        raise CausalmintError(f"{META} has no pair of single columns with a weight.")
    if not scalar.all():
        numbers = ", ".join(f"{number:.0f}" for number in meta[~scalar, 0])
        say(f"Left out the pairs with several columns on a side: {numbers}.")
    return np.asarray(meta[scalar][meta[scalar, 0].argsort()])


def _pair(folder: Path, number: int, cause: int, effect: int) -> NDArray[np.float64]:
    """The two columns stay in the file's order."""
    values = _read(path := folder / f"pair{number:04}.txt", sorted([cause - 1, effect - 1]))
    if not np.ptp(values, axis=0).all():
        raise CausalmintError(f"{path.name}: a column is constant, so it has no direction.")
    return values


def _read(path: Path, columns: range | list[int]) -> NDArray[np.float64]:
    if not path.is_file():
        raise CausalmintError(f"The folder {path.parent.name} has no {path.name}.")
    try:
        values = np.loadtxt(path, usecols=list(columns), ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise CausalmintError(
            f"{path.name} cannot be read: {error}\n"
            "It should hold numbers with a decimal point between spaces, and no header."
        ) from None
    if not len(values):
        raise CausalmintError(f"{path.name} is empty.")
    if (gaps := ~np.isfinite(values).all(axis=1)).any():
        raise CausalmintError(f"{path.name}, row {gaps.argmax() + 1}: a value is not finite.")
    return values


METHOD = (
    "The pairs whose cause and effect are single columns are copied from the source, with their "
    "numbers, weights and order of columns. No value is changed."
)
ASSUMPTIONS = [
    "Each direction is the judgement of the people who collected the pair, or their record if they "
    "simulated it. It has no certificate: no generator is released, so nothing can be replayed.",
    "A pair may also be confounded or selected, and its rows may be steps of a time series.",
    "Pairs from the same data have lower weights, so weighted accuracy is the figure to compare.",
]


def generate(params: Empty, model: Model, real: xr.Dataset, device: str) -> Generated:
    split = np.full(real.sizes["task"], "test", dtype=object)
    return Generated(real.assign_coords(split=("task", split)), None, METHOD, ASSUMPTIONS)


COPIED = ("x", "length", "weight", "direction", "task")


def claims(params: PairsParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say. Its arrays must at least be such as `ingest` accepts."""
    lengths, weights = store["length"].values, store["weight"].values
    rules = {
        "x holds finite values": np.isfinite(store["x"].values).all(),
        "length divides x among the pairs": lengths.min() > 1 and lengths.sum() == len(store["x"]),
        "weight is finite and never negative": (np.isfinite(weights) & (weights >= 0)).all(),
        "direction is 1 or -1": np.isin(store["direction"].values, [1, -1]).all(),
        "task rises": (np.diff(store["task"].values) > 0).all(),
    }
    faults = [f"In a store of pairs {rule}, and here not." for rule in rules if not rules[rule]]
    return Claims(
        assumptions=ASSUMPTIONS,
        method=METHOD,
        sampling=None,
        coordinates={
            "split": ("task", ["test"] * len(lengths)),
            "variable": ("variable", ["first", "second"]),
        },
        verdict=Verdict(
            faults + unknown_weights(set(model.weights)),
            [Unchecked(STORE, name, NEEDS_SOURCE) for name in COPIED],
        ),
    )
