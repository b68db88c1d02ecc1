"""Taking codes and lone wild readings out of a variable, and saying what was done.

Telling lone wild readings from a real heavy tail.

A reading is wild only if all of these hold: it is several times as far from the median as the
ordinary readings reach; the tail of those readings makes it all but impossible, or their peaks all
last; there are few like it; and the series neither rises to it nor recedes from it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.tables.advice import Concern
from causalmint.tables.codes import (
    Readings,
    Verdict,
    find_codes,
    is_conventional,
    is_patterned,
    is_usual,
    matches,
    spell,
)
from causalmint.tables.doubts import Doubts, Question, spell_options

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

P_VALUE = 1e-3
"""How often the fitted tail may put a series' largest reading where it is taken for wild."""
APART, FAR_APART, BEYOND_ANY_TAIL = 2.5, 30, 80
"""How many times as far from the median as the next reading a wild one lies."""
SURGE = 4
"""Loads and delays do rise for a moment to this many times their median."""
RECESSION = 8
"""After an event, the next reading keeps at least one part in this many of its height."""
LONGEST_RUN = 3
"""The most readings in a row that are a glitch, and not an event."""
SHORTEST_TAIL = 10
FITTED_TAIL = (60, 500)
"""A tail is fitted to the top tenth of the readings, kept between these numbers."""


def lone_wild_readings(readings: Readings) -> Mask:
    """Say which readings are wild."""
    values, median = readings.values, readings.median
    wild = _dropouts(readings)
    for sign in (-1, 1):
        reach = _ordinary_reach(readings, sign)
        if reach < np.inf:
            alone = _alone(sign * (values - median), reach, readings.episodes)
            wild |= alone & ~_could_be_surge(values, median, reach)
    return wild


def far_readings(readings: Readings) -> tuple[list[float], dict[str, float]]:
    """Return the readings far beyond the usual range, whether they are real or not.

    With them comes a valid range that leaves them out. It has a "min" or a "max" only on a side
    where there are some.
    """
    values = readings.values
    lowest, highest, margin = -np.inf, np.inf, np.inf
    # The second rule sees a group that is large enough to move the first one's percentiles.
    for share, times in ((0.01, 4), (0.1, 30)):
        low, high = readings.quantile(share), readings.quantile(1 - share)
        reach = times * (high - low)
        if reach:
            lowest = max(lowest, low - reach)
            highest = min(highest, high + reach)
            margin = min(margin, reach)
    valid = {}
    if readings.quantile(0) < lowest:
        valid["min"] = -_round_below(-lowest, margin, -values)
    if readings.quantile(1) > highest:
        valid["max"] = _round_below(highest, margin, values)
    return values[(values < lowest) | (values > highest)].tolist(), valid


def _round_below(limit: float, margin: float, values: Floats) -> float:
    """Return a round number a little below `limit`, by less than `margin`.

    It may be published with a recipe, so it is none of the `values`.
    """
    decimals = -math.floor(math.log10(margin / 2))
    bound = round(math.floor(limit * 10.0**decimals) / 10.0**decimals, decimals)
    for finer in range(decimals + 1, decimals + 10):
        if bound not in values:
            break
        bound = round(bound - 5 / 10.0**finer, finer)
    return bound


def _dropouts(readings: Readings) -> Mask:
    """Say which readings are a stray 0 in a variable that otherwise keeps well above it."""
    values, median = readings.values, readings.median
    zeros = np.count_nonzero(values == 0)
    few, _ = _most_wild(len(values))
    if 0 < zeros <= few:
        least = values[values != 0].min()
        if least > median / 2 and len(readings.levels()[0]) > SHORTEST_TAIL:
            return _alone(median - values, median - least, readings.episodes)
    return np.zeros(len(values), dtype=bool)


def _could_be_surge(values: Floats, median: float, reach: float) -> Mask:
    """Say which readings a positive quantity, such as a latency, could really have jumped to.

    One that keeps within a few percent of its level, such as air pressure, makes no such jumps.
    Nor does one that otherwise moves smoothly, such as a temperature.
    """
    ordinary = values.clip(median - reach, median + reach)
    is_smooth = np.abs(np.diff(ordinary)).mean() < 0.6 * np.abs(ordinary - median).mean()
    if is_smooth or reach < median / FAR_APART:
        return np.zeros(len(values), dtype=bool)
    rises = (values > median) & (values < min(SURGE * median, median + FAR_APART * reach))
    dips = (values < median) & (values > max(0, median - FAR_APART / 3 * reach))
    return rises | dips


