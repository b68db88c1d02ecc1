"""Causal-discovery benchmarks whose graphs can be checked."""

from typing import TYPE_CHECKING, Any

from causalmint.errors import CausalmintError

if TYPE_CHECKING:
    from causalmint.publishing.loading import load

__all__ = ["CausalmintError", "load"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line starts fast and the numeric core runs without xarray.
    if name == "load":
        from causalmint.publishing.loading import load

        return load
    raise AttributeError(f"module 'causalmint' has no attribute {name!r}")
