"""These checks find what in a real series would spoil a benchmark that is made from it.

`find_unusable` names the variables that must be left out. `find_concerns` warns of what is kept,
such as running totals, trends, frozen sensors, and variables that are functions of others. The
section "Warnings" of docs/adding.md tabulates the rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, compress
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.tables.cells import Floats, Mask, listed
from causalmint.tables.episodes import group_size_for, lengths_from_mask
from causalmint.tables.questions import spell_options
from causalmint.tables.trends import is_running_total, names_in_source, treatment_of_trend

SPARSE = 0.1
"""A variable with under this share of the fullest one's values is measured too seldom."""
FEWEST_VALUES = 40
"""So is one with fewer values than this, unless it has half as many as the fullest."""
STRONG_TREND = 0.7
"""The share of the variance within episodes that a line must explain. The generator assumes 0."""
EXACT_LINE = 1 - 1e-9
MOST_EMPTY = 0.2
"""The largest share of steps without any value that passes without a warning."""
FEWEST_STEPS = 1000
FEWEST_STEPS_PER_VARIABLE = 20
TIME_PARTS = {"year", "month", "week", "day", "weekday", "hour", "minute", "second"}

SHORTEST_FREEZE = 30
"""The fewest equal readings in a row that are a freeze, and the fewest changes outside it."""
FREEZE_RATIO = 10
"""How many times as long as any ordinary run of equal readings a freeze lasts."""
MOST_FREEZES = 5
"""A variable that stops more often than this does so by its nature."""
FEWEST_LEVELS = 6
"""With fewer distinct values, a variable is a switch or a setting, and may well stay put."""

FUNCTION_ERROR = 0.03
"""The largest error, in its standard deviations, with which a variable is a function of others."""
ROWS_SAMPLED = 3000
"""About how many steps such a function is fitted to."""
ROWS_PROBED = 50
"""About how many steps a quick first look takes, which spares most of a full search."""
MOST_FOR_PAIRS = 25
"""Up to this many variables, every pair of them is tried as a function's inputs."""


@dataclass(frozen=True)
class Concern:
    """This is a warning about a source, in words for each of two readers."""

    for_owner: str
    """The warning, with what to do about it."""
    for_datasheet: str
    """The warning as it is released, which quotes no real value, date, file name or episode."""
    may_diverge: bool = False
    """Whether it can make generation fail, which would only show after the fit."""


@dataclass(frozen=True)
class Moments:
    """These say how one variable's values lie about their mean."""

    mean: float
    standard_deviation: float
    trend: float
    """The share of the variance within episodes that one slope explains."""


def find_unusable(real: xr.Dataset) -> dict[str, str]:
    """Return the variables from which no dynamics can be learnt, each with the reason."""
    x = real["x"].values
    counts_by_episode = np.isfinite(x).sum(axis=1)
    counts = counts_by_episode.sum(axis=0)
    episode_counts = np.count_nonzero(counts_by_episode, axis=0)
    fullest = counts.max(initial=0)
    fewest_values = max(SPARSE * fullest, min(FEWEST_VALUES, fullest / 2))
    group_size = group_size_for(len(x))
    # Nearly every variable changes within its first steps, which spares a search of the rest.
    varies_early = _varies(x[:, :ROWS_PROBED])
    reasons = {}
    for position, name in enumerate(real["variable"].values.tolist()):
        values = x[..., position]
        if not counts[position]:
            reasons[name] = "no values"
        elif not (varies_early[:, position].any() or _varies(values).any()):
            differs_by_episode = _varies(values.reshape(1, -1)).any()
            reasons[name] = "constant within each episode" if differs_by_episode else "constant"
        elif counts[position] < fewest_values:
            reasons[name] = "too seldom measured at this step"
        elif episode_counts[position] < group_size:
            reasons[name] = f"measured in fewer than {group_size} episodes"
    return reasons


def find_running_totals(real: xr.Dataset) -> list[str]:
    """Return the variables that are running totals. A count of days or hours is part of a time."""
    x = real["x"].values
    return [
        name
        for position, name in enumerate(real["variable"].values.tolist())
        if name.lower() not in TIME_PARTS and is_running_total(x[..., position])
    ]


