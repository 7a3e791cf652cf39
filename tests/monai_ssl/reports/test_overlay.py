import numpy as np
import pytest
from PIL import Image

from monai_ssl.reports.overlay import (
    ERROR_COLORS,
    UNANNOTATED_COLOR,
    Example,
    draw_error_overlay,
    save_overview,
    select_plane,
)


def test_each_pixel_category_has_its_color():
    prediction = np.array([[0, 2, 1, 0, 1, 1]])
    ground_truth = np.array([[0, 2, 0, 2, 2, 255]])
    example = Example("x", 0.5, np.zeros((1, 1, 6)), prediction, ground_truth, None, annotated=ground_truth < 255)
    expected = 0.6 * np.array([(0, 0, 0), *ERROR_COLORS.values(), UNANNOTATED_COLOR])
    np.testing.assert_allclose(draw_error_overlay(select_plane(example))[0], expected, atol=1)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_volume_is_sliced_along_the_axis_with_the_largest_spacing(axis):
    ground_truth, prediction = np.zeros((2, 4, 6, 8), int)
    ground_truth[1, 2:4, 5] = prediction[1, 2:4, 5] = prediction[3, 0, 0] = 1
    ground_truth = np.moveaxis(ground_truth, 0, axis)
    prediction = np.moveaxis(prediction, 0, axis)
    image = ground_truth[None] * 900.0 - 1000
    example = Example("x", 0.8, image, prediction, ground_truth, np.insert([1.0, 2.0], axis, 9))
    plane = select_plane(example)
    assert (plane.slice_index, plane.aspect_ratio, plane.ground_truth.shape) == (1, 2, (8, 6))
    np.testing.assert_array_equal(plane.rgb_image[..., 0], plane.ground_truth * 255)
    assert select_plane(example, most_errors=True).slice_index == 3


@pytest.mark.parametrize("most_errors", [False, True])
def test_only_an_annotated_slice_is_selected(most_errors):
    annotated = np.zeros((4, 4, 7), bool)
    annotated[..., 1] = True
    ground_truth = np.where(annotated, 0, 1)
    example = Example("x", 1, np.ones((1, 4, 4, 7)), 2 * ground_truth, ground_truth, None, annotated)
    assert select_plane(example, most_errors).slice_index == 1


def test_a_color_image_keeps_its_channels():
    image = np.zeros((3, 4, 6), np.uint8)
    image[0, :, :2] = 255
    plane = select_plane(Example("x", 1, image, np.zeros((4, 6)), np.zeros((4, 6)), None))
    np.testing.assert_array_equal(plane.rgb_image, np.moveaxis(image, 0, -1))


def test_the_overview_does_not_parse_names_as_math_text(tmp_path):
    mask = np.eye(8, dtype=int)
    save_overview(tmp_path / "x.png", [Example(r"$\bad$", 1, np.ones((1, 8, 8)), mask, mask, None)], ["", r"$\bad$"])
    with Image.open(tmp_path / "x.png") as overview:
        assert overview.width > 2 * overview.height
