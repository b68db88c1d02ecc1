"""Predictions are read from files, checked as numbers, and matched to a dataset by their labels."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import File, SeriesSource
from causalmint.tables.cells import as_numbers, listed
from causalmint.tables.files import BINARY, NETCDF, format_of
from causalmint.tables.graphs import GraphTable
from causalmint.tables.graphs import is_labelled as is_labelled
from causalmint.tables.questions import AmbiguousInput
from causalmint.tables.text import first_lines, read_rows

KEY_COLUMNS = {"task", "query", "label", "score"}
"""These titles are recognised in upper case too, unless a variable has that name."""
LONGEST_LAG = 10_000
"""A longer lag is taken for a mistake, such as a time in place of a number of steps."""

UNREAD_FORMATS = {".gexf", ".gml", ".graphml", ".json", ".pickle", ".pkl"}
NAMED_ARRAYS = ("scores", "graph", "lagged", "confounded", "used", "val_matrix")
"""The arrays that are taken from a .npz file: the parts of an answer, and tigramite's."""
TIGRAMITE_COLUMNS = {
    "Variable i": "cause",
    "Variable j": "effect",
    "Time lag of i": "lag",
    "Link type i --- j": "link",
    "Link value": "weight",
}
"""The titles that tigramite's `write_csv` gives, and ours for them."""
NETWORKX_EDGE = re.compile(r"(?P<ends>[^{]+)\{(?P<attributes>('.*)?)\}[,;\s]*")
"""This matches a line of networkx's `write_edgelist`, such as "a b {'weight': 0.5}"."""
NETWORKX_ATTRIBUTE = re.compile(r"'(?P<name>[^']+)':\s*(?:np\.\w+\()?(?P<value>[^\s,;)]*)")
"""This matches one attribute, whose number NumPy may have written as "np.float64(0.5)"."""
TETRAD_START = "Graph Nodes:"
TETRAD_EDGE = re.compile(r"\d+\. (?P<one>.+?) (?P<link>[-<o]-[->o]) (?P<other>.+?)")
TETRAD_PROPERTIES = re.compile(r"( (dd|pd|nl|pl))+$")


def read_predictions(
    path: Path, variables: list[str], words: Sequence[str], notes: list[str]
) -> np.ndarray | pd.DataFrame | dict[str, np.ndarray]:
    """Read predictions from a .npy file or a table.

    Where there are `variables`, the file may also be a list of edges between them, a .npz of named
    arrays, or a graph as networkx, tigramite or causal-learn writes it. In a table's cells, each of
    `words` stands for its position among them. What had to be assumed is added to `notes`.
    """
    if not path.is_file() or format_of(path) in NETCDF:
        raise CausalmintError(f"{path} is not a .npy file or a table.")
    if format_of(path) in UNREAD_FORMATS:
        raise CausalmintError(
            f"{path.name} is not a .npy file or a table.\n"
            "Load it in Python with the tool that wrote it, and give that to causalmint.score."
        )
    if format_of(path) == ".npy":
        try:
            return np.asarray(np.load(path, allow_pickle=False))
        except (ValueError, EOFError):
            raise CausalmintError(f"{path.name} is not an array of numbers from np.save.") from None
    if variables:
        saved = _read_saved_graph(path, variables, notes)
        if saved is not None:
            return saved
    table = GraphTable(path, variables, notes.append)
    for number, word in enumerate(words):
        table.grid = table.grid.replace(f"(?i)^{word}$", str(number), regex=True)
    edges = _read_edges(table, notes) if variables else None
    if edges is not None:
        return edges
    matrix = table.matrix()
    others = [title for title in matrix if title not in variables]
    keys = [title for title in others if str(title).lower() in KEY_COLUMNS]
    return matrix.rename(columns={key: key.lower() for key in keys}) if keys else matrix


