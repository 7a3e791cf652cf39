"""Each layout and format gives the same mask in `prepare` and in `score`."""

import json
import shutil

import numpy as np
import pydicom
import pytest

import monai_ssl
from data_prep.io.reader import read_image
from data_prep.labels.label_map import Labels
from data_prep.labels.writer import WriteOptions, write_mask
from monai_ssl import InputError
from tests.data_prep.files import (
    OBLIQUE,
    create_blocks,
    create_dicom_slice,
    create_disk,
    create_noise,
    write_dicom_cine,
    write_dicom_series,
    write_image_2d,
    write_nifti,
)
from tests.data_prep.sources.helpers import get_cases, read_exclusions, read_summary

BLOCKS = create_blocks()
LABELS = Labels(("background", "liver", "spleen"), (0, 1, 2))


def prepare(root, masks="masks", **options):
    return monai_ssl.prepare("folder", root / "images", root / "data", masks=root / masks, **options)


def check_masks(root, expected, class_names, masks="masks", **options):
    """Check that `prepare` stores the masks in `expected`, by case name, and that `score` finds them perfect."""
    dataset = prepare(root, masks, validation=0, **options)
    assert dataset.labels.names[1:] == class_names
    cases = {name: case for name, case in get_cases(dataset).items() if case.label}
    assert cases.keys() == expected.keys()
    for name, case in cases.items():
        np.testing.assert_array_equal(case.read_ground_truth()[0], expected[name])
    scores = monai_ssl.score(dataset.directory / "labels", root / masks, **options)
    assert (scores["mean"]["dice"], tuple(scores["classes"]), len(scores["cases"])) == (1, class_names, len(expected))
    return dataset


@pytest.mark.parametrize(
    ("image_name", "mask_name", "classes"),
    [
        ("c{0}", "masks/c{0}/{1}", None),
        ("s{0}/ct", "images/s{0}/segmentations/{1}", None),
        ("c{0}", "masks/c{0}/c{0}_{1}_mask", None),
        ("c{0}", "masks/{1}/c{0}", "liver,spleen"),
        ("c{0}", "masks/c{0}_{1}", "liver,spleen"),
        ("s{0}/ct", "images/s{0}/{1}", "liver,spleen"),
    ],
)
def test_one_mask_per_class(tmp_path, image_name, mask_name, classes):
    for number in range(2):
        write_nifti(tmp_path / "images" / f"{image_name.format(number)}.nii", create_noise(number, BLOCKS.shape))
        write_nifti(tmp_path / f"{mask_name.format(number, 'spleen')}.nii", np.uint8(BLOCKS == 2) * 255)
    write_nifti(tmp_path / f"{mask_name.format(0, 'liver')}.nii", np.uint8(BLOCKS > 0))
    expected = {image_name.format(0): BLOCKS, image_name.format(1): BLOCKS * (BLOCKS == 2)}
    masks = mask_name.partition("/")[0]
    check_masks(tmp_path, expected, ("liver", "spleen"), masks, classes=classes)
    (tmp_path / "data" / "labels" / f"{image_name.format(1)}.nii.gz").unlink()
    with pytest.raises(InputError, match="has no prediction"):
        monai_ssl.score(tmp_path / "data" / "labels", tmp_path / masks, classes=classes)


@pytest.mark.parametrize("names", [("reader_ann", "reader_bob"), ("slice1", "slice2")])
def test_readers_and_slices_are_not_classes(tmp_path, names):
    write_nifti(tmp_path / "images" / "a.nii", create_noise(0, BLOCKS.shape))
    for name in names:
        write_nifti(tmp_path / "masks" / "a" / f"{name}.nii", np.uint8(BLOCKS > 0))
    with pytest.raises(InputError, match="has no image"):
        prepare(tmp_path)


