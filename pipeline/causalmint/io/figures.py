"""TO WRITE."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

WIDTH = 9.0
BLUE, ORANGE, GREY = "#1f6fb2", "#e0701a", "#7a8594"
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "figure.labelsize": 9.5,
    "font.size": 9,
    "savefig.dpi": 160,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "causalmint",  # otherwise ids are random
    "text.parse_math": False,  # a variable's name is not TeX
}


@contextmanager
def drawing() -> Iterator[None]:
    """Figures are made and saved within this."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def as_svg(figure: Figure) -> bytes:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
