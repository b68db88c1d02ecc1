"""Every command and option that a message suggests runs as printed, and gives the right values."""

import ast
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalmint
from adding import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    PLAIN,
    YEAR,
    Desk,
    Series,
    named,
    nameless,
    printed_command,
)
from causalmint.tables import limits
from causalmint.tables.questions import Question

PACKAGE = Path(causalmint.__file__).parent
ABC = PLAIN[:48]
LATER = PLAIN[48:96].reset_index(drop=True)
BACKWARDS = ABC[::-1]
DAYS = pd.date_range("2021-01-01", periods=48)
DATED = ABC.assign(date=DAYS)[["date", *ABC]]


def noise(rows, columns):
    return np.random.default_rng(0).normal(20, 2, (rows, columns)).round(2)


def daily(episodes):
    return Series(episodes, DAY, "2021-01-01")


def text(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def with_cells(table, rows, column, value):
    changed = table.astype({column: object})
    changed.loc[rows, column] = value
    return changed


def without_row(table, row):
    return table.drop(index=row).reindex(table.index)


def times(start, step, form):
    return pd.date_range(start, periods=48, freq=step).strftime(form)


def write_workbook(path):
    with pd.ExcelWriter(path) as workbook:
        DATED.to_excel(workbook, sheet_name="Bob's data", index=False)
        LATER.to_excel(workbook, sheet_name="-old", index=False)


@dataclass
class Case:
    """These files raise one question."""

    files: dict
    answers: dict[str, Series]
    """By a phrase of each answer, in the order in which they are printed, what it reads."""
    options: list[str] = field(default_factory=list)
    entry: dict | None = None
    """Keys of a source written by hand, if it is `stage ingest` that asks."""

    def prepare(self, desk):
        """Write the files, and return the arguments of `add` to which an answer is added."""
        desk.write(self.files)
        if self.entry is None:
            return [*self.files, *self.options]
        desk.write_entry({"files": [{"path": name} for name in self.files], **self.entry})
        return ["--replace"]


MOST_COLUMNS = 40
WIDE = noise(2, MOST_COLUMNS + 1)
SQUARE = pd.DataFrame(noise(28, 28), columns=[str(year) for year in range(2000, 2028)])
SQUARE_ROWS = [f"v{row}" for row in range(28)]
MATRIX = noise(28, 29)
NORTH, SOUTH = np.split(noise(56, 12), 2)
THOUSANDS = (ABC * 100).round()
CODED = with_cells(ABC, [5, 17, 30, 41], "a", -7777)
IRREGULAR = DAYS + pd.to_timedelta(np.resize([0, 0, 0, 11], 48), unit="h")
STATIONS = pd.concat([DATED.assign(site="x"), LATER.assign(date=DAYS, site="y")])
SIDE_BY_SIDE = ABC.add_suffix("_x").join(LATER.add_suffix("_y")).sort_index(axis=1)
YEARLY = LATER[:12].assign(date=range(2001, 2013))[["date", *ABC]]
MONTHLY = ABC.assign(date=times("2001", "MS", "%Y %b"))[["date", *ABC]]
GROUPED = ABC.assign(run=np.repeat([1, 2], 24))


def by_year(months):
    return pd.DataFrame(months, index=range(2000, 2028)).to_csv(header=False)


CASES = {
    "too many columns": Case(
        {"t.csv": text(pd.DataFrame(WIDE), header=False)},
        {"steps are columns": Series(named(WIDE.T, "row_1", "row_2"))},
    ),
    "two times": Case(
        {"t.csv": DATED.assign(**{"sent, local": times("2022", "h", "%F %T")})},
        {'"date"': daily(ABC), '"sent, local"': Series(ABC, HOUR, "2022-01-01")},
    ),
    "minutes or hours": Case(
        {"t.csv": ABC.assign(time=times("2021", "s", "%M:%S"))},
        {"minutes and seconds": Series(ABC, 1), "hours and minutes": Series(ABC, MINUTE)},
    ),
    "midnight": Case(
        {"t.csv": ABC.assign(time=times("2021-01-01 12:00", "30min", "%T"))},
        {"even steps": Series(ABC), "elapsed": Series(pd.concat([ABC[24:], ABC[:24]]), HOUR / 2)},
    ),
    "midnight in a time that was named": Case(
        {"t.csv": ABC.assign(time=times("2021-01-01 12:00", "30min", "%T"))},
        {"even steps": Series(ABC), "elapsed": Series(pd.concat([ABC[24:], ABC[:24]]), HOUR / 2)},
        ["--time", "time"],
    ),
    "a time that falls is dropped": Case(
        {"t.csv": DATED[::-1]},
        {"is the time": daily(ABC), "newest": Series(ABC)},
        ["--drop", "date"],
    ),
    "an age": Case(
        {"t.csv": ABC.assign(Age=range(0, 4800, 100))},
        {"counts back": Series(BACKWARDS), "counts on": Series(ABC)},
    ),
    "an order that the dates contradict": Case(
        {"t.csv": DATED},
        {"is the time": daily(ABC), "oldest": Series(ABC)},
        ["--order", "newest-first"],
    ),
    "years under any name": Case(
        {"t.csv": ABC.assign(FY=range(1960, 2008))[::-1]},
        {
            "is the time": Series(ABC, YEAR, "1960-01-01"),
            "newest": Series(ABC),
            "oldest": Series(BACKWARDS),
        },
        ["--drop", "FY"],
    ),
    "a row cut short": Case(
        {"t.csv": re.sub("(2021-01-11,[^,]*),.*", r"\1", text(DATED))},
        {"can go": daily(without_row(ABC, 10))},
    ),
    "a bad time": Case(
        {"t.csv": text(DATED).replace("2021-01-11", "2021-01-41")},
        {"can go": daily(without_row(ABC, 10))},
    ),
    "day or month": Case(
        {"t.csv": ABC.assign(time=times("2021-02-01", "min", "%d/%m/%Y %H:%M"))},
        {
            "01 February": Series(ABC, MINUTE, "2021-02-01"),
            "02 January": Series(ABC, MINUTE, "2021-01-02"),
        },
    ),
    "a new column": Case(
        {"t.csv": ABC},
        {"not needed": Series(ABC[["a", "b"]]), "they are": Series(ABC)},
        entry={"columns": ["a", "b"], "other_columns": "refuse"},
    ),
    "one time twice": Case(
        {"t.csv": pd.concat([DATED, DATED[47:].assign(a=ABC["a"][47] + 1)])},
        {"averaged": daily(with_cells(ABC, 47, "a", ABC["a"][47] + 0.5))},
    ),
    "a file for each variable": Case(
        {f"{name}.csv": named(DATED[["date", name]], "date", "level") for name in "ab"},
        {"a variable": daily(named(ABC[["a", "b"]], "file_1", "file_2"))},
    ),
    "not UTF-8": Case(
        {"t.csv": text(named(ABC, "crème", "b", "c")).encode("cp1252")},
        {
            "Western": Series(named(ABC, "crème", "b", "c")),
            "Central": Series(named(ABC, "crčme", "b", "c")),
        },
    ),
    "decimals or thousands": Case(
        {"t.tsv": text(THOUSANDS.map("{:,.0f}".format), sep="\t")},
        {"point": Series(THOUSANDS), "comma": Series(THOUSANDS / 1000)},
    ),
    "a word among numbers": Case(
        {"t.csv": with_cells(DATED, 10, "c", "won't start")},
        {"gaps": daily(with_cells(ABC, 10, "c", np.nan)), "not needed": daily(ABC[["a", "b"]])},
    ),
    "a word like NAME=CODE": Case(
        {"t.csv": with_cells(DATED, 10, "c", "error=5")},
        {"not needed": daily(ABC[["a", "b"]])},
    ),
    "a number in brackets": Case(
        {"t.csv": with_cells(DATED, 10, "c", "(1.5)")}, {"not needed": daily(ABC[["a", "b"]])}
    ),
    "flags": Case(
        {"t.csv": with_cells(DATED, [0, 47], "c", [f"{ABC['c'][0]}*", f"{ABC['c'][47]} p"])},
        {"a flag": daily(ABC), "not needed": daily(ABC[["a", "b"]])},
    ),
    "a variable of words in long form": Case(
        {"t.csv": DATED.assign(c="fine").melt("date")},
        {"such variables": daily(ABC[["a", "b"]]), "gaps": daily(ABC[["a", "b"]])},
    ),
    "years above the months": Case(
        {"t.csv": pd.concat([YEARLY, MONTHLY])},
        {"starts below": Series(ABC, MONTH, "2001-01-01")},
    ),
    "a second table": Case(
        {"t.csv": f"{text(MONTHLY)}\nYearly means\n{text(YEARLY[:4])}"},
        {"not needed": Series(ABC, MONTH, "2001-01-01")},
    ),
    "files with other columns": Case(
        {"one.csv": DATED[["date", "a"]], "two.csv": DATED[["date", "b", "c"]]},
        {"joined": daily(ABC)},
    ),
    "the hour of the day alone": Case(
        {"t.csv": PLAIN[:96].assign(hour=np.arange(96) % 32)},
        {
            "even steps": Series(PLAIN[:96]),
            "are right": Series(PLAIN[:96].groupby(np.arange(96) % 32).mean(), HOUR),
        },
    ),
    "weeks as codes": Case(
        {"t.csv": PLAIN[:60].assign(date=np.r_[200645:200653, 200701:200753])},
        {
            "codes": Series(PLAIN[:60]),
            "are right": Series(PLAIN[:60].set_axis(np.r_[:8, 56:108]).reindex(range(108))),
        },
    ),
    "a week 53 that ISO 8601 lacks": Case(
        {"t.csv": ABC.assign(year=[2014] * 24 + [2015] * 24, week=np.r_[30:54, 1:25])},
        {"even steps": Series(ABC)},
    ),
    "irregular times": Case(
        {"t.csv": DATED.assign(date=IRREGULAR)}, {"bins": daily(ABC)}, entry={"time": "date"}
    ),
    "twelve columns": Case(
        {"n.csv": by_year(NORTH), "s.csv": by_year(SOUTH)},
        {
            "months": Series(
                pd.DataFrame({"n": NORTH.ravel(), "s": SOUTH.ravel()}), MONTH, "2000-01-01"
            ),
            "variables": Series(
                named(
                    np.stack([NORTH, SOUTH], axis=-1).reshape(28, 24),
                    *(f"column_{place}_{file}" for place in range(2, 14) for file in "ns"),
                ),
                YEAR,
                "2000-01-01",
            ),
        },
        ["--each-file", "entity", "--name-after-files"],
    ),
    "years as names": Case(
        {"t.csv": SQUARE.assign(name=SQUARE_ROWS)[["name", *SQUARE]]},
        {
            "columns": Series(named(SQUARE.T, *SQUARE_ROWS), YEAR, "2000-01-01"),
            "rows": Series(SQUARE),
        },
    ),
    "long without a time": Case({"t.csv": ABC.melt()}, {"what each is": Series(ABC)}),
    "rows share a time": Case(
        {"t.csv": STATIONS}, {"side by side": daily(SIDE_BY_SIDE), "separate": daily([ABC, LATER])}
    ),
    "groups of rows": Case(
        {"t.csv": GROUPED}, {"separate": Series([ABC[:24], ABC[24:]]), "does not": Series(GROUPED)}
    ),
    "a title over aligned text": Case(
        {"t.txt": "Readings from the old shed\n" + text(ABC, sep=" ", header=False)},
        {"title": Series(nameless(ABC))},
    ),
    "two headers": Case(
        {"t.csv": "north,south,east\n" + text(named(ABC, "alpha", "beta", "gamma"))},
        {
            "north": Series(named(ABC, "north", "south", "east")),
            "alpha": Series(named(ABC, "alpha", "beta", "gamma")),
        },
    ),
    "a header of numbers": Case(
        {"t.csv": named(ABC, "19", "20", "21")},
        {
            "names": Series(named(ABC, "19", "20", "21")),
            "values": Series(nameless(np.vstack([[19, 20, 21], ABC]))),
        },
    ),
    "two arrays": Case(
        {"t.npz": partial(np.savez, first=ABC, second=LATER[:40].T)},
        {"first": Series(nameless(ABC)), "second": Series(nameless(LATER[:40]))},
    ),
    "a wide array": Case(
        {"t.npy": partial(np.save, arr=MATRIX)},
        {"columns": Series(nameless(MATRIX.T)), "rows": Series(nameless(MATRIX))},
    ),
    "two sheets": Case({"t.xlsx": write_workbook}, {"Bob's": daily(ABC), "-old": Series(LATER)}),
    "a code": Case(
        {"t.csv": CODED}, {"gap": Series(CODED.mask(CODED == -7777)), "real": Series(CODED)}
    ),
}


@pytest.fixture(scope="module", autouse=True)
def few_columns():
    """A table that passes the real limit takes seconds to read."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "COLUMNS", MOST_COLUMNS)
        yield


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Give a function from a case's name to its message, and the lines of code that asked it."""

    @cache
    def ask(name):
        desk = Desk(tmp_path_factory.mktemp("asked"))
        case = CASES[name]
        arguments = case.prepare(desk)
        build = Question.__new__
        built = []

        def build_and_record(cls, finding, answers):
            caller = sys._getframe(1)
            built.append((finding, (Path(caller.f_code.co_filename), caller.f_lineno)))
            return build(cls, finding, answers)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Question, "__new__", build_and_record)
            is_by_hand = case.entry is not None
            said = desk.error("stage", "ingest", "mine") if is_by_hand else desk.refusal(*arguments)
        return said, {place for finding, place in built if finding in said}

    return ask


