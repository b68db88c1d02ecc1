"""A twin is simulated here: a table's own dynamics, joined by a random graph.

Each variable has noise of its own, which is an autoregression of one column of the table on that
column's resampled innovations. Its parents and one hidden driver are added to that, each through a
delay and a first-order lag. The sum is read by a sensor that is late and slow too, is averaged over
steps, and is measured with error.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods.preparing import DETERMINISTIC, standardised, windows

ORDER = 3
"""This is the order of each column's autoregression."""
LARGEST_ROOT = 0.998
"""A trend or a running total is modelled as an autoregression that is only just stable."""
BLOCK = 25
"""Innovations are resampled in blocks of so many steps, which keeps their bursts."""
DITHER = 0.01
"""So much Gaussian noise joins the innovations, since those of a switch are mostly zero."""
BURN_IN = 200
LONGEST_DELAY = 8
LONGEST_RESPONSE = 200
MOST_JOINED = 0.6
"""A graph joins at most this share of the pairs, rounded up."""


def _between(low: float, high: float) -> Any:
    """Declare a condition that is drawn between two bounds, evenly on a logarithmic scale."""
    return field(metadata={"value": lambda quantile: low * (high / low) ** quantile})


def _one_of(*choices: object) -> Any:
    """Declare a condition that is drawn evenly from some choices."""
    last = len(choices) - 1
    return field(metadata={"value": lambda quantile: choices[round(quantile * last)]})


@dataclass(frozen=True)
class TwinConditions:
    """These say what sort of system a twin is. Times are in steps of the table."""

    edge_ratio: float = _between(0.7, 1.6)
    """The number of edges, over that of a tree."""
    gain: float = _between(0.3, 30)
    """The standard deviation of a parent's part in an effect, over that of the effect's noise."""
    response: float = _between(0.05, 30)
    """The time constant with which an effect follows its cause."""
    delay: float = _between(0.01, 3)
    """The time before it begins to."""
    driver: float = _between(0.05, 10)
    """The standard deviation of the hidden driver's part, over that of a variable's own noise."""
    error: float = _between(0.015, 1.5)
    """The measurement error, over the standard deviation of a step's change."""
    sensor_lag: float = _between(0.03, 3)
    """The delay of a variable's sensor, and its time constant."""
    spread: float = _between(0.7, 2)
    """How far edges and variables differ from the values above, on a logarithmic scale."""
    average: int = _one_of(1, 2, 4)
    """The number of simulated steps whose mean is one step of the twin."""
    negative: float = _one_of(0.0, 0.3)
    """The share of the edges that lower their effect."""
    curved: float = _one_of(0.0, 0.5)
    """The share of the edges that saturate, or that act only above a threshold."""
    slow_driver: bool = _one_of(False, True)
    """Whether the driver acts as a parent does, and not on all variables at once."""
    shared_bursts: bool = _one_of(False, True)
    """Whether all variables' innovations are large at the same times, as in the table."""
    marginals: bool = _one_of(False, True)
    """Whether each variable is measured on a scale that gives it its column's values."""

    @classmethod
    def at(cls, quantiles: Floats) -> Self:
        """Return the conditions at a point of the unit cube, which has an axis for each."""
        pairs = zip(fields(cls), quantiles.tolist(), strict=True)
        return cls(*(each.metadata["value"](quantile) for each, quantile in pairs))


class TableDynamics:
    """This holds what twins take from a table: each column's own dynamics and its values.

    The first principal component is one more column, the last, which the hidden driver follows.
    Nothing here says which column depends on which.
    """

    def __init__(self, x: Floats) -> None:
        self.shape = x.shape
        self.sorted_values = np.sort(np.concatenate(x), axis=0)
        scaled = standardised(x)
        rows = np.concatenate(scaled)
        _, components = np.linalg.eigh(rows.T @ rows)
        columns = np.dstack([scaled, scaled @ components[:, -1]])
        fits = [_autoregression(each) for each in np.moveaxis(windows(columns, ORDER), 2, 0)]
        self.polynomials = [polynomial for polynomial, _ in fits]
        self.innovations = np.array([innovations for _, innovations in fits])


