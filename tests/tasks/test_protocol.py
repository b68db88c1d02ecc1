"""The protocol decides which tasks and pairs count, and how sure a score is."""

import numpy as np
import pytest
from scipy import stats

import causalmint
from causalmint.evaluation.results import Entry, make_leaderboard, runs_of
from causalmint.evaluation.shortcuts import shortcut_warning
from causalmint.evaluation.statistics import (
    Estimate,
    confidence_interval,
    holm,
    jackknife_variance,
    jackknife_weights,
    weighted_mean,
)
from causalmint.methods.preparing import filled
from causalmint.tasks.graph.criterion import PredictionCriterion
from causalmint.tasks.graph.metrics import best_threshold
from causalmint.tasks.registry import TASK_TYPES
from causalmint.tasks.scoring import evaluator_for
from graph_data import EDGE_AXES, autoregressions, lagged_correlation, random_graphs
from pinned import RELEASES

pytestmark = pytest.mark.filterwarnings("ignore:.*scored as given")


def measured(data, predictions, **options):
    """Return the scores without the controls, which take longer."""
    evaluator = evaluator_for(data, **options)
    return evaluator.measure([evaluator.read_all(predictions, [])]).scores


def values(scores, *metrics):
    return [scores[metric].value for metric in metrics]


def test_lagged_and_same_step_edges_are_scored_apart():
    data = autoregressions(random_graphs(1, 6), lag=2)
    same_step = np.eye(6, k=-2, dtype=bool) & ~data["graph"].values[0]
    data["lagged_graph"][0, 0] = same_step
    data["graph"][0] |= same_step
    names = ("auroc", "lagged_pair_auroc", "lagged_auroc", "same_step_auroc")
    truth = data["lagged_graph"].values[0] * 0.9
    assert values(measured(data, truth), *names) == [1, 1, 1, 1]

    summary, lagged, by_lag, within = values(measured(data, truth * [[[0]], [[1]], [[1]]]), *names)
    assert (summary < 0.9, lagged, by_lag, within) == (True, 1, 1, 0.5)
    summary, lagged, by_lag, within = values(measured(data, truth[[0, 2, 1]]), *names)
    assert (summary, lagged, by_lag < 0.5, within) == (1, 1, True, 1)


def test_a_method_that_claims_nothing_within_a_step_has_its_summary_for_lagged_edges():
    data = autoregressions(random_graphs(1, 6), lag=1)
    noise = np.random.default_rng(0).random((2, 6, 6))
    joint = 0.9 * data["graph"].values[0]
    for lag_zero, is_perfect in [(0, True), (1, False)]:
        predictions = {"scores": joint, "lagged": noise * [[[lag_zero]], [[1]]]}
        assert (measured(data, predictions)["lagged_pair_auroc"].value == 1) == is_perfect


def test_an_unoriented_edge_is_half_right_and_a_right_adjacency():
    graph = np.eye(5, k=1, dtype=bool)
    scores = measured(autoregressions(graph[None]), graph | graph.T)
    assert values(scores, "adjacency_auroc", "recall", "precision", "shd") == [1, 1, 0.5, 4]


def test_false_edges_between_confounded_pairs_and_recall_by_strength():
    graph = np.eye(7, k=1, dtype=bool)
    confounded = np.zeros_like(graph)
    confounded[0, 6] = confounded[6, 0] = True
    data = autoregressions(graph[None]).assign(
        confounded=(EDGE_AXES, confounded[None]), strength=(EDGE_AXES, graph[None] * np.arange(7.0))
    )
    found = graph.copy()
    found[[0, 1, 2], [1, 2, 3]] = False  # These are the three weakest.
    found[6, 0] = found[5, 0] = True
    scores = measured(data, found)
    assert values(scores, "false_edge_share", "confounded_edge_share") == [0.4, 0.2]
    assert values(scores, "recall_weak", "recall_medium", "recall_strong") == [0, 0.5, 1]


