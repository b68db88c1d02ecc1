"""`causalmint.load`."""

from os import PathLike
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.metadata.params import SPLITS
from causalmint.metadata.stores import StoreAttributes
from causalmint.publishing.manifest import check_folder, read_manifest
from causalmint.publishing.splits import select_split
from causalmint.store.arrays import open_store


def load(release: str | PathLike[str], name: str, split: str | None = None) -> xr.Dataset:
    """Read one dataset of a release into memory, after checking its files' hashes.

    Args:
        release: The release's folder.
        name: The dataset.
        split: `train`, `validation` or `test`; by default all three.

    Raises:
        CausalmintError: If there is no such release, dataset or split, or if a file of the
            dataset's store differs from the manifest.
    """
    folder = Path(release)
    manifest = read_manifest(folder)
    if name not in manifest.datasets:
        raise CausalmintError(
            f'{folder} has no dataset "{name}". It has {", ".join(manifest.datasets)}.'
        )
    if split is not None and split not in SPLITS:
        raise CausalmintError(f'There is no split "{split}". Choose from {", ".join(SPLITS)}.')
    store = f"{name}/store.zarr"
    check_folder(folder, manifest, store)
    data = open_store(folder / store, StoreAttributes)
    return (data if split is None else select_split(data, split)).load()
