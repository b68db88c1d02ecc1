"""The project as a wheel and as a git repository, built without an index."""

import shutil
import sys

from workspaces import REPOSITORY, program

PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def as_repository(folder):
    """The working tree, committed."""
    listed = program(REPOSITORY, "git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.splitlines():
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for arguments in (["init", "-q"], ["add", "--all"], ["commit", "-q", "--message=All"]):
        program(folder, "git", *arguments)
    return folder


def as_wheel(source, folder):
    program(source, *PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ".")
    return next(folder.glob("*.whl"))
