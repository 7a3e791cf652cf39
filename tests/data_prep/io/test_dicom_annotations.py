"""DICOM SEG and RTSTRUCT: what is written is valid and reads back, and the files of other writers are read."""

import shutil
import subprocess

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file
from pydicom.sr.codedict import codes
from skimage import draw

from data_prep.errors import InputError
from data_prep.io.contours import fill_polygon, trace_polygons
from data_prep.io.reader import read_image
from data_prep.io.scan import LPS_TO_RAS, Scan
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import read_mask
from data_prep.labels.terminology import describe_segments
from data_prep.labels.writer import WriteOptions, write_mask
from tests.data_prep.files import OBLIQUE, create_disk, create_noise, write_dicom_series

LABELS = Labels(("background", "kidney_left", "Lésion", "absent"), (0, 1, 2, 3))
SHAPE = (27, 21, 5)  # A frame is no whole number of bytes.


def create_mask():
    """Return a ring around another class, a hole with an island, and a voxel in the corner. One slice is empty."""
    mask = np.zeros(SHAPE, np.uint8)
    disks = [create_disk(12, 10, radius, SHAPE[:2]) for radius in (9, 6, 2)]
    mask[..., 1] = disks[0] + disks[1]
    mask[..., 3] = disks[0] - disks[1] + disks[2]
    mask[0, 0, 4] = 2
    return mask


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A series, and the stem of its masks in every format."""
    directory = tmp_path_factory.mktemp("written")
    tags = {"StudyDate": "20240102", "StudyTime": "120000", "StudyID": "1", "PositionReferenceIndicator": ""}
    write_dicom_series(directory / "series", create_noise(0, SHAPE), **tags)
    scan = read_image(directory / "series")
    write_mask(create_mask()[None], scan, directory / "out", LABELS, WriteOptions(rtstruct=True, seg_nrrd=True))
    return scan, directory / "out"


@pytest.mark.parametrize("suffix", [".seg.dcm", ".rtstruct.dcm", ".seg.nrrd"])
def test_a_mask_on_an_oblique_series_reads_back_identically(written, suffix):
    scan, stem = written
    np.testing.assert_array_equal(read_mask(f"{stem}{suffix}", LABELS, scan).array[0], create_mask())
    # As a converter to NIfTI may store the same image.
    permutation = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, -1, 0, SHAPE[2] - 1], [0, 0, 0, 1]])
    converted = Scan(scan.array[..., ::-1].transpose(0, 2, 3, 1), (1.2, 3, 0.8), scan.affine @ permutation)
    expected = create_mask()[..., ::-1].transpose(1, 2, 0)
    np.testing.assert_array_equal(read_mask(f"{stem}{suffix}", LABELS, converted).array[0], expected)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
@pytest.mark.parametrize(("suffix", "object_name"), [(".seg.dcm", "Segmentation"), (".rtstruct.dcm", "RTStructureSet")])
def test_dciodvfy_finds_no_error(written, suffix, object_name):
    report = subprocess.run(["dciodvfy", f"{written[1]}{suffix}"], capture_output=True, check=False).stderr
    lines = report.decode(errors="replace").splitlines()
    assert object_name in lines
    assert [line for line in lines if "Error" in line] == []


def test_segments_have_their_colors_and_concepts(written):
    colors = [segment.color for segment in describe_segments(LABELS)]
    segments = pydicom.dcmread(f"{written[1]}.seg.dcm").SegmentSequence
    structures = pydicom.dcmread(f"{written[1]}.rtstruct.dcm")
    stored = [hd.color.CIELabColor.from_dicom_value(item.RecommendedDisplayCIELabValue) for item in segments]
    assert [color.to_rgb() for color in stored] == colors
    assert [tuple(item.ROIDisplayColor) for item in structures.ROIContourSequence] == colors
    kidney = segments[0].SegmentedPropertyTypeCodeSequence[0]
    assert kidney.CodeValue == codes.SCT.Kidney.value
    assert kidney.SegmentedPropertyTypeModifierCodeSequence[0].CodeValue == codes.SCT.Left.value
    assert structures.RTROIObservationsSequence[0].RTROIIdentificationCodeSequence[0] == kidney


def test_contours_lie_in_patient_coordinates(written):
    contour = pydicom.dcmread(f"{written[1]}.rtstruct.dcm").ROIContourSequence[1].ContourSequence[-1]
    corner_voxel = (LPS_TO_RAS @ OBLIQUE @ [0, 0, 4, 1])[:3]
    np.testing.assert_allclose(np.reshape(contour.ContourData, (-1, 3)).mean(axis=0), corner_voxel, atol=1e-3)
    image = pydicom.dcmread(written[0].dicom_planes[4][0])
    assert contour.ContourImageSequence[0].ReferencedSOPInstanceUID == image.SOPInstanceUID


@pytest.mark.parametrize("threshold", [30, 100, 160])
def test_polygons_keep_every_hole_also_when_they_are_added(threshold):
    mask = create_noise(threshold, (30, 40)) > threshold
    filled = np.zeros_like(mask)
    for vertices in trace_polygons(mask):
        filled[fill_polygon(vertices, mask.shape)] = True
    np.testing.assert_array_equal(filled, mask)


@pytest.mark.parametrize("step", [1, 0.5])
def test_polygons_are_filled_as_in_scikit_image(step):
    for vertices in np.random.default_rng(0).integers(-5, 25, (30, 3, 2)) * step:
        np.testing.assert_array_equal(fill_polygon(vertices, (20, 16)), draw.polygon(*vertices.T, (20, 16)))


@pytest.mark.parametrize("segmentation_type", ["LABELMAP", "FRACTIONAL"])
def test_other_segmentation_types_are_read(written, segmentation_type, tmp_path):
    scan, stem = written
    original = hd.seg.segread(f"{stem}.seg.dcm")
    sources = [pydicom.dcmread(file) for file, _ in scan.dicom_planes]
    for source in sources:
        source.update(dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber"), ""))
    pixels = create_mask().T
    if segmentation_type == "FRACTIONAL":
        pixels = np.where(pixels[..., None] == [1, 2, 3], 0.7, 0.1)
    descriptions = list(map(original.get_segment_description, (1, 2, 3)))
    hd.seg.Segmentation(
        sources, pixels, segmentation_type, descriptions, hd.UID(), 1, hd.UID(), 1, "a", "b", "1", "0"
    ).save_as(tmp_path / "other.dcm")
    labels = Labels(("background", "kidney_left", "lésion", "absent"), (0, 1, 2, 3))
    np.testing.assert_array_equal(read_mask(tmp_path / "other.dcm", labels, scan).array[0], create_mask())


def test_the_segmentation_and_structure_set_of_pydicom_are_read():
    path = get_testdata_file("liver_1frame.dcm")
    mask = read_mask(path, Labels(("background", "liver"), (0, 1)))
    np.testing.assert_array_equal(mask.array[0, ..., 0].T, pydicom.dcmread(path).pixel_array)

    # Its body is a box of 400 x 300 mm on three slices, and its other ROIs are points.
    affine = LPS_TO_RAS @ np.array([[10.0, 0, 0, -245], [0, 10, 0, -245], [0, 0, 10, -210], [0, 0, 0, 1]])
    grid = Scan(np.zeros((1, 50, 50, 5)), (10, 10, 10), affine)
    expected = np.zeros(grid.shape)
    expected[5:45, 10:40, 1:4] = 1
    mask = read_mask(get_testdata_file("rtstruct.dcm"), Labels(("background", "patient"), (0, 1)), grid)
    np.testing.assert_array_equal(mask.array[0], expected)


@pytest.mark.parametrize("suffix", [".seg.dcm", ".rtstruct.dcm"])
def test_an_annotation_between_the_slices_is_an_error(written, suffix):
    scan, stem = written
    affine = scan.affine.copy()
    affine[:3, 3] += affine[:3, 2] / 2
    with pytest.raises(InputError, match=f"out{suffix}"):
        read_mask(f"{stem}{suffix}", LABELS, Scan(scan.array, scan.spacing, affine))


@pytest.mark.parametrize("suffix", [".seg.dcm", ".rtstruct.dcm"])
def test_a_truncated_annotation_is_an_error(written, suffix, tmp_path):
    scan, stem = written
    content = stem.with_name(f"out{suffix}").read_bytes()
    (tmp_path / "a.dcm").write_bytes(content[: -100 if suffix == ".seg.dcm" else len(content) // 2])
    with pytest.raises(InputError, match="truncated"):
        read_mask(tmp_path / "a.dcm", LABELS, scan)
