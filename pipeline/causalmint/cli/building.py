"""With these commands a maintainer makes a workspace, fills it with datasets, and builds them."""

import atexit
import csv
import gc
from pathlib import Path
from typing import Any

import click

from causalmint.cli.common import FILE, json_option, require_full_install, show

DATASET_STAGES = ("ingest", "fit", "generate", "assess")
OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's default, a short stage spends much of its time searching its imports for garbage."""
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
TREATMENTS = ("increments", "differences", "detrend", "keep")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a workspace, with git and DVC set up."""
    require_full_install("dvc")
    from causalmint.pipeline.init import create_workspace

    committed = create_workspace(folder)
    click.echo(f"{folder} is a workspace. In it, `dvc repro` builds the weather examples.")
    click.echo("`causalmint add NAME FILE` puts your own data in their place.")
    if not committed:
        click.echo("Its files are staged but not committed: git has no user.name and user.email.")


@click.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """Show the catalogue's datasets, and the methods.

    In a workspace, its own datasets are shown too, and which datasets are built.
    """
    from causalmint.pipeline.listing import make_listing

    show(make_listing(Path()), as_json)


@click.command()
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


def plain_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `add` with lists for tuples, and with the separator's character."""
    plain = {key: list(each) if isinstance(each, tuple) else each for key, each in options.items()}
    return plain | {"separator": SEPARATORS.get(options["separator"], options["separator"])}


def _parse_columns(_context: object, _option: object, texts: tuple[str, ...]) -> object:
    """Return one name, or several. An option that is given once may list them with commas."""
    given = next(csv.reader(texts)) if len(texts) == 1 else texts
    names = [name.strip() for name in given]
    return names[0] if len(names) == 1 else names


def _parse_lines(_context: object, _option: object, lines: tuple[int, ...]) -> object:
    """Return one line number, or several."""
    return lines[0] if len(lines) == 1 else lines


def _parse_ranges(_context: object, _option: object, texts: tuple[str, ...]) -> object:
    """Return each NAME=MIN:MAX as `source.valid` has it. Either end may be left empty."""
    ranges = {}
    for text in texts:
        try:
            name, limits = text.rsplit("=", 1)
            ends = zip(("min", "max"), limits.split(":"), strict=True)
            ranges[name] = {end: float(limit) for end, limit in ends if limit}
        except ValueError:
            raise click.BadParameter(f'"{text}" is not like pH=6.5:8 or speed=0:') from None
    return ranges


def _parse_treatments(_context: object, _option: object, texts: tuple[str, ...]) -> object:
    """Return each NAME=TREATMENT as `source.trend` has it."""
    treatments = {}
    for text in texts:
        name, _, treatment = text.rpartition("=")
        if not name or treatment not in TREATMENTS:
            raise click.BadParameter(f'"{text}" is not NAME= and one of {", ".join(TREATMENTS)}')
        treatments[name] = treatment
    return treatments


@click.command()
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
    callback=_parse_columns,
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
    callback=_parse_ranges,
    help="Values outside become gaps. Repeatable.",
)
@click.option(
    "--trend",
    metavar="NAME=HOW",
    multiple=True,
    callback=_parse_treatments,
    help="Model a running total's `increments` or a variable's `differences`, or `detrend` or "
    "`keep` it. Repeatable.",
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
    callback=_parse_lines,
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
@click.option(
    "--suite",
    is_flag=True,
    default=None,
    help="Draft many graphs in the table's own shape, under conditions such as noise and gaps.",
)
@click.option(
    "--observed",
    is_flag=True,
    default=None,
    help="Release the real rows themselves, with --edges as their known graph. Never for people.",
)
@click.option(
    "--open-pairs",
    type=FILE,
    help="With --observed, rows of two variables between which the truth is not known.",
)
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
    name: str, files: tuple[Path, ...], replace: bool, dry_run: bool, as_json: bool, **options: Any
) -> None:
    """Add real series to params.yaml as the dataset NAME, and draft its datacard.

    Each FILE is text, a workbook, Parquet, NetCDF, .npy, .npz, .mat or HDF5, or a folder of them.
    What the options leave open is found and recorded. Whatever is ambiguous is listed, with a
    command that settles it. With --replace and no FILE, the earlier files are read again.
    """
    require_full_install("dvc")
    from causalmint.pipeline.add import add_dataset
    from causalmint.pipeline.workspace import Workspace

    options = plain_options(options)
    show(add_dataset(Workspace(Path()), name, list(files), options, replace, dry_run), as_json)


@click.command()
@click.argument(
    "stage", type=click.Choice(["fingerprint", *DATASET_STAGES, "package"]), metavar="STAGE"
)
@click.argument("name", required=False)
@click.option("--handoff", "handoff_file", type=FILE, hidden=True)
def stage(stage: str, name: str | None, handoff_file: Path | None) -> None:
    """Run one stage, as dvc.yaml does.

    STAGE is ingest, fit, generate or assess, for the dataset NAME; or fingerprint or package, for
    all of release.datasets.
    """
    if stage in DATASET_STAGES and not name:
        raise click.UsageError(f"{stage} needs the NAME of a dataset.")
    if stage not in DATASET_STAGES and name is not None:
        raise click.UsageError(f"{stage} covers all of release.datasets, and takes no NAME.")
    require_full_install("torch")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Otherwise every imported module is searched once more at exit.
    from causalmint.io.documents import read_json
    from causalmint.pipeline.container import run_stage
    from causalmint.pipeline.workspace import Handoff, Workspace

    handoff = read_json(Handoff, handoff_file) if handoff_file else None
    status = run_stage(Workspace(Path(), handoff), stage, name)
    click.get_current_context().exit(status)


@click.command()
@click.option(
    "--jobs",
    type=click.IntRange(1),
    help="Datasets at once. By default, as many as the cores and the memory allow.",
)
def repro(jobs: int | None) -> None:
    """Do what `dvc repro` does, but build several datasets at once."""
    require_full_install("dvc")
    from causalmint.pipeline.repro import repro
    from causalmint.pipeline.workspace import Workspace

    repro(Workspace(Path()), jobs)


@click.command()
@click.argument("name")
@click.option("--design", is_flag=True, help="Compare the backbones and kinds of sharing instead.")
@json_option
def ablate(name: str, design: bool, as_json: bool) -> None:
    """Fit the dataset NAME again without each part of its generator, and compare their fidelity.

    It takes as long as one build for each row, and changes nothing in the workspace.
    """
    require_full_install("torch")
    from causalmint.pipeline.ablate import ablate
    from causalmint.pipeline.workspace import Workspace

    show(ablate(Workspace(Path()), name, design), as_json)


COMMANDS = [init, list_all, copy, add, repro, stage, ablate]
