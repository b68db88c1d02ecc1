"""Choosing a device on a machine whose GPU the driver lists, but torch cannot compute on."""

import pytest
import torch

from causalmint.devices import choose_device
from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def old_gpu(monkeypatch):
    """A stand-in for a GPU that torch has no kernels for, with torch's error for one."""
    on_the_cpu = torch.ones

    def ones(*shape, **options):
        if options.get("device") == "cuda":
            raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be reported later.")
        return on_the_cpu(*shape, **options)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


def test_auto_takes_the_cpu_and_says_why(old_gpu, copy):
    copy.set("runtime.device", "auto")
    said = copy.run("generate", "toy")
    assert "Using the CPU, because torch" in said
    assert NO_KERNEL in said
    assert load_json(copy.root / "data/toy/records/generate.json")["device"].startswith("cpu")


def test_cuda_is_an_error_that_says_what_to_do(old_gpu):
    with pytest.raises(CausalmintError, match=f"this GPU: {NO_KERNEL}\nInstall a build of torch"):
        choose_device("cuda")


def test_the_cpu_never_touches_the_gpu(old_gpu, capsys):
    assert choose_device("cpu") == "cpu"
    assert capsys.readouterr().err == ""
