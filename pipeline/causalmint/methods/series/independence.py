"""The PCMCI methods share a test of conditional independence, and a way to read their results."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf
from scipy.special import stdtr
from tigramite.independence_tests.parcorr import ParCorr

from causalmint.methods.preparing import Floats, Found, check_lags, check_rows, covariance, windows

NO_LINK = ""
REVERSED_LINK = "<--"
FEWEST_ROWS = 3

Nodes = list[tuple[int, int]]
"""Each node is a variable and a lag, which is 0 or negative."""


class PartialCorrelation(ParCorr):  # type: ignore[misc]
    """This is tigramite's test, from one covariance matrix instead of two regressions each time.

    A test then takes the same time however many rows there are.
    """

    def __init__(self, x: Floats, lags: int) -> None:
        super().__init__()
        rows = rows_for_tests(x, lags)
        self.rows, _, self.variables = rows.shape
        check_rows(self.rows, FEWEST_ROWS)
        self.covariance = covariance(rows)

    def run_test(
        self, X: Nodes, Y: Nodes, Z: Nodes, tau_max: int, alpha_or_thres: float
    ) -> tuple[float, float, bool]:
        """Return the correlation of X and Y given Z, its p-value, and whether it is significant.

        With the nodes in the order Z, X, Y, the last row of their covariance's Cholesky factor
        ends with the part of Y that X adds to Z, and the part that neither explains.
        """
        nodes = reversed(dict.fromkeys([*Y, *X, *Z]))
        columns = np.array([variable - lag * self.variables for variable, lag in nodes])
        degrees = self.rows - len(columns)
        if degrees < 1:
            return 0.0, 1.0, False
        factor, _ = dpotrf(self.covariance[columns[:, None], columns], lower=True, clean=False)
        explained, unexplained = factor[-1, -2:].tolist()
        correlation = explained / math.hypot(explained, unexplained)
        t_statistic = abs(explained) / unexplained * math.sqrt(degrees)
        p_value = 2 * stdtr(degrees, -t_statistic)
        return correlation, p_value, p_value <= alpha_or_thres


def rows_for_tests(x: Floats, lags: int) -> Floats:
    """Return rows (row, lag, variable) of twice the lags, since a cause's parents are read too."""
    check_lags(x, lags)
    check_lags(x, lags, extra_steps=lags)
    return windows(x, 2 * lags)


def links_and_strengths(results: Mapping[str, Any]) -> tuple[NDArray[np.str_], Floats]:
    """Return tigramite's links and absolute statistics as (lag, cause, effect)."""
    links = np.moveaxis(results["graph"], 2, 0)
    return links, np.abs(np.moveaxis(results["val_matrix"], 2, 0))


def read_results(results: Mapping[str, Any]) -> Found:
    """Return `lagged` and `graph` from tigramite's arrays, which are (cause, effect, lag)."""
    links, strengths = links_and_strengths(results)
    is_absent = np.isin(links, [NO_LINK, REVERSED_LINK])
    return {
        "lagged": np.where(links == REVERSED_LINK, 0, strengths),
        "graph": np.asarray(~is_absent.all(axis=0)),
    }
