"""The U-Net of the cardiac paper's baselines, in 2D or 3D."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, override

import numpy as np
import torch
import torch.nn.functional as F
from monai.networks.layers import Conv, Norm, Pool
from torch import Tensor, nn

from monai_ssl.networks.base import EncoderDecoder, resize


class ByteDropout(nn.Module):
    """Dropout that uses one random byte per element.

    torch draws a random number per element, which takes a tenth of a U-Net's step on a CPU.

    Args:
        p: The probability that an element is zeroed. It is rounded to a multiple of 1/256.
    """

    def __init__(self, p: float) -> None:
        super().__init__()
        self.threshold = round(p * 256)

    @override
    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.threshold:
            return x
        if not x.is_cpu or torch.compiler.is_compiling():  # torch's dropout is then one fused kernel.
            return F.dropout(x, self.threshold / 256)
        seed = int(torch.randint(2**62, ()))
        random_words = np.random.SFC64(seed).random_raw((x.numel() + 7) // 8)
        random_bytes = torch.from_numpy(random_words.view(np.uint8))[: x.numel()]
        keep_mask = random_bytes.ge_(self.threshold).to(x.dtype)
        return x * keep_mask.mul_(256 / (256 - self.threshold)).as_strided(x.shape, x.stride())


def _create_block(spatial_dims: int, in_channels: int, out_channels: int, dropout: float = 0.0) -> nn.Sequential:
    def create_layers(input_width: int) -> list[nn.Module]:
        conv = Conv["conv", spatial_dims](input_width, out_channels, 3, padding=1)
        return [conv, Norm["batch", spatial_dims](out_channels), nn.LeakyReLU(inplace=True)]

    return nn.Sequential(*create_layers(in_channels), ByteDropout(dropout), *create_layers(out_channels))


def _apply_to_concatenation(block: Any, skip: Tensor, x: Tensor) -> Tensor:
    """Return `block(cat([skip, x], 1))` without concatenating, whose strided gradients slow the preceding layers."""
    first_conv, *remaining_layers = block
    convolve = F.conv2d if x.ndim == 4 else F.conv3d
    skip_weight = first_conv.weight[:, : first_conv.out_channels]
    x_weight = first_conv.weight[:, first_conv.out_channels :]
    x = convolve(skip, skip_weight, first_conv.bias, padding=1).add_(convolve(x, x_weight, padding=1))
    for layer in remaining_layers:
        x = layer(x)
    return x


class UNet(EncoderDecoder):
    """A U-Net with two convolutions per block, which is trained from scratch.

    Args:
        in_channels: The number of image channels.
        out_channels: The number of classes, including the background.
        spatial_dims: The number of spatial dimensions, 2 or 3.
        widths: The number of channels of each level, from the highest resolution to the lowest.
        dropout: The dropout probability between the two convolutions of each encoder level.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        spatial_dims: int = 2,
        widths: Sequence[int] = (16, 32, 64, 128, 256),
        dropout: Sequence[float] = (0.05, 0.1, 0.2, 0.3, 0.5),
    ) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        conv_type = Conv["conv", spatial_dims]
        encoder_levels = zip((in_channels, *widths), widths, dropout, strict=False)
        self.down = nn.ModuleList(_create_block(spatial_dims, *level) for level in encoder_levels)
        self.pool = Pool["max", spatial_dims](2)
        decoder_levels = list(pairwise(reversed(widths)))
        self.reduce = nn.ModuleList(conv_type(input_width, width, 1) for input_width, width in decoder_levels)
        self.up = nn.ModuleList(_create_block(spatial_dims, 2 * width, width) for _, width in decoder_levels)
        self.head = conv_type(widths[0], out_channels, 3, padding=1)

    @override
    def encode(self, x: Tensor) -> list[Tensor]:
        features: list[Tensor] = []
        for block in self.down:
            features.append(block(self.pool(features[-1]) if features else x))
        return features

    @override
    def decode(self, features: list[Tensor]) -> Tensor:
        *skips, x = features
        for reduce, block, skip in zip(self.reduce, self.up, skips[::-1], strict=True):
            upsampled = resize(reduce(x), skip.shape[2:]).to(skip.dtype)
            x = _apply_to_concatenation(block, skip, upsampled)
        return self.head(x)
