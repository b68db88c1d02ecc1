"""The stage `assess` certifies a dataset and, only if that succeeds, writes its report.

If nothing but the words of the datacard has changed since it last ran, it keeps what it found then,
and only writes the report again.
"""

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io.documents import write_json
from causalmint.io.stores import open_store, read_model
from causalmint.pipeline.hardware import device_for, set_up
from causalmint.pipeline.records import Work, as_published, intact_record, running
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.schema import layout
from causalmint.schema.datacard import Datacard
from causalmint.schema.release import StageRecord
from causalmint.schema.stores import SourceAttributes, StoreAttributes
from causalmint.tasks.base import Report
from causalmint.tasks.registry import TASK_TYPES, read_assessment


def run(workspace: Workspace, name: str) -> None:
    """Write the assessment, the metrics, the report and the plots of a dataset."""
    earlier = intact_record(workspace, "assess", name)
    if earlier and _is_only_reworded(earlier, workspace.datacard(name)):
        _render_again(workspace, name, earlier)
    else:
        _assess(workspace, name)


def _is_only_reworded(earlier: StageRecord, card: Datacard) -> bool:
    """Say whether the datacard is another than it was, and allows the same plots.

    With the very same datacard, the stage runs only because someone has forced it to.
    """
    has_same_plots = earlier.params["show_real_traces"] == card.show_real_traces
    return has_same_plots and earlier.params != as_published(card)


def _assess(workspace: Workspace, name: str) -> None:
    generator = workspace.generator(name)
    task_type = TASK_TYPES[generator.task_type]
    device = device_for(generator, workspace.runtime.device)
    with running(workspace, "assess", name) as work:
        store, source = _store_and_source(work)
        card = workspace.cleared_datacard(name)
        model = read_model(work.inputs / layout.MODEL, work.inputs / layout.HIDDEN)
        mechanisms = generator.mechanisms(model, device)
        work.device = set_up(generator, device, source.sizes.get("variable", 0))
        try:
            report = task_type.assess(store, mechanisms, source, card)
        except CausalmintError as error:
            raise CausalmintError(f"{work.inputs / layout.STORE}: {error}") from None
        _write(work, report, card, store, source)
    verdict = "it is certified" if mechanisms else "it has no certificate"
    say(f"{name}: {verdict}. See {work.inputs / layout.REPORT}")
    warning = task_type.shortcut_warning(report.assessment)
    if warning:
        say(f"{name}: warning: {warning}")


def _render_again(workspace: Workspace, name: str, earlier: StageRecord) -> None:
    card = workspace.cleared_datacard(name)
    data = workspace.data(name)
    svgs = {path.stem: path.read_bytes() for path in (data / layout.PLOTS).glob("[!.]*.svg")}
    report = Report(read_assessment(data / layout.ASSESSMENT), svgs)
    with running(workspace, "assess", name) as work:
        work.device = earlier.device
        _write(work, report, card, *_store_and_source(work))
    say(f"{name}: only the datacard is new, so the assessment stands. See {data / layout.REPORT}")


def _store_and_source(work: Work) -> tuple[xr.Dataset, xr.Dataset]:
    store = open_store(work.inputs / layout.STORE, StoreAttributes)
    return store, open_store(work.inputs / layout.SOURCE, SourceAttributes)


def _write(
    work: Work, report: Report, card: Datacard, store: xr.Dataset, source: xr.Dataset
) -> None:
    write_json(work.outputs / layout.ASSESSMENT, report.assessment)
    write_json(work.outputs / layout.METRICS, report.assessment.figures())
    page = TASK_TYPES[report.assessment.form].render_report(report, store, source, card)
    (work.outputs / layout.REPORT).write_bytes(page.encode())
    plots = work.outputs / layout.PLOTS
    plots.mkdir()
    for title, svg in report.svgs.items():
        (plots / f"{title}.svg").write_bytes(svg)
