"""Samples tell nothing of any one patient, and the measure of disclosure notices if they do."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from scipy.spatial.distance import cdist

import causalmint
import patients
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import model as saved
from causalmint.generators.causaltime.core.draws import Start
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from causalmint.io.stores import read_model
from causalmint.tables.episodes import held_out_episodes
from causalmint.tasks.graph.disclosure import check_disclosure, measure_disclosure
from pinned import RELEASES
from workspaces import Workspace, command, contents

LAGS = 4
QUICK = {"lags": LAGS, "training": {"epochs": 2}, "refinement": {"updates": 3, "settling": 0}}
EXTREMES = [251.37, 987654.3]


def generated(model, count=480):
    """The source is not given, since no sample may depend on it but through the model."""
    parts = generate(SampleParams(count=count), model, xr.Dataset(), "cpu").parts()
    return np.concatenate([part["x"].values[0, ..., :4] for part in parts])


def measured(real, samples):
    return measure_disclosure(patients.source(real), samples, LAGS)


@pytest.mark.parametrize("seed", range(5))
def test_other_people_of_the_same_population_disclose_nothing(seed):
    real = patients.with_unequal_stays(patients.simulate(40, 100, seed), seed)
    real[np.random.default_rng(seed).random(real.shape) < 0.2] = np.nan
    disclosure = measured(real, patients.simulate(200, 40, seed + 100))
    check_disclosure(disclosure)
    assert (disclosure.fitted, disclosure.held_out) == (32, 8)


@pytest.mark.parametrize("count", [20, 40, 150])
@pytest.mark.parametrize("attack", ["averages", "windows"])
def test_samples_that_follow_fitted_patients_are_refused(attack, count):
    real = patients.simulate(count)
    samples = patients.simulate(300, 40, seed=1)
    fitted = real[~held_out_episodes(patients.source(real), LAGS)]
    followed = fitted[np.arange(300) % len(fitted)]
    if attack == "averages":
        samples[..., patients.SLOW] = followed[:, :40, patients.SLOW]
    else:
        samples[:, 7:12] = followed[:, 20:25]
    with pytest.raises(CausalmintError, match=f"disclose .* By their {attack}"):
        check_disclosure(measured(real, samples))


def test_a_leak_shows_though_few_of_many_patients_are_followed():
    real = patients.simulate(2000, 12)
    samples = patients.simulate(300, 12, seed=1)
    check_disclosure(measured(real, samples))
    samples[:] = real[~held_out_episodes(patients.source(real), LAGS)][:300]
    with pytest.raises(CausalmintError, match="disclose"):
        check_disclosure(measured(real, samples))


def test_too_few_episodes_cannot_be_measured():
    assert measured(patients.simulate(9), patients.simulate(50, seed=1)) is None


def test_held_out_patients_change_no_weight():
    x = patients.simulate(20, 30)
    other = x.copy()
    held_out = held_out_episodes(patients.source(x), LAGS)
    other[held_out] = patients.simulate(held_out.sum(), 30, seed=1)
    params = ModelParams(**QUICK, graph={"method": "edges"})
    graph = {"edges": (("cause", "effect"), np.eye(4, k=1, dtype=bool))}
    models = [fit(params, patients.source(real).assign(graph), "cpu") for real in (x, other)]
    np.testing.assert_equal(models[0].weights, models[1].weights)


def test_a_model_that_began_at_real_windows_generates_no_more():
    with pytest.raises(CausalmintError, match="Fit it again"):
        generated(read_model(RELEASES / "1/causaltime/direct/model"))


@pytest.mark.slow
@pytest.mark.parametrize("case", ["equal stays", "unequal stays", "clocks"])
def test_generated_people_are_no_nearer_to_the_source_than_to_new_people(case):
    real = patients.simulate(40, 200 if case == "unequal stays" else 48)
    if case == "unequal stays":
        real = patients.with_unequal_stays(real)
    params = ModelParams(
        lags=LAGS,
        clocks={"week": 7} if case == "clocks" else {},
        training={"epochs": 15, "batch_size": 64},
        refinement={"updates": 40, "settling": 1},
    )
    samples = generated(fit(params, patients.source(real), "cpu"))[..., patients.SLOW]
    scale = np.nanstd(real[..., patients.SLOW], axis=(0, 1))

    def distance(people):
        averages = np.nanmean(people[..., patients.SLOW], axis=1)
        return np.median(cdist(samples.mean(axis=1) / scale, averages / scale).min(axis=1))

    to_new = np.median([distance(patients.simulate(40, seed=seed)) for seed in range(1, 10)])
    assert 0.7 < distance(real) / to_new < 1.5
    _, weight_drift = samples.std(axis=1).mean(axis=0) / scale
    assert weight_drift < 0.2


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    """Build from files of 40 patients, of whom one is very heavy and one has a wild reading."""
    workspace = Workspace.create(tmp_path_factory.mktemp("ward"))
    x = patients.simulate(40)
    x[..., 3] = (x[:, :1, 3] + 0.07 + 0.5 * (np.arange(48) >= 24)).round(2)
    x[..., 2][np.random.default_rng(0).random((40, 48)) < 0.4] = np.nan
    first, second = np.flatnonzero(~held_out_episodes(patients.source(x), LAGS))[:2]
    x[first, :, 3], x[second, 7, 2] = EXTREMES
    patients.write_files(x, workspace.root / "ward")
    workspace.set("release.datasets", ["toy_direct"])
    workspace.set("datasets.toy_direct.source", {"files": [{"path": "ward"}]})
    workspace.set("datasets.toy_direct.model", QUICK | {"training": {"epochs": 20}})
    workspace.set("datasets.toy_direct.sample", {"count": 250, "length": 20, "measured": {}})
    workspace.build()
    return workspace, x


@pytest.mark.slow
def test_a_release_holds_no_patients_extreme_weight_name_or_gaps(ward):
    workspace, real = ward
    data = causalmint.load(workspace.candidate, "toy_direct")
    weights = read_model(workspace.candidate / "toy_direct/model").weights
    exact = np.r_[np.unique(real[..., 3]), EXTREMES]
    marginals = np.concatenate([weights[name].ravel() for name in weights if "marginals" in name])
    assert np.isclose(marginals[:, None], exact, rtol=1e-7).sum() == 0
    assert data["x"][..., 2].max() < 1000
    assert data["x"][..., 3].max() < 200
    for name, content in contents(workspace.candidate).items():
        assert not re.search(rb"MRN7|987654|\b251\.37\b", content), name
    drawn = np.isnan(data["measured"].values[0, ..., 2])
    stretches = np.lib.stride_tricks.sliding_window_view(np.isnan(real[..., 2]).ravel(), 20)
    assert (drawn[:, None] == stretches).all(axis=2).any(axis=1).mean() < 0.05
    assert drawn.mean() == pytest.approx(0.4, abs=0.05)


@pytest.mark.slow
def test_the_figures_are_released_and_pass_an_audit(ward):
    workspace, _ = ward
    folder = workspace.candidate / "toy_direct"
    disclosure = json.loads((folder / "assessment.json").read_text())["disclosure"]
    for page in ("DATASHEET.md", "report.html"):
        text = (folder / page).read_text()
        assert "no formal guarantee of privacy" in text
        assert "fitted to 32 episodes, and never saw another 8" in text
        for attack in disclosure["attacks"].values():
            assert re.search(rf"{attack['auroc']:.2f}\D+{attack['p_value']:.2g}", text)
    result = command("audit", workspace.candidate, "--replay")
    assert result.exit_code == 0, result.output


@pytest.mark.slow
def test_assess_stops_samples_that_begin_at_real_windows(ward, tmp_path, monkeypatch):
    original, real = ward
    workspace = Workspace(shutil.copytree(original.root, tmp_path / "copy"))
    marginals = saved.unpack(read_model(workspace.root / "data/toy_direct/model"))[0].marginals
    fitted = real[~held_out_episodes(patients.source(real), LAGS)]
    filled = pd.DataFrame(fitted.reshape(-1, 4)).ffill().to_numpy().reshape(fitted.shape)
    windows = marginals.encode(torch.tensor(filled[:, 15 : 15 + LAGS]))
    monkeypatch.setattr(Start, "window", lambda _, clock, draws: windows.repeat(4, 1, 1))
    workspace.run("generate", "toy_direct")
    assert "The samples disclose" in workspace.error("assess", "toy_direct")
    assert not (workspace.root / "data/toy_direct/assessment.json").exists()
