"""Tier 2: networks of drivers and their descendants, over a grid of settings.

Equations for a network, written node by node while a pilot run shows what each parent does.

The graphs between the nodes of a coupled system.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from causalmint.generators.dynamics.chaotic import PILOTS, STEPS_PER_PERIOD, Attractor, attractors
from causalmint.generators.dynamics.params import BURN_IN, Coupled, Setting
from causalmint.generators.dynamics.runs import (
    PILOT_STEPS,
    RUNS,
    DivergedError,
    Rehearsal,
    survives,
)
from causalmint.generators.dynamics.system import (
    STARTS,
    Block,
    Floats,
    Read,
    Sum,
    System,
    Task,
    Tasks,
    Term,
    Variable,
    pack,
)
from causalmint.progress import track
from causalmint.tasks.graph.mechanisms import through_hidden


class Edge(NamedTuple):
    sender: int
    receiver: int
    delay: int

    @property
    def goes_back(self) -> bool:
        """Only such an edge can close a loop."""
        return self.sender <= self.receiver


@dataclass(frozen=True)
class Network:
    """Every edge without a delay goes from a later node to an earlier one."""

    edges: list[Edge]
    places: list[int]
    """By node, where its variables are stored. Observed nodes are shuffled, and come first."""
    hidden: int | None

    @property
    def drivers(self) -> list[int]:
        return sorted({*range(len(self.places))} - {edge.receiver for edge in self.edges})

    @property
    def children(self) -> list[int]:
        """Upstream ones first."""
        return sorted({edge.receiver for edge in self.edges}, reverse=True)

    @property
    def lean(self) -> float:
        """How far above one half the AUROC is of guessing that earlier places cause later ones."""
        edges = np.zeros((len(self.places),) * 2, dtype=bool)
        for sender, receiver, _ in self.edges:
            edges[self.places[sender], self.places[receiver]] = True
        n = len(edges) - (self.hidden is not None)
        off, later = ~np.eye(n, dtype=bool), np.arange(n) - np.arange(n)[:, None]
        true = through_hidden(edges, n)[:n, :n]
        wins = np.sign(later[true & off][:, None] - later[~true & off])
        return float(wins.sum() / max(2 * wins.size, 1))


def grow(nodes: int, redirection: float, rng: np.random.Generator) -> list[Edge]:
    """Krapivsky and Redner (2001): a newcomer picks a node by one plus its incoming edges, and may
    be passed on to that node's own target."""
    targets = [0]  # the first node has none, and keeps what it gets
    for newcomer in range(1, nodes):
        picked = int(rng.choice([*range(newcomer), *targets[1:]]))
        targets.append(targets[picked] if rng.random() < redirection else picked)
    return [Edge(sender, targets[sender], 0) for sender in range(1, nodes)]


def draw_network(
    observed: int,
    redirection: float,
    confounded: bool,
    children_vary: bool,
    delay: int,
    delayed_share: float,
    rng: np.random.Generator,
) -> Network:
    """With confounding, two trees overlie each other, and a node with two children is hidden.

    Unless `children_vary` by themselves it is a driver: a function of observed nodes hides nothing.
    """
    nodes, hidden = observed + confounded, None
    edges = grow(nodes, redirection, rng)
    while confounded and hidden is None:
        # The second tree is not redirected: two that always were would be the same star.
        edges = sorted({*grow(nodes, redirection, rng), *grow(nodes, 0, rng)})
        forks = np.flatnonzero(np.bincount([edge.sender for edge in edges]) > 1)
        forks = forks if children_vary else np.setdiff1d(forks, [edge.receiver for edge in edges])
        hidden = int(rng.choice(forks)) if len(forks) else None
    if delay:
        children = sorted({edge.receiver for edge in edges})
        possible = [Edge(sender, child, delay) for sender in range(nodes) for child in children]
        plain = [e for e in possible if e.sender != e.receiver and hidden not in e[:2]]
        late = [edge for edge in possible if rng.random() < delayed_share]
        edges += late if {*late} & {*plain} else [*late, plain[rng.integers(len(plain))]]
    places = rng.permutation(observed).tolist()
    if hidden is not None:
        places.insert(hidden, observed)
    return Network(edges, places, hidden)


