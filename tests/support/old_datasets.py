"""Print the shapes in a row of each dataset on a Hub, under whichever `datasets` is installed."""

import json
import os
import sys

import viewer

assert os.environ["HF_ENDPOINT"].startswith("http://127.0.0.1:")
viewer.resolve_on_loopback()


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise OSError(f"{arguments[0]} is not on loopback")


sys.addaudithook(stay_on_loopback)

import datasets  # noqa: E402

repo, *names = sys.argv[1:]
shapes = {}
for name in names:
    rows, *_ = datasets.load_dataset(repo, name).values()
    row = rows.with_format("numpy")[0]
    shapes[name] = {column: list(value.shape) for column, value in row.items()}
print(json.dumps(shapes))
