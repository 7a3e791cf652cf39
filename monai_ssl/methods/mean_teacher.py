"""Mean teacher (Tarvainen and Valpola, 2017)."""

from typing import override

from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, squared_error
from monai_ssl.methods.base import TeacherMethod
from monai_ssl.transforms import RandNoise


class MeanTeacher(TeacherMethod):
    """The student matches the teacher's prediction for a noisy copy of the image."""

    start = 1000 / 30000
    noise = RandNoise(0.1)

    @override
    def losses(self, batch: Batch, progress: float) -> LossTerms:
        target = self.predict_teacher_probabilities(self.noise(batch.unlabeled))
        supervised, (_, logits) = self.predict(batch, batch.unlabeled)
        return LossTerms({"supervised": supervised}, {"unlabeled": squared_error(logits.softmax(1), target)})
