"""The results of tigramite, causal-learn, networkx and lingam are read as they come.

The real libraries run on small systems whose graphs differ from their transposes, and whose edges
have different lags and signs.
"""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalmint
from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import without_share_used
from causalmint.evaluation.predictions import read_predictions
from causalmint.tasks.graph.predictions import GraphReader

NAMES = list("abcde")
READER = GraphReader(NAMES, list(range(5)), lags=2)
LAGGED = {(1, 0, 1): -0.7, (2, 1, 2): 0.6, (1, 4, 3): 0.6}
"""The weight at each (lag, cause, effect)."""
COLLIDER = {(0, 0, 2): 0.8, (0, 1, 2): -0.8, (0, 3, 4): 0.8}
"""Tests of independence can orient a -> c <- b, and not d -> e."""


def simulate(weights, memory=0.0, steps=600):
    """Return a linear system (time, variable). Within a step, causes must come before effects."""
    x = np.random.default_rng(1).uniform(-1, 1, (steps, 5))
    for step in range(2, steps):
        x[step] += memory * x[step - 1]
        for (lag, cause, effect), weight in sorted(weights.items(), reverse=True):
            x[step, effect] += weight * x[step - lag, cause]
    return x


def library(module):
    pytest.importorskip(module.partition(".")[0])
    return importlib.import_module(module)


def read(output, reader=READER):
    """Return the answer, which must be the same from `score`, from `bench` and in a list."""
    (found,) = reader.read_all(output, [0], [0], [])
    _, listed = reader.read_all([None, output], [0, 1], [0, 1], [])
    np.testing.assert_equal(listed, found)
    np.testing.assert_equal(reader.read_one(output, []), found)
    return found


def notes_on(output, reader=READER):
    notes = []
    reader.read_all(output, [0], [0], notes)
    return " ".join(notes)


def edges(matrix):
    """Return the edges off the diagonal, as in "ab cd"."""
    pairs = [NAMES[cause] + NAMES[effect] for cause, effect in np.argwhere(matrix)]
    return " ".join(pair for pair in pairs if len(set(pair)) == 2)


def strongest(lagged, count=3):
    """Return the best (lag, cause, effect) off the diagonal."""
    scores = lagged * (1 - np.eye(5))
    return set(map(tuple, np.argwhere(scores >= np.sort(scores, axis=None)[-count]).tolist()))


def tigramite(x, search="pcmci.PCMCI"):
    module, name = search.split(".")
    frame = library("tigramite.data_processing").DataFrame(x)
    test = library("tigramite.independence_tests.parcorr").ParCorr()
    return getattr(library(f"tigramite.{module}"), name)(frame, test)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("search", "run", "level"),
    [
        ("pcmci.PCMCI", "run_pcmci", "alpha_level"),
        ("pcmci.PCMCI", "run_fullci", "alpha_level"),
        ("pcmci.PCMCI", "run_pcmciplus", "pc_alpha"),
        ("lpcmci.LPCMCI", "run_lpcmci", "pc_alpha"),
    ],
)
def test_tigramites_results_give_each_edge_at_its_lag(search, run, level):
    # With 4 lags the arrays are cubes, and longer than the dataset's lags.
    results = getattr(tigramite(simulate(LAGGED, 0.4), search), run)(tau_max=4, **{level: 1e-4})
    for output in (results, results["graph"], {"lagged": results, "graph": results["graph"]}):
        found = read(output)
        assert strongest(found["lagged"]) == set(LAGGED)
        assert len(found["lagged"]) == 5
        assert edges(found["graph"]) == "ab bc ed"
    assert read(results)["lagged"][1, 0, 1] == -results["val_matrix"][0, 1, 1]
    with pytest.raises(CausalmintError, match="lags come last"):
        read(results["val_matrix"])


