"""What the Hub would refuse only once a version is sealed, and partly uploaded.

Publishing: commit the files to main, check them there, and only then tag the commit.

Each commit names its parent, so two publishers cannot interleave. Each run starts from what the Hub
holds, so one that was interrupted is finished by the next.

Files that someone else added stay on main. A tag holds the release and nothing more, so where there
are such files, it goes on a commit beside main that leaves them out.

The repository itself: who may write to it, who can see it, and creating it.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, DatasetCard, HfApi, RepoFile
from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError, RevisionNotFoundError

from causalmint.errors import CausalmintError
from causalmint.io.hashing import files_under, hash_file
from causalmint.progress import say, track
from causalmint.release.hub.client import (
    LOGIN,
    TIMEOUT,
    ask,
    commit_of,
    fetch,
    fetch_manifest,
    files_at,
    last_commit_titles,
    look_up,
    published_versions,
)
from causalmint.release.versions import numbers
from causalmint.schema.base import VERSION_PATTERN
from causalmint.schema.layout import CARD
from causalmint.schema.params import SPLITS
from causalmint.schema.release import HubCommit

Visibility = Literal["private", "gated", "public"]


def repository_visibility(repo: str) -> Visibility:
    """Ask the Hub who can see a repository that exists."""
    info = ask(f"look up {repo}", partial(HfApi().dataset_info, repo, timeout=TIMEOUT))
    if info.private:
        return "private"
    return "gated" if info.gated else "public"


def create_if_absent(repo: str, public: bool = False) -> None:
    """Create the repository, private unless `public`. One that exists keeps its visibility."""
    if commit_of(repo, "main") is None:
        create = partial(HfApi().create_repo, repo, repo_type="dataset", exist_ok=True)
        ask(f"create {repo}", partial(create, private=not public))


def require_write_access(repo: str, exists: bool) -> None:
    """Refuse a token that is missing, or could not publish. This changes nothing on the Hub."""
    if exists:
        check = partial(HfApi().auth_check, repo, repo_type="dataset", write=True)
        ask(f"allow writing to {repo}", check)
        return
    try:
        account = ask("accept your token", _account)
    except LocalTokenNotFoundError:
        raise CausalmintError(
            f"Publishing to {repo} needs a token for the Hub, and there is none.\n{LOGIN}"
        ) from None
    if account is None:
        say("Warning: the Hub did not say whose token this is, so it was not checked.")
        return
    token = (account.get("auth") or {}).get("accessToken") or {}
    if token.get("role") == "read":
        raise CausalmintError(
            f"Your token for the Hub can only read, so cannot create {repo}.\n{LOGIN}"
        )
    owner = repo.partition("/")[0]
    names = [account["name"], *(group["name"] for group in account.get("orgs", []))]
    # A token with few permissions need not list all of its user's organisations.
    if owner.lower() not in map(str.lower, names):
        say(f"Warning: your token is for {', '.join(names)}, and may not be able to create {repo}.")


def _account() -> dict[str, Any] | None:
    """Return None unless the Hub judges the token: it limits this question more than any other."""
    try:
        return HfApi().whoami()
    except HfHubHTTPError as error:
        if error.response.status_code == 401:
            raise
        return None


FILES_PER_COMMIT = 100
MARK = "recipe/params.yaml"  # in the first commit, so that a half-filled repository is known
OUR_TITLE = re.compile(rf"(Release|Restore) ({VERSION_PATTERN}) \(\d+/\d+\)")
SPLIT_FILE = re.compile(rf"(?P<dataset>[^/]+)/({'|'.join(SPLITS)})-[^/]*\.parquet")
HASH_BY_LENGTH = {40: "sha1", 64: "sha256"}

Files = dict[str, Path]
Changes = dict[str, Path | None]  # None deletes


@dataclass(frozen=True)
class Plan:
    """The commits that would bring main from `parent` to a release."""

    parent: str | None
    """None where there is no repository yet."""
    commits: list[Changes]
    published: bool = False
    kept: list[str] = field(default_factory=list)
    """What someone else added. It stays on main, and is no part of the version."""
    replaced: list[str] = field(default_factory=list)
    """What someone else wrote under the name of one of the release's files."""


