"""The kind `dynamics`: its entry in params.yaml, its model.json, and its `Generator`."""

import re
from itertools import product
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from causalmint.generators.interface import (
    REPLAY_BYTES,
    STORED_BYTES,
    Deferred,
    Footprint,
    Generator,
)
from causalmint.schema.base import Document, Stored, Text, nearest
from causalmint.schema.params import (
    DatasetParams,
    Seed,
    Share,
    Split,
    SplitShares,
    series_promises,
)
from causalmint.schema.sources import File

BURN_IN = 120  # This is a multiple of 12, so that step 0 of a monthly model is January.
MONTH_SECONDS = 365.25 * 86400 / 12
NOISES = [0.0, 0.01, 0.025, 0.05, 0.1]
PAPERS_SYSTEMS = 59
MAOOAM_VARIABLES = 36
NODE_VARIABLES = 3
LORENZ_96 = "Lorenz96"
NAME_PATTERN = r"[^\W\d]\w*"

PACIFIC = ["NPMM", "SPMM"]
INDIAN = ["IOB", "IOD", "SIOD"]
ATLANTIC = ["TNA", "ATL3", "SASD"]
MODES = PACIFIC + INDIAN + ATLANTIC
EXPERIMENTS = [*([mode] for mode in MODES if mode != "IOD"), PACIFIC, INDIAN, ATLANTIC, MODES]

T = TypeVar("T")


def _each_once(values: list[T]) -> list[T]:
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"{value} is listed twice")
    return values


def _usable_in_a_formula(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(
            f'"{name}" cannot stand in a formula. A name has letters, digits and underscores, '
            "and does not begin with a digit"
        )
    return name


Setting = str | bool | int | float
Choices = Annotated[list[T], Field(min_length=1), AfterValidator(_each_once)]
Noise = Annotated[float, Field(ge=0, le=10)]
Diffusion = Annotated[float, Field(ge=0)]
Name = Annotated[str, AfterValidator(_usable_in_a_formula)]
Names = Annotated[list[Name], AfterValidator(_each_once)]


class NamedSystems(Document):
    """The families that are built from the named systems of dysts share these parameters."""

    systems: Choices[Text] | None = None
    """Three-dimensional flows of dysts. By default, they are the paper's 59."""
    noise: Choices[Noise] = NOISES
    """How far noise alone would move a variable in one period, in its standard deviations."""
    seed: Seed = 0


class Chaotic(NamedSystems):
    """This family has a task for each system at each level of noise."""

    family: Literal["chaotic"]
    confounded: bool = False
    """Whether to hide the first variable that drives both others."""
    independent_copies: bool = False
    """Whether to add, for each confounded task, one whose two variables are from separate runs."""

    @model_validator(mode="after")
    def _copies_are_confounded(self) -> Self:
        if self.independent_copies and not self.confounded:
            raise ValueError("independent_copies needs confounded: true")
        return self


class GridPoint(NamedTuple):
    """This is one combination of the values in the lists of `Coupled` with the same names."""

    drivers: str
    activations: bool
    noise: float
    confounding: bool
    standardised: bool
    delay: int

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self._asdict().items())


class Coupled(NamedSystems):
    """This family has `graphs` random networks for each point of a grid of settings."""

    family: Literal["coupled"]
    nodes: Annotated[int, Field(ge=2, le=40)]
    """The number of observed nodes, each with three variables."""
    graphs: Annotated[int, Field(ge=1, le=10_000)] = 1
    drivers: Choices[Literal["chaotic", "periodic", "linear"]] = ["chaotic", "periodic", "linear"]  # noqa: RUF012
    """Every other driver is of this type, and the rest are chaotic."""
    activations: Choices[bool] = [False, True]  # noqa: RUF012
    confounding: Choices[bool] = [False, True]  # noqa: RUF012
    standardised: Choices[bool] = [False, True]  # noqa: RUF012
    delay: Choices[Annotated[int, Field(ge=0, le=20)]] = [0, 1]  # noqa: RUF012
    """The lag of delayed edges, in steps. With 0 there are none."""
    coupling: Literal["instantaneous", "forced"] = "instantaneous"
    """Whether a child is a function of its parents, or a chaotic system that they force."""
    forcing: Annotated[float, Field(gt=0, le=100)] = 1.0
    """How far a parent would push a forced child in one period, in its standard deviations."""
    redirection: Share = 0.3
    dropout: Share = 0.3
    delayed_share: Share = 0.1
    """The probability that a pair of nodes gains a delayed edge."""

    def grid(self) -> list[GridPoint]:
        """Return every combination of the settings, with the last one changing fastest."""
        lists = [getattr(self, name) for name in GridPoint._fields]
        return [GridPoint(*values) for values in product(*lists)]


