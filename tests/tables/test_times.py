"""Times in any format or zone are read, and their rows land on the right steps."""

import numpy as np
import pandas as pd
import pytest

from causalmint.durations import MONTH
from causalmint.errors import CausalmintError
from causalmint.tables.ingest import ingest

NAN = np.nan
# Into a thirteenth day, which tells day from month, and with one step absent.
TIMES = pd.date_range("2021-03-10", periods=20, freq="6h").delete(3)
STEPS = [0, 1, 2, *range(4, 20)]


def table(times, header="t"):
    """Return CSV text with these times, beside each row's number and its negative."""
    return f"{header},a,b\n" + "".join(f"{time},{i},{-i}\n" for i, time in enumerate(times))


def steps_of(real):
    """Return the step of each row of a `table`, whose column "a" holds the row's number."""
    row_numbers = real["x"].sel(variable="a").isel(episode=0).values
    rows = np.isfinite(row_numbers).sum()
    return np.argsort(row_numbers)[:rows].tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.000",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %H:%M",
        "%-m/%-d/%Y %-I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%Y %H:%M",
        "%d %B %Y %H:%M",
        '"%b %d, %Y %H:%M"',
        '"%a, %d %b %Y %H:%M:%S GMT"',
        "%Y年%m月%d日 %H:%M",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
    ],
)
def test_spellings_of_one_time(read, form):
    real = read(table(TIMES.strftime(form)))
    assert steps_of(real) == STEPS
    assert real["origin"].item() * real.attrs["step_seconds"] == TIMES[0].timestamp()


@pytest.mark.parametrize(
    ("header", "form", "options"),
    [
        ("d,h", "%d/%m/%Y,%H.%M.%S", {"time": ["d", "h"], "time_format": "%d/%m/%Y %H.%M.%S"}),
        ("d,h", "%Y-%m-%d,%H:%M", {"time": ["d", "h"]}),
        ("y,m,d,h", "%Y,%-m,%-d,%-H", {"time": list("ymdh"), "time_format": "%Y %m %d %H"}),
        ("t", "%d/%m/%y %H:%M", {"time_format": "%d/%m/%y %H:%M", "time": "t"}),
    ],
)
def test_several_columns_and_a_given_format(read, header, form, options):
    real = read(table(TIMES.strftime(form), header), **options)
    assert (steps_of(real), real.attrs["step_seconds"]) == (STEPS, 6 * 3600)


def test_times_that_are_numbers(read):
    real = read(table([int(t.timestamp()) for t in TIMES]), time="t", time_format="unix")
    assert (steps_of(real), real.attrs["step_seconds"]) == (STEPS, 6 * 3600)
    assert read(table(TIMES.as_unit("ms").asi8), time="t", time_format="unix").identical(real)
    assert steps_of(read(table([44265 + step / 4 for step in STEPS], "Date"))) == STEPS
    real = read(table([round(0.1 * step, 1) for step in STEPS]), time="t")
    assert (steps_of(real), real.attrs["step_seconds"]) == (STEPS, None)
    real = read(table([f"{6 * step:02}:00" for step in STEPS]))
    assert (steps_of(real), real.attrs["step_seconds"]) == (STEPS, 6 * 3600)


@pytest.mark.parametrize(
    ("freq", "form"),
    [("MS", "%Y-%m"), ("ME", "%Y-%m-%d"), ("MS", "%b %Y"), ("MS", "%Y%m"), ("MS", "%b-%y")],
)
def test_months_are_steps_although_their_lengths_differ(read, freq, form):
    real = read(table(pd.date_range("1968-01-01", periods=20, freq=freq).delete(3).strftime(form)))
    assert (steps_of(real), real.attrs["step_seconds"]) == (STEPS, MONTH)


@pytest.mark.parametrize("day", ["2021-03-27 22:00", "2021-10-30 22:00"])
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_change_of_the_clocks(read, day, newest_first):
    local = pd.date_range(day, periods=12, freq="30min", tz="UTC").tz_convert("Europe/Paris")
    order = slice(None, None, -1 if newest_first else 1)
    with_offsets = read(table(local[order]))
    in_a_zone = read(table(local.tz_localize(None)[order]), timezone="Europe/Paris")
    assert steps_of(with_offsets) == list(range(12))[order]
    assert in_a_zone.identical(with_offsets)


