"""Missing-value codes, such as -999, are found among the readings of one variable.

A code differs from a real value in three ways: it is written in a telling way; no other reading
lies near it; and the series jumps to it. A real bound, such as a dry day's 0 or a sensor's cap,
has readings beside it. `find_codes` is the entry point, and docs/adding.md tabulates its rules.

A level is a distinct value of the variable. By how it is written, a value can be:

- usual, if files commonly use it for a gap, as they do 9, 99, -1 and -999;
- unmistakable, if real readings hardly ever repeat it, as with 999, -200 and 888;
- conventional, if it is usual, and also negative or unmistakable;
- patterned, if it looks like a code of someone's own, as 888 and -7777 do.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, takewhile
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from causalmint.tables.cells import Floats, Mask
from causalmint.tables.episodes import group_size_for

Integers = NDArray[np.int64]
Verdict = Literal["gap", "ambiguous", "state", "real"]
"""A gap is surely a code, and the owner is asked about an ambiguous value. A state, such as "off",
stands apart as a code does, but the series stays on it too much for it to be one."""

NINES = re.compile(r"-?9+(\.9+)?")
INTEGER_FILLS = {-32768, -32767, 32767, 65535, -2147483648, -2147483647, 2147483647, 4294967295}
OTHER_USUAL = {-1, -200, *INTEGER_FILLS}
HUGE = 1e20
"""From here on a value is some format's fill, as NetCDF's 9.97e36 is."""
ALL_NINES = [
    float(f"{sign}{'9' * digits}.{'9' * decimals}")
    for sign, digits, decimals in product("+-", range(1, 16), range(16))
]
USUAL_DOUBLES = np.array([*OTHER_USUAL, *ALL_NINES])
MAY_BE_USUAL = np.union1d(USUAL_DOUBLES, USUAL_DOUBLES.astype(np.float32))
"""Every usual code below `HUGE` is among these, whether a file held doubles or singles."""
PATTERNED = re.compile(r"-?(\d)\1\.?\1+\d?(\.\d+)?|-(\d)\3|255|-12[78]")
"""This matches values such as 888, -7777 and 9998, and the ends of a byte's range."""
ROUND = re.compile(r"-?[1-9]?\d0*")
"""This matches whole numbers with at most two significant digits."""

REPEATED = 3
"""The fewest readings at which a value is more than an accident."""
MANY_LEVELS = 6
"""With fewer levels, each has many readings, so a high count at one says nothing."""
MOST_SETTINGS = 15
"""The most levels of a variable that is chosen from a list, as a dose is."""
NEAREST = 10
"""How many readings, or levels, show what is normal beside a value."""
POINT_MASS = 5
"""How many times as often as any level beside it a value must come to be a point mass."""
OFF_SCALE = 2.5
"""Over this many times the resolution away, a value is not just the next on the scale."""
REMOTE = 3
"""This many times the others' whole range away, a value stands apart in any variable."""
GRADUAL = 0.7
"""A series comes to a value gradually if its last step is under this share of the distance."""
JUMP = 3
"""A step is a jump if it is over this many times the series' mean step."""
LARGEST_CLUSTER = 4
"""The most codes that lie side by side, as -7, -8 and -9 do."""
RARE_LEVEL = 0.1
"""The share of the readings under which a negative level may be a code beside a short scale."""
LONG_RUN = 4
"""The mean number of readings in a row from which a series stays on a value."""
PERCENT = 100
"""The full scale of a percentage."""


