import json

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from data_prep.errors import InputError
from data_prep.io.scan import Scan
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import read_mask
from data_prep.labels.writer import write_mask
from tests.data_prep.files import (
    create_blocks,
    create_disk,
    create_noise,
    write_image_2d,
    write_itk,
    write_nifti,
)
from tests.data_prep.labels.helpers import decode_masks

DISK = create_disk()
TWO_CLASSES = create_disk(14, 14, 10) + 2 * create_disk(30, 44, 13)
COLORS = np.array([(0, 0, 0), (0, 200, 0), (255, 0, 0)], dtype=np.uint8)


def create_palette_image(indices, colors):
    image = Image.fromarray(indices)
    image.putpalette(np.array(colors, dtype=np.uint8).tobytes())
    return image


def blur_image(array, sigma):
    return gaussian_filter(array.astype(float), (sigma, sigma, 0)[: array.ndim]).round().astype(np.uint8)


def round_trip_jpeg(tmp_path):
    return np.array(Image.open(write_image_2d(tmp_path / "once.jpg", DISK * 255, quality=90)))


WHITE = np.full_like(DISK, 255)
BINARY_ENCODINGS = {
    "zero_one.png": DISK,
    "zero_255.png": DISK * 255,
    "one_bit.png": Image.fromarray(DISK > 0),
    "one_bit.tif": Image.fromarray(DISK > 0),
    "sixteen.png": DISK.astype(np.uint16) * 65535,
    "float.tif": DISK.astype(np.float32),
    "red_palette.png": create_palette_image(DISK, [(0, 0, 0), (128, 0, 0)]),
    "reversed_palette.png": create_palette_image(1 - DISK, [(255, 255, 255), (0, 0, 0)]),
    "rgb.bmp": np.dstack([DISK * 255] * 3),
    "rgba.png": np.dstack([DISK * 255] * 3 + [WHITE]),
    "white_on_transparent.png": np.dstack([WHITE] * 3 + [DISK * 255]),
    "black_on_transparent.png": np.dstack([WHITE * 0] * 3 + [DISK * 255]),
    "gray.jpg": DISK * 255,
    "rgb.jpg": np.dstack([DISK * 255] * 3),
    "soft.png": blur_image(DISK * 255, 0.6),
    "softer.png": blur_image(DISK * 255, 2.5),
    "soft_float.tif": gaussian_filter(DISK.astype(np.float32), 1),
}


def assert_matches(mask, expected, exact):
    assert mask.dtype == np.uint8
    assert np.count_nonzero(mask != expected) <= (0 if exact else 0.06 * np.count_nonzero(expected))


@pytest.mark.parametrize("name", BINARY_ENCODINGS)
def test_each_binary_encoding_gives_the_same_classes(tmp_path, name):
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / name, BINARY_ENCODINGS[name]))
    assert labels.names == ("background", "foreground")
    assert_matches(mask, DISK, exact="soft" not in name)


def test_binary_encodings_may_be_mixed(tmp_path):
    paths = [write_image_2d(tmp_path / name, image) for name, image in BINARY_ENCODINGS.items()]
    paths += [
        write_image_2d(tmp_path / "was_jpeg.png", round_trip_jpeg(tmp_path)),
        write_image_2d(tmp_path / "q.jpg", DISK * 255, quality=30),
    ]
    labels, masks = decode_masks(*paths)
    assert labels.values == (0, 255)
    for mask in masks:
        assert_matches(mask, DISK, exact=False)


def test_noise_that_survived_in_a_png_is_not_classes(tmp_path):
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", round_trip_jpeg(tmp_path)))
    assert labels.values == (0, 255)
    assert_matches(mask, DISK, exact=True)


