"""The baselines and controls are plain functions of arrays, as a user's methods are.

Every baseline is an attribute of this module, as in `causalmint.methods.pcmci(x, lags=3)`. It is
imported when it is first used.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NoReturn

from causalmint.errors import CausalmintError

if TYPE_CHECKING:
    from causalmint.methods.pairs import anm, compression, igci, reci, slope
    from causalmint.methods.series.cross_mapping import ccm
    from causalmint.methods.series.cuts_plus import cuts_plus
    from causalmint.methods.series.dynotears import dynotears
    from causalmint.methods.series.ensemble import ensemble
    from causalmint.methods.series.geweke import geweke
    from causalmint.methods.series.granger import var_granger
    from causalmint.methods.series.mean_rank import mean_rank
    from causalmint.methods.series.neural_granger import neural_granger
    from causalmint.methods.series.pairwise_granger import pairwise_granger
    from causalmint.methods.series.partial_correlation import partial_correlation
    from causalmint.methods.series.pcmci import pcmci
    from causalmint.methods.series.pcmci_plus import pcmci_plus
    from causalmint.methods.series.rcd import rcd
    from causalmint.methods.series.var_lingam import var_lingam
    from causalmint.methods.series.var_weights import var_weights

    covariation: Callable[..., Any]
    ns_opt: Callable[..., Any]
    oracle: Callable[..., Any]
    pc: Callable[..., Any]

__all__ = [
    "anm",
    "ccm",
    "compression",
    "covariation",
    "cuts_plus",
    "dynotears",
    "ensemble",
    "geweke",
    "igci",
    "mean_rank",
    "neural_granger",
    "ns_opt",
    "oracle",
    "pairwise_granger",
    "partial_correlation",
    "pc",
    "pcmci",
    "pcmci_plus",
    "rcd",
    "reci",
    "slope",
    "var_granger",
    "var_lingam",
    "var_weights",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'causalmint.methods' has no attribute {name!r}")
    # It is imported by name, since no stage runs the registry, and digests follow import lines.
    method = import_module("causalmint.methods.registry").BASELINES[name]
    advice = method.missing(name)
    if advice is None:
        return resolve_name(method.function)

    # The advice waits for a call, so that `help` and `import *` work without the extras.
    def not_installed(*arguments: object, **settings: object) -> NoReturn:
        raise CausalmintError(advice)

    not_installed.__name__ = name
    not_installed.__doc__ = advice
    return not_installed


def __dir__() -> list[str]:
    return list(__all__)
