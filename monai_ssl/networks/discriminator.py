"""The discriminator of the adversarial methods."""

from itertools import pairwise

from monai.networks.layers import Conv
from torch import Tensor, nn
from torch.func import functional_call


class Discriminator(nn.Sequential):
    """Five convolutions of kernel size 4 and stride 2, with one output logit for every 32 pixels along each axis.

    Args:
        spatial_dims: The number of spatial dimensions, 2 or 3.
        in_channels: The number of input channels.
    """

    def __init__(self, spatial_dims: int, in_channels: int) -> None:
        super().__init__()
        conv_type = Conv["conv", spatial_dims]
        base_width = 64 if spatial_dims == 2 else 16
        widths = [in_channels, base_width, 2 * base_width, 4 * base_width, 8 * base_width]
        for input_width, output_width in pairwise(widths):
            self.append(conv_type(input_width, output_width, 4, stride=2, padding=1))
            self.append(nn.LeakyReLU(0.2, inplace=True))
        self.append(conv_type(widths[-1], 1, 4, stride=2, padding=1))


def call_frozen(module: nn.Module, x: Tensor) -> Tensor:
    """Return `module(x)` with a gradient for `x` but none for the module's parameters.

    The generator's and the discriminator's losses can then be summed for one backward pass.

    Args:
        module: The discriminator.
        x: Its input.
    """
    detached_parameters = {name: parameter.detach() for name, parameter in module.named_parameters()}
    return functional_call(module, detached_parameters, (x,))
