"""tigramite's LPCMCI spends nearly all of its time in searching its own graph, and not in tests.

The subclass here indexes the graph, and can leave out two rules whose cost is exponential. It
overrides private methods, so tigramite is held to one minor version.

A node is a variable and a lag. A pattern is a link such as `o->`, where `*` stands for any mark.
"""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tigramite.lpcmci import LPCMCI

PATH_RULES = ("ER-09", "ER-10")
"""These list all paths of some kind between two nodes. They are the authors' R9 and R10."""
ANY_LINK = "***"

Node = tuple[int, int]
Links = NDArray[np.str_]
"""The links are (variable, variable, lag), and are empty where there is none."""


class IndexedLPCMCI(LPCMCI):  # type: ignore[misc]
    """With `path_rules`, this gives the result of tigramite's class, about three times as fast."""

    def __init__(self, *arguments: Any, path_rules: bool) -> None:
        super().__init__(*arguments)
        self._skipped_rules = () if path_rules else PATH_RULES
        self._match_link = cache(super()._match_link)
        self._links = np.empty(0, dtype=str)
        self._neighbours = cache(self._search_neighbours)

    def _apply_rule(self, rule: str, only_lagged: bool) -> list[Any]:
        """Return what a rule would orient."""
        return [] if rule in self._skipped_rules else list(super()._apply_rule(rule, only_lagged))

    def _dict2graph(self) -> Links:
        """Return the present links, and start a new index if they have changed."""
        links: Links = super()._dict2graph()
        if not np.array_equal(links, self._links):
            self._links = links
            self._neighbours = cache(self._search_neighbours)
        return links

    def _find_adj(
        self, graph: Links, node: Node, pattern: str, exclude: Collection[Node] = ()
    ) -> list[Node]:
        """Return the nodes that a link of this pattern joins to `node`, whatever their lags.

        Every caller has just had `graph` from `_dict2graph`, so the index is of that graph.
        """
        variable, lag = node
        shifted = ((other, lag + offset) for other, offset in self._neighbours(variable, pattern))
        return [each for each in shifted if each not in exclude]

    def _find_triples(
        self, pattern_ij: str, pattern_jk: str, pattern_ik: str
    ) -> list[tuple[Node, Node, Node]]:
        """Return the nodes i, j and k whose three links match, with the latest of them at lag 0.

        An empty `pattern_ik` asks that i and k have no link.
        """
        links = self._dict2graph()
        must_close = bool(pattern_ik)
        triples = []
        for i in range(self.N):
            closing = set(self._neighbours(i, pattern_ik or ANY_LINK))
            for j, lag_j in self._neighbours(i, pattern_ij):
                for k, lag_k in self._find_adj(links, (j, lag_j), pattern_jk, exclude=[(i, 0)]):
                    latest = max(0, lag_j, lag_k)
                    span = latest - min(0, lag_j, lag_k)
                    if span <= self.tau_max and ((k, lag_k) in closing) == must_close:
                        triples.append(((i, -latest), (j, lag_j - latest), (k, lag_k - latest)))
        return triples

    def _search_neighbours(self, variable: int, pattern: str) -> list[Node]:
        """Return the nodes that a link of this pattern joins to a variable at lag 0."""
        later = self._matching(self._links[variable], pattern)
        earlier = self._matching(self._links[:, variable], self._reverse_link(pattern))
        # A link within a step is in both lists.
        return later + [(other, -lag) for other, lag in earlier if lag]

    def _matching(self, links: Links, pattern: str) -> list[Node]:
        """Return the places in links (variable, lag) that hold one of this pattern."""
        is_link = links != ""
        found = zip(np.argwhere(is_link).tolist(), links[is_link].tolist(), strict=True)
        return [(other, lag) for (other, lag), link in found if self._match_link(pattern, link)]
