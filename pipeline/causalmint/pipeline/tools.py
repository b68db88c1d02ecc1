"""Running git, DVC and container engines."""

import os
import subprocess
import sys
from pathlib import Path

from causalmint.errors import CausalmintError

QUIET = {"DVC_NO_ANALYTICS": "1", "GIT_OPTIONAL_LOCKS": "0"}


class ToolFailed(CausalmintError):
    """A program ended with an error."""


def run_tool(command: list[str], folder: Path, title: str) -> str:
    """Its standard output."""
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


def git(folder: Path, *arguments: str) -> str:
    return run_tool(["git", *arguments], folder, f"git {arguments[0]}")


def ask_git(folder: Path, *arguments: str) -> str | None:
    """For a question that git answers with an error."""
    try:
        return git(folder, *arguments)
    except ToolFailed:
        return None


def has_git_identity(folder: Path) -> bool:
    return all(ask_git(folder, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))


def dvc(folder: Path, *arguments: str) -> str:
    return run_tool([sys.executable, "-m", "dvc", *arguments], folder, f"dvc {arguments[0]}")
