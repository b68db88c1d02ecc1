"""Blicket problems are drawn and labelled here.

The regimes `iid`, `comp` and `sys` follow Zhang et al. (2021). Their panels are built to a design,
and so give their lights away. In the regime `hard`, neither the arrangement of the objects nor the
lights alone say anything about a label.

A set of objects is an integer with a bit for each, so `a & ~b` is the set `a` without `b`.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations, compress, product
from random import Random
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from causalmint.methods.blickets.problems import (
    ACTIVATED,
    CONTEXT,
    INACTIVATED,
    MOST_OBJECTS,
    QUERY_TYPES,
    UNDETERMINED,
    structure,
)
from causalmint.schema.params import SPLITS
from causalmint.tasks.blickets.arrays import PALETTE

T = TypeVar("T")
Flags = NDArray[np.bool_]
Group = int
"""This is a set of objects, with a bit for each."""
Panels = list[tuple[Group, bool]]
"""Each context panel has its objects, and says whether the machine is lit."""

SHAPES = ("cube", "cylinder", "sphere")
MATERIALS = ("rubber", "metal")
OBJECTS = list(product(SHAPES, MATERIALS, PALETTE))
SINGLETONS: list[Group] = [1 << number for number in range(len(OBJECTS))]
NO_PANEL = -1

# These are for the regime `hard`.
LIGHT_PATTERNS = np.array([np.isin(range(CONTEXT), lit) for lit in combinations(range(CONTEXT), 3)])
"""Every way to light three panels, as (pattern, panel).

If the number of lit panels could vary, it alone would answer 65% of the queries.
"""
FEWEST_OBJECTS = 5
LARGEST_PANEL = 4
QUERY_SETS_TRIED = 32
RIDGE = 1e-4
TOLERANCE = 1e-6


class RandomStream:
    """This is a stream of random choices that every version of Python repeats.

    Python keeps the sequence of `random()` for a seed, and that of no other method. The seed is
    made of the parts of `key`.
    """

    def __init__(self, *key: object) -> None:
        self.random = Random(" ".join(map(str, key))).random

    def between(self, low: int, high: int) -> int:
        """Draw a whole number from `low` to `high`, with both included."""
        return low + int(self.random() * (high - low + 1))

    def uniform(self, reach: float) -> float:
        """Draw a number between `-reach` and `reach`."""
        return reach * (2 * self.random() - 1)

    def choice(self, items: Sequence[T]) -> T:
        """Draw one item."""
        return items[int(self.random() * len(items))]

    def sample(self, items: Iterable[T], count: int) -> list[T]:
        """Draw `count` items without replacement, in random order."""
        pool = list(items)
        return [pool.pop(int(self.random() * len(pool))) for _ in range(count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """Return all the items in random order."""
        return self.sample(items, len(items))


class Query(NamedTuple):
    """A query asks what the machine would do with some objects on it."""

    objects: Group
    label: int
    type: str
    source_panel: int = NO_PANEL
    """The dark context panel to which it adds objects, if any."""


class Problem(NamedTuple):
    """A problem is a context of panels, whether each is lit, and the queries."""

    context: list[Group]
    lit: list[bool]
    queries: list[Query]


class Labeller:
    """The labeller answers queries by elimination. The certificate shares none of its code."""

    def __init__(self, context: Sequence[Group], lit: Sequence[bool]) -> None:
        lit_panels = list(compress(context, lit))
        self.context = context
        self.seen_lit = union(lit_panels)
        self.seen_lit_alone = union(panel for panel in lit_panels if panel.bit_count() == 1)
        self.inert = union(panel for panel, is_lit in zip(context, lit, strict=True) if not is_lit)
        """The objects that were seen in a dark panel, and so are no blickets."""
        self.sufficient = _minimal({panel & ~self.inert for panel in lit_panels})
        """The smallest groups that must hold a blicket. A known blicket is a group of one."""

    def classify(self, objects: Group) -> tuple[int, str]:
        """Return the label and type of a query about these objects, alone or with inert ones."""
        if not objects & ~self.inert:
            return INACTIVATED, "screening_off" if objects & self.seen_lit else "direct"
        for group in self.sufficient:
            if not group & ~objects:
                return ACTIVATED, "direct" if objects & self.seen_lit_alone else "indirect"
        return UNDETERMINED, "backward_blocking"

    def query(self, objects: Group, dark_panel: int = NO_PANEL) -> Query:
        """Return the labelled query about these objects, alone or added to a dark panel."""
        label, query_type = self.classify(objects)
        beside = 0 if dark_panel == NO_PANEL else self.context[dark_panel]
        return Query(objects | beside, label, query_type, dark_panel)


def union(groups: Iterable[Group]) -> Group:
    """Return the objects that are in any of the groups."""
    joined = 0
    for group in groups:
        joined |= group
    return joined


def _minimal(groups: set[Group]) -> list[Group]:
    """Return, in order, the groups that contain none of the others."""
    minimal: list[Group] = []
    for group in sorted(groups):  # A subset is a smaller number, and so comes first.
        if all(smaller & ~group for smaller in minimal):
            minimal.append(group)
    return minimal


def as_arrays(problems: Sequence[Problem]) -> dict[str, NDArray[Any]]:
    """Return the store's arrays by name, each with the task as its first axis."""
    shape = len(problems), -1
    queries = [query for problem in problems for query in problem.queries]
    asked, labels, types, source_panels = zip(*queries, strict=True)
    contexts = [problem.context for problem in problems]
    panels = np.hstack([contexts, np.reshape(asked, shape)])
    return {
        "present": panels[..., None] & np.array(SINGLETONS) != 0,
        "lit": np.array([problem.lit for problem in problems]),
        "label": np.array(labels, np.int64).reshape(shape),
        "query_type": np.array(types, object).reshape(shape),
        "source_panel": np.array(source_panels, np.int64).reshape(shape),
    }


