"""A task's equations are held as arrays, so that running a released model runs none of its code.

A family writes equations as `Block`s of `Sum`s, and `pack` turns them into a `System`. That is a
straight-line program, in which each line fills one register from earlier ones:

    register = function(sum of weight * left * right)

The registers hold the number 1, then each variable's state while it is integrated, then each
variable's stored value at lag 0, 1 and so on, and then the result of each line.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import Setting
from causalmint.io.stores import Model

Floats = NDArray[np.float64]
Values = NDArray[np.float32]
Indices = NDArray[np.uint32]
DTYPES = {Floats: "float64", Values: "float32", Indices: "uint32"}

# A model file names a function by its place here, so new ones go last.
FUNCTIONS = (
    "identity",
    "sin",
    "cos",
    "tanh",
    "sigmoid",
    "relu",
    "exp",
    "log",
    "abs",
    "sign",
    "inverse",
)
STARTS = 32
"""Each system has this many initial states, from which its samples start."""
SUBSTEPS = 20
"""A flow with noise takes at least this many steps of the integrator between two stored steps."""
MOST_SUBSTEPS = 100_000
ONE = None
"""This operand stands for the number 1."""


@dataclass(frozen=True)
class Read:
    """This operand is a variable's stored value at a lag. A flow holds it fixed during the step."""

    variable: int
    lag: int


@dataclass(frozen=True)
class State:
    """This operand is one of a flow's own variables, as it changes during the step."""

    variable: int


@dataclass(frozen=True, eq=False)
class Sum:
    """This operand is function(sum of weight * left * right), and becomes one line."""

    terms: Sequence["Term"]
    function: str = "identity"

    @property
    def operands(self) -> list["Operand"]:
        """The left and the right operand of each term."""
        return [operand for term in self.terms for operand in (term.left, term.right)]

    @cached_property
    def reads_state(self) -> bool:
        """Whether it depends on a `State`, and so is computed at each stage of the integrator."""
        return any(
            operand.reads_state if isinstance(operand, Sum) else isinstance(operand, State)
            for operand in self.operands
        )


Operand = Read | State | Sum | None


class Term(NamedTuple):
    """A term is weight * left * right."""

    weight: float
    left: Operand = ONE
    right: Operand = ONE


@dataclass(frozen=True)
class Block:
    """The variables of a block take their step together, as a flow or as plain functions."""

    equations: dict[int, Sum]
    """Each variable's value or, with an `interval`, its derivative."""
    interval: float = 0.0
    """The time between the steps of a flow. It is 0 for functions."""
    substeps: int = 0
    """The integrator's steps in an interval. With 0, their size is adaptive."""


@dataclass(frozen=True)
class Variable:
    """This describes a variable in the equations' units, even if it is stored standardised.

    `reach` and `jitter` are in units of `scale`. `System` says what each field means.
    """

    mean: float = 0.0
    scale: float = 1.0
    starts: Floats = field(default_factory=lambda: np.zeros(STARTS))
    noise: float = 0.0
    period: float = 0.0
    reach: float = 30.0
    jitter: float = 0.01
    drift: float = 0.0
    standardised: bool = False


class System(NamedTuple):
    """These are the arrays of one task's equations. Their names are keys in released weights.

    An array named `first_*` says where each range begins, and has one more entry at which the last
    range ends. `first_moving` is the exception: it divides each block's lines in two.
    """

    # These have an entry for each term.
    weight: Floats
    left: Indices
    right: Indices
    # These have one for each line.
    function: Indices
    first_term: Indices
    # These have one for each block, in the order in which the blocks run.
    first_line: Indices
    first_moving: Indices  # The lines before it read no state, and run once in a step.
    first_slot: Indices
    interval: Floats
    substeps: Indices
    # A slot pairs a variable with the register that holds its value or, in a flow, its derivative.
    target: Indices
    output: Indices
    # These have one for each variable, observed ones first. Its state is `stored * unit + centre`.
    centre: Floats
    unit: Floats
    noise: Floats  # The standard deviation that the state gains in a step, or in a unit of time.
    period: Floats  # The state wraps at this value, unless it is 0.
    # So have these, which describe the stored value.
    mean: Floats
    scale: Floats  # The standard deviation.
    reach: Floats  # A run that gets further than this from the mean has diverged.
    jitter: Floats  # The standard deviation of what is added to a sample's start.
    drift: Floats  # The rise in a step of a ramp or a counter. A longer burn-in starts it lower.
    starts: Values  # Its axes are (variable, start).
    # This has one entry.
    lags: Indices

    @property
    def longest_lag(self) -> int:
        """The longest lag that the registers hold."""
        return int(self.lags.item())

    @property
    def first_register(self) -> int:
        """The register of the first line."""
        return 1 + len(self.unit) * (2 + self.longest_lag)

    @property
    def blocks(self) -> NDArray[np.intp]:
        """The block of each variable."""
        return _owners(self.first_slot)[self.target.argsort()]

    def time_step(self, observed: int) -> float | list[float]:
        """Return the time between stored steps, or each observed variable's where they differ.

        It is 0 for a variable that is a function of others, and so has no time of its own.
        """
        steps: list[float] = self.interval[self.blocks[:observed]].tolist()
        return steps[0] if len(set(steps)) == 1 else steps


