import pytest
import torch
from hypothesis import given

from monai_ssl.transforms import RandWarp
from tests.monai_ssl.helpers import create_ramp, seeds, sizes


@given(seeds, sizes)
def test_warp_inverts(seed, size):
    torch.manual_seed(seed)
    images = create_ramp(size)
    warp = RandWarp(degrees=180, zoom=(0.8, 1.2), shift=0.1, mirror=True, turn_prob=0.3).draw(images)
    inside = warp.invert(warp.apply(torch.ones_like(images))) > 0.9999
    assert inside.float().mean() > 0.1
    assert (warp.invert(warp.apply(images)) - images)[inside].abs().max() < 1e-3


@given(seeds)
def test_right_angle_rotations_and_flips_only_permute_pixels(seed):
    torch.manual_seed(seed)
    images = torch.rand(3, 1, 12, 12)
    moved = RandWarp(turn_prob=1, mirror=True)(images)
    torch.testing.assert_close(moved.flatten(1).sort()[0], images.flatten(1).sort()[0], atol=1e-4, rtol=0)


@given(seeds, sizes)
def test_no_mirror_keeps_handedness(seed, size):
    torch.manual_seed(seed)
    assert RandWarp(degrees=180, zoom=(0.5, 2), turn_prob=0.5).draw(create_ramp(size)).matrix.det() > 0


def draw_warp(**options):
    torch.manual_seed(0)
    return RandWarp(**options).draw(torch.zeros(300, 1, 20, 20))


def test_rotation_spans_its_range():
    matrix = draw_warp(degrees=30).matrix
    angles = torch.atan2(matrix[:, 1, 0], matrix[:, 0, 0]).rad2deg()
    assert [angles.min(), angles.max()] == pytest.approx([-30, 30], abs=1)


def test_zoom_shift_and_flips_span_their_ranges():
    zoom = draw_warp(zoom=(0.5, 2)).matrix.det() ** -0.5
    assert [zoom.min(), zoom.max()] == pytest.approx([0.5, 2], rel=0.03)
    assert draw_warp(shift=0.1).shift.abs().max() == pytest.approx(2, abs=0.05)
    assert (draw_warp(mirror=True).matrix.det() < 0).float().mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "options",
    [{"degrees": 30}, {"zoom": (1.2, 1.5)}, {"shift": 0.2}, {"elastic": 0.1}, {"mirror": True}, {"turn_prob": 1}],
)
def test_each_option_changes_the_image(options):
    torch.manual_seed(0)
    images = create_ramp([20, 20]).expand(8, -1, -1, -1)
    torch.testing.assert_close(RandWarp()(images), images)
    assert (RandWarp(**options)(images) - images).abs().mean() > 0.02
