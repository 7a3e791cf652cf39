"""A 3D U-Net that is cheap enough to converge in minutes on a CPU."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import override

import torch
from torch import Tensor, nn

from monai_ssl.networks.base import EncoderDecoder, resize


def _create_block(in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(in_channels, out_channels, kernel_size, stride, padding=(kernel_size - 1) // 2, bias=False),
        nn.BatchNorm3d(out_channels),
        nn.ReLU(inplace=True),
    )


class LightUNet3D(EncoderDecoder):
    """A 3D U-Net that works at up to half of the volume's resolution, and predicts 2x2x2 logits per position.

    Args:
        in_channels: The number of image channels.
        out_channels: The number of classes, including the background.
        widths: The number of channels of each level, from the highest resolution to the lowest.
    """

    def __init__(self, in_channels: int, out_channels: int, widths: Sequence[int] = (24, 48, 96)) -> None:
        super().__init__()
        self.stride = 2 ** len(widths)
        stem = nn.Sequential(_create_block(in_channels, widths[0], 4, stride=2), _create_block(widths[0], widths[0]))
        deeper_levels = (
            nn.Sequential(_create_block(input_width, width, stride=2), _create_block(width, width))
            for input_width, width in pairwise(widths)
        )
        self.down = nn.ModuleList([stem, *deeper_levels])
        decoder_levels = list(pairwise(reversed(widths)))
        self.reduce = nn.ModuleList(nn.Conv3d(input_width, width, 1) for input_width, width in decoder_levels)
        self.up = nn.ModuleList(_create_block(width, width) for _, width in decoder_levels)
        self.head = nn.Conv3d(widths[0], 8 * out_channels, 1)
        # All eight positions start alike, and the background likely: a short run has no steps to spare for either.
        assert self.head.bias is not None
        with torch.no_grad():
            self.head.weight.copy_(self.head.weight[::8].repeat_interleave(8, 0))
            self.head.bias.zero_()[:8] = math.log(20)

    @override
    def encode(self, x: Tensor) -> list[Tensor]:
        features = []
        x = 4 * x - 2  # Roughly standardized.
        for level in self.down:
            x = level(x)
            features.append(x)
        return features

    @override
    def decode(self, features: list[Tensor]) -> Tensor:
        *skips, x = features
        for reduce, block, skip in zip(self.reduce, self.up, skips[::-1], strict=True):
            x = block(resize(reduce(x), skip.shape[2:]).to(skip.dtype) + skip)
        logits = self.head(x)
        count, _, planes, rows, columns = logits.shape
        logits = logits.reshape(count, -1, 2, 2, 2, planes, rows, columns).permute(0, 1, 5, 2, 6, 3, 7, 4)
        return logits.reshape(count, -1, 2 * planes, 2 * rows, 2 * columns)
