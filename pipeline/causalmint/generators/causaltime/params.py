"""The kind `causaltime`: its blocks in params.yaml, its model.json, and its `Generator`.

Reading params.yaml imports this module, so it imports nothing that is slow to load.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from causalmint.errors import CausalmintError
from causalmint.generators.interface import (
    REPLAY_BYTES,
    STORED_BYTES,
    Deferred,
    Footprint,
    Generator,
)
from causalmint.schema.base import Document, Stored, Text
from causalmint.schema.conditions import Observation
from causalmint.schema.params import DatasetParams, Seed, Split, SplitShares, series_promises
from causalmint.schema.sources import SeriesSource
from causalmint.schema.stores import MeasurementModel, Sampling

Backbone = Literal["mlp", "lstm", "transformer"]
Sharing = Literal["none", "encoder", "decoder"]
Density = Annotated[float, Field(gt=0, lt=1)]

# Each prior graph reads this key of `source`.
PRIORS = {
    "distance": "coordinates",
    "distance_table": "distances",
    "matrix": "matrix",
    "edges": "edges",
}
BY_LAG = ("edge_lags", "same_step", "drivers", "regimes", "adaptation")
SHORTEST_REGIME = 8  # This is the least mean length, in steps.
# A batch on a CPU has so many samples, and so has a shard. Their modules import torch and Zarr.
SAMPLES_PER_BATCH = 128
MEASURED_SHARE = 0.25  # Rounding and gaps make `measured` far smaller than `x`.
FLOAT32_BYTES = 4
DIVERGED = 1.0  # This stands for a discriminative score, and is worse than any, which reach 0.5.


class DeepShapGraph(Document):
    """The graph keeps the edges that matter most to a network that sees every variable."""

    method: Literal["deepshap"]
    density: Density = 0.2
    """The share of the off-diagonal edges to keep."""
    diversity: Annotated[float, Field(ge=0, le=2)] = 0.5
    """How much a cause loses by resembling the effect's other causes. 0 is the paper's ranking."""


class RandomGraphs(Document):
    """Many graphs are drawn, with edges weighted by importance, and each gets a generator."""

    method: Literal["random"]
    tasks: Annotated[int, Field(ge=1, le=1000)]
    density: Density = 0.2
    diversity: Annotated[float, Field(ge=0, le=2)] = 0.0
    """The graphs take turns at having none of DeepSHAP's `diversity`, half of this, and this."""
    temperature: Annotated[float, Field(ge=0.1, le=100)] = 1.0
    """An edge's weight is its importance to the power of 1 / temperature."""

    def diversities(self) -> list[float]:
        """Return the diversity of each task's graph."""
        return [self.diversity * (task % 3) / 2 for task in range(self.tasks)]


class DistanceGraph(Document):
    """The graph has edges both ways between nearby places. It needs `source.coordinates`."""

    method: Literal["distance"]
    within_km: Annotated[float, Field(gt=0)]


class DistanceTableGraph(Document):
    """The graph has an edge from each place to those that `source.distances` puts near it."""

    method: Literal["distance_table"]
    within: Annotated[float, Field(gt=0)]
    """The greatest distance, in the table's own unit."""


class GivenGraph(Document):
    """The graph is the one in `source.matrix` or `source.edges`."""

    method: Literal["matrix", "edges"]


Graph = Annotated[
    DeepShapGraph | RandomGraphs | DistanceGraph | DistanceTableGraph | GivenGraph,
    Field(discriminator="method"),
]


class NetworkParams(Document):
    """The block `model.network` gives the design and the size of each variable's network."""

    backbone: Backbone = "mlp"
    sharing: Sharing = "none"
    """The part whose weights all variables have in common."""
    hidden: Annotated[int, Field(ge=2, le=1024)] = 16
    layers: Annotated[int, Field(ge=1, le=8)] = 1

    @property
    def can_read_by_lag(self) -> bool:
        """Whether each effect can be given its causes at their own lags alone."""
        return self.backbone == "mlp" and self.sharing != "encoder"


