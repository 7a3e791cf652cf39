import pytest
from torch import nn

from monai_ssl import InputError
from monai_ssl.bundle.networks import instantiate_network
from monai_ssl.config.sections import OptimizerConfig
from monai_ssl.optim.optimizers import create_optimizers, get_learning_rate_factors
from monai_ssl.planning.recipes import create_plan


@pytest.mark.parametrize("name", ["light_unet", "light_vit"])
def test_each_weight_has_one_optimizer(name):
    plan = create_plan(network=name).apply_settings({"optimizer": {"name": "muon"}})
    network = instantiate_network(plan.network)
    owned = [
        [w for group in each.param_groups for w in group["params"]]
        for each in create_optimizers([network], plan.optimizer)
    ]
    assert all(owned)
    assert sorted(map(id, owned[0] + owned[1])) == sorted(id(w) for w in network.parameters() if w.requires_grad)


def test_a_transformers_rates_decay_by_layer():
    network = instantiate_network(
        create_plan(network="light_vit").apply_settings({"network": {"taps": [3], "frozen": 0}}).network
    )
    factors = get_learning_rate_factors(network, OptimizerConfig("adamw", 1, transformer=0.1, transformer_head=0.5))
    vit = network.encoder.vit
    modules = [vit.patch_embed, *vit.blocks, network.head]
    expected = [0.1 * 0.85**3, 0.1 * 0.85**2, 0.1 * 0.85, 0.1, 0.5]
    for module, factor in zip(modules, expected, strict=True):
        assert [*{factors[parameter] for parameter in module.parameters()}] == [pytest.approx(factor)]


def test_a_convolutional_encoder_gets_its_own_peak_rate():
    network = instantiate_network(create_plan(network="light_unet").network)
    (optimizer,) = create_optimizers([network], OptimizerConfig("sgd", 0.01, encoder=0.2))
    decoder_group, encoder_group = optimizer.param_groups
    assert (decoder_group["peak"], encoder_group["peak"]) == pytest.approx((0.01, 0.002))
    assert set(encoder_group["params"]) == set(network.encoder.parameters())


def test_an_argument_of_another_optimizer_is_named():
    with pytest.raises(InputError, match=r"'optimizer\.momentum' does not apply to adam"):
        create_optimizers([nn.Linear(1, 1)], OptimizerConfig("adam", 0.01, momentum=0.9))
