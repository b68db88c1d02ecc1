"""The family `formulas`: a user's own differential equations, at each level of noise.

Nothing is known of such a system beforehand, so a long run has to show that it has an attractor,
how fast it moves there, and that each edge of its formulas has an effect. That run has no noise but
the system's own diffusion, with which the stationary distribution takes the attractor's place.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.formulas import compile_equations
from causalmint.generators.dynamics.kernels import advance, right_sides
from causalmint.generators.dynamics.params import Formulas, Setting
from causalmint.generators.dynamics.runs import (
    PILOT_STEPS,
    STEPS_EXPLORED,
    STEPS_PER_PERIOD,
    Attractor,
    Flow,
    run,
)
from causalmint.generators.dynamics.system import (
    SUBSTEPS,
    Floats,
    System,
    Task,
    Tasks,
    dependence,
)
from causalmint.progress import say

FIRST_INTERVAL = 1e-4
MOST_INTERVALS_TRIED = 12
SETTLING = 10
"""A variable has settled if its standard deviation falls by this factor between halves of a run."""
RESOLUTION = 1e-5
"""So has one whose standard deviation is under this share of its mean, which float32 blurs."""
MOST_DRIFT = 3
"""The means of the halves may differ by this many standard deviations."""
ROUNDING = 1e-9
"""A change under this share of a derivative's largest value is put down to rounding."""
STEP_TOLERANCE = 1e-4
"""Nine in ten fixed steps must be this near the adaptive method's, in standard deviations."""
MOST_DOUBLINGS = 8
LONGEST_SUBSTEP = 0.05
"""With diffusion, a fixed step may last this share of the fastest variable's time scale."""
STRETCHES = 50
LEAST_MIXING = 0.2
"""With diffusion, this share of a variance must lie within stretches. A random walk has 1/50."""


def formula_tasks(params: Formulas) -> Tasks:
    """Return a task for each level of noise. They share a group, so their samples are split."""
    rng = np.random.default_rng(params.seed)
    tasks = []
    for attractor in formula_attractors(params, rng):
        if attractor.failure:
            key = "diffusion" if attractor.flow.diffusion else "noise"
            raise CausalmintError(f"model.{key}: {attractor.failure}. Lower that level.")
        settings: dict[str, Setting] = {"system": params.name, "noise": attractor.noise}
        tasks.append(Task(attractor.system(rng), settings, group=0))
    nodes = {name: name for name in params.observed}
    return Tasks(nodes, tasks, formulas={params.name: params.as_text()})


def formula_attractors(params: Formulas, rng: np.random.Generator) -> list[Attractor]:
    """Explore and check the system, and return it with its pilot runs at each level of noise."""
    names = params.variables
    drawn = dict(zip(names, rng.uniform(0.1, 1, len(names)).tolist(), strict=True))
    flow = Flow(
        name=params.name,
        derivatives=partial(compile_equations, params),
        initial=list((drawn | params.initial).values()),
        interval=FIRST_INTERVAL,
        period=FIRST_INTERVAL * STEPS_PER_PERIOD,
        angles=[names.index(name) for name in params.angles],
        text=params.as_text(),
        diffusion=params.diffusions if any(params.diffusions) else None,
    )
    _check_initial_state(flow, names)
    flow = _sampled_every(flow, params.interval or _choose_interval(flow, names))
    states = _explore(flow, names)
    _check_attractor(states, names)
    if flow.diffusion:
        flow = replace(flow, substeps=_choose_substeps(flow, states))
        states = _explore(flow, names)
        _check_mixing(states, names)
    _check_edges(flow, states, names)
    if params.interval is None:
        say(f"The time between steps is {flow.interval:g}. Set model.interval for another.")
    if any(params.noise):
        flow = replace(flow, substeps=_choose_substeps(flow, states))
    return [Attractor(flow, states, noise).with_pilots(params.seed) for noise in params.noise]


def _sampled_every(flow: Flow, interval: float) -> Flow:
    return replace(flow, interval=interval, period=interval * STEPS_PER_PERIOD)


def _derivatives_at(system: System, states: Floats) -> Floats:
    """Evaluate the equations at `states` (probe, variable), with the same axes."""
    return right_sides(system, np.stack([states, states], axis=1))


def _check_initial_state(flow: Flow, names: list[str]) -> None:
    (derivatives,) = _derivatives_at(flow.without_noise(), np.array([flow.initial]))
    for name, derivative in zip(names, derivatives, strict=True):
        if not math.isfinite(derivative):
            raise CausalmintError(
                f"model.equations.{name}: it is {derivative} at the initial state "
                f"({_describe(flow.initial, names)}). Choose another with model.initial."
            )


