import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from data_prep.io.reader import read_image
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import read_mask
from data_prep.labels.writer import get_mask_path, write_mask, write_probabilities
from tests.data_prep.files import (
    OBLIQUE,
    STRAIGHT,
    create_blocks,
    create_noise,
    read_itk_affine,
    write_image_2d,
    write_itk,
    write_nifti,
)

LABELS = Labels(("background", "a", "b"), (0, 1, 4))
SKEWED = OBLIQUE + np.pad([[0, 2e-3, 0], [0, 0, 4e-3], [0, 0, 0]], (0, 1))
AFFINES = {"oblique": OBLIQUE, "mirrored": STRAIGHT * [-1, 1, 1, 1], "sagittal": STRAIGHT[[2, 0, 1, 3]]}


@pytest.mark.parametrize("affine", AFFINES)
@pytest.mark.parametrize(("write", "name"), [(write_nifti, "in.nii"), (write_itk, "in.mha"), (write_itk, "in.nrrd")])
def test_a_mask_overlays_its_input_in_nibabel_and_itk(tmp_path, write, name, affine):
    scan = read_image(write(tmp_path / name, create_blocks(), AFFINES[affine]))
    path = write_mask(create_blocks()[None], scan, tmp_path / "new" / "case.1", LABELS)
    assert [path] == [get_mask_path(scan, tmp_path / "new" / "case.1")] == list((tmp_path / "new").iterdir())
    np.testing.assert_array_equal(nib.load(path).dataobj, np.uint8([0, 1, 4])[create_blocks()], strict=True)
    np.testing.assert_allclose(nib.load(path).affine, AFFINES[affine], atol=1e-4)
    np.testing.assert_allclose(read_itk_affine(path), read_itk_affine(tmp_path / name), atol=1e-4)


def test_skewed_direction_cosines(tmp_path):
    scan = read_image(write_itk(tmp_path / "in.mha", create_blocks(), SKEWED))
    path = write_mask(create_blocks()[None], scan, tmp_path / "out", LABELS)
    np.testing.assert_allclose(nib.load(path).affine, SKEWED, atol=1e-4)
    np.testing.assert_allclose(read_itk_affine(path), SKEWED, atol=5e-3)
    np.testing.assert_array_equal(
        read_mask(write_nifti(tmp_path / "m.nii", create_blocks(), OBLIQUE), like=scan).array[0], create_blocks()
    )


def test_a_placeholder_header_keeps_its_geometry_and_loses_its_text(tmp_path):
    image = nib.Nifti1Image(create_blocks() * 0.5, np.diag([-1.0, -1, 1, 1]))
    image.header.set_zooms((1.5, 1.5, 10))
    image.header["descrip"] = image.header["aux_file"] = image.header["db_name"] = b"secret"
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"secret"))
    image.to_filename(tmp_path / "in.nii")
    path = write_mask(create_blocks()[None], read_image(tmp_path / "in.nii"), tmp_path / "out", LABELS)
    assert nib.load(path).header.get_zooms() == (1.5, 1.5, 10)
    np.testing.assert_array_equal(nib.load(path).affine, image.affine)
    np.testing.assert_array_equal(read_itk_affine(path), read_itk_affine(tmp_path / "in.nii"))
    assert b"secret" not in nib.load(path).to_bytes()


@pytest.mark.parametrize("shape", [(10, 12), (10, 12, 1), (10, 12, 6, 1), (10, 12, 6, 5)])
def test_a_mask_has_the_shape_of_its_nifti_cine_included(tmp_path, shape):
    frames = create_noise(0, shape) % 2
    scan = read_image(write_nifti(tmp_path / "in.nii", frames, OBLIQUE))
    path = write_mask(scan.array, scan, tmp_path / "out", LABELS)
    np.testing.assert_array_equal(nib.load(path).dataobj, frames, strict=True)
    assert sitk.ReadImage(path).GetSpacing() == sitk.ReadImage(tmp_path / "in.nii").GetSpacing()


def test_probabilities(tmp_path):
    scan = read_image(write_nifti(tmp_path / "in.nii", create_blocks(), OBLIQUE))
    probabilities = np.eye(3)[create_blocks()]
    written = nib.load(write_probabilities(np.moveaxis(probabilities, -1, 0), scan, tmp_path / "out"))
    np.testing.assert_array_equal(written.dataobj, probabilities)
    np.testing.assert_allclose(written.affine, OBLIQUE, atol=1e-4)
    scan = read_image(write_image_2d(tmp_path / "in.png", create_noise(0)))
    probabilities = create_noise(1, (2, 48, 64)) / 256
    np.testing.assert_array_equal(np.load(write_probabilities(probabilities, scan, tmp_path / "out")), probabilities)
