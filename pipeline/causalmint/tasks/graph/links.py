"""A link such as `-->` or `o-o` is read here as edges, in one way for all tools.

A link has a mark at each end. An arrowhead says that its variable is not the cause, a tail (`-`)
that it is, and a circle or a cross that this is open. tigramite's `+` is a tail and an arrowhead
together, for an edge whose ends are also confounded.

| Link from i to j | Edges |
|---|---|
| `-->`, `o->`, `--o`, `+->` | i to j |
| `---`, `o-o`, `x-x` | unoriented, so both ways |
| `<->` | none, since it says that a hidden variable drives both |
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Floats

NO_LINK = ""
LINK = re.compile(r"[-<ox+]-[->ox+]")
ARROWHEADS = "<>"
TAILS = "-+"

# Without strengths, an edge scores by how much is known of its direction.
ORIENTED = 1.0
UNORIENTED = 0.5
NO_EDGE = 0.0


def holds_links(array: NDArray[Any]) -> bool:
    """Tell whether an array holds links as text, and not numbers or other words."""
    if array.dtype.kind not in "UTO" or not all(isinstance(cell, str) for cell in array.flat):
        return False
    cells = set(array.flat)
    return cells == {NO_LINK} or any(LINK.fullmatch(cell) for cell in cells)


def forward_scores(links: NDArray[Any], is_lagged: NDArray[np.bool_]) -> Floats:
    """Score the edge from the first variable of each link to its second.

    Where `is_lagged`, the first variable comes earlier, so time orients what the marks leave open.
    """
    distinct, positions = np.unique(links.astype(object), return_inverse=True)
    scores = np.array([_forward_score(link) for link in distinct])[positions]
    return np.where(is_lagged & (scores == UNORIENTED), ORIENTED, scores)


def _forward_score(link: str) -> float:
    if link == NO_LINK:
        return NO_EDGE
    if not LINK.fullmatch(link):
        raise CausalmintError(
            f'The predictions hold "{link}", which is not a link such as -->, o-o or <->.'
        )
    start, _, end = list(link)
    if start in ARROWHEADS:
        return NO_EDGE
    if end in ARROWHEADS:
        return ORIENTED
    if (start in TAILS) == (end in TAILS):
        return UNORIENTED
    return ORIENTED if start in TAILS else NO_EDGE
