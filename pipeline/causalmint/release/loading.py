"""`causalmint.load`.

A release as a reader names it: a folder, or `owner/name@version` on the Hub.
"""

import re
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io.stores import open_store
from causalmint.release.hub.client import (
    Unavailable,
    fetch,
    fetch_manifest,
    look_up,
    remember,
    resolve,
)
from causalmint.release.manifest import file_faults, listed_under, read_manifest
from causalmint.schema.base import VERSION_PATTERN
from causalmint.schema.layout import STORE
from causalmint.schema.params import REPO_PATTERN, SPLITS
from causalmint.schema.release import HubCommit, Manifest
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.registry import task_type_of


@dataclass(frozen=True)
class Release:
    label: str
    folder: Path
    manifest: Manifest
    hub: HubCommit | None = None
    offline: bool = False

    def checked(self, part: str) -> Path:
        """A file or folder of the release, fetched if need be, and equal to the manifest's."""
        if self.hub:
            self._fetch(self.hub, listed_under(self.manifest, part))
        faults = file_faults(self.folder, self.manifest, part)
        if self.hub and faults:  # it may be the cache that is damaged
            self._fetch(self.hub, list(faults), again=True)
            faults = file_faults(self.folder, self.manifest, part)
        for name, problem in faults.items():
            advice = "Tell its maintainer." if self.hub else "Fetch or build the release again."
            raise CausalmintError(f"{self.label}: {name} {problem}.\n{advice}")
        return self.folder / part

    def store(self, name: str) -> xr.Dataset:
        if name not in (names := self.manifest.datasets):
            raise CausalmintError(
                f'{self.label} has no dataset "{name}". It has {", ".join(names)}.'
            )
        return open_store(self.checked(f"{name}/{STORE}"), StoreAttributes)

    def _fetch(self, at: HubCommit, names: list[str], again: bool = False) -> None:
        """Without an answer from the Hub, the client would retry each file for minutes."""
        if self.offline and (
            lacking := [n for n in names if again or not (self.folder / n).exists()]
        ):
            try:
                look_up(at.repo, at.version, attempts=2)
            except Unavailable as error:
                raise Unavailable(
                    f"{self.label}: {lacking[0]} is not in the cache. {error}"
                ) from None
        fetch(at, names, again=again)


def open_release(reference: str | PathLike[str]) -> Release:
    label = fspath(reference)
    if not (address := hub_address(label)):
        return Release(label, Path(label), read_manifest(Path(label)))
    at, offline = resolve(*address)
    # The manifest vouches for the cache, so it is never taken from there without need.
    folder = fetch_manifest(at, again=not offline)
    manifest = read_manifest(folder)
    if fault := version_fault(at, manifest):
        raise CausalmintError(fault)
    remember(at)
    return Release(label, folder, manifest, at, offline)


def hub_address(reference: str) -> tuple[str, str] | None:
    """The repository and version, or None for a folder."""
    if Path(reference).is_dir():
        return None
    if found := re.fullmatch(f"({REPO_PATTERN})@v?({VERSION_PATTERN})", reference):
        return found[1], found[2]
    raise CausalmintError(
        f"{reference} is not a release: there is no such folder.\n"
        "A release on the Hub is named with its version, as in owner/name@1.0.0."
    )


def version_fault(at: HubCommit, manifest: Manifest) -> str | None:
    if manifest.version == at.version:
        return None
    return (
        f"The tag v{at.version} of {at.repo} has been moved: it points to commit {at.commit}, "
        f"which holds version {manifest.version}."
    )


def select_split(data: xr.Dataset, split: str) -> xr.Dataset:
    """Return the part of a dataset that is in one split."""
    return task_type_of(data).select_split(data, split)


LARGEST_IN_MEMORY = 2**31


def load(release: str | PathLike[str], name: str, split: str | None = None) -> xr.Dataset:
    """Read one dataset of a release into memory, after checking its files' hashes.

    An array of over 2 GB stays on disk, and the part of it that is asked for is read.

    Args:
        release: A folder, or `owner/name@version` on the Hugging Face Hub. From the Hub only this
            dataset's store is fetched, and once it is cached no connection is needed.
        name: The dataset.
        split: `train`, `validation` or `test`; by default all three.

    Raises:
        CausalmintError: If there is no such release, dataset or split, if a file of the dataset's
            store differs from the manifest, or if the version's tag has been moved.
    """
    if split is not None and split not in SPLITS:
        raise CausalmintError(f'There is no split "{split}". Choose from {", ".join(SPLITS)}.')
    data = open_release(release).store(name)
    data = data if split is None else select_split(data, split)
    for array in data.variables.values():
        if array.nbytes <= LARGEST_IN_MEMORY:
            array.load()
    return data
