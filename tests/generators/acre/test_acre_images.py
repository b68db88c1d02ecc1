"""Rendered blicket problems show their panels, and survive a release and its audit."""

import io
import json
import shutil
import sys

import datasets
import drjit
import mlcroissant
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import causalmint
from blickets import certify, create
from causalmint.errors import CausalmintError
from causalmint.generators.acre.problems import RandomStream
from causalmint.generators.acre.rendering import render
from causalmint.generators.acre.scenes import LEAST_DISTANCE, REACH, arrange
from causalmint.io.parquet import IMAGES
from causalmint.release import loading
from causalmint.release.audit.report import Check
from causalmint.release.audit.run import check_lineage
from causalmint.release.recipe import Recipe
from causalmint.release.splits import split_faults
from causalmint.tasks.blickets.arrays import BACKGROUND, LIGHT, MACHINE
from causalmint.tasks.blickets.certificate import colour_of
from causalmint.tasks.scoring import evaluator_for
from workspaces import Workspace, command, contents, seal


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    root = tmp_path_factory.mktemp("rendered")
    workspace = create(root, "iid", count=1, render=True, samples_per_pixel=4)
    workspace.build()
    return workspace


@pytest.fixture
def data(rendered):
    return causalmint.load(rendered.candidate, "riddles").assign_attrs(name="iid")


def test_datasets_returns_images_and_croissant_the_rest(rendered, data, tmp_path):
    row = datasets.load_dataset(str(rendered.candidate), "riddles", cache_dir=tmp_path)["train"][0]
    assert [image.size for image in row["image"]] == [(320, 240)] * 10
    for name in ("image", "mask", "box", "scene"):
        np.testing.assert_array_equal(np.array(row[name]), data[name][0])
    scenes = [json.loads(scene) for scene in row["scene"]]
    assert len({tuple(s["camera"]) for s in scenes}) == len({str(s["lamps"]) for s in scenes}) == 10
    records = mlcroissant.Dataset(rendered.candidate / "croissant.json")
    (record,) = records.records("riddles-train-00000")
    np.testing.assert_array_equal(np.array(record["riddles-train-00000/box"]), data["box"][0])
    np.testing.assert_array_equal(
        evaluator_for(data).method_input(0).offered["images"], data["image"][0]
    )
    result = command("audit", seal(shutil.copytree(rendered.candidate, tmp_path / "r")), "--replay")
    assert result.exit_code == 0, result.output
    assert "In all 10 images" in result.output


def test_the_audit_holds_the_images_against_the_recipe(rendered, data):
    recipe = Recipe.read(rendered.candidate / "recipe")
    check = Check("lineage")
    check_lineage(check, rendered.candidate / "riddles", recipe, data)
    assert not check.faults
    object.__setattr__(recipe.catalogue["riddles"].sample, "render", False)
    check_lineage(check, rendered.candidate / "riddles", recipe, data)
    assert check.faults == ['"channel" in riddles/store.zarr is not what the recipe asks for.']


def test_a_large_array_is_left_on_disk(rendered, data, monkeypatch):
    monkeypatch.setattr(loading, "LARGEST_IN_MEMORY", 10**6)
    lazy = causalmint.load(rendered.candidate, "riddles", "train")
    assert (lazy["image"].variable._in_memory, lazy["mask"].variable._in_memory) == (False, True)
    np.testing.assert_array_equal(lazy["image"][0, 3], data["image"][0, 3])


def test_the_audit_compares_pixels_and_not_their_encoding(rendered, data, tmp_path):
    table = pq.read_table(rendered.candidate / "riddles/train-00000.parquet")
    for change, faults in [
        (0, []),
        (1, ["Row 0 of the split train differs from the store in image."]),
    ]:
        files = [io.BytesIO() for _ in range(10)]
        for file, pixels in zip(files, data["image"].values[0], strict=True):
            Image.fromarray(pixels ^ change).save(file, "PNG", compress_level=1)
        column = pa.array([[{"bytes": file.getvalue()} for file in files]], IMAGES)
        changed = table.set_column(table.column_names.index("image"), "image", column)
        pq.write_table(changed, tmp_path / "train-00000.parquet")
        assert split_faults(data, tmp_path) == faults