@pytest.mark.parametrize(
    "stored",
    [
        COLORS[TWO_CLASSES],
        np.uint8([0, 1, 4])[TWO_CLASSES],
        np.uint8([0, 128, 255])[TWO_CLASSES],
        np.uint16([0, 300, 500])[TWO_CLASSES],
        DISK * 255,
    ],
    ids=["colors", "gaps", "grays", "16_bit", "binary"],
)
def test_predictions_come_back_in_the_users_values(tmp_path, stored):
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", stored))
    labels = Labels.from_json(json.loads(json.dumps(labels.to_json())))
    assert_matches(mask, TWO_CLASSES if len(labels) == 3 else DISK, exact=True)
    written = write_mask(mask[None], Scan(mask[None]), tmp_path / "out.v1", labels)
    assert written.name == "out.v1.png"
    np.testing.assert_array_equal(np.array(Image.open(written)), stored, strict=True)


def test_a_palette_comes_back_with_its_indices_and_colors(tmp_path):
    colors = [(0, 0, 0), (128, 0, 0), (0, 128, 0)]
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", create_palette_image(TWO_CLASSES, colors)))
    written = Image.open(write_mask(mask[None], Scan(mask[None]), tmp_path / "out", labels))
    np.testing.assert_array_equal(mask, TWO_CLASSES)
    np.testing.assert_array_equal(np.array(written), TWO_CLASSES)
    np.testing.assert_array_equal(np.array(written.convert("RGB")), np.array(colors)[TWO_CLASSES])


@pytest.mark.parametrize("values", [COLORS, np.uint8([0, 128, 255])], ids=["colors", "grays"])
@pytest.mark.parametrize("name", ["a.jpg", "soft.png"])
def test_several_classes_survive_noise_and_soft_edges(tmp_path, values, name):
    stored = blur_image(values[TWO_CLASSES], 0.7) if "soft" in name else values[TWO_CLASSES]
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / name, stored))
    assert len(labels) == 3
    assert_matches(mask, TWO_CLASSES, exact=False)
    assert not (mask[:, 28:] == 1).any(), "the edge of class 2 was taken for class 1"


def test_thin_and_tiny_classes_are_not_edges(tmp_path):
    ring = create_disk(radius=12) * 128 + create_disk(radius=9) * 127
    ring[40, 5:50] = 64
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", ring))
    assert labels.values == (0, 64, 128, 255)
    np.testing.assert_array_equal(np.array(labels.values)[mask], ring)


def test_a_class_keeps_its_index_where_another_is_absent(tmp_path):
    _, masks = decode_masks(write_image_2d(tmp_path / "a.png", DISK), write_image_2d(tmp_path / "b.png", DISK * 2))
    assert [mask.max() for mask in masks] == [1, 2]


def test_an_unknown_value_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.png: has the values 2, but the classes have 0, 1"):
        read_mask(write_image_2d(tmp_path / "a.png", TWO_CLASSES), Labels(("background", "x"), (0, 1)))


def create_label_map(layout, class_count, thickness, dimension_count, seed):
    """Return class indices from 0 to `class_count`, in regions of `thickness` pixels."""
    random = np.random.default_rng(seed)
    shape = (24, 20, 6)[:dimension_count]
    coordinates = np.indices(shape)
    indices = {
        "random": random.integers(0, class_count + 1, shape),
        "sparse": random.integers(0, class_count + 1, shape) * (random.random(shape) < 0.2),
        "stripes": coordinates[0] % (class_count + 1),
        "rings": np.clip(10 - np.hypot(coordinates[0] - 12, coordinates[1] - 9.7), 0, class_count).astype(int),
        "raster": np.arange(np.prod(shape)).reshape(shape) % (class_count + 1),
    }[layout]
    return np.pad(indices.repeat(thickness, 0).repeat(thickness, 1), 3)


def write_lossless_mask(path, array):
    if path.name == "palette.png":
        return write_image_2d(path, create_palette_image(array, create_noise(0, (256, 3))))
    if path.name == "stack.tif":
        tifffile.imwrite(path, array.T, photometric="minisblack")
        return path
    write = {".gz": write_nifti, ".nrrd": write_itk, ".mha": write_itk}.get(path.suffix, write_image_2d)
    return write(path, array)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "palette.png", "stack.tif", "a.nii.gz", "a.nrrd", "a.mha"])
