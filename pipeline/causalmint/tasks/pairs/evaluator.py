"""`PairEvaluator` scores predicted directions of cause-effect pairs.

An answer is one number. Its sign gives the direction, its size the confidence, and 0 abstains.
With c_i = 1 where pair i is answered rightly and 0 otherwise, and w_i its weight, the metrics are

    weighted_accuracy = sum_i w_i c_i / sum_i w_i        accuracy = mean_i c_i

Their intervals come from a jackknife over pairs.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import (
    SEEDS,
    Answer,
    Answers,
    Evaluation,
    Evaluator,
    MethodInput,
)
from causalmint.evaluation.method import Function
from causalmint.evaluation.predictions import as_float_array, is_labelled, label_order
from causalmint.evaluation.statistics import (
    DIGITS,
    Estimate,
    Floats,
    jackknife_weights,
    summarise,
    weighted_mean,
)
from causalmint.methods import controls
from causalmint.methods.pairs.compression import compression
from causalmint.methods.registry import PAIR_METHODS
from causalmint.schema.scores import PROTOCOL_VERSION, Level, Protocol, Score

DECISION_RATES = np.arange(1, 11) / 10
"""The shares of the total weight, most confident first, at which the accuracy is given too."""
SUSPECT_GAIN = 0.2
"""A wrong sign is suspected if negating the answers raises the accuracy by this much."""
CONVENTION = "A positive score says that the first column causes the second, and 0 abstains."
NO_BETTER = "Rank methods on more pairs, or on pairs that meet their assumptions."


class PairEvaluator(Evaluator):
    """This holds the pairs with their directions and weights, and measures answers against them."""

    methods = PAIR_METHODS
    reference = staticmethod(compression)
    controls: ClassVar[Mapping[str, Function]] = {
        "random": controls.random_direction,
        "constant": controls.first_causes_second,
        "variance_order": controls.variance_direction,
    }
    shortcuts: ClassVar[Mapping[str, str]] = {
        "random": NO_BETTER,
        "constant": f"It always takes the first column for the cause. {NO_BETTER}",
        "variance_order": "The columns' scales give the direction away. Standardise each pair.",
    }

    @classmethod
    def of(cls, data: xr.Dataset, diagonal: bool, by: Level) -> Self:
        """Return the evaluator of all pairs of a dataset."""
        if diagonal:
            raise CausalmintError("Pairs have no diagonal to score.")
        return cls(data)

    def __init__(self, data: xr.Dataset) -> None:
        is_in_order = data.indexes["task"].is_monotonic_increasing
        if not is_in_order or data["length"].sum() != data.sizes["observation"]:
            raise CausalmintError("The pairs no longer match x. Give the whole dataset, unsorted.")
        self.pairs = pairs_of(data)
        self.weight = data["weight"].values
        self.direction = data["direction"].values
        self.tasks = data["task"].values.tolist()
        self.replicates = jackknife_weights(len(self.tasks))

    @cached_property
    def protocol(self) -> Protocol:
        """What is scored, and how."""
        return Protocol(
            metric="weighted_accuracy",
            tasks=self.tasks,
            tasks_left_out=0,
            diagonal=False,
            seeds=SEEDS,
            resamples=len(self.replicates) - 1,
            resampled="pairs" if len(self.tasks) > 1 else None,
            test="McNemar's exact test, which ignores the weights, on the first seed",
            summary=f"All {len(self.tasks)} pairs are scored, and one left undecided is wrong.",
            version=PROTOCOL_VERSION,
        )

    def method_input(self, position: int) -> MethodInput:
        """Return one pair as x(observation, 2)."""
        return MethodInput(self.pairs[position].copy(), {}, _read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Answers:
        """Return an answer for each pair. A note is added if they look like probabilities."""
        scores = as_float_array(self._in_task_order(predictions))
        if scores.shape != (len(self.tasks),):
            raise CausalmintError(
                f"The predictions have the shape {scores.shape}.\n"
                f"Give one number for each of the {len(self.tasks)} pairs: in one column "
                f"with no header, or in the columns task and score. {CONVENTION}"
            )
        if 0 <= scores.min() < scores.max():
            notes.append(f"No prediction is negative. {CONVENTION}")
        return [_read_one(score, notes) for score in scores]

    def measure(self, by_seed: Sequence[Answers]) -> Evaluation:
        """Score the answers (seed, pair). The evidence is which pairs the first seed got right."""
        scores = np.array([_signed_scores(answers) for answers in by_seed])
        correct = (np.sign(scores) == self.direction).astype(float)
        metrics = {
            "weighted_accuracy": self._accuracy(correct, self.weight),
            "accuracy": self._accuracy(correct, np.ones(len(self.tasks))),
        }
        curves = list(map(self._accuracy_by_decision_rate, np.abs(scores), correct))
        accuracies = np.mean(curves, axis=0).round(DIGITS).tolist()
        rates = [f"{rate:g}" for rate in DECISION_RATES]
        first_seed, *_ = correct
        return Evaluation(metrics, first_seed, dict(zip(rates, accuracies, strict=True)))

    def convention_warnings(self, answers: Answers) -> list[str]:
        """Return a warning if the answers would score far better with the other sign."""
        signs = np.sign(_signed_scores(answers))
        as_given = round(float(np.mean(signs == self.direction)), DIGITS)
        negated = round(float(np.mean(-signs == self.direction)), DIGITS)
        if negated < as_given + SUSPECT_GAIN:
            return []
        return [
            f"Negated, the predictions would have an accuracy of {negated:.2f}, not "
            f"{as_given:.2f}. {CONVENTION} They were scored as given."
        ]

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Test whether two methods differ, by McNemar's exact two-sided test.

        Of the n pairs that just one of them gets right, the first's are Binomial(n, 1/2) if the
        two are equally good.
        """
        wins = int((one.evidence > other.evidence).sum())
        discordant = int((one.evidence != other.evidence).sum())
        lower_tail = scipy.special.bdtr(min(wins, discordant - wins), discordant, 0.5)
        return min(2 * float(lower_tail), 1.0)

    def _accuracy(self, correct: Floats, weight: Floats) -> Score:
        """Return the weighted mean of (seed, pair). Unequal weights count as fewer trials."""
        replicates = weighted_mean(correct[:, None], self.replicates * weight)
        trials = weight.sum() ** 2 / np.square(weight).sum()  # This is Kish's effective size.
        return summarise(Estimate(replicates, len(weight), trials))

    def _accuracy_by_decision_rate(self, confidence: Floats, correct: Floats) -> Floats:
        """Return the weighted accuracy on the most confident pairs, at each of `DECISION_RATES`.

        Equally confident pairs enter together, each in part.
        """
        _, rank = np.unique(-confidence, return_inverse=True)
        decided_weight = np.r_[0, np.bincount(rank, self.weight).cumsum()]
        correct_weight = np.r_[0, np.bincount(rank, self.weight * correct).cumsum()]
        total_weight = decided_weight[-1]
        wanted = DECISION_RATES * total_weight
        return np.asarray(np.interp(wanted, decided_weight, correct_weight) / wanted)

    def _in_task_order(self, predictions: object) -> object:
        """Put predictions that name their tasks in the dataset's order, and leave others alone."""
        if isinstance(predictions, xr.DataArray) and "task" in predictions.coords:
            predictions = predictions.to_pandas()
        if isinstance(predictions, pd.DataFrame):
            table = predictions.set_index("task") if "task" in predictions else predictions
            predictions = table.squeeze("columns" if len(table.columns) == 1 else "index")
        if isinstance(predictions, Mapping):
            if "graph" in predictions:
                raise CausalmintError(f"Pairs have no graph. {CONVENTION}")
            predictions = pd.Series(predictions).rename_axis("task")
        if not isinstance(predictions, pd.Series):
            return predictions
        index = predictions.index
        if index.name == "task" or is_labelled(index):
            return predictions.iloc[label_order(index.tolist(), self.tasks, self.tasks, "task")]
        return predictions


def pairs_of(data: xr.Dataset) -> list[Floats]:
    """Return each pair's (observation, variable). In a store they lie end to end."""
    ends = data["length"].values.cumsum()
    return np.split(data["x"].values, ends[:-1])


def _read_one(output: object, notes: list[str]) -> Answer | None:
    score = as_float_array(0 if output is None else output)
    if score.size != 1:
        raise CausalmintError(f"The answer for a pair should be one number. {CONVENTION}")
    return {"score": score.reshape(())} if score != 0 else None


def _signed_scores(answers: Answers) -> Floats:
    return np.array([answer["score"] if answer else 0 for answer in answers])
