"""The polyp paper's network: UNet++ with attention on an EfficientNet encoder."""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor, nn

from monai_ssl.networks.base import EncoderDecoder, create_conv_block
from monai_ssl.networks.efficientnet_package import create_package_encoder, get_timm_name
from monai_ssl.networks.pretrained import EFFICIENTNET, Standardize, create_encoder


class _DecoderNode(nn.Module):
    """Concatenates a level's earlier outputs with the upsampled deeper one, with channel and spatial attention."""

    def __init__(self, skip_channels: int, deeper_channels: int, out_channels: int) -> None:
        super().__init__()
        channels = skip_channels + out_channels
        self.up = nn.ConvTranspose2d(deeper_channels, out_channels, 2, stride=2)
        self.channel = nn.Sequential(
            nn.Conv2d(channels, channels // 4, 1), nn.ReLU(), nn.Conv2d(channels // 4, channels, 1)
        )
        self.spatial = nn.Conv2d(channels, 1, 1)
        self.block = create_conv_block(channels, out_channels)

    def forward(self, skips: list[Tensor], deeper_features: Tensor) -> Tensor:
        x = torch.cat([*skips, self.up(deeper_features)], 1)
        channel_attention = self.channel(x.mean((2, 3), keepdim=True)).sigmoid()
        spatial_attention = self.spatial(x).sigmoid()
        return self.block(x * (channel_attention + spatial_attention))


class EfficientUNet(EncoderDecoder):
    """A 2D UNet++ with nested skip connections, transposed convolutions and a supervised head on each decoder level.

    Args:
        in_channels: The number of image channels.
        out_channels: The number of classes, including the background.
        encoder: A timm model name, or an efficientnet-pytorch one (`efficientnet-b0`) for that package's weights.
        widths: The number of channels of each decoder level, from the highest resolution to the lowest.
        pretrained: True to download the encoder's weights, a directory that contains them, or False for random ones.
    """

    stride = 32

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        encoder: str = EFFICIENTNET,
        widths: Sequence[int] = (8, 16, 32, 64),
        pretrained: bool | str = False,
    ) -> None:
        super().__init__()
        if encoder.startswith("efficientnet-"):
            self.encoder = create_package_encoder(encoder, in_channels, pretrained)
        else:
            self.encoder = create_encoder(encoder, pretrained, in_chans=in_channels, features_only=True)
        self.standardize = Standardize(get_timm_name(encoder), in_channels)
        encoder_widths = self.encoder.feature_info.channels()
        self.columns = nn.ModuleList()
        for column_index in range(len(widths)):
            previous_widths = widths if column_index else encoder_widths
            nodes = nn.ModuleList()
            for level in range(len(widths) - column_index):
                skip_channels = encoder_widths[level] + column_index * widths[level]
                nodes.append(_DecoderNode(skip_channels, previous_widths[level + 1], widths[level]))
            self.columns.append(nodes)
        self.heads = nn.ModuleList(nn.Conv2d(width, out_channels, 1) for width in widths)

    @override
    def encode(self, x: Tensor) -> list[Tensor]:
        return self.encoder(self.standardize(x))

    @override
    def decode(self, features: list[Tensor]) -> list[Tensor]:
        level_outputs = [[feature_map] for feature_map in features]
        for column in self.columns:
            for level, node in enumerate(column.children()):
                level_outputs[level].append(node(level_outputs[level], level_outputs[level + 1][-1]))
        return [head(outputs[-1]) for head, outputs in zip(self.heads, level_outputs, strict=False)]
