"""A twin's graph is true of its series, and a twin takes no dependence from its table."""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.signal import lfilter

from causalmint import CausalmintError
from causalmint.transfer import simulation, twins
from causalmint.transfer.learning import examples_of, learn_weights
from causalmint.transfer.simulation import Simulation, TableDynamics, TwinConditions
from causalmint.transfer.twins import behaviour, describe_conditions, make_twins

CONDITIONS = len(fields(TwinConditions))


def smooth(*shape, memory=0.8):
    return lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=shape), axis=1)


def near_copies(steps=400):
    x = smooth(1, steps, 4)
    return x[..., :1] + 0.1 * x


def moved_by_a_push(seed, pushed, series=Simulation.series):
    """Push one variable's noise, with every draw the same. Return the graph and what moved."""
    table = TableDynamics(smooth(2, 60, 6))
    conditions = TwinConditions.at(np.random.default_rng(seed).random(CONDITIONS))
    plain, other = (Simulation(table, conditions, np.random.default_rng(seed)) for _ in range(2))
    own_noise = other._own_noise
    other._own_noise = lambda column: own_noise(column) * (-1 if column == pushed else 1)
    return plain.graph, (series(plain) != series(other)).any(axis=(0, 1))


def is_true(graph, pushed, moved):
    reach = np.linalg.matrix_power(graph + np.eye(len(graph)), len(graph)) > 0
    return (moved == reach[pushed]).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_push_moves_a_variable_s_descendants_and_nothing_else(seed):
    pushes = [(pushed, *moved_by_a_push(seed, pushed)) for pushed in range(6)]
    assert all(is_true(graph, pushed, moved) for pushed, graph, moved in pushes)
    assert not all(is_true(graph.T, pushed, moved) for pushed, graph, moved in pushes)


def test_a_leak_between_variables_is_noticed():
    def leaking(draw):
        x = draw.series()
        return x + 1e-3 * x.mean(axis=2, keepdims=True)

    pushes = [(pushed, *moved_by_a_push(0, pushed, leaking)) for pushed in range(6)]
    assert not all(is_true(graph, pushed, moved) for pushed, graph, moved in pushes)


@pytest.mark.parametrize("shared_bursts", [False, True])
def test_the_table_s_dependence_does_not_reach_a_twin_without_edges(shared_bursts):
    x = near_copies(4000)
    middle = TwinConditions.at(np.full(CONDITIONS, 0.5))
    apart = replace(middle, gain=0, driver=0, error=0, sensor_lag=0.01, average=1)
    conditions = replace(apart, shared_bursts=shared_bursts)
    (series,) = Simulation(TableDynamics(x), conditions, np.random.default_rng(0)).series()
    assert np.abs(np.corrcoef(series.T) - np.eye(4)).max() < 0.15
    memory = [np.corrcoef(column[1:], column[:-1])[0, 1] for column in series.T]
    assert memory == pytest.approx([0.8] * 4, abs=0.05)


@pytest.fixture
def few_candidates(monkeypatch):
    monkeypatch.setattr(twins, "CANDIDATES", 12)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_twins_have_the_shape_and_gaps_of_an_awkward_table_and_repeat(few_candidates):
    x = smooth(2, 80, 4)
    x[..., 1] = 7
    x[..., 2] = np.abs(x[..., 2]).cumsum(axis=1)
    x[..., 3] = x[..., 3] > 2
    x[0, 10:20, 0] = np.nan
    made = make_twins(x, 3, seed=1, rounds=2)
    assert len(made) == 3
    for twin, again in zip(made, make_twins(x, 3, seed=1, rounds=2), strict=True):
        assert twin.x.shape == x.shape
        assert np.isfinite(twin.x).all()
        assert (twin.x[0, 10:20, 0] == twin.x[0, 9, 0]).all()
        np.testing.assert_array_equal(twin.x, again.x)
    assert not np.array_equal(make_twins(x, 1, seed=2, rounds=0)[0].x, made[0].x)
    assert all(sentence.endswith(".") for sentence in describe_conditions(made))


def test_matched_twins_behave_more_like_their_table_than_others_do(few_candidates):
    x = near_copies()

    def distance(made):
        return np.mean([np.abs(behaviour(twin.x, 3) - behaviour(x, 3)).mean() for twin in made])

    assert distance(make_twins(x, 4, 0)) < 0.7 * distance(make_twins(x, 12, 0, rounds=0))


def test_a_short_table_is_matched_at_one_lag_or_else_said_not_to_be(few_candidates):
    short = make_twins(smooth(1, 30, 10), 4, 0, rounds=1)
    assert "too few steps" not in describe_conditions(short)[-1]
    assert 0 < len(examples_of(short)) < 4
    assert "too few steps" in describe_conditions(make_twins(smooth(1, 12, 10), 2, 0))[-1]


def test_twins_of_three_variables_have_up_to_two_edges():
    assert {twin.graph.sum() for twin in make_twins(smooth(1, 50, 3), 50, 0, rounds=0)} == {1, 2}


def test_one_variable_has_no_twin():
    with pytest.raises(CausalmintError, match="two variables or more"):
        make_twins(smooth(1, 100, 1), 1, 0)


def test_a_running_total_is_modelled_as_stable():
    growing = np.exp(np.linspace(0, 5, 300))[None, :, None] + smooth(1, 300, 2)
    for polynomial in TableDynamics(growing).polynomials:
        assert np.abs(np.roots(polynomial)).max() <= simulation.LARGEST_ROOT + 1e-6


def test_the_weights_follow_the_graphs_that_they_learn_from():
    made = make_twins(smooth(1, 400, 5), 24, 0, rounds=0)
    weights = learn_weights([examples_of(made)])
    backwards = learn_weights([examples_of([replace(each, graph=each.graph.T) for each in made])])
    assert weights["var_granger"] > weights["var_granger reversed"] + 0.2
    assert backwards["var_granger"] == pytest.approx(weights["var_granger reversed"], abs=1e-3)
