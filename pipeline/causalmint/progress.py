"""Long work reports its progress, as a bar on a terminal and as plain lines in a log."""

import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

SECONDS_BETWEEN_LINES = 5.0


def say(message: str) -> None:
    """Write a line on standard error, which leaves standard output to a command's result."""
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # Threads must not split a line.


def track(items: Collection[T], label: str) -> Iterator[T]:
    """Yield `items`, reporting on standard error how many are done."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(items, desc=label)
        return
    start = last_report = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if done == len(items) or now - last_report >= SECONDS_BETWEEN_LINES:
            say(f"{label}: {done}/{len(items)} after {now - start:.0f} s")
            last_report = now