def test_a_late_logger_keeps_its_steps_and_irregular_times_are_binned(read, capsys):
    late = TIMES + pd.to_timedelta(np.random.default_rng(0).integers(0, 600, len(TIMES)), "s")
    assert steps_of(read(table(late))) == STEPS
    assert "binned to its nearest step" in capsys.readouterr().err
    real = read(
        table(f"2021-01-01 {t}" for t in ["00:10", "00:50", "01:55", "02:20", "04:59", "05:59"])
    )
    np.testing.assert_array_equal(real["x"][0, :, 0], [0.5, 2, 3, NAN, 4, 5])
    assert "averaged in bins of 1 hour" in read.notes[0]
    real = read(table(TIMES[:5]), step="12h")
    np.testing.assert_array_equal(real["x"][0, :, 0], [0.5, 2, 3.5])


AUTUMN = ["2021-10-31 01:00", "2021-10-31 02:00", "2021-10-31 02:00", "2021-10-31 03:00"]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([f"{day:02}/01/2021" for day in range(1, 9)], {}, "which part is the day.*%d/%m.*%m/%d"),
        ([*TIMES, "now"], {}, 'line 21: "now" .* is not a time'),
        ([*TIMES, ""], {}, "line 21: .* is not a time"),
        ([*TIMES, "2021-02-30 00:00:00"], {}, "line 21: .* is not a time"),
        ([*TIMES, "2021-03-15 00:00+02:00"], {}, "line 21: .* has a UTC offset, unlike"),
        ([*TIMES, "2221-03-15 00:00:00"], {}, 'line 21: "2221.* the limit is'),
        (["0001-01-01 00:00:00", *TIMES], {}, 'line 2: "0001.* the limit is 100 steps for each'),
        (
            [*pd.date_range("2020", periods=200), "1970-01-01"],
            {},
            "line 202: .* 3 times their span",
        ),
        (["23:58", "23:59", "00:00", "00:01"], {}, 'line 4: "00:00" .* passes midnight'),
        ([AUTUMN[3], *AUTUMN[:3]], {"timezone": "Europe/Paris"}, "rows are not in order"),
        (
            ["00:00", "01:00", "1h30"],
            {"time_format": "elapsed"},
            "line 4: .* not a time in the form elapsed",
        ),
        ([1, 2, 10**15], {"time_format": "unix"}, "line 4: .* is not a time"),
        ([1000 * n for n in range(9)], {"step": 1.0}, "the limit is 100 steps for each row"),
        (AUTUMN, {}, "line 4: an earlier row has the same time.*--timezone"),
        (["2021-03-28 02:30"], {"timezone": "Europe/Paris"}, "does not exist in Europe/Paris"),
        (TIMES, {"timezone": "Europe/Pariss"}, "There is no time zone"),
        (TIMES, {"time_format": "%Q"}, "--time-format"),
        (TIMES, {"step": "2"}, '"2" is not a step'),
    ],
)
def test_a_bad_or_ambiguous_time_is_refused_with_its_cause(read, times, options, message):
    with pytest.raises(CausalmintError, match=f"(?s){message}"):
        read(table(times), time="t", **options)


def test_two_columns_of_times_need_a_choice(read):
    with pytest.raises(CausalmintError, match=r"(?s)--time sent.*--time day"):
        read(table(TIMES.strftime("%Y-%m-%d,%Y-%m-%d %H:%M"), "day,sent"))


def test_entities_that_are_read_in_turn_share_a_step(read):
    rows = []
    for minute in range(3):
        rows.append(f"2020-01-01 00:0{minute}:00,p,{minute}")
        rows.append(f"2020-01-01 00:0{minute}:01,q,{minute + 0.5}")
    real = read("\n".join(["t,sensor,value", *rows]), entity="sensor")
    np.testing.assert_array_equal(real["x"][0], [[0, 0.5], [1, 1.5], [2, 2.5]])


def test_ingest_does_not_bin_unless_its_block_says_so(read):
    read(table([*TIMES, "2021-03-14 21:00:00"]))
    with pytest.raises(CausalmintError, match=r"(?s)is off the grid of 6 hours.*--step"):
        ingest(read.source.model_copy(update={"step": None}), read.locate)
