"""Does the size of the compression score tell caused pairs from confounded ones?

In a caused pair y = f(x) + noise. In a confounded one, x and y are each such a function of a hidden
z. Every confounded pair is then given the exact marginals of a caused one.
"""

import click
import numpy as np
from scipy.stats import bootstrap, rankdata
from sklearn.metrics import roc_auc_score

from causalmint.methods.pairs.compression import compression

PAIRS = 500
POINTS = 1000


def effect_of(cause: np.ndarray, monotone: bool, rng: np.random.Generator) -> np.ndarray:
    """Return a random sum of four smooth steps, with a tenth to a half as much Gaussian noise."""
    weights = rng.normal(size=4)
    steps = np.tanh(rng.uniform(0.5, 3, 4) * (cause[:, None] - rng.normal(size=4)))
    signal = steps @ (np.abs(weights) if monotone else weights)
    return signal / signal.std() + rng.uniform(0.1, 0.5) * rng.normal(size=len(cause))


def score_sizes(monotone: bool, rng: np.random.Generator) -> tuple[float, float]:
    """Return the absolute score of a caused pair, and of a confounded one with its marginals."""
    x, z = rng.normal(size=(2, POINTS))
    caused = np.c_[x, effect_of(x, monotone, rng)]
    effects_of_z = np.c_[effect_of(z, monotone, rng), effect_of(z, monotone, rng)]
    ranks = rankdata(effects_of_z, "ordinal", axis=0) - 1
    confounded = np.take_along_axis(np.sort(caused, axis=0), ranks.astype(int), axis=0)
    return abs(compression(caused)), abs(compression(confounded))


def auroc(caused: np.ndarray, confounded: np.ndarray) -> float:
    """Return the AUROC of taking the pairs with larger scores for the caused ones."""
    return roc_auc_score(np.arange(2 * PAIRS) < PAIRS, np.r_[caused, confounded])


@click.command(help=__doc__)
def main() -> None:
    """Print the medians and the AUROC, with a bootstrap interval, for two sorts of function."""
    click.echo("| Functions | Median size, caused | Confounded | AUROC |\n|---|--:|--:|--:|")
    for title, monotone in {"any": False, "monotone": True}.items():
        rng = np.random.default_rng(0)
        caused, confounded = np.transpose([score_sizes(monotone, rng) for _ in range(PAIRS)])
        both = caused, confounded
        found = bootstrap(both, auroc, n_resamples=1000, paired=True, method="percentile", rng=rng)
        low, high = found.confidence_interval
        medians = f"{np.median(caused):.3f} | {np.median(confounded):.3f}"
        click.echo(f"| {title} | {medians} | {auroc(*both):.2f} [{low:.2f}, {high:.2f}] |")


if __name__ == "__main__":
    main()
