"""A stage is run here in a process of its own, to see what it costs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click


class Cost(NamedTuple):
    """This is the time that a stage took, and its peak memory."""

    seconds: float
    cpu_seconds: float
    megabytes: int


def run_stage(folder: Path, *arguments: str) -> Cost:
    """Run `causalmint stage` in the workspace `folder`, and return its cost."""
    command = [sys.executable, "-c", "from causalmint.cli import main; main()", "stage", *arguments]
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise click.ClickException(log.read())
    units_in_a_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    megabytes = usage.ru_maxrss // units_in_a_megabyte
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)
