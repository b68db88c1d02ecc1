"""`advise`, as a command and from Python."""

import base64
import json
import re
import shlex
import socket
import sys
from itertools import permutations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import causalmint
import noise
from causalmint import CausalmintError
from causalmint.advising import page, study
from causalmint.advising.reading import read_series
from manual import blocks
from workspaces import command, program

TRUE_EDGES = {("a", "b"), ("b", "c")}


def kept(advice, method=None):
    edges = advice.edges(method).query("kept")
    return set(zip(edges["cause"], edges["effect"], strict=True))


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "as_svg", lambda figure: b"<svg/>")


def test_the_command_prints_json_and_writes_one_page_without_a_connection(
    quick, undrawn, chain, tmp_path, monkeypatch
):
    monkeypatch.delattr(socket, "socket")
    chain.to_csv(tmp_path / "plant.csv", index=False)
    result = command("advise", "plant.csv", "--json", "--out", "new/pages", folder=tmp_path)
    advice = json.loads(result.stdout)
    assert list(advice) == ["recommended", "methods"]
    assert {entry["method"] for entry in advice["methods"]} == set(quick)
    for entry in advice["methods"]:
        assert list(entry) == ["method", "auroc", "low", "high", "edges"]
        assert 0 <= entry["low"] <= entry["auroc"] <= entry["high"] <= 1
        assert [(e["cause"], e["effect"]) for e in entry["edges"]] == list(permutations("abcd", 2))
        assert list(entry["edges"][0]) == ["cause", "effect", "score", "kept"]
    assert "running the methods on twins: 4/4" in result.stderr
    files = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {"plant.csv", "advice.html"}
    assert causalmint.advise(chain).to_frame()["auroc"].tolist() == [
        entry["auroc"] for entry in advice["methods"]
    ]


