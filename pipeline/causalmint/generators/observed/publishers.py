"""Each reader here turns a publisher's own files into episodes on a regular grid, and their edges.

The files are pinned by their hashes, so nothing about their layout is guessed. No reader unpickles
anything, or runs code from a file.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError, needs_extra
from causalmint.generators.observed import system_params as params
from causalmint.tables.cells import listed
from causalmint.tables.files import members
from causalmint.tables.reading import Locate

DAY = 86_400.0
TRUTH_VALUES = {"True": "1", "False": "0"}
PETSHOP_STATISTICS = {"latency": "Average", "requests": "Sum"}
JITTER = 0.5
"""A logged time may be off its place on the grid by less than this share of a step."""

Edge = Sequence[str]


@dataclass(frozen=True)
class Measured:
    """This is what was read of one recording."""

    episodes: list[pd.DataFrame]
    """Each has a column for each variable, and a row for each step. Its index may hold dates."""
    step_seconds: float | None
    edges: Sequence[Edge]
    changes: str
    """What was done to the publisher's values, in a sentence or two for the datasheet."""


def read_recording(recording: params.Recording, locate: Locate) -> Measured:
    """Read a recording with the reader that it names."""
    try:
        return READERS[type(recording)](recording, locate)
    except (KeyError, ValueError) as error:  # pandas raises these for a missing or a wrong column.
        raise CausalmintError(
            f"The files of {recording.name} are not laid out as its reader expects: "
            f"{type(error).__name__}: {error}\nCheck its keys under source.recordings."
        ) from None


def _read_columns(recording: params.Columns, locate: Locate) -> Measured:
    path = locate(recording.file)
    table = pd.read_csv(path, index_col=0)
    table.index = pd.to_datetime(table.index, format=recording.time_format)
    table = table[list(recording.columns.values())].set_axis(list(recording.columns), axis=1)
    changes = "Columns were chosen and renamed, and no value was changed."
    return Measured([table], _even_step(table, path), recording.edges, changes)


def _read_daily_means(recording: params.DailyMeans, locate: Locate) -> Measured:
    days = pd.date_range(recording.first_day, recording.last_day)
    means = []
    for file in recording.files:
        table = pd.read_csv(locate(file), header=0, names=["time", "value"])
        day = pd.to_datetime(table["time"], format="ISO8601").dt.normalize()
        by_day = table["value"].astype(float).groupby(day).mean().reindex(days)
        means.append(by_day.rename(file.label or Path(file.name).stem))
    changes = (
        f"Each file's values were averaged by day, from {recording.first_day} to "
        f"{recording.last_day}. A day without a value is a gap."
    )
    return Measured([pd.concat(means, axis=1)], DAY, recording.edges, changes)


def _read_runs(recording: params.Runs, locate: Locate) -> Measured:
    episodes = []
    for file in recording.files:
        path = locate(file)
        columns = range(1 + len(recording.variables))
        first_cell = pd.read_csv(path, header=None, nrows=1).iloc[0, 0]
        run = pd.read_csv(path, header=0 if isinstance(first_cell, str) else None, usecols=columns)
        run = run.set_axis(["", *recording.variables], axis=1).set_index("")
        logged_step = np.median(np.diff(run.index))
        run = run.iloc[:: max(round(recording.step / logged_step), 1)]
        if (abs(np.diff(run.index) / recording.step - 1) >= JITTER).any():
            raise CausalmintError(f"{file.path} was not logged every {recording.step:g} s.")
        episodes.append(run.round(recording.decimals))
    changes = (
        f"Each file is an episode, whose rows count as {recording.step:g} s apart although the "
        "logged times jitter. A run that was logged more often was thinned. Values were rounded "
        f"to {recording.decimals} decimals."
    )
    return Measured(episodes, recording.step, recording.edges, changes)


