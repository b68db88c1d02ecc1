"""Prior graphs are matched by name, and causes stay causes."""

from pathlib import Path

import numpy as np
import pytest

from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables.ingest import ingest
from causalmint.tables.priors import with_priors

INPUTS = Path(__file__).parents[1] / "inputs"
SERIES = "a,007,c\n1,2,3\n4,5,6\n"
A_TO_C = [[0, 0, 1], [0, 0, 0], [0, 0, 0]]


def with_prior(read, key, text):
    """Read `SERIES` with this text as the prior under a `key` of the source."""
    file = read.write("prior.csv", text)
    prior = {"file": file} if key == "coordinates" else file
    return read(SERIES, header=1, **{key: prior})


@pytest.mark.parametrize(
    "text",
    [
        "name,longitude,latitude\nz,0,0\nc,6,5\n007,4,3\na,2,1.5",
        "index;Station;Lat;Lng\n0;007;3;4\n1;a;1,5;2\n2;c;5;6",
        "name,latency,latitude,longitude\nc,0,5,6\n007,0,3,4\na,0,1.5,2",
        "c,5,6\n007,3,4\na,1.5,2",
        "name,lat,lon\nC,5,6\n007,3,4\nA,1.5,2",
        "name,lat,lon\nA,0,0\nC,5,6\n007,3,4\na,1.5,2",
    ],
)
def test_coordinates_are_matched_to_the_variables(read, text):
    real = with_prior(read, "coordinates", text)
    assert real["latitude"].values.tolist() == [1.5, 3, 5]
    assert real["longitude"].values.tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("matrix", ",c,007,a\nc,0,0,0\n007,0,0,0\na,1,0,0"),
        ("matrix", "cause,c,a,007\n007,0,0,0\na,0.3,0,0\nc,0,0,0"),
        ("matrix", "c,007,a\n0,0,0\n0,0,0\n1,0,0"),
        ("matrix", "0,0,1\n0,0,0\n0,0,0"),
        ("edges", "cause,effect\na,c"),
        ("edges", "target;source\nc;a"),
        ("edges", "a,c\na,c"),
        ("edges", "# effect,cause\nc a"),
        ("matrix", ",a,007,c\na,,,1\n007,,,\nc,,,"),
        ("matrix", "# made by us\n# c, 007, a\n0 0 0\n0 0 0\n1 0 0"),
        ("edges", ",tower_from,tower_to,lag\n0,a,c,0"),
        ("matrix", ",c,007,a\nc,,,\n007,False,,\na,True,,"),
        ("edges", "from,to,weight\na,c,0.5\nc,007,0"),
        ("matrix", "effect/cause,a,007,c\na,0,0,0\n007,0,0,0\nc,1,0,0"),
        ("matrix", "# c,007,a\n0,0,0\n0,0,0\n1.0e+00,0,0"),
        ("matrix", '"","V1","V2","V3"\n"1",NA,0,1\n"2",0,NA,0\n"3",0,0,NA'),
        ("matrix", "c,0,0,0\n007,0,0,0\na,1,0,0"),
        ("matrix", "a,007,c,Sum\n0,0,1,1\n0,0,0,0\n0,0,0,0"),
        ("matrix", ",0,1\n0,,0\n0,0,"),
        ("matrix", "c,007,a,from,remark\n1,0,0,a,sure\n0,0,0,007,\n0,0,0,c,"),
        ("matrix", ",C,007,A\nC,0,0,0\n007,0,0,0\nA,1,0,0"),
        ("matrix", "C,007,A\n0,0,0\n0,0,0\n1,0,0"),
        ("matrix", ",C,007,A\nc,0,0,0\n007,0,0,0\na,1,0,0"),
        ("edges", "A,C"),
        ("edges", "from,to,weight\nA,c,1\nC,a,0"),
        ("edges", "a c {}"),
        ("edges", "a c {'weight': 0.5}\nc a {'weight': 0.0}"),
        ("edges", '"","from","to"\n"1","a","c"'),
        ("edges", ",0,1\n0,a,c"),
        ("edges", "a\tc\t1\nc\ta\t0"),
        ("edges", "a\t+\tc"),
        ("edges", "Source,Target,Type,Id,Label,Weight\na,c,Directed,0,,1\nc,a,Directed,1,,0"),
        ("edges", "cause,effect,delay\na,c,0"),
        ("edges", "from,to,p_value,weight\na,c,0,2\nc,a,0.9,0"),
        ("edges", "service,depends_on\nc,a"),
        ("edges", "source,ToNode,FromNode\nmanual,c,a"),
        ("edges", "from,to,connected\na,c,TRUE\nc,a,FALSE"),
    ],
)
def test_each_way_to_write_a_graph_gives_the_same_edge(read, key, text):
    np.testing.assert_array_equal(with_prior(read, key, text)[key], A_TO_C)