def plan_upload(repo: str, version: str, files: Files) -> Plan:
    """Say what publishing would do. It changes nothing, and raises if the version cannot be had."""
    head = commit_of(repo, "main")  # before the tags, so that a rival's last commit is seen
    versions = published_versions(repo)
    if version in versions:
        _require_ours(look_up(repo, version), files)
        return Plan(head, [], published=True)
    if versions and numbers(versions[-1]) > numbers(version):
        raise CausalmintError(
            f"{repo} already has version {versions[-1]}, and {version} would replace it on main.\n"
            "Choose a later release.version."
        )
    if head is None:
        return Plan(None, _in_commits(_changes({}, files)))
    there = files_at(repo, head)
    others = sorted(there.keys() - {CARD})
    if others and MARK not in there:
        raise CausalmintError(
            f"{repo} holds files that are not a release, such as {others[0]}.\n"
            "Set release.hub_repo to a new or empty repository."
        )
    changes = _changes(there, files)
    at_stake = {name: there[name] for name in changes if name in there}
    foreign = _written_by_others(repo, head, at_stake, versions)
    kept = [name for name in foreign if name not in files]
    _require_no_split_among(kept, repo, files)
    for name in kept:
        del changes[name]
    replaced = [name for name in foreign if name in files]
    return Plan(head, _in_commits(changes), kept=kept, replaced=replaced)


def publish(repo: str, version: str, files: Files) -> HubCommit:
    """Upload and tag a version, unless it is there. A repository that this creates is private."""
    create_if_absent(repo)
    plan = plan_upload(repo, version, files)
    if not plan.published:
        title = f"Release {version}"
        on_main = _commit_all(repo, "main", str(plan.parent), plan.commits, title)
        added = _require_arrived(repo, on_main, files)
        if added:
            commit = _tag_without(added, repo, version, on_main)
        else:
            commit = _tag(repo, version, on_main)
        tagged = look_up(repo, version)
        if tagged.commit != commit:
            _restore_main(tagged, on_main, added)
    tagged = look_up(repo, version)
    _require_ours(tagged, files)
    return tagged


def _written_by_others(
    repo: str, head: str, files: dict[str, RepoFile], versions: list[str]
) -> list[str]:
    """Return those files on main that neither the last version nor an unfinished upload left."""
    released = files_at(repo, f"v{versions[-1]}") if versions else {}
    unknown = [
        name
        for name, file in files.items()
        if name not in released or _content(released[name]) != _content(file)
    ]
    titles = last_commit_titles(repo, head, unknown)
    return [name for name in unknown if not OUR_TITLE.fullmatch(titles.get(name, ""))]


def _require_no_split_among(kept: list[str], repo: str, files: Files) -> None:
    folders = {name.partition("/")[0] for name in files}
    for name in kept:
        found = SPLIT_FILE.fullmatch(name)
        if found and found["dataset"] in folders:
            raise CausalmintError(
                f"Someone added {name} to {repo}, and `datasets` would read it on main as part of "
                f"{found['dataset']}.\nMove or delete it on the Hub, and run this again."
            )


def _require_arrived(repo: str, commit: str, files: Files) -> list[str]:
    """Raise unless the commit holds all of `files`. Return the names of any others in it."""
    differences = _changes(files_at(repo, commit), files)
    for name in differences:
        if name in files:
            raise CausalmintError(
                f"After the upload, {name} in {repo} differs from the release, so no tag was "
                "made.\nRun this again."
            )
    return list(differences)


def _tag(repo: str, version: str, commit: str) -> str:
    """This succeeds even if a rival's tag is already there."""
    tag = partial(HfApi().create_tag, repo, tag=f"v{version}", revision=commit)
    ask(f"tag {repo}", partial(tag, repo_type="dataset", exist_ok=True))
    return commit


