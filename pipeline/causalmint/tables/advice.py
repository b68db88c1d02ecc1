"""What in a real series would spoil a benchmark made from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, compress

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.tables.cells import listed
from causalmint.tables.doubts import spell_options
from causalmint.tables.episodes import crowd_size, lengths_seen

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

FEWEST_VALUES = 40
SPARSE = 0.1  # of the fullest variable's values
ROWS_SAMPLED = 3000
ROWS_PROBED = 50
MOST_FOR_PAIRS = 25
FUNCTION_ERROR = 0.03
"""The largest error, in its standard deviations, with which a variable is a function of others."""
SHORTEST_FREEZE = 30
"""The fewest equal readings in a row that are a freeze, and the fewest changes outside it."""
FREEZE_RATIO = 10
"""How many times as long as any ordinary run of equal readings a freeze lasts."""
MOST_FREEZES = 5
"""A variable that stops more often than this does so by its nature."""
FEWEST_LEVELS = 6
"""With fewer distinct values, a variable is a switch or a setting, and may well stay put."""
CALENDAR = {"year", "month", "week", "day", "weekday", "hour", "minute", "second"}


@dataclass(frozen=True)
class Concern:
    """Something doubtful about a source, in words for each of two readers."""

    for_owner: str
    """With what to do about it."""
    for_datasheet: str
    """It is released, so it quotes no real value, date, file name or episode."""


@dataclass(frozen=True)
class Spread:
    """How one variable's values lie about their mean."""

    mean: float
    deviation: float
    """The standard deviation."""
    trend: float
    """The share of the variance within episodes that one slope explains."""


def unusable(real: xr.Dataset) -> dict[str, str]:
    """Return the variables from which no dynamics can be learnt, and why."""
    x, reasons = real["x"].values, {}
    by_episode = np.isfinite(x).sum(axis=1)
    counts = by_episode.sum(axis=0)
    episodes = np.count_nonzero(by_episode, axis=0)
    # Nearly every variable moves within its first steps, which spares a search of the rest.
    moves_early = _moves(x[:, :ROWS_PROBED])
    for i, name in enumerate(real["variable"].values.tolist()):
        if not counts[i]:
            reasons[name] = "no values"
        elif not (moves_early[:, i].any() or _moves(x[..., i]).any()):
            differs_by_episode = _moves(x[..., i].reshape(1, -1)).any()
            reasons[name] = "constant within each episode" if differs_by_episode else "constant"
        elif counts[i] < max(SPARSE * counts.max(), min(FEWEST_VALUES, counts.max() / 2)):
            reasons[name] = "too seldom measured at this step"
        elif episodes[i] < crowd_size(len(x)):
            reasons[name] = f"measured in fewer than {crowd_size(len(x))} episodes"
    return reasons


def _moves(x: Floats) -> Mask:
    """Say where x(episode, time, ...) has different values in an episode, in single precision."""
    low, high = (extreme.reduce(x, axis=1).astype(np.float32) for extreme in (np.fmin, np.fmax))
    return np.asarray(low < high)


def concerns(real: xr.Dataset) -> Iterator[Concern]:
    """Say what in the series as a whole would mislead the generator.

    Variables that are `unusable` are passed over, since `fit` says what is wrong with them.
    """
    reasons = unusable(real)
    x, all_names = real["x"].values, real["variable"].values.tolist()
    columns = {name: i for i, name in enumerate(all_names) if name not in reasons}
    names = list(columns)
    if not names:
        return
    # One variable is taken at a time, since a copy of them all would double the memory.
    seen = np.zeros(x.shape[:2], dtype=bool)
    spreads = []
    for name, i in columns.items():
        values = x[..., i].astype(np.float64)
        is_value = np.isfinite(values)
        seen |= is_value
        spread = _spread(values, is_value)
        spreads.append(spread)
        if spread.trend > 0.7:
            is_column = "entity" not in real.coords or not real["entity"].values[i]
            yield _trend(name, spread.trend, is_column)
        yield from _freezes(name, values, is_value)
    parts = [name for name in names if name.lower() in CALENDAR]
    if parts:
        fact = f"These look like parts of the time, not variables: {', '.join(parts)}."
        remedy = f"Make them part of the time, or use {spell_options({'drop': parts})}."
        yield Concern(f"{fact} {remedy}", fact)
    yield from _dependences(x, seen, columns, spreads)
    steps = int(seen.sum())
    empty = 1 - steps / lengths_seen(seen).sum()
    if empty > 0.2:
        fact = f"{empty:.0%} of the steps have no value at all."
        remedy = (
            "Give a longer step. Or, if the series pauses, as at weekends, make each distinct time "
            f"one step with {spell_options({'step': 'row'})}."
        )
        yield Concern(f"{fact} {remedy}", fact)
    enough = max(1000, 20 * len(names))
    if steps < enough:
        fact = (
            f"There is too little data: {steps:,} steps for {len(names)} variables. With under "
            f"{enough:,}, expect a generator that is crude and a graph that is partly chance."
        )
        yield Concern(fact, fact)


