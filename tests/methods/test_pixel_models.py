"""The pixel models learn from images alone, and answer each query from its own seven panels."""

import cloudpickle
import numpy as np
import pytest
import torch
import xarray as xr

import causalmint
from blickets import made
from causalmint import CausalmintError, methods
from causalmint.methods.blickets import pixels
from causalmint.tasks.blickets.arrays import IMAGE_ARRAYS

MODELS = ["cnn_mlp", "cnn_lstm", "wren"]
TINY = {"channels": 4, "hidden": 8, "updates": 2}
each = pytest.mark.parametrize("name", MODELS)


def noise(count=4):
    """Return problems that have nothing but images and labels."""
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(count, 10, 60, 80, 3), dtype=np.uint8)
    labels = rng.integers(3, size=(count, 4))
    return xr.Dataset(
        {"image": (IMAGE_ARRAYS["image"], images), "label": (("task", "query"), labels)}
    )


def logits(predictor, images):
    return predictor.network(pixels._as_input(torch.tensor(images[None])))[0].numpy()


@each
def test_a_seed_repeats_and_nothing_but_pixels_is_read(name):
    data = noise()
    images = data["image"].values[0]
    first, again, other = (getattr(methods, name)(data, **TINY, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(logits(first, images), logits(again, images))
    assert not np.allclose(logits(first, images), logits(other, images))
    assert first(None, images).tolist() == logits(first, images).argmax(axis=1).tolist()
    assert len(cloudpickle.dumps(first)) < images.nbytes  # It is sent to a worker for every run.


@each
def test_a_query_depends_on_the_whole_context_and_on_no_other_query(name):
    data = noise()
    predictor = getattr(methods, name)(data, **TINY | {"channels": 8, "hidden": 32})
    images = data["image"].values[0]
    for panel in range(10):
        changed = images.copy()
        changed[panel] = 255
        has_moved = (logits(predictor, changed) != logits(predictor, images)).any(axis=1)
        assert has_moved.tolist() == [panel < 6 or panel == 6 + query for query in range(4)]


@each
def test_without_images_it_says_how_to_get_them(name):
    with pytest.raises(CausalmintError, match=r"no images.*acre_iid_pixels.*sample.render: small"):
        getattr(methods, name)(made("iid", 5))


def test_other_mistakes_are_explained():
    with pytest.raises(CausalmintError, match="needs 2 training problems or more"):
        methods.wren(noise(1))
    predictor = methods.wren(noise(), **TINY)
    with pytest.raises(CausalmintError, match="no images"):
        predictor(np.zeros((10, 48), bool))
    images = noise()["image"].values[0]
    for wrong in (images / 255, images[:7], images[0], np.moveaxis(images, -1, 1)):
        with pytest.raises(CausalmintError, match=r"should be uint8 \(10, row, column, 3\)"):
            predictor(None, wrong)


def test_full_size_images_are_averaged_down():
    small = noise(1)["image"].values
    full = small.repeat(4, axis=2).repeat(4, axis=3)
    np.testing.assert_array_equal(pixels._at_model_size(full), small)


def test_the_weights_with_the_lowest_held_out_loss_are_kept(monkeypatch):
    after_round = pixels.Classifier.after_round
    losses = []

    def record(model, loss):
        losses.append(loss)
        after_round(model, loss)

    monkeypatch.setattr(pixels.Classifier, "after_round", record)
    data = noise()
    predictor = methods.cnn_mlp(data, channels=4, updates=24, rate=0.03)
    held_out = data.isel(task=0)
    kept = torch.nn.functional.cross_entropy(
        torch.tensor(logits(predictor, held_out["image"].values)),
        torch.tensor(held_out["label"].values),
    )
    assert losses[-1] > min(losses) + 0.01
    assert float(kept) == pytest.approx(min(losses), abs=1e-4)


@pytest.mark.slow
@each
def test_it_learns_a_planted_rule_from_rendered_pixels(name):
    """The label is 2 if the last context panel is lit, or else whether the query has many objects.

    Either half of the rule alone answers at most 72% of the queries.
    """
    data = made("iid", 140, "small")
    has_many = data["present"].values[:, 6:].sum(axis=2) > 1
    planted = np.where(data["lit"].values[:, 5:], 2, has_many)
    training = data.assign(label=(("task", "query"), planted)).isel(task=slice(100))
    settings = {"channels": 8, "hidden": 32, "updates": 160, "batch": 8, "rate": 5e-3}
    predictor = getattr(methods, name)(training, **settings)
    answers = [predictor(None, images) for images in data["image"].values[100:]]
    print(name, (answers == planted[100:]).mean())
    assert (answers == planted[100:]).mean() > 0.8


@pytest.mark.slow
def test_bench_tunes_trains_and_scores_one():
    datasets = {"pixels": made("iid", 5, "small"), "plain": made("iid", 5)}
    method = "cnn_mlp(channels=4, updates=2)"
    boards = causalmint.bench(datasets, method, jobs=1, output=None).document.boards
    learnt, failed = (next(each for each in b.standings if not each.control) for b in boards)
    assert (learnt.runs["answered"], learnt.tuning.tried) == (5, 2)
    assert failed.runs["crashed"] == 5
    assert "sample.render: small" in " ".join(failed.warnings)
