"""Thresholds, shares of false edges and warnings, on answers whose results can be counted."""

import numpy as np
import pytest

from causalmint.advising.findings import edge_stability, find_edges
from causalmint.advising.trials import judge
from causalmint.errors import CausalmintError
from causalmint.transfer.answers import Answer, Failure, ask

CHAIN = np.eye(4, k=1, dtype=bool)
ALL = np.ones((4, 4), dtype=bool)


def judged(answers, dependent=ALL):
    return judge(answers, [CHAIN] * len(answers), [dependent] * len(answers))


def perfect():
    return judged([Answer(CHAIN * 1.0, 3)] * 8)


def test_a_perfect_method_has_no_false_edges():
    trial = perfect()
    assert (trial.auroc.value, trial.threshold) == (1, 0.5)
    assert (trial.false_share.value, trial.recall.value) == (0, 1)
    assert trial.auroc.low < 1


def test_a_twin_is_judged_by_a_threshold_that_it_had_no_part_in():
    """With all twins the threshold is 1.4, which makes no mistake. Without the last it is 1."""
    trial = judged([*[Answer(CHAIN * 2.0, None)] * 3, Answer(np.where(CHAIN, 1.6, 1.2), None)])
    assert trial.threshold == pytest.approx(1.4)
    assert trial.false_share.value == pytest.approx(9 / 21, abs=1e-4)


def test_twins_keep_only_dependent_pairs_as_the_table_does():
    trial = judged([Answer(CHAIN * 1.0, None)] * 4, dependent=~ALL)
    assert trial.false_share is None
    assert trial.recall.value == 0


def test_a_twin_without_an_answer_counts_as_chance_and_many_are_a_failure():
    good, bad = Answer(CHAIN * 1.0, None), Failure("Too few rows.")
    assert judged([good, good, good, bad]).auroc.value == 0.875
    assert "Too few rows." in judged([good, good, bad, bad]).reason


def test_a_method_that_cannot_use_the_data_is_a_failure_and_a_bug_is_not():
    def refusing(x):
        raise CausalmintError("Too few rows.\nUse more.")

    x = np.zeros((1, 9, 4))
    assert ask(refusing, x) == Failure("Too few rows.")
    assert "not finite" in ask(lambda x: ALL * np.nan, x).reason
    with pytest.raises(KeyError):
        ask(lambda x: {}["key"], x)


def test_an_edge_needs_both_its_score_and_dependence():
    answer = Answer(CHAIN + np.eye(4), 3)
    dependent = ALL.copy()
    dependent[1, 2] = False
    finding = find_edges(answer, answer, perfect(), dependent)
    assert np.argwhere(finding.kept).tolist() == [[0, 1], [2, 3]]
    assert finding.unlike is None


def test_scores_that_grow_with_a_long_table_keep_no_more_edges():
    whole = Answer(100.0 * CHAIN.T + 10, None)
    finding = find_edges(whole, Answer(CHAIN * 1.0, None), perfect(), ALL)
    assert (finding.kept == CHAIN.T).all()


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        (Answer(ALL * 1.0, 3), "12 of 12 pairs pass the threshold on the table, and 3 on a twin."),
        (
            Answer(CHAIN * 1.0, 11),
            "11 of 12 pairs pass its own test on the table, and 3 on a twin.",
        ),
        (Answer(CHAIN * 1.0, 4), None),
    ],
)
def test_a_method_that_behaves_unlike_on_the_twins_is_pointed_out(answer, warning):
    assert find_edges(answer, answer, perfect(), ALL).unlike == warning


@pytest.mark.parametrize("part_steps", [2000, 1000])
def test_an_effect_that_one_stretch_carries_is_less_stable_than_a_lasting_one(part_steps):
    def lagged_correlation(x):
        return np.abs(np.einsum("stc,ste->ce", x[:, :-1], x[:, 1:])) / x[:, 1:, 0].size

    x = np.random.default_rng(0).normal(size=(1, 2000, 4))
    x[:, 1:, 1] += x[:, :-1, 0]
    x[:, 901:1101, 3] += 4 * x[:, 900:1100, 2]
    stability = edge_stability(lagged_correlation, 0.35, x, part_steps, seed=0)
    assert stability[0, 1] == 1
    assert 0.1 < stability[2, 3] < 0.8
    assert np.count_nonzero(stability) == 2
