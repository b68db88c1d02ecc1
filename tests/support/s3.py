"""A real S3 server on loopback: SeaweedFS."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time

import botocore.config
import botocore.exceptions
import botocore.session

from workspaces import REPOSITORY

WEED = shutil.which("weed", path=f"{REPOSITORY}/.tools/bin{os.pathsep}{os.environ['PATH']}")
KEY, SECRET, BUCKET = "test-key", "test-secret", "releases"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


@contextlib.contextmanager
def serving(folder):
    """Run the server, and yield its address and a client once the bucket takes objects."""
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{s}.port{g}" for s in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *(WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20"),
        *("-s3", "-s3.port.iceberg=0", "-s3.config=s3.json"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    client = botocore.session.get_session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )
    log = folder / "log"
    with log.open("w") as file, subprocess.Popen(command, cwd=folder, stderr=file) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, log.read_text()
                with contextlib.suppress(botocore.exceptions.EndpointConnectionError):
                    client.create_bucket(Bucket=BUCKET)
                    break
                time.sleep(0.1)
            yield url, client
        finally:
            server.kill()
