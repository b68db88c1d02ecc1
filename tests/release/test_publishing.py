"""Uploading to the Hub and loading from it, through faults and beside other publishers."""

import itertools
import shutil
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

import causalmint
from causalmint import CausalmintError
from causalmint.io.hashing import files_under
from causalmint.release.hub import client, upload
from causalmint.release.hub.upload import (
    create_if_absent,
    repository_visibility,
    require_write_access,
)
from hub import READ_TOKEN, Drop, Refusal
from workspaces import command, contents, program, seal

RETRIED_BY_THE_CLIENT = ["tree", "preupload", "batch", "put"]
RETRIED_BY_US = ["info", "create", "refs", "validate", "commit", "tag"]
CLIENT_ATTEMPTS = 6
OUR_ATTEMPTS = 8
FAULTS = ["429", "503", "dropped", "answer lost"]


@pytest.fixture
def small(tmp_path, hub, monkeypatch):
    """Makes the files of a release that takes three commits."""
    monkeypatch.setattr(upload, "FILES_PER_COMMIT", 3)
    hub.most_files = 3

    def small(text, names=("README.md", "recipe/params.yaml", "a/test-0.parquet", *"wxyz")):
        for name in names:
            path = tmp_path / text / (f"a/store/{name}" if len(name) == 1 else name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text} {name}")
        (tmp_path / text / "manifest.json").write_text(text)
        return files_under(tmp_path / text)

    return small


def read(files):
    return {name: path.read_bytes() for name, path in files.items()}


def once(step, fault, nth=1):
    count = itertools.count(1)

    def hook(route):
        if route == step and next(count) == nth:
            fault() if callable(fault) else throw(fault)

    return hook


def throw(fault):
    raise fault


def requests_to(hub, step):
    return [line for route, line in hub.log if route == step]


def fail_once(hub, step, fault):
    if fault == "answer lost":
        hub.after = once(step, Drop())
    else:
        hub.before = once(step, Drop() if fault == "dropped" else Refusal(int(fault)))


def fail_always(hub, step, fault):
    def hook(route):
        if route == step:
            raise fault

    hub.before = hook


@pytest.mark.parametrize("step", RETRIED_BY_THE_CLIENT + RETRIED_BY_US)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_at_any_step_is_retried(hub, repo, small, waits, step, fault):
    fail_once(hub, step, fault)
    files = small("one")
    commit = upload.publish(repo, "1.0.0", files).commit
    assert max(waits) >= 1
    assert hub.repositories[repo].refs == {"main": commit, "v1.0.0": commit}
    assert hub.repositories[repo].files(commit) == read(files)
    assert len(hub.repositories[repo].commits) == 1 + 3


@pytest.mark.parametrize("step", RETRIED_BY_THE_CLIENT + RETRIED_BY_US)
def test_a_request_is_retried_by_the_client_or_by_us_and_never_by_both(
    hub, repo, small, waits, step
):
    fail_always(hub, step, Refusal(503))
    with pytest.raises(CausalmintError, match="Try again later"):
        upload.publish(repo, "1.0.0", small("one"))
    assert len(requests_to(hub, step)) == (
        OUR_ATTEMPTS if step in RETRIED_BY_US else CLIENT_ATTEMPTS
    )


@pytest.mark.parametrize(
    ("method", "status", "attempts"),
    [
        ("HEAD", 503, 1 + CLIENT_ATTEMPTS),  # The client looks in its cache after the first.
        ("GET", 429, CLIENT_ATTEMPTS),
        ("GET", 503, 3),  # The client would ask once, so these retries are ours.
    ],
)
def test_a_download_is_retried_by_the_client_or_by_us_and_never_by_both(
    hub, repo, small, waits, method, status, attempts
):
    at = upload.publish(repo, "1.0.0", small("one"))
    hub.log.clear()

    def refuse(route):
        _, line = hub.log[-1]
        if line.startswith(method):
            raise Refusal(status)

    hub.before = refuse
    with pytest.raises(CausalmintError, match=rf"HTTP {status}.*Try again later"):
        client.fetch(at, ["README.md"])
    assert sum(line.startswith(method) for line in requests_to(hub, "resolve")) == attempts


def test_a_download_outlasts_one_server_error(hub, repo, small, waits):
    at = upload.publish(repo, "1.0.0", small("one"))
    hub.before = once("resolve", Refusal(502), nth=2)  # The first request only asks for the size.
    assert (client.fetch_manifest(at) / "manifest.json").read_text() == "one"


