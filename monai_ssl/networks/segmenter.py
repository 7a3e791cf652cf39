"""Segmenter (Strudel et al., 2021), the cardiac paper's network."""

from typing import override

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from monai_ssl.networks.base import EncoderDecoder
from monai_ssl.networks.pretrained import VIT
from monai_ssl.networks.vit_encoder import ViTEncoder


class Segmenter(EncoderDecoder):
    """A 2D ViT encoder, followed by a mask transformer over its patch tokens and one learned token per class.

    Args:
        in_channels: The number of image channels.
        out_channels: The number of classes, including the background.
        encoder: The timm name of a plain vision transformer.
        image_size: The image size in pixels that the position embeddings are learned for.
        depth: The number of encoder blocks that are kept.
        frozen: The number of leading encoder blocks that are not trained.
        pretrained: True to download the encoder's weights, a directory that contains them, or False for random ones.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        encoder: str = VIT,
        image_size: int = 256,
        depth: int = 12,
        frozen: int = 0,
        pretrained: bool | str = False,
    ) -> None:
        super().__init__()
        self.encoder = ViTEncoder(encoder, in_channels, image_size, (depth,), frozen, pretrained)
        self.stride = self.encoder.patch_size
        width = self.encoder.embed_dim
        self.embed = nn.Linear(width, width)
        self.classes = nn.Parameter(0.02 * torch.randn(1, out_channels, width))
        self.blocks = nn.Sequential(*(Block(width, width // 64, qkv_bias=True) for _ in range(2)), nn.LayerNorm(width))
        self.project_patches = nn.Linear(width, width, bias=False)
        self.project_classes = nn.Linear(width, width, bias=False)
        # A learned scale replaces Segmenter's layer norm over the classes, which has no gradient for two classes.
        self.log_scale = nn.Parameter(torch.tensor(3.0))

    @override
    def encode(self, x: Tensor) -> list[Tensor]:
        return self.encoder(x)

    @override
    def decode(self, features: list[Tensor]) -> Tensor:
        batch_size, _, height, width = features[0].shape
        class_count = self.classes.shape[1]
        patch_tokens = self.embed(features[0].flatten(2).transpose(1, 2))
        tokens = self.blocks(torch.cat([self.classes.expand(batch_size, -1, -1), patch_tokens], 1))
        class_embeddings = F.normalize(self.project_classes(tokens[:, :class_count]), dim=-1)
        patch_embeddings = F.normalize(self.project_patches(tokens[:, class_count:]), dim=-1)
        logits = self.log_scale.exp() * class_embeddings @ patch_embeddings.transpose(1, 2)
        return logits.reshape(batch_size, class_count, height, width)
