"""Screening turns a variable's missing-value codes and outliers into gaps, and says what it did.

`screen` is the entry point, and `causalmint.tables.codes` finds the codes. An outlier, which
messages call a lone wild reading, must be told from a real heavy tail. So all of these must hold:

- It is several times as far from the median as the ordinary readings reach.
- The tail of those readings makes it all but impossible, or their peaks all last several steps.
- There are few like it.
- The series neither rises to it nor recedes from it.

The excess of a reading is its signed distance from the median, towards the side being searched.
docs/adding.md gives the error rates of these rules, from benchmarks/screening.py.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from causalmint.errors import CausalmintError
from causalmint.tables.advice import Concern
from causalmint.tables.cells import Floats, Mask
from causalmint.tables.codes import (
    Integers,
    Readings,
    Verdict,
    find_codes,
    format_value,
    is_among,
    is_conventional,
    is_patterned,
    is_usual,
)
from causalmint.tables.questions import AmbiguousInput, Question, spell_options

FEWEST_READINGS = 20
"""Fewer readings do not show what is normal for a variable, so they are not searched."""
ROUNDS = 3
"""A code or an outlier can hide a smaller one, so the search is made up to this many times."""
P_VALUE = 1e-3
"""How often the fitted tail may put a series' largest reading where it is taken for an outlier."""
APART = 2.5
"""An outlier lies over this many times as far from the median as the next reading."""
FAR_APART = 30
"""At this many times as far, a larger group of readings can be outliers."""
BEYOND_ANY_TAIL = 80
"""At this many times as far, no fitted tail accounts for a reading."""
SURGE = 4
"""Loads and delays do rise for a moment to this many times their median."""
RECESSION = 8
"""After an event, the next reading keeps at least one part in this many of its height."""
LONGEST_RUN = 3
"""The most readings in a row that are a glitch, and not an event."""
SHORTEST_TAIL = 10
"""The fewest readings to which a tail can be fitted."""
FITTED_TAIL = (60, 500)
"""A tail is fitted to the top tenth of the readings, kept between these numbers."""
FENCES = {0.01: 4, 0.1: 30}
"""A reading is far if it passes a quantile, or the opposite one, by this many times the distance
between the two. The second rule sees a group that is large enough to move the first's quantiles."""


@dataclass(frozen=True)
class Screening:
    """This is what was found in one variable. A dictionary by value gives numbers of readings."""

    variable: str
    reading_count: int
    declared_codes: dict[float, int]
    """The codes that the source's entry gives."""
    found_codes: dict[float, int]
    """The codes that it does not give."""
    ambiguous: dict[float, int]
    """The values that look like codes, but could be real."""
    states: dict[float, int]
    """The values that stand apart, and were kept because the series stays on them."""
    outliers: list[float]
    far: list[float]
    """The readings far beyond the usual range that were kept."""
    valid: dict[str, float]
    """The "min" and "max" of a range without those. They are round, and nobody's reading."""
    rare_codes: set[float]
    """The codes of fewer subjects than the minimum group size. No release names or counts them."""
    are_outliers_rare: bool
    """Whether fewer subjects than the minimum group size have an outlier."""


