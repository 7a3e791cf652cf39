"""A run's training and inference as a paragraph for the methods section of a paper."""

from collections.abc import Sequence

from torch import nn

from monai_ssl.bundle.method_sentences import (
    format_inference_network,
    format_method_sentences,
    format_percentage,
    get_method_class,
    join_phrases,
)
from monai_ssl.bundle.networks import instantiate_network
from monai_ssl.config.plan import Plan
from monai_ssl.config.record import RunRecord
from monai_ssl.config.sections import NetworkConfig, OptimizerConfig, ScalingConfig, Window
from monai_ssl.networks.pretrained import DINO, EFFICIENTNET, RESNET, VIT
from monai_ssl.optim.optimizers import get_learning_rate_factors
from monai_ssl.optim.schedules import WARM_UP_FRACTION
from monai_ssl.run_directory import RunFolder

_NETWORK_NAMES = {
    "monai_ssl.networks.UNet": "U-Net",
    "monai_ssl.networks.LightUNet": "U-Net with a lightweight decoder",
    "monai_ssl.networks.LightUNet3D": "U-Net with a strided stem and a subpixel head",
    "monai_ssl.networks.LightViT": "vision transformer with a convolutional decoder",
    "monai_ssl.networks.EfficientUNet": "UNet++ with attention",
    "monai_ssl.networks.Segmenter": "Segmenter (Strudel et al., 2021)",
    "monai.networks.nets.UNETR": "UNETR",
}
# The architecture, and how its published weights were pretrained.
_ENCODER_NAMES = {
    RESNET: ("ResNet-18", " on ImageNet"),
    DINO: ("ViT-S/14", " with DINOv2"),
    EFFICIENTNET: ("EfficientNet-B0", " on ImageNet"),
    VIT: ("ViT-S/16", " on ImageNet"),
}
_OPTIMIZER_NAMES = {
    "muon": "Muon (Jordan et al., 2024), combined with AdamW for the parameters that Muon does not update",
    "adamw": "AdamW",
    "adam": "Adam",
    "sgd": "stochastic gradient descent",
}
_SCHEDULE_TEMPLATES = {
    "constant": "The learning rate was constant at {rates}.",
    "poly": "The learning rate started at {rates}, and decayed polynomially (power 0.9) to zero.",
    "linear": f"The learning rate rose linearly over the first {format_percentage(WARM_UP_FRACTION)} of training to "
    "{rates}, and then decayed linearly to zero.",
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TIMES = " \N{MULTIPLICATION SIGN} "


def format_methods_paragraph(run: RunFolder) -> str:
    """Return the data, network, method, optimization and inference of `run` in prose, with no case name or path."""
    metadata = run.read_metadata()
    record = run.read_record()
    config = run.read_train_config()
    plan = record.plan
    method_class = get_method_class(record)
    peer_config = method_class.get_peer_config(plan) if method_class else None
    # Only the layers themselves tell which learning rates apply, and which are frozen.
    network = instantiate_network(plan.network)
    network_sentences = [f"The network was {_format_network(plan.network, network, record)}."]
    schedule_sentences = [_SCHEDULE_TEMPLATES[plan.schedule].format(rates=_format_rates(network, plan.optimizer))]
    if peer_config == plan.network:
        network_sentences.append("A second network had the same architecture.")
    elif peer_config:
        peer = instantiate_network(peer_config)
        network_sentences.append(f"A second network was {_format_network(peer_config, peer, record)}.")
        schedule_sentences.append(f"That of the second network peaked at {_format_rates(peer, plan.optimizer)}.")
    if record.fine_tuned:
        network_sentences.append(
            f"The {'first ' if peer_config else ''}network was initialized from a previously trained model."
        )
    cases = _format_sample_counts(record.labeled_cases, record.unlabeled_cases, "case")
    if record.members > 1:
        cases += f" by {record.members}-fold cross-validation"
    sentences = [
        f"A segmentation model was trained on {cases} with monai-ssl {metadata['version']} "
        f"(MONAI {metadata['monai_version']}, PyTorch {metadata['pytorch_version']}).",
        "Some masks covered only a part of their image, and the rest was ignored." if record.has_partial_labels else "",
        _format_resampling(plan),
        _format_normalization(plan.scaling),
        *network_sentences,
        _format_augmentation(plan),
        _format_loss(plan),
        *format_method_sentences(record, config),
        *_format_optimization(record),
        *schedule_sentences,
        "All schedules followed the elapsed time, not the step count." if config.get("minutes") else "",
        f"Inference used {format_inference_network(record, config)}; no checkpoint was selected by validation score.",
        _format_ensemble(record.members),
        *_format_inference(plan),
    ]
    return " ".join(filter(None, sentences))


def _format_ensemble(member_count: int) -> str:
    if member_count == 1:
        return ""
    return (
        f"Steps and minutes are totals over the {member_count} folds, which were stratified and kept each patient's "
        "cases together, and which shared preprocessing settings derived from the first fold's training cases. "
        "Each labeled case was scored by the model that it was held out from; new cases were segmented by averaging "
        "the probabilities of all models."
    )


def _format_size(size: Sequence[int]) -> str:
    return f"{_TIMES.join(map(str, size))} {'voxels' if len(size) == 3 else 'pixels'}"


def _format_sample_counts(labeled_count: int, unlabeled_count: int, noun: str) -> str:
    counts = f"{labeled_count:,} labeled" + (f" and {unlabeled_count:,} unlabeled" if unlabeled_count else "")
    return f"{counts} {noun}{'s' if labeled_count + unlabeled_count > 1 else ''}"


def _format_rate(rate: float) -> str:
    mantissa, _, exponent = f"{rate:.2e}".partition("e")
    return f"{float(mantissa):g}{_TIMES}10{str(int(exponent)).translate(_SUPERSCRIPTS)}" if rate else "0"


def _format_resampling(plan: Plan) -> str:
    grid = plan.grid
    if plan.scaling.volumes and grid.spacing:
        operation = (
            f"resampled to {'an isotropic' if grid.spatial_dims == 3 else 'an in-plane'} spacing of {grid.spacing:g} mm"
        )
    else:
        operation = f"resized to {_format_size(grid.size)}" if grid.size else "kept at their original resolution"
    if not plan.scaling.volumes:
        return f"Images were {operation}."
    if grid.spatial_dims == 3:
        return f"Volumes were {operation}."
    return f"Volumes were segmented slice by slice, and the slices were {operation}."


def _format_normalization(scaling: ScalingConfig) -> str:
    def format_range(window: Window | None) -> str:
        if window is None:
            low, high = scaling.percentiles
            limits = "minimum and maximum" if (low, high) == (0, 100) else f"percentiles {low:g} and {high:g}"
            return f"the {limits} of each scan"
        ranges = [f"{low:g} to {high:g}" for low, high in zip(window[::2], window[1::2], strict=True)]
        text = join_phrases(ranges).replace("-", "\N{MINUS SIGN}")
        return f"the fixed window {text}" if len(ranges) == 1 else f"the mean over the fixed windows {text}"

    ranges = [format_range(window) for window in scaling.windows or [None]]
    if len(set(ranges)) == 1:
        return f"Intensities were normalized using {ranges[0]}."
    by_channel = [f"{text} for channel {number}" for number, text in enumerate(ranges, 1)]
    return f"Intensities were normalized using {join_phrases(by_channel)}."


def _format_network(config: NetworkConfig, network: nn.Module, record: RunRecord) -> str:
    name = _NETWORK_NAMES.get(config.target, f"network of the class {config.target}")
    parameter_count = sum(parameter.numel() for parameter in network.parameters())
    count_text = f"{parameter_count / 1e6:.1f} million" if parameter_count >= 1e6 else f"{parameter_count:,}"
    details = [f"{count_text} parameters"]
    if frozen_count := sum(parameter.numel() for parameter in network.parameters() if not parameter.requires_grad):
        details.append(f"{frozen_count / parameter_count:.0%} of them frozen")
    text = f"a {len(record.plan.patch)}D {name} ({', '.join(details)})"
    if encoder := config.arguments.get("encoder"):
        architecture, pretraining = _ENCODER_NAMES.get(str(encoder), (encoder, ""))
        text += f", whose encoder was based on {architecture}"
        # The record describes the first network only.
        if config == record.plan.network and not record.fine_tuned:
            text += f" and pretrained{pretraining}" if record.pretrained else " and randomly initialized"
    return text


def _format_rates(network: nn.Module, optimizer: OptimizerConfig) -> str:
    """Return the peak learning rates of the trainable parameters of `network`."""
    encoder = getattr(network, "encoder", None)
    encoder_parameters = set(encoder.parameters()) if isinstance(encoder, nn.Module) else set()
    rates: dict[str, set[float]] = {}
    for parameter, factor in get_learning_rate_factors(network, optimizer).items():
        if parameter.requires_grad:
            rates.setdefault("encoder" if parameter in encoder_parameters else "decoder", set()).add(
                optimizer.lr * factor
            )
    texts = {}
    for part, values in sorted(rates.items()):
        texts[part] = _format_rate(max(values))
        if len(values) > 1:
            texts[part] = f"between {_format_rate(min(values))} and {texts[part]} (by layer)"
    if len(set(texts.values())) == 1 and (len(texts) > 1 or encoder is None):
        return texts["decoder"]
    return join_phrases([f"{text} in the {part}" for part, text in texts.items()])


def _format_augmentation(plan: Plan) -> str:
    warp = plan.warp
    is_used = {
        f"rotation by up to {warp.degrees:g}°": warp.degrees,
        "rotation by multiples of 90°": warp.turn_prob,
        "flipping": warp.mirror or (warp.mirror_turns_only and warp.turn_prob),
        f"scaling by {warp.zoom[0]:g} to {warp.zoom[1]:g}": warp.zoom != (1, 1),
        "translation": warp.shift,
        "elastic deformation": warp.elastic,
        "dilation or erosion of structures": plan.swell,
        "brightness changes of structures": plan.shade,
        "intensity changes (gamma, bias field, contrast, blur, noise)": plan.appearance,
        "CutMix": plan.cutmix,
    }
    names = [name for name, value in is_used.items() if value]
    return f"Training samples were augmented by random {join_phrases(names)}." if names else ""


def _format_loss(plan: Plan) -> str:
    dice = plan.loss.dice
    loss = {0: "cross-entropy", 0.5: "the mean of cross-entropy and Dice loss", 1: "the Dice loss"}.get(
        dice, f"the sum of cross-entropy (weight {1 - dice:g}) and Dice loss (weight {dice:g})"
    )
    return f"The supervised loss was {loss}."


def _format_optimization(record: RunRecord) -> list[str]:
    plan = record.plan
    optimizer = plan.optimizer
    unlabeled_count = plan.unlabeled_batch * record.processes if record.unlabeled_cases else 0
    batch = _format_sample_counts(plan.labeled_batch * record.processes, unlabeled_count, "sample")
    hardware = "a CPU" if record.device == "cpu" else "a GPU" if record.processes == 1 else f"{record.processes} GPUs"
    duration = f"{record.minutes:.{1 if record.minutes < 10 else 0}f} min on {hardware}"
    settings = []
    if optimizer.momentum:
        settings.append(f"{'Nesterov ' if optimizer.nesterov else ''}momentum {optimizer.momentum:g}")
    if optimizer.betas:
        settings.append(f"betas {optimizer.betas[0]:g} and {optimizer.betas[1]:g}")
    if optimizer.weight_decay:
        settings.append(f"weight decay {optimizer.weight_decay:g}")
    return [
        f"Training ran for {record.steps:,} steps ({duration}, random seed {record.seed}) with batches of {batch} of "
        f"{_format_size(plan.patch)}.",
        f"The optimizer was {_OPTIMIZER_NAMES[optimizer.name]}{', with ' if settings else ''}{join_phrases(settings)}.",
    ]


def _format_inference(plan: Plan) -> list[str]:
    zoomed_plan = plan.apply_prediction_zoom()
    inferer = zoomed_plan.inferer
    size = zoomed_plan.grid.size
    sentences = []
    if size and size != plan.grid.size:
        sentences.append(f"For inference, images were resized to {_format_size(size)}.")
    if not size or any(length > window for length, window in zip(size, inferer.window, strict=True)):
        sentences.append(
            f"Inputs larger than {_format_size(inferer.window)} were predicted in sliding windows with "
            f"{format_percentage(inferer.overlap)} overlap."
        )
    if inferer.flips:
        is_applied = {"flipped": any(inferer.flips), "rescaled": inferer.zoom != 1}
        changes = join_phrases([name for name, value in is_applied.items() if value]) or "identical"
        copies = f"a {changes} copy" if len(inferer.flips) == 1 else f"{len(inferer.flips)} {changes} copies"
        region = " of the region around the main structure" if inferer.focus else ""
        sentences.append(f"Probabilities were averaged over the input and {copies}{region} (test-time augmentation).")
    if plan.keep_largest:
        scope = ", within the main connected component of all classes" if plan.connected and plan.classes > 2 else ""
        sentences.append(f"Post-processing kept the largest connected component of each class{scope}.")
    return sentences
