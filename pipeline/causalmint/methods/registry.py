"""The baselines are listed here by name. None is imported until it is used."""

from dataclasses import replace

from causalmint.evaluation.method import Method

SERIES = "causalmint.methods.series"
EXTRAS: dict[str | None, str] = {"tigramite": "pcmci", "lingam": "lingam", "causallearn": "grasp"}
"""This gives the extra of causalmint that brings each package."""


def _series(name: str, package: str | None = None, module: str | None = None) -> Method:
    """Return a method of the default panel. Its module has its name, unless another is given."""
    address = f"{SERIES}.{module or name}:{name}"
    return Method(address, package=package, extra=EXTRAS.get(package))


def _by_name_only(name: str, package: str | None = None) -> Method:
    return replace(_series(name, package), is_default=False)


SERIES_METHODS = {
    "var_granger": _series("var_granger", module="granger"),
    "pairwise_granger": _series("pairwise_granger"),
    "geweke": _series("geweke"),
    "var_weights": _series("var_weights"),
    "partial_correlation": _series("partial_correlation"),
    "mean_rank": _series("mean_rank"),
    "ensemble": _series("ensemble"),
    "dynotears": _series("dynotears"),
    "neural_granger": _series("neural_granger"),
    "ccm": _series("ccm", module="cross_mapping"),
    "pcmci": _series("pcmci", "tigramite"),
    "pcmci_plus": _series("pcmci_plus", "tigramite"),
    "var_lingam": _series("var_lingam", "lingam"),
    "svar": _by_name_only("svar"),
    "tsci": _by_name_only("tsci"),
    "f_pcmci": _by_name_only("f_pcmci", "tigramite"),
    "pcmci_cmi": _by_name_only("pcmci_cmi", "tigramite"),
    "lpcmci": _by_name_only("lpcmci", "tigramite"),
    "rcd": _by_name_only("rcd", "lingam"),
    "grasp": _by_name_only("grasp", "causallearn"),
    "clstm": _by_name_only("clstm", "torch"),
    "esru": _by_name_only("esru", "torch"),
    "ngm": _by_name_only("ngm", "torch"),
    "nts_notears": _by_name_only("nts_notears", "torch"),
    "cuts": _by_name_only("cuts", "torch"),
    "cuts_plus": _by_name_only("cuts_plus", "torch"),
    "rhino": _by_name_only("rhino", "torch"),
    "tcdf": _by_name_only("tcdf", "torch"),
    "lccm": _by_name_only("lccm", "torch"),
    "scgl": _by_name_only("scgl", "torch"),
}

PAIR_METHODS = {
    name: Method(f"causalmint.methods.pairs.{name}:{name}")
    for name in ("compression", "reci", "igci", "anm", "slope", "sloper")
}

BLICKETS = "causalmint.methods.blickets"

BLICKET_METHODS = {
    "covariation": Method(f"{BLICKETS}.baselines:covariation"),
    "pc": Method(f"{BLICKETS}.baselines:pc"),
    "ns_opt": Method(f"{BLICKETS}.ns_opt:ns_opt"),
    "oracle": Method(f"{BLICKETS}.enumeration:oracle"),
    **{
        name: Method(f"{BLICKETS}.{name}:{name}", package="torch", is_default=False)
        for name in ("cnn_mlp", "cnn_lstm", "wren")
    },
}

BASELINES = SERIES_METHODS | PAIR_METHODS | BLICKET_METHODS
