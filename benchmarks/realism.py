"""Measure whether a fitted dataset's graph can be found or guessed, and whether long runs drift.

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
LONG_RUNS = SampleParams(count=256, length=2000)
STEPS_COMPARED = 200


def sample(model: Model, real: xr.Dataset, params: SampleParams) -> tuple[np.ndarray, np.ndarray]:
    """Return the first task's observed series, (sample, time, variable), and their graph."""
    observed = slice(real.sizes["variable"])
    parts = (part.isel(task=0) for part in generate(params, model, real, "cpu").parts())
    batches = list(takewhile(lambda part: part["task"] == 0, parts))
    series = np.concatenate([batch["x"].values[..., observed] for batch in batches])
    return series.astype(np.float64), batches[0]["graph"].values[observed, observed]


def wald(series: np.ndarray) -> np.ndarray:
    """Return, as (cause, effect), the Wald statistic of a cause's lags in a VAR on normal scores.

    The VAR is pooled over the samples of `series`, which is (sample, time, variable).
    """
    variables = series.shape[-1]
    rows = series.reshape(-1, variables)
    scores = norm.ppf((rankdata(rows, axis=0) - 0.5) / len(rows)).reshape(series.shape)
    lagged = [scores[:, ORDER - lag : -lag] for lag in range(1, ORDER + 1)]
    past = np.concatenate(lagged, axis=2).reshape(-1, ORDER * variables)
    past = np.c_[past, np.ones(len(past))]
    present = scores[:, ORDER:].reshape(-1, variables)
    inverse = np.linalg.inv(past.T @ past)
    weights = inverse @ past.T @ present
    statistics = []
    for cause in range(variables):
        lags = np.arange(cause, ORDER * variables, variables)
        whitened = np.linalg.solve(inverse[lags][:, lags], weights[lags])
        statistics.append((weights[lags] * whitened).sum(axis=0))
    return np.array(statistics) / (present - past @ weights).var(axis=0)


def distance(real: np.ndarray, generated: np.ndarray) -> float:
    """Return the mean Kolmogorov-Smirnov statistic of the variables, which are the last axis."""
    sides = (side.reshape(-1, side.shape[-1]) for side in (real, generated))
    return ks_2samp(*sides, nan_policy="omit", method="asymp").statistic.mean()


@click.command(help=__doc__)
@click.argument("data", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--save", type=Path, help="A folder for the series as .npy, for other measures.")
def main(data: tuple[Path, ...], save: Path | None) -> None:
    """Print a row for each dataset."""
    click.echo("| Dataset | Wald's AUROC | Correlation's AUROC | First 200 steps | Last 200 |")
    click.echo("|---|--:|--:|--:|--:|")
    for folder in data:
        real = open_store(folder / "source.zarr", SourceAttributes).load()
        model = read_model(folder / "model")
        runs = [sample(model, real, SampleParams(seed=seed)) for seed in range(3)]
        if save:
            np.save(save / f"{folder.name}-real.npy", real["x"].values)
            for seed, (series, _) in enumerate(runs):
                np.save(save / f"{folder.name}-{seed}.npy", series)
        scored = ~np.eye(real.sizes["variable"], dtype=bool)
        cells = []
        for guess in (wald, correlation):
            aurocs = [roc_auc_score(graph[scored], guess(series)[scored]) for series, graph in runs]
            cells.append(", ".join(f"{auroc:.2f}" for auroc in aurocs))
        long_runs, _ = sample(model, real, LONG_RUNS)
        for stretch in (long_runs[:, :STEPS_COMPARED], long_runs[:, -STEPS_COMPARED:]):
            cells.append(f"{distance(real['x'].values, stretch):.3f}")
        click.echo(f"| `{folder.name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
