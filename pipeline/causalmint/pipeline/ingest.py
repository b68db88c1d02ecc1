"""The stage `ingest` reads a dataset's source files into data/NAME/source.zarr."""

from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from causalmint.io.hashing import hash_json
from causalmint.io.stores import write_store
from causalmint.pipeline.records import running
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.schema.layout import SOURCE
from causalmint.schema.release import SourceFile
from causalmint.schema.sources import File, files_in
from causalmint.schema.stores import SourceAttributes
from causalmint.tables.files import (
    anonymous,
    anonymous_entry,
    checked_hashes,
    current_hash,
    locate,
    source_hash,
    with_hashes,
)
from causalmint.tables.questions import AmbiguousInput, merge_options, spell_options


def run(workspace: Workspace, name: str) -> None:
    """Read the source of a dataset. One that has changed leaves the earlier output in place."""
    if not workspace.handoff:
        checked_hashes(workspace.dataset(name).source, name, workspace.root)
    with running(workspace, "ingest", name) as work:
        real, work.sources = read_source(workspace, name)
        write_store(work.outputs / SOURCE, real, SourceAttributes(**real.attrs))
    sizes = real.get("x", real).sizes
    axes = ", ".join(f"{axis}: {size}" for axis, size in sizes.items())
    say(f"{name}: read x({axes})" if axes else f"{name} has no source to read")


def read_source(workspace: Workspace, name: str) -> tuple[xr.Dataset, list[SourceFile]]:
    """Return the real data, and what a release may say of the files that they came from."""
    source = workspace.dataset(name).source
    hashes: dict[File, str] = {}

    def locate_and_record(file: File) -> Path:
        if workspace.handoff:
            path = workspace.root / workspace.handoff.sources[hash_json(file.model_dump())]
        else:
            path = locate(file, workspace.root)
        hashes[file] = source_hash(file, path)
        return path

    try:
        real = workspace.generator(name).ingest(source, locate_and_record)
    except AmbiguousInput as ambiguous:
        options = merge_options(*(question.likeliest for question in ambiguous.questions))
        command = f"causalmint add {name} --replace {spell_options(options)}"
        raise AmbiguousInput(*ambiguous.questions, command=command) from None
    released = files_in(anonymous(with_hashes(source, hashes.get)))
    return real, [
        SourceFile(name=file.name, sha256=file.sha256, url=file.url)
        for file in released
        if file.sha256
    ]


def changed_sources(workspace: Workspace, name: str, recorded: list[SourceFile]) -> Iterator[str]:
    """Say which local files of a dataset are no longer those that `ingest` recorded.

    A record has a hash for each bundled file, and one for all private files under a key.
    """

    def hash_of(file: File) -> str | None:
        if file.url:
            return None
        return current_hash(file, workspace.root) or file.sha256

    recorded_hashes = {source.sha256 for source in recorded}
    source = with_hashes(workspace.dataset(name).source, hash_of)
    for key, value in dict(source).items():
        private = [file for file in files_in(value) if file.is_private]
        bundled = [[file] for file in files_in(value) if file.bundled]
        for files in filter(None, [private, *bundled]):
            found = anonymous_entry(files, key).sha256
            if found and found not in recorded_hashes:
                which = files[0].name if len(files) == 1 else f"under {key}"
                yield f"the source {which} of {name} has changed"
