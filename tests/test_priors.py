"""Prior graphs are matched by name, and causes stay causes."""

import numpy as np
import pytest

from causalmint.errors import CausalmintError

SERIES = "a,007,c\n1,2,3\n4,5,6\n"
A_TO_C = [[0, 0, 1], [0, 0, 0], [0, 0, 0]]


def with_prior(read, key, text):
    file = read.write("prior.csv", text)
    return read(SERIES, header=1, **{key: {"file": file} if key == "coordinates" else file})


@pytest.mark.parametrize(
    "text",
    [
        "name,longitude,latitude\nz,0,0\nc,6,5\n007,4,3\na,2,1.5",
        "index;Station;Lat;Lng\n0;007;3;4\n1;a;1,5;2\n2;c;5;6",
        "name,latency,latitude,longitude\nc,0,5,6\n007,0,3,4\na,0,1.5,2",
        "c,5,6\n007,3,4\na,1.5,2",
    ],
)
def test_coordinates(read, text):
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
        ("edges", ",tower_from,tower_to,lag\n0,a,c,0"),
        ("matrix", ",c,007,a\nc,,,\n007,False,,\na,True,,"),
        ("edges", "from,to,weight\na,c,0.5\nc,007,0"),
    ],
)
def test_a_given_graph(read, key, text):
    np.testing.assert_array_equal(with_prior(read, key, text)[key], A_TO_C)


@pytest.mark.parametrize(
    "text",
    [
        "from,to,cost\na,007,5\nc,a,9\na,c,2\nz,a,1",
        "a,007,5\nc,a,9\na,c,2",
        ",c,a,007\na,2,0,5\n007,,5,0\nc,0,9,",
        ",a,007,c\na,0,5,2\n007,0,0,\nc,9,,0",
    ],
)
def test_distances(read, text):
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
        ("matrix", "effect/cause,a,007,c\na,0,0,0\n007,0,0,0\nc,1,0,0", "causes belong in rows"),
        ("matrix", "0,1\n1,0", "no column for the variable"),
        ("edges", "cause,effect\na,cc", 'line 2: "cc".* not a variable.*"c"'),
        ("edges", "a\nc", "should have a cause and an effect in each row"),
        ("matrix", "a,007,c\n0,0,1", "is not square"),
        ("edges", "aa,c\na,c", 'line 1: "aa".* not a variable'),
        ("distances", "from,to,cost\na,c,1", 'no row for the variable "007"'),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(read, key, text, message):
    with pytest.raises(CausalmintError, match=f"(?s){message}"):
        with_prior(read, key, text)