def answers_in(message):
    """Return each answer of a message, with its options as a shell would split them."""
    found = re.findall(r"^  If (.*?): (--.*)$", message, re.MULTILINE)
    return [(answer, shlex.split(options)) for answer, options in found]


@pytest.mark.parametrize(
    ("name", "phrase"), [(name, phrase) for name, case in CASES.items() for phrase in case.answers]
)
def test_each_answer_gives_its_values(desk, ask, name, phrase):
    case = CASES[name]
    message, _ = ask(name)
    answers = answers_in(message)
    assert len(answers) == len(case.answers), message
    position = list(case.answers).index(phrase)
    answer, options = answers[position]
    assert phrase in answer
    arguments = case.prepare(desk)
    if position == 0:
        desk.follow(message)
    else:
        desk.add(*arguments, *options)
    case.answers[phrase].check(desk.ingest())


def places_that_ask(folder):
    """Return the file and line of each call of `Question` in the modules that import it."""
    places = set()
    for path in folder.rglob("*.py"):
        code = path.read_text(encoding="utf-8")
        if Question.__module__ in code:
            calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
            asking = [call for call in calls if ast.unparse(call.func).endswith("Question")]
            places |= {(path, call.lineno) for call in asking}
    return places


def test_every_place_that_asks_has_a_case(ask, tmp_path):
    reached = {place for name in CASES for place in ask(name)[1]}
    assert places_that_ask(PACKAGE) == reached

    planted = tmp_path / "planted.py"
    planted.write_text("from causalmint.tables.questions import Question\nQuestion('Why?', {})\n")
    assert places_that_ask(tmp_path) - reached == {(planted, 2)}


