"""For datasets that have been fitted: can the graph be found or guessed, and do long runs drift?

Each DATA is a folder such as data/weather_direct. Figures are given for the sampling seeds 0 to 2.
"""

from itertools import takewhile
from pathlib import Path

import click
import numpy as np
import xarray as xr
from scipy.stats import ks_2samp, norm, rankdata
from sklearn.metrics import roc_auc_score

from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.params import SampleParams
from causalmint.io.stores import Model, open_store, read_model
from causalmint.methods.controls import correlation
from causalmint.schema.stores import SourceAttributes

ORDER = 4
LONG, END = SampleParams(count=256, length=2000), 200


def sample(model: Model, real: xr.Dataset, params: SampleParams) -> tuple[np.ndarray, np.ndarray]:
    """The first task's observed series, and the graph between them."""
    n, parts = real.sizes["variable"], generate(params, model, real, "cpu").parts()
    batches = [part.isel(task=0) for part in takewhile(lambda part: part["task"][0] == 0, parts)]
    x = np.concatenate([batch["x"].values[..., :n] for batch in batches])
    return x.astype(np.float64), batches[0]["graph"].values[:n, :n]


def wald(x: np.ndarray) -> np.ndarray:
    """(cause, effect): the Wald statistic of a cause's lags in a pooled VAR on normal scores."""
    n = x.shape[2]
    rows = x.reshape(-1, n)
    z = norm.ppf((rankdata(rows, axis=0) - 0.5) / len(rows)).reshape(x.shape)
    past = np.concatenate([z[:, ORDER - lag : -lag] for lag in range(1, ORDER + 1)], axis=2)
    past, now = past.reshape(-1, ORDER * n), z[:, ORDER:].reshape(-1, n)
    past = np.c_[past, np.ones(len(past))]
    inverse = np.linalg.inv(past.T @ past)
    weights = inverse @ past.T @ now
    blocks = [np.arange(cause, ORDER * n, n) for cause in range(n)]
    sums = [(weights[b] * np.linalg.solve(inverse[b][:, b], weights[b])).sum(0) for b in blocks]
    return np.array(sums) / (now - past @ weights).var(axis=0)


def distance(real: np.ndarray, x: np.ndarray) -> float:
    """The mean Kolmogorov-Smirnov statistic of the variables' values."""
    sides = (side.reshape(-1, x.shape[2]) for side in (real, x))
    return ks_2samp(*sides, nan_policy="omit", method="asymp").statistic.mean()


@click.command(help=__doc__)
@click.argument("data", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--save", type=Path, help="A folder for the series as .npy, for other measures.")
def main(data: tuple[Path, ...], save: Path | None) -> None:
    click.echo("| Dataset | Wald's AUROC | Correlation's AUROC | First 200 steps | Last 200 |")
    click.echo("|---|--:|--:|--:|--:|")
    for folder in data:
        real = open_store(folder / "source.zarr", SourceAttributes).load()
        model = read_model(folder / "model")
        runs = [sample(model, real, SampleParams(seed=seed)) for seed in range(3)]
        if save:
            np.save(save / f"{folder.name}-real.npy", real["x"].values)
            for seed, (x, _) in enumerate(runs):
                np.save(save / f"{folder.name}-{seed}.npy", x)
        off = ~np.eye(real.sizes["variable"], dtype=bool)
        cells = [
            ", ".join(f"{roc_auc_score(graph[off], guess(x)[off]):.2f}" for x, graph in runs)
            for guess in (wald, correlation)
        ]
        long = sample(model, real, LONG)[0]
        cells += [f"{distance(real['x'].values, x):.3f}" for x in (long[:, :END], long[:, -END:])]
        click.echo(f"| `{folder.name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
