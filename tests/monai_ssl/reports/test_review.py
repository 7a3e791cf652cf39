import io
import itertools
import pickle

import nibabel
import numpy as np
import pytest
from PIL import Image

from monai_ssl.metrics.clinical import structure_sizes
from monai_ssl.reports.review import create_review_case
from monai_ssl.reports.review_panels import get_class_color


def create_panels(image, mask, spacing=None, affine=None):
    names = [f"class{index}" for index in range(max(2, int(mask.max()) + 1))]
    return create_review_case("x", image, mask, spacing, affine, structure_sizes(mask[0], names, spacing)).panels


def decode_image(panel):
    return np.asarray(Image.open(io.BytesIO(panel.image)).resize((panel.width, panel.height))).astype(int)


def find_class_pixels(panel, class_index):
    overlay = np.asarray(Image.open(io.BytesIO(panel.overlay)).convert("RGBA"))
    assert overlay.shape[:2] == (panel.height, panel.width)
    return (overlay[..., :3] == get_class_color(class_index)).all(-1) & (overlay[..., 3] > 0)


@pytest.mark.parametrize("slice_axis", [0, 1, 2])
def test_every_storage_order_gives_the_radiological_view(slice_axis):
    mask = np.zeros((20, 20, 20), np.uint8)
    mask[12:, 12:, 12:] = 1  # Right, anterior and superior.
    mask[:4, :4, 12:] = mask[:4, 12:, :4] = mask[12:, :4, :4] = 2  # The opposite corner of each view.
    spacing = np.insert([1.0, 2.0], slice_axis, 5)
    volume = nibabel.Nifti1Image(mask, np.diag([*spacing, 1]))
    for order, sign in itertools.product(itertools.permutations(range(3)), (1, -1)):
        stored = volume.as_reoriented(np.array([order, (sign, -1, sign)]).T)
        array = np.asarray(stored.dataobj)[None]
        panels = create_panels(100 * (array == 1), array, stored.header.get_zooms(), stored.affine)
        panel = next(panel for panel in panels if find_class_pixels(panel, 1).any())
        expected = np.zeros((200, 100), bool)
        expected[:80, :40] = True
        np.testing.assert_array_equal(find_class_pixels(panel, 1), expected)
        assert np.mean((decode_image(panel) > 127) != expected) < 0.01


def test_slice_numbers_follow_the_stored_order():
    mask = np.zeros((1, 8, 8, 10), np.uint8)
    mask[..., 2] = 1
    (panel,) = create_panels(mask, mask, (1, 1, 5), np.diag([1, 1, -5, 1]))
    assert panel.caption == "Slice 3 of 10"


def test_slices_span_the_structure():
    mask = np.zeros((1, 8, 8, 200), np.uint8)
    mask[..., 100:180] = 1
    numbers = [int(panel.caption.split()[1]) for panel in create_panels(mask, mask, (1, 1, 1))]
    assert len(set(numbers)) == 4
    assert 100 < numbers[0] < 120 < 160 < numbers[-1] <= 180


def test_a_single_voxel_between_the_searched_planes_is_shown():
    mask = np.zeros((1, 130, 130, 130), np.uint8)
    mask[0, 20:40, 20:40, 10:60] = 1
    mask[0, 101, 101, 101] = 2
    panels = create_panels(mask, mask, (1, 1, 1))
    assert max(find_class_pixels(panel, 2).sum() for panel in panels) >= 9


def test_a_small_structure_is_magnified_and_stays_aligned():
    mask = np.zeros((1, 600, 900), np.uint8)
    mask[0, 580:, 700:720] = 1
    whole_panel, zoomed_panel = create_panels(mask * 200, mask)
    assert (whole_panel.width, whole_panel.height) == (320, 213)
    foreground = find_class_pixels(zoomed_panel, 1)
    assert foreground.mean() > 0.1
    assert np.mean((decode_image(zoomed_panel) > 127) != foreground) < 0.01


def test_a_thin_line_survives_downsampling():
    mask = np.eye(1500, dtype=np.uint8)[None]
    (panel,) = create_panels(mask, mask)
    assert find_class_pixels(panel, 1).diagonal().all()


@pytest.mark.parametrize(("shape", "panel_count"), [((30, 40), 1), ((1, 1), 1), ((30, 40, 20), 4), ((30, 40, 1), 1)])
def test_an_empty_mask_shows_whole_slices(shape, panel_count):
    panels = create_panels(np.ones((2, *shape)), np.zeros((1, *shape), np.uint8))
    assert len(panels) == panel_count
    assert not any("zoom" in panel.caption or find_class_pixels(panel, 1).any() for panel in panels)


def test_a_color_image_keeps_its_colors():
    image = np.zeros((3, 64, 64), np.uint8)
    image[0, :32] = image[2, 32:] = 255
    pixels = decode_image(create_panels(image, np.zeros((1, 64, 64), np.uint8))[0])
    np.testing.assert_allclose([pixels[20, 20], pixels[-20, 20]], [(255, 0, 0), (0, 0, 255)], atol=8)


@pytest.mark.parametrize(("structure_hounsfield", "background_hounsfield"), [(100, 40), (-850, -1000), (900, 400)])
def test_ct_has_contrast_around_the_structure(structure_hounsfield, background_hounsfield):
    image = np.full((1, 50, 50, 1), -1000, np.int16)
    image[0, :, 10:20] = 3000
    image[0, :, 20:30] = structure_hounsfield
    image[0, :, 30:40] = background_hounsfield
    image[0, :, 40:] = -500
    mask = (image == structure_hounsfield).astype(np.uint8)
    profile = decode_image(create_panels(image, mask, (1, 1, 1))[0])[::-1, 100]
    assert abs(profile[100] - profile[20 if structure_hounsfield < 0 else 140]) > 25


def test_a_cine_shows_the_first_frame_and_the_one_that_differs_most():
    mask = np.zeros((5, 20, 20, 1), np.uint8)
    for frame, length in zip(mask, [16, 12, 8, 4, 14], strict=True):
        frame[:length] = 1
    panels = create_panels(mask * 90, mask, (1, 1, 8))
    assert [panel.caption for panel in panels] == ["Slice 1 of 1, frame 1 of 5", "Slice 1 of 1, frame 4 of 5"]
    assert [find_class_pixels(panel, 1).mean() for panel in panels] == [0.8, 0.2]
    assert (decode_image(panels[1]) > 127).mean() == pytest.approx(0.2, abs=0.01)


def test_each_of_255_classes_has_its_legend_color():
    mask = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    (panel,) = create_panels(mask, mask)
    for index in (1, 8, 127, 128, 255):
        assert find_class_pixels(panel, index)[::20, ::20].flat[index]


def test_a_case_is_small_and_keeps_no_array():
    image = np.random.default_rng(0).integers(0, 1000, (1, 256, 256, 40), np.int16)
    mask = np.ones(image.shape, np.uint8)
    assert len(pickle.dumps(create_review_case("x", image, mask, (1, 1, 3), None, {"a_ml": 1.0}))) < 200_000
