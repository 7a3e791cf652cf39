"""A model's uncertainty about each slice of a case."""

import copy
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from data_prep.dataset.manifest import Case
from data_prep.io.orientation import Layout
from monai_ssl.inferers import Pipeline, SampleInferer
from monai_ssl.transforms.dictionary import DataDict
from monai_ssl.transforms.grid import Grid
from monai_ssl.transforms.postprocessing import MIN_RELEVANT_PROBABILITY


@dataclass(frozen=True)
class SliceStatistics:
    """A prediction, summarized in pixels of the network's grid for each plane of a scan.

    Attributes:
        layout: The reorientation that gives the planes.
        foreground: The predicted foreground.
        expected_errors: The number of misclassified pixels that the probabilities expect.
    """

    layout: Layout
    foreground: np.ndarray
    expected_errors: np.ndarray


def measure_slices(pipeline: Pipeline, grid: Grid, cases: Sequence[Case]) -> list[SliceStatistics]:
    """Return the statistics of each case, from one view without post-processing.

    Args:
        pipeline: The model, with its weights loaded.
        grid: Its grid.
        cases: The cases.
    """

    def summarize_planes(data: DataDict) -> DataDict:
        rows = []
        for probabilities in grid.to_volume(torch.as_tensor(data["pred"])).unbind(1):
            maximum = probabilities.float().amax(0)
            errors = 1 - maximum
            rows.append(
                [(maximum > probabilities[0]).sum().item(), errors[errors >= MIN_RELEVANT_PROBABILITY].sum().item()]
            )
        return data | {"pred": np.array(rows)}

    assert isinstance(pipeline.inferer, SampleInferer)
    summarizer = copy.copy(pipeline)
    summarizer.inferer = SampleInferer(pipeline.inferer.window, overlap=pipeline.inferer.overlap)
    summarizer.postprocessing = summarize_planes
    statistics = []
    results = summarizer.map({"image": case.image} for case in cases)
    for result in tqdm(results, total=len(cases), unit="scan", file=sys.stderr, disable=None):
        layout = grid.get_layout(result["scan"])
        # A 3D network's planes are resampled.
        indices = ((np.arange(layout.shape[0]) + 0.5) * len(result["pred"]) / layout.shape[0]).astype(int)
        statistics.append(SliceStatistics(layout, *result["pred"][indices].T))
    return statistics


def compute_uncertainty(foreground: np.ndarray, expected_errors: np.ndarray) -> np.ndarray:
    """Return each item's expected errors relative to its foreground, from 0 to 1. A confidently empty one has 0.

    Args:
        foreground: The predicted foreground of each slice or case.
        expected_errors: Its expected misclassified pixels.
    """
    # A quarter of the typical size keeps a speck of doubt from ranking above a whole doubtful structure.
    typical_size = np.median(foreground[foreground > 0]) if foreground.any() else 4.0
    return expected_errors / (foreground + expected_errors + 0.25 * typical_size)