def test_a_npz_keeps_every_part_of_an_answer(tmp_path):
    confounded = np.eye(len(NAMES), k=1, dtype=bool)
    answer = {"scores": np.ones(confounded.shape), "confounded": confounded | confounded.T}
    np.savez(tmp_path / "answer.npz", **answer, used=0.5)
    found = read_predictions(tmp_path / "answer.npz", list(NAMES), (), [])
    arrays, used = without_share_used(found)
    np.testing.assert_equal(arrays, answer)
    assert used == 0.5


@pytest.mark.slow
def test_tigramites_links_within_a_step_and_its_files(tmp_path):
    results = tigramite(simulate(COLLIDER)).run_pcmciplus(pc_alpha=1e-4)
    assert results["graph"][3, 4, 0] == "o-o"
    np.savez(tmp_path / "results.npz", **results)
    np.save(tmp_path / "links.npy", results["graph"])
    write_csv = library("tigramite.plotting").write_csv
    for name, names in {"named.csv": NAMES, "counted.csv": None}.items():
        write_csv(results["graph"], tmp_path / name, results["val_matrix"], names)
    for output in (results, *tmp_path.iterdir(), pd.read_csv(tmp_path / "named.csv")):
        found = read(output)
        assert edges(found["graph"]) == "ac bc de ed"
        same_step = found["lagged"][0]
        assert same_step[3, 4] == same_step[4, 3] > 0.3
        assert same_step[1, 2] > 0.3
        assert same_step[2, 1] == 0


@pytest.mark.slow
def test_tigramites_statistics_alone_and_its_summaries():
    search = tigramite(simulate(LAGGED, 0.4))
    found = read(
        search.run_mci(tau_min=1, tau_max=2, parents=search.run_pc_stable(), val_only=True)
    )
    assert "graph" not in found
    assert found["lagged"][1, 0, 1] > found["lagged"][1, 1, 0] + 0.3
    settings = {"tau_max": 2, "alpha_level": 1e-4}
    windows = search.run_sliding_window_of("run_pcmci", settings, 150, 300)
    assert edges(read(windows)["graph"]) == "ab bc ed"


@pytest.mark.parametrize(
    ("link", "mirrored", "forward", "backward"),
    [
        ("-->", "<--", 1, 0),
        ("o->", "<-o", 1, 0),
        ("--o", "o--", 1, 0),
        ("+->", "<-+", 1, 0),
        ("o-o", "o-o", 0.5, 0.5),
        ("x-x", "x-x", 0.5, 0.5),
        ("---", "---", 0.5, 0.5),
        ("<->", "<->", 0, 0),
    ],
)
def test_a_link_is_an_edge_one_way_both_ways_or_not_at_all(link, mirrored, forward, backward):
    links = np.full((5, 5, 2), "", dtype="U3")
    links[0, 1, 0], links[1, 0, 0] = link, mirrored
    links[2, 3, 1] = link
    found = read(links)
    assert found["scores"][[0, 1], [1, 0]].tolist() == [forward, backward]
    assert found["lagged"][1, [2, 3], [3, 2]].tolist() == [forward > 0, 0]
    np.testing.assert_array_equal(found["graph"], found["scores"] > 0)
    measured = read({"graph": links, "val_matrix": np.where(links == "", 0.01, -0.7)})
    np.testing.assert_array_equal(measured["scores"] == 0.7, found["graph"])
    np.testing.assert_equal(READER.read_all(np.stack([links] * 2), [0, 1], [0, 1], [])[1], found)


def test_a_link_that_was_assumed_and_never_tested_ranks_first():
    links = np.full((5, 5, 2), "", dtype="U3")
    links[0, 1, 1] = links[2, 3, 1] = "-->"
    statistics = np.where(links == "", -np.inf, 3.0)
    statistics[0, 1, 1] = np.inf
    scores = read({"graph": links, "val_matrix": statistics})["scores"]
    assert edges(scores) == edges(scores == 3) == "ab cd"


