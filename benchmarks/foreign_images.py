"""A copy of a prepared Kvasir-SEG dataset in which a third of the unlabeled images come from elsewhere.

    python benchmarks/foreign_images.py KVASIR_DATA ACDC_DATA CLINICDB_DATA OUT

Half of those are ACDC slices and half CVC-ClinicDB frames. All three inputs are prepared datasets.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from data_prep.dataset.manifest import Dataset
from data_prep.io.reader import read_image

if __name__ == "__main__":
    kvasir, acdc, clinicdb, output_directory = map(Path, sys.argv[1:])
    manifest = json.loads((shutil.copytree(kvasir, output_directory) / "dataset.json").read_bytes())
    random, entries = np.random.default_rng(0), manifest["unlabeled"]
    sources = {
        name: Dataset.open(directory).get_cases("unlabeled")
        for name, directory in (("acdc", acdc), ("clinic", clinicdb))
    }
    for index, entry_index in enumerate(random.permutation(len(entries))[: len(entries) // 3]):
        source = list(sources)[index % 2]
        array = read_image(sources[source][index // 2].image).array
        if source == "acdc":
            array = array[..., random.integers(array.shape[-1])].repeat(3, 0)
            array = np.clip(255 * (array / np.percentile(array, 99.5)), 0, 255)
        name = f"{source}-{index // 2}"
        Image.fromarray(np.moveaxis(array, 0, -1).astype(np.uint8)).save(output_directory / f"{name}.png")
        entries[entry_index] |= {"image": f"{name}.png", "name": name, "group": name}
    (output_directory / "dataset.json").write_text(json.dumps(manifest, indent=2))
