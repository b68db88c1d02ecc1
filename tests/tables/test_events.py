"""A table of events is cut into episodes, and its release holds nothing of any patient."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import processes
from causalmint.errors import CausalmintError
from causalmint.io.documents import read_yaml
from causalmint.pipeline import catalogue
from causalmint.pipeline.ingest import read_source
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.sources import SeriesSource
from causalmint.tables.guessing import guess_source
from causalmint.tables.ingest import ingest, read_rows
from reading import names
from workspaces import command, contents, toy_table

NAN = np.nan
ADMITTED = pd.Timestamp("2187-05-18 09:17")
LABELS = "itemid (omop_source_code),label\n1,Pulse\n2,Breaths\n3,Rare\n"


def recipe(folder, events, most_frequent):
    """Return the catalogue's medical source, pointed at events (subject, hours, code, value)."""
    table = pd.DataFrame(events, columns=["subject_id", "time", "code", "value"])
    table["time"] = ADMITTED + pd.to_timedelta(table["time"], "h")
    table.sample(frac=1, random_state=0).to_parquet(folder / "events.parquet")
    (folder / "labels.csv").write_text(LABELS)
    source = catalogue.entry("medical")["source"]
    source["events"]["labels"]["file"] = {"path": "labels.csv"}
    source["events"]["most_frequent"] = most_frequent
    return source | {"files": [{"path": "events.parquet"}], "valid": {}}


def test_stays_are_episodes_in_bins_from_admission(read):
    events = [
        (7, NAN, "GENDER//F", NAN),
        (7, -1, "LAB//1//bpm", 999),  # before the stay
        (7, 0, "ICU_ADMISSION//MICU", NAN),
        (7, 0, "LAB//1//bpm", 60),
        (7, 1.9, "LAB//1//UNK", 80),
        (7, 2, "LAB//2//min", 12),
        (7, 2, "LAB//1//bpm", NAN),
        (7, 3, "LAB//3//x", 999),  # not among the two most frequent
        *((7, hour, "LAB//50912//mg", 999) for hour in range(5)),  # no chart item
        (7, 5, "LAB//1//bpm", 90),
        (7, 5, "ICU_DISCHARGE//MICU", NAN),
        (7, 6, "LAB//1//bpm", 999),  # between stays
        (7, 101, "ICU_ADMISSION//SICU", NAN),
        (7, 103.5, "LAB//2//min", 20),
        (7, 110, "ICU_DISCHARGE//SICU", NAN),
        (8, 1, "LAB//1//bpm", 999),  # never in intensive care
    ]
    source = recipe(read.folder, events, most_frequent=2)
    real = ingest(SeriesSource.model_validate(source), read.locate)
    assert names(real) == ["Breaths", "Pulse"]
    expected = [[[NAN, 70], [12, NAN], [NAN, 90]], [[20, NAN], [NAN, NAN], [NAN, NAN]]]
    np.testing.assert_array_equal(real["x"], expected)
    assert real["subject"].values.tolist() == [0, 0]
    for change, message in [
        ({"step": None}, "events needs time"),
        ({"events": source["events"] | {"item": "("}}, "not a regular expression"),
    ]:
        with pytest.raises(ValueError, match=message):
            SeriesSource.model_validate(source | change)
    late = source | {"events": source["events"] | {"start": "ICU_DISCHARGE//SICU"}}
    with pytest.raises(CausalmintError, match="No item has a value between"):
        ingest(SeriesSource.model_validate(late), read.locate)
    source["events"]["start"] = "ADMITTED"
    with pytest.raises(CausalmintError, match=r"fits source\.events\.start"):
        ingest(SeriesSource.model_validate(source), read.locate)


def recorded(read, rows):
    """Return the source that `add` records for these rows of subject, time, code and value."""
    source = {
        "files": [read.write("events.csv", "\n".join(["id;time;code;value", *rows]))],
        "events": {"start": "in", "end": "out", "item": "[ab]"},
    }
    keys = {"time": "time", "episode": "id", "entity": "code", "step": "1D"}
    source = SeriesSource.model_validate(source | keys)
    table = read_rows(source, read.locate, read.notes.append, keep_text=True)
    _, guessed = guess_source(table, source, read.notes.append)
    return guessed


def test_ingest_follows_the_recorded_decimal_mark_and_time_format(read):
    rows = ["7;01/02/2020;in;", "7;01/02/2020;a;1,5", "7;13/02/2020;b;2,5", "7;14/02/2020;out;"]
    source = recorded(read, rows)
    assert (source.decimal, source.time_format) == (",", "%d/%m/%Y")
    unrecorded = source.model_copy(update={"decimal": None, "time_format": None})
    xr.testing.assert_identical(ingest(source, read.locate), ingest(unrecorded, read.locate))

    # Alone, these would be 1.5 and 2.5, on days that follow one another in January.
    rows = ["7;01/01/2020;in;", "7;01/01/2020;a;1.500", "7;01/02/2020;b;2.500", "7;01/03/2020;out;"]
    read.write("events.csv", "\n".join(["id;time;code;value", *rows]))
    (x,) = ingest(source, read.locate)["x"].values
    assert (len(x), np.nanmax(x, axis=0).tolist()) == (32, [1500, 2500])


