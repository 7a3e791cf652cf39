import argparse

import nibabel
import numpy as np
import pytest
from PIL import Image

from data_prep.cli import add_score_arguments
from data_prep.errors import InputError
from monai_ssl.workflows.score import score
from tests.data_prep.files import STRAIGHT, create_blocks, write_nifti, write_slicer_segmentation


def create_stripes(*values, background=0):
    """Return a 16-row mask with four columns of background, then four of each value."""
    return np.tile(np.repeat(np.uint8([background, *values]), 4), (16, 1))


def create_volume(*values, origin=0, spacing=(2, 3, 5)):
    affine = np.diag([*spacing, 1.0])
    affine[0, 3] = origin
    return nibabel.Nifti1Image(np.dstack([create_stripes(*values)] * 3), affine)


def get_class_dice(summary):
    return {name: scores["dice"] for name, scores in summary["classes"].items()}


@pytest.fixture
def score_masks(tmp_path):
    """Write masks by name, and score them with command-line options."""

    def write_and_score(predictions, truths, *options):
        for directory, masks in {tmp_path / "predictions": predictions, tmp_path / "truths": truths}.items():
            directory.mkdir(exist_ok=True)
            for name, mask in masks.items():
                if isinstance(mask, np.ndarray):
                    Image.fromarray(mask).save(directory / f"{name}.png")
                elif isinstance(mask, bytes):
                    (directory / f"{name}.nii.gz").write_bytes(mask)
                else:
                    nibabel.save(mask, directory / f"{name}.nii.gz")
        parser = argparse.ArgumentParser()
        add_score_arguments(parser)
        return score(**vars(parser.parse_args([str(tmp_path / "predictions"), str(tmp_path / "truths"), *options])))

    return write_and_score


def test_0_1_and_0_255_are_the_same_class(score_masks):
    summary = score_masks({"a": create_stripes(1, 0)}, {"a_expert": create_stripes(255, 255)}, "--mask-suffix=_expert")
    assert summary["cases"]["a"]["mean"]["dice"] == pytest.approx(2 / 3)
    assert (summary["mean"]["hd"], summary["distance_unit"]) == (4, "pixels")
    assert "excluded" not in summary


def test_volumes_are_compared_in_millimeters_in_any_axis_order(score_masks):
    prediction = create_volume(1, 0).as_reoriented([[2, 1], [0, -1], [1, 1]])
    summary = score_masks({"a": prediction}, {"a": create_volume(1, 1)})
    assert summary["mean"]["dice"] == pytest.approx(2 / 3)
    assert (summary["mean"]["hd"], summary["distance_unit"]) == (12, "mm")


def test_a_class_that_no_true_mask_has_is_invented(score_masks):
    summary = score_masks({"a": create_stripes(1, 2, 4)}, {"a": create_stripes(1, 1, 4)})
    assert list(get_class_dice(summary).values()) == pytest.approx([2 / 3, 0, 1])
    assert summary["invented"] == 1


def test_a_second_class_is_not_merged_into_a_binary_foreground(score_masks):
    summary = score_masks({"a": create_stripes(1, 2)}, {"a": create_stripes(1, 1)})
    assert list(get_class_dice(summary).values()) == pytest.approx([2 / 3, 0])


@pytest.mark.parametrize(("value", "fraction"), [(0, 0), (255, 1)])
def test_only_negatives(score_masks, value, fraction):
    summary = score_masks({"a": create_stripes(value)}, {"a": create_stripes(0)})
    assert (summary["mean"]["dice"], summary["negatives"]["false_finding_share"]) == (1 - fraction, fraction)


def test_classes_with_other_values_are_rejected(score_masks):
    with pytest.raises(InputError, match=r"a\.png: .*1, 2"):
        score_masks({"a": create_stripes(1, 2)}, {"a": create_stripes(100, 200)})


def test_classes_name_a_white_background(score_masks):
    truths = {"a": np.pad(create_stripes(128, 0, background=255), 8, constant_values=255)}
    predictions = {"a": np.pad(create_stripes(128, 128, background=255), 8, constant_values=255)}
    with pytest.raises(InputError, match="--classes"):
        score_masks(predictions, truths)
    summary = score_masks(predictions, truths, "--classes=255=background,128=disc,0=cup")
    assert get_class_dice(summary) == pytest.approx({"disc": 2 / 3, "cup": 0})


