"""Publishing commits a release's files to main, checks them there, and only then tags the commit.

Each commit names its parent, so two publishers cannot interleave. Each run starts from what the Hub
holds, so one that was interrupted is finished by the next.

Files that someone else added stay on main. A tag holds the release and nothing more, so where there
are such files, it goes on a commit beside main that leaves them out.
"""

import hashlib
import re
from collections import Counter
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from huggingface_hub import (
    CommitInfo,
    CommitOperation,
    CommitOperationAdd,
    CommitOperationDelete,
    DatasetCard,
    HfApi,
    RepoFile,
)
from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError, RevisionNotFoundError

from causalmint.errors import CausalmintError
from causalmint.io.hashing import files_under, hash_file
from causalmint.progress import say, track
from causalmint.release.hub.client import (
    LOGIN,
    LOOK_UP_TIMEOUT,
    commit_of,
    fetch,
    fetch_manifest,
    files_at,
    hub_request,
    last_commit_titles,
    look_up,
    published_versions,
    with_retries,
)
from causalmint.schema.base import VERSION_PATTERN, version_key
from causalmint.schema.layout import CARD
from causalmint.schema.params import SPLITS
from causalmint.schema.release import HubCommit

FILES_PER_COMMIT = 100
MOST_IN_A_FOLDER = 10_000
COMMITS_AN_HOUR = 120  # The Hub does not publish its quota, and its refusals name 128 or more.
MARKER = "recipe/params.yaml"
"""This file goes in the first commit, so that a half-filled repository is known to be ours."""
OUR_TITLE = re.compile(rf"(Release|Restore) ({VERSION_PATTERN}) \(\d+/\d+\)")
SPLIT_FILE = re.compile(rf"(?P<dataset>[^/]+)/({'|'.join(SPLITS)})-[^/]*\.parquet")
HASH_BY_LENGTH = {40: "sha1", 64: "sha256"}

Visibility = Literal["private", "gated", "public"]
Files = dict[str, Path]
"""These are local files, by their paths in the release."""
Changes = dict[str, Path | None]
"""These are the files to upload, by their paths in the release. None deletes a file."""


@dataclass(frozen=True)
class Plan:
    """A plan holds the commits that would bring main from `parent` to a release."""

    parent: str | None
    """None where there is no repository yet."""
    commits: list[Changes]
    published: bool = False
    """Whether the version is already there, with the same files."""
    kept: list[str] = field(default_factory=list)
    """What someone else added. It stays on main, and is no part of the version."""
    replaced: list[str] = field(default_factory=list)
    """What someone else wrote under the name of one of the release's files."""

    @property
    def uploads(self) -> list[str]:
        """The files that are added or replaced."""
        return [name for changes in self.commits for name in changes if changes[name]]

    @property
    def deletions(self) -> list[str]:
        """The files that are deleted from main."""
        return [name for changes in self.commits for name in changes if not changes[name]]


def publish(repo: str, version: str, files: Files) -> HubCommit:
    """Upload and tag a version, unless it is there. A repository that this creates is private."""
    create_if_absent(repo)
    plan = plan_upload(repo, version, files)
    if not plan.published:
        on_main = _commit_all(repo, "main", str(plan.parent), plan.commits, f"Release {version}")
        added = _require_arrived(repo, on_main, files)
        if added:
            commit = _tag_without(added, repo, version, on_main)
        else:
            commit = on_main
            _tag(repo, version, commit)
        tagged = look_up(repo, version)
        if tagged.commit != commit:
            _restore_main(tagged, on_main, added)
    tagged = look_up(repo, version)
    _require_same_files(tagged, files)
    return tagged


def plan_upload(repo: str, version: str, files: Files) -> Plan:
    """Say what publishing would do. This changes nothing, and raises if the version is taken."""
    # The head is read before the tags, so that another publisher's last commit is seen.
    head = commit_of(repo, "main")
    versions = published_versions(repo)
    if version in versions:
        _require_same_files(look_up(repo, version), files)
        return Plan(head, [], published=True)
    latest = versions[-1] if versions else None
    if latest and version_key(latest) > version_key(version):
        raise CausalmintError(
            f"{repo} already has version {latest}, and {version} would replace it on main.\n"
            "Choose a later release.version."
        )
    if head is None:
        return Plan(None, _in_commits(_changes({}, files)))
    on_hub = files_at(repo, head)
    others = on_hub.keys() - {CARD}
    if others and MARKER not in on_hub:
        raise CausalmintError(
            f"{repo} holds files that are not a release, such as {min(others)}.\n"
            "Set release.hub_repo to a new or empty repository."
        )
    changes = _changes(on_hub, files)
    affected = {name: on_hub[name] for name in changes if name in on_hub}
    foreign = _written_by_others(repo, head, affected, latest)
    kept = [name for name in foreign if name not in files]
    _require_no_split_among(kept, repo, files)
    for name in kept:
        del changes[name]
    replaced = [name for name in foreign if name in files]
    return Plan(head, _in_commits(changes), kept=kept, replaced=replaced)