def test_add_writes_how_events_are_written_to_their_entry(fresh):
    table = toy_table().melt("time", var_name="code")
    table["time"] = pd.to_datetime(table["time"]).dt.strftime("%d.%m.%Y %H:%M")
    ends = table.iloc[[0, -1]].assign(code=["in", "out"], value=NAN)
    events = pd.concat([ends, table]).assign(id=7)
    events.to_csv(fresh.root / "events.csv", sep=";", decimal=",", index=False)
    source = {"files": [{"path": "events.csv"}], "time": "time", "episode": "id", "entity": "code"}
    source |= {"step": "1h", "events": {"start": "in", "end": "out", "item": "[a-f]"}}
    fresh.set("datasets.toy.source", source)
    result = command("add", "toy", "--replace", folder=fresh.root)
    assert result.exit_code == 0, result.output
    written = read_yaml(fresh.root / "params.yaml")["datasets"]["toy"]["source"]
    assert (written["decimal"], written["time_format"]) == (",", "%d.%m.%Y %H:%M")
    fresh.run("ingest", "toy")


@pytest.mark.parametrize("zeros", ["0", "500"])
def test_times_with_a_point_and_values_with_a_comma_are_both_read(read, zeros):
    rows = ["7;0.{};in;", "7;1.{};a;-0,68", "7;90000.{};b;2,5", "7;90001.{};out;"]
    source = recorded(read, [row.format(zeros) for row in rows])
    assert (source.decimal, source.time_format) == (None, "number")
    (x,) = ingest(source, read.locate)["x"].values
    np.testing.assert_allclose(x, [[-0.68, NAN], [NAN, 2.5]], rtol=1e-6)


def test_replacing_keeps_events_whose_times_and_values_differ_in_decimal_mark(fresh):
    table = toy_table().assign(time=[f"{3600 * hour}.0" for hour in range(900)])
    table = table.melt("time", var_name="code")
    ends = table.iloc[[0, -1]].assign(code=["in", "out"], value=NAN)
    events = pd.concat([ends, table]).assign(id=7)
    events.to_csv(fresh.root / "events.csv", sep=";", decimal=",", index=False)
    source = {"files": [{"path": "events.csv"}], "time": "time", "episode": "id", "entity": "code"}
    source |= {"step": "1h", "events": {"start": "in", "end": "out", "item": "[a-f]"}}
    fresh.set("datasets.toy.source", source)
    before, _ = read_source(Workspace(fresh.root), "toy")
    result = command("add", "toy", "--replace", folder=fresh.root)
    assert result.exit_code == 0, result.output
    after, _ = read_source(Workspace(fresh.root), "toy")
    xr.testing.assert_equal(before, after)


def test_times_of_day_that_pass_midnight_are_not_recorded_as_elapsed(read):
    with pytest.raises(CausalmintError, match="passes midnight"):
        recorded(read, ["7;22:00;in;", "7;23:00;a;1", "7;00:00;b;2", "7;01:00;out;"])


@pytest.mark.slow
def test_a_release_about_patients_holds_no_trace_identifier_or_date(fresh):
    subjects = range(10038081, 10038111)
    events = []
    for subject in subjects:
        events += [(subject, 0, "ICU_ADMISSION//", NAN), (subject, 99, "ICU_DISCHARGE//", NAN)]
        for (step, item), value in np.ndenumerate(processes.simulate(40, subject)[:, :3]):
            events.append((subject, 2 * step, f"LAB//{item + 1}//", value))
    fresh.set("release.datasets", ["toy_direct"])
    fresh.set("datasets.toy_direct.source", recipe(fresh.root, events, most_frequent=3))
    card = catalogue.datacard_path("medical_direct").read_bytes()
    (fresh.root / "datacards/toy_direct.yaml").write_bytes(card)
    fresh.build()

    files = contents(fresh.candidate)
    drawn = re.findall(rb'base64,([^"]+)', files["toy_direct/report.html"])
    svgs = list(map(base64.b64decode, drawn))
    figures = b"".join(svgs)
    assert b">generated<" in figures
    traces = next(svg for svg in svgs if b">step<" in svg)
    assert b">real<" not in traces
    everything = b"".join([figures, *files.values()])
    for secret in (b"2187-05", *(str(subject).encode() for subject in subjects)):
        assert not re.search(rb"(?<![\w.])" + secret + rb"(?!\w)", everything)
    real = xr.open_zarr(fresh.root / "data/toy_direct/source.zarr", consolidated=False)["x"].values
    store = xr.open_zarr(fresh.candidate / "toy_direct/store.zarr", consolidated=False)
    released = set()
    for name in ("x", "warmup"):
        released |= {step.tobytes() for step in store[name].values.reshape(-1, 3)}
    weights = files["toy_direct/model/weights.safetensors"]
    for step in real.reshape(-1, 3):
        assert step.astype(np.float32).tobytes() not in released
        assert step[:2].tobytes() not in everything
        assert step[:2].astype(np.float32).tobytes() not in weights