def find_concerns(real: xr.Dataset) -> Iterator[Concern]:
    """Say what in the series as a whole would mislead the generator.

    Unusable variables are passed over, since `fit` says what is wrong with them.
    """
    x = real["x"].values
    unusable = find_unusable(real)
    names = real["variable"].values.tolist()
    positions = {name: position for position, name in enumerate(names) if name not in unusable}
    if not positions:
        return
    has_any_value = np.zeros(x.shape[:2], dtype=bool)
    originals = names_in_source(real)
    totals = find_running_totals(real)
    all_moments = []
    # One variable is taken at a time, since a copy of them all would double the memory.
    for name, position in positions.items():
        values = x[..., position].astype(np.float64)
        has_value = np.isfinite(values)
        has_any_value |= has_value
        moments = _measure_moments(values, has_value)
        all_moments.append(moments)
        if name in totals and name == originals[name]:
            yield _total_warning(name)
        elif moments.trend > STRONG_TREND:
            is_column = "entity" not in real.coords or not real["entity"].values[position]
            yield from _find_trend(name, originals[name], values, moments.trend, is_column)
        yield from _find_freezes(name, originals[name], values, has_value)
    time_parts = [name for name in positions if name.lower() in TIME_PARTS]
    if time_parts:
        fact = f"These look like parts of the time, not variables: {', '.join(time_parts)}."
        remedy = f"Make them part of the time, or use {spell_options({'drop': time_parts})}."
        yield Concern(f"{fact} {remedy}", fact)
    yield from _find_functions(x, has_any_value, positions, all_moments, originals)
    yield from _check_amount(has_any_value, len(positions))


def _varies(x: Floats) -> Mask:
    """Say where x(episode, time, ...) has different values in an episode, in single precision."""
    low = np.fmin.reduce(x, axis=1).astype(np.float32)
    high = np.fmax.reduce(x, axis=1).astype(np.float32)
    return np.asarray(low < high)


def _check_amount(has_any_value: Mask, variable_count: int) -> Iterator[Concern]:
    """Warn if has_any_value(episode, time) shows many empty steps, or too few that are not."""
    steps = int(has_any_value.sum())
    empty_share = 1 - steps / lengths_from_mask(has_any_value).sum()
    if empty_share > MOST_EMPTY:
        fact = f"{empty_share:.0%} of the steps have no value at all."
        remedy = (
            "Give a longer step. Or, if the series pauses, as at weekends, make each distinct time "
            f"one step with {spell_options({'step': 'row'})}."
        )
        yield Concern(f"{fact} {remedy}", fact)
    enough = max(FEWEST_STEPS, FEWEST_STEPS_PER_VARIABLE * variable_count)
    if steps < enough:
        fact = (
            f"There is too little data: {steps:,} steps for {variable_count} variables. With under "
            f"{enough:,}, expect a generator that is crude and a graph that is partly chance."
        )
        yield Concern(fact, fact)


def _measure_moments(values: Floats, has_value: Mask) -> Moments:
    """Measure values(episode, time), by sums of squares within and between the episodes.

    With v and t the values and their times, each centred within its episode, the trend is
    R^2 = (v . t)^2 / ((v . v) (t . t)).
    """
    is_gap = ~has_value
    counts = has_value.sum(axis=1)
    divisors = counts.clip(min=1)
    centred = values.copy()
    centred[is_gap] = 0
    episode_means = centred.sum(axis=1) / divisors
    centred -= episode_means[:, None]
    centred[is_gap] = 0
    mean = np.average(episode_means, weights=counts)
    within = np.vdot(centred, centred)
    between = counts @ (episode_means - mean) ** 2
    times = has_value * np.arange(values.shape[1], dtype=np.float64)
    time_within = np.vdot(times, times) - (times.sum(axis=1) ** 2 / divisors).sum()
    return Moments(
        mean=float(mean),
        standard_deviation=float(np.sqrt((within + between) / counts.sum())),
        trend=float(np.vdot(centred, times) ** 2 / (within * time_within)),
    )


def _total_warning(name: str) -> Concern:
    fact = f'"{name}" only moves one way, as a running total does. The generator assumes no trend.'
    option = spell_options({"trend": {name: "increments"}})
    remedy = f"It may diverge. Model its increments with {option} (source.trend)."
    return Concern(f"{fact} {remedy}", fact, may_diverge=True)


def _find_trend(
    name: str, original: str, values: Floats, share: float, is_column: bool
) -> Iterator[Concern]:
    """Warn of the line that explains `share` of values(episode, time), unless it may be chance.

    `original` is the name that options know. Only a whole column of the table could be the time.
    """
    treatment = treatment_of_trend(values, share)
    if not treatment:
        return
    fact = (
        f'"{name}" has a strong trend: a straight line explains {share:.0%} of it. The generator '
        "assumes none."
    )
    drop = spell_options({"drop": original})
    if name != original or share > EXACT_LINE:  # No treatment is left that would help.
        remedy = f"It may diverge, so leave it out with {drop}."
    else:
        how = "Subtract the line" if treatment == "detrend" else "Model its changes"
        option = spell_options({"trend": {name: treatment}})
        remedy = f"It may diverge. {how} with {option} (source.trend), or leave it out with {drop}."
    if is_column:
        remedy += f" If it is the time, use {spell_options({'time': original})}."
    yield Concern(f"{fact} {remedy}", fact, may_diverge=True)


