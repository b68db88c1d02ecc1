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
    from causalmint.methods.pairs.anm import anm
    from causalmint.methods.pairs.compression import compression
    from causalmint.methods.pairs.igci import igci
    from causalmint.methods.pairs.reci import reci
    from causalmint.methods.pairs.slope import slope
    from causalmint.methods.pairs.sloper import sloper
    from causalmint.methods.series.clstm import clstm
    from causalmint.methods.series.cross_mapping import ccm
    from causalmint.methods.series.cuts import cuts
    from causalmint.methods.series.cuts_plus import cuts_plus
    from causalmint.methods.series.dynotears import dynotears
    from causalmint.methods.series.ensemble import ensemble
    from causalmint.methods.series.esru import esru
    from causalmint.methods.series.f_pcmci import f_pcmci
    from causalmint.methods.series.geweke import geweke
    from causalmint.methods.series.granger import var_granger
    from causalmint.methods.series.grasp import grasp
    from causalmint.methods.series.lccm import lccm
    from causalmint.methods.series.lpcmci import lpcmci
    from causalmint.methods.series.mean_rank import mean_rank
    from causalmint.methods.series.neural_granger import neural_granger
    from causalmint.methods.series.ngm import ngm
    from causalmint.methods.series.nts_notears import nts_notears
    from causalmint.methods.series.pairwise_granger import pairwise_granger
    from causalmint.methods.series.partial_correlation import partial_correlation
    from causalmint.methods.series.pcmci import pcmci
    from causalmint.methods.series.pcmci_cmi import pcmci_cmi
    from causalmint.methods.series.pcmci_plus import pcmci_plus
    from causalmint.methods.series.rcd import rcd
    from causalmint.methods.series.rhino import rhino
    from causalmint.methods.series.scgl import scgl
    from causalmint.methods.series.svar import svar
    from causalmint.methods.series.tcdf import tcdf
    from causalmint.methods.series.tsci import tsci
    from causalmint.methods.series.var_lingam import var_lingam
    from causalmint.methods.series.var_weights import var_weights

    cnn_lstm: Callable[..., Any]
    cnn_mlp: Callable[..., Any]
    covariation: Callable[..., Any]
    ns_opt: Callable[..., Any]
    oracle: Callable[..., Any]
    pc: Callable[..., Any]
    wren: Callable[..., Any]

__all__ = [
    "anm",
    "ccm",
    "clstm",
    "cnn_lstm",
    "cnn_mlp",
    "compression",
    "covariation",
    "cuts",
    "cuts_plus",
    "dynotears",
    "ensemble",
    "esru",
    "f_pcmci",
    "geweke",
    "grasp",
    "igci",
    "lccm",
    "lpcmci",
    "mean_rank",
    "neural_granger",
    "ngm",
    "ns_opt",
    "nts_notears",
    "oracle",
    "pairwise_granger",
    "partial_correlation",
    "pc",
    "pcmci",
    "pcmci_cmi",
    "pcmci_plus",
    "rcd",
    "reci",
    "rhino",
    "scgl",
    "slope",
    "sloper",
    "svar",
    "tcdf",
    "tsci",
    "var_granger",
    "var_lingam",
    "var_weights",
    "wren",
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