@dataclass(frozen=True)
class Task:
    """A task is a system, with the settings that label it and its group for the split."""

    system: System
    settings: dict[str, Setting]
    group: int


@dataclass(frozen=True)
class Tasks:
    """This is what a family makes of its parameters. `DynamicsModel` describes the fields."""

    nodes: dict[str, str]
    """The node of each observed variable."""
    tasks: list[Task]
    left_out: list[str] = field(default_factory=list)
    formulas: dict[str, list[str]] = field(default_factory=dict)


def variables_from(states: Floats, rng: np.random.Generator) -> list[Variable]:
    """Describe the variables of a run `states` (step, variable), with stratified random starts."""
    strata = np.arange(STARTS) + rng.random(STARTS)
    rows = (strata * len(states) / STARTS).astype(int)
    starts = states[rng.permutation(rows)].T
    return list(map(Variable, states.mean(axis=0).tolist(), states.std(axis=0).tolist(), starts))


def pack(blocks: Sequence[Block], variables: Sequence[Variable], lags: int = 1) -> System:
    """Turn equations into arrays. `lags` is the longest lag that they read."""
    lines: dict[Sum, int] = {}
    first_line = [0]
    first_moving = []
    for block in blocks:
        needed = _topological_order(block.equations.values(), {})
        first_moving.append(len(lines) + sum(not line.reads_state for line in needed))
        for line in sorted(needed, key=lambda line: line.reads_state):
            assert line not in lines, "blocks share no line"
            lines[line] = len(lines)
        first_line.append(len(lines))

    def register(operand: Operand) -> int:
        if isinstance(operand, Sum):
            return 1 + len(variables) * (2 + lags) + lines[operand]
        if isinstance(operand, Read):
            assert operand.lag <= lags
            return 1 + len(variables) * (1 + operand.lag) + operand.variable
        return 1 + operand.variable if operand else 0

    def column(name: str) -> Floats:
        return np.array([getattr(variable, name) for variable in variables], dtype=float)

    terms: list[Term] = []
    first_term = [0]
    for line in lines:
        terms += [term for term in line.terms if term.weight]
        first_term.append(len(terms))
    indices = {
        "left": [register(term.left) for term in terms],
        "right": [register(term.right) for term in terms],
        "function": [FUNCTIONS.index(line.function) for line in lines],
        "first_term": first_term,
        "first_line": first_line,
        "first_moving": first_moving,
        "first_slot": np.cumsum([0] + [len(block.equations) for block in blocks]),
        "substeps": [block.substeps for block in blocks],
        "target": [variable for block in blocks for variable in block.equations],
        "output": [register(line) for block in blocks for line in block.equations.values()],
        "lags": [lags],
    }
    scale = column("scale")
    centre = np.where(column("standardised"), column("mean"), 0)
    unit = np.where(column("standardised"), scale, 1)
    starts = (column("starts") - centre[:, None]) / unit[:, None]
    return System(
        weight=np.array([term.weight for term in terms], dtype=float),
        interval=np.array([block.interval for block in blocks], dtype=float),
        centre=centre,
        unit=unit,
        noise=column("noise"),
        period=column("period"),
        mean=(column("mean") - centre) / unit,
        scale=scale / unit,
        reach=column("reach") * scale / unit,
        jitter=column("jitter") * scale / unit,
        drift=column("drift") / unit,
        starts=starts.astype(np.float32),
        **{name: np.array(values, dtype=np.uint32) for name, values in indices.items()},
    )


def _topological_order(operands: Iterable[Operand], found: dict[Sum, None]) -> dict[Sum, None]:
    """Add each sum to the ordered set `found`, after those that it reads."""
    for operand in operands:
        if isinstance(operand, Sum) and operand not in found:
            _topological_order(operand.operands, found)
            found[operand] = None
    return found


def dependence(system: System, lags: int) -> NDArray[np.bool_]:
    """Return what each equation reads, as (lag, cause, effect). A flow's state counts as lag 1."""
    count = len(system.unit)
    # Each register has a set of inputs, as an integer with the bit `lag * count + cause` for each.
    stored = [1 << bit for bit in range(count * (system.longest_lag + 1))]
    inputs = [0, *stored[count : 2 * count], *stored]
    operands = list(zip(system.left.tolist(), system.right.tolist(), strict=True))
    for first, last in pairwise(system.first_term.tolist()):
        of_line = 0
        for left, right in operands[first:last]:
            of_line |= inputs[left] | inputs[right]
        inputs.append(of_line)

    graph = np.zeros(((lags + 1) * count, count), dtype=bool)
    for target, output in zip(system.target, system.output, strict=True):
        bits = np.frombuffer(inputs[output].to_bytes(len(graph), "little"), np.uint8)
        graph[:, target] = np.unpackbits(bits, count=len(graph), bitorder="little")
    return graph.reshape(-1, count, count)


