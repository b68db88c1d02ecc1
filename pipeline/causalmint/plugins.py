"""This is what another package needs to add a kind of dataset.

`series_generator` makes a generator of time series from three plain functions. `Generator` is the
general form, which causalmint's own kinds use. The names here stay, wherever their code moves.
"""

from causalmint.generators.autoregressive import Settings, series_generator
from causalmint.generators.interface import Generated, Generator
from causalmint.io.stores import Model
from causalmint.schema.base import Document, Stored
from causalmint.schema.params import DatasetParams
from causalmint.schema.stores import Sampling

__all__ = [
    "DatasetParams",
    "Document",
    "Generated",
    "Generator",
    "Model",
    "Sampling",
    "Settings",
    "Stored",
    "series_generator",
]
