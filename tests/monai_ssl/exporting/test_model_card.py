import re
import shutil
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import torch

from data_prep.io.reader import read_image
from monai_ssl import Model, RunFolder
from monai_ssl.bundle.model_card import format_model_card
from monai_ssl.bundle.rendering import write_inference_files

MIN_DICE = 0.99


def copy_with_settings(source, directory, settings, channels=()):
    run = RunFolder(shutil.copytree(source, directory))
    record = run.read_record()
    write_inference_files(
        run, replace(record, plan=record.plan.apply_settings(settings)), "", run.read_labels(), channels
    )
    return run


@pytest.mark.parametrize(
    "kind, settings",
    [
        ("2d", {}),
        ("2d", {"prediction_zoom": 1.5, "inferer": {"window": [24, 24]}}),
        ("sliced", {}),
        ("sliced", {"grid": {"spacing": None, "size": [40, 36], "plane": "axial"}}),
        ("3d", {}),
        ("3d", {"scaling": {"windows": [[50, 330, 100, 300]]}}),
    ],
)
def test_the_script_in_the_card_agrees_with_plain_prediction(kind, settings, runs_and_images, tmp_path, monkeypatch):
    source, image = runs_and_images[kind]
    run = copy_with_settings(source, tmp_path / "run", settings)
    extension = ".png" if kind == "2d" else ".nii.gz"
    if kind != "2d":
        permuted = nibabel.load(image).as_reoriented(np.array([[1, -1], [2, 1], [0, -1]]))
        if kind == "sliced":  # As in ACDC, only pixdim has the spacing.
            spacing = permuted.header.get_zooms()
            permuted = nibabel.Nifti1Image(permuted.get_fdata(), permuted.affine / [*spacing, 1])
            permuted.header.set_zooms(spacing)
        nibabel.save(permuted, image := tmp_path / "scan.nii.gz")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # In these small masks, bf16 changes 1% of the pixels.
    expected = Model(run.path, "cpu", plain=True)(image)
    (script,) = re.findall(r"```python\n(.*?)```", format_model_card(run), re.DOTALL)
    with monkeypatch.context() as patch:
        for module in ("torch", "monai", "monai_ssl", "data_prep"):
            patch.setitem(sys.modules, module, None)
        patch.setattr(sys, "argv", ["predict_onnx.py", str(run.onnx), str(image), f"{tmp_path}/mask{extension}"])
        exec(script, {})
    actual = read_image(tmp_path / f"mask{extension}")
    assert np.array_equal(actual.affine, read_image(image).affine)
    assert 0 < np.count_nonzero(expected) < expected.size / 2
    for value in np.unique(expected):
        first, second = actual.array[0] == value, expected == value
        assert 2 * (first & second).sum() / (first.sum() + second.sum()) >= MIN_DICE


def test_the_card_states_the_runs_preprocessing(isotropic_run, rgb_run, tmp_path):
    run = copy_with_settings(isotropic_run, tmp_path / "ct", {"scaling": {"windows": [[-7, 240]]}}, ["<venous>"])
    card = format_model_card(run)
    assert "| 0 | &lt;venous&gt; |" in card
    for text in ("each axis to round(length * spacing / 1.3 mm)", "the range -7.0 to 240.0", "at most 12x16x12"):
        assert text in card
    card = format_model_card(copy_with_settings(rgb_run, tmp_path / "rgb", {"prediction_zoom": 1.5}))
    for text in ("to 48x48 samples", "All channels together: map the percentiles 0.5 and 99.5"):
        assert text in card
