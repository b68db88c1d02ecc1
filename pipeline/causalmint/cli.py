"""The command line: parse, call, print. Everything heavy is imported when it is needed."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from causalmint.errors import CausalmintError

FOR_ONE_DATASET = ("ingest", "fit", "generate", "assess")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn what a user can put right into a message, without a traceback."""
        try:
            return super().invoke(ctx)
        except (CausalmintError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="causalmint")
def main() -> None:
    """Build causal-discovery benchmarks whose graphs can be checked.

    Edit params.yaml, then run `dvc repro`.
    """


@main.command()
@click.argument(
    "stage", type=click.Choice(["fingerprint", *FOR_ONE_DATASET, "package"]), metavar="STAGE"
)
@click.argument("name", required=False)
def stage(stage: str, name: str | None) -> None:
    """Run one stage, as dvc.yaml does.

    STAGE is ingest, fit, generate or assess, for the dataset NAME; or fingerprint or package, for
    all of release.datasets.
    """
    if stage in FOR_ONE_DATASET and name is None:
        raise click.UsageError(f"{stage} needs the NAME of a dataset.")
    if stage not in FOR_ONE_DATASET and name is not None:
        raise click.UsageError(f"{stage} covers all of release.datasets, and takes no NAME.")
    from causalmint.stages.workspace import Workspace

    arguments = [] if name is None else [name]
    import_module(f"causalmint.stages.{stage}").run(Workspace(Path()), *arguments)
