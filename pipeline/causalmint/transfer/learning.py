"""The ensemble's weights are learnt here, by a logistic regression on twins."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Self

import numpy as np

from causalmint.errors import CausalmintError
from causalmint.evaluation.method import LAGS
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods.series.ensemble import edge_features
from causalmint.transfer.twins import Twin

PENALTY = 0.05
"""The ridge on standardised weights, against the mean loss. It spreads them over like members."""


@dataclass(frozen=True, eq=False)
class Examples:
    """These are the ordered pairs of one twin."""

    names: list[str]
    features: Floats
    """An array (pair, feature)."""
    is_edge: Flags

    @classmethod
    def of(cls, twin: Twin, lags: int) -> Self:
        """Compute the features of a twin at a number of lags."""
        features = edge_features(twin.x, lags)
        is_pair = ~np.eye(len(twin.graph), dtype=bool)
        return cls(list(features), np.dstack(list(features.values()))[is_pair], twin.graph[is_pair])


def examples_of(twins: Sequence[Twin]) -> list[Examples]:
    """Return the examples of twins, which take turns at the lags of the ensemble's grid.

    A twin that is too short for its lags gives none.
    """
    examples = []
    for twin, lags in zip(twins, cycle(LAGS)):
        with suppress(CausalmintError):
            examples.append(Examples.of(twin, lags))
    return examples


def learn_weights(
    groups: Sequence[Sequence[Examples]], penalty: float = PENALTY
) -> dict[str, float]:
    """Return the weight of each feature. All groups count alike, as do the twins within one."""
    from sklearn.linear_model import LogisticRegression  # It takes a second to import.

    twins = [twin for group in groups for twin in group]
    shares = [1 / (len(groups) * len(group)) for group in groups for _ in group]
    pairs = [len(twin.is_edge) for twin in twins]
    features = np.vstack([twin.features for twin in twins])
    scale = features.std(axis=0)
    regression = LogisticRegression(C=1 / penalty, solver="newton-cholesky")
    regression.fit(
        features / scale,
        np.concatenate([twin.is_edge for twin in twins]),
        sample_weight=np.repeat(np.divide(shares, pairs), pairs),
    )
    (weights,) = regression.coef_ / scale
    return dict(zip(twins[0].names, weights.round(4).tolist(), strict=True))
