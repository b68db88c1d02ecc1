"""Replay is the half of the certificate which shows that a task's function made its data.

Each function returns its largest error, or fails at the first that is too large. `data` is one task
of a store, and a `shard` is some of its samples.
"""

import numpy as np
import scipy
import xarray as xr

from causalmint.io.stores import by_shard
from causalmint.progress import track
from causalmint.schema.stores import Sampling
from causalmint.tasks.base import (
    FAULTS_SHOWN,
    fail,
)
from causalmint.tasks.graph.hidden_paths import Edges
from causalmint.tasks.graph.mechanisms import (
    Equations,
    Floats,
    Mechanism,
    Regime,
    Steps,
    Values,
    evaluate,
    names_with_hidden,
)

REPLAY_TOLERANCE = 1e-4
"""A replayed value of a series may be off by this much of its variable's scale."""
EQUATION_TOLERANCE = 1e-6
"""Equations are stepped in float64, so hardware matters far less than for a network."""
REPLAYED_AT_ONCE = 128
"""With fewer samples than this, several of their steps are replayed in one batch."""


def replay_series(data: xr.Dataset, regimes: list[Regime], sampling: Sampling) -> float:
    """Return the largest error in `x`, any hidden variables, counterfactuals and measurements."""
    mechanism = regimes[0].mechanism
    delays = _shortest_delays(data["lagged_graph"].values) if sampling.twins else None
    errors = []
    for shard in track(list(by_shard(data)), "replaying, shards"):
        steps = Steps.of(shard, mechanism, sampling)
        stored = _as_series(steps.windows[:, :, -1], shard, mechanism)
        errors.append(_replay_error(stored, "x", _replayed(steps, regimes), mechanism.scale))
        if delays is not None:
            errors.append(_replay_counterfactuals(shard, regimes, sampling, delays))
        if sampling.measured:
            errors.append(_replay_measured(shard, mechanism, sampling))
    return max(errors)


def _as_series(
    values: Values, data: xr.Dataset, mechanism: Mechanism | Equations, array: str = "x"
) -> xr.Dataset:
    """Label `values` (sample, time, variable), which include the hidden variables."""
    labels = {"sample": data["sample"].values, "variable": names_with_hidden(mechanism)}
    return xr.Dataset({array: (("sample", "time", "variable"), values)}, labels)


def _replayed(steps: Steps, regimes: list[Regime]) -> Values:
    """Compute each step (sample, time, variable) from the stored ones before it."""
    samples, length, *window = steps.windows.shape
    at_once = max(REPLAYED_AT_ONCE // samples, 1)
    parts = []
    for mechanism, times in regimes:
        first, stop, _ = times.indices(length)
        for start in range(first, stop, at_once):
            part = steps.during(slice(start, min(start + at_once, stop)))
            values = evaluate(
                mechanism, part.windows.reshape(-1, *window), np.concatenate(part.noise)
            )
            parts.append(values.reshape(samples, -1, values.shape[1]))
    return np.concatenate(parts, axis=1)


def _shortest_delays(lagged_graph: Edges) -> Floats:
    """Return the fewest steps (cause, effect) along any path, or infinity where there is none."""
    shortest_lags = np.where(lagged_graph.any(axis=0), lagged_graph.argmax(axis=0), np.inf)
    graph = scipy.sparse.csgraph.csgraph_from_dense(shortest_lags, null_value=np.inf)
    return np.asarray(scipy.sparse.csgraph.shortest_path(graph))


def _replay_counterfactuals(
    shard: xr.Dataset, regimes: list[Regime], sampling: Sampling, delays: Floats
) -> float:
    """Check each sample's counterfactual under do(target = value), and return the largest error.

    Each variable must equal its original exactly until the intervention can reach it. Every step
    must replay with the original's noise, except that the target keeps its value from the start
    of the intervention on. Any hidden variables must replay as the original's.
    """
    mechanism = regimes[0].mechanism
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
    differs = shard["counterfactual"].values != shard["x"].values
    faults = [
        f'Sample {samples[row]}, step {step}, "{names[variable]}": the twin differs from its '
        f'original before "{targets[row]}", fixed from step {starts[row]}, can have reached it.'
        for row, step, variable in np.argwhere(is_unreached & differs)[:FAULTS_SHOWN]
    ]
    fail(faults)

    steps = Steps.of(shard.assign(x=shard["counterfactual"]), mechanism, sampling)
    values = shard["counterfactual_value"].values[:, None, None]
    is_target = target_positions[..., None] == np.arange(len(mechanism.scale))
    expected = np.where((elapsed >= 0) & is_target, values, _replayed(steps, regimes))
    stored = _as_series(steps.windows[:, :, -1], shard, mechanism, "counterfactual")
    return _replay_error(stored, "counterfactual", expected, mechanism.scale)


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
    return _replay_error(shard, "measured", expected, mechanism.scale[: len(mechanism.variables)])


def replay_equations(
    data: xr.Dataset, series: Values, equations: Equations, sampling: Sampling
) -> float:
    """Return the largest error in `series`, which includes the hidden variables."""
    samples = data["sample"].values.tolist()
    stored = _as_series(series[:, equations.lags :], data, equations)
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
