import os
import shutil

# Before any client is imported: nothing in the tests may leave this machine.
os.environ |= {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}
os.environ.pop("CAUSALMINT_MIRROR", None)

import pytest
from hypothesis import settings

from workspaces import Workspace

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Both toy datasets, from source to candidate. Tests must not change it."""
    workspace = Workspace.create(tmp_path_factory.mktemp("built"))
    workspace.build()
    return workspace


@pytest.fixture
def copy(built, tmp_path):
    """A built workspace to damage."""
    return Workspace(shutil.copytree(built.root, tmp_path / "copy"))


@pytest.fixture
def fresh(tmp_path):
    """A workspace in which nothing has run."""
    return Workspace.create(tmp_path / "fresh")
