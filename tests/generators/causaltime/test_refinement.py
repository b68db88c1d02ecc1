"""Each step after the likelihood mends the fault that it is for, and each ablation removes one."""

import json

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from scipy.stats import skew

import processes
from causalmint.generators.causaltime.core.bias import correct_bias, nudge
from causalmint.generators.causaltime.model import unpack
from causalmint.generators.causaltime.source import real_windows
from fitting import UNREFINED, build, source
from workspaces import command, contents


@pytest.mark.slow
def test_the_critic_teaches_variables_to_be_volatile_together():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 6)) * np.exp(0.7 * rng.normal(size=(3000, 1)))

    def together(x):
        return np.corrcoef(np.log(np.abs(x.reshape(-1, 6)).T))[np.triu_indices(6, 1)].mean()

    plain, refined = (
        build(x, refinement=UNREFINED | {"updates": n})[0]["x"].values for n in (0, 150)
    )
    assert abs(together(refined) - together(x)) < 0.75 * abs(together(plain) - together(x))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("correct", "rounds", "model"), [(correct_bias, 6, {}), (nudge, 2, {"edge_lags": 1})]
)
def test_bias_correction_removes_a_bias_that_only_long_runs_show(correct, rounds, model):
    x = lfilter([1], [1, -0.98], np.random.default_rng(0).normal(size=(4000, 2)), axis=0)
    generator, description = unpack(build(x, transform="standard", **model)[1])
    windows = real_windows(source(x), generator.marginals, description.params)
    generator.predictor.causal.linear.bias[0, 0] += 0.1

    def drift():
        start = windows.before(windows.rows()[::30])
        run = generator.run(start, torch.randn(len(start), 400, generator.noise.draws))
        return abs(float(run[:, 200:, 0].mean()) - x[:, 0].mean()) / x[:, 0].std()

    assert drift() > 0.5
    correct(generator, windows, (), rounds)
    assert drift() < 0.2


@pytest.mark.slow
def test_each_ablation_of_the_noise_does_what_it_says():
    x = processes.skewed_noise(np.random.default_rng(0), (2000, 2))
    made = {
        shape: build(x, transform="standard", noise_shape=shape)[0]
        for shape in ("flow", "gaussian", "none")
    }
    assert skew(made["flow"]["x"].values[..., 0].ravel()) > 1
    assert abs(skew(made["gaussian"]["x"].values[..., 0].ravel())) < 0.2
    assert made["none"]["x"][:, -1].std("sample").max() < 0.01 * x.std()
    assert made["gaussian"]["confounded"].any()
    assert not made["none"]["confounded"].any()


def test_masked_mode_is_the_residual_generator_without_its_residual_term():
    x = processes.simulate(900)
    (whole, with_term), (masked, without) = (build(x, 20, mode=m) for m in ("residual", "masked"))
    np.testing.assert_array_equal(masked["graph"], whole["graph"][:6, :6])
    assert without.weights.keys() < with_term.weights.keys()
    assert all(np.array_equal(with_term.weights[k], w) for k, w in without.weights.items())


@pytest.mark.slow
def test_one_command_prints_the_ablations_and_changes_nothing(fresh, monkeypatch):
    monkeypatch.setattr("causalmint.tasks.graph.fidelity.LSTM_EPOCHS", 1)
    monkeypatch.setattr("causalmint.generators.causaltime.deepshap.ROUNDS", 2)
    fresh.set("datasets.toy.model.refinement", {"updates": 2, "settling": 0})
    before = contents(fresh.root)
    rows = json.loads(command("ablate", "toy", "--json", folder=fresh.root).stdout)
    assert contents(fresh.root) == before
    scores = {r["variant"]: r["fidelity"]["distances"]["discriminative"]["value"] for r in rows}
    assert len(scores) == 8
    assert scores["no noise"] > 0.45 > scores["as in params.yaml"]
