"""The equations of one network of the family `coupled`.

They are written node by node, upstream ones first, while a pilot run shows the values of each
parent. Biases and gains are set from those values, so that every edge has an effect and no child
diverges.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from causalmint.generators.dynamics.kernels import Keys, advance
from causalmint.generators.dynamics.networks import Edge, Network
from causalmint.generators.dynamics.params import (
    BURN_IN,
    NODE_VARIABLES,
    Coupled,
)
from causalmint.generators.dynamics.runs import (
    PILOT_STEPS,
    STEPS_PER_PERIOD,
    Attractor,
    run,
)
from causalmint.generators.dynamics.system import (
    STARTS,
    Block,
    Floats,
    Read,
    Sum,
    System,
    Term,
    Variable,
    pack,
)

ACTIVATIONS = ("identity", "sin", "sigmoid", "tanh", "relu")
BOUNDED_DEVIATION = {"sin": 0.7, "sigmoid": 0.5, "tanh": 1.0}
"""This is about the largest standard deviation that each bounded activation can have."""

FEEDBACK_PASSES = 3
NETWORK_PILOT_RUNS = 4
MOST_GROWTH = 3.0  # A loop's steps may grow by this factor between the halves of a pilot run.
MOST_PHASE = 20.0  # The fastest periodic driver turns by this many radians in a pilot run.
PHASE_JITTER = 10.0  # With this, a sample can start at any phase.

# These are in standard deviations.
RAMP_JITTER = 0.4  # Each sample of a ramp must still pass the bend of a child's activation.
UNBOUNDED = 1e6  # A ramp and its descendants go on for as long as a sample does.
LINEAR_RANGE = 3.0  # A ramp's force counts in full up to this far from its mean.
SATURATION = 0.5  # Beyond that, it grows by at most this much.
MOST_DRIFT = 1.0  # A forced child's mean may move by this much in the length of a pilot run.


class DivergedError(Exception):
    """An attempt at a network's equations diverged, or left a variable constant."""


