import torch

from monai_ssl.transforms import resampling


def test_slabs_equal_one_interpolation(monkeypatch):
    monkeypatch.setattr(resampling, "MAX_SLAB_PIXELS", 500)
    volume = torch.rand(3, 5, 6, 7)
    whole = torch.nn.functional.interpolate(volume[None], (13, 11, 17), mode="trilinear")[0]
    torch.testing.assert_close(torch.cat(list(resampling.interpolate_slabs(volume, (13, 11, 17))), 1), whole)
