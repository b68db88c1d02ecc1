"""The random graphs between the nodes of a network, drawn before any of its equations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from causalmint.generators.dynamics.params import (
    NODE_VARIABLES,
    Coupled,
    GridPoint,
)
from causalmint.tasks.graph.hidden_paths import through_hidden


class Edge(NamedTuple):
    """This is an edge between two nodes, which acts `delay` steps late."""

    sender: int
    receiver: int
    delay: int

    @property
    def goes_back(self) -> bool:
        """Whether it goes against the order of the nodes, and so can close a loop."""
        return self.sender <= self.receiver


@dataclass(frozen=True)
class Network:
    """This is a graph of nodes. Each edge without a delay goes from a later node to an earlier."""

    edges: list[Edge]
    places: list[int]
    """Where each node is stored. Observed nodes are shuffled, and come first."""
    hidden: int | None

    @property
    def observed(self) -> int:
        """The number of observed nodes."""
        return len(self.places) - (self.hidden is not None)

    @property
    def children(self) -> list[int]:
        """The nodes that have parents, upstream ones first."""
        return sorted({edge.receiver for edge in self.edges}, reverse=True)

    @property
    def drivers(self) -> list[int]:
        """The nodes that have no parents."""
        return sorted(set(range(len(self.places))) - set(self.children))

    @property
    def order_bias(self) -> float:
        """How far above one half the AUROC is of guessing that earlier places cause later ones."""
        edges = np.zeros((len(self.places), len(self.places)), dtype=bool)
        for edge in self.edges:
            edges[self.places[edge.sender], self.places[edge.receiver]] = True
        count = self.observed
        truth = through_hidden(edges, count)[:count, :count]
        off_diagonal = ~np.eye(count, dtype=bool)
        guess = np.arange(count) - np.arange(count)[:, None]
        wins = np.sign(guess[truth & off_diagonal][:, None] - guess[~truth & off_diagonal])
        return float(wins.sum() / max(2 * wins.size, 1))

    def variables_of(self, node: int) -> range:
        """Return the places of a node's variables in the system."""
        first = NODE_VARIABLES * self.places[node]
        return range(first, first + NODE_VARIABLES)


def grow_tree(nodes: int, redirection: float, rng: np.random.Generator) -> list[Edge]:
    """Draw a growing network with redirection (Krapivsky and Redner, 2001).

    Each new node picks an earlier one, with a weight of one plus its incoming edges. With the
    probability `redirection`, its edge goes to that node's own target instead.
    """
    targets = [0]  # The first node has no target, and keeps the edges that it gets.
    for new in range(1, nodes):
        picked = int(rng.choice([*range(new), *targets[1:]]))
        targets.append(targets[picked] if rng.random() < redirection else picked)
    return [Edge(sender, targets[sender], 0) for sender in range(1, nodes)]


def draw_network(params: Coupled, point: GridPoint, rng: np.random.Generator) -> Network:
    """Draw a tree or, with confounding, two overlaid trees in which a common cause is hidden.

    Unless children are forced, the hidden node is a driver: a function of observed nodes would
    hide nothing.
    """
    nodes = params.nodes + 1 if point.confounding else params.nodes
    edges = grow_tree(nodes, params.redirection, rng)
    hidden = None
    while point.confounding and hidden is None:
        # The second tree is not redirected: two that always were would be the same star.
        edges = sorted({*grow_tree(nodes, params.redirection, rng), *grow_tree(nodes, 0, rng)})
        out_degrees = np.bincount([edge.sender for edge in edges])
        forks = np.flatnonzero(out_degrees > 1)
        if params.coupling != "forced":
            forks = np.setdiff1d(forks, [edge.receiver for edge in edges])
        if len(forks):
            hidden = int(rng.choice(forks))

    if point.delay:
        children = sorted({edge.receiver for edge in edges})
        possible = [Edge(*pair, point.delay) for pair in product(range(nodes), children)]
        # At least one delayed edge must join two different observed nodes.
        visible = [edge for edge in possible if len({edge.sender, edge.receiver} - {hidden}) == 2]
        delayed = [edge for edge in possible if rng.random() < params.delayed_share]
        if set(delayed).isdisjoint(visible):
            delayed.append(visible[rng.integers(len(visible))])
        edges += delayed

    places = rng.permutation(params.nodes).tolist()
    if hidden is not None:
        places.insert(hidden, params.nodes)
    return Network(edges, places, hidden)


def balanced(networks: Iterable[Network]) -> Iterator[Network]:
    """Reverse the places of some networks, so that over any run of them order tells nothing.

    Shuffling alone leaves a split of 50 tasks with a bias of 0.02, one way or the other.
    """
    total = 0.0
    for network in networks:
        bias = network.order_bias
        if bias * total > 0:
            last = network.observed - 1
            places = [last - place if place <= last else place for place in network.places]
            network = replace(network, places=places)
            bias = -bias
        total += bias
        yield network


def draw_parents(nodes: int, counts: Sequence[int], rng: np.random.Generator) -> list[list[int]]:
    """Draw each node's parents: a number from `counts`, and that many of the other nodes.

    Every node draws alike and by itself, so no place is likelier to be a cause or an effect. Two
    nodes can be each other's parents, and unless one has none, the graph has a cycle.
    """
    parents = []
    for node in range(nodes):
        others = np.delete(np.arange(nodes), node)
        chosen = rng.choice(others, rng.choice(counts), replace=False)
        parents.append(sorted(chosen.tolist()))
    return parents
