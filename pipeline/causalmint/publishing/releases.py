"""A release as a reader names it: a folder, or `owner/name@version` on the Hub."""

import re
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.metadata.base import VERSION_PATTERN
from causalmint.metadata.layout import STORE
from causalmint.metadata.params import REPO_PATTERN
from causalmint.metadata.release import HubCommit, Manifest
from causalmint.metadata.stores import StoreAttributes
from causalmint.publishing.hub import download
from causalmint.publishing.manifest import file_faults, listed_under, read_manifest
from causalmint.store.arrays import open_store


@dataclass(frozen=True)
class Release:
    label: str
    folder: Path
    manifest: Manifest
    hub: HubCommit | None = None

    def checked(self, part: str) -> Path:
        """A file or folder of the release, fetched if need be, and equal to the manifest's."""
        if self.hub:
            download.fetch(self.hub, listed_under(self.manifest, part))
        faults = file_faults(self.folder, self.manifest, part)
        if self.hub and faults:  # it may be the cache that is damaged
            download.fetch(self.hub, list(faults), again=True)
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


def open_release(reference: str | PathLike[str]) -> Release:
    label = fspath(reference)
    if not (address := hub_address(label)):
        return Release(label, Path(label), read_manifest(Path(label)))
    at = download.resolve(*address)
    folder = download.fetch_manifest(at)
    manifest = read_manifest(folder)
    if fault := version_fault(at, manifest):
        raise CausalmintError(fault)
    download.remember(at)
    return Release(label, folder, manifest, at)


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
