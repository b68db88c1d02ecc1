"""A collection of cause-effect pairs is read, and is released as it is.

Its layout is that of Mooij et al. (2016). Only pairs whose cause and effect are single columns are
kept, and all of them are in the test split.
"""

from pathlib import Path
from typing import NamedTuple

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
META_COLUMNS = range(6)
"""They hold a pair's number, the first and last column of its cause and effect, and its weight."""
VARIABLES = ["first", "second"]
COPIED = ("x", "length", "weight", "direction", "task")
"""An audit cannot check these arrays without the source."""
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


class _Pair(NamedTuple):
    """This is a row of pairmeta.txt. The columns of the cause and the effect count from 1."""

    number: int
    cause: int
    effect: int
    weight: float


def ingest(source: PairsSource, locate: Locate) -> xr.Dataset:
    """Read the pairs, and lay them end to end in `x` (observation, variable).

    `length` divides `x` among the tasks. `direction` is 1 where the first variable is the cause,
    and -1 where the second is.
    """
    folder = locate(source.folder)
    pairs = _read_meta(folder)
    values = [_read_pair(folder, pair) for pair in pairs]
    arrays = {
        "x": (("observation", "variable"), np.concatenate(values)),
        "length": ("task", [len(rows) for rows in values]),
        "weight": ("task", [pair.weight for pair in pairs]),
        "direction": ("task", [1 if pair.cause < pair.effect else -1 for pair in pairs]),
    }
    coordinates = {"task": [pair.number for pair in pairs], "variable": np.array(VARIABLES, object)}
    return xr.Dataset(arrays, coordinates, {"step_seconds": None})


def generate(params: Empty, model: Model, real: xr.Dataset, device: str) -> Generated:
    """Pass the real pairs on unchanged, all in the test split."""
    split = np.full(real.sizes["task"], "test", dtype=object)
    pairs = real.assign_coords(split=("task", split))
    return Generated(pairs, sampling=None, method=METHOD, assumptions=ASSUMPTIONS)


def claims(params: PairsParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say. Its arrays must at least be such as `ingest` accepts."""
    lengths = store["length"].values
    weights = store["weight"].values
    rules = {
        "x holds finite values": np.isfinite(store["x"].values).all(),
        "length divides x among the pairs": lengths.min() > 1 and lengths.sum() == len(store["x"]),
        "weight is finite and never negative": (np.isfinite(weights) & (weights >= 0)).all(),
        "direction is 1 or -1": np.isin(store["direction"].values, [1, -1]).all(),
        "task rises": (np.diff(store["task"].values) > 0).all(),
    }
    faults = [
        f"In a store of pairs {rule}, and here not." for rule, met in rules.items() if not met
    ]
    return Claims(
        assumptions=ASSUMPTIONS,
        method=METHOD,
        sampling=None,
        coordinates={
            "split": ("task", ["test"] * len(lengths)),
            "variable": ("variable", VARIABLES),
        },
        verdict=Verdict(
            faults + unknown_weights(set(model.weights)),
            [Unchecked(STORE, name, NEEDS_SOURCE) for name in COPIED],
        ),
    )


def _read_meta(folder: Path) -> list[_Pair]:
    """Return the pairs of pairmeta.txt that have one column on each side, in order of number."""
    meta = _read_columns(folder / META, META_COLUMNS)
    number, cause, last_cause, effect, last_effect, weight = meta.T
    columns = np.array([cause, last_cause, effect, last_effect])
    is_wrong = (number % 1 != 0) | (columns % 1 != 0).any(axis=0)
    is_wrong |= (columns < 1).any(axis=0) | (cause == effect) | (weight < 0)
    is_wrong |= (number[:, None] == number).sum(axis=1) > 1
    if is_wrong.any():
        raise CausalmintError(
            f"{META}, row {is_wrong.argmax() + 1}: expected a pair's own number, the first and "
            "last column of its cause and of its effect, counted from 1, and a weight of 0 or more."
        )
    is_scalar = (cause == last_cause) & (effect == last_effect)
    if not weight[is_scalar].any():
        raise CausalmintError(f"{META} has no pair of single columns with a weight.")
    if not is_scalar.all():
        left_out = ", ".join(f"{each:.0f}" for each in number[~is_scalar])
        say(f"Left out the pairs with several columns on a side: {left_out}.")
    return sorted(
        _Pair(int(number[row]), int(cause[row]), int(effect[row]), weight[row])
        for row in np.flatnonzero(is_scalar)
    )


def _read_pair(folder: Path, pair: _Pair) -> NDArray[np.float64]:
    """Return a pair's values (observation, 2), with the columns in the file's order."""
    path = folder / f"pair{pair.number:04}.txt"
    values = _read_columns(path, sorted([pair.cause - 1, pair.effect - 1]))
    if not np.ptp(values, axis=0).all():
        raise CausalmintError(f"{path.name}: a column is constant, so it has no direction.")
    return values


def _read_columns(path: Path, columns: range | list[int]) -> NDArray[np.float64]:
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
    gaps = ~np.isfinite(values).all(axis=1)
    if gaps.any():
        raise CausalmintError(f"{path.name}, row {gaps.argmax() + 1}: a value is not finite.")
    return values
