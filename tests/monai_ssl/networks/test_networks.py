import inspect

import pytest
import timm
import torch
from efficientnet_pytorch import EfficientNet
from safetensors.torch import save_file

from data_prep.errors import InputError
from monai_ssl import networks
from monai_ssl.networks.base import average_heads, resize
from monai_ssl.networks.depthwise import DepthwiseConv2d, convert_depthwise_layers
from monai_ssl.networks.discriminator import Discriminator, call_frozen
from monai_ssl.networks.pretrained import RESNET, get_weights_path
from monai_ssl.networks.unet import ByteDropout

NETWORKS = [getattr(networks, name) for name in networks.__all__ if name not in ("EncoderDecoder", "Ensemble")]


@pytest.mark.parametrize("channel_count, class_count", [(1, 4), (3, 2)])
@pytest.mark.parametrize("network_class", NETWORKS)
def test_contract(network_class, channel_count, class_count):
    network = network_class(channel_count, class_count)
    size = (9, 21, 11) if network_class is networks.LightUNet3D else (37, 51)
    images = torch.rand(2, channel_count, *size)
    average_heads(network(images)).square().mean().backward()
    assert all(parameter.grad is not None for parameter in network.parameters() if parameter.requires_grad)
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        logits = network.eval()(images[:1])
    assert (logits.shape, logits.dtype) == ((1, class_count, *size), torch.float32)


def test_unet_parameter_count_and_3d_output_shape():
    assert sum(parameter.numel() for parameter in networks.UNet(1, 4).parameters()) == 1_813_764
    assert networks.UNet(2, 3, 3, widths=(4, 8, 8))(torch.rand(1, 2, 9, 14, 11)).shape == (1, 3, 9, 14, 11)


@pytest.mark.parametrize("spatial_dims", [2, 3])
def test_unet_decoder_equals_explicit_concatenation(spatial_dims):
    network = networks.UNet(1, 3, spatial_dims, widths=(4, 8)).eval()
    skip, deeper_features = network.encode(torch.rand(2, 1, *[8] * spatial_dims))
    concatenated = torch.cat([skip, resize(network.reduce[0](deeper_features), skip.shape[2:])], 1)
    torch.testing.assert_close(network.decode([skip, deeper_features]), network.head(network.up[0](concatenated)))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_dropout_keeps_the_mean(layout):
    torch.manual_seed(0)
    dropped = ByteDropout(0.25)(torch.ones(5, 7, 61, 63).to(memory_format=layout))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_both_efficientnet_packages_give_the_same_features(tmp_path):
    torch.manual_seed(0)
    source = EfficientNet.from_name("efficientnet-b0", image_size=None)
    images = torch.rand(4, 3, 64, 96)
    for module in source.modules():
        module.momentum = 1.0  # Untrained statistics would let the features decay to zero.
    source.extract_features(images)
    torch.save(source.state_dict(), tmp_path / "efficientnet-b0-355c32eb.pth")
    encoder = networks.EfficientUNet(3, 2, "efficientnet-b0", pretrained=str(tmp_path)).encoder.eval()
    for actual, reference in zip(encoder(images), source.eval().extract_endpoints(images).values(), strict=False):
        assert reference.std() > 0.1
        torch.testing.assert_close(actual, reference, atol=5e-3, rtol=1e-2)


@pytest.mark.parametrize(
    "network_class", [networks.LightUNet, networks.EfficientUNet, networks.LightViT, networks.Segmenter]
)
def test_weights_are_loaded_from_a_directory(network_class, tmp_path):
    name = inspect.signature(network_class).parameters["encoder"].default
    saved_state = timm.create_model(name).state_dict()
    save_file(saved_state, get_weights_path(tmp_path, name))
    encoder = network_class(3, 2, pretrained=str(tmp_path)).encoder
    loaded_state = getattr(encoder, "vit", encoder).state_dict()
    assert all(torch.equal(value, saved_state[key]) for key, value in loaded_state.items() if key != "pos_embed")


def test_unavailable_pretrained_weights_raise(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=f"{RESNET}.safetensors is missing"):
        networks.LightUNet(1, 2, pretrained=str(tmp_path))

    def raise_connection_error(*args, **kwargs):
        raise ConnectionError("no network")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", raise_connection_error)
    with pytest.raises(InputError, match="monai-ssl weights"):
        networks.LightUNet(1, 2, pretrained=True)


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("kernel_size, stride", [(5, 1), (5, 2), (3, 2)])
def test_fast_depthwise_backward_equals_autograd(kernel_size, stride, bf16):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(6, 6, kernel_size, stride, kernel_size // 2, groups=6, bias=False)
    x = torch.randn(2, 6, 9, 12)
    expected = torch.autograd.grad(layer(x.requires_grad_()).square().sum(), (x, layer.weight))
    assert isinstance(convert_depthwise_layers(layer), DepthwiseConv2d)
    with torch.autocast("cpu", enabled=bf16):
        loss = layer(x).float().square().sum()
    for actual, reference in zip(torch.autograd.grad(loss, (x, layer.weight)), expected, strict=True):
        assert (actual - reference).norm() < (0.02 if bf16 else 1e-5) * reference.norm()


@pytest.mark.parametrize("spatial_dims", [2, 3])
def test_a_frozen_discriminator_passes_gradients_only_to_its_input(spatial_dims):
    discriminator = Discriminator(spatial_dims, 3)
    x = torch.rand(1, 3, *[64] * spatial_dims, requires_grad=True)
    logits = call_frozen(discriminator, x)
    assert logits.shape == (1, 1, *[2] * spatial_dims)
    torch.testing.assert_close(logits, discriminator(x))
    logits.sum().backward()
    assert x.grad.any()
    assert all(parameter.grad is None for parameter in discriminator.parameters())
