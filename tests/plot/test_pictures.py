import fsspec
import numpy as np
import pytest
from PIL import Image

from dcomp import DcompWarning, InputError
from dcomp.fronts.plot.pictures import Pictures, placeholder, thumbnail

RED = np.full((20, 40, 3), (255, 0, 0), np.uint8)


def save(path, pixels=RED, **options):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


@pytest.mark.parametrize(
    ("file", "item"),
    [
        ("7.png", 7),
        ("007.PNG", "007"),
        ("a.b.png", "a.b"),
        ("a.png", "a.png"),
        ("cats/a.png", "cats/a"),
        ("cats/a.png", "a"),
        ("[é] *.bmp", "[é] *"),
    ],
)
def test_finds_a_file_by_the_items_name(tmp_path, file, item):
    save(tmp_path / file)
    np.testing.assert_array_equal(Pictures(tmp_path).thumbnails([item], 64)[0], RED)


def test_takes_mappings_arrays_and_remote_folders(tmp_path):
    save(tmp_path / "1.png")
    fsspec.filesystem("memory").pipe("/pictures/1.png", (tmp_path / "1.png").read_bytes())
    sources = [
        {1: RED},
        {"1": tmp_path / "1.png"},
        {1: Image.fromarray(RED)},
        np.stack([RED * 0, RED]),
        "memory://pictures",
    ]
    for images in sources:
        np.testing.assert_array_equal(Pictures(images).thumbnails([1], 64)[0], RED)


def test_missing_and_unreadable_images_get_a_placeholder_and_one_warning_each(tmp_path):
    save(tmp_path / "outside.png")
    save(tmp_path / "images/cut.png", np.random.default_rng(0).integers(0, 255, (50, 50), np.uint8))
    (tmp_path / "images/cut.png").write_bytes((tmp_path / "images/cut.png").read_bytes()[:900])
    (tmp_path / "images/text.jpg").write_text("not a picture")
    (tmp_path / "images/empty.jpg").touch()
    with pytest.warns(DcompWarning) as caught:
        found = Pictures(tmp_path / "images").thumbnails(["cut", "text", "empty", "absent", "../outside"], 64)
    assert [str(warning.message).split(":")[0] for warning in caught] == [
        "No image for absent, ../outside",
        "Cannot read the image of cut, text, empty",
    ]
    assert all(np.array_equal(pixels, placeholder()) for pixels in found)


@pytest.mark.parametrize("array", [np.zeros(9), np.zeros((3, 9, 9)), np.zeros((0, 4)), [["a"]], "absent.png"])
def test_what_is_no_picture_gets_a_placeholder(array):
    with pytest.warns(DcompWarning, match="Cannot read"):
        assert np.array_equal(Pictures({1: array}).thumbnails([1], 64)[0], placeholder())


def test_photographs_are_upright_and_deep_or_transparent_files_keep_their_look(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "turned.jpg", exif=exif)
    save(tmp_path / "deep.png", np.array([[0, 20_000, 60_000]], np.uint16))
    save(tmp_path / "clear.png", np.zeros((1, 1, 4), np.uint8))
    turned, deep, clear = Pictures(tmp_path).thumbnails(["turned", "deep", "clear"], 64)
    assert turned.shape == (40, 20, 3)
    assert deep.tolist() == [[0, 85, 255]]
    assert clear.tolist() == [[[255, 255, 255]]]


def test_a_large_deep_file_is_shrunk(tmp_path):
    save(tmp_path / "deep.png", np.full((600, 900), 60_000, np.uint16))
    assert Pictures(tmp_path).thumbnails(["deep"], 30)[0].tolist() == [[255] * 30] * 20


def test_values_are_scaled_and_averaged():
    assert thumbnail(np.array([[0.0, 4, 16]]), 9).tolist() == [[0, 64, 255]]
    assert thumbnail(np.array([[[0.0, 0.2, 1]]]), 9).tolist() == [[[0, 51, 255]]]
    assert thumbnail(np.array([[[0, 20, 100]]]), 9).tolist() == [[[0, 20, 100]]]
    assert thumbnail(np.array([[0, 10, 20, 30]] * 2, np.uint8), 2).tolist() == [[5, 25]]


def test_refuses_what_is_no_source_of_pictures(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        Pictures(tmp_path / "absent")
    with pytest.raises(InputError, match="images is a list"):
        Pictures([RED])
