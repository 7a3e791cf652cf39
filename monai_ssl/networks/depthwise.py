"""A depthwise convolution with a fast backward pass on a CPU, where torch's takes half of an EfficientNet's step."""

from itertools import product
from typing import Any, override

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class _DepthwiseConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        output = F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))
        ctx.save_for_backward(x.to(output.dtype), weight)
        ctx.stride = stride
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, None]:  # type: ignore[override]
        x, weight = ctx.saved_tensors
        stride = ctx.stride
        kernel_size = weight.shape[-1]
        padding = kernel_size // 2
        height, width = grad_output.shape[2:]

        padded = F.pad(x, [padding] * 4)
        kernel_gradients = []
        for row, column in product(range(kernel_size), repeat=2):
            window = padded[:, :, row : row + stride * height : stride, column : column + stride * width : stride]
            kernel_gradients.append((window * grad_output).sum((0, 2, 3)))
        grad_weight = torch.stack(kernel_gradients, 1).view(weight.shape)

        dtype = grad_output.dtype if stride == 1 else weight.dtype  # A strided convolution has no fast bf16 kernel.
        grad_input, _, _ = torch.ops.aten.convolution_backward(
            grad_output.to(dtype),
            x.to(dtype),
            weight.to(dtype),
            bias_sizes=None,
            stride=[stride] * 2,
            padding=[padding] * 2,
            dilation=[1, 1],
            transposed=False,
            output_padding=[0, 0],
            groups=len(weight),
            output_mask=[True, False, False],
        )
        return grad_input, grad_weight, None


class DepthwiseConv2d(nn.Conv2d):
    """A depthwise `nn.Conv2d` that uses the fast backward pass when it is trained on a CPU."""

    @override
    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and self.training and torch.is_grad_enabled():
            return _DepthwiseConvolution.apply(x, self.weight, self.stride[0])
        return super().forward(x)


def convert_depthwise_layers(network: nn.Module) -> nn.Module:
    """Convert depthwise convolutions to `DepthwiseConv2d` in place, where that is faster.

    Args:
        network: Any module.

    Returns:
        `network`, with the same parameters.
    """
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _is_convertible(layer):
            layer.__class__ = DepthwiseConv2d
    return network


def _is_convertible(layer: nn.Conv2d) -> bool:
    kernel_size = layer.kernel_size[0]
    stride = layer.stride[0]
    return (
        layer.groups == layer.in_channels == layer.out_channels > 1
        and layer.kernel_size == (kernel_size, kernel_size)
        and layer.stride == (stride, stride)
        and layer.padding == (kernel_size // 2, kernel_size // 2)
        and layer.dilation == (1, 1)
        and layer.bias is None
        and kernel_size * stride > 3  # torch is fast enough on 3x3 kernels of stride 1.
    )
