"""A workspace is a folder with a params.yaml, in which datasets are built.

`Workspace` reads its parameters and datacards, and says where each stage's files lie. Outputs are
built in a scratch folder under a lock, and are moved into place only when they are whole.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Generator, generator_of, parse_params
from causalmint.io.documents import parse, read_yaml
from causalmint.pipeline import catalogue
from causalmint.schema.base import VERSION_PATTERN, Document, Sha256, nearest, version_key
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import DatasetParams, Params, Runtime
from causalmint.schema.release import Image, Seal

RUNTIME_VARIABLES = {f"CAUSALMINT_{key.upper()}": key for key in Runtime.model_fields}
"""Each of these environment variables overrides the key of `runtime` that it is named after."""


class Handoff(Document):
    """This is what the host tells a stage that runs in a container."""

    image: Image
    device: str
    code_digest: Sha256
    """The digest of the stage's code and of the catalogue, as the host has them."""
    sources: dict[str, str]
    """The checked copy of each source file in the workspace, by the SHA-256 of its parameters."""


@dataclass(frozen=True)
class Workspace:
    """A workspace knows its own datasets, and those of the catalogue that it does not redefine."""

    root: Path
    handoff: Handoff | None = None
    """It is given only to a stage that runs in a container."""

    @property
    def params_path(self) -> Path:
        """The path of params.yaml."""
        return self.root / "params.yaml"

    @cached_property
    def params(self) -> Params[DatasetParams]:
        """The validated parameters, with a full entry for each dataset that params.yaml names."""
        resolved = catalogue.resolve_params(self._written_params, self.params_path)
        return parse_params(resolved, self.params_path)

    @property
    def written_entries(self) -> dict[str, Any]:
        """The entries under `datasets` in params.yaml, as they are written there."""
        validated = self.params.datasets
        written = self._written_params.get("datasets") or {}
        return {name: written[name] for name in validated if name in written}

    @property
    def own_entries(self) -> dict[str, Any]:
        """The written entries, without those that only refer to the catalogue's of their name."""
        written = self.written_entries
        return {name: each for name, each in written.items() if each != catalogue.reference(name)}

    @property
    def runtime(self) -> Runtime:
        """Where to run, according to the host, or else to the environment and params.yaml."""
        if self.handoff:
            return parse(Runtime, {"device": self.handoff.device}, "the host")
        variables = [name for name in RUNTIME_VARIABLES if os.getenv(name)]
        overrides = {RUNTIME_VARIABLES[name]: os.environ[name] for name in variables}
        return parse(Runtime, dict(self.params.runtime) | overrides, ", ".join(variables))

    @property
    def image(self) -> Image | None:
        """The container image that this process runs in, if there is one."""
        return self.handoff.image if self.handoff else None

    @property
    def candidate(self) -> Path:
        """The folder in which the stage `package` puts the next release."""
        return self.root / "release" / "candidate"

    def earlier_seals(self) -> dict[str, Seal]:
        """Return the seal of each version before `release.version` whose pointer is here."""
        present = version_key(self.params.release.version)
        seals = {}
        for path in sorted(self.root.glob("release/*.dvc")):
            if not re.fullmatch(VERSION_PATTERN, path.stem) or version_key(path.stem) >= present:
                continue
            pointer = read_yaml(path)
            # A release that stopped in `dvc add` has left a pointer without a seal.
            if isinstance(pointer, dict) and pointer.get("meta"):
                seals[path.stem] = parse(Seal, pointer["meta"], path, ("meta",))
        return seals

    def data(self, name: str) -> Path:
        """Return the folder that holds the outputs of a dataset's stages."""
        return self.root / "data" / name

    def dataset(self, name: str) -> DatasetParams:
        """Return the parameters of a dataset, from params.yaml or else from the catalogue."""
        if name in self.params.datasets:
            return self.params.datasets[name]
        if name in catalogue.names():
            return catalogue.dataset(name)
        known = [*self.params.datasets, *catalogue.names()]
        raise CausalmintError(
            f'params.yaml has no dataset "{name}", and nor has the catalogue. '
            f'Did you mean "{nearest(name, known)}"?'
        )

    def kind(self, name: str) -> str:
        """Return the kind of a dataset, which names its generator."""
        return self.dataset(name).kind

    def generator(self, name: str) -> Generator:
        """Return the generator of a dataset."""
        return generator_of(self.kind(name))

    def catalogue_name(self, name: str) -> str | None:
        """Return the catalogue's dataset that this one names under `from`, or is named after."""
        base: str = self.own_entries.get(name, {}).get("from", name)
        return base if base in catalogue.names() else None

    def own_datacard_path(self, name: str) -> Path:
        """Return where the workspace keeps its own datacard of a dataset, if it has one."""
        return self.root / "datacards" / f"{name}.yaml"

    def datacard(self, name: str) -> Datacard:
        """Return the workspace's own datacard of a dataset, or else the catalogue's."""
        path = self.own_datacard_path(name)
        if not path.is_file():
            base = self.catalogue_name(name)
            if base is None:
                raise CausalmintError(
                    f"{path} is missing.\nEvery dataset needs a datacard. To start from one of "
                    f"the catalogue, run `causalmint copy weather {name} --datacard` and edit it."
                )
            if not catalogue.describes(base, self.dataset(name)):
                raise CausalmintError(
                    f"{path} is missing, and {name} has another source than the catalogue's "
                    f"{base}.\nRun `causalmint copy {name} --datacard`, and correct the copy."
                )
            path = catalogue.datacard_path(base)
        return parse(Datacard, read_yaml(path), path)

    def cleared_datacard(self, name: str) -> Datacard:
        """Return a dataset's datacard, unless its kind must not be built from such a source."""
        card = self.datacard(name)
        objection = self.dataset(name).objection_to(name, card)
        if objection:
            raise CausalmintError(objection)
        return card

    @cached_property
    def _written_params(self) -> Any:
        if not self.params_path.is_file():
            raise CausalmintError(
                f"{self.params_path} is missing. Run this in the folder that holds dvc.yaml."
            )
        return read_yaml(self.params_path)


@contextmanager
def locked(root: Path, job: str) -> Iterator[None]:
    """Keep other processes from working on `job`. The system frees the lock however this ends."""
    folder = root / ".scratch"
    folder.mkdir(exist_ok=True)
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
    """Lock `job`, and give it an empty folder on the workspace's disk, outside every output.

    Whatever a killed run left in that folder is removed first.
    """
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
    """Copy each file into `folder`, under the relative path that is its key.

    Unlike `shutil.copytree`, this stops at the first error, and keeps its cause.
    """
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
