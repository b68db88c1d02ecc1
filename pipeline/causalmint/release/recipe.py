"""A release's folder recipe/ holds its parameters, its datacards and the records of its stages.

It holds no code. For a dataset that a plug-in made, it names the package, which must be installed.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from packaging.utils import canonicalize_name

from causalmint.errors import CausalmintError
from causalmint.generators.interface import (
    installed_kinds,
    kinds_in,
    package_of,
    parse_params,
)
from causalmint.io.documents import parse, read_json, read_yaml
from causalmint.schema.base import DATASET_NAME
from causalmint.schema.datacard import Datacard
from causalmint.schema.layout import HISTORY
from causalmint.schema.params import DatasetParams, ReleaseParams
from causalmint.schema.release import STAGES, History, SourceFile, Stage, StageRecord

DATASET_STAGES: list[Stage] = [stage for stage in STAGES if stage != "package"]


@dataclass(frozen=True)
class Recipe:
    """This is a validated recipe, with everything about a dataset under the dataset's name."""

    params: dict[str, Any]
    """params.yaml as it was written, without the defaults of later versions."""
    catalogue: dict[str, DatasetParams]
    """Its entries, parsed."""
    datacards: dict[str, dict[str, Any]]
    """The datacards as they were written."""
    records: dict[str, dict[Stage, StageRecord]]
    package: StageRecord
    release: ReleaseParams
    history: History | None
    """The changes since earlier versions, if there were any such versions."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read and validate a folder recipe/."""
        params = read_yaml(folder / "params.yaml")
        for name, kind in kinds_in(params).items():
            _require_generator(folder, name, kind)
        with _perhaps_newer():
            parsed = parse_params(params, "recipe/params.yaml")
        cards = {}
        records = {}
        for name in parsed.release.datasets:
            cards[name] = read_yaml(folder / "datacards" / f"{name}.yaml")
            with _perhaps_newer():
                parse(Datacard, cards[name], f"recipe/datacards/{name}.yaml")
            records[name] = {
                stage: read_json(StageRecord, folder / "stages" / name / f"{stage}.json")
                for stage in DATASET_STAGES
            }
        package = read_json(StageRecord, folder / "stages" / "package.json")
        history = read_json(History, folder / HISTORY) if (folder / HISTORY).exists() else None
        return cls(params, parsed.datasets, cards, records, package, parsed.release, history)

    def sources(self, name: str) -> list[SourceFile]:
        """Return the source files from which a dataset was made."""
        return self.records[name]["ingest"].sources

    def stages(self) -> dict[str, StageRecord]:
        """Return every record by its stage's name in DVC, such as fit@weather."""
        by_dataset = {
            f"{stage}@{name}": record
            for name, records in self.records.items()
            for stage, record in records.items()
        }
        return by_dataset | {"package": self.package}


def _require_generator(recipe: Path, name: str, kind: str) -> None:
    """Name the plug-in that made a dataset, unless it is installed. A release holds no code."""
    path = recipe / "stages" / name / "generate.json"
    if not re.fullmatch(DATASET_NAME, name) or not path.is_file():
        return  # Validating the recipe says what is wrong.
    record = read_json(StageRecord, path)
    needed = record.plug_in or "causalmint"
    if kind in installed_kinds():
        installed = package_of(kind)
        if canonicalize_name(installed) == canonicalize_name(needed):
            return
        found = f'The kind "{kind}" that is installed here comes from {installed}.'
    elif record.plug_in:
        found = "It is not installed."
    else:
        return  # It is a kind of a later causalmint.
    version = record.libraries.get(needed, "of an unknown version")
    raise CausalmintError(
        f"{name} was made by the package {needed} {version}. {found}\n"
        "Checking the dataset runs that package's code, so install it only if you trust it. "
        "Loading and scoring do not need it."
    )


@contextmanager
def _perhaps_newer() -> Iterator[None]:
    """Suggest an upgrade, since documents that people write have no format version."""
    try:
        yield
    except CausalmintError as error:
        raise CausalmintError(f"{error}\nIf a later version made it, upgrade causalmint.") from None
