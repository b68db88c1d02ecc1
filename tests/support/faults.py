"""The command line in a process that can be killed, or denied space or permission."""

import ctypes
import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

from causalmint.cli import main
from causalmint.pipeline.digests import STAGE_MODULES

# Each process is a fork of one that has done the slow imports.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [*STAGE_MODULES.values(), "causalmint.tasks.graph.series_report"]
    + [f"causalmint.generators.causaltime.{part}" for part in ("fit", "generate", "deepshap")]
    + ["causalmint.pipeline.add", "torch._dynamo"]
)


class Command:
    def __init__(self, folder, *arguments, fault=None):
        self.log = Path(tempfile.mkstemp(dir=folder.parent)[1])
        self.process = FORKS.Process(target=_run, args=(folder, arguments, self.log, fault))
        self.process.start()

    def finish(self):
        """Wait, and return the exit status and all that it printed."""
        self.process.join()
        output = self.log.read_text()
        assert "Traceback" not in output, output
        return self.process.exitcode, output


def _run(folder, arguments, log, fault):
    os.chdir(folder)
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    if fault:
        fault()
    main(list(arguments))


def no_room(size):
    """A write fails part of the way through any file that is larger."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def no_privileges():
    """Root would write in a read-only folder."""
    if os.geteuid() == 0:
        header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, none) == 0


def dies_at(step):
    """Kill this process just before the change to the file system that has this number."""
    changes = itertools.count()

    def hook(event, arguments):
        writes = event == "open" and (arguments[2] or 0) & (os.O_WRONLY | os.O_RDWR)
        changing = writes or event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if changing and next(changes) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
