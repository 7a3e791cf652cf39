"""Deep co-training, in the one-network form that the cardiac paper compares with."""

from typing import override

from monai_ssl.data.sampler import Batch
from monai_ssl.hardware import to_channels_last
from monai_ssl.losses import LossTerms, squared_error
from monai_ssl.methods.base import Method
from monai_ssl.networks.base import average_heads


class Dcn(Method):
    """The prediction for an image rotated by 90 degrees and the rotated prediction learn from each other."""

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        images = batch.unlabeled
        rotated_images = images.rot90(1, (-2, -1))
        if rotated_images.shape == images.shape:
            supervised, (_, logits, rotated_logits) = self.predict(batch, images, rotated_images)
        else:
            supervised, (_, logits) = self.predict(batch, images)
            rotated_logits = average_heads(self.network(to_channels_last(rotated_images)))
        rotated_after = logits.softmax(1).rot90(1, (-2, -1))
        rotated_before = rotated_logits.softmax(1)
        error = squared_error(rotated_after, rotated_before.detach()) + squared_error(
            rotated_before, rotated_after.detach()
        )
        return LossTerms({"supervised": supervised}, {"unlabeled": error / 2})
