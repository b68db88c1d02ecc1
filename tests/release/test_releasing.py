"""`causalmint release` from end to end, with real git, DVC, S3 and Hub clients."""

import hashlib
import json
import os
import shutil
import subprocess
import warnings
import zipfile

import datasets
import numpy as np
import pytest

import causalmint
import s3
from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json, read_yaml
from causalmint.release import checks
from causalmint.release.history import Version
from causalmint.release.hub.client import commit_record
from hub import TOKEN, Drop, Refusal
from pinned import RELEASES
from workspaces import REPOSITORY, STAGES, Workspace, command, contents, program, toy_table


def release(workspace, *options, passes=True):
    result = command("release", *options, folder=workspace.root)
    assert (result.exit_code == 0) == passes, result.output
    return result.output


def rebuild(workspace, **keys):
    """What `dvc repro` does after a change to `release`, without starting a process a stage."""
    for key, value in keys.items():
        workspace.set(f"release.{key}", value)
    workspace.run("fingerprint")
    workspace.run("package")
    program(workspace.root, "dvc", "commit", "--force", "dvc.yaml")
    workspace.commit()


def state(workspace):
    """Every byte but DVC's and our own locks."""
    files = contents(workspace.root)
    return {n: c for n, c in files.items() if not n.startswith((".dvc/tmp/", ".scratch/"))}


@pytest.fixture(scope="module")
def original(built, tmp_path_factory):
    """Built and committed, as version 0.1.0."""
    workspace = Workspace(shutil.copytree(built.root, tmp_path_factory.mktemp("ready") / "w"))
    workspace.put_in_git()
    rebuild(workspace)
    return workspace


@pytest.fixture
def ready(original, tmp_path):
    return Workspace(shutil.copytree(original.root, tmp_path / "ready"))


@pytest.fixture
def remote(ready, tmp_path, monkeypatch):
    """Sets the default remote, and gives a function that reads all that it holds."""
    folder = tmp_path / "remote"
    folder.mkdir()
    if not s3.WEED:
        warnings.warn("Skipped S3: SeaweedFS is absent, so the remote is a folder.", stacklevel=1)
        program(ready.root, "dvc", "remote", "add", "--default", "store", folder)
        yield lambda: set(contents(folder).values())
        return
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.SECRET)
    with s3.serving(folder) as (url, client):
        program(ready.root, "dvc", "remote", "add", "--default", "store", f"s3://{s3.BUCKET}")
        program(ready.root, "dvc", "remote", "modify", "store", "endpointurl", url)
        yield lambda: {
            client.get_object(Bucket=s3.BUCKET, Key=item["Key"])["Body"].read()
            for item in client.list_objects_v2(Bucket=s3.BUCKET)["Contents"]
        }


