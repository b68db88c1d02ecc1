"""What a release says of source files that have no public address.

A file's name can be a patient's, and a hash for each person's file lets anyone who holds that file
prove that the person took part. So the private files under one key of a source are published as
one entry, with a made-up name and one hash.

The hashes to which params.yaml pins a source's local files.

From a file in params.yaml to a checked file on this machine.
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


Block = TypeVar("Block", bound=BaseModel)


def with_hashes(source: Block, hash_of: Callable[[File], str | None]) -> Block:
    """Return a source in which the `sha256` of each file is what `hash_of` gives for it."""

    def visit(value: Any) -> Any:
        if isinstance(value, File):
            return value.model_copy(update={"sha256": hash_of(value)})
        if isinstance(value, BaseModel):
            return value.model_copy(update={key: visit(part) for key, part in dict(value).items()})
        if isinstance(value, list):
            return [visit(part) for part in value]
        return value

    changed: Block = visit(source)
    return changed


def pinned(source: Block, root: Path) -> Block:
    """Return a source whose private files are pinned to what they hold now."""
    return with_hashes(source, lambda f: current_hash(f, root) if f.is_private else f.sha256)


def current_hash(file: File, root: Path) -> str | None:
    """Return the hash of a local file or folder, or None if it is missing."""
    path = local_path(file, root)
    return source_hash(file, path) if path.exists() else None


def checked_hashes(source: BaseModel, name: str, root: Path) -> list[str | None]:
    """Return the hashes of the local files of the dataset `name`, if none differs from its pin.

    A missing file has None. It is for `ingest` to report.
    """
    local = [file for file in files_in(source) if not file.url]
    hashes = [current_hash(file, root) for file in local]
    changes = [
        f"{file.path} has the wrong hash: params.yaml expects SHA-256 {file.sha256}, found {found}."
        for file, found in zip(local, hashes, strict=True)
        if file.sha256 and found and found != file.sha256
    ]
    if not changes:
        return hashes
    if isinstance(source, SeriesSource):
        remedy = f"check the new data and accept them with\n  causalmint add {name} --replace"
    else:
        remedy = f"accept the change by putting the new hash under datasets.{name}.source."
    lines = [f"The source of {name} has changed.", *changes, f"Restore it, or {remedy}"]
    raise CausalmintError("\n".join(lines))


def anonymous(block: Block) -> Block:
    """Return a block of parameters with nothing in it that names a private file.

    The result is still a valid block. It builds the same data once the files are put where it says,
    unless it needs a sheet, an array or a layout that the reader does not find by itself.
    """
    if isinstance(block, DatasetParams):  # as in the record of ingest, which has the source alone
        return block.model_copy(update={"source": anonymous(block.source)})
    changes = {key: _without_names(value, key) for key, value in dict(block).items()}
    if isinstance(block, SeriesSource) and any(file.is_private for file in block.files):
        # Each of these can name or describe one person's file.
        changes |= {"sheet": None, "array": None, "layouts": None}
    return block.model_copy(update=changes)


def stand_in(files: list[File], key: str) -> File:
    """Return the one entry that is published for the private `files` under `key`."""
    name = f"{key}{WITHHELD}"
    if len(files) > 1:
        return File(path=name, sha256=_combined_hash(files))
    (file,) = files
    # Only a pattern that selects by format is known to hold no part of a name.
    glob = file.glob if file.glob == f"*{_format(file.glob or '')}" else None
    return File(path=name + _format(file.name), sha256=file.sha256, glob=glob)


def _without_names(value: Any, key: str) -> Any:
    if isinstance(value, File) and value.is_private:
        return stand_in([value], key)
    if isinstance(value, BaseModel):
        parts = {name: _without_names(part, key) for name, part in dict(value).items()}
        return value.model_copy(update=parts)
    if not isinstance(value, list):
        return value
    private = [file for file in files_in(value) if file.is_private]
    public = [_without_names(part, key) for part in value if part not in private]
    if private:
        public.insert(value.index(private[0]), stand_in(private, key))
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


def _format(name: str) -> str:
    """Return the end of a name that says how the file is read, such as .csv.gz."""
    kind = kind_of(Path(name))
    compression = COMPRESSED.search(name.lower())
    return (kind if kind in TABLES else "") + (compression[0] if compression else "")
