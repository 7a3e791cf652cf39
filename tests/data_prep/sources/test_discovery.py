import pytest

from data_prep.errors import InputError
from data_prep.sources.discovery import find_images
from data_prep.sources.mask_pairs import pair_masks
from data_prep.sources.names import MaskNaming
from tests.data_prep.files import create_blocks, write_dicom_series


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def find_names(root, *inputs):
    return list(find_images([root / name for name in inputs]).images)


def pair_directories(root, mask_suffix=None):
    pairing = pair_masks(root / "p", root / "t", MaskNaming(mask_suffix))
    return {pair.name: pair.ground_truth.relative_to(root / "t").as_posix() for pair in pairing.pairs}, pairing


def test_every_skipped_file_of_a_directory_is_named(tmp_path):
    images = ["a b (1).v2.PNG", "images/z.png", "liver.jpg", "lone_seg.png", "é/x.nii.gz"]
    skipped = ["é/x_gt.nii.gz", "é/x.seg.nrrd", "liver_label.png", "masks/z.png", "b.npy", "labels/original/liver.png"]
    create_files(tmp_path, *images, *skipped, ".DS_Store", "._y.png", "Thumbs.db", "notes.txt", "__MACOSX/y.png")
    listing = find_images([tmp_path])
    assert list(listing.images) == ["a b (1).v2", "images/z", "liver", "lone_seg", "é/x"]
    assert list(listing.images.values()) == [tmp_path / name for name in images]
    assert set(listing.skipped) == {tmp_path / name for name in skipped}
    assert "mask" in listing.skipped[tmp_path / "liver_label.png"]


def test_an_explicit_file_is_never_skipped(tmp_path):
    create_files(tmp_path, "liver.png", "liver_label.png")
    listing = find_images([tmp_path, tmp_path / "liver_label.png"])
    assert list(listing.images) == ["liver", "liver_label"]
    assert listing.skipped == {}


def test_a_localizer_is_named_or_listed_when_explicit(tmp_path):
    write_dicom_series(tmp_path / "ct", create_blocks())
    files = write_dicom_series(tmp_path / "scout", create_blocks(), SeriesDescription="Scout")
    listing = find_images([tmp_path])
    assert list(listing.images) == ["ct"]
    assert [path.parent.name for path in listing.skipped] == ["scout"]
    assert list(find_images(files).images) == ["scout"]


def test_equal_names_get_the_directories_that_distinguish_them(tmp_path):
    create_files(tmp_path, "bob/anat/T1.nii.gz", "alice/anat/T1.nii.gz", "alice/anat/T2.nii.gz", "cy/T1.nii")
    assert find_names(tmp_path, "bob/anat/T1.nii.gz", "alice/anat/T1.nii.gz") == ["bob/anat/T1", "alice/anat/T1"]
    assert find_names(tmp_path, "bob/anat", "alice/anat", "cy") == ["bob/anat/T1", "alice/anat/T1", "T2", "cy/T1"]
    assert find_names(tmp_path, "bob", "alice") == ["bob/anat/T1", "alice/anat/T1", "anat/T2"]
    assert find_names(tmp_path, "cy", "cy/T1.nii", "bob/../cy") == ["T1"]


def test_dicom_directories_of_one_name_get_their_parents(tmp_path):
    for patient in ("bob", "alice"):
        write_dicom_series(tmp_path / patient / "DICOM", create_blocks())
    assert find_names(tmp_path, "bob/DICOM", "alice/DICOM") == ["bob/DICOM", "alice/DICOM"]


def test_equal_stems_in_one_directory_get_their_extensions(tmp_path):
    create_files(tmp_path, "x.png", "x.jpg", "x_png.png")
    assert find_names(tmp_path, ".") == ["x_jpg", "x_png_2", "x_png"]


def test_missing_and_empty_inputs_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"(?s)one: no such.*two: no such"):
        find_images([tmp_path / "one", tmp_path / "two"])
    with pytest.raises(InputError, match="holds no images"):
        find_images([tmp_path])


def test_predictions_are_paired_with_masks_and_not_with_their_images(tmp_path):
    create_files(tmp_path / "p", "a.nii.gz", "a_probabilities.nii.gz", "b_0000.nii.gz", "c.png", "cases.csv")
    create_files(tmp_path / "t", "one/a.nii.gz", "one/a_gt.nii.gz", "b.nii", "images/c.jpg", "masks/c.jpg")
    pairs, pairing = pair_directories(tmp_path)
    assert pairs == {"a": "one/a_gt.nii.gz", "b_0000": "b.nii", "c": "masks/c.jpg"}
    assert pairing.unpaired == {}


@pytest.mark.parametrize(
    ("truths", "expected"),
    [
        (["v1/f.png", "v2/f.png"], ["v2/f"]),
        (["v1/f.png", "v1/f_gt.png", "v1/g.png", "v1/g_gt.png", "v1/unlabeled.png"], ["v1/g_gt"]),
        (["v1/f.png", "v1/g.png", "v1/h_gt.png"], ["v1/g", "v1/h_gt"]),
    ],
)
def test_true_masks_without_a_prediction_are_found(tmp_path, truths, expected):
    create_files(tmp_path / "p", "v1/f.png")
    create_files(tmp_path / "t", *truths)
    pairs, pairing = pair_directories(tmp_path)
    assert list(pairs) == ["v1/f"]
    assert sorted(pairing.unpaired) == expected


def test_the_channels_of_an_unlabeled_case_are_not_its_classes(tmp_path):
    create_files(tmp_path, "p/a.nii", "p/b.nii", "t/a/seg.nii", "t/a/flair.nii", "t/a/adc.nii")
    create_files(tmp_path, "t/b/flair.nii", "t/b/adc.nii")
    pairs, pairing = pair_directories(tmp_path)
    assert (pairs, list(pairing.unpaired)) == ({"a": "a/seg.nii"}, ["b"])


def test_an_unknown_suffix_is_named_with_its_option(tmp_path):
    create_files(tmp_path, "p/a.png", "t/a_manual1.png")
    assert "--mask-suffix=_manual1" in pair_directories(tmp_path)[1].unpaired["a"]
    assert pair_directories(tmp_path, "_manual1")[0] == {"a": "a_manual1.png"}


def test_a_given_suffix_selects_among_masks(tmp_path):
    create_files(tmp_path, "p/a.png", "t/a_mask.png", "t/a_gt.png")
    assert "several true masks" in pair_directories(tmp_path)[1].ambiguous["a"]
    assert pair_directories(tmp_path, "_gt")[0] == {"a": "a_gt.png"}
