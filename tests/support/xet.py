"""The storage behind the Xet protocol, as https://huggingface.co/docs/xet specifies it.

A client cuts files into chunks and sends these in bundles, called xorbs. It then sends a shard,
which says from which runs of chunks each file is made.
"""

import io
import struct
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

RECORD = 48  # bytes in every record of a shard
END_OF_FILES = b"\xff" * 32
HAS_VERIFICATION, HAS_SHA256 = 1 << 31, 1 << 30
PLAIN, LZ4, GROUPED_LZ4 = range(3)


@dataclass(frozen=True)
class Chunk:
    sent: bytes
    content: bytes


@dataclass(frozen=True)
class Term:
    """A run of chunks in a xorb."""

    xorb: str
    start: int
    end: int


@dataclass(frozen=True)
class File:
    hash: str
    sha256: str
    terms: list[Term]


def read_xorb(body):
    stream, chunks = io.BytesIO(body), []
    while stream.tell() < len(body):
        header = stream.read(8)
        packed = stream.read(int.from_bytes(header[1:4], "little"))
        content = _unpack(packed, scheme=header[4], size=int.from_bytes(header[5:], "little"))
        chunks.append(Chunk(header + packed, content))
    return chunks


def read_shard(body):
    stream, files = io.BytesIO(body[RECORD:]), []
    while True:
        file_hash, flags, count = struct.unpack("<32sII8x", stream.read(RECORD))
        if file_hash == END_OF_FILES:
            return files
        terms = []
        for _ in range(count):
            xorb, start, end = struct.unpack("<32s8xII", stream.read(RECORD))
            terms.append(Term(_as_text(xorb), start, end))
        if flags & HAS_VERIFICATION:
            stream.read(RECORD * count)
        assert flags & HAS_SHA256
        files.append(File(_as_text(file_hash), _as_text(stream.read(RECORD)[:32]), terms))


def assemble(file, xorbs):
    runs = (xorbs[term.xorb][term.start : term.end] for term in file.terms)
    return b"".join(chunk.content for run in runs for chunk in run)


def reconstruction(file, xorbs, address):
    """Tell a client how to put a file together from the xorbs that are served at `address`."""
    terms, places = [], {}
    for term in file.terms:
        chunks = xorbs[term.xorb]
        run = chunks[term.start : term.end]
        span = {"start": term.start, "end": term.end}
        first = sum(len(chunk.sent) for chunk in chunks[: term.start])
        last = first + sum(len(chunk.sent) for chunk in run) - 1
        length = sum(len(chunk.content) for chunk in run)
        terms.append({"hash": term.xorb, "unpacked_length": length, "range": span})
        places.setdefault(term.xorb, []).append(
            {
                "range": span,
                "url": f"{address}/{term.xorb}",
                "url_range": {"start": first, "end": last},
            }
        )
    return {"offset_into_first_range": 0, "terms": terms, "fetch_info": places}


def _unpack(packed, scheme, size):
    if scheme == PLAIN:
        return packed
    content = pa.decompress(packed, size, "lz4", asbytes=True)
    if scheme == LZ4:
        return content
    assert scheme == GROUPED_LZ4
    ungrouped = np.empty(size, np.uint8)
    ungrouped[np.argsort(np.arange(size) % 4, kind="stable")] = np.frombuffer(content, np.uint8)
    return ungrouped.tobytes()


def _as_text(digest):
    return "".join(f"{word:016x}" for word in struct.unpack("<4Q", digest))
