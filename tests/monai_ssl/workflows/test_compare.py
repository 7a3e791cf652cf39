import pytest

import monai_ssl
from monai_ssl import InputError
from tests.monai_ssl.helpers import read_rows


def test_compare_continues(cardiac_dataset, minimal_train_options, tmp_path):
    monai_ssl.compare(cardiac_dataset.directory, tmp_path, ["supervised"], labeled=[1], **minimal_train_options)
    first = tmp_path / "supervised-1-labeled-seed-0" / "models" / "model.pt"
    written = first.stat().st_mtime_ns
    table = monai_ssl.compare(cardiac_dataset.directory, tmp_path, ["ict"], labeled=[1, 2], **minimal_train_options)
    assert first.stat().st_mtime_ns == written
    assert (table.count("| ict"), len(read_rows(tmp_path / "results.csv"))) == (2, 4)
    with pytest.raises(InputError, match="another steps"):
        monai_ssl.compare(cardiac_dataset.directory, tmp_path, ["ict"], **minimal_train_options | {"steps": 3})