def screen(
    variable: str, readings: Readings, declared: list[float], real: list[float] | Literal["all"]
) -> tuple[Mask, Screening]:
    """Return which readings become gaps, and why.

    The values in `declared` are known to be codes, and those in `real` to be real. An ambiguous
    value becomes a gap too, so the caller must refuse it.
    """
    values = readings.values
    real_values = [] if real == "all" else real
    _require_common(variable, readings, declared, real_values)
    is_gap = is_among(values, declared)
    is_outlier = np.zeros(len(values), dtype=bool)
    verdicts: dict[float, Verdict] = {}

    def judged(*kinds: Verdict) -> list[float]:
        return [value for value, verdict in verdicts.items() if verdict in kinds]

    def counted(codes: list[float]) -> dict[float, int]:
        counts = {code: int(is_among(values, [code]).sum()) for code in codes}
        return {code: count for code, count in counts.items() if count}

    remaining = readings.select(~is_gap)
    for _ in range(ROUNDS):
        count_before = len(remaining.values)
        if real == "all" or count_before < FEWEST_READINGS:
            break
        verdicts |= find_codes(remaining, real_values)
        removed = judged("gap", "ambiguous")
        is_gap |= is_among(values, removed)
        remaining = remaining.select(~is_among(remaining.values, removed))
        if len(remaining.values) < FEWEST_READINGS:
            break
        is_new_outlier = _find_outliers(remaining) & ~is_among(remaining.values, real_values)
        is_outlier[~is_gap] = is_new_outlier
        is_gap |= is_outlier
        remaining = remaining.select(~is_new_outlier)
        if len(remaining.values) == count_before:
            break

    unconfirmed = remaining.select(~is_among(remaining.values, real_values))
    is_searched = real != "all" and len(unconfirmed.values) >= FEWEST_READINGS
    far, valid = _find_far_readings(unconfirmed) if is_searched else ([], {})
    codes = [*declared, *judged("gap")]
    return is_gap, Screening(
        variable=variable,
        reading_count=len(values),
        declared_codes=counted(declared),
        found_codes=counted(judged("gap")),
        ambiguous=counted(judged("ambiguous")),
        states=counted(judged("state")),
        outliers=values[is_outlier].tolist(),
        far=far,
        valid=valid,
        rare_codes={code for code in codes if readings.are_rare(is_among(values, [code]))},
        are_outliers_rare=readings.are_rare(is_outlier),
    )


def require_unambiguous(screenings: list[Screening]) -> None:
    """Raise one error that asks about all the values that look like codes, but could be real."""
    questions = []
    for screening in screenings:
        for value, count in screening.ambiguous.items():
            finding = (
                f'"{screening.variable}" is {format_value(value)} in {count:,} of '
                f"{screening.reading_count:,} readings, which looks like a missing-value code."
            )
            named = [f"{screening.variable}={format_value(value)}"]
            answers = [("it is a gap", {"missing": named}), ("it is real", {"real": named})]
            if value > 0 and not is_usual(value) and not is_patterned(value):
                answers.reverse()  # The likeliest answer comes first.
            questions.append(Question(finding, dict(answers)))
    if questions:
        raise AmbiguousInput(*questions)


def describe_changes(screening: Screening) -> Iterator[Concern]:
    """Say which readings of a variable became gaps, but tell the datasheet nothing that is rare."""
    name = screening.variable
    uncounted = f'In "{name}", a few readings that looked like codes or errors became gaps.'
    for code, count in (screening.declared_codes | screening.found_codes).items():
        is_rare = code in screening.rare_codes
        times = "once" if count == 1 else f"{count:,} times"
        fact = (
            f'In "{name}", the missing-value code {format_value(code)} was read as a gap {times}.'
        )
        for_owner = fact
        if code not in screening.declared_codes:
            remedy = _option("real", name, None if is_rare else code)
            for_owner += f" It stands apart from the rest. If it is real, use {remedy}."
        yield Concern(for_owner, uncounted if is_rare else fact)
    if screening.outliers:
        fact = f'In "{name}", {len(screening.outliers):,} lone wild reading(s) became gaps'
        example = format_value(max(screening.outliers, key=abs))
        remedy = _option("real", name)
        for_datasheet = f"{fact}."
        if screening.are_outliers_rare:
            for_datasheet = f'In "{name}", one or more lone wild readings became gaps.'
        yield Concern(f"{fact}, such as {example}. If they are real, use {remedy}.", for_datasheet)


