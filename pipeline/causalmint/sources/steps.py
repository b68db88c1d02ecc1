"""From times to the steps of a regular grid."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.durations import DAY, MONTH, describe_duration
from causalmint.errors import CausalmintError
from causalmint.sources import limits
from causalmint.sources.cells import Note, refuse, setting
from causalmint.sources.times import Times

EXACT, JITTER = 1e-3, 0.25  # in steps
ROUND_STEPS = {
    **{f"{n}ms": n / 1000 for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)},
    **{f"{n}s": n for n in (1, 2, 5, 10, 15, 30)},
    **{f"{n}min": 60 * n for n in (1, 2, 5, 10, 15, 30)},
    **{f"{n}h": 3600 * n for n in (1, 2, 3, 4, 6, 12)},
    **{f"{n}D": DAY * n for n in (1, 2, 7, 14, 30, 90, 365)},
}


class Irregular(CausalmintError):
    """The times lie on no grid, so they need bins."""


@dataclass(frozen=True)
class Grid:
    steps: NDArray[np.int64]
    """Of each row, within its episode."""
    step_seconds: float | None
    origins: NDArray[np.float64]
    """Each episode's step 0, in steps since 1970, or zero without dates."""


def by_order(
    episode: NDArray[np.int64], series: NDArray[np.int64], step: str | float | None
) -> Grid:
    seconds = parse_step(step, "elapsed") if step else None
    order = pd.Series(series).groupby(series).cumcount().to_numpy()
    return Grid(order, seconds, np.zeros(episode.max() + 1))


def by_time(times: Times, episode: NDArray[np.int64], step: str | float | None, note: Note) -> Grid:
    first = np.full(episode.max() + 1, np.inf)
    np.minimum.at(first, episode, times.values)
    if step:
        size = parse_step(step, times.kind)
        # Bins follow the clock, as 13:00 to 14:00, or count from zero on a clock of elapsed time.
        first = np.floor(np.nan_to_num(first, posinf=0) / size + EXACT / 1000) * size
        steps = np.floor((times.values - first[episode]) / size + EXACT / 1000)
    else:
        steps, size = _regular_steps(times, episode, note)
    _refuse_strays(times, episode, steps)
    if (longest := int(steps.max()) + 1) > limits.STEPS_PER_ROW * len(steps):
        distance = np.abs(
            times.values - pd.Series(times.values).groupby(episode).transform("median")
        )
        refuse(
            times.column,
            distance == distance.max(),
            f"stretches {len(steps):,} rows over {longest:,} steps, and the limit is "
            f"{limits.STEPS_PER_ROW} steps for each row",
            f"Correct the time, leave out its line with {setting('skip')}, or give a longer "
            f"{setting('step')}.",
        )
    origins = first / size if times.kind == "dates" else np.zeros(len(first))
    return Grid(steps.astype(np.int64), None if times.kind == "numbers" else size, origins)


def _refuse_strays(times: Times, episode: NDArray[np.int64], steps: NDArray[np.float64]) -> None:
    """A few rows, beyond a gap far longer than the rest of their episode."""
    if steps.max() <= limits.STRAY_GAP:
        return
    usual = pd.Series(steps).groupby(episode)
    low, high = (usual.transform("quantile", q, "nearest").to_numpy() for q in (0.01, 0.99))
    beyond = np.maximum(low - steps, steps - high)
    refuse(
        times.column,
        beyond > np.maximum(limits.STRAY_GAP, limits.STRAY_SPANS * (high - low)),
        f"lies {beyond.max():,.0f} steps from the rest of its series, and the limit is "
        f"{limits.STRAY_SPANS} times their span",
        f"Correct the time, or leave out its line with {setting('skip')}.",
    )


def parse_step(step: str | float, kind: str) -> float:
    try:
        if kind == "numbers":
            size = float(step)
        elif str(step)[-1].isalpha():  # pandas takes a bare number for nanoseconds
            size = float(
                pd.Timedelta(str(step).replace("d", "D", str(step)[-1] == "d")).total_seconds()
            )
        else:
            size = 0
    except ValueError:
        size = 0
    if not 0 < size < np.inf:
        example = (
            "a number, as the times are" if kind == "numbers" else "such as 30s, 15min, 2h or 1D"
        )
        raise CausalmintError(f'"{step}" is not a step. {setting("step")} should be {example}.')
    return size


def choose_step(times: Times, series: NDArray[np.int64]) -> str | float:
    """The round step nearest to the usual interval between one variable's readings."""
    usual = usual_interval(times, series)
    if times.kind == "numbers":
        return float(f"{usual:.2g}")
    return min(ROUND_STEPS, key=lambda name: abs(np.log(ROUND_STEPS[name] / usual)))


def usual_interval(times: Times, series: NDArray[np.int64]) -> float:
    """Where no series has two times, between any."""
    for groups in (series, np.zeros_like(series)):
        if (intervals := _intervals(times, groups)[1]).count():
            return float(intervals.median())
    return 1.0


def describe_step(size: float, kind: str) -> str:
    return f"{size:g}" if kind == "numbers" else describe_duration(size)


def _intervals(times: Times, groups: NDArray[np.int64]) -> tuple[pd.DataFrame, pd.Series]:
    """The distinct times of each group in order, and the interval before each."""
    moments = pd.DataFrame({"group": groups, "time": times.values}).drop_duplicates()
    moments = moments.sort_values(["group", "time"])
    return moments, moments.groupby("group")["time"].diff()


def _regular_steps(
    times: Times, episode: NDArray[np.int64], note: Note
) -> tuple[NDArray[np.float64], float]:
    """Every interval must be close to a whole number of steps. Months and late loggers are."""
    moments, intervals = _intervals(times, episode)
    if not intervals.count():
        return np.zeros(len(episode)), 1.0
    usual = float(intervals.quantile(0.5, "lower"))
    candidates = [
        intervals.round(6).mode().iloc[0],
        intervals[abs(intervals / usual - 1) < JITTER].mean(),
    ]
    errors = {}
    for size in (_rounded(size, times.kind) for size in candidates if size > 0):
        errors[size] = abs(intervals / size - (intervals / size).round().clip(lower=1)).fillna(0)
    size = min(errors, key=lambda size: round(errors[size].mean(), 4))
    described, worst = describe_step(size, times.kind), errors[size].max()
    if worst > JITTER:
        try:
            wrong = np.arange(len(episode)) == errors[size].idxmax()
            advice = f"Average the values in bins, as with {setting('step', '1h')}."
            refuse(
                times.column, wrong, f"is off the grid of {described} that others suggest", advice
            )
        except CausalmintError as error:
            raise Irregular(str(error)) from None
    if worst > EXACT and size < MONTH * 0.99:
        note(
            f"Intervals differ from whole steps of {described} by up to {worst:.0%} of a step. "
            "Each row is binned to its nearest step."
        )
    moments["step"] = (intervals / size).round().fillna(0).groupby(moments["group"]).cumsum()
    rows = pd.DataFrame({"group": episode, "time": times.values})
    return rows.merge(moments, how="left")["step"].to_numpy(), size


def _rounded(size: float, kind: str) -> float:
    if kind != "numbers":
        if size > 27 * DAY and abs(size / (months := round(size / MONTH) * MONTH) - 1) < 0.02:
            return size if size % (7 * DAY) == 0 else months
        for known in ROUND_STEPS.values():
            if abs(size / known - 1) < 0.005:
                return float(known)
    return float(f"{size:.6g}")
