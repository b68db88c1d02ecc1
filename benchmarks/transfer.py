"""Measure transfer to real systems, and rewrite the tables of docs/transfer.md.

RELEASE must hold the seven measured systems and, for `record`, the suites. The sentences
around the tables are not rewritten: check that they still hold.
"""

from functools import partial
from pathlib import Path

import click
import xarray as xr
from results import markdown, rewrite

from causalmint.io.documents import write_json
from causalmint.methods.series.ensemble import WEIGHTS_FILE
from causalmint.release.loading import open_release
from causalmint.tasks.graph.ragged import holds_tables
from causalmint.transfer.measuring import measure_transfer
from causalmint.transfer.record import ENSEMBLE, RECORD_FILE, Record
from causalmint.transfer.report import decimals, method_table, predictor_table
from causalmint.transfer.twins import make_twins

PAGE = Path(__file__).parents[1] / "docs" / "transfer.md"
DESIGNS = {
    "As shipped": make_twins,
    "Without matching": partial(make_twins, rounds=0),
    "Without slow sensors": partial(make_twins, sensor_lag=0.001),
    "Without the driver": partial(make_twins, driver=0),
    "Without averaging and error": partial(make_twins, average=1, error=0),
}


def smallest_set(data: xr.Dataset) -> xr.Dataset:
    """Return the named set that has the fewest variables."""
    named = data.isel(task=~data["is_subgraph"].values)
    return named.isel(task=[named["in_task"].sum("variable").values.argmin()])


def without(record: Record, system: str) -> Record:
    """Return a record that lacks one system."""
    scores = {"real": dict(record.real), "twins": dict(record.twins)}
    for by_system in scores.values():
        del by_system[system]
    return record.model_copy(update=scores)


def chosen_on_the_others(records: list[Record]) -> Record:
    """Give each system the design whose twins agree best with the other systems."""

    def agreement(record: Record, system: str) -> float:
        twins, *_ = without(record, system).predictors()
        return twins.agreement_by_system.value

    first, *_ = records
    best = {name: max(records, key=partial(agreement, system=name)) for name in first.systems}
    real = {name: record.real[name] for name, record in best.items()}
    twins = {name: record.twins[name] for name, record in best.items()}
    return first.model_copy(update={"real": real, "twins": twins})


@click.group(help=__doc__)
def main() -> None:
    """Group the commands."""


@main.command()
@click.argument("release")
def record(release: str) -> None:
    """Replace the record and the ensemble's weights that causalmint ships."""
    opened = open_release(release)
    measured, weights = measure_transfer(opened.stores(), opened.manifest.version)
    write_json(RECORD_FILE, measured)
    write_json(WEIGHTS_FILE, weights)
    for name, table in {"methods": method_table, "predictors": predictor_table}.items():
        header, *rows = table(measured)
        rewrite(name, markdown(header, rows), PAGE)


@main.command()
@click.argument("release")
@click.option("--seed", default=1, show_default=True)
def designs(release: str, seed: int) -> None:
    """Take one part at a time out of the twins, on the smallest set of each system."""
    opened = open_release(release)
    stores = opened.stores()
    datasets = {name: smallest_set(data) for name, data in stores.items() if holds_tables(data)}
    records = {}
    for name, make in DESIGNS.items():
        records[name], _ = measure_transfer(datasets, opened.manifest.version, seed=seed, make=make)
    records["The best on the other six systems"] = chosen_on_the_others(list(records.values()))

    rows = []
    for name, each in records.items():
        twins, *_ = each.predictors()
        agreements = map(decimals, [twins.agreement, twins.agreement_by_system])
        ensemble = each.real_auroc(ENSEMBLE).value
        rows.append([name, *agreements, f"{ensemble:.3f}"])
    header = ["Twins", "Agreement, mean ranking", "Agreement, by system", "`ensemble`, real"]
    rewrite("designs", markdown(header, rows), PAGE)


if __name__ == "__main__":
    main()
