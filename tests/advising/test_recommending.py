"""The real record decides, until it shows that the twins choose better."""

import pytest

from causalmint.advising.recommending import recommend
from causalmint.errors import CausalmintError
from causalmint.transfer.record import Record


def record(real, twins):
    """Each row gives one system's AUROC of `one`, `other` and `correlation`."""

    def by_system(rows):
        methods = ("one", "other", "correlation")
        return {f"s{n}": dict(zip(methods, row, strict=True)) for n, row in enumerate(rows)}

    settings = {"release": "1.0.0", "steps": 100, "twins_each": 2, "seed": 0, "suites": {}}
    return Record(real=by_system(real), twins=by_system(twins), **settings)


UNPROVEN = record([(0.7, 0.6, 0.9), (0.8, 0.6, 0.9), (0.6, 0.65, 0.9)], [(0.9, 1.0, 0.5)] * 3)
ON_TWINS = {"one": 0.7, "other": 0.9, "correlation": 1.0}


def test_the_best_on_real_systems_is_chosen_and_the_twins_winner_is_named():
    recommendation = recommend(ON_TWINS, UNPROVEN)
    reasons = " ".join(recommendation.reasons)
    assert recommendation.method == "one"
    assert "other is the best, with 0.900 against 0.700. They do not decide" in reasons
    assert "could be chance" in reasons


def test_twins_that_have_been_shown_to_choose_better_decide():
    rows = [(0.91, 0.6, 0.5), (0.6, 0.9, 0.5)] * 3
    assert recommend(ON_TWINS, record(rows, rows)).method == "other"


def test_only_a_method_that_ran_is_chosen_and_never_the_control():
    assert recommend({"other": 0.6, "correlation": 0.9}, UNPROVEN).method == "other"
    with pytest.raises(CausalmintError, match="No method"):
        recommend({"correlation": 0.9}, UNPROVEN)


def test_the_twins_optimism_is_their_mean_excess_over_the_real_systems():
    optimism = UNPROVEN.optimism("one")
    assert (optimism.value, optimism.high) == pytest.approx((0.2, 0.2 + 4.303 * 0.1 / 3**0.5), 1e-3)