class Oscillators(NamedSystems):
    """This family has `graphs` networks of chaotic systems, all alike, at each level of noise."""

    family: Literal["oscillators"]
    systems: Choices[Text] | None = None
    """Three-dimensional flows of dysts, or Lorenz96. By default, they are the paper's 59."""
    noise: Choices[Noise] = [0.1]  # noqa: RUF012
    """How far noise alone would move a variable in one period, in its standard deviations."""
    nodes: Annotated[int, Field(ge=2, le=100)]
    """The number of nodes, each with one observed variable."""
    graphs: Annotated[int, Field(ge=1, le=10_000)] = 1
    parents: Choices[Annotated[int, Field(ge=0)]] = [1, 2, 3]  # noqa: RUF012
    """The numbers of parents that a node can have, which are equally likely."""
    forcing: Annotated[float, Field(gt=0, le=100)] = 1.25
    """How far a lone parent could push a node in one period, in the node's standard deviations."""

    @property
    def names(self) -> list[str]:
        """The names of the observed variables, which are also the nodes."""
        return [f"n{node}" for node in range(self.nodes)]

    @property
    def levels(self) -> list[float]:
        """The noise of each task. The levels take turns, so every split has all of them."""
        return self.noise * self.graphs

    @model_validator(mode="after")
    def _has_enough_nodes(self) -> Self:
        if max(self.parents) >= self.nodes:
            raise ValueError(
                f"parents has {max(self.parents)}, but among {self.nodes} nodes each can have "
                f"{self.nodes - 1} at most"
            )
        return self


class Enso(Document):
    """This family is the extended recharge oscillator, fitted to monthly climate indices."""

    family: Literal["enso"]
    decoupled: Choices[list[Text]] = EXPERIMENTS
    """For each task, the indices that act on no other."""
    quadratic: bool = True
    """Whether ENSO and the Indian Ocean Dipole have their quadratic terms."""

    def experiments(self) -> list[str]:
        """Name each task by its decoupled indices."""
        return [" + ".join(indices) or "none" for indices in self.decoupled]


class Maooam(Document):
    """This family has one task, which is the coupled ocean-atmosphere model MAOOAM."""

    family: Literal["maooam"]
    interval: Annotated[float, Field(ge=0.1, le=1000)] = 50.0
    """The time between steps, in the model's units of 2.7 hours."""
    spin_up: Annotated[int, Field(ge=10_000, le=10**8)] = 2_000_000
    """The time before the stretch, a quarter as long, from which the samples start."""
    seed: Seed = 0


