"""Each step after the likelihood mends the fault that it is for, and each ablation removes one."""

import json

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from scipy.stats import skew

import processes
from causalmint.generators.causaltime.core import critics, refinement
from causalmint.generators.causaltime.core.bias import correct_bias
from causalmint.generators.causaltime.core.chains import Chains
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import LOG_SCALE
from causalmint.generators.causaltime.core.windows import Windows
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
    assert refined.std() == pytest.approx(x.std(), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("model", [{}, {"edge_lags": 1}])
def test_bias_correction_removes_a_bias_that_only_long_runs_show(model):
    x = lfilter([1], [1, -0.98], np.random.default_rng(0).normal(size=(4000, 2)), axis=0)
    generator, description = unpack(build(x, transform="standard", **model)[1])
    windows = real_windows(source(x), generator.marginals, description.params)
    generator.predictor.causal.linear.bias[0, 0] += 0.1

    def drift():
        start = windows.before(windows.rows()[::30])
        run = generator.run(start, torch.randn(len(start), 400, generator.noise.draws))
        return abs(float(run[:, 200:, 0].mean()) - x[:, 0].mean()) / x[:, 0].std()

    assert drift() > 0.5
    correct_bias(generator, windows, (), rounds=2)
    assert drift() < 0.2


@pytest.mark.parametrize("mode", ["direct", "residual"])
def test_white_noise_that_is_too_narrow_is_widened_and_stays_white(mode):
    x = np.random.default_rng(0).normal(size=(1500, 3))
    generator, description = unpack(build(x, 8, transform="standard", mode=mode)[1])
    windows = real_windows(source(x), generator.marginals, description.params)
    generator.predictor.causal.linear.bias[0, LOG_SCALE] -= 0.3

    def run():
        start = windows.before(windows.rows()[::10])
        return generator.run(start, torch.randn(len(start), 40, generator.noise.draws))[..., 0]

    assert run().std() < 0.8
    correct_bias(generator, windows, (), rounds=2)
    after = run()
    assert after.std() == pytest.approx(1, abs=0.07)
    assert abs(np.corrcoef(after[:, 1:].flatten(), after[:, :-1].flatten())[0, 1]) < 0.12


def test_chains_meet_a_cycle_at_every_phase_though_it_divides_their_spacing():
    x = np.random.default_rng(0).normal(size=(128 * 24 + 2, 2))
    generator, description = unpack(build(x, 8, clocks={"day": 24}, training={"epochs": 1})[1])
    windows = real_windows(source(x), generator.marginals, description.params)
    chains = Chains(generator, windows, [24], 256, antithetic=True)
    assert len(chains.history[:, -1, 2:].unique(dim=0)) > 20
    assert torch.equal(chains.history[::2], chains.history[1::2])


def test_the_long_critic_alone_notices_a_missing_slow_wave():
    """The wave is a small part of each step, so five steps hardly show it."""
    white, other = np.random.default_rng(0).normal(size=(2, 1, 4096, 2))
    x = white + 0.6 * np.sin(2 * np.pi * np.arange(4096) / 24)[:, None]
    marginals = fit_marginals(x, ["standard"] * 2)
    real = Windows.of(marginals.encode(torch.tensor(x)), lags=2)
    without = torch.tensor(other).float().view(128, 32, 2)
    seen = torch.ones_like(without, dtype=torch.bool)
    torch.manual_seed(0)
    margins = []
    for critic in critics.untrained_critics(real, marginals):
        opponent = refinement._Opponent(critic, real)
        for _ in range(60):
            opponent.play(torch.randn(64, 32, 2))
        on_real, on_other = (
            critic(z[:, -critic.steps :], seen[:, -critic.steps :])
            for z in (real.filled.view(128, 32, 2), without)
        )
        margins.append(float((on_real[:, None] > on_other).float().mean()))
    short, long = margins
    assert short < 0.7 < 0.85 < long


@pytest.mark.parametrize(
    ("lengths", "count"), [([2100], 2), ([2000], 1), ([200] * 15, 2), ([2100] + [20] * 110, 1)]
)
def test_there_is_a_long_critic_only_if_many_steps_and_most_are_in_long_episodes(lengths, count):
    x = np.random.default_rng(0).normal(size=(len(lengths), max(lengths), 2))
    x[np.arange(max(lengths)) >= np.array(lengths)[:, None]] = np.nan
    marginals = fit_marginals(x, ["standard"] * 2)
    real = Windows.of(marginals.encode(torch.tensor(x)), lags=2)
    assert len(critics.untrained_critics(real, marginals)) == count


def test_the_critics_see_the_sources_units():
    x = np.random.default_rng(0).lognormal(size=(1, 500, 2))
    marginals = fit_marginals(x, ["normal_scores"] * 2)
    real = Windows.of(marginals.encode(torch.tensor(x)), lags=2)
    seen = critics.SourceUnits(real, marginals)(real.filled.T).T.numpy()
    np.testing.assert_allclose(seen - seen[0], (x[0] - x[0, 0]) / x[0].std(0, ddof=1), atol=1e-4)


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
