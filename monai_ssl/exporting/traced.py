"""Writes a traced network as ONNX or TorchScript. Each file is compared with PyTorch before it is kept."""

import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from monai.data import save_net_with_metadata
from torch import Tensor, nn

from data_prep.errors import InputError
from data_prep.io.atomic import write_atomically
from monai_ssl.config.plan import Plan
from monai_ssl.exporting.onnx_resize import PortableResize
from monai_ssl.inferers.openvino_model import OpenVINOModel, compute_checksum
from monai_ssl.networks import EncoderDecoder, Ensemble
from monai_ssl.run_directory import RunFolder

MAX_PROBABILITY_ERROR = 0.01
# At an odd size, the trace includes the padding and the resizing of position embeddings that other sizes need.
TRACE_SIZE_INCREMENT = 19


def _create_images(plan: Plan, count: int, size_increment: int = 0) -> Tensor:
    size = [length + size_increment for length in plan.apply_prediction_zoom().patch]
    return torch.rand(count, plan.scaling.channels, *size, generator=torch.Generator().manual_seed(0))


def _accepts_any_size(network: nn.Module) -> bool:
    if isinstance(network, Ensemble):
        return all(map(_accepts_any_size, network.members))
    return isinstance(network, EncoderDecoder)  # Tracing may fix the image size of a custom network.


def _write_verified(
    path: Path, plan: Plan, network: nn.Module, serialize: Callable[[Tensor], bytes], load: Callable[[Path], Callable]
) -> None:
    """Write a traced network if it agrees with PyTorch on another batch and image size.

    Args:
        path: The output file.
        plan: The image size.
        network: The reference.
        serialize: Traces the network on an example batch.
        load: Opens a written file as a function from images to logits.
    """
    example = _create_images(plan, 2, TRACE_SIZE_INCREMENT if _accepts_any_size(network) else 0)
    images = _create_images(plan, 3)
    with write_atomically(path) as temporary_path, torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Tracing warns of each size that it fixes. The comparison covers those.
        try:
            temporary_path.write_bytes(serialize(example))
            error = float((load(temporary_path)(images).softmax(1) - network(images).softmax(1)).abs().max())
        except (RuntimeError, ValueError, TypeError) as cause:
            raise InputError(f"The network cannot be written as {path.name}: {str(cause)[:120]!r}.") from cause
        if not error <= MAX_PROBABILITY_ERROR:
            raise InputError(f"{path.name} was not written: its probabilities differ from PyTorch's by {error:.3f}.")


def write_onnx(run: RunFolder, plan: Plan, network: nn.Module) -> None:
    """Write a run's models/model.onnx.

    Args:
        run: A run that has its model.pt.
        plan: Its plan.
        network: The network with those weights, on the CPU and in eval mode.
    """
    dynamic_axes = {0: "batch"}
    if _accepts_any_size(network):
        dynamic_axes |= {axis + 2: f"side{axis}" for axis in range(len(plan.patch))}

    def serialize(example: Tensor) -> bytes:
        buffer = io.BytesIO()
        with PortableResize():
            torch.onnx.export(
                network,
                (example,),
                buffer,  # type: ignore[arg-type]
                dynamo=False,  # The tracing exporter takes a tenth of the time.
                input_names=["image"],
                output_names=["logits"],
                dynamic_axes={"image": dynamic_axes, "logits": dynamic_axes},
            )
        model = onnx.load_from_string(buffer.getvalue())
        metadata = {
            "weights": compute_checksum(run.model),
            "any_size": str(_accepts_any_size(network)),
            "size": str(list(plan.apply_prediction_zoom().patch)),
        }
        onnx.helper.set_model_props(model, metadata)
        return model.SerializeToString()

    _write_verified(run.onnx, plan, network, serialize, lambda path: OpenVINOModel(path, network, use_fp32=True).run)


def write_torchscript(run: RunFolder, plan: Plan, network: nn.Module) -> None:
    """Write a run's models/model.ts, with its metadata and inference config embedded.

    Args:
        run: A run that has those configs.
        plan: Its plan.
        network: The trained network, on the CPU and in eval mode.
    """

    def serialize(example: Tensor) -> bytes:
        traced = io.BytesIO()
        save_net_with_metadata(
            torch.jit.trace(network, example),
            traced,
            meta_values=run.read_metadata(),
            more_extra_files={run.inference.name: run.inference.read_bytes()},
        )
        # The debug records list the path of every script on the call stack.
        stripped = io.BytesIO()
        with zipfile.ZipFile(traced) as source, zipfile.ZipFile(stripped, "w") as target:
            for entry in source.infolist():
                if not entry.filename.endswith(".debug_pkl"):
                    target.writestr(entry, source.read(entry))
        return stripped.getvalue()

    _write_verified(run.torchscript, plan, network, serialize, torch.jit.load)
