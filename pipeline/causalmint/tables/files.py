"""A source's files are found, downloaded and checked here, and the private ones are anonymised.

params.yaml pins each file or folder to a SHA-256, and `locate` returns its path only once that
has been checked.

A file without a public address is private. Its name can be a patient's, and a hash for each
person's file lets anyone who holds that file prove that the person took part. So `anonymous`
publishes the private files under one key of a source as one entry, with a made-up name and one
hash.
"""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from causalmint.errors import CausalmintError
from causalmint.io.hashing import hash_file, hash_json, is_clutter
from causalmint.progress import say
from causalmint.schema.params import DatasetParams
from causalmint.schema.release import WITHHELD
from causalmint.schema.sources import File, SeriesSource, files_in
from causalmint.tables import limits

Block = TypeVar("Block", bound=BaseModel)
"""This is any block of params.yaml that can name files, such as a dataset or its source."""

MIRROR = "CAUSALMINT_MIRROR"
"""This environment variable names a folder that is used in place of downloads."""
BUNDLED = Path(__file__).parent / "bundled"

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")
EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
NETCDF = {".nc", ".nc4"}
ARRAYS = {".npy", ".npz", ".mat", ".h5", ".hdf5"}
BINARY = EXCEL | PARQUET | NETCDF | ARRAYS
TABLES = {".csv", ".tsv", ".psv", ".txt", ".dat"} | BINARY

NOT_DATA = re.compile(r"readme|licen[cs]e|sha256sums", re.IGNORECASE)
"""This matches the start of a name such as "README.txt", which is no table despite its suffix."""
LISTING_LINE = re.compile(r"(?P<sha256>[0-9a-f]{64}) [ *](?P<name>\w[\w.-]*)")
"""This matches a line that sha256sum writes, such as "9f86...0a08  pair1.txt", with no folder."""


def locate(file: File, root: Path) -> Path:
    """Return the path of a file or folder, after any download and a check of its size and hash.

    `root` is the workspace.
    """
    mirror = os.environ.get(MIRROR)
    if not file.url:
        path = _local_path(file, root)
        advice = "Put the file there, or correct its path in params.yaml."
    elif mirror:
        path = Path(mirror) / file.path
        advice = f"Put it in the folder that {MIRROR} names, or unset {MIRROR} to download it."
    elif file.listing:
        path = _download_folder(file, locate(file.listing, root))
        advice = "Correct its listing."
    else:
        return _download(file, _cache_folder(file))
    if not (path.is_file() or path.is_dir()):
        raise CausalmintError(f"The source file {path} is missing.\n{advice}")
    paths = members(file, path)
    if not paths:
        raise CausalmintError(f"The folder {path} holds no {file.glob or 'table'}.\n{advice}")
    size = sum(member.stat().st_size for member in paths)
    limits.require(size, limits.BYTES, f"bytes in {path.name}")
    if file.sha256:
        _require_hash(file, source_hash(file, path), where=path)
    return path


def members(file: File, path: Path) -> list[Path]:
    """Return the files that an entry stands for: the one at `path`, or a folder's in order.

    In a folder they are those that match the entry's `glob`, or else the tables. Hidden files and
    the lock files of spreadsheets are left out.
    """
    if not path.is_dir():
        return [path]
    found = []
    for member in path.glob(file.glob or "*"):
        is_hidden = member.name.startswith((".", "~$")) or is_clutter(member.name)
        is_table = format_of(member) in TABLES and not NOT_DATA.match(member.name)
        if member.is_file() and not is_hidden and (file.glob or is_table):
            found.append(member)
    return sorted(found, key=lambda member: natural_order(member.as_posix()))


def compression_of(name: str) -> str:
    """Return a name's suffix of compression in lower case, such as ".gz", or else ""."""
    return next(filter(name.lower().endswith, COMPRESSIONS), "")


def format_of(path: Path) -> str:
    """Return the suffix that gives a file's format, such as ".csv" for A.CSV.gz."""
    return Path(path.name.lower().removesuffix(compression_of(path.name))).suffix


def natural_order(text: str) -> list[tuple[int, str]]:
    """Return a key that sorts runs of digits as numbers, so that "run2" comes before "run10"."""
    parts = re.split(r"(\d{1,100})", text)
    return [(int(part) if part.isdecimal() else -1, part) for part in parts]


def _local_path(file: File, root: Path) -> Path:
    return (BUNDLED if file.bundled else root) / file.path


# Downloads. The light install lacks pooch, so it is imported only when it is needed.


def _cache_folder(file: File) -> Path:
    import pooch

    return Path(pooch.os_cache("causalmint") / str(file.sha256))


def _download_folder(file: File, listing: Path) -> Path:
    """Download each file that a listing names, and return the folder that holds them."""
    folder = _cache_folder(file) / file.name
    base_url = str(file.url).rstrip("/")
    lines = listing.read_text("utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        entry = LISTING_LINE.fullmatch(line.strip())
        if entry:
            sha256, name = entry.groups()
            member = File(path=f"{file.path}/{name}", url=f"{base_url}/{name}", sha256=sha256)
            _download(member, folder)
        elif line.strip():
            raise CausalmintError(f"{listing.name}, line {number}: expected a SHA-256 and a name.")
    return folder


def _download(file: File, folder: Path) -> Path:
    """Return a file's path in `folder`, and download it unless a sound copy is there."""
    import pooch

    pooch.get_logger().setLevel("ERROR")
    fetch = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)

    def fetch_and_check(url: str, partial: str, cache: object) -> None:
        say(f"downloading {url}")
        try:
            fetch(url, partial, cache)
        except OSError as error:  # This includes all that requests raises.
            response = getattr(error, "response", None)
            cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
            raise CausalmintError(
                f"The source file {file.name} could not be downloaded from {url} ({cause}).\n"
                f"Check the connection, or set {MIRROR} to a folder that holds {file.path}."
            ) from None
        _require_hash(file, hash_file(Path(partial)), where=url)

    path = pooch.retrieve(file.url, file.sha256, file.name, folder, downloader=fetch_and_check)
    return Path(path)


