import numpy as np

from data_prep.io.reader import read_image
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import infer_labels, read_mask
from tests.data_prep.files import OBLIQUE, create_blocks, write_itk, write_nifti, write_slicer_segmentation
from tests.data_prep.labels.helpers import decode_masks

BLOCKS = create_blocks()


def test_segments_are_aligned_by_coordinates_and_matched_by_name(tmp_path):
    image = read_image(write_nifti(tmp_path / "image.nii", BLOCKS, OBLIQUE))
    swapped = np.uint8([0, 2, 1])[BLOCKS]
    first = write_slicer_segmentation(tmp_path / "a.seg.nrrd", BLOCKS, {1: "liver", 2: "tumor"}, OBLIQUE)
    second = write_slicer_segmentation(tmp_path / "b.seg.nrrd", swapped, {1: "Tumor", 2: "liver"}, OBLIQUE)
    labels = infer_labels([first, second])
    assert labels.names == ("background", "liver", "tumor")
    for path in (first, second):
        np.testing.assert_array_equal(read_mask(path, labels, image).array[0], BLOCKS)


def test_segments_can_be_renamed_and_merged(tmp_path):
    path = write_slicer_segmentation(tmp_path / "a.seg.nrrd", BLOCKS, {1: "core", 2: "rim"})
    labels, _ = decode_masks(path, classes="1=lesion,2=lesion")
    image = read_image(write_nifti(tmp_path / "image.nii", BLOCKS))
    np.testing.assert_array_equal(read_mask(path, Labels.from_json(labels.to_json()), image).array[0], BLOCKS > 0)


def test_a_segment_with_a_default_name_is_matched_by_value(tmp_path):
    image = read_image(write_nifti(tmp_path / "a.nii", BLOCKS))
    corrected = write_slicer_segmentation(tmp_path / "b.seg.nrrd", BLOCKS * (BLOCKS == 2), {2: "Segment_2"})
    inferred = infer_labels([tmp_path / "a.nii", corrected])
    assert inferred.names == ("background", "class 1", "class 2")
    for labels in (inferred, Labels(("background", "liver", "tumor"), (0, 1, 2))):
        np.testing.assert_array_equal(read_mask(corrected, labels, image).array[0], 2 * (BLOCKS == 2))


def test_the_smaller_of_two_overlapping_segments_wins(tmp_path):
    layers = np.stack([BLOCKS == 2, BLOCKS > 0], axis=-1).astype(np.uint8)
    fields = {"Segment0_Name": "tumor", "Segment1_Name": "liver"}
    for layer in (0, 1):
        fields |= {f"Segment{layer}_Layer": layer, f"Segment{layer}_LabelValue": 1}
    labels, (mask,) = decode_masks(write_itk(tmp_path / "a.seg.nrrd", layers, fields=fields))
    np.testing.assert_array_equal(np.array(labels.names)[mask], np.array(["background", "liver", "tumor"])[BLOCKS])
