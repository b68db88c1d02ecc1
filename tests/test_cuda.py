"""What only a GPU can show. `.venv/bin/pytest tests/test_cuda.py` runs it where there is one."""

import json

import pytest
import torch

from causalmint.generators.devices import choose_device
from workspaces import TOYS, Workspace, contents


def test_auto_takes_cuda_where_there_is_one(monkeypatch):
    settings = []
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda on, **_: settings.append(on))
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    for available, device in [(False, "cpu"), (True, "cuda")]:
        monkeypatch.setattr(torch.cuda, "is_available", lambda available=available: available)
        assert (choose_device("auto"), choose_device("cpu")) == (device, "cpu")
    assert settings == [True]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_build_on_cuda_repeats_and_replays_on_the_cpu(tmp_path):
    first, second = (Workspace.create(tmp_path / name) for name in "ab")
    for workspace in (first, second):
        workspace.set("runtime.device", "auto")
        workspace.build()
    assert contents(first.candidate) == contents(second.candidate)
    first.set("runtime.device", "cpu")
    for name in TOYS:
        record = json.loads((first.root / f"data/{name}/records/generate.json").read_text())
        assert record["device"].startswith("cuda")
        assert "certified" in first.run("assess", name)
