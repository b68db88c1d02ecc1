"""The results of tigramite, causal-learn and lingam are read here, each by its own conventions.

None of these packages is imported. An object is known by the modules of its classes, and read
through its public attributes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.evaluation.predictions import as_float_array, as_label, is_labelled
from causalmint.tasks.graph.links import NO_EDGE, NO_LINK, ORIENTED, forward_scores, holds_links

TIGRAMITE_AXES = ("cause", "effect", "lag")
TAIL, ARROW, CIRCLE, TAIL_AND_ARROW, TWO_ARROWS = -1, 1, 2, 4, 5
ENDPOINT_MARKS = {
    TAIL: ("-", "-"),
    ARROW: ("<", ">"),
    CIRCLE: ("o", "o"),
    TAIL_AND_ARROW: ("+", "+"),
    TWO_ARROWS: ("<", ">"),
}
"""For each of causal-learn's codes, the mark at the start of a link and the mark at its end."""
LINGAM = ("lingam", "causallearn.search.FCMBased.lingam")
"""causal-learn has a copy of lingam."""


@dataclass(frozen=True)
class Prediction:
    """This is a predicted graph with named axes, before it is matched to a dataset."""

    scores: xr.DataArray
    graph: xr.DataArray | None = None
    """The yes-or-no edges, where the form of the prediction states them beside its scores."""


def classes_from(output: object, *packages: str) -> set[str]:
    """Return the names of those classes of `output`, inherited ones too, that `packages` define."""
    prefixes = tuple(f"{package}." for package in packages)
    return {cls.__name__ for cls in type(output).__mro__ if cls.__module__.startswith(prefixes)}


def is_tool_result(output: object) -> bool:
    """Tell whether this is a dict, tuple or object that `read_tool_result` reads as one graph."""
    if isinstance(output, Mapping) and {"val_matrix", "summary_results"} & output.keys():
        return True
    return _causal_learn_graph(output) is not None or bool(classes_from(output, *LINGAM))


def read_tool_result(output: Any, names: Sequence[str], notes: list[str]) -> Prediction:
    """Read what `is_tool_result` accepts. `names` are those of the dataset's variables."""
    graph = _causal_learn_graph(output)
    if graph is not None:
        return read_link_table(_causal_learn_links(graph), names, notes)
    if not isinstance(output, Mapping):
        return _read_lingam(output)
    summary = output.get("summary_results")
    if isinstance(summary, Mapping):  # This comes from a bootstrap, or from sliding windows.
        return _read_tigramite(summary.get("most_frequent_links"), summary.get("val_matrix_mean"))
    return _read_tigramite(output.get("graph"), output.get("val_matrix"))


def read_links(links: NDArray[Any]) -> Prediction:
    """Read links as tigramite arranges them: (cause, effect, lag), or without the lags."""
    if links.ndim not in (2, 3) or links.shape[0] != links.shape[1] or not links.size:
        raise CausalmintError(
            f"The predicted links have the shape {links.shape}.\n"
            "Give them as tigramite does, with the axes (cause, effect, lag)."
        )
    by_lag = np.atleast_3d(links)
    is_linked = by_lag[..., 0] != NO_LINK
    if (is_linked != is_linked.T).any():
        raise CausalmintError(
            "The predictions give a link at lag 0 from only one of its ends.\n"
            "Give the links as tigramite does: with the axes (cause, effect, lag), and with <-- "
            "at [j, i, 0] for each --> at [i, j, 0]."
        )
    is_lagged = np.arange(by_lag.shape[-1]) > 0
    scores = forward_scores(by_lag, is_lagged).reshape(links.shape)
    named = xr.DataArray(scores, dims=TIGRAMITE_AXES[: links.ndim])
    return Prediction(named, named > NO_EDGE)


