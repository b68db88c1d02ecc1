"""The compiled step of a system.

It is one file because numba's cache does not notice a change in another. Nothing here fuses or
reorders arithmetic, so a step gives nearly the same bits on every processor.

numba's cache of compiled functions, made safe against damage.

numba trusts its files. One that a full disk or a power cut left short stops every later run, and a
changed byte of machine code would be executed. Here each entry carries a checksum, and whatever
fails it is compiled and saved again. numba has no public hook for this, so tests hold these classes
to its own.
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


def with_cache(dispatcher: Any) -> Any:
    """Give a function from `numba.njit` a checked cache, where numba keeps its own."""
    # numba raises this where no folder can be written. Each run then compiles afresh.
    with suppress(RuntimeError):
        dispatcher._cache = _CheckedCache(dispatcher.py_func)
    return dispatcher


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source_stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # the function is compiled, and runs without being saved
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """An entry holds its own key too, since a damaged index can point to another's file."""

    def save(self, key: Any, data: Any) -> None:
        content = dumps((key, data))
        super().save(key, (sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        """Return the entry, or None if it is absent or damaged."""
        try:
            checksum, content = super().load(key)
            if sha256(content).digest() != checksum:
                return None
            saved_key, data = pickle.loads(content)
        except Exception:  # unpickling damaged bytes can raise anything
            return None
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # as above
            return {}


F = TypeVar("F", bound=Callable[..., Any])
Series = NDArray[np.floating[Any]]

TOLERANCE = 1e-13
MOST_STEPS = 20_000  # within one interval
A, B, E3, E5, STAGES = DOP853.A.copy(), DOP853.B.copy(), DOP853.E3, DOP853.E5, DOP853.n_stages
SIN, COS, TANH, SIGMOID, RELU, EXP, LOG, ABS, SIGN, INVERSE = range(1, len(FUNCTIONS))
GOLDEN, MIX = np.uint64(0x9E3779B97F4A7C15), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def compiled(function: F) -> F:
    return cast(F, with_cache(numba.njit(function, nogil=True, error_model="numpy")))


def inner(function: F) -> F:
    """It allocates nothing, and counting references would take longer than its work."""
    return cast(F, numba.njit(function, error_model="numpy", _nrt=False, forceinline=True))


@compiled
def advance(
    system: System, series: Series, out: Series, keys: NDArray[np.uint64], row: int, step: int
) -> NDArray[np.bool_]:
    """Compute `out` (sample, time, variable) from `row` on, each step from those in `series`.

    To generate, they are one array. `step` is the number of `row`, which with a sample's key
    decides its noise. Returns which samples stayed within reach. The others stop early.
    """
    registers, widest = _registers(system), np.diff(system.first_slot).max()
    work = np.empty((STAGES + 3, widest))
    draws = np.empty(widest * (system.substeps.max() + 1) + 1)
    sound = np.ones(len(series), dtype=np.bool_)
    for k in range(len(series)):
        for t in range(row, series.shape[1]):
            key = _mix(keys[k] + _mix(np.uint64(step + t - row)))
            if not _step(system, registers, work, draws, series[k], out[k], t, key):
                sound[k] = False
                break
    return sound


@compiled
def right_sides(system: System, windows: Floats) -> Floats:
    """(probe, variable): each derivative or function, on windows that end in the step itself."""
    registers, sides = _registers(system), np.empty((len(windows), len(system.unit)))
    for k in range(len(windows)):
        _load(system, registers, windows[k], windows.shape[1] - 1)
        _evaluate(system, registers, 0, len(system.function))
        for slot in range(len(system.target)):
            sides[k, system.target[slot]] = registers[system.output[slot]]
    return sides


@compiled
def normals(keys: NDArray[np.uint64], count: int) -> Floats:
    """(key, draw)."""
    draws = np.empty((len(keys), count + 1))
    for k in range(len(keys)):
        _draw(draws[k], count, keys[k])
    return draws[:, :count]


@compiled
def _registers(system: System) -> Floats:
    return np.ones(1 + len(system.unit) * (2 + system.lags[0]) + len(system.function))


@inner
def _step(
    s: System,
    registers: Floats,
    work: Floats,
    draws: Floats,
    series: Series,
    out: Series,
    t: int,
    key: np.uint64,
) -> bool:
    _load(s, registers, series, t)
    y = work[-1]
    for block in range(len(s.interval)):
        first = np.intp(s.first_slot[block])
        n = len(s.target[s.first_slot[block] : s.first_slot[block + 1]])
        flows, noisy = s.interval[block] > 0, False
        _evaluate(s, registers, s.first_line[block], s.first_moving[block])
        for i in range(n):
            y[i] = registers[1 + s.target[first + i] if flows else s.output[first + i]]
            noisy |= s.noise[s.target[first + i]] != 0
        if noisy:
            _draw(draws, n * (s.substeps[block] + 1), _mix(key + np.uint64(block)))
        if not flows:
            for i in range(n * noisy):
                y[i] += s.noise[s.target[first + i]] * draws[i]
        elif s.substeps[block]:
            _split_steps(s, registers, work, draws, block, n, noisy)
        elif not _adaptive_steps(s, registers, work, block, n):
            return False
        for i in range(n):
            v = s.target[first + i]
            state = y[i] % s.period[v] if s.period[v] else y[i]
            out[t, v] = (state - s.centre[v]) / s.unit[v]
            registers[1 + len(s.unit) + v] = series[t, v]
            if not abs(out[t, v] - s.mean[v]) <= s.reach[v]:
                return False
    return True


@inner
def _split_steps(
    s: System, registers: Floats, work: Floats, draws: Floats, block: int, n: int, noisy: bool
) -> None:
    """dy = f(y) dt + noise dW by Strang's splitting: a classical Runge-Kutta step of the drift
    between two half steps of the noise. Its weak order is 2, and without noise its order is 4."""
    y, trial, count = work[-1], work[-2], s.substeps[block]
    h = s.interval[block] / count
    for substep in range(count + 1):
        root = math.sqrt(h if 0 < substep < count else h / 2)
        for i in range(n * noisy):
            y[i] += s.noise[s.target[s.first_slot[block] + i]] * root * draws[substep * n + i]
        if substep == count:
            break
        for stage in range(4):
            for i in range(n):
                trial[i] = (
                    y[i] + (h if stage == 3 else h / 2) * work[stage - 1, i] if stage else y[i]
                )
            _slope(s, registers, block, n, trial, work[stage])
        for i in range(n):
            y[i] += h * (work[0, i] + 2 * (work[1, i] + work[2, i]) + work[3, i]) / 6


@inner
def _adaptive_steps(s: System, registers: Floats, work: Floats, block: int, n: int) -> bool:
    """Dormand and Prince's method of order 8, with Hairer's estimate of the error."""
    y, trial = work[-1], work[-2]
    h = left = s.interval[block]
    _slope(s, registers, block, n, y, work[0])
    for _ in range(MOST_STEPS):
        for stage in range(1, STAGES + 1):
            for i in range(n):
                trial[i] = y[i] + h * _combine(A[stage] if stage < STAGES else B, work, stage, i)
            _slope(s, registers, block, n, trial, work[stage])
        fifth = third = 0.0
        for i in range(n):
            v = s.target[s.first_slot[block] + i]
            allowed = TOLERANCE * (s.scale[v] * s.unit[v] + abs(y[i]))
            fifth += (_combine(E5, work, STAGES + 1, i) / allowed) ** 2
            third += (_combine(E3, work, STAGES + 1, i) / allowed) ** 2
        error = h * fifth / math.sqrt(n * (fifth + 0.01 * third) + 1e-300)
        if error <= 1:
            for i in range(n):
                y[i], work[0, i] = trial[i], work[STAGES, i]
            left -= h
            if left <= 0:
                return True
        h = min(left, h * (min(max(0.9 * error**-0.125, 0.2), 10.0) if error < math.inf else 0.2))
    return False


@inner
def _combine(weights: Floats, work: Floats, stages: int, i: int) -> float:
    total = 0.0
    for stage in range(stages):
        total += weights[stage] * work[stage, i]
    return total


@inner
def _slope(s: System, registers: Floats, block: int, n: int, y: Floats, slope: Floats) -> None:
    first = np.uint64(s.first_slot[block])
    for i in range(np.uint64(n)):
        registers[np.uint64(1) + s.target[first + i]] = y[i]
    _evaluate(s, registers, s.first_moving[block], s.first_line[block + 1])
    for i in range(np.uint64(n)):
        slope[i] = registers[s.output[first + i]]


@inner
def _load(s: System, registers: Floats, series: Series, t: int) -> None:
    n = len(s.unit)
    for v in range(n):
        registers[1 + v] = series[t - 1, v] * s.unit[v] + s.centre[v]
    for lag in range(s.lags[0] + 1):
        for v in range(n):
            registers[1 + n * (1 + lag) + v] = series[t - lag, v]


@inner
def _evaluate(s: System, registers: Floats, first: int, last: int) -> None:
    """Unsigned indices spare the test for one that counts from the end."""
    one, base = np.uint64(1), np.uint64(len(registers) - len(s.function))
    k = np.uint64(s.first_term[first])
    for line in range(np.uint64(first), np.uint64(last)):
        total, other, end = 0.0, 0.0, np.uint64(s.first_term[line + one])
        while k + one < end:  # two sums, so that neither waits for the other
            total += s.weight[k] * registers[s.left[k]] * registers[s.right[k]]
            k += one
            other += s.weight[k] * registers[s.left[k]] * registers[s.right[k]]
            k += one
        if k < end:
            total += s.weight[k] * registers[s.left[k]] * registers[s.right[k]]
            k += one
        total += other
        registers[base + line] = _apply(s.function[line], total) if s.function[line] else total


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
    return (0.0 if x < 0 else x) if function == RELU else 1 / x


@inner
def _draw(draws: Floats, count: int, key: np.uint64) -> None:
    """Normal ones by Marsaglia's polar method. numpy does not promise to keep its streams."""
    done = 0
    while done < count:
        key += GOLDEN
        bits = _mix(key)
        u = ((bits >> np.uint64(32)) + 0.5) / 2**31 - 1
        v = ((bits & np.uint64(0xFFFFFFFF)) + 0.5) / 2**31 - 1
        square = u * u + v * v
        if square < 1:
            factor = math.sqrt(-2 * math.log(square) / square)
            draws[done], draws[done + 1] = u * factor, v * factor
            done += 2


@inner
def _mix(z: np.uint64) -> np.uint64:
    """SplitMix64 (Steele et al., 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(MIX[0])
    z = (z ^ (z >> np.uint64(27))) * np.uint64(MIX[1])
    return z ^ (z >> np.uint64(31))
