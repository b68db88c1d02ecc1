"""The step of a `System`, compiled by numba.

All compiled code is in this file, because numba's cache does not notice a change in another.
Nothing here fuses or reorders arithmetic, so a step gives nearly the same bits on every processor.

The kernels share three scratch arrays. `registers` are those of the system. `work` (row, slot) has
a row for the slope at each Runge-Kutta stage, then one for the trial state and one for the state.
`draws` holds a block's normal draws for one step. In the integrators, y is the state and h the
size of a step.
"""

import math
import pickle
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps
from numpy.typing import NDArray
from scipy.integrate import DOP853

from causalmint.generators.dynamics.system import FUNCTIONS, Floats, System

F = TypeVar("F", bound=Callable[..., Any])
Series = NDArray[np.floating[Any]]
Keys = NDArray[np.uint64]

TOLERANCE = 1e-13
MOST_STEPS = 20_000  # The adaptive method gives up after this many within one interval.
SIN, COS, TANH, SIGMOID, RELU, EXP, LOG, ABS, SIGN, INVERSE = range(1, len(FUNCTIONS))
TRIAL, STATE = -2, -1  # These are rows of `work`.
# This is the Butcher tableau of Dormand and Prince's method, with its two estimates of the error.
A, B = DOP853.A.copy(), DOP853.B.copy()
E3, E5 = DOP853.E3, DOP853.E5
STAGES = DOP853.n_stages


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each entry holds a checksum, and its own key, since a damaged index can point to another."""

    def save(self, key: Any, data: Any) -> None:
        """Save an entry with its checksum."""
        content = dumps((key, data))
        super().save(key, (sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        """Return the entry, or None if it is absent or damaged."""
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            checksum, content = super().load(key)
            if sha256(content).digest() == checksum:
                saved_key, data = pickle.loads(content)
                return data if saved_key == key else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source_stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save the compiled function if the disk allows. It runs either way."""
        with suppress(OSError):
            super().save_overload(signature, compiled)


def with_cache(dispatcher: Any) -> Any:
    """Give a function from `numba.njit` a cache in which damaged entries are compiled again.

    This uses private parts of numba, since no public one serves. With `cache=True`, numba trusts
    its files: one that a full disk left short stops every later run, and a changed byte of machine
    code is executed. Its settings say only where the files lie. Checking them from outside would
    race with other workers that write them, and without a cache every process would compile the
    kernels again. Tests hold these classes to the installed numba.
    """
    with suppress(RuntimeError):  # No folder can be written, so each run compiles afresh.
        dispatcher._cache = _CheckedCache(dispatcher.py_func)
    return dispatcher


def compiled(function: F) -> F:
    """Compile and cache a function, which releases the interpreter's lock while it runs."""
    return cast(F, with_cache(numba.njit(function, nogil=True, error_model="numpy")))


def inlined(function: F) -> F:
    """Compile a function that allocates nothing into its callers.

    Counting references to its arrays would take longer than its work. Only the private option
    `_nrt` turns that off.
    """
    return cast(F, numba.njit(function, error_model="numpy", _nrt=False, forceinline=True))


@compiled
def advance(
    system: System, series: Series, out: Series, keys: Keys, first_row: int, first_step: int
) -> NDArray[np.bool_]:
    """Compute `out` (sample, time, variable) from `first_row` on, each step from those in `series`.

    To generate, both are one array. `first_step` is the number of that row's step. A step's number
    and its sample's key decide its noise.

    Returns:
        Which samples did not diverge. The others stop early.
    """
    registers = _new_registers(system)
    widest_block = np.diff(system.first_slot).max()
    work = np.empty((STAGES + 3, widest_block))
    draws = np.empty(widest_block * (system.substeps.max() + 1) + 1)
    survived = np.ones(len(series), dtype=np.bool_)
    for sample in range(len(series)):
        for row in range(first_row, series.shape[1]):
            key = _mix(keys[sample] + _mix(np.uint64(first_step + row - first_row)))
            if not _step(system, registers, work, draws, series[sample], out[sample], row, key):
                survived[sample] = False
                break
    return survived


@compiled
def right_sides(system: System, windows: Floats) -> Floats:
    """Evaluate each variable's derivative or function, as (probe, variable).

    `windows` (probe, step, variable) each end in the step that is computed.
    """
    registers = _new_registers(system)
    sides = np.empty((len(windows), len(system.unit)))
    for probe in range(len(windows)):
        _load(system, registers, windows[probe], windows.shape[1] - 1)
        _evaluate(system, registers, 0, len(system.function))
        for slot in range(len(system.target)):
            sides[probe, system.target[slot]] = registers[system.output[slot]]
    return sides


