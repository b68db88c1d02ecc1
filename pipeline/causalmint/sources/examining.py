"""Reading a source as `causalmint add` does: with guesses, and without what teaches nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import advice
from causalmint.sources.cells import as_text, listed
from causalmint.sources.guessing import guess_source
from causalmint.sources.ingest import as_rows
from causalmint.sources.rows import Rows
from causalmint.sources.screening import Screening
from causalmint.sources.series import BY_VARIABLE, require_common_missing, to_series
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
            source = _with_columns(_with_codes(source, screenings), table)
            return Examined(source, table, real, screenings)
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


def _with_columns(source: SeriesSource, table: Table) -> SeriesSource:
    """Return the source with its columns listed, so that no other can ever become a variable."""
    if source.columns or source.events:
        return source
    columns = source.value_columns(table.cells)
    return source.model_copy(update={"columns": columns, "other_columns": "refuse"})


def _with_codes(source: SeriesSource, screenings: list[Screening]) -> SeriesSource:
    """Return the source with the codes that were found recorded, each for its own variable.

    The entry is released, so a code that less than a crowd has is left for `ingest` to find again.
    """
    codes = dict(source.codes)
    for each in screenings:
        common = [code for code in each.found if code not in each.rare]
        if common:
            codes[each.variable] = [*codes.get(each.variable, []), *common]
    return source.model_copy(update={"codes": codes})


def _without_stale_names(
    table: Table, source: SeriesSource, earlier: SeriesSource, notes: list[str]
) -> SeriesSource:
    """Return the source without those of the `earlier` names that the table no longer has."""
    known = {*table.cells, *Rows.of(table, as_rows(source)).names}
    entities = set(as_text(table.cells[source.entity]).unique()) if source.entity else set()
    for key in ("drop", *BY_VARIABLE):
        names = getattr(source, key)
        stale = [name for name in names if name not in known and name in getattr(earlier, key)]
        if key == "drop":
            stale = [name for name in stale if name not in entities]
            left: object = [name for name in names if name not in stale]
        else:
            left = {name: value for name, value in names.items() if name not in stale}
        if stale:
            notes.append(
                f"Took {listed(stale)} out of source.{key}: there is no such variable now."
            )
        source = source.model_copy(update={key: left})
    return source
