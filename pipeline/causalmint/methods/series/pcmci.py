"""Runge, "Discovering contemporaneous and lagged causal relations in autocorrelated nonlinear time
series datasets" (2020), through tigramite."""

import math

import numpy as np
from scipy.special import stdtr
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from causalmint.methods.preparing import RIDGE, Floats, past_and_present

Nodes = list[tuple[int, int]]  # (variable, lag <= 0)


class PartialCorrelation(ParCorr):  # type: ignore[misc]
    """tigramite's test, from one covariance matrix instead of two regressions each time."""

    def __init__(self, x: Floats, lags: int) -> None:
        super().__init__()
        past, present = past_and_present(x, 2 * lags)  # a cause's own parents lie that far back
        rows = np.hstack([present, past.reshape(len(past), -1)])
        self.steps, self.variables = present.shape
        self.covariance = rows.T @ rows / len(rows) + RIDGE * np.eye(rows.shape[1])

    def run_test(
        self, X: Nodes, Y: Nodes, Z: Nodes, tau_max: int, alpha_or_thres: float
    ) -> tuple[float, float, bool]:
        nodes = list(dict.fromkeys(i - lag * self.variables for i, lag in (*X, *Y, *Z)))
        precision = np.linalg.inv(self.covariance.take(nodes, 0).take(nodes, 1))
        value = -precision[0, 1] / math.sqrt(precision[0, 0] * precision[1, 1])
        freedom = self.steps - len(nodes)
        chance = 2 * stdtr(freedom, -abs(value) * math.sqrt(freedom / (1 - value**2)))
        return value, chance, chance <= alpha_or_thres


def pcmci_plus(
    x: Floats,
    lags: int,
    most_lags: int = 2,
    budget: int = 10_000_000,
    alpha: float = 0.01,
    conditions: int = 3,
    colliders: str = "none",
) -> dict[str, object]:
    """With partial correlation. An edge within a step that it cannot orient counts both ways.

    With more data more edges survive, and the sets of conditions to try multiply. So it reads the
    first samples whose steps, times the square of the variables, are within `budget`. tigramite's
    other rules for colliders try every set of neighbours, which does not end on dense graphs.
    """
    lags, x = min(lags, most_lags), x[: max(budget // (x.shape[1] * x.shape[2] ** 2), 1)]
    search = PCMCI(DataFrame(np.concatenate(x)), PartialCorrelation(x, lags))
    limits = dict.fromkeys(["max_conds_dim", "max_conds_px", "max_conds_py"], conditions)
    found = search.run_pcmciplus(
        tau_max=lags, pc_alpha=alpha, contemp_collider_rule=colliders, **limits
    )
    marks, values = (np.moveaxis(found[key], 2, 0) for key in ("graph", "val_matrix"))
    lagged = np.where(marks == "<--", 0, np.nan_to_num(np.abs(values)))
    return {"lagged": lagged, "graph": ~np.isin(marks, ["", "<--"]).all(axis=0)}
