"""`advise` goes from a table to `Advice`, which shows as a page, as text, as JSON or as frames."""

import textwrap
from itertools import permutations
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalmint.advising import wording
from causalmint.advising.findings import Finding
from causalmint.advising.options import checked_options
from causalmint.advising.page import notebook_html, page_html, prepare_folder, write_page
from causalmint.advising.reading import Given, PathLike, read_series
from causalmint.advising.study import Study, run_study
from causalmint.errors import CausalmintError, install_advice
from causalmint.io.figures import can_draw
from causalmint.io.pages import aligned
from causalmint.progress import say
from causalmint.tables.cells import Note
from causalmint.transfer.answers import pairs_among

EDGES_PRINTED = 15
LINE_WIDTH = 100


class Advice:
    """This says which method to trust on a table, and what each method finds there.

    It prints as a summary, in a terminal and in a notebook.

    Attributes:
        recommended: The name of the method.
        page: The file that the page was last written to, if any.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.recommended = study.recommendation.method
        self.page: Path | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each method, with the best on the twins first.

        `auroc`, with the 95% interval from `low` to `high`, is on the twins, as `false_share` and
        `recall` of the kept edges are. `real_auroc` is the mean on real systems. `kept` counts the
        edges on the table, and `unlike_twins` says whether the method behaves otherwise there.
        """
        record = self.study.record
        rows = []
        for name, finding in self.study.findings.items():
            trial = finding.trial
            rows.append(
                {
                    **_auroc_entry(name, finding),
                    "false_share": trial.false_share.value if trial.false_share else np.nan,
                    "recall": trial.recall.value if trial.recall else np.nan,
                    "real_auroc": record.real_auroc(name).value
                    if name in record.methods
                    else np.nan,
                    "kept": int(finding.kept.sum()),
                    "unlike_twins": finding.unlike is not None,
                }
            )
        return pd.DataFrame(rows)

    def edges(self, method: str | None = None) -> pd.DataFrame:
        """Return `cause`, `effect`, `score` and `kept` for every ordered pair, the highest first.

        By default they are the recommended method's, which also has each edge's `stability`.
        """
        name = method or self.recommended
        findings = self.study.findings
        if name not in findings:
            raise CausalmintError(f'"{name}" did not run. Choose from {", ".join(findings)}.')
        frame = pd.DataFrame(self._edges(findings[name]))
        if name == self.recommended:
            stability = np.pad(self.study.stability, (0, len(self.study.series.unusable)))
            frame["stability"] = stability[pairs_among(len(stability))]
        return frame.sort_values("score", ascending=False, kind="stable", ignore_index=True)

    def save(self, folder: PathLike = ".") -> Path:
        """Write the page as advice.html in a folder, and return its path.

        No file is replaced. If that name is taken, the page is advice-2.html, and so on.
        """
        self.page = write_page(page_html(self.study), Path(folder).expanduser())
        return self.page

    def as_json(self) -> dict[str, Any]:
        """Return what `causalmint advise --json` prints."""
        methods = [
            {**_auroc_entry(name, finding), "edges": self._edges(finding)}
            for name, finding in self.study.findings.items()
        ]
        return {"recommended": self.recommended, "methods": methods}

    def lines(self) -> list[str]:
        """Return the summary as lines of text."""
        study = self.study
        lines = [f"Recommended: {self.recommended}", *_wrapped(study.recommendation.reasons), ""]
        lines += [*aligned(wording.method_table(study)), ""]
        lines += _wrapped([wording.describe_optimism(study), wording.describe_graph(study)])
        header, *edges = wording.edge_table(study)
        if edges:
            lines += ["", *aligned([header, *edges[:EDGES_PRINTED]])]
        if len(edges) > EDGES_PRINTED:
            lines.append(f"and {len(edges) - EDGES_PRINTED:,} more")
        return lines

    def notices(self) -> list[str]:
        """Return the warnings, and say which data and methods were not used."""
        study = self.study
        return [
            *wording.describe_data_used(study),
            *(f"Left out {name}: {reason}" for name, reason in study.failures.items()),
            *wording.describe_extras(study),
            *(f"Warning: {warning}" for warning in wording.warnings_on_recommended(study)),
        ]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return notebook_html(self.study)

    def _edges(self, finding: Finding) -> list[dict[str, Any]]:
        """Return every ordered pair. Those of an unusable variable have the lowest score."""
        series = self.study.series
        names = [*series.variables, *series.unusable]
        padding = (0, len(series.unusable))
        lowest = finding.scores[pairs_among(len(series.variables))].min()
        scores = np.pad(finding.scores, padding, constant_values=lowest)
        kept = np.pad(finding.kept, padding)
        return [
            {
                "cause": names[cause],
                "effect": names[effect],
                "score": float(scores[cause, effect]),
                "kept": bool(kept[cause, effect]),
            }
            for cause, effect in permutations(range(len(names)), 2)
        ]


def advise(table: Given, *, out: PathLike | None = None, seed: int = 0, **options: Any) -> Advice:
    """Say which method to trust on a table of time series, and which graph it finds there.

    The methods run on the table, and on twins of it: simulations with random graphs that are known.
    It needs no workspace, sends nothing anywhere, and reports its progress on standard error.

    Example:
        ```python
        advice = causalmint.advise(frame, episode="patient", drop=["ward"])
        advice.edges().query("kept")
        ```

    Args:
        table: A DataFrame, a path, several paths, or an array (time, variable) or
            (episode, time, variable). A frame's index counts as a column, unless it only numbers
            the rows.
        out: A folder to write the page in. By default nothing is written.
        seed: The seed of the twins and the resamples.
        **options: How to read the table, as for `causalmint add`, with `_` for `-`. `valid` and
            `trend` are dicts by variable, such as `{"pH": {"min": 6.5, "max": 8}}`.

    Raises:
        CausalmintError: If the table is ambiguous, too wide or too short. The message gives the
            options that settle it.
    """
    return give_advice(table, checked_options(options), out, seed, {"out": out and str(out)}, say)


def give_advice(
    table: Given,
    options: dict[str, Any],
    out: PathLike | None,
    seed: int,
    typed: dict[str, Any],
    note: Note,
) -> Advice:
    """Do the work of `advise`, and `note` what was read and used.

    `typed` holds the other arguments as they were given, for the command that settles a question.
    """
    if not can_draw():
        raise CausalmintError(install_advice("`advise`", "matplotlib", extra=None))
    from threadpoolctl import threadpool_limits  # The light install lacks it.

    if not isinstance(seed, Integral) or seed < 0:
        raise CausalmintError(f"The seed should be a whole number from 0, not {seed!r}.")
    series = read_series(table, options, typed | {"seed": seed or None})
    if out is not None:
        prepare_folder(Path(out).expanduser())
    for line in [*series.summary.lines(), *series.notes]:
        note(line)
    with threadpool_limits(1):  # On matrices this small, more threads only burn time.
        advice = Advice(run_study(series, int(seed)))
    for line in advice.notices():
        note(line)
    if out is not None:
        note(f"Wrote {advice.save(out)}")
    return advice


def _auroc_entry(name: str, finding: Finding) -> dict[str, Any]:
    score = finding.trial.auroc
    return {"method": name, "auroc": score.value, "low": score.low, "high": score.high}


def _wrapped(sentences: list[str]) -> list[str]:
    return textwrap.wrap(" ".join(sentences), LINE_WIDTH)
