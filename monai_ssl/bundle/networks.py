"""Instantiates a plan's networks."""

import sys
from pathlib import Path
from pydoc import locate

import torch
from torch import nn

from data_prep.errors import InputError
from monai_ssl.bundle.arguments import validate_arguments
from monai_ssl.config.sections import NetworkConfig
from monai_ssl.run_directory import RunFolder

MIN_MATCHING_FRACTION = 0.8


def instantiate_network(config: NetworkConfig, weights: bool | Path = False, section: str = "network") -> nn.Module:
    """Return a new network.

    Args:
        config: Its class and arguments.
        weights: For a network with an encoder: whether to download pretrained weights, or their directory.
        section: The config's key in the plan, for error messages.
    """
    cls = locate(config.target)
    if not isinstance(cls, type):
        raise InputError(f"There is no class {config.target}. Check the dotted path, and that it can be imported.")
    arguments = validate_arguments(
        cls, config.arguments, section, reserved=("pretrained",) if "encoder" in config.arguments else ()
    )
    if "encoder" in arguments:
        arguments["pretrained"] = weights if isinstance(weights, bool) else str(weights)
    return cls(**arguments)


def load_matching_weights(network: nn.Module, run: RunFolder) -> None:
    """Initialize a network from an earlier run. Layers of another shape, such as a head for other classes, are kept.

    Args:
        network: The new network.
        run: A finished run with the same architecture. An ensemble gives its first member.
    """
    state = network.state_dict()
    stored_state = torch.load(run.model, map_location="cpu", weights_only=True)
    stored_state = {name.removeprefix("members.0."): value for name, value in stored_state.items()}
    matching = {
        name: value for name, value in stored_state.items() if name in state and value.shape == state[name].shape
    }
    if len(matching) < MIN_MATCHING_FRACTION * len(state):
        target = run.read_record().plan.network.target
        raise InputError(f"The run {run.path} has another network, {target}. Choose that one with --network.")
    network.load_state_dict(matching, strict=False)
    if new_names := sorted(state.keys() - matching.keys()):
        print(
            f"These layers do not match the earlier run and are reinitialized: {', '.join(new_names)}.", file=sys.stderr
        )
