"""Reading the recipe/ of a release."""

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
from causalmint.schema.params import DatasetParams, ReleaseParams
from causalmint.schema.release import STAGES, SourceFile, Stage, StageRecord


@dataclass(frozen=True)
class Recipe:
    """Parameters and datacards are validated, but kept as written, without newer defaults."""

    params: dict[str, Any]
    catalogue: dict[str, DatasetParams]
    datacards: dict[str, dict[str, Any]]
    records: dict[str, dict[Stage, StageRecord]]
    package: StageRecord
    release: ReleaseParams

    @classmethod
    def read(cls, folder: Path) -> Self:
        params = read_yaml(folder / "params.yaml")
        for name, kind in kinds_in(params).items():
            _require_generator(folder, name, kind)
        with _perhaps_newer():
            parsed = parse_params(params, "recipe/params.yaml")
        names = parsed.release.datasets
        cards = {name: read_yaml(folder / "datacards" / f"{name}.yaml") for name in names}
        for name, card in cards.items():
            with _perhaps_newer():
                parse(Datacard, card, f"recipe/datacards/{name}.yaml")
        records = {
            name: {
                stage: read_json(StageRecord, folder / "stages" / name / f"{stage}.json")
                for stage in STAGES[:-1]
            }
            for name in names
        }
        package = read_json(StageRecord, folder / "stages" / "package.json")
        return cls(params, parsed.datasets, cards, records, package, parsed.release)

    def sources(self, name: str) -> list[SourceFile]:
        return self.records[name]["ingest"].sources

    def stages(self) -> dict[str, StageRecord]:
        """Every record, by its stage's name in DVC."""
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
