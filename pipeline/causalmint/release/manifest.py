"""A release's manifest.json gives the size and the SHA-256 of each of its files."""

import re
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json, write_json
from causalmint.io.hashing import files_under, hash_file
from causalmint.io.stores import digests
from causalmint.schema.layout import MANIFEST
from causalmint.schema.release import DatasetEntry, FileEntry, Manifest, PublishedConditions
from causalmint.schema.stores import StoreAttributes

UNLISTED = re.compile(
    r"(manifest\.json|provenance\.json|\.gitattributes)\Z|\.git/|\.cache/huggingface/"
)
"""What the manifest cannot list, and what the Hub, git and the Hub's download command add."""


def dataset_entry(store: xr.Dataset) -> DatasetEntry:
    """Return what a manifest says of a store, all of which is read for that."""
    attributes = StoreAttributes.model_validate(store.attrs)
    conditions = None
    sampling = attributes.sampling
    if sampling and sampling.conditions:
        conditions = PublishedConditions(seed=sampling.seed, settings=sampling.conditions)
    digest, arrays = digests(store)
    return DatasetEntry(
        kind=attributes.kind, content_digest=digest, conditions=conditions, arrays=arrays
    )


def write_manifest(release: Path, version: str, datasets: dict[str, DatasetEntry]) -> None:
    """Write the manifest of all the files that are now in this folder."""
    files = {name: _entry(path) for name, path in files_under(release).items()}
    write_json(release / MANIFEST, Manifest(version=version, datasets=datasets, files=files))


def read_manifest(release: Path) -> Manifest:
    """Read the manifest of the release in this folder."""
    if not (release / MANIFEST).is_file():
        raise CausalmintError(
            f"{release} is not a release: it has no {MANIFEST}.\n"
            "Check the path, or build release/candidate with `dvc repro`."
        )
    return read_json(Manifest, release / MANIFEST)


def listed_under(manifest: Manifest, part: str) -> list[str]:
    """Return the listed files of `part`, which is a file, a folder, or "" for the whole release."""
    if not part:
        return list(manifest.files)
    return [name for name in manifest.files if name == part or name.startswith(f"{part}/")]


def file_faults(release: Path, manifest: Manifest, part: str = "") -> dict[str, str]:
    """Say, by its name, what is wrong with each file of `part` that differs from the manifest."""
    faults = {}
    for path in files_under(release / part).values():
        name = path.relative_to(release).as_posix()
        if name not in manifest.files and not UNLISTED.match(name):
            faults[name] = "is not in the manifest"
    for name in listed_under(manifest, part):
        if not (release / name).is_file():
            faults[name] = "is missing"
            continue
        found = _entry(release / name)
        listed = manifest.files[name]
        if found != listed:
            faults[name] = (
                f"has changed: it is {found.size:,} bytes with SHA-256 {found.sha256}, "
                f"and the manifest has {listed.size:,} with {listed.sha256}"
            )
    return dict(sorted(faults.items()))


def is_as_listed(release: Path, manifest: Manifest, name: str) -> bool:
    """Say whether the manifest lists this file, and it is there, unchanged and no symbolic link."""
    path = release / name
    return path.is_file() and not path.is_symlink() and _entry(path) == manifest.files.get(name)


def _entry(path: Path) -> FileEntry:
    return FileEntry(size=path.stat().st_size, sha256=hash_file(path))
