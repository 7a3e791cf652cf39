import struct
import zlib

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.io.validation import check_size
from data_prep.labels.reader import read_mask
from tests.data_prep.files import (
    OBLIQUE,
    create_blocks,
    create_disk,
    create_noise,
    write_image_2d,
    write_itk,
    write_nifti,
)

RGB = create_noise(0, (48, 64, 3))
GRAY_16_BIT = create_noise(1).astype(np.uint16) * 200


@pytest.mark.parametrize("name", ["a.png", "a.PNG", "a.bmp", "a.tif", "a.TIFF"])
@pytest.mark.parametrize("channels", [1, 3])
def test_2d_images_are_channel_first_and_upright(tmp_path, name, channels):
    scan = read_image(write_image_2d(tmp_path / name, RGB if channels == 3 else RGB[..., 0]))
    np.testing.assert_array_equal(scan.array, np.moveaxis(RGB, -1, 0)[:channels], strict=True)
    assert scan.spacing is None and scan.affine is None


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_alpha_is_dropped_and_16_bits_are_kept(tmp_path, name):
    path = tmp_path / name
    np.testing.assert_array_equal(
        read_image(write_image_2d(path, np.dstack([RGB, create_noise(2)]))).array, RGB.transpose(2, 0, 1)
    )
    np.testing.assert_array_equal(read_image(write_image_2d(path, GRAY_16_BIT)).array[0], GRAY_16_BIT, strict=True)
    sitk.WriteImage(sitk.GetImageFromArray(RGB.astype(np.uint16) * 9, isVector=True), path)
    np.testing.assert_array_equal(read_image(path).array, RGB.transpose(2, 0, 1).astype(np.uint16) * 9, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_rotates_images_and_masks_alike(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    image = read_image(write_image_2d(tmp_path / "a.jpg", create_disk() * 255, exif=exif, quality=95))
    assert image.shape == ((64, 48) if orientation > 4 else (48, 64))
    for name, options in (("m.png", {}), ("m.tif", {}), ("lzw.tif", {"compression": "tiff_lzw"})):
        mask = read_mask(write_image_2d(tmp_path / name, create_disk(), exif=exif, **options), like=image)
        np.testing.assert_array_equal(mask.array, image.array > 127)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.NII.GZ", "a.Nii.gz", "a.mha", "a.MHA", "a.nrrd", "a.NRRD"])
def test_volume_formats_are_read_alike(tmp_path, name):
    volume = create_noise(0, (10, 12, 6)).astype(np.int16) - 1000
    path = (write_nifti if "nii" in name.lower() else write_itk)(tmp_path / name.lower(), volume, OBLIQUE).rename(
        tmp_path / name
    )
    scan = read_image(path)
    np.testing.assert_array_equal(scan.array, volume[None], strict=True)
    np.testing.assert_allclose(scan.affine, OBLIQUE, atol=1e-4)
    assert scan.spacing == pytest.approx((0.8, 1.2, 3.0))


@pytest.mark.parametrize(("write", "name"), [(write_nifti, "a.nii.gz"), (write_itk, "a.nrrd"), (write_itk, "b.nii.gz")])
def test_the_fourth_axis_comes_first(tmp_path, write, name):
    volume = create_noise(0, (10, 12, 6, 4)).astype(np.int16)
    np.testing.assert_array_equal(read_image(write(tmp_path / name, volume)).array, np.moveaxis(volume, -1, 0))


def test_spacing_only_in_pixdim(tmp_path):
    image = nib.Nifti1Image(create_blocks(), np.diag([-1.0, -1, 1, 1]))
    image.header.set_zooms((1.5, 1.5, 10))
    image.to_filename(tmp_path / "a.nii")
    np.testing.assert_allclose(read_image(tmp_path / "a.nii").affine, np.diag([-1.5, -1.5, 10, 1]))


def test_big_endian_microns_and_large_values(tmp_path):
    image = nib.Nifti1Image(create_blocks() * 1e6, np.diag([50.0, 50, 200, 1]), nib.Nifti1Header(endianness=">"))
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "a.nii")
    scan = read_image(tmp_path / "a.nii")
    assert scan.array.dtype.isnative and scan.array.max() == 2e6
    assert scan.spacing == pytest.approx((0.05, 0.05, 0.2))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.nii", "a.nii.gz", "a.mha", "a.nrrd"])
def test_truncated_and_non_image_files_are_errors(tmp_path, name):
    write = write_nifti if "nii" in name else write_itk if name.endswith(("mha", "nrrd")) else write_image_2d
    path = write(tmp_path / name, RGB)
    for content in (path.read_bytes()[: path.stat().st_size * 2 // 3], b"hello", b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match=rf"{name}: cannot be read"):
            read_image(path)


def test_errors_state_the_cause(tmp_path):
    (tmp_path / "a.MP4").touch()
    (tmp_path / "notes.txt").touch()
    tifffile.imwrite(tmp_path / "stack.tif", create_noise(0, (5, 8, 8)))
    write_image_2d(tmp_path / "a.gif", create_noise(0), save_all=True, append_images=[Image.fromarray(create_noise(1))])
    write_nifti(tmp_path / "nan.nii", np.where(create_blocks() == 2, np.nan, 1))
    causes = {
        "a.MP4": "ffmpeg",
        "a.gif": "one directory per video",
        "notes.txt": "not an image",
        "stack.tif": "stack of 5",
        "nan.nii": "18 values are NaN",
        "absent.png": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("size", [9000, 60000])
def test_the_size_limit_is_checked_on_the_header(tmp_path, size):
    data = write_image_2d(tmp_path / "a.png", create_noise(0)).read_bytes()
    chunk = b"IHDR" + struct.pack(">II", size, size) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
    header = nib.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="limit of 64,000,000 pixels"):
        read_image(tmp_path / "a.png")
    with pytest.raises(InputError, match="limit of 500,000,000 voxels"):
        read_image(tmp_path / "a.nii")
    check_size(tmp_path, (512, 512, 600))


@pytest.mark.parametrize(("unit", "scale"), [(b"microns", 1e-3), ("\u00b5m".encode(), 1e-3), (b"cm", 10), (b"mm", 1)])
def test_nrrd_units_are_converted_to_millimeters(tmp_path, unit, scale):
    unitless_path = write_itk(tmp_path / "mask.nrrd", create_blocks(), OBLIQUE)
    field = b"space units:" + b' "%s"' % unit * 3
    (tmp_path / "a.nrrd").write_bytes(unitless_path.read_bytes().replace(b"encoding:", field + b"\nencoding:"))
    scan = read_image(tmp_path / "a.nrrd")
    assert scan.spacing == pytest.approx(np.multiply((0.8, 1.2, 3), scale))
    np.testing.assert_allclose(scan.affine[:3], OBLIQUE[:3] * scale)
    np.testing.assert_array_equal(read_mask(unitless_path, like=scan).array[0], create_blocks())
