"""What the card and the Croissant file send a reader to: it must be what the audit compares."""

from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load

from causalmint.metadata.documents import load_json
from causalmint.metadata.layout import CARD, CROISSANT, MANIFEST
from causalmint.metadata.params import SPLITS
from causalmint.metadata.release import Manifest
from causalmint.publishing.audit.report import Check

# Any other key could make `datasets` read other files, or read these another way.
CARD_KEYS = {"pretty_name", "license", "tags", "configs"}
CONFIG_KEYS = {"config_name", "description", "default", "data_files"}


def check_pointers(check: Check, folder: Path, manifest: Manifest) -> None:
    check.faults += [
        f"{name} is not part of a release's layout."
        for name in manifest.files
        if name.partition("/")[0] not in {CARD, CROISSANT, "recipe", *manifest.datasets}
    ]
    card = metadata_load(folder / CARD) or {}
    configs = card.get("configs", [])
    unknown = (card.keys() - CARD_KEYS) | ({key for c in configs for key in c} - CONFIG_KEYS)
    check.faults += [f"{CARD} sets {key}, which a release does not." for key in sorted(unknown)]
    if [(c["config_name"], c["data_files"]) for c in configs] != _data_files(manifest):
        check.faults.append(f"The configs in {CARD} do not point to each dataset's own splits.")
    described = load_json(folder / CROISSANT)["distribution"]
    tables = [(name, f.sha256) for name, f in manifest.files.items() if name.endswith(".parquet")]
    if sorted((f["contentUrl"], f["sha256"]) for f in described) != sorted(tables):
        check.faults.append(f"The files in {CROISSANT} are not the Parquet files in {MANIFEST}.")


def _data_files(manifest: Manifest) -> list[tuple[str, list[dict[str, Any]]]]:
    return [
        (
            name,
            [
                {"split": split, "path": f"{name}/{split}-*.parquet"}
                for split in SPLITS
                if f"{name}/{split}-00000.parquet" in manifest.files
            ],
        )
        for name in manifest.datasets
    ]
