"""This module reads from the Hugging Face Hub, and remembers which commit each version is.

`huggingface_hub` retries listings, uploads and downloads by itself, and those go through
`hub_request`, which adds no retry. It makes its other requests once, such as a look-up, a commit or
a tag. Those go through `with_retries`. No request is retried by both.

The client finds its own token, from `hf auth login` or HF_TOKEN. causalmint never holds it.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from json import JSONDecodeError
from pathlib import Path
from typing import TypeVar

from huggingface_hub import HfApi, RepoFile, cached_assets_path, get_session, hf_hub_download
from huggingface_hub.errors import (
    HfHubHTTPError,
    OfflineModeIsEnabled,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils import disable_progress_bars, httpx, parse_ratelimit_headers

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json, replace_json
from causalmint.progress import say, track
from causalmint.release.versions import versions_in
from causalmint.schema.layout import MANIFEST
from causalmint.schema.release import HubCommit

LOOK_UP_TIMEOUT = 15  # seconds
DEFAULT_TIMEOUT = 120  # seconds
RETRY_WAITS = (1, 2, 4, 8, 16, 32, 60)  # seconds
READER_WAITS = (1, 4)  # These are shorter, since someone waits for the data.
LONGEST_WAIT = 900  # A rate limit that lasts longer is left to the user.
PATHS_PER_REQUEST = 50
DOWNLOAD_THREADS = 8
MOST_FILES_WITHOUT_PROGRESS = 200
LOGIN = "Log in with `hf auth login`, using a token that has access to the repository."

T = TypeVar("T")


class Unavailable(CausalmintError):
    """The Hub gave no answer, or failed in a way that may be temporary."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds before which another attempt would be of no use."""


@contextmanager
def hub_request(action: str) -> Iterator[None]:
    """Give the client's calls a timeout, and turn their errors into "Failed to `action`"."""
    try:
        with disable_progress_bars(), _default_timeout():
            yield
    except Exception as error:
        explained = _explain(error, action)
        if explained is None:
            raise
        raise explained from None


def with_retries(action: str, request: Callable[[], T], waits: Sequence[int] = RETRY_WAITS) -> T:
    """Make a request that the client would make only once, again after each temporary failure."""
    for wait in waits:
        try:
            with hub_request(action):
                return request()
        except Unavailable as error:
            if error.retry_after > LONGEST_WAIT:
                raise
            seconds = max(wait, error.retry_after)
            say(f"Failed to {action}. Trying again in {seconds:.0f} s.")
            time.sleep(seconds)
    with hub_request(action):
        return request()


def look_up(repo: str, version: str, waits: Sequence[int] = RETRY_WAITS) -> HubCommit:
    """Return the commit to which a version's tag points now."""
    commit = commit_of(repo, f"v{version}", waits)
    if commit:
        return HubCommit(endpoint=HfApi().endpoint, repo=repo, version=version, commit=commit)
    versions = published_versions(repo)
    if versions:
        raise CausalmintError(f"{repo} has no version {version}. It has {', '.join(versions)}.")
    raise CausalmintError(
        f"The Hub shows no release of {repo}.\n"
        "Check the name. If the repository is private, log in with `hf auth login`."
    )


def resolve(repo: str, version: str) -> tuple[HubCommit, bool]:
    """Return a version's commit, and whether the Hub was out of reach.

    It must be the commit that this machine first saw, which also serves when offline.
    """
    known = remembered(repo, version)
    try:
        found = look_up(repo, version, waits=() if known else READER_WAITS)
    except Unavailable as error:
        if known:
            return known, True
        raise Unavailable(f"{repo}@{version} is not in the cache. {error}") from None
    fault = moved_tag_fault(found, known)
    if fault:
        raise CausalmintError(
            f"{fault}\nA published version should never change. To accept what is there now, "
            f"delete {commit_record(repo, version)}."
        )
    return found, False


def commit_of(repo: str, revision: str, waits: Sequence[int] = RETRY_WAITS) -> str | None:
    """Return the commit of a tag or a branch, or None if the Hub shows no such revision."""

    def request() -> str | None:
        try:
            return HfApi().dataset_info(repo, revision=revision, timeout=LOOK_UP_TIMEOUT).sha
        except (RepositoryNotFoundError, RevisionNotFoundError) as error:
            if error.response.status_code == HTTPStatus.FORBIDDEN:
                raise
            return None

    return with_retries(f"look up {revision} of {repo}", request, waits)


def published_versions(repo: str) -> list[str]:
    """Return the versions that a repository has tags for, oldest first."""

    def request() -> list[str]:
        try:
            return [tag.name for tag in HfApi().list_repo_refs(repo, repo_type="dataset").tags]
        except RepositoryNotFoundError:
            return []

    return versions_in(with_retries(f"list the tags of {repo}", request))


def files_at(repo: str, commit: str) -> dict[str, RepoFile]:
    """Return a commit's files by path, without the Hub's own .gitattributes."""
    with hub_request(f"list the files of {repo}"):
        tree = HfApi().list_repo_tree(repo, recursive=True, revision=commit, repo_type="dataset")
        files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
    files.pop(".gitattributes", None)
    return files


def last_commit_titles(repo: str, commit: str, names: list[str]) -> dict[str, str]:
    """Return the title of the commit that last changed each file, where the Hub gives it."""
    files = []
    look_up_paths = partial(HfApi().get_paths_info, repo, revision=commit, repo_type="dataset")
    for first in range(0, len(names), PATHS_PER_REQUEST):
        request = partial(look_up_paths, names[first : first + PATHS_PER_REQUEST], expand=True)
        files += with_retries(f"look up files of {repo}", request)
    return {file.path: file.last_commit.title for file in files if file.last_commit}


