"""A narrow U-Net decoder on a pretrained convolutional encoder."""

from collections.abc import Sequence
from itertools import pairwise
from typing import override

import torch
from torch import Tensor, nn

from monai_ssl.networks.base import EncoderDecoder, create_conv_block, resize
from monai_ssl.networks.pretrained import RESNET, Standardize, create_encoder


class LightUNet(EncoderDecoder):
    """A 2D U-Net with one 3x3 convolution per decoder level, which works at up to half of the image's resolution.

    Args:
        in_channels: The number of image channels.
        out_channels: The number of classes, including the background.
        encoder: A timm model name. The encoder is truncated after `len(widths) + 1` levels.
        widths: The number of channels of each decoder level, from the lowest resolution to the highest.
        pretrained: True to download the encoder's weights, a directory that contains them, or False for random ones.
        subpixel: Whether each position of the last level predicts 2x2 logits instead of one.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        encoder: str = RESNET,
        widths: Sequence[int] = (64, 48, 32),
        pretrained: bool | str = False,
        subpixel: bool = False,
    ) -> None:
        super().__init__()
        levels = tuple(range(len(widths) + 1))
        self.encoder = create_encoder(encoder, pretrained, in_chans=in_channels, features_only=True, out_indices=levels)
        self.standardize = Standardize(encoder, in_channels)
        self.stride = self.encoder.feature_info.reduction()[-1]
        *skip_widths, deepest_width = self.encoder.feature_info.channels()
        # 1x1 convolutions reduce the channels first, so that the 3x3 convolutions are cheap.
        self.reduce = nn.ModuleList(
            nn.Conv2d(input_width, width, 1) for input_width, width in pairwise((deepest_width, *widths))
        )
        self.lateral = nn.ModuleList(
            nn.Conv2d(skip_width, width, 1) for skip_width, width in zip(skip_widths[::-1], widths, strict=True)
        )
        self.up = nn.ModuleList(create_conv_block(width, width) for width in widths)
        self.head = nn.Conv2d(widths[-1], out_channels * (4 if subpixel else 1), 1)
        self.pixel_shuffle = nn.PixelShuffle(2) if subpixel else nn.Identity()

    @override
    def encode(self, x: Tensor) -> list[Tensor]:
        return self.encoder(self.standardize(x))

    @override
    def decode(self, features: list[Tensor]) -> Tensor:
        *skips, x = features
        for reduce, lateral, block, skip in zip(self.reduce, self.lateral, self.up, skips[::-1], strict=True):
            upsampled = resize(reduce(x), skip.shape[2:])
            x = block(torch.relu_(upsampled + lateral(skip)))
        return self.pixel_shuffle(self.head(x))