def test_classes_merge_values(score_masks):
    summary = score_masks({"a": create_stripes(1, 1)}, {"a": create_stripes(1, 2)}, "--classes=1=lesion,2=lesion")
    assert get_class_dice(summary) == {"lesion": 1}


@pytest.mark.parametrize("classes", ["liver,tumor", "1=liver,2=tumor"])
def test_classes_may_name_a_class_that_only_the_predictions_have(score_masks, classes):
    summary = score_masks({"a": create_stripes(1, 2)}, {"a": create_stripes(1, 1)}, f"--classes={classes}")
    assert get_class_dice(summary) == pytest.approx({"liver": 2 / 3, "tumor": 0})


def test_a_missing_prediction_is_an_error_unless_allowed(score_masks):
    predictions = dict.fromkeys(["a", "unlabeled"], create_stripes(1))
    truths = dict.fromkeys("abc", create_stripes(1))
    for options in ([], ["--skip-bad"]):
        with pytest.raises(InputError, match=r"(?s)b\.png: has no prediction.*c\.png: .*--allow-missing"):
            score_masks(predictions, truths, *options)
    summary = score_masks(predictions, truths, "--allow-missing")
    assert list(summary["cases"]) == ["a"]
    assert set(summary["excluded"]) == {"b", "c", "unlabeled"}


def test_no_pair_at_all_is_an_error(score_masks):
    with pytest.raises(InputError, match="--mask-suffix=_expert"):
        score_masks({"a": create_stripes(1)}, {"a_expert": create_stripes(1)}, "--allow-missing")


def test_all_bad_files_are_named_and_can_be_skipped(score_masks):
    predictions = {
        "corrupt": create_volume(1),
        "moved": create_volume(1, origin=7),
        "valid": create_volume(1),
        "wide": create_volume(1, 1),
    }
    truths = dict.fromkeys(predictions, create_volume(1)) | {"corrupt": b"not a volume"}
    with pytest.raises(InputError, match=r"(?s)corrupt\.nii.*moved\.nii.*origin.*wide\.nii.*--skip-bad") as error:
        score_masks(predictions, truths)
    assert "valid.nii" not in str(error.value)
    summary = score_masks(predictions, truths, "--skip-bad")
    assert list(summary["cases"]) == ["valid"]
    assert list(summary["excluded"]) == ["corrupt", "moved", "wide"]
    summary = score_masks(predictions, truths, "--skip-bad", "--trust-image-geometry")
    assert list(summary["cases"]) == ["moved", "valid"]


@pytest.mark.parametrize("spacings", [[(2, 3, 5), (1, 1, 1)], [(1, 1, 1), (2, 3, 5)], [(2, 3, 5), (4, 4, 4)]])
def test_trusted_geometry_measures_with_the_spacing_of_the_image(score_masks, spacings):
    masks = ({"a": create_volume(1, 0, spacing=spacings[0])}, {"a": create_volume(1, 1, spacing=spacings[1])})
    with pytest.raises(InputError, match="--trust-image-geometry"):
        score_masks(*masks)
    summary = score_masks(*masks, "--trust-image-geometry")
    assert summary["mean"]["dice"] == pytest.approx(2 / 3)
    assert summary["mean"]["hd"] == 12


def test_a_cropped_slicer_segmentation_is_scored_on_the_grid_of_the_prediction(tmp_path):
    prediction = write_nifti(tmp_path / "a.nii", create_blocks())
    truth = write_slicer_segmentation(tmp_path / "a.seg.nrrd", create_blocks(), {1: "liver", 2: "tumor"}, STRAIGHT)
    assert get_class_dice(score(prediction, truth)) == {"liver": 1, "tumor": 1}


def test_the_slices_of_a_patient_are_one_observation(score_masks):
    predictions = {f"patient1_slice{index}": create_stripes(1, index % 2) for index in range(20)}
    truths = dict.fromkeys(predictions, create_stripes(1, 1))
    assert score_masks(predictions, truths)["dice_interval"] is None
    assert score_masks(predictions, truths, "--group-pattern=.+")["dice_interval"] is not None