def test_links_in_another_order_or_of_another_sort_are_refused():
    links = np.full((5, 5, 5), "", dtype="U3")
    links[2, 3, 1] = "-->"
    assert "tigramite's axes" in notes_on(np.moveaxis(links, -1, 0))
    links[4, 0, 1] = "-->"
    with pytest.raises(CausalmintError, match="only one of its ends"):
        read(np.moveaxis(links, -1, 0))
    with pytest.raises(CausalmintError, match=r"shape \(2, 5, 5\)"):
        read(links[:2])
    links[0, 1, 1] = "yes"
    with pytest.raises(CausalmintError, match='"yes", which is not a link'):
        read(links)


def causal_learn(name, x, **options):
    if name in ("pc", "fci"):
        search = getattr(library(f"causallearn.search.ConstraintBased.{name.upper()}"), name)
        return search(x, alpha=1e-4, show_progress=False, **options)
    if name == "ges":
        return library("causallearn.search.ScoreBased.GES").ges(x, **options)
    module = library(f"causallearn.search.PermutationBased.{name}")
    return getattr(module, name.lower())(x, verbose=False, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pc", "fci", "ges", "GRaSP", "BOSS"])
@pytest.mark.filterwarnings("ignore:Using 'local_score_BIC_from_cov'")
def test_causal_learns_results_are_read_by_position_or_by_name(name):
    x = simulate(COLLIDER)
    order = [2, 4, 0, 3, 1]
    shuffled = causal_learn(name, x[:, order], node_names=[NAMES[column] for column in order])
    for result in (causal_learn(name, x), shuffled, {"scores": shuffled, "graph": shuffled}):
        found = read(result)
        assert edges(found["graph"]) == "ac bc de ed"
        assert edges(found["scores"] == 1) == "ac bc"
        assert edges(found["scores"] == 0.5) == "de ed"
        assert not notes_on(result)


@pytest.mark.slow
def test_a_pair_that_fci_calls_confounded_has_no_edge_in_its_graph_or_its_file(tmp_path):
    x = simulate({(0, 0, 1): 0.8, (0, 3, 2): 0.8}, steps=2000)
    x[:, 1:3] += np.random.default_rng(2).normal(0, 0.6, (2000, 1))
    graph, _ = causal_learn("fci", x)
    assert "X2 <-> X3" in str(graph)
    (tmp_path / "graph.txt").write_text(str(graph))
    for output in (graph, tmp_path / "graph.txt"):
        assert edges(read(output)["scores"]) == "ab dc"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pc", "fci"])
def test_causal_learns_bare_codes_are_refused(name, tmp_path):
    result = causal_learn(name, simulate(COLLIDER))
    codes = result.G.graph if name == "pc" else result[0].graph
    np.savetxt(tmp_path / "codes.txt", codes)
    labelled = pd.DataFrame(codes, NAMES, NAMES)
    for output in (codes, 1.0 * codes, labelled, {"graph": codes}, tmp_path / "codes.txt"):
        with pytest.raises(CausalmintError, match="causal-learn's matrix"):
            READER.read_one(output, [])
    with pytest.raises(CausalmintError, match="causal-learn's matrix"):
        READER.read_all(np.stack([codes] * 2), [0, 1], [0, 1], [])


@pytest.mark.slow
def test_causal_learns_names_are_not_taken_for_the_datasets():
    x = simulate(COLLIDER)
    from_zero = replace(READER, variables=[f"X{number}" for number in range(5)])
    assert edges(read(causal_learn("pc", x), from_zero)["graph"]) == "ac bc de ed"
    assert "in order" in notes_on(causal_learn("pc", x, node_names=list("vwxyz")))
    with pytest.raises(CausalmintError, match='variable "A"'):
        read(causal_learn("pc", x, node_names=list("ABCDE")))


@pytest.fixture(scope="module")
def nx():
    return pytest.importorskip("networkx")


@pytest.mark.parametrize("names", [NAMES, range(5)])
def test_a_networkx_graph_and_its_tables_and_files_agree(nx, names, tmp_path):
    graph = nx.MultiDiGraph()
    weights = LAGGED | {(3, 0, 1): 0.1}
    for (lag, cause, effect), weight in reversed(weights.items()):
        graph.add_edge(names[cause], names[effect], weight=np.float64(weight), lag=lag)
    nx.write_edgelist(graph, tmp_path / "graph.edgelist")
    nx.write_edgelist(graph, tmp_path / "commas.csv", delimiter=",")
    nx.to_pandas_edgelist(graph).to_csv(tmp_path / "table.csv")
    expected = np.zeros((4, 5, 5))
    for place, weight in weights.items():
        expected[place] = abs(weight)
    for output in (graph, nx.to_pandas_edgelist(graph), *tmp_path.iterdir()):
        found = read(output)
        np.testing.assert_array_equal(found["lagged"], expected)
        assert edges(found["graph"]) == "ab bc ed"


def test_networkx_graphs_without_weights_directions_or_edges(nx):
    assert edges(read(nx.DiGraph([("d", "b")]))["scores"] == 1) == "db"
    undirected = read(nx.Graph([("d", "b")]))
    assert edges(undirected["scores"] == 0.5) == edges(undirected["graph"]) == "bd db"
    parallel = nx.MultiGraph([("d", "b", {"weight": -2}), ("b", "d", {"weight": 1})])
    assert edges(read(parallel)["scores"] == 2) == "bd db"
    scored = read(nx.DiGraph([("d", "b", {"score": -2, "weight": 5})]))
    assert scored["scores"].max() == scored["scores"][3, 1] == -2
    assert edges(scored["graph"]) == "db"
    empty = read(nx.DiGraph())
    assert set(empty) == {"scores", "graph", "lagged"}
    assert not any(part.any() for part in empty.values())
    assert '"delay"' in notes_on(nx.DiGraph([("a", "b", {"delay": 2})]))


@pytest.mark.parametrize("names", [NAMES, range(5)])
def test_nodes_may_carry_their_lags_as_in_causalnex(nx, names):
    class StructureModel(nx.DiGraph):
        pass

    graph = StructureModel()
    graph.add_nodes_from(f"{name}_lag{lag}" for name in names for lag in range(3))
    for (lag, cause, effect), weight in LAGGED.items():
        graph.add_edge(f"{names[cause]}_lag{lag}", f"{names[effect]}_lag0", weight=weight)
    for output in (graph, nx.to_pandas_edgelist(graph)):
        assert strongest(read(output)["lagged"]) == set(LAGGED)


def test_variables_that_are_named_like_lags_stay_variables(nx):
    reader = replace(READER, variables=["a", "a_lag1", "c", "d", "e"])
    assert edges(read(nx.DiGraph([("a_lag1", "c")]), reader)["graph"]) == "bc"
    with pytest.raises(CausalmintError, match="a name, or a name and a lag"):
        read(nx.DiGraph([("a_lag1", "c_lag0")]), reader)


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ([("a", "z")], 'variable "z"'),
        ([(1, 5)], 'variable "1"'),
        ([("a", "b", {"weight": 1}), ("b", "c")], '"b" -> "c" has no weight'),
        ([("a", "b", {"weight": np.nan})], 'no finite number for "a" -> "b"'),
        ([("a", "b", {"lag": -1})], 'the lag "-1"'),
        ([("a_lag0", "b_lag1")], "in the past"),
    ],
)
def test_a_networkx_graph_with_a_mistake_is_refused(nx, listing, message):
    with pytest.raises(CausalmintError, match=message):
        read(nx.DiGraph(listing))