@pytest.mark.slow
def test_two_versions_from_sealing_to_a_fresh_clone(ready, remote, hub, xet, repo, key, tmp_path):
    shutil.copy(ready.root / "toy.csv", ready.root / "private.csv")
    program(ready.root, "dvc", "add", "private.csv")
    rebuild(ready, version="1.0.0", hub_repo=repo)
    output = release(ready, "--key", key, "--notes", "# First\n$(not run) `as is`")
    assert "$(not run) `as is`" in program(ready.root, "git", "tag", "-n9")
    assert hub.repositories[repo].private
    assert "The repository is private" in output
    hub.repositories[repo].add({"LICENSE": b"Terms", "README.md": b"Edited"})

    (ready.root / "private.csv.dvc").unlink()
    (ready.root / "private.csv").unlink()
    ready.set("datasets.toy_direct.sample.seed", 1)
    ready.run("generate", "toy_direct")
    ready.run("assess", "toy_direct")
    rebuild(ready, version="2.0.0", datasets=["toy_direct"])
    output += release(ready, "--key", key, "--public")
    assert hub.repositories[repo].private
    assert "--public changes nothing for a repository that already exists" in output
    assert "kept on main but not in the tag: LICENSE." in output
    assert "replaced on main: README.md." in output
    assert "Since 1.0.0: toy was removed; toy_direct has other values" in output
    assert not program(ready.root, "git", "status", "--porcelain")
    assert not [n for n, c in state(ready).items() if TOKEN.encode() in c]
    assert TOKEN not in output

    values = []
    for version in ("1.0.0", "2.0.0"):
        folder, tag = ready.root / "release" / version, f"v{version}"
        assert hub.repositories[repo].files(tag) == contents(folder)
        values.append(causalmint.load(folder, "toy_direct", "test")["x"][0])
        fetched = causalmint.load(f"{repo}@{version}", "toy_direct", "test")
        np.testing.assert_array_equal(fetched["x"][0], values[-1])
        for streaming in (False, True):
            rows = datasets.load_dataset(
                repo, "toy_direct", split="test", revision=tag, streaming=streaming
            )
            np.testing.assert_array_equal([row["x"] for row in rows], values[-1])
    assert not values[0].equals(values[1])
    assert "toy was removed" in command("diff", f"{repo}@1.0.0", f"{repo}@2.0.0").output
    assert command("audit", f"{repo}@1.0.0", "--key", f"{key}.pub", "--replay").exit_code == 0

    real = [ready.root / "toy.csv", ready.root / "data/toy/source.zarr/x/c.0.0.0"]
    pushed = remote()
    assert not {path.read_bytes() for path in real} & pushed
    assert not [blob for blob in pushed if real[0].read_bytes().splitlines()[9] in blob]

    clone = tmp_path / "clone"
    program(tmp_path, "git", "clone", "-q", ready.root, clone)
    program(clone, "dvc", "pull")
    for version in ("1.0.0", "2.0.0"):
        assert contents(clone / "release" / version) == contents(ready.root / "release" / version)

    # The workspace's record shows a moved tag on a machine that has never seen the Hub's.
    commit_record(repo, "2.0.0").unlink()
    hub.repositories[repo].commit(hub.repositories[repo].files("v2.0.0"), "v2.0.0")
    assert "has been moved" in command("audit", f"{repo}@2.0.0", folder=clone).output


@pytest.mark.slowest
def test_an_old_tag_regenerates_its_release_from_an_empty_cache(ready, tmp_path):
    release(ready)
    rebuild(ready, version="1.0.0", datasets=["toy"])
    release(ready)
    old = tmp_path / "old"
    program(tmp_path, "git", "clone", "-q", "-b", "v0.1.0", ready.root, old)
    program(old, "dvc", "repro")
    sealed = load_json(ready.root / "release/0.1.0/manifest.json")
    assert load_json(old / "release/candidate/manifest.json") == sealed


