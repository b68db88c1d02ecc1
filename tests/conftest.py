import gc
import os
import sys
import tempfile
import threading
import uuid
from pathlib import Path

import viewer
from hub import TOKEN, Hub

gc.set_threshold(20_000)  # By default, it looks for cycles after every 700 new objects.

HUB, HOME = Hub(), tempfile.TemporaryDirectory()

# Before any client is imported: nothing in the tests may leave this machine, or use its settings.
for name in [name for name in os.environ if name.startswith(("CAUSALMINT_", "HF_", "AWS_"))]:
    del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DVC_GLOBAL_CONFIG_DIR": f"{HOME.name}/dvc",
    "DVC_NO_ANALYTICS": "1",
    "DVC_SITE_CACHE_DIR": f"{HOME.name}/dvc-site",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": f"{HOME.name}/hf",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_XET": "1",  # the fixture `xet` turns it on
    "HF_TOKEN": TOKEN,
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_XET_CLIENT_RETRY_BASE_DURATION": "1ms",
    "HF_XET_CLIENT_RETRY_MAX_ATTEMPTS": "1",
    "NO_PROXY": f"127.0.0.1,{viewer.HOST}",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}
viewer.resolve_on_loopback()

import pytest  # noqa: E402
from filelock import FileLock  # noqa: E402
from hypothesis import settings  # noqa: E402

from adding import Desk  # noqa: E402
from reading import Reader  # noqa: E402
from workspaces import Workspace, command, copy_folder, seal  # noqa: E402

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Keep the garbage collector from walking the imported libraries again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def built(tmp_path_factory, request):
    """Both toy datasets, from source to candidate. Tests must not change it.

    The first of xdist's workers that needs it builds it, and each takes a copy.
    """
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if hasattr(request.config, "workerinput") else own
    with FileLock(shared / "toys.lock"):
        if not (shared / "toys").exists():
            workspace = Workspace.create(tmp_path_factory.mktemp("building"))
            workspace.build()
            workspace.root.rename(shared / "toys")
    return Workspace(copy_folder(shared / "toys", own / "built"))


@pytest.fixture
def copy(built, tmp_path):
    """A built workspace to damage."""
    return Workspace(copy_folder(built.root, tmp_path / "copy"))


@pytest.fixture
def fresh(tmp_path):
    """A workspace in which nothing has run."""
    return Workspace.create(tmp_path / "fresh")


@pytest.fixture
def undrawn(monkeypatch):
    """Leave the figures of series empty, for a test that reads none. They take seconds to save."""
    monkeypatch.setattr("causalmint.tasks.graph.series_report.as_svg", lambda figure: b"<svg/>")


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "key"
    assert command("keygen", path).exit_code == 0
    return path


@pytest.fixture
def sealed(built, key, tmp_path):
    """A signed release to damage."""
    return seal(copy_folder(built.candidate, tmp_path / "sealed"), key)


@pytest.fixture(scope="session")
def serving():
    threading.Thread(target=HUB.serve_forever, daemon=True).start()
    yield HUB
    HUB.shutdown()


@pytest.fixture
def hub(serving):
    yield serving
    serving.reset()


@pytest.fixture
def xet(monkeypatch):
    """Move large files through Xet, as the client does by default, and not through git LFS."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)


@pytest.fixture
def repo():
    return f"lab/{uuid.uuid4().hex}"


@pytest.fixture
def waits(monkeypatch):
    """The seconds that retries would have slept."""
    seconds = []
    polling = 0.05  # how long a file lock sleeps while another thread holds it
    monkeypatch.setattr("time.sleep", lambda wait: wait == polling or seconds.append(wait))
    return seconds
