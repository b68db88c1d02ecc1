"""A Hugging Face Hub on loopback, for the unmodified clients, with the real one's limits."""

import base64
import functools
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from ruamel.yaml import YAML

import viewer
import xet

TOKEN, READ_TOKEN, XET_TOKEN = "hf_loopback_secret", "hf_loopback_reader", "xet_loopback_secret"
ROLES = {TOKEN: "write", READ_TOKEN: "read"}
PAGE = 50
LICENCES = {
    "apache-2.0",
    "gpl",
    "mit",
    "cc0-1.0",
    "cc-by-4.0",
    "cc-by-nd-4.0",
    "cc-by-sa-4.0",
    "odbl",
    "odc-by",
    "other",
    "unknown",
}
REPO = r"([\w.-]+/[\w.-]+)"
API = f"/api/datasets/{REPO}"
ROUTES = {
    "whoami": "GET /api/whoami-v2",
    "create": "POST /api/repos/create",
    "validate": "POST /api/validate-yaml",
    "preupload": f"POST {API}/preupload/(.+)",
    "batch": rf"POST /datasets/{REPO}\.git/info/lfs/objects/batch",
    "put": r"PUT /lfs/(\w+)",
    "commit": f"POST {API}/commit/(.+)",
    "tag": f"POST {API}/tag/(.+)",
    "branch": f"POST {API}/branch/(.+)",
    "unbranch": f"DELETE {API}/branch/(.+)",
    "xet_token": f"GET {API}/xet-(read|write)-token/.+",
    "access": f"GET {API}/auth-check/write",
    "refs": f"GET {API}/refs",
    "tree": f"GET {API}/tree/([^/]+)/?(.*)",
    "paths": f"POST {API}/paths-info/(.+)",
    "info": f"GET {API}(?:/revision/(.+))?",
    "resolve": f"(?:GET|HEAD) /datasets/{REPO}/resolve/([^/]+)/(.+)",
    "export": "GET /info",
    "xorb": r"POST /v1/xorbs/default/(\w+)",
    "shard": "POST /v1/shards",
    "reconstruction": r"GET /v1/reconstructions/(\w+)",
    "chunks": r"GET /xorbs/(\w+)",
}
WRITES = {"access", "create", "preupload", "batch", "commit", "tag", "branch", "unbranch"}
XET = {"xorb", "shard", "reconstruction"}


class Refusal(Exception):
    """Answer with this error status."""

    def __init__(self, status, message="", code="", **headers):
        self.reply = (
            status,
            {"error": message},
            {"X-Error-Code": code, "X-Error-Message": message, **headers},
        )


class Drop(Exception):
    """Close the connection without an answer."""


