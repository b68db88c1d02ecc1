"""`causalmint bench`: methods on the datasets of a release, and their leaderboard."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from causalmint.evaluation.evaluator import Evaluator, Run
from causalmint.evaluation.leaderboard import write_leaderboard
from causalmint.evaluation.method import find_methods
from causalmint.evaluation.results import Entry, make_leaderboard
from causalmint.evaluation.running import Description, Workers, keep, kept
from causalmint.io.hashing import hash_file, hash_json
from causalmint.pipeline.records import library_versions
from causalmint.progress import say, track
from causalmint.release.loading import open_release
from causalmint.schema.layout import MANIFEST
from causalmint.schema.scores import LeaderboardFile, Level
from causalmint.tasks.scoring import evaluator_for

LIBRARIES = ("lingam", "scipy", "tigramite", "torch")


@dataclass(frozen=True)
class Options:
    output: Path
    time_limit: float
    jobs: int
    diagonal: bool
    by: Level
    afresh: bool


def bench(
    reference: str, names: Sequence[str], methods: Sequence[str], options: Options
) -> LeaderboardFile:
    release = open_release(reference)
    rulers = {
        name: evaluator_for(release.store(name), options.diagonal, options.by) for name in names
    }
    digests = {name: release.manifest.datasets[name].content_digest for name in rulers}
    chosen = {
        name: find_methods(methods, ruler.methods, ruler.controls, name)
        for name, ruler in rulers.items()
    }
    addresses = {
        name: method.function for found in chosen.values() for name, method in found.items()
    }
    (options.output / "runs").mkdir(parents=True, exist_ok=True)

    # The workers close first, so that an interruption does not wait for them.
    with ThreadPoolExecutor(options.jobs) as threads, Workers().closing() as workers:
        descriptions = threads.map(lambda a: workers.of(a).describe(), addresses.values())
        described = dict(zip(addresses, descriptions, strict=True))
        plan = _Plan(threads, workers, options, [], [])
        runs = {
            (name, method): plan.submit(
                rulers[name], digests[name], addresses[method], described[method]
            )
            for name, found in chosen.items()
            for method in found
        }
        if plan.reused:
            say(
                f"{len(plan.reused)} run(s) are taken from {options.output}. --afresh repeats them."
            )
        for future in track(plan.started, "running methods"):
            future.result()

    boards = []
    for name, ruler in rulers.items():
        entries = []
        for method in chosen[name]:
            done = [[future.result() for future in seed] for seed in runs[name, method]]
            doubts = [] if method in ruler.methods else _doubts(ruler, done[0])
            entries.append(Entry(method, done, described[method].settings, doubts))
        boards.append(make_leaderboard(name, ruler, entries))
    leaderboard = LeaderboardFile(
        version=release.manifest.version,
        manifest=hash_file(release.folder / MANIFEST),
        content_digests=digests,
        time_limit=options.time_limit,
        code={method: description.code for method, description in described.items()},
        libraries=_libraries(),
        boards=boards,
    )
    write_leaderboard(leaderboard, options.output)
    say(f"The leaderboard is in {options.output}, as JSON, Markdown and a page.")
    return leaderboard


def _doubts(ruler: Evaluator, runs: list[Run]) -> list[str]:
    notes = dict.fromkeys(note for run in runs for note in run.notes)
    return [*notes, *ruler.suspicions([run.answer for run in runs])]


@dataclass(frozen=True)
class _Plan:
    threads: ThreadPoolExecutor
    workers: Workers
    options: Options
    started: list[Future[Run]]
    reused: list[Future[Run]]

    def submit(
        self, ruler: Evaluator, digest: str, address: str, method: Description
    ) -> list[list[Future[Run]]]:
        """By seed, then by task."""
        limit = self.options.time_limit

        def run(position: int, seed: int, path: Path) -> Run:
            result = self.workers.of(address).run(ruler.method_input(position), seed, limit)
            keep(path, result)
            return result

        def future(position: int, task: int, seed: int) -> Future[Run]:
            key = [digest, task, address, method.code, method.settings, seed, _libraries()]
            path = self.options.output / "runs" / f"{hash_json(key)}.safetensors"
            if not self.options.afresh and (earlier := kept(path, limit)):
                self.reused.append(Future())
                self.reused[-1].set_result(earlier)
                return self.reused[-1]
            self.started.append(self.threads.submit(run, position, seed, path))
            return self.started[-1]

        tasks = list(enumerate(ruler.protocol.tasks))
        return [[future(position, task, seed) for position, task in tasks] for seed in method.seeds]


@cache
def _libraries() -> dict[str, str]:
    return library_versions(*LIBRARIES)
