"""The documents of the `causaltime` kind: its blocks in params.yaml, and model.json."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from causalmint.metadata.base import Document, Stored, Text
from causalmint.metadata.params import DatasetParams, SplitShares
from causalmint.metadata.sources import SeriesSource

Seed = Annotated[int, Field(ge=0, lt=2**63)]


class DeepShapGraph(Document):
    """The edges that matter most to a network that sees every variable."""

    method: Literal["deepshap"]
    density: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the off-diagonal edges to keep."""


class DistanceGraph(Document):
    """Edges both ways between nearby places. Needs `source.coordinates`."""

    method: Literal["distance"]
    within_km: Annotated[float, Field(gt=0)]


class DistanceTableGraph(Document):
    """An edge from each place to those that `source.distances` puts near it."""

    method: Literal["distance_table"]
    within: Annotated[float, Field(gt=0)]
    """In the table's own unit."""


class GivenGraph(Document):
    """The graph in `source.matrix` or `source.edges`."""

    method: Literal["matrix", "edges"]


Graph = Annotated[
    DeepShapGraph | DistanceGraph | DistanceTableGraph | GivenGraph, Field(discriminator="method")
]
# The key of `source` that each method reads.
PRIORS = {
    "distance": "coordinates",
    "distance_table": "distances",
    "matrix": "matrix",
    "edges": "edges",
}


class NetworkParams(Document):
    hidden: Annotated[int, Field(ge=2, le=1024)] = 32
    layers: Annotated[int, Field(ge=1, le=8)] = 1


class TrainingParams(Document):
    epochs: Annotated[int, Field(ge=1)] = 10
    epoch_size: Annotated[int, Field(ge=1)] | None = None
    """The most windows that an epoch draws. By default, all."""
    batch_size: Annotated[int, Field(ge=1)] = 128
    learning_rate: Annotated[float, Field(gt=0, le=10)] = 0.005
    """The peak of the schedule."""
    scheduled_sampling: Annotated[float, Field(ge=0, le=1)] = 0.1
    """The share of a window's last steps that are the network's own, by the last epoch."""


class ModelParams(Document):
    mode: Literal["residual", "direct"] = "direct"
    """`residual` is the paper's. In `direct`, each variable depends on its parents alone."""
    noise: Literal["independent", "shared"] = "shared"
    """`shared` keeps the real errors' correlation, which confounds every pair."""
    graph: Graph = DeepShapGraph(method="deepshap")
    lags: Annotated[int, Field(ge=1, le=256)] = 8
    """The steps in a window: the paper's tau."""
    transform: Literal["normal_scores", "standard"] = "normal_scores"
    """`normal_scores` keeps values within the source's range. `standard` has no bounds."""
    transforms: dict[str, Literal["normal_scores", "standard"]] = Field(default_factory=dict)
    """By variable, exceptions to `transform`."""
    clocks: dict[Text, Annotated[float, Field(ge=3, le=1e8)]] = Field(default_factory=dict)
    """By name, a period in steps. Each clock is released as NAME_sin and NAME_cos."""
    network: NetworkParams = NetworkParams()
    training: TrainingParams = TrainingParams()
    seed: Seed = 0

    @field_validator("clocks")
    @classmethod
    def _in_order(cls, clocks: dict[str, float]) -> dict[str, float]:
        """DVC does not notice a change of order, so none may matter."""
        return dict(sorted(clocks.items(), key=lambda clock: clock[::-1]))

    @property
    def periods(self) -> list[float]:
        return list(self.clocks.values())


class SampleParams(Document):
    count: Annotated[int, Field(ge=1, le=10_000_000)] = 480
    length: Annotated[int, Field(ge=1, le=100_000)] = 40
    seed: Seed = 0
    burn_in: Annotated[int, Field(ge=2, le=100_000)] | None = None
    """Steps between the real starting window and step 0. At least, and by default, twice `lags`."""
    split: SplitShares = SplitShares()

    def steps_before(self, lags: int) -> int:
        return self.burn_in or 2 * lags


class CausalTimeParams(DatasetParams):
    kind: Literal["causaltime"]
    source: SeriesSource
    model: ModelParams
    sample: SampleParams

    def promises(self) -> dict[str, object]:
        return {
            "sample": list(range(self.sample.count)),
            "time": list(range(self.sample.length)),
            "split": self.sample.split.labels(self.sample.count),
            "seed": self.sample.seed,
            "burn_in": self.sample.steps_before(self.model.lags),
        }

    @model_validator(mode="after")
    def _blocks_agree(self) -> Self:
        method = self.model.graph.method
        needed = PRIORS.get(method)
        if needed and getattr(self.source, needed) is None:
            raise ValueError(f"model.graph.method is {method}, which needs source.{needed}")
        if (burn_in := self.sample.burn_in) is not None and burn_in < 2 * self.model.lags:
            raise ValueError(
                f"sample.burn_in is {burn_in}, and should be at least twice model.lags, "
                f"{2 * self.model.lags}, so that no real step is read by a released one"
            )
        return self


class CausalTimeModel(Stored):
    """model.json, beside the weights."""

    kind: Literal["causaltime"]
    variables: list[str]
    """The observed ones, in order."""
    params: ModelParams
    held_out_error: float
    """Root mean square one-step error on held-out data, in units of each variable's usual step.
    Repeating the last value scores about 1."""
    importance: list[list[float]] | None
    """DeepSHAP's (cause, effect), where it chose the graph."""


PARAMS, MODEL = CausalTimeParams, CausalTimeModel
