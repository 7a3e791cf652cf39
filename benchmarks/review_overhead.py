"""The time that the quality estimate and review.html add to `predict` with a loaded model.

    python benchmarks/review_overhead.py RUN [CASES]

The baseline writes the masks alone. Each figure is the median of three rounds, in which the two take turns.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from data_prep.dataset.manifest import Dataset
from monai_ssl import Model


def time_prediction(model: Model, images: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        model.predict(images, directory)
        return time.perf_counter() - start_time


def time_masks_alone(model: Model, images: list[Path]) -> float:
    with (
        patch("monai_ssl.engines.cohort.Cohort.add_case"),
        patch("monai_ssl.transforms.dictionary.compute_confidence", lambda probabilities: 1.0),
    ):
        return time_prediction(model, images)


def main(run: str, case_count: int | None) -> None:
    model = Model(run, "cpu")
    images = [case.image for case in Dataset.open(model.run.read_dataset_directory()).get_cases("test")[:case_count]]
    time_prediction(model, images[:2])  # OpenVINO compiles the model at its first call.
    rounds = [(time_masks_alone(model, images), time_prediction(model, images)) for _ in range(3)]
    baseline, total = (statistics.median(seconds) for seconds in zip(*rounds, strict=True))
    print(f"{len(images)} cases: masks alone {baseline:.2f} s, with both {total:.2f} s ({total / baseline - 1:+.0%})")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None)