def test_classes_are_matched_by_name_where_the_true_masks_lack_one(tmp_path):
    write_nifti(tmp_path / "predictions" / "a.nii", BLOCKS)
    write_nifti(tmp_path / "predictions" / "b.nii", BLOCKS)
    for name in "ab":
        write_nifti(tmp_path / "masks" / name / "spleen.nii", np.uint8(BLOCKS == 2))
    with pytest.raises(InputError, match=r"has the values 2.*--classes"):
        monai_ssl.score(tmp_path / "predictions", tmp_path / "masks")
    scores = monai_ssl.score(tmp_path / "predictions", tmp_path / "masks", classes="liver,spleen")
    assert [scores["classes"][name]["dice"] for name in ("liver", "spleen")] == [0, 1]


def test_predictions_may_be_one_file_per_class(tmp_path):
    write_nifti(tmp_path / "masks" / "a.nii", BLOCKS)
    for name, value in (("liver", 1), ("spleen", 2)):
        write_nifti(tmp_path / "predictions" / "a" / f"{name}.nii", np.uint8(value == BLOCKS))
    assert monai_ssl.score(tmp_path / "predictions", tmp_path / "masks", classes="liver,spleen")["mean"]["dice"] == 1
    assert monai_ssl.score(tmp_path / "predictions", tmp_path / "masks", classes="spleen,liver")["mean"]["dice"] == 0


def test_the_brush_export_of_label_studio(tmp_path):
    write_image_2d(tmp_path / "images" / "eye.png", create_noise(0))
    write_image_2d(tmp_path / "images" / "unlabeled.png", create_noise(1))
    disks = [create_disk(), create_disk(radius=4), create_disk(40, 55, 5)]
    for name, disk in zip(("Optic disc-0", "Cup-0", "Optic disc-1"), disks, strict=True):
        write_image_2d(tmp_path / "masks" / f"task-7-annotation-3-by-1-tag-{name}.png", disk * 255)
    with pytest.raises(InputError, match="Label Studio's JSON export"):
        prepare(tmp_path)
    task = {"id": 7, "data": {"image": "/data/upload/1/0a1b2c3d-eye.png"}, "annotations": [{"brushlabels": ["Cup"]}]}
    (tmp_path / "masks" / "project.json").write_text(json.dumps([task]))
    check_masks(tmp_path, {"eye": 2 * (disks[0] + disks[2]) - disks[1]}, ("Cup", "Optic disc"))


@pytest.mark.parametrize("values", [[0, 1, 2], [1, 2]])
def test_one_hot_masks(tmp_path, values):
    write_nifti(tmp_path / "images" / "a.nii", create_noise(0, BLOCKS.shape))
    write_nifti(tmp_path / "masks" / "a.nii", np.float32(BLOCKS[..., None] == values))
    check_masks(tmp_path, {"a": BLOCKS}, ("liver", "spleen"), classes="liver,spleen")


def test_overlapping_channels_need_an_option(tmp_path):
    write_nifti(tmp_path / "images" / "a.nii", create_noise(0, BLOCKS.shape))
    write_nifti(tmp_path / "masks" / "a.nii", np.uint8(BLOCKS[..., None] >= [1, 2]))
    with pytest.raises(InputError, match=r"channels overlap.*--mask-decoding exact"):
        prepare(tmp_path)
    check_masks(tmp_path, {"a": BLOCKS}, ("class 1", "class 2"), mask_decoding="exact")


def write_annotation(series, mask, labels, suffix, path):
    """Write a DICOM annotation as `path`, and all formats of a prediction in `predictions`."""
    scan = read_image(series)
    stem = path.parents[1] / "predictions" / path.stem
    write_mask(mask[None], scan, stem, labels, WriteOptions(rtstruct=True, seg_nrrd=True))
    path.parent.mkdir(exist_ok=True)
    shutil.copyfile(f"{stem}{suffix}", path)