def balanced(networks: Iterable[Network]) -> Iterator[Network]:
    """Each with its places reversed or not, so that over any run of them order tells nothing.

    Shuffling alone leaves a split of 50 tasks leaning by 0.02, one way or the other.
    """
    total = 0.0
    for network in networks:
        lean, n = network.lean, len(network.places) - (network.hidden is not None)
        if lean * total > 0:
            places = [n - 1 - place if place < n else place for place in network.places]
            network, lean = replace(network, places=places), -lean
        total += lean
        yield network


WIDTH = 3
ACTIVATIONS = ("identity", "sin", "sigmoid", "tanh", "relu")
BOUNDED_SPREAD = {"sin": 0.7, "sigmoid": 0.5, "tanh": 1.0}
LONGEST_TURN = 20.0  # radians in a pilot run
ANY_PHASE = 10.0
OFFSET = 0.4  # spreads between samples of a ramp: each must still pass a child's bend
FAR = 1e6  # spreads: a ramp and its descendants go on for as long as a sample does
FEEDBACK_PASSES = 3
# In spreads from its mean: how far a ramp's force counts in full, and the most beyond that.
STRAIGHT, LEVELLING = 3.0, 0.5


@dataclass(frozen=True)
class Message:
    """activation(x W + b), where x is the sender's variables."""

    edge: Edge
    weights: Floats  # (cause, effect)
    chance: Floats  # (effect,), standard normal: what decides b


