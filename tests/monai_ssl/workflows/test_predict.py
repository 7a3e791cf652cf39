import json
import shutil

import highdicom
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

import monai_ssl
from monai_ssl import InputError, Model
from monai_ssl.cli import main
from tests.data_prep.files import write_dicom_series
from tests.monai_ssl.helpers import raise_disk_full, read_array, read_rows


def test_predict_then_score_equals_evaluate(cardiac_run, cardiac_dataset, tmp_path, capsys):
    cases = cardiac_dataset.get_cases("test")
    (tmp_path / "ground_truth").mkdir()
    for case in cases:
        shutil.copyfile(case.label, tmp_path / "ground_truth" / case.image.name)
    assert (
        main(["predict", str(cardiac_run), *(str(case.image) for case in cases), "--out", str(tmp_path / "masks")]) == 0
    )
    capsys.readouterr()
    assert main(["score", str(tmp_path / "masks"), str(tmp_path / "ground_truth"), "--json"]) == 0
    scored = json.loads(capsys.readouterr().out)
    assert main(["evaluate", str(cardiac_run), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean"] == pytest.approx(scored["mean"])


def test_masks_keep_the_geometry_of_an_oblique_reordered_volume(cardiac_run, cardiac_dataset, tmp_path):
    source = nibabel.load(cardiac_dataset.get_cases("test")[0].image)
    affine = np.diag([*source.header.get_zooms(), 1.0])
    affine[:3] = Rotation.from_euler("xyz", (12, -20, 8), degrees=True).as_matrix() @ affine[:3] + [0, 0, 0, 30]
    clean = nibabel.Nifti1Image(np.asarray(source.dataobj), affine)
    order = np.array([[2, -1], [0, 1], [1, -1]])
    nibabel.save(clean, tmp_path / "clean.nii.gz")
    nibabel.save(clean.as_reoriented(order), tmp_path / "reordered.nii")
    first, second = monai_ssl.predict(
        cardiac_run, [tmp_path / "clean.nii.gz", tmp_path / "reordered.nii"], tmp_path / "out"
    )
    assert read_array(first).any()
    assert np.array_equal(nibabel.load(first).as_reoriented(order).dataobj, read_array(second))
    assert np.array_equal(nibabel.load(second).affine, nibabel.load(tmp_path / "reordered.nii").affine)
    image, mask = sitk.ReadImage(tmp_path / "reordered.nii"), sitk.ReadImage(second)
    assert all(
        getattr(image, f"Get{x}")() == getattr(mask, f"Get{x}")() for x in ("Size", "Origin", "Spacing", "Direction")
    )
    assert np.array_equal(Model(cardiac_run)(np.asarray(clean.dataobj), affine=affine), read_array(first))


def test_cine_frame_by_frame(cardiac_run, cardiac_dataset, tmp_path):
    model, frames = (
        Model(cardiac_run, probabilities=True),
        [nibabel.load(case.image) for case in cardiac_dataset.get_cases("test")[:2]],
    )
    spacing = frames[0].header.get_zooms()
    cine = np.stack([frame.dataobj for frame in frames], -1)
    nibabel.save(nibabel.Nifti1Image(cine, np.diag([*spacing, 1])), tmp_path / "cine.nii.gz")
    (mask,) = model.predict(tmp_path / "cine.nii.gz", tmp_path / "out")
    assert np.array_equal(read_array(mask), np.stack([model(cine[..., n], spacing) for n in range(2)], -1))
    table = read_rows(tmp_path / "out" / "predictions.csv")
    volumes = [np.prod(spacing) * (read_array(mask)[..., n] == 3).sum() / 1000 for n in range(2)]
    assert [float(row["LV_ml"]) for row in table] == pytest.approx(volumes)
    fraction = next(float(value) for name, value in table[0].items() if name.upper().startswith("LV_EF"))
    assert fraction == pytest.approx(100 * (1 - min(volumes) / max(volumes)))


def test_2d_masks_have_the_users_values(rgb_run, rgb_dataset, tmp_path):
    image = rgb_dataset.get_cases("unlabeled")[0].image
    (file,) = monai_ssl.predict(rgb_run, image, tmp_path, probabilities=True)
    mask, probabilities = np.array(Image.open(file)), np.load(tmp_path / f"{file.stem}_probabilities.npy")
    assert (Image.open(file).size, set(np.unique(mask))) == (Image.open(image).size, {0, 255})
    assert np.array_equal(mask, probabilities.argmax(0) * 255)
    assert np.array_equal(mask, Model(rgb_run)(np.array(Image.open(image))))


def test_several_lesions_are_kept(rgb_run):
    image_2d = np.random.default_rng(0).integers(0, 120, (50, 70, 3)).astype(np.uint8)
    image_2d[15:35, 4:24, 0] += 130
    image_2d[15:33, 46:64, 0] += 130
    assert Model(rgb_run)(image_2d)[25, [14, 35, 55]].tolist() == [255, 0, 255]


@pytest.mark.parametrize("split", ["unlabeled", "validation"])
def test_a_study_of_gray_and_color_images_accepts_both(split, rgb_dataset, rgb_run, rgb_train_options, tmp_path):
    data = shutil.copytree(rgb_dataset.directory, tmp_path / "data")
    gray = data / rgb_dataset.get_cases(split)[0].image.relative_to(rgb_dataset.directory)
    Image.open(gray).convert("L").save(gray)
    assert (
        Model(monai_ssl.train(data, tmp_path / "run", **rgb_train_options))(gray).shape == Image.open(gray).size[::-1]
    )
    with pytest.raises(InputError, match="has 1 channel"):
        Model(rgb_run)(gray)
    assert not Model(rgb_run)(np.zeros((40, 40, 3))).any()


def test_a_dicom_series_gets_a_segmentation(cardiac_run, cardiac_dataset, tmp_path):
    source, series = nibabel.load(cardiac_dataset.get_cases("test")[0].image), tmp_path / "series"
    write_dicom_series(series, np.asarray(source.dataobj), np.diag([*source.header.get_zooms(), 1]))
    (mask,) = monai_ssl.predict(cardiac_run, series, tmp_path / "out")
    segmentation = highdicom.seg.segread(tmp_path / "out" / "series.seg.dcm")
    counts = np.bincount(segmentation.get_volume(combine_segments=True).array.ravel().astype(int))[1:]
    assert counts.all()
    assert counts.tolist() == np.bincount(read_array(mask).ravel())[1:].tolist()


def test_one_bad_file_among_good_ones(rgb_run, rgb_dataset, cardiac_dataset, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    shutil.copyfile(rgb_dataset.get_cases("training")[0].image, tmp_path / "in" / "good.png")
    shutil.copyfile(cardiac_dataset.get_cases("test")[0].image, tmp_path / "in" / "volume.nii.gz")
    (tmp_path / "in" / "broken.png").write_bytes((tmp_path / "in" / "good.png").read_bytes()[:200])
    assert main(["predict", str(rgb_run), str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == 1
    message = capsys.readouterr().err
    assert "broken.png" in message
    assert "volume.nii.gz is a volume" in message
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["good.png", "predictions.csv", "review.html"]


def test_nothing_is_overwritten_by_default(rgb_run, rgb_dataset, tmp_path):
    image = shutil.copyfile(rgb_dataset.get_cases("training")[0].image, tmp_path / "scan.png")
    with pytest.raises(InputError, match="would replace the input"):
        monai_ssl.predict(rgb_run, image, tmp_path, overwrite=True)
    monai_ssl.predict(rgb_run, image, tmp_path / "out")
    monai_ssl.predict(rgb_run, rgb_dataset.get_cases("training")[1].image, tmp_path / "out")
    assert [len(read_rows(table)) for table in (tmp_path / "out").glob("predictions*.csv")] == [1, 1]
    with pytest.raises(InputError, match="exists already"):
        monai_ssl.predict(rgb_run, image, tmp_path / "out")
    for command in (
        lambda: monai_ssl.export(rgb_run, tmp_path),
        lambda: monai_ssl.train(rgb_dataset.directory, tmp_path),
    ):
        with pytest.raises(InputError, match="holds other files"):
            command()


@pytest.mark.parametrize("factor", [1000, 10, 0.1, 0.001])
def test_a_spacing_in_the_wrong_unit_is_named(factor, cardiac_run, cardiac_dataset, tmp_path):
    source = nibabel.load(cardiac_dataset.get_cases("test")[0].image)
    (tmp_path / "in").mkdir()
    for name, scale in (("a_wrong", factor), ("b_correct", 1)):
        nibabel.save(
            nibabel.Nifti1Image(source.dataobj, source.affine * [scale, scale, scale, 1]),
            tmp_path / "in" / f"{name}.nii.gz",
        )
    model = Model(cardiac_run)
    with pytest.raises(InputError, match=r"a_wrong.nii.gz: its spacing.*--spacing"):
        model.predict(tmp_path / "in", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*.gz")] == ["b_correct.nii.gz"]
    (mask,) = model.predict(tmp_path / "in" / "a_wrong.nii.gz", tmp_path / "fixed", spacing=source.header.get_zooms())
    assert np.array_equal(read_array(mask), read_array(tmp_path / "out" / "b_correct.nii.gz"))
    assert np.allclose(nibabel.load(mask).affine, nibabel.load(tmp_path / "in" / "a_wrong.nii.gz").affine)


def test_outputs_are_traceable_and_skipped_files_are_named(rgb_run, rgb_dataset, tmp_path, capsys):
    inputs = [tmp_path / name / "anat" / "T1.png" for name in ("bob", "alice")]
    for path in [*inputs, tmp_path / "more" / "liver.png", tmp_path / "more" / "liver_label.png"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(rgb_dataset.get_cases("unlabeled")[0].image, path)
    monai_ssl.predict(rgb_run, [*inputs, tmp_path / "more"], tmp_path / "out")
    sources = {row["case"]: row["source"] for row in read_rows(tmp_path / "out" / "predictions.csv")}
    assert [sources["bob/anat/T1"], sources["alice/anat/T1"]] == list(map(str, inputs))
    assert "liver_label" in sources or "liver_label.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command, writer",
    [("predict", "transforms.dictionary.write_mask"), ("export", "workflows.export.write_torchscript")],
)
def test_a_full_disk_gives_a_message_and_the_command_can_be_repeated(
    command, writer, rgb_run, rgb_dataset, tmp_path, monkeypatch, capsys
):
    inputs = [str(rgb_dataset.get_cases("unlabeled")[0].image)] if command == "predict" else []
    arguments = [command, str(rgb_run), *inputs, "--out", str(tmp_path)]
    with monkeypatch.context() as patch:
        patch.setattr(f"monai_ssl.{writer}", raise_disk_full)
        assert main(arguments) == 1
    assert "The disk is full" in capsys.readouterr().err
    assert main(arguments) == 0


def test_loading_a_model_leaves_the_allocator_alone(cardiac_run, monkeypatch):
    calls = []
    monkeypatch.setattr("monai_ssl.allocator.platform.libc_ver", lambda: calls.append(1) or ("", ""))
    Model(cardiac_run)
    assert not calls


def test_a_foreign_scan_comes_first_in_the_table_and_is_flagged_on_the_page(cardiac_run, cardiac_dataset, tmp_path):
    image = cardiac_dataset.get_cases("test")[0].image
    source = nibabel.load(image)
    nibabel.save(nibabel.Nifti1Image(-source.get_fdata(), source.affine), tmp_path / "inverted.nii.gz")
    inputs = [str(image), str(tmp_path / "inverted.nii.gz")]
    monai_ssl.predict(cardiac_run, inputs, tmp_path / "masks")
    foreign, own = read_rows(tmp_path / "masks" / "predictions.csv")
    assert (foreign["case"], own["flags"]) == ("inverted", "")
    assert "unlike the training images" in foreign["flags"]
    assert float(foreign["estimated_dice"]) < 0.5 < float(own["estimated_dice"])
    assert "unlike the training images" in (tmp_path / "masks" / "review.html").read_text()
    assert main(["predict", str(cardiac_run), *inputs, "--out", str(tmp_path / "private"), "--no-review"]) == 0
    assert not list((tmp_path / "private").glob("*.html"))
