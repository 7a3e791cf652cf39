from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from monai_ssl import InputError, RunFolder
from monai_ssl.bundle.inference_config import create_inference_config
from monai_ssl.bundle.networks import instantiate_network
from monai_ssl.exporting.onnx_resize import PortableResize
from monai_ssl.exporting.traced import write_onnx, write_torchscript
from monai_ssl.files import write_json
from monai_ssl.inferers.openvino_model import OpenVINOModel
from monai_ssl.planning.network_specs import NETWORKS
from monai_ssl.planning.recipes import create_plan


def save_run(directory, plan, network):
    run = RunFolder(directory)
    write_json(run.inference, create_inference_config(plan))
    write_json(run.metadata, {})
    run.model.parent.mkdir()
    torch.save(network.state_dict(), run.model)
    return run


@pytest.mark.parametrize("name", [*NETWORKS, "3d"])
@torch.no_grad()
def test_every_network_exports(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    in_3d = {"patch": [16, 16, 16], "network": {"spatial_dims": 3, "widths": [2, 4]}}
    plan = create_plan(network="unet").apply_settings(in_3d) if name == "3d" else create_plan(network=name)
    if name == "light_unet_3d":
        plan = plan.apply_settings({"patch": [16, 16, 16]})
    plan.network.arguments.update({"segmenter": {"depth": 1}, "light_vit": {"taps": [1, 2], "frozen": 1}}.get(name, {}))
    network = instantiate_network(plan.network).eval()
    run = save_run(tmp_path, plan, network)
    torch.set_flush_denormal(True)  # As it is at the end of training.
    write_onnx(run, plan, network)
    write_torchscript(run, plan, network)
    images = torch.rand(3, 1, *plan.patch)
    expected = network(images).softmax(1)
    (logits,) = onnxruntime.InferenceSession(run.onnx).run(None, {"image": images.numpy()})
    assert torch.allclose(torch.from_numpy(logits).softmax(1), expected, atol=1e-3)
    assert torch.allclose(torch.jit.load(run.torchscript)(images).softmax(1), expected, atol=1e-3)
    odd = torch.rand(2, 1, plan.patch[0] + 37, *(size // 2 + 3 for size in plan.patch[1:]))
    for exported in (OpenVINOModel(run.onnx, network, use_fp32=True).run, torch.jit.load(run.torchscript)):
        assert torch.allclose(exported(odd).softmax(1), network(odd).softmax(1), atol=1e-3)


class Untraceable(torch.nn.Conv2d):
    def forward(self, x):
        return super().forward(x) * (1 if len(x) == 2 else -9)


def test_a_file_that_disagrees_is_not_kept(tmp_path):
    plan, network = replace(create_plan(), patch=(8, 8)), Untraceable(1, 4, 1)
    run = save_run(tmp_path, plan, network)
    with pytest.raises(InputError, match="differ from PyTorch's"):
        write_onnx(run, plan, network)
    assert list(run.model.parent.iterdir()) == [run.model]


@given(st.lists(st.integers(2, 30), min_size=4, max_size=4))
def test_the_portable_resize_equals_torchs(lengths):
    images = torch.rand(2, 3, *lengths[:2], generator=torch.Generator().manual_seed(0))
    with PortableResize():
        actual = F.interpolate(images, lengths[2:], mode="bicubic", antialias=True)
    torch.testing.assert_close(actual, F.interpolate(images, lengths[2:], mode="bicubic", antialias=True))
