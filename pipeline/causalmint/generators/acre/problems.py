"""The regime in which the arrangement says nothing about the answers, and nor do the lights alone.

Panels and queries are drawn with no lights. The lights are then drawn with weights under which
each query has each label a third of the time, and an arrangement with no such weights is dropped.
Three panels are always lit: if their number could vary, it alone would answer 65% of the queries.

The paper's three regimes, whose panels are built to a design and so give their lights away.

The labeller: what a context shows, by elimination. The certificate shares none of this.

The 48 objects, and a problem about some of them.

Random choices that every version of Python repeats.
"""

from collections.abc import Iterable, Sequence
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


class Chance:
    """Python keeps the sequence of `random()` for a seed, and that of no other method."""

    def __init__(self, *key: object) -> None:
        self.random = Random(" ".join(map(str, key))).random

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int(self.random() * (high - low + 1))

    def around(self, reach: float) -> float:
        return reach * (2 * self.random() - 1)

    def one_of(self, items: Sequence[T]) -> T:
        return items[int(self.random() * len(items))]

    def some_of(self, items: Iterable[T], count: int) -> list[T]:
        """Without replacement, in random order."""
        pool = list(items)
        return [pool.pop(int(self.random() * len(pool))) for _ in range(count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.some_of(items, len(items))


SHAPES = ("cube", "cylinder", "sphere")
MATERIALS = ("rubber", "metal")
OBJECTS = list(product(SHAPES, MATERIALS, PALETTE))

Group = int
"""A set of objects, with a bit for each."""
EACH: list[Group] = [1 << number for number in range(len(OBJECTS))]
NO_PANEL = -1


class Query(NamedTuple):
    objects: Group
    label: int
    type: str
    source_panel: int = NO_PANEL
    """The dark panel that it adds to."""


class Problem(NamedTuple):
    context: list[Group]
    lit: list[bool]
    queries: list[Query]


def union(groups: Iterable[Group]) -> Group:
    joined = 0
    for group in groups:
        joined |= group
    return joined


def as_arrays(problems: Sequence[Problem]) -> dict[str, NDArray[Any]]:
    """By the store's names, each with the task first."""
    queries, labels, types, sources = zip(*(q for p in problems for q in p.queries), strict=True)
    shape = len(problems), -1
    panels = np.hstack([[p.context for p in problems], np.reshape(queries, shape)])
    return {
        "present": panels[..., None] & np.array(EACH) != 0,
        "lit": np.array([p.lit for p in problems]),
        "label": np.array(labels, np.int64).reshape(shape),
        "query_type": np.array(types, object).reshape(shape),
        "source_panel": np.array(sources, np.int64).reshape(shape),
    }


class Evidence:
    def __init__(self, context: Sequence[Group], lit: Sequence[bool]) -> None:
        shining = [panel for panel, on in zip(context, lit, strict=True) if on]
        self.context, self.seen_lit = context, union(shining)
        self.alone = union(panel for panel in shining if panel.bit_count() == 1)
        self.inert = union(panel for panel, on in zip(context, lit, strict=True) if not on)
        suspects = sorted({panel & ~self.inert for panel in shining})
        self.sufficient = [a for a in suspects if not any(a & b == b != a for b in suspects)]
        """The smallest groups that must hold a blicket. A known blicket is a group of one."""

    def judge(self, item: Group) -> tuple[int, str]:
        """The label and type of an item, alone or with objects that are known to do nothing."""
        if not item & ~self.inert:
            return INACTIVATED, "screening_off" if item & self.seen_lit else "direct"
        for group in self.sufficient:
            if not group & ~item:
                return ACTIVATED, "direct" if item & self.alone else "indirect"
        return UNDETERMINED, "backward_blocking"

    def ask(self, item: Group, dark_panel: int = NO_PANEL) -> Query:
        beside = 0 if dark_panel == NO_PANEL else self.context[dark_panel]
        return Query(item | beside, *self.judge(item), dark_panel)


Panels = list[tuple[Group, bool]]


def _trains(shape: str, material: str, colour: str) -> bool:
    if shape == "sphere":
        return material == "rubber"
    return (shape == "cube") == (colour in ("gray", "blue", "brown", "yellow"))


# By whether it is for training, the objects on each side of the compositional regime.
SIDES = {
    side: [bit for bit, traits in zip(EACH, OBJECTS, strict=True) if _trains(*traits) == side]
    for side in (True, False)
}


def draw_original(regime: str, task: int, split: str, chance: Chance) -> Problem:
    training = split == "train"
    one_lit = training if regime == "sys" else task % 2 == 0
    blicket, inert, *others = chance.some_of(SIDES[training] if regime == "comp" else EACH, 8)
    introduction = [(blicket, True), (inert, False), (blicket | inert, True)]
    design = (_one_lit if one_lit else _two_lit)(others, chance)
    panels = chance.shuffled(introduction) + chance.shuffled(design)
    context, lit = [panel for panel, _ in panels], [on for _, on in panels]

    evidence, used = Evidence(context, lit), union(context)
    alone = [evidence.ask(each) for each in (blicket, inert, *others) if each & used]
    offset = 2 if regime == "comp" else 3 if regime == "sys" and training else 1
    queries = _single(alone, offset, chance) + _added(alone, evidence, lit, chance)
    return Problem(context, lit, queries)


def _one_lit(objects: list[Group], chance: Chance) -> Panels:
    candidates, inert = objects[: chance.between(1, 2)], objects[-chance.between(2, 4) :]
    dark = [(panel, False) for panel in _cover(inert, chance)]
    return [*dark, (union(candidates) | _any_of(inert, chance), True)]


def _two_lit(objects: list[Group], chance: Chance) -> Panels:
    candidates, inert = objects[: chance.between(1, 3)], objects[-chance.between(2, 3) :]
    lit = [(panel | _any_of(inert, chance), True) for panel in _cover(candidates, chance)]
    return [*lit, (union(inert), False)]


def _cover(objects: list[Group], chance: Chance) -> tuple[Group, Group]:
    """Two panels that hold all of `objects`, which are in random order."""
    size = chance.between(1, len(objects))
    first, rest = objects[:size], objects[size:]
    return union(first), union(rest) | _any_of(first, chance, fewest=0 if rest else 1)


def _any_of(objects: list[Group], chance: Chance, fewest: int = 0) -> Group:
    return union(chance.some_of(objects, chance.between(fewest, len(objects))))


def _single(alone: list[Query], offset: int, chance: Chance) -> list[Query]:
    """Two different objects. A larger `offset` makes screening-off rarer."""
    direct, indirect, screened, open_ = ([q for q in alone if q.type == t] for t in QUERY_TYPES)
    chosen = [chance.one_of(open_)] if open_ else []
    slots = 2 - len(chosen)
    while True:
        directs = chance.between(0, min(slots, len(direct)))
        indirects = chance.between(0, min(slots - directs, len(indirect)))
        if (rest := slots - directs - indirects) <= max(len(screened) - offset, 0):
            break
    for pool, count in [(direct, directs), (indirect, indirects), (screened, rest)]:
        chosen += chance.some_of(pool, count)
    return chance.shuffled(chosen)


def _added(alone: list[Query], evidence: Evidence, lit: list[bool], chance: Chance) -> list[Query]:
    """Two items, each added to the same dark panel."""
    dark = chance.one_of([panel for panel, on in enumerate(lit) if not on])
    pool = [query.objects for query in alone if not query.objects & evidence.context[dark]]
    pool += [query.objects for query in alone if query.type == "backward_blocking"]
    pool += [group for group in evidence.sufficient if group.bit_count() > 1]
    return [evidence.ask(item, dark) for item in chance.some_of(pool, 2)]


Flags = NDArray[np.bool_]

PATTERNS = np.array([np.isin(range(CONTEXT), lit) for lit in combinations(range(CONTEXT), 3)])
LARGEST_PANEL = 4
TRIES = 32  # sets of queries for one context
RIDGE, TOLERANCE = 1e-4, 1e-6


def draw_hard(split: str, chance: Chance) -> Problem:
    while True:
        objects = chance.some_of(EACH, chance.between(5, MOST_OBJECTS))
        sizes = [chance.between(1, LARGEST_PANEL) for _ in range(CONTEXT)]
        context = [union(chance.some_of(objects, size)) for size in sizes]
        whole = union(context) == union(objects) and len(set(context)) == CONTEXT
        if whole and (problem := _on(context, objects, split, chance)):
            return problem


def _on(context: list[Group], objects: list[Group], split: str, chance: Chance) -> Problem | None:
    """With two queries of one object, and two of two or three."""
    lights = _Lights(context)
    singles = lights.open_among(objects)
    if len(singles) < 2 or _split_of(context, objects) != split:
        return None
    several = lights.open_among([sum(c) for size in (2, 3) for c in combinations(objects, size)])
    for _ in range(TRIES if len(several) > 1 else 0):
        queries = chance.some_of(singles, 2) + chance.some_of(several, 2)
        if (weights := _balanced(np.vstack([*lights.outcomes(queries)]))) is not None:
            total = weights.cumsum()
            lit = lights.patterns[total.searchsorted(chance.random() * total[-1], "right")].tolist()
            return Problem(context, lit, [*map(Evidence(context, lit).ask, queries)])
    return None


class _Lights:
    """The patterns of lights that some choice of blickets would give a context."""

    def __init__(self, context: list[Group]) -> None:
        panels = np.array(context)
        inert = np.bitwise_or.reduce(~PATTERNS * panels, axis=1)
        suspects = panels & ~inert[:, None]
        possible = ((suspects != 0) == PATTERNS).all(axis=1)
        self.patterns = PATTERNS[possible]
        self.inert, self.suspects = inert[possible], suspects[possible]

    def outcomes(self, queries: list[Group]) -> Flags:
        """(label, query, pattern)."""
        asked = np.array(queries)[:, None]
        off = asked & ~self.inert == 0
        on = (self.patterns & (self.suspects & ~asked[..., None] == 0)).any(axis=-1)
        return np.array([off, ~(off | on), on])

    def open_among(self, queries: list[Group]) -> list[Group]:
        """Those that can take every label."""
        return list(compress(queries, np.ravel(self.outcomes(queries).any(axis=-1).all(axis=0))))


def _balanced(outcomes: Flags) -> NDArray[np.float64] | None:
    """The most even weights for the patterns that give each row of `outcomes` a third.

    Without the ridge, least squares would use few patterns, and tie the labels together.
    """
    rows, patterns = outcomes.shape
    wanted = np.concatenate([np.full(rows, 1 / 3), np.zeros(patterns)])
    weights: NDArray[np.float64] = nnls(np.vstack([outcomes, RIDGE * np.eye(patterns)]), wanted)[0]
    return weights if np.abs(outcomes @ weights - 1 / 3).max() < TOLERANCE else None


def _split_of(context: list[Group], objects: list[Group]) -> str:
    """Each structure belongs to one split, so tasks need not know of each other."""
    number = structure(np.array(context)[:, None] & np.array(objects) != 0)
    return SPLITS[crc32(number.to_bytes(8)) % len(SPLITS)]
