"""Check the baselines on simulations from their papers, and rewrite the tables of docs/methods.md.

Each method runs with its defaults, and a figure is the mean over three seeds.
"""

import inspect
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from cases import Task, lorenz_96, roessler_lorenz, var
from results import markdown, rewrite
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid

import causalmint
from causalmint import methods
from causalmint.evaluation.evaluator import call_with_offered
from causalmint.methods.preparing import filled
from causalmint.methods.registry import SERIES_METHODS

PAGE = Path(__file__).parents[1] / "docs" / "methods.md"
SEEDS = range(3)
LONGER = 10
SHORT_STEPS = 250


class Case(NamedTuple):
    """A case is a simulation, of which a share of the values is missing at random."""

    title: str
    simulate: Callable[[int], Task]
    missing: float = 0

    def with_gaps(self, share: float) -> "Case":
        """Return this case with gaps."""
        return Case(f"{self.title}, {share:.0%} missing", self.simulate, share)


def case(title: str, simulate: Callable[..., Task], **sizes: float) -> Case:
    """Return a case that is simulated once for each seed."""
    return Case(title, cache(partial(simulate, **sizes)))


def fine_lorenz(steps: int) -> Case:
    """Return the case of Tank et al.'s own table."""
    title = f"Lorenz-96 of 20, {steps:,} steps of 0.05"
    return case(title, lorenz_96, variables=20, steps=steps, interval=0.05)


LORENZ = case("Lorenz-96", lorenz_96)
VAR = case("VAR", var, steps=10_000)
LORENZ_16 = case("Lorenz-96 of 16", lorenz_96, variables=16)
VAR_16 = case("VAR of 16", var, variables=16, steps=10_000)
VAR_128 = case("VAR of 128, density 0.03", var, variables=128, steps=10_000, others=2)
GAPPY = [each.with_gaps(share) for each, share in product([LORENZ, VAR], [0.3, 0.6])]
LORENZ_30, LORENZ_60, VAR_30, VAR_60 = GAPPY

PUBLISHED = {
    "pcmci": {VAR: 0.9999},
    "f_pcmci": {VAR: 0.9999},
    "pcmci_cmi": {LORENZ: 0.75},
    "svar": {VAR: 1.0},
    "clstm": {fine_lorenz(250): 0.81, fine_lorenz(500): 0.93, fine_lorenz(1000): 0.96},
    "esru": {LORENZ: 0.9996, VAR: 0.9949, LORENZ_30: 0.9968, VAR_30: 0.9760},
    "cuts": {LORENZ: 1.0, VAR: 0.9999}
    | {LORENZ_30: 0.9996, LORENZ_60: 0.9705, VAR_30: 0.9971, VAR_60: 0.9766},
    "cuts_plus": {LORENZ_16: 1.0, VAR_16: 0.9957}
    | {LORENZ_16.with_gaps(0.6): 0.9975, VAR_16.with_gaps(0.6): 0.9639},
    "ngm": {LORENZ_30: 0.918, LORENZ_60: 0.771, VAR_30: 0.761, VAR_60: 0.635},
    "lccm": {LORENZ_30: 0.717, LORENZ_60: 0.669, VAR_30: 0.685, VAR_60: 0.653},
    "tcdf": {LORENZ: 0.77},
    "scgl": {VAR_128.with_gaps(0.3): 0.66},
}
SLOPER = {"tuebingen": 0.711, "sim": 0.58, "sim_g": 0.60, "sim_ln": 0.81}
TSCI = (0.49, 0.045)
"""The authors' code gives these mean cosines on the first two seeds, each way."""
FLOW_LAGS = 200
"""The Rössler and Lorenz systems are sampled so finely that an embedding needs this many lags."""


def auroc(name: str, case: Case, seed: int, diagonal: bool = False, **settings: object) -> float:
    """Run a method on one draw of a case. It gets gaps as in `bench`: filled, with their mask."""
    x, graph = case.simulate(seed)
    missing = np.random.default_rng(seed).random(x.shape) < case.missing
    held = filled(np.where(missing, np.nan, x))
    method = partial(getattr(methods, name), **settings)
    found = call_with_offered(method, held, {"seed": seed, "missing": missing})
    scores = found["scores"] if "scores" in found else found["lagged"].max(axis=0)
    is_scored = ~np.eye(len(graph), dtype=bool) | diagonal
    return roc_auc_score(graph[is_scored], scores[is_scored])


