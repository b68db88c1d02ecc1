"""Outputs are built aside, and moved in only when they are whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from causalmint.errors import CausalmintError


@contextmanager
def scratch(root: Path, job: str) -> Iterator[Path]:
    """An empty folder on the workspace's disk, outside every output. A killed run's is reused."""
    folder = root / ".scratch" / job
    folder.parent.mkdir(exist_ok=True)
    try:
        lock = FileLock(folder.with_name(f"{job}.lock")).acquire(blocking=False)
    except Timeout:
        raise CausalmintError(f"Another causalmint is working in {folder}. Wait for it.") from None
    with lock:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def move_in(built: Path, destination: Path) -> None:
    """Replace `destination` by renames alone, so that it is never seen in part."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.is_dir():
        destination.rename(built.with_name(f"{built.name}.replaced"))
    built.replace(destination)
