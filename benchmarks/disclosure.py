"""Measure whether generated people are nearer to the source's than to others like them.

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
    """Return the median distance from a sample's averages to the nearest episode's.

    `generated` is (sample, time, variable), and `scale` is the unit of each variable.
    """
    averages = real["x"].mean("time").values
    distances = nan_euclidean_distances(generated.mean(axis=1) / scale, averages / scale)
    return float(np.median(np.nanmin(distances, axis=1)))


@click.command(help=__doc__)
@click.argument("name")
@click.option("--splits", default=3, show_default=True, help="How many random halves to fit.")
def main(name: str, splits: int) -> None:
    """Print the distances to both halves, for each random split of the subjects."""
    workspace = Workspace(Path())
    generator = workspace.generator(name)
    params = workspace.dataset(name)
    real = open_store(workspace.data(name) / "source.zarr", SourceAttributes).load()
    subjects = subjects_of(real)
    scale = real["x"].mean("time").std("episode").values
    click.echo("| Split | To the source | To the others | Ratio |\n|---|--:|--:|--:|")
    for seed in range(splits):
        shuffled = np.random.default_rng(seed).permutation(np.unique(subjects))
        in_source = np.isin(subjects, shuffled[::2])
        source = real.isel(episode=in_source)
        others = real.isel(episode=~in_source)
        model = generator.fit(params.model, source, "cpu")
        parts = generator.generate(params.sample, model, source, "cpu").parts()
        samples = np.concatenate([part["x"].isel(task=0).values for part in parts])
        observed = samples[..., : len(scale)]
        to_source = distance_to_nearest(observed, source, scale)
        to_others = distance_to_nearest(observed, others, scale)
        click.echo(f"| {seed} | {to_source:.2f} | {to_others:.2f} | {to_source / to_others:.2f} |")


if __name__ == "__main__":
    main()
