"""Does the size of the compression score tell caused pairs from confounded ones?

In a caused pair y = f(x) + noise. In a confounded one, x and y are each such a function of a hidden
z. Every confounded pair is then given the exact marginals of a caused one.
"""

import click
import numpy as np
from scipy.stats import bootstrap, rankdata
from sklearn.metrics import roc_auc_score

from causalmint.methods.pairs import compression

PAIRS, POINTS = 500, 1000


def effect_of(cause: np.ndarray, monotone: bool, rng: np.random.Generator) -> np.ndarray:
    """A random sum of four steps, with a tenth to a half as much Gaussian noise."""
    weights = rng.normal(size=4)
    steps = np.tanh(rng.uniform(0.5, 3, 4) * (cause[:, None] - rng.normal(size=4)))
    signal = steps @ (np.abs(weights) if monotone else weights)
    return signal / signal.std() + rng.uniform(0.1, 0.5) * rng.normal(size=len(cause))


def sizes(monotone: bool, rng: np.random.Generator) -> tuple[float, float]:
    x, z = rng.normal(size=(2, POINTS))
    caused = np.c_[x, effect_of(x, monotone, rng)]
    ranks = rankdata([effect_of(z, monotone, rng) for _ in "xy"], "ordinal", axis=1).T - 1
    confounded = np.take_along_axis(np.sort(caused, axis=0), ranks.astype(int), axis=0)
    return abs(compression(caused)), abs(compression(confounded))


def auroc(caused: np.ndarray, confounded: np.ndarray) -> float:
    return roc_auc_score(np.arange(2 * PAIRS) < PAIRS, np.r_[caused, confounded])


@click.command(help=__doc__)
def main() -> None:
    click.echo("| Functions | Median size, caused | Confounded | AUROC |\n|---|--:|--:|--:|")
    for title, monotone in {"any": False, "monotone": True}.items():
        rng = np.random.default_rng(0)
        both = tuple(np.array([sizes(monotone, rng) for _ in range(PAIRS)]).T)
        found = bootstrap(both, auroc, n_resamples=1000, paired=True, method="percentile", rng=rng)
        low, high = found.confidence_interval
        medians = " | ".join(f"{np.median(side):.3f}" for side in both)
        click.echo(f"| {title} | {medians} | {auroc(*both):.2f} [{low:.2f}, {high:.2f}] |")


if __name__ == "__main__":
    main()