def test_five_questions_are_settled_in_one_round(desk):
    table = with_cells(CODED, 20, "b", "défaut")
    table.insert(0, "time", times("2021-02-01", "min", "%d/%m/%Y %H:%M"))
    cut_short = re.sub("(00:10,[^,]*),.*", r"\1", text(table))
    desk.write({"t.csv": cut_short.encode("cp1252")})
    message = desk.refusal("t.csv")
    for finding in ["as text", "fewer cells", "ambiguous", "not a number", "missing-value code"]:
        assert finding in message
    desk.follow(message)
    expected = without_row(table[list(ABC)].mask(table.isin([-7777, "défaut"])), 10)
    Series(expected, MINUTE, "2021-02-01").check(desk.ingest())


def split_by_a_shell(desk, message):
    """Return the arguments that a real shell gives to the command of a message."""
    script = f"causalmint() {{ printf '%s\\0' \"$@\"; }}; {printed_command(message)}"
    output = subprocess.check_output(["sh", "-c", script], cwd=desk.root, text=True)
    return output.split("\0")[:-1]


@pytest.mark.parametrize("name", ['Bob\'s "best"', "-x, y", "$HOME *"])
def test_awkward_paths_and_names_pass_through_a_shell(desk, name):
    table = named(with_cells(CODED, 20, "b", f"{name}!"), name, "b", "c")
    table[f"{name} id"] = np.repeat(["p", "q"], 24)
    desk.write({f"{name}/{name}.csv": table})
    message = desk.refusal(f"./{name}/{name}.csv")
    desk.run(*split_by_a_shell(desk, message))
    expected = table[[name, "b", "c"]].mask(table.isin([-7777, f"{name}!"]))
    Series([expected[:24], expected[24:]]).check(desk.ingest())


