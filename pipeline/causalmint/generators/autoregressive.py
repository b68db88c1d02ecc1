"""A plug-in's transition function becomes a whole generator of series here.

The process is x[t] = step(x[t - lags], ..., x[t - 1], u[t]), where u[t] holds one independent
standard normal draw for each variable. The plug-in gives `step`, a way to fit its weights, and the
graph that it claims. This module does the seeding, the burn-in, the splits and the store.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, create_model
from scipy.special import ndtri

from causalmint.errors import CausalmintError
from causalmint.generators.interface import (
    MODEL_JSON,
    MODEL_WEIGHTS,
    NEEDS_SOURCE,
    REPLAY_BYTES,
    STORED_BYTES,
    Claims,
    Deferred,
    Footprint,
    Generated,
    Generator,
    Unchecked,
    Verdict,
)
from causalmint.io.stores import SAMPLES_PER_SHARD, Model
from causalmint.schema.base import Document, Stored
from causalmint.schema.layout import STORE
from causalmint.schema.params import DatasetParams, Seed, SplitShares, series_promises
from causalmint.schema.sources import SeriesSource
from causalmint.schema.stores import Sampling
from causalmint.tables.episodes import fitted_part
from causalmint.tasks.graph.mechanisms import Probes, series_coordinates

# These two arrays are kept beside the plug-in's own weights.
MEAN = "causalmint.mean"
SCALE = "causalmint.scale"
MOST_REAL_STEPS = 10  # A few rows of statistics, such as medians, can equal real steps by chance.
NOT_RERUN = "The burn-in is not run again, since a plug-in's process may amplify rounding."

Weights = Mapping[str, NDArray[Any]]
Values = NDArray[np.float32]
S = TypeVar("S", bound="Settings")


class Settings(Document):
    """A plug-in subclasses this to define the block `model` of its entry in params.yaml.

    It is a pydantic model, which refuses unknown keys and values of the wrong type.
    """

    lags: Annotated[int, Field(ge=1, le=64)] = 1
    """How many earlier steps the transition function is given."""


class SampleParams(Document):
    """The block `sample` says how many series to generate, and how."""

    count: Annotated[int, Field(ge=1, le=10_000_000)] = 480
    length: Annotated[int, Field(ge=1, le=100_000)] = 40
    seed: Seed = 0
    burn_in: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The steps before step 0, in which a series forgets that it began at the source's mean."""
    split: SplitShares = SplitShares()


class _Entry(DatasetParams):
    source: SeriesSource
    model: Settings
    sample: SampleParams

    def promises(self) -> dict[str, object]:
        sample = self.sample
        return series_promises(sample.count, sample.length, sample.seed, sample.burn_in)


def series_generator(
    kind: str,
    *,
    settings: type[S],
    fit: Callable[[S, NDArray[np.float64]], Mapping[str, ArrayLike]],
    step: Callable[[Weights, NDArray[np.float64], NDArray[np.float64]], ArrayLike],
    graph: Callable[[Weights], ArrayLike],
    method: str,
    assumptions: Sequence[str],
    libraries: Sequence[str] = (),
) -> Generator:
    """Make a generator of time series that is fitted to a table.

    Args:
        kind: The name of its entry point, and so the `kind` of its entries in params.yaml.
        settings: The model of an entry's block `model`.
        fit: `fit(settings, x)` returns the weights, as arrays of numbers by name. `x` is the real
            data (episode, time, variable), with NaN in gaps, and without the episodes that are
            held out to measure disclosure. The weights are published, so they must hold no
            real step.
        step: `step(weights, history, noise)` returns the next step (batch, variable). `history`
            is (batch, lag, variable), oldest step first, and `noise` is standard normal
            (batch, variable). It must draw no random numbers of its own.
        graph: `graph(weights)` returns the edges (lag, cause, effect) for the lags 1 to `lags`.
            The certificate checks them against `step`.
        method: A few sentences for the datasheet on how the data are made.
        assumptions: Sentences for the datasheet on what a discovery method may assume.
        libraries: The packages that these functions compute with, whose versions are recorded.
    """
    tag: Any = Literal[kind]
    process = _Process(fit, step, graph, method, list(assumptions))
    return Generator(
        task_type="series",
        params=create_model("Entry", __base__=_Entry, kind=(tag, ...), model=(settings, ...)),
        model_document=create_model(
            "Description",
            __base__=Stored,
            kind=(tag, ...),
            params=(settings, ...),
            variables=(list[str], ...),
        ),
        ingest=Deferred("causalmint.tables.ingest:ingest"),
        fit=process.fit,
        generate=process.generate,
        mechanism=process.mechanism,
        claims=process.claims,
        footprint=_footprint,
        libraries=("scipy", *libraries),
        uses_torch=False,
    )


