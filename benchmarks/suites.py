"""Measure what sharing the fit saves and what it costs in realism, beside graphs fitted alone.

DATA is a suite's folder, such as data/weather_suite. Its first graphs are built again both ways. A
graph's cost is the CPU time of its fit, its samples and its certificate. Realism is the report's
discriminative score on 480 samples of 40 steps of each graph, averaged over the graphs.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import xarray as xr

from causalmint.generators.causaltime.core.fitting import Fit, Fitter
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.generators.causaltime.model import read_description
from causalmint.generators.causaltime.params import SampleParams
from causalmint.generators.interface import generator_of
from causalmint.io.stores import Model, open_store, read_model
from causalmint.pipeline.hardware import set_up
from causalmint.schema.stores import SourceAttributes, StoreAttributes
from causalmint.tasks.graph.certificate import certify_series
from causalmint.tasks.graph.fidelity import Comparison, measure_fidelity


@contextmanager
def timed_fits() -> Iterator[list[float]]:
    """Yield a list that gets the CPU seconds of each generator's fit."""
    seconds = []
    fit_one = Fitter.fit_lagged_generator

    def timed(*arguments: object) -> Fit:
        start = time.process_time()
        result = fit_one(*arguments)
        seconds.append(time.process_time() - start)
        return result

    with patch.object(Fitter, "fit_lagged_generator", timed):
        yield seconds


def tasks_of(model: Model, real: xr.Dataset, sample: SampleParams) -> list[xr.Dataset]:
    """Generate each task."""
    generated = generate(sample, model, real, "cpu")
    tasks = []
    for number, parts in groupby(generated.parts(), lambda part: part["task"].item()):
        first, *later = (part.isel(task=0) for part in parts)
        by_sample = first.drop_dims(["cause", "effect"])
        graphs = first.drop_dims("sample")
        labels = generated.coordinates.isel(task=number)
        tasks.append(
            xr.merge([labels, graphs, xr.concat([by_sample, *later], "sample")], compat="override")
        )
    return tasks


def seconds_to_certify(model: Model, real: xr.Dataset, sample: SampleParams) -> float:
    """Return the mean CPU seconds that a task takes to generate and to certify."""
    start = time.process_time()
    tasks = tasks_of(model, real, sample)
    sampling = sample.sampling(read_description(model).params.lags)
    for number, task in enumerate(tasks):
        certify_series(task, mechanism(model, "cpu", number), sampling)
    return (time.process_time() - start) / len(tasks)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--graphs", default=3, show_default=True, help="How many graphs to build.")
@click.option("--save", type=Path, help="A folder for the series as .npy, for other measures.")
def main(data: Path, graphs: int, save: Path | None) -> None:
    """Print a row for each way to fit."""
    real = open_store(data / "source.zarr", SourceAttributes).load()
    store = open_store(data / "store.zarr", StoreAttributes)
    variables = real.sizes["variable"]
    set_up(generator_of("causaltime"), "cpu", variables)
    sample = SampleParams(count=store.sizes["sample"], length=store.sizes["time"])
    params = read_description(read_model(data / "model")).params
    params = params.model_copy(update={"graph": params.graph.model_copy(update={"tasks": graphs})})
    ways = {"adapted": params, "alone": params.model_copy(update={"adaptation": None})}

    click.echo("| Suite | Fitted | CPU seconds for a graph | Discriminative score |")
    click.echo("|---|---|--:|--:|")
    for way, settings in ways.items():
        with timed_fits() as fits:
            model = fit(settings, real, "cpu")
        seconds = np.mean(fits[-graphs:]) + seconds_to_certify(model, real, sample)
        scores = []
        for number, task in enumerate(tasks_of(model, real, SampleParams())):
            series = task["x"].values[..., :variables].astype(np.float64)
            fidelity = measure_fidelity(Comparison.of(real["x"].values, series))
            scores.append(fidelity.distances["discriminative"].value)
            if save:
                np.save(save / f"{data.name}-real.npy", real["x"].values)
                np.save(save / f"{data.name}-{way}-{number}.npy", series)
        click.echo(f"| `{data.name}` | {way} | {seconds:.1f} | {np.mean(scores):.2f} |")


if __name__ == "__main__":
    main()
