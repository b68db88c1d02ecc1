"""From a file in params.yaml to a checked file on this machine."""

import os
import re
import sys
from pathlib import Path

from causalmint.errors import CausalmintError
from causalmint.hashing import hash_file, hash_json, is_clutter
from causalmint.metadata.sources import File
from causalmint.progress import say
from causalmint.sources import limits

MIRROR = "CAUSALMINT_MIRROR"
BUNDLED = Path(__file__).parent / "bundled"
COMPRESSED = re.compile(r"\.(gz|bz2|xz|zip)$")
EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
NETCDF = {".nc", ".nc4"}
ARRAYS = {".npy", ".npz", ".mat", ".h5", ".hdf5"}
BINARY = EXCEL | PARQUET | NETCDF | ARRAYS
TABLES = {".csv", ".tsv", ".psv", ".txt", ".dat"} | BINARY
NOT_DATA = re.compile(r"readme|licen[cs]e|sha256sums", re.IGNORECASE)


def locate(file: File, root: Path) -> Path:
    """The file's path, once its hash is checked. `root` is the workspace."""
    if not file.url:
        path = local_path(file, root)
        advice = "Put the file there, or correct its path in params.yaml."
    elif mirror := os.environ.get(MIRROR):
        path = Path(mirror) / file.path
        advice = f"Put it in the folder that {MIRROR} names, or unset {MIRROR} to download it."
    elif file.listing:
        path, advice = _download_folder(file, locate(file.listing, root)), "Correct its listing."
    else:
        return _download(file, _cache(file))
    if not (path.is_file() or path.is_dir()):
        raise CausalmintError(f"The source file {path} is missing.\n{advice}")
    if not (files := members(file, path)):
        raise CausalmintError(f"The folder {path} holds no {file.glob or 'table'}.\n{advice}")
    limits.require(sum(f.stat().st_size for f in files), limits.BYTES, f"bytes in {path.name}")
    if file.sha256 and (found := source_hash(file, path)) != file.sha256:
        raise _wrong_hash(path, file.sha256, found)
    return path


def members(file: File, path: Path) -> list[Path]:
    """The file itself or, in the order of their names, a folder's."""
    if not path.is_dir():
        return [path]
    found = (
        member
        for member in path.glob(file.glob or "*")
        if member.is_file() and not member.name.startswith((".", "~$"))
        if not is_clutter(member.name)
        if file.glob or (kind_of(member) in TABLES and not NOT_DATA.match(member.name))
    )
    return sorted(found, key=lambda member: natural_order(member.as_posix()))


def source_hash(file: File, path: Path) -> str:
    """A folder is one source, so that a release does not name its files, or the people in them."""
    if not path.is_dir():
        return hash_file(path)
    return hash_json({m.relative_to(path).as_posix(): hash_file(m) for m in members(file, path)})


def kind_of(path: Path) -> str:
    """The suffix, under any compression."""
    return Path(COMPRESSED.sub("", path.name.lower())).suffix


def natural_order(text: str) -> list[tuple[int, str]]:
    """2 comes before 10."""
    return [(int(p) if p.isdecimal() else -1, p) for p in re.split(r"(\d{1,100})", text)]


def local_path(file: File, root: Path) -> Path:
    return (BUNDLED if file.bundled else root) / file.path


def _cache(file: File) -> Path:
    import pooch

    return Path(pooch.os_cache("causalmint") / str(file.sha256))


def _download_folder(file: File, listing: Path) -> Path:
    folder = _cache(file) / file.name
    for number, line in enumerate(listing.read_text("utf-8-sig", "replace").splitlines(), 1):
        if entry := re.fullmatch(r"([0-9a-f]{64}) [ *](\w[\w.-]*)", line.strip()):
            url = f"{str(file.url).rstrip('/')}/{entry[2]}"
            _download(File(path=f"{file.path}/{entry[2]}", url=url, sha256=entry[1]), folder)
        elif line.strip():
            raise CausalmintError(f"{listing.name}, line {number}: expected a SHA-256 and a name.")
    return folder


def _download(file: File, folder: Path) -> Path:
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

    return Path(
        pooch.retrieve(file.url, file.sha256, file.name, folder, downloader=fetch_and_check)
    )


def _wrong_hash(where: object, expected: str | None, found: str) -> CausalmintError:
    return CausalmintError(
        f"{where} has the wrong hash: params.yaml expects SHA-256 {expected}, found {found}.\n"
        "The file has changed or is damaged. Restore it, or update sha256 if the change is meant."
    )
