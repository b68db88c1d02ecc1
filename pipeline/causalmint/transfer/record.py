"""The record holds each method's score on real systems, on their twins and on the suites.

All figures of transfer follow from it. The system is the unit of every mean and interval.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

from causalmint.evaluation.statistics import DIGITS, LEVEL, Floats
from causalmint.io.documents import read_json
from causalmint.schema.base import Stored
from causalmint.schema.scores import Score

RECORD_FILE = Path(__file__).with_suffix(".json")
ENSEMBLE = "ensemble"
RESAMPLES = 2000
FEWEST_SYSTEMS = 3
"""With fewer systems than this there are no intervals, and nothing counts as shown."""
TWINS = "each system's twins"
OTHER_SYSTEMS = "the other real systems"
RANDOM = "a random pick"
DESIGNED_IN_VIEW = (
    "The twins and the ensemble were designed with the scores on the catalogue's real systems in "
    "view, so expect less on others."
)

ByMethod = dict[str, float]


@dataclass(frozen=True)
class Predictor:
    """A predictor is a way to rank the methods for a real system without its graph."""

    name: str
    agreement: Score | None
    """The Spearman correlation of its mean ranking with the mean ranking on real systems."""
    agreement_by_system: Score | None
    """The mean over the systems of that correlation, for each system alone."""
    loss: Score
    """The mean AUROC by which its winner falls short of each system's best method."""


class Record(Stored):
    """These are mean AUROCs of the same methods, at their default settings."""

    release: str
    """The version of the release whose datasets were used."""
    steps: int
    """The most steps of a table that the methods were given."""
    twins_each: int
    """The most twins of a table that were scored."""
    seed: int
    real: dict[str, ByMethod]
    """The scores on each real system. The ensemble learnt only from the other systems' twins."""
    twins: dict[str, ByMethod]
    """The scores on each system's twins."""
    suites: dict[str, ByMethod]
    """The scores on each suite, clean and mixed."""

    @property
    def systems(self) -> list[str]:
        """The names of the real systems."""
        return list(self.real)

    @property
    def methods(self) -> list[str]:
        """The names of the methods, with the best on real systems first."""
        first, *_ = self.real.values()
        return sorted(first, key=lambda method: -self.real_auroc(method).value)

    def real_auroc(self, method: str) -> Score:
        """Return a method's mean AUROC over the real systems."""
        return _mean(_table(self.real, [method]).ravel(), 0, 1)

    def twin_auroc(self, method: str) -> Score:
        """Return a method's mean AUROC over the twins of the real systems."""
        return _mean(_table(self.twins, [method]).ravel(), 0, 1)

    def optimism(self, method: str) -> Score:
        """Return by how much a method's AUROC on twins exceeds that on their real systems."""
        excess = _table(self.twins, [method]) - _table(self.real, [method])
        return _mean(excess.ravel(), -1, 1)

    def lead(self, method: str, other: str) -> Score:
        """Return by how much one method beats another on real systems, in mean AUROC."""
        first, second = _table(self.real, [method, other]).T
        return _mean(first - second, -1, 1)

    def predictors(self) -> list[Predictor]:
        """Return how well the twins, the other systems, chance and each suite rank the methods.

        The ensemble is not among these methods. It was made to win on twins, so it would flatter
        them.
        """
        methods = [method for method in self.methods if method != ENSEMBLE]
        real = _table(self.real, methods)
        found = [_predictor(TWINS, _table(self.twins, methods), real)]
        if len(real) > 1:
            # Its mean over the systems is the real mean itself, so that agreement would be 1.
            found.append(_predictor(OTHER_SYSTEMS, _mean_of_others(real), real, is_pooled=False))
        found.append(Predictor(RANDOM, None, None, _mean(real.max(1) - real.mean(1), 0, 1)))
        for name, scores in zip(self.suites, _table(self.suites, methods), strict=True):
            found.append(_predictor(name, np.broadcast_to(scores, real.shape), real))
        return found

    @property
    def twins_decide(self) -> bool:
        """Whether the twins' winner is significantly better than the other systems' winner."""
        real = _table(self.real, self.methods)
        if len(real) < FEWEST_SYSTEMS:
            return False
        by_twins = _losses(_table(self.twins, self.methods), real)
        gain = _mean(_losses(_mean_of_others(real), real) - by_twins, -1, 1)
        return gain.low is not None and gain.low > 0


def read_record() -> Record:
    """Return the record that is shipped with causalmint."""
    return read_json(Record, RECORD_FILE)


def _table(scores: dict[str, ByMethod], methods: list[str]) -> Floats:
    """Return an array (system or suite, method)."""
    return np.array([[row[method] for method in methods] for row in scores.values()])


def _mean_of_others(real: Floats) -> Floats:
    return np.asarray((real.sum(axis=0) - real) / (len(real) - 1))


def _predictor(name: str, predicted: Floats, real: Floats, is_pooled: bool = True) -> Predictor:
    """Compare two arrays (system, method)."""
    return Predictor(
        name,
        _pooled_agreement(predicted, real) if is_pooled else None,
        _mean(_spearman(predicted, real), -1, 1),
        _mean(_losses(predicted, real), 0, 1),
    )


def _losses(predicted: Floats, real: Floats) -> Floats:
    """Return what each system loses by the predicted winner. Tied winners share the pick."""
    is_winner = predicted == predicted.max(axis=1, keepdims=True)
    return np.asarray(real.max(axis=1) - real.mean(axis=1, where=is_winner))


def _spearman(first: Floats, second: Floats) -> Floats:
    """Correlate the ranks of two arrays row by row. A row that ranks all alike gives 0."""
    one, other = (stats.rankdata(each.round(10), axis=1) for each in (first, second))
    one, other = (each - each.mean(axis=1, keepdims=True) for each in (one, other))
    norms = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return np.asarray((one * other).sum(axis=1) / np.where(norms > 0, norms, 1))


def _pooled_agreement(predicted: Floats, real: Floats) -> Score:
    """Correlate the mean rankings, with a percentile bootstrap over the systems."""
    systems = len(real)
    drawn = np.random.default_rng(0).integers(systems, size=(RESAMPLES, systems))
    chosen = np.vstack([np.arange(systems), drawn])
    value, *resamples = _spearman(predicted[chosen].mean(axis=1), real[chosen].mean(axis=1))
    if systems < FEWEST_SYSTEMS:
        return _figure(value)
    return _figure(value, *np.quantile(resamples, [1 - LEVEL, LEVEL]))


def _mean(values: Floats, least: float, most: float) -> Score:
    """Return a mean over the systems, with Student's interval cut to the possible range."""
    if len(values) < FEWEST_SYSTEMS:
        return _figure(values.mean())
    half_width = stats.t.ppf(LEVEL, len(values) - 1) * stats.sem(values)
    ends = np.clip([values.mean() - half_width, values.mean() + half_width], least, most)
    return _figure(values.mean(), *ends)


def _figure(value: float, *ends: float) -> Score:
    low, high = (round(float(end), DIGITS) for end in ends) if ends else (None, None)
    return Score(value=round(float(value), DIGITS), low=low, high=high)
