"""What an audit found."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Unchecked, Verdict

FAULTS_SHOWN = 20


@dataclass
class Check:
    """One named check: what it showed, what it found wrong, and what it could not tell."""

    name: str
    findings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    def add(self, verdict: Verdict) -> None:
        """Take over the faults and the unchecked claims of a part of this check."""
        self.faults += verdict.faults
        self.unchecked += verdict.unchecked


@dataclass
class Audit:
    release: str
    checks: list[Check] = field(default_factory=list)
    signature: str = "unchecked"
    """unsealed, unsigned, unchecked, verified or refused."""
    replayed: bool = False
    """Whether replay was asked for, and the audit passed with it."""
    uncertified: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not any(check.faults for check in self.checks)

    @property
    def unchecked(self) -> list[Unchecked]:
        """All that the release claims and this audit could not check, each thing once."""
        return list(dict.fromkeys(each for check in self.checks for each in check.unchecked))

    def run(self, name: str, work: Callable[[Check], None], dataset: str = "") -> bool:
        """Add a check, and say if it passed. A release can hold anything, so any error fails it.

        The check of a `dataset` names its files from that dataset's folder.
        """
        check = Check(f"{dataset} {name}".strip())
        self.checks.append(check)
        try:
            work(check)
        except CausalmintError as error:
            check.faults += str(error).splitlines()
        except Exception as error:
            check.faults.append(f"This could not be read: {type(error).__name__}: {error}")
        if dataset:
            check.unchecked = [replace(u, file=f"{dataset}/{u.file}") for u in check.unchecked]
        return not check.faults

    def as_json(self) -> dict[str, Any]:
        """Return the whole result, with the unchecked claims in one list."""
        document = {"passed": self.passed, **asdict(self)}
        for check in document["checks"]:
            del check["unchecked"]
        return document | {"unchecked": [asdict(each) for each in self.unchecked]}

    def lines(self, failed_only: bool = False) -> list[str]:
        lines = []
        for check in self.checks:
            if check.faults or not failed_only:
                more = len(check.faults) - FAULTS_SHOWN
                faults = check.faults[:FAULTS_SHOWN]
                if more > 0:
                    faults.append(f"and {more} more.")
                lines.append(f"{'FAIL' if check.faults else 'ok':4}  {check.name}")
                lines += [f"      {line}" for line in (*check.findings, *faults)]
        if self.unchecked and not failed_only:
            lines += ["", "Not checked", *_unchecked_lines(self.unchecked)]
        return lines

    def verdict(self) -> str:
        if not self.passed:
            failed = ", ".join(check.name for check in self.checks if check.faults)
            return f"{self.release} FAILED the audit: {failed}."
        origin = {
            "unsealed": "It is an unsealed candidate.",
            "unsigned": "It is unsigned, so nothing shows who made it.",
            "unchecked": "Its signature was not checked: give the maintainer's key with --key.",
            "verified": "It is signed by the key that you gave.",
        }[self.signature]
        replay = "Its data replay." if self.replayed else "Add --replay to recompute its data."
        if self.uncertified:
            note = f"These have no certificate or replay: {', '.join(self.uncertified)}."
            replay = f"{replay.replace(' data', ' generated data')} {note}"
        rest = "What it could not check is listed above."
        return f"{self.release} passed the audit. {origin} {replay} {rest}"


def _unchecked_lines(unchecked: list[Unchecked]) -> list[str]:
    """Under each reason, a line for each file. Datasets with the same line share it."""
    lines = []
    for reason in dict.fromkeys(each.reason for each in unchecked):
        by_file = defaultdict(list)
        for each in unchecked:
            if each.reason == reason:
                by_file[each.file].append(each)
        own_lines = {file: file + _listing(claims) for file, claims in by_file.items()}
        lines.append(f"      {reason}")
        lines += [f"        {line}" for line in _with_folders_merged(own_lines)]
    return lines


def _listing(claims: list[Unchecked]) -> str:
    """What follows a file's name, such as ": formulas, left_out (that these cannot work)"."""
    names = [f"{c.field} ({c.aspect})".strip() if c.aspect else c.field for c in claims]
    listing = ", ".join(names)
    if not listing:
        return ""
    return f" {listing}" if listing.startswith("(") else f": {listing}"


def _with_folders_merged(line_by_file: dict[str, str]) -> list[str]:
    """Write "a/store.zarr: x" and "b/store.zarr: x" as "{a,b}/store.zarr: x"."""
    folders_by_rest: dict[str, list[str]] = defaultdict(list)
    for file, line in line_by_file.items():
        folder = file.partition("/")[0] if "/" in file else ""
        folders_by_rest[line.removeprefix(folder)].append(folder)
    lines = []
    for rest, folders in folders_by_rest.items():
        where = folders[0] if len(folders) == 1 else "{" + ",".join(folders) + "}"
        lines.append(where + rest)
    return lines
