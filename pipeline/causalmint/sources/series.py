"""Tables, wide or long, as x(episode, time, variable) on a regular grid."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.metadata.base import nearest
from causalmint.metadata.sources import SeriesSource
from causalmint.progress import say
from causalmint.sources.cells import (
    first_place,
    numbers,
    read_cells,
    refuse,
    require_columns,
    without_empty_rows,
)

MOST_STEPS_PER_ROW = 100
UTC_OFFSET = r"[T ]\d[\d:.,]* ?(?:Z|[+-]\d[\d:]*)$"


def read_series(paths: list[Path], source: SeriesSource) -> xr.Dataset:
    """The real data untransformed, with NaN in gaps and after an episode's end."""
    keys = [name for name in (source.time, source.episode, source.entity) if name]
    tables = [read_cells(path) for path in paths]
    columns = source.columns or list(dict.fromkeys(c for t in tables for c in t if c not in keys))
    for table in tables:
        require_columns(table, [*keys, *columns])
    if "" in columns or not columns:
        raise CausalmintError(
            f"{paths[0].name} has a column without a name, or no column of values.\n"
            "Name it in the header, or list the columns to use in source.columns."
        )
    cells = without_empty_rows(pd.concat(tables)) if keys else pd.concat(tables)
    episode, _ = _groups(cells, source.episode)
    entity, entities = _groups(cells, source.entity)
    step, step_seconds = _steps(cells, source, episode)

    slots = pd.DataFrame({"episode": episode, "step": step, "entity": entity}, cells.index)
    if (repeated := slots.duplicated()).any():
        raise CausalmintError(
            f"{first_place(repeated)}: an earlier row has the same time.\n"
            "Remove one, or name the column that tells them apart in source.entity or "
            "source.episode. If the clocks went back, give the times with their UTC offset."
        )
    x = np.full((episode.max() + 1, step.max() + 1, len(columns), len(entities)), np.nan)
    x[episode, step, :, entity] = _values(cells[columns], source)
    names = [f"{c}_{e}" if source.entity else c for c in columns for e in entities]
    return xr.Dataset(
        {"x": (("episode", "time", "variable"), x.reshape(*x.shape[:2], -1))},
        coords={"variable": np.array(names, dtype=object)},
        attrs={"step_seconds": step_seconds},
    )


def _groups(cells: pd.DataFrame, column: str | None) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's number among the column's sorted labels, and those labels."""
    if column is None:
        return np.zeros(len(cells), dtype=np.int64), [""]
    refuse(cells[column], cells[column] == "", "is empty", "Fill it in, or remove the row.")
    codes, labels = pd.factorize(cells[column], sort=True)
    return codes, list(labels)


def _steps(
    cells: pd.DataFrame, source: SeriesSource, episode: NDArray[np.int64]
) -> tuple[NDArray[np.int64], float | None]:
    """Each row's step within its episode. A step is the most common interval between rows."""
    if source.time is None:
        return cells.groupby(episode).cumcount().to_numpy(), None
    text = cells[source.time]
    times = _times(text, source.time_format)
    elapsed = times - times.groupby(episode).transform("min")
    intervals = elapsed.to_frame().assign(episode=episode).set_axis(["t", "episode"], axis=1)
    intervals = intervals.drop_duplicates().sort_values("t").groupby("episode")["t"].diff().dropna()
    if intervals.empty:
        return np.zeros(len(cells), dtype=np.int64), None
    interval = intervals.mode().iloc[0]
    refuse(
        text,
        elapsed % interval != pd.Timedelta(0),
        f"is not a whole number of steps of {interval.to_pytimedelta()} after the first time",
        "Put the rows on a regular grid. For calendar months or trading days, leave out "
        "source.time and give source.columns: the rows are then taken in order.",
    )
    step = elapsed // interval
    if step.max() > MOST_STEPS_PER_ROW * len(cells):
        distance = (times - times.median()).abs()
        problem = f"stretches {len(cells):,} rows over {step.max() + 1:,} steps"
        refuse(text, distance == distance.max(), problem, "Correct the time, or remove the row.")
    return step.to_numpy(), interval.total_seconds()


def _times(text: pd.Series, time_format: str | None) -> pd.Series:
    try:
        times = pd.to_datetime(text, format=time_format or "ISO8601", utc=True, errors="coerce")
    except ValueError as error:
        raise CausalmintError(f"source.time_format cannot be used: {error}.") from None
    refuse(
        text,
        times.isna() | text.isin(["now", "today"]),  # pandas would read the clock
        f"is not a time in the form {time_format or '2024-01-31 13:00'}",
        'Correct it, or give the form in source.time_format, such as "%d/%m/%Y %H:%M".',
    )
    if time_format is None:
        has_offset = text.str.contains(UTC_OFFSET)
        refuse(
            text,
            has_offset != has_offset.iloc[0],
            f"has {'no' if has_offset.iloc[0] else 'a'} UTC offset, unlike the first time",
            "Give every time with its offset, or none.",
        )
    return times


def _values(cells: pd.DataFrame, source: SeriesSource) -> NDArray[np.float64]:
    advice = "Correct it, empty it to mark a gap, or leave the column out of source.columns."
    values = {name: numbers(cells[name], advice) for name in cells}
    for name, valid in source.valid.items():
        if name not in values:
            raise CausalmintError(
                f'source.valid: "{name}" is not a column of values. '
                f'Did you mean "{nearest(name, list(values))}"?'
            )
        low = -np.inf if valid.min is None else valid.min
        high = np.inf if valid.max is None else valid.max
        outside = (values[name] < low) | (values[name] > high)
        say(f"{name}: values outside source.valid, now gaps: {outside.sum()}")
        values[name] = values[name].mask(outside)
    return np.stack([column.to_numpy() for column in values.values()], axis=1)
