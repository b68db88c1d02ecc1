"""Images in Parquet, as `datasets` stores them."""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

IMAGES = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))


def as_pngs(pixels: NDArray[np.uint8]) -> pa.Array:
    """From (row of the table, image, row, column), and any channel."""
    return pa.array([[{"bytes": _png(image)} for image in row] for row in pixels], IMAGES)


def with_image_features(table: pa.Table) -> pa.Table:
    """With the note by which `datasets` knows to decode the columns of images."""
    features = {f.name: [{"_type": "Image"}] for f in table.schema if f.type == IMAGES}
    note = {"huggingface": json.dumps({"info": {"features": features}})}
    return table.replace_schema_metadata(note) if features else table


def decoded(cell: pa.Scalar) -> Any:
    """What a cell means. Other versions of zlib write the same pixels as other bytes."""
    if cell.type != IMAGES:
        return cell
    from PIL import Image  # The light install has no Pillow.

    images = [(Image.open(io.BytesIO(each["bytes"])), each["path"]) for each in cell.as_py()]
    return [(image.mode, image.size, image.tobytes(), path) for image, path in images]


def _png(pixels: NDArray[np.uint8]) -> bytes:
    from PIL import Image

    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


RowGroup = Callable[[], pa.Table]


def nested_lists(values: NDArray[Any]) -> pa.Array:
    """Fixed-size lists for every axis but the first."""
    flat = values.ravel()  # a gap becomes a null, since NaN equals nothing
    array = pa.array(flat.tolist() if flat.dtype.kind in "OTU" else flat, from_pandas=True)
    for size in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array
