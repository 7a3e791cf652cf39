from PIL import Image

import monai_ssl


def test_demo(tmp_path, capsys):
    assert monai_ssl.demo(tmp_path, steps=2)["count"] == len(list((tmp_path / "masks").glob("*.nii.gz")))
    assert "synthetic" in capsys.readouterr().err
    assert Image.open(tmp_path / "result.png").width > 100
