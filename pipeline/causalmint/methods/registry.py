"""The baselines are listed here by name. None is imported until it is used."""

from causalmint.evaluation.method import Method

SERIES = "causalmint.methods.series"

SERIES_METHODS = {
    "var_granger": Method(f"{SERIES}.granger:var_granger"),
    "dynotears": Method(f"{SERIES}.dynotears:dynotears"),
    "neural_granger": Method(f"{SERIES}.neural_granger:neural_granger", package="torch"),
    "cuts_plus": Method(f"{SERIES}.cuts_plus:cuts_plus", package="torch"),
    "ccm": Method(f"{SERIES}.cross_mapping:ccm"),
    "pcmci_plus": Method(f"{SERIES}.pcmci:pcmci_plus", package="tigramite", extra="pcmci"),
    "var_lingam": Method(f"{SERIES}.lingam:var_lingam", package="lingam", extra="lingam"),
    "rcd": Method(f"{SERIES}.lingam:rcd", package="lingam", extra="lingam"),
}
