"""Measure what sharing the fit saves and what it costs in realism, beside graphs fitted alone.

DATA is a suite's folder, such as data/weather_suite. Its first graphs are built again each way. A
graph's cost is the time of its fit, and then that of its samples and its certificate. Realism is
the report's discriminative score on 480 samples of 40 steps, averaged over the first three graphs.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import torch
import xarray as xr

from causalmint.devices import choose_device
from causalmint.generators.causaltime.core.fitting import STACKED_VARIABLES, Fitter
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

JUDGED = 3


@contextmanager
def timed(method: str) -> Iterator[list[float]]:
    """Yield a list that gets the seconds of each call of a method of `Fitter`."""
    seconds = []
    untimed = getattr(Fitter, method)

    def call(*arguments: object) -> object:
        start = time.perf_counter()
        result = untimed(*arguments)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        return result

    with patch.object(Fitter, method, call):
        yield seconds


def tasks_of(model: Model, real: xr.Dataset, sample: SampleParams) -> Iterator[xr.Dataset]:
    """Generate each task in turn."""
    generated = generate(sample, model, real, "cpu")
    for number, parts in groupby(generated.parts(), lambda part: part["task"].item()):
        first, *later = (part.isel(task=0) for part in parts)
        by_sample = first.drop_dims(["cause", "effect"])
        graphs = first.drop_dims("sample")
        labels = generated.coordinates.isel(task=number)
        samples = xr.concat([by_sample, *later], "sample")
        yield xr.merge([labels, graphs, samples], compat="override")


def seconds_to_certify(model: Model, real: xr.Dataset, sample: SampleParams) -> float:
    """Return the mean CPU seconds that a task takes to generate and to certify."""
    start = time.process_time()
    tasks = list(tasks_of(model, real, sample))
    sampling = sample.sampling(read_description(model).params.lags)
    for number, task in enumerate(tasks):
        certify_series(task, mechanism(model, "cpu", number), sampling)
    return (time.process_time() - start) / len(tasks)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--graphs", default=10, show_default=True, help="How many graphs to build.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="For the fits.")
def main(data: Path, graphs: int, device: str) -> None:
    """Print a row for each way to fit."""
    real = open_store(data / "source.zarr", SourceAttributes).load()
    store = open_store(data / "store.zarr", StoreAttributes)
    variables = real.sizes["variable"]
    set_up(generator_of("causaltime"), choose_device(device), variables)
    sample = SampleParams(count=store.sizes["sample"], length=store.sizes["time"])
    params = read_description(read_model(data / "model")).params
    ways = {
        "adapted together": (graphs, params.adaptation, STACKED_VARIABLES),
        "adapted in turn": (JUDGED, params.adaptation, {device: 1}),
        "alone": (JUDGED, None, {}),
    }

    click.echo("| Suite | Fitted | Seconds to fit a graph | To certify it | Discriminative score |")
    click.echo("|---|---|--:|--:|--:|")
    for way, (count, adaptation, stacked) in ways.items():
        graph = params.graph.model_copy(update={"tasks": count})
        settings = params.model_copy(update={"graph": graph, "adaptation": adaptation})
        method = "adapt" if adaptation else "fit_lagged_generator"
        with timed(method) as fits, patch.dict(STACKED_VARIABLES, stacked):
            model = fit(settings, real, device)
        scores = []
        for task in islice(tasks_of(model, real, SampleParams()), JUDGED):
            series = task["x"].values[..., :variables].astype(np.float64)
            fidelity = measure_fidelity(Comparison.of(real["x"].values, series))
            scores.append(fidelity.distances["discriminative"].value)
        times = f"{sum(fits) / count:.1f} | {seconds_to_certify(model, real, sample):.1f}"
        click.echo(f"| `{data.name}` | {way} | {times} | {np.mean(scores):.2f} |")


if __name__ == "__main__":
    main()
