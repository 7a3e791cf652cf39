"""A timm vision transformer as a feature extractor."""

from collections.abc import Sequence

import torch
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from data_prep.errors import InputError
from monai_ssl.networks.pretrained import Standardize, create_encoder


class ViTEncoder(nn.Module):
    """Extracts the normalized outputs of selected transformer blocks as feature maps.

    Args:
        name: The timm name of a plain vision transformer.
        in_channels: The number of image channels.
        image_size: The image size in pixels that the position embeddings are learned for.
        taps: The numbers of the blocks whose outputs are returned, counted from 1. Later blocks are removed.
        frozen: The number of leading blocks that are not trained. Unless it is 0, the embeddings are frozen too.
        pretrained: True to download the weights, a directory that contains them, or False for random ones.

    Attributes:
        vit: The timm model.
        patch_size: The side length of a patch in pixels.
        embed_dim: The number of channels of each feature map.
    """

    def __init__(
        self, name: str, in_channels: int, image_size: int, taps: Sequence[int], frozen: int, pretrained: bool | str
    ) -> None:
        super().__init__()
        if not name.startswith(("vit_", "deit")):
            raise InputError(f"This network needs a plain vision transformer (vit_...) as its encoder, not {name}.")
        vit = create_encoder(name, pretrained, in_chans=in_channels, num_classes=0, dynamic_img_size=True)
        vit.blocks = vit.blocks[: max(taps)]
        if frozen:
            vit.requires_grad_(False)
            vit.blocks[frozen:].requires_grad_(True)
            vit.norm.requires_grad_(True)
        self.patch_size = vit.patch_embed.patch_size[0]
        self.embed_dim = vit.embed_dim
        self.block_indices = [block_number - 1 for block_number in taps]
        self.standardize = Standardize(name, in_channels)
        self.vit = vit

        grid_size = (max(1, round(image_size / self.patch_size)),) * 2
        prefix_token_count = 0 if vit.no_embed_class else vit.num_prefix_tokens
        position_embeddings = resample_abs_pos_embed(
            vit.pos_embed.data, list(grid_size), vit.patch_embed.grid_size, prefix_token_count
        )
        vit.pos_embed = nn.Parameter(position_embeddings, vit.pos_embed.requires_grad)
        vit.patch_embed.grid_size = grid_size

    def forward(self, x: Tensor) -> list[Tensor]:
        """Return a feature map of shape (B, embed_dim, H / patch_size, W / patch_size) for each of `taps`.

        Args:
            x: Images of shape (B, C, H, W), scaled to 0-1. H and W are multiples of `patch_size`.
        """
        # In bf16 on a CPU, fused attention is three times slower than plain matrix products.
        for block in self.vit.blocks:
            block.attn.fused_attn = x.is_cuda or not torch.is_autocast_enabled("cpu")
        outputs = self.vit.forward_intermediates(
            self.standardize(x), self.block_indices, norm=True, output_fmt="NLC", intermediates_only=True
        )
        grid_size = [length // self.patch_size for length in x.shape[2:]]
        return [tokens.reshape(-1, *grid_size, self.embed_dim).permute(0, 3, 1, 2) for tokens in outputs]
