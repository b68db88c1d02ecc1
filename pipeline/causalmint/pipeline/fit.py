"""The stage `fit` makes a dataset's model, data/NAME/model, from its source.zarr."""

from causalmint.generators.interface import Deferred
from causalmint.io.documents import parse
from causalmint.io.stores import Model, open_store, write_model
from causalmint.pipeline.hardware import device_for, set_up
from causalmint.pipeline.records import running
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.layout import MODEL, SOURCE
from causalmint.schema.stores import SourceAttributes

# An import would put the code of conditions in this stage's digest, though no model depends on it.
_check_conditions = Deferred("causalmint.pipeline.resources:check_published_conditions")


def run(workspace: Workspace, name: str) -> None:
    """Fit the model of a dataset, and save its description and weights."""
    _check_conditions(workspace, name)
    generator = workspace.generator(name)
    device = device_for(generator, workspace.runtime.device)
    with running(workspace, "fit", name) as work:
        real = open_store(work.inputs / SOURCE, SourceAttributes)
        work.device = set_up(generator, device, real.sizes.get("variable", 0))
        params = workspace.dataset(name)
        model = generator.fit(params.model, real, device)
        fields = {"kind": params.kind} | model.description
        description = parse(generator.model_document, fields, "fit").model_dump(mode="json")
        write_model(work.outputs / MODEL, Model(description, model.weights))