class TrainingParams(Document):
    """The block `model.training` sets the fit by maximum likelihood."""

    epochs: Annotated[int, Field(ge=1)] = 10
    epoch_size: Annotated[int, Field(ge=1)] | None = None
    """The most windows that an epoch draws. By default, all."""
    batch_size: Annotated[int, Field(ge=1)] = 128
    learning_rate: Annotated[float, Field(gt=0, le=10)] = 0.01
    """The peak of the schedule."""
    scheduled_sampling: Annotated[float, Field(ge=0, le=1)] = 0.1
    """The share of a window's last steps that are the network's own, by the last epoch."""


class RefinementParams(Document):
    """The block `model.refinement` sets the steps that make whole runs look real."""

    updates: Annotated[int, Field(ge=0)] = 400
    """The updates against critics of generated runs. 0 keeps the fit by likelihood."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.001
    """The peak of the generator's schedule in those updates."""
    settling: Annotated[int, Field(ge=0)] = 8
    """The rounds of bias correction, which bring long runs to the source's means and variances."""


class RefinementChoice(RefinementParams):
    """The block `model.refinement` may also name other settings to try."""

    alternatives: list[RefinementParams] = Field(default_factory=list, max_length=4)
    """While a classifier finds the samples easily, the next is tried. The best of all is kept."""

    def in_turn(self) -> list[RefinementParams]:
        """Return the block's own settings, and then the alternatives.

        None gets more updates than the block, which may have few for the sake of privacy.
        """
        limited = [
            each.model_copy(update={"updates": min(each.updates, self.updates)})
            for each in self.alternatives
        ]
        return [self, *limited]


class AdaptationParams(Document):
    """With the block `model.adaptation`, one generator is fitted and then adapted to each graph."""

    updates: Annotated[int, Field(ge=1)] = 300
    """The updates by likelihood, for each graph."""
    refinement: RefinementParams = RefinementParams(updates=60, settling=2)
    """The refinement of each graph, which goes on from the shared generator's."""


class RegimeParams(Document):
    """With the block `model.regimes`, the generator changes at some steps of every sample."""

    count: Annotated[int, Field(ge=2, le=8)] = 2
    change: Literal["graph", "mechanisms"] = "graph"
    """Each regime has its own part of the graph, or is fitted to its own part of the source."""


