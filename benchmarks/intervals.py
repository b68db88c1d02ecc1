"""Show by simulation how often each printed 95% interval holds the true score.

A trial draws new systems, each a random linear autoregression, and scores a real method on them
with causalmint's own evaluator. The true score is the mean over all trials. Systems differ in how
strong their edges are, and one system's noise levels share its graph and its innovations.

For the tests, the same method is run on two copies of each graph with weights of their own. The
two are equally good, so a significant difference is a false alarm.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import click
import numpy as np
import xarray as xr

from causalmint.evaluation.evaluator import Answer, Evaluator
from causalmint.evaluation.results import mean_rank
from causalmint.methods.series.granger import var_granger
from causalmint.schema.scores import SIGNIFICANCE, Score
from causalmint.tasks.graph.evaluator import GraphEvaluator
from causalmint.tasks.pairs.evaluator import PairEvaluator

NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.5)
STEPS = {"short": 100, "long": 1000}
"""With long series, many small graphs are found perfectly, which is hardest for an interval."""
LEAST_COVERAGE = 0.9


class Case(NamedTuple):
    """A case is a shape of dataset."""

    variables: int
    systems: int = 1
    noise_levels: int = 1
    strengths: tuple[float, float] = (0.15, 0.35)
    """Each system draws the typical weight of its edges from this range."""

    def __str__(self) -> str:
        systems = "one system" if self.systems == 1 else f"{self.systems} systems"
        levels = f", each at {self.noise_levels} noise levels" if self.noise_levels > 1 else ""
        alike = ", of one strength" if len(set(self.strengths)) == 1 else ""
        return f"{systems} of {self.variables} variables{levels}{alike}"


BEYOND_ITS_CLAIM = Case(24)
"""One large system cannot show how other systems differ from it. This case measures that."""
CASES = [
    Case(3),
    Case(4),
    Case(6),
    Case(12),
    Case(24, strengths=(0.25, 0.25)),
    BEYOND_ITS_CLAIM,
    Case(4, noise_levels=5),
    Case(6, noise_levels=5),
    Case(6, systems=2),
    Case(3, systems=6, noise_levels=5),
    Case(6, systems=6, noise_levels=5),
    Case(6, systems=20),
]


class Tally:
    """This collects the scores of one case's trials, by metric."""

    def __init__(self) -> None:
        self.scores: dict[str, list[Score]] = defaultdict(list)
        self.false_alarms: list[bool] = []

    def add(self, evaluator: Evaluator, one: list[Answer], other: list[Answer]) -> None:
        """Score two equally good methods' answers, and test their difference."""
        first, second = (evaluator.measure([answers]) for answers in (one, other))
        for metric, score in first.scores.items():
            self.scores[metric].append(score)
        if evaluator.protocol.resampled and evaluator.protocol.metric in first.scores:
            self.false_alarms.append(evaluator.p_value(first, second) < SIGNIFICANCE)

    def coverages(self) -> dict[str, float]:
        """Return, by metric, the share of the printed intervals that hold the true score."""
        coverages = {}
        for metric, scores in self.scores.items():
            truth = np.mean([score.value for score in scores])
            printed = [score for score in scores if score.low is not None]
            if printed:
                coverages[metric] = np.mean([each.low <= truth <= each.high for each in printed])
        return coverages

    def cells(self, metric: str) -> list[str]:
        """Return the cells of a row that follow its title."""
        scores = self.scores[metric]
        mean = f"{np.mean([score.value for score in scores]):.2f}"
        coverages = self.coverages()
        if not coverages:
            return [mean, "none printed", "", "", ""]
        width = np.mean([each.high - each.low for each in scores if each.low is not None])
        worst = min(coverages, key=coverages.get)
        alarms = f"{np.mean(self.false_alarms):.1%}" if self.false_alarms else ""
        lowest = f"{coverages[worst]:.0%} (`{worst}`)"
        return [mean, f"{coverages[metric]:.0%}", f"{width:.2f}", lowest, alarms]


def simulate(rng: np.random.Generator, case: Case, graphs: np.ndarray, steps: int) -> np.ndarray:
    """Return (system, time, variable) of a stable autoregression on each of these graphs."""
    systems, variables, _ = graphs.shape
    strength = rng.uniform(*case.strengths, (systems, 1, 1))
    weights = graphs * strength * rng.normal(size=graphs.shape) + 0.5 * np.eye(variables)
    radius = np.abs(np.linalg.eigvals(weights)).max(axis=1)
    weights *= np.minimum(0.95 / radius, 1)[:, None, None]
    x = rng.normal(size=(steps, systems, 1, variables))
    for step in range(1, steps):
        x[step] += x[step - 1] @ weights
    return x[:, :, 0].swapaxes(0, 1)


