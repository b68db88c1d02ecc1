"""Reading a source as `causalmint add` does: with guesses, and without what teaches nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import advice
from causalmint.sources.cells import listed
from causalmint.sources.guessing import guess_source
from causalmint.sources.ingest import as_rows
from causalmint.sources.rows import Rows
from causalmint.sources.screening import Screening
from causalmint.sources.series import known_names, require_common_missing, to_series
from causalmint.sources.tables import Table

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
