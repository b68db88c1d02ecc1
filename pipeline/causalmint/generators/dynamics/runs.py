"""The pilot run of a coupled system, filled in as its equations are written.

Seeded runs of a system.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from causalmint.generators.dynamics.kernels import advance, normals
from causalmint.generators.dynamics.params import BURN_IN
from causalmint.generators.dynamics.system import STARTS, Block, System, Variable, pack

A = TypeVar("A")
B = TypeVar("B")
Values = NDArray[np.float32]
Keys = NDArray[np.uint64]

PILOT_STEPS = 1000


def keys_of(seed: int, task: int, samples: Iterable[int], redrawn: Iterable[int]) -> Keys:
    return np.array(
        [
            np.random.SeedSequence(seed, spawn_key=(task, *draw)).generate_state(1, np.uint64)[0]
            for draw in zip(samples, redrawn, strict=True)
        ]
    )


def run(
    system: System, keys: Keys, starts: Sequence[int], burn_in: int, length: int
) -> tuple[Values, NDArray[np.bool_]]:
    """(sample, burn_in + length, variable), and which samples did not diverge.

    Each step is rounded to float32 before the next, so the stored values are the whole state.
    """
    lags, n = int(system.lags[0]), len(system.unit)
    series = np.full((len(keys), lags + burn_in + length, n), np.nan, dtype=np.float32)
    first = system.starts.T[np.array(starts) % STARTS] + system.jitter * normals(keys, n)
    series[:, :lags] = first[:, None] - system.drift * (burn_in - BURN_IN)
    sound = advance(system, series, series, keys, lags, -burn_in)
    return series[:, lags:], sound


def pilot(system: System, count: int, rng: np.random.Generator) -> Values:
    """Those of `count` runs that did not diverge, with their burn-in."""
    keys = rng.integers(2**64, size=count, dtype=np.uint64)
    series, sound = run(system, keys, range(count), BURN_IN, PILOT_STEPS)
    return series[sound]


def on_all_cores(function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """The kernels release the interpreter's lock. Dask's workers set OMP_NUM_THREADS."""
    with ThreadPoolExecutor(int(os.getenv("OMP_NUM_THREADS") or os.cpu_count() or 1)) as threads:
        return list(threads.map(function, items))


RUNS = 4
MOST_GROWTH = 3.0
MOST_DRIFT = 1.0  # spreads in the length of a pilot run


class DivergedError(Exception):
    pass


def survives(system: System, children: list[int], keys: Keys) -> bool:
    """Say whether a finished system can run for long, from starts such as its samples will have.

    It must stay within reach, and the variables `children` must not drift, as those of some
    systems do for ever under a steady push. The pilot run cannot tell: it is short, and is made
    node by node, before starts and spreads are final.
    """
    stretch = 2 * PILOT_STEPS
    has_ramps = system.drift[system.period == 0].any()
    if has_ramps:
        # Longer and fewer runs, which begin and end with a stretch in which the force is level.
        keys, burn_in, length = keys[:2], BURN_IN + stretch + PILOT_STEPS // 2, 2 * stretch
    else:
        burn_in, length = BURN_IN, stretch
    starts = range(0, STARTS, STARTS // len(keys))
    series, sound = run(system, keys, starts, burn_in, length)
    if not sound.all():
        return False
    spreads = series[:, BURN_IN:, children] / system.scale[children]
    for steps in (spreads[:, :stretch], spreads[:, -stretch:]):
        early, late = (half.mean(axis=(0, 1)) for half in np.split(steps, 2, axis=1))
        if (np.abs(late - early) > MOST_DRIFT).any():
            return False
    return True


class Rehearsal:
    def __init__(
        self, variables: int, lags: int, standardised: bool, rng: np.random.Generator
    ) -> None:
        self.variables, self.lags, self.standardised = [Variable()] * variables, lags, standardised
        self.series = np.zeros((RUNS, BURN_IN + PILOT_STEPS, variables), dtype=np.float32)
        self.keys = rng.integers(2**64, size=RUNS, dtype=np.uint64)

    def run(self, blocks: Sequence[Block]) -> bool:
        """Fill in their variables from the others. Returns whether they stayed within reach."""
        system = pack(blocks, self.variables, self.lags)
        return bool(advance(system, self.series, self.series, self.keys, self.lags, 0).all())

    def measure(self, variables: range, has_starts: bool) -> None:
        """Take their means and spreads from the run, and standardise them if that is asked."""
        for v in variables:
            old, stored = self.variables[v], self.series[..., v]
            states = stored * old.scale + old.mean if old.standardised else stored
            mean, scale = float(states[:, BURN_IN:].mean()), float(states[:, BURN_IN:].std())
            if not scale > 1e-4 * abs(mean):
                raise DivergedError
            starts = old.starts if has_starts else np.full(STARTS, mean)
            self.variables[v] = replace(
                old, mean=mean, scale=scale, starts=starts, standardised=self.standardised
            )
            self.series[..., v] = (states - mean) / scale if self.standardised else states

    def take_starts(self, variables: range) -> None:
        """Have samples start these variables from states that they took in the run.

        Forcing can move a system far from its own attractor, or bring it almost to rest. A start
        on that attractor would then be so many spreads away that it counts as diverged at once.
        """
        steps = np.linspace(BURN_IN, BURN_IN + PILOT_STEPS - 1, STARTS // RUNS).astype(int)
        for v in variables:
            old, stored = self.variables[v], self.series[:, steps, v].ravel().astype(np.float64)
            states = stored * old.scale + old.mean if old.standardised else stored
            self.variables[v] = replace(old, starts=states)

    def is_steady(self, variables: list[int]) -> bool:
        """A loop can grow too slowly to go out of reach in a pilot run."""
        changes = np.abs(np.diff(self.series[:, BURN_IN:, variables], axis=1))
        early, late = (half.mean(axis=(0, 1)) for half in np.array_split(changes, 2, axis=1))
        return bool((late < MOST_GROWTH * early).all())
