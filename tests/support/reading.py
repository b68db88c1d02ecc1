"""Reading files as `add` does, without a workspace."""

from dataclasses import dataclass, field
from pathlib import Path

from causalmint.schema.sources import SeriesSource
from causalmint.tables.guessing import guess_source
from causalmint.tables.ingest import ingest
from causalmint.tables.reading import read_table


@dataclass
class Reader:
    folder: Path
    notes: list = field(default_factory=list)

    def write(self, name, content):
        (self.folder / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return {"path": name}

    def __call__(self, *texts, **options):
        files = [self.write(f"{i}.csv", text) for i, text in enumerate(texts)]
        return self.files(*(file["path"] for file in files), **options)

    def files(self, *names, **options):
        """What is guessed must be enough for `ingest`, which guesses nothing."""
        source = SeriesSource.model_validate({"files": [{"path": n} for n in names]} | options)
        table = read_table(source, self.locate, self.notes.append, keep_text=True)
        _, self.source = guess_source(table, source, self.notes.append)
        return ingest(self.source, self.locate)

    def locate(self, file):
        return self.folder / file.path


def names(real):
    return real["variable"].values.tolist()
