"""The PC algorithm (Spirtes and Glymour, 1991) on a blicket problem's six panels.

The baseline of association (Zhang et al., 2021).

Guesses at blicket problems that never see the lights. Each learns from other problems.

Exact answers to blicket problems, by trying every choice of blickets.

The certificate rests on this, so it imports nothing from the generator.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from causalmint.methods.blickets.enumeration import Flags
from causalmint.methods.blickets.problems import CONTEXT, LABELS, QUERIES, structure

Labels = NDArray[np.int64]
Learner = Callable[[Flags, Labels, Flags], Labels]
"""From `present` and `label` of some problems, the labels of others."""

FOLDS = 5


def majority(known: Flags, labels: Labels, asked: Flags) -> Labels:
    return np.full(
        (len(asked), QUERIES), np.bincount(labels.ravel(), minlength=len(LABELS)).argmax()
    )


def lookup(known: Flags, labels: Labels, asked: Flags) -> Labels:
    """The commonest label of queries with the same structure."""
    return tabled(_keys, known, labels, asked)


def tabled(
    keys: Callable[[Flags], list[Hashable]], known: Flags, labels: Labels, asked: Flags
) -> Labels:
    """The commonest label of the queries with the same key, or else of all."""
    table: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for key, label in zip(keys(known), labels.ravel().tolist(), strict=True):
        table[key][label] += 1
    guesses = majority(known, labels, asked)
    for place, key in enumerate(keys(asked)):
        if key in table:
            guesses.flat[place] = table[key].most_common(1)[0][0]
    return guesses


def cross_validated(learner: Learner, present: Flags, labels: Labels) -> Labels:
    """Each problem's guesses are learnt from the folds that it is not in."""
    guesses, folds = np.zeros_like(labels), np.arange(len(present)) % FOLDS
    for held in (folds == fold for fold in set(folds)):
        guesses[held] = learner(present[~held], labels[~held], present[held])
    return guesses


def _keys(present: Flags) -> list[Hashable]:
    rows = [[*range(CONTEXT), CONTEXT + query] for query in range(QUERIES)]
    return [structure(problem[panels]) for problem in present for panels in rows]


def covariation(x: Flags, lit: Flags, low: float = 0.4, high: float = 0.6) -> NDArray[np.int64]:
    """By the query's object that was most often lit, as a share of its panels."""
    context, queries = x[: len(lit)], x[len(lit) :]
    shares = context[lit].sum(axis=0) / context.sum(axis=0).clip(1)
    return np.asarray(np.digitize((queries * shares).max(axis=1), [low, high]))


def pc(
    x: Flags, lit: Flags, alpha: float = 0.5, low: float = 0.4, high: float = 0.6
) -> NDArray[np.int64]:
    """Find the light's parents, and read each query from their table of probabilities.

    The light causes nothing, so its neighbours are its parents. A query that shows them as no
    panel did is undetermined. Six panels show almost nothing at a usual `alpha`.
    """
    context, queries = x[: len(lit)], x[len(lit) :]
    parents = np.flatnonzero(context.any(axis=0)).tolist()
    for size, each in product(range(len(parents)), list(parents)):
        others = [other for other in parents if other != each]
        if each in parents and any(
            _independence(context[:, each], lit, context[:, list(given)]) > alpha
            for given in combinations(others, size)
        ):
            parents = others
    alike = (queries[:, None, parents] == context[:, parents]).all(axis=2)
    chances = [lit[panels].mean() if panels.any() else 0.5 for panels in alike]
    return np.digitize(chances, [low, high])


def _independence(one: Flags, other: Flags, given: Flags) -> float:
    """The p-value of the G-test. A stratum in which either is constant has no degree of freedom."""
    strata = np.unique(given @ (1 << np.arange(given.shape[1])), return_inverse=True)[1]
    counts = np.bincount(4 * strata + 2 * one + other, minlength=4 * len(one)).reshape(-1, 2, 2)
    expected = counts.sum(1, keepdims=True) * counts.sum(2, keepdims=True)
    freedom, seen = expected.all(axis=(1, 2)).sum(), counts > 0
    ratios = (counts * counts.sum((1, 2), keepdims=True))[seen] / expected[seen]
    return float(chdtrc(freedom, 2 * counts[seen] @ np.log(ratios))) if freedom else 1.0