def test_it_finds_a_chain_and_a_seed_repeats(quick, chain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    advice = causalmint.advise(chain, seed=1)
    assert TRUE_EDGES <= kept(advice) <= TRUE_EDGES | {("a", "c")}
    assert advice.edges().set_index(["cause", "effect"])["stability"]["a", "b"] == 1
    assert causalmint.advise(chain, seed=1).as_json() == advice.as_json()
    assert causalmint.advise(chain, seed=2).as_json() != advice.as_json()
    assert repr(advice).startswith(f"Recommended: {advice.recommended}")
    assert not list(tmp_path.iterdir())
    with pytest.raises(CausalmintError, match="Choose from"):
        advice.edges("pcmci")


def test_no_method_keeps_an_edge_in_noise_though_thresholds_alone_would(quick, monkeypatch):
    x = noise.walk(np.random.default_rng(0), (1, 300, 5))
    advice = causalmint.advise(x)
    assert not advice.to_frame()["kept"].any()
    assert "No edge is kept" in advice._repr_html_()
    monkeypatch.setattr(study, "dependent_pairs", lambda x: np.ones((5, 5), dtype=bool))
    assert causalmint.advise(x).to_frame()["kept"].any()


@pytest.mark.slow
def test_the_page_keeps_names_as_text_and_holds_no_rows_or_addresses(quick, chain, tmp_path):
    names = ["<script>alert(1)</script>", "flow [m³/s] $x_1$", "水位\x1b", "d"]
    table = (chain + 7000).round(3).set_axis(names, axis=1)
    table.loc[100:220, "d"] = 7000.321  # A frozen sensor's warning quotes its reading.
    advice = causalmint.advise(table, out=tmp_path)
    html = advice.page.read_text()
    assert "7000.3" in " ".join(advice.study.series.notes)
    assert "is frozen" in html
    for shown in (html, advice._repr_html_()):
        assert "<script" not in shown
        assert "&lt;script&gt;alert(1)&lt;/script&gt;</td>" in shown
        assert "flow [m³/s] $x_1$</td>" in shown
    svgs = [base64.b64decode(each) for each in re.findall(r'base64,([^"]+)', html)]
    drawn = " ".join(text for svg in svgs for text in ElementTree.fromstring(svg).itertext())
    assert "$x_1$" in drawn
    words = re.sub(r'src="data:[^"]+"', "", html)
    assert not re.search(r"src=|href=|url\(|@import|https?:", words)
    assert not re.search(r"(699|700)\d\.\d", words + drawn)
    for system in advice.study.record.systems:
        assert f"<td>{system}</td>" in html


def test_no_file_is_replaced(tmp_path):
    (tmp_path / "advice.html").write_text("mine")
    (tmp_path / "advice-2.html").symlink_to(tmp_path / "elsewhere")
    assert page.write_page("new", tmp_path) == tmp_path / "advice-3.html"
    assert (tmp_path / "advice.html").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.slow
def test_awkward_columns_keep_their_names_and_every_pair(quick, chain):
    table = chain.assign(copy=chain["a"], flat=1.5, total=chain["d"].abs().cumsum(), word="text")
    table.loc[::7, "b"] = np.nan
    advice = causalmint.advise(table, drop="d")
    edges = advice.edges()
    names = ["a", "b", "c", "copy", "total", "flat"]
    assert set(zip(edges["cause"], edges["effect"], strict=True)) == set(permutations(names, 2))
    flat = edges.query("cause == 'flat' or effect == 'flat'")
    assert not flat["kept"].any()
    assert (flat["score"] == edges["score"].min()).all()


@pytest.mark.slow
def test_two_variables_in_ragged_episodes(quick, chain):
    table = chain[["a", "b"]].assign(run=np.repeat([1, 2, 3], [90, 100, 210]))
    advice = causalmint.advise(table, episode="run")
    best = advice.edges().iloc[0]
    assert (best["cause"], best["effect"], best["kept"]) == ("a", "b", True)
    assert "leaves out 40 of 400 steps" in " ".join(advice.notices())


@pytest.mark.slow
def test_a_long_table_is_scored_whole_and_its_twins_are_said_to_be_shorter(
    quick, chain, monkeypatch
):
    monkeypatch.setattr(study, "MOST_STEPS", 200)
    advice = causalmint.advise(chain)
    best = advice.edges("var_granger")["score"].max()
    assert best == pytest.approx(causalmint.methods.var_granger(chain)["scores"].max(), rel=1e-4)
    assert "The twins copy 200 of the 400 steps" in " ".join(advice.notices())
    monkeypatch.setattr(study, "MOST_VALUES", 800)
    assert "The methods read 200 of the 400 steps" in " ".join(causalmint.advise(chain).notices())


def test_advice_says_what_its_record_and_two_variables_cannot_show(quick, chain):
    advice = causalmint.advise(chain[["a", "b"]])
    assert "may be mutual" in " ".join(advice.notices())
    assert "expect less on others" in " ".join(advice.lines())


def test_a_method_that_cannot_run_is_left_out_and_named(quick, chain):
    quick["pcmci"] = lambda x: causalmint.methods.var_granger(x, lags=500)
    advice = causalmint.advise(chain)
    assert "pcmci" not in advice.to_frame()["method"].tolist()
    assert "Left out pcmci: Samples of 400 steps are too short" in " ".join(advice.notices())


@pytest.mark.slow
def test_a_question_comes_back_as_a_command_that_works(quick, undrawn, chain, tmp_path):
    table = chain.assign(subject=chain.index // 100).astype({"d": str})
    table.loc[5, "d"] = "off"
    table.to_csv(tmp_path / "my plant.csv", index=False)
    result = command("advise", "my plant.csv", "--seed", 3, "--out", "pages", folder=tmp_path)
    suggestion = result.stderr.splitlines()[-1].strip()
    assert suggestion.startswith("causalmint advise 'my plant.csv'")
    for option in ("--missing off", "--episode subject", "--out pages", "--seed 3"):
        assert option in suggestion
    assert not (tmp_path / "pages").exists()
    assert "Recommended" in command(*shlex.split(suggestion)[1:], folder=tmp_path).stdout

    with pytest.raises(CausalmintError) as asked:
        causalmint.advise(table)
    call = str(asked.value).splitlines()[-1].strip()
    advice = eval(call, {"causalmint": causalmint, "frame": table})
    assert advice.study.series.x.shape == (4, 100, 4)


def test_a_frames_index_gives_its_times_and_episodes(chain):
    hours = pd.date_range("2024-01-01", periods=400, freq="h")
    series = read_series(chain.set_axis(hours).drop(hours[7]), {}, {})
    assert series.summary.step_seconds == 3600
    assert np.isnan(series.x[0, 7]).all()
    index = pd.MultiIndex.from_product([["p", "q"], hours[:200]], names=["patient", "time"])
    assert read_series(chain.set_axis(index), {"episode": "patient"}, {}).x.shape == (2, 200, 4)


def test_numbers_too_large_for_an_integer_are_read(chain):
    assert read_series(chain * 1e30, {}, {}).x[0] == pytest.approx(chain.to_numpy() * 1e30)


def white(*shape):
    return noise.white(np.random.default_rng(0), shape)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (white(200, 61), {}, "61 variables to advise on, and the limit is 60"),
        (white(30, 3), {}, "30 usable steps, and advice needs at least 50"),
        (white(200, 1), {}, "two variables or more"),
        (white(40, 3, 3), {}, "No method can use this table.\n  ensemble: Samples of 3 steps"),
        (white(200), {}, "its shape is"),
        (pd.DataFrame(), {}, "no values"),
        ({"a": [1, 2]}, {}, "not this dict"),
        ("absent.csv", {}, "no file or folder absent.csv"),
        (white(200, 3), {"episodes": "x0"}, 'Did you mean "episode"'),
        (white(200, 3), {"missing": {"x0": 1}}, "takes a list"),
        (white(200, 3), {"seed": -1}, "whole number from 0"),
        (white(200, 3), {"out": __file__}, "It is a file"),
    ],
)
def test_what_cannot_be_used_is_refused_before_any_twin(
    quick, monkeypatch, table, options, message
):
    monkeypatch.delattr(study, "make_twins")
    with pytest.raises(CausalmintError, match=message):
        causalmint.advise(table, **options)