def test_pairs_that_are_said_to_be_confounded_are_scored_either_way_round():
    graph = np.eye(7, k=1, dtype=bool)
    confounded = np.eye(7, k=5, dtype=bool) | np.eye(7, k=-5, dtype=bool)
    data = autoregressions(graph[None]).assign(confounded=(EDGE_AXES, confounded[None]))
    claimed = np.zeros_like(graph)
    claimed[[5, 2, 2, 2], [0, 4, 5, 6]] = True
    scores = measured(data, {"graph": graph, "confounded": claimed})
    assert values(scores, "auroc", "confounded_precision", "confounded_recall") == [1, 0.25, 0.5]
    with pytest.raises(
        causalmint.CausalmintError, match="confounded should hold only true and false"
    ):
        measured(data, {"graph": graph, "confounded": 0.5 * claimed})
    with pytest.raises(causalmint.CausalmintError, match="any of scores, graph, lagged"):
        measured(data, {"confounded": claimed})


def test_a_pair_whose_truth_is_open_is_not_scored():
    data = autoregressions(np.eye(5, k=1, dtype=bool)[None])
    guess = data["graph"].values[0].copy()
    guess[4, 0] = True
    assert measured(data, guess)["shd"].value == 1
    data["known"] = EDGE_AXES, (guess == data["graph"].values)
    assert values(measured(data, guess), "shd", "auroc") == [0, 1]


def hidden_driver(with_copies):
    """Each system has one direct edge, and a path back through a hidden variable."""
    direct = np.array([[[0, 1], [0, 0]]] * 3 + [[[0, 0], [0, 0]]] * 3, dtype=bool)
    paths = np.array([[[0, 1], [1, 0]]] * 3 + [[[0, 0], [0, 0]]] * 3, dtype=bool)
    data = autoregressions(paths, ["train", "train", "test"] * 2, lag=1, system=list("abcabc"))
    data["direct_graph"] = EDGE_AXES, direct
    return data if with_copies else data.isel(task=slice(3))


def test_a_true_path_through_a_hidden_variable_is_neither_punished_nor_required():
    data = hidden_driver(with_copies=True)
    for truth in ("graph", "direct_graph"):
        assert values(measured(data, data[truth].values), "auroc", "shd") == [1, 0]
    assert values(measured(data, np.ones((6, 2, 2))), "auroc", "false_edge_share") == [0.5, 0.5]


@pytest.mark.parametrize(("missing", "auroc"), [(0, 2 / 3), (5, 1)])
def test_a_missing_answer_is_no_edge_even_where_negative_scores_are_pooled(missing, auroc):
    data = hidden_driver(with_copies=True)
    guesses = list(data["lagged_graph"].values[:, 1:].repeat(2, axis=1) - 5.0)
    guesses[3:] = [guess + 0.1 for guess in guesses[3:]]
    guesses[missing] = None
    scores = measured(data, guesses)
    assert values(scores, "auroc", "lagged_auroc") == pytest.approx([auroc] * 2, abs=1e-4)


def test_without_a_non_edge_nothing_is_ranked_and_the_table_says_why():
    data = hidden_driver(with_copies=False)
    scores = causalmint.score(data, data["graph"].values)
    assert ("auroc" in scores, scores["recall"].value) == (False, 1)
    assert "nothing can be ranked" in str(scores)


def chaotic(levels):
    graphs = random_graphs(6, 3).repeat(levels, axis=0)
    split = np.repeat(["train"] * 4 + ["test"] * 2, levels).tolist()
    return autoregressions(graphs, split, steps=20, system=np.repeat(list("abcdef"), levels))


def test_a_systems_noise_levels_count_once_and_all_small_systems_are_scored():
    guess = random_graphs(6, 3) + np.random.default_rng(0).normal(size=(6, 3, 3))
    once, five_times = (measured(chaotic(n), guess.repeat(n, axis=0))["auroc"] for n in (1, 5))
    assert once == five_times
    as_tasks = chaotic(5).drop_vars("system").assign_coords(split=("task", ["test"] * 30))
    too_narrow = measured(as_tasks, guess.repeat(5, axis=0))["auroc"]
    assert too_narrow.value == once.value
    assert too_narrow.high - too_narrow.low < 0.7 * (once.high - once.low)
    assert evaluator_for(chaotic(1)).protocol.tuning_tasks == []


def test_predictions_for_the_test_systems_alone_are_scored_on_those():
    data = chaotic(1)
    edges = data["graph"][4:].to_series().pipe(lambda edges: edges[edges]).reset_index()
    for predictions in (data["graph"].values[4:], edges.drop(columns="graph")):
        scores = causalmint.score(data, predictions)
        assert (scores["auroc"].value, scores.warnings) == (1, [])
        assert "each of 2 tasks" in str(scores)


