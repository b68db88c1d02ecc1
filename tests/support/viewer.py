"""What the Hub's dataset viewer tells `datasets` about the columns of a repository."""

import io
import json
import re
import socket

HOST = "datasets-server.127.0.0.1"
"""Where `datasets` looks for the viewer of a Hub on loopback."""


def resolve_on_loopback():
    """Give the viewer's name an address in this process, as a line in /etc/hosts would."""
    look_up = socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        return look_up("127.0.0.1" if host == HOST else host, *arguments, **options)

    socket.getaddrinfo = getaddrinfo


def export(files):
    """Return the answer to /info, from the first Parquet file of each dataset."""
    import pyarrow.parquet as pq
    from datasets import Features

    infos = {}
    for path, content in files.items():
        found = re.fullmatch(r"([^/]+)/\w+-00000\.parquet", path)
        if found:
            features = Features.from_arrow_schema(pq.read_schema(io.BytesIO(content)))
            written = json.loads(json.dumps(features.to_dict()), object_hook=_for_old_readers)
            infos[found[1]] = {"config_name": found[1], "features": written}
    return {"dataset_info": infos, "partial": False, "pending": [], "failed": []}


def _for_old_readers(feature):
    """`List` came with `datasets` 4. The viewer respells it only where it has no fixed length."""
    if feature.get("_type") == "List" and feature.get("length", -1) == -1:
        return [feature["feature"]]
    return feature
