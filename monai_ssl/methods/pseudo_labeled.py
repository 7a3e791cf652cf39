"""What the methods with stored pseudo-labels share."""

from torch import Tensor, nn

from monai_ssl.config.options import PseudoLabelConfig
from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.handlers.pseudo_labels import PseudoLabelUpdate
from monai_ssl.inferers import SampleInferer
from monai_ssl.losses import LossTerms
from monai_ssl.methods.base import Method, PseudoLabelSettings, forward_jointly


def create_pseudo_label_handler(
    sampler: PatchBatchSampler,
    settings: PseudoLabelSettings,
    teacher: nn.Module,
    student: nn.Module | None = None,
    inferer: SampleInferer | None = None,
) -> PseudoLabelUpdate:
    """Return the handler that updates a sampler's pseudo-labels.

    Args:
        sampler: The cache, the store and the plan.
        settings: Values of `PseudoLabelConfig`, over those that follow from the plan.
        teacher: The network that labels.
        student: The network that must agree with it, if any.
        inferer: The default is the plan's, with test-time augmentation only where a focus makes it cheap.
    """
    plan = sampler.plan
    defaults = PseudoLabelConfig(
        interval=plan.update_interval,
        batch=plan.unlabeled_batch,
        keep_largest=plan.keep_largest,
        connected=plan.connected,
    )
    config = PseudoLabelConfig.from_json({**defaults.to_json(), **settings}, prefix="pseudo_labels.")
    inferer = inferer or SampleInferer(**vars(plan.inferer), plain=not plan.inferer.focus)
    cache = sampler.cache
    return PseudoLabelUpdate(
        sampler.store, cache.unlabeled, teacher, student, inferer, skip=cache.outlier_indices, **vars(config)
    )


def compute_pseudo_label_losses(method: Method, batch: Batch, images: Tensor, pseudo_labels: Tensor) -> LossTerms:
    """Return the supervised loss on the labeled and on pseudo-labeled images (the polyp paper's equation 5).

    Args:
        method: The network and its loss.
        batch: The step's data.
        images: Weakly augmented images, which get the labeled images' strong augmentation here.
        pseudo_labels: Their targets.
    """
    labeled, ground_truth = batch.labeled
    images, pseudo_labels = batch.strong_augmentation(images, pseudo_labels)
    labeled_outputs, unlabeled_outputs = forward_jointly(method.network, labeled, images)
    return LossTerms(
        {"supervised": method.loss(labeled_outputs, ground_truth)},
        {"unlabeled_pseudo": method.loss(unlabeled_outputs, pseudo_labels)},
    )
