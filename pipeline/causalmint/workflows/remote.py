"""Pushing sealed versions and the stages' outputs to the DVC remote."""

import json
from pathlib import Path

from dvc.repo import Repo
from dvc_data.hashfile.hash_info import HashInfo

from causalmint.errors import CausalmintError
from causalmint.hashing import files_under
from causalmint.progress import say
from causalmint.workflows.history import Version, sealed_here
from causalmint.workflows.tools import dvc


def default_remote(root: Path) -> str | None:
    settings = dict(line.partition("=")[::2] for line in dvc(root, "config", "--list").splitlines())
    return settings.get("core.remote")


def refill_cache(version: Version, sealed_files: list[str]) -> None:
    """From an audited folder. With anything else in it, DVC would point to another version."""
    if files_under(version.folder).keys() == set(sealed_files):
        dvc(version.root, "commit", "--force", version.pointer)


def push(version: Version) -> None:
    """DVC only warns of a file that has left its cache, so the remote is asked afterwards."""
    versions = sealed_here(version.root)
    pointers = [each.pointer for each in versions]
    # By name, since the workspace may also track real data with DVC.
    dvc(version.root, "push", "dvc.yaml", *pointers)
    states = json.loads(dvc(version.root, "status", "--cloud", "--json", *pointers))
    absent = [Path(name) for name, state in states.items() if state != "deleted"]
    for each in reversed(versions):
        folder = Path("release", each.number)
        if _is_unlisted(each) or any(name.is_relative_to(folder) for name in absent):
            problem = (
                f"The DVC remote lacks files of {each.number}, and so does the cache here. Run "
                f"`dvc push {each.pointer}` in a workspace that has them."
            )
            if each == version:
                raise CausalmintError(problem)
            say(f"Warning: {problem}")


def _is_unlisted(version: Version) -> bool:
    """`dvc status` says nothing of a folder whose list of files is itself lost."""
    listing = HashInfo("md5", version.pointer_at("HEAD")["outs"][0]["md5"])
    with Repo(str(version.root)) as repo:
        return listing in repo.cloud.status([listing]).missing
