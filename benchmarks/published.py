"""Do the baselines reach the published figures, on the VAR and Lorenz-96 of Tank et al. (2021)?

Each method runs with its defaults, on three seeds of each case. The published figures are those of
Cheng et al.'s CUTS and CUTS+ papers, at the sizes that stand beside them.
"""

import inspect
import time
from collections.abc import Callable

import click
import numpy as np
from cases import lorenz_96, var
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid

from causalmint import methods
from causalmint.methods.registry import SERIES_METHODS

SEEDS = range(3)
CASES = {"VAR": var, "Lorenz-96": lorenz_96}
PUBLISHED = {
    ("VAR", "pcmci"): "0.9999 (10,000 steps)",
    ("VAR", "cuts_plus"): "0.9957 (16 variables)",
    ("Lorenz-96", "pcmci"): "0.75 (with GPDC)",
    ("Lorenz-96", "cuts_plus"): "1.000 (16 variables)",
}

Tasks = list[tuple[np.ndarray, np.ndarray]]


def aurocs(method: Callable, tasks: Tasks, settings: dict) -> tuple[np.ndarray, np.ndarray]:
    """Return the AUROC for each seed, without the diagonal and with it."""
    is_stochastic = "seed" in inspect.signature(method).parameters
    without = []
    with_diagonal = []
    for seed, (x, graph) in zip(SEEDS, tasks, strict=True):
        seeding = {"seed": seed} if is_stochastic else {}
        found = method(x, **settings, **seeding)
        scores = found["scores"] if "scores" in found else found["lagged"].max(axis=0)
        off_diagonal = ~np.eye(len(graph), dtype=bool)
        without.append(roc_auc_score(graph[off_diagonal], scores[off_diagonal]))
        with_diagonal.append(roc_auc_score(graph.ravel(), scores.ravel()))
    return np.array(without), np.array(with_diagonal)


def listed(values: np.ndarray) -> str:
    """Return one table cell, with a figure for each seed."""
    return ", ".join(f"{value:.2f}" for value in values)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SERIES_METHODS)))
def main(names: tuple[str, ...]) -> None:
    """Print a table for each case. The grid's column is its lowest over settings and seeds."""
    start = time.process_time()
    for case, simulate in CASES.items():
        tasks = [simulate(seed) for seed in SEEDS]
        click.echo(f"| {case} | AUROC | Lowest on the grid | With the diagonal | Published |")
        click.echo("|---|---|--:|---|---|")
        for name in names or SERIES_METHODS:
            advice = SERIES_METHODS[name].missing(name)
            if advice:
                click.echo(f"Left out, since {advice}", err=True)
                continue
            method = getattr(methods, name)
            without, with_diagonal = aurocs(method, tasks, {})
            on_grid = [aurocs(method, tasks, settings) for settings in ParameterGrid(method.grid)]
            lowest = min(off_diagonal.min() for off_diagonal, _ in on_grid)
            published = PUBLISHED.get((case, name), "")
            cells = [
                f"`{name}`",
                listed(without),
                f"{lowest:.2f}",
                listed(with_diagonal),
                published,
            ]
            click.echo(f"| {' | '.join(cells)} |")
        click.echo()
    click.echo(f"This took {time.process_time() - start:.0f} s of CPU time.")


if __name__ == "__main__":
    main()
