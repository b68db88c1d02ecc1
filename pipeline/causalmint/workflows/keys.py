"""Keeping a private key out of git."""

import re
from pathlib import Path

from causalmint.errors import CausalmintError
from causalmint.workflows.tools import ask_git, git


def hide_from_git(key: Path) -> bool:
    """Says whether the key lies in a git repository, which then ignores it."""
    if (folder := ask_git(key.parent, "rev-parse", "--show-prefix")) is None:
        return False
    exclude = key.parent / git(key.parent, "rev-parse", "--git-path", "info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a", encoding="utf-8") as file:
        print("\n/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", folder + key.name), file=file)
    return True


def require_secret(key: Path) -> None:
    if ask_git(key.parent, "--literal-pathspecs", "ls-files", "--", key.name):
        raise CausalmintError(
            f"The private key {key} is in git, so whoever can read the repository can sign.\n"
            "Make a new one with `causalmint keygen`, outside the workspace."
        )