@settings(max_examples=60)
@given(
    layout=st.sampled_from(["random", "sparse", "stripes", "rings", "raster"]),
    class_count=st.integers(1, 255),
    thickness=st.integers(1, 4),
    numbering=st.sampled_from(["consecutive", "shuffled", "spread", "large"]),
    seed=st.integers(0, 2**16),
)
def test_any_label_map_is_decoded_exactly(tmp_path_factory, name, layout, class_count, thickness, numbering, seed):
    values = {
        "consecutive": np.arange(class_count + 1).astype(np.uint8),
        "shuffled": np.uint8([0, *np.random.default_rng(seed).permutation(255)[:class_count] + 1]),
        "spread": np.linspace(0, 255, class_count + 1).round().astype(np.uint8),
        "large": np.uint16([0, *range(1000, 1000 + class_count)]),
    }["consecutive" if numbering == "large" and name in ("a.bmp", "palette.png") else numbering]
    dimension_count = 2 if name in ("a.png", "a.bmp", "a.tif", "palette.png") else 3
    expected = values[create_label_map(layout, class_count, thickness, dimension_count, seed)]
    path = write_lossless_mask(tmp_path_factory.getbasetemp() / name, expected)
    labels, (mask,) = decode_masks(path, spacing=(1, 1, 1))
    np.testing.assert_array_equal(np.array(labels.palette or labels.values)[mask], expected)


def test_an_atlas_of_thin_classes_keeps_every_class(tmp_path):
    atlas = np.zeros((48, 48, 16), dtype=np.int16)
    for index, (x, y, z) in enumerate(np.argwhere(np.ones((6, 6, 2)))[:40] * 8 + 1):
        atlas[x : x + (2 if index % 3 else 6), y : y + 6, z : z + 6] = 1000 + index
    labels, (mask,) = decode_masks(write_nifti(tmp_path / "a.nii.gz", atlas))
    assert labels.values == (0, *range(1000, 1040))
    np.testing.assert_array_equal(np.array(labels.values)[mask], atlas)


@pytest.mark.parametrize("value", [2, 11, 30, 240])
@pytest.mark.parametrize("region", [np.s_[50:62, 50:62], np.s_[2:4, 2:4], np.s_[18:20, 40:50], np.s_[8:20, 40:52]])
def test_a_small_class_beside_white_is_a_class(tmp_path, value, region):
    expected = np.zeros((128, 128), dtype=np.uint8)
    expected[20:100, 20:100] = 255
    expected[region] = value
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", expected))
    np.testing.assert_array_equal(np.array(labels.values)[mask], expected)


@pytest.mark.parametrize("name", ["a.jpg", "soft.png"])
def test_a_dark_class_survives_noise_and_soft_edges(tmp_path, name):
    expected = create_disk(40, 40, 30, (96, 160)) + 2 * create_disk(48, 120, 25, (96, 160))
    stored = np.uint8([0, 30, 255])[expected]
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / name, blur_image(stored, 0.7 * ("soft" in name))))
    assert labels.values == (0, 30, 255)
    assert_matches(mask, expected, exact=False)


def test_a_dark_fringe_in_a_few_masks_is_background(tmp_path):
    clean = np.pad(np.full((30, 30), 255, dtype=np.uint8), 20)
    narrow = clean.copy()
    narrow[20:40, 18:20] = 11
    noisy = clean.copy()
    noisy[20:50, 5:20] = 11
    noisy[20:50, 17:20] = 8 + create_noise(0, (30, 3)) // 8
    arrays = [narrow, noisy, clean, clean, clean]
    labels, masks = decode_masks(*(write_image_2d(tmp_path / f"{n}.png", array) for n, array in enumerate(arrays)))
    assert labels.values == (0, 255)
    np.testing.assert_array_equal(masks, [clean == 255] * 5)