@compiled
def normals(keys: Keys, count: int) -> Floats:
    """Return `count` standard normal draws for each key, as (key, draw)."""
    draws = np.empty((len(keys), count + 1))
    for row in range(len(keys)):
        _draw_normals(draws[row], count, keys[row])
    return draws[:, :count]


@compiled
def _new_registers(system: System) -> Floats:
    return np.ones(1 + len(system.unit) * (2 + system.lags[0]) + len(system.function))


@inlined
def _step(
    system: System,
    registers: Floats,
    work: Floats,
    draws: Floats,
    series: Series,
    out: Series,
    row: int,
    key: np.uint64,
) -> bool:
    """Compute one row of `out` (time, variable), and say whether the run has not diverged."""
    _load(system, registers, series, row)
    y = work[STATE]
    for block in range(len(system.interval)):
        first = np.intp(system.first_slot[block])
        targets = system.target[first : system.first_slot[block + 1]]
        size = len(targets)
        is_flow = system.interval[block] > 0
        is_noisy = False
        _evaluate(system, registers, system.first_line[block], system.first_moving[block])
        for i in range(size):
            y[i] = registers[1 + targets[i] if is_flow else system.output[first + i]]
            is_noisy |= system.noise[targets[i]] != 0
        if is_noisy:
            _draw_normals(draws, size * (system.substeps[block] + 1), _mix(key + np.uint64(block)))

        if not is_flow:
            if is_noisy:
                for i in range(size):
                    y[i] += system.noise[targets[i]] * draws[i]
        elif system.substeps[block]:
            _split_steps(system, registers, work, draws, block, size, is_noisy)
        elif not _adaptive_steps(system, registers, work, block, size):
            return False

        for i in range(size):
            variable = targets[i]
            state = y[i] % system.period[variable] if system.period[variable] else y[i]
            out[row, variable] = (state - system.centre[variable]) / system.unit[variable]
            registers[1 + len(system.unit) + variable] = series[row, variable]
            if not abs(out[row, variable] - system.mean[variable]) <= system.reach[variable]:
                return False
    return True


@inlined
def _split_steps(
    system: System,
    registers: Floats,
    work: Floats,
    draws: Floats,
    block: int,
    size: int,
    is_noisy: bool,
) -> None:
    """Integrate dy = f(y) dt + noise dW over one interval, by Strang splitting.

    A classical Runge-Kutta step of the drift lies between two half steps of the noise. The weak
    order is 2, and without noise the order is 4.
    """
    y, trial = work[STATE], work[TRIAL]
    count = system.substeps[block]
    h = system.interval[block] / count
    for substep in range(count + 1):
        if is_noisy:
            root = math.sqrt(h if 0 < substep < count else h / 2)
            for i in range(size):
                variable = system.target[system.first_slot[block] + i]
                y[i] += system.noise[variable] * root * draws[substep * size + i]
        if substep == count:
            break
        for stage in range(4):
            ahead = h if stage == 3 else h / 2
            for i in range(size):
                trial[i] = y[i] + ahead * work[stage - 1, i] if stage else y[i]
            _slope(system, registers, block, size, trial, work[stage])
        for i in range(size):
            k1, k2, k3, k4 = work[0, i], work[1, i], work[2, i], work[3, i]
            y[i] += h * (k1 + 2 * (k2 + k3) + k4) / 6