@pytest.mark.slowest
def test_a_dry_run_changes_nothing_and_kills_leave_no_tag_or_all(ready, hub, repo, key, tmp_path):
    program(ready.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    rebuild(ready, hub_repo=repo)
    before = state(ready)
    plan = json.loads(command("release", "--dry-run", "--json", folder=ready.root).stdout)
    assert (state(ready), repo in hub.repositories) == (before, False)
    assert plan["hub_visibility"] == "private"
    assert not (tmp_path / "remote").exists()

    def killed(step):
        for hook in (ready.root / ".git/hooks").glob("*"):
            hook.unlink()
        arguments = ["causalmint", "release", "--key", key]
        with subprocess.Popen(arguments, cwd=ready.root, stdin=subprocess.DEVNULL) as process:
            if step.endswith("-commit"):
                hook = ready.root / ".git/hooks" / step
                hook.parent.mkdir(exist_ok=True)
                hook.write_text(f"#!/bin/sh\nkill -9 {process.pid}\nexit 1\n")
                hook.chmod(0o755)

            def kill(route):
                if route == step:
                    process.kill()
                    raise Drop

            hub.after = kill
        hub.after = lambda route: None
        return process.returncode == -9

    for step in ("create", "pre-commit", "post-commit", "put", "commit", "tag"):
        assert killed(step), step
        assert (repo in hub.repositories and "v0.1.0" in hub.repositories[repo].refs) == (
            step == "tag"
        )
    assert "already on the Hub" in release(ready, "--key", key)
    files = contents(ready.root / "release/0.1.0")
    assert hub.repositories[repo].files("v0.1.0") == files
    assert sorted(plan["hub_uploads"]) == sorted(plan["files"]) == sorted(files)
    assert set(files.values()) <= set(contents(tmp_path / "remote").values())
    assert program(ready.root, "git", "log", "-1", "--format=%s", "v0.1.0") == "Release 0.1.0\n"

    before, commits = state(ready), len(hub.repositories[repo].commits)
    release(ready)
    assert (state(ready), len(hub.repositories[repo].commits)) == (before, commits)


def edit(workspace, file):
    with (workspace.root / file).open("a") as handle:
        handle.write("\n")


def use_a_versioned_remote(workspace):
    config = "[core]\nremote = s\n['remote \"s\"']\nurl = s3://bucket\nversion_aware = true\n"
    (workspace.root / ".dvc/config.local").write_text(config + "endpointurl = http://127.0.0.1:9\n")


def keep_notes_in_the_versions_folder(workspace):
    folder = shutil.copytree(workspace.candidate, workspace.root / "release/0.1.0")
    (folder / "notes.txt").write_text("The only copy.")


def vendor_other_code(workspace):
    (workspace.root / "vendor").mkdir()
    with zipfile.ZipFile(workspace.root / "vendor/causalmint-0.whl", "w") as wheel:
        wheel.writestr("causalmint/cli.py", "")
    workspace.commit()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: w.set("datasets.toy.sample.seed", 1), "stale: datasets.toy has changed"),
        (lambda w: w.set("release.version", "0.2.0"), "stale: release has changed"),
        (lambda w: w.set("title", "New", "datacards/toy.yaml"), "stale: datacards/toy.yaml has"),
        (lambda w: edit(w, "toy.csv"), "stale: the source toy.csv of toy has changed"),
        (lambda w: edit(w, "release/candidate/README.md"), "stale: DVC finds package changed"),
        (lambda w: shutil.rmtree(w.candidate), "build release/candidate with `dvc repro`"),
        (lambda w: edit(w, "params.yaml"), "uncommitted changes, in params.yaml"),
        (
            lambda w: (
                program(w.root, "git", "rm", "--cached", "dvc.lock"),
                program(w.root, "git", "commit", "--message=Forget"),
            ),
            "uncommitted changes, in dvc.lock",
        ),
        (lambda w: w.set("licence_decision", None, "datacards/toy.yaml"), "toy states no licence"),
        (
            lambda w: [
                w.set(key, value, "datacards/toy.yaml")
                for key, value in {"licence_decision": None, "origin.licence": "None"}.items()
            ],
            "toy states no licence",
        ),
        (lambda w: w.set("origin.people", None, "datacards/toy.yaml"), "Set origin.people to"),
        (
            lambda w: [
                w.set(f"origin.{key}", value, "datacards/toy.yaml")
                for key, value in {"licence": "CC-BY-4.0", "credit": "Not stated."}.items()
            ],
            "CC-BY-4.0, needs credit",
        ),
        (
            lambda w: [
                w.set(key, value, "datacards/toy.yaml")
                for key, value in {
                    "licence_decision": None,
                    "origin.licence": "CC-BY-ND-4.0",
                }.items()
            ],
            "forbids sharing adaptations",
        ),
        (keep_notes_in_the_versions_folder, "notes.txt is not a file of the candidate"),
        (use_a_versioned_remote, "has version_aware set"),
        (vendor_other_code, "is not the one in vendor/causalmint-0.whl"),
        (lambda w: shutil.rmtree(w.root / ".git"), "this workspace has none"),
        (lambda w: program(w.root, "git", "tag", "v0.1.0"), "0.1.0 is already used"),
    ],
)
def test_a_refusal_changes_nothing(ready, change, message):
    change(ready)
    before = state(ready)
    assert message in release(ready, passes=False)
    assert state(ready) == before


@pytest.mark.parametrize(
    "name", ["catalogue/entries/aqi.yaml", "release/templates/datasheet.md", "template/dvc.yaml"]
)
def test_another_catalogue_or_template_than_the_vendored_one_is_refused(tmp_path, name):
    command("init", tmp_path)
    checks._require_vendored(tmp_path)
    (wheel,) = (tmp_path / "vendor").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        files = {each: archive.read(each) for each in archive.namelist()}
    files[f"causalmint/{name}"] += b"\n"
    with zipfile.ZipFile(wheel, "w") as archive:
        for each, content in files.items():
            archive.writestr(each, content)
    with pytest.raises(CausalmintError, match="is not the one in"):
        checks._require_vendored(tmp_path)


