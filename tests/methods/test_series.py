"""All methods for series obey one set of laws. Where we compute faster, a library is the check."""

import functools
import inspect
import random
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import f, rankdata
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid

from causalmint import CausalmintError, methods
from causalmint.methods.preparing import filled, windows
from causalmint.methods.registry import SERIES_METHODS
from causalmint.methods.series.cross_mapping import best_embedding
from causalmint.methods.series.neural_granger import Networks
from workspaces import REPOSITORY

# (lag, cause, effect), with no edge both ways and no order among the variables.
EDGES = [(1, 3, 0), (2, 0, 4), (1, 1, 2), (2, 5, 1)]
LAGGED = np.zeros((3, 6, 6), dtype=bool)
LAGGED[tuple(zip(*EDGES, strict=True))] = True
GRAPH = LAGGED.any(axis=0)
PAIRED = np.zeros((6, 6), dtype=bool)
PAIRED[[3, 1, 5], [0, 4, 2]] = True

TRAINED = [name for name, method in SERIES_METHODS.items() if method.package == "torch"]
NEURAL = ["neural_granger", *TRAINED]
STOCHASTIC = [*NEURAL, "grasp", "pcmci_cmi"]
CROSS_MAPPING = ["ccm", "tsci", "lccm"]
SINGLE_STEPS = ["rcd", "grasp"]
TAKE_GAPS = ["cuts", "cuts_plus", "ngm", "lccm"]
WITH_LAGS = [name for name in SERIES_METHODS if name not in SINGLE_STEPS]
JOINT = [
    *("var_granger", "var_weights", "pcmci", "pcmci_plus", "dynotears", "var_lingam"),
    *("neural_granger", "cuts_plus"),
]


def slow_beyond_the_panel(names):
    """Mark the cases that `make test` has no time for."""
    return [
        name if SERIES_METHODS[name].is_default else pytest.param(name, marks=pytest.mark.slow)
        for name in names
    ]


def linear(rng, link=np.positive):
    x = rng.uniform(-1, 1, (60, 60, 6))
    for t in range(2, 60):
        x[:, t] += 0.3 * x[:, t - 1] + sum(0.7 * link(x[:, t - k]) @ LAGGED[k] for k in (1, 2))
    return x[:, 20:], GRAPH


def nonlinear(rng):
    return linear(rng, lambda x: 2 * np.abs(x) - 1)


def logistic_maps(rng):
    x = rng.uniform(0.2, 0.8, (20, 140, 6))
    for t in range(1, 140):
        last = x[:, t - 1]
        x[:, t] = last * (np.linspace(3.7, 3.8, 6) * (1 - last) - 0.15 * last @ PAIRED)
    return x[:, 40:], PAIRED


def within_a_step(rng):
    noise = rng.uniform(-1, 1, (100, 10, 6))
    return noise + noise @ PAIRED, PAIRED


def colliders(rng):
    graph = np.zeros((6, 6), dtype=bool)
    graph[[3, 5, 1, 2], [0, 0, 4, 4]] = True
    noise = rng.normal(size=(100, 10, 6))
    return noise + noise @ graph, graph


def flow(rng):
    x = rng.normal(size=(20, 120, 6))
    for t in range(1, 120):
        x[:, t] += 0.7 * x[:, t - 1] + 0.5 * np.abs(x[:, t - 1]) @ GRAPH
    return x[:, 20:], GRAPH


def suited_to(name):
    processes = dict.fromkeys([*NEURAL, "pcmci_cmi"], nonlinear)
    processes |= dict.fromkeys(CROSS_MAPPING, logistic_maps)
    processes |= {"rcd": within_a_step, "grasp": colliders, "ngm": flow, "tcdf": linear}
    return processes.get(name, linear)(np.random.default_rng(0))


def baseline(name):
    if SERIES_METHODS[name].package:
        pytest.importorskip(SERIES_METHODS[name].package)
    return getattr(methods, name)


def briefly(name):
    """For laws that hold however little a network has learnt."""
    settings = {each: {"updates": 3} for each in NEURAL}
    settings |= {"pcmci_cmi": {"rows": 40}, "grasp": {"resamples": 3}, "lpcmci": {"conditions": 1}}
    return functools.partial(baseline(name), **settings.get(name, {}))


