"""`generate` in parts: resumed, and on a real Dask cluster."""

import shutil
import signal
import socket
import subprocess
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import distributed
import psutil
import pytest

import systems
from causalmint.errors import CausalmintError
from causalmint.io import cluster as io_cluster
from causalmint.pipeline import generate as cluster
from causalmint.pipeline.generate import PartialStores
from workspaces import Workspace, contents

NAMES = ["networks", "toy"]


@pytest.fixture(scope="module")
def serial(built, tmp_path_factory):
    workspace = systems.create(tmp_path_factory.mktemp("serial"))
    shutil.copytree(built.root / "data", workspace.root / "data")
    workspace.set("datasets.toy.sample.count", 400)
    workspace.set("datasets.networks.model.graphs", 2)
    workspace.set("datasets.networks.sample.count", 1)
    for stage in ("ingest", "fit"):
        workspace.run(stage, "networks")
    for name in NAMES:
        workspace.run("generate", name)
    return workspace


@pytest.fixture
def again(serial, tmp_path):
    return Workspace(shutil.copytree(serial.root, tmp_path / "again"))


def same(one, other, name):
    """Every byte, and so the content digest too."""
    return contents(one.root / "data" / name) == contents(other.root / "data" / name)


def before_part(monkeypatch, number, action):
    write, written = PartialStores._write, []

    def watched(self, part_number, part):
        if part_number == number:
            action()
        write(self, part_number, part)
        written.append(part_number)

    monkeypatch.setattr(PartialStores, "_write", watched)
    return written


def disk_full():
    raise OSError("No space left on device")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_an_interrupted_run_keeps_its_parts_unless_the_parameters_change(
    serial, again, monkeypatch, name
):
    for seed, first in [(0, 2), (1, 0)]:
        with monkeypatch.context() as patch:
            before_part(patch, 2, disk_full)
            assert "No space" in again.error("generate", name)
        assert not (again.root / "data" / name / "store.zarr").exists()
        again.set(f"datasets.{name}.sample.seed", seed)
        with monkeypatch.context() as patch:
            written = before_part(patch, None, None)
            again.run("generate", name)
        assert written[0] == first
        assert seed or same(serial, again, name)
        assert not (again.root / f".scratch/{name}.unfinished").exists()


@pytest.mark.slow
def test_a_cluster_gives_the_same_bytes_even_if_a_worker_is_killed(serial, again, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    monkeypatch.setattr(cluster, "PARTS_AHEAD", 1)
    with distributed.LocalCluster(n_workers=2, **options) as local, local.get_client() as client:
        again.set("runtime.cluster", local.scheduler_address)
        for name in NAMES:
            with distributed.get_task_stream(client) as stream:
                again.run("generate", name)
            assert same(serial, again, name)
            assert len({task["worker"] for task in stream.data}) == 2
        victim = psutil.Process(next(iter(local.workers.values())).pid)
        before_part(monkeypatch, 0, victim.kill)
        again.run("generate", "networks")
        assert not victim.is_running()
        assert same(serial, again, "networks")

        client.wait_for_workers(2)
        monkeypatch.setattr(cluster, "code_digest", lambda *_: "other")
        assert "another causalmint" in again.error("generate", "toy")

        monkeypatch.undo()
        monkeypatch.setattr(io_cluster, "SECONDS_TO_CONNECT", 1)
        monkeypatch.setattr(io_cluster, "SECONDS_FOR_WORKERS", 0.2)
        monkeypatch.setattr(cluster, "PARTS_AHEAD", 0)
        before_part(monkeypatch, 0, lambda: local.scale(0))
        assert "no worker left" in again.error("generate", "toy")


@pytest.mark.slowest
def test_a_killed_run_on_a_local_cluster_resumes_without_one(serial, again):
    again.set("runtime.cluster", "local:1")
    process = subprocess.Popen(["causalmint", "stage", "generate", "networks"], cwd=again.root)
    while not list(again.root.glob(".scratch/*.unfinished/*/done/*")):
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    again.set("runtime.cluster", None)
    assert "already made" in again.run("generate", "networks")
    assert same(serial, again, "networks")


def test_a_cluster_that_is_misnamed_or_absent(again, monkeypatch):
    again.set("runtime.cluster", "scheduler:8786")
    assert "such as tcp://scheduler:8786" in again.error("generate", "toy")
    monkeypatch.setattr(io_cluster, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        again.set("runtime.cluster", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        assert "cannot be used" in again.error("generate", "toy")
    again.set("runtime.container", "image")
    assert "Set only one" in again.error("generate", "toy")


def test_a_worker_with_another_device_makes_no_part(monkeypatch):
    monkeypatch.setattr(cluster, "_start_on_worker", lambda *_: (None, "cuda"))
    with pytest.raises(CausalmintError, match="one has cpu, and another cuda"):
        cluster._part_on_worker(None, "key", "code", "cpu", 0)


def test_a_part_that_keeps_killing_its_workers_is_a_message(again, monkeypatch):
    def killed(*_):
        raise distributed.KilledWorker("part", SimpleNamespace(address="here"), 3)

    monkeypatch.setattr(distributed, "Client", MagicMock())
    monkeypatch.setattr(cluster, "result_of", killed)
    again.set("runtime.cluster", "tcp://127.0.0.1:1")
    assert "The cluster failed" in again.error("generate", "toy")