def hide(image, mask, box, scene, first):
    mask[mask == first] = np.where(np.arange((mask == first).sum()) < 50, first, MACHINE)


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (lambda i, m, b, s, n: np.place(m, m == n, MACHINE), "the mask shows the objects"),
        (
            lambda i, m, b, s, n: np.copyto(i, 255 - i, where=(m == LIGHT)[..., None]),
            "the light in",
        ),
        (lambda i, m, b, s, n: np.copyto(i, 255 - i, where=(m == n)[..., None]), "looks"),
        (lambda i, m, b, s, n: b.put(4 * n, 1), "box does not bound"),
        (
            lambda i, m, b, s, n: s.put(0, s[0].replace('"shape": "', '"shape": "o')),
            "scene describes",
        ),
        (lambda i, m, b, s, n: s.put(0, s[0][:-1]), "scene describes"),
        (lambda i, m, b, s, n: s.put(0, s[0].replace('"pixel": [', '"pixel": [-')), "scene desc"),
        (lambda i, m, b, s, n: s.put(0, s[0].replace('_box": [', '_box": [-')), "scene describes"),
        (lambda i, m, b, s, n: np.copyto(i, np.roll(i, 2, axis=1)), "the outlines in the mask"),
        (hide, "only 50 pixels"),
    ],
)
def test_an_image_that_does_not_show_its_panel(data, plant, message):
    panel = next(p for p in range(6) if (data["present"][0, p] & (data["colour"] != "gray")).any())
    first = int((data["present"][0, panel] & (data["colour"] != "gray")).values.argmax())
    arrays = [data[name].values[0, panel] for name in ("image", "mask", "box")]
    scenes = data["scene"].values.astype(object)
    plant(*arrays, scenes[0, panel:], first)
    data["scene"].values = scenes
    with pytest.raises(CausalmintError, match=f"Task 0, panel {panel}: .*{message}"):
        certify(data)


def test_masks_match_the_pixels_and_the_description():
    """Objects change the picture where their masks are, and elsewhere only cast shadows."""
    scene = arrange([1, 10, 19, 28, 38, 47], "none", RandomStream(0))
    image, mask = render(scene, 4)
    coloured = np.ptp(image.astype(int), axis=2) > 25
    assert (coloured & (mask != BACKGROUND)).sum() > 0.9 * (coloured | (mask != BACKGROUND)).sum()
    for placed in scene.objects:
        rows, columns = np.nonzero(mask == placed.object)
        assert [columns.mean() + 0.5, rows.mean() + 0.5] == pytest.approx(placed.pixel, abs=2)
        assert colour_of(image[rows, columns]) == placed.colour
        if placed.shape == "sphere":
            assert len(rows) / np.ptp(rows) / np.ptp(columns) == pytest.approx(0.81, abs=0.04)
    threads = drjit.thread_count()
    drjit.set_thread_count(5)
    np.testing.assert_array_equal(render(scene, 4)[0], image)
    drjit.set_thread_count(threads)


def test_objects_stay_apart_and_in_the_picture():
    for seed in range(100):
        objects = arrange(list(range(6)), "on", RandomStream(seed)).objects
        places, pixels = (
            np.array([vars(o)[key] for o in objects]) for key in ("position", "pixel")
        )
        assert np.abs(places[:, :2]).max() <= REACH
        assert (
            np.linalg.norm(places[:, None, :2] - places[:, :2], axis=2) > LEAST_DISTANCE
        ).sum() == 30
        assert (np.abs(pixels - (160, 120)) < (135, 98)).all()


@pytest.mark.slow
def test_workers_render_the_same_bytes(rendered, tmp_path):
    again = Workspace(shutil.copytree(rendered.root, tmp_path / "again"))
    again.set("runtime.cluster", "local:1")
    again.run("generate", "riddles")
    assert contents(again.root / "data/riddles") == contents(rendered.root / "data/riddles")


def test_a_missing_renderer_says_how_to_install_it(rendered, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "causalmint.generators.acre.rendering")
    monkeypatch.setitem(sys.modules, "mitsuba", None)
    again = Workspace(shutil.copytree(rendered.root, tmp_path / "again"))
    assert "pip install '.[render]'" in again.error("generate", "riddles")
