"""`causalmint add` examines a table, and shows its owner a summary of what it understood.

`examine` fills in what the source leaves open, replaces running totals by their increments, and
leaves out the variables from which nothing can be learnt. With the source that it returns, `ingest`
reads the same series without any guess.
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
from causalmint.tables.advice import find_running_totals, find_unusable
from causalmint.tables.cells import listed
from causalmint.tables.episodes import episode_lengths
from causalmint.tables.guessing import guess_source
from causalmint.tables.ingest import source_of_rows
from causalmint.tables.questions import spell_options
from causalmint.tables.reading import Table
from causalmint.tables.screening import Screening
from causalmint.tables.series import (
    Rows,
    known_names,
    require_common_missing,
    to_series,
    trend_treatments,
)
from causalmint.tables.times import read_times
from causalmint.tables.trends import describe_treatments, names_in_source

VARIABLES_SHOWN = 40

Unlearnable = Callable[[xr.Dataset], dict[str, str]]
"""This lists the variables of a series that a generator would refuse, each with the reason."""


@dataclass(frozen=True)
class Examined:
    """This is a source with its guesses filled in, and the series that `ingest` reads from it."""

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
    # Leaving variables out can change the series, so it is made again until all are usable.
    while True:
        latest_notes: list[str] = []
        real, screenings = to_series(table, source_of_rows(source), latest_notes.append)
        with_increments = _with_increments(source, table, real, notes)
        if with_increments != source:
            source = with_increments
            continue
        reasons = find_unusable(real) or unlearnable(real)
        if not reasons:
            break
        for reason in dict.fromkeys(reasons.values()):
            names = listed(name for name in reasons if reasons[name] == reason)
            notes.append(f"Warning: left out {names}: {reason}.")
        if len(reasons) == real.sizes["variable"]:
            raise CausalmintError("\n".join(["No variable can be learnt from.", *notes]))
        originals = names_in_source(real)
        dropped = [originals[name] for name in reasons]
        source = source.model_copy(update={"drop": [*source.drop, *dropped]})
    require_common_missing(table, source_of_rows(source))
    notes += [*latest_notes, *describe_treatments(real)]
    return Examined(_with_findings(source, table, screenings), table, real, screenings)


def dropped_by_choice(table: Table, source: SeriesSource, unlearnable: Unlearnable) -> list[str]:
    """Return the names under `drop` that `examine` would not have put there by itself."""
    if not source.drop:
        return []
    undropped = source.model_copy(update={"drop": []})
    try:
        automatic = examine(table, undropped, unlearnable, notes=[], earlier=source).source.drop
    except CausalmintError:
        return source.drop
    return [name for name in source.drop if name not in automatic]


def _with_increments(
    source: SeriesSource, table: Table, real: xr.Dataset, notes: list[str]
) -> SeriesSource:
    """Return a source that takes the increments of each running total that it says nothing of."""
    originals = names_in_source(real)
    totals = [originals[name] for name in find_running_totals(real)]
    if totals and source.trend:
        settled = trend_treatments(Rows.of(table, source_of_rows(source)), source)
        totals = [name for name in totals if name not in settled]
    for name in totals:
        undo = spell_options({"trend": {name: "keep"}})
        notes.append(
            f'"{name}" only moves one way, as a running total does, so its increments are '
            f"modelled. To model it as it is, use {undo}."
        )
    return source.model_copy(update={"trend": source.trend | dict.fromkeys(totals, "increments")})


def _with_findings(source: SeriesSource, table: Table, screenings: list[Screening]) -> SeriesSource:
    """Record each variable's codes, and the columns, so that no other can become a variable.

    The entry is released, so a code that few subjects have is left for `ingest` to find again.
    """
    codes = dict(source.codes)
    for screening in screenings:
        common = [code for code in screening.found_codes if code not in screening.rare_codes]
        if common:
            codes[screening.variable] = [*codes.get(screening.variable, []), *common]
    findings: dict[str, object] = {"codes": codes}
    if not (source.columns or source.events):
        findings |= {"columns": source.value_columns(table.cells), "other_columns": "refuse"}
    return source.model_copy(update=findings)


def _without_stale_names(
    table: Table, source: SeriesSource, earlier: SeriesSource, notes: list[str]
) -> SeriesSource:
    """Return the source without those of the `earlier` names that the table no longer has."""
    variables = Rows.of(table, source_of_rows(source)).variables
    for key, known in known_names(table, source, variables).items():
        given = getattr(source, key)  # `drop` is a list, and the others are dictionaries by name.
        stale = [name for name in given if name not in known and name in getattr(earlier, key)]
        if stale:
            notes.append(
                f"Took {listed(stale)} out of source.{key}: there is no such variable now."
            )
        current = [name for name in given if name not in stale]
        kept = current if key == "drop" else {name: given[name] for name in current}
        source = source.model_copy(update={key: kept})
    return source


@dataclass(frozen=True)
class VariableSummary:
    """This gives the range of one variable, and how complete it is."""

    name: str
    min: float
    median: float
    max: float
    gaps: float
    """The share of steps without a value."""


@dataclass(frozen=True)
class Summary:
    """This is what was understood of a table, for its owner to check."""

    form: str
    """How the table was read, in words."""
    variables: list[VariableSummary]
    span: list[str] | None
    """The first and the last time, if the table has times."""
    step_seconds: float | None
    steps: int
    """The sum of the episodes' lengths."""
    episodes: int
    longest_episode: int
    gaps: float
    """The share of the values within episodes that are missing."""
    longest_gap: int
    """The most steps in a row at which any one variable has no value."""

    @classmethod
    def of(cls, table: Table, source: SeriesSource, real: xr.Dataset) -> Self:
        """Summarise a table, and the series that was made of it."""
        x = real["x"].values
        lengths = episode_lengths(x)
        steps = int(lengths.sum())
        time = np.arange(real.sizes["time"])
        is_in_episode = time < lengths[:, None]
        variables = []
        longest_gap = 0
        for position, name in enumerate(real["variable"].values.tolist()):
            has_value = np.isfinite(x[..., position])
            values = x[..., position][has_value]
            low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
            gap_share = 1 - len(values) / steps
            variables.append(VariableSummary(name, low, median, high, gap_share))
            since_last_value = time - np.maximum.accumulate(np.where(has_value, time, -1), axis=1)
            longest_gap = max(longest_gap, int(since_last_value[is_in_episode].max()))
        return cls(
            form=_describe_form(table, source),
            variables=variables,
            span=_describe_span(table, source),
            step_seconds=real.attrs["step_seconds"],
            steps=steps,
            episodes=len(x),
            longest_episode=int(lengths.max()),
            gaps=float(np.mean([variable.gaps for variable in variables])),
            longest_gap=longest_gap,
        )

    def lines(self) -> list[str]:
        """Return the summary as lines of text, with a table of the first variables."""
        step = describe_duration(self.step_seconds) if self.step_seconds else "of no known length"
        span = f"{' to '.join(self.span)}, " if self.span else ""
        longest = f", of up to {self.longest_episode:,} steps" if self.episodes > 1 else ""
        gaps = f"{self.gaps:.1%} of values; the longest is {self.longest_gap:,} step(s)"
        shown = self.variables[:VARIABLES_SHOWN]
        width = max(len(variable.name) for variable in shown)
        lines = [
            f"Read:      {self.form}",
            f"Span:      {span}{self.steps:,} steps in all",
            f"Step:      {step}",
            f"Episodes:  {self.episodes:,}{longest}",
            f"Gaps:      {gaps if self.longest_gap else 'none'}",
            f"Variables: {len(self.variables)}",
            f"  {'':{width}} {'min':>11} {'median':>11} {'max':>11} {'gaps':>6}",
        ]
        for variable in shown:
            quantiles = f"{variable.min:11.6g} {variable.median:11.6g} {variable.max:11.6g}"
            lines.append(f"  {variable.name:{width}} {quantiles} {variable.gaps:6.1%}")
        if len(shown) < len(self.variables):
            names = ", ".join(variable.name for variable in self.variables[VARIABLES_SHOWN:])
            lines += textwrap.wrap(f"and {names}", 100, initial_indent="  ", subsequent_indent="  ")
        return lines


def _describe_form(table: Table, source: SeriesSource) -> str:
    """Say how large a table is, and what gives its times, entities and episodes."""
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


def _describe_span(table: Table, source: SeriesSource) -> list[str] | None:
    """Return the first and last time. Dates are spelt out, so that a day read as a month shows."""
    if not source.time:
        return None
    rows = Rows.of(table, source)
    times = read_times(rows.cells, source, rows.series)
    ends = [times.values.argmin(), times.values.argmax()]
    if times.kind != "dates":
        return [str(times.column.iloc[row]) for row in ends]
    dates = pd.to_datetime(times.values[ends], unit="s").round("s")
    return [f"{date:%d %B %Y %H:%M:%S}".removesuffix(" 00:00:00") for date in dates]
