"""A fitted model on disk: JSON and safetensors, so that loading one runs no code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from causalmint.errors import CausalmintError
from causalmint.metadata.documents import load_json, write_json

DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


@dataclass(frozen=True)
class Model:
    description: dict[str, Any]
    weights: dict[str, NDArray[Any]]


def write_model(folder: Path, model: Model) -> None:
    folder.mkdir()
    write_json(folder / DESCRIPTION, model.description)
    # safetensors writes an array's memory as it lies, whatever its strides.
    ordered = {name: array.copy(order="C") for name, array in model.weights.items()}
    (folder / WEIGHTS).write_bytes(save(ordered))


def read_model(folder: Path) -> Model:
    try:
        return Model(load_json(folder / DESCRIPTION), load((folder / WEIGHTS).read_bytes()))
    except SafetensorError as error:
        raise CausalmintError(f"{folder / WEIGHTS} is damaged: {error}.") from None
