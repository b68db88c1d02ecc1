"""An edge that is planted in the transition function reaches everything that makes a step."""

import numpy as np
import pytest
import xarray as xr

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core import bias, chains, training, transition
from causalmint.generators.causaltime.core.network import Terms
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from causalmint.tasks.graph.certificate import certify_series
from fitting import source

CAUSE, EFFECT = 0, 1
SAMPLE = SampleParams(count=8, length=6, counterfactual={"target": "a", "value": 2.0, "step": 1})


@pytest.fixture(scope="module")
def real():
    """Its graph has the edge b -> c, and none from a to b."""
    matrix = np.zeros((3, 3), dtype=bool)
    matrix[1, 2] = True
    return source(processes.simulate(300)[:, :3]).assign(matrix=(("cause", "effect"), matrix))


def fitted(real, mode="direct", scheduled_sampling=0.0, updates=0, settling=0):
    params = ModelParams(
        mode=mode,
        graph={"method": "matrix"},
        lags=2,
        noise_shape="gaussian",
        training={"epochs": 1, "batch_size": 32, "scheduled_sampling": scheduled_sampling},
        refinement={"updates": updates, "settling": settling},
    )
    return fit(params, real, "cpu")


def generated(model, real):
    dataset = generate(SAMPLE, model, real, "cpu")
    return xr.merge([dataset.coordinates, *dataset.parts()]).isel(task=0)


def certify(data, model):
    return certify_series(data, mechanism(model, "cpu", 0), SAMPLE.sampling(lags=2))


def plant_an_edge(monkeypatch):
    """Make a act on b at lag 1, in every module that holds the one transition function."""
    honest = transition.transition

    def planted(predict, window, clocks, **options):
        def predict_with_edge(window, current):
            whole, causal = predict(window, current)
            shift = window.new_zeros(causal.median.shape)
            shift[:, EFFECT] = 0.3 * window[:, -1, CAUSE]
            shifted = causal._replace(median=causal.median + shift)
            if whole is causal:
                return Terms(shifted, shifted)
            return Terms(whole._replace(median=whole.median + shift), shifted)

        return honest(predict_with_edge, window, clocks, **options)

    for module in (transition, training, chains):
        assert module.transition is honest
        monkeypatch.setattr(module, "transition", planted)


@pytest.mark.parametrize(
    "stage", [{"scheduled_sampling": 0.5}, {"updates": 3}, {"settling": 1}, {}], ids=str
)
def test_it_changes_each_stage_of_a_fit_that_makes_steps(real, stage, monkeypatch):
    monkeypatch.setattr(bias, "STEPS_PER_ROUND", 10)
    honest = fitted(real, **stage).weights
    plant_an_edge(monkeypatch)
    planted = fitted(real, **stage).weights
    is_same = all(np.array_equal(honest[name], planted[name]) for name in honest)
    assert is_same == (not stage)  # A fit by likelihood alone makes no step.


@pytest.mark.parametrize("mode", ["direct", "residual"])
def test_it_reaches_samples_counterfactuals_and_the_certificate(real, mode, monkeypatch):
    model = fitted(real, mode)
    honest = generated(model, real)
    certify(honest, model)

    plant_an_edge(monkeypatch)
    planted = generated(model, real)

    def effect_of_intervention(data):
        return (data["counterfactual"] - data["x"]).sel(variable="b").values

    assert (planted["x"] != honest["x"]).sel(variable="b").mean() > 0.9
    assert not np.allclose(
        effect_of_intervention(planted), effect_of_intervention(honest), atol=0.05
    )
    with pytest.raises(CausalmintError, match='"a", effect "b", lag 1: lagged_graph has no such'):
        certify(planted, model)

    # With the edge declared, the samples and the counterfactuals replay from the same function.
    planted["lagged_graph"][1, CAUSE, EFFECT] = True
    planted["graph"][CAUSE, EFFECT] = True
    assert certify(planted, model).edges == honest["lagged_graph"].sum() + 1
