"""The gate: a store passes only if its graph is the one that made its data."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Mechanism
from causalmint.generators.interventions import PROBES, Probes, Steps
from causalmint.metadata.assessment import Certificate, Edge
from causalmint.metadata.stores import Sampling
from causalmint.progress import track
from causalmint.store.arrays import by_shard

REPLAY_TOLERANCE = 1e-4
WEAK_BELOW = 0.01
FAULTS_SHOWN = 5
MANY_VARIABLES, FEW_PROBES = 100, 16
DRAWN_STEPS = 64
STANDARD_ERRORS = 7  # chance passes this once in 4e11 correlations


def certify(data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Certificate:
    """Check one task of a store against the step function that generated it.

    Replay shows that this function made the data, and interventions that it has this graph.
    """
    _check_axes(data, mechanism)
    _check_finite(data)
    probes = Probes.of(data, mechanism, sampling)
    few = probes.first(FEW_PROBES) if len(mechanism.variables) > MANY_VARIABLES else probes
    effects = _effects(data["lagged_graph"].values, few, probes)
    _check_graph(data, "lagged_graph", effects)
    _check_graph(data, "graph", effects)
    _check_confounding(data["confounded"].values, probes.confounded(), mechanism.variables)
    _check_draws(mechanism, sampling)
    replay_error = _replay(data, mechanism, sampling)
    _check_strength(data, probes.strength(), mechanism.variables)
    return Certificate(
        probes=len(few.windows),
        edges=int((effects != 0).sum()),
        non_edges=int((effects == 0).sum()),
        confounded_pairs=int(data["confounded"].values.sum()) // 2,
        weak_below=WEAK_BELOW,
        weak_edges=_weak_edges(data),
        replayed_values=data["x"].size,
        replay_error=float(f"{replay_error:.2g}"),
        replay_tolerance=REPLAY_TOLERANCE,
    )


def _effects(claimed: NDArray[np.bool_], few: Probes, all_: Probes) -> NDArray[np.float64]:
    """(lag, cause, effect). An edge that a few probes do not show is looked for with all."""
    effects = []
    for cause in track(range(claimed.shape[1]), "intervening on each cause"):
        found = few.effects_by_lag(cause)
        if few is not all_ and (claimed[:, cause] & (found == 0)).any():
            found = np.maximum(found, all_.effects_by_lag(cause))
        effects.append(found)
    return np.stack(effects, axis=1)


def _fail(faults: list[str]) -> None:
    if faults:
        more = len(faults) - FAULTS_SHOWN
        lines = faults[:FAULTS_SHOWN] + ([f"and {more} more."] if more > 0 else [])
        raise CausalmintError("The certificate failed:\n" + "\n".join(f"  {x}" for x in lines))


def _check_axes(data: xr.Dataset, mechanism: Mechanism) -> None:
    """Arrays are compared by position, so an axis in another order would be another graph."""
    dims = {
        "x": ("sample", "time", "variable"),
        "warmup": ("sample", "before", "variable"),
        "lagged_graph": ("lag", "cause", "effect"),
        "role": ("variable",),
    } | dict.fromkeys(["graph", "confounded", "strength"], ("cause", "effect"))
    _fail(
        [
            f"The store should hold {name}({', '.join(expected)})."
            for name, expected in dims.items()
            if name not in data or data[name].dims != expected
        ]
    )
    labels: dict[str, list[str] | list[int]] = {
        "lag": list(range(mechanism.lags + 1)),
        "before": list(range(-mechanism.lags, 0)),
        **dict.fromkeys(["variable", "cause", "effect"], mechanism.variables),
        "role": mechanism.roles,
    }
    _fail(
        [
            f'The labels in "{axis}" are not those of the model, in its order.'
            for axis, expected in labels.items()
            if data[axis].values.tolist() != expected
        ]
    )


def _check_finite(data: xr.Dataset) -> None:
    for shard in by_shard(data):
        for name in ("warmup", "x"):
            array = shard[name]
            for index in np.argwhere(~np.isfinite(array.values))[:1]:
                sample, step, variable = (
                    array[dim].values[i] for dim, i in zip(array.dims, index, strict=True)
                )
                _fail([f'Sample {sample}, step {step}, "{variable}": {name} is not finite.'])


def _check_graph(data: xr.Dataset, array: str, effects: NDArray[np.float64]) -> None:
    """Compare `lagged_graph` or `graph` with the measured `effects` (lag, cause, effect)."""
    names, stored = data["variable"].values.tolist(), data[array].values.astype(bool)
    measured = effects != 0 if "lag" in data[array].dims else effects.any(axis=0)
    wrong = np.broadcast_to(stored != measured, effects.shape)
    faults = []
    for cause, effect in np.argwhere(wrong.any(axis=0)):
        lags = np.flatnonzero(wrong[:, cause, effect])
        sizes = effects[lags, cause, effect]
        if sizes.any():
            lags = lags[sizes != 0]
            finding = f"no such edge, but the effect moves by {sizes.max():.2g} standard deviations"
        else:
            finding = "this edge, but the effect does not move"
        faults.append(
            f'cause "{names[cause]}", effect "{names[effect]}", '
            f"lag {', '.join(map(str, lags))}: {array} has {finding}."
        )
    if faults and np.array_equal(stored.swapaxes(-1, -2), measured):
        faults.insert(0, f"{array} is transposed: causes belong in rows.")
    _fail(faults)


def _check_confounding(
    stored: NDArray[np.bool_], measured: NDArray[np.bool_], names: list[str]
) -> None:
    _fail(
        [
            f'"{names[a]}" and "{names[b]}" {"share" if measured[a, b] else "share no"} noise, '
            "but confounded says otherwise."
            for a, b in np.argwhere(stored != measured)
        ]
    )


def _check_draws(mechanism: Mechanism, sampling: Sampling) -> None:
    """Interventions hold the draws fixed, so they cannot see a cause that hides in them."""
    draws = mechanism.noise(sampling, range(PROBES), mechanism.lags + DRAWN_STEPS)
    draws = draws[..., : draws.shape[2] - mechanism.roles.count("clock")]
    draws = (draws - draws.mean(axis=(0, 1))) / draws.std(axis=(0, 1))
    first = draws[:, :DRAWN_STEPS].reshape(-1, draws.shape[2])
    for lag in range(mechanism.lags + 1):
        correlation = first.T @ draws[:, lag : lag + DRAWN_STEPS].reshape(first.shape) / len(first)
        correlation -= np.eye(len(correlation)) * (lag == 0)
        _fail(
            [
                f"The noise is not independent: draw {a} and draw {b}, {lag} steps later, have a "
                f"correlation of {correlation[a, b]:.2f}."
                for a, b in np.argwhere(~(abs(correlation) * len(first) ** 0.5 < STANDARD_ERRORS))
            ]
        )


def _check_strength(data: xr.Dataset, measured: NDArray[np.float32], names: list[str]) -> None:
    stored = data["strength"].values
    close = np.isclose(stored, measured, rtol=1e-2, atol=1e-3)
    none = (stored == 0) & (measured == 0)
    _fail(
        [
            f'cause "{names[cause]}", effect "{names[effect]}": strength is '
            f"{stored[cause, effect]:.3g}, but measures {measured[cause, effect]:.3g}."
            for cause, effect in np.argwhere(~np.where(data["graph"].values, close, none))
        ]
    )


def _replay(data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> float:
    """The largest error in recomputing each stored step from the stored steps before it.

    No recomputed value is fed back, so rounding on other hardware cannot grow.
    """
    largest = 0.0
    for shard in track(list(by_shard(data)), "replaying, shards"):
        steps = Steps.of(shard, mechanism, sampling)
        for t in range(shard.sizes["time"]):
            stored = steps.windows[:, t, -1]
            replayed = mechanism.step(steps.windows[:, t, :-1], steps.noise[:, t], stored)
            difference = np.abs(replayed.astype(np.float64) - stored)
            # Hardware may round the last bit either way, and that bit can exceed the tolerance.
            error = np.maximum(difference - np.spacing(np.abs(replayed)), 0) / mechanism.scale
            _fail(
                [
                    f'Sample {int(shard["sample"][k])}, step {t}, "{mechanism.variables[i]}": the '
                    f"store holds {stored[k, i]:.7g}, but replay gives {replayed[k, i]:.7g}."
                    for k, i in np.argwhere(~(error <= REPLAY_TOLERANCE))
                ]
            )
            largest = max(largest, float(error.max()))
    return largest


def _weak_edges(data: xr.Dataset) -> list[Edge]:
    names, strength = data["variable"].values.tolist(), data["strength"].values
    observed = data["role"].values == "observed"
    weak = data["graph"].values & np.outer(observed, observed) & (strength < WEAK_BELOW)
    edges = [
        Edge(cause=names[j], effect=names[i], strength=float(f"{strength[j, i]:.3g}"))
        for j, i in np.argwhere(weak)
    ]
    return sorted(edges, key=lambda edge: edge.strength)
