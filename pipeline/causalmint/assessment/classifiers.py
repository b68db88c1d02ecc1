"""The discriminative score: how well a classifier tells two sets of windows apart."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from torch import nn

from causalmint.assessment.comparison import Floats, Side

Classifier = Callable[[Floats, NDArray[np.bool_], Floats], Floats]

FOLDS = 3
LSTM_HIDDEN = 32
LSTM_EPOCHS = 12
LSTM_BATCH = 64


def discriminative(classifier: Classifier, a: Side, b: Side) -> float:
    """|AUROC - 0.5| on blocks that the classifier never saw, over three folds."""
    channels = _channels(np.concatenate([a.windows, b.windows]))
    labels = np.repeat([False, True], [len(a.blocks), len(b.blocks)])
    folds = np.concatenate([a.folds(FOLDS), b.folds(FOLDS)])
    scores = [
        roc_auc_score(labels[test], classifier(channels[~test], labels[~test], channels[test]))
        for test in (folds == fold for fold in range(FOLDS))
    ]
    return abs(float(np.mean(scores)) - 0.5)


def trees(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """Boosted trees on each channel's last value, and its mean and spread over the window."""

    def table(channels: Floats) -> Floats:
        return np.hstack([channels[:, -1], channels.mean(axis=1), channels.std(axis=1)])

    model = HistGradientBoostingClassifier(max_bins=32, early_stopping=False, random_state=0)
    return np.asarray(model.fit(table(train), labels).decision_function(table(test)))


def lstm(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """A small LSTM over the window's steps, as in the paper."""
    torch.manual_seed(0)
    recurrent = nn.LSTM(train.shape[2], LSTM_HIDDEN, batch_first=True)
    head = nn.Linear(LSTM_HIDDEN, 1)
    centre, spread = train.mean(axis=(0, 1)), train.std(axis=(0, 1)).clip(1e-6)
    inputs, unseen = (torch.tensor((x - centre) / spread).float().asinh() for x in (train, test))

    def logits(batch: torch.Tensor) -> torch.Tensor:
        return torch.squeeze(head(recurrent(batch)[0].mean(dim=1)), 1)

    optimiser = torch.optim.Adam([*recurrent.parameters(), *head.parameters()], lr=0.01)
    targets = torch.tensor(labels).float()
    for _ in range(LSTM_EPOCHS):
        for rows in torch.randperm(len(inputs)).split(LSTM_BATCH):
            loss = nn.functional.binary_cross_entropy_with_logits(
                logits(inputs[rows]), targets[rows]
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return logits(unseen).detach().double().numpy()


def _channels(windows: Floats) -> Floats:
    """(window, step, channel), from the second step on, with zero in gaps.

    The channels are each variable's level and change, and their mean and spread across variables,
    which show whether the variables move together.
    """
    parts = []
    for part in (windows[:, 1:], np.diff(windows, axis=1)):
        seen = np.ma.masked_invalid(part)
        parts += [seen, seen.mean(axis=2, keepdims=True), seen.std(axis=2, keepdims=True)]
    return np.concatenate([part.filled(0) for part in parts], axis=2)
