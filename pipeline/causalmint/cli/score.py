"""With this command a researcher scores a method's output. The light install runs it."""

from pathlib import Path
from typing import Any

import click

from causalmint.cli.common import FILE, json_option, printable, show_json, show_lines
from causalmint.cli.scoring import by_option, diagonal_option


@click.command()
@click.argument("release")
@click.argument("name")
@click.argument("predictions", type=FILE)
@click.option("--graph", type=FILE, help="The method's own yes-or-no graph, for SHD.")
@click.option(
    "--condition",
    metavar="NAME",
    help="The published condition that the method ran on, such as noise. By default, clean.",
)
@click.option("--level", type=float, help="Its level, if several are published.")
@diagonal_option
@by_option
@json_option
def score(
    release: str,
    name: str,
    predictions: Path,
    graph: Path | None,
    condition: str | None,
    level: float | None,
    diagonal: bool,
    by: Any,
    as_json: bool,
) -> None:
    """Score a method's output on the dataset NAME, beside the controls.

    PREDICTIONS is a .npy or CSV file. For series it is a matrix with causes in rows, or a list of
    cause, effect and score. For pairs it is a number for each, positive where the first column
    causes the second. For ACRE's problems it is a row of four labels for each. RELEASE is a
    folder, or owner/name@version on the Hub.
    """
    from causalmint.evaluation.tables import leaderboard_lines, leaderboard_warnings
    from causalmint.release.loading import open_release
    from causalmint.tasks.graph.conditions import as_published, find_published
    from causalmint.tasks.scoring import score_predictions

    store = open_release(release).store(name)
    data = as_published(store, find_published(store, condition, level))
    given = {"scores": predictions, "graph": graph} if graph else predictions
    leaderboard = score_predictions(data, given, diagonal, by)
    if not as_json:
        show_lines(leaderboard_lines(leaderboard))
        return
    show_json(leaderboard.rows())
    for warning in leaderboard_warnings(leaderboard):
        click.echo(printable(f"Warning: {warning}"), err=True)


COMMANDS = [score]
