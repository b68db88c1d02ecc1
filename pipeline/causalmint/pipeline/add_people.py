"""`add --observed` would release every row, so it is refused here for a table about people.

Only a datacard can settle whether a table is about people, and `release` asks it again. These are
the signs that can be seen before anyone has written one.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from causalmint.errors import CausalmintError
from causalmint.io.documents import parse, read_yaml
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.sources import SeriesSource, files_in

PERSON = re.compile(
    r"\b(patient|subject|participant|person|people|respondent|volunteer|student|pupil|employee"
    r"|customer|user|athlete|u?subj|mrn|hadm|(icu ?)?stay)s?(id)?\b"
)
"""This word in the title of a key, or in the names of files, says that each series is someone's."""
TRAIT = re.compile(
    r"gender|sex|ethnicity|(date of )?birth( date| year)?|dob|(patient|participant|subject) .+"
)
"""A variable of this name describes a person."""
REFUSAL = (
    "--observed releases every row, so it is not for people.\n"
    "Without it, `add` drafts a generator, whose release holds none of the rows."
)


class _Origin(BaseModel):
    people: bool | None = None


class _Card(BaseModel):
    """This is the one key of a datacard that is read here."""

    origin: _Origin = _Origin()


def refuse_people(
    workspace: Workspace,
    name: str,
    source: SeriesSource,
    files: Iterable[str],
    variables: list[str],
) -> None:
    """Refuse a table that a datacard says is about people, or that looks so and has no datacard.

    `files` are the names of the source's files.
    """
    for dataset in [name, *_with_the_same_files(workspace, source)]:
        if _describes_people(workspace, dataset):
            raise CausalmintError(
                f"The datacard of {dataset} says that this table describes people. {REFUSAL}"
            )
    sign = next(_signs_of_people(source, files, variables), None)
    if sign and _describes_people(workspace, name) is None:
        raise CausalmintError(
            f"{sign} suggests that the table describes people. {REFUSAL}\n"
            f"If it does not, rename that, or first write datacards/{name}.yaml with "
            "origin.people: false."
        )


def _describes_people(workspace: Workspace, name: str) -> bool | None:
    """Return what a dataset's datacard says of people, or None if it is silent or not there.

    The workspace's own card need not be complete, so that an unfinished one is still heard.
    """
    path = workspace.own_datacard_path(name)
    if path.is_file():
        return parse(_Card, read_yaml(path), path).origin.people
    with suppress(CausalmintError):
        return workspace.datacard(name).origin.people
    return None


def _with_the_same_files(workspace: Workspace, source: SeriesSource) -> Iterator[str]:
    """Yield the workspace's datasets that read one of these tables, by its path or its hash."""
    paths = {file.path for file in source.files}
    hashes = {file.sha256 for file in source.files if file.sha256}
    for name, params in workspace.params.datasets.items():
        if any(file.path in paths or file.sha256 in hashes for file in files_in(params.source)):
            yield name


def _signs_of_people(
    source: SeriesSource, files: Iterable[str], variables: list[str]
) -> Iterator[str]:
    for column in filter(None, [source.episode, source.entity, *source.drop]):
        if PERSON.search(_words(column)):
            yield f'The column "{column}"'
    names = [*(file.name for file in source.files), *(Path(file).name for file in files)]
    if len(source.files) > 1:  # One file's folder can be anything, such as /home/user.
        names += [Path(file.path).parent.name for file in source.files if file.path]
    for name in names:
        if PERSON.search(_words(name)):
            yield f'The name "{name}"'
    for variable in [*variables, *source.drop]:
        if TRAIT.fullmatch(_words(variable)):
            yield f'The variable "{variable}"'


def _words(title: str) -> str:
    """Write a title such as "PatientID" or "subject_07" as words in lower case."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", title)).lower()
