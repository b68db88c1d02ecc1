"""`fit` tries other refinements while a classifier finds the samples easily, and keeps the best."""

import numpy as np
import pytest
from pydantic import ValidationError

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import choosing
from causalmint.generators.causaltime.ablations import variants
from causalmint.generators.causaltime.audit import describe_method
from causalmint.generators.causaltime.core.sampling import Sampler
from causalmint.generators.causaltime.model import read_description
from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    ModelParams,
    RefinementChoice,
    RefinementParams,
)
from fitting import UNREFINED, build

RUINOUS = {"updates": 6, "learning_rate": 1.0, "settling": 0}
X = processes.simulate(600)[:, :3]


@pytest.mark.parametrize(
    ("scores", "tried", "kept"),
    [
        ([0.1, 0.0], 1, 0),
        ([0.3, 0.1, 0.0], 2, 1),
        ([0.3, 0.2, 0.4], 3, 1),
        ([0.3, 0.3], 2, 0),
        ([0.3], 0, 0),
        ([None, None], 0, 0),
    ],
)
def test_it_stops_at_a_good_score_and_keeps_the_best(scores, tried, kept):
    settings = [RefinementParams(updates=number) for number in range(len(scores))]
    fitted = []

    def fit(refinement):
        fitted.append(refinement.updates)
        return refinement.updates

    assert choosing.choose_refinement(settings, fit, scores.__getitem__) == (kept, scores[:tried])
    assert fitted == list(range(max(tried, 1)))


def test_no_alternative_has_more_updates_than_the_block():
    choice = RefinementChoice(updates=100, alternatives=[{"updates": 400}, {"updates": 50}])
    assert [each.updates for each in choice.in_turn()] == [100, 100, 50]


def test_the_ablation_without_a_critic_keeps_its_bias_correction():
    model = ModelParams(refinement={"settling": 8, "alternatives": [{"settling": 0}]})
    choice = variants(model, design=False)["no critic"]["refinement"]
    assert [(each.updates, each.settling) for each in choice.in_turn()] == [(0, 8)]


@pytest.mark.slow
def test_a_refinement_that_ruins_the_generator_gives_way():
    data, model = build(X, refinement=RUINOUS | {"alternatives": [UNREFINED]})
    description = read_description(model)
    ruined, plain = description.refinement_scores
    assert ruined > plain + 0.1
    np.testing.assert_allclose(data["x"].std(["sample", "time"]), X.std(axis=0), rtol=0.3)
    method = describe_method(description, edges=1, burn_in=4)
    assert "chose it from 2 fits" in method
    assert "refined against" not in method


@pytest.mark.slow
def test_a_generator_that_diverges_is_worse_than_any_that_does_not(monkeypatch):
    check = Sampler._check_not_stuck
    faults = [CausalmintError("The generator diverged.")]

    def fails_once(sampler, states):
        if faults:
            raise faults.pop()
        check(sampler, states)

    monkeypatch.setattr(Sampler, "_check_not_stuck", fails_once)
    _, model = build(X, 8, refinement=UNREFINED | {"alternatives": [UNREFINED]})
    diverged, sound = read_description(model).refinement_scores
    assert diverged > 0.5 > sound


@pytest.mark.slow
def test_a_source_too_short_to_judge_keeps_the_first_refinement():
    _, model = build(X[:200], 8, refinement=UNREFINED | {"alternatives": [RUINOUS]})
    assert read_description(model).refinement_scores == []


@pytest.mark.parametrize(("alternatives", "scores"), [([], [0.1]), ([{}], [0.3, 0.2, 0.1])])
def test_a_model_cannot_claim_more_fits_than_its_recipe_has(alternatives, scores):
    with pytest.raises(ValidationError, match="more scores than"):
        CausalTimeModel(
            kind="causaltime",
            variables=["a", "b"],
            params={"refinement": {"alternatives": alternatives}},
            held_out_error=[1.0],
            importance=None,
            explainer=None,
            refinement_scores=scores,
        )
