"""What gives generated series away: the discriminative score of trees that see one aspect alone.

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

# Of the levels and the changes, each (window, step, variable then their mean and their spread).
ASPECTS = {
    "Levels": lambda levels, changes: levels[:, -1, :-2],
    "One step's changes": lambda levels, changes: changes[:, -1, :-2],
    "Each variable's volatility": lambda levels, changes: changes[..., :-2].std(axis=1),
    "Moving together": lambda *both: np.hstack([x[..., i] for x in both for i in (-2, -1)]),
}


def trees(aspect, train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    known, unseen = (aspect(*np.split(channels, 2, axis=2)) for channels in (train, test))
    model = HistGradientBoostingClassifier(max_bins=32, early_stopping=False, random_state=0)
    return model.fit(known, labels).decision_function(unseen)


@click.command(help=__doc__)
@click.argument("data", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(data: tuple[Path, ...]) -> None:
    click.echo(f"| Dataset | {' | '.join(ASPECTS)} |\n|---|{'--:|' * len(ASPECTS)}")
    for folder in data:
        real = open_store(folder / "source.zarr", SourceAttributes)["x"].values
        made = open_store(folder / "store.zarr", StoreAttributes)["x"][0, ..., : real.shape[2]]
        both = Comparison.of(real, made.values.astype(np.float64))
        sides = both.real, both.generated
        scores = (discriminative(partial(trees, aspect), *sides) for aspect in ASPECTS.values())
        click.echo(f"| `{folder.name}` | {' | '.join(f'{score:.2f}' for score in scores)} |")


if __name__ == "__main__":
    main()
