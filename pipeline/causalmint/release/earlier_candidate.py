"""A new candidate takes a dataset's store and Parquet files from the last one, if they are alike.

They are linked, so they take neither time nor room, and DVC need not hash them again.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json
from causalmint.release.manifest import is_as_listed, listed_under, read_manifest
from causalmint.schema.layout import STORE
from causalmint.schema.release import DatasetEntry, Manifest, StageRecord


@dataclass(frozen=True)
class EarlierCandidate:
    """This is a candidate that the present code and libraries made."""

    folder: Path
    manifest: Manifest

    @classmethod
    def read_if_usable(cls, folder: Path, record: StageRecord) -> Self | None:
        """Return the candidate in `folder`, if it was packaged in the environment of `record`."""
        try:
            manifest = read_manifest(folder)
            earlier = read_json(StageRecord, folder / "recipe" / "stages" / "package.json")
        except (CausalmintError, OSError):  # There is none, or it is damaged.
            return None
        return cls(folder, manifest) if earlier.environment() == record.environment() else None

    def link_data(self, name: str, generate: StageRecord, release: Path) -> DatasetEntry | None:
        """Link a dataset's data into `release` and return its entry, or else do nothing.

        They must be intact, and be those of the store that the record `generate` gives.
        """
        record = f"recipe/stages/{name}/generate.json"
        splits = [file for file in listed_under(self.manifest, name) if file.endswith(".parquet")]
        files = listed_under(self.manifest, f"{name}/{STORE}") + splits
        try:
            if not all(is_as_listed(self.folder, self.manifest, file) for file in [record, *files]):
                return None
            if read_json(StageRecord, self.folder / record).outputs != generate.outputs:
                return None
            for file in files:
                (release / file).parent.mkdir(parents=True, exist_ok=True)
                (release / file).hardlink_to(self.folder / file)
        except OSError:  # Not every file system has hard links.
            shutil.rmtree(release / name, ignore_errors=True)
            return None
        return self.manifest.datasets[name]
