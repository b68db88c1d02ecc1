"""The pixel models share their convolutions, their training and their way of answering.

Each query with its six context panels is one classification into the three labels. A model reads
the images and the training labels, and never `present` or `lit`.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy

from causalmint.errors import CausalmintError
from causalmint.methods.blickets.problems import CONTEXT, QUERIES
from causalmint.methods.training import Model, train

if TYPE_CHECKING:
    import xarray as xr

Pixels = NDArray[np.uint8]

HEIGHT = 60
WIDTH = 80
COLOURS = 3
LAYERS = 4
CELLS = math.ceil(HEIGHT / 2**LAYERS) * math.ceil(WIDTH / 2**LAYERS)
"""The convolutions leave this many places of an image, each with a value for every channel."""
POSITIONS = CONTEXT + 1
"""A classification reads the context's panels and one query."""
DROPOUT = 0.5
RATES = (1e-3, 3e-3)
"""The pixel models are tuned over these learning rates."""
NO_IMAGES = (
    "This method reads pixels, and the dataset has no images. Use acre_iid_pixels or "
    "acre_hard_pixels, or build your dataset with sample.render: small."
)


class Predictor:
    """This answers problems with a trained network. It holds none of the training problems."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def __call__(self, x: object = None, images: Pixels | None = None) -> NDArray[np.int64]:
        """Return each query's label from `images` (panel, row, column, channel). `x` is unread."""
        if images is None:
            raise CausalmintError(NO_IMAGES)
        with torch.inference_mode():
            (logits,) = self.network(_as_input(_at_model_size(np.asarray(images)[None])))
        return np.asarray(logits.argmax(dim=1))


def learn(
    build: Callable[[], nn.Module],
    training: "xr.Dataset",
    updates: int,
    batch: int,
    rate: float,
    seed: int,
) -> Predictor:
    """Train a network on the images and labels of `training`, and keep its best weights.

    The network maps panels (problem, panel, channel, row, column) to logits (problem, query,
    label). The other arguments are those of `train`, whose rows are problems.
    """
    if "image" not in training:
        raise CausalmintError(NO_IMAGES)
    if training.sizes["task"] < 2:
        raise CausalmintError(
            "This method needs 2 training problems or more, since it holds some out, and has "
            f"{training.sizes['task']}. Raise sample.count."
        )
    images = _at_model_size(training["image"].values)
    labels = torch.tensor(training["label"].values)
    model = train(lambda: Classifier(build(), images, labels), updates, batch, rate, seed)
    model.network.load_state_dict(model.best_weights)
    return Predictor(model.network)


class Classifier(Model):
    """This holds a network with its training problems, and its best weights so far."""

    images: Tensor
    labels: Tensor

    def __init__(self, network: nn.Module, images: Tensor, labels: Tensor) -> None:
        super().__init__()
        self.network = network
        self.rows = len(labels)
        self.register_buffer("images", images)
        self.register_buffer("labels", labels)
        self.lowest_loss = math.inf
        self.best_weights = deepcopy(network.state_dict())

    def loss(self, rows: Tensor) -> Tensor:
        """Return the mean cross-entropy of these problems' queries."""
        logits = self.network(_as_input(self.images.index_select(0, rows)))
        return cross_entropy(logits.flatten(0, 1), self.labels[rows].flatten())

    def after_round(self, held_out_loss: float) -> None:
        """Keep the weights if they are the best so far."""
        if held_out_loss < self.lowest_loss:
            self.lowest_loss = held_out_loss
            self.best_weights = deepcopy(self.network.state_dict())


class PanelEncoder(nn.Module):
    """This describes each panel by the same convolutions, and tags it with its position.

    To add a learnt vector for the position is the same as to project a one-hot tag with the rest.
    """

    positions: Tensor

    def __init__(self, channels: int, features: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(halving(COLOURS, channels), *later_layers(channels))
        self.projection = nn.Linear(CELLS * channels, features)
        self.tags = nn.Embedding(POSITIONS, features)
        self.register_buffer("positions", torch.arange(CONTEXT + QUERIES).clamp(max=CONTEXT))

    def forward(self, panels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features (problem, panel, feature) of the context, and of the queries."""
        features = self.convolutions(panels.flatten(0, 1)).unflatten(0, (len(panels), -1))
        tagged = self.projection(features) + self.tags(self.positions)
        return tagged[:, :CONTEXT], tagged[:, CONTEXT:]


def halving(inputs: int, outputs: int) -> nn.Conv2d:
    """Return a convolution of 3 by 3 that halves an image. Batch normalisation adds the bias."""
    return nn.Conv2d(inputs, outputs, kernel_size=3, stride=2, padding=1, bias=False)


def later_layers(channels: int) -> nn.Sequential:
    """Return what follows the first convolution, which ends in `CELLS * channels` features."""
    layers = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
    for _ in range(LAYERS - 1):
        layers.extend(
            [halving(channels, channels), nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        )
    return layers.append(nn.Flatten())


def _at_model_size(images: Pixels) -> Tensor:
    """Bring (problem, panel, row, column, channel) to 80 by 60. At that size nothing is copied."""
    is_whole = images.ndim == 5 and (images.shape[1], images.shape[4]) == (
        CONTEXT + QUERIES,
        COLOURS,
    )
    if not is_whole or images.dtype != np.uint8:
        raise CausalmintError(
            f"A problem's images should be uint8 ({CONTEXT + QUERIES}, row, column, {COLOURS}), "
            f"and are {images.dtype} {images.shape[1:]}."
        )
    pixels = torch.from_numpy(np.require(images, requirements=["C", "W"]))
    if images.shape[2:4] == (HEIGHT, WIDTH):
        return pixels
    shrunk = []
    for problem in pixels:
        means = adaptive_avg_pool2d(problem.movedim(-1, 1).float(), (HEIGHT, WIDTH))
        shrunk.append(means.round().byte().movedim(1, -1))
    return torch.stack(shrunk)


def _as_input(pixels: Tensor) -> Tensor:
    """Return (problem, panel, channel, row, column) from -1 to 1.

    The channels stay last in memory, where convolutions are quickest.
    """
    return pixels.float().div_(127.5).sub_(1).movedim(-1, 2)