def _find_freezes(name: str, original: str, values: Floats, has_value: Mask) -> Iterator[Concern]:
    """Warn if values(episode, time) keep to one value for a long stretch, as a dead sensor does."""
    readings = values.ravel() if has_value.all() else values[has_value]
    is_repeat = readings[1:] == readings[:-1]
    if not _may_have_run(is_repeat, SHORTEST_FREEZE - 1):
        return
    episodes, steps = np.nonzero(has_value)
    is_start = np.r_[True, ~is_repeat | (np.diff(episodes) != 0)]
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=len(readings))
    stretches = []
    for run in _frozen_runs(readings[starts], lengths):
        first = starts[run]
        last = first + lengths[run] - 1
        first_step, last_step = steps[[first, last]] + 1
        stretch = f"at {readings[first]:g} from step {first_step:,} to {last_step:,}"
        if len(values) > 1:
            stretch += f" of episode {episodes[first] + 1:,}"
        stretches.append(stretch)
    if stretches:
        yield Concern(
            f'"{name}" is frozen {", and ".join(stretches)}, though it moves elsewhere. If a '
            "sensor was stuck, empty those cells, or leave the variable out with "
            f"{spell_options({'drop': original})}.",
            f'"{name}" is frozen for a long stretch, which was kept. A sensor may have been stuck.',
        )


def _may_have_run(mask: Mask, length: int) -> bool:
    """Say quickly whether a mask could be true `length` times in a row.

    Such a run fills at least one of the blocks of half that length into which the mask is cut.
    """
    block_size = length // 2
    block_count = len(mask) // block_size
    blocks = mask[: block_count * block_size].reshape(-1, block_size)
    starts_true = blocks[:, 0]
    return bool(blocks[starts_true].all(axis=1).any())


def _frozen_runs(values: Floats, lengths: NDArray[np.int64]) -> list[int]:
    """Return which runs of equal readings are freezes, given the value and length of each run.

    They are few, and far longer than any other run, so a slow or coarse sensor has none. They do
    not lie on a natural bound, which is an extreme that recurs or is 0, as in rain. And the
    variable otherwise goes up and down among many values, unlike a switch or a set point.
    """
    is_natural = np.zeros(len(values), dtype=bool)
    for bound in (values.min(), values.max()):
        is_at_bound = values == bound
        if bound == 0 or is_at_bound.sum() > 1:
            is_natural |= is_at_bound
    runs = np.flatnonzero(~is_natural)
    rises = np.diff(values) > 0
    turning_points = int((rises[1:] != rises[:-1]).sum())
    if min(turning_points, len(runs)) < SHORTEST_FREEZE or len(np.unique(values)) < FEWEST_LEVELS:
        return []
    longest_first = runs[np.argsort(-lengths[runs])]
    for count in range(MOST_FREEZES, 0, -1):
        shortest_frozen, longest_ordinary = lengths[longest_first[count - 1 : count + 1]]
        if shortest_frozen >= max(SHORTEST_FREEZE, FREEZE_RATIO * longest_ordinary):
            return sorted(longest_first[:count].tolist())
    return []


def _find_functions(
    x: Floats,
    has_any_value: Mask,
    positions: dict[str, int],
    all_moments: list[Moments],
    originals: dict[str, str],
) -> Iterator[Concern]:
    """Warn of each variable that others determine within the step.

    The error must be under `FUNCTION_ERROR`, and under a quarter of the variable's usual step. So
    the others must predict it far better than its own last value does. `positions` says where in
    x(episode, time, variable) the variables to look at are, and `all_moments` is in their order.
    """
    names = list(positions)
    steps = np.flatnonzero(has_any_value)
    sampled = np.unravel_index(_thinned(steps, ROWS_SAMPLED), has_any_value.shape)
    means = [moments.mean for moments in all_moments]
    deviations = [moments.standard_deviation for moments in all_moments]
    standardised = (x[sampled][:, list(positions.values())] - means) / deviations
    is_complete = np.isfinite(standardised).all(axis=1)
    probe = _thinned(standardised[is_complete], ROWS_PROBED)
    allowed_residual = FUNCTION_ERROR**2 * np.nansum(standardised**2, axis=0)
    unexplained = set(range(len(names)))
    for outputs, inputs in _candidate_functions(standardised, unexplained):
        # More rows can only add to the residual, so a few of them rule out most candidates.
        least_residual = _squared_residuals(_polynomial_terms(probe[:, inputs]), probe[:, outputs])
        for output in compress(outputs, least_residual <= allowed_residual[outputs]):
            if not {output, *inputs} <= unexplained:
                continue
            given = standardised[:, inputs]
            target = standardised[:, output]
            error = _relative_error(given, target)
            if error >= FUNCTION_ERROR:
                continue
            name = names[output]
            usual_step = _usual_step(x[..., positions[name]][has_any_value])
            if error < 0.25 * usual_step / deviations[output]:
                unexplained.remove(output)
                is_copy = len(inputs) == 1 and np.allclose(target, given.ravel(), equal_nan=True)
                input_names = [names[each] for each in inputs]
                yield _function_warning(name, originals[name], input_names, is_copy)


