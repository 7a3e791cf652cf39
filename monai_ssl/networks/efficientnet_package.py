"""EfficientNet encoders that are initialized with the efficientnet-pytorch package's weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from efficientnet_pytorch import EfficientNet
from timm.models import adapt_input_conv
from torch import Tensor

from data_prep.errors import InputError
from monai_ssl.networks.pretrained import create_encoder


def get_timm_name(name: str) -> str:
    """Return the name of timm's port of an architecture. A timm name is returned unchanged.

    Args:
        name: A model name such as `efficientnet-b0`.
    """
    return name.replace("efficientnet-", "tf_efficientnet_")


def create_package_encoder(name: str, in_channels: int, pretrained: bool | str) -> Any:
    """Return a timm feature extractor with efficientnet-pytorch's weights.

    Args:
        name: An efficientnet-pytorch model name such as `efficientnet-b0`.
        in_channels: The number of image channels.
        pretrained: True for the package's download, a directory that contains `<name>*.pth`, or False for random
            weights.

    Raises:
        InputError: If the weights cannot be loaded.
    """
    encoder = create_encoder(get_timm_name(name), False, in_chans=in_channels, features_only=True)
    if not pretrained:
        return encoder
    try:
        if isinstance(pretrained, bool):
            package_state = EfficientNet.from_pretrained(name).state_dict()
        else:
            weights_path = next(Path(pretrained).glob(f"{name}*.pth"), Path(pretrained) / f"{name}.pth")
            package_state = torch.load(weights_path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(
            f"efficientnet-pytorch's weights could not be loaded ({error}). "
            f"Put its {name}*.pth in a directory and pass --weights DIR."
        ) from error

    # Both packages list the same layers in the same order.
    state = encoder.state_dict()
    for key, package_key in zip(_get_weight_keys(state), _get_weight_keys(package_state), strict=False):
        state[key] = package_state[package_key]
    state["conv_stem.weight"] = adapt_input_conv(in_channels, state["conv_stem.weight"])
    encoder.load_state_dict(state)
    return encoder


def _get_weight_keys(state: Mapping[str, Tensor]) -> list[str]:
    return [key for key in state if not key.endswith("num_batches_tracked")]
