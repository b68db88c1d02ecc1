"""Finding missing-value codes among one variable's readings.

A code differs from a real value in three ways: it is written in a telling way, such as -999; no
other reading lies near it; and the series jumps to it. A real bound, such as a dry day's 0 or an
instrument's cap, has readings beside it.

One variable's readings before they are put on a grid, and whose they are.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, takewhile
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from causalmint.tables.episodes import crowd_size

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Readings:
    """Finite values in the order of time, episode after episode."""

    values: NDArray[np.float64]
    episodes: NDArray[np.int64]
    """The episode of each value."""
    subjects: NDArray[np.int64]
    """The subject of each of the source's episodes, also of those without a value here."""

    @property
    def crowd(self) -> int:
        """On how many subjects a released value must rest."""
        return crowd_size(len(np.unique(self.subjects)))

    @cached_property
    def ordered(self) -> NDArray[np.float64]:
        """The values from least to greatest. Every order statistic comes from this one sort."""
        return np.sort(self.values)

    @property
    def median(self) -> float:
        """The middle value, or the mean of the two in the middle."""
        count = len(self.values)
        return float(self.ordered[(count - 1) // 2 : count // 2 + 1].mean())

    def quantile(self, share: float) -> float:
        """Return the value that is nearest to having this share of the others below it."""
        return float(self.ordered[round(share * (len(self.values) - 1))])

    def levels(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return the distinct values in order, and the number of readings at each."""
        is_edge = np.ones(len(self.values) + 1, dtype=bool)
        is_edge[1:-1] = self.ordered[1:] != self.ordered[:-1]
        edges = np.flatnonzero(is_edge)
        return self.ordered[edges[:-1]], np.diff(edges)

    def where(self, chosen: Mask) -> Self:
        """Return only the chosen readings."""
        if chosen.all():
            return self
        return replace(self, values=self.values[chosen], episodes=self.episodes[chosen])

    def holders(self, chosen: Mask) -> int:
        """Return how many subjects have any of the chosen readings."""
        return len(np.unique(self.subjects[self.episodes[chosen]]))

    def are_rare(self, chosen: Mask) -> bool:
        """Say whether some subjects have the chosen readings, but less than a crowd."""
        return 0 < self.holders(chosen) < self.crowd

    def runs(self, chosen: Mask) -> int:
        """Return how many unbroken runs the chosen readings make."""
        continued = chosen[1:] & chosen[:-1] & (np.diff(self.episodes) == 0)
        return int(chosen.sum() - continued.sum())

    def beside(self, chosen: Mask) -> NDArray[np.float64]:
        """Return the values just before and just after each run of the chosen readings."""
        within = np.diff(self.episodes) == 0
        before = self.values[:-1][within & chosen[1:] & ~chosen[:-1]]
        after = self.values[1:][within & chosen[:-1] & ~chosen[1:]]
        return np.concatenate([before, after])


Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Verdict = Literal["gap", "doubt", "state", "real"]
"""A state stands apart as a code does, but the series rests on it too much for it to be one."""

NINES = re.compile(r"-?9+(\.9+)?")
FILL_VALUES = {-32768, -32767, 32767, 65535, -2147483648, -2147483647, 2147483647, 4294967295}
OTHER_USUAL = {-1, -200, *FILL_VALUES}
WRITTEN_USUAL = np.array(
    [
        *OTHER_USUAL,
        *(
            float(f"{sign}{'9' * whole}.{'9' * decimals}")
            for sign, whole, decimals in product("+-", range(1, 16), range(16))
        ),
    ]
)
MAY_BE_USUAL = np.union1d(WRITTEN_USUAL, WRITTEN_USUAL.astype(np.float32))
"""Every usual code below `HUGE` is among these, whether a file held doubles or singles."""
HUGE = 1e20
"""From here on a value is some format's fill, as NetCDF's 9.97e36 is."""
PATTERNED = re.compile(r"-?(\d)\1\.?\1+\d?(\.\d+)?|-(\d)\3|255|-12[78]")
"""Such as 888, -7777, 9998 or the ends of a byte."""
ROUND = re.compile(r"-?[1-9]?\d0*")

REPEATED = 3
"""The fewest readings at which a value is more than an accident."""
MANY_LEVELS = 6
"""With fewer distinct values, each has many readings, so a pile on one says nothing."""
MOST_SETTINGS = 15
"""The most distinct values of a variable that is chosen from a list, as a dose is."""
NEAREST = 10
"""How many readings, or distinct values, show what is usual beside a value."""
PILE = 5
"""How many times as often as any value beside it a value must come to be a pile."""
OFF_SCALE = 2.5
"""Over this many of the variable's steps away, a value is not just the next on its scale."""
SEVERAL = 3
"""This many times the others' whole range away, a value stands apart in any variable."""
GRADUAL = 0.7
"""A series comes to a value by degrees if its last step is under this share of the distance."""
LEAP = 3
"""How many of a series' usual steps make a leap."""
LARGEST_FAMILY = 4
"""The most codes that lie side by side, as -7, -8 and -9 do."""
RARE_LEVEL = 0.1
"""The share of the readings under which a negative level may be a code beside a short scale."""
LONG_RUN = 4
"""The mean number of readings in a row from which a series rests on a value."""
PERCENT = 100


@dataclass(frozen=True)
class Surroundings:
    """How one value lies among the variable's other readings.

    Most values are cleared by their nearest neighbours, so nothing is measured until it is needed.
    """

    value: float
    count: int
    """The number of readings that have the value."""
    levels: Floats
    """The distinct values of the others, in order."""
    counts: Counts

    @cached_property
    def nearest(self) -> Counts:
        """The places of the levels that are nearest to the value, with the very nearest first."""
        place = int(self.levels.searchsorted(self.value))
        nearby = np.arange(max(place - NEAREST, 0), min(place + NEAREST, len(self.levels)))
        distances = np.abs(self.levels[nearby] - self.value)
        return nearby[distances.argsort()[:NEAREST]]

    @property
    def clearance(self) -> float:
        """The distance to the nearest level."""
        return float(abs(self.levels[self.nearest[0]] - self.value))

    @cached_property
    def resolution(self) -> float:
        """The least distance between the nearest levels."""
        steps = np.diff(np.sort(self.levels[self.nearest]))
        return float(steps.min()) if len(steps) else 0.0

    @cached_property
    def tail(self) -> float:
        """The distance that the nearest readings cover. In a heavy tail it is long."""
        needed = int(self.counts[self.nearest].cumsum().searchsorted(NEAREST))
        farthest = self.nearest[min(needed, len(self.nearest) - 1)]
        return float(abs(self.levels[farthest] - self.value) - self.clearance)

    @cached_property
    def percentiles(self) -> Floats:
        """The 1st and 99th percentiles of the others."""
        shares = self.counts.cumsum() / self.counts.sum()
        return self.levels[np.searchsorted(shares, [0.01, 0.99])]

    @property
    def spread(self) -> float:
        """The distance between those percentiles."""
        return float(np.ptp(self.percentiles))

    @property
    def is_outside(self) -> bool:
        """Whether the value lies beyond those percentiles."""
        low, high = self.percentiles
        return not low <= self.value <= high

    @property
    def largest_pile(self) -> int:
        """The most readings at any of the nearest levels."""
        return int(self.counts[self.nearest].max())

    @property
    def is_inside(self) -> bool:
        """Whether there are readings on both sides of the value."""
        return bool(self.levels[0] < self.value < self.levels[-1])

    @property
    def is_only_negative(self) -> bool:
        """Whether the value is negative, and no other reading is."""
        return bool(self.value < 0 <= self.levels[0])

    @property
    def is_off_scale(self) -> bool:
        """Whether the value is more than just the next one on a coarse scale."""
        return self.clearance > OFF_SCALE * self.resolution

    @property
    def is_past_tail(self) -> bool:
        """Whether neither the scale's steps nor the tail accounts for the distance."""
        return self.is_off_scale and self.clearance > self.tail

    @property
    def is_far(self) -> bool:
        """Whether the spread does not account for the distance either."""
        return self.is_past_tail and self.clearance > self.spread / 2

    @property
    def is_remote(self) -> bool:
        """Whether the distance is several times the others' whole range."""
        return bool(self.clearance >= SEVERAL * np.ptp(self.levels))

    @property
    def ends_like_others(self) -> bool:
        """Whether a third of the levels have the value's decimals, as prices have those of 9.99."""
        decimals = self.value % 1
        alike = np.isclose(self.levels % 1, decimals, atol=1e-4)
        return bool(decimals and alike.mean() >= 1 / 3)

    @property
    def is_price(self) -> bool:
        """Whether the value has its nines only as the other levels do."""
        has_cents = self.value > 0 and self.value % 1 > 0
        return bool(has_cents and not _is_unmistakable(self.value) and self.ends_like_others)

    @property
    def is_setting(self) -> bool:
        """Whether the value is one more in a list, such as of doses, whose steps may be long.

        Consecutive whole numbers are a scale and no such list.
        """
        if self.value <= 0 or _is_unmistakable(self.value):
            return False
        is_scale = (self.levels % 1 == 0).all() and (np.diff(self.levels) == 1).all()
        is_list = len(self.levels) <= MOST_SETTINGS and not is_scale
        is_full_scale = self.value == PERCENT and SEVERAL * self.levels[-1] >= PERCENT
        return bool((is_list or self.ends_like_others) and (is_full_scale or not self.is_remote))


def find_codes(readings: Readings, real: Collection[float] = ()) -> dict[float, Verdict]:
    """Return a verdict for each value that is not plainly real. Those in `real` are no codes."""
    levels, counts = readings.levels()
    repeated = levels[counts >= REPEATED]
    outermost = {*repeated[:NEAREST], *repeated[-NEAREST:]}
    usual = {value for value in _may_be_usual(levels) if is_usual(value)}
    # The farthest come first, so that they are out of the way when the others are judged.
    centre = readings.median
    suspects = np.array(sorted(usual | outermost, key=lambda value: -abs(value - centre)))
    if not len(suspects):
        return {}
    suspect_counts = counts[levels.searchsorted(suspects)]
    # One code must not hide another, as -999 would hide -9999, or 98 would hide 97.
    levels, counts = _without(levels, counts, *filter(_is_unmistakable, suspects))
    levels, counts = _core(levels, counts)
    verdicts: dict[float, Verdict] = {}
    for value, count, is_real in zip(
        suspects, suspect_counts, matches(suspects, real), strict=True
    ):
        around = Surroundings(value, int(count), *_without(levels, counts, value))
        if is_real or not len(around.levels):
            continue
        verdict = _judge(around, readings, value in usual)
        if verdict != "real":
            verdicts[as_written(value)] = verdict
            levels, counts = around.levels, around.counts
    return dict(sorted(verdicts.items()))


def matches(values: Floats, codes: Collection[float]) -> NDArray[np.bool_]:
    """Say which values are among the codes, also where a file held them in single precision."""
    if not len(codes):
        return np.zeros(np.shape(values), dtype=bool)
    exact = np.array(list(codes), dtype=np.float64)
    with np.errstate(over="ignore"):
        return np.isin(values, [*exact, *exact.astype(np.float32)])


def as_written(value: float) -> float:
    """Return the number that was meant, so that a float32's -999.900024 is -999.9 again."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    is_single = float(single) == value and not (value % 1 == 0 and abs(value) < HUGE)
    return float(str(single)) if is_single else float(value)


def spell(value: float) -> str:
    """Return the shortest text that reads back as this value."""
    return repr(as_written(value) + 0.0).removesuffix(".0")


def is_usual(value: float) -> bool:
    """Say whether a value is one that files commonly use for a gap."""
    if abs(value) >= HUGE or value in OTHER_USUAL:
        return True
    return bool(NINES.fullmatch(spell(value)))


def is_conventional(value: float) -> bool:
    """Say whether a value is so widely used for a gap that naming it tells nothing of anyone."""
    return is_usual(value) and (value < 0 or _is_unmistakable(value))


def _may_be_usual(levels: Floats) -> Floats:
    """Narrow the distinct values down to a few, so that not each has to be spelt."""
    places = levels.searchsorted(MAY_BE_USUAL).clip(max=len(levels) - 1)
    listed = MAY_BE_USUAL[levels[places] == MAY_BE_USUAL]
    huge = levels[(levels <= -HUGE) | (levels >= HUGE)]
    if len(huge) > 2:  # the variable is that large, so only a power of ten could be a fill
        size = np.abs(huge)
        huge = huge[size >= 10 ** np.ceil(np.log10(size))]
    return np.concatenate([listed, huge])


def _is_unmistakable(value: float) -> bool:
    """Say whether a value is one on which real readings hardly ever rest, unlike 99 or -1."""
    if abs(value) < 99:
        return False
    if is_usual(value):
        return value <= -99 or value >= 999
    return abs(value) >= 100 and is_patterned(value)


def _without(levels: Floats, counts: Counts, *values: float) -> tuple[Floats, Counts]:
    """Return the levels and their counts without these values, which need not be among them."""
    for value in values:
        place = levels.searchsorted(value)
        if place < len(levels) and levels[place] == value:
            levels = np.concatenate([levels[:place], levels[place + 1 :]])
            counts = np.concatenate([counts[:place], counts[place + 1 :]])
    return levels, counts


def _core(levels: Floats, counts: Counts) -> tuple[Floats, Counts]:
    """Return the levels and counts without a family of repeated values far out at either end."""
    sizes = product(_family_sizes(counts), _family_sizes(counts[::-1]))
    for below, above in sorted(sizes, key=sum, reverse=True):
        end = len(levels) - above
        if end - below < 2:
            continue
        core, families = levels[below:end], (levels[:below], levels[end:])
        are_far_out = all(_is_far_out(each, core) for each in families)
        if are_far_out and counts[below:end].sum() > counts.sum() / 2:
            return core, counts[below:end]
    return levels, counts


def _family_sizes(counts: Counts) -> range:
    """Return how many of the first levels could be a family, in which every one is repeated."""
    repeated = list(takewhile(lambda count: count >= REPEATED, counts[:LARGEST_FAMILY]))
    return range(len(repeated) + 1)


def _is_far_out(family: Floats, core: Floats) -> bool:
    """Say whether these levels, if there are any, are close together and far from the `core`."""
    if not len(family):
        return True
    clearance = max(core[0] - family[-1], family[0] - core[-1])
    are_sentinels = family[-1] < 0 <= core[0] and clearance > OFF_SCALE * (core[1] - core[0])
    is_far = clearance >= SEVERAL * (core[-1] - core[0])
    return bool(clearance > np.ptp(family) and (is_far or are_sentinels))


def _judge(around: Surroundings, readings: Readings, is_usual_code: bool) -> Verdict:
    """Judge a value by how it is written and where it lies, and then by who has it.

    Nobody is asked about a value that less than a crowd has, since the answer would be released
    with the recipe. Unless it is one subject's trait, it is a gap, which costs the model little.
    """
    value = around.value
    if is_usual_code and not around.is_price:
        verdict = _judge_usual(around, readings)
    else:
        verdict = _judge_other(around, readings)
    if verdict == "real" and _is_stray_negative(around, readings):
        verdict = "doubt"
    if verdict == "real" or _is_trait(value, readings):
        return "real"
    if verdict == "doubt" and readings.are_rare(readings.values == value):
        return "gap"
    return verdict


def _judge_usual(around: Surroundings, readings: Readings) -> Verdict:
    """A usual code is a gap if it stands apart, and in doubt if it piles up among real values.

    One that stands apart is only in doubt if it could be a setting, as 9 could, or a state.
    """
    value, count = around.value, around.count
    if len(around.levels) < 2 and not _is_unmistakable(value):
        return "real"  # one of two states, such as -1 and 1
    stands_apart, piles_up = _stands_apart(around), _piles_up(around)
    if not (stands_apart or piles_up):
        return "real"
    here = readings.values == value
    approach = _approach(value, readings)
    if stands_apart and (around.is_far or not approach.is_gradual):
        if is_conventional(value) or (value >= 99 and not _rests_on(here, readings)):
            return "gap"
        return "doubt" if count >= REPEATED else "real"
    # In a series without memory every value is reached by a jump, and a cap at 99 is too.
    could_be_cap = not (_is_unmistakable(value) or around.is_inside or around.is_only_negative)
    is_reached = approach.is_gradual or (could_be_cap and not approach.is_leap)
    return "doubt" if piles_up and not is_reached else "real"


def _stands_apart(around: Surroundings) -> bool:
    """Say whether a usual code is clear of the other values.

    It must be far from them. Less will do for the only negative value, for one that is repeated
    beyond all the others, and for one that ends a short tail.
    """
    is_repeated = around.count >= REPEATED
    is_sentinel = around.is_only_negative and len(around.levels) > 2
    if is_sentinel and not np.isclose(around.clearance, around.resolution):
        return is_repeated or around.is_past_tail
    if not (around.is_off_scale and (around.is_outside or _is_unmistakable(around.value))):
        return False
    if is_repeated and around.clearance > min(around.tail, around.spread / 2):
        is_clear = not around.is_inside
    else:
        is_clear = around.clearance > NEAREST * max(around.tail, around.resolution)
    return around.is_far or is_clear


def _piles_up(around: Surroundings) -> bool:
    """Say whether a usual code comes far more often than its neighbours, or alone is negative."""
    times = REPEATED if _is_unmistakable(around.value) else PILE
    if around.count < times or len(around.levels) < MANY_LEVELS:
        return False
    return around.count >= times * around.largest_pile or around.is_only_negative


def _judge_other(around: Surroundings, readings: Readings) -> Verdict:
    """A value that is no usual code is in doubt if it comes again and again, far from the rest.

    It is a state if the series rests on it and it could mean off, idle or full.
    """
    value = around.value
    is_sentinel = around.is_only_negative and around.is_past_tail
    is_apart = (around.is_far or is_sentinel) and around.is_outside
    if not is_apart or len(around.levels) < 2 or around.is_setting:
        return "real"
    if around.count < REPEATED:
        return "real"
    could_be_state = value in (0, 1, PERCENT) or 0 < value < around.levels[0]
    if not could_be_state or is_patterned(value):
        return "doubt"
    # A few settings and "off" are an ordinary variable, however seldom it is off.
    if value == 0 and len(around.levels) < MANY_LEVELS and not around.is_remote:
        return "real"
    return "state" if _rests_on(readings.values == value, readings) else "doubt"


def is_patterned(value: float) -> bool:
    """Say whether a value is written as codes are, such as 888 or -7777."""
    return bool(PATTERNED.fullmatch(spell(value)))


def _is_stray_negative(around: Surroundings, readings: Readings) -> bool:
    """Say whether a value is like a -1 for "unknown" beside 0 and 1.

    It is rare, also beside the level that would mirror it. And the series comes to it from any
    level, whereas it comes to the real end of a scale from the level next to it.
    """
    if not (around.is_only_negative and 2 <= len(around.levels) < MANY_LEVELS):
        return False
    here = readings.values == around.value
    if here.mean() >= RARE_LEVEL or here.sum() >= around.counts[1] / 2:
        return False
    beside = readings.beside(here)
    jumps = (beside > around.levels[0]).sum()
    expected = len(beside) * around.counts[1:].sum() / around.counts.sum()
    is_evidence = expected >= REPEATED or here.sum() >= 2 * readings.runs(here)
    return not (is_evidence and jumps < expected / 2)


def _rests_on(here: NDArray[np.bool_], readings: Readings) -> bool:
    """Say whether these are half of the readings, or a fifth of them in several long runs."""
    runs = readings.runs(here)
    has_long_runs = runs >= REPEATED and here.sum() >= LONG_RUN * runs
    return bool(here.mean() >= 1 / 2 or (here.mean() >= 1 / 5 and has_long_runs))


def _is_trait(value: float, readings: Readings) -> bool:
    """Say whether a value fills the episodes of one subject, as a heavy patient's weight does.

    A far value that is the same in several subjects is nobody's trait. With too few subjects for
    the generator to pass over one, the value must also not be written as a code is.
    """
    values, episodes = readings.values, readings.episodes
    here = values == value
    own = np.isin(episodes, episodes[here])
    if value <= 0 or is_conventional(value) or own.all():
        return False
    if readings.holders(here) > 1 or here[own].mean() < 1 / 2:
        return False
    if readings.crowd > 1:
        return True
    seldom_moves = (np.diff(values[~here]) == 0).mean() > 1 / 2
    is_round = ROUND.fullmatch(spell(value))
    return not (is_usual(value) or is_patterned(value)) and bool(seldom_moves or not is_round)


@dataclass(frozen=True)
class Approach:
    """How a series comes to a value, and leaves it."""

    is_gradual: bool
    """Whether it is already near the value one step before."""
    is_leap: bool
    """Whether that step is much longer than its others."""


def _approach(value: float, readings: Readings) -> Approach:
    values = readings.values
    here = values == value
    jumps = np.abs(readings.beside(here) - value)
    elsewhere = (np.diff(readings.episodes) == 0) & ~here[1:] & ~here[:-1]
    steps = np.abs(np.diff(values))[elsewhere]
    if not (len(jumps) and len(steps)):
        return Approach(is_gradual=False, is_leap=False)
    jump, distance = np.median(jumps), np.median(np.abs(values[~here] - value))
    is_far_below = value <= -99  # no real series drifts down to such a code
    return Approach(
        is_gradual=bool(jump < GRADUAL * distance and not is_far_below),
        is_leap=bool(jump > LEAP * steps.mean()),
    )
