"""Each publisher's layout is read from small made-up files."""

import sys

import numpy as np
import pytest
import rdata
from numpy.testing import assert_array_equal

from causalmint.errors import CausalmintError
from causalmint.generators.observed.system_params import ObservedParams
from causalmint.generators.observed.system_source import ingest
from causalmint.generators.observed.systems import claims
from causalmint.io.documents import parse
from causalmint.io.stores import Model
from causalmint.tasks.graph.ragged import tables_of
from measured import as_loaded, pairs_of

NAN = np.nan
GAUGES = "time,1,2,3,spare\n1/2/2022 0:00,1,2,3,0\n1/2/2022 0:15,4,,6,0\n1/2/2022 0:30,7,8,9,0\n"


def public(path, **keys):
    return {"path": path, "url": f"https://example.invalid/{path}", "sha256": "0" * 64, **keys}


def params_of(*recordings):
    source = {"system": "made_up", "recordings": list(recordings)}
    entry = {"kind": "observed", "source": source, "model": {}, "sample": {}}
    return parse(ObservedParams, entry, "params.yaml")


@pytest.fixture
def read(tmp_path):
    def read(files, *recordings):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return ingest(params_of(*recordings).source, lambda file: tmp_path / file.path)

    return read


def gauges(**changes):
    recording = {
        "name": "river",
        "reader": "columns",
        "file": public("gauges.csv"),
        "time_format": "%m/%d/%Y %H:%M",
        "columns": {"low": "3", "mid": "2", "top": "1"},
        "edges": [["top", "mid"], ["mid", "low"]],
        "open_pairs": [["top", "mid"]],
        "parts": {"lower": ["low", "mid"]},
    }
    return recording | changes


def test_columns_are_renamed_and_a_part_keeps_its_own_edges(read):
    real = read({"gauges.csv": GAUGES}, gauges())
    whole, part = tables_of(real)
    assert_array_equal(whole.episodes, [[[3, 2, 1], [6, NAN, 4], [9, 8, 7]]])
    assert (whole.step_seconds, real["start"].item()) == (900, "2022-01-02T00:00:00")
    assert pairs_of(whole, whole.graph) == {("top", "mid"), ("mid", "low")}
    assert pairs_of(whole, ~whole.known) == {("mid", "top")}  # The listed direction is an edge.
    assert (part.name, part.variables, part.is_subgraph) == ("lower", ["low", "mid"], False)
    assert pairs_of(part, part.graph) == {("mid", "low")}


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (GAUGES.replace("0:30", "0:45"), {}, "do not rise in even steps"),
        (GAUGES.replace(",8,", ",high,"), {}, "no finite numbers"),
        (GAUGES.replace(",8,", ",inf,"), {}, "no finite numbers"),
        (GAUGES.replace(",8,", ",,").replace("0,1,2,", "0,1,,"), {}, 'no value of "mid"'),
        (GAUGES.replace("time,1", "time,one"), {}, "not laid out as its reader expects"),
        (GAUGES, {"edges": [["top", "mud"]]}, 'no variable "mud". The nearest is "mid"'),
        (GAUGES, {"parts": {"ends": ["low", "top"]}}, "graph of ends has no edge"),
        (GAUGES, {"parts": {"upper": ["mid", "top"]}}, "every pair is an edge or is open"),
        (GAUGES, {"parts": {"river": ["low", "mid"]}}, 'two sets are named "river"'),
        (GAUGES, {"file": {"path": "gauges.csv"}}, "gauges.csv needs a url"),
        (GAUGES, {"reader": "pickle"}, "recordings.0.reader: should be one of"),
    ],
)
def test_a_wrong_file_or_recording_is_refused(read, text, changes, message):
    with pytest.raises(CausalmintError, match=message.replace("recordings.0", "recordings.+")):
        read({"gauges.csv": text}, gauges(**changes))


def test_an_audit_holds_the_named_sets_to_the_recipe(read):
    store = as_loaded(read({"gauges.csv": GAUGES}, gauges()))

    def faults(**changes):
        return claims(params_of(gauges(**changes)), Model({}, {}), store, True).verdict.faults

    assert faults() == []
    assert '"graph" of river' in faults(edges=[["top", "mid"], ["low", "mid"]])[0]
    assert '"known" of river' in faults(open_pairs=[])[0]
    assert '"in_task" of lower' in faults(parts={"lower": ["low", "top"]})[0]


def test_files_with_different_spans_are_averaged_by_day(read):
    files = {
        "rain.csv": "Date,Prec\n1999-12-31,9\n2000-01-01,1\n2000-01-02,2\n2000-01-03,3\n",
        "head.csv": "Date,Head\n2000-01-01 06:00:00,4\n2000-01-01 18:00:00,6\n2000-01-03,7\n",
    }
    recording = {
        "name": "well",
        "reader": "daily_means",
        "files": [public("rain.csv"), public("head.csv", label="level")],
        "first_day": "2000-01-01",
        "last_day": "2000-01-03",
        "edges": [["rain", "level"]],
    }
    (table,) = tables_of(read(files, recording))
    assert table.variables == ["rain", "level"]
    assert_array_equal(table.episodes, [[[1, 5], [2, NAN], [3, 7]]])


