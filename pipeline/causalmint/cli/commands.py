"""The command line: parse, call, print. Everything heavy is imported when it is needed."""

import csv
import errno
import json
import os
from pathlib import Path
from typing import Any

import click

from causalmint.errors import CausalmintError

FOR_ONE_DATASET = ("ingest", "fit", "generate", "assess")
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
ADVICE = {
    **dict.fromkeys(
        [errno.ENOSPC, errno.EDQUOT, errno.EFBIG], "Make room on the disk, and run this again."
    ),
    **dict.fromkeys(
        [errno.EACCES, errno.EROFS], "Check the permissions of that place, and run this again."
    ),
}
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
diagonal_option = click.option("--diagonal", is_flag=True, help="Score self-edges too.")
by_option = click.option(
    "--by",
    type=click.Choice(["variable", "node"]),
    default="variable",
    help="For dynamical systems, what edges are scored between. By default, variables.",
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn what a user can put right into a message, without a traceback."""
        try:
            return super().invoke(ctx)
        except (CausalmintError, OSError) as error:
            advice = filter(None, [ADVICE.get(getattr(error, "errno", 0))])
            lines = map(_printable, [*str(error).split("\n"), *advice])
            raise click.ClickException("\n".join(lines)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="causalmint")
def main() -> None:
    """Build causal-discovery benchmarks whose graphs can be checked.

    Make a workspace with `init`, `add` a table, run `dvc repro`, then `release`.
    """


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a workspace, with git and DVC set up."""
    from causalmint.pipeline.init import create_workspace

    committed = create_workspace(folder)
    click.echo(f"{folder} is a workspace. In it, `dvc repro` builds the weather examples.")
    click.echo("`causalmint add NAME FILE` puts your own data in their place.")
    if not committed:
        click.echo("Its files are staged but not committed: git has no user.name and user.email.")


def _columns(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> object:
    """Return one name, or several. An option that is given once may list them with commas."""
    names = [name.strip() for name in (next(csv.reader(texts)) if len(texts) == 1 else texts)]
    return names[0] if len(names) == 1 else names


def _lines(_context: click.Context, _option: click.Parameter, lines: tuple[int, ...]) -> object:
    return lines[0] if len(lines) == 1 else lines


def _ranges(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> object:
    ranges = {}
    for text in texts:
        try:
            name, limits = text.rsplit("=", 1)
            ends = zip(("min", "max"), limits.split(":"), strict=True)
            ranges[name] = {end: float(limit) for end, limit in ends if limit}
        except ValueError:
            raise click.BadParameter(f'"{text}" is not like pH=6.5:8 or speed=0:') from None
    return ranges


@main.command()
@click.argument("name")
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--time",
    metavar="COL[,COL]",
    multiple=True,
    callback=_columns,
    help="Several are joined by a space. Repeatable.",
)
@click.option(
    "--time-format", help='Such as "%d/%m/%Y %H:%M", or elapsed, quarter, unix or seconds.'
)
@click.option("--timezone", help="Of local times that pass through a change of the clocks.")
@click.option("--step", help="Average in bins this long, such as 2h or 1MS. 1B is a working day.")
@click.option(
    "--order",
    type=click.Choice(["oldest-first", "newest-first"]),
    help="Take the rows as steps in this order, with no time.",
)
@click.option("--entity", metavar="COL", help="In long form, what each row is about.")
@click.option("--episode", metavar="COL", help="What tells separate series apart.")
@click.option(
    "--each-file",
    type=click.Choice(["episode", "part", "entity"]),
    help="What each of several files is. By default, an episode.",
)
@click.option(
    "--name-after-files",
    is_flag=True,
    default=None,
    help="With --each-file entity, name variables after the files, and so release their names.",
)
@click.option(
    "--missing",
    metavar="[NAME=]CODE",
    multiple=True,
    help="How a gap is written, everywhere or in one column or variable. Repeatable.",
)
@click.option(
    "--real",
    metavar="NAME[=VALUE]",
    multiple=True,
    help="A value that is no code and is not wild, or all of a column's. Repeatable.",
)
@click.option("--suffix", multiple=True, help="A flag or unit that follows numbers. Repeatable.")
@click.option("--drop", metavar="NAME", multiple=True, help="A column or variable. Repeatable.")
@click.option(
    "--valid",
    metavar="NAME=MIN:MAX",
    multiple=True,
    callback=_ranges,
    help="Values outside become gaps. Repeatable.",
)
@click.option("--separator", help="Between cells: a character, `tab` or `space`.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--encoding", help="Of text that is not UTF-8, such as cp1252 or utf-16.")
@click.option("--sheet", help="Of a workbook with several.")
@click.option("--array", help="Of an .npz, .mat or HDF5 file with several.")
@click.option("--transpose", is_flag=True, default=None, help="The steps are columns.")
@click.option(
    "--header",
    metavar="LINE",
    type=int,
    multiple=True,
    callback=_lines,
    help="Of the column names, or 0 for none. Several are joined by a space.",
)
@click.option("--first-row", metavar="LINE", type=int, help="On which the data start.")
@click.option("--footer", metavar="COUNT", type=int, help="Of the lines below the data.")
@click.option("--skip", metavar="LINE", type=int, multiple=True, help="Not data. Repeatable.")
@click.option("--coordinates", type=FILE, help="Each variable's latitude and longitude.")
@click.option("--distances", type=FILE, help="Rows of from, to and distance, or a square table.")
@click.option("--within", type=float, help="Join places this near: in km, or the table's unit.")
@click.option("--edges", type=FILE, help="The graph, as rows of cause and effect.")
@click.option("--matrix", type=FILE, help="The graph, with causes in rows.")
@click.option("--replace", is_flag=True, help="Redo the dataset NAME, and keep what is not given.")
@click.option(
    "--unset",
    metavar="KEY",
    multiple=True,
    help="With --replace, forget an earlier option, or the edits to model or sample. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Show what is understood, and change nothing.")
@json_option
def add(
    name: str, files: tuple[Path, ...], replace: bool, dry_run: bool, as_json: bool, **given: Any
) -> None:
    """Add real series to params.yaml as the dataset NAME, and draft its datacard.

    Each FILE is text, a workbook, Parquet, NetCDF, .npy, .npz, .mat or HDF5, or a folder of them.
    What the options leave open is found and recorded. Doubts are listed together, with a command
    that settles them. With --replace and no FILE, the earlier files are read again.
    """
    from causalmint.pipeline.add import add
    from causalmint.pipeline.workspace import Workspace

    options = {key: list(v) if isinstance(v, tuple) else v for key, v in given.items()}
    options["separator"] = SEPARATORS.get(given["separator"], given["separator"])
    added = add(Workspace(Path()), name, list(files), options, replace, dry_run)
    _report(added.as_json() if as_json else added.lines())


@main.command()
@click.argument("name")
@click.argument("new_name", required=False)
@click.option("--datacard", "only_datacard", is_flag=True, help="Copy only the datacard.")
def copy(name: str, new_name: str | None, only_datacard: bool) -> None:
    """Copy the catalogue's entry and datacard NAME into the workspace, to edit them.

    With NEW_NAME, the copy is another dataset. To build it, list it in release.datasets.
    """
    from causalmint.pipeline.editing import copy_from_catalogue
    from causalmint.pipeline.workspace import Workspace

    written = copy_from_catalogue(Workspace(Path()), name, new_name, only_datacard)
    click.echo(f"Wrote {' and '.join(written)}.")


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
    from causalmint.io.documents import read_json
    from causalmint.pipeline.container import run_stage
    from causalmint.pipeline.workspace import Handoff, Workspace

    workspace = Workspace(Path(), read_json(Handoff, handoff) if handoff else None)
    click.get_current_context().exit(run_stage(workspace, stage, name))


@main.command()
@click.argument("name")
@click.option("--design", is_flag=True, help="Compare the backbones and kinds of sharing instead.")
@json_option
def ablate(name: str, design: bool, as_json: bool) -> None:
    """Fit the dataset NAME again without each part of its generator, and compare their fidelity.

    It takes as long as one build for each row, and changes nothing in the workspace.
    """
    from causalmint.pipeline.ablate import ablate
    from causalmint.pipeline.workspace import Workspace

    table = ablate(Workspace(Path()), name, design)
    _report(table.as_json() if as_json else table.lines())


@main.command()
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
def keygen(path: Path) -> None:
    """Write a private key to PATH, and its public key to PATH.pub."""
    from causalmint.release.publish import hide_from_git
    from causalmint.release.signing import write_keys

    key = write_keys(path)
    ignored = " git now ignores it." if hide_from_git(path) else ""
    click.echo(f"{path} signs releases: keep it secret.{ignored}")
    click.echo(f"{path}.pub checks them: give it to auditors. Its ID is {key.keyid}.")


@main.command()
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
    from causalmint.pipeline.workspace import Workspace
    from causalmint.release.publish import release

    outcome = release(Workspace(Path()), key, notes, dry_run, public)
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
    from causalmint.release.audit.run import audit
    from causalmint.release.signing import read_public_key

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
    from causalmint.release.diff import compare
    from causalmint.release.loading import open_release

    difference = compare(open_release(old), open_release(new))
    _report(difference.as_json() if as_json else difference.lines())


@main.command()
@click.argument("release")
@click.argument("name")
@click.argument("predictions", type=FILE)
@click.option("--graph", type=FILE, help="The method's own yes-or-no graph, for SHD.")
@diagonal_option
@by_option
@json_option
def score(
    release: str,
    name: str,
    predictions: Path,
    graph: Path | None,
    diagonal: bool,
    by: Any,
    as_json: bool,
) -> None:
    """Score a method's output on the dataset NAME, beside the controls.

    PREDICTIONS is a .npy or CSV file. For series it is a matrix with causes in rows, or a list of
    cause, effect and score. For pairs it is a number for each, positive where the first column
    causes the second. For ACRE's problems it is a row of four labels for each. RELEASE is a
    folder, or owner/name@version on the Hub.
    """
    from causalmint.evaluation.results import leaderboard_lines, leaderboard_warnings
    from causalmint.release.loading import open_release
    from causalmint.tasks.scoring import score_predictions

    given = {"scores": predictions, "graph": graph} if graph else predictions
    board = score_predictions(open_release(release).store(name), given, diagonal, by)
    _report(board.rows() if as_json else leaderboard_lines(board))
    for warning in leaderboard_warnings(board) if as_json else ():
        click.echo(_printable(f"Warning: {warning}"), err=True)


@main.command()
@click.argument("release")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    multiple=True,
    help="One that ships, or your module:function. Repeatable. By default, all that ship.",
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600.0,
    show_default=True,
    help="For each task and seed.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=os.cpu_count(),
    help="Runs at once. By default, cores.",
)
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="leaderboard",
    show_default=True,
    help="For the leaderboard, and the finished runs.",
)
@click.option("--afresh", is_flag=True, help="Repeat the runs that are finished.")
@diagonal_option
@by_option
@json_option
def bench(
    release: str, names: tuple[str, ...], methods: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Run methods on the datasets NAME under one protocol, and write their leaderboard.

    If this is interrupted, run it again. RELEASE is a folder, or owner/name@version on the Hub.
    """
    from causalmint.evaluation.results import leaderboard_lines
    from causalmint.release.bench import Options, bench

    boards = bench(release, names, methods, Options(**options)).boards
    if as_json:
        _report([row for board in boards for row in board.rows()])
    else:
        _report(
            [line for b in boards for line in ("", b.dataset, *leaderboard_lines(b, ranks=True))][
                1:
            ]
        )


def _report(content: dict[str, Any] | list[dict[str, Any]] | list[str]) -> None:
    lines = [line for line in content if isinstance(line, str)]
    if isinstance(content, dict) or not lines:
        click.echo(json.dumps(content, indent=2))
    else:
        click.echo("\n".join(map(_printable, lines)))


def _printable(line: str) -> str:
    """A release's text must not steer the terminal, or pass for a line of ours."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