def draw_original(regime: str, task: int, split: str, rng: RandomStream) -> Problem:
    """Draw a problem of the regime `iid`, `comp` or `sys` (Zhang et al., 2021).

    Three panels introduce the machine with a blicket and an inert object. Of three more, one or two
    are lit. Two queries ask about one object, and two add objects to a dark panel.
    """
    is_training = split == "train"
    pool = _compositional_objects(is_training) if regime == "comp" else SINGLETONS
    objects = rng.sample(pool, MOST_OBJECTS)
    blicket, inert, *others = objects
    introduction = [(blicket, True), (inert, False), (blicket | inert, True)]
    has_one_lit = is_training if regime == "sys" else task % 2 == 0
    design = _one_lit(others, rng) if has_one_lit else _two_lit(others, rng)
    panels = rng.shuffled(introduction) + rng.shuffled(design)
    context = [panel for panel, _ in panels]
    lit = [is_lit for _, is_lit in panels]

    labeller = Labeller(context, lit)
    shown = union(context)
    singles = [labeller.query(single) for single in objects if single & shown]
    reserve = 1
    if regime == "comp":
        reserve = 2
    elif regime == "sys" and is_training:
        reserve = 3
    queries = _single_queries(singles, reserve, rng) + _added_queries(singles, labeller, lit, rng)
    return Problem(context, lit, queries)


@cache
def _compositional_objects(is_training: bool) -> list[Group]:
    """Return the 24 objects that the regime `comp` uses in training, or else the other 24."""
    objects = []
    for single, (shape, material, colour) in zip(SINGLETONS, OBJECTS, strict=True):
        if shape == "sphere":
            in_training = material == "rubber"
        else:
            in_training = (shape == "cube") == (colour in ("gray", "blue", "brown", "yellow"))
        if in_training == is_training:
            objects.append(single)
    return objects


def _one_lit(objects: list[Group], rng: RandomStream) -> Panels:
    """Design two dark panels and a lit one."""
    candidates = objects[: rng.between(1, 2)]
    inert = objects[-rng.between(2, 4) :]
    dark = [(panel, False) for panel in _cover(inert, rng)]
    return [*dark, (union(candidates) | _subset(inert, rng), True)]


def _two_lit(objects: list[Group], rng: RandomStream) -> Panels:
    """Design two lit panels and a dark one."""
    candidates = objects[: rng.between(1, 3)]
    inert = objects[-rng.between(2, 3) :]
    lit = [(panel | _subset(inert, rng), True) for panel in _cover(candidates, rng)]
    return [*lit, (union(inert), False)]


def _cover(objects: list[Group], rng: RandomStream) -> tuple[Group, Group]:
    """Draw two panels that together hold all of `objects`, which are in random order."""
    size = rng.between(1, len(objects))
    first, rest = objects[:size], objects[size:]
    shared = _subset(first, rng, fewest=0 if rest else 1)
    return union(first), union(rest) | shared


def _subset(objects: list[Group], rng: RandomStream, fewest: int = 0) -> Group:
    size = rng.between(fewest, len(objects))
    return union(rng.sample(objects, size))


def _single_queries(singles: list[Query], reserve: int, rng: RandomStream) -> list[Query]:
    """Choose two queries about different single objects, one of them undetermined if any is.

    At least `reserve` screening-off queries are left unchosen, so a larger one makes them rarer.
    """
    direct, indirect, screening_off, undetermined = (
        [query for query in singles if query.type == query_type] for query_type in QUERY_TYPES
    )
    chosen = [rng.choice(undetermined)] if undetermined else []
    slots = 2 - len(chosen)
    while True:
        direct_count = rng.between(0, min(slots, len(direct)))
        indirect_count = rng.between(0, min(slots - direct_count, len(indirect)))
        screening_off_count = slots - direct_count - indirect_count
        if screening_off_count <= max(len(screening_off) - reserve, 0):
            break
    chosen += rng.sample(direct, direct_count)
    chosen += rng.sample(indirect, indirect_count)
    chosen += rng.sample(screening_off, screening_off_count)
    return rng.shuffled(chosen)