def test_too_few_variables_get_no_interval_and_no_test():
    data = autoregressions(random_graphs(1, 3))
    evaluator = evaluator_for(data)
    entry = Entry("truth", [runs_of(evaluator.read_all(data["graph"].values, []))])
    leaderboard = make_leaderboard("made_up", evaluator, [entry])
    assert leaderboard.contrasts == []
    assert {score.low for each in leaderboard.standings for score in each.scores.values()} == {None}
    assert "no intervals or tests" in str(causalmint.score(data, data["graph"].values))


def test_a_perfect_score_on_a_small_graph_is_neither_sure_nor_significant():
    data = autoregressions(random_graphs(1, 4))
    evaluator = evaluator_for(data)
    perfect, none = (
        evaluator.measure([evaluator.read_all(factor * data["graph"].values, [])])
        for factor in (1, 0)
    )
    assert perfect.scores["auroc"].low < 0.6
    assert evaluator.p_value(perfect, none) > 0.05


def test_intervals_cover_and_only_real_differences_are_significant():
    rng = np.random.default_rng(0)
    covered = []
    significant = []
    for trial in range(12):
        graphs = random_graphs(30, 6, seed=trial)
        evaluator = evaluator_for(autoregressions(graphs, steps=4))
        guesses = [gain * graphs + rng.normal(size=graphs.shape) for gain in (1, 1, 2)]
        one, same, better = (evaluator.measure([[{"scores": s} for s in g]]) for g in guesses)
        auroc = one.scores["auroc"]
        covered.append(auroc.low < stats.norm.cdf(0.5**0.5) < auroc.high < auroc.low + 0.16)
        significant.append([evaluator.p_value(one, other) < 0.05 for other in (same, better)])
    assert np.mean(covered) > 0.8
    assert np.mean(significant, axis=0) == pytest.approx([0, 1], abs=0.17)


def test_the_statistics_agree_with_their_textbook_cases():
    sample = np.random.default_rng(0).random(40)
    replicates = weighted_mean(sample, jackknife_weights(40))
    assert jackknife_variance(replicates) == pytest.approx(stats.sem(sample) ** 2)
    none_of_twenty = Estimate(np.zeros((1, 21)), units=20, trials=20)
    assert confidence_interval(none_of_twenty) == pytest.approx((0, 0.1898), abs=1e-4)
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


def test_the_threshold_has_the_best_f1_and_lies_between_two_scores():
    scores = np.array([9, 8, 7, 7, 3, 1.0])
    assert best_threshold(scores, np.array([1, 0, 1, 1, 0, 0], bool)) == 5
    assert best_threshold(scores, np.zeros(6, bool)) is None
    assert best_threshold(np.ones(6), scores > 5) is None


def test_the_criterion_prefers_the_true_ranking_and_cuts_it_at_the_true_edges():
    (graph,) = random_graphs(1, 6)
    (x,) = autoregressions(graph[None], steps=1000)["x"].values
    criterion = PredictionCriterion(x)
    ranking = graph + np.random.default_rng(0).random((6, 6)) / 2
    assert criterion.merit(ranking) > criterion.merit(0 * ranking) > criterion.merit(-ranking)
    found = ranking > criterion.threshold(ranking)
    np.fill_diagonal(found, False)
    np.testing.assert_array_equal(found, graph)


def test_the_criterion_keeps_no_edge_that_an_unscored_variable_explains():
    rng = np.random.default_rng(0)
    driver = rng.normal(size=(1, 2000, 1))
    x = np.dstack([np.roll(driver, lag, axis=1) for lag in (1, 2)]) + rng.normal(size=(1, 2000, 2))
    scores = np.array([[0, 1.0], [0.5, 0]])
    assert PredictionCriterion(x).threshold(scores) < 1
    assert PredictionCriterion(x, given=driver).threshold(scores) == 1


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 3, 3), (50, 2, 1), (2, 40, 60)])
def test_the_criterion_bears_tiny_wide_and_degenerate_series(shape):
    x = np.random.default_rng(0).normal(size=shape)
    x[..., 0] = 5
    x[..., 1:3] = x[..., 1:2]
    scores = np.random.default_rng(0).random((shape[-1], shape[-1]))
    criterion = PredictionCriterion(x)
    assert np.isfinite(criterion.merit(scores))
    assert not np.isnan(criterion.threshold(scores))