@dataclass(frozen=True)
class Readings:
    """These are one variable's finite values before any averaging, by episode and then by time.

    An argument `chosen` is a mask with an entry for each value.
    """

    values: Floats
    episodes: Integers
    """The episode of each value."""
    subjects: Integers
    """The subject of each of the source's episodes, also of those without a value here."""

    @property
    def group_size(self) -> int:
        """The fewest subjects that must have a value for a release to name it."""
        return group_size_for(len(np.unique(self.subjects)))

    @cached_property
    def sorted_values(self) -> Floats:
        """The values from least to greatest. Every order statistic comes from this one sort."""
        return np.sort(self.values)

    @property
    def median(self) -> float:
        """The middle value, or the mean of the two in the middle."""
        count = len(self.values)
        middle = slice((count - 1) // 2, count // 2 + 1)
        return float(self.sorted_values[middle].mean())

    def quantile(self, share: float) -> float:
        """Return the value that is nearest to having this share of the others below it."""
        rank = round(share * (len(self.values) - 1))
        return float(self.sorted_values[rank])

    def levels(self) -> tuple[Floats, Integers]:
        """Return the distinct values in order, and the number of readings at each."""
        is_edge = np.ones(len(self.values) + 1, dtype=bool)
        is_edge[1:-1] = self.sorted_values[1:] != self.sorted_values[:-1]
        edges = np.flatnonzero(is_edge)
        return self.sorted_values[edges[:-1]], np.diff(edges)

    def select(self, chosen: Mask) -> Self:
        """Return only the chosen readings."""
        if chosen.all():
            return self
        return replace(self, values=self.values[chosen], episodes=self.episodes[chosen])

    def count_subjects(self, chosen: Mask) -> int:
        """Return how many subjects have any of the chosen readings."""
        return len(np.unique(self.subjects[self.episodes[chosen]]))

    def are_rare(self, chosen: Mask) -> bool:
        """Say whether some subjects have the chosen readings, but fewer than `group_size`."""
        return 0 < self.count_subjects(chosen) < self.group_size

    def count_runs(self, chosen: Mask) -> int:
        """Return how many unbroken runs the chosen readings make within their episodes."""
        same_episode = np.diff(self.episodes) == 0
        continues_run = chosen[1:] & chosen[:-1] & same_episode
        return int(chosen.sum() - continues_run.sum())

    def neighbours(self, chosen: Mask) -> Floats:
        """Return the values just before and just after each run of the chosen readings."""
        same_episode = np.diff(self.episodes) == 0
        enters_run = same_episode & chosen[1:] & ~chosen[:-1]
        leaves_run = same_episode & chosen[:-1] & ~chosen[1:]
        before = self.values[:-1][enters_run]
        after = self.values[1:][leaves_run]
        return np.concatenate([before, after])


def find_codes(readings: Readings, real: Collection[float] = ()) -> dict[float, Verdict]:
    """Return a verdict for each value that is not plainly real. Those in `real` are no codes.

    The candidates are the usual codes, and the `NEAREST` repeated levels at either end.
    """
    levels, counts = readings.levels()
    repeated = levels[counts >= REPEATED]
    outermost = {*repeated[:NEAREST], *repeated[-NEAREST:]}
    usual = _usual_codes_among(levels)
    # The farthest come first, so that they are out of the way when the others are judged.
    median = readings.median
    candidates = np.array(sorted(usual | outermost, key=lambda value: -abs(value - median)))
    if not len(candidates):
        return {}
    candidate_counts = counts[levels.searchsorted(candidates)]
    are_real = is_among(candidates, real)
    # One code must not hide another, as -999 would hide -9999, or 98 would hide 97.
    levels, counts = _without(levels, counts, *filter(_is_unmistakable, candidates))
    levels, counts = _without_far_clusters(levels, counts)

    verdicts: dict[float, Verdict] = {}
    for value, count, is_real in zip(candidates, candidate_counts, are_real, strict=True):
        candidate = Candidate(value, int(count), *_without(levels, counts, value))
        if is_real or not len(candidate.levels):
            continue
        verdict = _judge(candidate, readings, is_usual_code=value in usual)
        if verdict != "real":
            verdicts[_as_written(value)] = verdict
            levels, counts = candidate.levels, candidate.counts
    return dict(sorted(verdicts.items()))


def is_among(values: Floats, codes: Collection[float]) -> Mask:
    """Say which values are among the codes, also where a file held them in single precision."""
    if not len(codes):
        return np.zeros(np.shape(values), dtype=bool)
    exact = np.array(list(codes), dtype=np.float64)
    with np.errstate(over="ignore"):
        return np.isin(values, [*exact, *exact.astype(np.float32)])


def format_value(value: float) -> str:
    """Return the shortest text that reads back as this value, without the sign of -0.0."""
    return repr(_as_written(value) + 0.0).removesuffix(".0")


def is_usual(value: float) -> bool:
    """Say whether a value is one that files commonly use for a gap."""
    if abs(value) >= HUGE or value in OTHER_USUAL:
        return True
    return bool(NINES.fullmatch(format_value(value)))


def is_conventional(value: float) -> bool:
    """Say whether a value is so widely used for a gap that naming it tells nothing of anyone."""
    return is_usual(value) and (value < 0 or _is_unmistakable(value))


def is_patterned(value: float) -> bool:
    """Say whether a value is written as codes are, such as 888 or -7777."""
    return bool(PATTERNED.fullmatch(format_value(value)))


def _is_unmistakable(value: float) -> bool:
    """Say whether a value is one that real readings hardly ever repeat, unlike 99 or -1."""
    if abs(value) < 99:
        return False
    if is_usual(value):
        return value <= -99 or value >= 999
    return abs(value) >= 100 and is_patterned(value)


def _as_written(value: float) -> float:
    """Return the number that was meant, so that a float32's -999.900024 is -999.9 again."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    is_integer = value % 1 == 0 and abs(value) < HUGE
    if float(single) == value and not is_integer:
        return float(str(single))
    return float(value)


def _usual_codes_among(levels: Floats) -> set[float]:
    """Return the levels that are usual codes. A search spares formatting each level as text."""
    positions = levels.searchsorted(MAY_BE_USUAL).clip(max=len(levels) - 1)
    present = MAY_BE_USUAL[levels[positions] == MAY_BE_USUAL]
    huge = levels[(levels <= -HUGE) | (levels >= HUGE)]
    if len(huge) > 2:  # The variable is that large, so only a power of ten could be a fill.
        magnitude = np.abs(huge)
        huge = huge[magnitude >= 10 ** np.ceil(np.log10(magnitude))]
    return set(filter(is_usual, np.concatenate([present, huge])))


def _without(levels: Floats, counts: Integers, *values: float) -> tuple[Floats, Integers]:
    """Return the levels and their counts without these values, which need not be among them."""
    for value in values:
        position = levels.searchsorted(value)
        if position < len(levels) and levels[position] == value:
            levels = np.delete(levels, position)
            counts = np.delete(counts, position)
    return levels, counts


def _without_far_clusters(levels: Floats, counts: Integers) -> tuple[Floats, Integers]:
    """Return the levels and counts without a cluster of repeated values far out at either end.

    The largest clusters are tried first. What is left must hold most of the readings.
    """
    sizes = product(_cluster_sizes(counts), _cluster_sizes(counts[::-1]))
    for below, above in sorted(sizes, key=sum, reverse=True):
        end = len(levels) - above
        if end - below < 2:
            continue
        bulk = levels[below:end]
        bulk_counts = counts[below:end]
        are_far = _is_far_cluster(levels[:below], bulk) and _is_far_cluster(levels[end:], bulk)
        if are_far and bulk_counts.sum() > counts.sum() / 2:
            return bulk, bulk_counts
    return levels, counts


def _cluster_sizes(counts: Integers) -> range:
    """Return how many of the first levels could be a cluster, in which every one is repeated."""
    repeated = list(takewhile(lambda count: count >= REPEATED, counts[:LARGEST_CLUSTER]))
    return range(len(repeated) + 1)


def _is_far_cluster(cluster: Floats, bulk: Floats) -> bool:
    """Say whether these levels, if there are any, are close together and far from the `bulk`.

    If they are the only negative ones, it is enough that they are off the bulk's scale.
    """
    if not len(cluster):
        return True
    lowest, second_lowest = bulk[:2]
    highest = bulk[-1]
    distance = max(lowest - cluster.max(), cluster.min() - highest)
    is_off_scale = distance > OFF_SCALE * (second_lowest - lowest)
    are_sentinels = cluster.max() < 0 <= lowest and is_off_scale
    is_remote = distance >= REMOTE * (highest - lowest)
    return bool(distance > np.ptp(cluster) and (is_remote or are_sentinels))


@dataclass(frozen=True)
class Candidate:
    """This is a value that may be a code, and how it lies among the variable's other readings.

    Most values are cleared by their nearest neighbours, so nothing is measured until it is needed.
    """

    value: float
    count: int
    """The number of readings that have the value."""
    levels: Floats
    """The distinct values of the other readings, in order."""
    counts: Integers
    """The number of readings at each of those levels."""

    @cached_property
    def nearest(self) -> Integers:
        """The positions of the `NEAREST` levels to the value, in order of distance."""
        position = int(self.levels.searchsorted(self.value))
        start = max(position - NEAREST, 0)
        nearby = np.arange(start, min(position + NEAREST, len(self.levels)))
        distances = np.abs(self.levels[nearby] - self.value)
        return nearby[distances.argsort()[:NEAREST]]

    @property
    def distance(self) -> float:
        """The distance from the value to the nearest level."""
        return float(np.abs(self.levels[self.nearest] - self.value).min())

    @cached_property
    def resolution(self) -> float:
        """The least distance between the nearest levels, or 0 if there is only one."""
        steps = np.diff(np.sort(self.levels[self.nearest]))
        return float(steps.min()) if len(steps) else 0.0

    @cached_property
    def tail_length(self) -> float:
        """The distance that the `NEAREST` readings cover. In a heavy tail it is long."""
        needed = int(self.counts[self.nearest].cumsum().searchsorted(NEAREST))
        farthest = self.nearest[min(needed, len(self.nearest) - 1)]
        return float(abs(self.levels[farthest] - self.value) - self.distance)

    @cached_property
    def percentiles(self) -> Floats:
        """The 1st and 99th percentiles of the other readings."""
        shares = self.counts.cumsum() / self.counts.sum()
        return self.levels[np.searchsorted(shares, [0.01, 0.99])]

    @property
    def spread(self) -> float:
        """The distance between the 1st and 99th percentiles of the other readings."""
        return float(np.ptp(self.percentiles))

    @property
    def is_outside_percentiles(self) -> bool:
        """Whether the value lies below the 1st percentile of the others, or above the 99th."""
        low, high = self.percentiles
        return not low <= self.value <= high

    @property
    def is_inside_range(self) -> bool:
        """Whether there are readings on both sides of the value."""
        return bool(self.levels[0] < self.value < self.levels[-1])

    @property
    def is_only_negative(self) -> bool:
        """Whether the value is negative, and no other reading is."""
        return bool(self.value < 0 <= self.levels[0])

    @property
    def is_off_scale(self) -> bool:
        """Whether the value is more than just the next one on a coarse scale."""
        return self.distance > OFF_SCALE * self.resolution

    @property
    def is_past_tail(self) -> bool:
        """Whether neither the resolution nor the tail accounts for the distance."""
        return self.is_off_scale and self.distance > self.tail_length

    @property
    def is_far(self) -> bool:
        """Whether the value is past the tail, and also over half the spread away."""
        return self.is_past_tail and self.distance > self.spread / 2

    @property
    def is_remote(self) -> bool:
        """Whether the distance is at least `REMOTE` times the others' whole range."""
        return bool(self.distance >= REMOTE * np.ptp(self.levels))

    @property
    def shares_decimals(self) -> bool:
        """Whether a third of the levels have the value's decimals, as prices have those of 9.99."""
        decimals = self.value % 1
        alike = np.isclose(self.levels % 1, decimals, atol=1e-4)
        return bool(decimals and alike.mean() >= 1 / 3)

    @property
    def is_price(self) -> bool:
        """Whether the value ends in nines only because the other levels do."""
        has_cents = self.value > 0 and self.value % 1 > 0
        return bool(has_cents and not _is_unmistakable(self.value) and self.shares_decimals)

    @property
    def is_setting(self) -> bool:
        """Whether the value is one more in a list, such as of doses, whose steps may be long.

        Consecutive whole numbers are a scale and no such list. A setting is not remote, unless it
        is the 100 of a percentage whose other settings reach a third of that.
        """
        if self.value <= 0 or _is_unmistakable(self.value):
            return False
        is_scale = (self.levels % 1 == 0).all() and (np.diff(self.levels) == 1).all()
        is_list = len(self.levels) <= MOST_SETTINGS and not is_scale
        if not (is_list or self.shares_decimals):
            return False
        is_full_scale = self.value == PERCENT and REMOTE * self.levels.max() >= PERCENT
        return bool(is_full_scale or not self.is_remote)


def _judge(candidate: Candidate, readings: Readings, is_usual_code: bool) -> Verdict:
    """Judge a value by how it is written and where it lies, and then by who has it.

    Nobody is asked about a value that fewer subjects have than the minimum group size, since the
    answer would be released with the recipe. Unless it is typical of one subject, it is a gap,
    which costs the model little.
    """
    if is_usual_code and not candidate.is_price:
        verdict = _judge_usual(candidate, readings)
    else:
        verdict = _judge_other(candidate, readings)
    if verdict == "real" and _is_stray_negative(candidate, readings):
        verdict = "ambiguous"
    if verdict == "real" or _is_typical_of_one_subject(candidate.value, readings):
        return "real"
    if verdict == "ambiguous" and readings.are_rare(readings.values == candidate.value):
        return "gap"
    return verdict


def _judge_usual(candidate: Candidate, readings: Readings) -> Verdict:
    """Judge a usual code, which is a gap if it stands apart from the other values.

    It is only ambiguous if it could also be a setting, as 9 could, or a state. One that does not
    stand apart is ambiguous if it is a point mass to which the series jumps.
    """
    value = candidate.value
    if len(candidate.levels) < 2 and not _is_unmistakable(value):
        return "real"  # It is one of two states, such as -1 and 1.
    stands_apart = _stands_apart(candidate)
    is_point_mass = _is_point_mass(candidate)
    if not (stands_apart or is_point_mass):
        return "real"
    approach = _approach(value, readings)
    if stands_apart and (candidate.is_far or not approach.is_gradual):
        if is_conventional(value) or (value >= 99 and not _stays_on(value, readings)):
            return "gap"
        return "ambiguous" if candidate.count >= REPEATED else "real"
    # In a series without memory no value is reached gradually, and so neither is a cap at 99.
    is_no_cap = _is_unmistakable(value) or candidate.is_inside_range or candidate.is_only_negative
    is_reached = approach.is_gradual or not (is_no_cap or approach.is_jump)
    return "ambiguous" if is_point_mass and not is_reached else "real"


def _stands_apart(candidate: Candidate) -> bool:
    """Say whether a usual code is clear of the other values.

    It must be far from them. Less will do for the only negative value, for one that is repeated
    beyond all the others, and for one that ends a short tail.
    """
    is_repeated = candidate.count >= REPEATED
    is_sentinel = candidate.is_only_negative and len(candidate.levels) > 2
    if is_sentinel and not np.isclose(candidate.distance, candidate.resolution):
        return is_repeated or candidate.is_past_tail
    if not candidate.is_off_scale:
        return False
    if not (candidate.is_outside_percentiles or _is_unmistakable(candidate.value)):
        return False
    if candidate.is_far:
        return True
    if is_repeated and candidate.distance > min(candidate.tail_length, candidate.spread / 2):
        return not candidate.is_inside_range
    return candidate.distance > NEAREST * max(candidate.tail_length, candidate.resolution)


def _is_point_mass(candidate: Candidate) -> bool:
    """Say whether a usual code comes far more often than its neighbours, or alone is negative."""
    factor = REPEATED if _is_unmistakable(candidate.value) else POINT_MASS
    if candidate.count < factor or len(candidate.levels) < MANY_LEVELS:
        return False
    largest_nearby = int(candidate.counts[candidate.nearest].max())
    return candidate.count >= factor * largest_nearby or candidate.is_only_negative


def _judge_other(candidate: Candidate, readings: Readings) -> Verdict:
    """Judge a value that is no usual code, which is ambiguous if it is repeated far from the rest.

    It is a state instead if the series stays on it, and it could mean off, idle or full.
    """
    value = candidate.value
    is_sentinel = candidate.is_only_negative and candidate.is_past_tail
    is_apart = (candidate.is_far or is_sentinel) and candidate.is_outside_percentiles
    if not is_apart or len(candidate.levels) < 2:
        return "real"
    if candidate.count < REPEATED or candidate.is_setting:
        return "real"
    could_be_state = value in (0, 1, PERCENT) or 0 < value < candidate.levels.min()
    if not could_be_state or is_patterned(value):
        return "ambiguous"
    # A few settings and "off" are an ordinary variable, however seldom it is off.
    if value == 0 and len(candidate.levels) < MANY_LEVELS and not candidate.is_remote:
        return "real"
    return "state" if _stays_on(value, readings) else "ambiguous"


def _is_stray_negative(candidate: Candidate, readings: Readings) -> bool:
    """Say whether a value is like a -1 for "unknown" beside 0 and 1.

    It is rare, and under half as common as the level that would mirror it. And the series comes to
    it from any level, whereas it comes to the real end of a scale from the level next to it. So
    the value is cleared if it has under half as many jumps as random timing would give, provided
    that enough were expected, or that it comes in runs.
    """
    if not (candidate.is_only_negative and 2 <= len(candidate.levels) < MANY_LEVELS):
        return False
    at_value = readings.values == candidate.value
    _, *higher_counts = candidate.counts
    mirror_count, *_ = higher_counts
    if at_value.mean() >= RARE_LEVEL or at_value.sum() >= mirror_count / 2:
        return False
    neighbours = readings.neighbours(at_value)
    jumps = (neighbours > candidate.levels.min()).sum()
    expected_jumps = len(neighbours) * sum(higher_counts) / candidate.counts.sum()
    comes_in_runs = at_value.sum() >= 2 * readings.count_runs(at_value)
    has_evidence = expected_jumps >= REPEATED or comes_in_runs
    return not (has_evidence and jumps < expected_jumps / 2)


def _stays_on(value: float, readings: Readings) -> bool:
    """Say whether a value is half of the readings, or a fifth of them in several long runs."""
    at_value = readings.values == value
    share = at_value.mean()
    runs = readings.count_runs(at_value)
    has_long_runs = runs >= REPEATED and at_value.sum() >= LONG_RUN * runs
    return bool(share >= 1 / 2 or (share >= 1 / 5 and has_long_runs))


def _is_typical_of_one_subject(value: float, readings: Readings) -> bool:
    """Say whether a value fills the episodes of one subject, as a heavy patient's weight does.

    A far value that is the same in several subjects is more likely a code. With too few subjects
    for the generator to pass over one, the value must also not be written as a code is, and it may
    be round only in a variable that seldom changes.
    """
    at_value = readings.values == value
    in_its_episodes = np.isin(readings.episodes, readings.episodes[at_value])
    if value <= 0 or is_conventional(value) or in_its_episodes.all():
        return False
    if readings.count_subjects(at_value) > 1 or at_value[in_its_episodes].mean() < 1 / 2:
        return False
    if readings.group_size > 1:
        return True
    if is_usual(value) or is_patterned(value):
        return False
    seldom_changes = (np.diff(readings.values[~at_value]) == 0).mean() > 1 / 2
    return bool(seldom_changes or not ROUND.fullmatch(format_value(value)))


class Approach(NamedTuple):
    """This says how a series comes to a value, and leaves it."""

    is_gradual: bool
    """Whether it is already near the value one step before."""
    is_jump: bool
    """Whether that step is much longer than its others."""


def _approach(value: float, readings: Readings) -> Approach:
    """Compare the median step to or from a value with its distance, and with the other steps."""
    values = readings.values
    at_value = values == value
    steps_to_value = np.abs(readings.neighbours(at_value) - value)
    same_episode = np.diff(readings.episodes) == 0
    is_elsewhere = same_episode & ~at_value[1:] & ~at_value[:-1]
    other_steps = np.abs(np.diff(values))[is_elsewhere]
    if not (len(steps_to_value) and len(other_steps)):
        return Approach(is_gradual=False, is_jump=False)
    step = np.median(steps_to_value)
    distance = np.median(np.abs(values[~at_value] - value))
    is_far_below = value <= -99  # No real series drifts down to such a code.
    return Approach(
        is_gradual=bool(step < GRADUAL * distance and not is_far_below),
        is_jump=bool(step > JUMP * other_steps.mean()),
    )