def _spread(values: Floats, is_value: Mask) -> Spread:
    """Measure values(episode, time), by sums of squares within and between the episodes."""
    time = np.arange(values.shape[1], dtype=np.float64)
    gaps = ~is_value
    counts = is_value.sum(axis=1)
    centred = values.copy()
    centred[gaps] = 0
    means = centred.sum(axis=1) / counts.clip(min=1)
    centred -= means[:, None]
    centred[gaps] = 0
    mean = np.average(means, weights=counts)
    within = np.vdot(centred, centred)
    between = counts @ (means - mean) ** 2
    times = is_value * time
    time_within = np.vdot(times, times) - (times.sum(axis=1) ** 2 / counts.clip(min=1)).sum()
    return Spread(
        mean=float(mean),
        deviation=float(np.sqrt((within + between) / counts.sum())),
        trend=float(np.vdot(centred, times) ** 2 / (within * time_within)),
    )


def _trend(name: str, share: float, is_column: bool) -> Concern:
    """Warn of a trend. Only a whole column of the table could be the time."""
    fact = (
        f'"{name}" has a strong trend: a straight line explains {share:.0%} of it. The generator '
        "assumes none."
    )
    remedy = f"Use its changes, or leave it out with {spell_options({'drop': name})}."
    if is_column:
        remedy += f" If it is the time, use {spell_options({'time': name})}."
    return Concern(f"{fact} {remedy}", fact)


def _freezes(name: str, values: Floats, is_value: Mask) -> Iterator[Concern]:
    """Warn if values(episode, time) keep to one value for a long stretch, as a dead sensor does."""
    readings = values.ravel() if is_value.all() else values[is_value]
    is_repeat = readings[1:] == readings[:-1]
    if not _may_have_run(is_repeat, SHORTEST_FREEZE - 1):
        return
    episodes, steps = np.nonzero(is_value)
    is_start = np.r_[True, ~is_repeat | (np.diff(episodes) != 0)]
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=len(readings))
    stretches = []
    for run in _frozen_runs(readings[starts], lengths):
        first, last = starts[run], starts[run] + lengths[run] - 1
        stretch = f"at {readings[first]:g} from step {steps[first] + 1:,} to {steps[last] + 1:,}"
        if len(values) > 1:
            stretch += f" of episode {episodes[first] + 1:,}"
        stretches.append(stretch)
    if stretches:
        yield Concern(
            f'"{name}" is frozen {", and ".join(stretches)}, though it moves elsewhere. If a '
            "sensor was stuck, empty those cells, or leave the variable out with "
            f"{spell_options({'drop': name})}.",
            f'"{name}" is frozen for a long stretch, which was kept. A sensor may have been stuck.',
        )