def _added_queries(
    singles: list[Query], labeller: Labeller, lit: list[bool], rng: RandomStream
) -> list[Query]:
    """Choose two queries that each add an object, or a sufficient group, to the same dark panel."""
    dark = rng.choice([panel for panel, is_lit in enumerate(lit) if not is_lit])
    pool = [query.objects for query in singles if not query.objects & labeller.context[dark]]
    pool += [query.objects for query in singles if query.type == "backward_blocking"]
    pool += [group for group in labeller.sufficient if group.bit_count() > 1]
    return [labeller.query(objects, dark) for objects in rng.sample(pool, 2)]


def draw_hard(split: str, rng: RandomStream) -> Problem:
    """Draw a problem of the regime `hard`.

    Panels and queries are drawn with no lights. The lights are then drawn with weights under which
    each query has each label a third of the time. An arrangement with no such weights is dropped.
    """
    while True:
        objects = rng.sample(SINGLETONS, rng.between(FEWEST_OBJECTS, MOST_OBJECTS))
        sizes = [rng.between(1, LARGEST_PANEL) for _ in range(CONTEXT)]
        context = [union(rng.sample(objects, size)) for size in sizes]
        if union(context) == union(objects) and len(set(context)) == CONTEXT:
            problem = _balanced_problem(context, objects, split, rng)
            if problem:
                return problem


def _balanced_problem(
    context: list[Group], objects: list[Group], split: str, rng: RandomStream
) -> Problem | None:
    """Try to give a context its lights, two queries of one object, and two of two or three."""
    lights = _PossibleLights(context)
    singles = lights.with_every_label(objects)
    if len(singles) < 2 or _split_of(context, objects) != split:
        return None
    groups = [union(group) for size in (2, 3) for group in combinations(objects, size)]
    groups = lights.with_every_label(groups)
    if len(groups) < 2:
        return None
    for _ in range(QUERY_SETS_TRIED):
        asked = rng.sample(singles, 2) + rng.sample(groups, 2)
        weights = _balancing_weights(np.concatenate(lights.labels(asked)))
        if weights is not None:
            cumulative = weights.cumsum()
            pattern = cumulative.searchsorted(rng.random() * cumulative[-1], "right")
            lit = lights.patterns[pattern].tolist()
            labeller = Labeller(context, lit)
            return Problem(context, lit, [labeller.query(group) for group in asked])
    return None


class _PossibleLights:
    """These are the patterns of lights that some choice of blickets would give a context."""

    def __init__(self, context: list[Group]) -> None:
        panels = np.array(context)
        inert = np.bitwise_or.reduce(np.where(LIGHT_PATTERNS, 0, panels), axis=1)
        candidates = panels & ~inert[:, None]
        is_possible = ((candidates != 0) == LIGHT_PATTERNS).all(axis=1)
        self.patterns = LIGHT_PATTERNS[is_possible]
        self.inert = inert[is_possible]
        self.candidates = candidates[is_possible]
        """The objects that could be blickets, as (pattern, panel)."""

    def labels(self, queries: list[Group]) -> Flags:
        """Return (label, query, pattern): whether a query has a label under a pattern."""
        asked = np.array(queries)[:, None]
        inactivated = asked & ~self.inert == 0
        holds_all_candidates = self.candidates & ~asked[..., None] == 0
        activated = (self.patterns & holds_all_candidates).any(axis=-1)
        return np.array([inactivated, ~(inactivated | activated), activated])

    def with_every_label(self, queries: list[Group]) -> list[Group]:
        """Return the queries that have each label under some pattern."""
        has_label = self.labels(queries).any(axis=-1)
        return list(compress(queries, np.ravel(has_label.all(axis=0))))


def _balancing_weights(outcomes: Flags) -> NDArray[np.float64] | None:
    """Find the most even weights of the patterns that give each row of (row, pattern) a third.

    They come from non-negative least squares. Without the ridge, it would use few patterns, and tie
    the labels together.
    """
    rows, patterns = outcomes.shape
    design = np.vstack([outcomes, RIDGE * np.eye(patterns)])
    wanted = np.concatenate([np.full(rows, 1 / 3), np.zeros(patterns)])
    weights: NDArray[np.float64]
    weights, _ = nnls(design, wanted)
    error = np.abs(outcomes @ weights - 1 / 3).max()
    return weights if error < TOLERANCE else None


def _split_of(context: list[Group], objects: list[Group]) -> str:
    """Give a context to a split by its structure's hash, so tasks need not know of each other."""
    present = np.array(context)[:, None] & np.array(objects) != 0
    return SPLITS[crc32(structure(present).to_bytes(8)) % len(SPLITS)]
