"""PCMCI+ finds edges by tests of conditional independence, through the package tigramite."""

import math

import numpy as np
from scipy.special import stdtr
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from causalmint.methods.preparing import RIDGE, Floats, past_and_present

NO_LINK = ""
REVERSED_LINK = "<--"

Nodes = list[tuple[int, int]]
"""Each node is a variable and a lag, which is 0 or negative."""


def pcmci_plus(
    x: Floats,
    lags: int,
    most_lags: int = 2,
    budget: int = 10_000_000,
    alpha: float = 0.01,
    conditions: int = 3,
    colliders: str = "none",
) -> dict[str, object]:
    """Keep the edges that no conditioning set explains away, by partial correlation (PCMCI+).

    It first selects each variable's lagged parents. It then tests each edge, also within a step,
    given the parents of both of its ends. An edge within a step that it cannot orient counts both
    ways. This needs the extra `pcmci`.

    Source: Runge, "Discovering contemporaneous and lagged causal relations in autocorrelated
    nonlinear time series datasets" (2020).

    Args:
        x: The series, as (sample, time, variable).
        lags: The longest lag that the data may have.
        most_lags: The longest lag that is tested.
        budget: It reads only the first samples, whose steps times the square of the variables are
            within this. With more data more edges survive, and the conditioning sets multiply.
        alpha: The significance level of each test.
        conditions: The most conditions of each sort: neighbours, and parents of either end.
        colliders: tigramite's rule for orienting colliders. Its other rules try every set of
            neighbours, which does not end on dense graphs.

    Returns:
        The absolute partial correlations as `lagged` (lag, cause, effect), and the edges at any
        lag as `graph` (cause, effect). Causes are in rows.
    """
    _, steps, variables = x.shape
    samples = max(budget // (steps * variables**2), 1)
    x = x[:samples]
    lags = min(lags, most_lags)
    search = PCMCI(DataFrame(np.concatenate(x)), PartialCorrelation(x, lags))
    limits = dict.fromkeys(["max_conds_dim", "max_conds_px", "max_conds_py"], conditions)
    found = search.run_pcmciplus(
        tau_max=lags, pc_alpha=alpha, contemp_collider_rule=colliders, **limits
    )
    # tigramite's arrays are (cause, effect, lag).
    links = np.moveaxis(found["graph"], 2, 0)
    strengths = np.abs(np.moveaxis(found["val_matrix"], 2, 0))
    lagged = np.where(links == REVERSED_LINK, 0, np.nan_to_num(strengths))
    is_absent = np.isin(links, [NO_LINK, REVERSED_LINK])
    return {"lagged": lagged, "graph": ~is_absent.all(axis=0)}


class PartialCorrelation(ParCorr):  # type: ignore[misc]
    """This is tigramite's test, from one covariance matrix instead of two regressions each time."""

    def __init__(self, x: Floats, lags: int) -> None:
        super().__init__()
        past, present = past_and_present(x, 2 * lags)  # A cause's own parents lie that far back.
        self.steps, self.variables = present.shape
        rows = np.hstack([present, past.reshape(self.steps, -1)])
        self.covariance = rows.T @ rows / self.steps + RIDGE * np.eye(rows.shape[1])

    def run_test(
        self, X: Nodes, Y: Nodes, Z: Nodes, tau_max: int, alpha_or_thres: float
    ) -> tuple[float, float, bool]:
        """Return the correlation of X and Y given Z, its p-value, and whether it is significant.

        With P for the inverse covariance of all these nodes, it is `-P[X, Y] / √(P[X, X] P[Y, Y])`.
        """
        columns = [variable - lag * self.variables for variable, lag in (*X, *Y, *Z)]
        columns = list(dict.fromkeys(columns))
        precision = np.linalg.inv(self.covariance.take(columns, 0).take(columns, 1))
        correlation = -precision[0, 1] / math.sqrt(precision[0, 0] * precision[1, 1])
        degrees = self.steps - len(columns)
        t_statistic = abs(correlation) * math.sqrt(degrees / (1 - correlation**2))
        p_value = 2 * stdtr(degrees, -t_statistic)
        return correlation, p_value, p_value <= alpha_or_thres
