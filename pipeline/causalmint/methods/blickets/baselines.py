"""These are the simple baselines for blicket problems, and the controls.

The controls never see the lights. Each learns its guesses from other problems.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import combinations

import numpy as np
import scipy
from numpy.typing import NDArray

from causalmint.methods.blickets.enumeration import Flags
from causalmint.methods.blickets.problems import CONTEXT, LABELS, QUERIES, structure

FOLDS = 5

Labels = NDArray[np.int64]
Learner = Callable[[Flags, Labels, Flags], Labels]
"""`learner(known, labels, asked)` guesses the labels of the asked problems from the known ones.

Problems are given as (task, panel, object), and labels as (task, query).
"""


def covariation(x: Flags, lit: Flags, low: float = 0.4, high: float = 0.6) -> Labels:
    """Answer each query by the object in it that is most associated with the light.

    An object's association is the share of its context panels in which the machine is lit.

    Source: Zhang et al., "ACRE: Abstract Causal REasoning Beyond Covariation" (2021).

    Args:
        x: Which objects are present, as (panel, object), with the context before the queries.
        lit: Whether the machine is lit in each context panel.
        low: The share below which a query is inactivated.
        high: The share from which a query is activated.

    Returns:
        For each query, 0 for inactivated, 1 for undetermined or 2 for activated.
    """
    context, queries = np.split(x, [len(lit)])
    shares = context[lit].sum(axis=0) / context.sum(axis=0).clip(1)
    highest = (queries * shares).max(axis=1)
    return np.asarray(np.digitize(highest, [low, high]))


def pc(x: Flags, lit: Flags, alpha: float = 0.5, low: float = 0.4, high: float = 0.6) -> Labels:
    """Find the light's parents by the PC algorithm, and read each query from their probabilities.

    An object is dropped when a G-test finds it independent of the light, given some of the others.
    The light causes nothing, so the neighbours that remain are its parents. A query's probability
    is the share of lit panels among those that show the same parents. Without such a panel, it is
    one half. The settings were chosen on 200 validation problems of `acre_iid`.

    Source: Spirtes and Glymour (1991).

    Args:
        x: Which objects are present, as (panel, object), with the context before the queries.
        lit: Whether the machine is lit in each context panel.
        alpha: The significance level. At a usual one, six panels would show almost nothing.
        low: The probability below which a query is inactivated.
        high: The probability from which a query is activated.

    Returns:
        For each query, 0 for inactivated, 1 for undetermined or 2 for activated.
    """
    context, queries = np.split(x, [len(lit)])
    parents = np.flatnonzero(context.any(axis=0)).tolist()
    for size in range(len(parents)):
        for candidate in list(parents):
            others = [parent for parent in parents if parent != candidate]
            for given in combinations(others, size):
                if _g_test(context[:, candidate], lit, context[:, list(given)]) > alpha:
                    parents = others
                    break
    same_parents = (queries[:, None, parents] == context[:, parents]).all(axis=2)
    probabilities = [lit[panels].mean() if panels.any() else 0.5 for panels in same_parents]
    return np.digitize(probabilities, [low, high])


def majority(known: Flags, labels: Labels, asked: Flags) -> Labels:
    """Guess the commonest label for every query. This is a `Learner`."""
    counts = np.bincount(labels.ravel(), minlength=len(LABELS))
    return np.full((len(asked), QUERIES), counts.argmax())


def lookup(known: Flags, labels: Labels, asked: Flags) -> Labels:
    """Guess the commonest label of the queries with the same structure. This is a `Learner`."""
    return lookup_by_key(_query_structures, known, labels, asked)


def lookup_by_key(
    keys: Callable[[Flags], list[Hashable]], known: Flags, labels: Labels, asked: Flags
) -> Labels:
    """Guess the commonest label of the known queries with the same key, or else of all of them.

    `keys` gives a key to each query of some problems, by problem and then by query.
    """
    table: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for key, label in zip(keys(known), labels.ravel().tolist(), strict=True):
        table[key][label] += 1
    guesses = majority(known, labels, asked)
    for position, key in enumerate(keys(asked)):
        if key in table:
            guesses.flat[position] = max(table[key], key=table[key].__getitem__)
    return guesses


def cross_validated(learner: Learner, present: Flags, labels: Labels) -> Labels:
    """Guess the labels (task, query) of each problem from the folds that it is not in."""
    guesses = np.zeros_like(labels)
    folds = np.arange(len(present)) % FOLDS
    for fold in np.unique(folds):
        held_out = folds == fold
        guesses[held_out] = learner(present[~held_out], labels[~held_out], present[held_out])
    return guesses


def _query_structures(present: Flags) -> list[Hashable]:
    with_each_query = [[*range(CONTEXT), CONTEXT + query] for query in range(QUERIES)]
    return [structure(problem[panels]) for problem in present for panels in with_each_query]


def _g_test(one: Flags, other: Flags, given: Flags) -> float:
    """Return the G-test's p-value for two columns, given the columns of (panel, condition).

    A stratum in which either is constant has no degree of freedom.
    """
    _, conditions = given.shape
    _, strata = np.unique(given @ (1 << np.arange(conditions)), return_inverse=True)
    counts = np.zeros((len(one), 2, 2), np.int64)  # (stratum, one, other)
    np.add.at(counts, (strata, one.astype(int), other.astype(int)), 1)
    margins = counts.sum(1, keepdims=True) * counts.sum(2, keepdims=True)
    degrees = margins.all(axis=(1, 2)).sum()
    if not degrees:
        return 1.0
    seen = counts > 0
    totals = counts.sum((1, 2), keepdims=True)
    observed_over_expected = (counts * totals)[seen] / margins[seen]
    g_statistic = 2 * counts[seen] @ np.log(observed_over_expected)
    return float(scipy.special.chdtrc(degrees, g_statistic))