@pytest.mark.slow
def test_all_methods_run_without_the_extras_and_the_page_says_what_they_would_add(chain, tmp_path):
    chain.to_csv(tmp_path / "plant.csv", index=False)
    code = (
        "import sys; sys.modules.update(tigramite=None, lingam=None)\n"
        "from causalmint.cli import main; main(['advise', 'plant.csv'])"
    )
    output = program(tmp_path, sys.executable, "-c", code)
    for text in (output, (tmp_path / "advice.html").read_text()):
        assert "The extra pcmci would add pcmci and pcmci_plus. On real systems" in text
    assert "Left out" not in output
    assert re.search(r"^a +b .* 100%", output, re.M)
    assert re.search(r"^b +c .* 100%", output, re.M)


@pytest.mark.slow
def test_a_wide_table_is_drawn_as_a_matrix(quick, tmp_path):
    x = white(300, 14)
    x[1:, 1::2] += 2 * x[:-1, ::2]
    html = causalmint.advise(x, out=tmp_path).page.read_text()
    graph, _ = re.findall(r'base64,([^"]+)', html)
    assert base64.b64decode(graph).count(b">x13</text>") == 2


@pytest.mark.slow
def test_the_manuals_examples_run(quick, chain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain.to_csv("plant.csv", index=False)
    for language, code in blocks("docs/advise.md"):
        if language == "python":
            exec(code, {})
        else:
            assert command(*shlex.split(code)[1:]).exit_code == 0
    assert len(list(tmp_path.rglob("advice*.html"))) == 2
