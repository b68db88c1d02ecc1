"""A workspace: its parameters, and where each stage's files lie.

Outputs are built aside, and moved in only when they are whole.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from causalmint.errors import CausalmintError
from causalmint.generators.interface import (
    Generator,
    generator_of,
    parse_params,
)
from causalmint.io.documents import parse, read_yaml
from causalmint.schema.base import Document, Sha256, nearest
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import DatasetParams, Params, Runtime
from causalmint.schema.release import Image


@contextmanager
def locked(root: Path, job: str) -> Iterator[None]:
    """The system frees the lock however its process ends."""
    (folder := root / ".scratch").mkdir(exist_ok=True)
    try:
        lock = FileLock(folder / f"{job}.lock").acquire(blocking=False)
    except Timeout:
        raise CausalmintError(
            f"Another causalmint is working on {job.strip('.')} in this workspace. Wait for it."
        ) from None
    with lock:
        yield


@contextmanager
def scratch(root: Path, job: str) -> Iterator[Path]:
    """An empty folder on the workspace's disk, outside every output. A killed run's is reused."""
    folder = root / ".scratch" / job
    with locked(root, job):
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


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    """Each under its name. Unlike `shutil.copytree`, it stops at an error, and keeps its cause."""
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


# Each overrides the key of `runtime` that it is named after.
OVERRIDES = {f"CAUSALMINT_{key.upper()}": key for key in Runtime.model_fields}


class Handoff(Document):
    """What the host tells a stage that runs in a container."""

    image: Image
    device: str
    code_digest: Sha256
    sources: dict[str, str]
    """By SHA-256 of a file's entry in params.yaml, its checked copy inside the workspace."""


@dataclass(frozen=True)
class Workspace:
    root: Path
    handoff: Handoff | None = None

    @cached_property
    def params(self) -> Params[DatasetParams]:
        path = self.root / "params.yaml"
        if not path.is_file():
            raise CausalmintError(f"{path} is missing. Run this in the folder that holds dvc.yaml.")
        return parse_params(read_yaml(path), path)

    @property
    def runtime(self) -> Runtime:
        if self.handoff:
            return parse(Runtime, {"device": self.handoff.device}, "the host")
        overrides = {key: os.environ[name] for name, key in OVERRIDES.items() if os.getenv(name)}
        origin = ", ".join(name for name in OVERRIDES if os.getenv(name))
        return parse(Runtime, dict(self.params.runtime) | overrides, origin)

    @property
    def image(self) -> Image | None:
        return self.handoff.image if self.handoff else None

    @property
    def candidate(self) -> Path:
        return self.root / "release" / "candidate"

    def dataset(self, name: str) -> DatasetParams:
        if name not in (catalogue := self.params.datasets):
            raise CausalmintError(
                f'params.yaml has no dataset "{name}". '
                f'Did you mean "{nearest(name, list(catalogue))}"?'
            )
        return catalogue[name]

    def kind(self, name: str) -> str:
        return self.dataset(name).kind

    def generator(self, name: str) -> Generator:
        return generator_of(self.kind(name))

    def datacard(self, name: str) -> Datacard:
        path = self.root / "datacards" / f"{name}.yaml"
        if not path.is_file():
            raise CausalmintError(
                f"{path} is missing.\nEvery dataset needs a datacard: copy another, and edit it."
            )
        return parse(Datacard, read_yaml(path), path)

    def data(self, name: str) -> Path:
        return self.root / "data" / name
