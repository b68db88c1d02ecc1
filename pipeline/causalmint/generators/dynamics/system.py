"""What a family of systems hands over.

Many systems as the arrays of one model file.

Writing equations, and packing them into a system.

A task's equations as arrays, so that running a released model runs none of its code.

Every equation is made of lines, each of which fills one register from earlier ones:

    register = function(sum of weight * left * right)

The registers hold 1, then each variable's state while it is integrated, then each variable's
stored value at lag 0, 1 and so on, and then the lines.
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
Indices = NDArray[np.uint32]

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
MOST_SUBSTEPS = 100_000


class System(NamedTuple):
    """A block is some variables that take their step together: a flow, or functions.

    An array named `first_*` has one more entry, at which the last run ends.
    """

    # By term.
    weight: Floats
    left: Indices
    right: Indices
    # By line.
    function: Indices
    first_term: Indices
    # By block, in the order in which they run.
    first_line: Indices
    first_moving: Indices  # the lines before it read no state, and run once in a step
    first_slot: Indices
    interval: Floats  # the time between steps of a flow, and 0 for functions
    substeps: Indices  # of a flow, and 0 for as many as it needs
    # By slot: a variable, and the register that holds its value or, in a flow, its derivative.
    target: Indices
    output: Indices
    # By variable, observed ones first. Its state is `stored * unit + centre`.
    centre: Floats
    unit: Floats
    noise: Floats  # of the state: the deviation that it gains in a step, or in a unit of time
    period: Floats  # at which the state wraps, or 0
    mean: Floats  # this and the rest are of the stored value
    scale: Floats
    reach: Floats  # further than this from the mean, a run has diverged
    jitter: Floats  # of a sample's start
    drift: Floats  # in each step, of a ramp or a counter, which a longer burn-in starts earlier
    starts: NDArray[np.float32]  # (variable, start)
    lags: Indices  # one number: the longest that the registers hold

    @property
    def first_register(self) -> int:
        """That of line 0."""
        return 1 + len(self.unit) * (2 + int(self.lags[0]))


def dependence(system: System, lags: int) -> NDArray[np.bool_]:
    """(lag, cause, effect): what each equation reads. A flow's state counts as lag 1."""
    n, bounds = len(system.unit), system.first_term.tolist()
    reads = [0, *(1 << n + i for i in range(n)), *(1 << i for i in range(n * (lags + 1)))]
    del reads[system.first_register :]
    operands = list(zip(system.left.tolist(), system.right.tolist(), strict=True))
    for first, last in pairwise(bounds):
        reads.append(0)
        for left, right in operands[first:last]:
            reads[-1] |= reads[left] | reads[right]
    graph = np.zeros(((lags + 1) * n, n), dtype=bool)
    for target, output in zip(system.target, system.output, strict=True):
        bits = np.frombuffer(reads[output].to_bytes(len(graph), "little"), np.uint8)
        graph[:, target] = np.unpackbits(bits, count=len(graph), bitorder="little")
    return graph.reshape(-1, n, n)


def check(system: System) -> None:
    """The kernels trust every index, and interventions cannot see through a stale register."""
    if not (_is_whole(system) and _reads_in_order(system)):
        raise CausalmintError(
            "The model's equations are damaged: their arrays do not fit together."
        )


