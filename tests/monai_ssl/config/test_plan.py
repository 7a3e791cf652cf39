import json

import pytest

from monai_ssl import InputError
from monai_ssl.config.plan import Plan
from monai_ssl.planning.recipes import RECIPES, create_plan


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_plan_round_trips_through_json(recipe):
    plan = create_plan(recipe=recipe)
    assert Plan.from_json(json.loads(json.dumps(plan.to_json()))) == plan


def test_a_section_is_updated_by_key_unless_it_names_a_class():
    plan = create_plan().apply_settings({"optimizer": {"lr": "1e-4"}, "network": {"class": "a.B", "width": 2}})
    assert (plan.optimizer.name, plan.optimizer.lr) == ("muon", 1e-4)
    assert plan.network.to_json() == {"class": "a.B", "width": 2}


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"pach": [8, 8]}, "no setting 'pach'. Did you mean 'patch'"),
        ({"warp": {"degres": 5}}, "no setting 'warp.degres'. Did you mean 'warp.degrees'"),
        ({"labeled_batch": "many"}, "'labeled_batch' cannot be 'many'"),
        ({"inferer": {"flips": [["x"]]}}, "'inferer.flips.0.0' cannot be 'x'"),
        ({"schedule": "cosine"}, "'schedule' cannot be 'cosine'.*'linear'"),
        ({"near": 80}, "'near' cannot be 80"),
        ({"network": "unet"}, "'network' cannot be 'unet'"),
    ],
)
def test_an_invalid_setting_is_named_by_its_path(settings, message):
    with pytest.raises(InputError, match=message):
        create_plan().apply_settings(settings)
