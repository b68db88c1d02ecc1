"""Publishing: commit the files to main, check them there, and only then tag the commit.

Each commit names its parent, so two publishers cannot interleave. Each run starts from what the Hub
holds, so one that was interrupted is finished by the next.
"""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile

from causalmint.errors import CausalmintError
from causalmint.hashing import files_under, hash_file
from causalmint.metadata.layout import CARD
from causalmint.metadata.release import HubCommit
from causalmint.progress import track
from causalmint.publishing.hub import download
from causalmint.publishing.hub.client import ask, commit_of, files_at, published_versions
from causalmint.publishing.versions import numbers

FILES_PER_COMMIT = 100
MARK = "recipe/params.yaml"  # in the first commit, so that a half-filled repository is known

Files = dict[str, Path]
Changes = dict[str, Path | None]  # None deletes


@dataclass(frozen=True)
class Plan:
    parent: str | None
    commits: list[Changes]
    published: bool = False


def plan_upload(repo: str, version: str, files: Files) -> Plan:
    """What publishing would do. It changes nothing, and raises if the version cannot be had."""
    head = commit_of(repo, "main")  # before the tags, so that a rival's last commit is seen
    versions = published_versions(repo)
    if version in versions:
        _require_ours(download.look_up(repo, version), files)
        return Plan(head, [], published=True)
    if versions and numbers(versions[-1]) > numbers(version):
        raise CausalmintError(
            f"{repo} already has version {versions[-1]}, and {version} would replace it on main.\n"
            "Choose a later release.version."
        )
    there = files_at(repo, head) if head else {}
    if MARK not in there and (others := sorted(there.keys() - {CARD})):
        raise CausalmintError(
            f"{repo} holds files that are not a release, such as {others[0]}, and publishing would "
            "delete them.\nSet release.hub_repo to a new or empty repository."
        )
    return Plan(head, _in_commits(_changes(there, files)))


def create_if_absent(repo: str) -> None:
    if commit_of(repo, "main") is None:
        create = partial(HfApi().create_repo, repo, repo_type="dataset", exist_ok=True)
        ask(f"create {repo}", create)


def publish(repo: str, version: str, files: Files) -> HubCommit:
    create_if_absent(repo)
    plan = plan_upload(repo, version, files)
    if not plan.published:
        commit = _commit_all(repo, plan, f"Release {version}")
        if wrong := _changes(files_at(repo, commit), files):
            raise CausalmintError(
                f"After the upload, {next(iter(wrong))} in {repo} differs from the release, so no "
                "tag was made.\nRun this again."
            )
        tag = partial(HfApi().create_tag, repo, tag=f"v{version}", revision=commit)
        ask(f"tag {repo}", partial(tag, repo_type="dataset", exist_ok=True))
        # That succeeds even if a rival's tag is already there.
        if (tagged := download.look_up(repo, version)).commit != commit:
            _restore_main(tagged, ours=commit)
    tagged = download.look_up(repo, version)
    _require_ours(tagged, files)
    return tagged


def _require_ours(tagged: HubCommit, files: Files) -> None:
    if wrong := _changes(files_at(tagged.repo, tagged.commit), files):
        raise CausalmintError(
            f"Version {tagged.version} of {tagged.repo} is already published with other content: "
            f"{len(wrong)} files differ, such as {next(iter(wrong))}.\n"
            "A published version never changes. Choose a later release.version."
        )


def _restore_main(winner: HubCommit, ours: str) -> None:
    """A publisher that lost the tag takes its own files off main."""
    if commit_of(winner.repo, "main") == ours:
        download.fetch(winner, list(files_at(winner.repo, winner.commit)))
        changes = _changes(
            files_at(winner.repo, ours), files_under(download.fetch_manifest(winner))
        )
        _commit_all(winner.repo, Plan(ours, _in_commits(changes)), f"Restore {winner.version}")


def _commit_all(repo: str, plan: Plan, title: str) -> str:
    head = str(plan.parent)
    for number, changes in enumerate(track(plan.commits, f"uploading to {repo}, commits"), 1):
        message = f"{title} ({number}/{len(plan.commits)})"
        head = ask(f"commit to {repo}", partial(_commit, repo, head, changes, message))
    return head


def _commit(repo: str, parent: str, changes: Changes, message: str) -> str:
    if (head := str(commit_of(repo, "main"))) != parent:
        there = files_at(repo, head)
        if all(_holds(there.get(name), path) for name, path in changes.items()):
            return head  # an earlier attempt arrived, and only its answer was lost
        raise CausalmintError(
            f"Another publisher committed to {repo} during this upload, which stopped without "
            "making a tag.\nWhen they have finished, run this again to see if the version is free."
        )
    operations = [
        CommitOperationAdd(name, path) if path else CommitOperationDelete(name)
        for name, path in changes.items()
    ]
    commit = HfApi().create_commit(
        repo, operations, commit_message=message, repo_type="dataset", parent_commit=parent
    )
    return commit.oid


def _changes(there: dict[str, RepoFile], files: Files) -> Changes:
    names = sorted(there.keys() | files.keys())
    return {name: files.get(name) for name in names if not _holds(there.get(name), files.get(name))}


def _in_commits(changes: Changes) -> list[Changes]:
    """What `datasets` reads goes last, in one commit if it fits, so that main switches at once."""

    def order(name: str) -> tuple[bool, ...]:
        on_top = "/" not in name
        return on_top, name.endswith(".parquet"), name != MARK, changes[name] is not None

    names = sorted(changes, key=order)
    ends = reversed(range(len(names), 0, -FILES_PER_COMMIT))
    return [{n: changes[n] for n in names[max(end - FILES_PER_COMMIT, 0) : end]} for end in ends]


def _holds(there: RepoFile | None, path: Path | None) -> bool:
    """The Hub knows a large file by its SHA-256, and a small one by its git ID."""
    if there is None or path is None:
        return there is None and path is None
    if there.size != path.stat().st_size:
        return False
    if there.lfs:
        return there.lfs.sha256 == hash_file(path)
    return (
        there.blob_id == hashlib.sha1(b"blob %d\0%b" % (there.size, path.read_bytes())).hexdigest()
    )
