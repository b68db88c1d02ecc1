"""What was understood of a table, for its owner to check."""

import textwrap
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.durations import describe_duration
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.episodes import episode_lengths
from causalmint.sources.rows import Rows
from causalmint.sources.tables import Table
from causalmint.sources.times import read_times

VARIABLES_SHOWN = 40


@dataclass(frozen=True)
class Variable:
    name: str
    min: float
    median: float
    max: float
    gaps: float
    """The share of steps without a value."""


@dataclass(frozen=True)
class Summary:
    form: str
    variables: list[Variable]
    span: list[str] | None
    """The first and the last time."""
    step_seconds: float | None
    steps: int
    episodes: int
    longest_episode: int
    gaps: float
    longest_gap: int
    """Of any one variable, in steps."""

    @classmethod
    def of(cls, table: Table, source: SeriesSource, real: xr.Dataset) -> Self:
        x = real["x"].values
        lengths, time = episode_lengths(x), np.arange(x.shape[1])
        steps, variables, longest_gap = int(lengths.sum()), [], 0
        for i, name in enumerate(real["variable"].values.tolist()):
            values = x[..., i][seen := np.isfinite(x[..., i])]
            low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
            variables.append(Variable(name, low, median, high, 1 - len(values) / steps))
            waited = time - np.maximum.accumulate(np.where(seen, time, -1), axis=1)
            longest_gap = max(longest_gap, int(waited[time < lengths[:, None]].max()))
        return cls(
            form=_form(table, source),
            variables=variables,
            span=_span(table, source),
            step_seconds=real.attrs["step_seconds"],
            steps=steps,
            episodes=len(x),
            longest_episode=int(lengths.max()),
            gaps=float(np.mean([variable.gaps for variable in variables])),
            longest_gap=longest_gap,
        )

    def lines(self) -> list[str]:
        step = describe_duration(self.step_seconds) if self.step_seconds else "of no known length"
        span = f"{self.span[0]} to {self.span[1]}, " if self.span else ""
        longest = f", of up to {self.longest_episode:,} steps" if self.episodes > 1 else ""
        gaps = f"{self.gaps:.1%} of values; the longest is {self.longest_gap:,} step(s)"
        shown, others = self.variables[:VARIABLES_SHOWN], self.variables[VARIABLES_SHOWN:]
        width = max(len(variable.name) for variable in shown)
        more = f"and {', '.join(variable.name for variable in others)}" if others else ""
        return [
            f"Read:      {self.form}",
            f"Span:      {span}{self.steps:,} steps in all",
            f"Step:      {step}",
            f"Episodes:  {self.episodes:,}{longest}",
            f"Gaps:      {gaps if self.longest_gap else 'none'}",
            f"Variables: {len(self.variables)}",
            f"  {'':{width}} {'min':>11} {'median':>11} {'max':>11} {'gaps':>6}",
            *(
                f"  {v.name:{width}} {v.min:11.6g} {v.median:11.6g} {v.max:11.6g} {v.gaps:6.1%}"
                for v in shown
            ),
            *textwrap.wrap(more, 100, initial_indent="  ", subsequent_indent="  "),
        ]


def _form(table: Table, source: SeriesSource) -> str:
    parts = [f"{len(table.cells):,} rows in {len(table.labels):,} file(s)"]
    times = " and ".join(f'"{name}"' for name in source.time_columns)
    parts.append(f"times in {times}" if times else "no time column, so rows are taken in order")
    if source.entity:
        parts.append(f'long form, by "{source.entity}"')
    if source.episode:
        parts.append(f'an episode for each "{source.episode}"')
    elif len(table.labels) > 1:
        parts.append(f"each file is one {source.each_file}")
    return "; ".join(parts)


def _span(table: Table, source: SeriesSource) -> list[str] | None:
    if not source.time:
        return None
    rows = Rows.of(table, source)
    times = read_times(rows.cells, source, rows.series)
    ends = [times.values.argmin(), times.values.argmax()]
    if times.kind != "dates":
        return [str(times.column.iloc[row]) for row in ends]
    # Spelt out, so that a day read as a month shows.
    dates = pd.to_datetime(times.values[ends], unit="s").round("s")
    return [f"{date:%d %B %Y %H:%M:%S}".removesuffix(" 00:00:00") for date in dates]