def test_many_files_are_printed_as_a_pattern(desk):
    names = [f"file_{number}" for number in range(1, 13)]
    levels = named(noise(48, 12), *names)
    files = {
        f"Bob's $ites/{name}.csv": pd.DataFrame({"date": DAYS, "level": levels[name]})
        for name in names
    }
    desk.write(files | {"Bob's $ites/notes.txt": "Not a table."})
    message = desk.refusal(*files)
    assert "/*.csv " in printed_command(message)
    desk.run(*split_by_a_shell(desk, message))
    daily(levels).check(desk.ingest())


def test_the_command_keeps_the_options_that_were_given(desk):
    table = with_cells(DATED, 10, "c", "off").assign(d=LATER["a"])
    desk.write({"t.csv": text(table, sep="\t"), "our edges.csv": "cause,effect\na,b\n"})
    given = ["--separator", "tab", "--drop", "d", "--valid", "a=18:", "--edges", "our edges.csv"]
    assert "1 edge(s)" in desk.follow(desk.refusal("t.csv", *given))
    expected = with_cells(ABC, 10, "c", np.nan).assign(a=ABC["a"].where(ABC["a"] >= 18))
    daily(expected).check(desk.ingest())


def test_the_command_for_a_dry_run_is_one(desk):
    desk.write({"t.csv": CODED})
    assert "changed nothing" in desk.follow(desk.refusal("t.csv", "--dry-run"))