def test_an_outage_from_any_request_on_leaves_no_tag_or_all_and_a_rerun_finishes(hub, small, waits):
    old, new = small("one"), small("two", ["README.md", "recipe/params.yaml", "b/t.parquet", "x"])
    for lucky in itertools.count():
        hub.before, hub.large = lambda route: None, {}
        repo = f"lab/outage-{lucky}"
        upload.publish(repo, "1.0.0", old)
        left = iter(range(lucky))
        hub.before = lambda route, left=left: next(left, None) is None and throw(Refusal(503))
        try:
            upload.publish(repo, "2.0.0", new)
            break
        except CausalmintError:
            repository = hub.repositories[repo]
        assert "v2.0.0" not in repository.refs or repository.files("v2.0.0") == read(new)
        hub.before = lambda route: None
        upload.publish(repo, "2.0.0", new)
        assert (repository.files("v1.0.0"), repository.files("v2.0.0")) == (read(old), read(new))
    assert lucky > 15


@pytest.mark.parametrize("headers", [{"Retry-After": "90"}, {"RateLimit": '"api";r=0;t=90'}])
@pytest.mark.parametrize("step", ["preupload", "commit"])
def test_an_upload_waits_as_long_as_a_rate_limit_asks(hub, repo, small, waits, headers, step):
    hub.before = once(step, Refusal(429, "Slow down", **headers))
    upload.publish(repo, "1.0.0", small("one"))
    assert max(waits) >= 90


def test_a_rate_limit_of_an_hour_is_left_to_the_user(hub, repo, small, waits):
    hub.before = once("commit", Refusal(429, "Slow down", **{"Retry-After": "3600"}))
    with pytest.raises(CausalmintError, match=r"HTTP 429.*Try again later"):
        upload.publish(repo, "1.0.0", small("one"))
    assert not any(waits)


@pytest.mark.parametrize("step", ["create", "preupload", "put", "commit", "tag"])
def test_a_refusal_stops_at_once_and_says_why(hub, repo, small, waits, step):
    fail_always(hub, step, Refusal(403, "Storage quota reached"))
    with pytest.raises(CausalmintError, match="HTTP 403: Storage quota reached"):
        upload.publish(repo, "1.0.0", small("one"))
    assert len(requests_to(hub, step)) == 1
    assert not any(waits)


