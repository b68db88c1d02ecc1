"""report.html, one page that needs nothing outside it, and its figures as SVG."""

import base64
import io
import warnings

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from causalmint.assessment import figures
from causalmint.assessment.findings import Findings
from causalmint.metadata.assessment import MEASURES
from causalmint.metadata.datacard import Datacard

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


def render_figures(findings: Findings, card: Datacard) -> dict[str, bytes]:
    """Each figure as SVG, by name."""
    tables = findings.tables
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        drawn = {
            "graph": figures.graph(findings.observed, findings.correlation),
            "traces": figures.traces(
                findings.observed, findings.real if card.show_real_traces else None
            ),
            "marginals": figures.curves(tables["marginals"], "value", "share at or under"),
            "autocorrelation": figures.curves(tables["autocorrelation"], "lag", "autocorrelation"),
        }
        if "latitude" in findings.observed.coords:
            drawn["map"] = figures.graph_on_map(findings.observed)
        if findings.assessment.fidelity:
            drawn["embedding"] = figures.embedding(tables)
        return {name: _svg(figure) for name, figure in drawn.items()}


def render_report(findings: Findings, card: Datacard, svgs: dict[str, bytes]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        card=card,
        store=findings.attributes,
        images={name: base64.b64encode(svg).decode() for name, svg in svgs.items()},
        measures=MEASURES,
        most_panels=figures.MOST_PANELS,
        **dict(findings.assessment),
    )


def _svg(figure: Figure) -> bytes:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
