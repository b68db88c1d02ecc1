"""The page of advice is one HTML file. It fetches nothing, and holds no row of the table."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from causalmint.advising import wording
from causalmint.advising.dependence import LEVEL
from causalmint.advising.figures import MOST_IN_CIRCLE, plot_by_length, plot_graph
from causalmint.advising.findings import RESAMPLES
from causalmint.advising.study import Study
from causalmint.advising.trials import MOST_SHORTENED
from causalmint.durations import describe_duration
from causalmint.errors import CausalmintError
from causalmint.io.figures import as_svg, drawing
from causalmint.io.pages import render_page
from causalmint.transfer.report import predictor_table

PACKAGES = ("causalmint.advising",)


def page_html(study: Study) -> str:
    """Return the whole page."""
    with drawing():
        svgs = {"by_length": as_svg(plot_by_length(study))}
        if study.recommended.kept.any():
            svgs["graph"] = as_svg(plot_graph(study))
    step = study.series.summary.step_seconds
    values = {
        "study": study,
        "wording": wording,
        "predictors": predictor_table(study.record),
        "step": describe_duration(step) if step else None,
        "has_matrix": len(study.series.variables) > MOST_IN_CIRCLE,
        "level": LEVEL,
        "resamples": RESAMPLES,
        "shortened_twins": min(MOST_SHORTENED, study.twin_count),
    }
    return render_page(PACKAGES, "advice.html", svgs, values)


def notebook_html(study: Study) -> str:
    """Return the page's main findings, without styles that would change a notebook's own."""
    return render_page(PACKAGES, "summary.html", {}, {"study": study, "wording": wording})


def prepare_folder(folder: Path) -> None:
    """Make the page's folder, and refuse one that cannot be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "It is a file" if folder.is_file() else error.strerror
        raise CausalmintError(
            f"The page cannot be written in {folder}. {cause}.\nGive another folder with --out."
        ) from None


def write_page(html: str, folder: Path) -> Path:
    """Write advice.html in a folder or, if that name is taken, advice-2.html and so on."""
    prepare_folder(folder)
    numbers = count(2)
    path = folder / "advice.html"
    while True:
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            path = folder / f"advice-{next(numbers)}.html"
    try:
        path.write_bytes(html.encode())
    except OSError:
        path.unlink()
        raise
    return path