def test_without_a_login(hub, repo, small, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(CausalmintError, match=r"(?s)HTTP 401.*hf auth login"):
        upload.publish(repo, "1.0.0", small("one"))


def test_a_file_that_arrives_damaged_gets_no_tag(hub, repo, small):
    hub.after = once("put", lambda: hub.large.update({k: v[::-1] for k, v in hub.large.items()}))
    with pytest.raises(CausalmintError, match=r"test-0\.parquet .* differs .* no tag"):
        upload.publish(repo, "1.0.0", small("one"))
    assert "v1.0.0" not in hub.repositories[repo].refs


@pytest.mark.parametrize(
    ("step", "nth"), [("create", 1), ("refs", 1), ("commit", 1), ("commit", 3), ("tag", 1)]
)
def test_another_publisher_who_publishes_at_any_moment_wins(hub, repo, small, waits, step, nth):
    ours, theirs = small("ours"), small("theirs")
    hub.before = once(step, lambda: upload.publish(repo, "1.0.0", theirs), nth)
    with pytest.raises(CausalmintError, match=r"Another publisher|already published with other"):
        upload.publish(repo, "1.0.0", ours)
    with pytest.raises(CausalmintError, match="already published with other content"):
        upload.publish(repo, "1.0.0", ours)
    assert hub.repositories[repo].files("v1.0.0") == read(theirs)
    assert hub.repositories[repo].files("main") == read(theirs)


def test_a_publisher_who_loses_only_the_tag_restores_main(hub, repo, small):
    theirs = small("theirs")
    commit = upload.publish(repo, "1.0.0", theirs).commit
    refs = hub.repositories[repo].refs
    del refs["v1.0.0"]
    hub.before = once("tag", lambda: refs.update({"v1.0.0": commit}))
    with pytest.raises(CausalmintError, match="already published with other content"):
        upload.publish(repo, "1.0.0", small("ours"))
    assert hub.repositories[repo].files("main") == read(theirs)


def test_what_datasets_reads_on_main_changes_in_one_commit(hub, repo, small):
    upload.publish(repo, "1.0.0", small("one"))
    upload.publish(repo, "2.0.0", small("two"))
    seen = {
        tuple(files.get(name, b"")[:3] for name in ("README.md", "a/test-0.parquet"))
        for files in hub.repositories[repo].commits.values()
    }
    assert seen == {(b"", b""), (b"one", b"one"), (b"two", b"two")}


def test_a_later_version_or_a_strangers_files_are_not_replaced(hub, repo, small):
    upload.publish(repo, "2.0.0", small("two"))
    with pytest.raises(CausalmintError, match=r"already has version 2\.0\.0"):
        upload.publish(repo, "1.9.0", small("one"))
    hub.repositories[repo].commit({"thesis.csv": b"precious"})
    with pytest.raises(CausalmintError, match=r"not a release, such as thesis\.csv"):
        upload.publish(repo, "3.0.0", small("three"))


ADDED = {"LICENSE": b"Terms", "paper/figure.png": b"pixels", "a/notes.md": b"Notes"}


def test_files_that_someone_added_stay_on_main_and_out_of_the_tags(hub, repo, small):
    upload.publish(repo, "1.0.0", small("one"))
    repository = hub.repositories[repo]
    repository.add(ADDED)
    for version in ("2.0.0", "3.0.0"):
        files = small(version, ["README.md", "recipe/params.yaml", f"{version}/t.parquet"])
        assert upload.plan_upload(repo, version, files).kept == sorted(ADDED)
        upload.publish(repo, version, files)
        assert repository.files("main") == read(files) | ADDED
        assert repository.files(f"v{version}") == read(files)
    assert repository.branches == {"main"}


@pytest.mark.parametrize("step", ["paths", "branch", "commit", "tag", "unbranch"])
@pytest.mark.parametrize("fault", ["refused", "answer lost"])
def test_added_files_outlast_a_fault_at_any_step(hub, repo, small, waits, step, fault):
    upload.publish(repo, "1.0.0", small("one"))
    repository, files = hub.repositories[repo], small("two")
    repository.add(ADDED | {"more": b""})
    nth = 5 if step == "commit" else 1  # three go to main, and two to the branch
    if fault == "refused":
        hub.before = once(step, Refusal(403), nth)
        with pytest.raises(CausalmintError, match="HTTP 403"):
            upload.publish(repo, "2.0.0", files)
    else:
        hub.after = once(step, Drop(), nth)
    upload.publish(repo, "2.0.0", files)
    assert repository.files("main") == read(files) | ADDED | {"more": b""}
    assert repository.files("v2.0.0") == read(files)


def test_what_an_abandoned_upload_left_is_not_taken_for_someone_elses(hub, repo, small):
    upload.publish(repo, "1.0.0", small("one"))
    hub.before = once("tag", Refusal(403))
    with pytest.raises(CausalmintError):
        upload.publish(repo, "2.0.0", small("two", ["README.md", "recipe/params.yaml", "b/left"]))
    files = small("three")
    plan = upload.plan_upload(repo, "3.0.0", files)
    assert (plan.kept, plan.replaced) == ([], [])
    upload.publish(repo, "3.0.0", files)
    assert hub.repositories[repo].files("main") == read(files)


def test_an_edit_on_the_hub_is_named_and_an_added_split_is_refused(hub, repo, small):
    upload.publish(repo, "1.0.0", small("one"))
    hub.repositories[repo].add({"README.md": b"Edited", "a/store/w": b"Edited"})
    files = small("two", ["README.md", "recipe/params.yaml", "a/test-0.parquet"])
    plan = upload.plan_upload(repo, "2.0.0", files)
    assert (plan.replaced, plan.kept) == (["README.md"], ["a/store/w"])
    hub.repositories[repo].add({"a/test-mine.parquet": b"Rows"})
    with pytest.raises(CausalmintError, match=r"Someone added a/test-mine\.parquet"):
        upload.publish(repo, "2.0.0", files)


def test_a_publisher_who_loses_the_tag_leaves_added_files(hub, repo, small):
    theirs = small("theirs")
    commit = upload.publish(repo, "1.0.0", theirs).commit
    repository = hub.repositories[repo]
    del repository.refs["v1.0.0"]
    repository.add(ADDED)
    hub.before = once("tag", lambda: repository.refs.update({"v1.0.0": commit}))
    with pytest.raises(CausalmintError, match="already published with other content"):
        upload.publish(repo, "1.0.0", small("ours"))
    assert repository.files("main") == read(theirs) | ADDED


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_a_release_beside_added_files_loads_and_passes_its_audit(hub, repo, sealed, algorithm):
    hub.algorithm = algorithm
    create_if_absent(repo)
    hub.repositories[repo].add({"recipe/params.yaml": b"", "LICENSE": b"Terms"})
    commit = upload.publish(repo, "0.1.0", files_under(sealed)).commit
    assert len(commit) == {"sha1": 40, "sha256": 64}[algorithm]
    assert upload.plan_upload(repo, "0.1.0", files_under(sealed)).published
    assert causalmint.load(f"{repo}@0.1.0", "toy").identical(causalmint.load(sealed, "toy"))
    result = command("audit", f"{repo}@0.1.0")
    assert result.exit_code == 0, result.output


def test_a_small_file_that_differs_is_noticed_under_sha256_ids(hub, repo, small):
    hub.algorithm = "sha256"
    files = small("one")
    upload.publish(repo, "1.0.0", files)
    files["README.md"].write_text(files["README.md"].read_text().upper())
    with pytest.raises(CausalmintError, match=r"1 files differ, such as README\.md"):
        upload.publish(repo, "1.0.0", files)


@pytest.mark.parametrize("public", [False, True])
def test_only_a_new_repository_takes_its_visibility_from_us(hub, repo, small, public):
    if public:
        create_if_absent(repo, public=True)
    upload.publish(repo, "1.0.0", small("one"))
    create_if_absent(repo, public=not public)
    assert repository_visibility(repo) == ("public" if public else "private")


@pytest.mark.parametrize(
    ("token", "message"),
    [("", "there is none"), ("hf_revoked", "HTTP 401"), (READ_TOKEN, "can only read")],
)
def test_a_token_that_could_not_create_the_repository(hub, repo, monkeypatch, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(CausalmintError, match=f"(?s){message}.*hf auth login"):
        require_write_access(repo, exists=False)


def test_a_token_that_cannot_be_judged_gets_a_warning(hub, repo, capsys):
    require_write_access(repo, exists=False)
    assert not capsys.readouterr().err
    require_write_access("others/benchmarks", exists=False)
    assert "may not be able to create others/benchmarks" in capsys.readouterr().err
    hub.before = once("whoami", Refusal(429))
    require_write_access(repo, exists=False)
    assert "it was not checked" in capsys.readouterr().err


@pytest.fixture
def published(hub, repo, sealed):
    upload.publish(repo, "0.1.0", files_under(sealed))
    hub.log.clear()
    return f"{repo}@0.1.0"


@pytest.mark.slow
def test_load_fetches_one_store_and_then_works_offline(hub, repo, published, sealed, waits):
    expected = causalmint.load(sealed, "toy", "test")
    assert causalmint.load(published, "toy", "test").identical(expected)
    fetched = {line.split("/", 6)[6] for route, line in hub.log if route == "resolve"}
    assert {name for name in fetched if not name.startswith("toy/store.zarr/")} == {"manifest.json"}

    hub.before = lambda route: throw(Drop())
    assert causalmint.load(f"{repo}@v0.1.0", "toy", "test").identical(expected)
    assert max(waits, default=0) < 1
    for reference, name in [(f"{repo}@0.2.0", "toy"), (published, "toy_direct")]:
        with pytest.raises(CausalmintError, match="not in the cache"):
            causalmint.load(reference, name)
    assert sum(waits) < 15
    code = f"import causalmint; print(causalmint.load({published!r}, 'toy').sizes['sample'])"
    assert program(".", sys.executable, "-c", code, HF_HUB_OFFLINE="1") == "140\n"


@pytest.mark.parametrize("step", ["info", "resolve"])
def test_a_cached_version_loads_at_once_from_a_failing_hub(hub, published, waits, step):
    expected = causalmint.load(published, "toy")
    hub.log.clear()
    fail_always(hub, step, Refusal(503))
    assert causalmint.load(published, "toy").identical(expected)
    assert len(requests_to(hub, step)) == 1


LOAD_WITHOUT_HEAVY_PACKAGES = """
import sys
from importlib.machinery import PathFinder

ABSENT = (
    "PIL cftime cryptography dvc h5py matplotlib netCDF4 numba pooch psutil python_calamine "
    "securesystemslib sklearn tenacity torch"
).split()

class LightFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in ABSENT else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = LightFinder
import causalmint
print(causalmint.load(sys.argv[1], "toy").sizes["sample"], set(ABSENT) & set(sys.modules))
"""


@pytest.mark.slow
def test_loading_needs_nothing_that_the_light_install_lacks(published):
    output = program(".", sys.executable, "-c", LOAD_WITHOUT_HEAVY_PACKAGES, published)
    assert output.splitlines()[-1] == "140 set()"


def test_a_damaged_cache_is_fetched_again_and_a_damaged_hub_is_refused(hub, repo, published):
    expected, shard = causalmint.load(published, "toy")["x"], "store.zarr/x/c.0.1.0.0"
    cache = Path(constants.HF_HUB_CACHE) / f"datasets--{repo.replace('/', '--')}"
    for name in (f"toy/{shard}", "manifest.json"):
        next(cache.glob(f"snapshots/*/{name}")).write_bytes(b"junk")
    np.testing.assert_array_equal(causalmint.load(published, "toy")["x"], expected)
    repository = hub.repositories[repo]
    del repository.commits[repository.sha("v0.1.0")][f"toy_direct/{shard}"]
    with pytest.raises(CausalmintError, match=f"toy_direct/{shard} is missing"):
        causalmint.load(published, "toy_direct")


def test_load_says_what_the_hub_has(repo, published):
    for reference, message in [
        (f"{repo}@0.2.0", "has no version 0.2.0. It has 0.1.0"),
        ("lab/absent@1.0.0", "shows no release of lab/absent"),
        (repo, "named with its version"),
        (f"{repo}@main", "named with its version"),
    ]:
        with pytest.raises(CausalmintError, match=message):
            causalmint.load(reference, "toy")


def test_a_moved_tag_is_named(hub, repo, published, sealed, key, tmp_path):
    result = command("audit", published, "--key", f"{key}.pub")
    assert result.exit_code == 0, result.output
    repository = hub.repositories[repo]
    repository.refs["v0.2.0"] = repository.refs["v0.1.0"]
    other = seal(shutil.copytree(sealed, tmp_path / "other"))  # whole, and of the same version
    repository.commit(contents(other), "v0.1.0")
    for version in ("0.1.0", "0.2.0"):
        moved = f"The tag v{version} of {repo} has been moved"
        result = command("audit", f"{repo}@{version}")
        assert (result.exit_code, moved in result.output) == (1, True)
        with pytest.raises(CausalmintError, match=moved):
            causalmint.load(f"{repo}@{version}", "toy")


def test_an_audit_sees_a_file_added_on_the_hub(hub, repo, published):
    repository = hub.repositories[repo]
    repository.commits[repository.sha("v0.1.0")]["toy/test-00001.parquet"] = b"more"
    assert "toy/test-00001.parquet is not in the manifest" in command("audit", published).output


@pytest.mark.parametrize("error_type", [ConnectionError, RuntimeError])
def test_an_error_of_xet_is_shown_without_its_signed_address(error_type):
    error = error_type("Network error: (403 Forbidden), domain: http://signed")
    with pytest.raises(CausalmintError, match="403 Forbidden") as caught, client.hub_request("go"):
        raise error
    assert "signed" not in str(caught.value)


def test_a_hub_that_falls_silent_is_asked_again(hub, repo, waits, monkeypatch):
    monkeypatch.setattr(client, "DEFAULT_TIMEOUT", 0.5)
    answer = threading.Event()
    hub.before = once("refs", answer.wait)
    assert client.published_versions(repo) == []
    answer.set()
    assert len(waits) == 1


def test_what_the_hub_would_refuse_is_found_before_any_upload(
    hub, repo, small, monkeypatch, capsys
):
    files = small("one")
    create_if_absent(repo, public=True)
    check = partial(
        upload.require_acceptable, repo, files, upload.plan_upload(repo, "1.0.0", files)
    )
    files["README.md"].write_text('---\nlicense: ["mit"]\n---\n')
    monkeypatch.setattr(upload, "COMMITS_AN_HOUR", 2)
    check()
    assert "this takes 3 commits" in capsys.readouterr().err
    files["README.md"].write_text('---\nlicense: ["mine"]\n---\n')
    with pytest.raises(CausalmintError, match=r"would refuse README.md.*not on the list"):
        check()
    monkeypatch.setenv("HF_TOKEN", "hf_another")
    with pytest.raises(CausalmintError, match="refused to allow writing"):
        check()
    monkeypatch.setattr(upload, "MOST_IN_A_FOLDER", 3)
    with pytest.raises(CausalmintError, match="has 4 entries"):
        check()