@pytest.mark.parametrize("suffix", [".seg.dcm", ".rtstruct.dcm"])
def test_dicom_annotations_are_paired_by_their_references(tmp_path, suffix):
    expected = {"A/ct": BLOCKS, "B/ct": BLOCKS[::-1]}
    for seed, name in enumerate((*expected, "A/pet")):
        write_dicom_series(tmp_path / "images" / name, create_noise(seed, BLOCKS.shape), SeriesDescription=name)
    other_order = Labels(("background", "Spleen", "LIVER"), (0, 1, 2))
    write_annotation(tmp_path / "images/A/ct", BLOCKS, LABELS, suffix, tmp_path / "images/1-1")
    write_annotation(tmp_path / "images/B/ct", (3 - BLOCKS[::-1]) % 3, other_order, suffix, tmp_path / "images/1-2")
    check_masks(tmp_path, expected, ("liver", "spleen"), "images")
    assert "1-2: an annotation of a DICOM series" in read_exclusions(prepare(tmp_path, "images", series="A/"))

    # Without the series, a prediction's own segmentation identifies it.
    (tmp_path / "masks").mkdir()
    shutil.copyfile(tmp_path / "images" / "1-1", tmp_path / "masks" / "export.dcm")
    scores = monai_ssl.score(tmp_path / "predictions", tmp_path / "masks", allow_missing=True)
    assert (list(scores["cases"]), scores["mean"]["dice"], scores["distance_unit"]) == (["1-1"], 1, "mm")
    assert monai_ssl.score(tmp_path / "predictions/1-2.seg.dcm", tmp_path / "images")["mean"]["dice"] == 1
    with pytest.raises(InputError, match="neither has the grid"):
        monai_ssl.score(tmp_path / "predictions/1-1.seg.dcm", tmp_path / "masks/export.dcm")


def test_a_table_lists_channels_class_files_and_dicom_annotations(tmp_path):
    for seed, name in enumerate(("a/t1", "a/t2", "b/t1", "b/t2")):
        write_dicom_series(tmp_path / "images" / name, create_noise(seed, BLOCKS.shape), PatientID=name[0])
    write_annotation(tmp_path / "images/a/t1", BLOCKS, LABELS, ".rtstruct.dcm", tmp_path / "masks/x.dcm")
    for value, name in enumerate(LABELS.names[1:], 1):
        write_nifti(tmp_path / "masks" / f"y-{name}.nii", np.uint8(value == BLOCKS), OBLIQUE)
    (tmp_path / "cases.csv").write_text("image,mask\na,x.dcm\nb,y-liver.nii\nb,y-spleen.nii\n")
    cases = get_cases(prepare(tmp_path, table=tmp_path / "cases.csv", channels="t1,t2", classes="liver,spleen"))
    for name in "ab":
        assert len(read_image(cases[name].image).array) == 2
        np.testing.assert_array_equal(cases[name].read_ground_truth()[0], BLOCKS)


def test_an_annotation_of_another_series_of_the_study_is_not_used(tmp_path):
    for seed, name in enumerate(("t1", "t2")):
        write_dicom_series(tmp_path / "images" / name, create_noise(seed, BLOCKS.shape), StudyInstanceUID="1.2.3")
        write_annotation(tmp_path / "images" / name, BLOCKS, LABELS, ".seg.dcm", tmp_path / "masks" / f"{seed}.dcm")
    shutil.rmtree(tmp_path / "images" / "t2")
    assert "1.dcm: an annotation" in read_exclusions(prepare(tmp_path))


def test_rois_are_selected_and_renamed(tmp_path):
    write_dicom_series(tmp_path / "dicom", create_noise(0, BLOCKS.shape), PatientID="P7")
    write_nifti(tmp_path / "images" / "P7.nii", create_noise(0, BLOCKS.shape), OBLIQUE)
    labels = Labels(("background", "GTV-1", "Liver", "BODY"), (0, 1, 2, 3))
    write_annotation(tmp_path / "dicom", np.where(BLOCKS, BLOCKS, 3), labels, ".rtstruct.dcm", tmp_path / "masks/RS")
    with pytest.raises(InputError, match=r"GTV-1, Liver, BODY.*--segments"):
        prepare(tmp_path, classes="liver")
    with pytest.raises(InputError, match="has none of the classes, but GTV-1"):
        prepare(tmp_path, segments="heart")
    check_masks(tmp_path, {"P7": (3 - BLOCKS) % 3}, ("liver", "tumor"), segments=["liver", "tumor=GTV.*"])


