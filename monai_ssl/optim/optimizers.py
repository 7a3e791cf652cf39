"""Creates optimizers with a peak learning rate per layer."""

from collections.abc import Callable, Sequence
from typing import TypedDict

import torch
from torch import nn

from data_prep.errors import InputError
from monai_ssl.config.sections import OptimizerConfig
from monai_ssl.networks.vit_encoder import ViTEncoder
from monai_ssl.optim.muon import Muon, is_wide_matrix

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "muon": torch.optim.AdamW,  # For the parameters that Muon does not take.
}
SGD_ARGUMENTS = ("momentum", "nesterov")
ADAM_ARGUMENTS = ("betas", "eps")
LAYER_DECAY = 0.85
DISCRIMINATOR_LEARNING_RATE = 1e-4


class _ParameterGroup(TypedDict):
    params: list[nn.Parameter]
    peak: float


def get_learning_rate_factors(network: nn.Module, config: OptimizerConfig) -> dict[nn.Parameter, float]:
    """Return each parameter's factor on the learning rate.

    Pretrained layers get lower rates than new ones, and a transformer's early blocks the lowest.

    Args:
        network: A network, whose pretrained part is its attribute `encoder`.
        config: The factors of the encoder, the transformer and its head.
    """
    factors = dict.fromkeys(network.parameters(), 1.0)
    encoder = getattr(network, "encoder", None)
    if isinstance(encoder, ViTEncoder) and config.transformer is not None:
        blocks = list(encoder.vit.blocks)
        factors = dict.fromkeys(factors, config.transformer_head)
        factors |= dict.fromkeys(encoder.parameters(), config.transformer * LAYER_DECAY ** len(blocks))
        for depth, block in enumerate(reversed(blocks)):
            factors |= dict.fromkeys(block.parameters(), config.transformer * LAYER_DECAY**depth)
    elif isinstance(encoder, nn.Module):
        factors |= dict.fromkeys(encoder.parameters(), config.encoder)
    return factors


def _group_by_peak(peaks: dict[nn.Parameter, float]) -> list[_ParameterGroup]:
    return [
        {"params": [parameter for parameter in peaks if peaks[parameter] == peak], "peak": peak}
        for peak in sorted(set(peaks.values()), reverse=True)
    ]


def _get_torch_arguments(config: OptimizerConfig) -> dict[str, object]:
    names = ("weight_decay", *SGD_ARGUMENTS, *ADAM_ARGUMENTS)
    arguments = {name: getattr(config, name) for name in names if getattr(config, name) is not None}
    for name in ADAM_ARGUMENTS if config.name == "sgd" else SGD_ARGUMENTS:
        if name in arguments:
            raise InputError(f"The setting 'optimizer.{name}' does not apply to {config.name}. Set it to null.")
    return arguments


def _get_muon_parameters(network: nn.Module) -> set[nn.Parameter]:
    # Orthogonalizing a transformer's many matrices would add a third to the step time.
    transformers = [module for module in network.modules() if isinstance(module, ViTEncoder)]
    excluded = {parameter for transformer in transformers for parameter in transformer.parameters()}
    return {parameter for parameter in network.parameters() if is_wide_matrix(parameter)} - excluded


def create_optimizers(
    networks: Sequence[nn.Module], config: OptimizerConfig, discriminator: nn.Module | None = None
) -> list[torch.optim.Optimizer]:
    """Return optimizers that together hold each trainable parameter once.

    Args:
        networks: The segmentation networks.
        config: Their optimizer.
        discriminator: A network that is trained with Adam, if the method has one.
    """
    peaks: dict[nn.Parameter, float] = {}
    muon_peaks: dict[nn.Parameter, float] = {}
    for network in networks:
        muon_parameters = _get_muon_parameters(network) if config.name == "muon" else set()
        for parameter, factor in get_learning_rate_factors(network, config).items():
            if parameter.requires_grad:
                (muon_peaks if parameter in muon_parameters else peaks)[parameter] = config.lr * factor
    optimizers = []
    if peaks:
        arguments = _get_torch_arguments(config)
        optimizers.append(OPTIMIZERS[config.name](_group_by_peak(peaks), lr=config.lr, fused=True, **arguments))
    if muon_peaks:
        optimizers.append(Muon(_group_by_peak(muon_peaks), config.lr, config.weight_decay or 0.0))
    if discriminator is not None:
        groups = _group_by_peak(dict.fromkeys(discriminator.parameters(), DISCRIMINATOR_LEARNING_RATE))
        optimizers.append(OPTIMIZERS["adam"](groups, betas=(0.9, 0.99), fused=True))
    return optimizers
