"""The graph that people know for a table is read here, with the pairs that they leave open.

Its files are read as priors are. Unlike a prior, it is the truth that methods are scored against,
so a row that casts doubt on its own edge is refused.
"""

from pathlib import Path

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.schema.sources import File, SeriesSource
from causalmint.tables.cells import Mask, Note, refuse
from causalmint.tables.priors import Prior, names_for_priors
from causalmint.tables.reading import Locate, Table

DOUBT = r"(?i)\?+|open|un(known|sure|certain|clear)|not known|maybe|perhaps|possibl[ey]|doubtful"
MARK_OPEN = "List such pairs in a file of their own, and give it with --open-pairs."


def read_known_graph(
    real: xr.Dataset,
    source: SeriesSource,
    open_pairs: File | None,
    table: Table,
    locate: Locate,
    note: Note,
) -> tuple[Mask, Mask]:
    """Return the edges of `source.edges` or `source.matrix`, and which pairs are known.

    Both have the axes (cause, effect). The series' variables come first, and then any dropped ones
    that the graph names, since a path can lead through them. A pair in `open_pairs` is open in
    each direction in which it is no edge. Self-edges are never known.
    """
    file = source.edges or source.matrix
    assert file, "an observed source has a graph"
    variables, entities, dropped = names_for_priors(real, source, table.private_names)

    def read(path: Path, further: list[str], note: Note) -> Prior:
        return Prior(path, variables + further, entities + [""] * len(further), dropped, note)

    path = locate(file)
    cells = set(read(path, [], note=lambda _: None).grid.stack().str.casefold())
    on_paths = [name for name in dict.fromkeys(dropped) if name.casefold() in cells]
    prior = read(path, on_paths, note)
    graph = _listed_edges(prior) if source.edges else _matrix_edges(prior)
    if graph.diagonal().any():
        note(f"{file.name}: self-edges are left out, since they are never scored.")
    is_open = np.zeros_like(graph)
    if open_pairs:
        is_open = read(locate(open_pairs), on_paths, note).listed_weights() > 0
    off_diagonal = ~np.eye(len(graph), dtype=bool)
    return graph & off_diagonal, (graph | ~(is_open | is_open.T)) & off_diagonal


def _listed_edges(prior: Prior) -> Mask:
    is_square = abs(len(prior.grid) - len(prior.first_row)) <= 1
    if is_square and len(prior.grid) > len(prior.variables) > 2 and not prior.is_list():
        raise CausalmintError(f"{prior.file} looks like a matrix. Give it with --matrix.")
    pairs = prior.grid[prior.grid.isin(prior.spellings).any(axis=1)]
    for position, column in pairs.items():
        is_doubt = column.str.fullmatch(DOUBT) & ~column.isin(prior.spellings)
        numbered = column.rename(f"column {position + 1}")
        refuse(numbered, is_doubt, "casts doubt on the edge in its row", MARK_OPEN)
    return np.asarray(prior.listed_weights() > 0)


def _matrix_edges(prior: Prior) -> Mask:
    matrix = prior.square()
    gaps = np.isnan(matrix) & ~np.eye(len(matrix), dtype=bool)
    if gaps.any():
        cause, effect = (prior.variables[position] for position in np.argwhere(gaps)[0])
        raise CausalmintError(
            f'{prior.file} has no number for "{cause}" -> "{effect}", which could mean no edge or '
            f"an open pair.\nWrite 0 in each such cell. If a pair is open: {MARK_OPEN}"
        )
    return np.asarray(abs(matrix) > 0)