def test_runs_with_or_without_a_header_are_thinned_to_one_step(read):
    fast = "".join(f"{step * 1.01},{step},{step + 0.123456},23\n" for step in range(7))
    files = {"fast.txt": f"Time, Q, T, Set\n{fast}", "slow.txt": "0,1,2\n2.99,3,4\n6.05,5,6\n"}
    recording = {
        "name": "board",
        "reader": "runs",
        "files": [public("fast.txt"), public("slow.txt")],
        "variables": ["Q", "T"],
        "step": 3,
        "decimals": 2,
        "edges": [["Q", "T"]],
    }
    (table,) = tables_of(read(files, recording))
    expected = [[[0, 0.12], [3, 3.12], [6, 6.12]], [[1, 2], [3, 4], [5, 6]]]
    assert_array_equal(table.episodes, expected)
    with pytest.raises(CausalmintError, match=r"slow\.txt was not logged every 3 s"):
        read({"slow.txt": "0,1,2\n3,3,4\n6,3,4\n12,5,6\n"}, recording)


def test_each_gauge_of_the_r_file_is_dated_from_its_own_start(read, tmp_path, monkeypatch):
    danube = {
        "info": {"RivNames": np.array(["Donau", "Inn"])},
        "flow_edges": np.array([[2.0, 1.0]]),
        "data_raw": np.array([[1, 30], [2, 40], [3, NAN], [4, NAN]]),
    }
    rdata.write_rda(tmp_path / "danube.rda", {"danube": danube})
    recording = {
        "name": "basin",
        "reader": "danube",
        "file": public("danube.rda"),
        "starts": {"Donau_1": "1959-12-30", "Inn_2": "1960-01-01"},
        "first_day": "1960-01-01",
        "last_day": "1960-01-02",
    }
    (table,) = tables_of(read({}, recording))
    assert_array_equal(table.episodes, [[[3, 30], [4, 40]]])
    assert pairs_of(table, table.graph) == {("Inn_2", "Donau_1")}
    with pytest.raises(CausalmintError, match='no day for "Inn_2"'):
        read({}, recording | {"starts": {"Donau_1": "1959-12-30"}})
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(CausalmintError, match=r"pip install .\.\[rdata\]"):
        read({}, recording)


def test_requests_flow_with_the_calls_and_latency_against_them(read):
    files = {
        "metrics.csv": "microservice,site,db::x,rare,site,site,db::x,rare\n"
        "metric,latency,latency,latency,latency,requests,requests,requests\n"
        "statistic,Average,Average,Average,p90,Sum,Sum,Sum\n"
        "unix_timestamp,,,,,,,\n"
        "0.0,1,2,,99,10,20,0\n300.0,3,4,5,99,30,40,1\n",
        "graph.csv": ",db::x,rare,site\ndb::x,0,0,0\nrare,0,0,0\nsite,1,1,0\n",
    }
    shared = {"reader": "petshop", "file": public("metrics.csv"), "calls": public("graph.csv")}
    recordings = [
        shared | {"name": metric, "metric": metric, "most_gaps": 0.1}
        for metric in ("latency", "requests")
    ]
    latency, requests = tables_of(read(files, *recordings))
    assert_array_equal(latency.episodes, [[[1, 2], [3, 4]]])
    assert_array_equal(requests.episodes, [[[10, 20], [30, 40]]])
    assert pairs_of(latency, latency.graph) == {("db_x", "site")}
    assert pairs_of(requests, requests.graph) == {("site", "db_x")}


def test_logged_changes_are_held_and_recordings_keep_their_own_variables_and_steps(read):
    header = "time_s,node,value,type\n0.0,open,False,Binary\n0.0,speed,1.5,Continuous\n"
    files = {
        "logs/run_1.csv": f"{header}0.4,open,True,Binary\n1.0,speed,7,Continuous\n"
        "1.0,speed,2.5,Continuous\n2.2,mode,AUTO,Categorical\n",
        "logs/run_2.csv": f"{header}0.7,open,True,Binary\n",
        "edges.csv": "source_label,target_label\nopen,speed\nmode,open\n",
        "gauges.csv": GAUGES,
    }
    recording = {
        "name": "machine",
        "reader": "change_logs",
        "folder": public("logs"),
        "edge_list": public("edges.csv"),
        "variables": ["open", "speed"],
        "step": 1,
        "fewest_changes": 2,
    }
    real = read(files, recording, gauges())
    machine, river, _ = tables_of(real)
    assert_array_equal(machine.episodes, [[[0, 1.5], [1, 2.5], [1, 2.5]]])
    assert pairs_of(machine, machine.graph) == {("open", "speed")}
    assert (machine.step_seconds, river.step_seconds, real.attrs["step_seconds"]) == (1, 900, None)
    assert river.variables == ["low", "mid", "top"]
    with pytest.raises(CausalmintError, match="no log has 9 changes"):
        read({}, recording | {"fewest_changes": 9})