def _is_whole(s: System) -> bool:
    n, blocks, lines, terms = len(s.unit), len(s.interval), len(s.function), len(s.weight)
    shapes = dict.fromkeys(s._fields, (n,)) | {"starts": (n, STARTS), "lags": (1,)}
    shapes |= dict.fromkeys(["weight", "left", "right"], (terms,))
    shapes |= dict.fromkeys(["first_moving", "interval", "substeps"], (blocks,))
    shapes |= dict.fromkeys(["first_line", "first_slot"], (blocks + 1,))
    shapes |= {"function": (lines,), "first_term": (lines + 1,)}
    types = {Floats: "float64", Indices: "uint32", NDArray[np.float32]: "float32"}
    runs = [(s.first_term, terms), (s.first_line, lines), (s.first_slot, n)]
    return bool(
        all(
            (array.shape, array.dtype) == (shapes[name], types[System.__annotations__[name]])
            and np.isfinite(array).all()
            for name, array in s._asdict().items()
        )
        and all(run[0] == 0 and run[-1] == end and (run[:-1] <= run[1:]).all() for run, end in runs)
        and ((s.first_line[:-1] <= s.first_moving) & (s.first_moving <= s.first_line[1:])).all()
        and np.array_equal(np.sort(s.target), np.arange(n))
        and (s.function < len(FUNCTIONS)).all()
        and (s.substeps <= MOST_SUBSTEPS).all()
        and (np.r_[s.unit, s.scale, s.lags] > 0).all()
        and (s.interval >= 0).all()
    )


def _reads_in_order(s: System) -> bool:
    """Of this step, a line reads earlier blocks' values, and its own block's state and lines."""

    def owners(first: Indices) -> NDArray[np.intp]:
        return np.arange(len(first) - 1).repeat(np.diff(first))

    n, base, line = len(s.unit), s.first_register, np.tile(owners(s.first_term), 2)
    operand, block = np.r_[s.left, s.right].astype(np.intp), owners(s.first_line)[line]
    of_slot = owners(s.first_slot)
    owner, output = of_slot[s.target.argsort()][(operand - 1) % n], s.output.astype(np.intp) - base
    allowed = np.select(
        [operand == 0, operand <= n, operand <= 2 * n, operand < base],
        [
            True,
            (owner == block) & (s.interval[block] > 0) & (line >= s.first_moving[block]),
            owner < block,
            True,
        ],
        (s.first_line[block] <= operand - base) & (operand - base < line),
    )
    own = (s.first_line[of_slot] <= output) & (output < s.first_line[of_slot + 1])
    return bool(allowed.all() and own.all())


FARTHEST = 30.0
JITTER = 0.01
ONE = None


@dataclass(frozen=True)
class Read:
    """A variable's stored value. A flow holds it fixed during the step."""

    variable: int
    lag: int


@dataclass(frozen=True)
class State:
    """One of a flow's own variables, as it moves."""

    variable: int


@dataclass(frozen=True, eq=False)
class Sum:
    """function(sum of weight * left * right)"""

    terms: Sequence["Term"]
    function: str = "identity"

    @cached_property
    def moves(self) -> bool:
        return any(
            isinstance(operand, State) or (isinstance(operand, Sum) and operand.moves)
            for term in self.terms
            for operand in (term.left, term.right)
        )


Operand = Read | State | Sum | None


class Term(NamedTuple):
    weight: float
    left: Operand = ONE
    right: Operand = ONE


@dataclass(frozen=True)
class Block:
    equations: dict[int, Sum]
    """By variable, its value or, with an `interval`, its derivative."""
    interval: float = 0.0
    substeps: int = 0


@dataclass(frozen=True)
class Variable:
    """In the equations' units, whether or not it is stored standardised."""

    mean: float = 0.0
    scale: float = 1.0
    starts: Floats = field(default_factory=lambda: np.zeros(STARTS))
    noise: float = 0.0
    period: float = 0.0
    reach: float = FARTHEST  # this and `jitter` are in units of `scale`
    jitter: float = JITTER
    drift: float = 0.0
    standardised: bool = False


def seen_in(states: Floats, rng: np.random.Generator) -> list[Variable]:
    """Variables that start from some of `states` (step, variable), one from each stretch."""
    rows = ((np.arange(STARTS) + rng.random(STARTS)) * len(states) / STARTS).astype(int)
    starts = states[rng.permutation(rows)].T
    return [*map(Variable, states.mean(axis=0).tolist(), states.std(axis=0).tolist(), starts)]


