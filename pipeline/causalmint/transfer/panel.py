"""The panel is the methods that run alike on twins and on tables, each at its default settings."""

from pkgutil import resolve_name

from causalmint.methods.controls import correlation
from causalmint.methods.registry import SERIES_METHODS
from causalmint.transfer.answers import Function

METHODS = {name: method for name, method in SERIES_METHODS.items() if method.is_default}


def panel() -> dict[str, Function]:
    """Return the methods that are installed, and the control `correlation`, by name."""
    installed = {
        name: resolve_name(str(method.function))
        for name, method in METHODS.items()
        if not method.missing(name)
    }
    return installed | {"correlation": correlation}


def missing_extras() -> dict[str, list[str]]:
    """Return each extra that is not installed, with the methods that it would add."""
    missing: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        if method.extra and method.missing(name):
            missing.setdefault(method.extra, []).append(name)
    return missing
