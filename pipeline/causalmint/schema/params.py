"""These models describe params.yaml, but for the blocks that each kind of dataset defines."""

import math
import re
from typing import Annotated, Generic, Literal, Self, TypeVar, get_args

from pydantic import Field, model_validator

from causalmint.schema.base import DatasetName, Document, Version
from causalmint.schema.conditions import Observation
from causalmint.schema.datacard import Datacard

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
# The Hub's own rule: no "--" or "..", and no "." or "-" at either end of a part.
_PART = r"[A-Za-z0-9_]+(?:[.-][A-Za-z0-9_]+)*"
REPO_PATTERN = f"{_PART}/{_PART}"
CLUSTER_PATTERN = r"local(:[1-9][0-9]{0,2})?|(tcp|tls)://[^\s/]+:[0-9]+"
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Entry = TypeVar("Entry")


class ReleaseParams(Document):
    """The block `release` says what the next release holds, and where it goes."""

    version: Version
    """The version, as MAJOR.MINOR.PATCH."""
    datasets: Annotated[list[DatasetName], Field(min_length=1)]
    """What `dvc repro` builds. Each has an entry under `datasets`, or is in the catalogue."""
    hub_repo: Annotated[str, Field(pattern=f"^{REPO_PATTERN}$")] | None = None
    """The repository on the Hugging Face Hub, as owner/name."""


class Runtime(Document):
    """The block `runtime` says where to run. No stage depends on it."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU that torch can compute on, and otherwise the CPU."""
    container: Annotated[str, Field(pattern=r"^[^-\s]")] | None = None
    """The image that stages run in: its name, or for Apptainer a .sif file."""
    engine: Literal["auto", "docker", "podman", "apptainer"] = "auto"
    """`auto` takes Apptainer for a .sif file, and otherwise Docker or else Podman."""
    cluster: str | None = None
    """The Dask cluster for `generate` and `bench`: `local`, `local:WORKERS` or an address."""

    @model_validator(mode="after")
    def _names_a_cluster(self) -> Self:
        if self.cluster is not None and not re.fullmatch(CLUSTER_PATTERN, self.cluster):
            raise ValueError(
                f'cluster is "{self.cluster}", and should be local, a number of local workers such '
                "as local:4, or an address such as tcp://scheduler:8786"
            )
        if self.cluster and self.container:
            raise ValueError(
                "a container has no network, so it cannot use a cluster. Set only one, and start "
                "the cluster's workers in the image instead"
            )
        return self


class SplitShares(Document):
    """These are the shares of a dataset that go to each split."""

    train: Share = 0.6
    validation: Share = 0.2
    test: Share = 0.2

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        total = self.train + self.validation + self.test
        if not math.isclose(total, 1):
            raise ValueError(f"train, validation and test should add up to 1, not {total:g}")
        return self

    def labels(self, count: int) -> list[Split]:
        """Return the split of each of `count` items, in three consecutive runs."""
        train = round(count * self.train)
        before_test = max(train, round(count * (1 - self.test)))
        sizes = (train, before_test - train, count - before_test)
        labels: list[Split] = []
        for split, size in zip(SPLITS, sizes, strict=True):
            labels += [split] * size  # This is quick even for the millions that validation sees.
        return labels


def series_promises(count: int, length: int, seed: int, burn_in: int) -> dict[str, object]:
    """Return what a store of series must hold, in the form of `DatasetParams.promises`."""
    axes = {"sample": list(range(count)), "time": list(range(length))}
    return axes | {"seed": seed, "burn_in": burn_in}


class Empty(Document):
    """This is a block that a kind of dataset does not need."""


class DatasetParams(Document):
    """This is a full entry. Each kind narrows the blocks, which feed ingest, fit and generate."""

    kind: str
    source: Document
    model: Document
    sample: Document

    def promises(self) -> dict[str, object]:
        """Return the coordinates and attributes of sampling that these parameters fix, by name."""
        return {}

    def conditions(self) -> list[Observation]:
        """Return the conditions under which the dataset is published, besides the clean one."""
        return []

    def roles(self, observed: list[str]) -> dict[str, str]:
        """Return the role of every released variable by name, given the source's variables."""
        return dict.fromkeys(observed, "observed")

    def objection_to(self, name: str, card: Datacard) -> str | None:
        """Say why the dataset `name` must be neither built nor released with this datacard."""
        return None


class Params(Document, Generic[Entry]):
    """params.yaml holds every choice that changes the data."""

    release: ReleaseParams
    runtime: Runtime = Runtime()
    datasets: dict[DatasetName, Entry]
    """The entry of each dataset, by its name."""

    @model_validator(mode="after")
    def _released_datasets_exist(self) -> Self:
        for name in self.release.datasets:
            if name not in self.datasets:
                raise ValueError(f'release.datasets: "{name}" is not under datasets')
            if self.release.datasets.count(name) > 1:
                raise ValueError(f'release.datasets: "{name}" is listed twice')
        return self