def fetch_manifest(at: HubCommit, cache: Path | None = None, again: bool = False) -> Path:
    """Fetch a commit's manifest, and return the folder into which all of its files go.

    The folder lies in `cache`, or else in the client's own cache.
    """
    with hub_request(f"fetch {MANIFEST} of {at.repo}"):
        path = _download(at, cache, again, MANIFEST)
    if path is None:
        raise CausalmintError(f"{at.repo}@{at.version} is not a release: it has no {MANIFEST}.")
    return path.parent


def fetch(at: HubCommit, names: list[str], cache: Path | None = None, again: bool = False) -> None:
    """Fetch the files that are not cached, or with `again` all, as far as the Hub has them."""
    action = f"fetch files of {at.repo}@{at.version} that are not in the cache"
    with hub_request(action), ThreadPoolExecutor(DOWNLOAD_THREADS) as pool:
        downloads = pool.map(partial(_download, at, cache, again), names)
        is_many = len(names) > MOST_FILES_WITHOUT_PROGRESS
        for _ in track(names, "fetching files") if is_many else names:
            next(downloads)


def commit_record(repo: str, version: str) -> Path:
    """Return the file in which this machine remembers a version's commit.

    The client's own record of refs would not do, since it follows a tag wherever it is moved.
    """
    return Path(cached_assets_path("causalmint", repo, "versions")) / f"{version}.json"


def remembered(repo: str, version: str) -> HubCommit | None:
    """Return the commit at which this machine first saw a version, if it has."""
    path = commit_record(repo, version)
    return read_json(HubCommit, path) if path.is_file() else None


def remember(found: HubCommit) -> None:
    """Record a version's commit on this machine."""
    if remembered(found.repo, found.version) != found:
        replace_json(commit_record(found.repo, found.version), found)


def moved_tag_fault(found: HubCommit, known: HubCommit | None) -> str | None:
    """Describe how a tag has moved since it was `known` in the same repository, if it has."""
    if known is None or known == found:
        return None
    if known.endpoint != found.endpoint or known.repo != found.repo:
        return None
    return (
        f"The tag v{found.version} of {found.repo} has been moved: it was at commit "
        f"{known.commit}, and is at {found.commit}."
    )


def _download(at: HubCommit, cache: Path | None, again: bool, name: str) -> Path | None:
    """Download one file, or return None if the commit lacks it.

    The client retries all of this but a server error in the request for the file's content, so
    that alone is retried here. The failures that it has retried arrive as other types of error.
    """
    waits = list(READER_WAITS)
    while True:
        try:
            path = hf_hub_download(
                at.repo,
                name,
                repo_type="dataset",
                revision=at.commit,
                cache_dir=cache,
                force_download=again,
            )
            return Path(path)
        except RemoteEntryNotFoundError:
            return None
        except HfHubHTTPError as error:
            if not (waits and error.response.is_server_error):
                raise
            time.sleep(waits.pop(0))


@contextmanager
def _default_timeout() -> Iterator[None]:
    """Limit the requests that would wait for ever, as most of the client's would.

    The client has no setting for this, and `set_client_factory` would replace the user's own.
    """

    def set_timeout(request: httpx.Request) -> None:
        timeouts = request.extensions["timeout"]
        for phase, seconds in timeouts.items():
            timeouts[phase] = seconds or DEFAULT_TIMEOUT

    hooks = get_session().event_hooks["request"]
    hooks.append(set_timeout)
    try:
        yield
    finally:
        hooks.remove(set_timeout)


def _explain(error: BaseException, action: str) -> CausalmintError | None:
    """Return the error to show for one of the client's, or None for any other.

    No message holds the request's address, which can carry a signed credential.
    """
    match error:
        case HfHubHTTPError():
            return _explain_status(error, action)
        case OfflineModeIsEnabled():
            return Unavailable(f"Failed to {action} (HF_HUB_OFFLINE is set).", math.inf)
        case httpx.TransportError():
            reason = f"no connection to the Hub: {type(error).__name__}"
        case JSONDecodeError():  # When it checks a card, the client reads an error page as JSON.
            reason = "the Hub's answer could not be read"
        case BaseException(__cause__=BaseException() as cause):  # The client wraps some failures.
            return _explain(cause, action)
        case ConnectionError() | RuntimeError():  # Xet, which moves large files, has no own types.
            reason = re.sub(r"https?://\S+", "...", str(error))
            return Unavailable(f"Failed to {action} ({reason}). If that is temporary, try again.")
        case _:
            return None
    return Unavailable(f"Failed to {action} ({reason}). Try again later.")


def _explain_status(error: HfHubHTTPError, action: str) -> CausalmintError:
    status = error.response.status_code
    message = " ".join((error.server_message or error.response.reason_phrase).split())
    reason = f"HTTP {status}: {message[:300]}"
    is_busy = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    if is_busy or error.response.is_server_error:
        wait = _retry_after(error.response.headers)
        return Unavailable(f"Failed to {action} ({reason}). Try again later.", wait)
    refusal = f"The Hub refused to {action} ({reason})."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        refusal += f"\n{LOGIN}"
    return CausalmintError(refusal)


def _retry_after(headers: httpx.Headers) -> float:
    """Return the seconds for which the Hub asks to be left alone, or 0."""
    limit = parse_ratelimit_headers(headers)
    if limit and not limit.remaining:
        return float(limit.reset_in_seconds)
    seconds = headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0
