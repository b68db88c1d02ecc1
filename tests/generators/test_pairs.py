"""Cause-effect pairs are read from a folder, released and scored."""

import functools
import json
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import mlcroissant
import numpy as np
import pandas as pd
import pytest

import causalmint
from causalmint.errors import CausalmintError
from causalmint.io.hashing import files_under, hash_file, hash_path
from causalmint.tasks.scoring import evaluator_for
from pair_files import DIRECTION, NUMBERS, WEIGHT, write_pairs
from workspaces import STAGES, Workspace, command, seal


def with_pairs(workspace, released):
    write_pairs(workspace.root / "pairs")
    entry = {"kind": "pairs", "source": {"folder": {"path": "pairs"}}, "model": {}, "sample": {}}
    workspace.set("datasets.couples", entry)
    workspace.set("release.datasets", released)
    shutil.copy(workspace.root / "datacards/toy.yaml", workspace.root / "datacards/couples.yaml")
    return workspace


def build(workspace):
    for stage in STAGES:
        workspace.run(stage, "couples")
    workspace.run("package")
    return workspace


@pytest.fixture(scope="module")
def mixed(built, tmp_path_factory):
    root = shutil.copytree(built.root, tmp_path_factory.mktemp("mixed") / "copy")
    return build(with_pairs(Workspace(root), ["couples", "toy"]))


@pytest.fixture
def data(mixed):
    return causalmint.load(mixed.candidate, "couples", "test")


def test_the_store_and_the_rows_hold_the_source(mixed, data, tmp_path):
    assert data["task"].values.tolist() == NUMBERS
    np.testing.assert_array_equal([data["direction"], data["weight"]], [DIRECTION, WEIGHT])
    second = np.loadtxt(mixed.root / "pairs/pair0002.txt")
    np.testing.assert_array_equal(data["x"][101:203], second)
    rows = datasets.load_dataset(str(mixed.candidate), "couples", cache_dir=tmp_path)
    assert list(rows) == ["test"]
    assert rows["test"][1] == {"task": 2, "x": second.tolist(), "weight": 0.5, "direction": -1}
    assert not causalmint.load(mixed.candidate, "couples", "train")["x"].size
    records = mlcroissant.Dataset(mixed.candidate / "croissant.json").records("couples-test-00000")
    assert [record["couples-test-00000/direction"] for record in records] == DIRECTION.tolist()


def test_every_page_and_the_audit_say_that_there_is_no_certificate(mixed, tmp_path):
    for page in ("README.md", "couples/DATASHEET.md", "couples/report.html"):
        text = " ".join((mixed.candidate / page).read_text().split())
        assert "judgement" in text
        assert "no certificate" in text
    result = command("audit", seal(shutil.copytree(mixed.candidate, tmp_path / "r")), "--replay")
    assert result.exit_code == 0, result.output
    assert "no certificate or replay: couples." in result.output


def test_diff_sees_a_turned_direction_and_a_shorter_pair(mixed, tmp_path):
    copy = Workspace(shutil.copytree(mixed.root, tmp_path / "copy"))
    meta = copy.root / "pairs/pairmeta.txt"
    pair = copy.root / "pairs/pair0001.txt"
    meta.write_text(meta.read_text().replace("0003 1 1 2 2", "0003 2 2 1 1"))
    np.savetxt(pair, np.loadtxt(pair)[1:])
    output = command("diff", mixed.candidate, build(copy).candidate).output
    assert "direction: 1 of 9 values differ" in output
    assert "length: 1 of 9 values differ" in output


def test_an_abstention_is_wrong_and_confidence_orders_the_curve(data, tmp_path):
    scores = DIRECTION * np.array([9, 8, 7, 6, 5, 4, 3, 0, -1.0])
    table = pd.DataFrame({"score": scores, "task": [f"{number:04}" for number in NUMBERS]})
    named, bare, series = (tmp_path / f"{form}.csv" for form in ("named", "bare", "series"))
    table[::-1].to_csv(named, index=False)
    np.savetxt(bare, scores)
    pd.Series(scores, NUMBERS)[::-1].to_csv(series)
    for predictions in (scores, named, bare, series, dict(zip(NUMBERS, scores, strict=True))):
        found = causalmint.score(data, predictions)
        assert found["weighted_accuracy"].value == 5 / 8
        assert found["accuracy"].value == round(7 / 9, 4)
    assert "1 abstained of 9" in str(found)
    assert found.controls["constant"]["weighted_accuracy"].value == 5.5 / 8
    evaluator = evaluator_for(data)
    curve = evaluator.measure([evaluator.read_all(scores, [])]).by_share_decided
    assert (curve["0.5"], curve["0.8"], curve["1"]) == (1, round(5 / 6.4, 4), 5 / 8)
    with pytest.warns(UserWarning, match="Negated"):
        causalmint.score(data, -scores)
    with pytest.raises(CausalmintError, match="each of the 9 pairs"):
        causalmint.score(data, scores[1:])


