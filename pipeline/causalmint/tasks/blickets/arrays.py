"""A store of blicket problems holds these arrays, with these axes, labels and colours."""

from causalmint.methods.blickets.problems import CONTEXT, QUERIES

OBJECTS = 48
"""The number of different objects, which is that of all shapes, materials and colours combined."""
TRAITS = ("shape", "material", "colour")

PROBLEM_ARRAYS = {
    "present": ("task", "panel", "object"),
    "lit": ("task", "context"),
    **dict.fromkeys(["label", "query_type", "source_panel"], ("task", "query")),
}
"""The axes of the arrays that every store has."""
PROBLEM_AXES = {
    "panel": list(range(CONTEXT + QUERIES)),
    "context": list(range(CONTEXT)),
    "query": list(range(QUERIES)),
    "object": list(range(OBJECTS)),
}
IMAGE_ARRAYS = {
    "image": ("task", "panel", "row", "column", "channel"),
    "mask": ("task", "panel", "row", "column"),
    "box": ("task", "panel", "object", "extent"),
    "scene": ("task", "panel"),
}
"""The axes of the further arrays in a store with rendered images."""
IMAGE_AXES = {"channel": ["red", "green", "blue"], "extent": ["left", "top", "width", "height"]}
DATA_TYPES = {
    **dict.fromkeys(["present", "lit"], "bool"),
    **dict.fromkeys(["label", "source_panel", "box"], "int64"),
    **dict.fromkeys(["query_type", "scene"], "text"),
    **dict.fromkeys(["image", "mask"], "uint8"),
}

PALETTE = {
    "gray": (135, 135, 135),
    "red": (215, 40, 40),
    "blue": (50, 85, 230),
    "green": (45, 165, 55),
    "brown": (140, 88, 40),
    "purple": (160, 55, 210),
    "cyan": (50, 215, 215),
    "yellow": (245, 230, 45),
}

# In `mask`, a pixel of an object holds that object's number, and any other one of these.
MACHINE = 253
LIGHT = 254
BACKGROUND = 255