@pytest.mark.parametrize(
    "text",
    [
        "from,to,cost\na,007,5\nc,a,9\na,c,2\nz,a,1",
        "a,007,5\nc,a,9\na,c,2",
        "A,007,5\nC,A,9\nA,C,2",
        "a,007,5\nc,a,9\na,c,2\nA,c,1",
        "id,minutes,to,from,distance\n0,1,007,a,5\n1,1,a,c,9\n2,1,c,a,2",
        "x,y,1\ny,x,1\nx,z,1\nz,x,1\na,007,5\nc,a,9\na,c,2",
        ",c,a,007\na,2,0,5\n007,,5,0\nc,0,9,",
        ",a,007,c\na,0,5,2\n007,0,0,\nc,9,,0",
    ],
)
def test_a_distance_given_one_way_holds_both_ways(read, text):
    expected = [[0, 5, 2], [5, 0, np.nan], [9, np.nan, 0]]
    np.testing.assert_array_equal(with_prior(read, "distances", text)["distance"], expected)


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("coordinates", "name,lat,lon\na,1,2\n7,1,2\nc,1,2", 'no row for the variable "007"'),
        ("coordinates", "name,lat,lon\na,1,2\n007,116,39\nc,1,2", 'line 3: "116".*not a latitude'),
        ("coordinates", "name,lat,lon\na,1,2\n007,,39\nc,1,2", "line 3: .* is not a number"),
        ("coordinates", "name,lat,lon\na,1,2\na,1,2\n007,1,2\nc,1,2", 'two rows for "a"'),
        ("coordinates", "name,x,y\na,1,2\n007,1,2\nc,1,2", "no column of latitude"),
        ("matrix", ",a,c\na,1,0\nc,0,1", 'no column for the variable "007"'),
        ("matrix", "0,1\n1,0", "no names, and 2 rows for 3 variables"),
        ("edges", "cause,effect\na,cc", 'line 2: "cc".* not a variable.*"c"'),
        ("edges", "cause,effect,weight\na,c,1\nc,a\n007,a,1", "line 3: this row has fewer cells"),
        ("edges", "a\nc", "should have a cause and an effect in each row"),
        ("matrix", "a,007,c\n0,0,1", "is not square"),
        ("edges", "aa,c\na,c", 'line 1: "aa".* not a variable'),
        ("edges", "from,to,p.value\na,c,0.01\nc,a,0.7", 'line 3: "0.7".* is a p-value'),
        ("edges", "from,to,weight,keep\na,c,0.5,1\nc,a,0.7,0", '"0" in column "keep"'),
        ("edges", "from,to,real\na,c,yes\nc,a,no", '"no" in column "real"'),
        ("edges", "Source,Target,Type\na,c,Undirected", '"Undirected" in column "Type"'),
        ("edges", "c <-- a", '"<--".* one edge from cause to effect'),
        ("edges", "007 pp c a", '"a".* one edge from cause to effect'),
        ("edges", "a,c,0.5\nc,a,O\nc,007,1", '"O".* is not a number'),
        ("edges", "from,to,to\na,c,c", 'two columns "to"'),
        ("distances", "from,to,km\n,c,1\na,007,1", 'line 2: "".* is not a name'),
        ("distances", "from,to\na,c\na,007", 'needs a column "distance"'),
        ("distances", "from,to,cost\na,c,1", 'no row for the variable "007"'),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(read, key, text, message):
    with pytest.raises(CausalmintError, match=f"(?s){message}"):
        with_prior(read, key, text)


