"""Time and peak memory on large inputs, which it generates.

python benchmarks/scale.py images     # prepare and train with 1,000 and with 10,000 unlabeled 2D images
python benchmarks/scale.py volume     # predict a 512x512x600 volume with four classes, in slices and in 3D

The networks are narrow, so that the figures show the cost of the data.
"""

import os
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from measure import time_command
from PIL import Image

NARROW_NETWORK = ["--network", "unet", "--set", "network.widths=[4,8]"]


def measure_images() -> None:
    random = np.random.default_rng(0)
    for count in (1000, 10000):
        Path(f"in{count}").mkdir()
        for index in range(count + 20):
            image = np.array(Image.fromarray(random.integers(0, 150, (8, 8, 3), np.uint8)).resize((128, 128)))
            disk = np.hypot(*(np.indices((128, 128)) - random.integers(30, 98, (2, 1, 1)))) < 25
            image[disk, 0] += 100
            Image.fromarray(image).save(f"in{count}/{index}.jpg")
            if index < 20:
                Image.fromarray(disk).save(f"in{count}/{index}_mask.png")
        time_command(f"prepare, {count} unlabeled", "prepare", "folder", f"in{count}", "--out", f"data{count}")
        # One update, which labels and accepts every image.
        update = ["batch=null", "threshold=9", "interval=0.6"]
        options = [word for setting in update for word in ("--set", f"pseudo_labels.{setting}")]
        options += ["--method", "cupl", "--steps", "20", *NARROW_NETWORK]
        time_command(f"train cupl, {count} unlabeled", "train", f"data{count}", "--out", f"run{count}", *options)


def _save_volume(name: str, shape: tuple[int, int, int], with_mask: bool) -> None:
    x, y, z = np.ogrid[tuple(slice(length) for length in shape)]
    radius = np.sqrt((x - 24) ** 2 + (y - 24) ** 2 + (z - 24) ** 2, dtype=np.float32)
    mask = (radius < 8).astype(np.uint8) + (radius < 13) + (radius < 18)
    nibabel.save(nibabel.Nifti1Image(mask.astype(np.int16) * 100, np.eye(4)), f"{name}.nii")
    if with_mask:
        nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), f"{name}_mask.nii")


def measure_volume() -> None:
    Path("in").mkdir()
    _save_volume("in/small", (64, 64, 64), with_mask=True)
    _save_volume("large", (512, 512, 600), with_mask=False)
    time_command("prepare", "prepare", "folder", "in", "--out", "data", "--single-object")
    slices = ["grid.spatial_dims=2", "network.spatial_dims=2", "patch=[64,64]", "inferer.window=[512,512]"]
    for name, settings in (("slices", slices), ("3D", [])):
        options = [word for setting in [*settings, "grid.spacing=1.0"] for word in ("--set", setting)]
        time_command(f"train, {name}", "train", "data", "--out", name, "--steps", 5, *NARROW_NETWORK, *options)
        time_command(f"predict, {name}", "predict", name, "large.nii", "--out", f"{name}-masks")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        {"images": measure_images, "volume": measure_volume}[sys.argv[1]]()