def _read_edges(table: GraphTable, notes: list[str]) -> pd.DataFrame | None:
    """Return a table's edges with numbers beside them, or None if it is a matrix."""
    titles = [title for title in table.first_row if title not in table.names]
    has_scores = any(re.search("(?i)score", title) for title in titles)
    has_weights = any(re.search("(?i)weight|coef", title) for title in titles)
    ours = {title.casefold(): name for title, name in TIGRAMITE_COLUMNS.items()}
    columns = [ours.get(title.casefold()) for title in table.first_row]
    if {"cause", "effect", "link"} <= set(columns):  # tigramite wrote it.
        edges = table.grid.iloc[1:].set_axis(columns, axis=1)
        edges = edges.loc[:, edges.columns.notna() & ~edges.columns.duplicated()]
    elif table.is_list():
        value = "weight" if has_weights and not has_scores else "score"
        edges = table.edges(value, keys=("task", "lag"))
    else:
        return None
    for title in edges.columns.difference(["cause", "effect", "link"]):
        edges[title] = as_numbers(edges[[title]]).ravel()
    if "score" in edges and not has_scores and (edges["score"] < 0).any():
        notes.append(
            f"{table.file} has negative numbers, which rank below positive ones. "
            'To rank edges by their size, call that column "weight" in a header.'
        )
    return edges.reset_index(drop=True)


def _read_saved_graph(
    path: Path, variables: list[str], notes: list[str]
) -> pd.DataFrame | dict[str, np.ndarray] | None:
    """Read a file that is no table, but a tool's own format. Return None for any other."""
    if format_of(path) == ".npz":
        return _read_named_arrays(path)
    if format_of(path) in BINARY:
        return None
    source = SeriesSource(files=[File(path=path.name)])
    try:
        head = [line.strip() for line in first_lines(path, source)]
        if list(filter(None, head)) == [",".join(TIGRAMITE_COLUMNS)]:
            # Without a link below it, tigramite's header would be split at its spaces.
            return pd.DataFrame(columns=list(TIGRAMITE_COLUMNS.values()))
        is_tetrad = any(line.startswith(TETRAD_START) for line in head)
        if not is_tetrad and not any(map(NETWORKX_EDGE.fullmatch, head)):
            return None
        rows, separator = read_rows(path, source)
    except AmbiguousInput:  # The reader of tables says what is wrong.
        return None
    lines = {number: separator.join(row).strip(separator) for number, row in rows.items()}
    if is_tetrad:
        return _read_tetrad(lines, path.name)
    return _read_networkx(lines, path.name, variables, notes)


def _read_named_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """Read the arrays of a .npz file that have one of our names, if it has any."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in NAMED_ARRAYS if f"{name}.npy" in archive.namelist()]
        with np.load(path, allow_pickle=False) as arrays:
            # The empty index makes a number of an array without axes, and keeps any other.
            return {name: arrays[name][()] for name in names} or None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise CausalmintError(f"{path.name} does not hold plain arrays from np.savez.") from None


def _read_networkx(
    lines: dict[int, str], file: str, variables: list[str], notes: list[str]
) -> pd.DataFrame:
    """Read the lines of networkx's `write_edgelist`, by their numbers, as a table of edges."""
    edges = []
    for number, line in lines.items():
        match = NETWORKX_EDGE.fullmatch(line)
        if not match and line.startswith("#"):
            continue
        ends = _split_ends(match["ends"], variables) if match else None
        if not match or not ends:
            raise CausalmintError(
                f"{file}, line {number}: this is not an edge such as a b {{'weight': 0.5}}."
            )
        edges.append(dict(NETWORKX_ATTRIBUTE.findall(match["attributes"])) | ends)
    table = pd.DataFrame(edges)
    numeric = table.columns.intersection(["score", "weight", "lag"])
    unused = table.columns.difference(["cause", "effect", *numeric])
    if len(unused):
        notes.append(f"{file}: left out the edges' {listed(unused)}.")
    numbers = table[numeric].apply(pd.to_numeric, errors="coerce")  # A NaN is refused later.
    return table[["cause", "effect"]].join(numbers)


def _split_ends(both: str, variables: list[str]) -> dict[str, str] | None:
    """Split the two nodes of an edge. Where names hold spaces, the variables show the place."""
    both = both.strip(" \t,;")
    splits = [(both[: gap.start()], both[gap.end() :]) for gap in re.finditer(r"[\s,;]+", both)]
    if len(splits) > 1:
        splits = [split for split in splits if set(split) <= set(variables)]
    if len(splits) != 1:
        return None
    ((cause, effect),) = splits
    return {"cause": cause, "effect": effect}


