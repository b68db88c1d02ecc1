"""The certificate shows that a store's graph is the one that made its data.

The proof has two halves, and treats what made each task as a black box:

- Replay shows that this function made the data. Every stored step is computed again from the
  stored steps before it and the seeded noise. No recomputed value is fed back, so rounding on
  other hardware cannot grow.
- Interventions show that the function has this graph. With all else fixed, changing a cause at a
  lag must move the effect if `lagged_graph` has that edge, and leave it exactly unchanged if not.

Except in `certify_tasks`, `data` is one task of a store, and has no axis `task`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path

from causalmint.errors import CausalmintError
from causalmint.io.stores import by_shard
from causalmint.progress import track
from causalmint.schema.stores import COUNTERFACTUAL_ARRAYS, Sampling
from causalmint.tasks.base import (
    FAULTS_SHOWN,
    Mechanisms,
    check_arrays,
    check_labels,
    fail,
    sampling_of,
)
from causalmint.tasks.graph.documents import Certificate, Edge
from causalmint.tasks.graph.mechanisms import (
    EQUATION_PROBES,
    PROBES,
    Edges,
    EquationProbes,
    Equations,
    Floats,
    Mechanism,
    Probes,
    Steps,
    Values,
    evaluate,
    latent_projection,
    through_hidden,
)

REPLAY_TOLERANCE = 1e-4
"""A replayed value of a series may be off by this much of its variable's scale."""
EQUATION_TOLERANCE = 1e-6
"""Equations are stepped in float64, so hardware matters far less than for a network."""
WEAK_BELOW = 0.01
"""An edge with less strength is true but weak, and is listed."""
# With more variables than this, each lag is first tested on fewer probes.
MANY_VARIABLES = 100
FEW_PROBES = 16
NOISE_STEPS = 64
"""The noise is tested for independence over this many steps."""
STANDARD_ERRORS = 7
"""Independent draws have a correlation of this many standard errors once in 4e11 tries."""


def certify_tasks(
    certify: Callable[[xr.Dataset, Any, Sampling], Certificate],
    store: xr.Dataset,
    mechanisms: Mechanisms,
) -> Certificate:
    """Certify each task of a store against its own mechanism, and add the certificates up."""
    sampling = sampling_of(store)
    tasks = range(store.sizes["task"])
    certificates = []
    for task in track(tasks, "certifying, tasks") if len(tasks) > 1 else tasks:
        try:
            certificates.append(certify(store.isel(task=task), mechanisms(task), sampling))
        except CausalmintError as error:
            prefix = f"Task {task}: " if len(tasks) > 1 else ""
            raise CausalmintError(f"{prefix}{error}") from None
    totals: dict[str, object] = {}
    for name in ("edges", "non_edges", "confounded_pairs", "replayed_values"):
        totals[name] = sum(getattr(certificate, name) for certificate in certificates)
    weak_edges = [edge for certificate in certificates for edge in certificate.weak_edges]
    totals["weak_edges"] = sorted(weak_edges, key=lambda edge: edge.strength)
    totals["replay_error"] = max(certificate.replay_error for certificate in certificates)
    return certificates[0].model_copy(update=totals)


