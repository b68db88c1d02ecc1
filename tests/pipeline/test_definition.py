"""A workspace's own dvc.yaml is refused only if it would cache real data, or cannot work."""

from causalmint.io.documents import read_yaml
from workspaces import command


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


def test_a_dvc_yaml_that_names_blocks_and_datacards_serves_until_one_is_absent(fresh):
    fresh.set("stages.fit.do.params", ["datasets.${item}.model"], "dvc.yaml")
    fresh.set("stages.assess.do.deps", ["datacards/${item}.yaml"], "dvc.yaml")
    fresh.run("fingerprint")
    fresh.set("release.datasets", ["weather"])
    assert "depends on datasets.${item}.model, datacards/${item}.yaml" in fresh.error("fingerprint")
    command("copy", "weather", folder=fresh.root)
    fresh.run("fingerprint")
