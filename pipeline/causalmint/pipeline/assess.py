"""The stage `assess` certifies a dataset and, only if that succeeds, writes its report."""

from causalmint.devices import choose_device, choose_threads, describe_device
from causalmint.errors import CausalmintError
from causalmint.io.documents import write_json
from causalmint.io.stores import open_store, read_model
from causalmint.pipeline.records import running
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.schema import layout
from causalmint.schema.stores import SourceAttributes, StoreAttributes
from causalmint.tasks.registry import TASK_TYPES


def run(workspace: Workspace, name: str) -> None:
    """Write the assessment, the metrics, the report and the plots of a dataset."""
    device = choose_device(workspace.runtime.device)
    with running(workspace, "assess", name) as work:
        store = open_store(work.inputs / layout.STORE, StoreAttributes)
        generator = workspace.generator(name)
        task_type = TASK_TYPES[generator.task_type]
        card = workspace.cleared_datacard(name)
        model = read_model(work.inputs / layout.MODEL, work.inputs / layout.HIDDEN)
        mechanisms = generator.mechanisms(model, device)
        source = open_store(work.inputs / layout.SOURCE, SourceAttributes)
        choose_threads(device, source.sizes.get("variable", 0))
        work.device = describe_device(device)
        try:
            report = task_type.assess(store, mechanisms, source, card)
        except CausalmintError as error:
            raise CausalmintError(f"{work.inputs / layout.STORE}: {error}") from None

        write_json(work.outputs / layout.ASSESSMENT, report.assessment)
        write_json(work.outputs / layout.METRICS, report.assessment.figures())
        page = task_type.render_report(report, StoreAttributes(**store.attrs), card)
        (work.outputs / layout.REPORT).write_bytes(page.encode())
        plots = work.outputs / layout.PLOTS
        plots.mkdir()
        for title, svg in report.svgs.items():
            (plots / f"{title}.svg").write_bytes(svg)
    verdict = "it is certified" if mechanisms else "it has no certificate"
    say(f"{name}: {verdict}. See {work.inputs / layout.REPORT}")
    warning = task_type.shortcut_warning(report.assessment)
    if warning:
        say(f"{name}: warning: {warning}")
