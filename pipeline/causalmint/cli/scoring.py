"""With these commands a researcher scores methods on a release. The light install runs them."""

from pathlib import Path
from typing import Any

import click

from causalmint.cli.common import json_option, printable, show_json, show_lines

diagonal_option = click.option("--diagonal", is_flag=True, help="Score self-edges too.")
by_option = click.option(
    "--by",
    type=click.Choice(["variable", "node"]),
    default="variable",
    help="For dynamical systems, what edges are scored between. By default, variables.",
)


@click.command()
@click.argument("release")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    multiple=True,
    help="One that ships, or your module:function. 'pcmci(lags=5)' fixes a setting. Repeatable. "
    "By default, all that ship.",
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600.0,
    show_default=True,
    help="For each task, setting and seed.",
)
@click.option("--jobs", type=click.IntRange(1), help="Runs at once. By default, cores.")
@click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Spread the runs over Dask: local, local:4 or tcp://scheduler:8786. By default, "
    "runtime.cluster.",
)
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="leaderboard",
    show_default=True,
    help="For the leaderboard, and the finished runs.",
)
@click.option("--afresh", is_flag=True, help="Repeat the runs that are finished.")
@diagonal_option
@by_option
@json_option
def bench(
    release: str, names: tuple[str, ...], methods: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Tune and run methods on the datasets NAME, and write their leaderboard.

    If this is interrupted, run it again. RELEASE is a folder, or owner/name@version on the Hub.
    """
    from causalmint.release.bench import bench

    results = bench(release, names, methods, **options)
    if not as_json:
        show_lines(results.lines())
        return
    show_json([row for leaderboard in results.document.boards for row in leaderboard.rows()])
    for name, warning in results.document.shortcuts.items():
        click.echo(printable(f"Warning: {name}: {warning}"), err=True)


COMMANDS = [bench]