def test_variables_that_differ_only_in_case_need_their_exact_names(read):
    series = "Ab,AB,c\n1,2,3\n4,5,6\n"
    real = read(series, edges=read.write("prior.csv", "Ab,C"))
    np.testing.assert_array_equal(real["edges"], A_TO_C)
    for key, text in {"edges": "ab,c", "matrix": "ab,AB,c\n0,0,1\n0,0,0\n0,0,0"}.items():
        with pytest.raises(CausalmintError, match='"ab" could be any of "AB", "Ab"'):
            read(series, **{key: read.write("prior.csv", text)})


@pytest.mark.parametrize(
    ("text", "pairs", "note"),
    [
        ("A,B\nb,c", [[1, 2]], "It is read as a header."),
        ("A,B,weight\nb,c,1", [[1, 2]], "It is read as a header."),
        ("A,B,1\nb,c,1", [[0, 1], [1, 2]], "It is read as a pair"),
        ("A,B\nB,C", [[0, 1], [1, 2]], None),
    ],
)
def test_a_first_row_alone_in_another_case_is_no_silent_edge(read, text, pairs, note):
    series = {"files": [read.write("t.csv", "a,b,c\n1,2,3\n4,5,6\n")]}
    source = SeriesSource.model_validate(series | {"edges": read.write("prior.csv", text)})
    notes = []
    real = with_priors(ingest(source, read.locate), source, read.locate, notes.append, {})
    assert np.argwhere(real["edges"].values).tolist() == pairs
    said = " ".join(notes)
    if note:
        assert note in said
    else:
        assert "another case" not in said


def test_a_name_in_another_case_is_not_a_total_and_a_gap_is_not_a_name(read):
    series = "total,Na,c\n1,2,3\n4,5,6\n"
    for key, text in {"edges": "from,to\nTotal,c", "matrix": "NA,0,1\n0,NA,0\n0,0,NA"}.items():
        real = read(series, **{key: read.write("prior.csv", text)})
        np.testing.assert_array_equal(real[key], A_TO_C)


def edges_of(read, key, text):
    """Return the edges between a, b and c, other than self-edges."""
    real = read("a,b,c\n1,2,3\n4,5,6\n", **{key: read.write("prior.csv", text)})
    pairs = np.argwhere(real[key].values)
    return ["abc"[cause] + "abc"[effect] for cause, effect in pairs if cause != effect]


@pytest.mark.parametrize(
    ("name", "mentioned"),
    [
        ("matrix_total.csv", 'left out 1 row(s), such as "Total"'),
        ("edges_flag.csv", "4 row(s) of weight 0 are not edges"),
        ("edges_child_first.csv", '"parent" as cause, "node" as effect'),
        ("edges_columns.csv", ""),
        ("edges_signed.tsv", 'left out 1 column(s), such as "column 3"'),
    ],
)
def test_priors_are_read_as_people_keep_them(read, capsys, name, mentioned):
    key, _, _ = name.partition("_")
    assert edges_of(read, key, (INPUTS / name).read_text()) == ["ab", "bc"]
    assert mentioned in capsys.readouterr().err


def test_a_zero_without_a_title_is_ambiguous_until_a_header_settles_it(read):
    text = (INPUTS / "edges_delay.csv").read_text()
    with pytest.raises(CausalmintError, match=r'(?s)line 1: "0".*"lag".*"weight"'):
        edges_of(read, "edges", text)
    assert edges_of(read, "edges", f"cause,effect,lag\n{text}") == ["ab", "bc"]
    assert edges_of(read, "edges", f"cause,effect,weight\n{text}") == ["bc"]


@pytest.mark.parametrize(
    ("key", "text", "unused"),
    [
        ("coordinates", "name,lat,lon,height\na,1,2,3\n007,1,2,3\nc,1,2,3\nz,1,2,3", "height z"),
        ("matrix", ",a,007,c,y\na,0,0,1,0\n007,0,0,0,0\nc,0,0,0,0\nz,0,0,0,0", "y z"),
        ("edges", "from,to,lag,pval,remark\na,c,0,0.01,sure", "lag pval remark"),
        ("distances", "from,to,km,road\na,c,1,A1\na,007,1,A2\na,z,1,A3", "road z"),
    ],
)
def test_what_is_passed_over_is_named(read, capsys, key, text, unused):
    with_prior(read, key, text)
    notes = [line for line in capsys.readouterr().err.splitlines() if "left out" in line]
    for label in unused.split():
        assert f'"{label}"' in "".join(notes)
