"""The base class of the segmentation networks, and their common operations."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Logits, or one tensor of logits for each supervised head.
Outputs = Tensor | list[Tensor]


def resize(x: Tensor, size: Sequence[int]) -> Tensor:
    """Return a batch resized by bilinear or trilinear interpolation.

    Args:
        x: A tensor of shape (B, C, *spatial), with two or three spatial dimensions.
        size: The output's spatial size.
    """
    return F.interpolate(x, size=list(size), mode="bilinear" if x.ndim == 4 else "trilinear", align_corners=False)


def average_heads(outputs: Outputs) -> Tensor:
    """Return float32 logits, averaged over the heads if there are several.

    Args:
        outputs: A network's output.
    """
    return (outputs if isinstance(outputs, Tensor) else torch.stack(outputs).mean(0)).float()


def create_conv_block(in_channels: int, out_channels: int, kernel_size: int = 3) -> nn.Sequential:
    """Return a 2D convolution that preserves the spatial size, followed by batch normalization and ReLU.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        kernel_size: The odd size of the kernel.
    """
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class EncoderDecoder(nn.Module):
    """Maps images of any size, scaled to 0-1, to logits of the same size.

    A subclass implements `encode` and `decode`. If it has several supervised heads, its output is their list in
    training mode and their mean in evaluation mode.

    Attributes:
        stride: The encoder's downsampling factor. Images are padded to a multiple of it.
    """

    stride = 1

    def encode(self, x: Tensor) -> list[Tensor]:
        """Return channel-first feature maps, from the highest resolution to the lowest.

        Args:
            x: Padded images of shape (B, C, *spatial).
        """
        raise NotImplementedError

    def decode(self, features: list[Tensor]) -> Outputs:
        """Return logits at any resolution.

        Args:
            features: The result of `encode`.
        """
        raise NotImplementedError

    def pad(self, x: Tensor) -> Tensor:
        """Return images padded with zeros at the end of each spatial axis, to a multiple of `stride`.

        Args:
            x: Images of shape (B, C, *spatial).
        """
        padding = []
        for length in reversed(x.shape[2:]):
            padding += [0, self._round_up_to_stride(length) - length]
        return F.pad(x, padding) if torch.jit.is_tracing() or any(padding) else x

    def decode_logits(self, features: list[Tensor], size: Sequence[int]) -> Outputs:
        """Return float32 logits at the resolution of the images, without the padding.

        Args:
            features: The result of `encode`.
            size: The images' spatial size before padding.
        """
        padded_size = [self._round_up_to_stride(length) for length in size]
        crop_slices = (slice(None), slice(None), *(slice(length) for length in size))
        outputs = self.decode(features)
        heads = [outputs] if isinstance(outputs, Tensor) else outputs
        # Upsampling, softmax and the losses are several times slower on channels-last tensors with few channels.
        heads = [head.float().contiguous() for head in heads]
        heads = [head if list(head.shape[2:]) == padded_size else resize(head, padded_size) for head in heads]
        heads = [head[crop_slices] for head in heads]
        if len(heads) == 1:
            return heads[0]
        return heads if self.training else average_heads(heads)

    def forward(self, x: Tensor) -> Outputs:
        """Return logits of shape (B, classes, *spatial).

        Args:
            x: Images of shape (B, C, *spatial), scaled to 0-1.
        """
        return self.decode_logits(self.encode(self.pad(x)), x.shape[2:])

    def _round_up_to_stride(self, length: int) -> int:
        return (length + self.stride - 1) // self.stride * self.stride
