"""A method's numeric settings are checked here by their annotations, before it does any work."""

import inspect
import math
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from typing import Annotated, Any, TypeVar, cast

from causalmint.errors import CausalmintError

F = TypeVar("F", bound=Callable[..., Any])
FromZero = Annotated[int, "0 or more"]
"""A count that may be 0 has this annotation."""


def with_checked_settings(method: F) -> F:
    """Refuse an `int` under 1, or a seed under 0, and a `float` that is negative or not finite."""
    signature = inspect.signature(method)

    @wraps(method)
    def checked(*arguments: Any, **settings: Any) -> Any:
        for name, value in signature.bind(*arguments, **settings).arguments.items():
            annotation = signature.parameters[name].annotation
            if annotation is FromZero or name == "seed":
                check_count(name, value, fewest=0)
            elif annotation is int:
                check_count(name, value)
            elif annotation is float and not _is_size(value):
                raise CausalmintError(f"{name} should be a number of 0 or more, not {value!r}.")
        return method(*arguments, **settings)

    return cast(F, checked)


def check_count(name: str, value: object, fewest: int = 1) -> None:
    """Refuse a setting that is no whole number, or is too small."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < fewest:
        raise CausalmintError(
            f"{name} should be a whole number of {fewest} or more, not {value!r}."
        )


def _is_size(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf
