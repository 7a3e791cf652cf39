import json

import numpy as np
import pytest

from monai_ssl.metrics import format_scores, score_case, summarize


def score_row(prediction, truth, names=("background", "a"), spacing=None, annotated=None):
    annotated = None if annotated is None else np.array([annotated], bool)
    return score_case(np.array([prediction]), np.array([truth]), names, spacing, annotated)


def test_pooled_ignores_which_class_and_weighs_by_pixels():
    names = ["background", "a", "b"]
    summary = summarize(
        {"swapped": score_row([1, 1, 2, 2], [2, 2, 1, 1], names), "half": score_row([1, 0, 0, 0], [1, 2, 0, 0], names)}
    )
    assert summary["mean"]["dice"] == 0.25
    assert [scores["dice"] for scores in summary["classes"].values()] == [0.5, 0]
    assert summary["pooled"]["dice"] == pytest.approx(10 / 11)
    assert (summary["missed"], summary["invented"], summary["negatives"]) == (1, 0, None)


def test_negatives_are_reported_separately():
    empty = [0, 0, 0]
    summary = summarize(
        {"x": score_row([1, 1, 1], [1, 0, 0]), "y": score_row(empty, empty), "z": score_row([1, 0, 0], empty)}
    )
    assert summary["mean"]["dice"] == 0.5
    assert summary["negatives"] == {"count": 2, "dice_on_positives": 0.5, "false_finding_share": 0.5}
    assert "ground truth): 2, 50% with a false positive." in format_scores(summary)


def test_one_negative_case_is_json_with_names_only_under_cases():
    summary = summarize({"smith": score_row([0, 0], [0, 0]) | {"group": "smith"}})
    assert summary["dice_interval"] is summary["negatives"]["dice_on_positives"] is None
    assert "smith" not in json.dumps(summary | {"cases": None}, allow_nan=False) + format_scores(summary)


def test_the_table_has_a_row_per_class_and_the_mean():
    header, first, mean = format_scores(summarize({"x": score_row([1, 0], [1, 1])})).splitlines()[:3]
    assert dict(zip(header.split(), first.split()[1:], strict=True))["Recall"] == "0.5000"
    assert mean.split()[:2] == ["mean", "0.6667"]


def test_repeating_a_patients_case_does_not_narrow_the_interval():
    patients = {f"p{size}": score_row([1] * size + [0] * (9 - size), [1] * 9) for size in range(1, 9)}
    frames = {f"{name}-{frame}": scores | {"group": name} for name, scores in patients.items() for frame in range(9)}
    assert summarize(frames)["dice_interval"] == pytest.approx(summarize(patients)["dice_interval"])


def test_no_cases_or_different_classes_raise():
    with pytest.raises(ValueError, match="no cases"):
        summarize({})
    with pytest.raises(ValueError, match="different class names"):
        summarize({"x": score_row([1], [1]), "y": score_row([1], [1], ["background", "b"])})


def test_dice_on_positives_is_shown_next_to_every_mean_dice():
    cases = {f"negative{index}": score_row([0, 0], [0, 0]) for index in range(9)}
    text = format_scores(summarize(cases | {"missed": score_row([0, 0], [1, 0])}))
    header, class_row, mean_row = text.splitlines()[:3]
    assert header.split()[:4] == ["Dice", "Dice", "on", "positives"]
    assert class_row.split()[1:3] == mean_row.split()[1:3] == ["0.9000", "0.0000"]
    assert "over 10 cases.\nDice on positives 0.0000." in text


def test_distances_in_different_units_are_not_averaged():
    summary = summarize({"x": score_row([1, 0], [1, 1]), "y": score_row([1, 0], [1, 1], spacing=(1, 3))})
    assert summary["distance_unit"] == "mixed"
    assert summary["mean"]["hd"] is summary["classes"]["a"]["hd"] is None
    assert [case["mean"]["hd"] for case in summary["cases"].values()] == [1, 3]
    assert "only some cases have a spacing" in format_scores(summary)


def test_one_partial_case_makes_the_summary_partial():
    complete_case = score_row([1, 0], [1, 1])
    summary = summarize({"x": complete_case, "y": score_row([0, 0], [0, 1], annotated=[1, 0])})
    assert summary["partial"] is True
    for means in (summary["mean"], summary["classes"]["a"]):
        assert means["hd"] is means["hd95"] is means["assd"] is None
    assert summary["negatives"] == {"count": 1, "dice_on_positives": 2 / 3, "false_finding_share": 0}
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    text = format_scores(summary)
    assert text.splitlines()[1].split()[-3:] == ["n/a"] * 3
    assert "only annotated voxels are scored" in text
    assert "partial" not in summarize({"x": complete_case})


def test_excluded_cases_are_listed_with_their_reason():
    summary = summarize({"x": score_row([1], [1])}) | {"excluded": {"y": "no prediction", "z": "used in training"}}
    assert format_scores(summary).endswith("scores: 2 cases.\n  y: no prediction\n  z: used in training")
