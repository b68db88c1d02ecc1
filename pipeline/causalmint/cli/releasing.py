"""With these commands a maintainer publishes a release, and an auditor checks it."""

from pathlib import Path

import click

from causalmint.cli.common import (
    FILE,
    json_option,
    require_full_install,
    show,
    show_json,
    show_lines,
)


@click.command()
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
def keygen(path: Path) -> None:
    """Write a private key to PATH, and its public key to PATH.pub."""
    require_full_install("cryptography")
    from causalmint.release.publish import hide_from_git
    from causalmint.release.signing import write_keys

    key = write_keys(path)
    ignored = " git now ignores it." if hide_from_git(path) else ""
    click.echo(f"{path} signs releases: keep it secret.{ignored}")
    click.echo(f"{path}.pub checks them: give it to auditors. Its ID is {key.keyid}.")


@click.command()
@click.option("--key", type=FILE, help="Sign with this private key, from `keygen`.")
@click.option("--notes", default="", help="Release notes. By default, which datasets changed.")
@click.option(
    "--public",
    is_flag=True,
    help="Let anyone see the Hub repository, if it is new. One that exists stays as it is.",
)
@click.option("--dry-run", is_flag=True, help="Check and show everything, and change nothing.")
@json_option
def release(key: Path | None, notes: str, public: bool, dry_run: bool, as_json: bool) -> None:
    """Seal the candidate as release/VERSION, then publish it.

    It goes to DVC's default remote and to release.hub_repo, where each is set. If this is
    interrupted, run it again.
    """
    require_full_install("dvc")
    from causalmint.pipeline.workspace import Workspace
    from causalmint.release.publish import release

    show(release(Workspace(Path()), key, notes, dry_run, public), as_json)


@click.command()
@click.argument("release")
@click.option("--key", type=FILE, help="Require a signature by this public key.")
@click.option("--replay", is_flag=True, help="Recompute the data, and run the certificate again.")
@json_option
def audit(release: str, key: Path | None, replay: bool, as_json: bool) -> None:
    """Check a release's files, signature and lineage.

    RELEASE is a folder, or owner/name@version on the Hub.
    """
    require_full_install("cryptography")
    from causalmint.release.audit.run import audit
    from causalmint.release.signing import read_public_key

    public_key = read_public_key(key) if key else None
    report = audit(release, public_key, replay)
    if as_json:
        show_json(report.as_json())
    else:
        show_lines([*report.lines(), "", report.verdict()])
    click.get_current_context().exit(0 if report.passed else 1)


@click.command()
@click.argument("old")
@click.argument("new")
@json_option
def diff(old: str, new: str, as_json: bool) -> None:
    """Show what changed between two releases, and the version step that it needs.

    OLD and NEW are folders, or owner/name@version on the Hub.
    """
    from causalmint.release.diff import compare
    from causalmint.release.loading import open_release

    show(compare(open_release(old), open_release(new)), as_json)


COMMANDS = [keygen, release, audit, diff]
