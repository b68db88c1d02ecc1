"""Small images show the same scenes as Mitsuba's, and pass the same certificate."""

import json
import shutil
import sys

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import causalmint
from blickets import certify, create, made, model_of
from causalmint.errors import CausalmintError
from causalmint.generators.acre.generate import claims, generate, redraw
from causalmint.generators.acre.params import AcreSampleParams
from causalmint.generators.acre.problems import OBJECTS, RandomStream
from causalmint.generators.acre.raycasting import render
from causalmint.generators.acre.scenes import PlacedObject, Scene, arrange
from causalmint.io import stores
from causalmint.pipeline import catalogue
from causalmint.tasks.blickets import evaluator
from causalmint.tasks.blickets.arrays import LIGHT, MACHINE, TRAITS
from causalmint.tasks.blickets.certificate import certify_images
from causalmint.tasks.scoring import evaluator_for
from pinned import RELEASES
from workspaces import Workspace, contents

COUNT = 5


@pytest.fixture
def data():
    return made("iid", COUNT, "small").copy(deep=True)


def entry(**sample):
    params = catalogue.dataset("acre_iid_pixels")
    return params.model_copy(update={"sample": AcreSampleParams(count=COUNT, **sample)})


@pytest.mark.slow
def test_they_look_like_mitsubas_made_smaller():
    full = causalmint.load(RELEASES / "2/acre", "images").isel(task=0)
    for panel in range(10):
        fields = json.loads(full["scene"].values[panel])
        del fields["machine_box"]
        for placed in fields["objects"]:
            del placed["box"]
        fields["objects"] = [PlacedObject(**placed) for placed in fields["objects"]]
        image, mask = render(Scene(**fields), 8)
        error = np.abs(image - full["image"].values[panel].reshape(60, 4, 80, 4, 3).mean((1, 3)))
        assert error.mean() < 3
        assert error[mask < MACHINE].mean() < 9
        assert (mask == full["mask"].values[panel, 2::4, 2::4]).mean() > 0.97


def test_the_scenes_are_those_of_the_full_size(data):
    full = causalmint.load(RELEASES / "2/acre", "images")
    for texts in zip(full["scene"].values[0], data["scene"].values[0], strict=True):
        large, small = map(json.loads, texts)
        assert (small["camera"], small["lamps"]) == (large["camera"], large["lamps"])
        for one, other in zip(small["objects"], large["objects"], strict=True):
            assert (one["position"], one["rotation"]) == (other["position"], other["rotation"])
            assert 4 * np.array(one["pixel"]) == pytest.approx(other["pixel"], abs=0.11)


@pytest.mark.parametrize("regime", ["iid", "hard"])
def test_the_catalogue_has_the_same_problems_with_small_images(regime):
    plain = catalogue.entry(f"acre_{regime}")
    assert catalogue.entry(f"acre_{regime}_pixels") == plain | {
        "sample": plain["sample"] | {"render": "small"}
    }


def test_they_need_no_mitsuba(data, monkeypatch):
    monkeypatch.delitem(sys.modules, "causalmint.generators.acre.rendering", raising=False)
    monkeypatch.setitem(sys.modules, "mitsuba", None)
    params = AcreSampleParams(count=COUNT, render="small", samples_per_pixel=4)
    (part,) = generate(params, model_of("iid"), xr.Dataset(), "cpu").make(range(3, 4))
    np.testing.assert_array_equal(part["image"], data["image"][3:4])


def hide(image, mask, number):
    mask[mask == number] = np.where(np.arange((mask == number).sum()) < 12, number, MACHINE)


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (lambda i, m, n: np.place(m, m == n, MACHINE), "the mask shows the objects"),
        (lambda i, m, n: np.copyto(i, 255 - i, where=(m == LIGHT)[..., None]), "the light in"),
        (lambda i, m, n: np.copyto(i, 255 - i, where=(m == n)[..., None]), "looks"),
        (lambda i, m, n: np.copyto(i, np.roll(i, 2, axis=0)), "the outlines in the mask"),
        (lambda i, m, n: np.copyto(i, np.roll(i, 2, axis=1)), "the outlines in the mask"),
        (lambda i, m, n: i.fill(128), "the outlines in the mask"),
        (hide, "only 12 pixels"),
    ],
)
def test_an_image_that_does_not_show_its_panel(data, plant, message, monkeypatch):
    monkeypatch.setattr(stores, "VALUES_READ_AT_ONCE", 300_000)  # Task 3 is in the second batch.
    assert certify(data).images == 10 * COUNT
    panel, number = np.argwhere((data["present"][3] & (data["colour"] != "gray")).values)[0]
    plant(data["image"].values[3, panel], data["mask"].values[3, panel], number)
    with pytest.raises(CausalmintError, match=f"Task 3, panel {panel}: .*{message}"):
        certify(data)


