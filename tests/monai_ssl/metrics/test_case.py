import json

import nibabel
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from medpy.metric import binary

from monai_ssl.metrics import METRICS, score_case

NAMES = ["background", "a", "b"]
MEDPY_OVERLAP = {
    "dice": binary.dc,
    "jaccard": binary.jc,
    "precision": binary.precision,
    "recall": binary.recall,
    "specificity": binary.specificity,
}


def compute_medpy_scores(prediction, truth, spacing):
    scores = {metric: function(prediction, truth) for metric, function in MEDPY_OVERLAP.items()}
    scores |= {metric: getattr(binary, metric)(prediction, truth, spacing) for metric in ("hd", "hd95", "assd")}
    return scores | {"rvd": abs(binary.ravd(prediction, truth)), "accuracy": np.mean(prediction == truth)}


def select_metrics(class_scores):
    return {metric: class_scores[metric] for metric in METRICS}


@st.composite
def draw_mask_pair(draw):
    shape = draw(array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=7))
    masks = arrays(np.uint8, shape, elements=st.integers(0, 2))
    return draw(masks), draw(masks), draw(st.tuples(*[st.floats(0.3, 10)] * len(shape)))


def test_metrics_equal_manually_computed_values():
    truth, prediction = np.zeros((2, 4, 10), int)
    truth[1, 2:6], prediction[1, 4:10] = 1, 1
    case = score_case(prediction, truth, NAMES[:2], (5.0, 2.0))
    assert case["mean"] == pytest.approx(
        {"dice": 4 / 10, "jaccard": 2 / 8, "accuracy": 34 / 40, "precision": 2 / 6, "recall": 2 / 4}
        | {"specificity": 32 / 36, "rvd": 2 / 4, "hd": 8, "hd95": 7.1, "assd": (4 + 2 + 2 + 4 + 6 + 8) / 10}
    )
    assert case["classes"]["a"]["size"] == {"predicted": 60, "true": 40}
    assert case["distance_unit"] == "mm"


@pytest.mark.parametrize(("predicted", "true", "outcome"), [(0, 1, "missed"), (1, 0, "invented")])
def test_a_structure_in_one_mask_only_scores_zero_and_the_diagonal(predicted, true, outcome):
    mask = np.zeros((3, 8), int)
    mask[1, 1] = 1
    scores = score_case(mask * predicted, mask * true, NAMES, (2.0, 1.0))["classes"]["a"]
    assert scores["outcome"] == outcome
    assert [scores[metric] for metric in ("dice", "jaccard", "precision", "recall", "rvd")] == [0, 0, 0, 0, 1]
    assert scores["hd"] == scores["hd95"] == scores["assd"] == 10


@given(draw_mask_pair())
def test_equals_medpy(pair):
    prediction, truth, spacing = pair
    assume((prediction == 1).any() and (truth == 1).any() and not (truth == 1).all())
    scores = score_case(prediction, truth, NAMES, spacing)["classes"]["a"]
    assert select_metrics(scores) == pytest.approx(compute_medpy_scores(prediction == 1, truth == 1, spacing))


@pytest.mark.parametrize("speckle", [0.0002, 0.3])
@pytest.mark.parametrize("order", ["C", "F"])
def test_equals_medpy_with_sparse_and_dense_speckle(speckle, order):
    truth = np.zeros((50, 40, 20), bool, order=order)
    truth[10:20, 12:18, 5:9] = True
    prediction = np.roll(truth, 2, axis=0) | (np.random.default_rng(0).random(truth.shape) < speckle)
    scores = score_case(np.asarray(prediction, order=order), truth, NAMES[:2], (0.7, 1.3, 5))["mean"]
    assert scores == pytest.approx(compute_medpy_scores(prediction, truth, (0.7, 1.3, 5)))


def test_equals_medpy_on_real_masks_in_millimeters(real_data):
    directory = real_data / "ACDC" / "training" / "patient001"
    diastole, systole = (nibabel.load(path) for path in sorted(directory.glob("*_gt.nii.gz")))
    truth, prediction = diastole.get_fdata(), systole.get_fdata()
    prediction[5:8, 5:8, 0] = 1
    spacing = diastole.header.get_zooms()
    case = score_case(prediction, truth, ["background", "RV", "myocardium", "LV"], spacing)
    for index, scores in enumerate(case["classes"].values(), start=1):
        assert select_metrics(scores) == pytest.approx(
            compute_medpy_scores(prediction == index, truth == index, spacing)
        )


@given(draw_mask_pair())
def test_a_mask_is_perfect_against_itself(pair):
    mask, _, spacing = pair
    perfect = dict.fromkeys(METRICS, 1) | dict.fromkeys(["rvd", "hd", "hd95", "assd"], 0)
    assert score_case(mask, mask, NAMES, spacing)["mean"] == perfect


