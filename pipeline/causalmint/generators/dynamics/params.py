"""The disk and memory that a dataset of dynamical systems takes.

The documents of the `dynamics` kind: its blocks in params.yaml, and model.json.
"""

import math
from collections.abc import Sized
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from causalmint.generators.interface import (
    REPLAY_BYTES,
    STORED_BYTES,
    Deferred,
    Footprint,
    Generator,
)
from causalmint.schema.base import Document, Stored, Text
from causalmint.schema.params import DatasetParams, Seed, Share, SplitShares, series_promises
from causalmint.schema.sources import File

T = TypeVar("T")
Setting = str | bool | int | float

BURN_IN = 120  # a multiple of 12, so that step 0 of a monthly model is January
NOISES = [0.0, 0.01, 0.025, 0.05, 0.1]
PACIFIC, INDIAN, ATLANTIC = ["NPMM", "SPMM"], ["IOB", "IOD", "SIOD"], ["TNA", "ATL3", "SASD"]
MODES = PACIFIC + INDIAN + ATLANTIC
EXPERIMENTS = [*([mode] for mode in MODES if mode != "IOD"), PACIFIC, INDIAN, ATLANTIC, MODES]


def _each_once(values: list[T]) -> list[T]:
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"{value} is listed twice")
    return values


Choices = Annotated[list[T], Field(min_length=1), AfterValidator(_each_once)]
Noise = Annotated[float, Field(ge=0, le=10)]


class Named(Document):
    systems: Choices[Text] | None = None
    """Three-dimensional flows of dysts. By default, the paper's 59."""
    noise: Choices[Noise] = NOISES
    """The share of its spread by which noise alone would move a variable in one period."""
    seed: Seed = 0


class Chaotic(Named):
    """A task for each system at each level of noise."""

    family: Literal["chaotic"]
    confounded: bool = False
    """Whether to hide the first variable that drives both others."""


class Coupled(Named):
    """`graphs` tasks for each combination of the values in the lists but `systems`."""

    family: Literal["coupled"]
    nodes: Annotated[int, Field(ge=2, le=40)]
    """Observed ones, each with three variables."""
    graphs: Annotated[int, Field(ge=1, le=10_000)] = 1
    drivers: Choices[Literal["chaotic", "periodic", "linear"]] = ["chaotic", "periodic", "linear"]  # noqa: RUF012
    """Every other driver is of this sort, and the rest are chaotic."""
    activations: Choices[bool] = [False, True]  # noqa: RUF012
    confounding: Choices[bool] = [False, True]  # noqa: RUF012
    standardised: Choices[bool] = [False, True]  # noqa: RUF012
    delay: Choices[Annotated[int, Field(ge=0, le=20)]] = [0, 1]  # noqa: RUF012
    """The steps by which delayed edges are late. 0 has none."""
    coupling: Literal["instantaneous", "forced"] = "instantaneous"
    """Whether a child is a function of its parents, or a chaotic system that they force."""
    forcing: Annotated[float, Field(gt=0, le=100)] = 1.0
    """The share of its spread by which a parent would push a forced child in one period."""
    redirection: Share = 0.3
    dropout: Share = 0.3
    delayed_share: Share = 0.1
    """The chance that a pair of nodes gains a delayed edge."""


class Enso(Document):
    family: Literal["enso"]
    decoupled: Choices[list[Text]] = EXPERIMENTS
    """For each task, the indices that act on no other."""
    quadratic: bool = True
    """Whether ENSO and the Indian Ocean Dipole have their quadratic terms."""


class Maooam(Document):
    family: Literal["maooam"]
    interval: Annotated[float, Field(ge=0.1, le=1000)] = 50.0
    """Between steps, in the model's time units of 2.7 hours."""
    spin_up: Annotated[int, Field(ge=10_000, le=10**8)] = 2_000_000
    """Time units before the stretch, a quarter as long, from which the samples start."""
    seed: Seed = 0


ModelParams = Annotated[Chaotic | Coupled | Enso | Maooam, Field(discriminator="family")]


class DynamicsSource(Document):
    indices: File | None = None
    """For `enso` alone: monthly indices in NetCDF, beginning with Nino34 and WWV."""
    last_year: int | None = None


