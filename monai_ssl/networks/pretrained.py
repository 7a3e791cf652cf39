"""Pretrained timm encoders, downloaded or loaded from a directory."""

import logging
from pathlib import Path
from typing import Any, override

import timm
import torch
from torch import Tensor, nn

from data_prep.errors import InputError
from monai_ssl.networks.depthwise import convert_depthwise_layers

RESNET = "resnet18.a1_in1k"
DINO = "vit_small_patch14_dinov2.lvd142m"
EFFICIENTNET = "efficientnet_b0.ra_in1k"
VIT = "vit_small_patch16_224.augreg_in21k_ft_in1k"
ENCODERS = (RESNET, DINO, EFFICIENTNET, VIT)


def get_weights_path(directory: str | Path, name: str) -> Path:
    """Return the path of an encoder's weights file.

    Args:
        directory: The output directory of `monai-ssl weights`.
        name: A timm model name.
    """
    return Path(directory) / f"{name}.safetensors"


def create_encoder(name: str, pretrained: bool | str, **options: Any) -> Any:
    """Return a timm model.

    Args:
        name: A timm model name.
        pretrained: True to download the weights, the output directory of `monai-ssl weights`, or False for random
            weights.
        **options: Arguments of `timm.create_model`.

    Raises:
        InputError: If `name` is unknown or the pretrained weights cannot be loaded.
    """
    if not timm.is_model(name):
        raise InputError(f"The encoder '{name}' is not a timm model name. Try {RESNET}.")
    if not pretrained:
        return convert_depthwise_layers(timm.create_model(name, **options))
    logging.getLogger("timm").setLevel(logging.ERROR)  # timm would list the classifier's weights as unexpected.
    if not isinstance(pretrained, bool):
        weights_path = get_weights_path(pretrained, name)
        if not weights_path.is_file():
            raise InputError(
                f"{weights_path} is missing. Download it with `monai-ssl weights --out DIR --encoder {name}`."
            )
        options["pretrained_cfg_overlay"] = {"file": str(weights_path), "custom_load": False}
    try:
        return convert_depthwise_layers(timm.create_model(name, pretrained=True, **options))
    except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
        raise InputError(
            f"The pretrained weights of {name} could not be loaded ({type(error).__name__}: {str(error)[:120]!r}).\n"
            "Run `monai-ssl weights --out DIR` on a machine with internet access and pass --weights DIR, "
            "or train from scratch with --network unet."
        ) from error


class Standardize(nn.Module):
    """Normalizes images in 0-1 with the mean and standard deviation that an encoder was pretrained with.

    Args:
        encoder: A timm model name.
        channels: The number of image channels. If it is not the encoder's, the statistics are averaged over channels.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, encoder: str, channels: int) -> None:
        super().__init__()
        config = timm.get_pretrained_cfg(encoder)
        for name in ("mean", "std"):
            values = torch.tensor(getattr(config, name))
            values = values if channels == len(values) else values.mean()
            self.register_buffer(name, values.view(1, -1, 1, 1), persistent=False)

    @override
    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std