def _read_danube(recording: params.Danube, locate: Locate) -> Measured:
    """Each gauge's column starts in the first row, whenever its record began."""
    danube = _read_r_file(locate(recording.file))["danube"]
    gauges = [f"{river}_{number}" for number, river in enumerate(danube["info"]["RivNames"], 1)]
    undated = [gauge for gauge in gauges if gauge not in recording.starts]
    if undated:
        raise CausalmintError(f"{recording.name}: starts has no day for {listed(undated)}.")
    days = pd.date_range(recording.first_day, recording.last_day)
    table = pd.DataFrame(index=days)
    for gauge, values in zip(gauges, np.asarray(danube["data_raw"]).T, strict=True):
        dates = pd.date_range(recording.starts[gauge], periods=len(values))
        table[gauge] = pd.Series(values, dates).reindex(days)
    positions = np.asarray(danube["flow_edges"], dtype=int) - 1
    edges = [(gauges[upstream], gauges[downstream]) for upstream, downstream in positions]
    changes = (
        "The file's dates are wrong for most gauges, so each gauge's values were dated from the "
        f"day that the recipe gives. The days from {recording.first_day} to {recording.last_day} "
        "were kept, and no value was changed."
    )
    return Measured([table], DAY, edges, changes)


def _read_petshop(recording: params.PetShop, locate: Locate) -> Measured:
    """The three rows of the header give the service, the metric and the statistic."""
    path = locate(recording.file)
    metrics = pd.read_csv(path, header=[0, 1, 2], index_col=0)
    metrics.index = pd.to_datetime(metrics.index, unit="s")
    by_metric = {
        metric: metrics.xs((metric, statistic), axis=1, level=[1, 2])
        for metric, statistic in PETSHOP_STATISTICS.items()
    }
    gaps = by_metric["latency"].isna().mean()
    services = gaps.index[gaps <= recording.most_gaps]
    names = [re.sub(r"[^A-Za-z0-9]+", "_", service) for service in services]
    table = by_metric[recording.metric][services].set_axis(names, axis=1)
    calls = pd.read_csv(locate(recording.calls), index_col=0).loc[services, services].to_numpy()
    # A caller waits for what it calls, so latency flows against the calls.
    flows = calls.T if recording.metric == "latency" else calls
    edges = [(names[cause], names[effect]) for cause, effect in np.argwhere(flows)]
    changes = (
        f"Services with no latency in over {recording.most_gaps:.0%} of the steps were left out. "
        "In names, each run of other signs than letters and digits became _."
    )
    return Measured([table], _even_step(table, path), edges, changes)


def _read_change_logs(recording: params.ChangeLogs, locate: Locate) -> Measured:
    """A log has a row of time_s, node and value whenever a value changes."""
    variables = recording.variables
    episodes = []
    for path in members(recording.folder, locate(recording.folder)):
        log = pd.read_csv(path, dtype={"value": str})
        grid = recording.step * np.arange(log["time_s"].max() // recording.step + 1)
        log = log[log["node"].isin(variables)]
        if log["node"].duplicated().sum() < recording.fewest_changes:  # The first is no change.
            continue
        log = log.assign(value=log["value"].replace(TRUTH_VALUES).astype(float))
        latest = log.drop_duplicates(["time_s", "node"], keep="last")
        held = latest.pivot(index="time_s", columns="node", values="value").ffill()
        episodes.append(held.reindex(columns=variables).reindex(grid, method="ffill"))
    if not episodes:
        raise CausalmintError(
            f"{recording.name}: no log has {recording.fewest_changes} changes of its variables."
        )
    edge_list = pd.read_csv(locate(recording.edge_list))
    ends = edge_list[["source_label", "target_label"]]
    edges = ends[ends.isin(variables).all(axis=1)].to_numpy().tolist()
    changes = (
        f"In {recording.name}, each log is an episode, whose values were held until their next "
        f"change and read every {recording.step:g} s. Logs with fewer than "
        f"{recording.fewest_changes} changes of its variables were left out."
    )
    return Measured(episodes, recording.step, edges, changes)


def _even_step(table: pd.DataFrame, path: Path) -> float:
    """Return the seconds between the rows of a table whose index holds dates."""
    steps = set(table.index.to_series().diff().dropna().dt.total_seconds())
    if len(steps) != 1 or min(steps) <= 0:
        raise CausalmintError(f"The times in {path.name} do not rise in even steps.")
    return float(steps.pop())


def _read_r_file(path: Path) -> Any:
    with needs_extra("rdata", f"The R file {path.name}"):
        import rdata
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # A tibble is read as a table.
        return rdata.read_rda(path)


READERS: dict[type[params.Recording], Callable[[Any, Locate], Measured]] = {
    params.Columns: _read_columns,
    params.DailyMeans: _read_daily_means,
    params.Runs: _read_runs,
    params.Danube: _read_danube,
    params.PetShop: _read_petshop,
    params.ChangeLogs: _read_change_logs,
}