# Hashes


def source_hash(file: File, path: Path) -> str:
    """Return the SHA-256 of a file, or one for the names and contents of a folder's files.

    A folder has one hash, so that a release does not name its files, or the people in them.
    """
    if not path.is_dir():
        return hash_file(path)
    hashes = {}
    for member in members(file, path):
        hashes[member.relative_to(path).as_posix()] = hash_file(member)
    return hash_json(hashes)


def current_hash(file: File, root: Path) -> str | None:
    """Return the hash of a local file or folder, or None if it is missing."""
    path = _local_path(file, root)
    return source_hash(file, path) if path.exists() else None


def with_hashes(source: Block, hash_of: Callable[[File], str | None]) -> Block:
    """Return a source in which the `sha256` of each file is what `hash_of` gives for it."""

    def visit(value: Any) -> Any:
        if isinstance(value, File):
            return value.model_copy(update={"sha256": hash_of(value)})
        if isinstance(value, BaseModel):
            return value.model_copy(update={key: visit(part) for key, part in value})
        if isinstance(value, list):
            return [visit(part) for part in value]
        return value

    changed: Block = visit(source)
    return changed


def pinned(source: Block, root: Path) -> Block:
    """Return a source whose private files are pinned to what they hold now."""

    def hash_of(file: File) -> str | None:
        return current_hash(file, root) if file.is_private else file.sha256

    return with_hashes(source, hash_of)


def checked_hashes(source: BaseModel, name: str, root: Path) -> list[str | None]:
    """Return the hashes of the local files of the dataset `name`, if none differs from its pin.

    A missing file has None, and is left for the stage `ingest` to report.
    """
    local = [file for file in files_in(source) if not file.url]
    hashes = [current_hash(file, root) for file in local]
    changes = []
    for file, found in zip(local, hashes, strict=True):
        if file.sha256 and found and found != file.sha256:
            changes.append(_describe_wrong_hash(file, found, where=file.path))
    if not changes:
        return hashes
    if isinstance(source, SeriesSource):
        remedy = f"check the new data and accept them with\n  causalmint add {name} --replace"
    else:
        remedy = f"accept the change by putting the new hash under datasets.{name}.source."
    lines = [f"The source of {name} has changed.", *changes, f"Restore it, or {remedy}"]
    raise CausalmintError("\n".join(lines))


def _require_hash(file: File, found: str, where: Path | str) -> None:
    if found != file.sha256:
        raise CausalmintError(
            f"{_describe_wrong_hash(file, found, where)}\nThe file has changed or is damaged. "
            "Restore it, or update sha256 if the change is meant."
        )


def _describe_wrong_hash(file: File, found: str, where: Path | str) -> str:
    return f"{where} has the wrong hash: params.yaml expects SHA-256 {file.sha256}, found {found}."


# Private files


def anonymous(block: Block) -> Block:
    """Return a block of parameters with nothing in it that names a private file.

    The result is still a valid block. It builds the same data once the files are put where it says,
    unless it needs a sheet, an array or a layout that the reader does not find by itself.
    """
    if isinstance(block, DatasetParams):  # The record of ingest has the source alone, and agrees.
        return block.model_copy(update={"source": anonymous(block.source)})
    changes = {key: _without_names(value, key) for key, value in block}
    if isinstance(block, SeriesSource) and any(file.is_private for file in block.files):
        # Each of these can name or describe one person's file.
        changes |= {"sheet": None, "array": None, "layouts": None}
    return block.model_copy(update=changes)


def anonymous_entry(files: list[File], key: str) -> File:
    """Return the one entry that is published for the private `files` under `key`."""
    name = f"{key}{WITHHELD}"
    if len(files) > 1:
        return File(path=name, sha256=_combined_hash(files))
    (file,) = files
    # Only a pattern that selects by format, such as *.csv, is known to hold no part of a name.
    is_by_format = file.glob == "*" + _format_suffixes(file.glob or "")
    glob = file.glob if is_by_format else None
    return File(path=name + _format_suffixes(file.name), sha256=file.sha256, glob=glob)


def _without_names(value: Any, key: str) -> Any:
    """Return the value of `key`, with its private files replaced at any depth."""
    if isinstance(value, File) and value.is_private:
        return anonymous_entry([value], key)
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _without_names(part, key) for name, part in value})
    if not isinstance(value, list):
        return value
    private = [file for file in files_in(value) if file.is_private]
    public = [_without_names(part, key) for part in value if part not in private]
    if private:
        first, *_ = private
        public.insert(value.index(first), anonymous_entry(private, key))
    return public


def _combined_hash(files: list[File]) -> str | None:
    """Return one hash for several files, or None unless each has one.

    Where a folder of these files would be read in the same order, it is that folder's hash.
    """
    hashes = [file.sha256 for file in files]
    if None in hashes:
        return None
    names = [file.name for file in files]
    if names == sorted(set(names), key=natural_order):
        return hash_json(dict(zip(names, hashes, strict=True)))
    return hash_json(hashes)


def _format_suffixes(name: str) -> str:
    """Return the end of a name that says how the file is read, such as .csv.gz."""
    suffix = format_of(Path(name))
    return (suffix if suffix in TABLES else "") + compression_of(name)