def require_acceptable(repo: str, files: Files, plan: Plan) -> None:
    """Refuse now what the Hub would refuse only once the version is sealed and partly uploaded."""
    entries = set()
    for path in map(PurePosixPath, files):
        entries.update([path, *path.parents[:-1]])
    ((folder, count),) = Counter(entry.parent for entry in entries).most_common(1)
    if count > MOST_IN_A_FOLDER:
        raise CausalmintError(
            f"{folder} has {count:,} entries, and the Hub takes {MOST_IN_A_FOLDER:,} in a folder.\n"
            "Make that dataset smaller, or set release.hub_repo to null."
        )
    require_write_access(repo, exists=plan.parent is not None)
    try:
        with_retries("check the dataset card", DatasetCard(files[CARD].read_text("utf-8")).validate)
    except ValueError as error:
        raise CausalmintError(f"The Hub would refuse {CARD}: {error}") from None
    if len(plan.commits) > COMMITS_AN_HOUR:
        say(
            f"Warning: this takes {len(plan.commits)} commits, which may be over the Hub's hourly "
            "quota. If it stops, run it again an hour later."
        )


def require_write_access(repo: str, exists: bool) -> None:
    """Refuse a token that is missing, or could not publish. This changes nothing on the Hub."""
    if exists:
        check = partial(HfApi().auth_check, repo, repo_type="dataset", write=True)
        with_retries(f"allow writing to {repo}", check)
        return
    account = _account(repo)
    if account is None:
        say("Warning: the Hub did not say whose token this is, so it was not checked.")
        return
    authentication = account.get("auth") or {}
    token = authentication.get("accessToken") or {}
    if token.get("role") == "read":
        raise CausalmintError(
            f"Your token for the Hub can only read, so cannot create {repo}.\n{LOGIN}"
        )
    owner, _, _ = repo.partition("/")
    names = [each["name"] for each in (account, *account.get("orgs", []))]
    # A token with few permissions need not list all of its user's organisations.
    if owner.lower() not in map(str.lower, names):
        say(f"Warning: your token is for {', '.join(names)}, and may not be able to create {repo}.")


def create_if_absent(repo: str, public: bool = False) -> None:
    """Create the repository, private unless `public`. One that exists keeps its visibility."""
    if commit_of(repo, "main") is None:
        create = partial(HfApi().create_repo, repo, repo_type="dataset", exist_ok=True)
        with_retries(f"create {repo}", partial(create, private=not public))


def repository_visibility(repo: str) -> Visibility:
    """Ask the Hub who can see a repository that exists."""
    request = partial(HfApi().dataset_info, repo, timeout=LOOK_UP_TIMEOUT)
    info = with_retries(f"look up {repo}", request)
    if info.private:
        return "private"
    return "gated" if info.gated else "public"


def _account(repo: str) -> dict[str, Any] | None:
    """Return the token's account, or None if the Hub will not say, as under its rate limit."""
    with hub_request("accept your token"):
        try:
            return HfApi().whoami()
        except LocalTokenNotFoundError:
            raise CausalmintError(
                f"Publishing to {repo} needs a token for the Hub, and there is none.\n{LOGIN}"
            ) from None
        except HfHubHTTPError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise
            return None


def _written_by_others(
    repo: str, head: str, files: dict[str, RepoFile], latest: str | None
) -> list[str]:
    """Return those files on main that neither the latest version nor an unfinished upload left."""
    released = files_at(repo, f"v{latest}") if latest else {}
    unknown = []
    for name, file in files.items():
        if name not in released or _content_id(released[name]) != _content_id(file):
            unknown.append(name)
    titles = last_commit_titles(repo, head, unknown)
    return [name for name in unknown if not OUR_TITLE.fullmatch(titles.get(name, ""))]


def _require_no_split_among(kept: list[str], repo: str, files: Files) -> None:
    for name in kept:
        found = SPLIT_FILE.fullmatch(name)
        if found and any(ours.startswith(f"{found['dataset']}/") for ours in files):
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


def _require_same_files(tagged: HubCommit, files: Files) -> None:
    wrong = _changes(files_at(tagged.repo, tagged.commit), files)
    if wrong:
        raise CausalmintError(
            f"Version {tagged.version} of {tagged.repo} is already published with other content: "
            f"{len(wrong)} files differ, such as {min(wrong)}.\n"
            "A published version never changes. Choose a later release.version."
        )


def _tag(repo: str, version: str, commit: str) -> None:
    """Tag a commit. If another publisher's tag is already there, it stays, and this succeeds."""
    create = partial(HfApi().create_tag, repo, repo_type="dataset", exist_ok=True)
    with_retries(f"tag {repo}", partial(create, tag=f"v{version}", revision=commit))