@given(draw_mask_pair())
def test_swapping_the_masks_swaps_only_precision_and_recall(pair):
    first, second, spacing = pair
    forward, backward = (score_case(*masks, NAMES, spacing)["mean"] for masks in [(first, second), (second, first)])
    backward["precision"], backward["recall"] = backward["recall"], backward["precision"]
    for metric in METRICS.keys() - {"rvd", "specificity"}:
        assert forward[metric] == pytest.approx(backward[metric])


@given(draw_mask_pair())
def test_axis_order_does_not_matter_and_the_result_is_json(pair):
    prediction, truth, spacing = pair
    case = score_case(prediction, truth, NAMES, np.float32(spacing))
    assert json.loads(json.dumps(case, allow_nan=False)) == case
    assert score_case(prediction.T, truth.T, NAMES, np.float32(spacing)[::-1])["mean"] == pytest.approx(case["mean"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prediction": np.full((2, 2), 3)}, "prediction must contain integer class indices from 0 to 2"),
        ({"prediction": np.full((2, 2), 0.5)}, "integer class indices"),
        ({"truth": np.full((2, 2), np.nan)}, "truth must contain"),
        ({"truth": np.full((2, 2), -1)}, "truth must contain"),
        ({"truth": np.ones((2, 1))}, "shape"),
        ({"annotated": np.ones((2, 1), bool)}, "annotated must be boolean with shape"),
        ({"annotated": np.ones((2, 2), int)}, "annotated must be boolean"),
        ({"annotated": np.zeros((2, 2), bool)}, "at least one voxel"),
        ({"spacing": (1, 1, 1)}, "2 positive numbers"),
        ({"spacing": (1, 0)}, "2 positive numbers"),
        ({"names": ["background"]}, "at least one class"),
        ({"names": ["background", "a", "a"]}, "each once"),
    ],
)
def test_invalid_arguments_raise(change, message):
    arguments = {"prediction": np.ones((2, 2)), "truth": np.ones((2, 2)), "names": NAMES, "spacing": None}
    with pytest.raises(ValueError, match=message):
        score_case(**arguments | change)


@given(draw_mask_pair(), st.integers(0, 2))
def test_an_axis_of_length_one_changes_no_metric(pair, axis):
    prediction, truth, spacing = pair
    assume(truth.ndim == 2)
    single_slice_masks = [np.expand_dims(mask, axis) for mask in (prediction, truth)]
    scores = score_case(*single_slice_masks, NAMES, np.insert(spacing, axis, 7.0))
    assert scores["mean"] == pytest.approx(score_case(prediction, truth, NAMES, spacing)["mean"])


def test_partial_ground_truth_counts_only_annotated_voxels():
    truth = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 2, 2, 0, 0]])
    prediction = np.array([[1, 0, 0, 1, 0, 0], [1, 1, 0, 2, 1, 1]])
    annotated = np.array([[True] * 6, [False] * 6])
    case = score_case(prediction, truth, NAMES, None, annotated)
    assert case["partial"] is True
    assert case["foreground"] == {"tp": 1, "fp": 1, "fn": 2, "tn": 2}
    assert select_metrics(case["classes"]["a"]) == pytest.approx(
        {"dice": 2 / 5, "jaccard": 1 / 4, "accuracy": 3 / 6, "precision": 1 / 2, "recall": 1 / 3}
        | {"specificity": 2 / 3, "rvd": 1 / 3, "hd": None, "hd95": None, "assd": None}
    )
    assert case["classes"]["a"]["size"] == {"predicted": 2, "true": 3}
    assert case["classes"]["b"]["outcome"] == "absent"
    assert case["mean"]["hd95"] is None


@given(draw_mask_pair(), st.data())
def test_values_outside_annotated_change_no_score(pair, data):
    prediction, truth, spacing = pair
    annotated = data.draw(arrays(bool, truth.shape))
    annotated.flat[0] = True
    annotated.flat[-1] = False
    # These include values that are not class indices, such as an ignore value.
    other_masks = arrays(np.uint8, truth.shape, elements=st.sampled_from([0, 1, 2, 255]))
    changed_masks = [np.where(annotated, mask, data.draw(other_masks)) for mask in (prediction, truth)]
    expected = score_case(prediction, truth, NAMES, spacing, annotated)
    assert score_case(*changed_masks, NAMES, spacing, annotated) == expected


@given(draw_mask_pair())
def test_a_fully_annotated_case_is_not_partial(pair):
    prediction, truth, spacing = pair
    case = score_case(prediction, truth, NAMES, spacing, np.ones(truth.shape, bool))
    assert case == score_case(prediction, truth, NAMES, spacing)
    assert "partial" not in case
