import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import monai_ssl
from monai_ssl import InputError, Model, RunFolder
from monai_ssl.bundle.ensemble import write_ensemble
from monai_ssl.cli import main
from monai_ssl.data import open_dataset
from monai_ssl.data.folds import create_folds
from monai_ssl.engines import ProgressTracker


@pytest.fixture(scope="module")
def options(minimal_train_options):
    return minimal_train_options | {"method": "mean_teacher", "folds": 2, "checkpoint_every": 2}


@pytest.fixture(scope="module")
def ensemble(cardiac_dataset, options, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ensemble")
    return RunFolder(directory), monai_ssl.cross_validate(cardiac_dataset.directory, directory, **options)


def test_each_labeled_case_is_scored_once_by_a_model_that_never_saw_its_patient(ensemble, cardiac_dataset):
    run, scores = ensemble
    cases = {case.name: case for split in cardiac_dataset.splits.values() for case in split}
    folds = [json.loads(path.read_bytes()) for path in run.folds.glob("*.json")]
    labeled_names = sorted(name for name, case in cases.items() if case.label)
    assert sorted(name for fold in folds for name in fold["validation"]) == labeled_names == list(scores["cases"])
    test_groups = {case.group for case in cardiac_dataset.get_cases("test")}
    for fold in folds:
        seen_groups = {cases[name].group for name in fold["training"] + fold["unlabeled"]}
        assert not seen_groups & (test_groups | {cases[name].group for name in fold["validation"]})
    assert scores["cardiac"]["LV_EDV_ml"]["cases"].keys() == {cases[name].group for name in labeled_names}
    assert "cross-validation" in run.report.read_text()


def test_test_cases_do_not_calibrate_the_estimate(ensemble, cardiac_dataset, monkeypatch):
    run, scores = ensemble
    monkeypatch.setattr("monai_ssl.bundle.ensemble.fit_exponent", Mock(side_effect=lambda cases: float(len(cases))))
    monkeypatch.setattr("monai_ssl.bundle.ensemble.write_json", write_json := Mock())
    write_ensemble(run, [RunFolder(run.folds / name) for name in "12"], cardiac_dataset)
    written = dict(call.args for call in write_json.call_args_list)
    assert written[run.quality]["exponent"] == scores["count"] - len(cardiac_dataset.get_cases("test"))


def test_an_unlabeled_copy_of_a_held_out_image_is_not_trained_on(rgb_dataset, tmp_path):
    dataset = open_dataset(shutil.copytree(rgb_dataset.directory, tmp_path / "data"))
    labeled, unlabeled = dataset.get_cases("training")[0], dataset.get_cases("unlabeled")[0]
    shutil.copyfile(labeled.image, unlabeled.image)
    folds = create_folds(dataset, None, 0)
    assert len(folds) == 5
    assert all((unlabeled.name in fold["unlabeled"]) == (labeled.name in fold["training"]) for fold in folds)


def test_few_patients_are_left_out_one_at_a_time(rgb_dataset):
    dataset = open_dataset(rgb_dataset.directory, labeled=4)
    assert [len(fold["validation"]) for fold in create_folds(dataset, None, 0)] == [1] * 6


def test_the_directory_is_a_run_that_averages_its_members(ensemble, cardiac_dataset, tmp_path):
    run, _ = ensemble
    image = cardiac_dataset.get_cases("test")[0].image
    directories = (monai_ssl.export(run.path, tmp_path), run.folds / "1", run.folds / "2")
    mean, first, second = (Model(path, plain=True).predict_probabilities(image) for path in directories)
    assert np.abs(first - second).max() > 0.02
    np.testing.assert_allclose(mean, (first + second) / 2, atol=0.01)
    assert monai_ssl.evaluate(run.path, plain=True)["count"] == len(cardiac_dataset.get_cases("test"))
    with pytest.raises(InputError, match="trained on all validation cases"):
        monai_ssl.evaluate(run.path, split="validation")


def test_an_ensemble_suggests_and_initializes_the_next_round(
    ensemble, cardiac_dataset, minimal_train_options, tmp_path, without_report
):
    run, _ = ensemble
    data = shutil.copytree(cardiac_dataset.directory, tmp_path / "data")
    assert len(monai_ssl.suggest(run.path, data, count=1, out=tmp_path / "round")) == 1
    settings = minimal_train_options["settings"] | {"optimizer.lr": 0}
    options = minimal_train_options | {"steps": 1, "method": "supervised", "settings": settings}
    next_run = RunFolder(monai_ssl.train(data, tmp_path / "next", init_from=run.path, **options))
    assert torch.equal(torch.load(next_run.model)["head.weight"], torch.load(run.model)["members.0.head.weight"])


def test_an_interrupted_cross_validation_continues_to_the_same_scores(
    ensemble, cardiac_dataset, options, tmp_path, monkeypatch
):
    advance_step = ProgressTracker.advance_step
    remaining_steps = iter(range(options["steps"] + 5))

    def advance_or_interrupt(tracker):
        if next(remaining_steps, None) is None:
            raise KeyboardInterrupt
        advance_step(tracker)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProgressTracker, "advance_step", advance_or_interrupt)
        monai_ssl.cross_validate(cardiac_dataset.directory, tmp_path, **options)
    with pytest.raises(InputError, match=r"cross-validation .* is not finished"):
        Model(tmp_path)
    with pytest.raises(InputError, match="another seed"):
        monai_ssl.cross_validate(cardiac_dataset.directory, tmp_path, **options, seed=1)
    monkeypatch.setattr("monai_ssl.bundle.ensemble.complete_run", lambda run: None)
    assert monai_ssl.cross_validate(cardiac_dataset.directory, tmp_path, **options) == ensemble[1]


def test_the_command_rejects_one_fold_and_a_used_directory(cardiac_dataset, cardiac_run, tmp_path, capsys):
    command = ["cross-validate", str(cardiac_dataset.directory), "--out"]
    assert main([*command, str(tmp_path), "--folds", "1"]) == main([*command, str(cardiac_run)]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "at least 2" in first
    assert "holds a finished run" in second