@dataclass
class Repository:
    private: bool = False
    algorithm: str = "sha1"
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)
    branches: set = field(default_factory=lambda: {"main"})
    last_commits: dict = field(default_factory=dict)
    """By commit and path, the commit that last changed the file."""

    def commit(self, files, branch="main", title="Upload files"):
        sha = hashlib.new(self.algorithm, f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        parent = self.refs.get(branch)
        before = self.commits.get(parent, {})
        this = {"id": sha, "title": title, "date": "2026-01-01T00:00:00.000Z"}
        self.last_commits[sha] = {
            path: self.last_commits[parent][path] if before.get(path) == content else this
            for path, content in files.items()
        }
        self.commits[sha], self.refs[branch] = files, sha
        return sha

    def add(self, files):
        """Commit files to main, as someone does on the Hub's web pages."""
        return self.commit(self.commits[self.refs["main"]] | files)

    def sha(self, revision):
        sha = self.refs.get(revision, revision)
        if sha not in self.commits:
            raise Refusal(404, "Invalid rev id", "RevisionNotFound")
        return sha

    def files(self, revision):
        """Return a revision's files, without the Hub's own .gitattributes."""
        files = self.commits[self.sha(revision)]
        return {name: content for name, content in files.items() if name != ".gitattributes"}


def is_large(path, size):
    return path.endswith((".parquet", ".safetensors")) or size > 100_000


@functools.cache  # each page of a listing would hash every file again
def describe(path, content, algorithm):
    entry = {"type": "file", "path": path, "size": len(content)}
    if is_large(path, len(content)):
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        return entry | {"oid": "0" * 40, "lfs": lfs}
    blob = b"blob %d\0" % len(content) + content
    return entry | {"oid": hashlib.new(algorithm, blob).hexdigest()}


def in_range(request, content, headers):
    asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
    if not asked:
        return 200, content, headers
    first, last = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
    headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
    return 206, content[first : last + 1], headers


class Hub(ThreadingHTTPServer):
    """This server has a method for each of `ROUTES`, and logs every request.

    A test can set `before` and `after`, which are called with each route's name and may raise a
    `Refusal` or a `Drop`.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}", threading.Lock()
        self.repositories = {}
        self.xorbs, self.xet_files = {}, {}  # never reset: the client remembers what it has sent
        self.reset()

    def reset(self):
        self.before = self.after = lambda route: None
        self.log, self.large, self.most_files = [], {}, 100
        self.algorithm = "sha1"

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def repository(self, name):
        if name not in self.repositories:
            raise Refusal(404, "Repository not found", "RepoNotFound")
        return self.repositories[name]

    def whoami(self, request):
        if request.token not in ROLES:
            raise Refusal(401, "Invalid credentials in Authorization header")
        token = {"type": "access_token", "accessToken": {"role": ROLES[request.token]}}
        return {"type": "user", "name": "ada", "orgs": [{"name": "lab"}], "auth": token}

    def create(self, request):
        asked = json.loads(request.body)
        name = "{organization}/{name}".format(**asked)
        exists = name in self.repositories
        if not exists:
            private = asked.get("visibility") == "private"
            self.repositories[name] = Repository(private, self.algorithm)
            self.repositories[name].commit({".gitattributes": b"*.parquet filter=lfs\n"})
        return 409 if exists else 200, {"url": f"{self.url}/datasets/{name}"}, {}

    def validate(self, request):
        header = re.match(r"---\n(.*?)\n---", json.loads(request.body)["content"], re.S)
        if header and not set(YAML().load(header[1]).get("license", [])) <= LICENCES:
            return 400, {"errors": [{"message": "license is not on the list"}]}, {}
        return {}

    def preupload(self, request, name, revision):
        modes = {False: "regular", True: "lfs"}
        return {
            "files": [
                {"path": f["path"], "uploadMode": modes[is_large(f["path"], f["size"])]}
                | {"shouldIgnore": False}
                for f in json.loads(request.body)["files"]
            ]
        }

    def batch(self, request, name):
        objects = json.loads(request.body)["objects"]
        for item in objects:
            if item["oid"] not in self.large:
                item["actions"] = {"upload": {"href": f"{self.url}/lfs/{item['oid']}"}}
        return {"objects": objects}

    def put(self, request, oid):
        self.large[oid] = request.body
        return {}

    def xet_token(self, request, name, role):
        if role == "write" and request.token != TOKEN:
            raise Refusal(401, "Invalid credentials in Authorization header")
        never = 2**32
        headers = {
            "X-Xet-Cas-Url": self.url,
            "X-Xet-Access-Token": XET_TOKEN,
            "X-Xet-Token-Expiration": never,
        }
        return 200, {"casUrl": self.url, "accessToken": XET_TOKEN, "exp": never}, headers

    def xorb(self, request, xorb_hash):
        self.xorbs[xorb_hash] = xet.read_xorb(request.body)
        return {"was_inserted": True}

    def shard(self, request):
        for file in xet.read_shard(request.body):
            self.xet_files[file.hash] = file
            self.large[file.sha256] = xet.assemble(file, self.xorbs)
        return {"result": 1}

    def reconstruction(self, request, file_hash):
        if not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            raise Refusal(416, "The first answer held the whole file")
        return xet.reconstruction(self.xet_files[file_hash], self.xorbs, f"{self.url}/xorbs")

    def chunks(self, request, xorb_hash):
        return in_range(request, b"".join(chunk.sent for chunk in self.xorbs[xorb_hash]), {})

    def commit(self, request, name, branch):
        repository = self.repository(name)
        header, *operations = map(json.loads, request.body.splitlines())
        if len(operations) > self.most_files:
            raise Refusal(413, "Too many files in one commit")
        if header["value"].get("parentCommit", repository.sha(branch)) != repository.sha(branch):
            raise Refusal(412, "A commit has happened since")
        files = dict(repository.commits[repository.sha(branch)])
        for operation in operations:
            match operation["key"], operation["value"]:
                case "file", {"path": path, "content": content}:
                    files[path] = base64.b64decode(content)
                case "lfsFile", {"path": path, "oid": oid}:
                    files[path] = self.large[oid]
                case _, {"path": path} if files.pop(path, None) is None:
                    raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        sha = repository.commit(files, branch, header["value"]["summary"])
        return {"commitOid": sha, "commitUrl": f"{self.url}/datasets/{name}/commit/{sha}"}

    def tag(self, request, name, revision):
        repository, tag = self.repository(name), json.loads(request.body)["tag"]
        if tag in repository.refs:
            raise Refusal(409, "Tag reference exists already")
        repository.refs[tag] = repository.sha(revision)
        return {}

    def branch(self, request, name, branch):
        repository = self.repository(name)
        if branch in repository.refs:
            raise Refusal(409, "Reference already exists")
        repository.refs[branch] = repository.sha(json.loads(request.body)["startingPoint"])
        repository.branches.add(branch)
        return {}

    def unbranch(self, request, name, branch):
        repository = self.repository(name)
        repository.sha(branch)
        repository.branches.remove(branch)
        del repository.refs[branch]
        return {}

    def access(self, request, name):
        self.repository(name)
        return {}

    def refs(self, request, name):
        repository = self.repository(name)
        found = {"branches": [], "tags": [], "converts": []}
        for ref, sha in repository.refs.items():
            kind = "branches" if ref in repository.branches else "tags"
            found[kind].append({"name": ref, "ref": f"refs/{ref}", "targetCommit": sha})
        return found

    def info(self, request, name, revision):
        repository = self.repository(name)
        sha = repository.sha(revision or "main")
        siblings = [{"rfilename": path} for path in repository.commits[sha]]
        return {"id": name, "sha": sha, "private": repository.private, "siblings": siblings}

    def export(self, request):
        (name,) = request.query["dataset"]
        repository = self.repository(name)
        return 200, viewer.export(repository.files("main")), {"X-Revision": repository.sha("main")}

    def entries(self, name, revision):
        repository = self.repository(name)
        files = repository.commits[repository.sha(revision)]
        folders = {path[:i] for path in files for i, c in enumerate(path) if c == "/"}
        entries = {path: {"type": "directory", "path": path, "oid": "0" * 40} for path in folders}
        for path, content in files.items():
            entries[path] = describe(path, content, repository.algorithm)
        return entries

    def tree(self, request, name, revision, folder):
        entries, prefix = self.entries(name, revision), f"{folder}/" if folder else ""
        if folder and entries.get(folder, {}).get("type") != "directory":
            raise Refusal(404, "Entry not found", "EntryNotFound")
        deep = request.query.get("recursive", [""])[0].lower() == "true"
        found = [
            entry
            for path, entry in sorted(entries.items())
            if path.startswith(prefix) and (deep or "/" not in path.removeprefix(prefix))
        ]
        end = int(request.query.get("cursor", [0])[0]) + PAGE
        link = (
            f'<{self.url}{urlsplit(request.path).path}?recursive={deep}&cursor={end}>; rel="next"'
        )
        return 200, found[end - PAGE : end], {"Link": link} if end < len(found) else {}

    def paths(self, request, name, revision):
        entries, asked = self.entries(name, revision), parse_qs(request.body.decode())
        found = [entries[path] for path in asked["paths"] if path in entries]
        if asked.get("expand", [""])[0].lower() != "true":
            return found
        repository = self.repository(name)
        last_commits = repository.last_commits[repository.sha(revision)]
        return [entry | {"lastCommit": last_commits.get(entry["path"])} for entry in found]

    def resolve(self, request, name, revision, path):
        repository = self.repository(name)
        sha = repository.sha(revision)
        headers = {"X-Repo-Commit": sha}
        content = repository.commits[sha].get(path)
        if content is None:
            raise Refusal(404, "Entry not found", "EntryNotFound", **headers)
        sha256 = hashlib.sha256(content).hexdigest()
        headers["ETag"] = f'"{sha256}"'
        for file in self.xet_files.values():
            if file.sha256 == sha256:
                headers["X-Xet-Hash"] = file.hash
                token_address = f"{self.url}/api/datasets/{name}/xet-read-token/{sha}"
                headers["X-Xet-Refresh-Route"] = token_address
        return in_range(request, content, headers)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        address = urlsplit(self.path)
        self.query = parse_qs(address.query)
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        if len(self.body) < length:  # the client was killed as it sent this
            return
        try:
            reply = self.route(f"{self.command} {address.path}")
        except Refusal as refusal:
            reply = refusal.reply
        except Drop:
            return
        status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        if status >= 500:
            body = b"<html>Unavailable</html>"
        elif not isinstance(body, bytes):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def route(self, line):
        hub = self.server
        for name, pattern in ROUTES.items():
            found = re.fullmatch(pattern, line)
            if found:
                hub.log.append((name, unquote(line)))
                hub.before(name)
                self.authorize(name, *found.groups()[:1])
                parts = [unquote(part) for part in found.groups(default="")]
                with hub.lock:
                    reply = getattr(hub, name)(self, *parts)
                hub.after(name)
                return reply
        raise Refusal(404, "No such route")

    def authorize(self, route, subject=None):
        if route in WRITES and self.token != TOKEN:
            raise Refusal(401, "Invalid credentials in Authorization header")
        if route in XET and self.token != XET_TOKEN:
            raise Refusal(401, "Invalid token")
        repository = self.server.repositories.get(subject)
        if repository and repository.private and self.token not in ROLES:
            raise Refusal(401, "Repository not found", "RepoNotFound")

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *arguments):
        pass