def summary(found):
    return found["scores"] if "scores" in found else found["lagged"].max(axis=0)


def auroc(graph, scores):
    off_diagonal = ~np.eye(len(graph), dtype=bool)
    return roc_auc_score(graph[off_diagonal], scores[off_diagonal])


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("name", slow_beyond_the_panel(SERIES_METHODS))
def test_causes_are_in_rows_whatever_the_units(name):
    x, graph = suited_to(name)
    found = baseline(name)(50 + x * [1, 100, 0.01, 3, 1, 7])
    assert set(found) <= {"scores", "lagged", "graph", "confounded", "used"}
    assert auroc(graph, summary(found)) >= 0.9
    assert (summary(found)[graph] > summary(found).T[graph]).all()
    if name != "lccm":  # It gains a little in reverse too, which is more than for other pairs.
        assert auroc(graph, summary(found).T) < 0.75
    if "graph" in found:
        assert found["graph"][graph].mean() > found["graph"].T[graph].mean() + 0.5
    if "lagged" in found and name in WITH_LAGS:
        for lag, cause, effect in EDGES:
            assert found["lagged"][:, cause, effect].argmax() == lag


@pytest.mark.parametrize("name", SERIES_METHODS)
def test_renaming_or_reordering_the_variables_only_reorders_the_answer(name):
    x, _ = suited_to(name)
    order = np.array([4, 2, 0, 5, 3, 1])
    method = functools.partial(briefly(name), lags=1) if name in WITH_LAGS else briefly(name)
    renamed = pd.DataFrame(np.concatenate(x)[:, order], columns=list("zyxwvu"))
    expected = summary(method(np.concatenate(x)))[np.ix_(order, order)]
    assert np.ptp(expected[~np.eye(6, dtype=bool)]) > 0
    tolerance = 0 if name in STOCHASTIC else 1e-3
    np.testing.assert_allclose(summary(method(renamed)), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", slow_beyond_the_panel(WITH_LAGS))
def test_no_lag_crosses_from_one_sample_to_the_next(name):
    x = noise(400, 3, 3)
    x[:, -1, 0] *= 5
    x[1:, 0, 1] = x[:-1, -1, 0]
    if name == "tsci":  # It reads velocities, and these samples move only from one to the next.
        x = np.tile(noise(400, 1, 1), (1, 4, 3)) + np.arange(3)
    joined = x.reshape(1, -1, 3)
    if name in CROSS_MAPPING:  # They recover the cause's present from the effect's past.
        x, joined = x[..., [1, 0, 2]], joined[..., [1, 0, 2]]
    method = functools.partial(baseline(name), lags=1)
    if name in TRAINED:
        method = functools.partial(method, updates=150)
    if name in ("cuts", "cuts_plus", "rhino"):
        method = functools.partial(method, graph_rate=0.2)
    assert summary(method(x))[0, 1] < 0.9 * summary(method(joined))[0, 1]


@pytest.mark.parametrize("name", SERIES_METHODS)
def test_a_run_repeats_and_only_a_seed_changes_it(name):
    method = briefly(name)
    x = noise(2, 60, 3)
    np.testing.assert_equal(method(x), method(x))
    np.testing.assert_array_equal(x, noise(2, 60, 3))
    assert ("seed" in inspect.signature(method).parameters) == (name in STOCHASTIC)
    if name in NEURAL:
        assert (summary(method(x, seed=1)) != summary(method(x))).any()


@pytest.mark.parametrize("name", SERIES_METHODS)
def test_the_grid_has_four_settings_from_short_lags_to_long(name):
    settings = list(ParameterGrid(baseline(name).grid))
    assert len(settings) == 4
    if name in WITH_LAGS and name != "ngm":  # Its lags are the horizon of a flow.
        assert {1, 8} <= {setting["lags"] for setting in settings}
    for setting in settings:
        found = briefly(name)(noise(4, 40, 2), **setting)
        assert summary(found).shape == (2, 2)
        if "lagged" in found:
            assert found["lagged"].shape == (setting.get("lags", 0) + 1, 2, 2)
            assert not found["lagged"][0].diagonal().any()


@pytest.mark.parametrize("name", SERIES_METHODS)
def test_a_table_is_one_sample(name):
    table = noise(80, 3)
    found = summary(briefly(name)(pd.DataFrame(table)))
    np.testing.assert_allclose(found, summary(briefly(name)(table[None])), rtol=1e-3, atol=1e-4)
    assert summary(briefly(name)(table[:, :1])).shape == (1, 1)


@pytest.mark.parametrize("name", SERIES_METHODS)
def test_unusable_input_is_explained(name):
    method = baseline(name)
    with_gap = noise(2, 50, 3)
    with_gap[1, 7, 2] = np.nan
    dated = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=50), "a": noise(50)})
    if name in TAKE_GAPS:
        with_gap[1, 7, 2] = np.inf
    for x, message in [
        (with_gap, "sample 1, at step 7, in variable 2"),
        (noise(50), r"its shape is \(50,\)"),
        (noise(1, 2, 50, 3), r"axes \(sample, time, variable\)"),
        (noise(0, 50, 3), "none of them empty"),
        (dated, "Leave out columns of times"),
        ([noise(50, 3), noise(40, 3)], "one length"),
        (noise(4, 3), "too short|too few"),
    ]:
        with pytest.raises(CausalmintError, match=message):
            method(x)
    if name in WITH_LAGS:
        with pytest.raises(CausalmintError, match="5 steps are too short for 5 lags"):
            method(noise(100, 5, 3), lags=5)
        for lags in (-1, 1.5):
            with pytest.raises(CausalmintError, match="lags should be a whole number"):
                method(noise(50, 3), lags=lags)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", slow_beyond_the_panel(SERIES_METHODS))
