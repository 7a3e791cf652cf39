"""Several files or series are one multi-channel case, in `prepare` and `predict` alike."""

import numpy as np
import pytest
from pydicom.uid import generate_uid

from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.sources import prepare_folder
from data_prep.sources.discovery import find_images
from tests.data_prep.files import (
    OBLIQUE,
    STRAIGHT,
    create_blocks,
    create_noise,
    write_dicom_series,
    write_nifti,
)
from tests.data_prep.sources.helpers import get_cases, read_exclusions, write_cases

SHAPE = create_blocks().shape
CHANNELS = ("flair", "t1", "t1ce")


def create_channels(seed):
    return create_noise(seed, (len(CHANNELS), *SHAPE))


@pytest.mark.parametrize(
    ("image_name", "mask_name", "case_name"),
    [
        ("p{0}/p{0}_{1}", "p{0}/p{0}_seg", "p{0}/p{0}"),
        ("p{0}/{1}", "p{0}/seg", "p{0}"),
        ("{1}/p{0}", "masks/p{0}", "p{0}"),
        ("p{0}_{1}_brain", "p{0}_t1_brain_mask", "p{0}_brain"),
    ],
)
def test_named_channels_are_one_case(tmp_path, image_name, mask_name, case_name):
    root = tmp_path / "t1_study"
    for number in range(2):
        for channel, array in zip((*CHANNELS, "adc"), [*create_channels(number), create_noise(9, SHAPE)], strict=True):
            write_nifti(root / f"{image_name.format(number, channel.upper())}.nii", array)
        write_nifti(root / f"{mask_name.format(number)}.nii", create_blocks())
    prepare_folder(root, None, tmp_path / "data", channels=CHANNELS)
    dataset = prepare_folder(root, None, tmp_path / "data")
    listing = find_images([root], channels=dataset.channels)
    assert list(listing.images) == sorted(get_cases(dataset)) == [case_name.format(number) for number in range(2)]
    assert (read_exclusions(dataset).count("none of --channels"), len(listing.skipped)) == (2, 4)
    for number, name in enumerate(listing.images):
        assert get_cases(dataset)[name].label
        np.testing.assert_array_equal(read_image(get_cases(dataset)[name].image).array, create_channels(number))
        np.testing.assert_array_equal(read_image(listing.images[name]).array, create_channels(number))
    assert list(find_images(listing.images[name][::-1], channels=CHANNELS).images.values()) == [listing.images[name]]
    assert len(find_images([dataset.directory / "images"], channels=CHANNELS).images) == 2


@pytest.mark.parametrize("has_masks", [True, False])
def test_numbered_channels_need_no_option(tmp_path, has_masks):
    (tmp_path / "masks").mkdir()
    for number in range(2):
        for channel, array in enumerate(create_channels(number)):
            write_nifti(tmp_path / "images" / f"c_000{number}_000{channel}.nii", array)
        if has_masks:
            write_nifti(tmp_path / "masks" / f"c_000{number}.nii", create_blocks())
    dataset = prepare_folder(tmp_path / "images", tmp_path / "masks", tmp_path / "data")
    assert dataset.channels == ("0000", "0001", "0002")
    assert [bool(case.label) for case in get_cases(dataset).values()] == [has_masks] * 2
    np.testing.assert_array_equal(read_image(get_cases(dataset)["c_0001"].image).array, create_channels(1))
    assert list(find_images([tmp_path / "images"], channels=dataset.channels).images) == ["c_0000", "c_0001"]


def test_numbered_video_frames_are_not_channels(tmp_path):
    names = [f"video{video}_000{frame}" for video in range(3) for frame in range(2)]
    assert prepare_folder(*write_cases(tmp_path, names[::2], names[1::2])).channels == ()


def test_a_missing_channel_is_named_once(tmp_path):
    for seed, name in enumerate(("a_t1", "a_t2", "b_t1")):
        write_nifti(tmp_path / "in" / f"{name}.nii", create_noise(seed, SHAPE))
        write_nifti(tmp_path / "in" / f"{name[0]}_seg.nii", create_blocks())
    with pytest.raises(InputError, match=r"^\S+b_t1.nii: its case lacks the channel t2.*\n.*--skip-bad.$"):
        prepare_folder(tmp_path / "in", None, tmp_path / "data", channels="t1,t2")
    assert list(find_images([tmp_path / "in"], channels="t1,t2").errors) == ["b"]
    with pytest.raises(InputError, match=r"a_seg.nii: has no image.*--channels t1,t2"):
        prepare_folder(tmp_path / "in", None, tmp_path / "data")
    with pytest.raises(InputError, match="none is part of a file name"):
        prepare_folder(tmp_path / "in", None, tmp_path / "data", channels="pd,adc")


def test_dicom_series_are_channels_on_the_grid_of_the_first(tmp_path):
    ramp = np.tensordot([20, 6, 2], np.indices((12, 14, 6)), 1)
    coarse_affine = OBLIQUE @ np.diag([2, 2, 1, 1])
    for patient in "AB":
        tags = {"PatientID": patient, "StudyInstanceUID": generate_uid()}
        directory = tmp_path / "in" / patient
        write_dicom_series(directory / "3", create_noise(ord(patient), SHAPE), SeriesDescription="t2_tse_tra", **tags)
        write_dicom_series(directory / "1", ramp[::2, ::2], coarse_affine, SeriesDescription="ep2d ADC", **tags)
        write_dicom_series(directory / "2", ramp, SeriesDescription="t1_vibe", **tags)
        write_nifti(tmp_path / "masks" / f"{patient}.nii", create_blocks(), OBLIQUE)
    dataset = prepare_folder(tmp_path / "in", tmp_path / "masks", tmp_path / "data", channels="t2,adc")
    scan = read_image(find_images([tmp_path / "in"], channels="t2,adc").images["B"])
    np.testing.assert_array_equal(read_image(get_cases(dataset)["B"].image).array, scan.array)
    np.testing.assert_allclose(scan.array, [create_noise(ord("B"), SHAPE), ramp[:10, :12]], atol=0.01)
    assert {file.parent.name for file, _ in scan.dicom_planes} == {"3"}
    assert list(find_images([tmp_path / "in"], series="vibe").images) == ["A/2", "B/2"]


def test_a_reoriented_channel_is_copied_and_a_distant_one_is_an_error(tmp_path):
    first = write_nifti(tmp_path / "a.nii", create_noise(0, SHAPE))
    flip = np.array([[-1, 0, 0, SHAPE[0] - 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    flipped = write_nifti(tmp_path / "b.nii", create_noise(1, SHAPE)[::-1], STRAIGHT @ flip)
    np.testing.assert_array_equal(read_image([first, flipped]).array[1], create_noise(1, SHAPE))
    mirrored = write_nifti(tmp_path / "c.nii", create_noise(1, SHAPE), STRAIGHT * [-1, 1, 1, 1])
    with pytest.raises(InputError, match="share only 10%"):
        read_image([first, mirrored])
    with pytest.raises(InputError, match="not on one grid"):
        read_image([first, write_nifti(tmp_path / "d.nii", create_noise(1, SHAPE), np.eye(4))])