def test_the_command_that_accepts_a_changed_file(desk):
    desk.write({"t.csv": ABC})
    desk.add("t.csv")
    desk.write({"t.csv": LATER})
    desk.follow(desk.error("stage", "ingest", "mine"))
    desk.run("stage", "ingest", "mine")
    Series(LATER).check(desk.ingest())


def advised(message, pattern):
    """Return the options that a message spells out, as a shell would split them."""
    found = re.search(pattern, message)
    assert found, message
    return shlex.split(found[0])


USUAL_CODE = with_cells(ABC, [5, 30], "a", -9999)
RESTING = PLAIN.assign(a=PLAIN["a"].mask(PLAIN.index // 30 % 2 == 0, 0))
EPISODES = noise(4 * 14, 15).reshape(4, 14, 15)
PAUSED = ABC.assign(time=DAYS[0] + pd.to_timedelta(np.r_[:12, 36:72], unit="h"))
NOTES = {
    "a usual code": ({"t.csv": USUAL_CODE}, "--real a=-9999", Series(USUAL_CODE)),
    "a state": ({"t.csv": RESTING}, "--missing a=0", Series(RESTING.mask(RESTING == 0))),
    "pauses": ({"t.csv": PAUSED}, "--step row", Series(ABC)),
    "short episodes": (
        {"t.npy": partial(np.save, arr=EPISODES)},
        "--transpose",
        Series([nameless(episode.T) for episode in EPISODES]),
    ),
}


@pytest.mark.parametrize(("files", "options", "expected"), NOTES.values(), ids=NOTES)
def test_the_option_in_a_note(desk, files, options, expected):
    desk.write(files)
    desk.add("--replace", *advised(desk.add(*files), options))
    expected.check(desk.ingest())


def test_the_option_that_names_variables_after_files(desk):
    files = CASES["a file for each variable"].files
    desk.write(files)
    options = advised(desk.add(*files, "--each-file", "entity"), "--name-after-files")
    desk.add("--replace", *options)
    daily(ABC[["a", "b"]]).check(desk.ingest())


def test_the_options_for_a_header_that_was_not_seen(desk):
    desk.write({"t.csv": named(ABC, "19.5", "20.5", "21.5")})
    header = advised(desk.add("t.csv"), "--header")
    replace = advised(desk.refusal("t.csv", *header, 1), "--replace")
    desk.add("t.csv", *header, 1, *replace)
    Series(named(ABC, "19.5", "20.5", "21.5")).check(desk.ingest())


def test_the_options_that_forget_what_was_kept(desk):
    desk.write({"t.csv": DATED})
    desk.add("t.csv", "--drop", "c")
    drafted = desk.entry
    desk.write_entry(drafted["source"])  # with a model and a sample of its own
    output = desk.add("--replace")
    assert desk.entry["sample"] != drafted["sample"]
    model = advised(output, "--unset model")
    sample = advised(output, "--unset sample")
    desk.add("--replace", *model, *sample, *advised(output, "--unset"), "drop")
    assert [desk.entry[key] for key in ("model", "sample")] == [drafted["model"], drafted["sample"]]
    daily(ABC).check(desk.ingest())
