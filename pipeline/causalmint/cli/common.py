"""All commands share these options, and report their results and errors in one way."""

import errno
import json
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import click

from causalmint.errors import CausalmintError, install_advice

MAKE_ROOM = "Make room on the disk, and run this again."
CHECK_PERMISSIONS = "Check the permissions of that place, and run this again."
ADVICE_BY_ERRNO: dict[int | None, str] = {
    errno.ENOSPC: MAKE_ROOM,
    errno.EDQUOT: MAKE_ROOM,
    errno.EFBIG: MAKE_ROOM,
    errno.EACCES: CHECK_PERMISSIONS,
    errno.EROFS: CHECK_PERMISSIONS,
}

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Outcome(Protocol):
    """What a command has done or found can be shown to a program or to a person."""

    def as_json(self) -> Any:
        """Return it as plain data."""

    def lines(self) -> list[str]:
        """Return it as lines of text."""


class Commands(click.Group):
    """This group turns what a user can put right into a message, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command that was chosen."""
        try:
            return super().invoke(ctx)
        except CausalmintError as error:
            message = str(error)
        except OSError as error:
            message = str(error)
            if error.errno in ADVICE_BY_ERRNO:
                message += f"\n{ADVICE_BY_ERRNO[error.errno]}"
        raise click.ClickException("\n".join(map(printable, message.split("\n"))))


def require_full_install(package: str) -> None:
    """Stop the running command before it does anything, unless this package is installed.

    The light install lacks many packages, and `package` stands for those that the command needs.
    """
    if find_spec(package) is None:
        command = click.get_current_context().info_name
        raise CausalmintError(install_advice(f"`causalmint {command}`", package, extra=None))


def show(outcome: Outcome, as_json: bool) -> None:
    """Print an outcome, as JSON or as text."""
    if as_json:
        show_json(outcome.as_json())
    else:
        show_lines(outcome.lines())


def show_json(content: object) -> None:
    """Print plain data as JSON."""
    click.echo(json.dumps(content, indent=2))


def show_lines(lines: Iterable[str]) -> None:
    """Print lines of text, which may quote a file or a release."""
    click.echo("\n".join(map(printable, lines)))


def printable(line: str) -> str:
    """Escape control characters, so that text cannot steer the terminal or fake a line of ours."""
    return "".join(
        character if character.isprintable() else repr(character).strip("'") for character in line
    )
