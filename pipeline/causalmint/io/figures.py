"""Figures share one style, and are saved as SVG whose bytes repeat.

The light install has no matplotlib, so it is imported only when something is drawn.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 9.0
"""The width of a figure, in inches."""
BLUE = "#1f6fb2"
ORANGE = "#e0701a"
GREY = "#7a8594"
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "figure.labelsize": 9.5,
    "font.size": 9,
    "savefig.dpi": 160,
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "causalmint",  # Otherwise the ids are random.
    "text.parse_math": False,  # A variable's name is not TeX.
}


def can_draw() -> bool:
    """Say whether matplotlib is installed."""
    try:
        import matplotlib  # noqa: F401
    except ModuleNotFoundError:
        return False
    return True


@contextmanager
def drawing() -> Iterator[None]:
    """Apply our style, and not the user's. Figures must be both made and saved in this context."""
    import matplotlib.style

    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(height: float) -> "Figure":
    """Return an empty figure that is as wide as a page, and `height` inches high."""
    from matplotlib.figure import Figure

    return Figure((WIDTH, height), layout="constrained")


def for_notebooks(figure: "Figure") -> "Figure":
    """Let a notebook show a figure, which it otherwise does only once pyplot has been used."""
    vars(figure)["_repr_png_"] = partial(_as_png, figure)
    return figure


def as_svg(figure: "Figure") -> bytes:
    """Return a figure as SVG, without the date or matplotlib's version."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _as_png(figure: "Figure") -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()
