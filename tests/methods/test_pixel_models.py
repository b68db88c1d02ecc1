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


def problems(images, labels):
    """Return problems that have nothing but images and labels."""
    return xr.Dataset(
        {"image": (IMAGE_ARRAYS["image"], images), "label": (("task", "query"), labels)}
    )


def noise(count=4):
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(count, 10, 60, 80, 3), dtype=np.uint8)
    return problems(images, rng.integers(3, size=(count, 4)))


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


@pytest.mark.parametrize(
    ("name", "updates"),
    [
        pytest.param("cnn_mlp", 130, marks=pytest.mark.slow),
        pytest.param("cnn_lstm", 160, marks=pytest.mark.slow),
        pytest.param("wren", 400, marks=pytest.mark.slowest),
    ],
)
def test_it_learns_a_planted_rule_from_rendered_pixels(name, updates):
    """The label is 2 if the last context panel is lit, or else whether the query has many objects.

    Either half of the rule alone answers at most 72% of the queries. Each panel of a training
    problem comes from another of 60 problems, so that little rendering gives many.
    """
    data = made("iid", 100, "small")
    images = data["image"].values
    has_many = data["present"].values.sum(axis=2) > 1
    is_lit = data["lit"].values[:, 5]

    def labels(sources):
        return np.where(is_lit[sources[:, 5:6]], 2, has_many[sources, range(10)][:, 6:])

    sources = np.random.default_rng(0).integers(60, size=(300, 10))
    training = problems(images[sources, range(10)], labels(sources))
    settings = {"channels": 8, "hidden": 64, "updates": updates, "batch": 8, "rate": 3e-3}
    predictor = getattr(methods, name)(training, **settings)
    unseen = np.arange(60, 100)[:, None].repeat(10, axis=1)
    answers = [predictor(None, panels) for panels in images[60:]]
    assert (answers == labels(unseen)).mean() > 0.85


@pytest.mark.slow
def test_bench_tunes_trains_and_scores_one():
    datasets = {"pixels": made("iid", 5, "small"), "plain": made("iid", 5)}
    method = "cnn_mlp(channels=4, updates=2)"
    boards = causalmint.bench(datasets, method, jobs=1, output=None).document.boards
    learnt, failed = (next(each for each in b.standings if not each.control) for b in boards)
    assert (learnt.runs["answered"], learnt.tuning.tried) == (5, 2)
    assert failed.runs["crashed"] == 5
    assert "sample.render: small" in " ".join(failed.warnings)