def test_a_gap_takes_the_last_value_and_never_one_from_another_sample():
    x = np.array([[[1, np.nan], [np.nan, np.nan]], [[np.nan, np.nan], [5, np.nan]]])
    assert filled(x).tolist() == [[[1, 0], [1, 0]], [[3, 0], [5, 0]]]


def leaderboard_of(data):
    evaluator = evaluator_for(data)
    answers = [{"scores": lagged_correlation(x, 3)} for x in evaluator.tasks.data["x"].values]
    return make_leaderboard("made_up", evaluator, [Entry("mine", [runs_of(answers)])])


def test_the_learnt_control_finds_a_planted_shortcut_and_nothing_else():
    graphs = np.zeros((60, 5, 5), dtype=bool)
    graphs[np.arange(60), np.random.default_rng(0).integers(5, size=60)] = True  # One hub each.
    data = autoregressions(graphs, ["train"] * 45 + ["test"] * 15, steps=60)
    data["x"][:] = np.random.default_rng(0).normal(size=data["x"].shape)
    assert leaderboard_of(data).value("learnt") < 0.65

    is_hub = graphs.any(axis=2)[:, None, None]
    data["x"][:] = np.where(is_hub, np.sign(data["x"]), data["x"])  # A hub has two levels.
    leaderboard = leaderboard_of(data)
    assert leaderboard.value("learnt") > 0.95
    warning = shortcut_warning(leaderboard, TASK_TYPES["series"].evaluator.shortcuts)
    assert warning.startswith("The control learnt scores")
    assert "sees each series alone" in warning
    controls = {result.method for result in leaderboard.standings if result.control}
    assert {frozenset([c.better, c.worse]) for c in leaderboard.contrasts} == {
        frozenset(["mine", control]) for control in controls
    }
    assert controls == set(TASK_TYPES["series"].evaluator.shortcuts)


def test_the_other_tasks_are_found_however_the_data_were_loaded():
    whole = causalmint.load(RELEASES / "2/dynamics", "networks")
    test = causalmint.load(RELEASES / "2/dynamics", "networks", "test")
    guess = test["graph"].values
    expected = causalmint.score(whole, guess).controls
    assert {"other_graphs", "learnt"} < expected.keys()
    for part in (test, test.isel(task=0), whole.sel(task=test["task"])):
        assert causalmint.score(part, guess).controls == expected
    assert evaluator_for(test).protocol == evaluator_for(whole).protocol

    test["graph"][0, 0, 1] ^= True  # It is as if the store had been built again.
    assert evaluator_for(test).protocol.tuning_tasks == []


def test_a_selection_that_was_changed_is_not_tuned_on_its_stores_unchanged_tasks():
    test = causalmint.load(RELEASES / "2/dynamics", "networks", "test")
    assert evaluator_for(test.assign(note=1).isel(time=slice(20))).protocol.tuning_tasks
    roles = ["observed"] * 6 + ["residual"] * 3
    for changed in (test.assign(x=test["x"] * 10), test.assign_coords(role=("variable", roles))):
        assert evaluator_for(changed).protocol.tuning_tasks == []
        assert "learnt" not in causalmint.score(changed, test["graph"].values).controls


def test_a_dataset_without_its_series_or_its_lags_is_refused():
    data = causalmint.load(RELEASES / "2/dynamics", "networks")
    for broken in (data.drop_vars("x"), data.drop_vars("lagged_graph"), data.isel(time=0)):
        with pytest.raises(causalmint.CausalmintError, match="Give it whole"):
            causalmint.score(broken, data["lagged_graph"])


def test_a_baselines_output_is_scored_although_it_says_how_much_it_read():
    data = autoregressions(random_graphs(1))
    found = causalmint.methods.ccm(data["x"].values[0], lags=1, rows=148)
    with pytest.warns(UserWarning, match="read 50% of the data"):
        scores = causalmint.score(data, found)
    assert scores["auroc"] == measured(data, found["scores"])["auroc"]


def test_without_a_store_the_scored_systems_are_cross_validated():
    graphs = random_graphs(2)
    answers = evaluator_for(autoregressions(graphs)).learnt_controls()["other_graphs"]
    np.testing.assert_array_equal([answer["scores"] for answer in answers], graphs[::-1])
