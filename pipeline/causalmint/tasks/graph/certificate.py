"""The certificate of one task that equations made.

The certificate of one task that a step function made.

Recomputing every stored step from the stored steps before it.

No recomputed value is fed back, so rounding on other hardware cannot grow.

Comparing the graphs in a store with what interventions measured.

What must hold of a store before its graph can be checked, and how the certificate fails.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path

from causalmint.errors import CausalmintError
from causalmint.io.stores import by_shard
from causalmint.progress import track
from causalmint.schema.stores import COUNTERFACTUAL_ARRAYS, Sampling
from causalmint.tasks.base import FAULTS_SHOWN, check_arrays, check_labels, fail, sampling_of
from causalmint.tasks.graph.documents import Certificate, Edge
from causalmint.tasks.graph.mechanisms import (
    EQUATION_PROBES,
    PROBES,
    Equations,
    Mechanism,
    Probes,
    SideProbes,
    Steps,
    project,
    through_hidden,
)


def check_axes(data: xr.Dataset, mechanism: Mechanism | Equations, sampling: Sampling) -> None:
    """Arrays are compared by position, so an axis in another order would be another graph."""
    dims = {
        "x": ("sample", "time", "variable"),
        "warmup": ("sample", "before", "variable"),
        "lagged_graph": ("lag", "cause", "effect"),
        "role": ("variable",),
    } | dict.fromkeys(["graph", "confounded", "strength"], ("cause", "effect"))
    optional = {"measured": dims["x"], **COUNTERFACTUAL_ARRAYS}
    announced = {"measured": bool(sampling.measured)} | dict.fromkeys(
        COUNTERFACTUAL_ARRAYS, sampling.twins
    )
    dims |= {name: optional[name] for name in optional if announced[name]}
    fail(
        [
            f"The store holds {name}, but its attributes do not say how that was made."
            for name in optional
            if name in data and not announced[name]
        ]
    )
    check_arrays(data, dims)
    labels = {
        "lag": list(range(mechanism.lags + 1)),
        "before": list(range(-mechanism.lags, 0)),
        **dict.fromkeys(["variable", "cause", "effect"], mechanism.variables),
        "role": mechanism.roles,
    }
    check_labels(data, labels)


def check_finite(data: xr.Dataset) -> None:
    for shard in by_shard(data):
        for name in ("warmup", "x"):
            array = shard[name]
            for index in np.argwhere(~np.isfinite(array.values))[:1]:
                sample, step, variable = (
                    array[dim].values[i] for dim, i in zip(array.dims, index, strict=True)
                )
                fail([f'Sample {sample}, step {step}, "{variable}": {name} is not finite.'])


WEAK_BELOW = 0.01


def check_graph(data: xr.Dataset, array: str, effects: NDArray[np.float64]) -> None:
    """Compare a graph with the measured `effects` (lag, cause, effect), NaN where indirect."""
    names, stored = data["variable"].values.tolist(), data[array].values.astype(bool)
    measured = effects != 0 if "lag" in data[array].dims else effects.any(axis=0)
    wrong = np.broadcast_to(stored != measured, effects.shape)
    faults = []
    for cause, effect in np.argwhere(wrong.any(axis=0)):
        lags = np.flatnonzero(wrong[:, cause, effect])
        sizes = effects[lags, cause, effect]
        if sizes.any():
            lags = lags[sizes != 0]
            how = f"by {sizes.max():.2g} standard deviations"
            how = "through a hidden variable" if np.isnan(sizes).any() else how
            finding = f"no such edge, but the effect moves {how}"
        else:
            finding = "this edge, but the effect does not move"
        faults.append(
            f'cause "{names[cause]}", effect "{names[effect]}", '
            f"lag {', '.join(map(str, lags))}: {array} has {finding}."
        )
    if faults and np.array_equal(stored.swapaxes(-1, -2), measured):
        faults.insert(0, f"{array} is transposed: causes belong in rows.")
    fail(faults)


def check_confounding(
    stored: NDArray[np.bool_], measured: NDArray[np.bool_], names: list[str], what: str
) -> None:
    fail(
        [
            f'"{names[a]}" and "{names[b]}" {"share" if measured[a, b] else "share no"} {what}, '
            "but confounded says otherwise."
            for a, b in np.argwhere(stored != measured)
        ]
    )


def check_strength(data: xr.Dataset, measured: NDArray[np.float32], names: list[str]) -> None:
    stored = data["strength"].values
    close = np.isclose(stored, measured, rtol=1e-2, atol=1e-3)
    none = (stored == 0) & (measured == 0)
    fail(
        [
            f'cause "{names[cause]}", effect "{names[effect]}": strength is '
            f"{stored[cause, effect]:.3g}, but measures {measured[cause, effect]:.3g}."
            for cause, effect in np.argwhere(~np.where(data["graph"].values, close, none))
        ]
    )


def weak_edges(data: xr.Dataset) -> list[Edge]:
    names, strength = data["variable"].values.tolist(), data["strength"].values
    observed = data["role"].values == "observed"
    weak = data["graph"].values & np.outer(observed, observed) & (strength < WEAK_BELOW)
    task = int(data["task"])
    return [
        Edge(task=task, cause=names[j], effect=names[i], strength=float(f"{strength[j, i]:.3g}"))
        for j, i in np.argwhere(weak)
    ]


REPLAY_TOLERANCE = 1e-4

Values = NDArray[np.float32]


def replay(data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> float:
    """The largest error in one task's `x`, and in its twins and measurements if it has them."""
    errors = []
    delays = _delays(data["lagged_graph"].values) if sampling.twins else None
    for shard in track(list(by_shard(data)), "replaying, shards"):
        errors.append(compare(shard, "x", _stepped(shard, mechanism, sampling), mechanism.scale))
        if delays is not None:
            errors.append(_replay_twins(shard, mechanism, sampling, delays))
        if sampling.measured:
            errors.append(_replay_measured(shard, mechanism, sampling))
    return max(errors)