def mean_auroc(name: str, case: Case, **options: object) -> float:
    """Return the mean over the seeds."""
    return np.mean([auroc(name, case, seed, **options) for seed in SEEDS])


def compared(name: str, title: str, ours: float, published: float) -> list[str]:
    """Return a row of the table of published figures."""
    row = [f"`{name}`", title, f"{ours:.3f}", f"{published:.3f}", f"{ours - published:+z.2f}"]
    click.echo(" ".join(row), err=True)
    return row


def published_rows(release: str) -> Iterator[list[str]]:
    """Yield a row for each published figure."""
    for name, figures in PUBLISHED.items():
        for each, published in figures.items():
            yield compared(name, each.title, mean_auroc(name, each, diagonal=True), published)

    flows = [roessler_lorenz(seed) for seed in SEEDS]
    cosines = np.mean([methods.tsci(x, FLOW_LAGS)["scores"] for x, _ in flows], axis=0)
    along, against = TSCI
    yield compared("tsci", "Rössler to Lorenz, mean cosine", cosines[0, 1], along)
    yield compared("tsci", "The reverse", cosines[1, 0], against)

    frame = causalmint.bench(release, list(SLOPER), "sloper").to_frame()
    accuracies = frame.query("method == 'sloper' and metric == 'weighted_accuracy'")
    for dataset, value in zip(accuracies["dataset"], accuracies["value"], strict=True):
        yield compared("sloper", f"`{dataset}`, accuracy", value, SLOPER[dataset])


@click.group(help=__doc__)
def main() -> None:
    """Group the commands."""


@main.command()
@click.argument("release")
def figures(release: str) -> None:
    """Compare with the published figures. RELEASE must hold tuebingen, sim, sim_g and sim_ln."""
    header = ["Method", "Case", "Ours", "Published", "Difference"]
    rewrite("published", markdown(header, list(published_rows(release))), PAGE)


@main.command()
def cases() -> None:
    """Run every method for series on the VAR and Lorenz-96, and the panel over its whole grid."""
    both = [case("VAR", var), LORENZ]
    for each, seed in product(both, SEEDS):
        each.simulate(seed)  # This is cached, and so is not timed.
    rows = []
    for name, method in SERIES_METHODS.items():
        grid = ParameterGrid(getattr(methods, name).grid)
        start = time.process_time()
        means = [f"{mean_auroc(name, each):.2f}" for each in both]
        seconds = (time.process_time() - start) / (len(both) * len(SEEDS))
        lowest = []
        for each in both if method.is_default else []:
            runs = [auroc(name, each, seed, **point) for seed, point in product(SEEDS, grid)]
            lowest.append(f"{min(runs):.2f}")
        rows.append([f"`{name}`", *means, ", ".join(lowest), f"{seconds:.1f}"])
        click.echo(" ".join(rows[-1]), err=True)
    header = ["Method", "VAR", "Lorenz-96", "Lowest on the grid", "CPU seconds"]
    rewrite("cases", markdown(header, rows), PAGE)


@main.command()
def longer() -> None:
    """Give each network ten times its updates, on one draw so short that it can overfit."""
    both = [case("VAR", var, steps=SHORT_STEPS), case("Lorenz-96", lorenz_96, steps=SHORT_STEPS)]
    rows = []
    for name in SERIES_METHODS:
        updates = inspect.signature(getattr(methods, name)).parameters.get("updates")
        if updates:
            lengths = [updates.default, LONGER * updates.default]
            runs = [auroc(name, each, 0, updates=n) for each, n in product(both, lengths)]
            rows.append([f"`{name}`", *(f"{value:.2f}" for value in runs)])
            click.echo(" ".join(rows[-1]), err=True)
    header = ["Method", "VAR", "With ten times", "Lorenz-96", "With ten times"]
    rewrite("longer", markdown(header, rows), PAGE)


if __name__ == "__main__":
    main()