def test_an_object_beside_the_dark_rim_passes():
    """In the first panel of task 16, the rim has more contrast than the object's own outline."""
    params = AcreSampleParams(count=50, seed=7, render="small")
    generated = generate(params, model_of("iid"), xr.Dataset(), "cpu")
    (part,) = generated.make(range(16, 17))
    assert certify_images(part.assign_coords(generated.coordinates.sel(task=[16]).coords)) == 10


def test_the_audit_holds_the_size_and_the_scenes_against_the_recipe(data):
    model = model_of("iid")
    assert claims(entry(render="small"), model, data, True).verdict.faults == []
    assert redraw(entry(render="small"), model, data).faults == []
    faults = claims(entry(render=True), model, data, True).verdict.faults
    assert faults == ["The images should have 240 rows and 320 columns."]
    assert "pixel" in redraw(entry(render=True), model, data).faults[0]
    assert "camera" in redraw(entry(render="small", seed=1), model, data).faults[0]


def test_the_digest_is_the_same_however_much_is_read_at_once(data, monkeypatch):
    whole = stores.content_digest(data)
    monkeypatch.setattr(stores, "VALUES_READ_AT_ONCE", 300_000)
    assert [len(block) for block in stores.blocks(data["image"].variable)] == [2, 2, 1]
    assert stores.content_digest(data) == whole
    data["image"].values[-1, -1, -1, -1] ^= 1
    assert stores.content_digest(data) != whole


@pytest.mark.parametrize("most", [0, evaluator.MOST_IMAGE_BYTES])
def test_a_method_cannot_change_the_images_that_the_next_one_gets(data, most, monkeypatch):
    monkeypatch.setattr(evaluator, "MOST_IMAGE_BYTES", most)
    scored = evaluator_for(data)
    scored.method_input(0).offered["images"].fill(0)
    expected = made("iid", COUNT, "small")["image"][-1]
    np.testing.assert_array_equal(scored.method_input(0).offered["images"], expected)


def test_the_splits_are_found_in_any_order_of_the_problems(data):
    for order, training in {(0, 1, 2, 3, 4): [0, 1, 2], (0, 4, 2, 3, 1): [0, 2, 1]}.items():
        scored = evaluator_for(data.isel(task=list(order)))
        assert scored.protocol.tasks == [4]
        np.testing.assert_array_equal(scored.training()["image"], data["image"][training])


@pytest.mark.slow
def test_shape_material_and_colour_can_be_read_from_the_pixels():
    """A linear classifier reads a patch about each object. Chance is 1/3, 1/2 and 1/8."""
    patches, traits = [], []
    for seed in range(400):
        rng = RandomStream(seed)
        scene = arrange(rng.sample(range(48), 4), rng.choice(["on", "off", "none"]), rng)
        image = np.pad(render(scene, 4)[0], [(7, 7), (7, 7), (0, 0)], "edge").astype(float)
        for placed in scene.objects:
            column, row = (round(value / 4) for value in placed.pixel)
            patch = image[row : row + 14, column : column + 14]
            edges = np.hypot(*np.gradient(patch, axis=(0, 1))).sum(axis=2)
            patches.append([*patch[5:9, 5:9].mean(axis=(0, 1)), *np.sqrt(edges).ravel()])
            traits.append(OBJECTS[placed.object])
    patches = np.array(patches)
    for trait, values in zip(TRAITS, np.transpose(traits), strict=True):
        features = patches[:, :3] if trait == "colour" else patches
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        accuracy = classifier.fit(features[:1300], values[:1300]).score(
            features[1300:], values[1300:]
        )
        assert accuracy > 0.95, trait


@pytest.mark.slowest
def test_workers_cast_the_same_bytes(tmp_path):
    here = create(tmp_path / "here", "hard", count=3, render="small")
    for stage in ("ingest", "fit", "generate"):
        here.run(stage, "riddles")
    there = Workspace(shutil.copytree(here.root, tmp_path / "there"))
    shutil.rmtree(there.root / "data/riddles/store.zarr")
    there.set("runtime.cluster", "local:1")
    there.run("generate", "riddles")
    assert contents(there.root / "data/riddles") == contents(here.root / "data/riddles")
