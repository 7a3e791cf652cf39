import shutil

import highdicom as hd
import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import JPEGLSLossless, RLELossless, generate_uid

from data_prep.errors import InputError
from data_prep.io.dicom_index import find_dicom_annotations
from data_prep.io.reader import read_image
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import read_mask
from data_prep.labels.writer import WriteOptions, write_mask
from data_prep.sources import prepare_folder
from data_prep.sources.discovery import find_images
from tests.data_prep.files import (
    OBLIQUE,
    RAS_TO_LPS,
    create_blocks,
    create_dicom_slice,
    create_noise,
    read_itk_affine,
    write_dicom_series,
    write_nifti,
)

LABELS = Labels(("background", "liver", "tumeur é"), (0, 1, 4))


def create_volume(seed=0):
    return create_noise(seed, (10, 12, 6)).astype(np.int16) * 8 - 1000


def write_enhanced_dicom(files, path):
    """Write the slices as one multi-frame file, in the order of their names."""
    slices = [pydicom.dcmread(file) for file in sorted(files)]
    shared_keywords = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "Modality", "PatientID")
    dataset = create_dicom_slice(
        [source.pixel_array for source in slices], **{key: slices[0].get(key) for key in shared_keywords}
    )
    dataset.SOPClassUID = pydicom.uid.EnhancedCTImageStorage

    def create_sequence(**tags):
        item = pydicom.Dataset()
        item.update(tags)
        return [item]

    dataset.SharedFunctionalGroupsSequence = create_sequence(
        PlaneOrientationSequence=create_sequence(ImageOrientationPatient=slices[0].ImageOrientationPatient),
        PixelMeasuresSequence=create_sequence(PixelSpacing=slices[0].PixelSpacing, SliceThickness=3),
        PixelValueTransformationSequence=create_sequence(RescaleSlope=1, RescaleIntercept=-1024),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        create_sequence(PlanePositionSequence=create_sequence(ImagePositionPatient=source.ImagePositionPatient))[0]
        for source in slices
    ]
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("compression", [None, RLELossless, JPEGLSLossless])
@pytest.mark.filterwarnings("ignore:The number of bytes of compressed pixel data")
def test_a_series_is_read_in_hounsfield_units_where_itk_puts_it(tmp_path, compression):
    files = write_dicom_series(tmp_path / "ct", create_volume(), compression=compression)
    sitk.WriteImage(sitk.ReadImage(files), tmp_path / "itk.mha")
    for source in (tmp_path / "ct", files[3]):
        scan = read_image(source)
        np.testing.assert_array_equal(scan.array[0], create_volume(), strict=True)
        np.testing.assert_allclose(scan.affine, read_itk_affine(tmp_path / "itk.mha"), atol=1e-3)


@pytest.mark.parametrize("multi_frame", [False, True])
def test_a_segmentation_of_an_oblique_series_reads_back_onto_the_right_voxels(tmp_path, multi_frame):
    files = write_dicom_series(tmp_path / "ct", create_volume())
    scan = read_image(write_enhanced_dicom(files, tmp_path / "one.dcm") if multi_frame else tmp_path / "ct")
    np.testing.assert_array_equal(scan.array[0], create_volume())
    path = write_mask(create_blocks()[None], scan, tmp_path / "out", LABELS, WriteOptions(rtstruct=True))
    np.testing.assert_allclose(nib.load(path).affine, OBLIQUE, atol=1e-3)
    for name in ("out.seg.dcm", "out.rtstruct.dcm"):
        np.testing.assert_array_equal(read_mask(tmp_path / name, LABELS, scan).array[0], create_blocks())

    segmentation = hd.seg.segread(tmp_path / "out.seg.dcm")
    assert segmentation.get_segment_description(2).segment_label == "tumeur é"
    assert segmentation.FrameOfReferenceUID == pydicom.dcmread(files[0]).FrameOfReferenceUID
    decoded = segmentation.get_volume(combine_segments=True)
    indices = np.argwhere(decoded.array)
    voxels = nib.affines.apply_affine(np.linalg.inv(RAS_TO_LPS @ OBLIQUE) @ decoded.affine, indices)
    np.testing.assert_allclose(voxels, voxels.round(), atol=0.01)
    actual = np.zeros_like(create_blocks())
    actual[tuple(voxels.round().astype(int).T)] = decoded.array[tuple(indices.T)]
    np.testing.assert_array_equal(actual, create_blocks())


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_empty_segmentation_of_an_anonymized_series_is_written(tmp_path):
    write_dicom_series(
        tmp_path / "ct", create_volume(), PatientName="ANON", PatientBirthDate="00000000", PatientSex="U"
    )
    write_mask(0 * create_blocks()[None], read_image(tmp_path / "ct"), tmp_path / "out", LABELS)
    assert not hd.seg.segread(tmp_path / "out.seg.dcm").pixel_array.any()


