"""SHA-256 of files and folders, and which files of a folder count."""

import hashlib
import json
import re
from pathlib import Path

# What file managers, archivers and editors leave in a folder that someone has only looked at.
# .dvcignore and .gitignore list the same names.
CLUTTER_FILES = (
    r"\.DS_Store|\._.*|\.localized|Icon\r|\.directory|(eh)?thumbs\.db(:encryptable)?|desktop\.ini"
    r"|.*:Zone\.Identifier"
)
CLUTTER_FOLDERS = (
    r"__MACOSX|\.Spotlight-V100|\.fseventsd|\.Trashes|\.TemporaryItems|\.Trash-[0-9]+"
    r"|\$RECYCLE\.BIN|System Volume Information|@eaDir|\.ipynb_checkpoints"
)
# Zarr and `datasets` find their data by these names, whatever the folder is called.
READ_AS_DATA = r"zarr\.json|.*\.parquet"


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def is_clutter(name: str) -> bool:
    """Say whether the file at this relative POSIX path is one such as .DS_Store or Thumbs.db."""
    *folders, file = name.split("/")
    if re.fullmatch(CLUTTER_FILES, file, re.IGNORECASE):
        return True
    if re.fullmatch(READ_AS_DATA, file, re.IGNORECASE):
        return False
    return any(re.fullmatch(CLUTTER_FOLDERS, folder, re.IGNORECASE) for folder in folders)


def files_under(folder: Path) -> dict[str, Path]:
    """Return the files of `all_files_under` that are not clutter.

    A link to a folder always counts, since Zarr would follow it under any name.
    """
    found = all_files_under(folder)
    return {name: path for name, path in found.items() if path.is_dir() or not is_clutter(name)}


def all_files_under(folder: Path) -> dict[str, Path]:
    """Every file or link at any depth, by its relative POSIX path, in the order of those paths."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return dict(sorted((path.relative_to(folder).as_posix(), path) for path in paths))


def hash_path(path: Path, without: str | None = None) -> str:
    """A file's hash, or for a folder the hash of its files' relative paths and hashes."""
    if not path.is_dir():
        return hash_file(path)
    files = {n: file for n, file in files_under(path).items() if n.partition("/")[0] != without}
    return hash_json({name: hash_file(file) for name, file in files.items()})
