"""Fetching files of one commit, and remembering which commit a version is.

Asking the Hub: what is retried, and how a refusal reads.

The client finds its own token, from `hf auth login` or HF_TOKEN. We never hold it.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from json import JSONDecodeError
from pathlib import Path
from typing import TypeVar

from huggingface_hub import HfApi, RepoFile, cached_assets_path, constants, hf_hub_download
from huggingface_hub.errors import (
    HfHubHTTPError,
    OfflineModeIsEnabled,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils import disable_progress_bars, get_session, httpx, parse_ratelimit_headers
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt
from tenacity.wait import wait_exponential_jitter

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json, replace_json
from causalmint.progress import say, track
from causalmint.release.versions import versions_in
from causalmint.schema.layout import MANIFEST
from causalmint.schema.release import HubCommit

T = TypeVar("T")

ATTEMPTS = 8
BACKOFF = wait_exponential_jitter(max=60)
LONGEST_WAIT = 900  # seconds; a rate limit that lasts longer is left to the user
TIMEOUT, LONGEST_SILENCE = 15, 120
PATHS_PER_REQUEST = 50
# 412 says that the branch moved under a commit. The next attempt finds out who moved it.
PASSING = {408, 412, 429, 500, 502, 503, 504}
LOGIN = "Log in with `hf auth login`, using a token that has access to the repository."


class Unavailable(CausalmintError):
    """The Hub gave no answer, or only ones that may pass."""


def ask(what: str, request: Callable[[], T], attempts: int | None = None) -> T:
    """Make `request`, again after what may pass. It is described as "to `what`"."""

    def announce(state: RetryCallState) -> None:
        reason = _describe(_failure(state))
        say(f"Failed to {what} ({reason}). Waiting {state.upcoming_sleep:.0f} s.")

    retrying = Retrying(
        retry=retry_if_exception(lambda e: _may_pass(e) and _wait_asked(e) <= LONGEST_WAIT),
        stop=stop_after_attempt(attempts or ATTEMPTS),
        wait=lambda state: max(BACKOFF(state), _wait_asked(_failure(state))),
        before_sleep=announce,
        reraise=True,
    )
    try:
        with disable_progress_bars(), _time_limits():
            return retrying(request)
    except Exception as error:
        if (cause := _hub_cause(error)) is None:
            raise
        if _may_pass(error) or isinstance(cause, OfflineModeIsEnabled):
            raise Unavailable(f"Failed to {what} ({_describe(error)}). Try again later.") from None
        advice = f"\n{LOGIN}" if _status(error) in {401, 403} else ""
        raise CausalmintError(f"The Hub refused to {what} ({_describe(error)}).{advice}") from None


def commit_of(repo: str, revision: str, attempts: int | None = None) -> str | None:
    """Where a tag or branch points now, or None if we can see no such thing."""

    def request() -> str | None:
        try:
            return HfApi().dataset_info(repo, revision=revision, timeout=TIMEOUT).sha
        except (RepositoryNotFoundError, RevisionNotFoundError) as error:
            if _status(error) == 403:
                raise
            return None

    return ask(f"look up {revision} of {repo}", request, attempts)


def published_versions(repo: str) -> list[str]:
    """Oldest first."""

    def request() -> list[str]:
        try:
            return [tag.name for tag in HfApi().list_repo_refs(repo, repo_type="dataset").tags]
        except RepositoryNotFoundError:
            return []

    tags = ask(f"list the tags of {repo}", request)
    return versions_in(tags)


def files_at(repo: str, commit: str) -> dict[str, RepoFile]:
    """All but the Hub's own .gitattributes."""

    def request() -> dict[str, RepoFile]:
        tree = HfApi().list_repo_tree(repo, recursive=True, revision=commit, repo_type="dataset")
        return {f.path: f for f in tree if isinstance(f, RepoFile) and f.path != ".gitattributes"}

    return ask(f"list the files of {repo}", request)


def last_commit_titles(repo: str, commit: str, names: list[str]) -> dict[str, str]:
    """Return the title of the commit that last changed each file, where the Hub gives it."""
    look_up = partial(HfApi().get_paths_info, repo, revision=commit, repo_type="dataset")
    titles = {}
    for first in range(0, len(names), PATHS_PER_REQUEST):
        request = partial(look_up, names[first : first + PATHS_PER_REQUEST], expand=True)
        for file in ask(f"look up files of {repo}", request):
            if file.last_commit:
                titles[file.path] = file.last_commit.title
    return titles


@contextmanager
def _time_limits() -> Iterator[None]:
    """Most of the client's requests would wait for ever, and it has no setting for that."""

    def limit(request: httpx.Request) -> None:
        waits = request.extensions["timeout"]
        request.extensions["timeout"] = {k: wait or LONGEST_SILENCE for k, wait in waits.items()}

    hooks = get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    finally:
        hooks.remove(limit)


def _is_from_xet(error: BaseException | None) -> bool:
    """The library that moves large files raises built-in errors, with any status in their text."""
    from_storage = isinstance(error, RuntimeError) and "CAS " in str(error)
    return from_storage or type(error) is ConnectionError