class ModelParams(Document):
    """The block `model` holds all that the stage `fit` reads."""

    mode: Literal["residual", "direct", "masked"] = "direct"
    """`residual` is the paper's. In `direct`, each variable depends on its parents alone. `masked`
    is an ablation: fitted as `residual`, and run without the residual term."""
    noise: Literal["independent", "shared"] = "shared"
    """`shared` keeps the real errors' correlation, which confounds every pair."""
    noise_shape: Literal["flow", "gaussian", "none"] = "flow"
    """The last two are ablations. `none` is fitted as `flow`, and run without noise."""
    graph: Graph = DeepShapGraph(method="deepshap")
    lags: Annotated[int, Field(ge=1, le=256)] = 8
    """The steps in a window: the paper's tau."""
    edge_lags: Annotated[int, Field(ge=1, le=256)] | None = None
    """An edge acts at no more than so many neighbouring lags. By default it acts at all."""
    same_step: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of the edges that act within a step."""
    drivers: Annotated[int, Field(ge=0, le=32)] = 0
    """The number of hidden common causes."""
    regimes: RegimeParams | None = None
    transform: Literal["normal_scores", "standard"] = "normal_scores"
    """`normal_scores` keeps values within about the source's range. `standard` has no bounds."""
    transforms: dict[str, Literal["normal_scores", "standard"]] = Field(default_factory=dict)
    """The exceptions to `transform`, by variable."""
    marks: bool = True
    """Whether a variable that has discrete levels stays close to them."""
    clocks: dict[Text, Annotated[float, Field(ge=3, le=1e8)]] = Field(default_factory=dict)
    """Each clock's period in steps, by name. A clock is released as NAME_sin and NAME_cos."""
    harmonics: dict[Text, Annotated[int, Field(ge=1, le=64)]] = Field(default_factory=dict)
    """The highest harmonic of each clock that the networks read, by name. By default it is 1."""
    network: NetworkParams = NetworkParams()
    training: TrainingParams = TrainingParams()
    refinement: RefinementChoice = RefinementChoice()
    adaptation: AdaptationParams | None = None
    seed: Seed = 0

    @field_validator("clocks")
    @classmethod
    def _in_order(cls, clocks: dict[str, float]) -> dict[str, float]:
        """Sort by period. DVC does not notice a change of order, so none may matter."""
        names = sorted(clocks, key=lambda name: (clocks[name], name))
        return {name: clocks[name] for name in names}

    @model_validator(mode="after")
    def _network_can_read_by_lag(self) -> Self:
        is_possible = self.mode == "direct" and self.network.can_read_by_lag
        for key in BY_LAG:
            if getattr(self, key) and not is_possible:
                raise ValueError(
                    f"{key} needs mode: direct, and the backbone mlp with no shared encoder"
                )
        if self.drivers and self.lags < 2:
            raise ValueError("drivers act at lags 1 and 2, so lags should be 2 or more")
        return self

    @property
    def by_lag(self) -> bool:
        """Whether a key is set that needs a network that reads each edge at its own lags."""
        return any(getattr(self, key) for key in BY_LAG)

    @property
    def regime_count(self) -> int:
        """The number of regimes, each of which has its own generator in every task."""
        return self.regimes.count if self.regimes else 1

    @property
    def periods(self) -> list[float]:
        """The clocks' periods in steps, shortest first."""
        return list(self.clocks.values())

    @property
    def highest_harmonics(self) -> tuple[int, ...]:
        """The highest harmonic of each clock, in the order of `periods`. A wave needs two steps."""
        clocks = self.clocks.items()
        return tuple(min(self.harmonics.get(name, 1), int(period // 2)) for name, period in clocks)

    @property
    def tasks(self) -> int:
        """The number of graphs, each of which has its own generator."""
        return self.graph.tasks if isinstance(self.graph, RandomGraphs) else 1


class CounterfactualParams(Document):
    """Each sample is run again with the same noise, under an intervention on one variable.

    What is left out is drawn for each sample.
    """

    target: Text | None = None
    """The variable that is set. By default it is any observed one."""
    value: Annotated[float, Field(ge=-1e30, le=1e30)] | None = None
    """Its value in the source's units. By default it comes from the target's distribution."""
    step: Annotated[int, Field(ge=0)] | None = None
    """The step from which it is set. By default it is any in the first half."""

    @model_validator(mode="after")
    def _value_has_units(self) -> Self:
        if self.value is not None and self.target is None:
            raise ValueError("value is in one variable's units, so it needs a target")
        return self


class SampleParams(Document):
    """The block `sample` holds all that the stage `generate` reads."""

    count: Annotated[int, Field(ge=1, le=10_000_000)] = 480
    length: Annotated[int, Field(ge=1, le=100_000)] = 40
    seed: Seed = 0
    burn_in: Annotated[int, Field(ge=2, le=100_000)] | None = None
    """The steps between the starting window and step 0: at least, and by default, twice `lags`."""
    split: SplitShares = SplitShares()
    """The shares of the samples, or of the tasks where there are many."""
    measured: MeasurementModel | None = None
    """This adds the array `measured`, which is `x` under a measurement model."""
    counterfactual: CounterfactualParams | None = None
    """This adds the array `counterfactual`, which has each sample under an intervention."""
    conditions: list[Observation] = Field(default_factory=list)
    """Each task is published under each of these, as well as clean."""

    @model_validator(mode="after")
    def _intervention_is_within_the_sample(self) -> Self:
        step = self.counterfactual.step if self.counterfactual else None
        if step is not None and step >= self.length:
            raise ValueError(f"counterfactual.step is {step}, and the last is {self.length - 1}")
        return self

    def labels(self, tasks: int) -> tuple[str, list[Split]]:
        """Return the axis that is split, and the split of each place on it."""
        if tasks > 1:
            return "task", self.split.labels(tasks)
        return "sample", self.split.labels(self.count)

    def steps_before(self, lags: int) -> int:
        """Return the length of the burn-in, for a model with this many lags."""
        return self.burn_in or 2 * lags

    def sampling(self, lags: int) -> Sampling:
        """Return what a store records of this block, for a model with this many lags."""
        return Sampling(
            seed=self.seed,
            burn_in=self.steps_before(lags),
            measured=self.measured,
            twins=self.counterfactual is not None,
            conditions=self.conditions,
        )


class CausalTimeParams(DatasetParams):
    """This is an entry of the kind `causaltime` in params.yaml."""

    kind: Literal["causaltime"]
    source: SeriesSource
    model: ModelParams
    sample: SampleParams

    def promises(self) -> dict[str, object]:
        """Return the sizes and settings that a store made from this entry must have."""
        sample = self.sample
        burn_in = sample.steps_before(self.model.lags)
        _, split = sample.labels(self.model.tasks)
        return series_promises(sample.count, sample.length, sample.seed, burn_in) | {
            "task": list(range(self.model.tasks)),
            "split": split,
            "measured": sample.measured.model_dump() if sample.measured else None,
            "twins": sample.counterfactual is not None,
        }

    def conditions(self) -> list[Observation]:
        """Return the conditions under which the dataset is published, besides the clean one."""
        return self.sample.conditions

    def roles(self, observed: list[str]) -> dict[str, str]:
        """Return the role of every released variable, with the residual series and the clocks."""
        return variable_roles(observed, self.model)

    @model_validator(mode="after")
    def _blocks_agree(self) -> Self:
        method = self.model.graph.method
        needed = PRIORS.get(method)
        if needed and getattr(self.source, needed) is None:
            raise ValueError(f"model.graph.method is {method}, which needs source.{needed}")
        axis, labels = self.sample.labels(self.model.tasks)
        if axis == "task" and self.sample.split.test > 0 and "test" not in labels:
            raise ValueError(
                f"sample.split leaves none of the {len(labels)} tasks for the test: "
                "raise model.graph.tasks or sample.split.test"
            )
        shortest = SHORTEST_REGIME * self.model.regime_count
        if self.model.regimes and self.sample.length < shortest:
            raise ValueError(
                f"sample.length is {self.sample.length}, and should be at least {shortest} for "
                f"{self.model.regime_count} regimes"
            )
        burn_in = self.sample.burn_in
        if burn_in is not None and burn_in < 2 * self.model.lags:
            raise ValueError(
                f"sample.burn_in is {burn_in}, and should be at least twice model.lags, "
                f"{2 * self.model.lags}, so that no released step reads the starting window"
            )
        return self


class CausalTimeModel(Stored):
    """This is model.json, which lies beside the weights."""

    kind: Literal["causaltime"]
    variables: list[str]
    """The names of the observed variables, in order."""
    params: ModelParams
    held_out_error: list[float]
    """Each task's root mean square error of the predicted median on held-out data, before
    refinement and in units of each variable's usual step. The last value scores about 1."""
    importance: list[list[float]] | None
    """The importance of each edge as (cause, effect), if it chose the graph."""
    explainer: Literal["DeepExplainer", "GradientExplainer"] | None
    """The part of shap that measured it."""
    same_step_by_regression: bool = False
    """Whether the edges within a step were chosen by regression, and not by importance."""
    refinement_scores: list[Annotated[float, Field(ge=0, le=DIVERGED)]] = Field(
        default_factory=list
    )
    """The discriminative score of each refinement that was tried, if there was a choice.
    It is 1 for a generator that diverged."""

    @property
    def refinement(self) -> RefinementParams:
        """The refinement that was kept: the first with the lowest score."""
        scores = self.refinement_scores or [0]
        return self.params.refinement.in_turn()[scores.index(min(scores))]

    @model_validator(mode="after")
    def _scores_are_of_its_refinements(self) -> Self:
        alternatives = len(self.params.refinement.alternatives)
        if len(self.refinement_scores) > (1 + alternatives if alternatives else 0):
            raise ValueError("refinement_scores has more scores than there were settings to try")
        return self


def variable_roles(observed: list[str], params: ModelParams) -> dict[str, str]:
    """Return the role of every released variable, by name and in order.

    Raises:
        CausalmintError: If a residual series or a clock needs a name that is taken.
    """
    roles = dict.fromkeys(observed, "observed")
    if params.mode == "residual":
        for name in observed:
            residual = f"{name}_residual"
            if residual in observed:
                raise CausalmintError(
                    f'The residual series of "{name}" needs the name "{residual}". '
                    "Rename the column that has it."
                )
            roles[residual] = "residual"
    for name in (f"{clock}_{part}" for clock in params.clocks for part in ("sin", "cos")):
        if name in roles:
            raise CausalmintError(f'A clock needs the name "{name}". Rename it in model.clocks.')
        roles[name] = "clock"
    return roles


def weights_prefix(task: int, regime: int) -> str:
    """Return how the names of one generator's weights begin."""
    return f"{task}-{regime}" if regime else str(task)


def footprint(params: CausalTimeParams, variables: int) -> Footprint:
    """Estimate the sizes for a source with this many variables."""
    model = params.model
    sample = params.sample
    residuals = variables if model.mode == "residual" else 0
    width = variables + residuals + model.drivers + 2 * len(model.clocks)

    measured = 0.0
    if sample.measured:
        measured = MEASURED_SHARE if sample.measured.rounding or sample.measured.gaps else 1
    arrays = 1 + measured
    if sample.counterfactual:
        arrays += 1
    bytes_per_step = model.tasks * sample.count * width * STORED_BYTES
    series = bytes_per_step * sample.length * arrays
    warmup = bytes_per_step * model.lags

    # Only the Parquet files have rows under the conditions, and those have no counterfactuals.
    under_conditions = 0.0
    for condition in sample.conditions:
        seen = sample.count * condition.steps_seen(sample.length)
        seen = min(seen, condition.length or seen)
        hidden = condition.hide if isinstance(condition.hide, int) else len(condition.hide)
        values = model.tasks * seen * max(width - hidden, 0) * (1 - condition.gaps)
        share = MEASURED_SHARE if condition.levels else 1
        under_conditions += values * STORED_BYTES * share * (1 + measured)

    # A batch is computed at full size and with its burn-in, however few samples are asked for.
    steps = sample.steps_before(model.lags) + sample.length
    noise_and_states = variables + width
    counterfactuals_or_checks = width if sample.counterfactual else variables  # They take turns.
    batch = min(sample.count, SAMPLES_PER_BATCH) if model.by_lag else SAMPLES_PER_BATCH
    generating = batch * steps * FLOAT32_BYTES * (noise_and_states + counterfactuals_or_checks)
    replaying = min(sample.count, SAMPLES_PER_BATCH) * sample.length * width * REPLAY_BYTES

    request = f"{sample.count:,} samples of {sample.length:,} steps"
    less_disk = "sample.count or sample.length"
    if model.tasks > 1:
        request = f"{model.tasks:,} tasks, each with {request}"
        less_disk = f"model.graph.tasks, {less_disk}"
    return Footprint(
        request=request,
        store=series + warmup,
        parquet=series + under_conditions,
        memory=max(generating, replaying),
        less_disk=less_disk,
        less_memory="sample.length or sample.burn_in" if sample.burn_in else "sample.length",
    )


GENERATOR = Generator(
    task_type="series",
    params=CausalTimeParams,
    model_document=CausalTimeModel,
    ingest=Deferred("causalmint.tables.ingest:ingest"),
    fit=Deferred("causalmint.generators.causaltime.fit:fit"),
    generate=Deferred("causalmint.generators.causaltime.generate:generate"),
    mechanism=Deferred("causalmint.generators.causaltime.mechanism:mechanism"),
    claims=Deferred("causalmint.generators.causaltime.audit:claims"),
    redraw=Deferred("causalmint.generators.causaltime.replay:redraw"),
    footprint=footprint,
    variants=Deferred("causalmint.generators.causaltime.ablations:variants"),
)
