"""A method's function is imported here, and its grid is turned into one function for each setting.

This happens in a worker's process, so that the main one never imports a user's module.
"""

import inspect
import math
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import cloudpickle
import numpy as np
from pydantic import JsonValue

from causalmint.errors import CausalmintError
from causalmint.evaluation.method import LAGS, Function, Grid, Method
from causalmint.schema.base import nearest
from causalmint.schema.scores import SUPPLIED_ARGUMENTS

MOST_SETTINGS = 256


@dataclass(frozen=True)
class Description:
    """This is what the protocol needs to know of a method, without its code."""

    settings: list[dict[str, JsonValue]]
    """For each point of the grid, the value of every setting, whether it is tuned or not."""
    is_stochastic: bool
    """Whether it takes a `seed`."""
    is_learnt: bool
    """Whether it takes the training tasks, and returns a function of `x`."""

    def varying(self, point: int) -> dict[str, JsonValue]:
        """Return the values, at one point of the grid, of the settings that differ within it."""
        return {
            name: value
            for name, value in self.settings[point].items()
            if any(other.get(name) != value for other in self.settings)
        }


def describe(functions: list[Function]) -> Description:
    """Describe a method from what `functions_of` returned for it."""
    first, *others = inspect.signature(functions[0]).parameters
    return Description(
        settings=[_settings_of(function) for function in functions],
        is_stochastic="seed" in others,
        is_learnt=first == "training",
    )


def functions_of(method: Method) -> list[Function]:
    """Return the method's function at each point of its grid, with those settings bound.

    Raises:
        CausalmintError: If the grid and the function's parameters do not fit together.
    """
    method = _imported(method)
    function = method.function
    assert callable(function)
    grid = method.grid
    fixed = dict(method.fixed)
    if grid is None:
        grid = _declared_grid(function)
        if isinstance(function, partial):
            fixed = function.keywords | fixed
    points = []
    for point in _points(grid, without=fixed):
        settings = point | fixed
        _check_names(function, settings)
        unset = _unset(function, settings)
        without_value = [name for name in unset if name != "lags"]
        if without_value:
            raise CausalmintError(
                f'Its parameter "{without_value[-1]}" has no value. Give it a default, or a grid.'
            )
        if "lags" in unset:
            points += [settings | {"lags": lags} for lags in LAGS]
        else:
            points.append(settings)
    return [partial(function, **point) for point in points]


def _imported(method: Method) -> Method:
    """Replace an address by what it names, which is a function or itself a `Method`."""
    if not isinstance(method.function, str):
        return method
    found = pkgutil.resolve_name(method.function)
    if isinstance(found, Method):
        grid = found.grid if method.grid is None else method.grid
        return _imported(replace(found, grid=grid, fixed={**found.fixed, **method.fixed}))
    if not callable(found):
        raise CausalmintError(f"It is a {type(found).__name__}, and not a function.")
    return replace(method, function=found)


def _declared_grid(function: Function) -> Grid:
    """Return the grid that `tuned_over` gave a function, or else the empty one."""
    if isinstance(function, partial):
        return _declared_grid(function.func)
    return vars(function).get("grid", {}) if inspect.isfunction(function) else {}


def _points(grid: Grid, without: Mapping[str, object]) -> list[dict[str, object]]:
    """Return each combination of a grid's values once, leaving out the settings of `without`."""
    points: dict[bytes, dict[str, object]] = {}
    for part in [grid] if isinstance(grid, Mapping) else grid or [{}]:
        if not isinstance(part, Mapping):
            raise CausalmintError('A grid is a dict of lists, such as {"lags": [1, 2, 4]}.')
        names = sorted(part.keys() - without.keys())
        values = [_values(name, part[name]) for name in names]
        if len(points) + math.prod(map(len, values)) > MOST_SETTINGS:
            raise CausalmintError(f"Its grid has more than {MOST_SETTINGS} settings.")
        for combination in product(*values):
            point = dict(zip(names, combination, strict=True))
            points.setdefault(cloudpickle.dumps(point), point)
    return list(points.values())


def _values(name: str, given: object) -> list[object]:
    values = []
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        values = list(islice(given, MOST_SETTINGS + 1))
    if not values:
        raise CausalmintError(f'Its grid should give a list of values for "{name}", not {given!r}.')
    return values


def _check_names(function: Function, settings: Mapping[str, object]) -> None:
    """Refuse a setting that the function does not have, or that the protocol supplies."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise CausalmintError("It takes no argument. Its first should be the data, x.")
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    names = [each.name for each in parameters[1:] if each.name not in SUPPLIED_ARGUMENTS]
    for name in settings:
        if name in SUPPLIED_ARGUMENTS:
            raise CausalmintError(f'"{name}" is supplied by the protocol, and is not a setting.')
        if name not in names and not takes_any:
            advice = "It has none."
            if names:
                advice = f'Did you mean "{nearest(name, names)}"? It has {", ".join(names)}.'
            raise CausalmintError(f'It has no setting "{name}". {advice}')


def _unset(function: Function, settings: Mapping[str, object]) -> list[str]:
    """Return the parameters that neither a default, the settings nor the protocol gives a value."""
    _, *parameters = inspect.signature(function).parameters.values()
    return [
        each.name
        for each in parameters
        if (each.default is each.empty or (each.name == "lags" and each.default is None))
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and each.name not in {*settings, *SUPPLIED_ARGUMENTS}
    ]


def _settings_of(function: Function) -> dict[str, JsonValue]:
    """Return a function's defaults, together with what `functools.partial` has bound."""
    parameters = inspect.signature(function).parameters.values()
    values = {each.name: each.default for each in parameters if each.default is not each.empty}
    if isinstance(function, partial):
        values |= function.keywords
    return {
        name: _as_json(value) for name, value in values.items() if name not in SUPPLIED_ARGUMENTS
    }


def _as_json(value: object) -> JsonValue:
    """Describe any value in JSON, in a way that is the same in every process."""
    if isinstance(value, np.generic):
        return _as_json(value.item())
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if " at 0x" in repr(value):
        return getattr(value, "__name__", type(value).__name__)
    return repr(value)
