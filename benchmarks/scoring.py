"""Time the scoring of ACDC's 40 test volumes, with all metrics, beside MedPy and MONAI.

    python benchmarks/scoring.py ACDC_DIRECTORY

The predictions are the true masks, eroded and shifted; every fourth also has a spurious blob. Reading is not timed.
"""

import argparse
import time
from pathlib import Path

import nibabel
import numpy as np
import torch
from medpy.metric import binary
from monai import metrics as monai_metrics
from scipy.ndimage import binary_erosion

from monai_ssl.metrics import score_case, summarize

NAMES = ["background", "RV", "myocardium", "LV"]
CLASSES = range(1, len(NAMES))
TEST_PATIENTS = [1, 7, 8, 11, 13, 22, 24, 33, 52, 59, 64, 65, 66, 68, 75, 80, 81, 83, 84, 93]

Case = tuple[np.ndarray, np.ndarray, list[float]]


def load_cases(directory: Path) -> list[Case]:
    cases: list[Case] = []
    for patient in TEST_PATIENTS:
        for path in sorted(directory.rglob(f"patient{patient:03}_frame*_gt.nii.gz")):
            image = nibabel.Nifti1Image.from_filename(path)
            ground_truth = np.ascontiguousarray(image.get_fdata(), np.uint8)
            prediction = np.roll(
                ground_truth * binary_erosion(ground_truth > 0, np.ones((2, 2, 1))), (2, -1), axis=(0, 1)
            )
            if len(cases) % 4 == 0:
                prediction[20:26, 20:26, 0] = 1
            cases.append((prediction, ground_truth, [float(step) for step in image.header.get_zooms()]))
    return cases


def score_with_monai_ssl(cases: list[Case]) -> dict[str, float]:
    scores = {
        str(i): score_case(prediction, ground_truth, NAMES, spacing)
        for i, (prediction, ground_truth, spacing) in enumerate(cases)
    }
    return summarize(scores)["mean"]


def score_with_medpy(cases: list[Case]) -> dict[str, float]:
    rows = []
    for prediction, ground_truth, spacing in cases:
        for index in CLASSES:
            masks = prediction == index, ground_truth == index
            row = {name: getattr(binary, name)(*masks) for name in ("precision", "recall", "specificity")}
            row |= {"dice": binary.dc(*masks), "jaccard": binary.jc(*masks), "rvd": abs(binary.ravd(*masks))}
            row |= {name: getattr(binary, name)(*masks, spacing) for name in ("hd", "hd95", "assd")}
            rows.append(row | {"accuracy": np.mean(masks[0] == masks[1])})
    return average_rows(rows)


def score_with_monai(cases: list[Case]) -> dict[str, float]:
    """MONAI has no RVD, and its HD95 is the larger of two directed percentiles, so that figure differs."""
    overlaps = {"dice": "f1_score", "jaccard": "threat_score"}
    overlaps |= {name: name for name in ("accuracy", "precision", "recall", "specificity")}
    rows = []
    for prediction, ground_truth, spacing in cases:
        masks = to_one_hot(prediction), to_one_hot(ground_truth)
        counts = monai_metrics.get_confusion_matrix(masks[0].float(), masks[1].float())
        row = {
            name: monai_metrics.compute_confusion_matrix_metric(monai_name, counts)
            for name, monai_name in overlaps.items()
        }
        for name, percentile in [("hd", None), ("hd95", 95)]:
            row[name] = monai_metrics.compute_hausdorff_distance(*masks, True, percentile=percentile, spacing=spacing)
        row["assd"] = monai_metrics.compute_average_surface_distance(*masks, True, symmetric=True, spacing=spacing)
        rows.append({name: value.mean().item() for name, value in row.items()})
    return average_rows(rows)


def to_one_hot(mask: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.stack([mask == index for index in CLASSES]))[None]


def average_rows(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("acdc", type=Path, help="the ACDC directory as published")
    parser.add_argument("--cases", type=int, default=40, help="score only the first few volumes")
    arguments = parser.parse_args()
    cases = load_cases(arguments.acdc)[: arguments.cases]
    if not cases:
        parser.error(f"{arguments.acdc} holds no ACDC masks")

    printed_metrics = ("dice", "hd", "hd95", "assd")
    print(
        f"{len(cases)} volumes\n{'':10}{'seconds':>9}{'/ ours':>9}" + "".join(f"{name:>9}" for name in printed_metrics)
    )
    seconds = []
    for name, scorer in [("monai-ssl", score_with_monai_ssl), ("MedPy", score_with_medpy), ("MONAI", score_with_monai)]:
        scorer(cases[:1])  # warm up
        start = time.perf_counter()
        means = scorer(cases)
        seconds.append(time.perf_counter() - start)
        figures = "".join(f"{means[metric]:9.4f}" for metric in printed_metrics)
        print(f"{name:10}{seconds[-1]:9.2f}{seconds[-1] / seconds[0]:8.1f}x{figures}")


if __name__ == "__main__":
    main()