def _thinned(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """Return at least `count` evenly spaced rows, or all if there are fewer."""
    return rows[:: max(len(rows) // count, 1)]


def _function_warning(name: str, original: str, inputs: list[str], is_copy: bool) -> Concern:
    shown = listed(inputs[:4])
    if len(inputs) > 4:
        shown += " and more"
    relation = "duplicates" if is_copy else "is a function of"
    fact = f'"{name}" {relation} {shown}. It has no dynamics of its own'
    remedy = f"leave one out, as with {spell_options({'drop': original})}"
    return Concern(f"{fact}, so {remedy}.", f"{fact}.")


def _usual_step(values: Floats) -> float:
    """Return the standard deviation of the changes, or infinity if no two values are neighbours."""
    changes = np.diff(values)
    return float(np.nanstd(changes)) if np.isfinite(changes).any() else np.inf


def _candidate_functions(
    standardised: Floats, unexplained: set[int]
) -> Iterator[tuple[list[int], list[int]]]:
    """Yield outputs, and inputs that may explain them, as columns of standardised(step, variable).

    The simplest come first, and so do later variables. The inputs are first the most correlated
    earlier variable, then every pair, and then the 2, 3 and 12 with the largest weights in the
    inverse covariance. The caller takes variables out of `unexplained` as it goes.
    """
    count = standardised.shape[1]
    variables = range(count)
    filled = np.nan_to_num(standardised)
    covariance = filled.T @ filled / len(filled)
    for output in reversed(variables[1:]):
        yield [output], [int(np.abs(covariance[output, :output]).argmax())]
    if count <= MOST_FOR_PAIRS:
        for pair in combinations(variables, 2):
            yield [output for output in variables if output not in pair], list(pair)
    weights = np.abs(np.linalg.inv(covariance + 1e-6 * np.eye(count)))
    for output in reversed(variables):
        by_weight = np.argsort(-weights[output]).tolist()
        inputs = [each for each in by_weight if each != output and each in unexplained]
        sizes = {min(size, len(inputs)) for size in (2, 3, 12)}
        for size in sorted(sizes - {0}):
            yield [output], inputs[:size]


def _polynomial_terms(inputs: Floats) -> Floats:
    """Return the design matrix of a cubic in inputs(step, input), or of a line in over three."""
    step_count, input_count = inputs.shape
    degree = 3 if input_count <= 3 else 1
    factors = np.hstack([np.ones((step_count, 1)), inputs])
    terms = np.array(list(combinations_with_replacement(range(input_count + 1), degree)))
    return np.asarray(factors[:, terms.T].prod(axis=1))


def _squared_residuals(design: Floats, outputs: Floats) -> Floats:
    """Return the residual sum of squares of a least-squares fit to each of outputs(step, ...)."""
    basis, _ = np.linalg.qr(design)
    residuals = outputs - basis @ (basis.T @ outputs)
    return np.asarray((residuals**2).sum(axis=0))


def _relative_error(inputs: Floats, output: Floats) -> float:
    """Return the root mean squared error of a polynomial fit, in the output's standard deviations.

    It is infinite with under five complete steps for each term, which a fit could match by luck.
    """
    is_complete = np.isfinite(inputs).all(axis=1) & np.isfinite(output)
    design = _polynomial_terms(inputs[is_complete])
    output = output[is_complete]
    if len(output) < 5 * design.shape[1] or not output.std():
        return np.inf
    weights, *_ = np.linalg.lstsq(design.T @ design, design.T @ output)
    residuals = design @ weights - output
    return float(np.sqrt(np.mean(residuals**2)) / output.std())