def _tag_without(added: list[str], repo: str, version: str, on_main: str) -> str:
    """Tag and return a commit without the added files, on a branch that is then deleted."""
    branch = f"release-{version}-{on_main[:12]}"
    create = partial(HfApi().create_branch, repo, repo_type="dataset", exist_ok=True)
    with_retries(
        f"make a branch of {repo}, on which to leave {min(added)} out of the tag",
        partial(create, branch=branch, revision=on_main),
    )
    head = str(commit_of(repo, branch))  # An earlier run may have begun this.
    deletions: Changes = dict.fromkeys(files_at(repo, head).keys() & added)
    commit = _commit_all(repo, branch, head, _in_commits(deletions), f"Release {version}")
    _tag(repo, version, commit)

    def delete() -> None:
        with suppress(RevisionNotFoundError):  # An attempt whose answer was lost has deleted it.
            HfApi().delete_branch(repo, branch=branch, repo_type="dataset")

    with_retries(f"delete the branch {branch} of {repo}", delete)
    return commit


def _restore_main(winner: HubCommit, ours: str, kept: list[str]) -> None:
    """Take our files off main, after another publisher has won the tag."""
    if commit_of(winner.repo, "main") != ours:
        return
    fetch(winner, list(files_at(winner.repo, winner.commit)))
    theirs = files_under(fetch_manifest(winner))
    changes = _changes(files_at(winner.repo, ours), theirs)
    for name in set(kept) - theirs.keys():
        del changes[name]
    _commit_all(winner.repo, "main", ours, _in_commits(changes), f"Restore {winner.version}")


def _commit_all(repo: str, branch: str, head: str, commits: list[Changes], title: str) -> str:
    """Make the commits one after another on `head`, and return the last."""
    for number, changes in enumerate(track(commits, f"uploading to {repo}, commits"), 1):
        head = _commit(repo, branch, head, changes, f"{title} ({number}/{len(commits)})")
    return head


def _commit(repo: str, branch: str, parent: str, changes: Changes, message: str) -> str:
    """Commit changes on `parent`, unless another publisher has moved the branch on from it."""
    additions = [CommitOperationAdd(name, path) for name, path in changes.items() if path]
    deletions = [CommitOperationDelete(name) for name, path in changes.items() if not path]
    where: dict[str, Any] = {"repo_id": repo, "repo_type": "dataset", "revision": branch}
    # The upload is made apart from the commit, since the client retries only the upload.
    with hub_request(f"upload files to {repo}"):
        HfApi().preupload_lfs_files(additions=additions, free_memory=False, **where)

    def request() -> str | None:
        # They are copied, since the client takes each only once.
        operations: list[CommitOperation] = [*map(copy, additions), *deletions]
        try:
            created: CommitInfo = HfApi().create_commit(
                operations=operations, commit_message=message, parent_commit=parent, **where
            )
            return created.oid
        except HfHubHTTPError as error:
            if error.response.status_code != HTTPStatus.PRECONDITION_FAILED:
                raise
            return None

    commit = with_retries(f"commit to {repo}", request)
    if commit:
        return commit
    head = str(commit_of(repo, branch))
    uploads = {name: path for name, path in changes.items() if path}
    if not _changes(files_at(repo, head), uploads).keys() & changes.keys():
        return head  # An earlier attempt arrived, and only its answer was lost.
    raise CausalmintError(
        f"Another publisher committed to {repo} during this upload, which stopped without "
        "making a tag.\nWhen they have finished, run this again to see if the version is free."
    )


def _changes(on_hub: dict[str, RepoFile], files: Files) -> Changes:
    """Return what must be uploaded or deleted for the Hub to hold exactly `files`."""
    changes: Changes = {}
    for name in sorted(on_hub.keys() | files.keys()):
        if name not in files:
            changes[name] = None
        elif name not in on_hub or not _has_same_content(on_hub[name], files[name]):
            changes[name] = files[name]
    return changes


def _in_commits(changes: Changes) -> list[Changes]:
    """Divide changes into commits, of which only the first may be less than full.

    What `datasets` reads goes last, in one commit if it fits, so that main switches at once.
    """

    def order(name: str) -> tuple[bool, ...]:
        is_on_top = "/" not in name
        is_upload = changes[name] is not None
        return is_on_top, name.endswith(".parquet"), name != MARKER, is_upload

    names = sorted(changes, key=order)
    commits = []
    for end in reversed(range(len(names), 0, -FILES_PER_COMMIT)):
        start = max(end - FILES_PER_COMMIT, 0)
        commits.append({name: changes[name] for name in names[start:end]})
    return commits


def _content_id(file: RepoFile) -> str:
    """Return the SHA-256 by which the Hub knows a large file, or the git ID of a small one."""
    return file.lfs.sha256 if file.lfs else file.blob_id


def _has_same_content(file: RepoFile, path: Path) -> bool:
    if file.size != path.stat().st_size:
        return False
    if file.lfs:
        return file.lfs.sha256 == hash_file(path)
    git_blob = b"blob %d\0%b" % (file.size, path.read_bytes())
    algorithm = HASH_BY_LENGTH[len(file.blob_id)]
    return file.blob_id == hashlib.new(algorithm, git_blob).hexdigest()