def test_constants_copies_and_clocks_do_no_harm(name):
    x, _ = linear(np.random.default_rng(0))
    phase = np.arange(40) + np.arange(60)[:, None]
    extra = [np.sin(phase), np.cos(phase), phase, np.full(phase.shape, 0.1), x[..., 1]]
    found = briefly(name)(np.concatenate([x, np.stack(extra, axis=2)], axis=2))
    assert all(np.isfinite(part).all() for part in found.values())
    if name not in (*CROSS_MAPPING, *SINGLE_STEPS, *STOCHASTIC):
        scores = summary(found)
        assert min(scores[3, 0], scores[0, 4]) > max(scores[0, 3], scores[4, 0])
    assert np.isfinite(summary(briefly(name)(np.ones((60, 3))))).all()


@pytest.mark.parametrize(
    ("name", "steps"), [("ccm", 402), ("tsci", 403), ("pcmci_cmi", 402), ("rcd", 400)]
)
def test_a_method_that_caps_its_rows_says_so(name, steps):
    settings = {"lags": 1} if name in WITH_LAGS else {}
    assert baseline(name)(noise(steps, 2), rows=100, **settings)["used"] == 0.25


def test_so_does_lccm_of_its_states():
    assert briefly("lccm")(noise(8001, 2), lags=1)["used"] == 0.5


def test_a_truth_value_is_no_count():
    with pytest.raises(CausalmintError, match="lags should be a whole number"):
        methods.var_granger(noise(60, 2), lags=True)


@pytest.mark.parametrize("name", SERIES_METHODS)
def test_a_negative_setting_is_refused_by_name(name):
    parameters = inspect.signature(baseline(name)).parameters.values()
    for setting in (each.name for each in parameters if type(each.default) in (int, float)):
        with pytest.raises(CausalmintError, match=f"{setting} should be a"):
            baseline(name)(noise(60, 2), **{setting: -1})


