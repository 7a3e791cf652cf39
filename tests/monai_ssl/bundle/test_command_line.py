import os
import shutil
import sys

import nibabel
import numpy as np
import pytest

import monai_ssl
from monai_ssl import InputError, RunFolder
from monai_ssl.bundle.command_line import check_override_keys, parse_overrides, root
from monai_ssl.config.template import create_train_config
from tests.monai_ssl.helpers import BUNDLES, run_bundle_command


def test_training_runs_from_any_directory(cardiac_dataset, tmp_path):
    config = BUNDLES / "mean_teacher" / "configs" / "train.yaml"
    options = [
        "--config_file",
        config,
        "--dataset_dir",
        os.path.relpath(cardiac_dataset.directory, tmp_path),
        "--output_dir",
        "run",
    ]
    process = run_bundle_command(
        *options, "--network", "unet", "--steps", 2, "--resume", "false", "--device", "cpu", cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr
    assert RunFolder.open(tmp_path / "run").read_record().steps == 2
    rejected = run_bundle_command(*options, "--stpes", 2, cwd=tmp_path)
    assert rejected.returncode != 0
    assert "Did you mean 'steps'?" in rejected.stderr
    assert "Traceback" not in rejected.stderr


def test_a_moved_export_gives_the_same_masks_through_monai(cardiac_run, cardiac_dataset, tmp_path):
    moved = shutil.move(monai_ssl.export(cardiac_run, tmp_path / "export"), tmp_path / "moved")
    image = cardiac_dataset.get_cases("test")[0].image
    process = run_bundle_command(
        "--config_file", moved / "configs" / "inference.json", "--dataset_dir", image, "--plain", "false", cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr
    (actual,) = monai_ssl.predict(cardiac_run, image, tmp_path / "actual")
    assert np.array_equal(nibabel.load(actual).dataobj, nibabel.load(tmp_path / "predictions" / actual.name).dataobj)
    assert len(np.unique(nibabel.load(actual).dataobj)) == 4


def test_overrides_are_parsed_as_monai_does():
    arguments = [
        "run",
        "--steps",
        "5",
        "--resume",
        "--method#weight=0.5",
        "--config_file",
        "['a', 'b']",
        "--plain",
        "false",
    ]
    expected = {"steps": 5, "resume": True, "method::weight": 0.5, "config_file": ["a", "b"], "plain": "false"}
    assert parse_overrides(arguments) == expected


def test_only_unused_override_keys_are_rejected():
    config = create_train_config("cupl")
    check_override_keys(config, {"train::trainer::epoch_length": 5, "method::weight": "@my_weight", "my_weight": 1})
    with pytest.raises(InputError, match="Did you mean 'train::handlers'"):
        check_override_keys(config, {"train::handler": []})


def test_the_root_of_one_workflow_is_not_reused_by_the_next(monkeypatch):
    monkeypatch.setattr(sys, "path", [sys.path[0], str(BUNDLES / "auto"), *sys.path[1:]])
    assert root() == str(BUNDLES / "auto")
    assert root() != str(BUNDLES / "auto")
