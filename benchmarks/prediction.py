"""A loaded model on its test cases, through each runtime, beside eager fp32 PyTorch.

    python benchmarks/prediction.py RUN [CASES]

The network's time is that of the passes that one case needs. A case goes from its file to its mask, with test-time
augmentation and post-processing, as part of a directory. Each time is the smaller of two rounds, in which the runtimes
take turns.
"""

import copy
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

from data_prep.dataset.manifest import Dataset
from monai_ssl import Model
from monai_ssl.hardware import create_autocast
from monai_ssl.inferers import Pipeline
from monai_ssl.inferers.openvino_model import load_openvino_model
from monai_ssl.metrics import score_case

BASELINE = "Eager fp32 PyTorch"
ROUND_COUNT = 2


def create_runtimes(model: Model) -> dict[str, Callable]:
    pipeline, run = model.pipeline, model.run
    plain = copy.deepcopy(pipeline.network).eval().to(memory_format=torch.contiguous_format)

    def run_eager(batch: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return plain(batch.clone(memory_format=torch.contiguous_format))

    runtimes = {
        BASELINE: run_eager,
        "OpenVINO": load_openvino_model(run.onnx, pipeline.network, run.model, pipeline.inferer.zoom),
    }
    return runtimes | ({"OpenVINO, int8": pipeline.forward} if run.int8.exists() else {})


def record_batches(pipeline: Pipeline, item: dict) -> list[torch.Tensor]:
    batches = []
    forward, pipeline.forward = pipeline.forward, lambda batch: batches.append(batch) or forward(batch)
    pipeline(item)
    pipeline.forward = forward
    return batches


def measure_seconds(pipeline: Pipeline, batches: list, items: list[dict]) -> tuple[list[float], list[np.ndarray]]:
    """Return the seconds of the network on `batches` and of one of `items`, and the masks."""
    times = [time.perf_counter()]
    with torch.no_grad(), create_autocast(pipeline.device):
        for batch in batches:
            pipeline.forward(batch)
    times.append(time.perf_counter())
    masks = [result["pred"][0] for result in pipeline.map(items)]
    times.append(time.perf_counter())
    return np.diff(times) / [1, len(items)], masks


def main(run: str, case_count: int | None) -> None:
    model = Model(run, "cpu")
    cases = Dataset.open(model.run.read_dataset_directory()).get_cases("test")[:case_count]
    items, runtimes = [{"image": case.image} for case in cases], create_runtimes(model)
    batches = record_batches(model.pipeline, items[0])
    rounds, masks = {name: [] for name in runtimes}, {}
    for name in [*runtimes] * ROUND_COUNT:
        model.pipeline.forward = runtimes[name]
        seconds, masks[name] = measure_seconds(model.pipeline, batches, items)
        rounds[name].append(seconds)
    print(f"{type(model.pipeline.network).__name__:20}{'network':>17}{'case':>17}{'Dice to eager':>16}")
    for name in runtimes:
        pairs = zip(masks[name], masks[BASELINE], strict=True)
        dice = np.mean([score_case(*pair, model.labels.names, None)["mean"]["dice"] for pair in pairs])
        times = zip(np.min(rounds[name], 0), np.min(rounds[BASELINE], 0), strict=True)
        print(
            f"{name:20}" + "".join(f"{value:8.3f} s{eager / value:6.1f}x" for value, eager in times) + f"{dice:16.4f}"
        )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None)
