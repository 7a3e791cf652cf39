"""Calibrates int8 prediction on a run's own images, and keeps it only where the masks agree with fp32."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from data_prep.dataset.manifest import Case
from data_prep.errors import InputError
from monai_ssl.config.plan import Plan
from monai_ssl.files import write_json
from monai_ssl.inferers import Pipeline
from monai_ssl.inferers.openvino_model import OpenVINOModel
from monai_ssl.inferers.quantization import benefits_from_int8, find_quantizable_layers
from monai_ssl.run_directory import RunFolder
from monai_ssl.transforms.postprocessing import compute_argmax, keep_largest_components_

MIN_AGREEMENT = 0.995
MAX_CASES = 12
MIN_CASES = 4
MAX_PIXELS = 2.5e6
MAX_PIXELS_PER_CASE = 6e5
# Every third case calibrates, and the others measure the agreement.
CALIBRATION_STRIDE = 3


def _load_samples(pipeline: Pipeline, cases: Sequence[Case], window: Sequence[int]) -> list[Tensor]:
    """Return the central window of evenly spaced slices of each of some random `cases`."""
    batches: list[Tensor] = []
    for index in np.random.default_rng(0).permutation(len(cases))[:MAX_CASES]:
        try:
            samples = pipeline.preprocessing({"image": cases[index].image})["image"].as_subclass(Tensor)
        except InputError:  # The run may have omitted this case.
            continue
        crop = [
            slice(max(size - length, 0) // 2, (size + length) // 2)
            for size, length in zip(samples.shape[2:], window, strict=True)
        ]
        samples = samples[..., *crop]
        stride = min(math.ceil(samples[:, 0].numel() / MAX_PIXELS_PER_CASE), len(samples))
        batches.append(samples[stride // 2 :: stride].to(torch.float32, copy=True))
        if len(batches) >= MIN_CASES and sum(batch[:, 0].numel() for batch in batches) >= MAX_PIXELS:
            break
    return batches


def _predict_masks(pipeline: Pipeline, plan: Plan, model: OpenVINOModel, batches: Sequence[Tensor]) -> list[np.ndarray]:
    masks = []
    for batch in batches:
        mask = compute_argmax(pipeline.inferer(batch[None], model.run)[0].transpose(0, 1)).squeeze(0).numpy()
        if plan.keep_largest:
            keep_largest_components_(mask, plan.connected)
        masks.append(mask)
    return masks


def compute_agreement(masks: Sequence[np.ndarray], reference_masks: Sequence[np.ndarray]) -> float:
    """Return the mean Dice over each case's classes that either mask has, or 0 if all masks are empty."""
    dice_scores = [
        2 * np.sum((mask == index) & (reference == index)) / (np.sum(mask == index) + np.sum(reference == index))
        for mask, reference in zip(masks, reference_masks, strict=True)
        for index in np.union1d(mask[mask > 0], reference[reference > 0])
    ]
    return float(np.mean(dice_scores)) if dice_scores else 0.0


def write_int8_ranges(run: RunFolder, pipeline: Pipeline, cases: Sequence[Case]) -> None:
    """Write a run's models/int8.json, if its int8 masks agree with the fp32 ones on cases that did not calibrate.

    Args:
        run: A run that has its ONNX file.
        pipeline: Its pipeline.
        cases: The images to draw from. Their masks are not read.
    """
    if not benefits_from_int8(pipeline.network):
        return
    model = OpenVINOModel(run.onnx, pipeline.network, use_fp32=True)
    plan = run.read_record().plan
    batches = _load_samples(pipeline, cases, plan.inferer.window)
    if len(batches) < MIN_CASES or not model.accepts_any_size or not find_quantizable_layers(model.model):
        return
    ranges = model.measure_ranges(batches[::CALIBRATION_STRIDE])
    del batches[::CALIBRATION_STRIDE]
    masks = [_predict_masks(pipeline, plan, variant, batches) for variant in (model.quantize(ranges), model)]
    agreement = compute_agreement(*masks)
    if agreement >= MIN_AGREEMENT:
        write_json(run.int8, {"weights": model.metadata["weights"], "agreement": agreement, "ranges": ranges})
