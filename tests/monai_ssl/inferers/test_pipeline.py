import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from monai_ssl import Model
from monai_ssl.inferers.openvino_model import OpenVINOModel


def test_openvino_gives_the_masks_of_pytorch(cardiac_run, cardiac_dataset, tmp_path):
    fast = Model(cardiac_run, "cpu")
    assert isinstance(fast.pipeline.forward, OpenVINOModel)
    assert sys.modules["openvino_telemetry"] is None
    run = shutil.copytree(cardiac_run, tmp_path / "run")
    (run / "models" / "model.onnx").unlink()
    masks = [model(cardiac_dataset.get_cases("test")[0].image) for model in (fast, Model(run, "cpu"))]
    assert np.mean(masks[0] != masks[1]) < 0.02 * np.mean(masks[1] > 0)


@pytest.mark.parametrize("small", [0, 1, 2])
def test_a_directory_gives_the_masks_of_single_calls_in_order(small, rgb_run, rgb_dataset, tmp_path, monkeypatch):
    pipeline, threads = Model(rgb_run, "cpu").pipeline, torch.get_num_threads()
    items = [{"image": file} for file in sorted(case.image for case in rgb_dataset.get_cases("training"))]
    expected = [pipeline(item) for item in items]
    sizes = [result["scan"].array.size for result in expected]
    monkeypatch.setattr("monai_ssl.inferers.pipeline.MAX_PARALLEL_VOXELS", [0, np.median(sizes), max(sizes)][small])
    (tmp_path / "bad.png").write_bytes(b"text")
    first, bad, *rest = pipeline.map_collecting_errors([items[0], {"image": tmp_path / "bad.png"}, *items[1:]])
    assert "bad.png" in str(bad)
    for result, single in zip([first, *rest], expected, strict=True):
        assert single["pred"].any()
        np.testing.assert_array_equal(result["pred"], single["pred"])
    assert torch.get_num_threads() == threads


def test_the_first_call_into_openvino_runs_alone(rgb_run, monkeypatch):
    network, events = Model(rgb_run, "cpu").pipeline.forward.with_two_streams, []
    request = sys.modules["openvino"].InferRequest
    infer = request.infer

    def record_inference(*args):
        events.append("start")
        time.sleep(0.2)
        result = infer(*args)
        events.append("end")
        return result

    monkeypatch.setattr(request, "infer", record_inference)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(network.run, torch.zeros(2, 1, 3, 32, 32)))
    assert events == ["start", "end", "start", "end"]


def test_replaced_weights_are_the_ones_used(cardiac_run, cardiac_dataset, tmp_path):
    file = shutil.copytree(cardiac_run, tmp_path / "run") / "models" / "model.pt"
    weights = torch.load(file, weights_only=True)
    weights["head.bias"][0] = 1000
    torch.save(weights, file)
    assert not Model(tmp_path / "run")(cardiac_dataset.get_cases("test")[0].image).any()
