"""Arrays and images become columns of Parquet files, in the forms that `datasets` reads.

The light install has no Pillow, so it is imported only where an image is met.
"""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

IMAGES = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))
"""The type of a column that has a list of images in each row."""

RowGroup = Callable[[], pa.Table]
"""This returns a group of rows. They are made only when needed, so that few are in memory."""


def nested_lists(values: NDArray[Any]) -> pa.Array:
    """Return a column with a row for each item of the first axis, and lists for the other axes.

    A gap becomes a null, since NaN would not equal itself.
    """
    flat = values.ravel()
    is_text = flat.dtype.kind in "OTU"
    array = pa.array(flat.tolist() if is_text else flat, from_pandas=True)
    for size in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def without_sizes(schema: pa.Schema) -> pa.Schema:
    """Replace each fixed-size list by a variable-length one.

    The Hub's viewer describes a fixed-size list with a type that `datasets` 2 and 3 do not know,
    and they then fail to load any dataset of the repository.
    """

    def convert(column: pa.DataType) -> pa.DataType:
        if pa.types.is_fixed_size_list(column) or pa.types.is_list(column):
            return pa.list_(convert(column.value_type))
        return column

    return pa.schema([field.with_type(convert(field.type)) for field in schema], schema.metadata)


def as_pngs(pixels: NDArray[np.uint8]) -> pa.Array:
    """Return a column of images from (row of the table, image, row, column), and any channel."""
    return pa.array([[{"bytes": _png(image)} for image in row] for row in pixels], IMAGES)


def with_image_features(table: pa.Table) -> pa.Table:
    """Add the metadata by which `datasets` knows to decode the table's columns of images."""
    names = [column.name for column in table.schema if column.type == IMAGES]
    if not names:
        return table
    info = {"features": {name: [{"_type": "Image"}] for name in names}}
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": info})})


def decoded(cell: pa.Scalar) -> Any:
    """Return a cell in a form to compare, with any images as pixels.

    Other versions of zlib write the same pixels as other bytes.
    """
    if cell.type != IMAGES:
        return cell
    from PIL import Image

    images = []
    for encoded in cell.as_py():
        image = Image.open(io.BytesIO(encoded["bytes"]))
        images.append((image.mode, image.size, image.tobytes(), encoded["path"]))
    return images


def _png(pixels: NDArray[np.uint8]) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()
