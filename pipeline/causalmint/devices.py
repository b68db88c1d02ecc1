"""Choosing the device that torch computes on, and making its results repeatable."""

import os
import warnings

import torch

from causalmint.errors import CausalmintError
from causalmint.progress import say


def choose_device(wanted: str, variable: str | None = None) -> str:
    """Return `cpu` or `cuda` for the value of `runtime.device`, or of an environment `variable`.

    A GPU counts only if torch can compute on it. Where it cannot, `auto` takes the CPU and says
    why, and `cuda` is an error.
    """
    if wanted == "cpu":
        return "cpu"
    setting = variable or "runtime.device"
    remedy = f"{setting} to auto or cpu{'' if variable else ' in params.yaml'}"
    if not torch.cuda.is_available():
        if wanted == "auto":
            return "cpu"
        build = "was built without CUDA" if torch.version.cuda is None else "cannot reach a driver"
        raise CausalmintError(
            f"{setting} is cuda, but no GPU is available: torch {torch.__version__} {build}.\n"
            f"Set {remedy}."
        )
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS reads it on first use.
    failure = _try_the_gpu()
    if failure:
        problem = f"torch {torch.__version__} cannot compute on this GPU: {failure}"
        if wanted == "auto":
            say(f"Using the CPU, because {problem}")
            return "cpu"
        raise CausalmintError(
            f"{setting} is cuda, but {problem}\n"
            "Install a build of torch that supports the GPU, choose another with "
            f"CUDA_VISIBLE_DEVICES, or set {remedy}."
        )
    # It only warns, because torch lists cumsum, which cuts the windows, as non-deterministic.
    # `use_deterministic_algorithms` does the same, but also imports all of torch's compiler.
    torch.set_deterministic_debug_mode("warn")
    torch.backends.cudnn.benchmark = False
    torch.set_float32_matmul_precision("highest")  # TF32 would not replay on a CPU.
    return "cuda"


def _try_the_gpu() -> str | None:
    """Run a tiny computation on the GPU, and return the reason if it fails.

    `torch.cuda.is_available` only asks the driver. It is true for a GPU that torch has no kernels
    for, such as a V100 under CUDA 13, and for one that another process holds or has filled.
    """
    try:
        # torch warns at length of an unsupported GPU, and the failure itself says enough.
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()  # This needs torch's kernels and cuBLAS, and waits for both.
    except Exception as error:  # torch's failures to start CUDA have no base class in common.
        first_line, _, _ = str(error).strip().partition("\n")
        return first_line or type(error).__name__
    return None


def describe_device(device: str) -> str:
    """Describe what decides the last bits of the results, without naming the host."""
    if device == "cuda":
        return f"cuda ({torch.cuda.get_device_name()})"
    return f"cpu ({torch.backends.cpu.get_cpu_capability()}, threads: {torch.get_num_threads()})"
