"""The axes of a bare array are named here, and an array that could be read two ways is refused.

The documented order is (task, lag, cause, effect). Tasks may be left out where there is one, and
lags where the method has none. Other tools put lags or tasks elsewhere, and a method may have any
number of lags, so a shape can fit more than one order.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Floats

Order = tuple[str, ...]

PAIR = ("cause", "effect")
AXES = ("task", "lag", *PAIR)
UNLABELLED_LAGS = "The lags have no labels"
OTHER_ORDERS: dict[Order, dict[str, Order]] = {
    PAIR: {},
    ("lag", *PAIR): {"lags come last, as in tigramite": (*PAIR, "lag")},
    ("task", *PAIR): {"tasks come last": (*PAIR, "task")},
    AXES: {
        "lags come last, as in tigramite": ("task", *PAIR, "lag"),
        "lags come before tasks": ("lag", "task", *PAIR),
        "lags and then tasks come last": (*PAIR, "lag", "task"),
    },
}
"""For each documented order, the others that people use, by their descriptions."""


@dataclass(frozen=True)
class ExpectedShape:
    """This holds the lengths that the axes of a prediction may have."""

    sizes: Sequence[int]
    """The possible lengths of `cause` and `effect`."""
    task_counts: Collection[int]
    """The numbers of the scored tasks and of all tasks."""
    lags: int
    """The dataset's longest lag."""
    advice: str
    """The shapes in words, for an error."""

    def name_axes(self, array: Floats, has_lags: bool, is_trusted: bool, notes: list[str]) -> Order:
        """Return the names of an array's axes, and add notes on what was assumed.

        Args:
            array: The prediction.
            has_lags: Whether it was given as `lagged`, so that a lone first axis is that of lags.
            is_trusted: Whether it is known to be in the documented order.
            notes: The list that is added to.
        """
        order = self._documented_order(array.shape, has_lags)
        others = {
            description: other
            for description, other in OTHER_ORDERS.get(order, {}).items()
            if self._fits(other, array.shape)
        }
        if not self._fits(order, array.shape):
            if others:
                raise _naming_error(array.shape, f".\n{self.advice}", others)
            if self._fits(order, array.shape, any_tasks=True):
                return order  # The caller says how many tasks there should be.
            raise CausalmintError(f"The predictions have the shape {array.shape}.\n{self.advice}")
        if not is_trusted:
            _require_one_order(array, order, others, notes)
        if order == ("task", *PAIR) and len(array) == self.lags + 1 and _starts_as_lag_zero(array):
            notes.append(
                "The predictions' first axis was read as tasks, though it looks like lags from 0. "
                "With many tasks, lags come second."
            )
        return order

    def _documented_order(self, shape: tuple[int, ...], has_lags: bool) -> Order:
        """Return the order for this many axes, which is empty if there is none."""
        many_tasks = max(self.task_counts) > 1
        if len(shape) == len(AXES):
            return AXES
        if len(shape) == len(PAIR) + 1:
            is_lone_task = shape[0] == 1 and not has_lags
            return ("task" if many_tasks or is_lone_task else "lag", *PAIR)
        return () if many_tasks else PAIR

    def _fits(self, order: Order, shape: tuple[int, ...], any_tasks: bool = False) -> bool:
        if not order or len(order) != len(shape) or 0 in shape:
            return False
        lengths = dict(zip(order, shape, strict=True))
        if "task" in lengths and not any_tasks and lengths["task"] not in self.task_counts:
            return False
        return lengths["cause"] == lengths["effect"] and lengths["cause"] in self.sizes


def notes_on_lags(array: Floats, longest: int, is_trusted: bool) -> list[str]:
    """Note where (..., lag, cause, effect) has no labels, and might not start at lag 0.

    `longest` is the dataset's longest lag. A trusted array may have any number of lags.
    """
    *_, lags, variables, _ = array.shape
    reading = f"{UNLABELLED_LAGS}, and were read as 0 to {lags - 1}."
    if _has_self_edges_at_lag_zero(array):
        advice = "If the lags start at 1, put a blank lag 0 first."
        if lags == variables:
            advice += " If they come last, as in tigramite, move them before the causes."
        return [f"{reading} But lag 0 has self-edges. {advice}"]
    return [] if is_trusted or lags == longest + 1 else [reading]


def _require_one_order(
    array: Floats, order: Order, others: dict[str, Order], notes: list[str]
) -> None:
    """Refuse an array that also fits `others`, unless its values speak for the documented order."""
    values = np.nan_to_num(array, posinf=0, neginf=0)
    undecided = {}
    for description, other in others.items():
        reordered = values.transpose([other.index(axis) for axis in order])
        if np.array_equal(values, reordered):
            continue
        if _blanks(values, order) > _blanks(reordered, order):
            notes.append(
                f"The shape {array.shape} fits other orders of axes too. The predictions were read "
                f"as ({', '.join(order)}), by where they are blank. A DataArray can name its axes."
            )
        else:
            undecided[description] = other
    if undecided:
        documented = {f"{' and then '.join(f'{axis}s' for axis in order[:-2])} come first": order}
        raise _naming_error(
            array.shape, ", so their axes could be read two ways.", undecided | documented
        )


def _blanks(values: Floats, order: Order) -> tuple[bool, ...]:
    """Tell which of the places that methods often leave blank are so, the surest sign first.

    Nothing causes itself at lag 0, and many methods leave all of that lag blank. Without lags,
    most give all self-edges one score.
    """
    if "lag" not in order:
        return (_is_blank(values.diagonal(axis1=-2, axis2=-1)),)
    same_step = values[..., 0, :, :]
    return _is_blank(same_step.diagonal(axis1=-2, axis2=-1)), _is_blank(same_step)


def _is_blank(values: Floats) -> bool:
    return bool(values.min() == values.max())


def _has_self_edges_at_lag_zero(array: Floats) -> bool:
    """Tell whether (..., lag, cause, effect) has such edges, other than as a correlation has."""
    values = np.nan_to_num(array, posinf=0, neginf=0)
    same_step = values[..., 0, :, :]
    diagonal = same_step.diagonal(axis1=-2, axis2=-1)
    if not diagonal.any() or diagonal.max() == values.min() < values.max():
        return False
    is_symmetric = same_step.shape == same_step.mT.shape and np.allclose(same_step, same_step.mT)
    is_dense = same_step.all() and not _is_blank(same_step)
    return not (is_symmetric and is_dense and np.allclose(diagonal, diagonal.max()))


def _starts_as_lag_zero(array: Floats) -> bool:
    """Tell whether the first of several matrices has no self-edges, while another has."""
    diagonals = np.nan_to_num(array, posinf=0, neginf=0).diagonal(axis1=-2, axis2=-1)
    first, *others = (diagonal.any() for diagonal in diagonals)
    return not first and any(others)


def _naming_error(
    shape: tuple[int, ...], problem: str, orders: dict[str, Order]
) -> CausalmintError:
    lines = [f"The predictions have the shape {shape}{problem}", "To name the axes:"]
    for description, order in orders.items():
        lines.append(f"  If {description}: xarray.DataArray(array, dims={list(order)})")
    lines.append("In a file, give a table with the columns cause, effect, score, lag and task.")
    return CausalmintError("\n".join(lines))
