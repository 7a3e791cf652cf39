import pytest
import torch

from monai_ssl.inferers import SampleInferer


@pytest.mark.parametrize("window, focus", [(128, 0), (32, 0), (128, 32)])
def test_windows_and_flips_keep_each_pixels_position(window, focus):
    scans = torch.rand(2, 3, 1, 90, 75) - 1
    scans[..., 10:25, 50:70] += 2

    def network(x):
        return torch.cat([-x, x], 1)

    actual = SampleInferer([window] * 2, [[-1], [-2, -1]], focus=focus)(scans, network)
    torch.testing.assert_close(actual[:, :, 1:].float(), (2 * scans).sigmoid(), atol=1e-2, rtol=0)


def test_an_enlarged_view_aligns_with_the_others():
    scans, sizes = torch.linspace(-1, 1, 30).expand(1, 2, 1, 20, 30), []

    def network(x):
        sizes.append(x.shape[2:])
        return torch.cat([-x, x], 1)

    actual = SampleInferer([20, 30], [[-2, -1]], zoom=1.5)(scans, network)
    assert sizes == [(20, 30), (30, 45)]
    torch.testing.assert_close(actual[:, :, 1:].float(), (2 * scans).sigmoid(), atol=5e-3, rtol=0)