def describe_kept(screening: Screening) -> Iterator[Concern]:
    """Say which odd readings of a variable were kept: its states, and its far readings."""
    name = screening.variable
    for value, count in screening.states.items():
        yield Concern(
            f'"{name}" rests on {format_value(value)} for {count:,} readings, apart from its other '
            f"values. If that is a missing-value code, use {_option('missing', name, value)}.",
            f'"{name}" often rests on one value apart from its others, which was taken to be real.',
        )
    if screening.far:
        bounds = {end: format_value(bound) for end, bound in screening.valid.items()}
        remedy = spell_options({"valid": {name: bounds}})
        yield Concern(
            f'"{name}" has {len(screening.far):,} reading(s) far beyond its usual range, such as '
            f"{max(screening.far, key=abs):g}. They are kept, since they could be a real heavy "
            f"tail. If they are errors, such as of units, use {remedy}.",
            f'"{name}" has readings far beyond its usual range, which were kept. They may be a '
            "real heavy tail, or errors such as a change of units.",
        )


def rare_value_error(
    variable: str, value: float, group_size: int, key: Literal["missing", "codes", "real"]
) -> CausalmintError:
    """Return the error for a value under a `key` of the source that too few subjects have."""
    return CausalmintError(
        f'"{variable}" is {format_value(value)} in fewer than {group_size} subjects, and '
        f"source.{key} would publish that value with the recipe.\n"
        "Leave it out: the generator passes over the most extreme few subjects. Or name no value: "
        "give the variable a valid range if this is an error, or use "
        f"{_option('real', variable)} if all are real. When you replace an entry, "
        f"{spell_options({'unset': key})} removes an earlier one."
    )


def _require_common(
    variable: str, readings: Readings, declared: list[float], real: list[float]
) -> None:
    """Refuse an entry that names a value of a few subjects, since the entry is released."""
    for value in declared:
        if not is_conventional(value) and readings.are_rare(is_among(readings.values, [value])):
            raise rare_value_error(variable, value, readings.group_size, "codes")
    for value in real:
        if readings.are_rare(is_among(readings.values, [value])):
            raise rare_value_error(variable, value, readings.group_size, "real")


def _option(flag: str, variable: str, value: float | None = None) -> str:
    """Return an option such as `--real pH=0`, as it is typed in a shell."""
    argument = variable if value is None else f"{variable}={format_value(value)}"
    return spell_options({flag: argument})


def _find_outliers(readings: Readings) -> Mask:
    """Say which readings are outliers, on either side of the median."""
    values = readings.values
    median = readings.median
    is_outlier = _find_dropouts(readings)
    for sign in (-1, 1):
        reach = _ordinary_reach(readings, sign)
        if reach < np.inf:
            is_isolated = _find_isolated(sign * (values - median), reach, readings.episodes)
            is_outlier |= is_isolated & ~_could_be_surge(values, median, reach)
    return is_outlier


def _find_dropouts(readings: Readings) -> Mask:
    """Say which readings are a stray 0 in a variable whose others are above half its median."""
    values = readings.values
    median = readings.median
    zero_count = np.count_nonzero(values == 0)
    most_apart, _ = _most_outliers(len(values))
    if 0 < zero_count <= most_apart:
        least = values[values != 0].min()
        if least > median / 2:
            levels, _ = readings.levels()
            if len(levels) > SHORTEST_TAIL:
                return _find_isolated(median - values, median - least, readings.episodes)
    return np.zeros(len(values), dtype=bool)


