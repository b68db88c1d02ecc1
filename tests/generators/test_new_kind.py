"""The manual's example of a new kind, pasted into a copy of the package."""

import shutil

import pytest
from ruamel.yaml import YAML

from causalmint.pipeline.digests import PACKAGE
from manual import blocks
from workspaces import Workspace, program

PAGE = "docs/new-kind.md"


@pytest.mark.slow
def test_the_example_is_built_released_audited_and_scored(tmp_path):
    generators = shutil.copytree(PACKAGE, tmp_path / "site/causalmint") / "generators"
    (generators / "var").mkdir()
    files = dict(code.removeprefix("# ").split("\n", 1) for _, code in blocks(PAGE, "python"))
    registry, line = generators / "registry.py", files.pop("registry.py")
    registry.write_text(registry.read_text().replace("KINDS = {", f"KINDS = {{{line}"))
    for name, code in files.items():
        (generators / name).write_text(code)

    workspace = Workspace.create(root := tmp_path / "workspace")
    (root / "toy.csv").rename(root / "plant.csv")
    (root / "datacards/toy.yaml").rename(root / "datacards/linear.yaml")
    workspace.set("datasets", YAML(typ="safe").load(blocks(PAGE, "yaml")[0][1]))
    workspace.set("release.datasets", ["linear"])
    workspace.put_in_git()

    def run(*arguments, code=0):
        return program(root, *arguments, code=code, PYTHONPATH=str(tmp_path / "site"))

    run("dvc", "repro")
    workspace.commit()
    run("causalmint", "release")
    assert "values follow from the model" in run("causalmint", "audit", "release/0.1.0", "--replay")
    assert "var_granger" in (root / "release/0.1.0/linear/DATASHEET.md").read_text()
    older = program(root, "causalmint", "audit", "release/0.1.0", code=1)
    assert "upgrade causalmint" in older

    wrong = files["var/generate.py"].replace('weights["matrix"] != 0', 'weights["matrix"].T != 0')
    (generators / "var/generate.py").write_text(wrong)
    assert "lagged_graph is transposed" in run("dvc", "repro", code=255)
