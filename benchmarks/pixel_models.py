"""Score the pixel models through `bench`, beside the paper's figures and the majority guess.

RELEASE must hold the datasets, which are acre_iid_pixels and acre_hard_pixels unless others are
named. The runs are kept in --output, so the command resumes.
"""

from pathlib import Path
from pkgutil import resolve_name

import click

import causalmint
from causalmint.methods.registry import BLICKET_METHODS

DATASETS = ("acre_iid_pixels", "acre_hard_pixels")
MODELS = ("cnn_mlp", "cnn_lstm", "wren")
PAPER = {"cnn_mlp": 40.9, "cnn_lstm": 41.9, "wren": 40.4, "majority": 37.3}
"""These are the query accuracies of Zhang et al. (2021) on their IID split, in percent."""


def trained_once(name: str) -> causalmint.Method:
    """Return a model with its default settings and no `seed`, which `bench` trains only once."""
    model = resolve_name(BLICKET_METHODS[name].function)
    return causalmint.Method(lambda training: model(training), name=name)


@click.command(help=__doc__)
@click.argument("release")
@click.argument("datasets", nargs=-1)
@click.option("--once", is_flag=True, help="Train with one seed and no tuning, and not 8 times.")
@click.option("--jobs", type=int, help="How many runs go on at once.")
@click.option("--output", type=Path, default="leaderboard/pixel_models", show_default=True)
def main(
    release: str, datasets: tuple[str, ...], once: bool, jobs: int | None, output: Path
) -> None:
    """Print the query accuracies with their 95% intervals, and what the models learnt from."""
    datasets = datasets or DATASETS
    methods = [trained_once(name) if once else name for name in MODELS]
    results = causalmint.bench(release, datasets, methods, jobs=jobs, output=output)
    frame = results.to_frame()
    if frame["unanswered"].any():
        raise click.ClickException(f"Some runs gave no answer.\n{results}")
    scores = frame[frame["metric"] == "query_accuracy"].set_index(["method", "dataset"])
    percents = 100 * scores[["value", "low", "high"]]

    click.echo(f"| Method | The paper, IID | {' | '.join(f'`{name}`' for name in datasets)} |")
    click.echo("|---|--:|" + "--:|" * len(datasets))
    for method, published in PAPER.items():
        cells = [
            "{:.1f} ({:.1f} to {:.1f})".format(*percents.loc[method, name]) for name in datasets
        ]
        click.echo(f"| `{method}` | {published} | {' | '.join(cells)} |")
    for board in results.document.boards:
        click.echo(f"\n{board.dataset}: {board.protocol.summary} So do the models.")


if __name__ == "__main__":
    main()
