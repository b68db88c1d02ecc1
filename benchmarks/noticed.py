"""Find what gives generated series away, by the discriminative score of each aspect alone.

Each DATA is a folder such as data/weather_direct. The first task stands for the rest.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from causalmint.io.stores import open_store
from causalmint.schema.stores import SourceAttributes, StoreAttributes
from causalmint.tasks.graph.fidelity import Comparison, discriminative

# The levels and the changes each have the axes (window, step, channel), with these channels.
VARIABLES = slice(None, -2)
MEAN = -2
SPREAD = -1


def last_levels(levels: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return each variable's value at the window's last step."""
    return levels[:, -1, VARIABLES]


def last_changes(levels: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return each variable's change at the window's last step."""
    return changes[:, -1, VARIABLES]


def volatility(levels: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each variable's changes within the window."""
    return changes[..., VARIABLES].std(axis=1)


def co_movement(levels: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return the mean and the spread across the variables, at each step."""
    return np.hstack(
        [part[..., channel] for part in (levels, changes) for channel in (MEAN, SPREAD)]
    )


ASPECTS = {
    "Levels": last_levels,
    "One step's changes": last_changes,
    "Each variable's volatility": volatility,
    "Moving together": co_movement,
}


def classify(aspect, train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Fit boosted trees to one aspect of the training windows, and score the test windows."""

    def features(windows: np.ndarray) -> np.ndarray:
        levels, changes = np.split(windows, 2, axis=2)
        return aspect(levels, changes)

    model = HistGradientBoostingClassifier(max_bins=32, early_stopping=False, random_state=0)
    return model.fit(features(train), labels).decision_function(features(test))


@click.command(help=__doc__)
@click.argument("data", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(data: tuple[Path, ...]) -> None:
    """Print a Markdown table with a row for each dataset and a column for each aspect."""
    click.echo(f"| Dataset | {' | '.join(ASPECTS)} |\n|---|{'--:|' * len(ASPECTS)}")
    for folder in data:
        real = open_store(folder / "source.zarr", SourceAttributes)["x"].values
        first_task = open_store(folder / "store.zarr", StoreAttributes)["x"].isel(task=0)
        generated = first_task[..., : real.shape[-1]].values.astype(np.float64)
        comparison = Comparison.of(real, generated)
        scores = [
            discriminative(partial(classify, aspect), comparison.real, comparison.generated)
            for aspect in ASPECTS.values()
        ]
        click.echo(f"| `{folder.name}` | {' | '.join(f'{score:.2f}' for score in scores)} |")


if __name__ == "__main__":
    main()
