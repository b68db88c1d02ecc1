"""The ruler for cause-effect pairs, whose answers are signed scores."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.stats import binomtest

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import SEEDS, Answer, Evaluation, Function, MethodInput
from causalmint.evaluation.method import Method
from causalmint.evaluation.predictions import is_labelled, numbers, order
from causalmint.evaluation.statistics import (
    DIGITS,
    RESAMPLES,
    Floats,
    resampled,
    summarise,
    weighted_mean,
)
from causalmint.methods import controls
from causalmint.methods.pairs import compression
from causalmint.schema.scores import Level, Protocol


def pairs_of(data: xr.Dataset) -> list[NDArray[np.float64]]:
    """Each task's (observation, variable), from where they lie end to end."""
    return np.split(data["x"].values, data["length"].values.cumsum()[:-1])


SHARES = np.arange(1, 11) / 10
FAR_BETTER = 0.2
MEANING = "A positive score says that the first column causes the second, and 0 abstains."


class PairEvaluator:
    methods: ClassVar[Mapping[str, Method]] = {
        name: Method(f"causalmint.methods.pairs:{name}")
        for name in ("compression", "reci", "igci", "anm", "slope")
    }
    answer_words: ClassVar[Sequence[str]] = ()
    controls: Mapping[str, Function] = {
        "random": controls.random_direction,
        "constant": controls.first_causes_second,
        "variance_order": controls.variance_direction,
    }
    reference = staticmethod(compression)

    def __init__(self, data: xr.Dataset, diagonal: bool, by: Level) -> None:
        if diagonal:
            raise CausalmintError("Pairs have no diagonal to score.")
        in_order = data.indexes["task"].is_monotonic_increasing
        if not in_order or data["length"].sum() != data.sizes["observation"]:
            raise CausalmintError("The pairs no longer match x. Give the whole dataset, unsorted.")
        self.pairs = pairs_of(data)
        self.weight, self.direction = data["weight"].values, data["direction"].values
        self.tasks = data["task"].values.tolist()

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol(
            metric="weighted_accuracy",
            tasks=self.tasks,
            tasks_left_out=0,
            diagonal=False,
            seeds=SEEDS,
            resamples=RESAMPLES,
            resampled="pairs",
            test="McNemar's exact test, which ignores the weights, on the first seed",
            summary=f"All {len(self.tasks)} pairs are scored, and one left undecided is wrong.",
        )

    def method_input(self, position: int) -> MethodInput:
        return MethodInput(self.pairs[position].copy(), {}, _read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Sequence[Answer | None]:
        scores = numbers(self._in_order(predictions))
        if scores.shape != (len(self.tasks),):
            raise CausalmintError(
                f"The predictions have the shape {scores.shape}.\n"
                f"Give one number for each of the {len(self.tasks)} pairs: in one column "
                f"with no header, or in the columns task and score. {MEANING}"
            )
        notes += [f"No prediction is negative. {MEANING}"] * bool(0 <= scores.min() < scores.max())
        return [_read_one(score, notes) for score in scores]

    def measure(self, by_seed: Sequence[Sequence[Answer | None]]) -> Evaluation:
        scores = np.array([[answer["score"] if answer else 0 for answer in a] for a in by_seed])
        right, draws = (np.sign(scores) == self.direction).astype(float), resampled(len(self.tasks))
        weights = {"weighted_accuracy": draws * self.weight, "accuracy": draws}
        curve = np.mean([*map(self._by_share, np.abs(scores), right)], axis=0).round(DIGITS)
        return Evaluation(
            {metric: summarise(weighted_mean(right[:, None], w)) for metric, w in weights.items()},
            right[0],
            {f"{share:g}": float(value) for share, value in zip(SHARES, curve, strict=True)},
        )

    def suspicions(self, answers: Sequence[Answer | None]) -> list[str]:
        given, negated = (
            self.measure([[a and {"score": sign * a["score"]} for a in answers]]).scores["accuracy"]
            for sign in (1, -1)
        )
        return [
            f"Negated, the predictions would have an accuracy of {negated.value:.2f}, not "
            f"{given.value:.2f}. {MEANING} They were scored as given."
        ] * (negated.value >= given.value + FAR_BETTER)

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        wins = (one.evidence > other.evidence).sum()
        differing = (one.evidence != other.evidence).sum()
        return float(binomtest(int(wins), int(differing)).pvalue) if differing else 1.0

    def _by_share(self, confidence: Floats, right: Floats) -> Floats:
        """Equally confident pairs enter together, each in part."""
        group = np.unique(-confidence, return_inverse=True)[1]
        decided, correct = (np.bincount(group, self.weight * w).cumsum() for w in (1, right))
        wanted = SHARES * decided[-1]
        return np.asarray(np.interp(wanted, np.r_[0, decided], np.r_[0, correct]) / wanted)

    def _in_order(self, predictions: object) -> object:
        if isinstance(predictions, xr.DataArray) and "task" in predictions.coords:
            predictions = predictions.to_pandas()
        if isinstance(predictions, pd.DataFrame):
            table = predictions.set_index("task") if "task" in predictions else predictions
            predictions = table.squeeze(axis=int(table.shape[1] == 1))
        if isinstance(predictions, Mapping) and "graph" in predictions:
            raise CausalmintError(f"Pairs have no graph. {MEANING}")
        if isinstance(predictions, Mapping):
            predictions = pd.Series(predictions).rename_axis("task")
        if isinstance(predictions, pd.Series) and (
            predictions.index.name == "task" or is_labelled(predictions.index)
        ):
            labels = predictions.index.tolist()
            return predictions.iloc[order(labels, self.tasks, self.tasks, "task")]
        return predictions


def _read_one(output: object, notes: list[str]) -> Answer | None:
    score = numbers(0 if output is None else output)
    if score.size != 1:
        raise CausalmintError(f"The answer for a pair should be one number. {MEANING}")
    return {"score": score.reshape(())} if score != 0 else None