def _most_wild(readings: int) -> tuple[int, int]:
    """Return how many readings can be wild if they lie apart, and if they lie far apart."""
    few = 3 if readings < 1000 else 5
    return max(few, readings // 1000), max(2 * few, readings // 200)


def _ordinary_reach(readings: Readings, sign: int) -> float:
    """Return the largest excess over the median, on one side, that is not wild by its size.

    The largest group is sought that both lies apart from the next reading, and is beyond what the
    other readings make plausible. Without such a group, the reach is infinite.
    """
    values, ordered, median = readings.values, readings.ordered, readings.median
    below = ordered[: ordered.searchsorted(median, "left")]
    above = ordered[ordered.searchsorted(median, "right") :]
    top = above[::-1] - median if sign > 0 else median - below
    few, most = _most_wild(len(values))
    floor = 0.0
    if len(below) + len(above) <= few:
        floor = abs(median)  # a constant has no scale but its level
    elif len(top) < 2 * SHORTEST_TAIL:
        # The readings on the other side give the scale.
        floor = max(-np.quantile(sign * (values - median), 0.05), 0)
    counts = np.arange(min(most, len(top)), 0, -1)
    reaches = np.append(top[: most + 1], 0)[counts].clip(min=floor)
    factors = np.where(counts <= few, APART, FAR_APART)
    is_apart = (reaches > 0) & (top[counts - 1] > reaches * factors)
    for count, reach in zip(counts[is_apart].tolist(), reaches[is_apart], strict=True):
        excess = sign * (values - median)
        if top[count - 1] > _plausible(excess, top[count:], count, reach, floor):
            return float(reach)
    return np.inf


def _plausible(excess: Floats, rest: Floats, count: int, reach: float, floor: float) -> float:
    """Return the excess that `count` real readings could have, beyond a `rest` up to `reach`."""
    if len(rest) < SHORTEST_TAIL:  # too few to fit a tail to
        return reach * (FAR_APART if floor else BEYOND_ANY_TAIL)
    if _peaks_last(excess, reach):
        return reach
    return min(_tail_limit(rest, count, len(excess)), BEYOND_ANY_TAIL * reach)


def _peaks_last(excess: Floats, reach: float) -> bool:
    """Say whether the highest readings up to `reach` all have a high neighbour, as a river's do.

    Such a series makes no lone spikes, however heavy its tail is.
    """
    ordinary = np.flatnonzero((excess > 0) & (excess <= reach))
    highest = ordinary[np.argsort(excess[ordinary])[-SHORTEST_TAIL:]]
    padded = np.r_[0, excess, 0]
    retained = np.maximum(padded[highest], padded[highest + 2]) / excess[highest]
    return bool(retained.min() > 0.3 and np.median(retained) > 0.6)


def _tail_limit(top: Floats, count: int, readings: int) -> float:
    """Return the excess that `count` more readings would pass only with probability `P_VALUE`.

    `top` holds the other positive excesses, largest first.
    """
    # Many counts are tried, so larger ones need more evidence.
    probability = (P_VALUE / count**3) ** (1 / count)
    size = int(np.clip(readings // 10, *FITTED_TAIL))
    # Both fits err on the high side, so the lower one holds.
    by_whole_tail = _pareto_limit(top[: size + 1], probability)
    by_very_top = _power_limit(top[: 3 * SHORTEST_TAIL], probability)
    return max(min(by_whole_tail, by_very_top), _spike_limit(top[:SHORTEST_TAIL], probability))


def _spike_limit(highest: Floats, probability: float) -> float:
    """Return the limit that a few spikes above a light tail set, or 0 if there are none.

    They hardly move a fit to the whole tail, so they get one of their own.
    """
    if highest[0] <= APART * highest[-1]:
        return 0.0
    return max(_power_limit(highest, probability), 2 * SURGE * float(highest[0]))


def _power_limit(top: Floats, probability: float) -> float:
    """Return the level passed with probability `probability`, by Hill's estimate of a power law."""
    index = np.log(top[:-1] / top[-1]).mean()
    return float(top[0] * probability**-index)


def _pareto_limit(top: Floats, probability: float) -> float:
    """Return the level passed with probability `probability`, by a generalised Pareto tail.

    The fit is the moment estimator of Dekkers, Einmahl and de Haan (1989). Its shape is raised by
    one standard error, and is never that of a bounded tail.
    """
    size, threshold = len(top) - 1, top[-1]
    logs = np.log(top[:-1] / threshold)
    first, second = logs.mean(), (logs**2).mean()
    if second <= first**2 * (1 + 1e-9):
        return float(top[0])
    bounded_part = 1 - 0.5 / (1 - first**2 / second)
    shape = max(first + bounded_part + size**-0.5, 1e-3)
    scale = threshold * first * (1 - max(bounded_part, -1))
    return float(threshold + scale * ((size / probability) ** shape - 1) / shape)


def _alone(excess: Floats, limit: float, episodes: NDArray[np.int64]) -> Mask:
    """Say which readings beyond `limit` stand in short runs between ordinary readings."""
    beyond = np.flatnonzero(excess > limit)
    breaks = (np.diff(beyond) > 1) | (np.diff(episodes[beyond]) != 0)
    raised = np.quantile(excess, 0.99)
    alone = np.zeros(len(excess), dtype=bool)
    for run in np.split(beyond, np.flatnonzero(breaks) + 1):
        beside = [i for i in (run[0] - 1, run[-1] + 1) if 0 <= i < len(excess)]
        beside = [i for i in beside if episodes[i] == episodes[run[0]]]
        is_event = any(excess[i] > max(raised, excess[run].min() / RECESSION) for i in beside)
        alone[run] = len(run) <= LONGEST_RUN and not is_event
    return alone


FEWEST_READINGS = 20
"""Fewer do not show what is usual for a variable."""
ROUNDS = 3


@dataclass(frozen=True)
class Screening:
    """What was found among the readings of one variable. Each dictionary counts readings."""

    variable: str
    readings: int
    declared: dict[float, int]
    """The codes that the source's entry gives."""
    found: dict[float, int]
    """The codes that it does not."""
    doubts: dict[float, int]
    states: dict[float, int]
    """Values that stand apart, and were kept because the series rests on them."""
    wild: list[float]
    far: list[float]
    """Readings far beyond the usual range that were kept."""
    valid: dict[str, float]
    """The "min" and "max" of a range without them. These are round, and nobody's reading."""
    rare: set[float]
    """Those of these codes that less than a crowd has. No release may name or count them."""
    are_wild_rare: bool
    """Whether less than a crowd has a wild reading."""


def screen(
    variable: str,
    readings: Readings,
    declared: list[float],
    real: list[float] | Literal["all"],
) -> tuple[NDArray[np.bool_], Screening]:
    """Return which readings are gaps, and why.

    `declared` are known to be codes, and `real` to be none.
    """
    values = readings.values
    _require_common(variable, readings, declared, [] if real == "all" else real)
    gaps = matches(values, declared)
    wild = np.zeros(len(values), dtype=bool)
    verdicts: dict[float, Verdict] = {}

    def judged(*kinds: Verdict) -> list[float]:
        return [value for value, verdict in verdicts.items() if verdict in kinds]

    # A code or a wild reading can hide a smaller one, so what is left is searched again.
    left = readings.where(~gaps)
    for _ in range(ROUNDS):
        earlier = len(left.values)
        if real == "all" or earlier < FEWEST_READINGS:
            break
        verdicts |= find_codes(left, real)
        gaps |= matches(values, judged("gap", "doubt"))
        left = left.where(~matches(left.values, judged("gap", "doubt")))
        if len(left.values) < FEWEST_READINGS:
            break
        lone = lone_wild_readings(left) & ~matches(left.values, real)
        wild[~gaps] = lone
        gaps |= wild
        left = left.where(~lone)
        if len(left.values) == earlier:
            break

    def counted(codes: list[float]) -> dict[float, int]:
        counts = {code: int(matches(values, [code]).sum()) for code in codes}
        return {code: count for code, count in counts.items() if count}

    codes = [*declared, *judged("gap")]
    kept = left.where(~matches(left.values, [] if real == "all" else real))
    is_searched = real != "all" and len(kept.values) >= FEWEST_READINGS
    far, valid = far_readings(kept) if is_searched else ([], {})
    return gaps, Screening(
        variable=variable,
        readings=len(values),
        declared=counted(declared),
        found=counted(judged("gap")),
        doubts=counted(judged("doubt")),
        states=counted(judged("state")),
        wild=values[wild].tolist(),
        far=far,
        valid=valid,
        rare={code for code in codes if readings.are_rare(matches(values, [code]))},
        are_wild_rare=readings.are_rare(wild),
    )


def _require_common(
    variable: str, readings: Readings, declared: list[float], real: list[float]
) -> None:
    """Refuse an entry that names a value of a few subjects, since the entry is released."""
    for value in declared:
        if not is_conventional(value) and readings.are_rare(matches(readings.values, [value])):
            raise too_rare(variable, value, readings.crowd, "codes")
    for value in real:
        if readings.are_rare(matches(readings.values, [value])):
            raise too_rare(variable, value, readings.crowd, "real")


def too_rare(
    variable: str, value: float, crowd: int, key: Literal["missing", "codes", "real"]
) -> CausalmintError:
    """Return the error for a value under a `key` of the source that less than a crowd has."""
    return CausalmintError(
        f'"{variable}" is {spell(value)} in fewer than {crowd} subjects, and source.{key} would '
        "publish that value with the recipe.\nLeave it out: the generator passes over the most "
        "extreme few subjects. Or name no value: give the variable a valid range if this is an "
        f"error, or use {_option('real', variable)} if all are real. When you replace an entry, "
        f"{spell_options({'unset': key})} removes an earlier one."
    )


def require_no_doubt(screenings: list[Screening]) -> None:
    """Raise one error for all the values that look like codes, but could be real."""
    questions = []
    for each in screenings:
        for value, count in each.doubts.items():
            finding = (
                f'"{each.variable}" is {spell(value)} in {count:,} of {each.readings:,} readings, '
                "which looks like a missing-value code."
            )
            named = [f"{each.variable}={spell(value)}"]
            answers = [("it is a gap", {"missing": named}), ("it is real", {"real": named})]
            if value > 0 and not is_usual(value) and not is_patterned(value):
                answers.reverse()
            questions.append(Question(finding, dict(answers)))
    if questions:
        raise Doubts(*questions)


def changes(each: Screening) -> Iterator[Concern]:
    """Say which readings of a variable became gaps."""
    name = f'"{each.variable}"'
    uncounted = f"In {name}, a few readings that looked like codes or errors became gaps."
    for code, count in (each.declared | each.found).items():
        fact = f"In {name}, the missing-value code {spell(code)} was read as a gap {_times(count)}."
        for_datasheet = uncounted if code in each.rare else fact
        if code in each.declared:
            yield Concern(fact, for_datasheet)
            continue
        remedy = _option("real", each.variable, None if code in each.rare else code)
        advice = f"It stands apart from the rest. If it is real, use {remedy}."
        yield Concern(f"{fact} {advice}", for_datasheet)
    if each.wild:
        fact = f"In {name}, {len(each.wild):,} lone wild reading(s) became gaps"
        example = spell(max(each.wild, key=abs))
        remedy = _option("real", each.variable)
        for_datasheet = f"{fact}."
        if each.are_wild_rare:
            for_datasheet = f"In {name}, one or more lone wild readings became gaps."
        yield Concern(f"{fact}, such as {example}. If they are real, use {remedy}.", for_datasheet)


def suspicions(each: Screening) -> Iterator[Concern]:
    """Say which odd readings of a variable were kept."""
    name = f'"{each.variable}"'
    for value, count in each.states.items():
        yield Concern(
            f"{name} rests on {spell(value)} for {count:,} readings, apart from its other values. "
            f"If that is a missing-value code, use {_option('missing', each.variable, value)}.",
            f"{name} often rests on one value apart from its others, which was taken to be real.",
        )
    if each.far:
        ends = {end: spell(bound) for end, bound in each.valid.items()}
        remedy = spell_options({"valid": {each.variable: ends}})
        yield Concern(
            f"{name} has {len(each.far):,} reading(s) far beyond its usual range, such as "
            f"{max(each.far, key=abs):g}. They are kept, since they could be a real heavy tail. If "
            f"they are errors, such as of units, use {remedy}.",
            f"{name} has readings far beyond its usual range, which were kept. They may be a real "
            "heavy tail, or errors such as a change of units.",
        )


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _option(flag: str, variable: str, value: float | None = None) -> str:
    argument = variable if value is None else f"{variable}={spell(value)}"
    return spell_options({flag: argument})
