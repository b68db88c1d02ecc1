"""Files, folders and JSON are hashed with SHA-256. A folder's clutter does not count."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# File managers, archivers and editors leave these in a folder that someone has only looked at.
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
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """Return the SHA-256 of a value as JSON, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_path(path: Path, without: str | None = None) -> str:
    """Return the hash of a file or, for a folder, that of its files' relative paths and hashes.

    `without` names a file or folder directly in that folder, which is left out.
    """
    if not path.is_dir():
        return hash_file(path)
    files = {}
    for name, file in files_under(path).items():
        top, _, _ = name.partition("/")
        if top != without:
            files[name] = file
    with ThreadPoolExecutor() as threads:
        return hash_json(dict(zip(files, threads.map(hash_file, files.values()), strict=True)))


def files_under(folder: Path) -> dict[str, Path]:
    """Return the files and links at any depth, by relative POSIX path and in that order.

    Clutter is left out. A link to a folder always counts, as Zarr would follow it under any name.
    """
    files = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        counts = path.is_symlink() if path.is_dir() else not is_clutter(name)
        if counts:
            files[name] = path
    return dict(sorted(files.items()))


def is_clutter(name: str) -> bool:
    """Say whether the file at this relative POSIX path is one such as .DS_Store or Thumbs.db."""
    *folders, file = name.split("/")
    if re.fullmatch(CLUTTER_FILES, file, re.IGNORECASE):
        return True
    if re.fullmatch(READ_AS_DATA, file, re.IGNORECASE):
        return False
    return any(re.fullmatch(CLUTTER_FOLDERS, folder, re.IGNORECASE) for folder in folders)
