"""The baselines are listed here by name. None is imported until it is used."""

from causalmint.evaluation.method import Method

SERIES = "causalmint.methods.series"

SERIES_METHODS = {
    "var_granger": Method(f"{SERIES}.granger:var_granger"),
    "pairwise_granger": Method(f"{SERIES}.pairwise_granger:pairwise_granger"),
    "geweke": Method(f"{SERIES}.geweke:geweke"),
    "var_weights": Method(f"{SERIES}.var_weights:var_weights"),
    "partial_correlation": Method(f"{SERIES}.partial_correlation:partial_correlation"),
    "mean_rank": Method(f"{SERIES}.mean_rank:mean_rank"),
    "ensemble": Method(f"{SERIES}.ensemble:ensemble"),
    "dynotears": Method(f"{SERIES}.dynotears:dynotears"),
    "neural_granger": Method(f"{SERIES}.neural_granger:neural_granger"),
    "cuts_plus": Method(f"{SERIES}.cuts_plus:cuts_plus", package="torch"),
    "ccm": Method(f"{SERIES}.cross_mapping:ccm"),
    "pcmci": Method(f"{SERIES}.pcmci:pcmci", package="tigramite", extra="pcmci"),
    "pcmci_plus": Method(f"{SERIES}.pcmci_plus:pcmci_plus", package="tigramite", extra="pcmci"),
    "var_lingam": Method(f"{SERIES}.var_lingam:var_lingam", package="lingam", extra="lingam"),
    "rcd": Method(f"{SERIES}.rcd:rcd", package="lingam", extra="lingam"),
}

PAIR_METHODS = {
    name: Method(f"causalmint.methods.pairs:{name}")
    for name in ("compression", "reci", "igci", "anm", "slope")
}

BLICKETS = "causalmint.methods.blickets"

BLICKET_METHODS = {
    "covariation": Method(f"{BLICKETS}.baselines:covariation"),
    "pc": Method(f"{BLICKETS}.baselines:pc"),
    "ns_opt": Method(f"{BLICKETS}.ns_opt:ns_opt"),
    "oracle": Method(f"{BLICKETS}.enumeration:oracle"),
}

BASELINES = SERIES_METHODS | PAIR_METHODS | BLICKET_METHODS
