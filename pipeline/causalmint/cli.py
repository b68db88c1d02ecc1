"""The command line: parse, call, print. Everything heavy is imported when it is needed."""

import json
from pathlib import Path
from typing import Any

import click

from causalmint.errors import CausalmintError

FOR_ONE_DATASET = ("ingest", "fit", "generate", "assess")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn what a user can put right into a message, without a traceback."""
        try:
            return super().invoke(ctx)
        except (CausalmintError, OSError) as error:
            lines = map(_printable, str(error).split("\n"))
            raise click.ClickException("\n".join(lines)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="causalmint")
def main() -> None:
    """Build causal-discovery benchmarks whose graphs can be checked.

    Make a workspace with `init`, edit its params.yaml, run `dvc repro`, then `release`.
    """


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a workspace, with git and DVC set up."""
    from causalmint.workflows.init import create_workspace

    committed = create_workspace(folder)
    click.echo(f"{folder} is a workspace. In it, `dvc repro` builds release/candidate.")
    if not committed:
        click.echo("Its files are staged but not committed: git has no user.name and user.email.")


@main.command()
@click.argument(
    "stage", type=click.Choice(["fingerprint", *FOR_ONE_DATASET, "package"]), metavar="STAGE"
)
@click.argument("name", required=False)
@click.option("--handoff", type=FILE, hidden=True)
def stage(stage: str, name: str | None, handoff: Path | None) -> None:
    """Run one stage, as dvc.yaml does.

    STAGE is ingest, fit, generate or assess, for the dataset NAME; or fingerprint or package, for
    all of release.datasets.
    """
    if stage in FOR_ONE_DATASET and not name:
        raise click.UsageError(f"{stage} needs the NAME of a dataset.")
    if stage not in FOR_ONE_DATASET and name is not None:
        raise click.UsageError(f"{stage} covers all of release.datasets, and takes no NAME.")
    from causalmint.metadata.documents import read_json
    from causalmint.stages.workspace import Handoff, Workspace
    from causalmint.workflows.container import run_stage

    workspace = Workspace(Path(), read_json(Handoff, handoff) if handoff else None)
    click.get_current_context().exit(run_stage(workspace, stage, name))


@main.command()
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
def keygen(path: Path) -> None:
    """Write a private key to PATH, and its public key to PATH.pub."""
    from causalmint.publishing.signing import write_keys

    key = write_keys(path)
    click.echo(f"{path} signs releases: keep it secret, and out of git.")
    click.echo(f"{path}.pub checks them: give it to auditors. Its ID is {key.keyid}.")


@main.command()
@click.option("--key", type=FILE, help="Sign with this private key, from `keygen`.")
@click.option("--notes", default="", help="Release notes. By default, which datasets changed.")
@click.option("--dry-run", is_flag=True, help="Check and show everything, and change nothing.")
@json_option
def release(key: Path | None, notes: str, dry_run: bool, as_json: bool) -> None:
    """Seal the candidate as release/VERSION, then publish it.

    It goes to DVC's default remote and to release.hub_repo, where each is set. If this is
    interrupted, run it again.
    """
    from causalmint.publishing.signing import read_private_key
    from causalmint.stages.workspace import Workspace
    from causalmint.workflows.release import release

    outcome = release(Workspace(Path()), read_private_key(key) if key else None, notes, dry_run)
    _report(outcome.as_json() if as_json else outcome.lines())


@main.command()
@click.argument("release")
@click.option("--key", type=FILE, help="Require a signature by this public key.")
@click.option("--replay", is_flag=True, help="Recompute the data, and run the certificate again.")
@json_option
def audit(release: str, key: Path | None, replay: bool, as_json: bool) -> None:
    """Check a release's files, signature and lineage.

    RELEASE is a folder, or owner/name@version on the Hub.
    """
    from causalmint.publishing.audit.run import audit
    from causalmint.publishing.signing import read_public_key

    result = audit(release, read_public_key(key) if key else None, replay)
    _report(result.as_json() if as_json else [*result.lines(), "", result.verdict()])
    click.get_current_context().exit(0 if result.passed else 1)


@main.command()
@click.argument("old")
@click.argument("new")
@json_option
def diff(old: str, new: str, as_json: bool) -> None:
    """Show what changed between two releases, and the version step that it needs.

    OLD and NEW are folders, or owner/name@version on the Hub.
    """
    from causalmint.publishing.diff import compare
    from causalmint.publishing.releases import open_release

    difference = compare(open_release(old), open_release(new))
    _report(difference.as_json() if as_json else difference.lines())


def _report(content: dict[str, Any] | list[str]) -> None:
    if isinstance(content, dict):
        click.echo(json.dumps(content, indent=2))
    else:
        click.echo("\n".join(map(_printable, content)))


def _printable(line: str) -> str:
    """A release's text must not steer the terminal, or pass for a line of ours."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