def _read_tetrad(lines: dict[int, str], file: str) -> pd.DataFrame:
    """Read a graph as causal-learn and Tetrad print it, as a square table of links such as -->.

    The line after "Graph Nodes:" lists the nodes, and each edge is a line such as "1. X1 --> X2".
    """
    start = next(number for number, line in lines.items() if line.startswith(TETRAD_START))
    nodes = [node.strip() for node in re.split("[;,]", lines.get(start + 1, ""))]
    if "" in nodes or len(set(nodes)) < len(nodes):
        raise CausalmintError(f"{file}, line {start + 1}: this should name each node once.")
    links = pd.DataFrame("", nodes, nodes)
    for number, line in lines.items():
        if number <= start + 1 or not re.match(r"\d+\. ", line):
            continue
        edge = TETRAD_EDGE.fullmatch(TETRAD_PROPERTIES.sub("", line))
        if not edge or not {edge["one"], edge["other"]} <= set(nodes):
            raise CausalmintError(f"{file}, line {number}: this is no edge between its nodes.")
        one, other = edge["one"], edge["other"]
        if links.loc[one, other] in ("", "<->"):  # A confounded pair can have an edge too.
            links.loc[one, other] = edge["link"]
            links.loc[other, one] = mirrored(edge["link"])
    return links


def mirrored(link: str) -> str:
    """Return a link as it is written from its other end, so that `o->` gives `<-o`."""
    return link[::-1].translate(str.maketrans("<>", "><"))


def as_array(output: object) -> NDArray[Any]:
    """Return a method's output as an array, whatever it holds."""
    try:
        return np.asarray(output)
    except (TypeError, ValueError, RuntimeError) as error:
        raise CausalmintError(f"The predictions are not an array of numbers: {error}.") from None


def as_float_array(output: object, gaps: bool = False) -> NDArray[np.float64]:
    """Return a method's output as an array of numbers, which are finite unless `gaps` is true."""
    array = as_array(output)
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError(f"they hold {array.dtype}")
        array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise CausalmintError(f"The predictions are not an array of numbers: {error}.") from None
    if gaps:
        return array
    wrong = np.argwhere(~np.isfinite(np.atleast_1d(array)))
    if len(wrong):
        raise CausalmintError(
            f"The predictions hold {len(wrong):,} NaN or infinite value(s), the first at "
            f"{wrong[0].tolist()}.\nGive every entry a number, such as 0 for no finding."
        )
    return array


def as_lags(labels: Sequence[Any]) -> list[int]:
    """Return labels as lags, and refuse any but whole numbers from 0 to `LONGEST_LAG`."""
    texts = [as_label(label) for label in labels]
    for label in dict.fromkeys(texts):
        if not re.fullmatch("[0-9]{1,9}", label) or int(label) > LONGEST_LAG:
            raise CausalmintError(
                f'The predictions name the lag "{label}".\nA lag is the number of steps by which '
                f"the cause comes first, from 0 to {LONGEST_LAG:,}."
            )
    return [int(label) for label in texts]


def as_label(value: object) -> str:
    """Return a label as text. 3.0 gives "3", since pandas makes floats of labels beside scores."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def label_positions(labels: Sequence[Any], known: Sequence[Any], what: str) -> list[int]:
    """Return the position of each of `labels` in `known`, comparing them as text.

    `what` names the labelled thing, such as "task", in the error for an unknown label.
    """
    position_of = {str(label): position for position, label in enumerate(known)}
    texts = [as_label(label) for label in labels]
    for text in texts:
        if text not in position_of:
            raise CausalmintError(
                f'The predictions name the {what} "{text}", which the dataset does not have.\n'
                f'The nearest is "{nearest(text, list(position_of))}".'
            )
    return [position_of[text] for text in texts]


def label_order(
    labels: Sequence[Any], needed: Sequence[Any], known: Sequence[Any], what: str
) -> list[int]:
    """Return the position of each of `needed` in `labels`.

    Raises:
        CausalmintError: If a label is not `known`, is repeated, or is needed and missing.
    """
    label_positions(labels, known, what)
    texts = [as_label(label) for label in labels]
    position_of = {text: position for position, text in enumerate(texts)}
    for position, text in enumerate(texts):
        if position_of[text] != position:
            raise CausalmintError(f'The predictions name the {what} "{text}" twice.')
    for label in needed:
        if str(label) not in position_of:
            raise CausalmintError(f'The predictions lack the {what} "{label}".')
    return [position_of[str(label)] for label in needed]
