import json
import shutil

import numpy as np
import pytest
import torch

import monai_ssl
from monai_ssl import Model, RunFolder
from monai_ssl.bundle.inference_config import load_pipeline
from monai_ssl.exporting.int8 import compute_agreement
from monai_ssl.inferers.quantization import find_quantizable_layers

pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs an x86 CPU")


def calibrate_copy(run, directory, min_agreement):
    copy = RunFolder(shutil.copytree(run, directory / "run"))
    copy.onnx.unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("monai_ssl.inferers.quantization.MIN_CONVOLUTION_PARAMETERS", 0)
        patch.setattr("monai_ssl.exporting.int8.MIN_AGREEMENT", min_agreement)
        monai_ssl.train(copy.read_dataset_directory(), copy.path, resume=True)
    return copy


@pytest.fixture(scope="module")
def int8_run(cardiac_run, tmp_path_factory):
    return calibrate_copy(cardiac_run, tmp_path_factory.mktemp("int8"), min_agreement=0.95)


def count_quantizers(pipeline):
    return sum(node.get_type_name() == "FakeQuantize" for node in pipeline.forward.model.get_ops())


def test_int8_prediction_is_close_to_fp32(int8_run, cardiac_run, cardiac_dataset):
    int8_model, fp32_model = Model(int8_run.path, "cpu"), Model(cardiac_run, "cpu")
    image = cardiac_dataset.get_cases("test")[0].image
    assert count_quantizers(int8_model.pipeline) > 0
    assert 0 < np.abs(int8_model.predict_probabilities(image) - fp32_model.predict_probabilities(image)).mean() < 0.005
    assert np.mean(int8_model(image) != fp32_model(image)) < 0.05 * np.mean(fp32_model(image) > 0)


def test_the_first_and_the_last_convolution_stay_in_fp32(cardiac_run):
    model = Model(cardiac_run, "cpu").pipeline.forward.model
    names = {node.get_friendly_name() for node in model.get_ops() if node.get_type_name() == "Convolution"}
    excluded_names = sorted(names - find_quantizable_layers(model).keys())
    assert [name.split("/")[1] for name in excluded_names] == ["down.0", "head"]


def test_a_calibration_whose_masks_disagree_is_not_kept(cardiac_run, tmp_path, monkeypatch):
    monkeypatch.setattr("monai_ssl.inferers.quantization.MAX_WEIGHT_LEVEL", 0.3)
    assert not calibrate_copy(cardiac_run, tmp_path, min_agreement=0.95).int8.exists()


def test_the_config_key_turns_int8_off(int8_run):
    assert count_quantizers(load_pipeline(int8_run, "cpu", int8=False)) == 0


@pytest.mark.parametrize("change", [{"weights": "0"}, {"ranges": {"other": [0, 1]}}])
def test_the_calibration_of_another_network_is_ignored(int8_run, change, tmp_path):
    run = RunFolder(shutil.copytree(int8_run.path, tmp_path / "run"))
    run.int8.write_text(json.dumps(json.loads(run.int8.read_text()) | change))
    assert count_quantizers(load_pipeline(run, "cpu")) == 0


def test_an_export_predicts_as_its_run(int8_run, cardiac_dataset, tmp_path):
    image = cardiac_dataset.get_cases("test")[0].image
    exported = Model(monai_ssl.export(int8_run.path, tmp_path / "bundle"), "cpu")
    assert np.array_equal(exported.predict_probabilities(image), Model(int8_run.path).predict_probabilities(image))


@pytest.mark.parametrize(
    "masks, reference_masks, expected",
    [
        ([[0, 1, 1, 3]], [[0, 1, 0, 3]], (2 / 3 + 1) / 2),
        ([[1, 1, 1], [0, 0, 1]], [[1, 1, 1], [0, 0, 0]], 0.5),
        ([[0, 0]], [[0, 0]], 0),
    ],
)
def test_agreement_is_the_mean_dice_over_cases_and_present_classes(masks, reference_masks, expected):
    agreement = compute_agreement(np.array(masks), np.array(reference_masks))
    assert agreement == pytest.approx(expected)
