"""The options for hospital files work through the command, the bundle config and Python."""

import monai.bundle
import numpy as np
import pydicom
import pytest

import monai_ssl
from data_prep.io.reader import read_image
from monai_ssl.cli import main
from tests.data_prep.files import (
    create_blocks,
    create_dicom_slice,
    create_noise,
    write_dicom_cine,
    write_dicom_series,
    write_nifti,
)
from tests.monai_ssl.helpers import read_array, read_rows

SHAPE = create_blocks().shape


def run_bundle(run, inputs, out, **options):
    config_file = str(run / "configs" / "inference.json")
    monai.bundle.run(
        config_file=config_file, dataset_dir=str(inputs), output_dir=str(out), logging_file=False, **options
    )


def run_command(run, inputs, out, **options):
    flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()]
    assert main(["predict", str(run), str(inputs), "--out", str(out), *flags]) == 0


@pytest.mark.usefixtures("without_report")
def test_a_run_predicts_from_the_channel_files_it_was_trained_on(minimal_train_options, tmp_path):
    for number in range(2):
        for seed, channel in enumerate(("$t2", "adc")):
            write_nifti(tmp_path / "in" / f"p{number}_{channel}.nii", create_noise([number, seed], SHAPE))
        write_nifti(tmp_path / "in" / f"p{number}_seg.nii", create_blocks())
    data = monai_ssl.prepare("folder", tmp_path / "in", tmp_path / "data", channels="$t2,adc", validation=0)
    settings = {"network.widths": [4, 8], "patch": [16, 16], "labeled_batch": 2}
    options = minimal_train_options | {"steps": 1, "settings": settings}
    run = monai_ssl.train(data.directory, tmp_path / "run", method="supervised", **options)
    model = monai_ssl.Model(run, probabilities=True)
    (mask,) = model.predict(data.directory / "images" / "p1.nii.gz", tmp_path / "stacked")
    assert np.array_equal(model([tmp_path / "in" / "p1_$t2.nii", tmp_path / "in" / "p1_adc.nii"]), read_array(mask))
    run_bundle(run, tmp_path / "in", tmp_path / "bundle", probabilities=True)

    (tmp_path / "in" / "p1_adc.nii").rename(tmp_path / "in" / "p1_dwi.nii")
    with pytest.raises(monai_ssl.InputError, match=r"(?s)lacks the channel adc.*The other 1 mask"):
        model.predict(tmp_path / "in", tmp_path / "python")
    (tmp_path / "in" / "p0_adc.nii").rename(tmp_path / "in" / "p0_dwi.nii")
    run_command(run, tmp_path / "in", tmp_path / "command", channels="$t2,dwi", probabilities=True)
    expected = read_array(tmp_path / "stacked" / "p1_probabilities.nii.gz")
    for name in ("bundle", "command"):
        np.testing.assert_array_equal(read_array(tmp_path / name / "p1_probabilities.nii.gz"), expected)


@pytest.mark.parametrize("predict", [monai_ssl.predict, run_command, run_bundle])
def test_a_selected_series_gets_every_format(predict, cardiac_run, cardiac_dataset, tmp_path):
    scan = read_image(cardiac_dataset.get_cases("test")[0].image)
    for name in ("sax", "perfusion"):
        write_dicom_series(tmp_path / "in" / name, scan.array[0], scan.affine, SeriesDescription=name)
    (tmp_path / "terms.csv").write_text("name,color\nRV,#010203\n")
    options = {"series": "SAX", "rtstruct": True, "seg_nrrd": True, "terminology": str(tmp_path / "terms.csv")}
    predict(cardiac_run, tmp_path / "in", tmp_path / "out", **options)
    names = ["sax.nii.gz", "sax.rtstruct.dcm", "sax.seg.dcm", "sax.seg.nrrd"]
    assert sorted(path.name for path in (tmp_path / "out").glob("*.*.*")) == names
    assert pydicom.dcmread(tmp_path / "out" / names[1]).ROIContourSequence[0].ROIDisplayColor == [1, 2, 3]
    assert monai_ssl.score(tmp_path / "out" / names[0], tmp_path / "out" / names[1])["mean"]["dice"] == 1


def test_a_dicom_cine_gets_a_4d_mask_and_cardiac_measures(cardiac_run, cardiac_dataset, tmp_path, capsys):
    scans = [read_image(case.image) for case in cardiac_dataset.get_cases("test")[:2]]
    write_dicom_cine(tmp_path / "cine", [scan.array[0] for scan in scans], affine=scans[0].affine)
    (path,) = monai_ssl.predict(cardiac_run, tmp_path / "cine", tmp_path / "out", rtstruct=True)
    assert read_array(path).shape == (*scans[0].shape, 2)
    assert float(read_rows(tmp_path / "out" / "predictions.csv")[0]["LV_EF_percent"]) > 10
    assert "gets no RT Structure Set" in capsys.readouterr().err


def test_a_still_is_measured_in_square_millimeters(rgb_run, rgb_dataset, tmp_path):
    pixels = np.moveaxis(read_image(rgb_dataset.get_cases("unlabeled")[0].image).array, 0, -1)
    still = create_dicom_slice(np.eye(2), PixelSpacing=[0.2, 0.5])
    still.set_pixel_data(np.ascontiguousarray(pixels), "RGB", 8)
    still.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    (path,) = monai_ssl.predict(rgb_run, tmp_path / "a.dcm", tmp_path / "out")
    area = float(read_rows(tmp_path / "out" / "predictions.csv")[0]["foreground_mm2"])
    assert 0 < area == pytest.approx(np.count_nonzero(read_image(path).array) / 10)
