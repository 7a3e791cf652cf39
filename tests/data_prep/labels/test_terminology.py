import nrrd
import numpy as np
import pytest
from pydicom.sr.codedict import codes

from data_prep.errors import InputError
from data_prep.io.scan import Scan
from data_prep.io.segment import Concept
from data_prep.labels.label_map import Labels
from data_prep.labels.reader import read_mask
from data_prep.labels.terminology import CONCEPTS_BY_NAME, describe_segments
from data_prep.labels.writer import WriteOptions, write_mask
from tests.data_prep.files import create_disk


def create_labels(*names):
    return Labels(("background", *names), tuple(range(len(names) + 1)))


def test_the_codes_are_those_of_the_standard():
    concepts = {concept for pair in CONCEPTS_BY_NAME.values() for concept in pair}
    codes_by_meaning = {concept.meaning.title().replace(" ", ""): concept.code for concept in concepts}
    del codes_by_meaning["Myocardium"], codes_by_meaning["Polyp"]  # pydicom does not list them.
    assert {meaning: getattr(codes.SCT, meaning).value for meaning in codes_by_meaning} == codes_by_meaning


def test_names_give_concepts_and_sides():
    segments = describe_segments(create_labels("LV", "left ventricle", "Parotid_R", "RightKidney", "liver tumor bed"))
    assert [(item.concept.meaning, item.laterality and item.laterality.meaning) for item in segments] == [
        ("Left ventricle", None),
        ("Left ventricle", None),
        ("Parotid gland", "Right"),
        ("Kidney", "Right"),
        ("Tissue", None),
    ]
    assert len({item.color for item in segments}) == 5


def test_a_table_overrides_the_defaults(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("Name;Color;Code;Scheme;Meaning\nLIVER;#102030;;;\nscar;;S1;99LOCAL;Scar\n", encoding="utf-8-sig")
    liver, scar = describe_segments(create_labels("liver", "scar"), path)
    assert (liver.color, liver.concept.meaning) == ((16, 32, 48), "Liver")
    assert scar.concept == Concept("S1", "99LOCAL", "Scar")


@pytest.mark.parametrize(("row", "cause"), [("livre,#102030", "none of the classes"), ("liver,red", "#rrggbb")])
def test_an_invalid_table_is_an_error(tmp_path, row, cause):
    (tmp_path / "terms.csv").write_text(f"name,color\n{row}\n")
    with pytest.raises(InputError, match=cause):
        describe_segments(create_labels("liver"), tmp_path / "terms.csv")


def test_a_slicer_segmentation_of_a_2d_image_has_the_masks_colors(tmp_path):
    labels = Labels(("background", "artery"), ((0, 0, 0), (255, 0, 0)))
    scan = Scan(create_disk()[None])
    write_mask(scan.array, scan, tmp_path / "a", labels, WriteOptions(seg_nrrd=True))
    header = nrrd.read_header(str(tmp_path / "a.seg.nrrd"))
    assert header["Segment0_Name"] == "artery"
    assert list(map(float, header["Segment0_Color"].split())) == [1, 0, 0]
    np.testing.assert_array_equal(read_mask(tmp_path / "a.seg.nrrd", labels, scan).array, scan.array)