def notes_on_bare_links(links: NDArray[Any]) -> list[str]:
    """Note a cube of links that would be just as valid with its lags first."""
    if links.ndim != len(TIGRAMITE_AXES) or len(set(links.shape)) > 1:
        return []
    is_linked = links != NO_LINK
    if not is_linked.any() or (is_linked[0] != is_linked[0].T).any():
        return []
    return ["The links were read with tigramite's axes, which are (cause, effect, lag)."]


def read_link_table(links: pd.DataFrame, names: Sequence[str], notes: list[str]) -> Prediction:
    """Read a square table of links, by name if it has the dataset's names and else by position.

    causal-learn calls the variables X1, X2 and so on, unless it is given their names. So those
    stand for positions even where the dataset has an X1 of its own.
    """
    if is_labelled(links.index) and not links.index.equals(links.columns):
        raise CausalmintError("A table of links should have the same names on rows and columns.")
    scores = read_links(links.to_numpy()).scores
    if is_labelled(links.columns):
        given = [as_label(name) for name in links.columns]
        is_default = given == [f"X{position + 1}" for position in range(len(given))]
        is_shared = bool(set(map(str.casefold, given)) & set(map(str.casefold, names)))
        if is_shared and not is_default:
            scores = scores.assign_coords(cause=given, effect=given)
        elif not is_default or (is_shared and given != list(names[: len(given)])):
            notes.append(
                f'The graph\'s nodes, from "{given[0]}" on, were read as the variables in order.'
            )
    return Prediction(scores, scores > NO_EDGE)


def refuse_endpoint_codes(array: NDArray[Any], from_method: bool, notes: list[str]) -> None:
    """Refuse numbers (..., cause, effect) that look like causal-learn's `G.graph`.

    It writes i -> j as -1 at [i, j] and 1 at [j, i], so as scores its edges would be reversed. The
    signs of differences, as between the ranks of variables, have that pattern too. They pass if
    they order every pair, which no search for colliders does, or if a method returns them as
    floats, since causal-learn's codes are integers.
    """
    values = as_float_array(array, gaps=True)
    if values.shape[-1] != values.shape[-2] or not np.isin(values, [0, *ENDPOINT_MARKS]).all():
        return
    is_linked = values != 0
    is_diagonal = np.eye(values.shape[-1], dtype=bool)
    if (is_linked != is_linked.mT).any() or is_linked[..., is_diagonal].any():
        return
    if not np.isin(values, [TAIL, CIRCLE]).any():
        return
    are_signs = np.array_equal(values, -values.mT)
    orders_every_pair = are_signs and is_linked[..., ~is_diagonal].all()
    are_a_methods_floats = are_signs and from_method and array.dtype.kind == "f"
    if orders_every_pair and are_a_methods_floats:
        return
    if orders_every_pair or are_a_methods_floats:
        notes.append("The predictions' -1 and 1 were read as scores, not as causal-learn's codes.")
        return
    raise CausalmintError(
        "The predictions look like causal-learn's matrix of endpoints, where -1 is a tail, 1 an "
        "arrowhead and 2 a circle.\nGive its graph G in place of G.graph, or a file that holds "
        "str(G). If these numbers are scores, multiply them by 10, which keeps their order."
    )


