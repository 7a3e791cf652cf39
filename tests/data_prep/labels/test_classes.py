import json

import numpy as np
import pytest
from PIL import Image

from data_prep.errors import InputError
from data_prep.io.scan import Scan
from data_prep.labels.class_spec import parse_classes
from data_prep.labels.classes import find_labels, has_foreground
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import read_mask_statistics
from data_prep.labels.writer import write_mask
from tests.data_prep.files import create_blocks, create_disk, write_image_2d, write_nifti
from tests.data_prep.labels.helpers import decode_masks

NESTED = create_disk(radius=14) + create_disk(radius=6)
WHITE_BACKGROUND = np.uint8([255, 128, 0])[NESTED]


@pytest.mark.parametrize(
    "classes", ["255=background,128=disc,0=cup", "128=disc,0=cup", "255=Background,0=cup,128=disc"]
)
def test_a_named_background_is_read_and_written(tmp_path, classes):
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", WHITE_BACKGROUND), classes=classes)
    assert labels.values == (255, 0, 128)
    assert labels.names[1:] == ("cup", "disc")
    np.testing.assert_array_equal(mask, np.uint8([0, 2, 1])[NESTED])
    written = write_mask(mask[None], Scan(mask[None]), tmp_path / "prediction", labels)
    np.testing.assert_array_equal(Image.open(written), WHITE_BACKGROUND)


@pytest.mark.parametrize("classes", [None, "disc,cup"])
@pytest.mark.parametrize("name", ["a.png", "inverted.jpg", "a.nii"])
def test_a_nonzero_border_is_an_error_until_the_background_is_named(tmp_path, name, classes):
    if name == "a.nii":
        path = write_nifti(tmp_path / name, np.uint8([255, 128, 0])[create_blocks()])
    else:
        path = write_image_2d(tmp_path / name, WHITE_BACKGROUND if name == "a.png" else 255 - create_disk() * 255)
    with pytest.raises(InputError, match=f"{name}: .*--classes '255=background' or --classes '0=background'"):
        decode_masks(path, classes=classes)
    assert decode_masks(path, classes="255=background")[0].values[:2] == (255, 0)
    assert decode_masks(path, classes="0=background")[0].values[0] == 0


def test_an_organ_that_spans_a_thin_volume_is_not_background(tmp_path):
    volume = np.dstack([create_disk(24, 32, 23)] * 2)
    assert decode_masks(write_nifti(tmp_path / "a.nii", volume))[0].values == (0, 1)


def test_without_a_zero_the_background_is_the_value_that_surrounds_the_others(tmp_path):
    assert decode_masks(write_image_2d(tmp_path / "a.png", NESTED + 1))[0].values == (1, 2, 3)
    tissues = np.uint8([[1, 2], [3, 4]]).repeat(8, 0).repeat(8, 1)
    assert decode_masks(write_image_2d(tmp_path / "b.png", tissues))[0].values == (0, 1, 2, 3, 4)


@pytest.mark.parametrize(
    ("classes", "expected_indices"),
    [("1=lesion,2=lesion", [0, 1, 1]), ("1=background,2=lesion,0=background", [0, 0, 1])],
)
def test_values_with_one_name_are_one_class(tmp_path, classes, expected_indices):
    labels, (mask,) = decode_masks(write_image_2d(tmp_path / "a.png", NESTED), classes=classes)
    assert labels.names == ("background", "lesion")
    np.testing.assert_array_equal(mask, np.uint8(expected_indices)[NESTED])
    assert Labels.from_json(json.loads(json.dumps(labels.to_json()))) == labels


def test_names_separate_the_two_binary_encodings(tmp_path):
    paths = [write_image_2d(tmp_path / f"{value}.png", create_disk() * value) for value in (1, 255)]
    assert [mask.max() for mask in decode_masks(*paths, classes="1=polyp")[1]] == [1, 1]
    assert [mask.max() for mask in decode_masks(*paths, classes="1=polyp,255=tool")[1]] == [1, 2]


def test_names_may_refer_to_palette_indices_or_colors(tmp_path):
    image = Image.fromarray(NESTED)
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    path = write_image_2d(tmp_path / "a.png", image)
    for classes in ("1=disc,2=cup", "#00ff00=cup,#ff0000=disc", "disc,cup"):
        labels, (mask,) = decode_masks(path, classes=classes)
        assert labels.names == ("background", "disc", "cup")
        np.testing.assert_array_equal(mask, NESTED)


@pytest.mark.parametrize(("classes", "message"), [("a", "gives 1 names"), ("1=a,3=b", "names 3, but .* 1, 2")])
def test_names_must_fit_the_values(tmp_path, classes, message):
    with pytest.raises(InputError, match=message):
        decode_masks(write_image_2d(tmp_path / "a.png", NESTED), classes=classes)


def test_names_apply_to_a_declared_label_map():
    declared = Labels(("background", "liver", "tumor"), (0, 1, 2))
    assert find_labels([], parse_classes("2=liver"), declared) == Labels(
        ("background", "liver"), (0, 1), merged_values=((2, 1),)
    )


def test_has_foreground(tmp_path):
    labels = Labels(("background", "cup"), (255, 0))
    for array, expected in ((np.uint8([255, 255, 0])[NESTED], True), (np.full_like(NESTED, 255), False)):
        assert has_foreground([read_mask_statistics(write_image_2d(tmp_path / "a.png", array))], labels) is expected


@pytest.mark.parametrize("classes", [None, "a, b", "1=a,#ff0000=a", ["liver, left", 'the "rest"'], {4: "x,y"}])
def test_a_class_specification_round_trips_through_text(classes):
    spec = parse_classes(classes)
    assert parse_classes(spec.to_text()) == spec


@pytest.mark.parametrize("classes", ["", "a,a", "a,,b", "1=a,b", "1=a,1=b"])
def test_an_invalid_class_specification_is_an_error(classes):
    with pytest.raises(InputError, match="--classes"):
        parse_classes(classes)
