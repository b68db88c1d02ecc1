"""Causal-discovery benchmarks whose graphs can be checked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from causalmint.errors import CausalmintError

if TYPE_CHECKING:
    from causalmint.release.loading import load
    from causalmint.tasks.scoring import score

__all__ = ["CausalmintError", "load", "score"]

# Lazy, so that the command line starts fast and the numeric core runs without xarray.
_MODULES = {"load": "causalmint.release.loading", "score": "causalmint.tasks.scoring"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'causalmint' has no attribute {name!r}")
