"""What `causalmint release` did or would do, for people and as JSON."""

from dataclasses import dataclass
from typing import Any

from causalmint.metadata.provenance import Statement
from causalmint.publishing.hub.upload import Plan
from causalmint.publishing.provenance import describe_statement


@dataclass
class Outcome:
    version: str
    dry_run: bool
    already_sealed: bool
    statement: Statement
    signed_by: list[str]
    files: list[str]
    remote: str | None
    hub_repo: str | None
    hub_plan: Plan | None
    hub_commit: str | None = None

    def as_json(self) -> dict[str, Any]:
        plain = {key: value for key, value in vars(self).items() if key != "hub_plan"}
        return plain | {
            "statement": self.statement.model_dump(mode="json", exclude_none=True),
            "hub_uploads": self._hub_changes(deleted=False),
            "hub_deletions": self._hub_changes(deleted=True),
        }

    def lines(self) -> list[str]:
        sources = self.statement.predicate.build_definition.resolved_dependencies[1:]
        details = [
            *describe_statement(self.statement),
            *(f"Source: {file.name} {file.digest['sha256']}" for file in sources[:10]),
            *(f"Output: {s.name} {' '.join(s.digest.values())}" for s in self.statement.subject),
            f"Signed by the key {self.signed_by[0]}." if self.signed_by else "Unsigned.",
        ]
        seal = "Already sealed" if self.already_sealed else self._verb("Would seal", "Sealed")
        push = f"{self._verb('Would push', 'Pushed')} to the DVC remote {self.remote}."
        return [
            f"{seal}: {len(self.files)} files as release/{self.version}, with "
            f"release/{self.version}.dvc and the git tag v{self.version}.",
            *(f"  {line}" for line in details),
            push if self.remote else "DVC has no default remote, so nothing goes to one.",
            *self._hub_lines(),
            self._verb(
                "This was a dry run, and changed nothing.",
                "Share the commits and the tag with `git push --follow-tags`.",
            ),
        ]

    def _hub_lines(self) -> list[str]:
        if self.hub_plan is None:
            return ["release.hub_repo is not set, so nothing goes to the Hub."]
        address = f"{self.hub_repo}@{self.version}"
        if self.hub_plan.published:
            return [f"{address} is already on the Hub, with these files."]
        uploads, deletions = (len(self._hub_changes(deleted)) for deleted in (False, True))
        return [
            f"{self._verb('Would publish', 'Published')} {address} on the Hub"
            f"{', in a new public repository' if self.hub_plan.parent is None else ''}.",
            f"  Files uploaded: {uploads}. Deleted from main: {deletions}. "
            f"Commits: {len(self.hub_plan.commits)}.",
            *([f"  The tag v{self.version} is at {self.hub_commit}."] if self.hub_commit else []),
        ]

    def _hub_changes(self, deleted: bool) -> list[str]:
        commits = self.hub_plan.commits if self.hub_plan else []
        return [name for c in commits for name, path in c.items() if (path is None) == deleted]

    def _verb(self, planned: str, done: str) -> str:
        return planned if self.dry_run else done