def granger_answers(
    rng: np.random.Generator, case: Case, graphs: np.ndarray, steps: int
) -> Iterator[Answer]:
    """Yield VAR Granger's answer to each system at each level of measurement noise."""
    for x in simulate(rng, case, graphs, steps):
        for noise in NOISE_LEVELS[: case.noise_levels]:
            output = var_granger((x + noise * rng.normal(size=x.shape))[None], lags=1)
            yield {part: np.asarray(output[part], float) for part in ("scores", "graph", "lagged")}


def graph_trial(rng: np.random.Generator, case: Case, steps: int, tally: Tally) -> None:
    """Draw one dataset of graphs, and add its scores to the tally."""
    count = case.variables
    graphs = rng.random((case.systems, count, count)) < min(0.3, 3 / count)
    by_task = graphs.repeat(case.noise_levels, axis=0)
    names = [f"v{number}" for number in range(count)]
    data = xr.Dataset(
        {
            "graph": (("task", "cause", "effect"), by_task),
            "lagged_graph": (
                ("task", "lag", "cause", "effect"),
                np.stack([np.zeros_like(by_task), by_task], axis=1),
            ),
        },
        dict.fromkeys(["variable", "cause", "effect"], names)
        | {"task": range(len(by_task)), "lag": [0, 1], "sample": [0]}
        | {"role": ("variable", ["observed"] * count), "split": ("sample", ["test"])}
        | {"system": ("task", np.arange(case.systems).repeat(case.noise_levels))},
    )
    evaluator = GraphEvaluator.of(data, diagonal=False, by="variable")
    one, other = (list(granger_answers(rng, case, graphs, steps)) for _ in range(2))
    tally.add(evaluator, one, other)


def pair_trial(rng: np.random.Generator, pairs: int, tally: Tally) -> None:
    """Draw pairs with unequal weights, of which each of two methods gets 85% right."""
    data = xr.Dataset(
        {
            "x": (("observation", "variable"), np.zeros((pairs, 2))),
            "length": ("task", np.ones(pairs, int)),
            "weight": ("task", 1 / rng.integers(1, 8, pairs)),
            "direction": ("task", np.ones(pairs)),
        },
        {"task": range(pairs)},
    )
    one, other = ([{"score": 0.85 - draw} for draw in rng.random(pairs)] for _ in range(2))
    tally.add(PairEvaluator(data), one, other)


def rank_trial(rng: np.random.Generator, datasets: int, tally: Tally) -> None:
    """Draw ten methods' scores on some datasets, and add the best method's mean rank."""
    scores = np.linspace(0.9, 0.5, 10) + 0.1 * rng.normal(size=(datasets, 10))
    ranks = 1 + (scores > scores[:, :1]).sum(axis=1)
    tally.scores["mean_rank"].append(mean_rank(ranks, methods=10))


def tallies(trials: int) -> Iterator[tuple[str, str, Tally]]:
    """Yield each case's title, its main metric and its tally."""
    rng = np.random.default_rng(0)
    for case in CASES:
        for length, steps in STEPS.items():
            tally = Tally()
            for _ in range(trials):
                graph_trial(rng, case, steps, tally)
            yield f"{case}; {length}", "auroc", tally
    for title, metric, trial, sizes in [
        ("{} weighted pairs", "weighted_accuracy", pair_trial, (10, 100)),
        ("the mean rank on {} datasets", "mean_rank", rank_trial, (2, 8)),
    ]:
        for size in sizes:
            tally = Tally()
            for _ in range(trials):
                trial(rng, size, tally)
            yield title.format(size), metric, tally


@click.command(help=__doc__)
@click.option("--trials", default=400, show_default=True, help="For each case.")
def main(trials: int) -> None:
    """Print a row for each case, and fail if an interval covers less than 90% where it should."""
    click.echo("| Case | True score | Coverage | Width | Lowest of any metric | False alarms |")
    click.echo("|---|--:|--:|--:|--:|--:|")
    lowest = 1.0
    for title, metric, tally in tallies(trials):
        click.echo(f"| {' | '.join([title, *tally.cells(metric)])} |")
        if not title.startswith(f"{BEYOND_ITS_CLAIM};"):
            lowest = min(lowest, *tally.coverages().values(), 1)
    if lowest < LEAST_COVERAGE:
        raise click.ClickException(f"An interval covers only {lowest:.0%}.")


if __name__ == "__main__":
    main()
