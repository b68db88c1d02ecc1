"""Where no other graph can be tuned on, a ranking of edges is judged by how well it predicts.

Edges enter a linear autoregression one at a time, from the highest score down. Each effect always
has its own past, and that of the variables whose edges are not scored, such as clocks. With n rows,
p lags and k edges, the Bayesian information criterion (Schwarz, 1978) is

    BIC(k) = n sum_effect log(residual variance) + k p log n

It estimates the error on held-out data, without taking data from the method. A good ranking lowers
it early. This needs no truth, but it sees only what is linear and acts between steps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalmint.evaluation.method import LAGS
from causalmint.evaluation.statistics import Floats
from causalmint.methods.preparing import at_most, covariance, windows

MOST_ROWS = 20_000
MOST_PARENTS = 40
"""Further parents of one effect are taken to explain nothing."""
ROWS_PER_WEIGHT = 3
RIDGE = 1e-6
"""A residual variance below this is rounding, as a deterministic system's can be."""


class Path(NamedTuple):
    """A path gives the criterion as the threshold falls through each distinct score."""

    scores: Floats
    """The distinct scores, from the highest."""
    edges: Floats
    """How many edges there are: first none, and then with each of those scores."""
    bic: Floats
    """The criterion at each of those numbers of edges, divided by the rows."""


class PredictionCriterion:
    """This holds the covariances of one task's series (sample, time, variable) with their past.

    `given` are further series (sample, time, variable) whose past every effect may use.
    """

    def __init__(self, x: Floats, given: Floats | None = None) -> None:
        _, steps, self.variables = x.shape
        self.covariances: dict[int, Floats] = {}
        """By the number of lags, the covariances of the present and the past, given `given`."""
        orders = [lags for lags in LAGS if 2 * lags <= steps]
        if not orders:
            return
        longest = max(orders)
        series = x if given is None else np.dstack([x, given])
        series = at_most(series, max(MOST_ROWS // (steps - longest), 1))[:, : MOST_ROWS + longest]
        rows = windows(series, longest)
        self.rows = len(rows)
        of_all = covariance(rows, RIDGE)
        column = np.arange(len(of_all)).reshape(longest + 1, -1)  # Its axes are (lag, variable).
        for lags in orders:
            own = column[: lags + 1, : self.variables].ravel()
            conditions = column[1 : lags + 1, self.variables :].ravel()
            if ROWS_PER_WEIGHT * (len(conditions) + 2 * lags) <= self.rows:
                self.covariances[lags] = _conditional(of_all, own, conditions)

    def merit(self, scores: Floats) -> float:
        """Return minus the mean criterion over all numbers of edges, for scores (cause, effect).

        The lowest criterion alone would not tell two rankings apart where every edge helps.
        """
        paths = self._paths(scores)
        areas = [np.trapezoid(path.bic, path.edges) / max(path.edges[-1], 1) for path in paths]
        return -float(min(areas, default=0))

    def threshold(self, scores: Floats) -> float:
        """Return the score above which the edges give the lowest criterion."""
        paths = self._paths(scores)
        if not paths:
            return np.inf
        path = min(paths, key=lambda path: path.bic.min())
        first_left_out = np.append(path.scores, -np.inf)[path.bic.argmin()]
        return float(first_left_out)

    def _paths(self, scores: Floats) -> list[Path]:
        """Return the path for each number of lags that the rows can bear."""
        orders = [lags for lags in self.covariances if self._most_parents(lags) > 0]
        return [self._path(scores, lags) for lags in orders]

    def _most_parents(self, lags: int) -> int:
        return min(self.rows // (ROWS_PER_WEIGHT * lags) - 1, self.variables - 1, MOST_PARENTS)

    def _path(self, scores: Floats, lags: int) -> Path:
        changes = np.zeros(scores.shape)  # What each edge adds to the log of the residual variance.
        without_edges = 0.0
        for effect in range(self.variables):
            ranked = np.argsort(-scores[:, effect], kind="stable")
            parents = ranked[ranked != effect][: self._most_parents(lags)]
            log_variances = self._log_variances(effect, [effect, *parents], lags)
            without_edges += log_variances[0]
            changes[parents, effect] = np.diff(log_variances)
        cost = lags * np.log(self.rows) / self.rows
        off_diagonal = ~np.eye(self.variables, dtype=bool)
        levels, level_of_edge = np.unique(-scores[off_diagonal], return_inverse=True)
        edges = np.append(0, np.bincount(level_of_edge).cumsum())
        change = np.append(0, np.bincount(level_of_edge, changes[off_diagonal]).cumsum())
        return Path(-levels, edges, without_edges + change + cost * (self.variables + edges))

    def _log_variances(self, effect: int, causes: list[int], lags: int) -> Floats:
        """Return the log of the effect's residual variance, after each cause in turn has entered.

        In a Cholesky factor whose last row is the effect's, the square of each entry of that row
        is the variance that one more regressor explains.
        """
        past = np.add.outer(causes, self.variables * np.arange(1, lags + 1))
        columns = [*past.ravel(), effect]
        covariance = self.covariances[lags]
        factor = np.linalg.cholesky(covariance[np.ix_(columns, columns)])
        explained = np.square(factor[-1, :-1]).reshape(past.shape).sum(axis=1).cumsum()
        return np.asarray(np.log(covariance[effect, effect] - explained))


def _conditional(covariance: Floats, own: NDArray[np.intp], given: NDArray[np.intp]) -> Floats:
    """Return the covariance of some columns, once others have been regressed out of them."""
    cross = covariance[np.ix_(given, own)]
    explained = cross.T @ np.linalg.solve(covariance[np.ix_(given, given)], cross)
    return np.asarray(covariance[np.ix_(own, own)] - explained)