def _explore(flow: Flow, names: list[str]) -> Floats:
    """Return a long run (step, variable), or say where the system was before it diverged."""
    states = flow.explore()
    if states is not None:
        return states
    (series,), _ = run(flow.with_diffusion(), np.zeros(1, np.uint64), [0], 0, STEPS_EXPLORED)
    finite = series[np.isfinite(series).all(axis=1)]
    last_state = finite[-1].tolist() if len(finite) else flow.initial
    condition = "with its diffusion" if flow.diffusion else "without any noise"
    raise CausalmintError(
        f"model.equations: the system diverges {condition}, after a time of "
        f"{len(finite) * flow.interval:.3g} and from {_describe(last_state, names)}.\n"
        "It grows without bound, leaves the domain of a function, or is too stiff for "
        "model.interval. Check the signs, the parameters and model.initial."
    )


def _describe(state: list[float], names: list[str]) -> str:
    return ", ".join(f"{name} = {value:.3g}" for name, value in zip(names, state, strict=True))


def _choose_interval(flow: Flow, names: list[str]) -> float:
    """Find an interval at which the fastest variable has about 100 steps in a period.

    A sine's phase advances in one step by about rms(x[t] - x[t-1]) / std(x), which serves as a
    measure of speed for any smooth series. With diffusion, only the drift's part of that change
    counts. A system without an attractor has no such interval. The last one tried is returned
    then, and a run with it shows the cause.
    """
    for _ in range(MOST_INTERVALS_TRIED):
        states = _explore(flow, names)
        phase_step = _drift_step(flow, states) if flow.diffusion else _phase_step(flow, states)
        if not phase_step:
            break
        factor = 2 * math.pi / STEPS_PER_PERIOD / phase_step
        # A short run shows little, so the interval grows with care.
        flow = _sampled_every(flow, float(f"{flow.interval * min(factor, 10):.2g}"))
        if 0.8 < factor < 1.25:
            break
    return flow.interval


def _phase_step(flow: Flow, states: Floats) -> float:
    """Return the largest rms(x[t] - x[t-1]) / std(x) late in a run, or 0 if all has settled."""
    states = states.copy()
    states[:, flow.angles] = np.sin(states[:, flow.angles])
    _, late = np.array_split(states, 2)
    late = late[:, ~_has_settled(states)]
    change = np.sqrt(np.square(np.diff(late, axis=0)).mean(axis=0))
    return float((change / late.std(axis=0)).max(initial=0))


def _drift_step(flow: Flow, states: Floats) -> float:
    """Return the largest interval * rms(f(x)) / std(x) late in a run, or 0 if nothing moves.

    For dx = -k x dt + g dW it is interval * k, whatever g is.
    """
    _, late = np.array_split(states, 2)
    drift = np.sqrt(np.square(_derivatives_at(flow.without_noise(), late)).mean(axis=0))
    deviation = late.std(axis=0)
    moves = deviation > 0
    return flow.interval * float((drift[moves] / deviation[moves]).max(initial=0))


def _has_settled(states: Floats) -> NDArray[np.bool_]:
    """Say of each variable whether it has come to rest in the second half of a run.

    One that creeps on steadily after a quick transient has not, as in a relaxation oscillator.
    """
    early, late = np.array_split(states, 2)
    third_quarter, last_quarter = np.array_split(late, 2)
    is_quieter = late.std(axis=0) <= early.std(axis=0) / SETTLING
    is_slowing = last_quarter.std(axis=0) <= third_quarter.std(axis=0) / 2
    is_constant = last_quarter.std(axis=0) <= RESOLUTION * np.abs(last_quarter.mean(axis=0))
    return np.asarray(is_constant | (is_quieter & is_slowing))


def _check_attractor(states: Floats, names: list[str]) -> None:
    """Refuse a run (step, variable) in which a variable comes to rest, or drifts."""
    settled = _has_settled(states)
    if settled.all():
        raise CausalmintError(
            "model.equations: the system settles to a fixed point, near "
            f"{_describe(states[-1].tolist(), names)}.\nIf noise should drive it, set or raise "
            "model.diffusion, such as to 0.5, and leave out model.noise, which is relative to the "
            "motion without noise. If it should oscillate or be chaotic, change the parameters or "
            "model.initial, or raise model.interval if the system is slow."
        )
    early, late = np.array_split(states, 2)
    shift = np.abs(late.mean(axis=0) - early.mean(axis=0))
    drifts = shift > MOST_DRIFT * np.minimum(early.std(axis=0), late.std(axis=0))
    grows = late.std(axis=0) > SETTLING * early.std(axis=0)
    for variable, name in enumerate(names):
        if settled[variable]:
            raise CausalmintError(
                f"model.equations.{name}: {name} settles near {states[-1, variable]:.3g}, so the "
                "data cannot show its edges. Drive it with model.diffusion, make it a parameter, "
                "or change model.initial. If it only rests between bursts, raise model.interval."
            )
        if drifts[variable] or grows[variable]:
            raise CausalmintError(
                f"model.equations.{name}: {name} still drifts or grows after {STEPS_EXPLORED:,} "
                "steps. If it is a phase, list it under model.angles. If it is a random walk, add "
                "a term that pulls it back. If the system is slow, raise model.interval, or start "
                "nearer its attractor with model.initial."
            )


