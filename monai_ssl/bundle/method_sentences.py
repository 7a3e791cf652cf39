"""The sentences of the methods paragraph that describe the semi-supervised method, with the options of the run."""

from collections.abc import Mapping, Sequence
from typing import Any

from monai_ssl import methods
from monai_ssl.config.methods import METHODS
from monai_ssl.config.options import PseudoLabelConfig
from monai_ssl.config.record import RunRecord

_TEACHER = "a teacher, an exponential moving average of the network,"
_CROSS_SUPERVISION = (
    "two networks were each trained on the other's hard predictions for unlabeled images, with a {loss}"
)
_CONSISTENCY = (
    "on {views} copies of unlabeled images, the network was trained to match the output of {teacher} for the originals"
)
# Each method's name in the literature, and a template of what it did.
METHOD_TEXTS = {
    "advent": (
        "entropy minimization (Vu et al., 2019)",
        "the entropy of the predictions was minimized on labeled and unlabeled images",
    ),
    "adversarial": (
        "adversarial learning (Hung et al., 2018)",
        "the network was trained against a per-pixel discriminator of ground truth and predictions, and predictions "
        "that the discriminator accepted became pseudo-labels",
    ),
    "auto": (
        "weak-to-strong consistency training",
        "at each step {teacher} labeled weakly augmented unlabeled images, and its labels with a probability of at "
        "least {threshold:g} supervised the network on strongly augmented copies",
    ),
    "bcp": (
        "bidirectional copy-paste (Bai et al., 2023)",
        "boxes were pasted between labeled images, and later in both directions between labeled and unlabeled images, "
        "where {teacher} labeled the unlabeled part",
    ),
    "cess_vit": ("dual pseudo-label supervision (Wang et al., 2022)", _CROSS_SUPERVISION),
    "consistency": ("consistency training (Park et al., 2022)", _CONSISTENCY),
    "cps": ("cross-pseudo supervision (Chen et al., 2021)", _CROSS_SUPERVISION),
    "cross_teaching": ("cross-teaching (Luo et al., 2022)", _CROSS_SUPERVISION),
    "cupl": (
        "consistency training with continuous update of pseudo-labels (Park et al., 2022)",
        _CONSISTENCY + ". After {start} of training, the teacher periodically labeled unlabeled cases; once it agreed "
        "with the network on any, those were trained on like labeled cases, in place of the consistency loss",
    ),
    "dan": (
        "deep adversarial networks (Zhang et al., 2017)",
        "the network was trained against a discriminator that predicted from an image and its segmentation whether the "
        "image was labeled",
    ),
    "dcn": (
        "single-network co-training",
        "the prediction for an unlabeled image rotated by 90° and the rotated prediction were trained to agree",
    ),
    "ict": (
        "interpolation consistency training (Verma et al., 2019)",
        "{teacher} predicted pairs of unlabeled images, and the network was trained to map a blend of the images to "
        "the same blend of those predictions",
    ),
    "mean_teacher": (
        "the mean teacher method (Tarvainen and Valpola, 2017)",
        "on unlabeled images, the network was trained to match the output of {teacher} for a noisy copy",
    ),
    "self_training": (
        "self-training (Bai et al., 2017)",
        "the network periodically labeled unlabeled cases, and was then trained on those pseudo-labels too",
    ),
    "tcsm": (
        "transformation-consistent self-ensembling (Li et al., 2020)",
        "the network was trained to match the output of {teacher} for a noisy, geometrically transformed copy of each "
        "image",
    ),
    "uamt": (
        "the uncertainty-aware mean teacher method (Yu et al., 2019)",
        "on unlabeled images, the network was trained to match {teacher} wherever its predictions for noisy copies had "
        "a low entropy",
    ),
    "unimatch": (
        "UniMatch (Yang et al., 2023)",
        "predictions with a probability of at least {threshold:g} for a weakly augmented unlabeled image supervised "
        "two strongly augmented copies and one with feature dropout",
    ),
}
_CONSISTENCY_VIEWS = {"scaling": "scaled", "noise": "noisy", "rotation": "rotated"}


def join_phrases(phrases: Sequence[str]) -> str:
    """Return `phrases` as an English list: `a, b and c`."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def format_percentage(fraction: float) -> str:
    """Return `fraction` as a percentage with up to three significant digits."""
    return f"{100 * fraction:.3g}%"


def get_method_class(record: RunRecord) -> type[methods.Method] | None:
    """Return the built-in method of `record`, or None for a custom one."""
    return getattr(methods, METHODS[record.method].class_name) if record.method in METHODS else None


def format_method_sentences(record: RunRecord, config: Mapping[str, Any]) -> list[str]:
    """Return how a run used its unlabeled cases.

    Args:
        record: The run.
        config: Its train config. That of an exported run is empty, and then nothing that depends on an option is said.
    """
    method_class = get_method_class(record)
    if method_class is None:
        return [f"Training used a custom method ({record.method})."]
    if not record.unlabeled_cases:
        return ["Training was fully supervised."]
    name, template = METHOD_TEXTS[record.method]
    if not config:
        return [f"Semi-supervised learning used {name}."]
    arguments = METHODS[record.method].arguments | config["method"]
    update_start = PseudoLabelConfig.from_json(config["pseudo_labels"]).start
    description = template.format(
        teacher=_TEACHER,
        threshold=arguments.get("threshold"),
        loss="Dice loss" if arguments.get("dice") else "cross-entropy loss",
        views=join_phrases([view for option, view in _CONSISTENCY_VIEWS.items() if arguments.get(option)]),
        start=format_percentage(update_start),
    )
    start = update_start if method_class is methods.SelfTraining else max(method_class.start, record.plan.warm_up)
    weight = f"a weight of {arguments['weight']:g}"
    if method_class is methods.Adversarial:
        weight = "the published weights" + ("" if arguments["weight"] == 1 else f" times {arguments['weight']:g}")
    elif method_class.ramps_up:
        weight = f"a weight that followed a Gaussian ramp toward {arguments['weight']:g}"
    onset = f"after {format_percentage(start)} of training" if start else "from the first step"
    sentences = [
        f"Semi-supervised learning used {name}: {description}.",
        f"The unsupervised loss was applied {onset}, with {weight}.",
    ]
    if method_class is methods.Auto and record.plan.inferer.focus:
        sentences.append(
            f"After {format_percentage(update_start)} of training, the teacher also periodically segmented whole "
            "unlabeled cases, and in those cases, foreground that it later predicted away from that segmentation "
            "was treated as background."
        )
    if config["screen"]:
        sentences.append("Unlabeled cases were screened for intensity statistics unlike those of every labeled case.")
    return sentences


def format_inference_network(record: RunRecord, config: Mapping[str, Any]) -> str:
    """Return which weights predict.

    Args:
        record: The run.
        config: Its train config, or an empty one.
    """
    method_class = get_method_class(record)
    if method_class is None or not config:
        return "the model at the end of training"
    if method_class is methods.Auto or (METHODS[record.method].arguments | config["method"]).get("ship") == "teacher":
        return "the exponential moving average of the network's weights at the end of training"
    return f"the final weights of the {'first ' if method_class.get_peer_config(record.plan) else ''}network"