def test_irregular_series_are_errors_that_state_the_cause(tmp_path):
    write_dicom_series(tmp_path / "gap", create_volume())[2].unlink()
    uid = generate_uid()
    for phase in "AB":
        write_dicom_series(tmp_path / "cine", create_volume(), prefix=phase, SeriesInstanceUID=uid)
        write_dicom_series(tmp_path / "two", create_volume(), prefix=phase)
    for name, byte_count in (("cut", -40), ("header", 150)):
        last = write_dicom_series(tmp_path / name, create_volume())[-1]
        last.write_bytes(last.read_bytes()[:byte_count])
    causes = {"gap": "3 to 6 mm apart", "cine": "12 images are at 6", "two": "2 series"}
    for name, cause in (causes | {"cut": "truncated", "header": "truncated"}).items():
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)


def test_phases_sorted_into_directories_stay_apart_and_a_split_series_is_joined(tmp_path):
    uid = generate_uid()
    for seed, phase in enumerate(("ed", "es")):
        write_dicom_series(tmp_path / phase, create_volume(seed), SeriesInstanceUID=uid)
    files = write_dicom_series(tmp_path / "ct" / "0", create_volume(2))
    (tmp_path / "ct" / "1").mkdir()
    for file in files[3:]:
        shutil.move(file, tmp_path / "ct" / "1")
    images = find_images([tmp_path]).images
    assert list(images) == ["ct", "ed", "es"]
    for name, seed in (("ed", 0), ("es", 1), ("ct", 2)):
        np.testing.assert_array_equal(read_image(images[name]).array[0], create_volume(seed))
    assert list(find_images(sorted((tmp_path / "ed").iterdir())).images) == ["ed"]


def test_a_radiograph_is_a_2d_image_with_monochrome1_inverted(tmp_path):
    dataset = create_dicom_slice(create_noise(0), PhotometricInterpretation="MONOCHROME1", BitsStored=12, HighBit=11)
    dataset.save_as(tmp_path / "chest.dcm", enforce_file_format=True)
    scan = read_image(find_images([tmp_path]).images["chest"])
    assert scan.affine is None
    np.testing.assert_array_equal(scan.array[0], 4095 - create_noise(0).astype(int))


