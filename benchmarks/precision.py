"""Validation Dice after 200 mean-teacher steps of `unet`, in bf16 and in fp32, on the same batches.

    python benchmarks/precision.py DATA RECIPE SEED...

It needs a device with bf16. The loss is the mean of the last 20 steps.
"""

import statistics
import sys
import tempfile
from itertools import product

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import monai_ssl
from monai_ssl.hardware import has_native_bf16, pick_device

OPTIONS = {"method": "mean_teacher", "network": "unet", "steps": 200, "validations": 1}

if __name__ == "__main__":
    if not has_native_bf16(pick_device()):
        print("This device has no bf16.")
        sys.exit()
    data, recipe, *seeds = sys.argv[1:]
    for seed, precision in product(map(int, seeds), ("bf16", "fp32")):
        with tempfile.TemporaryDirectory() as directory:
            run = monai_ssl.RunFolder(
                monai_ssl.train(data, directory, recipe=recipe, precision=precision, seed=seed, **OPTIONS)
            )
            points = EventAccumulator(str(run.tensorboard)).Reload().Scalars("loss/total")
            loss = statistics.mean(point.value for point in points if point.step > 180)
            print(
                f"seed {seed}, {precision}: Dice {run.read_record().validation_dice:.4f}, loss {loss:.4f}", flush=True
            )
