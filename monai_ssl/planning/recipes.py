"""The papers' recipes, and the choice among all recipes."""

import math
from dataclasses import replace

from monai_ssl.config.plan import Plan
from monai_ssl.config.sections import GridConfig, InfererConfig, LossConfig, OptimizerConfig, ScalingConfig, WarpConfig
from monai_ssl.errors import create_choice_error
from monai_ssl.planning.budget import Budget
from monai_ssl.planning.fingerprint import Fingerprint
from monai_ssl.planning.network_specs import create_counterpart_config, create_network_config, get_network_spec
from monai_ssl.planning.planner import create_planned_plan

PAPER_SIZE = (256, 256)


def _create_cardiac_plan(fingerprint: Fingerprint, network: str | None, encoder: str | None, budget: Budget) -> Plan:
    spec = get_network_spec(network or "unet", encoder)
    mirror = not fingerprint.has_lateral_classes
    return Plan(
        recipe="cardiac_paper",
        classes=fingerprint.class_count,
        grid=GridConfig(2, size=PAPER_SIZE, plane=fingerprint.plane),
        scaling=ScalingConfig(fingerprint.channel_count, fingerprint.is_volume, percentiles=(0, 100)),
        patch=PAPER_SIZE,
        network=create_network_config(spec, fingerprint, PAPER_SIZE),
        counterpart=create_counterpart_config(spec, fingerprint, PAPER_SIZE),
        inferer=InfererConfig(window=PAPER_SIZE),
        steps=30000,
        labeled_batch=12,
        unlabeled_batch=12,
        optimizer=OptimizerConfig("sgd", lr=0.01, momentum=0.9, weight_decay=1e-4),
        schedule="poly",
        ema_horizon=100 / 30000,
        mirror=mirror,
        warp=WarpConfig(degrees=20, turn_prob=0.5 if mirror else 0.0, mirror_turns_only=mirror),
        teacher_in_train_mode=True,
    )


def _create_polyp_plan(fingerprint: Fingerprint, network: str | None, encoder: str | None, budget: Budget) -> Plan:
    steps_per_epoch = math.ceil(fingerprint.case_count * fingerprint.shape[0] / 40)
    return replace(
        _create_cardiac_plan(fingerprint, network or "efficient_unet", encoder, budget),
        recipe="polyp_paper",
        steps=200 * steps_per_epoch,
        labeled_batch=20,
        unlabeled_batch=20,
        optimizer=OptimizerConfig("adam", lr=1e-5),
        schedule="constant",
        ema_horizon=1000 / 4000,
        loss=LossConfig(dice=0.0),
        warp=WarpConfig(),
        teacher_in_train_mode=False,
    )


RECIPES = {"planned": create_planned_plan, "cardiac_paper": _create_cardiac_plan, "polyp_paper": _create_polyp_plan}


def create_plan(
    fingerprint: Fingerprint | None = None,
    recipe: str = "planned",
    network: str | None = None,
    encoder: str | None = None,
    budget: Budget | None = None,
) -> Plan:
    """Return a recipe's plan.

    Args:
        fingerprint: The dataset. The default is an example cardiac MRI study.
        recipe: A key of `RECIPES`.
        network: A network's name or dotted path. The default is the recipe's.
        encoder: A timm name to use in place of the network's default encoder.
        budget: The compute budget. The default is 15 minutes on two CPU cores.
    """
    if recipe not in RECIPES:
        raise create_choice_error("recipe", recipe, RECIPES)
    fingerprint = fingerprint or Fingerprint()
    budget = budget or Budget()
    plan = RECIPES[recipe](fingerprint, network, encoder, budget)
    grid = plan.grid
    if fingerprint.is_volume:
        grid = replace(
            grid,
            source_spacing=float(f"{min(fingerprint.spacing):.2g}"),
            source_extent=float(f"{max(fingerprint.extent):.2g}"),
        )
    return replace(plan, grid=grid, speed=budget.speed)
