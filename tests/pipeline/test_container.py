"""The commands for each engine. A stand-in logs them, and runs the stage on the host."""

import csv
import json
import os
import re
import sys
import tomllib

import pytest

from causalmint.io.documents import load_json
from causalmint.pipeline import container as engines
from workspaces import REPOSITORY, program

ENGINE = f"""#!{sys.executable}
import json, os, sys
with open(os.environ["ENGINE_LOG"], "a") as log:
    print(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]), file=log)
if sys.argv[1] == "image":
    sys.exit("no such image") if "absent" in sys.argv else print("ab12")
elif sys.argv[1] == "info":
    print(os.environ.get("ENGINE_INFO"))
else:
    hidden = ("CAUSALMINT_", "ENGINE_")
    inside = {{k: v for k, v in os.environ.items() if not k.startswith(hidden)}}
    os.execvpe("causalmint", sys.argv[sys.argv.index("causalmint"):], inside)
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("docker", "podman", "apptainer"):
        (folder / name).write_text(ENGINE)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    log = tmp_path / "log"
    monkeypatch.setenv("ENGINE_LOG", str(log))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


COMMON = "--rm --init --network none --workdir /workspace --user {} --security-opt label=disable"


@pytest.mark.parametrize(
    ("engine", "uid", "info", "options", "for_gpu"),
    [
        ("docker", 1001, "", COMMON.format("1001:20"), "--gpus all"),
        ("docker", 1001, "rootless", COMMON.format("0:0"), "--gpus all"),
        ("podman", 1001, "", COMMON.format("0:0"), "--device nvidia.com/gpu=all"),
        ("podman", 0, "", COMMON.format("0:20"), "--device nvidia.com/gpu=all"),
        ("apptainer", 1001, "", "--containall --pwd /workspace", "--nv"),
    ],
)
def test_each_engines_command(calls, tmp_path, monkeypatch, engine, uid, info, options, for_gpu):
    monkeypatch.setattr(os, "getuid", lambda: uid)
    monkeypatch.setattr(os, "getgid", lambda: 20)
    monkeypatch.setattr(engines, "FUSE", os.devnull)  # one that anyone can open
    monkeypatch.setenv("ENGINE_INFO", info)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,2")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    passed = '"CUDA_VISIBLE_DEVICES=0,2"' if engine == "apptainer" else "CUDA_VISIBLE_DEVICES"
    root = tmp_path / 'a,b: "c" $d'
    root.mkdir()
    for gpu in (False, True):
        name, verb, flag, mount, *rest, image = engines.run_command(engine, "im.sif", root, gpu)
        assert next(csv.reader([mount])) == [
            "type=bind",
            f"source={root}",
            "destination=/workspace",
        ]
        assert rest == f"--env {passed} {options} {for_gpu * gpu}".split()
        expected = ("exec", str(root / "im.sif")) if engine == "apptainer" else ("run", "im.sif")
        assert (name, flag, (verb, image)) == (engine, "--mount", expected)


@pytest.mark.parametrize("uid", [0, 1001])
def test_apptainer_unpacks_the_image_for_a_user_without_fuse(tmp_path, monkeypatch, uid):
    monkeypatch.setattr(os, "getuid", lambda: uid)
    monkeypatch.setattr(engines, "FUSE", str(tmp_path / "absent"))
    command = engines.run_command("apptainer", "im.sif", tmp_path, gpu=False)
    assert ("--unsquash" in command) == (uid != 0)


def test_the_image_is_given_every_extra_that_a_stage_can_need():
    """`make test-container` runs them there. This notices a new one."""
    code = "".join(file.read_text() for file in (REPOSITORY / "pipeline").rglob("*.py"))
    needed = set(re.findall(r'needs_extra\("(\w+)"', code)) | {"dynamics"}
    dockerfile = (REPOSITORY / "Dockerfile").read_text()
    (given,) = re.findall(r"^ARG EXTRAS=(.*)", dockerfile, re.MULTILINE)
    assert set(given.split(",")) == needed
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert all(pin in dockerfile for pin in project["optional-dependencies"]["maooam"])


def record(workspace, stage):
    return load_json(workspace.root / f"data/toy/records/{stage}.json")


@pytest.mark.slow
def test_a_stage_gets_its_sources_from_the_host_and_records_the_image(
    fresh, built, calls, tmp_path, monkeypatch
):
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    (fresh.root / "toy.csv").rename(mirror / "toy.csv")
    digest = record(built, "ingest")["sources"][0]["sha256"]
    file = {"path": "toy.csv", "url": "http://127.0.0.1:9/toy.csv", "sha256": digest}
    fresh.set("datasets.toy.source.files", [file])
    fresh.set("runtime", {"container": "mint:1", "engine": "podman", "device": "cuda"})
    monkeypatch.setenv("CAUSALMINT_MIRROR", str(mirror))
    fresh.run("fingerprint")
    fresh.run("ingest", "toy")
    assert [call[:2] for call in calls()] == [["podman", "image"], ["podman", "run"]]
    assert "--device" not in calls()[-1]
    assert record(fresh, "ingest")["image"] == {"name": "mint:1", "digest": "sha256:ab12"}
    assert record(fresh, "ingest")["outputs"] == record(built, "ingest")["outputs"]
    assert not list((fresh.root / ".scratch").rglob("*.csv"))


@pytest.mark.slow
def test_the_device_recorded_is_the_one_really_used(copy, calls, monkeypatch, capfd):
    image = copy.root.parent / "mint.sif"
    image.write_bytes(b"an image")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("CAUSALMINT_CONTAINER", str(image))
    monkeypatch.setenv("CAUSALMINT_DEVICE", "auto")
    copy.run("generate", "toy")
    found = record(copy, "generate")
    assert (found["device"][:3], found["image"]["name"]) == ("cpu", "mint.sif")
    monkeypatch.setenv("CAUSALMINT_DEVICE", "cuda")
    assert copy.invoke("generate", "toy").exit_code == 1
    assert "no GPU is available" in capfd.readouterr().err
    assert (calls()[-1][0], "--nv" in calls()[-1]) == ("apptainer", True)


def test_an_image_that_is_absent_or_holds_other_code(fresh, calls, monkeypatch, capfd):
    for image, message in [("absent", "Build absent with"), ("no.sif", "there is no no.sif")]:
        fresh.set("runtime.container", image)
        assert message in fresh.error("ingest", "toy")
    fresh.set("runtime.container", "--privileged")
    assert "runtime.container: should match" in fresh.error("ingest", "toy")
    fresh.set("runtime.container", "mint:1")
    monkeypatch.setattr("causalmint.pipeline.container.code_digest", lambda *_: "0" * 64)
    assert fresh.invoke("ingest", "toy").exit_code == 1
    assert "holds another causalmint than the host" in capfd.readouterr().err
    monkeypatch.setenv("PATH", "")
    assert "docker or podman is not on the PATH" in fresh.error("ingest", "toy")


def test_repro_gpu_builds_the_image_then_forces_fit_and_generate():
    planned = program(REPOSITORY, "make", "--dry-run", "repro-gpu", "ENGINE=podman")
    assert planned.index("podman build --tag 'causalmint:cuda'") < planned.index(
        "dvc repro --force --single-item fit generate"
    )
