"""A case whose mask a run learned from is never scored as held out."""

import shutil
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.bundle import ConfigWorkflow
from PIL import Image

import monai_ssl
from data_prep.io.reader import read_image
from data_prep.sources import prepare_folder
from monai_ssl import InputError, RunFolder
from monai_ssl.data.identity import compute_identity


def write_patients(directory, patients, scan="a"):
    directory.mkdir(exist_ok=True)
    for patient in patients:
        random = np.random.default_rng([patient, ord(scan)])
        image = Image.fromarray(random.integers(0, 256, (12, 12, 3), np.uint8)).resize(
            (64, 64), Image.Resampling.BICUBIC
        )
        image.save(directory / f"patient{patient}_{scan}.png")
        mask = np.zeros((64, 64), np.uint8)
        mask[10:30, 20:40] = 255
        Image.fromarray(mask).save(directory / f"patient{patient}_{scan}_mask.png")


def prepare(root, **options):
    return prepare_folder(root / "scans", None, root / "data", group_pattern=r"patient\d+", **options)


def get_names(dataset, split):
    return {case.name for case in dataset.get_cases(split)}


@pytest.fixture
def trained(tmp_path, rgb_train_options):
    """The names of the training cases of the run in `tmp_path / "run"`."""
    write_patients(tmp_path / "scans", range(8))
    dataset = prepare(tmp_path)
    monai_ssl.train(dataset.directory, tmp_path / "run", validations=0, **rgb_train_options | {"steps": 1})
    return get_names(dataset, "training")


def test_a_test_split_drawn_from_the_training_cases_is_rejected(trained, tmp_path):
    assert get_names(prepare(tmp_path, test=0.3), "test") <= trained
    with pytest.raises(InputError, match="was trained on all test cases"):
        monai_ssl.evaluate(tmp_path / "run")
    assert monai_ssl.evaluate(tmp_path / "run", split="training")["count"] > 0
    files = [str(tmp_path / "run" / "configs" / name) for name in ("train.json", "evaluate.json")]
    workflow = ConfigWorkflow(files, logging_file=False, dataset_dir=tmp_path / "data", split="test")
    workflow.initialize()
    with pytest.raises(RuntimeError) as error:
        workflow.run()
    assert "was trained on all" in str(error.value.__cause__)


def test_renamed_and_recompressed_copies_and_their_patients_are_excluded(trained, tmp_path):
    other = tmp_path / "other"
    write_patients(other, [20, 21, 22])
    source = tmp_path / "scans" / min(trained)
    Image.open(f"{source}.png").save(other / "patient21_copy.jpg", quality=95, subsampling=0)
    shutil.copyfile(f"{source}_mask.png", other / "patient21_copy_mask.png")
    rows = [
        "patient20_a.png,20,train",
        "patient21_a.png,21,test",
        "patient21_copy.jpg,21,test",
        "patient22_a.png,22,test",
    ]
    (tmp_path / "cases.csv").write_text("\n".join(["image,group,split", *rows]))
    prepare_folder(other, None, tmp_path / "other_data", table=tmp_path / "cases.csv", validation=0)
    scores = monai_ssl.evaluate(tmp_path / "run", tmp_path / "other_data")
    assert list(scores["cases"]) == ["patient22_a"]
    assert set(scores["excluded"]) == {"patient21_a", "patient21_copy"}


def test_a_fine_tuned_run_inherits_the_training_cases(trained, rgb_train_options, tmp_path):
    dataset = prepare(tmp_path, resplit=True, seed=1, validation=0.6)
    run = monai_ssl.train(dataset.directory, tmp_path / "tuned", init_from=tmp_path / "run", **rgb_train_options)
    expected = get_names(dataset, "validation") - trained
    scores = monai_ssl.evaluate(run)
    assert set(scores["cases"]) == expected != get_names(dataset, "validation")
    assert RunFolder(run).read_record().validation_dice == pytest.approx(scores["mean"]["dice"], abs=0.01)


def test_a_run_without_a_record_is_rejected_if_its_training_split_shrank(trained, tmp_path):
    RunFolder(tmp_path / "run").training_cases.unlink()
    assert monai_ssl.evaluate(tmp_path / "run")["split"] == "validation"
    prepare(tmp_path, test=0.3)
    with pytest.raises(InputError, match="does not record which"):
        monai_ssl.evaluate(tmp_path / "run")


def test_the_identity_of_a_volume_ignores_dtype_and_axis_order(tmp_path):
    array = np.random.default_rng(0).integers(0, 100, (4, 5, 6), np.int16)
    nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), tmp_path / "a.nii")
    reordered = nibabel.Nifti1Image(array.astype(np.float32), np.eye(4)).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(reordered, tmp_path / "b.nii.gz")
    nibabel.save(nibabel.Nifti1Image(array + 1, np.eye(4)), tmp_path / "c.nii")
    first, copy, other = (compute_identity(read_image(path)).digest for path in sorted(tmp_path.iterdir()))
    assert first == copy != other


CHANGES = st.tuples(
    st.lists(st.integers(0, 11), max_size=3),
    st.fixed_dictionaries(
        {},
        optional={
            "test": st.sampled_from([0.2, 0.4]),
            "validation": st.sampled_from([0.2, 0.4]),
            "seed": st.integers(0, 3),
            "resplit": st.booleans(),
        },
    ),
)


@settings(max_examples=12)
@given(changes=st.lists(CHANGES, min_size=1, max_size=3))
def test_no_sequence_of_preparations_scores_a_training_patient(changes, rgb_train_options):
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        write_patients(root / "scans", range(6))
        trained_groups = {case.group for case in prepare(root).get_cases("training")}
        run = monai_ssl.train(root / "data", root / "run", validations=0, **rgb_train_options | {"steps": 1})
        for patients, options in changes:
            write_patients(root / "scans", patients, scan="b")
            dataset = prepare(root, **options)
        for split in ("validation", "test"):
            expected = {case.name for case in dataset.get_cases(split) if case.group not in trained_groups}
            if expected:
                assert set(monai_ssl.evaluate(run, split=split, plain=True)["cases"]) == expected
            else:
                with pytest.raises(InputError, match=r"was trained on all|has no"):
                    monai_ssl.evaluate(run, split=split, plain=True)
