"""Other programs are run from here: git, DVC and the container engines."""

import os
import subprocess
import sys
from pathlib import Path

from causalmint.errors import CausalmintError

QUIET = {"DVC_NO_ANALYTICS": "1", "GIT_OPTIONAL_LOCKS": "0"}


class ToolFailed(CausalmintError):
    """A program ended with an error."""


def run_tool(command: list[str], folder: Path, title: str) -> str:
    """Run a command in `folder`, and return its standard output. Errors call it `title`."""
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | QUIET,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise CausalmintError(f"{command[0]} is needed, and is not on the PATH.") from None
    if result.returncode:
        raise ToolFailed(f"`{title}` failed:\n{(result.stderr or result.stdout).strip()}")
    return result.stdout.rstrip()


def git(folder: Path, subcommand: str, *arguments: str) -> str:
    """Run a command of git in `folder`, and return what it prints."""
    return run_tool(["git", subcommand, *arguments], folder, f"git {subcommand}")


def ask_git(folder: Path, *arguments: str) -> str | None:
    """Return what git prints, or None where it answers the question with an error."""
    try:
        return git(folder, *arguments)
    except ToolFailed:
        return None


def has_git_identity(folder: Path) -> bool:
    """Say whether git knows the name and address with which to make a commit."""
    return all(ask_git(folder, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))


def dvc(folder: Path, subcommand: str, *arguments: str) -> str:
    """Run a command of this Python's own DVC in `folder`, and return what it prints."""
    command = [sys.executable, "-m", "dvc", subcommand, *arguments]
    return run_tool(command, folder, f"dvc {subcommand}")