class Formulas(Document):
    """This family is a user's own differential equations, with a task for each level of noise."""

    family: Literal["formulas"]
    equations: Annotated[dict[Name, Text | float], Field(min_length=2, max_length=100)]
    """Each variable's derivative, as a formula."""
    parameters: dict[Name, Text | float] = {}  # noqa: RUF012
    """Each constant, as a number or as a formula of numbers such as 8/3."""
    diffusion: Diffusion | dict[Name, Diffusion] = 0.0
    """The g of dx = f(x) dt + g dW, as one number or by variable. Those not named have none."""
    interval: Annotated[float, Field(gt=0)] | None = None
    """The time between steps. By default, the fastest variable has about 100 steps in a period."""
    initial: dict[Name, float] = {}  # noqa: RUF012
    """The state from which the attractor is found. Other variables start between 0.1 and 1."""
    noise: Choices[Noise] = [0.0]  # noqa: RUF012
    """How far noise alone would move a variable in 100 steps, in its standard deviations."""
    hidden: Names = []  # noqa: RUF012
    """The variables that are integrated, and left out of the data."""
    angles: Names = []  # noqa: RUF012
    """The variables that wrap at 2 pi."""
    name: Text = "custom"
    """What the coordinate `system` calls it."""
    seed: Seed = 0

    @property
    def observed(self) -> list[str]:
        """The variables that are not hidden, in the order of their equations."""
        return [name for name in self.equations if name not in self.hidden]

    @property
    def variables(self) -> list[str]:
        """All variables as a system holds them, with the observed ones first."""
        return self.observed + self.hidden

    @property
    def diffusions(self) -> list[float]:
        """The diffusion of each of `variables`."""
        if isinstance(self.diffusion, dict):
            return [self.diffusion.get(name, 0.0) for name in self.variables]
        return [self.diffusion] * len(self.variables)

    def as_text(self) -> list[str]:
        """Return a line for each equation and each parameter, for people to read."""
        lines = []
        for name, diffusion in zip(self.variables, self.diffusions, strict=True):
            if diffusion:
                lines.append(f"d{name} = ({self.equations[name]}) dt + {diffusion} dW_{name}")
            else:
                lines.append(f"d{name}/dt = {self.equations[name]}")
        return lines + [f"{name} = {value}" for name, value in sorted(self.parameters.items())]

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        keys = ["initial", "hidden", "angles"]
        if isinstance(self.diffusion, dict):
            keys.append("diffusion")
        for key in keys:
            for name in getattr(self, key):
                if name not in self.equations:
                    similar = nearest(name, list(self.equations))
                    raise ValueError(f'{key}: "{name}" has no equation. The nearest is "{similar}"')
        for name in self.parameters:
            if name in self.equations:
                raise ValueError(f'"{name}" is both a variable and a parameter')
        if len(self.observed) < 2:
            raise ValueError("hidden should leave two variables or more")
        return self

    @model_validator(mode="after")
    def _has_one_kind_of_noise(self) -> Self:
        if any(self.diffusions) and any(self.noise):
            raise ValueError(
                "diffusion and noise both set the size of the Brownian noise, so leave one out. "
                "A system that is stable without noise needs diffusion"
            )
        return self


class Lorenz96(Document):
    """This family has `graphs` shuffled rings for each forcing and level of noise."""

    family: Literal["lorenz96"]
    variables: Annotated[int, Field(ge=5, le=100)] = 20
    forcing: Choices[Annotated[float, Field(ge=5, le=100)]] = [10.0, 40.0]  # noqa: RUF012
    """The constant F. A larger one makes the system faster and more chaotic."""
    interval: Annotated[float, Field(ge=0.01, le=1)] = 0.05
    """The time between steps."""
    noise: Choices[Noise] = [0.0]  # noqa: RUF012
    """How far noise alone would move a variable in 100 steps, in its standard deviations."""
    graphs: Annotated[int, Field(ge=1, le=10_000)] = 1
    seed: Seed = 0

    @property
    def names(self) -> list[str]:
        """The names of the stored variables, which say nothing of their places on the ring."""
        return [f"v{place}" for place in range(self.variables)]

    def settings(self) -> list[dict[str, Setting]]:
        """Return each task's settings. They take turns, so every split has all of them."""
        return [
            {"system": LORENZ_96, "forcing": forcing, "noise": noise}
            for _, forcing, noise in product(range(self.graphs), self.forcing, self.noise)
        ]

    def as_text(self) -> dict[str, list[str]]:
        """Return the equations at each forcing, for people to read."""
        return {
            f"{LORENZ_96} at forcing {forcing:g}": self.as_formulas(forcing).as_text()
            for forcing in self.forcing
        }

    def as_formulas(self, forcing: float) -> Formulas:
        """Return dx[i]/dt = (x[i + 1] - x[i - 2]) x[i - 1] - x[i] + F, in the order of the ring."""
        x = [f"x{i}" for i in range(self.variables)]
        equations: dict[str, str | float] = {
            x[i]: f"({x[(i + 1) % len(x)]} - {x[i - 2]}) * {x[i - 1]} - {x[i]} + F"
            for i in range(len(x))
        }
        return Formulas(
            family="formulas",
            equations=equations,
            parameters={"F": forcing},
            interval=self.interval,
            noise=self.noise,
            name=LORENZ_96,
            seed=self.seed,
        )


