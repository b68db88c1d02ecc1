"""A method that draws at random, or searches greedily, would depend on the order of the columns.

`whatever_the_order` takes that away, by giving it the variables in an order that their values set.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from causalmint.methods.preparing import Floats, Found, as_series, filled, standardised, with_gaps

DECIMALS = 6
"""Standardised values are compared to this many decimals, so that rounding does not order them."""

F = TypeVar("F", bound=Callable[..., Found])


def whatever_the_order(method: F) -> F:
    """Make a method for series give the same answer for every order of the variables."""
    takes_gaps = "missing" in inspect.signature(method).parameters

    @wraps(method)
    def on_sorted_variables(x: ArrayLike, *arguments: Any, **settings: Any) -> Found:
        series = with_gaps(x, settings.pop("missing", None)) if takes_gaps else as_series(x)
        order = _order_by_values(series)
        found = method(np.ascontiguousarray(series[..., order]), *arguments, **settings)
        back = np.argsort(order)
        return {
            name: part[..., back, :][..., back] if isinstance(part, np.ndarray) else part
            for name, part in found.items()
        }

    return cast(F, on_sorted_variables)


def _order_by_values(series: Floats) -> NDArray[np.intp]:
    """Sort the variables as words are sorted, with their standardised values for the letters."""
    _, _, variables = series.shape
    columns = standardised(filled(series)).reshape(-1, variables).round(DECIMALS).T
    return np.array(sorted(range(variables), key=lambda variable: columns[variable].tolist()))
