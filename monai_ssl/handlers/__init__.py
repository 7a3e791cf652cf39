"""Ignite handlers. `EmaTeacher` and `PseudoLabelUpdate` attach to any engine, the others to our trainer."""

from monai_ssl.handlers.checkpoint import CheckpointHandler
from monai_ssl.handlers.ema import EmaTeacher
from monai_ssl.handlers.progress_bar import ProgressBarHandler
from monai_ssl.handlers.pseudo_labels import PseudoLabelUpdate
from monai_ssl.handlers.tensorboard import TensorBoardHandler
from monai_ssl.handlers.validation import PeriodicValidationHandler

__all__ = [
    "CheckpointHandler",
    "EmaTeacher",
    "PeriodicValidationHandler",
    "ProgressBarHandler",
    "PseudoLabelUpdate",
    "TensorBoardHandler",
]