class SampleParams(Document):
    count: Annotated[int, Field(ge=1, le=10_000)] = 10
    length: Annotated[int, Field(ge=2, le=1_000_000)] = 1000
    seed: Seed = 0
    burn_in: Annotated[int, Field(ge=BURN_IN, le=1_000_000)] = BURN_IN
    split: SplitShares = SplitShares()
    """Of the tasks, or of the samples where there is one."""


class DynamicsParams(DatasetParams):
    kind: Literal["dynamics"]
    source: DynamicsSource
    model: ModelParams
    sample: SampleParams

    def promises(self) -> dict[str, object]:
        sample = self.sample
        return series_promises(sample.count, sample.length, sample.seed, sample.burn_in)

    @model_validator(mode="after")
    def _only_enso_is_fitted(self) -> Self:
        if (needed := self.model.family == "enso") != bool(self.source.indices):
            verb = "needs" if needed else "takes no"
            raise ValueError(f"model.family is {self.model.family}, which {verb} source.indices")
        return self


class DynamicsModel(Stored):
    """model.json, beside every task's equations as arrays."""

    kind: Literal["dynamics"]
    params: ModelParams
    variables: list[str]
    """The observed ones."""
    nodes: list[str]
    """By variable."""
    lags: Annotated[int, Field(ge=1)]
    """Enough for every edge, also through hidden variables."""
    settings: dict[str, list[Setting]]
    """By name, then by task."""
    groups: list[int]
    """By task, its place in the order in which tasks are split. Those of one system share it."""
    left_out: list[str]
    """Each setting that cannot work, and why."""
    formulas: dict[str, list[str]]
    """Those of the named systems, for people to read."""


PAPERS_SYSTEMS, MAOOAM_VARIABLES, NODE_VARIABLES = 59, 36, 3


def footprint(params: DynamicsParams, variables: int) -> Footprint:
    """Estimate the sizes. Only `enso` has a source, and so reads `variables`."""
    sample = params.sample
    tasks, observed = _shape(params.model, variables)
    values_in_a_task = sample.count * sample.length * observed

    # A task is made and replayed whole. Its runs keep their burn-in until they are stacked.
    burn_in = sample.count * sample.burn_in * observed
    generating = 4 * (burn_in + 3 * values_in_a_task)
    replaying = values_in_a_task * REPLAY_BYTES

    request = f"{sample.count:,} samples of {sample.length:,} steps"
    less_disk = "sample.count or sample.length"
    if tasks > 1:
        request = f"{tasks:,} tasks, each with {request}"
    if params.model.family == "coupled" and params.model.graphs > 1:
        less_disk = f"model.graphs, {less_disk}"
    return Footprint(
        request=request,
        store=tasks * values_in_a_task * STORED_BYTES,
        parquet=tasks * values_in_a_task * STORED_BYTES,
        memory=max(generating, replaying),
        less_disk=less_disk,
        less_memory="sample.count, sample.length or sample.burn_in",
    )


def _shape(model: ModelParams, variables: int) -> tuple[int, int]:
    """Return the number of tasks, before `fit` leaves any out, and of observed variables."""
    if model.family == "chaotic":
        systems = len(model.systems) if model.systems else PAPERS_SYSTEMS
        return systems * len(model.noise), 2 if model.confounded else 3
    if model.family == "coupled":
        lists: list[Sized] = [
            model.drivers,
            model.activations,
            model.noise,
            model.confounding,
            model.standardised,
            model.delay,
        ]
        return model.graphs * math.prod(map(len, lists)), NODE_VARIABLES * model.nodes
    if model.family == "enso":
        return len(model.decoupled), variables
    return 1, MAOOAM_VARIABLES


GENERATOR = Generator(
    task_type="systems",
    params=DynamicsParams,
    model_document=DynamicsModel,
    ingest=Deferred("causalmint.generators.dynamics.fit:ingest"),
    fit=Deferred("causalmint.generators.dynamics.fit:fit"),
    generate=Deferred("causalmint.generators.dynamics.generate:generate"),
    mechanism=Deferred("causalmint.generators.dynamics.generate:mechanism"),
    claims=Deferred("causalmint.generators.dynamics.audit:claims"),
    redraw=Deferred("causalmint.generators.dynamics.audit:redraw"),
    footprint=footprint,
    libraries=("XRO", "dysts", "numba", "qgs"),
)