def test_other_code_no_identity_or_the_wrong_half_of_a_key(ready, key, monkeypatch):
    assert "not a private key" in release(ready, "--key", f"{key}.pub", passes=False)
    monkeypatch.setattr("causalmint.release.checks.code_digest", lambda *_: "0" * 64)
    assert "the code of ingest@toy has changed" in release(ready, passes=False)
    monkeypatch.setitem(os.environ, "GIT_AUTHOR_NAME", "")
    assert "git does not know who you are" in release(ready, passes=False)


@pytest.mark.slow
def test_what_is_sealed_is_what_was_audited(ready, monkeypatch):
    audit = checks.require_audit_with_replay
    datasheet = (ready.candidate / "toy/DATASHEET.md").read_text()

    def audit_and_then_change(folder):
        audit(folder)
        (ready.candidate / "toy/DATASHEET.md").write_text("Another datasheet.")

    monkeypatch.setattr(checks, "require_audit_with_replay", audit_and_then_change)
    release(ready)
    assert (ready.candidate / "toy/DATASHEET.md").read_text() != datasheet
    assert (ready.root / "release/0.1.0/toy/DATASHEET.md").read_text() == datasheet


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_candidate_that_fails_its_certificate(ready, monkeypatch, options):
    monkeypatch.setattr(
        "causalmint.tasks.graph.replay._replayed", lambda steps, _: steps.windows[:, :, -1] + 1
    )
    output = release(ready, *options, passes=False)
    assert "The candidate FAILED the audit" in output
    assert "The certificate failed" in output
    assert not (ready.root / "release/0.1.0").exists()


@pytest.mark.slow
def test_a_sealed_version_never_changes_and_the_next_takes_the_step_it_needs(ready, key):
    (ready.root / "untracked-notes.txt").touch()
    before = state(ready)
    assert "Would seal" in release(ready, "--dry-run")
    assert state(ready) == before
    release(ready)
    folder = ready.root / "release/0.1.0"
    sealed = contents(folder)
    assert "not signed with this key" in release(ready, "--key", key, passes=False)
    assert "it has other notes" in release(ready, "--notes", "Others", passes=False)
    (folder / "provenance.json").unlink()
    assert "is not what was sealed" in release(ready, passes=False)
    program(ready.root, "dvc", "checkout", "--force", "release/0.1.0.dvc")
    rebuild(ready, datasets=["toy"])
    assert "0.1.0 is already used for other content" in release(ready, passes=False)
    assert contents(folder) == sealed
    shutil.rmtree(folder)  # as in a fresh clone
    rebuild(ready, version="0.1.1")
    assert "needs a minor one: toy_direct was removed" in release(ready, passes=False)
    rebuild(ready, version="0.0.9")
    assert "0.1.0 is already sealed, and 0.0.9 is before it" in release(ready, passes=False)


@pytest.mark.slow
def test_what_another_workspace_published_counts_too(ready, hub, repo, tmp_path):
    rebuild(ready, hub_repo=repo)
    rival = Workspace(shutil.copytree(ready.root, tmp_path / "rival"))
    assert "is public: anyone can see it" in release(rival, "--notes", "Theirs", "--public")
    assert not hub.repositories[repo].private
    assert "already published with other content" in release(ready, passes=False)
    assert not program(ready.root, "git", "tag")
    rebuild(ready, version="0.1.1", datasets=["toy"])
    assert "Set release.version to 0.2.0" in release(ready, passes=False)


