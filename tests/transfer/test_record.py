"""The figures of transfer follow from the record, and no system helps to predict itself."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import causalmint
from causalmint.cli import main
from causalmint.transfer import measuring, panel, twins
from causalmint.transfer.measuring import TWINS_SCORED, Task, mean_aurocs, measure_transfer
from causalmint.transfer.record import OTHER_SYSTEMS, RANDOM, TWINS, Record, read_record
from causalmint.transfer.twins import make_twins
from pinned import RELEASES

METHODS = ["a", "b", "c", "d", "ensemble"]


def record_of(real, twins, **suites):
    def by_system(table):
        return {
            f"s{n}": dict(zip(METHODS, row, strict=True)) for n, row in enumerate(table.tolist())
        }

    suites = {name: dict(zip(METHODS, row.tolist(), strict=True)) for name, row in suites.items()}
    scores = {"real": by_system(real), "twins": by_system(twins), "suites": suites}
    return Record(release="0.1.0", steps=100, twins_each=2, seed=0, **scores)


def by_name(record):
    return {predictor.name: predictor for predictor in record.predictors()}


def test_the_figures_are_spearman_s_and_the_losses_without_the_ensemble():
    real, twins = np.random.default_rng(0).uniform(0.4, 0.9, (2, 6, 5))
    real[:, -1] = twins[:, -1] = 1
    found = by_name(record_of(real, twins, suite=twins[0]))
    real, twins = real[:, :-1], twins[:, :-1]
    others = np.array([np.delete(real, n, axis=0).mean(axis=0) for n in range(6)])
    for name, predicted in {TWINS: twins, OTHER_SYSTEMS: others, "suite": twins[[0] * 6]}.items():
        each = [stats.spearmanr(*pair).statistic for pair in zip(predicted, real, strict=True)]
        figure = found[name].agreement_by_system
        interval = stats.ttest_1samp(each, 0).confidence_interval()
        expected = np.clip([np.mean(each), *interval], -1, 1)
        assert [figure.value, figure.low, figure.high] == pytest.approx(expected, abs=1e-4)
        losses = real.max(axis=1) - real[range(6), predicted.argmax(axis=1)]
        assert found[name].loss.value == pytest.approx(losses.mean(), abs=1e-4)
    pooled = stats.spearmanr(twins.mean(axis=0), real.mean(axis=0)).statistic
    assert found[TWINS].agreement.value == pytest.approx(pooled, abs=1e-4)
    assert found[TWINS].agreement.low < pooled < found[TWINS].agreement.high
    assert found[OTHER_SYSTEMS].agreement is None
    assert found[RANDOM].loss.value == pytest.approx(real.max(1).mean() - real.mean(), abs=1e-4)


def test_twins_decide_only_where_their_winner_beats_that_of_the_other_systems():
    each_its_own = 0.5 + 0.4 * np.eye(5) + np.random.default_rng(0).uniform(0, 0.01, (5, 5))
    assert record_of(each_its_own, each_its_own).twins_decide
    assert not record_of(each_its_own, np.roll(each_its_own, 1, axis=0)).twins_decide
    assert not record_of(each_its_own[:2], each_its_own[:2]).twins_decide
    always_the_same = np.tile(each_its_own[0], (5, 1))
    assert not record_of(always_the_same, always_the_same).twins_decide


def test_twins_that_rank_all_alike_are_as_good_as_a_random_pick():
    real = np.random.default_rng(0).random((4, 5))
    found = by_name(record_of(real, np.ones((4, 5))))
    assert found[TWINS].agreement.value == 0
    assert found[TWINS].loss == found[RANDOM].loss


def test_a_method_without_an_answer_is_at_chance_and_open_pairs_are_not_scored():
    graph = np.triu(np.ones((3, 3), bool), 1)
    wrong_on_one = np.array([[0, 1, 1], [2, 0, 1], [0, 0, 0]], float)
    methods = {"short": causalmint.methods.var_granger, "fixed": lambda x: wrong_on_one}
    task = Task(np.ones((1, 2, 3)), graph, known=wrong_on_one < 2)
    assert mean_aurocs(methods, [task]) == {"short": 0.5, "fixed": 1}
    assert mean_aurocs(methods, [replace(task, known=None)])["fixed"] < 0.7


@pytest.fixture
def quick_methods(monkeypatch):
    quick = {name: panel.METHODS[name] for name in ("var_granger", "geweke", "ensemble")}
    monkeypatch.setattr(panel, "METHODS", quick)
    monkeypatch.setattr(twins, "CANDIDATES", 10)
    monkeypatch.setattr(measuring, "TWINS_LEARNT_FROM", 8)


def test_a_system_s_own_twins_teach_the_ensemble_nothing_about_it(quick_methods):
    plant = causalmint.load(RELEASES / "2" / "observed", "plant")
    other = plant.assign_coords(system=("task", ["other"] * 5)).assign(x=plant["x"] + 1000)
    suite = causalmint.load(RELEASES / "2" / "causaltime_suite", "switching")
    datasets = {"plant": plant, "other": other, "switching": suite}

    seeds = set()

    def honest(x, count, seed):
        seeds.add(seed)
        return make_twins(x, count, seed, rounds=0)

    def misleading_for_other(x, count, seed):
        made = honest(x, count, seed)
        if np.nanmean(x) < 500:
            return made
        return [replace(twin, graph=~twin.graph) for twin in made]

    record, _ = measure_transfer(datasets, "0.1.0", 2, make=honest)
    misled, _ = measure_transfer(datasets, "0.1.0", 2, make=misleading_for_other)
    assert len(seeds) >= 2  # The two systems do not share their twins' graphs.
    assert misled.real["other"] == record.real["other"]
    assert misled.real["plant"]["ensemble"] < 0.5 < record.real["plant"]["ensemble"]
    assert list(record.suites) == ["switching, clean", "switching, mixed"]
    assert record.suites["switching, clean"] != record.suites["switching, mixed"]


def test_the_command_measures_a_release_of_one_system(quick_methods):
    arguments = ["transfer", str(RELEASES / "2" / "observed"), "--twins", "2", "--json"]
    report = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert report["real"]["plant"]["ensemble"] > 0.6
    assert [each["name"] for each in report["predictors"]] == [TWINS, RANDOM]
    assert report["predictors"][0]["loss"]["low"] is None
    assert not report["twins_decide"]


def test_a_release_without_measured_systems_is_refused():
    result = CliRunner().invoke(main, ["transfer", str(RELEASES / "2" / "pairs")])
    assert result.exit_code == 1
    assert "has no measured system" in result.output


def test_the_shipped_record_has_the_whole_panel_and_is_shown_without_a_release():
    record = read_record()
    assert set(record.methods) == {*panel.METHODS, "correlation"}
    assert (record.twins_each, len(record.systems), len(record.suites)) == (TWINS_SCORED, 7, 10)
    shown = CliRunner().invoke(main, ["transfer"]).output
    assert all(name in shown for name in [*record.methods, *record.systems, *record.suites])
