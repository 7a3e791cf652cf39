import csv
from pathlib import Path

import numpy as np
import pytest

from monai_ssl.reports.table import format_markdown_table, write_csv


def write_and_read(tmp_path, rows):
    write_csv(tmp_path / "table.csv", rows)
    with open(tmp_path / "table.csv", newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-x", "@SUM(A1)", " =1+1", "\t1"])
def test_a_formula_stays_text_in_cells_and_headers(tmp_path, name):
    assert write_and_read(tmp_path, [{name: name}]) == [[f"'{name}"], [f"'{name}"]]


def test_numbers_stay_numbers_and_plain_text_is_unchanged(tmp_path):
    rows = [{"name": 'Zoë, "a"\nb', "bias": -1.5}, {"name": "007", "bias": np.float64(-0.25), "n": np.int64(3)}]
    assert write_and_read(tmp_path, rows) == [["name", "bias", "n"], ['Zoë, "a"\nb', -1.5, ""], ["007", -0.25, 3]]


def test_undefined_numbers_are_blank(tmp_path):
    assert write_and_read(tmp_path, [{"a": float("nan"), "b": None}])[1] == ["", ""]


def test_only_a_table_with_non_ascii_text_gets_a_byte_order_mark(tmp_path):
    for name, start in [("e", b'"e"'), ("é", b"\xef\xbb\xbf")]:
        write_csv(tmp_path / "table.csv", [{name: 1}])
        assert (tmp_path / "table.csv").read_bytes().startswith(start)


def test_markdown_escapes_markup_but_not_ordinary_names():
    table = format_markdown_table([{"a|b": "<script>\n[x](y)", "n": -1}, {"a|b": "mean_teacher _x_ $y$"}])
    assert table.splitlines() == [
        r"| a\|b | n |",
        "| --- | --- |",
        r"| &lt;script&gt; \[x\](y) | -1 |",
        r"| mean_teacher \_x\_ \$y\$ |  |",
    ]


def test_a_failed_write_keeps_the_previous_file(tmp_path, monkeypatch):
    write_csv(tmp_path / "table.csv", [{"a": 1}])

    def write_partially(path, data):
        path.write_text("truncated")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(OSError, match="No space"):
        write_csv(tmp_path / "table.csv", [{"a": 2}])
    assert [path.read_text().split() for path in tmp_path.iterdir()] == [['"a"', "1"]]
