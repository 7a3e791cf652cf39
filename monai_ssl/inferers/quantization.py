"""Rewrites an OpenVINO model so that its convolutions compute in int8."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import nn

from monai_ssl.hardware import CONVOLUTIONS

# The lowest and the highest input of each quantized convolution, by its name.
type ActivationRanges = Mapping[str, Sequence[float]]

MIN_CONVOLUTION_PARAMETERS = 400_000
ACTIVATION_LEVELS = 256
INT8_LIMIT = 127
# Weights use half of the int8 range, since sums of larger products saturate on CPUs without VNNI.
MAX_WEIGHT_LEVEL = 62


def benefits_from_int8(network: nn.Module) -> bool:
    """Return whether `network` is large and mostly convolutional. A transformer is no faster in int8."""
    convolution_count = sum(layer.weight.numel() for layer in network.modules() if isinstance(layer, CONVOLUTIONS))
    total_count = sum(parameter.numel() for parameter in network.parameters())
    return convolution_count >= max(MIN_CONVOLUTION_PARAMETERS, total_count / 2)


def find_quantizable_layers(model: Any) -> dict[str, Any]:
    """Return the convolutions of `model` by name, except those at its input and output, which lose most accuracy."""
    preceding_names: dict[str, set[str]] = {}  # For each node, the convolutions that it depends on.
    convolutions: dict[str, Any] = {}
    for node in model.get_ordered_ops():
        inputs = [value.get_node() for value in node.input_values()]
        names = [source.get_friendly_name() for source in inputs]
        preceding_names[node.get_friendly_name()] = set(convolutions.keys() & names).union(
            *(preceding_names[name] for name in names)
        )
        if node.get_type_name() == "Convolution" and inputs[1].get_type_name() == "Constant":
            convolutions[node.get_friendly_name()] = node
    followed_names = set().union(*(preceding_names[name] for name in convolutions))
    return {name: node for name, node in convolutions.items() if preceding_names[name] and name in followed_names}


def create_range_model(model: Any) -> Any:
    """Return a model whose outputs are the minimum and the maximum input of each quantizable layer of `model`."""
    from openvino import Model, opset13

    model = model.clone()
    outputs = []
    for layer in find_quantizable_layers(model).values():
        activations = layer.input_value(0)
        axes = np.arange(len(activations.get_partial_shape()))
        outputs += [opset13.reduce_min(activations, axes), opset13.reduce_max(activations, axes)]
    return Model(outputs, model.get_parameters())


def round_preserving_sums(values: np.ndarray) -> np.ndarray:
    """Return `values` rounded up or down, so that each sum over the last axis changes by at most 0.5.

    Neighboring activations are similar, so a kernel's rounding errors then cancel (SQuant, Guo et al., 2022).
    """
    rounded = values.round()
    errors = values - rounded
    deficits = errors.sum(-1, keepdims=True).round()
    directions = np.sign(deficits)
    ranks = (-errors * directions).argsort(-1).argsort(-1)
    return rounded + directions * (ranks < np.abs(deficits))


def _quantize_weights(layer: Any) -> None:
    from openvino import opset13

    weights = layer.input_value(1).get_node().get_data()
    steps = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True).clip(1e-8) / MAX_WEIGHT_LEVEL
    kernel_size = weights[0, 0].size
    levels = round_preserving_sums((weights / steps).reshape(-1, kernel_size if kernel_size > 1 else weights.shape[1]))
    constant = opset13.constant(levels.reshape(weights.shape) * steps, np.float32)
    bounds = -INT8_LIMIT * steps, INT8_LIMIT * steps
    quantizer = opset13.fake_quantize(constant, *bounds, *bounds, 2 * INT8_LIMIT + 1)
    layer.input(1).replace_source_output(quantizer.output(0))


def _quantize_input(layer: Any, low: float, high: float) -> None:
    from openvino import opset13

    activations = layer.input_value(0)
    if activations.get_node().get_type_name() == "FakeQuantize":
        return
    low = min(low, 0)
    step = (max(high, 1e-6) - low) / (ACTIVATION_LEVELS - 1)
    low = round(low / step) * step  # Zero, which pads every convolution, must be a level.
    bounds = np.float32(low), np.float32(low + (ACTIVATION_LEVELS - 1) * step)
    ports = activations.get_target_inputs()
    quantizer = opset13.fake_quantize(activations, *bounds, *bounds, ACTIVATION_LEVELS)
    for port in ports:
        # A residual sum reads the quantized values too, so that the producer need not also write fp32.
        if port.get_node().get_type_name() in ("Add", "Convolution"):
            port.replace_source_output(quantizer.output(0))


def quantize_model(model: Any, ranges: ActivationRanges) -> Any:
    """Return a copy of `model` with quantized weights and activations.

    Args:
        model: An OpenVINO model.
        ranges: The input range of each of its quantizable layers.
    """
    model = model.clone()
    for name, layer in find_quantizable_layers(model).items():
        _quantize_weights(layer)
        _quantize_input(layer, *ranges[name])
    model.validate_nodes_and_infer_types()
    return model
