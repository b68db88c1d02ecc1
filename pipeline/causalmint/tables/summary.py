"""Reading a source as `causalmint add` does: with guesses, and without what teaches nothing.

What was understood of a table, for its owner to check.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.durations import describe_duration
from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import advice
from causalmint.tables.cells import listed
from causalmint.tables.episodes import episode_lengths
from causalmint.tables.guessing import guess_source
from causalmint.tables.ingest import as_rows
from causalmint.tables.reading import Table
from causalmint.tables.screening import Screening
from causalmint.tables.series import Rows, known_names, require_common_missing, to_series
from causalmint.tables.times import read_times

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


Unlearnable = Callable[[xr.Dataset], dict[str, str]]
"""Lists the variables of a series that a generator would refuse, each with the reason."""


@dataclass(frozen=True)
class Examined:
    """A source with its guesses filled in, and the series that `ingest` will read from it."""

    source: SeriesSource
    table: Table
    real: xr.Dataset
    screenings: list[Screening]


def examine(
    table: Table,
    source: SeriesSource,
    unlearnable: Unlearnable,
    notes: list[str],
    earlier: SeriesSource | None = None,
) -> Examined:
    """Make a series of a source's table, and add to `notes` whatever was guessed or left out.

    A name that the table lacks is an error, unless it was only kept from the `earlier` source.
    """
    table, source = guess_source(table, source, notes.append)
    if earlier:
        source = _without_stale_names(table, source, earlier, notes)
    while True:
        said = list[str]()
        real, screenings = to_series(table, as_rows(source), said.append)
        reasons = advice.unusable(real) or unlearnable(real)
        if not reasons:
            require_common_missing(table, as_rows(source))
            notes += said
            return Examined(_with_findings(source, table, screenings), table, real, screenings)
        for reason in dict.fromkeys(reasons.values()):
            names = listed(name for name, why in reasons.items() if why == reason)
            notes.append(f"Warning: left out {names}: {reason}.")
        if len(reasons) == real.sizes["variable"]:
            raise CausalmintError("\n".join(["No variable can be learnt from.", *notes]))
        source = source.model_copy(update={"drop": [*source.drop, *reasons]})


def dropped_by_choice(table: Table, source: SeriesSource, unlearnable: Unlearnable) -> list[str]:
    """Return the names under `drop` that `examine` would not have put there by itself."""
    if not source.drop:
        return []
    whole = source.model_copy(update={"drop": []})
    try:
        automatic = examine(table, whole, unlearnable, [], source).source.drop
    except CausalmintError:
        return source.drop
    return [name for name in source.drop if name not in automatic]


def _with_findings(source: SeriesSource, table: Table, screenings: list[Screening]) -> SeriesSource:
    """Record each variable's codes, and the columns, so that no other can become a variable.

    The entry is released, so a code that less than a crowd has is left for `ingest` to find again.
    """
    codes = dict(source.codes)
    for each in screenings:
        common = [code for code in each.found if code not in each.rare]
        if common:
            codes[each.variable] = [*codes.get(each.variable, []), *common]
    found: dict[str, object] = {"codes": codes}
    if not (source.columns or source.events):
        found |= {"columns": source.value_columns(table.cells), "other_columns": "refuse"}
    return source.model_copy(update=found)


def _without_stale_names(
    table: Table, source: SeriesSource, earlier: SeriesSource, notes: list[str]
) -> SeriesSource:
    """Return the source without those of the `earlier` names that the table no longer has."""
    variables = Rows.of(table, as_rows(source)).names
    for key, known in known_names(table, source, variables).items():
        names = getattr(source, key)
        stale = [name for name in names if name not in known and name in getattr(earlier, key)]
        left = [name for name in names if name not in stale]
        if stale:
            notes.append(
                f"Took {listed(stale)} out of source.{key}: there is no such variable now."
            )
        kept = left if key == "drop" else {name: names[name] for name in left}
        source = source.model_copy(update={key: kept})
    return source
