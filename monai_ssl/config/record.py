"""What a finished run says about itself in configs/metadata.json. It holds nothing per patient."""

from dataclasses import dataclass

from monai_ssl.config.parsing import Section
from monai_ssl.config.plan import Plan


@dataclass(frozen=True, kw_only=True)
class RunRecord(Section):
    """The `monai_ssl` object of a bundle's metadata. The defaults describe an untrained bundle.

    Attributes:
        method: The method's name, or the dotted path of a custom method.
        members: The number of networks. More than one are a cross-validation's ensemble.
        pretrained: Whether the encoder started from pretrained weights.
        fine_tuned: Whether the network started from an earlier run.
        has_partial_labels: Whether some training masks cover only a part of their image.
        validation_dice: The mean Dice on the validation cases.
        validation_dice_on_positives: The same without the empty ground truth masks, if there are any.
        validation_is_partial: Whether some validation masks cover only a part of their image.
    """

    format_version: int
    method: str
    members: int = 1
    seed: int = 0
    steps: int = 0
    minutes: float = 0.0
    device: str = "cpu"
    processes: int = 1
    labeled_cases: int = 0
    unlabeled_cases: int = 0
    pretrained: bool = False
    fine_tuned: bool = False
    has_partial_labels: bool = False
    validation_dice: float | None = None
    validation_dice_on_positives: float | None = None
    validation_is_partial: bool = False
    plan: Plan
