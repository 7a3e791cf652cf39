"""Inference, shared by validation, pseudo-labeling and prediction."""

from monai_ssl.inferers.pipeline import Pipeline, Prediction
from monai_ssl.inferers.sample_inferer import SampleInferer

__all__ = ["Pipeline", "Prediction", "SampleInferer"]
