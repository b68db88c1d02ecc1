"""Errors that a user can put right are raised as `CausalmintError`, with advice."""

from collections.abc import Iterator
from contextlib import contextmanager


class CausalmintError(Exception):
    """The user can put this right. The message says what was found and what to do."""


def install_advice(user: str, package: str, extra: str | None) -> str:
    """Say how to get a package that `user` needs: with an extra, or else the full install."""
    if extra is None:
        remedy = "Install the full causalmint: in its folder, pip install ."
    else:
        remedy = (
            f"Install causalmint with the extra {extra}: in its folder, pip install '.[{extra}]'"
        )
    return f"{user} needs the package {package}. {remedy}"


@contextmanager
def needs_extra(extra: str, user: str) -> Iterator[None]:
    """Turn a failed import in this block into advice to install the extra that `user` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        package, _, _ = (error.name or "").partition(".")
        raise CausalmintError(install_advice(user, package, extra)) from None