def test_mcnemars_test_counts_only_where_two_differ(data):
    evaluator = evaluator_for(data)
    one = evaluator.measure([evaluator.read_all(DIRECTION * [1, 1, 1, 1, 1, 1, -1, 1, -1], [])])
    other = evaluator.measure([evaluator.read_all(-DIRECTION * [1, 1, 1, 1, 1, 1, -1, -1, 1], [])])
    assert evaluator.p_value(one, other) == pytest.approx(2 * (1 + 7) / 2**7)
    assert evaluator.p_value(one, one) == 1


@pytest.mark.slow
def test_bench_runs_the_five_methods(mixed, tmp_path):
    rows = json.loads(
        command("bench", mixed.candidate, "couples", "--json", folder=tmp_path).stdout
    )
    found = {row["method"]: row["value"] for row in rows if row["metric"] == "weighted_accuracy"}
    assert {"compression", "reci", "igci", "slope", "anm", "constant"} < set(found)
    assert found["reci"] == found["igci"] == 1
    assert (tmp_path / "leaderboard/leaderboard.html").read_text().count("<img") == 2


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("pair0002.txt", "1 2\n3 nan\n", "pair0002.txt, row 2: a value is not finite"),
        ("pair0002.txt", "1,5 2\n", "pair0002.txt cannot be read"),
        ("pair0002.txt", "1 2\n1 3\n", "a column is constant"),
        ("pairmeta.txt", "0011 1 1 2 2 1\n", "has no pair0011.txt"),
        ("pairmeta.txt", "1 1 1 2 2 1\n2 0 0 1 1 1\n", "pairmeta.txt, row 2"),
        ("pairmeta.txt", "1 1 1 2 2 1\n1 2 2 1 1 1\n", "pairmeta.txt, row 1"),
    ],
)
def test_a_damaged_collection_is_refused_with_the_place(fresh, file, text, message):
    (with_pairs(fresh, ["couples"]).root / "pairs" / file).write_text(text)
    assert message in fresh.error("ingest", "couples")


def test_a_listed_folder_is_downloaded_and_each_file_checked(fresh, tmp_path, monkeypatch):
    folder = with_pairs(fresh, ["couples"]).root / "pairs"
    listing = "".join(f"{hash_file(path)}  {name}\n" for name, path in files_under(folder).items())
    (fresh.root / "pairs.sha256").write_text(listing)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=fresh.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = {"path": "far", "url": f"http://127.0.0.1:{server.server_port}/pairs"}
        source |= {"sha256": hash_path(folder), "listing": {"path": "pairs.sha256"}}
        fresh.set("datasets.couples.source.folder", source)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "one"))
        assert "observation: 951" in fresh.run("ingest", "couples")
        (folder / "pair0007.txt").write_text("1 2\n")
        assert "downloading" not in fresh.run("ingest", "couples")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "two"))
        assert "pair0007.txt has the wrong hash" in fresh.error("ingest", "couples")
        server.shutdown()


def test_labels_are_followed_and_sorted_pairs_are_refused(mixed):
    data = causalmint.load(mixed.candidate, "couples").assign_coords(task=range(1, 10))
    assert causalmint.score(data, pd.Series(DIRECTION, range(1, 10))[::-1])["accuracy"].value == 1
    with pytest.raises(CausalmintError, match="no longer match"):
        causalmint.score(data.sortby("weight"), DIRECTION)


def test_a_graph_is_refused_and_probabilities_are_warned_of(mixed):
    data = causalmint.load(mixed.candidate, "couples")
    with pytest.raises(CausalmintError, match="Pairs have no graph"):
        causalmint.score(data, {"scores": DIRECTION, "graph": DIRECTION})
    with pytest.warns(UserWarning, match="No prediction is negative"):
        causalmint.score(data, 0.5 + 0.4 * DIRECTION)