class Simulation:
    """This is one draw of a graph and of its series."""

    def __init__(
        self, table: TableDynamics, conditions: TwinConditions, rng: np.random.Generator
    ) -> None:
        self.table = table
        self.conditions = conditions
        self.rng = rng
        samples, length, self.variables = table.shape
        self.steps = (samples * length + BURN_IN) * conditions.average
        self.order = rng.permutation(self.variables)
        self.graph = self._random_graph()
        """The true graph (cause, effect). It has no cycle."""
        self._burst_times = self._resampled_times()

    def series(self) -> Floats:
        """Return what is measured of the system, in the shape of the table."""
        conditions = self.conditions
        driver = self._own_noise(self.variables)
        x = np.zeros((self.variables, self.steps))
        for effect in self.order:
            driven = self._response_to(driver) if conditions.slow_driver else driver
            loading = conditions.driver * self.rng.uniform(0, 1.5)
            total = _scaled(self._own_noise(effect) + loading * driven)
            for cause in np.flatnonzero(self.graph[:, effect]):
                sign = -1 if self.rng.random() < conditions.negative else 1
                weight = sign * conditions.gain * self._variation(0.5)
                total += weight * self._response_to(self._curved(x[cause]))
            x[effect] = _scaled(total)
        sensed = np.column_stack([self._sensed(each) for each in x])
        return self._measured(sensed).reshape(self.table.shape)

    def _random_graph(self) -> Flags:
        """Draw edges evenly among those that agree with `order`."""
        earlier, later = np.triu_indices(self.variables, 1)
        wanted = round(self.conditions.edge_ratio * (self.variables - 1))
        edges = min(wanted, math.ceil(MOST_JOINED * len(earlier)))
        chosen = self.rng.choice(len(earlier), edges, replace=False)
        graph = np.zeros((self.variables, self.variables), bool)
        graph[self.order[earlier[chosen]], self.order[later[chosen]]] = True
        return graph

    def _resampled_times(self) -> NDArray[np.int64]:
        """Return a row of the table's innovations for each step, in blocks."""
        _, rows = self.table.innovations.shape
        starts = self.rng.integers(rows, size=self.steps // BLOCK + 2)
        times = (starts[:, None] + np.arange(BLOCK)).ravel() % rows
        first = self.rng.integers(BLOCK)
        return np.asarray(times[first : first + self.steps])

    def _own_noise(self, column: int) -> Floats:
        """Return a series like a column of the table, which is uncorrelated with all others."""
        innovations = self.table.innovations[column]
        if self.conditions.shared_bursts:
            # Random signs leave the sizes' dependence, and remove the table's correlations.
            drawn = innovations[self._burst_times] * self.rng.choice([-1, 1], self.steps)
        else:
            drawn = innovations[self._resampled_times()]
        drawn = drawn + DITHER * self.rng.normal(size=self.steps)
        return _scaled(lfilter([1], self.table.polynomials[column], drawn))

    def _curved(self, cause: Floats) -> Floats:
        """Return a cause as its effect feels it: mostly as it is, and otherwise through a curve."""
        if self.rng.random() >= self.conditions.curved:
            return cause
        if self.rng.random() < 0.5:
            return _scaled(np.tanh(1.5 * (cause + self.rng.normal())))
        return _scaled(np.logaddexp(0, 3 * (cause + 0.5 * self.rng.normal())))

    def _response_to(self, cause: Floats) -> Floats:
        """Return how one effect responds to a cause."""
        delay = self.conditions.delay * self._variation(0.7)
        return self._lagged(cause, delay, self.conditions.response * self._variation(1))

    def _sensed(self, series: Floats) -> Floats:
        """Return what a sensor shows of a series. A slow one can show a cause after its effect."""
        delay, time_constant = (self.conditions.sensor_lag * self._variation(0.7) for _ in range(2))
        return self._lagged(series, delay, time_constant)

    def _lagged(self, series: Floats, delay: float, time_constant: float) -> Floats:
        """Pass a series through a delay, which may be part of a step, and a first-order lag."""
        finer = self.conditions.average
        whole, fraction = divmod(min(delay, LONGEST_DELAY) * finer, 1)
        taps = np.append(np.zeros(int(whole)), [1 - fraction, fraction])
        memory = math.exp(-1 / (min(time_constant, LONGEST_RESPONSE) * finer))
        return _scaled(lfilter(taps, [1, -memory], series))

    def _measured(self, x: Floats) -> Floats:
        """Average (time, variable) to the table's step, add error, and give it the marginals."""
        conditions = self.conditions
        x = x.reshape(-1, conditions.average, self.variables).mean(axis=1)[BURN_IN:]
        errors = [conditions.error * self._variation(0.7) for _ in range(self.variables)]
        x = x + errors * np.diff(x, axis=0).std(axis=0) * self.rng.normal(size=x.shape)
        if not conditions.marginals:
            return np.asarray(x)
        ranks = x.argsort(axis=0).argsort(axis=0)
        return np.take_along_axis(self.table.sorted_values, ranks, axis=0)

    def _variation(self, size: float) -> float:
        """Draw a log-normal factor, by which one edge or variable differs from the typical one."""
        return math.exp(size * self.conditions.spread * self.rng.normal())


def _autoregression(rows: Floats) -> tuple[Floats, Floats]:
    """Fit one column's rows (row, lag). Return its stable polynomial and scaled innovations."""
    present, past = rows[:, 0], rows[:, 1:]
    weights, *_ = np.linalg.lstsq(past, present)
    polynomial = np.append(1, -weights)
    largest = np.abs(np.roots(polynomial)).max(initial=0)
    if largest > LARGEST_ROOT:
        polynomial *= (LARGEST_ROOT / largest) ** np.arange(ORDER + 1)
    innovations = present - past @ weights
    return polynomial, innovations / max(innovations.std(), DETERMINISTIC**2)


def _scaled(series: Floats) -> Floats:
    """Give one series mean 0 and, unless it is constant, variance 1."""
    return np.asarray((series - series.mean()) / (series.std() or 1))
