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
from typing import Any, NamedTuple

import numpy as np
import scipy
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io.stores import by_shard
from causalmint.progress import track
from causalmint.schema.stores import COUNTERFACTUAL_ARRAYS, REGIME_ARRAYS, Sampling
from causalmint.tasks.base import (
    Mechanisms,
    check_arrays,
    check_labels,
    fail,
    sampling_of,
)
from causalmint.tasks.graph.documents import Certificate, Edge
from causalmint.tasks.graph.hidden_paths import Edges, latent_projection, through_hidden
from causalmint.tasks.graph.mechanisms import (
    EQUATION_PROBES,
    PROBES,
    UNFIT_HIDDEN,
    EquationProbes,
    Equations,
    Floats,
    Mechanism,
    Probes,
    Regime,
    Values,
    hidden_count,
    names_with_hidden,
    regimes_of,
)
from causalmint.tasks.graph.replay import (
    EQUATION_TOLERANCE,
    REPLAY_TOLERANCE,
    replay_equations,
    replay_series,
)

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
    uncorrelated, and any counterfactuals and measurements. Each regime is probed and replayed at
    the steps that the store gives it. The graphs must be the latent projection of those that are
    measured with any hidden variables.

    Raises:
        CausalmintError: At the first check that fails.
    """
    _check_axes(data, mechanism, sampling)
    _check_regimes(data, mechanism)
    _check_finite(data)
    regimes = regimes_of(data, mechanism)
    findings = []
    for number, regime in enumerate(regimes):
        claimed = data["lagged_graph"]
        if len(regimes) > 1:
            claimed = data["regime_lagged_graph"][number]
        findings.append(_probe(data, regime, sampling, claimed.values))
    effects = np.max([each.effects for each in findings], axis=0)
    if len(regimes) > 1:
        _check_regime_graphs(data, findings)
    _check_graph(data, "lagged_graph", effects)
    _check_graph(data, "graph", effects)
    confounded = np.any([each.confounded for each in findings], axis=0)
    confounder = "noise or hidden driver" if hidden_count(mechanism) else "noise"
    _check_confounding(data, confounded, confounder)
    _check_noise(mechanism, sampling)
    replay_error = replay_series(data, regimes, sampling)
    _check_strength(data, np.max([each.strength for each in findings], axis=0))
    return Certificate(
        probes=min(each.probes for each in findings),
        edges=sum(int((each.effects != 0).sum()) for each in findings),
        non_edges=sum(int((each.effects == 0).sum()) for each in findings),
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
    replay_error = replay_equations(data, series, equations, sampling)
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
        fail([UNFIT_HIDDEN])
    return np.ascontiguousarray(series, dtype=np.float32)


class _Findings(NamedTuple):
    """This is what the interventions on one regime show, between the store's variables."""

    probes: int
    effects: Floats
    """The size of each effect (lag, cause, effect). It is NaN through hidden variables alone."""
    confounded: Edges
    strength: Values


def _probe(data: xr.Dataset, regime: Regime, sampling: Sampling, claimed: Edges) -> _Findings:
    """Intervene on each variable at each lag, and on each input, in one regime."""
    mechanism, times = regime
    shown = len(mechanism.variables)
    probes = first_probes = Probes.of(data, mechanism, sampling, PROBES, times)
    if shown > MANY_VARIABLES and not hidden_count(mechanism):
        first_probes = Probes.of(data, mechanism, sampling, FEW_PROBES, times)
    effects = _measure_effects(claimed, first_probes, probes)
    is_edge = effects != 0
    _check_acyclic(is_edge[0], names_with_hidden(mechanism))
    confounded = probes.confounded(is_edge.any(axis=0))
    effects = effects[:, :shown, :shown]
    if hidden_count(mechanism):
        is_indirect = latent_projection(is_edge, shown)["lagged_graph"] & (effects == 0)
        effects = np.where(is_indirect, np.nan, effects)
    return _Findings(len(first_probes.windows), effects, confounded, probes.strength())


def _measure_effects(claimed: Edges, first_probes: Probes, all_probes: Probes) -> Floats:
    """Return the size of each effect (lag, cause, effect).

    A claimed edge that the first probes do not show is looked for in all of them.
    """
    effects = []
    for cause in track(range(all_probes.windows.shape[2]), "intervening on each cause"):
        sizes = first_probes.effects_by_lag(cause)
        if first_probes is not all_probes and (claimed[:, cause] & (sizes == 0)).any():
            sizes = np.maximum(sizes, all_probes.effects_by_lag(cause))
        effects.append(sizes)
    return np.stack(effects, axis=1)


def _check_acyclic(same_step: Edges, names: list[str]) -> None:
    """Check that no variable depends on itself within a step, or any values of it would replay."""
    _, component = scipy.sparse.csgraph.connected_components(same_step, connection="strong")
    is_on_cycle = same_step.diagonal() | (np.bincount(component)[component] > 1)
    on_cycles = np.flatnonzero(is_on_cycle)
    fail([f'"{names[variable]}" depends on itself within a step.' for variable in on_cycles])


def _check_regimes(data: xr.Dataset, mechanism: Mechanism) -> None:
    """Check that the store has the mechanism's regimes, each for one stretch and in order."""
    count = len(getattr(mechanism, "regimes", [mechanism]))
    if count == 1:
        fail(
            [
                f"The store holds {name}, but has one regime."
                for name in REGIME_ARRAYS
                if name in data
            ]
        )
        return
    check_arrays(data, REGIME_ARRAYS)
    check_labels(data, {"regime": list(range(count))})
    active = data["active_regime"].values
    if (np.diff(active) < 0).any() or np.unique(active).tolist() != list(range(count)):
        fail([f"active_regime should go through the regimes 0 to {count - 1}, in order."])


def _check_regime_graphs(data: xr.Dataset, findings: list[_Findings]) -> None:
    for number, found in enumerate(findings):
        try:
            for array in ("regime_lagged_graph", "regime_graph"):
                _check_graph(data.isel(regime=number), array, found.effects)
        except CausalmintError as error:
            raise CausalmintError(f"Regime {number}: {error}") from None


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
