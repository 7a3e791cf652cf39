"""Runs a network's ONNX file with OpenVINO on a CPU."""

import copy
import json
import sys
import threading
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from data_prep.errors import InputError
from monai_ssl.hardware import has_native_bf16
from monai_ssl.inferers.quantization import (
    ActivationRanges,
    create_range_model,
    find_quantizable_layers,
    quantize_model,
)

# OpenVINO's Python binding initializes itself during its first inference, and deadlocks if two threads meet there.
_COMPILE_LOCK = threading.Lock()


def compute_checksum(path: Path) -> str:
    """Return the CRC-32 of the file at `path`."""
    return str(zlib.crc32(path.read_bytes()))


def _import_openvino() -> Any:
    # If it can import its telemetry package, OpenVINO reports its own import over the network.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def _infer(compiled_model: Any, batch: Tensor) -> Tensor:
    # A request per call lets threads share the compiled model.
    return torch.from_numpy(compiled_model.create_infer_request().infer(batch.contiguous().numpy())[0])


class OpenVINOModel:
    """Maps a batch to logits with OpenVINO.

    Args:
        path: The ONNX file.
        network: The same network in PyTorch, for image sizes that the file does not support.
        use_fp32: Compute in fp32 even where the CPU has bf16.
        zoom: The zoom of the inferer's test-time augmentation, whose size is compiled separately.
    """

    def __init__(self, path: Path, network: nn.Module, use_fp32: bool = False, zoom: float = 1.0) -> None:
        self.network = network
        self.zoom = zoom
        self.core = _import_openvino().Core()
        self.model = self.core.read_model(path.read_bytes())
        properties = self.model.get_rt_info(["framework"]).astype(dict)
        self.metadata = {key: value.astype(str) for key, value in properties.items()}
        self.accepts_any_size = self.metadata.get("any_size") == "True"
        self.options: dict[str, object] = {
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        if use_fp32 or not has_native_bf16(torch.device("cpu")):  # On Arm, the default is fp16.
            self.options["INFERENCE_PRECISION_HINT"] = "f32"
        self.compiled_models: dict[tuple[int, ...] | None, object] = {}

    @cached_property
    def with_two_streams(self) -> Self:
        """The same model for two concurrent callers, each on half of the cores."""
        model = copy.copy(self)
        model.options = self.options | {"NUM_STREAMS": 2}
        model.compiled_models = {}
        return model

    def measure_ranges(self, batches: Sequence[Tensor]) -> ActivationRanges:
        """Return the input range of each quantizable layer over `batches`."""
        torch.set_flush_denormal(False)
        with _COMPILE_LOCK:
            compiled_model = self.core.compile_model(create_range_model(self.model), "CPU", self.options)
            extremes = np.array([compiled_model(batch.contiguous().numpy()).to_tuple() for batch in batches])
        ranges = np.stack([extremes[:, 0::2].min(0), extremes[:, 1::2].max(0)], 1)
        return dict(zip(find_quantizable_layers(self.model), ranges.tolist(), strict=True))

    def quantize(self, ranges: ActivationRanges) -> Self:
        """Return the same model with int8 convolutions, whose inputs lie in `ranges`."""
        model = copy.copy(self)
        vars(model).pop("with_two_streams", None)
        model.model = quantize_model(self.model, ranges)
        model.compiled_models = {}
        return model

    def run(self, batch: Tensor, static_shape: bool = False) -> Tensor:
        """Return the logits from OpenVINO.

        Args:
            batch: Shape (B, C, *spatial).
            static_shape: Compile the model for this shape alone, which is up to 1.5 times as fast.
        """
        torch.set_flush_denormal(False)  # In that mode, which training sets, OpenVINO infers wrong transformer shapes.
        shape = tuple(batch.shape) if static_shape else None
        with _COMPILE_LOCK:
            if shape not in self.compiled_models:
                model = self.model.clone()
                if shape:
                    model.reshape(list(shape))
                self.compiled_models[shape] = self.core.compile_model(model, "CPU", self.options)
                return _infer(self.compiled_models[shape], batch)
        return _infer(self.compiled_models[shape], batch)

    def __call__(self, batch: Tensor) -> Tensor:
        """Return the logits of `batch`, from the fastest runtime that supports its size."""
        size = list(batch.shape[2:])
        planned_size = json.loads(self.metadata["size"])
        if size != planned_size and not self.accepts_any_size:
            return self.network(batch)
        if size in (planned_size, [round(self.zoom * length) for length in planned_size]):
            return torch.cat([self.run(sample, static_shape=True) for sample in batch.split(1)])
        return self.run(batch)


def _apply_int8_ranges(model: OpenVINOModel, path: Path) -> OpenVINOModel:
    # The int8 kernels are measured on x86 only.
    if not (path.is_file() and torch.cpu.get_capabilities().get("avx2")):
        return model
    calibration = json.loads(path.read_bytes())
    has_same_layers = calibration["ranges"].keys() == find_quantizable_layers(model.model).keys()
    is_current = has_same_layers and calibration["weights"] == model.metadata["weights"]
    return model.quantize(calibration["ranges"]) if is_current else model


def load_openvino_model(
    path: Path, network: nn.Module, weights: Path, zoom: float = 1.0, int8_ranges: Path | None = None
) -> OpenVINOModel | None:
    """Return the model in an ONNX file, or None if that is absent or was exported from other weights.

    Args:
        path: The ONNX file.
        network: The same network in PyTorch.
        weights: The file of that network's weights.
        zoom: The zoom of the inferer's test-time augmentation.
        int8_ranges: The file of the activation ranges. It is used if it exists and belongs to those weights.
    """
    if not path.is_file():
        return None
    try:
        model = OpenVINOModel(path, network, zoom=zoom)
    except RuntimeError as error:
        raise InputError(
            f"{path} is damaged. Copy the run again, or delete that file to predict without it."
        ) from error
    if model.metadata.get("weights") != compute_checksum(weights):
        return None
    return _apply_int8_ranges(model, int8_ranges) if int8_ranges else model