@pytest.fixture
def pacs_export(tmp_path):
    """Three patients in one flat directory, each with a localizer and two series; masks for two of them."""
    directory = tmp_path / "export" / "DICOM"
    for number in (1, 2, 3):
        patient = {"PatientID": f"P{number}"}
        scout = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "SeriesDescription": "venous plan"}
        write_dicom_series(directory, create_volume()[..., :1], prefix=f"L{number}", SeriesNumber=1, **scout, **patient)
        write_dicom_series(
            directory, create_volume(number), prefix=f"V{number}", SeriesDescription="Venous 3mm", **patient
        )
        write_dicom_series(
            directory,
            create_volume(number + 5),
            prefix=f"A{number}",
            SeriesNumber=3,
            SeriesDescription="Arterial",
            **patient,
        )
    (directory.parent / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    (directory.parent / "README").write_text("viewer instructions")
    for name in ("first", "second"):
        write_nifti(tmp_path / "masks" / f"{name}.nii.gz", create_blocks(), OBLIQUE)
    (tmp_path / "cases.csv").write_text("image,mask\nP1,first.nii.gz\nP2,second\nP3,\n")
    return directory.parent


def test_a_hospital_export_for_prediction(pacs_export):
    images = find_images([pacs_export]).images
    sums = sorted(read_image(source).array.sum() for source in images.values())
    assert sums == sorted(create_volume(seed).sum() for seed in (1, 2, 3, 6, 7, 8))


def test_a_hospital_export_with_a_table(pacs_export, tmp_path):
    arguments = (pacs_export, tmp_path / "masks", tmp_path / "data")
    with pytest.raises(InputError, match=r"line 2: 'P1' could be .*Arterial.*--series"):
        prepare_folder(*arguments, table=tmp_path / "cases.csv")
    with pytest.raises(InputError, match=r"matches no DICOM series.*'Arterial' \(3\)"):
        prepare_folder(*arguments, series="portal")
    dataset = prepare_folder(*arguments, table=tmp_path / "cases.csv", series="venous")
    assert [case.group for case in dataset.get_cases("unlabeled")] == ["P3"]
    assert {case.group for case in dataset.get_cases("training")} == {"P1", "P2"}
    for case in dataset.get_cases("training"):
        image = read_image(case.image)
        np.testing.assert_array_equal(image.array[0], create_volume(int(case.group[1])))
        np.testing.assert_array_equal(read_mask(case.label, like=image).array[0], create_blocks())


def test_masks_named_after_the_patient_or_the_directory(tmp_path):
    for number in (1, 2):
        write_dicom_series(tmp_path / "images" / f"case{number}" / "SE1", create_volume(number), PatientID=f"P{number}")
    write_nifti(tmp_path / "masks" / "case1.nii", create_blocks(), OBLIQUE)
    write_nifti(tmp_path / "masks" / "P2_seg.nii", create_blocks() * (create_blocks() == 1), OBLIQUE)
    dataset = prepare_folder(tmp_path / "images", tmp_path / "masks", tmp_path / "data")
    assert {case.group: read_mask(case.label).array.max() for case in dataset.get_cases("training")} == {
        "P1": 2,
        "P2": 1,
    }


def test_gantry_tilt_gives_the_true_voxel_volume(tmp_path):
    files = write_dicom_series(tmp_path / "ct", create_volume(), np.diag([-0.8, -1.2, 3, 1]))
    for index, file in enumerate(files):
        dataset = pydicom.dcmread(file)
        dataset.ImagePositionPatient = [0, round(3 * index * np.sin(np.radians(25)), 4), 2.7189 * index]
        dataset.save_as(file)
    scan = read_image(tmp_path / "ct")
    path = write_mask(create_blocks()[None], scan, tmp_path / "out", LABELS)
    mask = read_mask(path, LABELS)
    for spacing in (scan.spacing, mask.spacing, nib.load(path).header.get_zooms()):
        assert spacing == pytest.approx((0.8, 1.2, 2.7189), rel=1e-4)
    np.testing.assert_allclose(mask.affine, scan.affine, atol=1e-4)
    sitk.WriteImage(sitk.ReadImage(path), tmp_path / "edited.nrrd")
    np.testing.assert_array_equal(read_mask(tmp_path / "edited.nrrd", LABELS, scan).array[0], create_blocks())


def test_annotations_are_found_among_images(tmp_path):
    files = write_dicom_series(tmp_path / "ct", create_volume())
    write_mask(create_blocks()[None], read_image(tmp_path / "ct"), tmp_path / "out", LABELS)
    (tmp_path / "empty.dcm").touch()
    segmentation_path = tmp_path / "out.seg.dcm"
    assert find_dicom_annotations([*files, tmp_path / "empty.dcm", segmentation_path]) == [segmentation_path]
