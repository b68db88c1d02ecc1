"""fit: source.zarr to data/NAME/model."""

from causalmint.generators.devices import choose_device, choose_threads, describe_device
from causalmint.io.documents import parse
from causalmint.io.stores import Model, open_store, write_model
from causalmint.pipeline.records import running
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.layout import MODEL, SOURCE
from causalmint.schema.stores import SourceAttributes


def run(workspace: Workspace, name: str) -> None:
    device = choose_device(workspace.runtime.device)
    with running(workspace, "fit", name) as job:
        real = open_store(job.inputs / SOURCE, SourceAttributes)
        choose_threads(device, real.sizes.get("variable", 0))
        job.device = describe_device(device)
        generator, params = workspace.generator(name), workspace.dataset(name)
        model = generator.fit(params.model, real, device)
        described = parse(
            generator.model_document, {"kind": params.kind} | model.description, "fit"
        )
        write_model(job.outputs / MODEL, Model(described.model_dump(mode="json"), model.weights))