def _may_have_run(marks: Mask, length: int) -> bool:
    """Say whether there could be `length` marks in a row. Such a run fills a block half as long."""
    block = length // 2
    blocks = marks[: len(marks) // block * block].reshape(-1, block)
    return bool(blocks[blocks[:, 0]].all(axis=1).any())


def _frozen_runs(values: Floats, lengths: NDArray[np.int64]) -> list[int]:
    """Return which runs of equal readings are freezes, given the value and length of each run.

    They are few, and far longer than any other run, so a slow or coarse sensor has none. They do
    not lie where the variable rests by nature, as rain does at 0. And the variable otherwise goes
    up and down among many values, unlike a switch or a set point.
    """
    is_rest = np.zeros(len(values), dtype=bool)
    for bound in (values.min(), values.max()):
        is_at_bound = values == bound
        if bound == 0 or is_at_bound.sum() > 1:
            is_rest |= is_at_bound
    runs = np.flatnonzero(~is_rest)
    rises = np.diff(values) > 0
    turns = int((rises[1:] != rises[:-1]).sum())
    if min(turns, len(runs)) < SHORTEST_FREEZE or len(np.unique(values)) < FEWEST_LEVELS:
        return []
    longest = runs[np.argsort(-lengths[runs])]
    for count in range(MOST_FREEZES, 0, -1):
        shortest_frozen, longest_ordinary = lengths[longest[count - 1 : count + 1]]
        if shortest_frozen >= max(SHORTEST_FREEZE, FREEZE_RATIO * longest_ordinary):
            return sorted(longest[:count].tolist())
    return []


def _dependences(
    x: Floats, seen: Mask, columns: dict[str, int], spreads: list[Spread]
) -> Iterator[Concern]:
    """Name variables that others give away within the step, far better than their last value does.

    `columns` gives the place in x of each variable to look at, and `seen` the steps with any value.
    """
    names, places = list(columns), list(columns.values())
    rows = np.flatnonzero(seen)
    sampled = np.unravel_index(rows[:: max(len(rows) // ROWS_SAMPLED, 1)], seen.shape)
    means = [spread.mean for spread in spreads]
    z = (x[sampled][:, places] - means) / [spread.deviation for spread in spreads]
    complete = z[np.isfinite(z).all(axis=1)]
    probe = complete[:: max(len(complete) // ROWS_PROBED, 1)]
    most_residual = FUNCTION_ERROR**2 * np.nansum(z**2, axis=0)
    free = set(range(len(names)))
    for outputs, others in _candidates(z, free):
        # More rows can only add to the residual, so a few of them rule out most candidates.
        least_residual = _residuals(_polynomial(probe[:, others]), probe[:, outputs])
        for i in compress(outputs, least_residual <= most_residual[outputs]):
            if not {i, *others} <= free:
                continue
            error = _unexplained(z[:, others], z[:, i])
            if error >= FUNCTION_ERROR:
                continue
            if error < 0.25 * _usual_step(x[..., places[i]][seen]) / spreads[i].deviation:
                free.remove(i)
                same = len(others) == 1 and np.allclose(z[:, i], z[:, others[0]], equal_nan=True)
                yield _dependence(names[i], [names[j] for j in others], same)


def _dependence(name: str, others: list[str], is_duplicate: bool) -> Concern:
    shown = listed(others[:4]) + (" and more" if len(others) > 4 else "")
    relation = "duplicates" if is_duplicate else "is a function of"
    fact = f'"{name}" {relation} {shown}. It has no dynamics of its own'
    remedy = f"leave one out, as with {spell_options({'drop': name})}"
    return Concern(f"{fact}, so {remedy}.", f"{fact}.")


def _usual_step(values: Floats) -> float:
    """Return the standard deviation of the changes, or infinity if no two values are neighbours."""
    changes = np.diff(values)
    return float(np.nanstd(changes)) if np.isfinite(changes).any() else np.inf


def _candidates(z: Floats, free: set[int]) -> Iterator[tuple[list[int], list[int]]]:
    """Yield variables to explain and others to explain them by, the simplest and last first."""
    n, filled = z.shape[1], np.nan_to_num(z)
    covariance = filled.T @ filled / len(z)
    likeness = np.abs(covariance) * np.tri(n, k=-1)
    for i in range(n - 1, 0, -1):
        yield [i], [int(likeness[i].argmax())]
    if n <= MOST_FOR_PAIRS:
        for pair in combinations(range(n), 2):
            yield [i for i in range(n) if i not in pair], list(pair)
    weights = np.abs(np.linalg.inv(covariance + 1e-6 * np.eye(n)))
    for i in range(n - 1, -1, -1):
        ranked = [j for j in np.argsort(-weights[i]).tolist() if j != i and j in free]
        for count in sorted({min(count, len(ranked)) for count in (2, 3, 12)} - {0}):
            yield [i], ranked[:count]


def _polynomial(inputs: Floats) -> Floats:
    """Return the terms of a cubic in up to three inputs, and otherwise those of a linear fit."""
    degree = 3 if inputs.shape[1] <= 3 else 1
    factors = np.hstack([np.ones((len(inputs), 1)), inputs])
    terms = np.array(list(combinations_with_replacement(range(factors.shape[1]), degree)))
    return np.asarray(factors[:, terms.T].prod(axis=1))


def _residuals(design: Floats, outputs: Floats) -> Floats:
    """Return each output's sum of squared residuals from a least-squares fit."""
    basis, _ = np.linalg.qr(design)
    return np.asarray(((outputs - basis @ (basis.T @ outputs)) ** 2).sum(axis=0))


def _unexplained(inputs: Floats, output: Floats) -> float:
    """Return the output's error in its standard deviations, for a polynomial in the inputs."""
    whole = np.isfinite(inputs).all(axis=1) & np.isfinite(output)
    design, output = _polynomial(inputs[whole]), output[whole]
    if len(output) < 5 * design.shape[1] or not output.std():
        return np.inf
    weights = np.linalg.lstsq(design.T @ design, design.T @ output)[0]
    return float(np.sqrt(np.mean((design @ weights - output) ** 2)) / output.std())
