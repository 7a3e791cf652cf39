"""The catalog of methods. It imports nothing heavy, since `--help` lists it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MethodSpec:
    """The values by which a method's bundle differs from the template.

    Attributes:
        class_name: The class in `monai_ssl.methods`.
        description: One or two sentences, for the metadata and the model card.
        arguments: The options under `method`.
        pseudo_labels: The options under `pseudo_labels`.
        network: The default network. None leaves the choice to the recipe.
        screen: Whether unlabeled outliers are excluded from training.
    """

    class_name: str
    description: str
    arguments: dict[str, float | bool | str]
    pseudo_labels: dict[str, float] = field(default_factory=dict)
    network: str | None = None
    screen: bool = False

    @property
    def target(self) -> str:
        """The dotted path of the class."""
        return f"monai_ssl.methods.{self.class_name}"


DEFAULT_METHOD = "auto"
METHODS = {
    "advent": MethodSpec(
        "Advent",
        "Entropy minimization (Vu et al., 2019): the entropy of the predictions is minimized on all images.",
        {"weight": 0.1},
    ),
    "adversarial": MethodSpec(
        "Adversarial",
        "Adversarial learning (Hung et al., 2018): a per-pixel discriminator distinguishes ground truth masks from "
        "predictions, and predictions that it scores highly become labels.",
        {"weight": 1.0},
    ),
    "auto": MethodSpec(
        "Auto",
        "A moving average of the network labels the unlabeled images at every step, and the network learns the "
        "confident part of those labels on strongly augmented copies. Images unlike every labeled one are excluded.",
        {"weight": 1.0, "threshold": 0.6},
        pseudo_labels={"start": 0.2, "interval": 0.35, "momentum": 0.0},
        screen=True,
    ),
    "bcp": MethodSpec(
        "Bcp",
        "Bidirectional copy-paste (Bai et al., 2023): boxes are pasted both ways between labeled and unlabeled "
        "images, and a moving average of the network labels the unlabeled part.",
        {"weight": 0.5, "ship": "student"},
    ),
    "cess_vit": MethodSpec(
        "CrossPseudo",
        "CESS-ViT: two differently initialized vision transformers each learn from the other's hard predictions for "
        "unlabeled images.",
        {"weight": 0.1},
        network="segmenter",
    ),
    "consistency": MethodSpec(
        "Consistency",
        "Consistency training: under scaling, noise and rotation, the network matches its moving average's "
        "predictions for unlabeled images.",
        {"weight": 1.0, "ship": "teacher", "scaling": True, "noise": True, "rotation": True},
        network="efficient_unet",
    ),
    "cps": MethodSpec(
        "CrossPseudo",
        "Cross-pseudo supervision (Chen et al., 2021): two differently initialized networks each learn from the "
        "other's hard predictions for unlabeled images.",
        {"weight": 0.1},
    ),
    "cross_teaching": MethodSpec(
        "CrossTeaching",
        "Cross-teaching (Luo et al., 2022): a convolutional network and a transformer each learn from the other's "
        "hard predictions, with a Dice loss.",
        {"weight": 0.1, "dice": True},
    ),
    "cupl": MethodSpec(
        "Cupl",
        "Mean teacher with continuous update of pseudo-labels: after consistency training, the teacher repeatedly "
        "labels the unlabeled images on which it agrees with the student, and each image's labels are averaged over "
        "the updates.",
        {"weight": 1.0, "ship": "teacher", "scaling": True, "noise": True, "rotation": True},
        pseudo_labels={"start": 0.5, "threshold": 0.02, "momentum": 0.5},
        network="efficient_unet",
    ),
    "dan": MethodSpec(
        "Dan",
        "Deep adversarial networks (Zhang et al., 2017): a discriminator predicts whether an image was labeled from "
        "its prediction, and the network is trained against it.",
        {"weight": 0.1},
    ),
    "dcn": MethodSpec(
        "Dcn",
        "Deep co-training with one network: the prediction for an image rotated by 90 degrees and the rotated "
        "prediction learn from each other.",
        {"weight": 0.1},
    ),
    "ict": MethodSpec(
        "Ict",
        "Interpolation consistency training (Verma et al., 2019): a blend of two unlabeled images must give the "
        "same blend of the teacher's predictions.",
        {"weight": 0.1, "ship": "student"},
    ),
    "mean_teacher": MethodSpec(
        "MeanTeacher",
        "Mean teacher (Tarvainen and Valpola, 2017): on unlabeled images, the network matches the predictions that "
        "its moving average makes for a noisy copy.",
        {"weight": 0.1, "ship": "student"},
    ),
    "self_training": MethodSpec(
        "SelfTraining",
        "Self-training (Bai et al., 2017): the network labels the unlabeled images and trains on both kinds, for "
        "three rounds.",
        {"weight": 1.0},
        pseudo_labels={"start": 0.4, "interval": 0.2, "momentum": 0.0},
    ),
    "supervised": MethodSpec(
        "Supervised",
        "Supervised training on the labeled images alone: the baseline.",
        {},
    ),
    "tcsm": MethodSpec(
        "Tcsm",
        "Transformation-consistent self-ensembling (Li et al., 2020): the network matches what its moving average "
        "predicts for flipped, rotated and scaled images.",
        {"weight": 1.0, "ship": "student"},
    ),
    "uamt": MethodSpec(
        "Uamt",
        "Uncertainty-aware mean teacher (Yu et al., 2019): mean teacher on the pixels where eight noisy passes of "
        "the teacher have low entropy.",
        {"weight": 0.1, "ship": "student"},
    ),
    "unimatch": MethodSpec(
        "UniMatch",
        "UniMatch (Yang et al., 2023): confident predictions for a weakly augmented image supervise two strongly "
        "augmented views and one with dropped features.",
        {"weight": 1.0, "threshold": 0.95},
    ),
}
