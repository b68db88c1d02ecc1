"""An audit's result is a list of checks, and a list of the claims that it could not check."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Unchecked, Verdict

FAULTS_SHOWN = 20
ABOUT_SIGNATURE = {
    "unsealed": "It is an unsealed candidate.",
    "unsigned": "It is unsigned, so nothing shows who made it.",
    "unchecked": "Its signature was not checked: give the maintainer's key with --key.",
    "verified": "It is signed by the key that you gave.",
}


@dataclass
class Check:
    """A check collects what it showed, what it found wrong, and what it could not tell."""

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
    """This is the result of auditing the release that the user called `release`."""

    release: str
    checks: list[Check] = field(default_factory=list)
    signature: str = "unchecked"
    """unsealed, unsigned, unchecked, verified or refused."""
    replayed: bool = False
    """Whether replay was asked for, and the audit passed with it."""
    certified: list[str] = field(default_factory=list)
    """The datasets that were generated, and so can be replayed."""
    uncertified: list[str] = field(default_factory=list)
    """The datasets that were not generated, and so have no certificate."""

    @property
    def passed(self) -> bool:
        """Whether no check has found a fault."""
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
            check.unchecked = [
                replace(claim, file=f"{dataset}/{claim.file}") for claim in check.unchecked
            ]
        return not check.faults

    def as_json(self) -> dict[str, Any]:
        """Return the whole result, with the unchecked claims in one list."""
        document = {"passed": self.passed, **asdict(self)}
        for check in document["checks"]:
            del check["unchecked"]
        return document | {"unchecked": [asdict(each) for each in self.unchecked]}

    def lines(self, failed_only: bool = False) -> list[str]:
        """Return what is printed for people, above the verdict."""
        lines = []
        for check in self.checks:
            if failed_only and not check.faults:
                continue
            status = "FAIL" if check.faults else "ok"
            lines.append(f"{status:4}  {check.name}")
            details = check.findings + check.faults[:FAULTS_SHOWN]
            if len(check.faults) > FAULTS_SHOWN:
                details.append(f"and {len(check.faults) - FAULTS_SHOWN} more.")
            lines += [f"      {line}" for line in details]
        if self.unchecked and not failed_only:
            lines += ["", "Not checked", *_unchecked_lines(self.unchecked)]
        return lines

    def verdict(self) -> str:
        """Say in one line whether the release passed, and how much that shows."""
        if not self.passed:
            failed = ", ".join(check.name for check in self.checks if check.faults)
            return f"{self.release} FAILED the audit: {failed}."
        sentences = [f"{self.release} passed the audit.", ABOUT_SIGNATURE[self.signature]]
        data = "generated data" if self.uncertified else "data"
        if not self.certified:
            sentences.append("It holds no generated data, so there is nothing to replay.")
        elif self.replayed:
            sentences.append(f"Its {data} replay.")
        else:
            sentences.append(f"Add --replay to recompute its {data}.")
        if self.uncertified:
            sentences.append(f"These have no certificate or replay: {', '.join(self.uncertified)}.")
        return " ".join([*sentences, "What it could not check is listed above."])


def _unchecked_lines(unchecked: list[Unchecked]) -> list[str]:
    """Give each reason, and under it a line for each file."""
    grouped: dict[str, dict[str, list[Unchecked]]] = defaultdict(dict)
    for claim in unchecked:
        grouped[claim.reason].setdefault(claim.file, []).append(claim)
    lines = []
    for reason, by_file in grouped.items():
        lines.append(f"      {reason}")
        lines += [f"        {line}" for line in _file_lines(by_file)]
    return lines


def _file_lines(by_file: dict[str, list[Unchecked]]) -> list[str]:
    """List each file's claims, and join lines that differ in their folder, as "{a,b}/file: x"."""
    folders_by_rest = defaultdict(list)
    for file, claims in by_file.items():
        folder = file[: file.index("/")] if "/" in file else ""
        folders_by_rest[file.removeprefix(folder) + _listing(claims)].append(folder)
    lines = []
    for rest, folders in folders_by_rest.items():
        where = ",".join(folders)
        if len(folders) > 1:
            where = f"{{{where}}}"
        lines.append(where + rest)
    return lines


def _listing(claims: list[Unchecked]) -> str:
    """Return what follows a file's name, such as ": formulas, left_out (that these fail)"."""
    listing = ", ".join(
        f"{claim.field} ({claim.aspect})".strip() if claim.aspect else claim.field
        for claim in claims
    )
    if not listing:
        return ""
    return f" {listing}" if listing.startswith("(") else f": {listing}"
