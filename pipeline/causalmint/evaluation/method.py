"""A method is described by `Method`, and found from the name that a user gives."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any, TypeVar

from causalmint.errors import CausalmintError, install_advice
from causalmint.progress import say
from causalmint.schema.base import nearest

ENTRY_POINTS = "causalmint.methods"

Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]
"""A grid gives the values to try for each setting. A list of grids stands for their union."""
F = TypeVar("F", bound=Callable[..., object])


def tuned_over(grid: Grid) -> Callable[[F], F]:
    """Declare the grid of a baseline, which otherwise stays a plain function."""

    def declare(function: F) -> F:
        vars(function)["grid"] = grid
        return function

    return declare


@dataclass(frozen=True)
class Method:
    """A method is a function of arrays, together with what must be installed to run it."""

    function: str
    """Its address, as `module:function`. It is imported only in the process that runs it."""
    package: str | None = None
    """A package that it imports, and that not every install of causalmint has."""
    extra: str | None = None
    """The extra of causalmint that brings that package, if the full install does not."""

    def missing(self, name: str) -> str | None:
        """Say what must be installed before the method `name` can run, if anything."""
        if self.package is None or find_spec(self.package):
            return None
        return install_advice(name, self.package, self.extra)


def registered_methods() -> dict[str, Method]:
    """Return the methods that other packages offer through entry points, by name."""
    entries = entry_points(group=ENTRY_POINTS)
    return {entry.name: Method(f"{entry.module}:{entry.attr}") for entry in entries}


def find_methods(
    names: Sequence[str], baselines: Mapping[str, Method], controls: Collection[str], dataset: str
) -> dict[str, Method]:
    """Return the methods with these names or, without names, all baselines that can run.

    A name is that of a baseline or of an entry point, or is an address `module:function`. The
    controls always run, so their names are passed over.
    """
    registered = registered_methods()
    found = {}
    for name in names or baselines:
        if name in baselines:
            advice = baselines[name].missing(name)
            if advice is None:
                found[name] = baselines[name]
            elif names:
                raise CausalmintError(advice)
            else:
                say(f"{dataset}: left out, since {advice}")
        elif name in controls:
            continue
        elif name in registered or ":" in name:
            found[name] = registered.get(name, Method(name))
        else:
            known = [*baselines, *registered]
            raise CausalmintError(
                f'There is no method "{name}" for {dataset}. '
                f'Did you mean "{nearest(name, known)}"?\n'
                f"Choose from {', '.join(known)}, or name your own as module:function."
            )
    return found