@pytest.mark.parametrize(
    "name", ["pcmci_plus", "partial_correlation", "mean_rank", "lpcmci", "svar"]
)
def test_an_unoriented_edge_scores_both_ways(name):
    x = noise(1000, 3)
    x[:, 1] = lfilter([1], [1, -0.9], x[:, 1] + x[:, 0]) if name == "svar" else x[:, 1] + x[:, 0]
    within = baseline(name)(x)["lagged"][0]
    assert min(within[0, 1], within[1, 0]) > max(within[2].max(), 0.3)
    assert within[0, 1] == pytest.approx(within[1, 0], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", JOINT)
def test_it_finds_the_var_of_the_neural_granger_paper(name):
    x, graph = runpy.run_path(REPOSITORY / "benchmarks/cases.py")["var"](seed=0)
    for lags in (1, 8):
        assert auroc(graph, summary(baseline(name)(x, lags=lags))) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cuts", "cuts_plus", "rhino", "tcdf", "nts_notears", "pcmci_cmi"])
def test_short_independent_series_give_a_nearly_empty_graph(name):
    x = lfilter([1], [1, -0.8], noise(400, 5), axis=0)
    graph = baseline(name)(x, lags=2)["graph"]
    assert graph.diagonal().all()
    assert graph[~np.eye(5, dtype=bool)].sum() <= 2


def test_a_constant_stays_constant_when_its_first_values_are_filled():
    x = np.full((1, 50, 3), [0.1, 0.3, 7.7])
    x[:, :3] = np.nan
    assert not np.ptp(filled(x), axis=1).any()


def test_a_window_lies_within_one_sample():
    rows = windows(np.arange(5.0).repeat(8).reshape(5, 4, 2), 3)
    np.testing.assert_allclose(rows, rows[:, :1].repeat(4, axis=1))


def test_granger_is_the_f_test_of_nested_regressions_and_holds_its_level():
    x = noise(30, 12, 12)
    past = np.concatenate([x[:, 1:-1], x[:, :-2]], axis=2).reshape(300, 24)
    design, target = np.c_[past, np.ones(300)], x[:, 2:, 4].ravel()
    full, without = (
        np.linalg.lstsq(np.delete(design, drop, 1), target)[1][0] for drop in ([], [1, 13])
    )
    found = methods.var_granger(x, 2)
    assert found["scores"][1, 4] == pytest.approx((without - full) / 2 / (full / 275), rel=1e-5)
    assert 0.01 < (f.sf(found["scores"], 2, 275) < 0.05).mean() < 0.1
    assert not found["graph"].any()


def test_pairwise_granger_is_granger_on_each_pair_alone():
    x, _ = linear(np.random.default_rng(0))
    found = methods.pairwise_granger(x)
    alone = methods.var_granger(x[..., [3, 4]])
    assert found["scores"][3, 4] == pytest.approx(alone["scores"][0, 1], rel=1e-5)
    assert found["lagged"][:, 3, 4] == pytest.approx(alone["lagged"][:, 0, 1], rel=1e-5)
    assert found["graph"][3, 4]  # It is only a path, through variable 0.
    assert not methods.var_granger(x)["graph"][3, 4]


def test_a_partial_correlation_is_that_of_two_regressions_residuals():
    (x, *_), _ = linear(np.random.default_rng(0))
    window = np.c_[x[1:], x[:-1], np.ones(len(x) - 1)]
    ends, others = window[:, [9, 0]], np.delete(window, [9, 0], axis=1)
    residuals = ends - others @ np.linalg.lstsq(others, ends)[0]
    found = methods.partial_correlation(x, lags=1)["lagged"][1, 3, 0]
    assert found == pytest.approx(abs(np.corrcoef(residuals.T)[0, 1]), rel=1e-5)


def test_geweke_is_the_log_ratio_of_two_regressions_residuals():
    (x, *_), _ = linear(np.random.default_rng(0))
    own = np.c_[x[1:-1, 0], x[:-2, 0], np.ones(len(x) - 2)]
    both = np.c_[own, x[2:, 3], x[1:-1, 3], x[:-2, 3]]
    without, full = (np.linalg.lstsq(design, x[2:, 0])[1][0] for design in (own, both))
    found = methods.geweke(x, lags=2)["scores"][3, 0]
    assert found == pytest.approx(np.log(without / full), rel=1e-5)


def test_the_ensemble_reads_only_the_order_of_each_variable_s_values():
    x, _ = linear(np.random.default_rng(0))
    np.testing.assert_allclose(
        methods.ensemble(np.exp(3 * x))["scores"], summary(methods.ensemble(x))
    )


def test_the_ensemble_finds_pairs_within_a_step_that_granger_cannot():
    x, graph = within_a_step(np.random.default_rng(0))
    joined = graph | graph.T  # Nothing that it measures tells their direction.
    assert auroc(joined, summary(methods.ensemble(x))) == 1
    assert auroc(joined, summary(methods.var_granger(x))) < 0.75


def test_weights_for_other_features_are_refused():
    with pytest.raises(CausalmintError, match="weights should have a number for each of"):
        methods.ensemble(noise(80, 3), weights={"var_granger": 1})


def test_mean_rank_is_the_mean_of_its_panel_s_ranks():
    x = noise(200, 4)
    panel = ["var_granger", "pairwise_granger", "var_weights", "partial_correlation"]
    ranks = [rankdata(summary(baseline(name)(x, lags=2))) for name in panel]
    assert methods.mean_rank(x, lags=2)["scores"].ravel() == pytest.approx(np.mean(ranks, 0) / 16)


def test_ccm_embeds_in_as_many_dimensions_as_prediction_needs():
    x = np.random.default_rng(0).uniform(0.1, 0.9, (3, 1))
    for _ in range(2000):  # Each value follows from the third before it.
        x = np.r_[x, 3.9 * x[-3:-2] * (1 - x[-3:-2])]
    assert best_embedding(windows(x[None], 9)[..., 0]) == [0, 2]


def test_the_networks_gradients_are_those_of_finite_differences():
    rng = np.random.default_rng(0)
    networks = Networks(variables=2, lags=2, hidden=3, rng=rng)
    past, targets = rng.normal(size=(20, 4)), rng.normal(size=(20, 2))
    _, by_input, by_others = networks.fit_of(past, targets)
    all_weights = [networks.input_weights, *networks.other_weights]
    for weights, gradient in zip(all_weights, [by_input, *by_others], strict=True):
        for index in np.ndindex(weights.shape):
            start = weights[index]
            losses = []
            for change in (1e-5, -1e-5):
                weights[index] = start + change
                errors, _, _ = networks.fit_of(past, targets)
                losses.append(np.square(errors).mean(axis=0).sum() / 2)
            weights[index] = start
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-5, rel=0.01)


