import csv

import numpy as np
import pytest
from PIL import Image

from monai_ssl.metrics import score_case, summarize
from monai_ssl.reports.comparison import RunResult, write_comparison

NAMES = ["background", "a"]
CSV_HEADER = (
    "method labeled seeds dice dice_std dice_difference dice_difference_low dice_difference_high pooled_dice jaccard "
    "accuracy precision recall specificity rvd hd hd95 assd distance_unit minutes steps"
)


def create_case(dice, **options):
    truth = np.arange(40).reshape(2, 20) < 20
    prediction = np.roll(truth, round(20 * (1 - dice)))
    return score_case(prediction, truth, NAMES, **{"spacing": None} | options)


def create_result(method, dice_values, seed=0, labeled=3, groups=None, extra_cases=()):
    cases = {f"smith{index}": case for index, case in enumerate([*map(create_case, dice_values), *extra_cases])}
    if groups:
        cases = {name: case | {"group": group} for (name, case), group in zip(cases.items(), groups, strict=True)}
    return RunResult(method, labeled, seed, minutes=2.0, steps=9, scores=summarize(cases))


def write_and_read(directory, *results):
    write_comparison(results, directory)
    with open(directory / "results.csv", newline="") as file:
        return list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))


def get_difference(row):
    return [row[f"dice_difference{suffix}"] for suffix in ("", "_low", "_high")]


def test_a_single_seed_gives_a_difference_without_an_interval(tmp_path):
    results = [create_result("ict", [0.2, 0.6, 0.9]), create_result("supervised", [0.1, 0.5, 0.8])]
    baseline_row, method_row = write_and_read(tmp_path, *results)
    assert list(method_row) == CSV_HEADER.split()
    assert get_difference(method_row) == [pytest.approx(0.1), "", ""]
    assert method_row["dice_std"] == baseline_row["dice_difference"] == ""


def test_the_interval_is_paired_by_case(tmp_path):
    baseline_dice = np.tile([0.1, 0.8], 50)
    results = [create_result("supervised", baseline_dice, seed) for seed in range(2)]
    results += [create_result("ict", baseline_dice + 0.1, seed) for seed in range(2)]
    # An unpaired interval would be 0.1 ± 0.1.
    assert get_difference(write_and_read(tmp_path, *results)[1]) == pytest.approx([0.1, 0.071, 0.124], abs=0.001)
    assert "+0.1000 (+0.07" in write_comparison(results, tmp_path)


def test_seeds_and_labeled_counts_are_paired_with_their_own_baseline(tmp_path):
    rows = write_and_read(
        tmp_path,
        *(create_result("supervised", [dice] * 3, seed) for seed, dice in enumerate([0.4, 0.5])),
        *(create_result("ict", [dice] * 3, seed) for seed, dice in enumerate([0.5, 0.7, 0.9])),
        create_result("ict", [0.9] * 3, labeled=7),
    )
    assert [rows[1][column] for column in ("seeds", "dice", "dice_std")] == pytest.approx([3, 0.7, 0.2])
    difference, lower, upper = get_difference(rows[1])
    assert difference == pytest.approx(0.15)
    assert lower < 0.1 < 0.2 < upper
    assert get_difference(rows[2]) == ["", "", ""]


def test_a_single_patient_gives_no_interval(tmp_path):
    results = [create_result("supervised", [0.5] * 3, seed, groups="aaa") for seed in range(2)]
    results += [create_result("ict", [0.5, 0.75, 1], seed, groups="aaa") for seed in range(2)]
    assert get_difference(write_and_read(tmp_path, *results)[1]) == [0.25, "", ""]


@pytest.mark.parametrize(
    ("dice_values", "csv_value", "cells"), [([0], 0, "| 0.9000 | 0.0000 |"), ([], "", "| 1.0000 | n/a |")]
)
def test_negatives_add_dice_on_positives(tmp_path, dice_values, csv_value, cells):
    negative_case = score_case(np.zeros((2, 2)), np.zeros((2, 2)), NAMES, None)
    result = create_result("supervised", dice_values, extra_cases=[negative_case] * 9)
    (row,) = write_and_read(tmp_path, result)
    assert list(row) == [*CSV_HEADER.split(), "dice_on_positives"]
    assert row["dice_on_positives"] == csv_value
    for table in (write_comparison([result], tmp_path), (tmp_path / "results.md").read_text(encoding="utf-8")):
        assert "| Dice | Dice on positives |" in table
        assert cells in table


def test_partial_ground_truth_has_no_distances(tmp_path):
    partial_case = create_case(0.5, annotated=np.tri(2, 20, dtype=bool))
    (row,) = write_and_read(tmp_path, create_result("supervised", [0.5], extra_cases=[partial_case]))
    assert row["hd"] == row["hd95"] == row["assd"] == ""
    assert "only annotated voxels" in (tmp_path / "results.md").read_text(encoding="utf-8")


def test_outputs_contain_no_case_names_and_method_names_are_escaped(tmp_path):
    results = [create_result("supervised", [0.5] * 3), create_result(r"<script>$\bad$", [0.75] * 3)]
    text = write_comparison(results, tmp_path) + (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in text
    assert "<script>" not in text
    assert "smith" not in text + (tmp_path / "results.csv").read_text()
    with Image.open(tmp_path / "dice.png") as plot:
        assert plot.format == "PNG"


def test_runs_scored_on_different_cases_raise(tmp_path):
    with pytest.raises(ValueError, match="not scored on the same cases"):
        write_comparison([create_result("supervised", [0.5] * 3), create_result("ict", [0.5] * 2)], tmp_path)
