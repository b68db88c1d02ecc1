"""The command line parses arguments, calls the layers below, and prints their results."""

from causalmint.cli.commands import main

__all__ = ["main"]