@pytest.mark.parametrize("name", ["pcmci", "pcmci_plus"])
def test_pcmci_gives_what_tigramite_gives_with_its_own_test(name):
    method = baseline(name)
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    x, _ = linear(np.random.default_rng(0))
    x = x[:5, :, [3, 0, 4]]
    search = PCMCI(DataFrame(x, analysis_mode="multiple"), ParCorr())
    if name == "pcmci":
        theirs = search.run_pcmci(tau_min=1, tau_max=2, pc_alpha=0.05)
    else:
        theirs = search.run_pcmciplus(tau_max=2, contemp_collider_rule="none")
    expected = np.abs(theirs["val_matrix"]).transpose(2, 0, 1)
    np.testing.assert_allclose(method(x, lags=2)["lagged"], expected, atol=1e-5)


def test_pcmci_plus_limits_only_the_conditions_within_a_step():
    method = baseline("pcmci_plus")
    chain = noise(2000, 3).cumsum(axis=1)
    assert not method(chain)["graph"][0, 2]
    assert method(chain, neighbours=0)["graph"][0, 2]
    x, graph = linear(np.random.default_rng(0))
    assert not method(x, neighbours=0)["graph"][3, 4]
    assert method(x, neighbours=0)["graph"][graph].all()


def test_f_pcmci_tests_only_the_pairs_that_pass_its_filter():
    x, graph = linear(np.random.default_rng(0))
    filtered = summary(baseline("f_pcmci")(x, filter_alpha=1e-6))
    np.testing.assert_array_equal(filtered > 0, graph | np.eye(6, dtype=bool))
    unfiltered = baseline("f_pcmci")(x, filter_alpha=1, alpha=0.05)
    np.testing.assert_equal(unfiltered, baseline("pcmci")(x))


def test_lpcmci_says_confounded_where_pcmci_plus_gives_an_edge():
    x = noise(3000, 3)
    for t in range(1, len(x)):
        x[t, :2] += 0.6 * x[t - 1, :2] + x[t, 2]
    found = baseline("lpcmci")(x[:, :2], lags=2)
    assert found["confounded"].tolist() == [[False, True], [True, False]]
    assert found["graph"].tolist() == [[True, False], [False, True]]
    assert baseline("pcmci_plus")(x[:, :2], lags=1)["graph"].sum() > 2


