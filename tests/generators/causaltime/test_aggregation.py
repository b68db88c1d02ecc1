"""What a model keeps of a source rests on several subjects."""

import numpy as np
import pytest
import torch

import patients
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.draws import Draws, fit_gaps
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.readings import Readings
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.source import learnable_part, too_rare_variables
from causalmint.tables.episodes import (
    episode_lengths,
    fitted_part,
    group_size_for,
    held_out_episodes,
    reported_part,
)
from causalmint.tasks.graph import series_figures
from causalmint.tasks.graph.fidelity import Comparison

EVERYONE = np.arange(40)


def marginals_of(series, subjects=EVERYONE):
    return fit_marginals(series[..., None], ["normal_scores"], True, subjects, 5)


def weights(count=40, seed=0):
    """Each patient keeps one exact weight."""
    return np.random.default_rng(seed).normal(80, 13, (count, 1)).round(4).repeat(48, axis=1)


@pytest.mark.parametrize("count", [5, 9, 13, 17, 40, 400])
def test_no_number_in_the_marginals_is_a_patients_weight(count):
    real = weights(count)
    min_subjects = group_size_for(count)
    marginals = fit_marginals(
        real[..., None], ["normal_scores"], True, np.arange(count), min_subjects
    )
    kept = torch.cat([buffer.flatten() for buffer in marginals.buffers()]).numpy()
    assert np.abs(kept[:, None] - real[:, 0]).min() > 1e-6
    assert marginals.marks.isinf().all()
    assert marginals.values.diff().min() > 0


@pytest.mark.parametrize("transform", ["normal_scores", "standard"])
def test_the_four_most_extreme_patients_decide_no_quantile_bound_or_spread(transform):
    x = patients.simulate(40)
    fitted = ~held_out_episodes(patients.source(x), 4)
    heaviest = np.argsort(np.where(fitted, x[..., 3].min(axis=1), 0))[-4:]
    found = []
    for gain in (200, 987_654):
        x[heaviest, :, 3] += gain
        part = learnable_part(patients.source(x), 4)["x"].values
        found.append(fit_marginals(part, [transform] * 4, True, np.arange(32), 5).state_dict())
    torch.testing.assert_close(*found, rtol=0, atol=0)
    assert found[0]["values"][3].max() < 160


def test_a_level_is_kept_if_five_subjects_have_it_however_many_rows_others_fill():
    score = np.random.default_rng(0).integers(1, 5, (40, 48)).astype(float)
    score[:5, 0], score[:4, 1:30] = 5, 6
    marginals = marginals_of(score)
    assert marginals.marks[marginals.marks.isfinite()].tolist() == [1, 2, 3, 4, 5]
    assert marginals.bounds.flatten().tolist() == [1, 5]
    two_stays_of_one = np.r_[0, np.arange(39)]
    assert marginals_of(score, two_stays_of_one).bounds.flatten().tolist() == [1, 4]


def test_rain_keeps_its_dry_days_and_its_tail():
    rng = np.random.default_rng(0)
    rain = rng.lognormal(0, 1.2, (40, 200)) * (rng.random((40, 200)) < 0.3)
    marginals = marginals_of(rain)
    drawn = marginals.decode(torch.linspace(-3.7, 3.7, 999)[:, None])
    assert drawn.min() == 0
    assert np.quantile(rain, 0.999) < drawn.max() < 2 * rain.max()
    high = marginals.decode(torch.special.ndtri(torch.tensor([[0.99]])))
    assert float(high) == pytest.approx(np.quantile(rain, 0.99), rel=0.15)
    assert np.abs(float(marginals.shores[0]) / 0.9 - rain).min() > 1e-9


@pytest.mark.parametrize("whole", [1, 100])
def test_tails_stop_at_zero_and_at_a_whole(whole):
    for seed in range(10):
        shares = whole * np.random.default_rng(seed).random((40, 1)).repeat(48, axis=1)
        low, high = Readings.of(shares, EVERYONE, 5).quantiles().values[[0, -1]]
        assert 0 < low < 0.15 * whole
        assert 0.85 * whole < high < whole


@pytest.mark.parametrize("others", [np.nan, 0.0])
def test_a_variable_that_only_a_few_patients_have_is_refused(others):
    x = patients.simulate(40)
    x[4:, :, 2] = others
    with pytest.raises(CausalmintError, match=r'"creatinine" is measured, .* in too few episodes'):
        learnable_part(patients.source(x), 4)
    assert list(too_rare_variables(patients.source(x), 4)) == ["creatinine"]


def test_no_episode_gives_more_than_its_share_of_the_steps():
    x = patients.simulate(50, steps=2000)
    x[3:, 40:] = np.nan
    lengths = episode_lengths(fitted_part(patients.source(x), 4)["x"].values)
    assert len(lengths) == 40
    assert 0.045 < lengths.max() / lengths.sum() <= 0.05
    few = patients.source(x[:9])
    assert fitted_part(few, 4) is few


