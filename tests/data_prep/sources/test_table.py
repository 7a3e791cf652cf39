import pytest

from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from tests.data_prep.files import write_source_directory
from tests.data_prep.sources.helpers import count_cases, find_leaks, get_cases, get_splits, read_exclusions, write_cases

TABLE = """image,mask,group,split
c00.png,c00.png,007,train
c01.png,c01.png,007,train
c02.png,c02.png,é,val
c03.png,c03.png,9,test
c05.png,,10,
"""
TABLES = {
    "plain": TABLE,
    "spreadsheet": "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n;;;\r\n").replace("image;mask", "Image; MASK"),
    "title and tabs": "Our study, 2024\n\n" + TABLE.replace(",", "\t"),
    "no extensions": TABLE.replace(".png", ""),
    "windows paths": TABLE.replace("\nc", "\nimages\\c").replace(",c", ",masks\\c"),
    "another group title": TABLE.replace("group", "Subject No."),
}


def write_table(directory, text):
    path = directory / "cases.csv"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("variant", TABLES)
def test_a_table_gives_groups_and_splits(tmp_path, variant):
    dataset = prepare_folder(*write_source_directory(tmp_path), table=write_table(tmp_path, TABLES[variant]))
    assert {name: (case.group, get_splits(dataset)[name]) for name, case in get_cases(dataset).items()} == {
        "c00": ("007", "training"),
        "c01": ("007", "training"),
        "c02": ("é", "validation"),
        "c03": ("9", "test"),
        "c05": ("10", "unlabeled"),
    }
    excluded_paths = [line.split(": ")[0] for line in read_exclusions(dataset).splitlines()]
    assert excluded_paths == [str(tmp_path / name) for name in ("images/c04.png", "images/c06.png", "masks/c04.png")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",9,", ",007,", r"Group 007 is in training \(c00\) and test \(c03\)"),
        ("val", "holdout", "line 4: 'holdout' is not a split"),
        ("c05.png", "c99.png", "line 6: 'c99.png' is not in"),
        ("c03.png,c03.png", "c03.png,", "line 5: a test case needs a mask"),
        ("image,", "file,", "no column 'image'"),
    ],
)
def test_an_invalid_table_is_rejected_by_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        prepare_folder(*write_source_directory(tmp_path), table=write_table(tmp_path, TABLE.replace(old, new)))


def test_merged_group_cells_are_an_error_or_filled(tmp_path):
    groups = {f"s{patient}{index}": "" if index else f"P{patient}" for patient in range(5) for index in range(3)}
    table = write_table(tmp_path, "image,patient\n" + "".join(f"{name},{group}\n" for name, group in groups.items()))
    arguments = write_cases(tmp_path, groups)
    with pytest.raises(InputError, match=r"cases\.csv, line 3: the group is empty in 10 of 15 rows.*--fill-groups"):
        prepare_folder(*arguments, table=table, skip_bad=True)
    dataset = prepare_folder(*arguments, table=table, fill_groups=True)
    assert count_cases(dataset) == [12, 0, 3, 0]
    assert find_leaks(dataset, lambda name: name[:2]) == set()


def test_a_table_without_validation_rows_gets_them_from_training(tmp_path):
    table = write_table(tmp_path, "image,group,split\n" + "".join(f"c0{index},,train\n" for index in range(5)))
    assert count_cases(prepare_folder(*write_source_directory(tmp_path), table=table)) == [4, 0, 1, 0]


def test_a_file_name_denotes_the_image_or_the_mask_by_its_column(tmp_path):
    write_source_directory(tmp_path / "in")
    dataset = prepare_folder(tmp_path / "in", None, tmp_path / "data", table=write_table(tmp_path, TABLE))
    assert count_cases(dataset) == [2, 1, 1, 1]
    assert all(name.startswith("images/") for name in get_splits(dataset))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("use_table", [False, True])
def test_each_stratum_is_in_the_validation_split(seed, use_table, tmp_path):
    strata = {f"{'' if use_table else site + '/'}{site}{index}": site for site in "abc" for index in range(3)}
    table = tmp_path / "cases.csv"
    table.write_text("image,Diagnosis\n" + "".join(f"{name}.png,{site}\n" for name, site in strata.items()))
    options = {"table": table} if use_table else {}
    dataset = prepare_folder(*write_cases(tmp_path, strata), validation=0.33, seed=seed, group_pattern=".+", **options)
    cases = dataset.get_cases("validation")
    assert sorted(strata[case.name] for case in cases) == ["a", "b", "c"]
    assert [case.stratum for case in cases] == [strata[case.name] if use_table else None for case in cases]