def _most_outliers(reading_count: int) -> tuple[int, int]:
    """Return how many readings can be outliers if they lie `APART`, and if they lie `FAR_APART`.

    It is 3 or 5, and twice that. In a long series it is 0.1% and 0.5% of the readings.
    """
    few = 3 if reading_count < 1000 else 5
    return max(few, reading_count // 1000), max(2 * few, reading_count // 200)


def _ordinary_reach(readings: Readings, sign: int) -> float:
    """Return the largest excess, on the side of this sign, that is too small for an outlier.

    The largest group is sought that both lies apart from the next reading, and is beyond what the
    other readings make plausible. Without such a group, the reach is infinite.
    """
    values = readings.values
    ordered = readings.sorted_values
    median = readings.median
    below = ordered[: ordered.searchsorted(median, "left")]
    above = ordered[ordered.searchsorted(median, "right") :]
    tail = above[::-1] - median if sign > 0 else median - below  # The largest excess is first.
    most_apart, most_far_apart = _most_outliers(len(values))
    least_reach = 0.0
    if len(below) + len(above) <= most_apart:
        least_reach = abs(median)  # A constant has no scale but its level.
    elif len(tail) < 2 * SHORTEST_TAIL:
        # The readings on the other side give the scale.
        least_reach = max(-np.quantile(sign * (values - median), 0.05), 0)

    # A group of k is the first k of the tail, and the next excess is the reach of the others.
    sizes = np.arange(min(most_far_apart, len(tail)), 0, -1)
    reaches = np.append(tail[: most_far_apart + 1], 0)[sizes].clip(min=least_reach)
    factors = np.where(sizes <= most_apart, APART, FAR_APART)
    is_apart = (reaches > 0) & (tail[sizes - 1] > reaches * factors)
    for size, reach in zip(sizes[is_apart].tolist(), reaches[is_apart], strict=True):
        excess = sign * (values - median)
        others = tail[size:]
        if len(others) < SHORTEST_TAIL:
            plausible = reach * (FAR_APART if least_reach else BEYOND_ANY_TAIL)
        elif _peaks_persist(excess, reach):
            plausible = reach
        else:
            plausible = min(_tail_limit(others, size, len(values)), BEYOND_ANY_TAIL * reach)
        if tail[size - 1] > plausible:
            return float(reach)
    return np.inf


def _peaks_persist(excess: Floats, reach: float) -> bool:
    """Say whether the highest readings up to `reach` all have a high neighbour, as a river's do.

    Such a series makes no isolated spikes, however heavy its tail is.
    """
    ordinary = np.flatnonzero((excess > 0) & (excess <= reach))
    highest = ordinary[np.argsort(excess[ordinary])[-SHORTEST_TAIL:]]
    padded = np.pad(excess, 1)
    higher_neighbour = np.maximum(padded[highest], padded[highest + 2])
    retained = higher_neighbour / excess[highest]
    return bool(retained.min() > 0.3 and np.median(retained) > 0.6)


def _tail_limit(tail: Floats, size: int, reading_count: int) -> float:
    """Return the excess that `size` more readings would pass only with probability `P_VALUE`.

    `tail` holds the other positive excesses, largest first. Many sizes are tried, so larger ones
    need more evidence: each reading must have a probability under (P_VALUE / size^3)^(1 / size).
    """
    probability = (P_VALUE / size**3) ** (1 / size)
    fitted_count = int(np.clip(reading_count // 10, *FITTED_TAIL))
    by_whole_tail = _pareto_limit(tail[: fitted_count + 1], probability)
    by_very_top = _hill_limit(tail[: 3 * SHORTEST_TAIL], probability)
    # Both fits err on the high side, so the lower one holds.
    limit = min(by_whole_tail, by_very_top)
    # A few spikes above a light tail hardly move those fits, so they get one of their own.
    spikes = tail[:SHORTEST_TAIL]
    if spikes.max() > APART * spikes.min():
        limit = max(limit, _hill_limit(spikes, probability), 2 * SURGE * float(spikes.max()))
    return limit


def _hill_limit(tail: Floats, probability: float) -> float:
    """Return the level that is passed with this probability, by Hill's estimate of a power law.

    For x_1 >= ... >= x_k >= u in `tail`, it is x_1 / probability^g, with g = mean(log(x_i / u)).
    """
    threshold = tail[-1]
    index = np.log(tail[:-1] / threshold).mean()
    return float(tail.max() * probability**-index)


def _pareto_limit(tail: Floats, probability: float) -> float:
    """Return the level that is passed with this probability, by a generalised Pareto tail.

    The fit is the moment estimator of Dekkers, Einmahl and de Haan (1989). For x_1 >= ... >= x_k
    >= u in `tail`, let M1 and M2 be the first two moments of log(x_i / u). Then

        shape = M1 + 1 - 1 / (2 (1 - M1^2 / M2)),
        level = u + scale ((k / probability)^shape - 1) / shape.

    The shape is raised by one standard error, 1 / sqrt(k), and is never that of a bounded tail.
    """
    count = len(tail) - 1
    threshold = tail[-1]
    logs = np.log(tail[:-1] / threshold)
    first_moment = logs.mean()
    second_moment = (logs**2).mean()
    if second_moment <= first_moment**2 * (1 + 1e-9):  # The excesses are all equal.
        return float(tail.max())
    bounded_part = 1 - 0.5 / (1 - first_moment**2 / second_moment)
    shape = max(first_moment + bounded_part + count**-0.5, 1e-3)
    scale = threshold * first_moment * (1 - max(bounded_part, -1))
    growth = (count / probability) ** shape - 1
    return float(threshold + scale * growth / shape)


def _find_isolated(excess: Floats, limit: float, episodes: Integers) -> Mask:
    """Say which readings beyond `limit` stand in short runs between ordinary readings.

    A run is a real event if a neighbour in its episode is above the 99th percentile, and also has
    over one part in `RECESSION` of the run's height.
    """
    beyond = np.flatnonzero(excess > limit)
    ends_run = (np.diff(beyond) > 1) | (np.diff(episodes[beyond]) != 0)
    percentile = np.quantile(excess, 0.99)
    is_isolated = np.zeros(len(excess), dtype=bool)
    for run in np.split(beyond, np.flatnonzero(ends_run) + 1):
        first, last = run[[0, -1]]
        adjacent = [step for step in (first - 1, last + 1) if 0 <= step < len(excess)]
        neighbours = [excess[step] for step in adjacent if episodes[step] == episodes[first]]
        event_height = max(percentile, excess[run].min() / RECESSION)
        is_event = any(neighbour > event_height for neighbour in neighbours)
        is_isolated[run] = len(run) <= LONGEST_RUN and not is_event
    return is_isolated


def _could_be_surge(values: Floats, median: float, reach: float) -> Mask:
    """Say which readings a positive quantity, such as a latency, could really have jumped to.

    One that keeps within a few percent of its level, such as air pressure, makes no such jumps.
    Nor does one that otherwise moves smoothly, such as a temperature.
    """
    ordinary = values.clip(median - reach, median + reach)
    mean_step = np.abs(np.diff(ordinary)).mean()
    mean_deviation = np.abs(ordinary - median).mean()
    if mean_step < 0.6 * mean_deviation or reach < median / FAR_APART:
        return np.zeros(len(values), dtype=bool)
    highest = min(SURGE * median, median + FAR_APART * reach)
    lowest = max(0, median - FAR_APART / 3 * reach)
    rises = (values > median) & (values < highest)
    dips = (values < median) & (values > lowest)
    return rises | dips


def _find_far_readings(readings: Readings) -> tuple[list[float], dict[str, float]]:
    """Return the readings beyond the `FENCES`, whether they are real or not.

    With them comes a valid range that leaves them out. It has a "min" or a "max" only on a side
    where there are some.
    """
    values = readings.values
    lowest = -np.inf
    highest = margin = np.inf
    for share, factor in FENCES.items():
        low = readings.quantile(share)
        high = readings.quantile(1 - share)
        reach = factor * (high - low)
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
    scale = 10.0**decimals
    bound = round(math.floor(limit * scale) / scale, decimals)
    for more_decimals in range(decimals + 1, decimals + 10):
        if bound not in values:
            break
        bound = round(bound - 5 / 10.0**more_decimals, more_decimals)
    return bound