def as_weights(systems: Sequence[System]) -> dict[str, NDArray[Any]]:
    """Join each array of all tasks end to end. NAME.first says where each task's begins."""
    weights = {}
    for name in System._fields:
        arrays = [getattr(system, name) for system in systems]
        weights[name] = np.concatenate(arrays)
        weights[f"{name}.first"] = np.cumsum([0, *map(len, arrays)])
    return weights


def system_of(model: Model, task: int) -> System:
    """Take one task's system out of a model's weights, and check that it is safe to run."""
    arrays = {}
    try:
        for name in System._fields:
            first, last = model.weights[f"{name}.first"][[task, task + 1]]
            arrays[name] = model.weights[name][first:last].copy()
    except (IndexError, KeyError, TypeError, ValueError):
        raise CausalmintError(f"The model has no equations for task {task}.") from None
    system = System(**arrays)
    check_system(system)
    if system.longest_lag > model.description["lags"]:
        raise CausalmintError("The model's equations read further back than it says.")
    return system


def check_system(system: System) -> None:
    """Refuse a system whose arrays do not fit together.

    The kernels trust every index, and an intervention cannot see through a stale register.
    """
    if not (_has_shapes(system) and _is_in_range(system) and _reads_in_order(system)):
        raise CausalmintError(
            "The model's equations are damaged: their arrays do not fit together."
        )


def _has_shapes(system: System) -> bool:
    """Say whether every array is finite, and has the right shape and data type."""
    count = len(system.unit)
    blocks = len(system.interval)
    lines = len(system.function)
    shapes = dict.fromkeys(System._fields, (count,)) | {"starts": (count, STARTS), "lags": (1,)}
    shapes |= dict.fromkeys(["weight", "left", "right"], (len(system.weight),))
    shapes |= dict.fromkeys(["first_moving", "interval", "substeps"], (blocks,))
    shapes |= dict.fromkeys(["first_line", "first_slot"], (blocks + 1,))
    shapes |= {"function": (lines,), "first_term": (lines + 1,)}
    return all(
        array.shape == shapes[name]
        and array.dtype == DTYPES[System.__annotations__[name]]
        and np.isfinite(array).all()
        for name, array in system._asdict().items()
    )


def _is_in_range(system: System) -> bool:
    """Say whether the ranges cover their arrays, and every number is one that can be meant."""

    def covers(first: Indices, array: NDArray[Any]) -> bool:
        is_sorted = (first[:-1] <= first[1:]).all()
        return bool(is_sorted and first[0] == 0 and first[-1] == len(array))

    return bool(
        covers(system.first_term, system.weight)
        and covers(system.first_line, system.function)
        and covers(system.first_slot, system.target)
        and (system.first_line[:-1] <= system.first_moving).all()
        and (system.first_moving <= system.first_line[1:]).all()
        and np.array_equal(np.sort(system.target), np.arange(len(system.unit)))
        and (system.function < len(FUNCTIONS)).all()
        and (system.substeps <= MOST_SUBSTEPS).all()
        and (np.r_[system.unit, system.scale, system.lags] > 0).all()
        and (system.interval >= 0).all()
    )


def _reads_in_order(system: System) -> bool:
    """Say whether every register is filled before it is read.

    Of the present step, a line may read the values of earlier blocks, and the state and the
    earlier lines of its own block.
    """
    count = len(system.unit)
    block_of_slot = _owners(system.first_slot)
    # These have an entry for each operand.
    register = np.r_[system.left, system.right].astype(np.intp)
    line = np.tile(_owners(system.first_term), 2)
    block = _owners(system.first_line)[line]
    block_read = block_of_slot[system.target.argsort()][(register - 1) % count]
    line_read = register - system.first_register

    is_integrated = (system.interval[block] > 0) & (line >= system.first_moving[block])
    is_own_state = (block_read == block) & is_integrated
    is_earlier_line = (system.first_line[block] <= line_read) & (line_read < line)
    # The cases are the number 1, a state, a value at lag 0, an earlier value, and else a line.
    cases = [register == 0, register <= count, register <= 2 * count, line_read < 0]
    allowed = np.select(cases, [True, is_own_state, block_read < block, True], is_earlier_line)

    output_line = system.output.astype(np.intp) - system.first_register
    return bool(
        allowed.all()
        and (system.first_line[block_of_slot] <= output_line).all()
        and (output_line < system.first_line[block_of_slot + 1]).all()
    )


def _owners(first: Indices) -> NDArray[np.intp]:
    """Return the number of the range that each item lies in, given where the ranges begin."""
    return np.arange(len(first) - 1).repeat(np.diff(first))
