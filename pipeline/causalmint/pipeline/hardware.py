"""A stage computes on the device that is asked for, if its generator can, and records which."""

import os
import shutil

import numpy as np

from causalmint.generators.interface import Generator

FEW_VARIABLES = 64
"""Up to so many, operations are too small to share out, so torch gets one thread on a CPU."""


def expects_gpu(wanted: str) -> bool:
    """Say, without importing torch, whether the value `wanted` of `runtime.device` means a GPU."""
    return wanted == "cuda" or (wanted == "auto" and shutil.which("nvidia-smi") is not None)


def device_for(generator: Generator, wanted: str) -> str:
    """Return `cpu` or `cuda`, for the value `wanted` of `runtime.device`."""
    if not generator.uses_torch:
        return "cpu"
    from causalmint.devices import choose_device  # Importing torch is slow.

    return choose_device(wanted)


def set_up(generator: Generator, device: str, variables: int) -> str:
    """Choose the threads for so many variables, and describe what decides a result's last bits."""
    if not generator.uses_torch:
        instructions = np.show_config(mode="dicts")["SIMD Extensions"]
        *_, newest = ["no SIMD", *instructions.get("baseline", []), *instructions.get("found", [])]
        return f"cpu ({newest})"
    import torch

    from causalmint.devices import describe_device

    if device == "cpu" and variables <= FEW_VARIABLES and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
    return describe_device(device)