def _stepped(shard: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Values:
    steps = Steps.of(shard, mechanism, sampling)
    pairs = zip(steps.windows.swapaxes(0, 1), steps.noise.swapaxes(0, 1), strict=True)
    return np.stack([mechanism.step(w[:, :-1], noise, w[:, -1]) for w, noise in pairs], axis=1)


def _replay_measured(shard: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> float:
    """The values follow from `x` and the seed, and the gaps from the model and the seed."""
    assert sampling.measured
    samples = shard["sample"].values.tolist()
    expected = mechanism.measure(sampling, samples, shard["x"].values)
    if sampling.measured.gaps:
        stored = np.isnan(shard["measured"].values) & (shard["role"].values == "observed")
        drawn = mechanism.gaps(sampling, samples, shard.sizes["time"])
        if drawn is not None:
            fail(
                [
                    f"Sample {samples[k]}: the gaps in measured are not those that the model draws."
                    for k in np.flatnonzero((stored != drawn).any(axis=(1, 2)))
                ]
            )
        shard = shard.assign(measured=shard["measured"].where(~stored, expected))
    return compare(shard, "measured", expected, mechanism.scale)


def compare(
    shard: xr.Dataset,
    array: str,
    replayed: Values,
    scale: NDArray[np.float64],
    tolerance: float = REPLAY_TOLERANCE,
) -> float:
    """The largest error, in units of `scale`. A failure names the first step that is wrong."""
    stored, names = shard[array].values, shard["variable"].values
    difference = np.abs(replayed.astype(np.float64) - stored)
    # Hardware may round the last bit either way, and that bit can exceed the tolerance.
    error = np.maximum(difference - np.spacing(np.abs(replayed)), 0) / scale
    wrong = ~(error <= tolerance)
    t = int(wrong.any(axis=(0, 2)).argmax())
    holder = "the store" if array == "x" else array
    fail(
        [
            f'Sample {int(shard["sample"][k])}, step {t}, "{names[i]}": {holder} '
            f"holds {stored[k, t, i]:.7g}, but replay gives {replayed[k, t, i]:.7g}."
            for k, i in np.argwhere(wrong[:, t])
        ]
    )
    return float(error.max())


def _delays(lagged_graph: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(cause, effect): the fewest steps along any path, or infinity."""
    lags = np.where(lagged_graph.any(axis=0), lagged_graph.argmax(axis=0), np.inf)
    return np.asarray(shortest_path(csgraph_from_dense(lags, null_value=np.inf)))


def _replay_twins(
    shard: xr.Dataset, mechanism: Mechanism, sampling: Sampling, delays: NDArray[np.float64]
) -> float:
    """A twin is exactly its original until the intervention can arrive, and then replays."""
    names = mechanism.variables
    samples = shard["sample"].values
    twins = shard["counterfactual"].values
    targets, first = shard["counterfactual_target"].values, shard["counterfactual_step"].values
    fail(
        [
            f'Sample {sample}: its twin holds "{target}" from step {step}, which the data lack.'
            for sample, target, step in zip(samples, targets, first, strict=True)
            if target not in names or not 0 <= step < twins.shape[1]
        ]
    )
    index = np.array([names.index(target) for target in targets])
    since = (np.arange(twins.shape[1]) - first[:, None])[..., None]
    early = (since < delays[index, None]) & (twins != shard["x"].values)
    fail(
        [
            f'Sample {samples[k]}, step {t}, "{names[i]}": the twin differs from its original '
            f'before "{targets[k]}", held from step {first[k]}, can have reached it.'
            for k, t, i in np.argwhere(early)[:FAULTS_SHOWN]
        ]
    )
    held = (since >= 0) & (index[:, None, None] == np.arange(len(names)))
    replayed = _stepped(shard.assign(x=shard["counterfactual"]), mechanism, sampling)
    expected = np.where(held, shard["counterfactual_value"].values[:, None, None], replayed)
    return compare(shard, "counterfactual", expected, mechanism.scale)


MANY_VARIABLES, FEW_PROBES = 100, 16
DRAWN_STEPS = 64
STANDARD_ERRORS = 7  # chance passes this once in 4e11 correlations


def certify_series(data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Certificate:
    """Check one task of a store against the step function that generated it.

    Replay shows that this function made the data, and interventions that it has this graph.
    """
    check_axes(data, mechanism, sampling)
    check_finite(data)
    probes = few = Probes.of(data, mechanism, sampling)
    if len(mechanism.variables) > MANY_VARIABLES:
        few = Probes.of(data, mechanism, sampling, FEW_PROBES)
    effects = _effects(data["lagged_graph"].values, few, probes)
    check_graph(data, "lagged_graph", effects)
    check_graph(data, "graph", effects)
    check_confounding(data["confounded"].values, probes.confounded(), mechanism.variables, "noise")
    _check_draws(mechanism, sampling)
    replay_error = replay(data, mechanism, sampling)
    check_strength(data, probes.strength(), mechanism.variables)
    return Certificate(
        probes=len(few.windows),
        edges=int((effects != 0).sum()),
        non_edges=int((effects == 0).sum()),
        confounded_pairs=int(data["confounded"].values.sum()) // 2,
        weak_below=WEAK_BELOW,
        weak_edges=weak_edges(data),
        replayed_values=data["x"].size * (1 + sampling.twins),
        replay_error=float(f"{replay_error:.2g}"),
        replay_tolerance=REPLAY_TOLERANCE,
    )


def _effects(claimed: NDArray[np.bool_], few: Probes, probes: Probes) -> NDArray[np.float64]:
    """(lag, cause, effect). An edge that a few probes do not show is looked for in all."""
    effects = []
    for cause in track(range(claimed.shape[1]), "intervening on each cause"):
        found = few.effects_by_lag(cause)
        if few is not probes and (claimed[:, cause] & (found == 0)).any():
            found = np.maximum(found, probes.effects_by_lag(cause))
        effects.append(found)
    return np.stack(effects, axis=1)


def _check_draws(mechanism: Mechanism, sampling: Sampling) -> None:
    """Interventions hold the draws fixed, so they cannot see a cause that hides in them."""
    draws = mechanism.noise(sampling, range(PROBES), mechanism.lags + DRAWN_STEPS)
    draws = draws[..., : draws.shape[2] - mechanism.roles.count("clock")]
    draws = (draws - draws.mean(axis=(0, 1))) / draws.std(axis=(0, 1))
    first = draws[:, :DRAWN_STEPS].reshape(-1, draws.shape[2])
    for lag in range(mechanism.lags + 1):
        correlation = first.T @ draws[:, lag : lag + DRAWN_STEPS].reshape(first.shape) / len(first)
        correlation -= np.eye(len(correlation)) * (lag == 0)
        fail(
            [
                f"The noise is not independent: draw {a} and draw {b}, {lag} steps later, have a "
                f"correlation of {correlation[a, b]:.2f}."
                for a, b in np.argwhere(~(abs(correlation) * len(first) ** 0.5 < STANDARD_ERRORS))
            ]
        )


EQUATION_TOLERANCE = 1e-6  # the step is in float64, so hardware matters far less than for a network


def certify_equations(data: xr.Dataset, equations: Equations, sampling: Sampling) -> Certificate:
    """Interventions are on the right-hand sides that are integrated, hidden variables included.

    Their graph is then projected onto the observed variables. Replay shows that they made the data.
    """
    check_axes(data, equations, sampling)
    _check_labels(data, equations)
    check_finite(data := data.load())
    names, n = equations.variables, len(equations.variables)
    series = _with_hidden(data, equations)
    probes = SideProbes.of(series, equations)
    effects = probes.effects()
    measured = project(effects != 0, n)
    direct = effects[:, :n, :n] / equations.scale[:n]
    sizes = np.where(measured["lagged_graph"] & (direct == 0), np.nan, direct)
    check_graph(data, "lagged_graph", sizes)
    check_graph(data, "graph", sizes)
    fail(
        ["The lags end before an edge through hidden variables."]
        * (data["graph"].values != measured["graph"]).any().item()
    )
    if "direct_graph" in data:
        check_graph(data, "direct_graph", direct)
    check_confounding(data["confounded"].values, measured["confounded"], names, "hidden causes")
    error = _replay(data, series, equations, sampling)
    check_strength(data, through_hidden(probes.strength(), n)[:n, :n], names)
    return Certificate(
        probes=EQUATION_PROBES,
        edges=int(measured["lagged_graph"].sum()),
        non_edges=int((~measured["lagged_graph"]).sum()),
        confounded_pairs=int(measured["confounded"].sum()) // 2,
        weak_below=WEAK_BELOW,
        weak_edges=weak_edges(data),
        replayed_values=series[:, equations.lags :].size,
        replay_error=float(f"{error:.2g}"),
        replay_tolerance=EQUATION_TOLERANCE,
    )


def _check_labels(data: xr.Dataset, equations: Equations) -> None:
    faults = [
        f'"{name}" is not {expected}, as the model has it.'
        for name, expected in equations.labels.items()
        if name not in data.coords or data[name].values.tolist() != expected
    ]
    expected = data["graph"].dims if "hidden_driver" in equations.labels else None
    if getattr(data.get("direct_graph"), "dims", None) != expected:
        faults.append("direct_graph(cause, effect) belongs with a hidden driver, and only there.")
    if "redrawn" not in data or data["redrawn"].dims != ("sample",) or (data["redrawn"] < 0).any():
        faults.append("The store should hold redrawn(sample), a count.")
    fail(faults)


def _with_hidden(data: xr.Dataset, equations: Equations) -> Values:
    """(sample, warmup and time, variable)."""
    series, hidden = np.hstack([data["warmup"].values, data["x"].values]), equations.hidden()
    if hidden.size:
        fits = hidden.shape[:2] == series.shape[:2] and np.isfinite(hidden).all()
        series = np.dstack([series, hidden]) if fits else series
    whole = series.shape[2] == len(equations.scale)
    fail(["The hidden variables in the model are not finite, or not those of x."] * (not whole))
    return np.ascontiguousarray(series, dtype=np.float32)


def _replay(data: xr.Dataset, series: Values, equations: Equations, sampling: Sampling) -> float:
    samples = data["sample"].values.tolist()
    hidden = range(series.shape[2] - data.sizes["variable"])
    whole = xr.Dataset(
        {"x": (data["x"].dims, series[:, equations.lags :])},
        {"sample": samples, "variable": [*equations.variables, *(f"hidden {i}" for i in hidden)]},
    )
    replayed = equations.replay(sampling, samples, data["redrawn"].values, series)
    return compare(whole, "x", replayed, equations.scale, EQUATION_TOLERANCE)


def certify_tasks(
    certify: Callable[[xr.Dataset, Any, Sampling], Certificate],
    store: xr.Dataset,
    mechanisms: Callable[[int], Any],
) -> Certificate:
    """Every graph, each against its own mechanism."""
    sampling = sampling_of(store)
    tasks, found = store.sizes["task"], []
    for task in track(range(tasks), "certifying, tasks") if tasks > 1 else range(tasks):
        try:
            found.append(certify(store.isel(task=task), mechanisms(task), sampling))
        except CausalmintError as error:
            raise CausalmintError(f"{f'Task {task}: ' * (tasks > 1)}{error}") from None
    counts = ("edges", "non_edges", "confounded_pairs", "replayed_values")
    weak = [edge for each in found for edge in each.weak_edges]
    return found[0].model_copy(
        update={name: sum(getattr(each, name) for each in found) for name in counts}
        | {"weak_edges": sorted(weak, key=lambda edge: edge.strength)}
        | {"replay_error": max(each.replay_error for each in found)}
    )
