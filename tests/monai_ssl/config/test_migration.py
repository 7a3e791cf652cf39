"""What a release stored must open in every later one. Add a fixture for a new format; never regenerate one."""

import json
import shutil

import numpy as np
import pytest
import torch

import monai_ssl
from monai_ssl import InputError, Model, RunFolder
from monai_ssl.config.migration import FORMAT_VERSION, migrate_checkpoint, migrate_train_config
from monai_ssl.config.template import create_train_config
from tests.monai_ssl.helpers import REPOSITORY, read_array, read_weights, run_bundle_command

FIXTURES = REPOSITORY / "tests" / "fixtures"


@pytest.fixture(params=sorted(path.name for path in FIXTURES.glob("format-*")))
def stored(request, tmp_path):
    return shutil.copytree(FIXTURES / request.param, tmp_path / "stored")


def get_test_image(stored):
    return monai_ssl.load_dataset(stored / "data", "test").data[0]["image"]


def assert_is_stored_mask(mask, stored):
    expected = read_array(stored / "mask.nii.gz")
    assert set(np.unique(expected)) == {0, 1, 2, 3}
    assert (mask != expected).sum() <= 0.02 * (expected > 0).sum()  # bf16 changes a few border pixels.


def test_the_run_and_its_export_predict_the_stored_mask(stored):
    export = monai_ssl.export(stored / "run", stored / "export")
    for run in (stored / "run", export):
        (mask,) = monai_ssl.predict(run, get_test_image(stored), run.with_suffix(".masks"))
        assert_is_stored_mask(read_array(mask), stored)
    assert RunFolder(export).read_record().format_version == FORMAT_VERSION
    assert "context" in json.loads((export / "configs" / "train.json").read_bytes())


def test_the_inference_config_predicts_the_stored_mask(stored):
    config = stored / "run" / "configs" / "inference.json"
    process = run_bundle_command("--config_file", config, "--dataset_dir", get_test_image(stored), cwd=stored)
    assert process.returncode == 0, process.stderr
    assert_is_stored_mask(read_array(next((stored / "predictions").glob("*.nii.gz"))), stored)


def test_the_command_and_the_overlay_give_the_same_score(stored):
    files = [f"run/configs/{name}.json" for name in ("train", "evaluate")]
    process = run_bundle_command("--config_file", files, "--dataset_dir", "data", "--split", "test", cwd=stored)
    assert process.returncode == 0, process.stderr
    dice = monai_ssl.evaluate(stored / "run", stored / "data")["mean"]["dice"]
    assert dice > 0.5
    assert float(process.stdout.split("Mean Dice ")[1].split()[0]) == pytest.approx(dice, abs=0.01)


def test_the_dataset_trains_from_the_stored_weights(stored, minimal_train_options):
    widths = RunFolder(stored / "run").read_record().plan.network.arguments["widths"]
    settings = minimal_train_options["settings"] | {"network.widths": widths, "optimizer.lr": 0}
    options = minimal_train_options | {"settings": settings, "init_from": stored / "run"}
    run = monai_ssl.train(stored / "data", stored / "new", **options)
    assert torch.equal(read_weights(run)["head.weight"], read_weights(stored / "run")["head.weight"])


def test_an_interrupted_run_resumes_to_the_weights_of_its_release(tmp_path):
    stored = shutil.copytree(FIXTURES / "format-1-final", tmp_path / "stored")
    run = monai_ssl.train(stored / "data", stored / "interrupted", resume=True, device="cpu")
    expected = torch.load(stored / "resumed.pt", weights_only=True)
    # Before BatchNorm, a bias has only rounding errors as its gradient, and Adam amplifies those.
    weights = {name: value for name, value in read_weights(run).items() if name.endswith("weight")}
    torch.testing.assert_close(weights, {name: expected[name] for name in weights}, atol=2e-4, rtol=0)


def test_an_untrained_bundle_trains(tmp_path):
    stored = FIXTURES / "format-1"
    options = ["--dataset_dir", stored / "data", "--output_dir", "run", "--network", "unet", "--steps", 2]
    process = run_bundle_command("--config_file", stored / "train.yaml", *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert RunFolder.open(tmp_path / "run").read_record().steps == 2


def test_a_custom_handler_and_method_are_kept():
    config = json.loads((FIXTURES / "format-1" / "run" / "configs" / "train.json").read_bytes())
    config["train"]["handlers"].append({"_target_": "StatsHandler"})
    config["method"] |= {"_target_": "my_package.MyMethod", "weight": 3}
    migrated = migrate_train_config(config)
    assert migrated["train"]["handlers"][-1] == {"_target_": "StatsHandler"}
    assert migrated["method"] == {
        "_target_": "my_package.MyMethod",
        "_mode_": "callable",
        "weight": 3,
        "ship": "student",
    }


def test_the_weights_of_a_discriminator_are_renamed():
    checkpoint = {"settings": {"processes": "1"}, "data": {}, "state": {"method": {"critic.0.weight": 1}}}
    plan = RunFolder(FIXTURES / "format-1" / "run").read_plan()
    migrated = migrate_checkpoint(checkpoint, create_train_config("dan"), plan)
    assert migrated["state"] == {"method": {"discriminator.0.weight": 1}}


def test_a_newer_run_is_rejected(stored):
    path = stored / "run" / "configs" / "metadata.json"
    path.write_text(path.read_text().replace('"format_version": ', '"format_version": 99'))
    with pytest.raises(InputError, match="Upgrade monai-ssl"):
        Model(stored / "run")
