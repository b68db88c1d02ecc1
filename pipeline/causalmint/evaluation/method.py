"""A method is described by `Method`, and found from whatever a user gives for it."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any, TypeVar

from causalmint.errors import CausalmintError, install_advice
from causalmint.progress import say
from causalmint.schema.base import nearest

ENTRY_POINTS = "causalmint.methods"
ALL = "all"
"""This name stands for every baseline."""
LAGS = (1, 2, 4, 8)
"""The baselines are tuned over these numbers of lags, as is a method that gives none."""

Function = Callable[..., object]
Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]
"""A grid gives the values to try for each setting. A list of grids stands for their union."""
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Method:
    """A method is a function of arrays, together with the settings that it is tuned over.

    The function takes a task's data `x` and its settings, and returns predictions in any form that
    `causalmint.score` reads. If its first parameter is called `training`, the method is learnt: it
    gets the unscored tasks with their truth, and returns such a function of `x`.

    Example:
        ```python
        causalmint.Method(mine, grid={"lags": [1, 4], "ridge": [0.1, 1]}, name="ours")
        ```

    Attributes:
        function: The function itself, the name of a baseline, or an address `module:function`.
        grid: The values to try for each setting, in every combination. A list of such dicts stands
            for their union. A baseline has its own grid by default, and any other function none.
        name: What tables call it. By default, that is the function's name.
        fixed: Settings that are given these values, and are not tuned.
        package: A package that it imports, and that not every install of causalmint has.
        extra: The extra of causalmint that brings that package, if the full install does not.
        is_default: For a baseline, whether `bench` runs it when no method is named.
    """

    function: Function | str
    grid: Grid | None = None
    _: KW_ONLY
    name: str | None = None
    fixed: Mapping[str, object] = field(default_factory=dict)
    package: str | None = None
    extra: str | None = None
    is_default: bool = True

    def missing(self, name: str) -> str | None:
        """Say what must be installed before the method `name` can run, if anything."""
        if self.package is None or find_spec(self.package):
            return None
        return install_advice(name, self.package, self.extra)


def tuned_over(grid: Grid) -> Callable[[F], F]:
    """Declare the grid of a baseline, which otherwise stays a plain function."""

    def declare(function: F) -> F:
        vars(function)["grid"] = grid
        return function

    return declare


def registered_methods() -> dict[str, Method]:
    """Return the methods that other packages offer through entry points, by name."""
    entries = entry_points(group=ENTRY_POINTS)
    return {entry.name: Method(f"{entry.module}:{entry.attr}") for entry in entries}


def find_methods(
    given: Sequence[Method | Function | str],
    baselines: Mapping[str, Method],
    controls: Collection[str],
    dataset: str,
) -> dict[str, Method]:
    """Return the given methods by their names or, if none is given, the default panel.

    Text is the name of a baseline or of an entry point, `all`, or an address `module:function`.
    Settings may follow a name, as in `pcmci(lags=5)`. The controls always run, so their names are
    passed over.
    """
    if not given:
        return _default_panel(baselines, dataset)
    known = {**registered_methods(), **baselines}
    found: dict[str, Method] = {}
    for each in given:
        if isinstance(each, str) and each in controls:
            continue
        if isinstance(each, str) and each == ALL:
            found = _baselines_that_can_run(baselines, dataset) | found
            continue
        method = each if isinstance(each, Method) else Method(each)
        name = method.name or _default_name(method)
        if isinstance(method.function, str):
            method = _looked_up(method, method.function, known, dataset)
        advice = method.missing(name)
        if advice:
            raise CausalmintError(advice)
        is_repeated = name in found and found[name] != method
        if is_repeated or name in controls:
            raise CausalmintError(
                f'Two methods, or a method and a control, are called "{name}".\n'
                'Give one another name, as in causalmint.Method(function, name="ours").'
            )
        found[name] = method
    return found


def _default_panel(baselines: Mapping[str, Method], dataset: str) -> dict[str, Method]:
    panel = {name: method for name, method in baselines.items() if method.is_default}
    rest = [name for name in baselines if name not in panel]
    if rest:
        say(f"{dataset}: these run only if they are named, or as `{ALL}`: {', '.join(rest)}.")
    return _baselines_that_can_run(panel, dataset)


def _baselines_that_can_run(baselines: Mapping[str, Method], dataset: str) -> dict[str, Method]:
    found = {}
    for name, method in baselines.items():
        advice = method.missing(name)
        if advice:
            say(f"{dataset}: left out, since {advice}")
        else:
            found[name] = method
    return found


def _default_name(method: Method) -> str:
    """Name a method after its function, with the settings that are fixed."""
    function = method.function
    fixed = dict(method.fixed)
    if isinstance(function, partial):
        fixed = function.keywords | fixed
        function = function.func
    if isinstance(function, str):
        name = function.strip()
    elif callable(function):
        name = getattr(function, "__name__", type(function).__name__)
    else:
        raise CausalmintError(
            f"A method is a function, a name or a causalmint.Method, not {type(function).__name__}."
        )
    plain = [
        f"{key}={value!r}" for key, value in fixed.items() if isinstance(value, str | float | int)
    ]
    return f"{name}({', '.join(plain)})" if plain else name


def _looked_up(method: Method, text: str, known: Mapping[str, Method], dataset: str) -> Method:
    """Replace the text that names a method by its address, and take in any settings in the text."""
    name, fixed = _name_and_settings(text)
    if name in known:
        found = known[name]
    elif ":" in name:
        found = replace(method, function=name)
    else:
        raise CausalmintError(
            f'There is no method "{name}" for {dataset}. '
            f'Did you mean "{nearest(name, list(known))}"?\n'
            f"Choose from {', '.join(known)}, or name your own as module:function."
        )
    return replace(found, grid=method.grid, fixed=fixed | dict(method.fixed))


def _name_and_settings(text: str) -> tuple[str, dict[str, object]]:
    """Split text such as `pcmci(lags=5)`. The values are literals, and nothing is run."""
    name, bracket, rest = text.partition("(")
    if not bracket:
        return name.strip(), {}
    try:
        call = ast.parse(f"method({rest}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            raise ValueError
        settings = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        if len(settings) < len(call.keywords):
            raise ValueError
    except (SyntaxError, TypeError, ValueError):
        raise CausalmintError(
            f"The method {text} cannot be read.\n"
            "Name each setting once, and put text in quotes: pcmci(lags=5), or mine:f(fit='ols')."
        ) from None
    return name.strip(), settings