@pytest.mark.slowest
def test_a_pointer_that_is_half_made_or_rewritten_and_a_remote_that_lost_files(
    ready, key, tmp_path
):
    program(ready.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    folder = shutil.copytree(ready.candidate, ready.root / "release/0.1.0")
    program(ready.root, "dvc", "add", "release/0.1.0")  # as after a kill just then
    ready.commit()
    release(ready, "--key", key)
    pointer = ready.root / "release/0.1.0.dvc"
    sealed = pointer.read_bytes()

    (folder / ".gitattributes").touch()  # which the audit ignores, and DVC does not
    release(ready)
    assert pointer.read_bytes() == sealed
    for lost in (tmp_path / "remote", ready.root / ".dvc/cache"):
        shutil.rmtree(lost)
    assert "The DVC remote lacks files of 0.1.0" in release(ready, passes=False)

    program(ready.root, "dvc", "commit", "--force", pointer)  # which sweeps the extra file in
    rebuild(ready, version="0.1.1")
    assert "0.1.0.dvc is not as it was sealed" in release(ready, passes=False)
    program(ready.root, "git", "checkout", "v0.1.0", "--", pointer)
    ready.commit()
    output = release(ready)
    assert "Warning: 0.1.0 is signed" in output
    assert "Warning: The DVC remote lacks files of 0.1.0" in output


def test_a_key_made_in_the_workspace_stays_out_of_git(ready):
    assert "git now ignores it" in command("keygen", "k/[a] b", folder=ready.root).output
    ready.commit()
    assert program(ready.root, "git", "ls-files", "k") == "k/[a] b.pub\n"
    program(ready.root, "git", "add", "--force", "k")
    assert "is in git, so whoever" in release(ready, "--key", "k/[a] b", passes=False)


@pytest.mark.slow
def test_a_repository_that_cannot_be_made_seals_nothing(ready, hub, repo, monkeypatch):
    rebuild(ready, hub_repo=repo)
    monkeypatch.delenv("HF_TOKEN")
    before = state(ready)
    assert "hf auth login" in release(ready, "--dry-run", passes=False)
    assert "hf auth login" in release(ready, passes=False)
    monkeypatch.setenv("HF_TOKEN", TOKEN)

    def refuse(route):
        if route == "create":
            raise Refusal(403, "Not a member")

    hub.before = refuse
    assert "Not a member" in release(ready, passes=False)
    assert state(ready) == before


@pytest.mark.slow
def test_a_damaged_object_is_never_pushed_and_a_lost_one_is_pushed_again(ready, tmp_path):
    def damage():
        cached = ready.root / ".dvc/cache/files/md5" / digest[:2] / digest[2:]
        cached.unlink()
        cached.write_bytes(card.upper())
        cached.chmod(0o444)  # DVC takes a read-only object to be sound

    card = (ready.candidate / "README.md").read_bytes()
    digest = hashlib.md5(card).hexdigest()
    program(ready.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    ready.commit()
    damage()
    before = state(ready)
    release(ready, "--dry-run")
    assert state(ready) == before
    assert "a damaged file in DVC's cache was moved" in release(ready)
    assert [path.read_bytes() for path in ready.root.glob(".dvc/cache/damaged-*/*")] == [
        card.upper()
    ]
    sealed = contents(ready.root / "release/0.1.0")
    (tmp_path / "remote/files/md5" / digest[:2] / digest[2:]).unlink()  # which DVC does not see
    damage()
    release(ready)
    assert contents(ready.root / "release/0.1.0") == sealed
    assert set(sealed.values()) <= set(contents(tmp_path / "remote").values())
    assert card.upper() not in contents(tmp_path / "remote").values()


def edit_in_place(path):
    path.chmod(0o644)
    with path.open("a") as file:
        file.write("A day's work\n")
    return path.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("link", ["symlink", pytest.param("hardlink", marks=pytest.mark.slowest)])
def test_the_users_files_are_neither_touched_nor_pushed(ready, tmp_path, link):
    """With these caches, an edit to a tracked file is an edit to its object."""
    program(ready.root, "dvc", "config", "cache.type", link)
    program(ready.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    stages = read_yaml(ready.root / "dvc.yaml")["stages"]
    ready.set("stages", stages | {"clean": {"cmd": "true", "outs": ["clean.csv"]}}, "dvc.yaml")
    for name in ("tracked.csv", "clean.csv"):
        (ready.root / name).write_text(f"The patients of {name}\n")
    program(ready.root, "dvc", "add", "tracked.csv")
    rebuild(ready)
    edit_in_place(ready.root / "tracked.csv")
    cleaned = (ready.root / "clean.csv").read_bytes()
    edit_in_place(ready.root / "clean.csv")
    before = state(ready)
    assert "DVC finds clean changed" in release(ready, passes=False)
    assert state(ready) == before

    (ready.root / "clean.csv").write_bytes(cleaned)
    before = state(ready)
    release(ready)
    after = state(ready)
    ours = (".git/", "release/")
    assert not [n for n in before if after.get(n) != before[n] and not n.startswith(ours)]
    pushed = set(contents(tmp_path / "remote").values())
    assert set(contents(ready.root / "release/0.1.0").values()) <= pushed
    assert not [blob for blob in pushed if b"The patients of" in blob]

    # An edit inside an earlier version is the user's too, and must not reach the remote.
    rebuild(ready, version="0.1.1")
    edited = edit_in_place(ready.root / "release/0.1.0/README.md")
    shutil.rmtree(tmp_path / "remote")
    assert "The DVC remote lacks files of 0.1.0" in release(ready)
    assert (ready.root / "release/0.1.0/README.md").read_bytes() == edited
    assert edited not in contents(tmp_path / "remote").values()


def test_dvc_commit_leaves_the_real_data_out_of_its_cache(original):
    real = (original.root / "data/toy/source.zarr/x/c.0.0.0").read_bytes()
    cached = contents(original.root / ".dvc/cache").values()
    assert (original.candidate / "README.md").read_bytes() in cached
    assert real not in cached
    assert not [blob for blob in cached if b"toy.csv" in blob]


@pytest.mark.slow
def test_a_remote_that_fails_is_a_message(ready, tmp_path):
    (tmp_path / "remote").write_text("A file, where a folder should be.")
    program(ready.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    ready.commit()
    output = release(ready, passes=False)
    assert "Pushing to the DVC remote failed" in output
    assert "0.1.0 is sealed here, but was not published in full" in output


@pytest.mark.slow
def test_data_about_people_are_released_only_if_there_are_enough_of_them(ready, hub, repo):
    ready.set("origin.people", True, "datacards/toy_direct.yaml")
    ready.run("assess", "toy_direct")
    rebuild(ready, datasets=["toy_direct"], hub_repo=repo)
    before = state(ready)
    assert "toy_direct describes too few people" in release(ready, passes=False)
    assert (state(ready), hub.log) == (before, [])

    table = toy_table()
    table.assign(patient=table.index // 36).to_csv(ready.root / "toy.csv", index=False)
    ready.set("datasets.toy_direct.source.episode", "patient")
    for stage in STAGES:
        ready.run(stage, "toy_direct")
    rebuild(ready)
    assert "Would publish" in release(ready, "--dry-run")


@pytest.mark.slow
def test_a_version_that_format_1_made_from_people_is_never_sent_again(ready, tmp_path):
    folder = shutil.copytree(RELEASES / "1/causaltime", ready.root / "release/0.0.1")
    ready.set("origin.people", True, "release/0.0.1/recipe/datacards/direct.yaml")
    Version(ready.root, "0.0.1").commit_pointer()
    program(ready.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    rebuild(ready, version="1.0.0")
    weights = (folder / "direct/model/weights.safetensors").read_bytes()
    assert "0.0.1 is not sent to the DVC remote" in release(ready)
    shutil.rmtree(folder)  # its files are still in the cache
    assert "It cannot be checked" in release(ready)
    assert weights not in contents(tmp_path / "remote").values()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["acre", "pairs"])
def test_a_version_of_format_1_is_published_again_unless_it_would_be_refused(kind, tmp_path):
    pinned = RELEASES / "1" / kind
    workspace = Workspace(shutil.copytree(pinned / "recipe", tmp_path / "workspace"))
    shutil.copy(REPOSITORY / "dvc.yaml", workspace.root)
    workspace.put_in_git()
    program(workspace.root, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    workspace.commit()
    version = Version(workspace.root, load_json(pinned / "manifest.json")["version"])
    shutil.copytree(pinned, version.folder)
    version.commit_pointer()
    assert read_yaml(workspace.root / version.pointer)["meta"]["format_version"] == 1
    if kind == "acre":
        assert "Already sealed" in release(workspace)
        assert set(contents(pinned).values()) <= set(contents(tmp_path / "remote").values())
    else:
        assert "gives the names of source files" in release(workspace, passes=False)
        assert not (tmp_path / "remote").exists()