def test_nor_does_a_subject_with_many_episodes():
    real = patients.source(patients.simulate(70), np.arange(70).clip(min=29))
    part = fitted_part(real, 4)
    steps = np.bincount(part["subject"], episode_lengths(part["x"].values))
    assert 48 < steps[29] <= 2 / 33 * steps.sum()


@pytest.mark.parametrize("wild", [[7350], [7350, 7400, -9000]])
def test_an_outlier_that_was_kept_is_no_bound_of_one_long_series(wild):
    series = np.random.default_rng(0).lognormal(3, 1, (1, 1500))
    usual = [series.min(), series.max()]
    assert Readings.of(series).quantiles().values[[0, -1]].tolist() == usual
    series[0, 100 : 100 + len(wild)] = wild
    assert Readings.of(series).quantiles().values[[0, -1]].tolist() == usual
    series[0, 200:206] = 2000, 4500, 8000, 7000, 5000, 2500  # a flood, which rises and recedes
    assert Readings.of(series).quantiles().values[-1] == 8000


def test_the_reports_autocorrelation_is_never_that_of_one_long_stay():
    real = patients.simulate(40, steps=600)
    real[1:, 12:] = np.nan
    part = reported_part(patients.source(real), 3)
    assert episode_lengths(part["x"].values).max() < 30
    table = series_figures.autocorrelations(
        part["x"].values, patients.simulate(50, 40), patients.NAMES, EVERYONE, 5
    )
    assert table.dropna()["lag"].max() in (10, 11)
    assert table["lag"].max() >= 12


def test_a_subjects_episodes_are_held_out_together():
    held_out = held_out_episodes(patients.source(patients.simulate(40), EVERYONE // 2), 4)
    assert held_out.sum() == 8
    assert (held_out[::2] == held_out[1::2]).all()


def test_the_largest_step_is_not_one_episodes():
    z = torch.randn(40, 30, 1, generator=torch.Generator().manual_seed(0))
    z[:4, 10] = 50
    four_stays_of_one = (torch.arange(1200) // 30).clamp(min=3)
    assert Windows.of(z, 2).largest_step(four_stays_of_one, min_subjects=2) < 6
    assert Windows.of(z, 2).largest_step() > 49
    assert 3 < Windows.of(z, 2).largest_step(torch.arange(1200) // 30, min_subjects=5) < 6


def test_gaps_are_like_the_real_ones_and_are_nobodys():
    rng = np.random.default_rng(0)
    x = patients.simulate(40)
    x[..., :2][(rng.random((40, 12)) < 0.4).repeat(4, axis=1)] = np.nan  # together, and in runs
    x[:4, 5:30, 2] = np.nan
    model = fit_gaps(Windows.of(torch.tensor(x), 2), torch.tensor(EVERYONE.repeat(48)), 5)
    drawn, real = model.draw(Draws(0, 0, range(400)), 48).numpy(), np.isnan(x)

    def summary(missing):
        first = missing[..., 0]
        return first.mean(), first[:, 1:][first[:, :-1]].mean(), missing[..., 1][first].mean()

    assert summary(drawn) == pytest.approx(summary(real), abs=0.05)
    assert not drawn[..., 2:].any()
    copies = (drawn[:, None, :, 0] == real[..., 0]).all(axis=2).any(axis=1)
    assert copies.mean() < 0.01  # a pattern of a few long runs can recur by chance


def test_the_reports_real_curve_steps_over_five_patients_at_a_time():
    real = np.r_[weights(39), np.full((1, 48), 251.37)][..., None]
    generated = np.random.default_rng(1).normal(80, 13, (200, 40, 1))
    table = series_figures.marginals(real, generated, ["weight"], EVERYONE, 5)
    shares = table[series_figures.REAL].dropna()
    assert len(shares) >= 4
    assert np.diff([0, *shares, 1]).min() > 4.99 / 40
    assert table["value"].max() < 130


def test_no_point_in_the_report_is_one_patient():
    real, generated = patients.simulate(40), patients.simulate(100, seed=1)
    real[0, :, 3] = 251.37
    comparison = Comparison.of(real, generated)

    def farthest(min_subjects):
        points = series_figures.embeddings(comparison, EVERYONE, min_subjects)["pca"]
        reach = points["x"].abs().groupby(points["group"] == series_figures.GENERATED).max()
        return reach[False] / reach[True]

    assert farthest(min_subjects=5) < 1.5 < farthest(min_subjects=1)
    assert series_figures.embeddings(comparison, np.zeros(40, dtype=int), 5) == {}
