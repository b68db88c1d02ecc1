"""`causalmint.load` reads a dataset from a release: a folder, or `owner/name@version` on the Hub.

This module, and all that it imports, must work in the light install.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io.stores import open_store
from causalmint.release.hub import client
from causalmint.release.manifest import file_faults, listed_under, read_manifest
from causalmint.schema.base import VERSION_PATTERN
from causalmint.schema.conditions import Observation
from causalmint.schema.layout import STORE
from causalmint.schema.params import REPO_PATTERN, SPLITS
from causalmint.schema.release import HubCommit, Manifest
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.graph.conditions import as_published, find_published
from causalmint.tasks.registry import task_type_of

LARGEST_IN_MEMORY = 2**31  # bytes
HUB_ADDRESS = re.compile(f"(?P<repo>{REPO_PATTERN})@v?(?P<version>{VERSION_PATTERN})")


def load(
    release: str | PathLike[str],
    name: str,
    split: str | None = None,
    *,
    condition: str | None = None,
    level: float | None = None,
) -> xr.Dataset:
    """Read one dataset of a release into memory, after checking its files' hashes.

    An array of over 2 GB stays on disk, and the part of it that is asked for is read.

    Args:
        release: A folder, or `owner/name@version` on the Hugging Face Hub. From the Hub only this
            dataset's store is fetched, and once it is cached no connection is needed.
        name: The dataset.
        split: `train`, `validation` or `test`; by default all three.
        condition: A condition that the dataset is published under, such as `noise` or `mixed`. The
            result has the values and the truth of those Parquet rows. By default it is clean.
        level: The condition's level. It is needed only if several are published.

    Raises:
        CausalmintError: If there is no such release, dataset, split or condition, if a file of the
            dataset's store differs from the manifest, or if the version's tag has been moved.
    """
    if split is not None and split not in SPLITS:
        raise CausalmintError(f'There is no split "{split}". Choose from {", ".join(SPLITS)}.')
    data = open_release(release).store(name)
    data = _published_part(data, split, find_published(data, condition, level))
    for array in data.variables.values():
        if array.nbytes <= LARGEST_IN_MEMORY:
            array.load()
    return data


def _published_part(data: xr.Dataset, split: str | None, observation: Observation) -> xr.Dataset:
    """Return one split or all under a condition, which depends on all samples of a task."""
    if split is None:
        return as_published(data, observation)
    select_split = task_type_of(data).select_split
    part = select_split(data, split)
    if data["split"].dims == ("task",) and part.sizes["task"]:
        return as_published(part, observation)
    return select_split(as_published(data, observation), split)


@dataclass(frozen=True)
class Release:
    """An opened release fetches its files, and checks them, when they are asked for."""

    label: str
    """What the user called it."""
    folder: Path
    manifest: Manifest
    hub: HubCommit | None = None
    offline: bool = False
    """Whether the Hub was out of reach when the release was opened."""

    def store(self, name: str) -> xr.Dataset:
        """Open one dataset's store, whose arrays stay on disk."""
        if name not in self.manifest.datasets:
            names = ", ".join(self.manifest.datasets)
            raise CausalmintError(f'{self.label} has no dataset "{name}". It has {names}.')
        return open_store(self.checked(f"{name}/{STORE}"), StoreAttributes)

    def stores(self) -> dict[str, xr.Dataset]:
        """Open every dataset's store, by name."""
        return {name: self.store(name) for name in self.manifest.datasets}

    def checked(self, part: str) -> Path:
        """Return a file or folder of the release, once it is here and matches the manifest."""
        if self.hub:
            self._fetch(self.hub, listed_under(self.manifest, part))
        faults = file_faults(self.folder, self.manifest, part)
        if self.hub and faults:  # It may be the cache that is damaged.
            self._fetch(self.hub, list(faults), again=True)
            faults = file_faults(self.folder, self.manifest, part)
        if faults:
            name = min(faults)
            advice = "Tell its maintainer." if self.hub else "Fetch or build the release again."
            raise CausalmintError(f"{self.label}: {name} {faults[name]}.\n{advice}")
        return self.folder / part

    def _fetch(self, at: HubCommit, names: list[str], again: bool = False) -> None:
        """Fetch files. If the Hub is still out of reach, fail before the client retries each."""
        needed = [name for name in names if again or not (self.folder / name).exists()]
        if self.offline and needed:
            try:
                client.look_up(at.repo, at.version, client.READER_WAITS)
            except client.Unavailable as error:
                message = f"{self.label}: {min(needed)} is not in the cache. {error}"
                raise client.Unavailable(message) from None
        client.fetch(at, needed, again=again)


def open_release(reference: str | PathLike[str]) -> Release:
    """Open a folder, or `owner/name@version` on the Hub. Only the manifest is read."""
    label = fspath(reference)
    address = hub_address(label)
    if address is None:
        return Release(label, Path(label), read_manifest(Path(label)))
    at, offline = client.resolve(*address)
    if not offline:
        # The cache is checked against the manifest, so a cached manifest is the last resort.
        with suppress(client.Unavailable):
            client.fetch_manifest(at, again=True)
    folder = client.fetch_manifest(at)
    manifest = read_manifest(folder)
    fault = version_fault(at, manifest)
    if fault:
        raise CausalmintError(fault)
    client.remember(at)
    return Release(label, folder, manifest, at, offline)


def hub_address(reference: str) -> tuple[str, str] | None:
    """Return the repository and the version that a reference names, or None for a folder."""
    if Path(reference).is_dir():
        return None
    found = HUB_ADDRESS.fullmatch(reference)
    if found is None:
        raise CausalmintError(
            f"{reference} is not a release: there is no such folder.\n"
            "A release on the Hub is named with its version, as in owner/name@1.0.0."
        )
    return found["repo"], found["version"]


def version_fault(at: HubCommit, manifest: Manifest) -> str | None:
    """Describe the fault if a tag holds another version than it names."""
    if manifest.version == at.version:
        return None
    return (
        f"The tag v{at.version} of {at.repo} has been moved: it points to commit {at.commit}, "
        f"which holds version {manifest.version}."
    )