def test_labelme_shapes(tmp_path):
    expected = {name: np.zeros((48, 64), np.uint8) for name in ("a", "negative")}
    expected["a"] += create_disk(20, 40, 10.5)
    expected["a"][5:16, 4:21] = 2
    expected["a"][18:23, 38:43] = 0
    shapes = [
        {"label": "lesion", "points": [[4, 5], [20, 5], [20, 15], [4, 15]]},
        {"label": "cyst", "points": [[40, 20], [50.5, 20]], "shape_type": "circle"},
        {"label": "_background_", "points": [[42, 22], [38, 18]], "shape_type": "rectangle"},
        {"label": "ruler", "points": [[1, 1], [9, 9]], "shape_type": "line"},
    ]
    for seed, name in enumerate(("a", "negative", "unlabeled")):
        write_image_2d(tmp_path / "images" / f"{name}.png", create_noise(seed))
    for name, image_path, items in (("a", "old.png", shapes), ("copy", "..\\x\\negative.png", [])):
        document = {"imagePath": image_path, "imageHeight": 48, "imageWidth": 64, "shapes": items}
        (tmp_path / "images" / f"{name}.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"a\.json: 'ruler' has a point, a line.*--segments"):
        prepare(tmp_path, "images")
    check_masks(tmp_path, expected, ("cyst", "lesion"), "images", segments="cyst,lesion")


def test_coco_polygons_and_run_lengths(tmp_path):
    expected = {name: np.zeros((48, 64), np.uint8) for name in "abc"}
    expected["a"][5:15, 4:20] = 2
    expected["b"][2:6, 1] = expected["b"][2:4, 2] = 1
    expected["c"] = expected["b"]
    segmentations = [[[4, 5, 20, 5, 20, 15, 4, 15]], {"counts": [50, 4, 44, 2, 2972]}, {"counts": "b14\\1N`k2"}]
    document = {
        "categories": [{"id": index, "name": name} for index, name in enumerate(("project", "polyp", "forceps"))],
        "images": [{"id": ord(name), "file_name": f"{name}.jpg", "height": 48, "width": 64} for name in "abcd"],
        "annotations": [
            {"image_id": ord(name), "category_id": 1 if name == "a" else 2, "segmentation": segmentation}
            for name, segmentation in zip("abc", segmentations, strict=True)
        ],
    }
    for name in "abcd":
        write_image_2d(tmp_path / "images" / f"{name}.png", create_noise(ord(name)))
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks" / "instances.json").write_text(json.dumps(document))
    dataset = check_masks(tmp_path, expected, ("forceps", "polyp"))
    assert "no annotation for them: d." in read_summary(dataset)


@pytest.mark.parametrize("mask_type", ["4D", "frames", ".seg.dcm", ".rtstruct.dcm"])
def test_a_dicom_cine_is_one_case_per_frame(tmp_path, mask_type):
    images = create_noise(0, (3, *BLOCKS.shape))
    files = write_dicom_cine(tmp_path / "images" / "a", images)
    np.testing.assert_array_equal(read_image(tmp_path / "images" / "a").array, images)
    masks = np.stack([BLOCKS, BLOCKS * 0, BLOCKS[::-1]], -1)
    if mask_type == "4D":
        write_nifti(tmp_path / "masks" / "a.nii", masks, OBLIQUE)
    for index in (0, 2):
        if mask_type == "frames":
            write_nifti(tmp_path / "masks" / f"a_frame0{index + 1}_gt.nii", masks[..., index], OBLIQUE)
        elif mask_type != "4D":
            phase = shutil.copytree(files[0][0].parent, tmp_path / f"phase{index}")
            for file in {*files[1], *files[2 - index]}:
                (phase / file.name).unlink()
            write_annotation(phase, masks[..., index], LABELS, mask_type, tmp_path / "masks" / f"{index}.dcm")
    cases = get_cases(prepare(tmp_path))
    assert {name: (case.group, bool(case.label)) for name, case in cases.items()} == {
        f"a_frame0{number}": ("P1", number != 2) for number in (1, 2, 3)
    }
    np.testing.assert_array_equal(read_image(cases["a_frame03"].image).array[0], images[2])
    np.testing.assert_array_equal(cases["a_frame03"].read_ground_truth()[0], masks[..., 2])
    write_nifti(tmp_path / "cines" / "a.nii", np.stack([BLOCKS, BLOCKS, BLOCKS[::-1]], -1), OBLIQUE)
    shutil.copytree(tmp_path / "images", tmp_path / "masks", dirs_exist_ok=True)
    scores = monai_ssl.score(tmp_path / "cines", tmp_path / "masks")
    assert (list(scores["cases"]), scores["mean"]["dice"]) == (["a_frame01", "a_frame03"], 1)


def test_a_cine_with_a_missing_image_or_a_mask_of_no_frame_is_an_error(tmp_path):
    files = write_dicom_cine(tmp_path / "images" / "a", create_noise(0, (2, *BLOCKS.shape)))
    write_nifti(tmp_path / "masks" / "a.nii", BLOCKS, OBLIQUE)
    with pytest.raises(InputError, match=r"annotates none of the 2 frames.*a_frame01"):
        prepare(tmp_path)
    files[0][2].unlink()
    with pytest.raises(InputError, match=f"slice 3 has only {files[1][2].name}"):
        prepare(tmp_path)


def create_ultrasound_region():
    region = pydicom.Dataset()
    units = dict.fromkeys(("PhysicalUnitsXDirection", "PhysicalUnitsYDirection"), 3)
    region.update({"RegionSpatialFormat": 1, "PhysicalDeltaX": 0.05, "PhysicalDeltaY": 0.02} | units)
    return region


@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": [0.2, 0.5], "ImagerPixelSpacing": [0.3, 0.3], "RescaleSlope": 0.5},
        {"ImagerPixelSpacing": [0.3, 0.75], "EstimatedRadiographicMagnificationFactor": 1.5},
        {"SequenceOfUltrasoundRegions": [create_ultrasound_region()]},
    ],
)
def test_a_2d_dicom_image_is_measured_in_millimeters(tmp_path, tags):
    (tmp_path / "images").mkdir()
    create_dicom_slice(create_noise(0), **tags).save_as(tmp_path / "images" / "a.dcm", enforce_file_format=True)
    write_image_2d(tmp_path / "masks" / "a.png", create_disk())
    scan = read_image(get_cases(prepare(tmp_path))["a"].image)
    assert scan.pixel_spacing == pytest.approx((0.2, 0.5))
    write_mask(create_disk(column=34)[None], scan, tmp_path / "predictions" / "a", Labels(("", "disk"), (0, 1)))
    case = monai_ssl.score(tmp_path / "predictions", tmp_path / "masks")["cases"]["a"]
    assert (case["distance_unit"], case["size_unit"], case["mean"]["hd"]) == ("mm", "mm2", pytest.approx(2))
    assert case["classes"]["foreground"]["size"]["true"] == pytest.approx(create_disk().sum() / 10)
    # Another program's prediction has no spacing, so it comes from the image.
    write_image_2d(tmp_path / "predictions" / "a.png", create_disk(column=34))
    shutil.copy(tmp_path / "images" / "a.dcm", tmp_path / "masks")
    assert monai_ssl.score(tmp_path / "predictions", tmp_path / "masks")["mean"]["hd"] == pytest.approx(2)
