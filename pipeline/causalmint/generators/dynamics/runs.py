"""Seeded runs of a system: those that become samples, and the pilot runs of `fit`."""

import math
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from causalmint.generators.dynamics.kernels import Keys, advance, normals
from causalmint.generators.dynamics.params import BURN_IN, SampleParams
from causalmint.generators.dynamics.system import (
    STARTS,
    SUBSTEPS,
    Block,
    Floats,
    Sum,
    System,
    Values,
    Variable,
    pack,
    variables_from,
)

A = TypeVar("A")
B = TypeVar("B")

STAGGER = 200
"""Up to this many steps are added to a burn-in, or samples that share a start would be in step."""
STRIDE = 11
"""A run that is drawn again moves on by this many starts, and so can reach all of them."""

STEPS_PER_PERIOD = 100
STEPS_EXPLORED = 200 * STEPS_PER_PERIOD
TRANSIENT_STEPS = 10 * STEPS_PER_PERIOD
PILOT_STEPS = 1000
PILOT_RUNS = 24
FEWEST_SURVIVORS = 2


class Draw(NamedTuple):
    """These are the arguments of `run` for one attempt at a sample."""

    keys: Keys
    starts: list[int]
    burn_in: int

    @classmethod
    def of(cls, params: SampleParams, task: int, sample: int, redrawn: int) -> Self:
        """Return the attempt that follows `redrawn` diverged ones."""
        keys = keys_of(params.seed, task, [sample], [redrawn])
        start = params.seed + sample + redrawn * STRIDE
        return cls(keys, [start], params.burn_in + keys.item() % STAGGER)


def keys_of(seed: int, task: int, samples: Iterable[int], redrawn: Iterable[int]) -> Keys:
    """Return the key to each sample's noise, given how often the sample was drawn again."""
    pairs = zip(samples, redrawn, strict=True)
    seeds = [np.random.SeedSequence(seed, spawn_key=(task, *pair)) for pair in pairs]
    return np.concatenate([each.generate_state(1, np.uint64) for each in seeds])


def run(
    system: System, keys: Keys, starts: Sequence[int], burn_in: int, length: int
) -> tuple[Values, NDArray[np.bool_]]:
    """Run a system once for each key, from the starts with these numbers.

    Each step is rounded to float32 before the next, so the stored values are the whole state.

    Returns:
        The runs as (sample, burn_in + length, variable), and which of them did not diverge.
    """
    lags = system.longest_lag
    count = len(system.unit)
    series = np.full((len(keys), lags + burn_in + length, count), np.nan, dtype=np.float32)
    initial = system.starts.T[np.array(starts) % STARTS] + system.jitter * normals(keys, count)
    series[:, :lags] = initial[:, None] - system.drift * (burn_in - BURN_IN)
    survived = advance(system, series, series, keys, lags, -burn_in)
    return series[:, lags:], survived


def run_once(system: System, burn_in: int, length: int) -> Floats | None:
    """Run from the first start. Return (time, variable) after the burn-in, unless it diverges."""
    (series,), (survived,) = run(system, np.zeros(1, np.uint64), [0], burn_in, length)
    return series[burn_in:].astype(np.float64) if survived else None


