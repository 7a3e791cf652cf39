"""The time of nnU-Net v2's 2D prediction, with its default mirroring, on a dataset's first test volumes.

    python benchmarks/peers/nnunet.py DATA CASES

nnU-Net plans its network from the dataset's training cases. The weights are random, which costs the same.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import torch

data, case_count, output_directory = Path(sys.argv[1]), int(sys.argv[2]), Path(tempfile.mkdtemp())
os.environ |= {f"nnUNet_{name}": str(output_directory / name) for name in ("raw", "preprocessed", "results")}
NAME = "Dataset001_Study"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def convert_dataset() -> None:
    manifest, raw = json.loads((data / "dataset.json").read_bytes()), output_directory / "raw" / NAME
    directories = {
        "training": (raw / "imagesTr", raw / "labelsTr"),
        "test": (output_directory / "images", output_directory / "ground_truth"),
    }
    for split, (images, labels) in directories.items():
        images.mkdir(parents=True), labels.mkdir()
        for case in manifest[split][: case_count if split == "test" else None]:
            shutil.copy(data / case["image"], images / f"{case['name']}_0000.nii.gz")
            shutil.copy(data / case["label"], labels / f"{case['name']}.nii.gz")
    classes = {name: index for index, name in enumerate(manifest["labels"].values())}
    description = {"channel_names": {"0": "MRI"}, "labels": classes, "numTraining": len(manifest["training"])}
    (raw / "dataset.json").write_text(json.dumps(description | {"file_ending": ".nii.gz"}))


def create_model() -> str:
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.run.run_training import get_trainer_from_args

    planning.extract_fingerprints([1], num_processes=1)
    planning.plan_experiments([1])
    planning.preprocess([1], configurations=["2d"], num_processes=[1])
    os.environ |= {"nnUNet_n_proc_DA": "0"}
    trainer = get_trainer_from_args(NAME, "2d", "all", device=DEVICE)
    trainer.on_train_start()
    trainer.on_train_end()
    return trainer.output_folder_base


def predict_test_cases(model: str) -> None:
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(device=DEVICE, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(model, ["all"])
    (output_directory / "masks").mkdir()
    start_time = time.monotonic()
    predictor.predict_from_files_sequential(str(output_directory / "images"), str(output_directory / "masks"))
    print(f"nnU-Net: {(time.monotonic() - start_time) / case_count:.2f} s a case")


if __name__ == "__main__":
    convert_dataset()
    predict_test_cases(create_model())
    shutil.rmtree(output_directory)
