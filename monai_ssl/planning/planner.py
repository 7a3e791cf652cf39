"""The default recipe: settings derived from the data."""

import math
from dataclasses import replace

from monai_ssl.config.plan import Plan
from monai_ssl.config.sections import InfererConfig, LossConfig, OptimizerConfig, ScalingConfig, WarpConfig
from monai_ssl.planning.budget import Budget
from monai_ssl.planning.fingerprint import Fingerprint
from monai_ssl.planning.network_specs import (
    NETWORKS,
    NetworkSpec,
    create_counterpart_config,
    create_network_config,
    get_network_spec,
)
from monai_ssl.planning.resolution import plan_resolution, round_to_multiple

# For networks with `predicts_enlarged`: the zoom of the first view, its largest size, and the second view's increment.
PREDICTION_ZOOM = 4 / 3
MAX_PREDICTION_SIZE = 294
SECOND_VIEW_INCREMENT = 84
THROUGHPUT_FACTOR_3D = 0.75
# The larger 3D network pays off once the budget lets it process this many whole volumes.
MIN_UNET_VOLUME_COUNT = 500


def _choose_3d_network(fingerprint: Fingerprint, budget: Budget) -> str:
    spec = NETWORKS["unet"]
    grid, _ = plan_resolution(fingerprint, spec, budget)
    assert grid.spacing
    voxels_per_volume = math.prod(fingerprint.extent / grid.spacing)
    volume_count = budget.reference_seconds * THROUGHPUT_FACTOR_3D * spec.pixels_per_second / voxels_per_volume
    return "unet" if volume_count >= MIN_UNET_VOLUME_COUNT else "light_unet_3d"


def _choose_network(fingerprint: Fingerprint, encoder: str | None, budget: Budget) -> str:
    if encoder:
        return "light_vit" if encoder.startswith(("vit_", "deit")) else "light_unet"
    if fingerprint.is_isotropic:
        return _choose_3d_network(fingerprint, budget)
    # A transformer segments large objects best, but its patches are too coarse for thin structures.
    is_coarse = fingerprint.thickness > 0.04 and fingerprint.coarsest_spacing * NETWORKS["light_vit"].image_size >= 1
    return "light_vit" if not fingerprint.is_volume and is_coarse else "light_unet"


def _plan_inferer(spec: NetworkSpec, patch: tuple[int, ...], mirror: bool, use_focus: bool) -> InfererConfig:
    is_2d = len(patch) == 2
    flips = ((-2, -1), (-2,), (-1,)) if use_focus else ((-2, -1),)
    return InfererConfig(
        window=patch if spec.is_transformer else (512, 512) if is_2d else tuple(max(96, length) for length in patch),
        flips=flips if mirror else (),
        overlap=0.5 if is_2d else 0.25,
        focus=patch[0] if use_focus else 0,
    )


def _enlarge_prediction(plan: Plan, spec: NetworkSpec) -> Plan:
    training_size = plan.patch[0]
    size = round_to_multiple(PREDICTION_ZOOM * training_size, spec.image_multiple, 0, MAX_PREDICTION_SIZE)
    size = max(size, training_size)
    inferer = replace(plan.inferer, flips=plan.inferer.flips or ((),), zoom=(size + SECOND_VIEW_INCREMENT) / size)
    return replace(plan, inferer=inferer, prediction_zoom=size / training_size)


def _plan_batch_size(spec: NetworkSpec, patch: tuple[int, ...], budget: Budget) -> int:
    has_costly_samples = len(patch) == 3 or (spec.is_transformer and patch[0] > 128)
    batch_size = 2 if has_costly_samples else 8
    return 4 * batch_size if budget.is_gpu else batch_size


def _estimate_steps(spec: NetworkSpec, patch: tuple[int, ...], samples_per_step: float, budget: Budget) -> int:
    pixels_per_second = spec.pixels_per_second * (1 if len(patch) == 2 else THROUGHPUT_FACTOR_3D)
    steps = budget.reference_seconds * pixels_per_second / (samples_per_step * math.prod(patch))
    return round_to_multiple(steps, 100, 200, 12000)


def _plan_optimizer(spec: NetworkSpec, is_whole_image: bool) -> OptimizerConfig:
    optimizer = OptimizerConfig(spec.optimizer, lr=3e-3, weight_decay=0.01)
    if not is_whole_image:
        return replace(optimizer, encoder=1.0, transformer=0.067, transformer_head=0.17)
    # Whole 2D images are closer to the encoders' pretraining data, so their weights need smaller updates.
    return replace(optimizer, encoder=0.2, transformer=0.02, transformer_head=0.5)


def _plan_warp(is_2d: bool, mirror: bool) -> WarpConfig:
    return WarpConfig(
        degrees=180 if mirror else 15,
        zoom=(0.75, 1.33) if is_2d else (0.85, 1.18),
        shift=0.1,
        elastic=0.04 if is_2d else 0.02,
        mirror=mirror,
    )


def create_planned_plan(fingerprint: Fingerprint, network: str | None, encoder: str | None, budget: Budget) -> Plan:
    """Return the plan of the `planned` recipe.

    Args:
        fingerprint: The dataset.
        network: The network's name. None chooses one from the data.
        encoder: A timm name to use in place of the network's default encoder.
        budget: The compute budget.
    """
    spec = get_network_spec(network or _choose_network(fingerprint, encoder, budget), encoder)
    grid, patch = plan_resolution(fingerprint, spec, budget)
    is_2d = len(patch) == 2
    is_whole_image = grid.size == patch
    mirror = is_2d and not fingerprint.has_lateral_classes
    use_focus = is_2d and not is_whole_image and fingerprint.single_object and fingerprint.is_connected
    labeled_batch = _plan_batch_size(spec, patch, budget)
    unlabeled_batch = max(2, labeled_batch // 2)
    samples_per_step = labeled_batch + 1.33 * unlabeled_batch  # The teacher's forward pass adds a third.
    network_config = create_network_config(spec, fingerprint, patch)
    plan = Plan(
        recipe="planned",
        classes=fingerprint.class_count,
        grid=grid,
        scaling=ScalingConfig(fingerprint.channel_count, fingerprint.is_volume, windows=fingerprint.windows),
        patch=patch,
        network=replace(network_config, arguments=network_config.arguments | spec.planned_arguments),
        counterpart=create_counterpart_config(spec, fingerprint, patch),
        inferer=_plan_inferer(spec, patch, mirror, use_focus),
        steps=budget.steps or _estimate_steps(spec, patch, samples_per_step, budget),
        labeled_batch=labeled_batch,
        unlabeled_batch=unlabeled_batch,
        optimizer=_plan_optimizer(spec, is_whole_image),
        schedule="linear",
        ema_horizon=0.05,
        mirror=mirror,
        loss=LossConfig(dice=0.5, per_image=is_whole_image),
        warp=_plan_warp(is_2d, mirror),
        appearance=0.5,
        near=0.8,
        slice_jitter=0.2,
        warm_up=0.25,
        update_interval=0.125,
        keep_largest=fingerprint.single_object,
        connected=fingerprint.is_connected,
    )
    # An organ's parts vary with disease and cardiac phase. A lesion, or anything in CT, is known by its intensity.
    is_multipart_organ = use_focus and fingerprint.is_volume and fingerprint.class_count > 2
    if is_multipart_organ and not fingerprint.windows and not spec.is_transformer:
        plan = replace(plan, warp=replace(plan.warp, zoom=(0.7, 1.4)), swell=0.04, shade=0.3)
    return _enlarge_prediction(plan, spec) if spec.predicts_enlarged and is_whole_image else plan
