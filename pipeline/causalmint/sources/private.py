"""What a release says of source files that have no public address.

A file's name can be a patient's, and a hash for each person's file lets anyone who holds that file
prove that the person took part. So the private files under one key of a source are published as
one entry, with a made-up name and one hash.
"""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from causalmint.hashing import hash_json
from causalmint.metadata.params import DatasetParams
from causalmint.metadata.release import WITHHELD
from causalmint.metadata.sources import File, SeriesSource, files_in
from causalmint.sources.files import COMPRESSED, TABLES, kind_of, natural_order

Block = TypeVar("Block", bound=BaseModel)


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
