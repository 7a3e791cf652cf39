import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image, ImageOps

from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.labels.options import ReadOptions
from data_prep.labels.reader import read_mask
from tests.data_prep.files import (
    OBLIQUE,
    RAS_TO_LPS,
    STRAIGHT,
    create_blocks,
    create_disk,
    write_image_2d,
    write_itk,
    write_nifti,
    write_slicer_segmentation,
)

BLOCKS = create_blocks()
TRUST = ReadOptions(trust_image_geometry=True)


def test_a_mask_in_another_axis_order_is_reoriented(tmp_path):
    image = read_image(write_nifti(tmp_path / "image.nii", BLOCKS, OBLIQUE))
    nib.Nifti1Image(BLOCKS, OBLIQUE).as_reoriented([[2, -1], [0, 1], [1, -1]]).to_filename(tmp_path / "mask.nii")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.nii", like=image).array[0], BLOCKS)


def test_a_mask_on_another_grid_is_an_error(tmp_path):
    image = read_image(write_nifti(tmp_path / "image.nii", BLOCKS))
    shifted = STRAIGHT.copy()
    shifted[0, 3] = 0.8
    for affine in (shifted, np.eye(4), STRAIGHT * [-1, 1, 1, 1]):
        path = write_nifti(tmp_path / "mask.nii", BLOCKS, affine)
        with pytest.raises(InputError, match=r"spacing, origin or direction differs.*--trust-image-geometry"):
            read_mask(path, like=image)
        np.testing.assert_array_equal(read_mask(path, like=image, options=TRUST).array[0], BLOCKS)
    with pytest.raises(InputError, match=r"is 10x12x5, but .* is 10x12x6"):
        read_mask(write_nifti(tmp_path / "mask.nii", BLOCKS[..., :5]), like=image)


@pytest.mark.parametrize("shape", [(48, 64), (48, 48)])
@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha", "2d.nrrd", "cropped.seg.nrrd"])
def test_a_2d_image_takes_a_mask_of_one_slice(tmp_path, name, shape):
    expected = create_disk(15, 30, shape=shape)
    image = read_image(write_image_2d(tmp_path / "image.png", expected))
    path = tmp_path / name
    if name == "cropped.seg.nrrd":
        write_slicer_segmentation(path, expected.T[..., None], {1: "lesion"}, np.diag([-0.35, -0.35, 1, 1]))
    else:
        sitk.WriteImage(sitk.GetImageFromArray(expected if name == "2d.nrrd" else expected[None]), path)
    mask = read_mask(path, like=image)
    assert mask.affine is None
    np.testing.assert_array_equal(mask.array[0], expected)


def test_a_ground_truth_of_one_slice_takes_a_2d_prediction(tmp_path):
    ground_truth = read_mask(write_itk(tmp_path / "a.nii.gz", create_disk().T[..., None], RAS_TO_LPS))
    prediction = read_mask(write_image_2d(tmp_path / "a.png", create_disk()), like=ground_truth)
    np.testing.assert_array_equal(prediction.array, ground_truth.array)


def test_a_square_slice_of_unknown_axis_order_is_an_error(tmp_path):
    expected = create_disk(15, 30, shape=(48, 48))
    image = read_image(write_image_2d(tmp_path / "image.png", expected))
    path = write_nifti(tmp_path / "mask.nii", expected.T, np.eye(4))
    with pytest.raises(InputError, match="--trust-image-geometry"):
        read_mask(path, like=image)
    np.testing.assert_array_equal(read_mask(path, like=image, options=TRUST).array[0], expected)


def write_oriented_image(path, array, orientation):
    """Return the scan of an image with an EXIF orientation, and its displayed pixels."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    write_image_2d(path, array, exif=exif)
    with Image.open(path) as image:
        return read_image(path), np.array(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(2, 9))
def test_an_exif_orientation_of_the_image_alone_needs_an_option(tmp_path, orientation):
    stored = create_disk(15, 28, shape=(48, 48))
    image, displayed = write_oriented_image(tmp_path / "image.png", stored, orientation)
    for name, array in (("stored", stored), ("displayed", displayed)):
        path = write_image_2d(tmp_path / "mask.png", array)
        with pytest.raises(InputError, match=r"--mask-orientation displayed.*--mask-orientation stored"):
            read_mask(path, like=image)
        mask = read_mask(path, like=image, options=ReadOptions(mask_orientation=name))
        np.testing.assert_array_equal(mask.array[0], displayed)


def test_an_exif_orientation_needs_no_option_if_only_one_reading_fits(tmp_path):
    image, displayed = write_oriented_image(tmp_path / "image.png", create_disk(), 6)
    for array in (create_disk(), displayed):
        mask = read_mask(write_image_2d(tmp_path / "mask.png", array), like=image)
        np.testing.assert_array_equal(mask.array[0], displayed)


def write_conflicting_forms(path, sform):
    image = nib.Nifti1Image(BLOCKS, None)
    image.set_qform(STRAIGHT, "scanner")
    image.set_sform(sform, "aligned")
    image.to_filename(path)
    return read_image(path)


@pytest.mark.parametrize("name", ["mask.nii", "mask.nrrd"])
def test_a_mask_that_fits_both_of_two_conflicting_forms_is_an_error(tmp_path, name):
    mirrored = STRAIGHT * [-1, 1, 1, 1]
    mirrored[0, 3] = 9 * 0.8
    image = write_conflicting_forms(tmp_path / "image.nii", mirrored)
    path = write_itk(tmp_path / name, BLOCKS, STRAIGHT)
    with pytest.raises(InputError, match=r"qform and sform.*--trust-image-geometry"):
        read_mask(path, like=image)
    np.testing.assert_array_equal(read_mask(path, like=image, options=TRUST).array[0], BLOCKS)
    np.testing.assert_array_equal(
        read_mask(write_nifti(tmp_path / "b.nii", BLOCKS, mirrored), like=image).array[0], BLOCKS
    )


def test_a_mask_that_fits_only_the_qform_is_accepted(tmp_path):
    image = write_conflicting_forms(tmp_path / "image.nii", OBLIQUE)
    np.testing.assert_array_equal(read_mask(write_itk(tmp_path / "mask.nii", BLOCKS), like=image).array[0], BLOCKS)


def test_a_tiff_stack_is_paired_by_shape(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", BLOCKS.T)
    volume_path = write_itk(tmp_path / "volume.nrrd", BLOCKS, OBLIQUE)
    stack = read_image(tmp_path / "stack.tif", spacing=(0.5, 0.5, 2))
    for mask_path, image in (
        (tmp_path / "stack.tif", stack),
        (volume_path, stack),
        (stack.path, read_image(volume_path)),
    ):
        mask = read_mask(mask_path, like=image)
        np.testing.assert_array_equal(mask.array[0], BLOCKS)
        assert mask.spacing == image.spacing
