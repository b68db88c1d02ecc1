"""The errors of the libraries that read files, as messages that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from causalmint.errors import CausalmintError


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report any failure inside the block as a file that cannot be read as `kind`."""
    try:
        yield
    except CausalmintError:
        raise
    except Exception as error:  # these libraries have no base class in common
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise CausalmintError(f"{path.name} cannot be read as {kind}: {reason}") from None