def _hub_cause(error: BaseException | None) -> BaseException | None:
    """The client wraps some failures, and reads an error page as JSON when it checks a card."""
    kinds = (HfHubHTTPError, OfflineModeIsEnabled, httpx.TransportError, JSONDecodeError)
    while error is not None and not isinstance(error, kinds) and not _is_from_xet(error):
        error = error.__cause__
    return error


def _status(error: BaseException | None) -> int | None:
    cause = _hub_cause(error)
    if _is_from_xet(cause) and (found := re.search(r"\(([45]\d\d) ", str(cause))):
        return int(found[1])
    return cause.response.status_code if isinstance(cause, HfHubHTTPError) else None


def _may_pass(error: BaseException) -> bool:
    cause = _hub_cause(error)
    broken = isinstance(cause, httpx.TransportError | JSONDecodeError)
    return broken or (_is_from_xet(cause) and _status(error) is None) or _status(error) in PASSING


def _wait_asked(error: BaseException | None) -> float:
    if not isinstance(cause := _hub_cause(error), HfHubHTTPError):
        return 0
    headers = cause.response.headers
    if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
        return float(limit.reset_in_seconds)
    return float(seconds) if (seconds := headers.get("Retry-After", "")).isdecimal() else 0


def _failure(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _describe(error: BaseException | None) -> str:
    """Without the address, which can hold a signed credential."""
    match _hub_cause(error):
        case HfHubHTTPError() as cause:
            reason = " ".join((cause.server_message or cause.response.reason_phrase).split())
            return f"HTTP {cause.response.status_code}: {reason[:300]}"
        case OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set"
        case JSONDecodeError():
            return "the Hub's answer could not be read"
        case cause if status := _status(cause):
            return f"HTTP {status}, in a transfer"
        case cause:
            return f"no connection to the Hub: {type(cause).__name__}"


WORKERS, MANY_FILES = 8, 200


def look_up(repo: str, version: str, attempts: int | None = None) -> HubCommit:
    """Where the version's tag points now."""
    if commit := commit_of(repo, f"v{version}", attempts):
        return HubCommit(endpoint=constants.ENDPOINT, repo=repo, version=version, commit=commit)
    if versions := published_versions(repo):
        raise CausalmintError(f"{repo} has no version {version}. It has {', '.join(versions)}.")
    raise CausalmintError(
        f"The Hub shows no release of {repo}.\n"
        "Check the name. If the repository is private, log in with `hf auth login`."
    )


def resolve(repo: str, version: str) -> tuple[HubCommit, bool]:
    """As `look_up`, but held to the commit that was first seen, which also serves offline.

    It also says whether the Hub gave no answer.
    """
    known = remembered(repo, version)
    try:
        found = look_up(repo, version, attempts=1 if known else 3)
    except Unavailable as error:
        if known:
            return known, True
        raise Unavailable(f"{repo}@{version} is not in the cache. {error}") from None
    if fault := moved(found, known):
        raise CausalmintError(
            f"{fault}\nA published version should never change. To accept what is there now, "
            f"delete {_memory(repo, version)}."
        )
    return found, False


def moved(found: HubCommit, known: HubCommit | None) -> str | None:
    if known and known != found and (known.endpoint, known.repo) == (found.endpoint, found.repo):
        return (
            f"The tag v{found.version} of {found.repo} has been moved: it was at commit "
            f"{known.commit}, and is at {found.commit}."
        )
    return None


def remembered(repo: str, version: str) -> HubCommit | None:
    path = _memory(repo, version)
    return read_json(HubCommit, path) if path.is_file() else None


def remember(found: HubCommit) -> None:
    if remembered(found.repo, found.version) != found:
        replace_json(_memory(found.repo, found.version), found)


def fetch_manifest(at: HubCommit, cache: Path | None = None, again: bool = False) -> Path:
    """The folder, in the Hub's cache or in `cache`, where the commit's files go."""
    request = partial(_download, at, cache, again, MANIFEST)
    if path := ask(f"fetch {MANIFEST} of {at.repo}", request):
        return path.parent
    raise CausalmintError(f"{at.repo}@{at.version} is not a release: it has no {MANIFEST}.")


def fetch(at: HubCommit, names: list[str], cache: Path | None = None, again: bool = False) -> None:
    """A cached file is not asked for, unless `again`. One that the Hub lacks stays missing."""

    def request() -> None:
        with ThreadPoolExecutor(WORKERS) as pool:
            files = pool.map(partial(_download, at, cache, again), names)
            shown = track(names, "fetching files") if len(names) > MANY_FILES else names
            list(zip(shown, files, strict=True))

    # The client retries only some failures. Each attempt keeps what the last one fetched.
    ask(f"fetch files of {at.repo}@{at.version} that are not in the cache", request, attempts=4)


def _download(at: HubCommit, cache: Path | None, again: bool, name: str) -> Path | None:
    try:
        path = hf_hub_download(
            at.repo,
            name,
            repo_type="dataset",
            revision=at.commit,
            cache_dir=cache,
            force_download=again,
        )
    except RemoteEntryNotFoundError:
        return None
    return Path(path)


def _memory(repo: str, version: str) -> Path:
    """Not the client's own refs, which follow a tag wherever it goes."""
    return Path(cached_assets_path("causalmint", repo, "versions")) / f"{version}.json"
