import json

import numpy as np
import pytest
from PIL import Image

import monai_ssl
from data_prep.sources import prepare_folder
from monai_ssl import RunFolder
from tests.monai_ssl.helpers import have_same_weights, read_curves


def test_validation_runs_at_intervals_and_ends_with_the_score_of_evaluate(cardiac_run):
    curves = read_curves(cardiac_run)
    assert [step for step, _ in curves["validation/dice"]] == [38, 75, 113, 150]
    dice = [value for _, value in curves["validation/dice"]]
    assert [value for _, value in curves["validation/best_dice"]] == list(np.maximum.accumulate(dice))
    expected = monai_ssl.evaluate(cardiac_run, split="validation")["mean"]["dice"]
    assert curves["validation/dice_all_cases"] == [[150, pytest.approx(expected, abs=0.01)]]


def test_validation_does_not_change_the_weights(cardiac_dataset, minimal_train_options, tmp_path):
    runs = [
        monai_ssl.train(
            cardiac_dataset.directory, tmp_path / str(count), validations=count, device="cpu", **minimal_train_options
        )
        for count in (0, 4)
    ]
    assert have_same_weights(*runs)
    assert RunFolder(runs[0]).read_record().validation_dice is None


def test_dice_on_positives_is_shown_beside_a_mean_that_negatives_inflate(rgb_train_options, tmp_path, capsys):
    rows = ["image,mask,split"]
    for index in range(12):
        mask = np.zeros((32, 32), np.uint8)
        mask[3, 3] = index < 3
        Image.fromarray(mask).save(tmp_path / f"case{index}_mask.png")
        Image.fromarray(np.random.default_rng(index).integers(0, 256, (32, 32, 3), np.uint8)).save(
            tmp_path / f"case{index}.png"
        )
        rows.append(f"case{index}.png,case{index}_mask.png,{'train' if index < 2 else 'validation'}")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    dataset = prepare_folder(tmp_path, None, tmp_path / "data", table=tmp_path / "cases.csv")
    settings = rgb_train_options["settings"] | {"optimizer.lr": 0.1, "loss.dice": 0}
    run = monai_ssl.train(
        dataset.directory, tmp_path / "run", **rgb_train_options | {"steps": 30, "settings": settings}
    )
    assert "is 0.900, and 0.000 on those" in RunFolder(run).model_card.read_text()
    assert "Dice 0.900 on all validation cases (0.000 on positives)" in capsys.readouterr().err
    assert read_curves(run)["validation/dice_on_positives_all_cases"] == [[30, 0]]


@pytest.mark.usefixtures("without_report")
def test_a_short_budget_scores_fewer_cases_and_lists_the_others(
    cardiac_dataset, minimal_train_options, tmp_path, monkeypatch
):
    monkeypatch.setattr("monai_ssl.handlers.validation.MAX_SUBSET_CASES", 1)
    options = minimal_train_options | {"steps": None, "minutes": 0.05}
    run = RunFolder(monai_ssl.train(cardiac_dataset.directory, tmp_path, **options))
    scores = json.loads(run.get_scores_path("validation").read_bytes())
    assert scores["count"] == 1
    assert [*scores["cases"], *scores["excluded"]] == [case.name for case in cardiac_dataset.get_cases("validation")]
    assert "validation/dice_all_cases" not in read_curves(run.path)
