"""Source files are found in a mirror, or downloaded from a server on loopback, and checked."""

import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from causalmint.errors import CausalmintError
from causalmint.schema.sources import File
from causalmint.tables.files import locate

CONTENT = b"a,b\n1,2\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Give a file's entry, and the file that the server holds for it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    original = tmp_path / "site/set/table.csv"
    original.parent.mkdir(parents=True)
    original.write_bytes(CONTENT)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set/table.csv"
        yield File(path="set/table.csv", url=url, sha256=SHA256), original
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_its_copy_is_damaged(served, tmp_path):
    file, original = served
    locate(file, tmp_path).write_bytes(b"damaged")
    assert locate(file, tmp_path).read_bytes() == CONTENT
    original.unlink()
    assert locate(file, tmp_path).read_bytes() == CONTENT


def test_a_download_with_the_wrong_hash_is_not_kept(served, tmp_path):
    file, original = served
    original.write_bytes(b"other")
    with pytest.raises(CausalmintError, match=f"wrong hash.*{SHA256}"):
        locate(file, tmp_path)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_failed_download_points_to_the_mirror(served, tmp_path):
    file, original = served
    original.unlink()
    with pytest.raises(CausalmintError, match=r"(?s)HTTP 404.*CAUSALMINT_MIRROR.*set/table\.csv"):
        locate(file, tmp_path)


def test_the_mirror_replaces_the_download_and_is_checked_too(served, tmp_path, monkeypatch):
    file, _ = served
    monkeypatch.setenv("CAUSALMINT_MIRROR", str(tmp_path / "mirror"))
    with pytest.raises(CausalmintError, match=r"mirror/set/table\.csv is missing"):
        locate(file, tmp_path)
    mirrored = tmp_path / "mirror/set/table.csv"
    mirrored.parent.mkdir(parents=True)
    mirrored.write_bytes(b"other")
    with pytest.raises(CausalmintError, match="wrong hash"):
        locate(file, tmp_path)
    mirrored.write_bytes(CONTENT)
    assert locate(file, tmp_path) == mirrored
