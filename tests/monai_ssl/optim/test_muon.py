import pytest
import torch

from monai_ssl.optim.muon import Muon, orthogonalize


@pytest.mark.parametrize("shape", [(16, 200), (200, 16), (32, 64)])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e3])
def test_orthogonalization_keeps_singular_vectors_and_equalizes_singular_values(shape, scale):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(2, *shape), full_matrices=False)
    sizes = scale * torch.logspace(0, -1.5, min(shape))
    core = left.mT @ orthogonalize(left * sizes @ right) @ right.mT
    singular_values = core.diagonal(dim1=1, dim2=2)
    assert 0.6 < singular_values.min() < singular_values.max() < 1.25
    torch.testing.assert_close(core, torch.diag_embed(singular_values), atol=0.01, rtol=0)


@pytest.mark.parametrize("shape", [(256, 32, 3, 3), (24, 8, 3, 3, 3), (48, 20)])
def test_a_step_descends_by_the_size_of_an_adamw_step(shape):
    torch.manual_seed(0)
    weight, idle = (torch.nn.Parameter(torch.zeros(shape)) for _ in range(2))
    weight.grad, idle.grad = 7 * torch.randn(shape), torch.zeros(shape)
    Muon([weight, idle], lr=0.1).step()
    assert weight.square().mean().sqrt().item() == pytest.approx(0.02, rel=0.25)
    assert torch.cosine_similarity(weight.flatten(), weight.grad.flatten(), 0) < -0.8
    assert not idle.any()
