"""manifest.json: writing it, and checking files against it."""

from pathlib import Path

from causalmint.errors import CausalmintError
from causalmint.hashing import files_under, hash_file
from causalmint.metadata.documents import read_json, write_json
from causalmint.metadata.release import DatasetEntry, FileEntry, Manifest

MANIFEST = "manifest.json"


def write_manifest(release: Path, version: str, datasets: dict[str, DatasetEntry]) -> None:
    files = {name: _entry(path) for name, path in files_under(release).items()}
    write_json(release / MANIFEST, Manifest(version=version, datasets=datasets, files=files))


def read_manifest(release: Path) -> Manifest:
    if not (release / MANIFEST).is_file():
        raise CausalmintError(
            f"{release} is not a release: it has no {MANIFEST}.\n"
            "Check the path, or build release/candidate with `dvc repro`."
        )
    return read_json(Manifest, release / MANIFEST)


def check_folder(release: Path, manifest: Manifest, folder: str) -> None:
    """Raise unless `folder` of the release holds exactly the files that the manifest lists."""
    listed = {name for name in manifest.files if name.startswith(f"{folder}/")}
    present = {f"{folder}/{name}" for name in files_under(release / folder)}
    for name in sorted(listed | present):
        if name not in present:
            problem = "is missing"
        elif name not in listed:
            problem = "is not in the manifest"
        elif (found := _entry(release / name)) != manifest.files[name]:
            expected = manifest.files[name].sha256
            problem = f"has changed: its SHA-256 is {found.sha256}, the manifest's {expected}"
        else:
            continue
        raise CausalmintError(f"{release / name} {problem}.\nFetch or build the release again.")


def _entry(path: Path) -> FileEntry:
    return FileEntry(size=path.stat().st_size, sha256=hash_file(path))