@pytest.mark.parametrize("seed", range(3))
def test_the_index_changes_nothing_in_tigramites_lpcmci(seed, monkeypatch):
    method = baseline("lpcmci")
    from tigramite.lpcmci import LPCMCI

    from causalmint.methods.series import lpcmci

    rng = np.random.default_rng(seed)
    within, lagged = (rng.random((2, 7, 7)) < 0.3) * rng.uniform(0.2, 0.4, (2, 7, 7))
    x = rng.normal(size=(1000, 7))
    for t in range(1, len(x)):
        x[t] = (x[t] + 0.6 * x[t - 1] @ lagged) @ (np.eye(7) + np.triu(within, 1))
    ours = method(x[:, 2:], lags=2, path_rules=True)
    monkeypatch.setattr(lpcmci, "IndexedLPCMCI", lambda *arguments, **_: LPCMCI(*arguments))
    np.testing.assert_equal(ours, method(x[:, 2:], lags=2))
    assert ours["graph"].sum() > 3


@pytest.mark.parametrize("conditions", [0, 1, 3])
def test_the_conditional_information_is_tigramites(conditions):
    baseline("pcmci_cmi")
    from tigramite.independence_tests.cmiknn import CMIknn

    from causalmint.methods.series.pcmci_cmi import NEIGHBOURS, conditional_information

    columns = np.abs(noise(2 + conditions, 5) @ noise(5, 300))
    roles = np.arange(len(columns)).clip(max=2)
    expected = CMIknn(knn=NEIGHBOURS, workers=1).get_dependence_measure(columns, roles)
    ranks = columns.argsort().argsort().astype(np.int16)
    assert conditional_information(*ranks) == pytest.approx(expected)


def test_svar_with_an_order_is_a_regression_on_the_earlier_variables():
    x = noise(500, 3) @ noise(3, 3)
    rows = windows(x[None], 1).reshape(-1, 6)
    weights = np.linalg.lstsq(np.delete(rows, 1, axis=1), rows[:, 1])[0]
    lagged = methods.svar(x, lags=1, order=[2, 0, 1])["lagged"]
    assert lagged[:, :, 1].ravel() == pytest.approx(np.abs(np.insert(weights, 1, 0)), rel=1e-2)
    assert not lagged[0, :, 2].any()
    with pytest.raises(CausalmintError, match="each of the positions 0 to 2 once"):
        methods.svar(x, order=[0, 1, 1])


def test_grasp_finds_the_pattern_of_a_linear_gaussian_graph():
    x, graph = colliders(np.random.default_rng(0))
    x = np.concatenate([x, noise(100, 10, 2)[::-1] @ [[1, 1], [0, 1]]], axis=2)
    pattern = np.pad(graph, (0, 2))
    pattern[6, 7] = pattern[7, 6] = True
    state = random.getstate()
    found = baseline("grasp")(x)
    np.testing.assert_array_equal(found["graph"], pattern)
    assert summary(found)[6, 7] == pytest.approx(0.5)
    assert random.getstate() == state


def test_var_lingam_orients_edges_within_a_step():
    x = np.random.default_rng(0).uniform(-1, 1, (60, 40, 6))
    for t in range(1, 40):
        x[:, t] += 0.6 * x[:, t - 1]
        x[:, t] += 0.6 * x[:, t] @ PAIRED
    within = baseline("var_lingam")(x)["lagged"][0]
    assert (within[PAIRED] > within.T[PAIRED]).all()


def test_var_lingam_answers_where_nothing_is_random():
    x = np.sin(np.arange(400).reshape(10, 40, 1) * np.linspace(0.1, 1, 6))
    assert not baseline("var_lingam")(x)["lagged"][0].any()


def test_the_quick_causal_order_is_that_of_lingam():
    lingam = pytest.importorskip("lingam")
    from causalmint.methods.series.var_lingam import DirectLiNGAM

    rng = np.random.default_rng(0)
    for _ in range(5):
        x = rng.laplace(size=(300, 6)) @ rng.normal(size=(6, 6))
        assert DirectLiNGAM().fit(x).causal_order_ == lingam.DirectLiNGAM().fit(x).causal_order_


@pytest.mark.parametrize("dependence", [0, 0.1, 0.2])
def test_the_quick_hsic_is_close_to_that_of_lingam(dependence):
    hsic = pytest.importorskip("lingam.hsic")
    from causalmint.methods.series.rcd import hsic_p_value

    first, second = np.random.default_rng(0).laplace(size=(2, 500))
    second += dependence * np.abs(first)
    _, theirs = hsic.hsic_test_gamma(first, second)
    assert np.log(hsic_p_value(first, second)) == pytest.approx(np.log(theirs), rel=0.15, abs=0.05)
