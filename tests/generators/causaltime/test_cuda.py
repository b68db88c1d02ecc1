"""What only a GPU can show. `make gpu-check` runs it where there is one."""

import json

import pytest
import torch
import xarray as xr
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import processes
from causalmint.devices import choose_device
from causalmint.generators.causaltime.core import bias, critics, refinement, training, transition
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from workspaces import TOYS, Workspace, contents

BY_LAG = {
    "mode": "direct",
    "same_step": 0.5,
    "edge_lags": 2,
    "drivers": 1,
    "regimes": {"count": 2},
    "adaptation": {"updates": 4, "refinement": {"updates": 3, "settling": 1}},
}
DESIGNS = {
    **{
        name: {"network": {"backbone": name, "hidden": 4}}
        for name in ("mlp", "lstm", "transformer")
    },
    "by lag": BY_LAG,
    "stacked": BY_LAG | {"graph": {"method": "random", "tasks": 3, "density": 0.3}},
}


def test_auto_takes_cuda_where_there_is_one(monkeypatch):
    settings = []
    monkeypatch.setattr(torch, "set_deterministic_debug_mode", settings.append)
    monkeypatch.setattr("causalmint.devices._try_the_gpu", lambda: None)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    for available, device in [(False, "cpu"), (True, "cuda")]:
        monkeypatch.setattr(torch.cuda, "is_available", lambda available=available: available)
        assert (choose_device("auto"), choose_device("cpu")) == (device, "cpu")
    assert settings == ["warn"]


class Tape(TorchDispatchMode):
    """A CUDA graph on the CPU: the same operations on the same tensors, and no Python."""

    def __init__(self, work):
        super().__init__()
        self.work = work
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        with self:  # In inference mode, an operation arrives before it is split into kernels.
            result = operation.decompose(*args, **(kwargs or {}))
        if result is not NotImplemented:
            return result
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operation.tags}
        if operation is torch.ops.aten.index.Tensor:
            tags = any(index is not None and index.dtype == torch.bool for index in args[1])
        assert not tags, f"{operation} would wait for the GPU"
        assert operation is not torch.ops.aten.lift_fresh.default, "it would copy to the GPU"
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and operation.namespace == "aten":
            tensors = tree_map_only(torch.Tensor, lambda x: x.data, (args, kwargs or {}, result))
            self.calls.append((operation, *tensors))
        return result

    def __call__(self):
        if not self.calls:
            with self:
                self.work()
            return
        for operation, args, kwargs, result in self.calls:
            again = operation(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if isinstance(old, torch.Tensor) and old is not new:
                    old.copy_(new)


def captured(work, _device):
    calls = iter([work])
    tape = Tape(work)
    return lambda: next(calls, tape)()


@pytest.mark.parametrize(
    "design",
    [name if name == "mlp" else pytest.param(name, marks=pytest.mark.slow) for name in DESIGNS],
)
def test_what_is_captured_on_cuda_gives_the_same_when_replayed_blindly(design, monkeypatch):
    real = xr.Dataset(
        {"x": (("episode", "time", "variable"), processes.simulate(300)[None])},
        {"variable": processes.NAMES, "origin": ("episode", [0.0])},
    )
    monkeypatch.setattr(bias, "STEPS_PER_ROUND", 6)
    monkeypatch.setattr(critics, "FEWEST_LONG_STRETCHES", 1)
    monkeypatch.setattr("causalmint.generators.causaltime.deepshap.ROUNDS", 1)
    params = ModelParams(
        lags=2,
        clocks={"day": 24},
        harmonics={"day": 3},
        training={"epochs": 1, "batch_size": 32},
        refinement={"updates": 4, "settling": 1},
        **{"mode": "residual"} | DESIGNS[design],
    )
    sample = SampleParams(count=3, length=8 if params.regimes else 4, counterfactual={})

    def afresh(work, _device):
        """Under a tape too, which changes how torch splits some operations, and their last bits."""
        calls = iter([work])
        return lambda: next(calls, Tape(work))()

    results = []
    for cuda_graphed in (afresh, captured):
        for module in (transition, refinement, training, bias):
            monkeypatch.setattr(module, "cuda_graphed", cuda_graphed)
        results.append(next(generate(sample, fit(params, real, "cpu"), real, "cpu").parts()))
    xr.testing.assert_identical(*results)


@pytest.mark.parametrize("fault", ["sync", "state in Python"])
def test_the_stand_in_for_capture_notices(fault):
    total, steps = torch.zeros(1), iter(range(9))
    step = captured(lambda: total.add_(total.item() if fault == "sync" else next(steps)), "cpu")
    with pytest.raises(AssertionError):  # noqa: PT012
        step(), step(), step()
        assert total == 0 + 1 + 2 or fault == "sync"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("design", DESIGNS)
def test_a_build_on_cuda_repeats_and_replays_on_the_cpu(tmp_path, design):
    first, second = (Workspace.create(tmp_path / name) for name in "ab")
    for workspace in (first, second):
        workspace.set("runtime.device", "auto")
        workspace.set("datasets.toy_direct.sample.counterfactual", {})
        for name in TOYS:
            workspace.set(f"datasets.{name}.sample.length", 16)
            for key, value in DESIGNS[design].items():
                workspace.set(f"datasets.{name}.model.{key}", value)
        workspace.build()
    assert contents(first.candidate) == contents(second.candidate)
    first.set("runtime.device", "cpu")
    for name in TOYS:
        record = json.loads((first.root / f"data/{name}/records/generate.json").read_text())
        assert record["device"].startswith("cuda")
        assert "certified" in first.run("assess", name)