class PilotRun:
    """This holds a few runs of a network, which are filled in as its equations are written."""

    def __init__(self, count: int, lags: int, standardised: bool, rng: np.random.Generator) -> None:
        self.variables = [Variable()] * count
        self.lags = lags
        self.standardised = standardised
        self.series = np.zeros((NETWORK_PILOT_RUNS, BURN_IN + PILOT_STEPS, count), np.float32)
        self.keys = rng.integers(2**64, size=NETWORK_PILOT_RUNS, dtype=np.uint64)

    def fill_in(self, blocks: Sequence[Block]) -> bool:
        """Compute the blocks' variables from the others, and say whether no run diverged."""
        system = pack(blocks, self.variables, self.lags)
        return bool(advance(system, self.series, self.series, self.keys, self.lags, 0).all())

    def measure(self, places: range, has_starts: bool) -> None:
        """Take these variables' moments from the runs, and standardise them if that is asked."""
        for place in places:
            old = self.variables[place]
            stored = self.series[..., place]
            states = stored * old.scale + old.mean if old.standardised else stored
            mean = float(states[:, BURN_IN:].mean())
            scale = float(states[:, BURN_IN:].std())
            if not scale > 1e-4 * abs(mean):
                raise DivergedError
            starts = old.starts if has_starts else np.full(STARTS, mean)
            self.variables[place] = replace(
                old, mean=mean, scale=scale, starts=starts, standardised=self.standardised
            )
            self.series[..., place] = (states - mean) / scale if self.standardised else states

    def take_starts(self, places: range) -> None:
        """Have samples start these variables from states that they took in the runs.

        Forcing can move a system far from its own attractor, or bring it almost to rest. A start
        on that attractor would then be so far away that it counts as diverged at once.
        """
        last_step = BURN_IN + PILOT_STEPS - 1
        steps = np.linspace(BURN_IN, last_step, STARTS // NETWORK_PILOT_RUNS).astype(int)
        for place in places:
            old = self.variables[place]
            stored = self.series[:, steps, place].ravel().astype(np.float64)
            states = stored * old.scale + old.mean if old.standardised else stored
            self.variables[place] = replace(old, starts=states)

    def is_steady(self, places: list[int]) -> bool:
        """Say whether the steps keep their size. A loop can grow too slowly to diverge here."""
        changes = np.abs(np.diff(self.series[:, BURN_IN:, places], axis=1))
        early, late = (half.mean(axis=(0, 1)) for half in np.array_split(changes, 2, axis=1))
        return bool((late < MOST_GROWTH * early).all())


@dataclass(frozen=True)
class Message:
    """An edge carries activation(x W + b), where x is the sender's variables."""

    edge: Edge
    weights: Floats
    """The matrix W, as (cause, effect)."""
    bias_draws: Floats
    """A standard normal draw for each effect, which decides b."""


class Wiring:
    """This is one attempt at the equations of one network.

    `driver_types` says whether each driver is chaotic, periodic or linear. Chaotic nodes take the
    systems of `pool` in a random order.
    """

    def __init__(
        self,
        network: Network,
        driver_types: dict[int, str],
        pool: Sequence[Attractor],
        params: Coupled,
        standardised: bool,
        rng: np.random.Generator,
    ) -> None:
        self.network = network
        self.driver_types = driver_types
        self.params = params
        self.rng = rng
        self.is_forced = params.coupling == "forced"
        # The hidden phases of periodic drivers follow the variables of all nodes.
        self.next_phase = NODE_VARIABLES * len(network.places)
        phases = NODE_VARIABLES * list(driver_types.values()).count("periodic")
        lags = max(1, *map(self._lag_of, network.edges))
        self.pilot = PilotRun(self.next_phase + phases, lags, standardised, rng)
        self.pool_size = len(pool)
        self.attractors = cycle([pool[i] for i in rng.permutation(len(pool))])
        self.names: dict[int, str] = {}
        self.unforced: dict[int, Block] = {}
        """The equations of each chaotic node, before any forcing."""

    def wire(self, activations: bool, feedback: float) -> System:
        """Write all equations. `feedback` scales the edges that can close a loop.

        Raises:
            DivergedError: If this attempt cannot work.
        """
        drivers = []
        for node, driver_type in self.driver_types.items():
            if driver_type == "chaotic":
                drivers.append(self._chaotic_node(node))
            else:
                drivers += self._regular_driver(node)
        messages = [self._draw_message(edge, feedback) for edge in self.network.edges]
        choices = ACTIVATIONS if activations else ("identity",)
        functions = {child: str(self.rng.choice(choices)) for child in self.network.children}

        # An edge that goes back needs its sender's pilot run, and changes it in turn.
        forward = [message for message in messages if not message.edge.goes_back]
        has_loops = len(forward) < len(messages)
        passes = [forward]
        if has_loops:
            passes += [messages] * FEEDBACK_PASSES
        for sent in passes:
            children = [self._add_child(child, sent, functions[child]) for child in functions]

        places = [place for block in children for place in block.equations]
        if has_loops and not (self.pilot.fill_in(children) and self.pilot.is_steady(places)):
            raise DivergedError
        system = pack(drivers + children, self.pilot.variables, self.pilot.lags)
        if self.is_forced and not survives(system, places, self.pilot.keys):
            raise DivergedError
        return system

    def _lag_of(self, edge: Edge) -> int:
        return edge.delay + 1 if self.is_forced else edge.delay

    def _chaotic_node(self, node: int) -> Block:
        """Make a node the next system of the pool, and copy some of that system's pilot runs."""
        attractor = next(self.attractors)
        places = self.network.variables_of(node)
        runs = self.rng.permutation(len(attractor.pilots))[:NETWORK_PILOT_RUNS]
        self.pilot.variables[places.start : places.stop] = attractor.variables(self.rng)
        self.pilot.series[..., places] = attractor.pilots[runs]
        self.pilot.measure(places, has_starts=True)
        self.names[node] = attractor.flow.name
        self.unforced[node] = attractor.block(places)
        return self.unforced[node]

    def _regular_driver(self, node: int) -> list[Block]:
        """Make a node three linear ramps, or three sines of hidden phases."""
        places = self.network.variables_of(node)
        self.names[node] = self.driver_types[node]
        amplitudes, speeds = self.rng.uniform(0.2, 1, (2, NODE_VARIABLES))
        amplitudes *= self.rng.choice([-1, 1], NODE_VARIABLES)
        if self.driver_types[node] == "linear":
            blocks = [self._ramps(places, speeds * amplitudes / PILOT_STEPS, are_phases=False)]
        else:
            phases = range(self.next_phase, self.next_phase + NODE_VARIABLES)
            self.next_phase = phases.stop
            waves = {}
            for place, phase, amplitude in zip(places, phases, amplitudes, strict=True):
                sine = Sum([Term(1.0, Read(phase, 0))], "sin")
                waves[place] = Sum([Term(amplitude, sine)])
            ramps = self._ramps(phases, speeds * MOST_PHASE / PILOT_STEPS, are_phases=True)
            blocks = [ramps, Block(waves)]
        self.pilot.fill_in(blocks)
        self.pilot.measure(places, has_starts=True)
        return blocks

    def _ramps(self, places: range, slopes: Floats, are_phases: bool) -> Block:
        """Return variables that rise by `slopes` in each step, from each sample's own start."""
        equations = {}
        for place, slope in zip(places, slopes.tolist(), strict=True):
            equations[place] = Sum([Term(slope)])
            start = self.rng.uniform(-1, 1)
            if are_phases:
                start *= math.pi
                variable = Variable(period=2 * math.pi, jitter=PHASE_JITTER)
                deviation = PHASE_JITTER
            else:
                variable = Variable(jitter=RAMP_JITTER)
                deviation = abs(RAMP_JITTER * slope * PILOT_STEPS / math.sqrt(12))
            self.pilot.variables[place] = replace(
                variable, starts=np.full(STARTS, start), reach=UNBOUNDED, drift=slope
            )
            intercepts = self.rng.normal(start, deviation, (NETWORK_PILOT_RUNS, 1))
            self.pilot.series[:, : self.pilot.lags, place] = intercepts
        return Block(equations, interval=1.0, substeps=1)

    def _draw_message(self, edge: Edge, feedback: float) -> Message:
        """Draw an edge's weights, with dropout.

        Every variable of the receiver keeps a cause. The first variable of a hidden node keeps an
        effect in each child, and so is a common cause.
        """
        size = NODE_VARIABLES
        kept = self.rng.random((size, size)) >= self.params.dropout
        spare_causes = self.rng.integers(size, size=size)
        kept[spare_causes, range(size)] |= ~kept.any(axis=0)
        spare_effect = self.rng.integers(size)
        if edge.sender == self.network.hidden and not kept[0].any():
            kept[0, spare_effect] = True
        weights = self.rng.normal(size=kept.shape) * kept
        if edge.goes_back:
            weights *= feedback
        return Message(edge, weights, self.rng.normal(size=size))

    def _add_child(self, child: int, messages: list[Message], function: str) -> Block:
        """Write a child's equations, and fill in its pilot run.

        A forced child tries the systems of the pool until one does not diverge under its parents.
        """
        incoming = [message for message in messages if message.edge.receiver == child]
        places = self.network.variables_of(child)
        needs_a_system = self.is_forced and child not in self.unforced
        for _ in range(self.pool_size if needs_a_system else 1):
            if needs_a_system:
                self._chaotic_node(child)
            block = self._child_equations(child, incoming, function)
            if self.pilot.fill_in([block]):
                self.pilot.measure(places, has_starts=False)
                if self.is_forced:
                    self.pilot.take_starts(places)
                return block
        raise DivergedError

    def _child_equations(self, child: int, messages: list[Message], function: str) -> Block:
        """Return the sum of the messages, as the child's value or added to its own derivatives."""
        unforced = self.unforced.get(child)
        equations = {}
        for effect, place in enumerate(self.network.variables_of(child)):
            terms = [self._received(message, effect, function) for message in messages]
            if unforced:
                terms = [*unforced.equations[place].terms, *terms]
            else:
                self.pilot.variables[place] = replace(self.pilot.variables[place], reach=UNBOUNDED)
            equations[place] = Sum(terms)
        return replace(unforced, equations=equations) if unforced else Block(equations)

    def _received(self, message: Message, effect: int, function: str) -> Term:
        """Return the term that a message adds to one of its receiver's three variables."""
        sender, receiver, _ = message.edge
        causes = self.network.variables_of(sender)
        parent_values = self.pilot.series[:, BURN_IN::10, causes].reshape(-1, NODE_VARIABLES)
        arguments = (parent_values @ message.weights)[:, effect]

        bias = message.bias_draws[effect]
        if self.is_forced or function != "identity":
            # The bend lies among the parent's values. Elsewhere, it could silence the edge.
            quantile = 0.5 + 0.2 * math.tanh(bias)
            bias = -np.sort(arguments)[int(len(arguments) * quantile)]
        reads = [Read(cause, self._lag_of(message.edge)) for cause in causes]
        received = Sum([*map(Term, message.weights[:, effect], reads), Term(bias)], function)
        if not self.is_forced:
            return Term(1.0, received)

        if self.driver_types.get(sender) == "linear":
            received = _from_ramps(received, arguments.mean() + bias, arguments.std())
        size = min(arguments.std(), BOUNDED_DEVIATION.get(function, math.inf))
        period = self.unforced[receiver].interval * STEPS_PER_PERIOD
        place = self.network.variables_of(receiver)[effect]
        gain = self.params.forcing * self.pilot.variables[place].scale / period / size
        return Term(gain, received)


def _from_ramps(message: Sum, mean: float, deviation: float) -> Sum:
    """Return a message from ramps as a forced child gets it: whole at first, and then saturating.

    No chaotic system bears a force that grows without end, and `fit` does not know how long a
    sample will be. A bounded activation is no help: its bound can be a hundred standard deviations
    of a slow ramp, and a sine never settles. So there the argument saturates. A ReLU saturates
    afterwards, so that a ramp can still leave its flat part.
    """
    if message.function not in BOUNDED_DEVIATION:
        return _saturating(message, mean, deviation)
    argument = _saturating(Sum(message.terms), mean, deviation)
    return Sum([Term(1.0, argument)], message.function)


def _saturating(message: Sum, mean: float, deviation: float) -> Sum:
    """Return a message that is whole near its mean, and saturates further away.

    An excess e over the linear range counts as w e / (w + e), which stays below the width w. That
    still rises with the message, so every edge remains.
    """
    width = SATURATION * deviation
    terms = [Term(1.0, message)]
    for side in (1.0, -1.0):
        excess = Sum([Term(side, message), Term(-side * mean - LINEAR_RANGE * deviation)], "relu")
        inverse = Sum([Term(1.0, excess), Term(width)], "inverse")
        terms += [Term(-side, excess), Term(side * width, excess, inverse)]
    return Sum(terms)


def survives(system: System, children: list[int], keys: Keys) -> bool:
    """Say whether a finished system can run for long, from starts such as its samples will have.

    It must not diverge, and the variables `children` must not drift, as those of some systems do
    for ever under a steady push. The pilot run cannot tell: it is short, and is made node by node,
    before the starts and the scales are final.
    """
    stretch = 2 * PILOT_STEPS
    burn_in = BURN_IN
    length = stretch
    has_ramps = system.drift[system.period == 0].any()
    if has_ramps:
        # These runs begin and end with a stretch in which the force is saturated.
        keys = keys[:2]
        burn_in += stretch + PILOT_STEPS // 2
        length += stretch
    starts = range(0, STARTS, STARTS // len(keys))
    series, survived = run(system, keys, starts, burn_in, length)
    if not survived.all():
        return False
    scaled = series[:, BURN_IN:, children] / system.scale[children]
    for steps in (scaled[:, :stretch], scaled[:, -stretch:]):
        early, late = (half.mean(axis=(0, 1)) for half in np.split(steps, 2, axis=1))
        if (np.abs(late - early) > MOST_DRIFT).any():
            return False
    return True
