"""The command line parses arguments, calls the layers below, and prints their results.

The commands are grouped by their users. Each imports what is slow to load only when it runs.
"""

import click

from causalmint.cli import advising, building, releasing, score, scoring, transfer
from causalmint.cli.common import Commands

__all__ = ["main"]


@click.group(
    cls=Commands,
    commands=[
        *advising.COMMANDS,
        *building.COMMANDS,
        *releasing.COMMANDS,
        *score.COMMANDS,
        *scoring.COMMANDS,
        *transfer.COMMANDS,
    ],
)
@click.version_option(package_name="causalmint")
def main() -> None:
    """Build causal-discovery benchmarks whose graphs can be checked.

    Make a workspace with `init`, `add` a table, run `dvc repro`, then `release`. `list` shows the
    datasets and methods that ship. `advise` says which method to trust on a table of your own.
    """