class Wiring:
    """One attempt at one task. `sorts` says of each driver whether it is chaotic."""

    def __init__(
        self,
        network: Network,
        sorts: dict[int, str],
        pool: Sequence[Attractor],
        params: Coupled,
        standardised: bool,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.sorts, self.params, self.rng = network, sorts, params, rng
        self.forced, self.phases = params.coupling == "forced", WIDTH * len(network.places)
        lags = max(1, max(edge.delay for edge in network.edges) + self.forced)
        count = self.phases + WIDTH * [*sorts.values()].count("periodic")
        self.pilot = Rehearsal(count, lags, standardised, rng)
        self.tries, self.unused = len(pool), cycle([pool[i] for i in rng.permutation(len(pool))])
        self.names: dict[int, str] = {}
        self.own: dict[int, Block] = {}
        """By chaotic node, its equations before any forcing."""

    def wire(self, activations: bool, feedback: float) -> System:
        """`feedback` scales the edges that can close a loop. Raises DivergedError."""
        drivers = []
        for node, sort in self.sorts.items():
            drivers += [self._chaotic(node)] if sort == "chaotic" else self._simple(node)
        messages = [self._message(edge, feedback) for edge in self.network.edges]
        choices = ACTIVATIONS if activations else ACTIVATIONS[:1]
        functions = {child: str(self.rng.choice(choices)) for child in self.network.children}
        onward = [message for message in messages if not message.edge.goes_back]
        loops = len(onward) < len(messages)
        # An edge that goes back needs its sender's pilot run, and changes it in turn.
        for sent in [onward] + [messages] * (FEEDBACK_PASSES * loops):
            children = [self._settled(child, sent, f) for child, f in functions.items()]
        variables = [v for block in children for v in block.equations]
        if loops and not (self.pilot.run(children) and self.pilot.is_steady(variables)):
            raise DivergedError
        system = pack(drivers + children, self.pilot.variables, self.pilot.lags)
        if self.forced and not survives(system, variables, self.pilot.keys):
            raise DivergedError
        return system

    def _settled(self, child: int, messages: list[Message], function: str) -> Block:
        """A forced child tries chaotic systems until one bears its parents."""
        incoming = [message for message in messages if message.edge.receiver == child]
        choosing = self.forced and child not in self.own
        for _ in range(self.tries if choosing else 1):
            own = self._chaotic(child) if choosing else self.own.get(child)
            if self.pilot.run([block := self._child(child, own, incoming, function)]):
                self.pilot.measure(self._of(child), has_starts=False)
                if self.forced:
                    self.pilot.take_starts(self._of(child))
                return block
        raise DivergedError

    def _of(self, node: int) -> range:
        first = WIDTH * self.network.places[node]
        return range(first, first + WIDTH)

    def _chaotic(self, node: int) -> Block:
        attractor = next(self.unused)
        own, runs = self._of(node), self.rng.permutation(len(attractor.pilots))[:RUNS]
        self.pilot.variables[own.start : own.stop] = attractor.variables(self.rng)
        self.pilot.series[..., own] = attractor.pilots[runs]
        self.names[node], self.own[node] = attractor.flow.name, attractor.block(own)
        self.pilot.measure(own, has_starts=True)
        return self.own[node]

    def _simple(self, node: int) -> list[Block]:
        """Ramps, or sines of hidden phases. Each sample has its own intercepts or phases."""
        own, self.names[node] = self._of(node), self.sorts[node]
        sizes, speeds = self.rng.uniform(0.2, 1, (2, WIDTH))
        sizes *= self.rng.choice([-1, 1], WIDTH)
        periodic = self.sorts[node] == "periodic"
        moving = range(self.phases, self.phases + WIDTH) if periodic else own
        slopes = speeds * (LONGEST_TURN if periodic else sizes) / PILOT_STEPS
        blocks = [Block({v: Sum([Term(s)]) for v, s in zip(moving, slopes, strict=True)}, 1.0, 1)]
        for v, slope in zip(moving, slopes.tolist(), strict=True):
            starts = self.rng.uniform(-1, 1) * math.pi**periodic + np.zeros(STARTS)
            self.pilot.variables[v] = Variable(
                starts=starts,
                period=2 * math.pi * periodic,
                reach=FAR,
                jitter=ANY_PHASE if periodic else OFFSET,
                drift=slope,
            )
            spread = ANY_PHASE if periodic else OFFSET * slope * PILOT_STEPS / math.sqrt(12)
            self.pilot.series[:, : self.pilot.lags, v] = self.rng.normal(
                starts[0], abs(spread), (RUNS, 1)
            )
        if periodic:
            self.phases += WIDTH
            waves = [Sum([Term(1.0, Read(phase, 0))], "sin") for phase in moving]
            blocks += [
                Block({v: Sum([Term(a, w)]) for v, a, w in zip(own, sizes, waves, strict=True)})
            ]
        self.pilot.run(blocks)
        self.pilot.measure(own, has_starts=True)
        return blocks

    def _message(self, edge: Edge, feedback: float) -> Message:
        """Dropout leaves every effect a cause, and one of a hidden node's variables every child."""
        kept = self.rng.random((WIDTH, WIDTH)) >= self.params.dropout
        kept[self.rng.integers(WIDTH, size=WIDTH), range(WIDTH)] |= ~kept.any(axis=0)
        kept[0, self.rng.integers(WIDTH)] |= (
            edge.sender == self.network.hidden and not kept[0].any()
        )
        weights = self.rng.normal(size=kept.shape) * kept
        weights *= feedback if edge.goes_back else 1
        return Message(edge, weights, self.rng.normal(size=WIDTH))

    def _child(self, node: int, own: Block | None, messages: list[Message], function: str) -> Block:
        """The sum of the messages: as the node's value, or added to its `own` derivatives."""
        variables = self._of(node)
        terms = {v: [*own.equations[v].terms] if own else [] for v in variables}
        for message in messages:
            senders, lag = self._of(message.edge.sender), message.edge.delay + self.forced
            seen = self.pilot.series[:, BURN_IN::10, senders].reshape(-1, WIDTH) @ message.weights
            from_ramps = self.sorts.get(message.edge.sender) == "linear"
            for i, v in enumerate(variables):
                weights, bias, gain = message.weights[:, i], message.chance[i], 1.0
                if own or function != "identity":
                    # The bend lies among the parent's values. Elsewhere, it could silence the edge.
                    bias = -np.sort(seen[:, i])[int(len(seen) * (0.5 + 0.2 * math.tanh(bias)))]
                if own:
                    size = min(seen[:, i].std(), BOUNDED_SPREAD.get(function, math.inf))
                    period, spread = own.interval * STEPS_PER_PERIOD, self.pilot.variables[v].scale
                    gain = self.params.forcing * spread / period / size
                inputs = [Term(w, Read(s, lag)) for w, s in zip(weights, senders, strict=True)]
                received = Sum([*inputs, Term(bias)], function)
                if own and from_ramps:
                    received = _from_ramps(received, seen[:, i].mean() + bias, seen[:, i].std())
                terms[v].append(Term(gain, received))
        for v in variables if not own else ():
            self.pilot.variables[v] = replace(self.pilot.variables[v], reach=FAR)
        return replace(own or Block({}), equations={v: Sum(terms[v]) for v in variables})


def _from_ramps(message: Sum, mean: float, spread: float) -> Sum:
    """Return a message from ramps as a forced child feels it: whole at first, then levelling off.

    No chaotic system bears a force that grows without end, and `fit` does not know how long a
    sample will be. A bounded activation is no help: its bound can be a hundred spreads of a slow
    ramp, and a sine never settles. So there the argument is levelled. A ReLU is levelled
    afterwards, so that a ramp can still leave its flat part.
    """
    if message.function not in BOUNDED_SPREAD:
        return _levelled(message, mean, spread)
    argument = _levelled(Sum(message.terms), mean, spread)
    return Sum([Term(1.0, argument)], message.function)


def _levelled(message: Sum, mean: float, spread: float) -> Sum:
    """Return a message that is whole near its mean, and levels off further away.

    An excess e over the straight part counts as w e / (w + e), which stays below w. That still
    rises with the message, so every edge remains.
    """
    width = LEVELLING * spread
    terms = [Term(1.0, message)]
    for side in (1.0, -1.0):
        excess = Sum([Term(side, message), Term(-side * mean - STRAIGHT * spread)], "relu")
        inverse = Sum([Term(1.0, excess), Term(width)], "inverse")
        terms += [Term(-side, excess), Term(side * width, excess, inverse)]
    return Sum(terms)


ATTEMPTS = 20
FEEDBACK, WEAKER = 0.5, 0.8  # the scale of edges that close loops, and its fall at each attempt


class Cell(NamedTuple):
    """Each field is named after its list in the parameters."""

    drivers: str
    activations: bool
    noise: float
    confounding: bool
    standardised: bool
    delay: int


def coupled(params: Coupled) -> Tasks:
    found = attractors(params.systems, params.noise, params.seed)
    # One driver's divergence redraws the whole sample, so a driver has to be sturdy.
    sturdy = [each for each in found if len(each.pilots) == PILOTS]
    pools = {noise: [each for each in sturdy if each.noise == noise] for noise in params.noise}
    left_out = [f"noise {n:g}: every system diverges at times" for n in pools if not pools[n]]
    cells = [Cell(*values) for values in product(*(getattr(params, key) for key in Cell._fields))]
    order = np.random.default_rng(params.seed).permutation(len(cells)).tolist()
    slots = [*product(range(params.graphs), order)]  # in the order in which they are split
    rngs = [np.random.default_rng([params.seed, params.nodes, *slot]) for slot in slots]
    networks = balanced(_network(params, cells[s[1]], r) for s, r in zip(slots, rngs, strict=True))
    tasks = {}
    for group, network in zip(track(range(len(slots)), "wiring"), networks, strict=True):
        cell, pool = cells[slots[group][1]], pools[cells[slots[group][1]].noise]
        if pool and (drawn := _wire(params, cell, network, pool, rngs[group])):
            tasks[slots[group]] = Task(drawn[0], _settings(params, cell, drawn[1]), group)
        elif pool:
            named = ", ".join(f"{key} {value}" for key, value in cell._asdict().items())
            left_out.append(f"a graph with {named}: all {ATTEMPTS} pilot runs diverged")
    nodes = {f"n{node}_{part}": f"n{node}" for node in range(params.nodes) for part in "xyz"}
    formulas = {each.flow.name: each.flow.text() for each in sturdy}
    return Tasks(nodes, [tasks[slot] for slot in sorted(tasks)], left_out, formulas)


def _network(params: Coupled, cell: Cell, rng: np.random.Generator) -> Network:
    return draw_network(
        params.nodes,
        params.redirection,
        cell.confounding,
        params.coupling == "forced",
        cell.delay,
        params.delayed_share,
        rng,
    )


def _wire(
    params: Coupled, cell: Cell, network: Network, pool: list[Attractor], rng: np.random.Generator
) -> tuple[System, list[str]] | None:
    """With its systems' names, sorted so that they tell nothing of where the drivers are."""
    first = rng.integers(2)
    sorts = {
        node: cell.drivers if (first + i) % 2 else "chaotic"
        for i, node in enumerate(rng.permutation(network.drivers).tolist())
    }
    for attempt in range(ATTEMPTS):
        wiring = Wiring(network, sorts, pool, params, cell.standardised, rng)
        try:
            system = wiring.wire(cell.activations, FEEDBACK * WEAKER**attempt)
        except DivergedError:
            continue
        return system, sorted(wiring.names.values())
    return None


def _settings(params: Coupled, cell: Cell, names: list[str]) -> dict[str, Setting]:
    """As they came out: a lone driver is either of its sort, or chaotic and so noisy."""
    cell = cell._replace(
        drivers=cell.drivers if cell.drivers in names else "chaotic",
        noise=cell.noise if {*names} != {cell.drivers} else 0.0,
    )
    return {"system": " + ".join(names), **cell._asdict(), "coupling": params.coupling}