def test_numbered_nodes_are_not_misread_in_silence(nx):
    graph = nx.DiGraph([(1, 2)])
    assert "0 is" in notes_on(graph)
    numbered = replace(READER, variables=list("12345"))
    assert "not positions" in notes_on(graph, numbered)
    assert edges(numbered.read_one(graph, [])["graph"]) == "bc"
    with pytest.raises(CausalmintError, match="only the observed"):
        read(graph, replace(READER, observed=[1, 2, 3, 4]))


def test_a_graph_may_be_of_the_datasets_nodes(nx):
    reader = replace(READER, nodes=list("ppqqr"), by_node=True)
    counted = nx.empty_graph(3, nx.DiGraph)
    counted.add_edge(2, 0)
    for graph in (nx.DiGraph([("r", "p")]), counted, nx.DiGraph([(4, 0), (4, 1)])):
        assert edges(read(graph, reader)["graph"]) == "ea eb"
    with pytest.raises(CausalmintError, match="variables or the dataset's nodes"):
        read(nx.DiGraph([(2, 0)]), reader)
    with pytest.raises(CausalmintError, match="--by node"):
        read(nx.DiGraph([("r", "p")]), replace(reader, by_node=False))


def test_score_takes_a_graph_for_each_task(nx):
    data = causalmint.load(Path(__file__).parents[1] / "releases/1/dynamics", "flows")
    graphs = [nx.DiGraph(graph.to_pandas()) for graph in data["graph"]]
    scores = causalmint.score(data, graphs)
    assert (scores["auroc"].value, scores["shd"].value) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize("package", ["lingam", "causallearn.search.FCMBased.lingam"])