@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.LANCZOS, Image.Resampling.BOX])
@pytest.mark.parametrize("shape", ["disk", "rectangle"])
def test_a_resized_mask_is_cut_at_half(tmp_path, resample, shape):
    original = create_disk(50, 60, 30, (96, 128)) if shape == "disk" else np.pad(np.ones((50, 70), np.uint8), 23)
    resized = Image.fromarray(original * 255).resize((original.shape[1] // 2, original.shape[0] // 2), resample)
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", resized))
    assert labels.values == (0, 255)
    np.testing.assert_array_equal(mask, np.array(resized) > 127)


AMBIGUOUS_MASKS = {
    "photo.png": blur_image(create_noise(0), 1),
    "photo.jpg": blur_image(create_noise(0, (48, 64, 3)), 1),
    "heat_map.png": blur_image(create_disk(100, 100, 40, (200, 200)) * 255, 25),
    "small_color_in_soft_edges.png": blur_image(COLORS[DISK + create_disk(radius=2.5)], 0.6),
    "dark_class_in_soft_edges.png": np.pad(blur_image(DISK * 255, 1), ((0, 0), (0, 60)))
    + 2 * create_disk(24, 100, 10, (48, 124)),
}


@pytest.mark.parametrize("name", AMBIGUOUS_MASKS)
def test_an_ambiguous_mask_is_an_error_with_an_option(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: .*neither exact classes.*--mask-decoding nearest"):
        decode_masks(write_image_2d(tmp_path / name, AMBIGUOUS_MASKS[name]))


def test_an_interpolated_integer_volume_is_decoded_only_on_request(tmp_path):
    stored = gaussian_filter(np.dstack([DISK * 255] * 8), (1, 1, 0))
    path = write_nifti(tmp_path / "a.nii", stored)
    with pytest.raises(InputError, match=r"--mask-decoding exact.*--mask-decoding nearest"):
        decode_masks(path)
    labels, (mask,) = decode_masks(path, mask_decoding="exact")
    np.testing.assert_array_equal(np.array(labels.values)[mask], stored)
    labels, (mask,) = decode_masks(path, mask_decoding="nearest")
    np.testing.assert_array_equal(mask, stored > 127)


def test_nearest_snaps_unnamed_values_to_the_named_classes(tmp_path):
    path = write_image_2d(tmp_path / "a.png", DISK * 255 + create_disk(44, 5, 3) * 11)
    labels, (mask,) = decode_masks(path, classes="255=polyp", mask_decoding="nearest")
    assert labels == Labels(("background", "polyp"), (0, 255))
    np.testing.assert_array_equal(mask, DISK)


@pytest.mark.parametrize("stored_values", [(0, 0.9882, 2.0235), (-0.02, 1.04, 1.9), (0, 1.0001, 2.0002)])
def test_near_integer_values_are_rounded(tmp_path, stored_values):
    labels, (mask,) = decode_masks(write_nifti(tmp_path / "a.nii", np.float32(stored_values)[create_blocks()]))
    assert labels.values == (0, 1, 2)
    np.testing.assert_array_equal(mask, create_blocks())


@pytest.mark.parametrize("stored_values", [(0, 0.1, 1), (0, 0.5, 1), (0, 1 / 255, 2 / 255), (0, 1, 1.1), (0, 1.5, 3)])
def test_fractional_classes_are_not_merged(tmp_path, stored_values):
    with pytest.raises(InputError, match="--mask-decoding nearest"):
        decode_masks(write_image_2d(tmp_path / "a.tif", np.float32(stored_values)[TWO_CLASSES]))


def test_interpolated_class_values_are_rounded_on_request(tmp_path):
    stored = gaussian_filter(create_blocks().astype(np.float32), 0.5)
    path = write_nifti(tmp_path / "a.nii", stored)
    with pytest.raises(InputError, match="nearest-neighbor"):
        decode_masks(path)
    np.testing.assert_array_equal(decode_masks(path, mask_decoding="nearest")[1][0], stored.round())


def test_palette_indices_with_equal_colors_stay_distinct(tmp_path):
    image = create_palette_image(TWO_CLASSES, [(0, 0, 0), (255, 0, 0), (255, 0, 0)])
    np.testing.assert_array_equal(decode_masks(write_image_2d(tmp_path / "a.png", image))[1][0], TWO_CLASSES)