@inlined
def _adaptive_steps(system: System, registers: Floats, work: Floats, block: int, size: int) -> bool:
    """Integrate over one interval, and say whether its end was reached.

    This is Dormand and Prince's method of order 8, with Hairer's estimate of the error.
    """
    y, trial = work[STATE], work[TRIAL]
    h = remaining = system.interval[block]
    _slope(system, registers, block, size, y, work[0])
    for _ in range(MOST_STEPS):
        for stage in range(1, STAGES + 1):
            weights = A[stage] if stage < STAGES else B
            for i in range(size):
                trial[i] = y[i] + h * _weighted_slope(weights, work, stage, i)
            _slope(system, registers, block, size, trial, work[stage])
        fifth = third = 0.0
        for i in range(size):
            variable = system.target[system.first_slot[block] + i]
            allowed = TOLERANCE * (system.scale[variable] * system.unit[variable] + abs(y[i]))
            fifth += (_weighted_slope(E5, work, STAGES + 1, i) / allowed) ** 2
            third += (_weighted_slope(E3, work, STAGES + 1, i) / allowed) ** 2
        error = h * fifth / math.sqrt(size * (fifth + 0.01 * third) + 1e-300)
        if error <= 1:
            for i in range(size):
                y[i] = trial[i]
                work[0, i] = work[STAGES, i]  # The last slope is the next step's first.
            remaining -= h
            if remaining <= 0:
                return True
        growth = min(max(0.9 * error**-0.125, 0.2), 10.0) if error < math.inf else 0.2
        h = min(remaining, h * growth)
    return False


@inlined
def _weighted_slope(weights: Floats, work: Floats, stages: int, slot: int) -> float:
    total = 0.0
    for stage in range(stages):
        total += weights[stage] * work[stage, slot]
    return total


@inlined
def _slope(
    system: System, registers: Floats, block: int, size: int, y: Floats, out: Floats
) -> None:
    """Write a block's derivatives at the state `y` into `out`."""
    first = np.uint64(system.first_slot[block])
    for i in range(np.uint64(size)):
        registers[np.uint64(1) + system.target[first + i]] = y[i]
    _evaluate(system, registers, system.first_moving[block], system.first_line[block + 1])
    for i in range(np.uint64(size)):
        out[i] = registers[system.output[first + i]]


@inlined
def _load(system: System, registers: Floats, series: Series, row: int) -> None:
    """Fill the registers of the states and of the stored values, for the step in `row`."""
    count = len(system.unit)
    for variable in range(count):
        stored = series[row - 1, variable]
        registers[1 + variable] = stored * system.unit[variable] + system.centre[variable]
    for lag in range(system.lags[0] + 1):
        for variable in range(count):
            registers[1 + count * (1 + lag) + variable] = series[row - lag, variable]


@inlined
def _evaluate(system: System, registers: Floats, first: int, last: int) -> None:
    """Run the lines from `first` up to `last`.

    Unsigned indices spare the test for one that counts from the end. Terms go to two sums in turn,
    so that neither addition waits for the other.
    """
    weight, left, right = system.weight, system.left, system.right
    one = np.uint64(1)
    first_register = np.uint64(len(registers) - len(system.function))
    term = np.uint64(system.first_term[first])
    for line in range(np.uint64(first), np.uint64(last)):
        total = other = 0.0
        end = np.uint64(system.first_term[line + one])
        while term + one < end:
            total += weight[term] * registers[left[term]] * registers[right[term]]
            term += one
            other += weight[term] * registers[left[term]] * registers[right[term]]
            term += one
        if term < end:
            total += weight[term] * registers[left[term]] * registers[right[term]]
            term += one
        total += other
        function = system.function[line]
        registers[first_register + line] = _apply(function, total) if function else total


@compiled
def _apply(function: int, x: float) -> float:
    if function in (SIN, COS):
        return math.sin(x) if function == SIN else math.cos(x)
    if function in (TANH, SIGMOID):
        return math.tanh(x) if function == TANH else 1 / (1 + math.exp(-x))
    if function in (EXP, LOG):
        return math.exp(x) if function == EXP else math.log(x)
    if function in (ABS, SIGN):
        return abs(x) if function == ABS else float(np.sign(x))
    if function == RELU:
        return 0.0 if x < 0 else x
    return 1 / x


@inlined
def _draw_normals(draws: Floats, count: int, key: np.uint64) -> None:
    """Fill `draws` by Marsaglia's polar method, since numpy may change its random streams."""
    done = 0
    while done < count:
        key += np.uint64(0x9E3779B97F4A7C15)  # This is the increment of SplitMix64.
        bits = _mix(key)
        u = ((bits >> np.uint64(32)) + 0.5) / 2**31 - 1
        v = ((bits & np.uint64(0xFFFFFFFF)) + 0.5) / 2**31 - 1
        square = u * u + v * v
        if square < 1:
            factor = math.sqrt(-2 * math.log(square) / square)
            draws[done] = u * factor
            draws[done + 1] = v * factor
            done += 2


@inlined
def _mix(z: np.uint64) -> np.uint64:
    """Scramble 64 bits, as SplitMix64 does (Steele et al., 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
