import numpy as np
import pytest
import tifffile
from PIL import Image

from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.sources import prepare_folder
from tests.data_prep.files import create_blocks, create_disk, create_noise, write_image_2d

RGB = create_noise(0, (48, 64, 3))
STACK = create_noise(1, (5, 48, 64))


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (RGB, {"photometric": "minisblack", "planarconfig": "contig"}),
        (RGB.astype(np.uint16) * 16, {"compression": "lzw", "predictor": True}),
        (RGB.astype(np.uint16) * 16, {"compression": "zstd", "tile": (16, 16)}),
        (RGB[..., :1].astype(np.uint16) * 200, {"byteorder": ">"}),
        (RGB[..., :1].astype(np.float32) / 7, {"compression": "zlib", "predictor": 3}),
        (RGB[..., :2], {"photometric": "minisblack", "extrasamples": ["unspecified"]}),
        (create_noise(0, (48, 64, 6)), {"photometric": "minisblack", "planarconfig": "contig"}),
    ],
)
def test_all_channels_and_bits_are_read(tmp_path, array, options):
    tifffile.imwrite(tmp_path / "a.tif", array.squeeze(), **options)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").array, np.moveaxis(array, -1, 0), strict=True)


@pytest.mark.parametrize(
    "options",
    [{"photometric": "rgb", "planarconfig": "separate"}, {"imagej": True, "metadata": {"axes": "CYX"}}],
)
def test_planar_channels_are_not_a_stack(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:3], **options)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").array, STACK[:3])


@pytest.mark.parametrize(
    ("mode", "compression"), [("P", None), ("1", "group4"), ("CMYK", None), ("YCbCr", None), ("RGB", "jpeg")]
)
def test_color_models_are_read_as_displayed(tmp_path, mode, compression):
    image = Image.fromarray(np.uint8([(10, 20, 30), (250, 180, 40)])[create_disk()]).convert(mode)
    path = write_image_2d(
        tmp_path / "a.tif", image, compression=compression, **({"quality": 100} if mode == "RGB" else {})
    )
    expected = np.atleast_3d(image.convert("L" if mode == "1" else "RGB"))
    np.testing.assert_allclose(read_image(path).array.astype(int), np.moveaxis(expected, -1, 0), atol=3)


def test_min_is_white_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").array[0], 255 - STACK[0])


def test_a_thumbnail_is_not_a_page(tmp_path):
    for array in (STACK[0], STACK[0, ::4, ::4]):
        tifffile.imwrite(tmp_path / "a.tif", array, append=True)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").array, STACK[:1])


@pytest.mark.parametrize("is_appended", [False, True])
def test_a_stack_is_a_volume_given_its_spacing(tmp_path, is_appended):
    for array in STACK if is_appended else [STACK]:
        tifffile.imwrite(tmp_path / "a.tif", array, append=True)
    with pytest.raises(InputError, match=r"stack of 5 pages.*--spacing X,Y,Z"):
        read_image(tmp_path / "a.tif")
    scan = read_image(tmp_path / "a.tif", spacing=(0.5, 0.25, 2))
    np.testing.assert_array_equal(scan.array[0], STACK.T)
    np.testing.assert_array_equal(scan.affine, np.diag([-0.5, -0.25, 2, 1]))


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "ZCYX", "spacing": 3, "unit": "um"}},
        {"ome": True, "metadata": {"axes": "ZCYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 3}},
    ],
)
def test_a_stack_may_state_its_spacing_and_channels(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([STACK, 255 - STACK], axis=1), **options)
    scan = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(scan.array, [STACK.T, 255 - STACK.T])
    assert scan.spacing == pytest.approx((0.0005, 0.00025, 0.003))


@pytest.mark.parametrize("is_stack", [False, True])
def test_stacks_and_data_channels_are_prepared(tmp_path, is_stack):
    mask = create_blocks().T if is_stack else create_disk()
    image = create_noise(0, mask.shape if is_stack else (*mask.shape, 2))
    tifffile.imwrite(tmp_path / "a.tif", image, photometric="minisblack", extrasamples=[] if is_stack else [0])
    tifffile.imwrite(tmp_path / "a_mask.tif", mask)
    (case,) = prepare_folder(tmp_path, None, tmp_path / "data", spacing=(1, 1, 2)).get_cases("training")
    np.testing.assert_array_equal(
        read_image(case.image).array, image.T[None] if is_stack else np.moveaxis(image, -1, 0)
    )
    np.testing.assert_array_equal(read_image(case.label).array[0], mask.T if is_stack else mask)
