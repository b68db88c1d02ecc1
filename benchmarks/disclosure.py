"""How near generated people come to the source's, beside others of the same population.

Half of the subjects of the dataset NAME stand for the source, and a generator is fitted to them.
The other half are never seen. For each sample, the distance from its averages to the nearest
episode's is found in both halves. A ratio of the medians near 1 means that the samples are no
nearer to the source. Run it in a workspace in which NAME has been ingested.
"""

from pathlib import Path

import click
import numpy as np
import xarray as xr
from sklearn.metrics.pairwise import nan_euclidean_distances

from causalmint.io.stores import open_store
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.stores import SourceAttributes
from causalmint.tables.episodes import subjects_of


def distance_to_nearest(generated: np.ndarray, real: xr.Dataset, scale: np.ndarray) -> float:
    averages = real["x"].mean("time").values
    distances = nan_euclidean_distances(generated.mean(axis=1) / scale, averages / scale)
    return float(np.median(np.nanmin(distances, axis=1)))


@click.command(help=__doc__)
@click.argument("name")
@click.option("--splits", default=3, show_default=True, help="How many random halves to fit.")
def main(name: str, splits: int) -> None:
    workspace = Workspace(Path())
    generator, params = workspace.generator(name), workspace.dataset(name)
    real = open_store(workspace.data(name) / "source.zarr", SourceAttributes).load()
    subjects, scale = subjects_of(real), real["x"].mean("time").std("episode").values
    click.echo("| Split | To the source | To the others | Ratio |\n|---|--:|--:|--:|")
    for seed in range(splits):
        half = np.isin(subjects, np.random.default_rng(seed).permutation(np.unique(subjects))[::2])
        source, others = real.isel(episode=half), real.isel(episode=~half)
        model = generator.fit(params.model, source, "cpu")
        parts = generator.generate(params.sample, model, source, "cpu").parts()
        x = np.concatenate([part["x"].values[0, ..., : len(scale)] for part in parts])
        near, far = (distance_to_nearest(x, side, scale) for side in (source, others))
        click.echo(f"| {seed} | {near:.2f} | {far:.2f} | {near / far:.2f} |")


if __name__ == "__main__":
    main()