def on_all_cores(function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map a function over items in threads, as many as OMP_NUM_THREADS allows.

    The kernels release the interpreter's lock, and Dask's workers set that variable.
    """
    count = int(os.getenv("OMP_NUM_THREADS") or os.cpu_count() or 1)
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(function, items))


@dataclass(frozen=True)
class Flow:
    """A flow is an autonomous system of differential equations, with an initial state."""

    name: str
    derivatives: Callable[[Sequence[int]], dict[int, Sum]]
    """This returns the equations, given the place of each variable in a larger system."""
    initial: list[float]
    interval: float
    period: float
    """The time that 100 steps take, which for a named system is its dominant period."""
    angles: list[int]
    """The variables that wrap at 2 pi."""
    text: list[str]
    """The equations, for people to read."""
    substeps: int = SUBSTEPS
    """The integrator's steps in an interval, where there is noise."""
    diffusion: list[float] | None = None
    """Each variable's g in dx = f(x) dt + g dW, if noise is part of the system."""

    def wraps_at(self, variable: int) -> float:
        """Return the value at which a variable wraps, or 0 if it does not."""
        return 2 * math.pi if variable in self.angles else 0.0

    def without_noise(self) -> System:
        """Return the flow as a system that starts exactly at `initial`, and can go anywhere."""
        variables = [
            Variable(starts=np.full(STARTS, value), period=self.wraps_at(i), reach=1e30, jitter=0)
            for i, value in enumerate(self.initial)
        ]
        return pack([Block(self.derivatives(range(len(variables))), self.interval)], variables)

    def with_diffusion(self) -> System:
        """Return the system of `without_noise` with the flow's diffusion, if it has any."""
        system = self.without_noise()
        if self.diffusion is None:
            return system
        substeps = np.array([self.substeps], dtype=np.uint32)
        return system._replace(noise=np.array(self.diffusion, dtype=float), substeps=substeps)

    def explore(self) -> Floats | None:
        """Return a long run (step, variable) without its transient, or None if it diverges."""
        return run_once(self.with_diffusion(), TRANSIENT_STEPS, STEPS_EXPLORED - TRANSIENT_STEPS)


@dataclass(frozen=True)
class Attractor:
    """This is a flow at one level of noise, with what runs of it have shown."""

    flow: Flow
    states: Floats
    """A long run with no noise but the flow's own diffusion, as (step, variable)."""
    noise: float
    """How far noise alone would move a variable in one period, in its standard deviations."""
    pilots: Values = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    """The pilot runs with this noise that did not diverge, as (run, step, variable)."""

    def with_pilots(self, seed: int) -> Self:
        """Make the pilot runs. They do not depend on the other systems or levels of a dataset."""
        rng = np.random.default_rng([seed, zlib.crc32(f"{self.flow.name} {self.noise}".encode())])
        system = self.system(rng)
        keys = rng.integers(2**64, size=PILOT_RUNS, dtype=np.uint64)
        series, survived = run(system, keys, range(PILOT_RUNS), BURN_IN, PILOT_STEPS)
        return replace(self, pilots=series[survived])

    @property
    def failure(self) -> str | None:
        """Why this level of noise cannot work, or None if enough pilot runs survived."""
        if len(self.pilots) >= FEWEST_SURVIVORS:
            return None
        diverged = f"{PILOT_RUNS - len(self.pilots)} of {PILOT_RUNS} pilot runs diverged"
        return f"{self.flow.name} at noise {self.noise:g}: {diverged}"

    def block(self, places: Sequence[int]) -> Block:
        """Return the equations, with the variables at these places of a system."""
        substeps = self.flow.substeps if self.noise > 0 or self.flow.diffusion else 0
        return Block(self.flow.derivatives(places), self.flow.interval, substeps)

    def variables(self, rng: np.random.Generator) -> list[Variable]:
        """Describe the variables, with starts on the attractor and the pilot runs' moments."""
        variables = []
        for i, variable in enumerate(variables_from(self.states, rng)):
            noise = self.noise * variable.scale / math.sqrt(self.flow.period)
            if self.flow.diffusion:
                noise = self.flow.diffusion[i]
            variable = replace(variable, noise=noise, period=self.flow.wraps_at(i))
            if len(self.pilots):
                values = self.pilots[:, BURN_IN:, i].T
                variable = replace(variable, mean=float(values.mean()), scale=float(values.std()))
            variables.append(variable)
        return variables

    def system(self, rng: np.random.Generator, last: int | None = None) -> System:
        """Return the flow as a system by itself. The variable `last` is moved behind the others."""
        variables = self.variables(rng)
        order = sorted(range(len(variables)), key=lambda i: i == last)
        places = np.argsort(order).tolist()
        return pack([self.block(places)], [variables[i] for i in order])
