"""Preparing again into the same directory."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from tests.data_prep.files import create_disk, write_image_2d, write_source_directory
from tests.data_prep.sources.helpers import count_cases, find_leaks, get_splits, read_summary, write_cases

# The names, such as "ba", show no patient without this pattern.
PATTERN = "^."


def create_names(patients, images):
    return [patient + image for patient in patients for image in images]


def get_patient(name):
    return name[0]


def remove_stored_options(dataset):
    path = dataset.directory / "dataset.json"
    manifest = json.loads(path.read_text())
    del manifest["options"]
    path.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labeled": 5}, "only 4 labeled"),
        ({"classes": "a,b"}, "--classes"),
        ({"group_pattern": "*"}, "not a regular expression"),
        ({"group_pattern": "c0[0-5]"}, "no group in c06"),
        ({"table": "absent.csv"}, "cannot be read"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        prepare_folder(*write_source_directory(tmp_path), **options)


def test_stored_options_hold_until_they_are_changed(tmp_path):
    arguments = write_cases(tmp_path, create_names("abcde", "a"))
    prepare_folder(*arguments, group_pattern=PATTERN, classes=["cyst, simple"], single_object=True)
    write_cases(tmp_path, create_names("abcde", "b"))
    dataset = prepare_folder(*arguments)
    assert count_cases(dataset) == [8, 0, 2, 0]
    assert find_leaks(dataset, get_patient) == set()
    assert dataset.labels.names == ("background", "cyst, simple")
    assert dataset.single_object
    assert "--group-pattern '^.'" in read_summary(dataset)

    dataset = prepare_folder(*arguments, single_object=False)
    assert (dataset.labels.names[1], dataset.single_object) == ("cyst, simple", False)
    assert not prepare_folder(*arguments).single_object
    assert prepare_folder(*arguments, reset_options=True).labels.names[1] == "foreground"


def test_an_error_names_the_stored_options(tmp_path):
    arguments = write_source_directory(tmp_path)
    table = tmp_path / "cases.csv"
    table.write_text("image\nc00\n")
    prepare_folder(*arguments, table=table)
    assert count_cases(prepare_folder(*arguments)) == [1, 0, 0, 0]
    table.unlink()
    with pytest.raises(InputError, match=r"(?s)cannot be read.*stored options apply: --table .*--reset-options"):
        prepare_folder(*arguments)


def test_a_dataset_without_stored_options_keeps_its_classes_and_asks_for_its_pattern(tmp_path):
    arguments = write_cases(tmp_path, create_names("abcde", "ab"))
    first = prepare_folder(*arguments, group_pattern=PATTERN, classes="cyst", single_object=True, seed=3, test=0.2)
    remove_stored_options(first)
    with pytest.raises(InputError, match="--group-pattern or --table once more"):
        prepare_folder(*arguments)
    assert prepare_folder(*arguments, group_pattern=PATTERN) == first


def test_a_pattern_that_joins_both_sides_needs_a_resplit(tmp_path):
    arguments = write_cases(tmp_path, create_names("abcde", "abcd"))
    first = prepare_folder(*arguments)
    assert find_leaks(first, get_patient)
    with pytest.raises(InputError, match="--resplit"):
        prepare_folder(*arguments, group_pattern=PATTERN)
    assert Dataset.open(first.directory) == first
    dataset = prepare_folder(*arguments, group_pattern=PATTERN, resplit=True)
    assert count_cases(dataset) == [16, 0, 4, 0]
    assert find_leaks(dataset, get_patient) == set()


def test_a_held_out_patient_stays_held_out_when_its_images_are_replaced(tmp_path):
    arguments = write_cases(tmp_path, create_names("abcde", "a"))
    (case,) = prepare_folder(*arguments, group_pattern=PATTERN).get_cases("validation")
    for directory in arguments[:2]:
        (directory / f"{case.name}.png").rename(directory / f"{case.group}z.png")
    assert [case.name for case in prepare_folder(*arguments, seed=1).get_cases("validation")] == [f"{case.group}z"]


def test_validation_is_drawn_again_when_none_of_its_cases_remains(tmp_path):
    images, masks, out = write_source_directory(tmp_path, labeled=6, unlabeled=0)
    (case,) = prepare_folder(images, masks, out).get_cases("validation")
    for directory in (images, masks):
        (directory / f"{case.name}.png").unlink()
    assert count_cases(prepare_folder(images, masks, out)) == [4, 0, 1, 0]


def test_new_cases_go_to_training_until_a_fraction_is_raised(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    first = prepare_folder(images, masks, out, test=0.2)
    write_image_2d(masks / "c05.png", create_disk())
    write_source_directory(tmp_path, labeled=10, unlabeled=0, start=10)
    second = prepare_folder(images, masks, out, seed=5)
    assert count_cases(second) == [14, 1, 1, 1]
    assert all(second.get_cases(split) == first.get_cases(split) for split in ("validation", "test"))

    write_source_directory(tmp_path, labeled=4, unlabeled=0, start=20)
    test_names = {case.name for case in prepare_folder(images, masks, out, test=0.25).get_cases("test")}
    assert test_names == {first.get_cases("test")[0].name, "c20", "c21", "c22", "c23"}
    assert count_cases(prepare_folder(images, masks, out, resplit=True)) == [11, 1, 4, 5]


NEW_CASES = st.dictionaries(st.sampled_from(create_names("abcdefgh", "abc")), st.booleans(), max_size=8)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "group_pattern": st.just(PATTERN),
        "validation": st.sampled_from([0, 0.2, 0.4]),
        "test": st.sampled_from([0, 0.2, 0.4]),
        "seed": st.integers(0, 3),
        "labeled": st.just(1),
        "resplit": st.booleans(),
    },
)


@settings(max_examples=15)
@given(st.booleans(), st.lists(st.tuples(NEW_CASES, OPTIONS), min_size=2, max_size=4))
def test_no_sequence_of_calls_puts_a_patient_on_two_sides(starts_with_pattern, steps):
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        arguments = write_cases(root, create_names("abcd", "ab"))
        dataset = prepare_folder(*arguments, group_pattern=PATTERN if starts_with_pattern else None)
        is_grouped = starts_with_pattern
        for new_cases, options in steps:
            write_cases(root, [name for name, is_labeled in new_cases.items() if is_labeled], new_cases)
            previous = dataset
            try:
                dataset = prepare_folder(*arguments, **options)
            except InputError as error:
                assert not is_grouped and "--resplit" in str(error)
                assert Dataset.open(previous.directory) == previous
                continue
            is_grouped = is_grouped or "group_pattern" in options
            assert not is_grouped or find_leaks(dataset, get_patient) == set()
            if not options.get("resplit"):
                for split in ("validation", "test"):
                    assert all(get_splits(dataset)[case.name] == split for case in previous.get_cases(split))
