"""A workspace's own dvc.yaml is refused only if it would cache real data, or cannot work.

The blocks that it names are added to params.yaml where they are missing.
"""

import pytest

from causalmint.io.documents import read_yaml
from causalmint.pipeline import catalogue
from causalmint.pipeline.workspace import Workspace
from workspaces import command

INCOMPLETE = """\
release:
  version: 0.1.0
  datasets: [long, short, acre_iid]  # three
datasets:
  long:
    from: weather
    sample: {length: 200}  # steps

  # Quick to build.
  short: {from: weather, sample: {length: 9}}
  unlisted: {from: aqi}
"""
COMPLETE = """\
release:
  version: 0.1.0
  datasets: [long, short, acre_iid]  # three
datasets:
  long:
    from: weather
    source: {}
    model: {}
    sample: {length: 200}  # steps

  # Quick to build.
  short: {from: weather, source: {}, model: {}, sample: {length: 9}}
  unlisted: {from: aqi}
  acre_iid: {from: acre_iid, source: {}, model: {}, sample: {}}
"""


def test_an_earlier_dvc_yaml_is_refused_until_it_has_the_line_that_the_message_gives(fresh):
    path = fresh.root / "dvc.yaml"
    indent = " " * 12
    earlier = path.read_text().replace(f"{indent}persist: true\n", "")
    path.write_text(earlier)
    said = fresh.error("fingerprint")
    assert "data/${item}/source.zarr" in said
    assert not (fresh.root / ".fingerprints").exists()
    above = f"source.zarr:\n{indent}cache: false\n"
    path.write_text(earlier.replace(above, f"{above}{indent}{said.splitlines()[-1].strip()}\n"))
    fresh.run("fingerprint")


def test_an_extended_dvc_yaml_is_accepted(fresh):
    stages = read_yaml(fresh.root / "dvc.yaml")["stages"]
    stages["ingest"]["do"]["deps"].append("clean.csv")
    stages["ingest"]["do"]["outs"].insert(0, {"logs/${item}.txt": {"cache": False}})
    stages["clean"] = {"cmd": "true", "outs": ["clean.csv", {"my/source.zarr": {"cache": False}}]}
    fresh.set("stages", stages, "dvc.yaml")
    fresh.set("vars", [{"mine": 1}], "dvc.yaml")
    fresh.run("fingerprint")


def test_a_dvc_yaml_that_names_datacards_serves_until_one_is_absent(fresh):
    fresh.set("stages.assess.do.deps", ["datacards/${item}.yaml"], "dvc.yaml")
    fresh.run("fingerprint")
    fresh.set("release.datasets", ["weather"])
    assert "Run `causalmint copy weather --datacard`" in fresh.error("fingerprint")
    command("copy", "weather", "--datacard", folder=fresh.root)
    fresh.run("fingerprint")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_missing_blocks_are_added_once_and_change_no_dataset(fresh, line_end):
    path = fresh.root / "params.yaml"
    path.write_text(INCOMPLETE, newline=line_end)
    path.chmod(0o640)
    before = Workspace(fresh.root).params
    said = "Added to params.yaml the empty blocks that DVC needs for long, short, acre_iid."
    assert said in fresh.run("fingerprint").splitlines()
    assert path.read_bytes() == COMPLETE.replace("\n", line_end).encode()
    assert path.stat().st_mode & 0o777 == 0o640
    assert Workspace(fresh.root).params == before
    written_at = path.stat().st_mtime_ns
    assert "params.yaml" not in fresh.run("fingerprint")
    assert path.stat().st_mtime_ns == written_at


@pytest.mark.parametrize("ending", ["", "\n", "\ndatasets:\n", "\ndatasets: {}\n"])
def test_names_of_the_catalogue_need_no_key_datasets(fresh, ending):
    path = fresh.root / "params.yaml"
    release = "release:\n  version: 0.1.0\n  datasets: [acre_iid]  # only this"
    path.write_text(release + ending)
    assert Workspace(fresh.root).params.datasets == {"acre_iid": catalogue.dataset("acre_iid")}
    fresh.run("fingerprint")
    added = "  acre_iid: {from: acre_iid, source: {}, model: {}, sample: {}}"
    assert path.read_text() == f"{release}\ndatasets:\n{added}\n"


@pytest.mark.parametrize("arguments", ["add mine toy.csv", "copy aqi mine"])
def test_the_first_entry_needs_no_key_datasets(fresh, arguments):
    path = fresh.root / "params.yaml"
    path.write_text("release:\n  version: 0.1.0\n  datasets: [weather]\n")
    assert command(*arguments.split(), folder=fresh.root).exit_code == 0
    assert list(read_yaml(path)["datasets"]) == ["mine"]


def test_no_block_is_added_to_invalid_parameters_or_without_dvc(fresh):
    path = fresh.root / "params.yaml"
    misspelt = INCOMPLETE.replace("length: 9", "lenght: 9")
    path.write_text(misspelt)
    assert "lenght: unknown key" in fresh.error("fingerprint")
    assert path.read_text() == misspelt
    path.write_text(INCOMPLETE)
    (fresh.root / "dvc.yaml").unlink()
    fresh.run("fingerprint")
    assert path.read_text() == INCOMPLETE


@pytest.mark.parametrize("comment", ["", "  # mine"])
def test_a_copy_takes_the_place_of_an_added_entry(fresh, comment):
    path = fresh.root / "params.yaml"
    path.write_text(f"{COMPLETE.rstrip()}{comment}\n")
    assert command("copy", "acre_iid", folder=fresh.root).exit_code == 0
    assert read_yaml(path)["datasets"]["acre_iid"] == catalogue.entry("acre_iid")
    assert comment.strip() in path.read_text()
    assert "\n    kind: acre\n" in path.read_text()