ModelParams = Annotated[
    Chaotic | Coupled | Oscillators | Lorenz96 | Enso | Maooam | Formulas,
    Field(discriminator="family"),
]


class DynamicsSource(Document):
    """This block names the real data, which only the family `enso` has."""

    indices: File | None = None
    """Monthly indices in NetCDF, beginning with Nino34 and WWV."""
    last_year: int | None = None


class SampleParams(Document):
    """This block says how many runs each task has, and how long they are."""

    count: Annotated[int, Field(ge=1, le=10_000)] = 10
    length: Annotated[int, Field(ge=2, le=1_000_000)] = 1000
    seed: Seed = 0
    burn_in: Annotated[int, Field(ge=BURN_IN, le=1_000_000)] = BURN_IN
    split: SplitShares = SplitShares()
    """The shares of the tasks, or of the samples where all tasks are of one system."""


class DynamicsParams(DatasetParams):
    """This is an entry of params.yaml with `kind: dynamics`."""

    kind: Literal["dynamics"]
    source: DynamicsSource
    model: ModelParams
    sample: SampleParams

    def promises(self) -> dict[str, object]:
        """Return the coordinates and the attributes of sampling that the entry fixes."""
        sample = self.sample
        return series_promises(sample.count, sample.length, sample.seed, sample.burn_in)

    @model_validator(mode="after")
    def _only_enso_is_fitted(self) -> Self:
        is_fitted = self.model.family == "enso"
        if is_fitted != bool(self.source.indices):
            verb = "needs" if is_fitted else "takes no"
            raise ValueError(f"model.family is {self.model.family}, which {verb} source.indices")
        return self


class DynamicsModel(Stored):
    """This is model.json. The weights beside it hold every task's equations as arrays."""

    kind: Literal["dynamics"]
    params: ModelParams
    variables: list[str]
    """The observed variables."""
    nodes: list[str]
    """The node of each variable."""
    lags: Annotated[int, Field(ge=1)]
    """The longest lag that an edge needs, also through hidden variables."""
    settings: dict[str, list[Setting]]
    """Each setting's value in each task."""
    groups: list[int]
    """Each task's place in the order in which tasks are split. Those of one system share it."""
    left_out: list[str]
    """Each setting that cannot work, and why."""
    formulas: dict[str, list[str]]
    """The equations of each named system, for people to read."""

    def split(self, sample: SampleParams) -> tuple[str, list[Split]]:
        """Return the axis that is split and its labels. With one group, samples are split."""
        group_count = max(self.groups) + 1
        if group_count == 1:
            return "sample", sample.split.labels(sample.count)
        by_group = sample.split.labels(group_count)
        return "task", [by_group[group] for group in self.groups]


def footprint(params: DynamicsParams, variables: int) -> Footprint:
    """Estimate a dataset's disk and memory. `variables` are the source's, which only `enso` has."""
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
    if isinstance(params.model, Coupled | Oscillators | Lorenz96) and params.model.graphs > 1:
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
        copies = 2 if model.independent_copies else 1
        return systems * len(model.noise) * copies, 2 if model.confounded else 3
    if model.family == "coupled":
        return model.graphs * len(model.grid()), NODE_VARIABLES * model.nodes
    if model.family == "oscillators":
        return len(model.levels), model.nodes
    if model.family == "lorenz96":
        return model.graphs * len(model.forcing) * len(model.noise), model.variables
    if model.family == "enso":
        return len(model.decoupled), variables
    if model.family == "formulas":
        return len(model.noise), len(model.observed)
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
    uses_torch=False,
)
