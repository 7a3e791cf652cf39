import json

import numpy as np
import pytest

from data_prep.io.scan import Scan
from monai_ssl.metrics.appearance import AppearanceModel, describe_appearance
from monai_ssl.metrics.quality import FOREIGN_INPUT_FLAG, CaseEvidence, QualityReference, assess_cohort, fit_exponent
from monai_ssl.metrics.structures import Structure, fit_structure_ranges, measure_structures

NAMES = ["background", "liver"]


def create_volume(seed):
    generator = np.random.default_rng(seed)
    distances = np.linalg.norm(np.indices((40, 40, 12)).T - (*generator.normal(20, 1, 2), 6), axis=-1).T
    array = generator.normal(100 * (distances < generator.uniform(12, 15)), 8)
    return Scan(array[None], (2.0, 2.0, 6.0), np.diag([2.0, 2.0, 6.0, 1.0]))


def assess(structures, reference=None):
    cases = {str(index): CaseEvidence(0.9, [], [structure]) for index, structure in enumerate(structures)}
    qualities = assess_cohort(cases, reference or QualityReference(), NAMES)
    return {name: quality["flags"] for name, quality in qualities.items() if quality["flags"]}


def test_a_foreign_scan_is_flagged_and_comes_first_however_confident():
    model = AppearanceModel.fit([describe_appearance(create_volume(seed)) for seed in range(12)])
    reference = QualityReference.from_json(json.loads(json.dumps(QualityReference(appearance=model).to_json())))
    scans = {f"own{seed}": create_volume(seed) for seed in range(20, 30)} | {"foreign": create_volume(0)}
    scans["foreign"].array *= -1
    cases = {
        name: CaseEvidence(0.99 if name == "foreign" else 0.8, describe_appearance(scan), [])
        for name, scan in scans.items()
    }
    (name, worst), *others = assess_cohort(cases, reference, NAMES).items()
    assert (name, worst["flags"]) == ("foreign", [FOREIGN_INPUT_FLAG])
    assert worst["estimated_dice"] < 0.5
    assert all(quality == {"estimated_dice": 0.8, "flags": []} for _, quality in others)


def test_the_appearance_is_independent_of_axis_order_and_intensity_unit():
    scan = create_volume(0)
    other = Scan(3 * scan.array.transpose(0, 3, 1, 2) + 50, (6.0, 2.0, 2.0), scan.affine[:, [2, 0, 1, 3]])
    np.testing.assert_allclose(describe_appearance(other), describe_appearance(scan), atol=1e-3)


def test_one_or_two_patients_give_no_reference():
    assert AppearanceModel.fit([describe_appearance(create_volume(seed)) for seed in range(2)]) is None
    assert fit_structure_ranges([[Structure(1.0, 1)]] * 2) == []


def test_size_count_and_absence_are_judged_against_the_cohort():
    usual = [Structure(size, 1) for size in np.linspace(1200, 1800, 20)]
    unusual = [Structure(200, 1), Structure(9000, 1), Structure(1500, 4), Structure(0, 0)]
    assert assess(unusual + usual) == {
        "0": ["unusually small liver"],
        "1": ["unusually large liver"],
        "2": ["4 component(s) of liver"],
        "3": ["no liver"],
    }


def test_absence_is_usual_in_a_cohort_with_negatives_and_a_single_case_is_judged_against_training():
    reference = QualityReference(structures=fit_structure_ranges([[Structure(size, 1)] for size in (4, 5, 6)]))
    assert assess([Structure(0, 0), Structure(5, 1)] * 6, reference) == {}
    assert assess([Structure(0, 0)], reference) == {"0": ["no liver"]}


def test_structures_are_measured_in_milliliters_without_specks():
    mask = np.zeros((20, 20, 10), np.uint8)
    mask[:5, :5, :4] = mask[10:15, 10:15, :4] = mask[19, 19, 9] = 1
    assert measure_structures(mask, 3, (1, 2, 5)) == [Structure(pytest.approx(2.01), 2), Structure(0, 0)]


def test_the_exponent_maps_confidence_to_dice():
    cases = [{"confidence": confidence, "mean": {"dice": confidence**2}} for confidence in np.linspace(0.7, 0.95, 100)]
    assert fit_exponent(cases) == pytest.approx(2, abs=0.06)
    assert fit_exponent([]) == 1