class _Mechanism:
    """This is the fitted transition function, which makes the data and which is certified."""

    def __init__(self, step: Callable[..., ArrayLike], model: Model) -> None:
        self.weights = dict(model.weights)
        self.mean = self.weights.pop(MEAN)
        self.scale = self.weights.pop(SCALE)
        self.variables: list[str] = model.description["variables"]
        self.roles = ["observed"] * len(self.variables)
        self.lags: int = model.description["params"]["lags"]
        self._step = partial(step, self.weights)

    def step(self, history: Values, noise: Values, held: Values | None = None) -> Values:
        """Return the next step. No equation reads its own step, so `held` has no effect."""
        with np.errstate(over="ignore", invalid="ignore"):  # Divergence is reported by the caller.
            values = np.asarray(self._step(history.astype(float), noise.astype(float)), np.float32)
        if values.shape != noise.shape:
            raise CausalmintError(
                f"The plug-in's `step` returned the shape {values.shape}, and should return "
                f"(batch, variable), which is {noise.shape}."
            )
        return values

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """Return the draws (sample, step, variable) from step 0 on."""
        return self._draws(sampling, samples, steps)[:, sampling.burn_in :]

    def run(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """Return series (sample, step, variable) that begin `lags` steps before step 0."""
        draws = self._draws(sampling, samples, steps)
        shape = (len(samples), self.lags + draws.shape[1], len(self.variables))
        series = np.empty(shape, np.float32)
        series[:, : self.lags] = self.mean
        for time in range(draws.shape[1]):
            history = series[:, time : time + self.lags]
            series[:, time + self.lags] = self.step(history, draws[:, time])
        diverged = np.flatnonzero(~np.isfinite(series).all(axis=(0, 1)))
        if diverged.size:
            raise CausalmintError(
                f'The generator diverged: "{self.variables[diverged[0]]}" is no longer finite.\n'
                "Change the block `model` in params.yaml, so that the fitted process is stable."
            )
        return series[:, sampling.burn_in :]

    def _draws(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """Return the draws from the burn-in on, which depend on the seed and the sample alone.

        They are made from raw bits, since a later numpy may draw other normal values.
        """
        shape = (sampling.burn_in + steps, len(self.variables))
        draws = np.empty((len(samples), *shape), np.float32)
        for row, sample in enumerate(samples):
            bits = np.random.PCG64([sampling.seed, sample]).random_raw(shape)
            draws[row] = ndtri(((bits >> np.uint64(12)) + 0.5) / 2**52)
        return draws


@dataclass(frozen=True)
class _Process:
    """This holds what a plug-in gives, and its methods are the functions of a `Generator`."""

    fit_weights: Callable[..., Mapping[str, ArrayLike]]
    step: Callable[..., ArrayLike]
    graph: Callable[[Weights], ArrayLike]
    method: str
    assumptions: list[str]

    def fit(self, settings: Settings, real: xr.Dataset, device: str) -> Model:
        x = fitted_part(real, settings.lags)["x"].values.astype(np.float64)
        fitted = self.fit_weights(settings, x.copy())
        weights = {name: np.asarray(array) for name, array in fitted.items()}
        for name, array in weights.items():
            _check_weight(name, array, x)
        weights[MEAN] = np.nanmean(x, axis=(0, 1))
        weights[SCALE] = np.nanstd(x, axis=(0, 1))
        variables = real["variable"].values.tolist()
        return Model({"params": settings.model_dump(), "variables": variables}, weights)

    def mechanism(self, model: Model, device: str, task: int) -> Any:
        return _Mechanism(self.step, model)

    def generate(
        self, sample: SampleParams, model: Model, real: xr.Dataset, device: str
    ) -> Generated:
        mechanism = self.mechanism(model, device, 0)
        sampling = Sampling(seed=sample.seed, burn_in=sample.burn_in)
        starts = range(0, sample.count, SAMPLES_PER_SHARD)

        def make(numbers: range) -> Iterator[xr.Dataset]:
            for number in numbers:
                first = starts[number]
                samples = range(first, min(first + SAMPLES_PER_SHARD, sample.count))
                series = mechanism.run(sampling, samples, sample.length)
                arrays = {
                    "warmup": (("sample", "before", "variable"), series[:, : mechanism.lags]),
                    "x": (("sample", "time", "variable"), series[:, mechanism.lags :]),
                }
                part = xr.Dataset(arrays, {"sample": samples})
                if number == 0:
                    part = part.assign(
                        self._graphs(mechanism, Probes.of(part, mechanism, sampling))
                    )
                yield part.expand_dims(task=[0])

        roles = dict.fromkeys(mechanism.variables, "observed")
        split = ("sample", sample.split.labels(sample.count))
        axes = series_coordinates(roles, 1, sample.count, sample.length, mechanism.lags, split)
        return Generated(axes, sampling, self.method, self.assumptions, len(starts), make)

    def _graphs(self, mechanism: _Mechanism, probes: Probes) -> dict[str, Any]:
        """Return the graphs that the plug-in claims, and the measured confounding and strength."""
        claimed = np.asarray(self.graph(mechanism.weights)) != 0
        square = (len(mechanism.variables),) * 2
        if claimed.shape != (mechanism.lags, *square):
            raise CausalmintError(
                f"The plug-in's `graph` returned the shape {claimed.shape}, and should return "
                f"(lag, cause, effect), which is {(mechanism.lags, *square)}."
            )
        within_a_step = np.zeros((1, *square), bool)
        return {
            "graph": (("cause", "effect"), claimed.any(axis=0)),
            "lagged_graph": (("lag", "cause", "effect"), np.concatenate([within_a_step, claimed])),
            "confounded": (("cause", "effect"), probes.confounded()),
            "strength": (("cause", "effect"), probes.strength()),
        }

    def claims(self, entry: _Entry, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
        sample = entry.sample
        unchecked = [
            Unchecked(MODEL_WEIGHTS, "", NEEDS_SOURCE, "that they were fitted as the recipe says"),
            Unchecked(MODEL_JSON, "variables", NEEDS_SOURCE, "that they are the source's names"),
            Unchecked(STORE, "step_seconds", NEEDS_SOURCE),
            Unchecked(STORE, "warmup", NOT_RERUN),
        ]
        return Claims(
            assumptions=self.assumptions,
            method=self.method,
            sampling=Sampling(seed=sample.seed, burn_in=sample.burn_in),
            coordinates={"split": ("sample", sample.split.labels(sample.count))},
            verdict=Verdict(unchecked=unchecked),
        )


def _check_weight(name: str, array: NDArray[Any], real: NDArray[np.float64]) -> None:
    """Refuse an array that is not numbers, or that holds copies of real steps.

    Only copies in the source's own units are found.
    """
    if array.dtype.kind not in "biuf":
        raise CausalmintError(f'The plug-in\'s `fit` returned "{name}", which is not numbers.')
    variables = real.shape[-1]
    real_steps = {step.tobytes() for step in real.astype(np.float32).reshape(-1, variables)}
    for axis in np.flatnonzero(np.equal(array.shape, variables)):
        rows = np.moveaxis(array, axis, -1).astype(np.float32).reshape(-1, variables)
        copies = real_steps & {row.tobytes() for row in rows}
        if len(copies) > MOST_REAL_STEPS:
            raise CausalmintError(
                f'The plug-in\'s `fit` returned "{name}", which holds {len(copies):,} real steps.\n'
                "Weights are published with a release, so they must not hold the source's data."
            )


def _footprint(entry: _Entry, variables: int) -> Footprint:
    sample = entry.sample
    stored = sample.count * sample.length * variables * STORED_BYTES
    at_once = min(sample.count, SAMPLES_PER_SHARD) * sample.length * variables
    return Footprint(
        request=f"{sample.count:,} samples of {sample.length:,} steps",
        store=stored,
        parquet=stored,
        memory=at_once * REPLAY_BYTES,
        less_disk="sample.count or sample.length",
        less_memory="sample.length",
    )