def certify_series(data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Certificate:
    """Check one task against the transition function that generated it.

    Beside the graphs and `x`, this checks `confounded` and `strength`, that the noise is
    uncorrelated, and any counterfactuals and measurements.

    Raises:
        CausalmintError: At the first check that fails.
    """
    _check_axes(data, mechanism, sampling)
    _check_finite(data)
    probes = Probes.of(data, mechanism, sampling)
    first_probes = probes
    if len(mechanism.variables) > MANY_VARIABLES:
        first_probes = Probes.of(data, mechanism, sampling, FEW_PROBES)
    effects = _measure_effects(data["lagged_graph"].values, first_probes, probes)
    _check_graph(data, "lagged_graph", effects)
    _check_graph(data, "graph", effects)
    _check_confounding(data, probes.confounded(), "noise")
    _check_noise(mechanism, sampling)
    replay_error = _replay_series(data, mechanism, sampling)
    _check_strength(data, probes.strength())
    return Certificate(
        probes=len(first_probes.windows),
        edges=int((effects != 0).sum()),
        non_edges=int((effects == 0).sum()),
        confounded_pairs=int(data["confounded"].values.sum()) // 2,
        weak_below=WEAK_BELOW,
        weak_edges=_weak_edges(data),
        replayed_values=2 * data["x"].size if sampling.twins else data["x"].size,
        replay_error=float(f"{replay_error:.2g}"),
        replay_tolerance=REPLAY_TOLERANCE,
    )


def certify_equations(data: xr.Dataset, equations: Equations, sampling: Sampling) -> Certificate:
    """Check one task of a dynamical system against the equations that generated it.

    The interventions are on the right-hand sides that are integrated, hidden variables included.
    The store's graphs must be the latent projection of the graph that they measure.

    Raises:
        CausalmintError: At the first check that fails.
    """
    _check_axes(data, equations, sampling)
    _check_settings(data, equations)
    data = data.load()
    _check_finite(data)
    observed = len(equations.variables)
    series = _with_hidden(data, equations)
    probes = EquationProbes.of(series, equations)
    effects = probes.effects()
    measured = latent_projection(effects != 0, observed)
    direct_effects = effects[:, :observed, :observed] / equations.scale[:observed]
    is_indirect = measured["lagged_graph"] & (direct_effects == 0)
    projected_effects = np.where(is_indirect, np.nan, direct_effects)
    _check_graph(data, "lagged_graph", projected_effects)
    _check_graph(data, "graph", projected_effects)
    if (data["graph"].values != measured["graph"]).any():
        fail(["The lags end before an edge through hidden variables."])
    if "direct_graph" in data:
        _check_graph(data, "direct_graph", direct_effects)
    _check_confounding(data, measured["confounded"], "hidden causes")
    replay_error = _replay_equations(data, series, equations, sampling)
    strength = through_hidden(probes.strength(), observed)
    _check_strength(data, strength[:observed, :observed])
    return Certificate(
        probes=EQUATION_PROBES,
        edges=int(measured["lagged_graph"].sum()),
        non_edges=int((~measured["lagged_graph"]).sum()),
        confounded_pairs=int(measured["confounded"].sum()) // 2,
        weak_below=WEAK_BELOW,
        weak_edges=_weak_edges(data),
        replayed_values=series[:, equations.lags :].size,
        replay_error=float(f"{replay_error:.2g}"),
        replay_tolerance=EQUATION_TOLERANCE,
    )


def _check_axes(data: xr.Dataset, mechanism: Mechanism | Equations, sampling: Sampling) -> None:
    """Check every array's axes and labels.

    Arrays are compared by position, so an axis in another order would be another graph.
    """
    dims: dict[str, tuple[str, ...]] = {
        "x": ("sample", "time", "variable"),
        "warmup": ("sample", "before", "variable"),
        "lagged_graph": ("lag", "cause", "effect"),
        "role": ("variable",),
        **dict.fromkeys(["graph", "confounded", "strength"], ("cause", "effect")),
    }
    if sampling.measured:
        dims["measured"] = dims["x"]
    if sampling.twins:
        dims |= COUNTERFACTUAL_ARRAYS
    faults = [
        f"The store holds {name}, but its attributes do not say how that was made."
        for name in ("measured", *COUNTERFACTUAL_ARRAYS)
        if name in data and name not in dims
    ]
    fail(faults)
    check_arrays(data, dims)
    labels = {
        "lag": list(range(mechanism.lags + 1)),
        "before": list(range(-mechanism.lags, 0)),
        **dict.fromkeys(["variable", "cause", "effect"], mechanism.variables),
        "role": mechanism.roles,
    }
    check_labels(data, labels)


def _check_settings(data: xr.Dataset, equations: Equations) -> None:
    """Check the coordinates and the arrays that only a dynamical system has."""
    faults = [
        f'"{name}" is not {expected}, as the model has it.'
        for name, expected in equations.labels.items()
        if name not in data.coords or data[name].values.tolist() != expected
    ]
    stored_dims = data["direct_graph"].dims if "direct_graph" in data else None
    expected_dims = ("cause", "effect") if "hidden_driver" in equations.labels else None
    if stored_dims != expected_dims:
        faults.append("direct_graph(cause, effect) belongs with a hidden driver, and only there.")
    if "redrawn" not in data or data["redrawn"].dims != ("sample",) or (data["redrawn"] < 0).any():
        faults.append("The store should hold redrawn(sample), a count.")
    fail(faults)


def _check_finite(data: xr.Dataset) -> None:
    for shard in by_shard(data):
        for name in ("warmup", "x"):
            array = shard[name]
            gaps = np.argwhere(~np.isfinite(array.values))
            if len(gaps):
                first_gap = zip(array.dims, gaps[0], strict=True)
                sample, step, variable = (array[axis].values[index] for axis, index in first_gap)
                fail([f'Sample {sample}, step {step}, "{variable}": {name} is not finite.'])


def _with_hidden(data: xr.Dataset, equations: Equations) -> Values:
    """Return all values (sample, warmup and time, variable), with the hidden variables last."""
    series = np.hstack([data["warmup"].values, data["x"].values])
    hidden = equations.hidden()
    if hidden.size and hidden.shape[:2] == series.shape[:2] and np.isfinite(hidden).all():
        series = np.dstack([series, hidden])
    if series.shape[2] != len(equations.scale):
        fail(["The hidden variables in the model are not finite, or not those of x."])
    return np.ascontiguousarray(series, dtype=np.float32)


def _measure_effects(claimed: Edges, first_probes: Probes, all_probes: Probes) -> Floats:
    """Return the size of each effect (lag, cause, effect).

    A claimed edge that the first probes do not show is looked for in all of them.
    """
    effects = []
    for cause in track(range(claimed.shape[1]), "intervening on each cause"):
        sizes = first_probes.effects_by_lag(cause)
        is_missed = claimed[:, cause] & (sizes == 0)
        if first_probes is not all_probes and is_missed.any():
            sizes = np.maximum(sizes, all_probes.effects_by_lag(cause))
        effects.append(sizes)
    return np.stack(effects, axis=1)


def _check_graph(data: xr.Dataset, array: str, effects: Floats) -> None:
    """Check that a graph has an edge exactly where `effects` (lag, cause, effect) is not zero.

    An effect through hidden variables is NaN. A graph without lags has an edge for any lag.
    """
    names = data["variable"].values.tolist()
    stored = data[array].values.astype(bool)
    measured = effects != 0 if "lag" in data[array].dims else effects.any(axis=0)
    is_wrong = np.broadcast_to(stored != measured, effects.shape)
    faults = []
    if is_wrong.any() and np.array_equal(stored.swapaxes(-1, -2), measured):
        faults.append(f"{array} is transposed: causes belong in rows.")
    for cause, effect in np.argwhere(is_wrong.any(axis=0)):
        lags = np.flatnonzero(is_wrong[:, cause, effect])
        sizes = effects[lags, cause, effect]
        if np.isnan(sizes).any():
            finding = "no such edge, but the effect moves through a hidden variable"
        elif sizes.any():
            finding = f"no such edge, but the effect moves by {sizes.max():.2g} standard deviations"
        else:
            finding = "this edge, but the effect does not move"
        if sizes.any():
            lags = lags[sizes != 0]
        faults.append(
            f'cause "{names[cause]}", effect "{names[effect]}", '
            f"lag {', '.join(map(str, lags))}: {array} has {finding}."
        )
    fail(faults)


def _check_confounding(data: xr.Dataset, measured: Edges, confounder: str) -> None:
    names = data["variable"].values.tolist()
    faults = []
    for one, other in np.argwhere(data["confounded"].values != measured):
        verb = "share" if measured[one, other] else "share no"
        faults.append(
            f'"{names[one]}" and "{names[other]}" {verb} {confounder}, '
            "but confounded says otherwise."
        )
    fail(faults)


def _check_strength(data: xr.Dataset, measured: Values) -> None:
    """Check that `strength` is near the measured one on the edges, and that both are 0 off them."""
    names = data["variable"].values.tolist()
    stored = data["strength"].values
    is_close = np.isclose(stored, measured, rtol=1e-2, atol=1e-3)
    is_zero = (stored == 0) & (measured == 0)
    is_right = np.where(data["graph"].values, is_close, is_zero)
    faults = [
        f'cause "{names[cause]}", effect "{names[effect]}": strength is '
        f"{stored[cause, effect]:.3g}, but measures {measured[cause, effect]:.3g}."
        for cause, effect in np.argwhere(~is_right)
    ]
    fail(faults)


def _check_noise(mechanism: Mechanism, sampling: Sampling) -> None:
    """Check that the draws are uncorrelated, with each other and over the model's lags.

    Interventions keep the draws fixed, so they cannot see a cause that hides in them. A
    correlation over n independent pairs has the standard error 1 / sqrt(n).
    """
    inputs = mechanism.noise(sampling, range(PROBES), mechanism.lags + NOISE_STEPS)
    count = inputs.shape[2] - mechanism.roles.count("clock")
    draws = inputs[..., :count]
    draws = (draws - draws.mean(axis=(0, 1))) / draws.std(axis=(0, 1))
    earlier = draws[:, :NOISE_STEPS].reshape(-1, count)
    for lag in range(mechanism.lags + 1):
        later = draws[:, lag : lag + NOISE_STEPS].reshape(-1, count)
        correlation = earlier.T @ later / len(earlier)
        if lag == 0:
            correlation -= np.eye(count)
        is_small = abs(correlation) * len(earlier) ** 0.5 < STANDARD_ERRORS
        faults = [
            f"The noise is not independent: draw {one} and draw {other}, {lag} steps later, have a "
            f"correlation of {correlation[one, other]:.2f}."
            for one, other in np.argwhere(~is_small)
        ]
        fail(faults)


def _weak_edges(data: xr.Dataset) -> list[Edge]:
    names = data["variable"].values.tolist()
    strength = data["strength"].values
    is_observed = data["role"].values == "observed"
    is_weak = data["graph"].values & np.outer(is_observed, is_observed) & (strength < WEAK_BELOW)
    task = int(data["task"])
    edges = []
    for cause, effect in np.argwhere(is_weak):
        rounded = float(f"{strength[cause, effect]:.3g}")
        edges.append(Edge(task=task, cause=names[cause], effect=names[effect], strength=rounded))
    return edges


def _replay_series(data: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> float:
    """Return the largest error in `x`, and in the counterfactuals and measurements if any."""
    delays = _shortest_delays(data["lagged_graph"].values) if sampling.twins else None
    errors = []
    for shard in track(list(by_shard(data)), "replaying, shards"):
        replayed = _replayed_steps(shard, mechanism, sampling)
        errors.append(_replay_error(shard, "x", replayed, mechanism.scale))
        if delays is not None:
            errors.append(_replay_counterfactuals(shard, mechanism, sampling, delays))
        if sampling.measured:
            errors.append(_replay_measured(shard, mechanism, sampling))
    return max(errors)


def _replayed_steps(shard: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> Values:
    """Compute each step of `x` (sample, time, variable) from the stored ones before it."""
    steps = Steps.of(shard, mechanism, sampling)
    by_time = [
        evaluate(mechanism, steps.windows[:, time], steps.noise[:, time])
        for time in range(shard.sizes["time"])
    ]
    return np.stack(by_time, axis=1)


def _shortest_delays(lagged_graph: Edges) -> Floats:
    """Return the fewest steps (cause, effect) along any path, or infinity where there is none."""
    shortest_lags = np.where(lagged_graph.any(axis=0), lagged_graph.argmax(axis=0), np.inf)
    return np.asarray(shortest_path(csgraph_from_dense(shortest_lags, null_value=np.inf)))


def _replay_counterfactuals(
    shard: xr.Dataset, mechanism: Mechanism, sampling: Sampling, delays: Floats
) -> float:
    """Check each sample's counterfactual under do(target = value), and return the largest error.

    Each variable must equal its original exactly until the intervention can reach it. Every step
    must replay with the original's noise, except that the target keeps its value from the start
    of the intervention on.
    """
    names = mechanism.variables
    samples = shard["sample"].values
    targets = shard["counterfactual_target"].values
    starts = shard["counterfactual_step"].values
    faults = [
        f'Sample {sample}: its counterfactual fixes "{target}" from step {start}, '
        "which the data lack."
        for sample, target, start in zip(samples, targets, starts, strict=True)
        if target not in names or not 0 <= start < shard.sizes["time"]
    ]
    fail(faults)

    # All of these broadcast to (sample, time, variable).
    target_positions = np.array([[names.index(target)] for target in targets])
    elapsed = np.arange(shard.sizes["time"])[:, None] - starts[:, None, None]
    is_unreached = elapsed < delays[target_positions]
    is_intervened = (elapsed >= 0) & (target_positions[..., None] == np.arange(len(names)))
    differs = shard["counterfactual"].values != shard["x"].values
    faults = [
        f'Sample {samples[row]}, step {step}, "{names[variable]}": the twin differs from its '
        f'original before "{targets[row]}", fixed from step {starts[row]}, can have reached it.'
        for row, step, variable in np.argwhere(is_unreached & differs)[:FAULTS_SHOWN]
    ]
    fail(faults)

    replayed = _replayed_steps(shard.assign(x=shard["counterfactual"]), mechanism, sampling)
    values = shard["counterfactual_value"].values[:, None, None]
    expected = np.where(is_intervened, values, replayed)
    return _replay_error(shard, "counterfactual", expected, mechanism.scale)


def _replay_measured(shard: xr.Dataset, mechanism: Mechanism, sampling: Sampling) -> float:
    """Check `measured`, and return its largest error.

    Its values must follow from `x` and the seed, and its gaps from the model and the seed.
    """
    assert sampling.measured
    samples = shard["sample"].values.tolist()
    expected = mechanism.measure(sampling, samples, shard["x"].values)
    if sampling.measured.gaps:
        stored_gaps = np.isnan(shard["measured"].values) & (shard["role"].values == "observed")
        drawn_gaps = mechanism.gaps(sampling, samples, shard.sizes["time"])
        if drawn_gaps is not None:
            faults = [
                f"Sample {samples[row]}: the gaps in measured are not those that the model draws."
                for row in np.flatnonzero((stored_gaps != drawn_gaps).any(axis=(1, 2)))
            ]
            fail(faults)
        shard = shard.assign(measured=shard["measured"].where(~stored_gaps, expected))
    return _replay_error(shard, "measured", expected, mechanism.scale)


def _replay_equations(
    data: xr.Dataset, series: Values, equations: Equations, sampling: Sampling
) -> float:
    """Return the largest error in `series`, which includes the hidden variables."""
    samples = data["sample"].values.tolist()
    hidden = series.shape[2] - data.sizes["variable"]
    names = equations.variables + [f"hidden {number}" for number in range(hidden)]
    stored = xr.Dataset(
        {"x": (data["x"].dims, series[:, equations.lags :])},
        coords={"sample": samples, "variable": names},
    )
    replayed = equations.replay(sampling, samples, data["redrawn"].values, series)
    return _replay_error(stored, "x", replayed, equations.scale, EQUATION_TOLERANCE)


def _replay_error(
    shard: xr.Dataset,
    array: str,
    replayed: Values,
    scale: Floats,
    tolerance: float = REPLAY_TOLERANCE,
) -> float:
    """Return the largest error of an array (sample, time, variable), or fail at its first one.

    The error is max(|replayed - stored| - u, 0) / scale, where u is the spacing of float32 at the
    value. Hardware may round the last bit either way, and that bit can exceed the tolerance.
    """
    stored = shard[array].values
    difference = np.abs(replayed.astype(np.float64) - stored)
    error = np.maximum(difference - np.spacing(np.abs(replayed)), 0) / scale
    is_wrong = ~(error <= tolerance)  # NaN is wrong too.
    step = int(is_wrong.any(axis=(0, 2)).argmax())
    samples = shard["sample"].values
    names = shard["variable"].values
    holder = "the store" if array == "x" else array
    faults = [
        f'Sample {samples[row]}, step {step}, "{names[variable]}": {holder} holds '
        f"{stored[row, step, variable]:.7g}, but replay gives {replayed[row, step, variable]:.7g}."
        for row, variable in np.argwhere(is_wrong[:, step])
    ]
    fail(faults)
    return float(error.max())
