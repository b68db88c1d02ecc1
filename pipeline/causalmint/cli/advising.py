"""With this command an analyst learns which method to trust on a table."""

from pathlib import Path
from typing import Any

import click

from causalmint.advising.options import READING_OPTIONS
from causalmint.cli.building import add, plain_options
from causalmint.cli.common import json_option, printable, require_full_install, show


@click.command(params=[option for option in add.params if option.name in READING_OPTIONS])
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write the page, advice.html. By default, here. No file is replaced.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of twins and resamples.")
@json_option
def advise(
    files: tuple[Path, ...], out: Path | None, seed: int, as_json: bool, **options: Any
) -> None:
    """Say which method to trust on a table of time series, and which graph it finds there.

    Each FILE is read as `add` reads it. The methods run on the table, and on simulated twins of it
    whose graphs are known. The result is one page. No workspace is needed, and nothing leaves this
    machine.
    """
    require_full_install("matplotlib")
    from causalmint.advising.advice import give_advice

    typed = {"out": out, "json": as_json}
    advice = give_advice(list(files), plain_options(options), out or Path(), seed, typed, _note)
    show(advice, as_json)


def _note(line: str) -> None:
    click.echo(printable(line), err=True)


COMMANDS = [advise]
