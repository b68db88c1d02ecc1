"""A graph with hidden variables is projected here onto the observed ones, by paths through them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Edges = NDArray[np.bool_]


def latent_projection(lagged: Edges, observed: int) -> dict[str, Edges]:
    """Return the latent projection of `lagged` (lag, cause, effect) onto its first variables.

    A path whose inner variables are all hidden is an edge, at the sum of its lags. Two observed
    variables are confounded if such paths reach both from one hidden variable. The keys are the
    names of a store's arrays, and `direct_graph` leaves such paths out.
    """
    lags, variables, _ = lagged.shape
    direct = np.asarray(lagged.any(axis=0))
    summary = through_hidden(direct, observed)
    # The graph is unrolled over time, with a node for each (step, variable).
    by_lag = [np.kron(np.eye(lags, k=lag, dtype=bool), lagged[lag]) for lag in range(lags)]
    is_hidden = np.tile(np.arange(variables) >= observed, lags)
    paths = _closure(np.any(by_lag, axis=0), np.flatnonzero(is_hidden))
    from_first_step = paths[:observed].reshape(observed, lags, variables)
    return {
        "graph": summary[:observed, :observed],
        "direct_graph": direct[:observed, :observed],
        "lagged_graph": from_first_step.swapaxes(0, 1)[..., :observed],
        "confounded": share_a_cause(summary[observed:, :observed]),
    }


def through_hidden(edges: NDArray[Any], observed: int) -> NDArray[Any]:
    """Add to `edges` (cause, effect) the paths through the variables after the observed ones.

    Of strengths, a path has that of its weakest edge, and a pair has that of its strongest path.
    """
    return _closure(edges, np.arange(observed, len(edges)))


def _closure(edges: NDArray[Any], inner: NDArray[np.intp]) -> NDArray[Any]:
    """Run Warshall's algorithm for the transitive closure, through the `inner` nodes alone."""
    for node in inner:
        through_node = np.minimum(edges[:, node, None], edges[node])
        edges = np.maximum(edges, through_node)
    return edges


def share_a_cause(edges: Edges) -> Edges:
    """Return the pairs of different effects that have a cause in common in (cause, effect)."""
    shared = edges.T @ edges
    return np.asarray(shared & ~np.eye(len(shared), dtype=bool))
