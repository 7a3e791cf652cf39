"""A small convolutional head on a pretrained vision transformer."""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor, nn

from monai_ssl.networks.base import EncoderDecoder, create_conv_block
from monai_ssl.networks.pretrained import DINO
from monai_ssl.networks.vit_encoder import ViTEncoder


class LightViT(EncoderDecoder):
    """A 2D network that fuses several transformer blocks' outputs and predicts 4x4 logits for each patch.

    Args:
        in_channels: The number of image channels.
        out_channels: The number of classes, including the background.
        encoder: The timm name of a plain vision transformer.
        image_size: The image size in pixels that the position embeddings are learned for.
        taps: The numbers of the blocks whose outputs are fused, counted from 1.
        frozen: The number of leading encoder blocks that are not trained.
        pretrained: True to download the encoder's weights, a directory that contains them, or False for random ones.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        encoder: str = DINO,
        image_size: int = 224,
        taps: Sequence[int] = (3, 6, 9, 12),
        frozen: int = 4,
        pretrained: bool | str = False,
    ) -> None:
        super().__init__()
        self.encoder = ViTEncoder(encoder, in_channels, image_size, taps, frozen, pretrained)
        self.stride = self.encoder.patch_size
        self.head = nn.Sequential(
            create_conv_block(len(taps) * self.encoder.embed_dim, 256, 1),
            nn.PixelShuffle(2),
            create_conv_block(64, 64),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            create_conv_block(64, 32),
            nn.Conv2d(32, out_channels, 1),
        )

    @override
    def encode(self, x: Tensor) -> list[Tensor]:
        return self.encoder(x)

    @override
    def decode(self, features: list[Tensor]) -> Tensor:
        return self.head(torch.cat(features, 1))