def pack(blocks: Sequence[Block], variables: Sequence[Variable], lags: int = 1) -> System:
    """`lags` is the longest that is read."""
    n, lines = len(variables), dict[Sum, int]()
    first_line, first_moving = [0], []
    for block in blocks:
        needed = _in_order(block.equations.values(), {})
        for moving in (False, True):
            first_moving += [len(lines)] * moving
            for line in (line for line in needed if line.moves == moving):
                assert line not in lines, "blocks share no line"
                lines[line] = len(lines)
        first_line.append(len(lines))

    def register(operand: Operand) -> int:
        if isinstance(operand, Sum):
            return 1 + n * (2 + lags) + lines[operand]
        if isinstance(operand, Read):
            assert operand.lag <= lags
            return 1 + n * (1 + operand.lag) + operand.variable
        return 1 + operand.variable if operand else 0

    terms = [term for line in lines for term in line.terms if term.weight]
    indices = {
        "left": [register(term.left) for term in terms],
        "right": [register(term.right) for term in terms],
        "function": [FUNCTIONS.index(line.function) for line in lines],
        "first_term": np.cumsum([0, *(sum(t.weight != 0 for t in line.terms) for line in lines)]),
        "first_line": first_line,
        "first_moving": first_moving,
        "first_slot": np.cumsum([0, *(len(block.equations) for block in blocks)]),
        "substeps": [block.substeps for block in blocks],
        "target": [variable for block in blocks for variable in block.equations],
        "output": [register(line) for block in blocks for line in block.equations.values()],
        "lags": [lags],
    }
    mean, scale, noise, period, reach, jitter, drift, standardised = (
        np.array([getattr(variable, name) for variable in variables], dtype=float)
        for name in ("mean", "scale", "noise", "period", "reach", "jitter", "drift", "standardised")
    )
    centre, unit = np.where(standardised, mean, 0), np.where(standardised, scale, 1)
    starts = (np.array([v.starts for v in variables]) - centre[:, None]) / unit[:, None]
    return System(
        weight=np.array([term.weight for term in terms], dtype=float),
        interval=np.array([block.interval for block in blocks], dtype=float),
        centre=centre,
        unit=unit,
        noise=noise,
        period=period,
        mean=(mean - centre) / unit,
        scale=scale / unit,
        reach=reach * scale / unit,
        jitter=jitter * scale / unit,
        drift=drift / unit,
        starts=starts.astype(np.float32),
        **{name: np.array(values, dtype=np.uint32) for name, values in indices.items()},
    )


def _in_order(operands: Iterable[Operand], found: dict[Sum, None]) -> dict[Sum, None]:
    """Each sum once, after those that it reads."""
    for operand in operands:
        if isinstance(operand, Sum) and operand not in found:
            _in_order((side for term in operand.terms for side in term[1:]), found)
            found[operand] = None
    return found


def as_weights(systems: Sequence[System]) -> dict[str, NDArray[Any]]:
    """Each array of all tasks end to end, and under NAME.first where each task's begins."""
    weights = {}
    for name, arrays in zip(System._fields, zip(*systems, strict=True), strict=True):
        weights[name] = np.concatenate(arrays)
        weights[f"{name}.first"] = np.cumsum([0, *map(len, arrays)])
    return weights


def system_of(model: Model, task: int) -> System:
    try:
        runs = {
            name: slice(*model.weights[f"{name}.first"][[task, task + 1]])
            for name in System._fields
        }
        system = System(**{name: model.weights[name][run].copy() for name, run in runs.items()})
    except (IndexError, KeyError, TypeError):
        raise CausalmintError(f"The model has no equations for task {task}.") from None
    check(system)
    if system.lags[0] > model.description["lags"]:
        raise CausalmintError("The model's equations read further back than it says.")
    return system


@dataclass(frozen=True)
class Task:
    system: System
    settings: dict[str, Setting]
    group: int


@dataclass(frozen=True)
class Tasks:
    nodes: dict[str, str]
    """By observed variable."""
    tasks: list[Task]
    left_out: list[str] = field(default_factory=list)
    formulas: dict[str, list[str]] = field(default_factory=dict)