def _check_mixing(states: Floats, names: list[str]) -> None:
    """Refuse a run with diffusion that wanders too slowly to show a stationary distribution."""
    within = np.mean([each.var(axis=0) for each in np.array_split(states, STRETCHES)], axis=0)
    for name, share in zip(names, within / states.var(axis=0), strict=True):
        if share < LEAST_MIXING:
            raise CausalmintError(
                f"model.equations.{name}: {name} reaches no stationary distribution in "
                f"{STEPS_EXPLORED:,} steps. If it is a random walk, add a term that pulls it back. "
                "If it is slow, or seldom changes wells, raise model.interval or model.diffusion."
            )


def _check_edges(flow: Flow, states: Floats, names: list[str]) -> None:
    """Refuse formulas whose graph would mislead, judged on the attractor `states`.

    Compiling cancels terms by algebra alone. After sin(y)^2 + cos(y)^2, rounding would still move
    the derivative with y, and the certificate would take that for an edge.
    """
    system = flow.without_noise()
    _, graph = dependence(system, 1)  # A flow has no edge at lag 0.
    baseline = _derivatives_at(system, states)
    rounding = ROUNDING * np.abs(baseline).max(axis=0)
    shuffled = np.random.default_rng(0).permutation(states)

    def change_with(cause: int, values: Floats) -> Floats:
        changed = states.copy()
        changed[:, cause] = values
        return np.asarray(np.abs(_derivatives_at(system, changed) - baseline).max(axis=0))

    for cause, name in enumerate(names):
        change = change_with(cause, shuffled[:, cause])
        wrapping = change_with(cause, states[:, cause] + flow.wraps_at(cause))
        for effect in np.flatnonzero(graph[cause]):
            key = f"model.equations.{names[effect]}"
            if not math.isfinite(change[effect]):
                raise CausalmintError(
                    f"{key}: it is not finite when {name} takes its value from another step, which "
                    "is how an edge's strength is measured. Guard the argument with abs or relu."
                )
            if change[effect] <= rounding[effect]:
                raise CausalmintError(
                    f"{key}: {name} is in the formula, but has no effect on it beyond rounding, so "
                    "the graph would have a false edge. Remove the terms that cancel or vanish."
                )
            if not wrapping[effect] <= rounding[effect]:
                raise CausalmintError(
                    f"{key}: it changes when the angle {name} gains 2 pi, so {name} cannot wrap. "
                    f"Give each frequency its own angle, and write sin({name}) or cos({name})."
                )


def _choose_substeps(flow: Flow, states: Floats) -> int:
    """Find how many fixed steps, as runs with noise take them, follow the adaptive method.

    Both step without noise from `states`. That cannot show the bias of a stationary variance, which
    is about (k h)^2 / 3 for a rate k and a step h, so with diffusion the step is also kept short.
    """
    system = flow.without_noise()
    keys = np.zeros(1, np.uint64)
    origins = states[None, :PILOT_STEPS].astype(np.float32)
    exact = origins.copy()
    advance(system, origins, exact, keys, 1, 0)
    fewest = _drift_step(flow, states) / LONGEST_SUBSTEP if flow.diffusion else 0
    for doublings in range(MOST_DOUBLINGS + 1):
        substeps = SUBSTEPS * 2**doublings
        fixed = system._replace(substeps=np.array([substeps], dtype=np.uint32))
        found = origins.copy()
        survived = advance(fixed, origins, found, keys, 1, 0).all()
        error = (np.abs(found - exact) / states.std(axis=0)).max(axis=-1)
        if survived and substeps >= fewest and np.quantile(error, 0.9) <= STEP_TOLERANCE:
            return int(substeps)
    raise CausalmintError(
        f"model.interval: with noise, {substeps:,} steps of the integrator in each interval of "
        f"{flow.interval:g} are not accurate enough. Lower it."
    )
