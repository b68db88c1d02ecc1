"""Causal-discovery benchmarks whose graphs can be checked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from causalmint.errors import CausalmintError

if TYPE_CHECKING:
    from causalmint import methods
    from causalmint.advising.advice import advise
    from causalmint.evaluation.method import Method
    from causalmint.release.bench import bench
    from causalmint.release.loading import load
    from causalmint.tasks.graph.conditions import observe
    from causalmint.tasks.scoring import score

__all__ = ["CausalmintError", "Method", "advise", "bench", "load", "methods", "observe", "score"]

# Lazy, so that the command line starts fast and the numeric core runs without xarray.
_MODULES = {
    "Method": "causalmint.evaluation.method",
    "advise": "causalmint.advising.advice",
    "bench": "causalmint.release.bench",
    "load": "causalmint.release.loading",
    "observe": "causalmint.tasks.graph.conditions",
    "score": "causalmint.tasks.scoring",
}


def __getattr__(name: str) -> Any:
    if name == "methods":
        return import_module("causalmint.methods")
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'causalmint' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
