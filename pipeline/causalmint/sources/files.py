"""From a file in params.yaml to a checked file on this machine."""

import os
import sys
from pathlib import Path

from causalmint.errors import CausalmintError
from causalmint.hashing import hash_file
from causalmint.metadata.sources import File
from causalmint.progress import say

MIRROR = "CAUSALMINT_MIRROR"
BUNDLED = Path(__file__).parent / "bundled"


def locate(file: File, root: Path) -> Path:
    """The file's path, once its hash is checked. `root` is the workspace."""
    if not file.url:
        path = local_path(file, root)
        advice = "Put the file there, or correct its path in params.yaml."
    elif mirror := os.environ.get(MIRROR):
        path = Path(mirror) / file.path
        advice = f"Put it in the folder that {MIRROR} names, or unset {MIRROR} to download it."
    else:
        return _download(file)
    if not path.is_file():
        raise CausalmintError(f"The source file {path} is missing.\n{advice}")
    if file.sha256 and (found := hash_file(path)) != file.sha256:
        raise _wrong_hash(path, file.sha256, found)
    return path


def local_path(file: File, root: Path) -> Path:
    return (BUNDLED if file.bundled else root) / file.path


def _download(file: File) -> Path:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    fetch = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)

    def fetch_and_check(url: str, partial: str, cache: object) -> None:
        say(f"downloading {url}")
        try:
            fetch(url, partial, cache)
        except OSError as error:  # which includes all that requests raises
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else type(error).__name__
            raise CausalmintError(
                f"The source file {file.name} could not be downloaded from {url} ({cause}).\n"
                f"Check the connection, or set {MIRROR} to a folder that holds {file.path}."
            ) from None
        if (found := hash_file(Path(partial))) != file.sha256:
            raise _wrong_hash(url, file.sha256, found)

    folder = pooch.os_cache("causalmint") / str(file.sha256)
    return Path(
        pooch.retrieve(file.url, file.sha256, file.name, folder, downloader=fetch_and_check)
    )


def _wrong_hash(where: object, expected: str | None, found: str) -> CausalmintError:
    return CausalmintError(
        f"{where} has the wrong hash: params.yaml expects SHA-256 {expected}, found {found}.\n"
        "The file has changed or is damaged. Restore it, or update sha256 if the change is meant."
    )
