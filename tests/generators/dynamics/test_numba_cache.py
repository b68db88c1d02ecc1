"""A damaged cache of compiled code is rebuilt, and never run."""

import importlib.util
import sys

import numba
import pytest

from causalmint.generators.dynamics.kernels import with_cache
from workspaces import program

CONSTANT = 0x1122334455667788


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Each call gives one function as a new process would find it, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "adding.py").write_text(f"def add(x):\n    return x + {CONSTANT}\n")
    spec = importlib.util.spec_from_file_location("adding", tmp_path / "adding.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "adding", module)
    spec.loader.exec_module(module)
    return lambda: with_cache(numba.njit(module.add))


def with_another_constant(content):
    """Still a whole pickle, but of machine code that adds the wrong number."""
    return content.replace(CONSTANT.to_bytes(8, "little"), (CONSTANT + 1).to_bytes(8, "little"))


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "overwritten": lambda content: b"not a cache",
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_rebuilt(start, tmp_path, suffix, damage):
    start()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for hits in (0, 1):
        add = start()
        assert add(1) == CONSTANT + 1
        assert sum(add.stats.cache_hits.values()) == hits


def test_changed_machine_code_is_not_run(start, tmp_path):
    start()(1)
    (file,) = tmp_path.rglob("*.nbc")
    changed = with_another_constant(file.read_bytes())
    if changed == file.read_bytes():
        pytest.skip("This processor's code does not hold the constant in one piece.")
    file.write_bytes(changed)
    add = start()
    assert add(1) == CONSTANT + 1
    assert not add.stats.cache_hits


def test_the_code_for_another_type_is_not_taken(start, tmp_path):
    start()(1)
    start()(1.0)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_integers.write_bytes(for_floats.read_bytes())
    add = start()
    assert add(1) == CONSTANT + 1
    assert not add.stats.cache_hits


def test_a_cache_that_cannot_be_written_is_done_without(start, tmp_path):
    start()(1)
    (file,) = tmp_path.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert start()(1) == CONSTANT + 1


@pytest.mark.slow
def test_the_kernels_outlive_a_damaged_cache(tmp_path):
    code = (
        "import numpy; from causalmint.generators.dynamics.kernels import normals;"
        "print(normals(numpy.ones(1, 'uint64'), 2))"
    )
    first = program(tmp_path, sys.executable, "-c", code, NUMBA_CACHE_DIR=str(tmp_path))
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert program(tmp_path, sys.executable, "-c", code, NUMBA_CACHE_DIR=str(tmp_path)) == first
    assert index.stat().st_size
