"""Inference from a file to a mask."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np
import torch
from monai.inferers import Inferer
from monai.networks import eval_mode
from monai.transforms import Compose
from torch import nn

from data_prep.errors import InputError
from data_prep.io.scan import Scan
from monai_ssl.hardware import move_to_device, pick_device, use_single_torch_thread
from monai_ssl.inferers.openvino_model import OpenVINOModel, load_openvino_model
from monai_ssl.transforms.dictionary import DataDict

MAX_PARALLEL_VOXELS = 2**23  # Up to this size, three scans are in memory at once.


class InferenceInput(TypedDict):
    """One scan to segment.

    Attributes:
        image: A path that `read_image` takes, one path per channel, or a scan.
        name: The output name, without extension.
        spacing: The spacing in millimeters, in place of the file's.
        error: Why the files are not a usable scan, if their listing shows that.
    """

    image: Path | tuple[Path, ...] | Scan
    name: NotRequired[str]
    spacing: NotRequired[tuple[float, ...] | None]
    error: NotRequired[str | None]


class Prediction(TypedDict):
    """The result for one scan.

    Attributes:
        scan: The scan as it was read.
        pred: Class indices (frames, *spatial) on the scan's grid.
        confidence: The Dice that the probabilities expect of their own argmax.
        name: The input's name.
        probabilities: Shape (frames * classes, *spatial), if they were requested.
    """

    scan: Scan
    pred: np.ndarray
    confidence: float
    name: NotRequired[str]
    probabilities: NotRequired[np.ndarray]


def _load_weights(network: nn.Module, path: Path) -> None:
    try:
        network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing. Give the directory of a finished run as bundle_root.") from error
    except Exception as error:  # A damaged file fails in zipfile, pickle or torch, each with its own exception.
        raise InputError(f"{path} is damaged or holds another network's weights. Copy the run again.") from error


def _apply_transforms(transform: Callable, data: Mapping) -> DataDict:
    # When a transform raises, Compose would log the patient's data and wrap the message.
    for step in transform.transforms if isinstance(transform, Compose) else [transform]:
        data = step(data)
    return dict(data)


class Pipeline:
    """Preprocessing, inferer and postprocessing around a network.

    Args:
        preprocessing: Replaces `image` by samples, and adds `scan` and `frames`.
        network: The network.
        inferer: Maps samples to probabilities.
        postprocessing: Replaces the probabilities in `pred` by class indices, and adds `confidence`.
        device: The network's device.
        weights: A state dict that is loaded at the first call. None uses the network as it is.
        onnx: An ONNX file of those weights, which replaces the network on a CPU.
        openvino: Whether to use that file.
        int8_ranges: The activation ranges with which that file's convolutions can compute in int8.
        int8: Whether to use those ranges.
    """

    def __init__(
        self,
        preprocessing: Callable,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Callable,
        device: torch.device,
        weights: str | Path | None = None,
        onnx: str | Path | None = None,
        openvino: bool = True,
        int8_ranges: str | Path | None = None,
        int8: bool = True,
    ) -> None:
        self.preprocessing = preprocessing
        self.network = network
        self.inferer = inferer
        self.postprocessing = postprocessing
        self.device = pick_device(device)
        self.forward: Callable = network
        self._pending_weights = Path(weights) if weights else None
        self._onnx = Path(onnx) if onnx and openvino else None
        self._int8_ranges = Path(int8_ranges) if int8_ranges and int8 else None

    def load_weights(self) -> None:
        """Load the weights, unless that is done."""
        if self._pending_weights is None:
            return
        _load_weights(self.network, self._pending_weights)
        move_to_device(self.network, self.device).eval()
        if self._onnx and self.device.type == "cpu":
            zoom = getattr(self.inferer, "zoom", 1.0)
            model = load_openvino_model(self._onnx, self.network, self._pending_weights, zoom, self._int8_ranges)
            self.forward = model or self.network
        self._pending_weights = None

    def _segment(self, data: DataDict, forward: Callable) -> DataDict:
        with eval_mode(self.network):
            data["pred"] = self.inferer(data.pop("image").unflatten(0, (data.get("frames", 1), -1)), forward)
            data["pred"] = data["pred"].flatten(0, 1)
        result = _apply_transforms(self.postprocessing, data)
        del data["pred"]  # The caller's reference would keep the probabilities in memory.
        return result

    def _load_scan(self, item: InferenceInput, forward: Callable) -> DataDict:
        """Return the preprocessed item. A small scan under OpenVINO is segmented too, and then has `pred`."""
        if error := item.get("error"):
            raise InputError(error)
        with use_single_torch_thread() if self.device.type == "cpu" else nullcontext():
            data = _apply_transforms(self.preprocessing, item)
            is_small = "scan" in data and max(data["scan"].array.size, data["image"].numel()) <= MAX_PARALLEL_VOXELS
            # A model of fixed size may fall back to torch, which needs all threads.
            if is_small and isinstance(forward, OpenVINOModel) and forward.accepts_any_size:
                return self._segment(data, forward)
        return data

    def _complete(self, data: DataDict) -> Prediction:
        return cast(Prediction, data if "pred" in data else self._segment(data, self.forward))

    def __call__(self, item: InferenceInput) -> Prediction:
        """Return the prediction for `item`."""
        self.load_weights()
        return self._complete(self._load_scan(item, self.forward))

    def map_collecting_errors(self, items: Iterable[InferenceInput]) -> Iterator[Prediction | InputError]:
        """Yield the prediction for each of `items` in order, or the error that makes it unusable.

        OpenVINO takes small scans two at a time. Otherwise the next scan is read during each inference.
        """
        self.load_weights()
        unread = deque(items)
        pending: deque[Future[DataDict]] = deque()
        forward = self.forward
        worker_count = 1
        if isinstance(forward, OpenVINOModel) and len(unread) > 1 and torch.get_num_threads() > 1:
            forward = forward.with_two_streams
            worker_count = 2
        max_pending = 2
        with ThreadPoolExecutor(worker_count) as pool:
            while unread or pending:
                while unread and len(pending) < max_pending:
                    pending.append(pool.submit(self._load_scan, unread.popleft(), forward))
                result: Prediction | InputError
                try:
                    data = pending.popleft().result()
                    max_pending = 3 if "pred" in data else 2
                    result = self._complete(data)
                except InputError as error:
                    result = error
                yield result

    def map(self, items: Iterable[InferenceInput]) -> Iterator[Prediction]:
        """Yield the prediction for each of `items` in order. The first unusable one raises its error."""
        for result in self.map_collecting_errors(items):
            if isinstance(result, InputError):
                raise result
            yield result