def _read_tigramite(links: object, statistics: object) -> Prediction:
    """Score each link by the size of its test statistic, whose sign is that of the dependence.

    tigramite gives a pair one statistic at lag 0, whichever way its link points. So a link that is
    no edge this way scores 0. A pair without a link keeps its statistic, which still ranks it.
    """
    sizes = np.abs(as_float_array(statistics, gaps=True))
    if sizes.ndim != len(TIGRAMITE_AXES) or sizes.shape[0] != sizes.shape[1] or not sizes.size:
        raise CausalmintError(
            f"The predictions' val_matrix has the shape {sizes.shape}.\n"
            "Give it as tigramite does, with the axes (cause, effect, lag)."
        )
    is_measured = np.isfinite(sizes)
    sizes = np.where(is_measured, sizes, 0)
    if links is None:
        return Prediction(xr.DataArray(sizes, dims=TIGRAMITE_AXES))

    links = np.asarray(links)
    if links.shape != sizes.shape or not holds_links(links):
        raise CausalmintError(
            "Beside a val_matrix, the predictions' graph should be tigramite's array of links "
            "such as -->, in the same shape."
        )
    is_edge = read_links(links).scores.values > NO_EDGE
    # LPCMCI gives an infinite statistic to a link that it was told to assume.
    sizes[is_edge & ~is_measured] = sizes.max(initial=ORIENTED)
    sizes[..., 0] = np.maximum(sizes[..., 0], sizes[..., 0].T)
    sizes[~is_edge & (links != NO_LINK)] = NO_EDGE
    return Prediction(
        xr.DataArray(sizes, dims=TIGRAMITE_AXES), xr.DataArray(is_edge, dims=TIGRAMITE_AXES)
    )


def _causal_learn_graph(output: object) -> Any:
    """Return the GeneralGraph in a result of causal-learn, or None if this is no such result."""
    if isinstance(output, Mapping):  # ges returns a record.
        graph = output.get("G")
    elif isinstance(output, tuple):  # fci returns the graph and its edges.
        graph = next(iter(output), None)
        if any(classes_from(other, "causallearn") for other in output[1:]):
            return None
    elif "CausalGraph" in classes_from(output, "causallearn"):
        graph = getattr(output, "G", None)
    else:
        graph = output
    return graph if "GeneralGraph" in classes_from(graph, "causallearn") else None


def _causal_learn_links(graph: Any) -> pd.DataFrame:
    """Write a GeneralGraph as links. Its `graph[i, j]` codes the mark at i's end of i and j."""
    codes = np.asarray(graph.graph)
    links = np.full(codes.shape, NO_LINK, dtype=object)
    for one, other in np.argwhere(codes):
        start, _ = ENDPOINT_MARKS.get(codes[one, other], ("?", "?"))
        _, end = ENDPOINT_MARKS.get(codes[other, one], ("?", "?"))
        links[one, other] = f"{start}-{end}"
    names = [node.get_name() for node in graph.get_nodes()]
    return pd.DataFrame(links, names, names)


def _read_lingam(model: Any) -> Prediction:
    """Score each edge of a fitted model by the size of its weight.

    The models are x = B x + e, so effects are in rows, except in LiM, which fits x = x W + e. A NaN
    marks a pair with a hidden common cause, which is no edge. VARLiNGAM has a matrix for each lag
    from 0. VARMALiNGAM has those too, and then matrices for the noise, which are no edges.
    """
    name = type(model).__name__
    classes = classes_from(model, *LINGAM)
    has_lags = bool(classes & {"VARLiNGAM", "VARMALiNGAM"})
    if classes & {"LiNA", "MDLiNA"}:
        raise CausalmintError(f"{name} gives a graph of latent factors, and not of the variables.")
    if not has_lags and hasattr(model, "adjacency_matrices_"):
        raise CausalmintError(
            f"This {name} holds many graphs, such as one for each group or resample.\n"
            "Combine them, as in np.abs(model.adjacency_matrices_).mean(axis=0).T"
        )
    weights = getattr(model, "adjacency_matrices_" if has_lags else "adjacency_matrix_", None)
    if weights is None:
        raise CausalmintError(f"This {name} has no adjacency matrix. Give a model after its fit.")
    if "VARMALiNGAM" in classes:
        weights, _ = weights
    axes = ["cause", "effect"] if "LiM" in classes else ["effect", "cause"]
    if has_lags:
        axes = ["lag", *axes]
    sizes = np.abs(as_float_array(weights, gaps=True))
    scores = xr.DataArray(np.where(np.isnan(sizes), NO_EDGE, sizes), dims=axes)
    return Prediction(scores, scores > NO_EDGE)
