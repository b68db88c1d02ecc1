"""A workspace: its parameters, and where each stage's files lie."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Kind
from causalmint.generators.registry import KINDS, params_document
from causalmint.metadata.base import nearest
from causalmint.metadata.datacard import Datacard
from causalmint.metadata.documents import parse, read_yaml
from causalmint.metadata.params import DatasetParams, Params

# The names of a dataset's outputs, under data/NAME.
SOURCE, MODEL, STORE = "source.zarr", "model", "store.zarr"
ASSESSMENT, REPORT, METRICS, PLOTS = "assessment.json", "report.html", "metrics.json", "plots"


@dataclass(frozen=True)
class Workspace:
    root: Path

    @cached_property
    def params(self) -> Params[DatasetParams]:
        path = self.root / "params.yaml"
        if not path.is_file():
            raise CausalmintError(f"{path} is missing. Run this in the folder that holds dvc.yaml.")
        return parse(params_document(), read_yaml(path), path)

    def dataset(self, name: str) -> DatasetParams:
        if name not in (catalogue := self.params.datasets):
            raise CausalmintError(
                f'params.yaml has no dataset "{name}". '
                f'Did you mean "{nearest(name, list(catalogue))}"?'
            )
        return catalogue[name]

    def kind(self, name: str) -> Kind:
        return KINDS[self.dataset(name).kind]

    def datacard(self, name: str) -> Datacard:
        path = self.root / "datacards" / f"{name}.yaml"
        if not path.is_file():
            raise CausalmintError(
                f"{path} is missing.\nEvery dataset needs a datacard: copy another, and edit it."
            )
        return parse(Datacard, read_yaml(path), path)

    def data(self, name: str) -> Path:
        return self.root / "data" / name
