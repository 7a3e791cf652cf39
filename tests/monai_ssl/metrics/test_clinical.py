import nibabel
import numpy as np
import pytest

from monai_ssl.metrics.cine import compute_cine_measures
from monai_ssl.metrics.clinical import cardiac_errors, cardiac_measures, is_cardiac, structure_sizes
from monai_ssl.metrics.phases import PhasePairs

CARDIAC_NAMES = ["background", "RV", "myocardium", "LV"]


def create_cardiac_mask(rv, myocardium, lv):
    return np.repeat([0, 1, 2, 3], [100 - rv - myocardium - lv, rv, myocardium, lv]).reshape(5, 5, 4)


def test_sizes_have_the_unit_in_the_key():
    assert structure_sizes(create_cardiac_mask(10, 0, 5), CARDIAC_NAMES, (5, 10, 10)) == {
        "RV_ml": 5,
        "myocardium_ml": 0,
        "LV_ml": 2.5,
    }
    assert structure_sizes(np.eye(3), ["background", "polyp"], None) == {"polyp_pixels": 3}
    assert structure_sizes(np.ones((2, 2, 2)), ["background", "polyp"], None) == {"polyp_voxels": 8}


def test_cardiac_measures_equal_manually_computed_values():
    assert cardiac_measures(
        create_cardiac_mask(20, 10, 50), create_cardiac_mask(15, 12, 20), CARDIAC_NAMES, (10, 10, 10)
    ) == {
        "LV_EDV_ml": 50,
        "LV_ESV_ml": 20,
        "LV_EF_percent": 60,
        "RV_EDV_ml": 20,
        "RV_ESV_ml": 15,
        "RV_EF_percent": 25,
        "myocardial_mass_g": 10.5,
    }


def test_classes_are_found_by_name():
    measures = cardiac_measures(
        create_cardiac_mask(20, 10, 0), create_cardiac_mask(15, 12, 0), ["bg", "lv", "Myocardium", "rv"], (10, 10, 10)
    )
    assert (measures["LV_EF_percent"], measures["RV_EF_percent"]) == (25, None)
    assert not is_cardiac(["background", "LV", "myocardium"])


def test_cardiac_measures_need_cardiac_classes_and_a_spacing():
    with pytest.raises(ValueError, match="known spacing"):
        cardiac_measures(create_cardiac_mask(1, 1, 1), create_cardiac_mask(1, 1, 1), CARDIAC_NAMES, None)
    with pytest.raises(ValueError, match="RV, myocardium and LV"):
        cardiac_measures(create_cardiac_mask(1, 1, 1), create_cardiac_mask(1, 1, 1), ["background", "polyp"], (1, 1, 1))


def test_cardiac_errors_equal_manually_computed_values():
    predicted = {"x": {"EF": 53.0}, "y": {"EF": 59.0}, "z": {"EF": None}}
    errors = cardiac_errors(predicted, {"y": {"EF": 60.0}, "x": {"EF": 50.0}, "z": {"EF": 40.0}})["EF"]
    assert (errors["mae"], errors["bias"], errors["undefined"]) == (2, 1, 1)
    assert errors["limits"] == pytest.approx([1 - 1.96 * 8**0.5, 1 + 1.96 * 8**0.5])
    assert errors["cases"]["x"] == {"predicted": 53, "true": 50}
    assert cardiac_errors({"x": {"EF": 1.0}}, {"x": {"EF": 2.0}})["EF"]["limits"] is None
    with pytest.raises(ValueError, match=r"only one has \['y', 'z'\]"):
        cardiac_errors(predicted, {"x": {"EF": 2.0}})


@pytest.mark.parametrize("patient", ["patient001", "patient090"])
def test_ejection_fraction_of_real_masks_equals_one_from_pixdim(real_data, patient):
    paths = sorted((real_data / "ACDC" / "training" / patient).glob("*_gt.nii.gz"))
    diastole, systole = map(nibabel.load, paths)
    measures = cardiac_measures(diastole.get_fdata(), systole.get_fdata(), CARDIAC_NAMES, diastole.header.get_zooms())
    for ventricle, value in [("RV", 1), ("LV", 3)]:
        edv, esv = (
            (image.get_fdata() == value).sum() * image.header["pixdim"][1:4].prod() / 1000
            for image in map(nibabel.load, paths)
        )
        assert measures[f"{ventricle}_EDV_ml"] == pytest.approx(edv)
        assert measures[f"{ventricle}_EF_percent"] == pytest.approx(100 * (1 - esv / edv))


def test_cine_measures_use_the_frames_with_the_largest_and_smallest_lv():
    frames = np.stack([create_cardiac_mask(rv, 10, lv) for rv, lv in [(30, 40), (20, 50), (5, 30), (15, 20)]])
    measures = compute_cine_measures(frames, CARDIAC_NAMES, (10, 10, 10))
    assert (measures["LV_EF_percent"], measures["RV_EF_percent"]) == (60, 25)
    assert compute_cine_measures(frames, CARDIAC_NAMES, None) == {}


def test_phases_are_paired_by_patient():
    pairs = PhasePairs(CARDIAC_NAMES)
    for patient, phase, lv in [("x", "ES", 20), ("y", "ED", 30), ("y", None, 10), ("x", "ED", 50)]:
        pairs.add(patient, phase, create_cardiac_mask(10, 10, lv), (10, 10, 10))
    assert {patient: measures["LV_EF_percent"] for patient, measures in pairs.measures.items()} == {"x": 60}