def test_lingams_models_have_effects_in_rows_and_signed_weights(package):
    lingam = library(package)
    model = lingam.DirectLiNGAM().fit(simulate(COLLIDER))
    found = read(model)
    assert edges(found["scores"] > 0.5) == edges(found["graph"]) == "ac bc de"
    assert found["scores"][1, 2] == -model.adjacency_matrix_[2, 1]
    assert "lagged" not in found
    model = lingam.VARLiNGAM(lags=2, criterion=None).fit(simulate(LAGGED, 0.4))
    assert strongest(read(model)["lagged"]) == set(LAGGED)


@pytest.mark.slow
def test_a_pair_that_rcd_calls_confounded_has_no_edge():
    x = np.random.default_rng(1).uniform(-1, 1, (400, 6))
    x[:, 1] += 0.9 * x[:, 0]
    x[:, 2:4] += 1.5 * x[:, 5:]  # The sixth variable is hidden.
    model = library("lingam").RCD().fit(x[:, :5])
    assert edges(np.isnan(model.adjacency_matrix_)) == "cd dc"
    assert edges(read(model)["scores"]) == "ab"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_lingams_other_layouts():
    lingam = library("lingam")
    reader = GraphReader(NAMES[:2], [0, 1], lags=2)
    x = simulate(LAGGED, steps=200)[:, :2]
    lagged = read(lingam.VARMALiNGAM(order=(1, 1), criterion=None).fit(x), reader)["lagged"]
    assert np.unravel_index((lagged * (1 - np.eye(2))).argmax(), lagged.shape) == (1, 0, 1)
    np.random.seed(0)  # LiM starts from NumPy's global generator.
    model = lingam.LiM()
    model.fit(simulate({(0, 0, 1): 2.0})[:, :2], np.ones((1, 2)), only_global=True)
    assert edges(read(model, reader)["graph"]) == "ab"


@pytest.mark.slow
def test_lingams_objects_that_are_not_one_graph_are_refused():
    lingam = library("lingam")
    x = simulate(COLLIDER, steps=100)
    refused = {
        "after its fit": [lingam.DirectLiNGAM(), lingam.VARLiNGAM()],
        "many graphs": [
            lingam.MultiGroupDirectLiNGAM().fit([x, x]),
            lingam.DirectLiNGAM().bootstrap(x, 2),
        ],
        "latent factors": [lingam.LiNA()],
    }
    for message, models in refused.items():
        for model in models:
            with pytest.raises(CausalmintError, match=message):
                read(model)
