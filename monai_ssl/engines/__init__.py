"""The trainer and the two evaluators."""

from monai_ssl.engines.predictor import Predictor, list_inputs
from monai_ssl.engines.progress import ProgressTracker
from monai_ssl.engines.trainer import SemiSupervisedTrainer
from monai_ssl.engines.validator import Validator

__all__ = ["Predictor", "ProgressTracker", "SemiSupervisedTrainer", "Validator", "list_inputs"]