def _tag_without(added: list[str], repo: str, version: str, on_main: str) -> str:
    """Tag a commit without the added files, on a branch that lasts until the tag is made."""
    branch = f"release-{version}-{on_main[:12]}"
    create = partial(HfApi().create_branch, repo, branch=branch, revision=on_main)
    ask(
        f"make a branch of {repo}, on which to leave {added[0]} out of the tag",
        partial(create, repo_type="dataset", exist_ok=True),
    )
    head = str(commit_of(repo, branch))  # an earlier run may have begun this
    deletions: Changes = dict.fromkeys(files_at(repo, head).keys() & added)
    commit = _commit_all(repo, branch, head, _in_commits(deletions), f"Release {version}")
    _tag(repo, version, commit)

    def delete() -> None:
        with suppress(RevisionNotFoundError):  # the answer to an earlier attempt was lost
            HfApi().delete_branch(repo, branch=branch, repo_type="dataset")

    ask(f"delete the branch {branch} of {repo}", delete)
    return commit


def _require_ours(tagged: HubCommit, files: Files) -> None:
    wrong = _changes(files_at(tagged.repo, tagged.commit), files)
    if wrong:
        raise CausalmintError(
            f"Version {tagged.version} of {tagged.repo} is already published with other content: "
            f"{len(wrong)} files differ, such as {next(iter(wrong))}.\n"
            "A published version never changes. Choose a later release.version."
        )


def _restore_main(winner: HubCommit, ours: str, kept: Iterable[str]) -> None:
    """A publisher that lost the tag takes its own files off main."""
    if commit_of(winner.repo, "main") != ours:
        return
    fetch(winner, list(files_at(winner.repo, winner.commit)))
    theirs = files_under(fetch_manifest(winner))
    changes = _changes(files_at(winner.repo, ours), theirs)
    for name in set(kept) - theirs.keys():
        del changes[name]
    _commit_all(winner.repo, "main", ours, _in_commits(changes), f"Restore {winner.version}")


def _commit_all(repo: str, branch: str, head: str, commits: list[Changes], title: str) -> str:
    for number, changes in enumerate(track(commits, f"uploading to {repo}, commits"), 1):
        message = f"{title} ({number}/{len(commits)})"
        head = ask(f"commit to {repo}", partial(_commit, repo, branch, head, changes, message))
    return head


def _commit(repo: str, branch: str, parent: str, changes: Changes, message: str) -> str:
    head = str(commit_of(repo, branch))
    if head != parent:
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
        repo,
        operations,
        commit_message=message,
        repo_type="dataset",
        revision=branch,
        parent_commit=parent,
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


def _content(file: RepoFile) -> str:
    """The Hub knows a large file by its SHA-256, and a small one by its git ID."""
    return file.lfs.sha256 if file.lfs else file.blob_id


def _holds(there: RepoFile | None, path: Path | None) -> bool:
    if there is None or path is None:
        return there is None and path is None
    if there.size != path.stat().st_size:
        return False
    if there.lfs:
        return there.lfs.sha256 == hash_file(path)
    blob = b"blob %d\0%b" % (there.size, path.read_bytes())
    return there.blob_id == hashlib.new(HASH_BY_LENGTH[len(there.blob_id)], blob).hexdigest()


IN_A_FOLDER = 10_000
COMMITS_AN_HOUR = 120  # the Hub does not publish its quota, and its refusals name 128 or more


def require_acceptable(repo: str, files: Files, plan: Plan) -> None:
    """Refuse an upload that the Hub would refuse, without changing anything there."""
    paths = [PurePosixPath(name) for name in files]
    entries = {entry for path in paths for entry in (path, *path.parents[:-1])}
    ((folder, count),) = Counter(entry.parent for entry in entries).most_common(1)
    if count > IN_A_FOLDER:
        raise CausalmintError(
            f"{folder} has {count:,} entries, and the Hub takes {IN_A_FOLDER:,} in a folder.\n"
            "Make that dataset smaller, or set release.hub_repo to null."
        )
    require_write_access(repo, exists=plan.parent is not None)
    try:
        ask("check the dataset card", DatasetCard(files[CARD].read_text("utf-8")).validate)
    except ValueError as error:
        raise CausalmintError(f"The Hub would refuse {CARD}: {error}") from None
    if len(plan.commits) > COMMITS_AN_HOUR:
        say(
            f"Warning: this takes {len(plan.commits)} commits, which may be over the Hub's hourly "
            "quota. If it stops, run it again an hour later."
        )
